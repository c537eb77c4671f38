//! How one file writes its values, and what a cell means in that notation.

use boskage_data::{CsvNotation, DateOrder, DecimalMark};
use boskage_runtime::{Error, Result, bail, ensure, error};

use super::layout::Layout;
use super::number::{read_flag, read_number};
use super::origin::Cutting;
use super::time::{
    Moment, is_self_evident, read_duration, read_moment, read_moment_as, short_year_formats,
};
use super::{DateFormat, Dialect};
use crate::file::flags::bare_flag;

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

/// The rival conventions, in the order of their [`Readings`].
const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

fn reading_of<T: PartialEq>(rivals: [T; 2], convention: Option<T>) -> Option<usize> {
    convention.map(|convention| usize::from(convention == rivals[1]))
}

/// What a file's cells say of two rival conventions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Evidence {
    None,
    /// The one with this index among the [`Readings`].
    Proves(usize),
    /// Columns that are not read disagree, so a model's own convention cannot be trusted either.
    Conflicting,
}

impl Evidence {
    fn or(self, kept: Option<usize>) -> Option<usize> {
        match self {
            Self::None => kept,
            Self::Proves(convention) => Some(convention),
            Self::Conflicting => None,
        }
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

/// Each convention comes from a flag, or else from the file's cells, or else from the model.
pub(super) struct Notation<'d> {
    pub(super) dialect: &'d Dialect,
    /// Which of a number's readings holds, if anything has said.
    decimal_mark: Option<usize>,
    /// The same for a date.
    date_order: Option<usize>,
    date_format: Option<DateFormat>,
    /// Whether `1.234` is ambiguous, as it is between the semicolons of the places where it is a
    /// whole number.
    doubts_points: bool,
    /// The same where the model has a decimal comma, but this file may not.
    doubts_grouping_points: bool,
    is_comma_separated: bool,
    /// The decimal mark of the model, unless it cannot apply.
    kept_mark: Option<DecimalMark>,
    missing: Vec<&'d str>,
    /// So that `--missing -999` also covers `-999.0`.
    missing_numbers: Vec<f64>,
}

impl<'d> Notation<'d> {
    /// What the flags and the model say. [`settle`](Self::settle) adds what the cells do.
    pub(super) fn new(dialect: &'d Dialect, layout: &Layout, is_sheet: bool) -> Self {
        let is_missing = |usual: &&str| dialect.not_missing.iter().all(|value| value != usual);
        let usual = USUALLY_MISSING.into_iter().filter(is_missing);
        let kept_format = || dialect.kept.date_format.as_ref()?.parse().ok();
        Self {
            dialect,
            decimal_mark: reading_of(MARKS, dialect.decimal_mark),
            date_order: None,
            date_format: dialect.date_format.clone().or_else(kept_format),
            doubts_points: matches!(layout.cutting, Cutting::At(b';')),
            doubts_grouping_points: false,
            is_comma_separated: matches!(layout.cutting, Cutting::At(b',')),
            // A sheet's numbers are stored as such, and are spelt here with a point.
            kept_mark: dialect.kept.decimal_mark.filter(|_| !is_sheet),
            missing: usual.chain(dialect.missing.iter().map(|word| word.trim())).collect(),
            missing_numbers: dialect.missing.iter().filter_map(|word| word.parse().ok()).collect(),
        }
    }

    /// Whether a flag has settled the decimal mark, whatever the cells say.
    pub(super) fn is_mark_given(&self) -> bool {
        self.dialect.decimal_mark.is_some()
    }

    /// The same for the order of day and month.
    pub(super) fn is_order_given(&self) -> bool {
        self.date_format.as_ref().is_some_and(|format| format.order().is_some())
    }

    pub(super) fn has_kept_format(&self) -> bool {
        self.date_format.is_some() && self.dialect.date_format.is_none()
    }

    /// For a file that writes its dates in another way than the model's training file did.
    pub(super) fn drop_format(&mut self) {
        self.date_format = None;
    }

    pub(super) fn settle(&mut self, mark: Evidence, order: Evidence) {
        if self.decimal_mark.is_none() {
            self.decimal_mark = mark.or(reading_of(MARKS, self.kept_mark));
            // Commas between the cells speak against the model's decimal comma, but prove nothing.
            self.doubts_grouping_points = self.kept_mark == Some(DecimalMark::Comma)
                && match mark {
                    Evidence::None => self.is_comma_separated,
                    Evidence::Proves(_) => false,
                    Evidence::Conflicting => true,
                };
        }
        let given = reading_of(ORDERS, self.date_format.as_ref().and_then(DateFormat::order));
        self.date_order = given.or(order.or(reading_of(ORDERS, self.dialect.kept.date_order)));
    }

