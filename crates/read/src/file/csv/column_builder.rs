//! Parses the cells of one column, once its type is known.

use boskage_data::{Array, CategoriesBuilder, Clock, Column, Declared, Level, Levels, Tick};
use boskage_runtime::{Error, Result, bail, ensure, error};
use unicode_normalization::UnicodeNormalization;

use super::notation::Notation;
use super::records::trim_cell;
use crate::file::flags::flag;
use boskage_data::spelling::number::{is_all_digits, is_canonical_number, read_bool};
use boskage_data::spelling::time::{SECOND, Timestamp, read_duration};

/// What a column's cells are parsed as.
pub(super) enum ParseAs {
    Numbers,
    /// True and false. They count as 1 and 0, but keep their names as classes.
    Booleans,
    Timestamps {
        has_zones: bool,
    },
    Durations,
    /// Categories that are numbers, or true and false.
    Codes,
    /// Categories that are text, or free text.
    Words(Declared),
    /// Categories that a model already has.
    Levels(Levels),
}

const A_NUMBER: &str = "a number, nor true or false";
const A_DATE: &str = "a date in a usual form, nor in that of --date-format";

impl ParseAs {
    /// For a column of numbers or dates, what an error says that a cell should be.
    pub(super) fn expected(&self) -> Option<&'static str> {
        match self {
            Self::Numbers => Some(A_NUMBER),
            Self::Timestamps { .. } => Some(A_DATE),
            _ => None,
        }
    }
}

pub(super) struct ColumnBuilder<'f> {
    parse_as: &'f ParseAs,
    cells: ParsedCells,
}

enum ParsedCells {
    Numbers(Vec<f64>),
    Booleans(Vec<Option<bool>>),
    Times(Vec<i64>, Clock),
    /// Each distinct spelling is interpreted once, at the end.
    Spellings(CategoriesBuilder),
}

const MISSING_TIME: i64 = i64::MIN;

impl<'f> ColumnBuilder<'f> {
    pub(super) fn new(parse_as: &'f ParseAs) -> Self {
        let cells = match parse_as {
            ParseAs::Numbers => ParsedCells::Numbers(Vec::new()),
            ParseAs::Booleans => ParsedCells::Booleans(Vec::new()),
            ParseAs::Timestamps { .. } | ParseAs::Durations => {
                ParsedCells::Times(Vec::new(), Clock::default())
            }
            ParseAs::Codes | ParseAs::Words(_) | ParseAs::Levels(_) => {
                ParsedCells::Spellings(Default::default())
            }
        };
        Self { parse_as, cells }
    }

    pub(super) fn push(&mut self, raw: &str, notation: &Notation<'_>) -> Result<()> {
        let cell = trim_cell(raw);
        match &mut self.cells {
            ParsedCells::Spellings(spellings) => spellings.push_text(raw),
            ParsedCells::Booleans(booleans) => {
                booleans.push(read_bool(cell).filter(|_| !notation.is_missing(cell)))
            }
            ParsedCells::Numbers(numbers) if notation.is_missing(cell) => numbers.push(f64::NAN),
            ParsedCells::Numbers(numbers) => {
                let number = notation.number(cell)?.or_else(|| read_bool(cell).map(f64::from));
                numbers.push(number.ok_or_else(|| unexpected_cell(cell, A_NUMBER))?);
            }
            ParsedCells::Times(times, _) if notation.is_missing(cell) => times.push(MISSING_TIME),
            ParsedCells::Times(times, clock) => times.push(match self.parse_as {
                &ParseAs::Timestamps { has_zones } => {
                    let Timestamp { micros, utc_offset } = read_time(cell, has_zones, notation)?;
                    if let Some(offset) = utc_offset {
                        clock.observe(micros.div_euclid(SECOND), offset);
                    }
                    micros
                }
                _ => read_duration(cell)
                    .ok_or_else(|| unexpected_cell(cell, "a time such as 13:45:00"))?,
            }),
        }
        Ok(())
    }

