//! Reads some of a table's features, a block of rows at a time.

use std::ops::Range;

use crate::conventions::Gaps;
use crate::features::Feature;
use crate::sparse::Csr;
use crate::{Array, Float};

const UNREAD: u32 = u32::MAX;

/// From [`Features::reader`](crate::Features::reader).
#[derive(Debug)]
pub struct FeatureReader<'a> {
    /// By slot.
    features: Vec<&'a Feature<'a>>,
    /// The same, if they are the columns of a matrix that lies row after row.
    interleaved: Option<Vec<&'a Array<'a>>>,
    /// The slots that are not simply zero where a sparse matrix has no entry.
    filled: Vec<usize>,
    /// The table's one sparse matrix, with the slot of each of its columns. That list is left empty
    /// where it would cost more than looking up every cell.
    sparse: Option<(&'a Csr<'a>, Vec<u32>)>,
}

impl<'a> FeatureReader<'a> {
    pub(crate) fn new(features: impl Iterator<Item = &'a Feature<'a>>) -> Self {
        let features = Vec::from_iter(features);
        let arrays: Option<Vec<_>> = features.iter().map(|feature| feature.as_array()).collect();
        let interleaved = arrays.filter(|arrays| Array::are_interleaved(arrays));
        let mut reader = Self { features, interleaved, filled: Vec::new(), sparse: None };
        let width = reader.features.len();
        for (slot, feature) in reader.features.iter().enumerate() {
            if let Feature::Sparse(matrix, column, _) = feature {
                let is_listed = matrix.rows().saturating_mul(width) >= matrix.columns();
                let all_unread =
                    || (&**matrix, vec![UNREAD; if is_listed { matrix.columns() } else { 0 }]);
                if let Some(entry) = reader.sparse.get_or_insert_with(all_unread).1.get_mut(*column)
                {
                    *entry = slot as u32;
                }
            }
            if !matches!(feature, Feature::Sparse(_, _, gaps) if gaps.is_none()) {
                reader.filled.push(slot);
            }
        }
        reader
    }

    /// How many slots there are.
    pub fn width(&self) -> usize {
        self.features.len()
    }

    /// How many rows to read at once so that they stay in cache, whichever way the table lies.
    pub fn block_rows(&self) -> usize {
        ((1 << 15) / self.width().max(1)).clamp(32, 1024) / 16 * 16
    }

    /// Puts slot `s` of row `rows.start + i` at `out[s * stride + i]`.
    pub fn read<F: Float>(&self, rows: Range<usize>, out: &mut [F], stride: usize) {
        self.read_slots(0..self.width(), rows.clone(), out, stride);
        self.entries(rows, |i, slot, value| out[slot * stride + i] = F::from_f64(value));
    }

    /// The same for some `slots`, counted from their first, but for their [`entries`](Self::entries).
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
        for (at, feature) in self.features[slots].iter().enumerate() {
            let out = &mut out[at * stride..][..rows.len()];
            match feature {
                Feature::Plain(chunks) => chunks.read(rows.start, out),
                Feature::Sparse(.., gaps) => out.fill(F::from_f64(gaps.absent())),
                _ => rows
                    .clone()
                    .zip(out)
                    .for_each(|(row, cell)| *cell = F::from_f64(feature.number(row))),
            }
        }
    }

    /// For a slot in a sparse matrix, its value where there is no entry.
    pub fn absent(&self, slot: usize) -> f64 {
        self.gaps(slot).absent()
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
                    if let Feature::Sparse(_, column, gaps) = feature
                        && let Some(value) = matrix.at(row, *column)
                    {
                        visit(i, slot, gaps.read(value));
                    }
                }
                continue;
            }
            matrix.visit_row(row, |column, value| match slots[column] as usize {
                slot if slot == UNREAD as usize => {}
                slot if self.filled.is_empty() => visit(i, slot, value),
                slot => visit(i, slot, self.gaps(slot).read(value)),
            });
        }
    }

    /// Calls `visit(i, slot, value)` for each cell of `rows[i]` that is not zero. For any one slot,
    /// `i` rises.
    #[inline]
    pub fn nonzeros(&self, rows: &[usize], mut visit: impl FnMut(usize, usize, f64)) {
        const BLOCK: usize = 128;
        for (first, block) in (0..).step_by(BLOCK).zip(rows.chunks(BLOCK)) {
            for &slot in &self.filled {
                let values = &mut [0.0; BLOCK][..block.len()];
                self.features[slot].gather(block, values);
                for (i, &value) in (first..).zip(&*values).filter(|cell| *cell.1 != 0.0) {
                    visit(i, slot, value);
                }
            }
        }
        self.entries(rows.iter().copied(), |i, slot, value| {
            if value != 0.0 && (self.filled.is_empty() || self.gaps(slot).is_none()) {
                visit(i, slot, value);
            }
        });
    }

    #[inline]
    fn gaps(&self, slot: usize) -> &Gaps {
        match self.features[slot] {
            Feature::Sparse(.., gaps) => gaps,
            _ => &Gaps::NONE,
        }
    }
}
