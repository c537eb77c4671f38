//! Warnings about data that has one clear interpretation, but may not be what the user meant.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use boskage_data::{Column, Level, Levels};
use unicode_normalization::UnicodeNormalization;

use super::RowLocations;
use super::flags::column_flag;

/// The warnings about one file.
#[derive(Clone)]
pub(super) struct Warnings {
    file: String,
    warn: fn(&str),
    /// The columns that have been reported, so that later batches do not repeat the warning.
    reported: HashSet<String>,
}

impl Warnings {
    pub(super) fn new(file: &str, warn: fn(&str)) -> Self {
        Self { file: file.to_owned(), warn, reported: HashSet::new() }
    }

    pub(super) fn warn(&self, message: impl Display) {
        (self.warn)(&format!("{}: {message}", self.file));
    }

    /// Warns of the first category in a column that the model does not know.
    pub(super) fn check_for_new_levels(
        &mut self,
        name: &str,
        column: &Column<'_>,
        known: &Levels,
        locations: &RowLocations,
    ) {
        let is_new = |level: &Level| known.code_at_any_width(level).is_none();
        if !self.reported.contains(name)
            && let Ok(categories) = column.to_categories()
            && let Some((row, level)) = categories.find(is_new, |_| true)
        {
            let location = locations.describe(row);
            self.warn(format_args!("column {name:?}, {location}: the model does not know {level}"));
            self.reported.insert(name.to_owned());
        }
    }

    /// Warns of a training column that is probably the index of a pandas frame.
    pub(super) fn check_for_saved_index(&mut self, name: &str) {
        if name == "Unnamed: 0" && self.reported.insert(name.to_owned()) {
            self.warn(format_args!(
                "column {name:?} is probably an index that pandas saved, so the model may learn the \
                 order of the rows; pass {}, or rename it",
                column_flag("ignore", name)
            ));
        }
    }

    /// Warns of two categories that are probably one word typed in two ways.
    pub(super) fn check_for_near_duplicates(
        &self,
        name: &str,
        column: &Column<'_>,
        locations: &RowLocations,
    ) {
        let Some(categories) = column.as_categories() else { return };
        let mut first_spellings: HashMap<String, &Level> = HashMap::new();
        let duplicates = categories.levels().iter().find_map(|level| {
            let letters = level.as_text()?.nfkc().flat_map(char::to_lowercase);
            let letters: String = letters.filter(|letter| !letter.is_control()).collect();
            let word = letters.trim().trim_end_matches('.').to_owned();
            Some((first_spellings.insert(word, level)?, level))
        });
        let location = |level| {
            categories
                .find(|other| other == level, |_| true)
                .map(|(row, _)| locations.describe(row))
        };
        if let Some((one, other)) = duplicates
            && let (Some(here), Some(there)) = (location(one), location(other))
        {
            self.warn(format_args!(
                "column {name:?}: {one} ({here}) and {other} ({there}) look alike, but count as \
                 different values"
            ));
        }
    }
}
