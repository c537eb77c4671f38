//! Finds the places of many numbers among sorted ones, without branches.

use std::hint::select_unpredictable;

use crate::to_order_key;

/// Searches that go down the tree in step, so that none waits for its own last load.
const TOGETHER: usize = 8;

/// A number's *rank* is how many edges are below it. That of NaN is one more than any other can be.
pub struct SearchTree {
    /// The edges' keys as a full tree, in which the children of `i` are `2i` and `2i + 1`.
    keys: Vec<u64>,
    edges: usize,
}

impl SearchTree {
    /// The `edges` are in rising order.
    pub fn new(edges: impl ExactSizeIterator<Item = f64>) -> Self {
        let size = (edges.len() + 1).next_power_of_two();
        let mut tree = Self { keys: vec![u64::MAX; size], edges: edges.len() };
        for (rank, edge) in (1usize..).zip(edges) {
            tree.keys[(size + rank) >> (rank.trailing_zeros() + 1)] = to_order_key(edge + 0.0);
        }
        tree
    }

    #[inline(always)]
    pub fn rank_of(&self, value: f64) -> usize {
        self.ranks_of(&[value])[0]
    }

    /// Calls `found(i, rank)` for each of the `values`.
    #[inline(always)]
    pub fn rank<F: Copy + Into<f64>>(&self, values: &[F], mut found: impl FnMut(usize, usize)) {
        let (groups, rest) = values.as_chunks::<TOGETHER>();
        for (group, values) in groups.iter().enumerate() {
            for (at, rank) in self.ranks_of(values).into_iter().enumerate() {
                found(group * TOGETHER + at, rank);
            }
        }
        for (at, &value) in (groups.len() * TOGETHER..).zip(rest) {
            found(at, self.rank_of(value.into()));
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
