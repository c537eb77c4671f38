//! Counts the types of one column's cells, and decides from them how to parse the column.

use std::fmt;

use boskage_data::{ColumnKind, Declared};
use boskage_runtime::{Result, bail, error};

use super::column_builder::{ParseAs, excerpt, how_to_call_missing};
use super::notation::{CellType, Notation, short_year};
use crate::file::flags::column_flag;
use crate::file::plan::{PlannedColumn, ReadAs};
use boskage_data::spelling::DateFormat;
use boskage_data::spelling::ambiguity::{Convention, PerConvention};
use boskage_data::spelling::number::{currency, is_canonical_number, looks_like_code, unit};
use boskage_data::spelling::time::{read_timestamp_as, short_year_formats};

/// Up to this many distinct words among numbers or dates count as typing errors, however often they
/// occur: `unknown` may well fill most of a numeric column.
const FEW_WORDS: usize = 3;
/// How many distinct words of a column a message offers to treat as missing.
const MAX_LISTED_WORDS: usize = 8;

/// A cell that a message can quote.
#[derive(Clone)]
pub(super) struct Example {
    pub(super) line: u64,
    pub(super) text: String,
}

impl fmt::Display for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (line {})", excerpt(&self.text), self.line)
    }
}

/// A column's cells of one type.
#[derive(Default)]
pub(super) struct CellCount {
    count: usize,
    first: Option<Example>,
    /// For each of two rival conventions, a cell that makes sense under that one alone.
    pub(super) proofs: PerConvention<Option<Example>>,
}

impl CellCount {
    fn add(&mut self, proof: Option<Convention>, example: impl Fn() -> Example) {
        self.count += 1;
        self.first.get_or_insert_with(&example);
        if let Some(convention) = proof {
            self.proofs[convention].get_or_insert_with(example);
        }
    }
}

/// What one column's cells look like.
pub(super) struct ColumnProfile<'p> {
    pub(super) column: &'p PlannedColumn,
    booleans: CellCount,
    pub(super) numbers: CellCount,
    pub(super) timestamps: CellCount,
    durations: CellCount,
    words: CellCount,
    /// At most [`MAX_LISTED_WORDS`] of them.
    distinct_words: Vec<String>,
    /// How many of the words look like codes, and how many of those start with a capital.
    codes: usize,
    capital_codes: usize,
    /// Whether any number has a sign, a mark or a symbol. Quantities may, and codes do not.
    has_formatted_numbers: bool,
    pub(super) has_commas: bool,
    /// The first date whose year has two digits, and the patterns that fit all such dates.
    short_year: Option<(Example, Vec<DateFormat>)>,
    pub(super) contradicts_format: bool,
    /// The unit that all the words have, if they are numbers with one.
    unit: Option<String>,
    /// A number in each of the first two currencies.
    currencies: Vec<Example>,
    /// Whether any number is spelled like a code, such as `007`.
    has_noncanonical_numbers: bool,
    /// Whether its first date has a time zone.
    has_zones: bool,
    /// The first cell such as `NA`, which in a column of text may be meant as a value.
    pub(super) missing_marker: Option<Example>,
}

impl<'p> ColumnProfile<'p> {
    pub(super) fn new(column: &'p PlannedColumn) -> Self {
        let [booleans, numbers, timestamps, durations, words] = Default::default();
        Self {
            column,
            booleans,
            numbers,
            timestamps,
            durations,
            words,
            distinct_words: Vec::new(),
            codes: 0,
            capital_codes: 0,
            has_formatted_numbers: false,
            has_commas: false,
            short_year: None,
            contradicts_format: false,
            unit: None,
            currencies: Vec::new(),
            has_noncanonical_numbers: false,
            has_zones: false,
            missing_marker: None,
        }
    }

    /// Whether its cells can reveal anything that is not known yet.
    pub(super) fn needs_cells(&self) -> bool {
        match &self.column.read_as {
            ReadAs::Known(ColumnKind::Category(levels)) => levels.has_numbers(),
            ReadAs::Known(ColumnKind::Duration | ColumnKind::Empty | ColumnKind::Text) => false,
            _ => true,
        }
    }

