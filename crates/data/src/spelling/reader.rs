//! Reads strings as numbers or times. A string's value depends only on the model's notation, and
//! never on the other rows.

use std::cell::Cell;

use boskage_runtime::{Result, bail};

use super::ambiguity::{Candidates, Convention, MARKS, ORDERS, convention_of};
use super::number::{read_bool, read_number};
use super::time::{SECOND, Timestamp, read_duration, read_timestamp, read_timestamp_as};
use super::{DateFormat, is_missing};
use crate::{Array, Categories, Clock, Column, ColumnKind, CsvNotation, Level, Tick, iso_time};

pub(crate) const NEEDS_ZONE: &str = "its times have no zone, but those that the model was trained \
    on had one; give them the zone that they are in";
pub(crate) const NEEDS_NO_ZONE: &str = "its times have a zone, but those that the model was trained \
    on had none; convert them to the zone that those were in, and then remove it";

pub struct SpellingReader {
    decimal_mark: Option<Convention>,
    date_order: Option<Convention>,
    date_format: Option<DateFormat>,
}

/// Why a string cannot be read.
enum Refusal {
    OtherKind,
    /// It has no zone and needs one, or the reverse.
    Zone,
    Ambiguous(&'static str),
    /// It makes sense only in the other notation.
    OtherNotation,
}

impl SpellingReader {
    pub fn new(notation: &CsvNotation) -> Self {
        let date_format: Option<DateFormat> =
            notation.date_format.as_ref().and_then(|pattern| pattern.parse().ok());
        let order = date_format.as_ref().and_then(DateFormat::order).or(notation.date_order);
        Self {
            decimal_mark: convention_of(MARKS, notation.decimal_mark),
            date_order: convention_of(ORDERS, order),
            date_format,
        }
    }

    /// The column of this `kind` that the `strings` of a training table spell.
    pub fn to_column(&self, strings: &Categories, kind: &ColumnKind) -> Result<Column<'static>> {
        let values = self.lookup_table(strings, kind, |level, refusal| match refusal {
            Refusal::Zone => format!(
                "{level} has no time zone, unlike other times of the column; write them all with \
                 one, or all without"
            ),
            _ => format!("{}, or list the column as categorical", explain(level, kind, refusal)),
        })?;
        let values = Vec::from_iter((0..strings.len()).map(|row| strings.look_up(&values, row)));
        let mut clock = Clock::default();
        for level in strings.levels().iter().filter(|_| *kind == ColumnKind::Instant) {
            let timestamp = level.as_text().and_then(|text| self.timestamp(text.trim()).ok());
            if let Some(Timestamp { micros, utc_offset: Some(offset) }) = timestamp {
                clock.observe(micros.div_euclid(SECOND), offset);
            }
        }
        Ok(Column::of_kind(kind, vec![Array::new(values).into()]).with_clock(clock))
    }

    /// A table for [`Categories::look_up`], with what a model's column of this `kind` reads.
    pub(crate) fn values_of(&self, strings: &Categories, kind: &ColumnKind) -> Result<Vec<f64>> {
        self.lookup_table(strings, kind, |level, refusal| explain(level, kind, refusal))
    }

    fn lookup_table(
        &self,
        strings: &Categories,
        kind: &ColumnKind,
        explain: impl Fn(&Level, Refusal) -> String,
    ) -> Result<Vec<f64>> {
        let read = |level: &Level| match (level.as_text(), level.as_number()) {
            (Some(text), _) => self.read(text, kind),
            (_, number) => number.filter(|_| *kind == ColumnKind::Number).ok_or(Refusal::OtherKind),
        };
        let is_any_refused = Cell::new(false);
        let values =
            strings.lookup_table(|level| read(level).map_err(|_| is_any_refused.set(true)).ok());
        // A dictionary may have levels that no row has.
        if is_any_refused.get()
            && let Some((row, level)) = strings.find(|level| read(level).is_err(), |_| true)
            && let Err(refusal) = read(level)
        {
            bail!(Row(row), "{}", explain(level, refusal));
        }
        Ok(values)
    }

