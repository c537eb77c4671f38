//! How a table's rows are cut into blocks.

use std::ops::Range;

use boskage_math::MAX_WIDTH;

/// A row's index within its block fits in 16 bits, and so does the end of a range of them.
pub(crate) const MAX_BLOCK_ROWS: usize = 1 << 15;
/// A shorter block would cost more to schedule than to process.
const MIN_BLOCK_ROWS: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RowBlocks {
    /// The rows of the whole table.
    pub rows: usize,
    /// The rows of each block but the last: a whole number of SIMD vectors.
    pub block_rows: usize,
}

impl RowBlocks {
    /// Unless `block_rows` is given, every thread gets the same number of blocks.
    pub(crate) fn new(rows: usize, threads: usize, block_rows: Option<usize>) -> Self {
        let count = rows.div_ceil(MAX_BLOCK_ROWS).next_multiple_of(threads).max(1);
        let block_rows = block_rows.unwrap_or(rows.div_ceil(count).max(MIN_BLOCK_ROWS));
        Self { rows, block_rows: block_rows.next_multiple_of(MAX_WIDTH) }
    }

    pub(crate) fn count(self) -> usize {
        self.rows.div_ceil(self.block_rows)
    }

    /// The rows of one block.
    #[inline]
    pub(crate) fn get(self, block: usize) -> Range<usize> {
        block * self.block_rows..self.rows.min((block + 1) * self.block_rows)
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count()).map(move |block| self.get(block))
    }

    /// Cuts arrays that are indexed by row, so that each block can write to its own part of each.
    /// The result is indexed by block, and then by array.
    pub(crate) fn split_arrays<'a, T>(
        self,
        arrays: impl IntoIterator<Item = &'a mut [T]>,
    ) -> Vec<Vec<&'a mut [T]>> {
        let mut by_block = Vec::from_iter(self.iter().map(|_| Vec::new()));
        for array in arrays {
            let mut parts = array.chunks_mut(self.block_rows);
            for block_parts in &mut by_block {
                block_parts.push(parts.next().unwrap_or_default());
            }
        }
        by_block
    }
}
