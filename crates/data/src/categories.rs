//! A categorical column, dictionary-encoded in the order in which its values first appear.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::{Chunk, Level};

/// The distinct values of a categorical column, and which of them each row holds.
#[derive(Debug, Default)]
pub struct Categories {
    levels: Vec<Level>,
    /// For each row, 0 if it is missing, and otherwise its level's position plus 1.
    entries: Vec<u32>,
    /// Whether the user has declared the order of the levels, from the lowest to the highest.
    is_ordered: bool,
}

impl Categories {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The distinct values. Some may be in no row.
    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The same, as the user has ordered them, if they have.
    pub fn order(&self) -> Option<&[Level]> {
        self.is_ordered.then_some(&self.levels)
    }

    /// Says whether the levels stand in an [`order`](Self::order).
    #[must_use]
    pub fn ordered(self, is_ordered: bool) -> Self {
        Self { is_ordered, ..self }
    }

    /// The position of the row's value among [`levels`](Self::levels).
    #[inline]
    pub fn position(&self, row: usize) -> Option<usize> {
        (self.entries[row] as usize).checked_sub(1)
    }

    pub fn level(&self, row: usize) -> Option<&Level> {
        self.position(row).map(|position| &self.levels[position])
    }

    /// Each level that has any weight, with the total `weight` of its rows.
    pub fn totals(&self, weight: impl Fn(usize) -> u64) -> Vec<(Level, u64)> {
        let mut totals = vec![0; self.levels.len() + 1];
        for (row, &entry) in self.entries.iter().enumerate() {
            totals[entry as usize] += weight(row);
        }
        let levels = self.levels.iter().cloned().zip(totals.into_iter().skip(1));
        levels.filter(|&(_, total)| total > 0).collect()
    }

    /// The first row that `counts`, and whose level `matches`.
    pub fn find(
        &self,
        matches: impl Fn(&Level) -> bool,
        counts: impl Fn(usize) -> bool,
    ) -> Option<(usize, &Level)> {
        let is_match: Vec<bool> = self.levels.iter().map(matches).collect();
        if !is_match.contains(&true) {
            return None;
        }
        (0..self.len()).find_map(|row| {
            let position = self.position(row)?;
            (is_match[position] && counts(row)).then(|| (row, &self.levels[position]))
        })
    }

    pub(crate) fn window(&self, rows: Range<usize>) -> Self {
        Self { levels: self.levels.clone(), entries: self.entries[rows].to_vec(), ..*self }
    }

    /// A table for [`look_up`](Self::look_up) with each level's `number`, or NaN if it has none.
    pub(crate) fn lookup_table(&self, number: impl Fn(&Level) -> Option<f64>) -> Vec<f64> {
        let numbers = self.levels.iter().map(|level| number(level).unwrap_or(f64::NAN));
        [f64::NAN].into_iter().chain(numbers).collect()
    }

    #[inline]
    pub(crate) fn look_up(&self, table: &[f64], row: usize) -> f64 {
        table[self.entries[row] as usize]
    }
}

/// Builds [`Categories`] row by row.
#[derive(Debug, Default)]
pub struct CategoriesBuilder {
    built: Categories,
    /// Each of these gives a level's entry, or 0 for none yet. Most classes and ids are small integers,
    /// which index this table and so need no hashing.
    small_integers: Vec<u32>,
    numbers: HashMap<Level, u32>,
    texts: HashMap<Arc<str>, u32>,
}

impl CategoriesBuilder {
    pub fn rows(&self) -> usize {
        self.built.len()
    }

    pub fn push(&mut self, level: Option<Level>) {
        let entry = self.entry(level);
        self.built.entries.push(entry);
    }

    pub fn push_text(&mut self, text: &str) {
        match self.texts.get(text) {
            Some(&entry) => self.built.entries.push(entry),
            None => self.push(Some(text.into())),
        }
    }

    /// Adds a row for each element of `chunk`. Most need no [`Level`] to be made and looked up: those
    /// that repeat the row before, as query ids do, and small integers that are known already.
    pub(crate) fn extend_from_chunk(&mut self, chunk: &Chunk<'_>) {
        /// From here on, different integers may be the same `f64`.
        const INEXACT: f64 = (1u64 << 53) as f64;
        let (mut last_number, mut last_entry) = (f64::NAN, 0);
        self.built.entries.reserve(chunk.values.len());
        for row in 0..chunk.values.len() {
            let number = if chunk.is_valid(row) { chunk.values.number(row) } else { f64::NAN };
            let small = number as u16;
            last_entry = match self.small_integers.get(usize::from(small)) {
                Some(&entry) if entry != 0 && f64::from(small) == number => entry,
                _ if number == last_number && number.abs() < INEXACT => last_entry,
                _ if number.is_nan() => 0,
                _ => self.entry(chunk.values.level(row)),
            };
            last_number = number;
            self.built.entries.push(last_entry);
        }
    }

