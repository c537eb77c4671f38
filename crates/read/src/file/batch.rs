//! Rows that were read, and where in the file they were.

use boskage_data::{Column, Table};
use boskage_runtime::{Error, Result, bail};

/// The columns of a [`Selection`](super::Selection), for some or all of a file's rows.
pub struct Batch {
    pub table: Table<'static>,
    pub labels: Vec<Column<'static>>,
    pub groups: Option<Column<'static>>,
    pub weights: Option<Column<'static>>,
    /// One for each row and offset column, row after row.
    pub offsets: Option<Vec<f64>>,
    /// The cells of each copied column, as text.
    pub copies: Vec<Vec<String>>,
    pub places: Places,
}

/// Where each row of a batch is in its file.
pub enum Places {
    /// The line on which each row starts.
    Lines(Vec<u64>),
    /// How many rows came before, in a file that has no lines.
    After(usize),
}

impl Places {
    /// Counted from 1, as editors and spreadsheets count.
    pub(super) fn of(&self, row: usize) -> String {
        match self {
            Self::Lines(lines) => format!("line {}", lines[row]),
            Self::After(earlier) => format!("row {}", earlier + row + 1),
        }
    }

    /// The library names a row by its index in the table that it was given. This restates such an
    /// error with the place where the user will find that row.
    pub fn locate(&self, error: Error) -> Error {
        error.name_row(|row| match self {
            Self::Lines(lines) if row >= lines.len() => None,
            _ => Some(self.of(row)),
        })
    }
}

/// The columns' numbers, row after row, if there are any columns.
pub(super) fn interleave(columns: &[Column<'_>], places: &Places) -> Result<Option<Vec<f64>>> {
    let Some(first) = columns.first() else { return Ok(None) };
    let mut all = vec![0.0; first.len() * columns.len()];
    for (index, column) in columns.iter().enumerate() {
        let numbers = column.to_numbers().map_err(|error| places.locate(error))?;
        for (row, number) in numbers.into_iter().enumerate() {
            if !number.is_finite() {
                bail!(Data, "{}: it is missing or infinite", places.of(row));
            }
            all[row * columns.len() + index] = number;
        }
    }
    Ok(Some(all))
}
