//! Rows that were read, and where in the file they were.

use std::sync::Arc;

use boskage_data::{Column, CsvNotation, Table};
use boskage_runtime::{Error, Result, bail};

/// The columns of a [`ColumnSelection`](super::ColumnSelection), for some or all of a file's rows.
pub struct FileBatch {
    pub table: Table<'static>,
    pub labels: Vec<Column<'static>>,
    /// As the file spells them, which may differ in letter case from the flags.
    pub label_names: Vec<String>,
    pub groups: Option<Column<'static>>,
    pub weights: Option<Column<'static>>,
    /// One for each row and offset column, row after row.
    pub offsets: Option<Vec<f64>>,
    /// The cells of each copied column, as text.
    pub copies: Vec<Vec<String>>,
    pub locations: RowLocations,
    /// For a CSV file, what a model must store to read later files in the same way.
    pub notation: Option<CsvNotation>,
}

impl FileBatch {
    /// The batch without the rows that are `dropped`, which must be in increasing order.
    pub fn without(self, dropped: &[usize]) -> Result<Self> {
        if dropped.is_empty() {
            return Ok(self);
        }
        let count = self.table.rows();
        let rows = Vec::from_iter((0..count).filter(|row| dropped.binary_search(row).is_err()));
        let subset = |column: &Column<'_>| column.subset(&rows);
        Ok(Self {
            table: self.table.subset(&rows)?,
            labels: self.labels.iter().map(subset).collect::<Result<_>>()?,
            groups: self.groups.as_ref().map(subset).transpose()?,
            weights: self.weights.as_ref().map(subset).transpose()?,
            offsets: self.offsets.map(|all| take_rows(&all, all.len() / count, &rows)),
            copies: self.copies.iter().map(|cells| take_rows(cells, 1, &rows)).collect(),
            locations: self.locations.subset(&rows),
            ..self
        })
    }
}

/// The `width` cells of each of the `rows`.
fn take_rows<T: Clone>(cells: &[T], width: usize, rows: &[usize]) -> Vec<T> {
    rows.iter().flat_map(|row| &cells[row * width..][..width]).cloned().collect()
}

/// Where each row of a batch is in its file.
pub enum RowLocations {
    /// The line on which each row starts.
    Lines(Vec<u64>),
    /// For a file without lines: consecutive rows, after this many earlier ones.
    After(usize),
    /// For a file without lines: each row's index in it.
    Rows(Vec<usize>),
    /// For a folder: the rows counted across all its files, and each file's first row and name.
    InFiles(Box<Self>, Arc<[(usize, String)]>),
}

impl RowLocations {
    fn subset(self, rows: &[usize]) -> Self {
        match self {
            Self::Lines(lines) => Self::Lines(take_rows(&lines, 1, rows)),
            Self::Rows(indices) => Self::Rows(take_rows(&indices, 1, rows)),
            Self::After(rows_before) => {
                Self::Rows(rows.iter().map(|row| rows_before + row).collect())
            }
            Self::InFiles(locations, files) => {
                Self::InFiles(Box::new(locations.subset(rows)), files)
            }
        }
    }

    /// The row's line number or row number, from 1. `None` if the batch has no such row.
    fn number(&self, row: usize) -> Option<u64> {
        match self {
            Self::Lines(lines) => lines.get(row).copied(),
            Self::After(rows_before) => Some((rows_before + row + 1) as u64),
            Self::Rows(indices) => Some(*indices.get(row)? as u64 + 1),
            Self::InFiles(locations, _) => locations.number(row),
        }
    }

    /// The row's location as a message gives it, counted from 1 as in editors and spreadsheets.
    pub(super) fn describe(&self, row: usize) -> String {
        let number = self.number(row).expect("the batch has this row");
        match self {
            Self::Lines(_) => format!("line {number}"),
            Self::After(_) | Self::Rows(_) => format!("row {number}"),
            Self::InFiles(_, files) => {
                let next_file = files.partition_point(|&(first, _)| (first as u64) < number);
                let (first, name) = &files[next_file - 1];
                format!("row {} of {name}", number - *first as u64)
            }
        }
    }

    /// Restates an error about a row of the batch's table with that row's location in the file.
    pub fn locate(&self, error: Error) -> Error {
        error.name_row(|row| self.number(row).map(|_| self.describe(row)))
    }
}

/// The columns' numbers in row-major order, all of which must be finite. `None` if there are no
/// columns.
pub(super) fn interleave(
    columns: &[Column<'_>],
    locations: &RowLocations,
) -> Result<Option<Vec<f64>>> {
    let Some(first) = columns.first() else { return Ok(None) };
    let mut all = vec![0.0; first.len() * columns.len()];
    for (index, column) in columns.iter().enumerate() {
        let numbers = column.to_numbers().map_err(|error| locations.locate(error))?;
        for (row, number) in numbers.into_iter().enumerate() {
            if !number.is_finite() {
                bail!(Data, "{}: it is missing or infinite", locations.describe(row));
            }
            all[row * columns.len() + index] = number;
        }
    }
    Ok(Some(all))
}
