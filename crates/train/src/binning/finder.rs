//! Finds the bins of many values at once.

use boskage_math::SearchTree;

use super::{Bin, BinnedColumn};

/// A fast [`BinnedColumn::bin`].
pub struct BinFinder<'a> {
    column: &'a BinnedColumn,
    edges: SearchTree,
}

impl<'a> BinFinder<'a> {
    pub fn new(column: &'a BinnedColumn) -> Self {
        Self { column, edges: SearchTree::new(column.edges.iter().copied()) }
    }

    #[inline]
    pub fn find(&self, values: &[f64], bins: &mut [Bin]) {
        let bins = &mut bins[..values.len()];
        if self.column.is_categorical() {
            bins.iter_mut().zip(values).for_each(|(bin, &value)| *bin = self.column.bin(value));
        } else {
            self.edges.rank(values, |at, rank| bins[at] = rank as Bin);
        }
    }
}
