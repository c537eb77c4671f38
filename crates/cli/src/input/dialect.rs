//! The flags that say how a data file is written.
//!
//! A model records two of these conventions from its training file: the notation of numbers and
//! dates, and the numbers that stand for missing values. Later files are read the same way.

use std::collections::BTreeSet;

use boskage::{Booster, Result};
use boskage_data::spelling::DateFormat;
use boskage_data::spelling::number::is_number;
use boskage_data::{Conventions, CsvNotation, DecimalMark};
use boskage_read::file::{Delimiter, Dialect, Encoding, bare_flag};
use boskage_runtime::bail;
use clap::Args;

use super::labelled_file::LabelledFile;

#[derive(Args, Clone)]
#[command(next_help_heading = "Reading CSV and workbooks")]
pub(crate) struct DialectFlags {
    /// The character between cells, or tab, or spaces [default: detected from the first lines]
    #[arg(long, value_name = "CHARACTER")]
    delimiter: Option<Delimiter>,
    /// The line that has the column names, counted from 1 [default: the first below any title]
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
    /// The decimal mark: point or comma [default: detected from the numbers, or else the model's]
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// The format of dates, such as %d/%m/%Y [default: detected from the dates, or else the model's]
    #[arg(long, value_name = "PATTERN")]
    date_format: Option<DateFormat>,
    /// Another spelling of a missing value; may be repeated. The model records those that are numbers
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Usual spellings of a missing value, such as NA, that are real values in this file
    #[arg(long, value_name = "TEXTS", value_delimiter = ',')]
    not_missing: Vec<String>,
    /// The notation of the training file, once that has been read.
    #[arg(skip)]
    training_notation: Option<CsvNotation>,
}

impl DialectFlags {
    /// The dialect of a file that goes with `model`, if there is a model yet.
    pub(crate) fn dialect(&self, model: Option<&Booster>) -> Dialect {
        Dialect {
            encoding: self.encoding.unwrap_or_default(),
            delimiter: self.delimiter,
            header_line: self.header_line,
            has_no_header: self.no_header,
            sheet: self.sheet.clone(),
            decimal_mark: self.decimal,
            date_format: self.date_format.clone(),
            missing: self.missing_spellings(model),
            not_missing: self.not_missing.clone(),
            kept: self.notation(model),
        }
    }

    /// The spellings of missing values that a model or dataset must record. In a later file, such a
    /// number would be taken for a value, whereas an unknown word is an error.
    pub(crate) fn missing_numbers(&self, model: Option<&Booster>) -> Vec<String> {
        self.missing_spellings(model).into_iter().filter(|text| is_number(text)).collect()
    }

    /// Takes over the conventions of the training `file`, for the other files and for the model.
    ///
    /// A binned dataset may add missing numbers. It must already have those of the flags and of
    /// `model`, since its bins can no longer change.
    pub(crate) fn adopt_conventions_of(
        &mut self,
        file: &LabelledFile,
        model: Option<&Booster>,
    ) -> Result<()> {
        self.training_notation.clone_from(&file.notation);
        if !file.is_binned {
            return Ok(());
        }
        let (needed, binned_with) = (self.missing_numbers(model), file.data.missing_numbers());
        if let Some(number) = needed.iter().find(|number| !binned_with.contains(number)) {
            let (name, flag) = (&file.name, bare_flag("missing", number));
            bail!(Parameter, "{name} was binned without {flag}; pass that to bin");
        }
        self.missing.extend_from_slice(binned_with);
        Ok(())
    }

    /// A copy of `booster` that records these conventions.
    pub(crate) fn record_in(&self, booster: &Booster) -> Result<Booster> {
        booster.with_conventions(Conventions {
            missing_numbers: self.missing_numbers(Some(booster)),
            // Training itself has read any strings that spell numbers or dates, as in a Parquet file.
            csv_notation: self.notation(None).or(&booster.schema().conventions().csv_notation),
            ..booster.schema().conventions().clone()
        })
    }

    fn notation(&self, model: Option<&Booster>) -> CsvNotation {
        let recorded = model.map(|booster| &booster.schema().conventions().csv_notation);
        self.training_notation.as_ref().or(recorded).cloned().unwrap_or_default()
    }

    fn missing_spellings(&self, model: Option<&Booster>) -> Vec<String> {
        let recorded =
            model.iter().flat_map(|booster| &booster.schema().conventions().missing_numbers);
        let distinct = BTreeSet::from_iter(recorded.chain(&self.missing).map(|text| text.trim()));
        distinct.into_iter().map(String::from).collect()
    }
}
