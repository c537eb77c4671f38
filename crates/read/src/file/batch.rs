//! Rows that were read, and where in the file they were.

use std::sync::Arc;

use boskage_data::{Column, CsvNotation, Table};
use boskage_runtime::{Error, Result, bail};

/// The columns of a [`ColumnSelection`](super::ColumnSelection), for some or all of a file's rows.
pub struct FileBatch {
    pub table: Table<'static>,
    pub labels: Vec<Column<'static>>,
    /// As the file spells them, which may be in another letter case than the flags do.
    pub label_names: Vec<String>,
    pub groups: Option<Column<'static>>,
    pub weights: Option<Column<'static>>,
    /// One for each row and offset column, row after row.
    pub offsets: Option<Vec<f64>>,
    /// The cells of each copied column, as text.
    pub copies: Vec<Vec<String>>,
    pub locations: RowLocations,
    /// For a CSV file: what a model must keep to read others like it.
    pub notation: Option<CsvNotation>,
}

impl FileBatch {
    /// All but the rows that are `dropped`, which are in rising order.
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
            offsets: self.offsets.map(|all| pick(&all, all.len() / count, &rows)),
            copies: self.copies.iter().map(|cells| pick(cells, 1, &rows)).collect(),
            locations: self.locations.subset(&rows),
            ..self
        })
    }
}

/// The `width` cells of each of the `rows`.
fn pick<T: Clone>(cells: &[T], width: usize, rows: &[usize]) -> Vec<T> {
    rows.iter().flat_map(|row| &cells[row * width..][..width]).cloned().collect()
}

/// Where each row of a batch is in its file.
pub enum RowLocations {
    /// The line on which each row starts.
    Lines(Vec<u64>),
    /// How many rows came before, in a file that has no lines.
    After(usize),
    /// The same for each row, once some have been left out.
    Rows(Vec<usize>),
    /// Rows that are counted through a folder, and for each of its files the first row and the name.
    InFiles(Box<Self>, Arc<[(usize, String)]>),
}

impl RowLocations {
    fn subset(self, rows: &[usize]) -> Self {
        match self {
            Self::Lines(lines) => Self::Lines(pick(&lines, 1, rows)),
            Self::Rows(indices) => Self::Rows(pick(&indices, 1, rows)),
            Self::After(earlier) => Self::Rows(rows.iter().map(|row| earlier + row).collect()),
            Self::InFiles(locations, files) => {
                Self::InFiles(Box::new(locations.subset(rows)), files)
            }
        }
    }

    /// The line or the row, unless the batch has no such row.
    fn number(&self, row: usize) -> Option<u64> {
        match self {
            Self::Lines(lines) => lines.get(row).copied(),
            Self::After(earlier) => Some((earlier + row + 1) as u64),
            Self::Rows(indices) => Some(*indices.get(row)? as u64 + 1),
            Self::InFiles(locations, _) => locations.number(row),
        }
    }

    /// Counted from 1, as editors and spreadsheets count.
    pub(super) fn of(&self, row: usize) -> String {
        let number = self.number(row).expect("the batch has this row");
        match self {
            Self::Lines(_) => format!("line {number}"),
            Self::After(_) | Self::Rows(_) => format!("row {number}"),
            Self::InFiles(_, files) => {
                let later = files.partition_point(|&(first, _)| (first as u64) < number);
                let (first, name) = &files[later - 1];
                format!("row {} of {name}", number - *first as u64)
            }
        }
    }

    /// The library names a row by its index in the table that it was given. This restates such an
    /// error with the place where the user will find that row.
    pub fn locate(&self, error: Error) -> Error {
        error.name_row(|row| self.number(row).map(|_| self.of(row)))
    }
}

/// The columns' numbers, row after row, if there are any columns.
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
                bail!(Data, "{}: it is missing or infinite", locations.of(row));
            }
            all[row * columns.len() + index] = number;
        }
    }
    Ok(Some(all))
}
