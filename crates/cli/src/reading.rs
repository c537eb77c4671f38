//! The flags that say how to read a data file, which all commands share.

use std::path::Path;

use boskage::{Column, Dataset, Error, ErrorKind, Result, Table};
use boskage_model::Model;
use boskage_read::file::{
    Batch, DataFile, DateFormat, DecimalMark, Delimiter, Dialect, Encoding, Places, Selection,
};
use boskage_runtime::ensure;
use clap::Args;

use crate::console;

#[derive(Args)]
#[command(next_help_heading = "Reading CSV")]
pub(crate) struct DialectFlags {
    /// The character between cells, or tab [default: found from the first lines]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<Delimiter>,
    /// The line that has the column names, from 1 [default: the first below any title]
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,
    /// The encoding of a file that has no byte-order mark [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The decimal mark: point or comma [default: found from the numbers]
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// How dates are written, such as %d/%m/%Y [default: found from the dates]
    #[arg(long, value_name = "PATTERN")]
    date_format: Option<DateFormat>,
    /// Another spelling of a missing value; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// A usual spelling of a missing value, such as NA, that is a value here; may be repeated
    #[arg(long, value_name = "TEXT")]
    not_missing: Vec<String>,
}

impl DialectFlags {
    pub(crate) fn dialect(&self) -> Dialect {
        Dialect {
            encoding: self.encoding.unwrap_or_default(),
            delimiter: self.delimiter,
            header_line: self.header_line,
            decimal_mark: self.decimal,
            date_format: self.date_format.clone(),
            missing: self.missing.clone(),
            not_missing: self.not_missing.clone(),
        }
    }
}

/// The columns that say what each row should have been predicted as.
#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub(crate) struct LabelFlags {
    /// The column to predict; a LibSVM file needs none
    #[arg(long, value_name = "COLUMN")]
    target: Option<String>,
    /// The column with each row's weight
    #[arg(long, value_name = "COLUMN")]
    weight: Option<String>,
}

impl LabelFlags {
    pub(crate) fn selection(&self) -> Selection<'_> {
        let (target, weight) = (self.target.as_deref(), self.weight.as_deref());
        Selection { needs_labels: true, target, weight, ..Selection::default() }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub(crate) struct ColumnFlags {
    /// The column with a margin to build on; for several classes, one for each
    #[arg(long, value_name = "COLUMNS")]
    pub(crate) offset: Vec<String>,
    /// Columns that are not features
    #[arg(long, value_name = "COLUMNS")]
    pub(crate) ignore: Vec<String>,
}

impl ColumnFlags {
    /// Fails unless there are as many offset columns as the model needs.
    pub(crate) fn check_offsets(&self, model: &Model) -> Result<()> {
        let (given, needed) = (column_names(&self.offset).len(), model.outputs());
        ensure!(
            given == needed || (given == 0 && !model.needs_offset),
            Parameter,
            "the model needs {} for its offset; pass --offset with that many",
            console::counted(needed, "column")
        );
        Ok(())
    }
}

/// The names in all the uses of a flag, which has commas between them. `\,` is part of a name.
pub(crate) fn column_names(lists: &[String]) -> Vec<String> {
    let mut names: Vec<String> = Vec::new();
    for piece in lists.iter().flat_map(|list| list.split(',')) {
        match names.last_mut().filter(|name| name.ends_with('\\')) {
            Some(name) => name.replace_range(name.len() - 1.., &format!(",{piece}")),
            None => names.push(piece.to_owned()),
        }
    }
    names
}

/// A whole file, with its labels.
pub(crate) struct LabelledFile {
    pub(crate) name: String,
    pub(crate) table: Table<'static>,
    pub(crate) labels: Column<'static>,
    weights: Option<Column<'static>>,
    offsets: Option<Vec<f64>>,
    places: Places,
}

impl LabelledFile {
    /// `selection` comes from [`LabelFlags`].
    pub(crate) fn read(path: &Path, dialect: &Dialect, selection: &Selection<'_>) -> Result<Self> {
        let file = DataFile::open(path, dialect, console::warn)?;
        let name = file.name().to_owned();
        let Batch { table, labels, weights, offsets, places, .. } = file.read(selection)?;
        let labels = labels.expect("the selection needs labels");
        Ok(Self { name, table, labels, weights, offsets, places })
    }

    /// It shares the file's columns.
    pub(crate) fn dataset(&self) -> Result<Dataset<'static>> {
        let mut data = Dataset::new(self.table.clone(), self.labels.clone())?;
        if let Some(weights) = &self.weights {
            data = data.with_weights(weights.clone()).map_err(|error| self.blame(error))?;
        }
        match &self.offsets {
            Some(offsets) => data.with_offsets(offsets),
            None => Ok(data),
        }
    }

    /// Adds the file and the line to an error of the library about this data.
    pub(crate) fn blame(&self, error: Error) -> Error {
        blame(error, &self.name, &self.places)
    }
}

/// Adds the file and the line to an error of the library, if it is about the data.
pub(crate) fn blame(error: Error, file: &str, places: &Places) -> Error {
    if error.kind() == ErrorKind::Data { places.locate(error).within(file) } else { error }
}
