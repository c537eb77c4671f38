//! Prefix sums: of a fixed array, for counting sorts, and of a changing one, for counting the pairs
//! that are in order.

use super::bucket_sort::Entry;

/// Replaces each count by the sum of those before it: an exclusive prefix sum. Returns the largest count.
#[inline]
pub(crate) fn counts_to_offsets(counts: &mut [u32]) -> u32 {
    let (mut offset, mut largest) = (0, 0);
    for count in counts {
        largest = largest.max(*count);
        offset += std::mem::replace(count, offset);
    }
    largest
}

/// A Fenwick tree (Fenwick 1994) of weights, indexed by rank. Adding a weight and summing the weights
/// below a rank both take logarithmic time.
pub(crate) struct PrefixSums {
    /// `tree[r]` is the sum of the weights at the ranks `r & (r + 1)..=r`.
    tree: Vec<u64>,
    weights: Vec<u64>,
}

impl PrefixSums {
    pub(crate) fn new(ranks: usize) -> Self {
        Self { tree: vec![0; ranks], weights: vec![0; ranks] }
    }

    #[inline]
    pub(crate) fn add(&mut self, mut rank: usize, weight: u64) {
        self.weights[rank] += weight;
        while let Some(sum) = self.tree.get_mut(rank) {
            *sum += weight;
            rank |= rank + 1;
        }
    }

    /// The total weight at exactly this rank.
    #[inline]
    pub(crate) fn at(&self, rank: usize) -> u64 {
        self.weights[rank]
    }

    /// The total weight at all lower ranks.
    #[inline]
    pub(crate) fn below(&self, mut rank: usize) -> u64 {
        let mut sum = 0;
        while rank > 0 {
            sum += self.tree[rank - 1];
            rank &= rank - 1;
        }
        sum
    }
}

/// Numbers the runs of equal keys from 0, to index a [`PrefixSums`]. Returns that rank for each of the
/// indices `0..count` that the entries carry, and the number of distinct ranks.
pub(crate) fn dense_ranks<'a>(
    count: usize,
    ties: impl Iterator<Item = &'a [Entry]>,
) -> (Vec<u32>, usize) {
    let mut ranks = vec![0; count];
    let mut next_rank = 0;
    for tie in ties {
        tie.iter().for_each(|entry| ranks[entry.index()] = next_rank);
        next_rank += 1;
    }
    (ranks, next_rank as usize)
}
