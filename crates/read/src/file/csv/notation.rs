//! How one file writes numbers, dates and missing values, and what a cell means in that notation.

use boskage_data::{CsvNotation, DecimalMark};
use boskage_runtime::{Error, Result, bail, ensure, error};

use super::Dialect;
use super::layout::Layout;
use super::record_source::Splitter;
use crate::file::flags::bare_flag;
use boskage_data::spelling::ambiguity::{
    Candidates, Convention, DECIMAL_POINT, Evidence, MARKS, ORDERS, convention_of,
};
use boskage_data::spelling::number::{read_bool, read_number};
use boskage_data::spelling::time::{
    Timestamp, is_unambiguous, read_duration, read_timestamp, read_timestamp_as, short_year_formats,
};
use boskage_data::spelling::{DateFormat, USUAL_MISSING_MARKERS};

/// The type that a cell looks like, before its column's type is known.
pub(super) enum CellType {
    Missing,
    Boolean,
    Number(Candidates<f64>),
    /// It has no candidates if its year has two digits.
    Timestamp(Candidates<Timestamp>),
    Duration,
    Word,
}

/// Each convention comes from a flag, or else from the file's cells, or else from the model.
pub(super) struct Notation<'d> {
    pub(super) dialect: &'d Dialect,
    /// `None` until something settles it.
    decimal_mark: Option<Convention>,
    date_order: Option<Convention>,
    date_format: Option<DateFormat>,
    /// Whether `1.234` is ambiguous. It is in a file with semicolons between its cells, since those
    /// come from locales where it means 1234.
    points_are_ambiguous: bool,
    /// Whether `1.234` is ambiguous because the model has a decimal comma, but this file may not.
    points_may_group: bool,
    is_comma_separated: bool,
    /// The decimal mark of the model, unless it cannot apply.
    model_mark: Option<DecimalMark>,
    missing: Vec<&'d str>,
    /// So that `--missing -999` also covers `-999.0`.
    missing_numbers: Vec<f64>,
}

impl<'d> Notation<'d> {
    /// What the flags and the model say. [`settle`](Self::settle) adds what the cells do.
    pub(super) fn new(dialect: &'d Dialect, layout: &Layout, is_sheet: bool) -> Self {
        let is_missing = |usual: &&str| dialect.not_missing.iter().all(|value| value != usual);
        let usual = USUAL_MISSING_MARKERS.into_iter().filter(is_missing);
        let model_format = || dialect.kept.date_format.as_ref()?.parse().ok();
        Self {
            dialect,
            decimal_mark: convention_of(MARKS, dialect.decimal_mark),
            date_order: None,
            date_format: dialect.date_format.clone().or_else(model_format),
            points_are_ambiguous: matches!(layout.splitter, Splitter::At(b';')),
            points_may_group: false,
            is_comma_separated: matches!(layout.splitter, Splitter::At(b',')),
            // A sheet stores numbers as such, and they are written out here with a point.
            model_mark: dialect.kept.decimal_mark.filter(|_| !is_sheet),
            missing: usual.chain(dialect.missing.iter().map(|word| word.trim())).collect(),
            missing_numbers: dialect.missing.iter().filter_map(|word| word.parse().ok()).collect(),
        }
    }

    /// Whether a flag has settled the decimal mark, whatever the cells say.
    pub(super) fn is_mark_given(&self) -> bool {
        self.dialect.decimal_mark.is_some()
    }

    /// Whether a date format has settled the order of day and month.
    pub(super) fn is_order_given(&self) -> bool {
        self.date_format.as_ref().is_some_and(|format| format.order().is_some())
    }

    /// Whether the date format is the model's, instead of a flag's.
    pub(super) fn uses_model_format(&self) -> bool {
        self.date_format.is_some() && self.dialect.date_format.is_none()
    }

    /// Forgets the model's date format, for a file that writes its dates differently.
    pub(super) fn drop_format(&mut self) {
        self.date_format = None;
    }

    /// Settles the conventions that no flag has, from the evidence of the cells or else from the
    /// model.
    pub(super) fn settle(&mut self, mark: Evidence, order: Evidence) {
        if self.decimal_mark.is_none() {
            self.decimal_mark = mark.or(convention_of(MARKS, self.model_mark));
            // A comma as the delimiter is a sign against the model's decimal comma, but no proof.
            self.points_may_group = self.model_mark == Some(DecimalMark::Comma)
                && match mark {
                    Evidence::None => self.is_comma_separated,
                    Evidence::Proves(_) => false,
                    Evidence::Conflicting => true,
                };
        }
        let given = convention_of(ORDERS, self.date_format.as_ref().and_then(DateFormat::order));
        self.date_order = given.or(order.or(convention_of(ORDERS, self.dialect.kept.date_order)));
    }

    /// What a model must store to read a later file in the same way. That is nothing if every cell
    /// would be read correctly on its own.
    pub(super) fn to_store(&self, has_grouping_commas: bool, has_dates: bool) -> CsvNotation {
        let stored = &self.dialect.kept;
        let is_point_needed = self.is_mark_given()
            || self.points_are_ambiguous
            || has_grouping_commas
            || stored.decimal_mark == Some(DecimalMark::Point);
        let mark = self.decimal_mark.map(|convention| MARKS[convention]);
        let order = self.date_order.map(|convention| ORDERS[convention]);
        let format = self.date_format.as_ref().filter(|format| !is_unambiguous(format));
        CsvNotation {
            decimal_mark: mark.filter(|&mark| mark == DecimalMark::Comma || is_point_needed),
            date_order: if has_dates { order } else { stored.date_order },
            date_format: if has_dates {
                format.map(DateFormat::to_string)
            } else {
                stored.date_format.clone()
            },
        }
    }

