//! The cells of one column, turned into values.

use boskage_data::{Array, CategoriesBuilder, Column, Level, Levels, Tick};
use boskage_runtime::{Error, Result, bail, ensure, error};
use unicode_normalization::UnicodeNormalization;

use super::notation::Notation;
use super::number::{are_digits, is_bare_number, read_flag};
use super::records::unpadded;
use super::time::{SECOND, read_duration};
use crate::file::flags::flag;

/// What a column's cells are read as.
pub(super) enum Form {
    Numbers,
    /// True and false. They count as 1 and 0, but keep their names as classes.
    Flags,
    Moments {
        has_zones: bool,
    },
    Durations,
    /// Categories that are numbers, or true and false.
    Codes,
    /// Categories that are text.
    Words,
    /// Categories that a model already has.
    Levels(Levels),
}

const A_NUMBER: &str = "a number, nor true or false";
const A_DATE: &str = "a date in a usual form, nor in that of --date-format";

impl Form {
    /// What a cell must be, if that is a number or a date.
    pub(super) fn expected(&self) -> Option<&'static str> {
        match self {
            Self::Numbers => Some(A_NUMBER),
            Self::Moments { .. } => Some(A_DATE),
            _ => None,
        }
    }
}

pub(super) struct ColumnBuilder<'f> {
    form: &'f Form,
    cells: Cells,
}

enum Cells {
    Numbers(Vec<f64>),
    Flags(Vec<Option<bool>>),
    Times(Vec<i64>),
    /// Each distinct spelling is interpreted once, at the end.
    Spellings(CategoriesBuilder),
}

const MISSING_TIME: i64 = i64::MIN;

impl<'f> ColumnBuilder<'f> {
    pub(super) fn new(form: &'f Form) -> Self {
        let cells = match form {
            Form::Numbers => Cells::Numbers(Vec::new()),
            Form::Flags => Cells::Flags(Vec::new()),
            Form::Moments { .. } | Form::Durations => Cells::Times(Vec::new()),
            Form::Codes | Form::Words | Form::Levels(_) => Cells::Spellings(Default::default()),
        };
        Self { form, cells }
    }

    pub(super) fn push(&mut self, raw: &str, notation: &Notation<'_>) -> Result<()> {
        let cell = unpadded(raw);
        match &mut self.cells {
            Cells::Spellings(spellings) => spellings.push_text(raw),
            Cells::Flags(flags) => {
                flags.push(read_flag(cell).filter(|_| !notation.is_missing(cell)))
            }
            Cells::Numbers(numbers) if notation.is_missing(cell) => numbers.push(f64::NAN),
            Cells::Numbers(numbers) => {
                let number = notation.number(cell)?.or_else(|| read_flag(cell).map(f64::from));
                numbers.push(number.ok_or_else(|| misfit(cell, A_NUMBER))?);
            }
            Cells::Times(times) if notation.is_missing(cell) => times.push(MISSING_TIME),
            Cells::Times(times) => times.push(match self.form {
                &Form::Moments { has_zones } => read_time(cell, has_zones, notation)?,
                _ => read_duration(cell).ok_or_else(|| misfit(cell, "a time such as 13:45:00"))?,
            }),
        }
        Ok(())
    }