    /// Adds rows that are given as positions in `dictionary`. A position outside it is a missing
    /// value.
    pub fn extend_coded(
        &mut self,
        dictionary: impl IntoIterator<Item = Option<Level>>,
        positions: impl IntoIterator<Item = Option<usize>>,
    ) {
        let entries: Vec<u32> = dictionary.into_iter().map(|level| self.entry(level)).collect();
        let entry = |position: Option<usize>| entries.get(position?).copied();
        self.built
            .entries
            .extend(positions.into_iter().map(|position| entry(position).unwrap_or(0)));
    }

    pub fn finish(self) -> Categories {
        self.built
    }

    /// The entry for a row with this `level`, which is added to the dictionary if it is new.
    fn entry(&mut self, level: Option<Level>) -> u32 {
        let level = match level {
            Some(Level::Float(number)) => Level::from_number(number),
            other => other,
        };
        let Some(level) = level else { return 0 };
        let entry = match (&level, as_small_integer(&level)) {
            (_, Some(index)) => {
                if index >= self.small_integers.len() {
                    self.small_integers.resize(index + 1, 0);
                }
                &mut self.small_integers[index]
            }
            (Level::Text(text), _) => self.texts.entry(Arc::clone(text)).or_default(),
            (number, _) => self.numbers.entry(number.clone()).or_default(),
        };
        if *entry == 0 {
            self.built.levels.push(level);
            *entry = self.built.levels.len() as u32;
        }
        *entry
    }
}

/// The range is that of a `u16`, which keeps the table small.
fn as_small_integer(level: &Level) -> Option<usize> {
    match *level {
        Level::Bool(flag) => Some(flag.into()),
        Level::Integer(integer) => u16::try_from(integer).ok().map(usize::from),
        _ => None,
    }
}

impl FromIterator<Option<Level>> for Categories {
    fn from_iter<I: IntoIterator<Item = Option<Level>>>(levels: I) -> Self {
        let mut builder = CategoriesBuilder::default();
        levels.into_iter().for_each(|level| builder.push(level));
        builder.finish()
    }
}

#[cfg(test)]
mod tests {
    use boskage_math::RandomKey;

    use super::*;
    use crate::Array;
    use crate::chunks::Chunks;

    #[test]
    fn equal_values_share_the_level_that_came_first() {
        let key = RandomKey::new(7);
        let value = |row: u64| {
            let near = [0, u16::MAX.into(), i32::MAX.into(), i32::MIN.into(), 1 << 60];
            let integer: i64 =
                near[key.draw(3 * row) as usize % 5] + (key.draw(3 * row + 1) % 5) as i64 - 2;
            match key.draw(3 * row + 2) % 6 {
                0 => None,
                1 => Some(Level::Bool(integer % 2 == 0)),
                2 => Some(Level::from(integer)),
                3 => Some(Level::Float(integer as f64)),
                4 => Some(Level::Float(integer as f64 + 0.5)),
                _ => Some(Level::from(integer.to_string())),
            }
        };
        let categories: Categories = (0..1000).map(value).collect();
        let mut seen = Vec::new();
        for row in 0..1000 {
            let expected = value(row).map(|level| {
                seen.iter().position(|other| *other == level).unwrap_or_else(|| {
                    seen.push(level);
                    seen.len() - 1
                })
            });
            assert_eq!(categories.position(row as usize), expected, "row {row}");
        }
        assert_eq!(categories.levels(), seen);
    }

    #[test]
    fn a_column_of_numbers_has_the_categories_of_its_levels() {
        let key = RandomKey::new(8);
        // Each value comes in a run, and its neighbours are near it.
        let integers = Vec::from_iter((0..2000).map(|row| {
            let near = [0, u16::MAX.into(), 1 << 53, 1 << 60][key.draw(row / 20) as usize % 4];
            near + (key.draw(row / 2) % 5) as i64 - 2
        }));
        let halves = integers.iter().map(|&integer| integer as f64 / 2.0);
        let floats = Vec::from_iter(halves.map(|half| if half == -1.0 { f64::NAN } else { half }));
        let is_present = |row: u64| !key.child(1).draw(row).is_multiple_of(7);
        let with_gaps = (0..).zip(&integers).map(|(row, &id)| is_present(row).then_some(id));
        for chunk in [with_gaps.collect(), Chunk::from(Array::new(floats))] {
            let chunks = Chunks::new(vec![chunk], None);
            let (actual, expected) =
                (chunks.to_categories(), Categories::from_iter(chunks.levels()));
            assert_eq!((actual.levels, actual.entries), (expected.levels, expected.entries));
        }
    }
}