    pub(super) fn is_missing(&self, cell: &str) -> bool {
        // No usual spelling starts with a digit, and most cells do.
        let may_be_listed =
            !cell.starts_with(|c: char| c.is_ascii_digit()) || !self.dialect.missing.is_empty();
        cell.is_empty() || (may_be_listed && self.missing.contains(&cell))
    }

    pub(super) fn classify(&self, cell: &str) -> CellType {
        let format = self.date_format.as_ref();
        if self.is_missing(cell) {
            return CellType::Missing;
        }
        // A number or a date that contradicts the user's flags still counts as one. It is then
        // refused when it is parsed, instead of turning its column into categories.
        let number = read_number(cell);
        if let Some(timestamp) = format.and_then(|format| read_timestamp_as(cell, format)) {
            CellType::Timestamp(Candidates::certain(timestamp))
        } else if number.exist() {
            CellType::Number(number)
        } else if read_bool(cell).is_some() {
            CellType::Boolean
        } else if let Some(timestamp) = read_timestamp(cell) {
            CellType::Timestamp(timestamp)
        } else if read_duration(cell).is_some() {
            CellType::Duration
        } else {
            CellType::Word
        }
    }

    /// The number in a cell that is not missing, if it holds one.
    pub(super) fn number(&self, cell: &str) -> Result<Option<f64>> {
        let candidates = read_number(cell);
        let is_ambiguous = if self.points_may_group && candidates.differ() && cell.contains('.') {
            true
        } else if self.decimal_mark.is_some() {
            false
        } else if self.points_are_ambiguous {
            candidates.differ()
        } else {
            // Earlier cells were read with a decimal point, so no later cell may contradict that.
            candidates.exist() && cell.contains(',') && candidates.proof() != Some(DECIMAL_POINT)
        };
        ensure!(
            !is_ambiguous,
            Data,
            "{cell:?} is ambiguous: its mark may start the fraction or group thousands; pass \
             --decimal point or --decimal comma"
        );
        let convention =
            self.decimal_mark.or((!self.points_are_ambiguous).then_some(DECIMAL_POINT));
        let number = candidates.under(convention);
        ensure!(
            number.is_some() || !candidates.exist(),
            Data,
            "{cell:?} does not have the file's decimal mark; check --decimal"
        );
        Ok(number.map(|value| if self.missing_numbers.contains(&value) { f64::NAN } else { value }))
    }

    /// Whether a cell is a date whose day and month are in the opposite order to the date format's.
    pub(super) fn contradicts_format(&self, cell: &str) -> bool {
        let Some(format) = &self.date_format else { return false };
        let proves_other = |order| {
            read_timestamp(cell).and_then(|candidates| candidates.proof()) == Some(1 - order)
        };
        read_timestamp_as(cell, format).is_none()
            && (format.fits_swapped(cell)
                || convention_of(ORDERS, format.order()).is_some_and(proves_other))
    }

    /// The date in a cell that is not missing, if it holds one.
    pub(super) fn timestamp(&self, cell: &str) -> Result<Option<Timestamp>> {
        if let Some(format) = &self.date_format {
            if let Some(timestamp) = read_timestamp_as(cell, format) {
                return Ok(Some(timestamp));
            }
            if self.contradicts_format(cell) {
                let whose =
                    if self.uses_model_format() { ", which the model has kept" } else { "" };
                bail!(Data, "{cell:?} does not fit --date-format ({format}){whose}");
            }
        }
        let Some(candidates) = read_timestamp(cell) else { return Ok(None) };
        if !candidates.exist() {
            return Err(short_year(cell, &short_year_formats(cell), None));
        }
        if candidates.differ() && self.date_order.is_none() {
            let mark = cell.chars().find(|c| "/.-".contains(*c)).unwrap_or('/');
            bail!(
                Data,
                "{cell:?} is ambiguous: the day or the month may come first; pass --date-format \
                 %d{mark}%m{mark}%Y or --date-format %m{mark}%d{mark}%Y"
            );
        }
        let timestamp = candidates.under(self.date_order);
        ensure!(
            timestamp.is_some(),
            Data,
            "{cell:?} has its day and month the other way round than the dates before it; write them all in one way"
        );
        Ok(timestamp)
    }
}

/// The error for a date whose year has two digits. `formats` would read it, and `otherwise` is the
/// flag that reads it as something else.
pub(super) fn short_year(cell: &str, formats: &[DateFormat], otherwise: Option<&str>) -> Error {
    let flags = formats.iter().map(|format| bare_flag("date-format", &format.to_string()));
    let way_out = match Vec::from_iter(flags).join(" or ") {
        none if none.is_empty() => "write it with four".to_owned(),
        flags => format!("pass {flags}"),
    };
    let otherwise = otherwise.map(|flag| format!(" or, if it is no date, pass {flag}"));
    let otherwise = otherwise.unwrap_or_default();
    error!(Data, "{cell:?} is ambiguous: its year has two digits; {way_out}{otherwise}")
}