    /// A failure comes with the row that it is in.
    pub(super) fn finish(self, notation: &Notation<'_>) -> Result<Column<'static>, (usize, Error)> {
        Ok(match self.cells {
            Cells::Numbers(numbers) => Column::numbers(numbers),
            Cells::Flags(flags) => Column::from_chunks(vec![flags.into_iter().collect()]),
            Cells::Times(times) => {
                let (chunks, tick) = (vec![Array::new(times).into()], Tick::PerSecond(SECOND));
                match self.form {
                    Form::Moments { has_zones: true } => Column::instants(chunks, tick),
                    Form::Moments { has_zones: false } => Column::local_times(chunks, tick),
                    _ => Column::durations(chunks, tick),
                }
            }
            Cells::Spellings(spellings) => {
                let spellings = spellings.finish();
                let positions = (0..spellings.len()).map(|row| spellings.position(row));
                let levels = spellings.levels().iter().enumerate().map(|(position, spelling)| {
                    let first_row =
                        || positions.clone().take_while(|&at| at != Some(position)).count();
                    read_level(spelling, self.form, notation).map_err(|error| (first_row(), error))
                });
                let mut categories = CategoriesBuilder::default();
                categories.extend_coded(levels.collect::<Result<Vec<_>, _>>()?, positions);
                categories.finish().into()
            }
        })
    }
}

fn read_time(cell: &str, has_zones: bool, notation: &Notation<'_>) -> Result<i64> {
    let Some(moment) = notation.moment(cell)? else {
        return Err(misfit(cell, A_DATE));
    };
    ensure!(
        moment.has_zone == has_zones,
        Data,
        "{} has {} time zone, unlike the times above it or those that the model was trained on; \
         write them all with one, or all without",
        excerpt(cell),
        if has_zones { "no" } else { "a" }
    );
    Ok(moment.micros)
}

fn misfit(cell: &str, expected: &str) -> Error {
    error!(Data, "{} is not {expected}; {}", excerpt(cell), how_to_call_missing(&[cell]))
}

/// The advice for `words` among numbers or dates.
pub(super) fn how_to_call_missing(words: &[&str]) -> String {
    /// A longer cell is no word for a missing value, and would swamp the message.
    const MAX_BYTES: usize = 200;
    let flags = Vec::from_iter(words.iter().map(|word| flag("missing", word))).join(" ");
    match words {
        _ if words.iter().any(|word| word.len() > MAX_BYTES) => "mend the cell".to_owned(),
        [_] => format!("if it stands for no value, pass {flags}"),
        _ => format!("if such words stand for no value, pass {flags}"),
    }
}

/// A cell in quotes, cut short if it is long.
pub(super) fn excerpt(cell: &str) -> String {
    match cell.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &cell[..end]),
        None => format!("{cell:?}"),
    }
}

fn read_level(spelling: &Level, form: &Form, notation: &Notation<'_>) -> Result<Option<Level>> {
    let cell = unpadded(spelling.as_text().unwrap_or_default());
    // One accented letter has two encodings, and which one a file has depends on the system.
    let word = Level::from(cell.nfc().collect::<String>().as_str());
    let (takes_numbers, takes_text) = match form {
        Form::Levels(known) => {
            // A model that was trained elsewhere may have levels that are padded, or spelt "NA".
            let mut spellings = [spelling.clone(), cell.into(), word.clone()].into_iter();
            let level = spellings.find(|level| known.code(level).is_some());
            if level.is_some() && !notation.dialect.missing.iter().any(|word| word == cell) {
                return Ok(level);
            }
            (known.has_numbers(), known.has_text() || known.is_empty())
        }
        Form::Codes => (true, false),
        _ => (false, true),
    };
    if notation.is_missing(cell) {
        return Ok(None);
    }
    if takes_numbers && let Some(flag) = read_flag(cell) {
        return Ok(Some(Level::Bool(flag)));
    }
    if takes_numbers
        && is_bare_number(&cell.replace(',', "."))
        && let Some(number) = notation.number(cell)?
    {
        let exact = cell.parse().ok().filter(|_| !number.is_nan()).map(Level::Integer);
        return Ok(exact.or_else(|| Level::from_number(number)));
    }
    match takes_text {
        true => Ok(Some(word)),
        false if are_digits(cell) => bail!(
            Data,
            "{} is a code, but the model's categories are plain numbers; if its training table had \
             lost the leading zeros, drop them here too, or train on the codes as text",
            excerpt(cell)
        ),
        false => Err(misfit(cell, "a plain number, as the model's categories are")),
    }
}
