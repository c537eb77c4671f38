//! How one file writes its values, and what a cell means in that notation.

use boskage_runtime::{Result, bail, ensure};

use super::number::{read_flag, read_number};
use super::time::{Moment, read_duration, read_moment, read_moment_as};
use super::{DecimalMark, Delimiter, Dialect};

const USUALLY_MISSING: [&str; 17] = [
    "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "Null", "None",
    "\\N", "-", "?", ".",
];

/// What a cell means under each of two rival conventions: a decimal point or a decimal comma, and
/// the day or the month first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Readings<T>(pub(super) [Option<T>; 2]);

impl<T: Copy + PartialEq> Readings<T> {
    pub(super) fn certain(value: T) -> Self {
        Self([Some(value); 2])
    }

    pub(super) fn exist(&self) -> bool {
        self.0.iter().any(Option::is_some)
    }

    /// The convention that the cell proves, by making sense under no other.
    pub(super) fn proof(&self) -> Option<usize> {
        match self.0 {
            [Some(_), None] => Some(0),
            [None, Some(_)] => Some(1),
            _ => None,
        }
    }

    fn differ(&self) -> bool {
        matches!(self.0, [Some(one), Some(other)] if one != other)
    }

    fn under(&self, convention: Option<usize>) -> Option<T> {
        convention.map_or(self.0[0].or(self.0[1]), |convention| self.0[convention])
    }
}

/// What a cell looks like, before its column is known.
pub(super) enum Look {
    Missing,
    Flag,
    Number(Readings<f64>),
    /// It has no readings if its year has two digits.
    Moment(Readings<Moment>),
    Duration,
    Word,
}

pub(super) struct Notation<'d> {
    pub(super) dialect: &'d Dialect,
    /// Which of a number's readings holds, if the user or the file has said.
    pub(super) decimal_mark: Option<usize>,
    /// The same for a date.
    pub(super) date_order: Option<usize>,
    /// Semicolons come from the places where `1.234` is a whole number.
    doubts_points: bool,
    missing: Vec<&'d str>,
    /// So that `--missing -999` also covers `-999.0`.
    missing_numbers: Vec<f64>,
}

impl<'d> Notation<'d> {
    pub(super) fn new(dialect: &'d Dialect, delimiter: Delimiter) -> Self {
        let is_missing = |usual: &&str| dialect.not_missing.iter().all(|value| value != usual);
        let usual = USUALLY_MISSING.into_iter().filter(is_missing);
        Self {
            dialect,
            decimal_mark: dialect.decimal_mark.map(|mark| usize::from(mark == DecimalMark::Comma)),
            date_order: None,
            doubts_points: delimiter == Delimiter(b';'),
            missing: usual.chain(dialect.missing.iter().map(|word| word.trim())).collect(),
            missing_numbers: dialect.missing.iter().filter_map(|word| word.parse().ok()).collect(),
        }
    }

    pub(super) fn is_missing(&self, cell: &str) -> bool {
        // No usual spelling starts with a digit, and most cells do.
        let may_be_listed =
            !cell.starts_with(|c: char| c.is_ascii_digit()) || !self.dialect.missing.is_empty();
        cell.is_empty() || (may_be_listed && self.missing.contains(&cell))
    }

    pub(super) fn look(&self, cell: &str) -> Look {
        let format = self.dialect.date_format.as_ref();
        if self.is_missing(cell) {
            return Look::Missing;
        }
        // A number or a date that is at odds with the user's flags still looks like one. It is then
        // refused when it is read, and does not turn its column into categories.
        let number = read_number(cell);
        if let Some(moment) = format.and_then(|format| read_moment_as(cell, format)) {
            Look::Moment(Readings::certain(moment))
        } else if number.exist() {
            Look::Number(number)
        } else if read_flag(cell).is_some() {
            Look::Flag
        } else if let Some(moment) = read_moment(cell) {
            Look::Moment(moment)
        } else if read_duration(cell).is_some() {
            Look::Duration
        } else {
            Look::Word
        }
    }

    /// The number in a cell that is not missing, if it holds one.
    pub(super) fn number(&self, cell: &str) -> Result<Option<f64>> {
        let readings = read_number(cell);
        if self.decimal_mark.is_none() {
            let is_unclear = match self.doubts_points {
                true => readings.differ(),
                // Points are taken at face value, so no later cell may overturn them.
                false => readings.exist() && cell.contains(',') && readings.proof() != Some(0),
            };
            if is_unclear {
                bail!(
                    Data,
                    "{cell:?} is ambiguous: its mark may start the fraction or group thousands; \
                     pass --decimal point or --decimal comma"
                );
            }
        }
        let convention = self.decimal_mark.or((!self.doubts_points).then_some(0));
        let number = readings.under(convention);
        ensure!(
            number.is_some() || !readings.exist(),
            Data,
            "{cell:?} does not have the file's decimal mark; check --decimal"
        );
        Ok(number.map(|n| if self.missing_numbers.contains(&n) { f64::NAN } else { n }))
    }

    /// The date in a cell that is not missing, if it holds one.
    pub(super) fn moment(&self, cell: &str) -> Result<Option<Moment>> {
        let format = self.dialect.date_format.as_ref();
        if let Some(moment) = format.and_then(|format| read_moment_as(cell, format)) {
            return Ok(Some(moment));
        }
        let Some(readings) = read_moment(cell) else { return Ok(None) };
        ensure!(
            format.is_none() || matches!(readings.0, [Some(one), Some(other)] if one == other),
            Data,
            "{cell:?} does not fit --date-format"
        );
        let mark = cell.chars().find(|c| "/.-".contains(*c)).unwrap_or('/');
        if !readings.exist() {
            bail!(
                Data,
                "{cell:?} is ambiguous: its year has two digits; pass --date-format with a pattern \
                 such as %m{mark}%d{mark}%y, or --categorical if it is no date"
            );
        }
        if readings.differ() && self.date_order.is_none() {
            bail!(
                Data,
                "{cell:?} is ambiguous: the day or the month may come first; pass --date-format \
                 %d{mark}%m{mark}%Y or --date-format %m{mark}%d{mark}%Y"
            );
        }
        Ok(readings.under(self.date_order))
    }
}