    /// An error comes with the row that it is in.
    pub(super) fn finish(self, notation: &Notation<'_>) -> Result<Column<'static>, (usize, Error)> {
        Ok(match self.cells {
            ParsedCells::Numbers(numbers) => Column::numbers(numbers),
            ParsedCells::Booleans(booleans) => {
                Column::from_chunks(vec![booleans.into_iter().collect()])
            }
            ParsedCells::Times(times, clock) => {
                let (chunks, tick) = (vec![Array::new(times).into()], Tick::PerSecond(SECOND));
                match self.parse_as {
                    ParseAs::Timestamps { has_zones: true } => {
                        Column::instants(chunks, tick).with_clock(clock)
                    }
                    ParseAs::Timestamps { has_zones: false } => Column::local_times(chunks, tick),
                    _ => Column::durations(chunks, tick),
                }
            }
            ParsedCells::Spellings(spellings) => {
                let spellings = spellings.finish();
                let positions = (0..spellings.len()).map(|row| spellings.position(row));
                let levels = spellings.levels().iter().enumerate().map(|(position, spelling)| {
                    let first_row =
                        || positions.clone().take_while(|&other| other != Some(position)).count();
                    read_level(spelling, self.parse_as, notation)
                        .map_err(|error| (first_row(), error))
                });
                let mut categories = CategoriesBuilder::default();
                categories.extend_coded(levels.collect::<Result<Vec<_>, _>>()?, positions);
                let column = Column::from(categories.finish());
                match self.parse_as {
                    &ParseAs::Words(declared) => column.declared_as(declared),
                    _ => column,
                }
            }
        })
    }
}

fn read_time(cell: &str, has_zones: bool, notation: &Notation<'_>) -> Result<Timestamp> {
    let Some(timestamp) = notation.timestamp(cell)? else {
        return Err(unexpected_cell(cell, A_DATE));
    };
    ensure!(
        timestamp.has_zone() == has_zones,
        Data,
        "{} has {} time zone, unlike the times above it or those that the model was trained on; \
         write them all with one, or all without",
        excerpt(cell),
        if has_zones { "no" } else { "a" }
    );
    Ok(timestamp)
}

fn unexpected_cell(cell: &str, expected: &str) -> Error {
    error!(Data, "{} is not {expected}; {}", excerpt(cell), how_to_call_missing(&[cell]))
}

/// The advice for `words` that occur among numbers or dates.
pub(super) fn how_to_call_missing(words: &[&str]) -> String {
    /// A longer cell is not a marker of a missing value, and would swamp the message.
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

/// The category that a `spelling` stands for, or `None` if it is missing.
fn read_level(
    spelling: &Level,
    parse_as: &ParseAs,
    notation: &Notation<'_>,
) -> Result<Option<Level>> {
    let cell = trim_cell(spelling.as_text().unwrap_or_default());
    // Unicode has two encodings of an accented letter, and which one a file has depends on the
    // system.
    let word = Level::from(cell.nfc().collect::<String>().as_str());
    let (takes_numbers, takes_text) = match parse_as {
        ParseAs::Levels(known) => {
            // A model that was trained elsewhere may have levels that are padded, or spelt "NA".
            let mut spellings = [spelling.clone(), cell.into(), word.clone()].into_iter();
            let level = spellings.find(|level| known.code(level).is_some());
            if level.is_some() && !notation.dialect.missing.iter().any(|word| word == cell) {
                return Ok(level);
            }
            (known.has_numbers(), known.has_text() || known.is_empty())
        }
        ParseAs::Codes => (true, false),
        _ => (false, true),
    };
    if notation.is_missing(cell) {
        return Ok(None);
    }
    if takes_numbers && let Some(value) = read_bool(cell) {
        return Ok(Some(Level::Bool(value)));
    }
    if takes_numbers
        && is_canonical_number(&cell.replace(',', "."))
        && let Some(number) = notation.number(cell)?
    {
        let exact = cell.parse().ok().filter(|_| !number.is_nan()).map(Level::Integer);
        return Ok(exact.or_else(|| Level::from_number(number)));
    }
    match takes_text {
        true => Ok(Some(word)),
        false if is_all_digits(cell) => bail!(
            Data,
            "{} is a code, but the model's categories are plain numbers; if its training table had \
             lost the leading zeros, drop them here too, or train on the codes as text",
            excerpt(cell)
        ),
        false => Err(unexpected_cell(cell, "a plain number, as the model's categories are")),
    }
}