    pub(super) fn add(&mut self, cell: &str, line: u64, notation: &Notation<'_>) {
        let example = || Example { line, text: cell.to_owned() };
        if matches!(self.column.read_as, ReadAs::Known(ColumnKind::Instant | ColumnKind::LocalTime))
        {
            self.contradicts_format |=
                notation.uses_model_format() && notation.contradicts_format(cell);
        }
        match notation.classify(cell) {
            CellType::Missing if cell.is_empty() => {}
            CellType::Missing => _ = self.missing_marker.get_or_insert_with(example),
            CellType::Boolean => self.booleans.add(None, example),
            CellType::Timestamp(candidates) => {
                let has_zone = candidates.0.iter().flatten().any(|timestamp| timestamp.has_zone());
                self.has_zones |= has_zone && self.timestamps.count == 0;
                self.timestamps.add(candidates.proof(), example);
                if !candidates.exist() {
                    let first = || (example(), short_year_formats(cell));
                    let (_, formats) = self.short_year.get_or_insert_with(first);
                    formats.retain(|format| read_timestamp_as(cell, format).is_some());
                }
            }
            CellType::Duration => self.durations.add(None, example),
            CellType::Number(candidates) => {
                self.numbers.add(candidates.proof(), example);
                // The `e` of a hexadecimal code reads as an exponent.
                self.has_formatted_numbers = self.has_formatted_numbers
                    || !cell.bytes().all(|byte| byte.is_ascii_alphanumeric());
                self.has_commas = self.has_commas || cell.as_bytes().contains(&b',');
                if matches!(self.column.read_as, ReadAs::Categories) {
                    self.has_noncanonical_numbers |= !is_canonical_number(cell);
                }
                if let Some(sign) = currency(cell)
                    && self.currencies.len() < 2
                    && self.currencies.iter().all(|seen| !seen.text.contains(sign))
                {
                    self.currencies.push(example());
                }
            }
            CellType::Word => {
                if self.words.count == 0 {
                    self.unit = unit(cell).map(str::to_owned);
                }
                self.unit.take_if(|shared| unit(cell) != Some(shared));
                self.words.add(None, example);
                if matches!(self.column.read_as, ReadAs::Inferred) && looks_like_code(cell) {
                    self.codes += 1;
                    self.capital_codes += usize::from(cell.starts_with(char::is_uppercase));
                }
                let distinct = &mut self.distinct_words;
                if distinct.len() < MAX_LISTED_WORDS && distinct.iter().all(|word| word != cell) {
                    distinct.push(cell.to_owned());
                }
            }
        }
    }

    /// How to parse the column, or why it cannot be parsed.
    pub(super) fn parse_as(&self) -> Result<ParseAs> {
        let parse_as = match &self.column.read_as {
            ReadAs::Inferred => self.infer_type()?,
            ReadAs::Categories if self.has_noncanonical_numbers => ParseAs::Words(Declared::ByName),
            ReadAs::Categories if self.numbers.count + self.booleans.count < self.total() => {
                ParseAs::Words(Declared::ByName)
            }
            ReadAs::Categories => ParseAs::Codes,
            ReadAs::Known(ColumnKind::Empty | ColumnKind::Text) => ParseAs::Words(Declared::ByType),
            ReadAs::Known(ColumnKind::Number) => ParseAs::Numbers,
            ReadAs::Known(ColumnKind::Instant) => ParseAs::Timestamps { has_zones: true },
            ReadAs::Known(ColumnKind::LocalTime) => ParseAs::Timestamps { has_zones: false },
            ReadAs::Known(ColumnKind::Duration) => ParseAs::Durations,
            ReadAs::Known(ColumnKind::Category(levels)) => ParseAs::Levels(levels.clone()),
        };
        if let (ParseAs::Numbers, [one, other]) = (&parse_as, &self.currencies[..]) {
            let key = self.column.key();
            bail!(Data, "{key}: {one} and {other} are in different currencies; use one");
        }
        if let (ParseAs::Timestamps { .. }, Some((first, formats))) = (&parse_as, &self.short_year)
        {
            let is_inferred = matches!(self.column.read_as, ReadAs::Inferred);
            let otherwise = is_inferred.then(|| column_flag("categorical", &self.column.name));
            let error = short_year(&first.text, formats, otherwise.as_deref());
            return Err(error.within(format_args!("{}, line {}", self.column.key(), first.line)));
        }
        // Parsing would stop at the first word, but the advice must cover them all.
        if let (Some(expected), Some(first)) = (parse_as.expected(), &self.words.first) {
            let words = Vec::from_iter(self.distinct_words.iter().map(String::as_str));
            let (key, cell, advice) =
                (self.column.key(), excerpt(&first.text), how_to_call_missing(&words));
            bail!(Data, "{key}, line {}: {cell} is not {expected}; {advice}", first.line);
        }
        Ok(parse_as)
    }

