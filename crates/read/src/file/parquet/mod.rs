//! Parquet files, alone or in a folder. Only the wanted columns are decoded.
//!
//! The table of a folder has every column that any of its files or partitions has. A file that lacks
//! one has missing values there.

mod cell_text;
mod decoder;
mod folder;
mod footer;
mod source_file;

use std::collections::HashMap;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use boskage_data::{Column, ColumnKind, Declared, Levels, Schema, Table, UnknownCategory};
use boskage_runtime::{Error, Result, bail, error};

use super::flags::column_flag;
use super::missing::MissingValues;
use super::plan::{PlannedColumn, ReadAs, ReadPlan};
use super::{
    BatchReader, BatchSize, ColumnSelection, FileBatch, Input, ReaderSetup, RowLocations, Warnings,
    panics,
};
use crate::column_errors::collect_columns;
use decoder::{Decoder, ParquetFile};
use folder::partition_column;
use source_file::{ColumnSource, SchemaUnion, SourceFile};

pub(super) struct Reader {
    files: Vec<SourceFile>,
    /// The names of the table's columns.
    names: Vec<String>,
    /// For each partition column, by position: a column with one row for each file.
    partitions: HashMap<usize, Column<'static>>,
    /// For a folder, each file's first row and its name.
    first_rows: Option<Arc<[(usize, String)]>>,
    /// The index of the file that is being read, and its decoder.
    current: Option<(usize, Decoder)>,
    next_file: usize,
    rows_read: usize,
    plan: ReadPlan,
    missing: MissingValues,
    batch_size: BatchSize,
    warnings: Warnings,
}

/// Rows that come from one file.
struct FileRows {
    /// One for each of the plan's columns.
    columns: Vec<Result<Column<'static>>>,
    copies: Vec<Result<Vec<String>>>,
    file: usize,
    rows: usize,
}

fn parquet_error(cause: impl Display) -> Error {
    error!(Data, "it cannot be read as Parquet: {cause}")
}

/// Turns both the errors and the panics of the Parquet library into ours.
fn call_library<T, E: Display>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    panics::catch(call).map_err(parquet_error)?.map_err(parquet_error)
}

impl Reader {
    pub(super) fn of_file(input: Input, setup: ReaderSetup<'_, '_>) -> Result<Self> {
        let opened = ParquetFile::open(input)?;
        let mut union = SchemaUnion::default();
        let file = union.add(&opened, None);
        Self::new(vec![SourceFile { opened: Some(opened), ..file }], union.names, setup)
    }

    pub(super) fn of_folder(path: &Path, setup: ReaderSetup<'_, '_>) -> Result<Self> {
        let (mut files, mut union) = (Vec::new(), SchemaUnion::default());
        let (mut first_rows, mut rows) = (Vec::new(), 0usize);
        for folder_file in folder::list_files(path, &setup.warnings)? {
            let opened = source_file::open(&folder_file)?;
            first_rows.push((rows, folder_file.name.clone()));
            rows = rows.saturating_add(opened.footer.rows);
            files.push(union.add(&opened, Some(folder_file)));
        }
        Ok(Self { first_rows: Some(first_rows.into()), ..Self::new(files, union.names, setup)? })
    }

    fn new(files: Vec<SourceFile>, names: Vec<String>, setup: ReaderSetup<'_, '_>) -> Result<Self> {
        let ReaderSetup { dialect, selection, batch_size, warnings } = setup;
        // pandas and Dask store a frame's unnamed row labels under these names. They are not data.
        let row_labels = names
            .iter()
            .filter(|name| name.starts_with("__index_level_") || *name == "__null_dask_index__");
        let ignored: Vec<String> = row_labels.chain(selection.ignored).cloned().collect();
        let plan = ReadPlan::new(&ColumnSelection { ignored: &ignored, ..*selection }, &names)?;

        let mut partitions = HashMap::new();
        for planned in &plan.columns {
            let values = Vec::from_iter(files.iter().map(|file| file.partition(planned.position)));
            if values.iter().any(Option::is_some) {
                partitions.insert(planned.position, partition_column(&values, &planned.read_as));
            }
        }
        let first_absent = files.iter().filter(|file| file.rows > 0).find_map(|file| {
            let mut columns = plan.columns.iter();
            Some((file, columns.find(|planned| !file.sources.contains_key(&planned.position))?))
        });
        if let Some((file, planned)) = first_absent {
            let (file, key) = (file.name(), planned.key());
            warnings
                .warn(format_args!("{file} lacks {key}, so its rows have missing values there"));
        }

        Ok(Self {
            files,
            names,
            partitions,
            first_rows: None,
            current: None,
            next_file: 0,
            rows_read: 0,
            plan,
            missing: MissingValues::of(dialect),
            batch_size,
            warnings,
        })
    }

    /// The next rows of the current file, or else of the next that has any.
    fn next_file_rows(&mut self) -> Result<Option<FileRows>> {
        loop {
            if let Some((index, decoder)) = &mut self.current {
                let (index, chunks) = (*index, decoder.next(self.batch_size));
                let chunks = chunks.map_err(|error| self.files[index].add_file_name(error))?;
                if !chunks.is_empty() {
                    return Ok(Some(self.convert(&chunks)));
                }
            }
            self.current = None;
            let Some(file) = self.files.get_mut(self.next_file) else { return Ok(None) };
            let positions = self.plan.columns.iter().map(|planned| planned.position);
            let decoder = file.start_decoding(
                positions.chain(self.plan.copied.iter().copied()),
                self.batch_size,
            )?;
            self.current = Some((self.next_file, decoder));
            self.next_file += 1;
        }
    }

