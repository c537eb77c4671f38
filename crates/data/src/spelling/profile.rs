//! Decides whether a column of strings holds numbers or times, by the rules of the CSV reader.

use std::collections::BTreeSet;

use boskage_runtime::{ColumnKey, Result, bail};
use serde::{Deserialize, Serialize};

use super::ambiguity::{Convention, MARKS, ORDERS, PerConvention};
use super::is_missing;
use super::number::{currency, is_all_digits, is_canonical_number, looks_like_code, read_number};
use super::time::{read_duration, read_timestamp};
use crate::{Categories, ColumnKind, CsvNotation, DecimalMark};

/// A column with fewer distinct numbers or times than this works well enough as categories, so words
/// among them are no error.
const MANY_VALUES: usize = 20;
/// A longer string is neither a number nor a time.
const MAX_BYTES: usize = 64;

/// What the strings of one column spell. The profile of several parts of a column does not depend on
/// how it was divided.
#[derive(Default, Serialize, Deserialize)]
pub struct SpellingProfile {
    numbers: Tally,
    timestamps: Tally,
    durations: Tally,
    words: Tally,
    /// The rows whose words look like codes, such as `V57`.
    codes: u64,
    /// Whether any number is digits that it would not give back, as in the postcode `02134`.
    has_padded_digits: bool,
    /// Whether any number is more than digits, and whether any has a comma.
    has_formatted_numbers: bool,
    has_commas: bool,
    currencies: BTreeSet<char>,
    has_zones: bool,
}

/// The strings of one type.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    rows: u64,
    /// The first [`MANY_VALUES`] of them, in alphabetical order.
    examples: BTreeSet<String>,
    /// For each of two rival conventions, a string that makes sense under that one alone.
    proofs: PerConvention<Option<String>>,
}

impl Tally {
    fn add(&mut self, cell: &str, rows: u64, proof: Option<Convention>) {
        self.rows += rows;
        let is_full = self.examples.len() == MANY_VALUES;
        if !is_full || self.examples.last().is_some_and(|last| cell < last.as_str()) {
            self.examples.insert(cell.chars().take(MAX_BYTES).collect());
            if self.examples.len() > MANY_VALUES {
                self.examples.pop_last();
            }
        }
        if let Some(convention) = proof {
            self.proofs[convention].get_or_insert_with(|| cell.to_owned());
        }
    }

    fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        other.examples.iter().for_each(|example| self.add(example, 0, None));
        for (proof, other) in self.proofs.iter_mut().zip(other.proofs) {
            *proof = proof.take().or(other);
        }
    }
}

impl SpellingProfile {
    pub fn of(strings: &Categories) -> Self {
        let mut profile = Self::default();
        for (level, rows) in strings.totals(|_| 1) {
            let cell = level.as_text().unwrap_or_default().trim();
            if !is_missing(cell) {
                profile.add(cell, rows);
            }
        }
        profile
    }

    fn add(&mut self, cell: &str, rows: u64) {
        if cell.len() > MAX_BYTES {
            return self.words.add(cell, rows, None);
        }
        let number = read_number(cell);
        if number.exist() {
            self.numbers.add(cell, rows, number.proof());
            self.has_padded_digits |= is_all_digits(cell) && !is_canonical_number(cell);
            self.has_formatted_numbers |= !is_all_digits(cell);
            self.has_commas |= cell.contains(',');
            self.currencies.extend(currency(cell));
        } else if let Some(timestamp) = read_timestamp(cell) {
            self.timestamps.add(cell, rows, timestamp.proof());
            self.has_zones |= timestamp.under(None).is_some_and(|time| time.has_zone());
        } else if read_duration(cell).is_some() {
            self.durations.add(cell, rows, None);
        } else {
            self.words.add(cell, rows, None);
            self.codes += if looks_like_code(cell) { rows } else { 0 };
        }
    }

    /// Adds the profile of more rows of the column.
    pub fn merge(&mut self, other: Self) {
        self.numbers.merge(other.numbers);
        self.timestamps.merge(other.timestamps);
        self.durations.merge(other.durations);
        self.words.merge(other.words);
        self.codes += other.codes;
        self.has_padded_digits |= other.has_padded_digits;
        self.has_formatted_numbers |= other.has_formatted_numbers;
        self.has_commas |= other.has_commas;
        self.currencies.extend(other.currencies);
        self.has_zones |= other.has_zones;
    }

    /// The kind that all the strings spell, or `None` if they are words or codes. A few words among
    /// many numbers or times are an error.
    pub fn kind(&self) -> Result<Option<ColumnKind>> {
        let time = if self.has_zones { ColumnKind::Instant } else { ColumnKind::LocalTime };
        let by_type = [
            (&self.durations, ColumnKind::Duration, "a time"),
            (&self.timestamps, time, "a date"),
            (&self.numbers, ColumnKind::Number, "a number"),
        ];
        let most_common = by_type.into_iter().max_by_key(|(tally, ..)| tally.rows);
        let (usual, kind, noun) = most_common.expect("there are three");
        let are_codes = (self.has_padded_digits && !self.has_formatted_numbers)
            || (self.codes > 0 && 2 * self.codes >= self.words.rows);
        if usual.rows == 0 || (kind == ColumnKind::Number && are_codes) {
            return Ok(None);
        }

        let all = [&self.words, &self.numbers, &self.timestamps, &self.durations];
        let others = all.into_iter().filter(|&tally| !std::ptr::eq(tally, usual));
        if let Some(odd) = others.clone().find_map(|tally| tally.examples.first()) {
            let odd_rows: u64 = others.map(|tally| tally.rows).sum();
            if usual.examples.len() < MANY_VALUES || 9 * odd_rows > usual.rows {
                return Ok(None);
            }
            bail!(
                Data,
                "{odd:?} is not {noun}, as most of the column's strings are; if it stands for no \
                 value, replace it with a missing value, or else list the column as categorical"
            );
        }
        if let [one, other, ..] = Vec::from_iter(&self.currencies)[..] {
            bail!(Data, "its amounts are in different currencies, {one} and {other}; use one");
        }
        Ok(Some(kind))
    }

    /// What a model must store to read later strings like those of the `columns`, which all spell
    /// numbers or times. What one column proves holds for all.
    pub fn notation(columns: &[(ColumnKey, Self)]) -> Result<CsvNotation> {
        let proved = |tally: fn(&Self) -> &Tally, question: &str| {
            let proofs = [0, 1].map(|convention| {
                let mut columns = columns.iter();
                columns.find_map(|(key, column)| {
                    Some((tally(column).proofs[convention].as_ref()?, key))
                })
            });
            if let [Some((one, here)), Some((other, there))] = proofs {
                bail!(
                    Data,
                    "{one:?} in {here} and {other:?} in {there} disagree on {question}; write both \
                     in one way or, if either is a code, list its column as categorical"
                );
            }
            Ok(proofs.iter().position(Option::is_some))
        };
        let mark = proved(|column| &column.numbers, "the decimal mark")?.map(|mark| MARKS[mark]);
        let order = proved(|column| &column.timestamps, "whether the day comes first")?;
        let has_commas = columns.iter().any(|(_, column)| column.has_commas);
        Ok(CsvNotation {
            decimal_mark: mark.filter(|&mark| mark == DecimalMark::Comma || has_commas),
            date_order: order.map(|order| ORDERS[order]),
            date_format: None,
        })
    }
}
