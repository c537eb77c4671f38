//! Datasets that hold only their bins, in a file that is mapped into memory.

mod batches;
mod file;

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use boskage_data::{Conventions, CsvNotation};
use boskage_runtime::{Error, MappedFile, OutputFile, Result, ThreadPool, ensure};

pub use self::batches::Batches;
use super::Dataset;
use crate::binning::Binning;
use crate::params::{Params, Settings};

/// What a [`Dataset`] that holds only its bins has beside its columns.
#[derive(Clone, Debug)]
pub(crate) struct Binned {
    pub max_bin: usize,
    pub binning: Arc<Binning>,
    file: MappedFile,
}

impl Binned {
    pub(crate) fn check_max_bin(&self, settings: &Settings) -> Result<()> {
        let (asked, own) = (settings.max_bin, self.max_bin);
        ensure!(
            asked == own,
            Parameter,
            "max_bin is {asked}, but the dataset was binned with {own}; give that"
        );
        Ok(())
    }
}

impl Dataset<'_> {
    /// Bins the rows by the `max_bin` and `n_jobs` of `params`, and writes the bins with the labels,
    /// weights, offsets and groups. If that fails, a file that was there is left as it was.
    ///
    /// ```
    /// # use boskage_data::Table;
    /// # use boskage_train::{Dataset, Params};
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("rows.bsd");
    /// Dataset::new(Table::from_rows([1, 2, 3], 1)?, [0, 0, 1])?.save(&path, &Params::new())?;
    /// assert_eq!(Dataset::load(&path)?.table().rows(), 3);
    /// # Ok::<(), boskage_runtime::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>, params: &Params) -> Result<()> {
        let settings = Settings::new(params)?;
        self.save_with(
            path.as_ref(),
            params,
            &ThreadPool::for_job(settings.n_jobs, self.table.stored_cells()),
        )
    }

    #[doc(hidden)]
    pub fn save_with(&self, path: &Path, params: &Params, thread_pool: &ThreadPool) -> Result<()> {
        let (settings, mut output) = (Settings::new(params)?, OutputFile::create(path)?);
        let mut write =
            |bytes: &[u8]| output.write_all(bytes).map_err(|it| Error::io("write", path, it));
        match &self.binned {
            Some(binned) => {
                if params.get("max_bin").is_some() {
                    binned.check_max_bin(&settings)?;
                }
                write(&binned.file)?;
            }
            None => {
                file::write(self, settings.max_bin, Conventions::default(), thread_pool, write)?
            }
        }
        output.commit()
    }

    /// Maps a file that [`save`](Self::save) wrote, which must not be changed in place meanwhile. It
    /// trains as the dataset that was saved, even if it is larger than memory.
    pub fn load(path: impl AsRef<Path>) -> Result<Dataset<'static>> {
        let path = path.as_ref();
        file::read(MappedFile::open(path)?).map_err(|error| error.within(path.display()))
    }

    /// The `max_bin` of a dataset that holds only its bins.
    #[doc(hidden)]
    pub fn fixed_max_bin(&self) -> Option<usize> {
        self.binned.as_ref().map(|binned| binned.max_bin)
    }

    /// The numbers that stood for no value in the text that its bins were made from.
    #[doc(hidden)]
    pub fn missing_numbers(&self) -> &[String] {
        self.binned.as_ref().map_or(&[], |it| &it.binning.schema.conventions().missing_numbers)
    }

    /// How the CSV files that its bins were made from write numbers and dates, if that matters.
    #[doc(hidden)]
    pub fn csv_notation(&self) -> Option<&CsvNotation> {
        let notation = &self.binned.as_ref()?.binning.schema.conventions().csv_notation;
        (!notation.is_unset()).then_some(notation)
    }

    /// Whether a file starts as a dataset does.
    #[doc(hidden)]
    pub fn is_saved_in(path: &Path) -> bool {
        path.is_file() && MappedFile::open(path).is_ok_and(|bytes| bytes.starts_with(file::MAGIC))
    }
}
