//! The files that XGBoost and LightGBM keep beside a data file: `train.svm.weight` has a weight for each row,
//! and `train.svm.query` or `train.svm.group` the number of rows in each query.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use boskage_data::Column;
use boskage_runtime::{Error, Result, ensure, error};

use super::{BatchReader, BatchSize, FileBatch, Warnings};

/// A number for each row of the data file.
struct SideFile {
    name: String,
    /// Each value, with the number of consecutive rows that have it.
    runs: std::vec::IntoIter<(f64, usize)>,
    current: (f64, usize),
    is_used: bool,
}

/// Gives the batches of a reader the weights and the queries that they do not have themselves.
pub(super) struct WithSideFiles<'d> {
    reader: Box<dyn BatchReader + 'd>,
    weights: Option<SideFile>,
    queries: Option<SideFile>,
    batch_size: BatchSize,
    warnings: Warnings,
}

impl<'d> WithSideFiles<'d> {
    pub(super) fn new(
        reader: Box<dyn BatchReader + 'd>,
        path: &Path,
        batch_size: BatchSize,
        warnings: Warnings,
    ) -> Result<Self> {
        let query_of = |index: usize, rows: usize| (index as f64, rows);
        Ok(Self {
            reader,
            weights: SideFile::read(path, "weight", |_, weight: f64| (weight, 1))?,
            queries: match SideFile::read(path, "query", query_of)? {
                None => SideFile::read(path, "group", query_of)?,
                found => found,
            },
            batch_size,
            warnings,
        })
    }
}

impl BatchReader for WithSideFiles<'_> {
    fn next_batch(&mut self) -> Result<Option<FileBatch>> {
        let mut batch = self.reader.next_batch()?;
        if let Some(FileBatch { table, weights, groups, .. }) = &mut batch {
            for (column, file, what) in
                [(weights, &mut self.weights, "weights"), (groups, &mut self.queries, "queries")]
            {
                let (None, Some(file)) = (&column, file) else { continue };
                if !std::mem::replace(&mut file.is_used, true) {
                    self.warnings.warn(format_args!("its {what} are taken from {}", file.name));
                }
                *column = Some(file.take(table.rows())?);
            }
        }
        if batch.is_none() || self.batch_size == BatchSize::Whole {
            for file in self.weights.iter_mut().chain(&mut self.queries).filter(|file| file.is_used)
            {
                ensure!(file.next().is_none(), Data, "it has fewer rows than {} is for", file.name);
            }
        }
        Ok(batch)
    }
}

impl SideFile {
    /// `None` if there is no such file. `to_run` takes the index of a number in the file, and that number.
    fn read<T: FromStr>(
        data: &Path,
        extension: &str,
        to_run: impl Fn(usize, T) -> (f64, usize),
    ) -> Result<Option<Self>> {
        let mut path = data.as_os_str().to_owned();
        path.push(format!(".{extension}"));
        let path = PathBuf::from(path);
        let text = match fs::read_to_string(&path) {
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) =>
            {
                return Ok(None);
            }
            outcome => outcome.map_err(|cause| Error::io("read", &path, cause))?,
        };
        let name = path.display().to_string();
        let runs = text.trim_start_matches('\u{feff}').split_whitespace().enumerate().map(
            |(index, word)| {
                let number = word.parse().map_err(|_| {
                    error!(Data, "{name} holds \"{word:.40}\", which is no {extension}")
                })?;
                Ok(to_run(index, number))
            },
        );
        let runs = runs.collect::<Result<Vec<_>>>()?.into_iter();
        Ok(Some(Self { name, runs, current: (0.0, 0), is_used: false }))
    }

    fn next(&mut self) -> Option<f64> {
        while self.current.1 == 0 {
            self.current = self.runs.next()?;
        }
        self.current.1 -= 1;
        Some(self.current.0)
    }

    fn take(&mut self, rows: usize) -> Result<Column<'static>> {
        let values: Option<Vec<f64>> = (0..rows).map(|_| self.next()).collect();
        values
            .map(Column::numbers)
            .ok_or_else(|| error!(Data, "it has more rows than {} is for", self.name))
    }
}
