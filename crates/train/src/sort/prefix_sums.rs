//! Weights at ranks, with the sum below any rank in logarithmic time: a Fenwick tree.

use super::bucket_sort::Entry;

pub(crate) struct PrefixSums {
    tree: Vec<u64>,
    own: Vec<u64>,
}

impl PrefixSums {
    pub(crate) fn new(ranks: usize) -> Self {
        Self { tree: vec![0; ranks], own: vec![0; ranks] }
    }

    #[inline]
    pub(crate) fn add(&mut self, mut rank: usize, weight: u64) {
        self.own[rank] += weight;
        while let Some(sum) = self.tree.get_mut(rank) {
            *sum += weight;
            rank |= rank + 1;
        }
    }

    #[inline]
    pub(crate) fn at(&self, rank: usize) -> u64 {
        self.own[rank]
    }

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

/// For each of `count` indices, which of the `ties` has it. Also how many ties there are.
pub(crate) fn dense_ranks<'a>(
    count: usize,
    ties: impl Iterator<Item = &'a [Entry]>,
) -> (Vec<u32>, usize) {
    let (mut ranks, mut distinct) = (vec![0; count], 0);
    for tie in ties {
        tie.iter().for_each(|entry| ranks[entry.index()] = distinct);
        distinct += 1;
    }
    (ranks, distinct as usize)
}
