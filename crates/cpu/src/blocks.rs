//! How a shard's rows are cut into blocks.

use std::ops::Range;

use boskage_math::MAX_WIDTH;

/// A row's index within its block fits in 16 bits, and so does the end of a range of them.
pub(crate) const MAX_BLOCK_ROWS: usize = 1 << 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Blocks {
    pub rows: usize,
    /// Of all but the last. It is a whole number of vectors.
    pub length: usize,
}

impl Blocks {
    /// Unless a `length` is asked for: as many for each thread, and none so short that it is all
    /// overhead.
    pub(crate) fn new(rows: usize, threads: usize, length: Option<usize>) -> Self {
        const MIN: usize = 2048;
        let count = rows.div_ceil(MAX_BLOCK_ROWS).next_multiple_of(threads).max(1);
        let length = length.unwrap_or(rows.div_ceil(count).max(MIN));
        Self { rows, length: length.next_multiple_of(MAX_WIDTH) }
    }

    pub(crate) fn count(self) -> usize {
        self.rows.div_ceil(self.length)
    }

    #[inline]
    pub(crate) fn get(self, block: usize) -> Range<usize> {
        block * self.length..self.rows.min((block + 1) * self.length)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count()).map(move |block| self.get(block))
    }

    /// For each block, its part of each of the arrays.
    pub(crate) fn deal<'a, T>(
        self,
        arrays: impl IntoIterator<Item = &'a mut [T]>,
    ) -> Vec<Vec<&'a mut [T]>> {
        let mut hands = Vec::from_iter(self.iter().map(|_| Vec::new()));
        for array in arrays {
            let mut parts = array.chunks_mut(self.length);
            hands.iter_mut().for_each(|hand| hand.push(parts.next().unwrap_or_default()));
        }
        hands
    }
}
