//! Applies `--missing` to formats whose cells are typed: Parquet and LibSVM.

use boskage_data::{Column, Conventions, Level};

use super::Dialect;

pub(super) struct MissingValues {
    words: Vec<String>,
    /// The words that are numbers, as a model that stored them would match them.
    numbers: Vec<f64>,
}

impl MissingValues {
    pub(super) fn of(dialect: &Dialect) -> Self {
        let words = dialect.missing.clone();
        let conventions = Conventions { missing_numbers: words.clone(), ..Conventions::default() };
        Self { words, numbers: conventions.missing_values().collect() }
    }

    pub(super) fn has(&self, number: f64) -> bool {
        self.numbers.contains(&number)
    }

    fn has_level(&self, level: &Level) -> bool {
        match level.as_text().map(str::trim) {
            Some(text) => {
                self.words.iter().any(|word| word == text)
                    || text.parse().is_ok_and(|number| self.has(number))
            }
            None => level.as_number().is_some_and(|number| self.has(number)),
        }
    }

    /// The column with those values missing. Times stay as they are.
    pub(super) fn mask(&self, column: Column<'static>) -> Column<'static> {
        if self.words.is_empty() {
            return column;
        }
        if let Some(categories) = column.as_categories() {
            let level = |row| categories.level(row).filter(|level| !self.has_level(level)).cloned();
            return match categories.levels().iter().any(|level| self.has_level(level)) {
                true => Column::categories((0..categories.len()).map(level))
                    .declared_as(column.declared().expect("it holds categories")),
                false => column,
            };
        }
        match column.to_numbers() {
            Ok(mut numbers) if numbers.iter().any(|&number| self.has(number)) => {
                for number in numbers.iter_mut().filter(|number| self.has(**number)) {
                    *number = f64::NAN;
                }
                Column::numbers(numbers)
            }
            _ => column,
        }
    }
}
