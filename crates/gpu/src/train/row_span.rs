//! Lets one launch work on many nodes of very different sizes.
//!
//! The launch gets an array of work items, each with a [`RowSpan`]. The host gives each item as many
//! consecutive blocks as its rows need, and a block finds its item by searching that array.

use crate::driver::Grid;
use crate::repr::{Ptr, shared_structs};
use crate::source::Source;

shared_structs! {
    /// Some row numbers, and the first of the blocks that work on them. The kernel that grows trees deals out
    /// smaller shares than blocks, and numbers those instead.
    struct RowSpan { rows: Ptr<u32>, count: u32, first_block: u32 }
}

/// A contiguous part of a list of row numbers.
#[derive(Clone, Copy)]
pub(super) struct RowList {
    pub start: Ptr<u32>,
    pub len: usize,
}

/// Deals out the blocks of one launch.
pub(super) struct BlockAllocator {
    rows_per_block: usize,
    blocks: usize,
}

impl BlockAllocator {
    pub(super) fn new(rows_per_block: usize) -> Self {
        Self { rows_per_block, blocks: 0 }
    }

    /// Gives the next blocks to `rows`. The work items must be in the order of these calls.
    pub(super) fn span(&mut self, rows: RowList) -> RowSpan {
        let first_block = self.blocks as u32;
        self.blocks += rows.len.div_ceil(self.rows_per_block);
        RowSpan { rows: rows.start, count: rows.len as u32, first_block }
    }

    pub(super) fn grid(&self) -> Grid {
        Grid::of_blocks(self.blocks)
    }
}

/// Defines `item_at`, `item_of_block` and `positions_of_block`.
pub(super) fn write_header(source: &mut Source) {
    declare_structs(source);
    source.once("row_span", |source| source.code(include_str!("row_span.cuh")));
}