    fn convert(&self, chunks: &[RecordBatch]) -> FileRows {
        let (index, decoder) = self.current.as_ref().expect("the chunks have come from it");
        let (file, rows) = (&self.files[*index], chunks.iter().map(RecordBatch::num_rows).sum());
        let column = |planned: &PlannedColumn| match file.sources.get(&planned.position) {
            Some(&ColumnSource::Stored(stored)) => decoder
                .column(chunks, stored, &planned.read_as)
                .map_err(|error| file.add_file_name(error)),
            Some(ColumnSource::Partition(Some(_))) => {
                self.partitions[&planned.position].subset(&vec![*index; rows])
            }
            _ => Ok(Column::numbers(vec![f32::NAN; rows])),
        };
        let copy = |&position: &usize| match file.sources.get(&position) {
            Some(&ColumnSource::Stored(stored)) => {
                decoder.cells(chunks, stored).map_err(|error| file.add_file_name(error))
            }
            _ => Ok(vec![file.partition(position).unwrap_or_default().to_owned(); rows]),
        };
        FileRows {
            columns: self.plan.columns.iter().map(column).collect(),
            copies: self.plan.copied.iter().map(copy).collect(),
            file: *index,
            rows,
        }
    }

    /// The plan's column at `index`, from its `parts`. An error names the column.
    fn finish_column(
        &self,
        index: usize,
        parts: Result<Vec<Column<'static>>>,
        files: &[usize],
    ) -> Result<Column<'static>> {
        let planned = &self.plan.columns[index];
        let is_feature = index < self.plan.features();
        let joined = parts.and_then(|parts| self.join(parts, files, planned));
        match (joined.map(|column| self.missing.mask(column)), &planned.read_as) {
            (Ok(column), ReadAs::Known(kind)) if is_feature => {
                check_kind(column, &planned.name, kind)
            }
            (Err(error), ReadAs::Inferred) if is_feature => {
                let ignore = column_flag("ignore", &planned.name);
                bail!(Data, "{}: {error} (to leave it out, pass {ignore})", planned.key())
            }
            (column, _) => column.map_err(|error| error.in_column(planned.key())),
        }
    }

    /// One column from its `parts`, which come from the `files` with these indices.
    fn join(
        &self,
        parts: Vec<Column<'static>>,
        files: &[usize],
        planned: &PlannedColumn,
    ) -> Result<Column<'static>> {
        let column = Column::concat(parts).map_err(|[one, other]| {
            let [(one, holds), (other, other_holds)] =
                [one, other].map(|(part, holds)| (self.files[files[part]].name(), holds));
            error!(Data, "it holds {holds} in {one}, but {other_holds} in {other}; use one type")
        })?;
        match &planned.read_as {
            ReadAs::Categories => {
                Ok(Column::from(column.to_categories()?).declared_as(Declared::ByName))
            }
            ReadAs::Inferred | ReadAs::Known(_) => Ok(column),
        }
    }
}

impl BatchReader for Reader {
    fn next_batch(&mut self) -> Result<Option<FileBatch>> {
        let mut columns = Vec::from_iter(self.plan.columns.iter().map(|_| Ok(Vec::new())));
        let mut copies = Vec::from_iter(self.plan.copied.iter().map(|_| Ok(Vec::new())));
        let (mut files, first_row) = (Vec::new(), self.rows_read);
        while (files.is_empty() || self.batch_size == BatchSize::Whole)
            && let Some(file_rows) = self.next_file_rows()?
        {
            columns.iter_mut().zip(file_rows.columns).for_each(|(parts, part)| push(parts, part));
            copies.iter_mut().zip(file_rows.copies).for_each(|(parts, part)| push(parts, part));
            files.push(file_rows.file);
            self.rows_read += file_rows.rows;
        }
        if files.is_empty() {
            return Ok(None);
        }
        let locations = match &self.first_rows {
            Some(first_rows) => RowLocations::InFiles(
                Box::new(RowLocations::After(first_row)),
                Arc::clone(first_rows),
            ),
            None => RowLocations::After(first_row),
        };

        let columns = columns.into_iter().enumerate().map(|(index, parts)| {
            let column = self.finish_column(index, parts, &files);
            (&self.plan.columns[index].name[..], column.map_err(|error| locations.locate(error)))
        });
        let columns = collect_columns(columns)?;
        let copies = copies.into_iter().zip(&self.plan.copied).map(|(parts, &position)| {
            let name = &self.names[position][..];
            let cells = parts.map(|parts| parts.into_iter().flatten().collect());
            (name, cells.map_err(|error: Error| error.in_column(name)))
        });
        let (copies, rows) = (collect_columns(copies)?, self.rows_read - first_row);
        self.plan.assemble(rows, columns, copies, locations, &mut self.warnings).map(Some)
    }
}

/// Adds a part to a column, which keeps its first error.
fn push<T>(parts: &mut Result<Vec<T>>, part: Result<T>) {
    match (parts.as_mut(), part) {
        (Ok(parts), Ok(part)) => parts.push(part),
        (Ok(_), Err(error)) => *parts = Err(error),
        (Err(_), _) => {}
    }
}

/// Fails as the model would on a column of the wrong type. Doing it here reports all such columns
/// together, whereas the model stops at the first.
fn check_kind(column: Column<'static>, name: &str, kind: &ColumnKind) -> Result<Column<'static>> {
    let table = Table::from_columns([column.clone()])?;
    let given = Schema::of(&table, |_| Ok(Levels::default()))?;
    if given.kinds()[0].description() != kind.description() {
        // A table whose only column is named "0" counts as having no names.
        let names = Some(vec![name.to_owned()]).filter(|_| name != "0");
        Schema::new(names, vec![kind.clone()])?.align(&table, UnknownCategory::Missing)?;
    }
    Ok(column)
}
