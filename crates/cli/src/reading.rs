//! The flags that say how to read a data file, which all commands share.

use std::collections::BTreeSet;
use std::path::Path;

use boskage::{Booster, Error, ErrorKind, Result};
use boskage_data::{Conventions, CsvNotation, DecimalMark};
use boskage_model::Model;
use boskage_read::file::{DateFormat, Delimiter, Dialect, Encoding, RowLocations, is_number};
use boskage_runtime::ensure;
use clap::Args;

use crate::console;

#[derive(Args)]
#[command(next_help_heading = "Reading CSV and workbooks")]
pub(crate) struct DialectFlags {
    /// The character between cells, or tab, or spaces [default: found from the first lines]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<Delimiter>,
    /// The line that has the column names, from 1 [default: the first below any title]
    #[arg(long, value_name = "LINE", value_parser = clap::value_parser!(u64).range(1..))]
    header_line: Option<u64>,
    /// The file has no column names: its columns are 0, 1, 2 and so on, and models take them in order
    #[arg(long, conflicts_with = "header_line")]
    no_header: bool,
    /// The sheet of a workbook [default: the only one that has the columns]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The encoding of a file that has no byte-order mark [default: utf-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<Encoding>,
    /// The decimal mark: point or comma [default: found from the numbers, or else the model's]
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// How dates are written, such as %d/%m/%Y [default: found from the dates, or else the model's]
    #[arg(long, value_name = "PATTERN")]
    date_format: Option<DateFormat>,
    /// Another spelling of a missing value; may be repeated. A model keeps those that are numbers
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// A usual spelling of a missing value, such as NA, that is a value here; or several
    #[arg(long, value_name = "TEXTS", value_delimiter = ',')]
    not_missing: Vec<String>,
    /// That of the file that a model is learning from, once it has been read.
    #[arg(skip)]
    pub(crate) learned: Option<CsvNotation>,
}

impl DialectFlags {
    /// For a file that goes with `model`, if there is one yet.
    pub(crate) fn dialect(&self, model: Option<&Model>) -> Dialect {
        Dialect {
            encoding: self.encoding.unwrap_or_default(),
            delimiter: self.delimiter,
            header_line: self.header_line,
            has_no_header: self.no_header,
            sheet: self.sheet.clone(),
            decimal_mark: self.decimal,
            date_format: self.date_format.clone(),
            missing: self.missing(model),
            not_missing: self.not_missing.clone(),
            kept: self.notation(model),
        }
    }

    fn notation(&self, model: Option<&Model>) -> CsvNotation {
        let kept = model.map(|model| &model.schema.conventions().csv_notation);
        self.learned.as_ref().or(kept).cloned().unwrap_or_default()
    }

    fn missing(&self, model: Option<&Model>) -> Vec<String> {
        let kept = model.iter().flat_map(|model| &model.schema.conventions().missing_numbers);
        let all = BTreeSet::from_iter(kept.chain(&self.missing).map(|word| word.trim()));
        all.into_iter().map(String::from).collect()
    }

    /// What a model or a dataset must keep. In a later file a number would pass for a value, where
    /// a word is refused.
    pub(crate) fn missing_numbers(&self, model: Option<&Model>) -> Vec<String> {
        self.missing(model).into_iter().filter(|word| is_number(word)).collect()
    }

    pub(crate) fn add_missing(&mut self, words: &[String]) {
        self.missing.extend_from_slice(words);
    }

    /// Saves a model with what it must know of its training file.
    pub(crate) fn save(&self, booster: &Booster, path: &Path) -> Result<()> {
        self.recorded_in(booster)?.save(path)
    }

    /// The model, with what it must know of its training file to read others.
    pub(crate) fn recorded_in(&self, booster: &Booster) -> Result<Booster> {
        let mut model = booster.model().clone();
        let missing_numbers = self.missing_numbers(Some(&model));
        let csv_notation = self.notation(Some(&model));
        let conventions =
            Conventions { missing_numbers, csv_notation, ..model.schema.conventions().clone() };
        model.schema = model.schema.with_conventions(conventions)?;
        Booster::from_model(model)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub(crate) struct ColumnFlags {
    /// The column with a margin to build on; for several outputs, one for each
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
    let split = |list: &String| {
        let mut names: Vec<String> = Vec::new();
        for piece in list.split(',') {
            match names.last_mut().filter(|name| name.ends_with('\\')) {
                Some(name) => name.replace_range(name.len() - 1.., &format!(",{piece}")),
                None => names.push(piece.to_owned()),
            }
        }
        names
    };
    lists.iter().flat_map(split).collect()
}

/// Adds the file and the line to an error of the library, if it is about the data.
pub(crate) fn blame(error: Error, file: &str, locations: &RowLocations) -> Error {
    if error.kind() == ErrorKind::Data { locations.locate(error).within(file) } else { error }
}
