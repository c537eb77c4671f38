//! Branch-free binary search of many values among sorted edges, as in finding their bins.
//!
//! The edges are stored in the Eytzinger (breadth-first) layout; see Khuong and Morin 2017.

use std::hint::select_unpredictable;

use crate::to_order_key;

/// How many searches descend in lockstep, so that their loads overlap.
const INTERLEAVED: usize = 8;

/// A value's *rank* is the number of edges below it. NaN has the rank `edges + 1`.
pub struct SearchTree {
    /// The edges' order keys as a perfect tree from index 1, padded with `u64::MAX`. The children
    /// of `i` are `2i` and `2i + 1`.
    keys: Vec<u64>,
    edges: usize,
}

impl SearchTree {
    /// The `edges` must be in increasing order.
    pub fn new(edges: impl ExactSizeIterator<Item = f64>) -> Self {
        let size = (edges.len() + 1).next_power_of_two();
        let mut tree = Self { keys: vec![u64::MAX; size], edges: edges.len() };
        for (rank, edge) in (1usize..).zip(edges) {
            // The node at in-order position `rank`. Adding 0 turns -0 into 0.
            tree.keys[(size + rank) >> (rank.trailing_zeros() + 1)] = to_order_key(edge + 0.0);
        }
        tree
    }

    #[inline(always)]
    pub fn rank_of(&self, value: f64) -> usize {
        self.ranks_of(&[value])[0]
    }

    /// Calls `visit(i, rank)` for each of the `values`.
    #[inline(always)]
    pub fn rank<F: Copy + Into<f64>>(&self, values: &[F], mut visit: impl FnMut(usize, usize)) {
        let (groups, rest) = values.as_chunks::<INTERLEAVED>();
        for (group, values) in groups.iter().enumerate() {
            for (index, rank) in self.ranks_of(values).into_iter().enumerate() {
                visit(group * INTERLEAVED + index, rank);
            }
        }
        for (index, &value) in (groups.len() * INTERLEAVED..).zip(rest) {
            visit(index, self.rank_of(value.into()));
        }
    }

    #[inline(always)]
    fn ranks_of<F: Copy + Into<f64>, const N: usize>(&self, values: &[F; N]) -> [usize; N] {
        let (mut keys, mut nodes) = ([0; N], [1; N]);
        for (key, &value) in keys.iter_mut().zip(values) {
            *key = to_order_key(value.into() + 0.0);
        }
        for _ in 0..self.keys.len().ilog2() {
            for (node, &key) in nodes.iter_mut().zip(&keys) {
                // SAFETY: after `k` steps a node is below 2^(k + 1), and `k` is below log2 of the size.
                let edge = unsafe { *self.keys.get_unchecked(*node) };
                *node = 2 * *node + usize::from(edge < key);
            }
        }
        for (node, &value) in nodes.iter_mut().zip(values) {
            *node = select_unpredictable(
                value.into().is_nan(),
                self.edges + 1,
                *node - self.keys.len(),
            );
        }
        nodes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_count_the_edges_below() {
        let all = [f64::NEG_INFINITY, -2.5, -0.0, 0.0, 5e-324, 1.0, 1.0, 7.0, f64::INFINITY];
        let values = [&all[..], &[f64::NAN, -f64::NAN, 0.5]].concat();
        for edges in (0..=all.len()).map(|count| &all[..count]) {
            let mut ranks = Vec::new();
            SearchTree::new(edges.iter().copied()).rank(&values, |_, rank| ranks.push(rank));
            let plain = |value: &f64| match value.is_nan() {
                true => edges.len() + 1,
                false => edges.iter().filter(|&edge| edge < value).count(),
            };
            assert_eq!(ranks, Vec::from_iter(values.iter().map(plain)));
        }
    }
}
