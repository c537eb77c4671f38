//! A categorical column, dictionary-encoded in the order in which its values first appear.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::Level;

/// The distinct values of a categorical column, and which of them each row holds.
#[derive(Debug, Default)]
pub struct Categories {
    levels: Vec<Level>,
    /// For each row, 0 if it is missing, and otherwise its level's position plus 1.
    entries: Vec<u32>,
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
        Self { levels: self.levels.clone(), entries: self.entries[rows].to_vec() }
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
        let next = self.built.levels.len() as u32 + 1;
        let entry = match &level {
            Level::Text(text) => *self.texts.entry(Arc::clone(text)).or_insert(next),
            number => *self.numbers.entry(number.clone()).or_insert(next),
        };
        if entry == next {
            self.built.levels.push(level);
        }
        entry
    }
}

impl FromIterator<Option<Level>> for Categories {
    fn from_iter<I: IntoIterator<Item = Option<Level>>>(levels: I) -> Self {
        let mut builder = CategoriesBuilder::default();
        levels.into_iter().for_each(|level| builder.push(level));
        builder.finish()
    }
}