    /// What a model must keep to read a later file in the same way. That is nothing for a file
    /// whose cells would each be read rightly on their own.
    pub(super) fn to_keep(&self, has_grouping_commas: bool, has_dates: bool) -> CsvNotation {
        let kept = &self.dialect.kept;
        let is_point_needed = self.is_mark_given()
            || self.doubts_points
            || has_grouping_commas
            || kept.decimal_mark == Some(DecimalMark::Point);
        let mark = self.decimal_mark.map(|reading| MARKS[reading]);
        let order = self.date_order.map(|reading| ORDERS[reading]);
        let format = self.date_format.as_ref().filter(|format| !is_self_evident(format));
        CsvNotation {
            decimal_mark: mark.filter(|&mark| mark == DecimalMark::Comma || is_point_needed),
            date_order: if has_dates { order } else { kept.date_order },
            date_format: if has_dates {
                format.map(DateFormat::to_string)
            } else {
                kept.date_format.clone()
            },
        }
    }

    pub(super) fn is_missing(&self, cell: &str) -> bool {
        // No usual spelling starts with a digit, and most cells do.
        let may_be_listed =
            !cell.starts_with(|c: char| c.is_ascii_digit()) || !self.dialect.missing.is_empty();
        cell.is_empty() || (may_be_listed && self.missing.contains(&cell))
    }

    pub(super) fn look(&self, cell: &str) -> Look {
        let format = self.date_format.as_ref();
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
        let is_unclear = match (self.decimal_mark, self.doubts_points) {
            _ if self.doubts_grouping_points && readings.differ() && cell.contains('.') => true,
            (Some(_), _) => false,
            (None, true) => readings.differ(),
            // Points are taken at face value, so no later cell may overturn them.
            (None, false) => readings.exist() && cell.contains(',') && readings.proof() != Some(0),
        };
        ensure!(
            !is_unclear,
            Data,
            "{cell:?} is ambiguous: its mark may start the fraction or group thousands; pass \
             --decimal point or --decimal comma"
        );
        let convention = self.decimal_mark.or((!self.doubts_points).then_some(0));
        let number = readings.under(convention);
        ensure!(
            number.is_some() || !readings.exist(),
            Data,
            "{cell:?} does not have the file's decimal mark; check --decimal"
        );
        Ok(number.map(|n| if self.missing_numbers.contains(&n) { f64::NAN } else { n }))
    }

    /// Whether a cell is a date whose day and month are the other way round from the date format's.
    pub(super) fn contradicts_format(&self, cell: &str) -> bool {
        let Some(format) = &self.date_format else { return false };
        let proves_other =
            |order| read_moment(cell).and_then(|readings| readings.proof()) == Some(1 - order);
        read_moment_as(cell, format).is_none()
            && (format.fits_swapped(cell)
                || reading_of(ORDERS, format.order()).is_some_and(proves_other))
    }

    /// The date in a cell that is not missing, if it holds one.
    pub(super) fn moment(&self, cell: &str) -> Result<Option<Moment>> {
        if let Some(format) = &self.date_format {
            if let Some(moment) = read_moment_as(cell, format) {
                return Ok(Some(moment));
            }
            if self.contradicts_format(cell) {
                let whose = if self.has_kept_format() { ", which the model has kept" } else { "" };
                bail!(Data, "{cell:?} does not fit --date-format ({format}){whose}");
            }
        }
        let Some(readings) = read_moment(cell) else { return Ok(None) };
        if !readings.exist() {
            return Err(short_year(cell, &short_year_formats(cell), None));
        }
        if readings.differ() && self.date_order.is_none() {
            let mark = cell.chars().find(|c| "/.-".contains(*c)).unwrap_or('/');
            bail!(
                Data,
                "{cell:?} is ambiguous: the day or the month may come first; pass --date-format \
                 %d{mark}%m{mark}%Y or --date-format %m{mark}%d{mark}%Y"
            );
        }
        let moment = readings.under(self.date_order);
        ensure!(
            moment.is_some(),
            Data,
            "{cell:?} has its day and month the other way round than the dates before it; write them all in one way"
        );
        Ok(moment)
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
