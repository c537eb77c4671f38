//! Copies some of a table's features into dense blocks of rows.

use std::ops::Range;

use crate::features::FeatureData;
use crate::missing_rule::MissingRule;
use crate::sparse::Csr;
use crate::{Array, Float};

/// The slot of a sparse column that is not read.
const NO_SLOT: u32 = u32::MAX;

/// From [`Features::reader`](crate::Features::reader).
#[derive(Debug)]
pub struct FeatureReader<'a> {
    /// The feature in each slot.
    features: Vec<&'a FeatureData<'a>>,
    /// Their arrays, if they are all columns of a row-major matrix.
    interleaved: Option<Vec<&'a Array<'a>>>,
    /// The slots that can be nonzero without an entry in the sparse matrix.
    dense_slots: Vec<usize>,
    /// The table's sparse matrix, and the slot of each of its columns. For a few rows of a very wide
    /// matrix, that list would cost more than searching for each cell, so it is left empty.
    sparse: Option<(&'a Csr<'a>, Vec<u32>)>,
}

impl<'a> FeatureReader<'a> {
    pub(crate) fn new(features: impl Iterator<Item = &'a FeatureData<'a>>) -> Self {
        let features = Vec::from_iter(features);
        let arrays: Option<Vec<_>> = features.iter().map(|feature| feature.as_array()).collect();
        let interleaved = arrays.filter(|arrays| Array::are_interleaved(arrays));
        let (mut dense_slots, mut sparse) = (Vec::new(), None);
        for (slot, &feature) in features.iter().enumerate() {
            if let FeatureData::Sparse(matrix, column, _) = feature {
                let (_, slots) = sparse.get_or_insert_with(|| {
                    let cells = matrix.rows().saturating_mul(features.len());
                    let listed = if cells >= matrix.columns() { matrix.columns() } else { 0 };
                    (&**matrix, vec![NO_SLOT; listed])
                });
                if let Some(entry) = slots.get_mut(*column) {
                    *entry = slot as u32;
                }
            }
            if !matches!(feature, FeatureData::Sparse(_, _, missing) if missing.is_none()) {
                dense_slots.push(slot);
            }
        }
        Self { features, interleaved, dense_slots, sparse }
    }

    /// How many slots there are.
    pub fn width(&self) -> usize {
        self.features.len()
    }

    /// How many rows to read at once so that they stay in cache, whatever the table's layout.
    pub fn block_rows(&self) -> usize {
        ((1 << 15) / self.width().max(1)).clamp(32, 1024) / 16 * 16
    }

    /// Puts slot `s` of row `rows.start + i` at `out[s * stride + i]`.
    pub fn read<F: Float>(&self, rows: Range<usize>, out: &mut [F], stride: usize) {
        self.read_slots(0..self.width(), rows.clone(), out, stride);
        self.entries(rows, |i, slot, value| out[slot * stride + i] = F::from_f64(value));
    }

    /// Like [`read`](Self::read) for a range of `slots`, whose first goes at the start of `out`. It
    /// leaves out the [`entries`](Self::entries) of a sparse matrix.
    pub fn read_slots<F: Float>(
        &self,
        slots: Range<usize>,
        rows: Range<usize>,
        out: &mut [F],
        stride: usize,
    ) {
        if let Some(columns) = &self.interleaved {
            return Array::read_across(&columns[slots], rows, out, stride);
        }
        for (index, feature) in self.features[slots].iter().enumerate() {
            let out = &mut out[index * stride..][..rows.len()];
            match feature {
                FeatureData::Plain(chunks) => chunks.read(rows.start, out),
                FeatureData::Sparse(.., missing) => out.fill(F::from_f64(missing.absent())),
                _ => rows
                    .clone()
                    .zip(out)
                    .for_each(|(row, cell)| *cell = F::from_f64(feature.number(row))),
            }
        }
    }

    /// For a slot in a sparse matrix, its value where there is no entry.
    pub fn absent(&self, slot: usize) -> f64 {
        self.missing_rule(slot).absent()
    }

    /// Calls `visit(i, slot, value)` for each entry that a sparse matrix has in the `i`-th row.
    #[inline]
    pub fn entries(
        &self,
        rows: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, usize, f64),
    ) {
        let Some((matrix, slots)) = &self.sparse else { return };
        for (i, row) in rows.enumerate() {
            if slots.is_empty() {
                for (slot, feature) in self.features.iter().enumerate() {
                    if let FeatureData::Sparse(_, column, missing) = feature
                        && let Some(value) = matrix.at(row, *column)
                    {
                        visit(i, slot, missing.apply(value));
                    }
                }
                continue;
            }
            matrix.visit_row(row, |column, value| match slots[column] as usize {
                slot if slot == NO_SLOT as usize => {}
                slot if self.dense_slots.is_empty() => visit(i, slot, value),
                slot => visit(i, slot, self.missing_rule(slot).apply(value)),
            });
        }
    }

    /// Calls `visit(i, slot, value)` for each cell of `rows[i]` that is not zero. Within one slot,
    /// `i` increases.
    #[inline]
    pub fn nonzeros(&self, rows: &[usize], mut visit: impl FnMut(usize, usize, f64)) {
        const BLOCK: usize = 128;
        for (first, block) in (0..).step_by(BLOCK).zip(rows.chunks(BLOCK)) {
            for &slot in &self.dense_slots {
                let values = &mut [0.0; BLOCK][..block.len()];
                self.features[slot].gather(block, values);
                for (i, &value) in (first..).zip(&*values).filter(|&(_, &value)| value != 0.0) {
                    visit(i, slot, value);
                }
            }
        }
        self.entries(rows.iter().copied(), |i, slot, value| {
            if value != 0.0 && (self.dense_slots.is_empty() || self.missing_rule(slot).is_none()) {
                visit(i, slot, value);
            }
        });
    }

    #[inline]
    fn missing_rule(&self, slot: usize) -> &MissingRule {
        match self.features[slot] {
            FeatureData::Sparse(.., missing) => missing,
            _ => &MissingRule::NONE,
        }
    }
}
