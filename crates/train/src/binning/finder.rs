//! Finds the bins of many values at once.

use boskage_math::to_order_key;

use super::{Bin, BinnedColumn};

/// Searches that go down the tree in step, so that none waits for its own last load.
const TOGETHER: usize = 8;

/// A fast [`BinnedColumn::bin`].
pub struct Finder<'a> {
    column: &'a BinnedColumn,
    /// The edges' keys as a full search tree, in which the children of `i` are `2i` and `2i + 1`.
    tree: Vec<u64>,
}

impl<'a> Finder<'a> {
    pub fn new(column: &'a BinnedColumn) -> Self {
        let size = (column.edges.len() + 1).next_power_of_two();
        let mut tree = vec![u64::MAX; size];
        for (rank, &edge) in (1..).zip(&column.edges) {
            tree[(size + rank) >> (rank.trailing_zeros() + 1)] = to_order_key(edge + 0.0);
        }
        Self { column, tree }
    }

    pub fn find(&self, values: &[f64], bins: &mut [Bin]) {
        let (size, missing) = (self.tree.len(), self.column.missing_bin());
        let searched = if self.column.is_categorical() { &[] } else { values };
        let (groups, _) = searched.as_chunks::<TOGETHER>();
        for (values, bins) in groups.iter().zip(bins.as_chunks_mut::<TOGETHER>().0) {
            let (mut keys, mut nodes) = ([0; TOGETHER], [1; TOGETHER]);
            keys.iter_mut().zip(values).for_each(|(key, value)| *key = to_order_key(value + 0.0));
            for _ in 0..size.ilog2() {
                for (node, &key) in nodes.iter_mut().zip(&keys) {
                    // SAFETY: after `k` steps a node is below 2^(k + 1), and `k` is below log2(size).
                    let edge = unsafe { *self.tree.get_unchecked(*node) };
                    *node = 2 * *node + usize::from(edge < key);
                }
            }
            for ((bin, node), value) in bins.iter_mut().zip(nodes).zip(values) {
                let found = (node - size) as Bin;
                *bin = std::hint::select_unpredictable(value.is_nan(), missing, found);
            }
        }
        for (bin, &value) in bins.iter_mut().zip(values).skip(groups.len() * TOGETHER) {
            *bin = self.column.bin(value);
        }
    }
}
