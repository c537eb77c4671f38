//! Sparse matrices in CSR or CSC form, in which an absent entry is zero.

use std::cmp::Ordering;
use std::ops::Range;

use boskage_runtime::{Result, chunk_ranges, ensure, ensure_memory};

use crate::missing_rule::MissingRule;
use crate::{Array, Level};

/// Entries are read this many at a time, so that the dispatch on their types is shared.
const ENTRIES_PER_READ: usize = 32;

/// Whether the *lines* of a compressed matrix are its rows (CSR) or its columns (CSC).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Major {
    Rows,
    Columns,
}

/// A CSR or CSC matrix as it was given, unchecked.
#[derive(Clone, Debug)]
pub struct CompressedMatrix<'a> {
    pub major: Major,
    /// How many positions each line has: the columns of a CSR matrix, the rows of a CSC one.
    pub line_length: usize,
    /// Where each line's entries start, and where the last line's end.
    pub offsets: Array<'a>,
    pub indices: Array<'a>,
    pub values: Array<'a>,
}

/// A checked CSR matrix, whose rows list their entries by increasing column.
#[derive(Debug)]
pub(crate) struct Csr<'a>(CompressedMatrix<'a>);

impl<'a> CompressedMatrix<'a> {
    pub(crate) fn into_csr(self) -> Result<Csr<'a>> {
        self.check()?;
        if self.major == Major::Rows {
            return Ok(Csr(self));
        }
        let rows = self.line_length;
        let bytes = rows.saturating_mul(size_of::<[u64; 2]>());
        let bytes = bytes.saturating_add(self.values.len() * (size_of::<u32>() + size_of::<f64>()));
        ensure_memory(bytes, format_args!("a sparse matrix of {rows} rows"))?;
        Ok(Csr(self.transposed()))
    }

    fn lines(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    fn entries(&self, line: usize) -> Range<usize> {
        self.offsets.integer(line) as usize..self.offsets.integer(line + 1) as usize
    }

    #[inline]
    fn index(&self, entry: usize) -> usize {
        self.indices.integer(entry) as usize
    }

    fn check(&self) -> Result<()> {
        let (line_name, index_name) =
            if self.major == Major::Rows { ("row", "column") } else { ("column", "row") };
        let (stored, length) = (self.values.len(), self.line_length);
        ensure!(
            !self.offsets.is_empty()
                && self.indices.len() == stored
                && !self.offsets.dtype().is_float()
                && !self.indices.dtype().is_float(),
            Data,
            "a sparse matrix needs integer offsets, and an integer index for each value"
        );
        ensure!(
            length.max(self.lines()) <= u32::MAX as usize,
            Data,
            "a sparse matrix can have at most {} rows or columns",
            u32::MAX
        );
        for line in 0..self.lines() {
            let entries = self.entries(line);
            ensure!(
                entries.start <= entries.end && entries.end <= stored,
                Data,
                "sparse {line_name} {line}: its offsets {entries:?} are not within the {stored} values"
            );
            let (mut min_index, mut indices) = (0.0, [0.0; ENTRIES_PER_READ]);
            for entries in chunk_ranges(entries, ENTRIES_PER_READ) {
                self.indices.read(entries.start, &mut indices[..entries.len()]);
                for (entry, &index) in entries.zip(&indices) {
                    ensure!(
                        (min_index..length as f64).contains(&index),
                        Data,
                        "sparse {line_name} {line}: {index_name} {} is repeated, out of order or \
                         not below {length}",
                        self.indices.integer(entry)
                    );
                    min_index = index + 1.0;
                }
            }
        }
        Ok(())
    }

    /// Converts CSC to CSR, by a counting sort.
    fn transposed(&self) -> Self {
        let all_entries = || (0..self.lines()).flat_map(|line| self.entries(line));
        let mut offsets = vec![0u64; self.line_length + 1];
        all_entries().for_each(|entry| offsets[self.index(entry) + 1] += 1);
        (0..self.line_length).for_each(|index| offsets[index + 1] += offsets[index]);

        let mut next = offsets.clone();
        let stored = offsets[self.line_length] as usize;
        let (mut indices, mut values) = (vec![0u32; stored], vec![0.0; stored]);
        for line in 0..self.lines() {
            for entry in self.entries(line) {
                let cursor = &mut next[self.index(entry)];
                indices[*cursor as usize] = line as u32;
                values[*cursor as usize] = self.values.number(entry);
                *cursor += 1;
            }
        }
        Self {
            major: Major::Rows,
            line_length: self.lines(),
            offsets: Array::new(offsets),
            indices: Array::new(indices),
            values: Array::new(values),
        }
    }
}

impl Csr<'_> {
    pub(crate) fn window(&self, rows: Range<usize>) -> Self {
        let offsets = self.0.offsets.window(rows.start..rows.end + 1);
        Self(CompressedMatrix { offsets, ..self.0.clone() })
    }

    /// The memory of its offsets, indices and values, if each is contiguous.
    pub(crate) fn as_bytes(&self) -> Option<[&[u8]; 3]> {
        let CompressedMatrix { offsets, indices, values, .. } = &self.0;
        Some([Array::as_rows(&[offsets])?, Array::as_rows(&[indices])?, Array::as_rows(&[values])?])
    }

    pub(crate) fn rows(&self) -> usize {
        self.0.lines()
    }

    pub(crate) fn columns(&self) -> usize {
        self.0.line_length
    }

    pub(crate) fn stored(&self) -> usize {
        self.0.values.len()
    }

    pub(crate) fn has_nan(&self) -> bool {
        let mut values = [0.0_f64; 1 << 10];
        chunk_ranges(0..self.stored(), values.len()).any(|entries| {
            let values = &mut values[..entries.len()];
            self.0.values.read(entries.start, values);
            values.iter().fold(false, |found, value| found | value.is_nan())
        })
    }

    pub(crate) fn fits_f32(&self) -> bool {
        self.0.values.dtype().fits_f32()
    }

    /// Calls `visit(column, value)` for each of a row's entries.
    #[inline]
    pub(crate) fn visit_row(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let (mut columns, mut values) = ([0.0; ENTRIES_PER_READ], [0.0; ENTRIES_PER_READ]);
        for entries in chunk_ranges(self.0.entries(row), ENTRIES_PER_READ) {
            self.0.indices.read::<f64>(entries.start, &mut columns[..entries.len()]);
            self.0.values.read(entries.start, &mut values[..entries.len()]);
            for (&column, &value) in columns[..entries.len()].iter().zip(&values) {
                visit(column as u32 as usize, value);
            }
        }
    }

    /// The stored value of one cell, by binary search.
    pub(crate) fn at(&self, row: usize, column: usize) -> Option<f64> {
        let mut entries = self.0.entries(row);
        while !entries.is_empty() {
            let middle = entries.start.midpoint(entries.end);
            match self.0.index(middle).cmp(&column) {
                Ordering::Less => entries.start = middle + 1,
                Ordering::Greater => entries.end = middle,
                Ordering::Equal => return Some(self.0.values.number(middle)),
            }
        }
        None
    }

    pub(crate) fn levels(
        &self,
        column: usize,
        missing: &MissingRule,
    ) -> impl Iterator<Item = Option<Level>> {
        (0..self.rows()).map(move |row| {
            let entry = self.0.entries(row).find(|&entry| self.0.index(entry) == column);
            entry.map_or(Level::from_number(missing.absent()), |entry| self.0.values.level(entry))
        })
    }
}