    fn counts(&self) -> [&CellCount; 5] {
        [&self.booleans, &self.numbers, &self.timestamps, &self.durations, &self.words]
    }

    fn total(&self) -> usize {
        self.counts().iter().map(|cells| cells.count).sum()
    }

    /// The type that all the cells share. Mixed cells are text if they are mostly words or all
    /// codes. Otherwise the odd cells are probably mistakes, and the error quotes the first.
    fn infer_type(&self) -> Result<ParseAs> {
        let (key, total) = (self.column.key(), self.total());
        let as_categories = || {
            let flag = column_flag("categorical", &self.column.name);
            format!("to read the column as categories, pass {flag}")
        };
        let candidates_by_type = [
            (&self.durations, ParseAs::Durations, "a time"),
            (&self.timestamps, ParseAs::Timestamps { has_zones: self.has_zones }, "a date"),
            (&self.numbers, ParseAs::Numbers, "a number"),
        ];
        let most_common = candidates_by_type.into_iter().max_by_key(|(cells, ..)| cells.count);
        let (cells, parse_as, description) = most_common.expect("there are three");
        if cells.count == total {
            return Ok(parse_as);
        }
        if self.booleans.count == total {
            return Ok(ParseAs::Booleans);
        }
        if let (Some(unit), Some(first)) = (&self.unit, &self.words.first)
            && self.words.count == total
            && self.distinct_words.len() > 1
        {
            bail!(
                Data,
                "{key}: all its cells are numbers with the unit {unit:?}, such as {first}; remove \
                 the unit or, {}",
                as_categories()
            );
        }
        let is_text = self.distinct_words.len() > FEW_WORDS && 2 * self.words.count > total;
        if cells.count == 0
            || is_text
            || (matches!(parse_as, ParseAs::Numbers) && self.holds_codes())
        {
            return Ok(ParseAs::Words(Declared::No));
        }
        let others = self.counts().into_iter().filter(|other| !std::ptr::eq(*other, cells));
        let odd = others.filter_map(|other| other.first.as_ref()).min_by_key(|odd| odd.line);
        let (odd, usual) = odd.zip(cells.first.as_ref()).expect("two types have cells");
        let offenders = match self.words.count + cells.count == total {
            true => Vec::from_iter(self.distinct_words.iter().map(String::as_str)),
            false => vec![&odd.text[..]],
        };
        Err(error!(
            Data,
            "{key}, line {}: {} is not {description}, as {usual} is; {} or, {}",
            odd.line,
            excerpt(&odd.text),
            how_to_call_missing(&offenders),
            as_categories()
        ))
    }

    /// Whether its numbers and words are all codes, like ticket numbers or diagnoses, instead of
    /// numbers with typing errors among them.
    fn holds_codes(&self) -> bool {
        // Beside numbers such as 250.8, only codes with a capital, such as V57, are clearly not
        // mistyped numbers.
        let codes = if self.has_formatted_numbers { self.capital_codes } else { self.codes };
        let are_many = self.distinct_words.len() > FEW_WORDS && 2 * codes >= self.words.count;
        let are_common = self.distinct_words.len() > 1
            && codes == self.words.count
            && 20 * codes >= self.total(); // At least 5% of the cells.
        self.unit.is_none() && (are_many || are_common)
    }
}
