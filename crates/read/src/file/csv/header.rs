//! Checks that the line taken as the header is not really the first row of data.
//!
//! Taking data for names would silently lose a row, so such a file is refused until the user says
//! which it is.

use std::mem::discriminant;

use boskage_data::{ColumnKind, Level, Schema};
use boskage_runtime::{Error, Result, error};

use super::layout::Layout;
use super::notation::{CellType, Notation};
use crate::file::plan::{ReadAs, ReadPlan};

/// The supposed header, and the first rows below it.
pub(super) struct HeaderCheck<'h> {
    pub(super) layout: &'h Layout,
    pub(super) rows: Vec<Vec<String>>,
    pub(super) notation: &'h Notation<'h>,
}

impl HeaderCheck<'_> {
    /// Compares the line with the rows below it. A name that the `model` knows proves it a header.
    pub(super) fn check(&self, model: Option<&Schema>) -> Result<()> {
        let names = &self.layout.names;
        let types = Vec::from_iter(names.iter().map(|name| self.notation.classify(name)));
        let words = || (0..names.len()).filter(|&column| matches!(types[column], CellType::Word));
        if let Some(schema) = model.filter(|schema| schema.names().is_some()) {
            let is_known = |column: usize| schema.position(&names[column].as_str().into()).is_ok();
            // A failed lookup searches for a similar name, which is slow, so only a few are tried.
            if words().take(3).any(is_known) {
                return Ok(());
            }
        }

        // A line of words is data only if each word also occurs in its column.
        let Some(first_value) = types.iter().position(is_number_or_the_like) else {
            let is_data = words().all(|column| self.occurs_in_own_column(column));
            return if is_data { Err(self.looks_like_data(0)) } else { Ok(()) };
        };

        // A line of numbers is data. So is a line with any number, if a title was skipped above it.
        let is_number = |cell: &CellType| matches!(cell, CellType::Number(_));
        let are_numbers =
            types.iter().all(|cell| is_number(cell) || matches!(cell, CellType::Missing));
        if are_numbers || (self.layout.has_title && types.iter().any(is_number)) {
            return Err(self.looks_like_data(first_value));
        }

        // A mixed line is data if it resembles the rows below, unless its numbers could be years.
        let stands_out = |column: usize| self.differs_in_type_from_column(column, &types[column]);
        let resembles_rows = !(0..names.len()).any(stands_out)
            && self.rows.iter().any(|row| !self.is_word(&row[first_value]));
        let could_be_names =
            are_ordinal_names(&types) && !words().any(|column| self.occurs_in_own_column(column));
        if resembles_rows && !could_be_names {
            return Err(self.looks_like_data(first_value));
        }
        Ok(())
    }

    /// The check for a model that takes columns by position. Such a model checks no names, so any
    /// doubt is enough to refuse the file.
    pub(super) fn check_positional(&self, plan: &ReadPlan) -> Result<()> {
        let features = &plan.columns[..plan.features()];
        // pandas numbers the columns of an array in this way.
        let are_numbered = features
            .iter()
            .enumerate()
            .all(|(position, column)| column.name == position.to_string());
        let is_value = |position: usize, read_as: &ReadAs| {
            let name = &self.layout.names[position];
            match (self.notation.classify(name), read_as) {
                (CellType::Missing, _) => !name.is_empty(),
                (CellType::Word, ReadAs::Known(ColumnKind::Category(levels))) => {
                    levels.code(&Level::from(name.as_str())).is_some()
                        || self.occurs_in_own_column(position)
                }
                (CellType::Word, _) => self.occurs_in_own_column(position),
                _ => !are_numbered,
            }
        };
        match features.iter().find(|column| is_value(column.position, &column.read_as)) {
            Some(column) => Err(self.looks_like_data(column.position)),
            None => Ok(()),
        }
    }

    fn is_word(&self, cell: &str) -> bool {
        matches!(self.notation.classify(cell), CellType::Word)
    }

    /// Whether a name is also a value in its column.
    fn occurs_in_own_column(&self, position: usize) -> bool {
        self.rows.iter().any(|row| row[position] == self.layout.names[position])
    }

    /// Whether a name of this `cell_type` differs in type from all the values below it.
    fn differs_in_type_from_column(&self, position: usize, cell_type: &CellType) -> bool {
        let below = self.rows.iter().map(|row| self.notation.classify(&row[position]));
        let mut values =
            below.filter(|cell_type| !matches!(cell_type, CellType::Missing)).peekable();
        !matches!(cell_type, CellType::Missing)
            && values.peek().is_some()
            && values.all(|value| discriminant(&value) != discriminant(cell_type))
    }

    fn looks_like_data(&self, position: usize) -> Error {
        let (line, cell) = (self.layout.first_line, &self.layout.names[position]);
        error!(
            Data,
            "line {line} would be the header, but it looks like data: it holds {cell:?}; pass \
             --no-header if the file has no names, or --header-line {line} if these are its names"
        )
    }
}

/// Whether the names that are not words could be years or wavelengths: increasing numbers that are
/// whole, or more than two.
fn are_ordinal_names(types: &[CellType]) -> bool {
    let numbers = types.iter().filter(|cell| is_number_or_the_like(cell)).map(|cell| match cell {
        CellType::Number(candidates) => candidates.under(None),
        _ => None,
    });
    numbers.collect::<Option<Vec<f64>>>().is_some_and(|numbers| {
        numbers.is_sorted_by(|a, b| a < b)
            && (numbers.len() > 2 || numbers.iter().all(|number| number.fract() == 0.0))
    })
}

/// Whether a cell is a number, a boolean, a date or a duration, which names rarely are.
fn is_number_or_the_like(cell: &CellType) -> bool {
    !matches!(cell, CellType::Word | CellType::Missing)
}