    /// A number, or a time in seconds.
    fn read(&self, text: &str, kind: &ColumnKind) -> Result<f64, Refusal> {
        let cell = text.trim();
        let iso_seconds = || iso_time::seconds(cell, kind).ok_or(Refusal::OtherKind);
        let to_seconds = |micros| Tick::PerSecond(SECOND).to_seconds(micros);
        match kind {
            _ if is_missing(cell) => Ok(f64::NAN),
            ColumnKind::Number => self.number(cell),
            ColumnKind::Duration => {
                iso_seconds().or_else(|refusal| read_duration(cell).map(to_seconds).ok_or(refusal))
            }
            _ => iso_seconds().or_else(|_| match self.timestamp(cell)? {
                time if time.has_zone() == (*kind == ColumnKind::Instant) => {
                    Ok(to_seconds(time.micros))
                }
                _ => Err(Refusal::Zone),
            }),
        }
    }

    fn number(&self, cell: &str) -> Result<f64, Refusal> {
        let candidates = read_number(cell);
        if !candidates.exist() {
            return read_bool(cell).map(f64::from).ok_or(Refusal::OtherKind);
        }
        // Without a comma in it, a number has a decimal point unless the notation says otherwise.
        let doubt =
            cell.contains(',').then_some("its comma may start the fraction or group thousands");
        choose(candidates, self.decimal_mark, doubt)
    }

    fn timestamp(&self, cell: &str) -> Result<Timestamp, Refusal> {
        let format = self.date_format.as_ref();
        if let Some(timestamp) = format.and_then(|format| read_timestamp_as(cell, format)) {
            return Ok(timestamp);
        }
        let candidates = read_timestamp(cell).ok_or(Refusal::OtherKind)?;
        if !candidates.exist() {
            return Err(Refusal::Ambiguous("its year has two digits"));
        }
        choose(candidates, self.date_order, Some("the day or the month may come first"))
    }
}

/// The value under the `convention`. If that is unknown, different `candidates` are a `doubt`.
fn choose<T: Copy + PartialEq>(
    candidates: Candidates<T>,
    convention: Option<Convention>,
    doubt: Option<&'static str>,
) -> Result<T, Refusal> {
    match doubt {
        Some(doubt) if convention.is_none() && candidates.differ() => {
            Err(Refusal::Ambiguous(doubt))
        }
        _ => candidates.under(convention).ok_or(Refusal::OtherNotation),
    }
}

fn explain(level: &Level, kind: &ColumnKind, refusal: Refusal) -> String {
    let remedy = match kind {
        ColumnKind::Number => "convert it to numbers",
        ColumnKind::Instant => {
            "convert it to those, or write it in ISO 8601, as in 2024-03-01T09:30:00Z"
        }
        ColumnKind::LocalTime => {
            "convert it to those, or write it in ISO 8601, as in 2024-03-01 or 2024-03-01T09:30:00"
        }
        _ => "convert it to those, or write it in ISO 8601, as in PT1H30M or 01:30:00",
    };
    let kinds = kind.description();
    match refusal {
        Refusal::Zone if *kind == ColumnKind::Instant => NEEDS_ZONE.into(),
        Refusal::Zone => NEEDS_NO_ZONE.into(),
        Refusal::OtherKind if *kind == ColumnKind::Number => {
            format!("it holds {level}, but the model was trained on numbers there")
        }
        Refusal::OtherKind => {
            format!("it holds {level}, but the model was trained on {kinds} there; {remedy}")
        }
        Refusal::Ambiguous(doubt) => {
            format!("it holds {kinds}, but {level} is ambiguous: {doubt}; {remedy}")
        }
        Refusal::OtherNotation => {
            format!("{level} is not written like the {kinds} of the training table; {remedy}")
        }
    }
}
