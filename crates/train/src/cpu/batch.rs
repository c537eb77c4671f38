//! Takes a node's rows a few hundred at a time, and copies what they need together.
//!
//! A deep node's rows lie far apart, so each costs a trip to memory. Those trips are started one
//! batch ahead, while the batch before is being added.

use std::ops::Range;

use super::Block;
use crate::backend::NodeId;

/// Few enough that two batches stay in cache, and enough to repay bringing a group's cells there.
pub(super) const BATCH_ROWS: usize = 512;
/// Not a power of two, so that lists which fill in step do not compete for one place in the cache.
pub(super) const LIST_STRIDE: usize = BATCH_ROWS + 8;

/// Some of one block's rows.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    pub block: usize,
    pub rows: &'a [u16],
}

impl Run<'_> {
    /// Whether the rows are too far apart for the processor to fetch them ahead by itself.
    pub(super) fn is_scattered(&self) -> bool {
        usize::from(self.rows[self.rows.len() - 1].abs_diff(self.rows[0])) > 2 * self.rows.len()
    }

    /// Notes where byte `offset` of each row is, in a table whose rows are `stride` bytes apart.
    #[inline(always)]
    pub(super) fn addresses<T>(
        &self,
        table: &[T],
        stride: usize,
        offset: usize,
        out: &mut Vec<usize>,
    ) {
        let first = table.as_ptr().addr() + offset;
        out.extend(self.rows.iter().map(|&row| first + usize::from(row) * stride));
    }
}

pub(super) struct Batches<'a> {
    blocks: &'a [Block],
    node: NodeId,
    remaining: Range<usize>,
    /// How many of the node's rows in the first remaining block earlier batches took.
    done: usize,
}

impl<'a> Batches<'a> {
    pub(super) fn new(blocks: &'a [Block], node: NodeId, remaining: Range<usize>) -> Self {
        Self { blocks, node, remaining, done: 0 }
    }

    /// Leaves `runs` empty at the end.
    pub(super) fn next_into(&mut self, runs: &mut Vec<Run<'a>>) {
        runs.clear();
        let mut room = BATCH_ROWS;
        while room > 0 && !self.remaining.is_empty() {
            let block = self.remaining.start;
            let rest = &self.blocks[block].row_sets.selected(self.node)[self.done..];
            let rows = &rest[..rest.len().min(room)];
            if !rows.is_empty() {
                runs.push(Run { block, rows });
            }
            room -= rows.len();
            self.done += rows.len();
            if rows.len() == rest.len() {
                (self.remaining.start, self.done) = (block + 1, 0);
            }
        }
    }
}

/// Copies the `rows` of a dense tile, of `groups` items each, to position `first` on of as many
/// lists. Those are `LIST_STRIDE` apart in `out`.
#[inline(always)]
pub(super) fn gather_groups<T: Copy>(
    tile: &[T],
    groups: usize,
    rows: &[u16],
    first: usize,
    out: &mut [T],
) {
    #[inline(always)]
    fn gather<T: Copy, const GROUPS: usize>(tile: &[T], rows: &[u16], first: usize, out: &mut [T]) {
        let (tile, out) = (tile.as_chunks::<GROUPS>().0, &mut out[..GROUPS * LIST_STRIDE]);
        for (at, &row) in (first..BATCH_ROWS).zip(rows) {
            for (group, &bins) in tile[usize::from(row)].iter().enumerate() {
                out[group * LIST_STRIDE + at] = bins;
            }
        }
    }
    match groups {
        1 => gather::<T, 1>(tile, rows, first, out),
        2 => gather::<T, 2>(tile, rows, first, out),
        3 => gather::<T, 3>(tile, rows, first, out),
        4 => gather::<T, 4>(tile, rows, first, out),
        5 => gather::<T, 5>(tile, rows, first, out),
        6 => gather::<T, 6>(tile, rows, first, out),
        7 => gather::<T, 7>(tile, rows, first, out),
        _ => gather::<T, 8>(tile, rows, first, out),
    }
}
