//! Walks the lowest levels of large trees, on the ranks of a block's values.
//!
//! Bitsets pay for every split of a level, and a walk pays for every row. So a level of more than about
//! a hundred splits is cheaper to walk.

use boskage_math::{CACHE_LINE, prefetch_far};

use super::exit_indices::BYTE_EXITS;
use super::row_set::{BLOCK_ROWS, RowBytes};
use crate::{RankSlot, RankedEnsemble, Tree};

/// The rows of a *strip* descend in lockstep. An x86 address can multiply by this number for free.
const STRIP_ROWS: usize = 8;
const STRIPS: usize = BLOCK_ROWS / STRIP_ROWS;

/// A block's ranks in each slot of a [`RankedEnsemble`].
#[derive(Default)]
pub(super) struct BlockRanks {
    pub by_slot: Vec<RowBytes>,
    /// The same, strip after strip of rows. If any value is missing, each slot is there twice: for the
    /// splits that send those right, and for the splits that send them left.
    by_strip: Vec<[u8; STRIP_ROWS]>,
    has_missing: bool,
}

impl BlockRanks {
    /// Prepares for walks, once [`by_slot`](Self::by_slot) has been filled.
    #[inline(always)]
    pub(super) fn finish(&mut self) {
        let max_rank =
            bytemuck::cast_slice::<_, u8>(&self.by_slot).iter().fold(0, |max, &rank| rank.max(max));
        self.has_missing = max_rank == RankSlot::MISSING;
        let copies = 1 + usize::from(self.has_missing);
        let columns = copies * self.by_slot.len();
        self.by_strip.resize(STRIPS * columns, [0; STRIP_ROWS]);
        for (slot, ranks) in self.by_slot.iter().enumerate() {
            for (strip, &ranks) in ranks.0.as_chunks().0.iter().enumerate() {
                let first = strip * columns + copies * slot;
                self.by_strip[first] = ranks;
                if self.has_missing {
                    self.by_strip[first + 1] =
                        ranks.map(|rank| if rank == RankSlot::MISSING { 0 } else { rank });
                }
            }
        }
    }
}

/// The part of a tree below its top.
pub(super) struct TreeBottom {
    /// The tree's index in the ranked ensemble.
    index: usize,
    /// The ranked node at each exit from the top. The rest repeat the last.
    entries: Box<[u32; BYTE_EXITS]>,
    /// The most steps from an entry to a leaf.
    steps: usize,
}

impl TreeBottom {
    /// For the `tree` at this `index` of the `ensemble`. `exits` are the nodes that its top ends at.
    pub(super) fn new(
        ensemble: &RankedEnsemble,
        index: usize,
        tree: &Tree,
        exits: &[u32],
        steps: usize,
    ) -> Self {
        assert!(exits.len() <= BYTE_EXITS);
        let nodes = ensemble.packed_nodes(index, tree, exits);
        let entries = Box::new(std::array::from_fn(|exit| nodes[exit.min(nodes.len() - 1)]));
        Self { index, entries, steps }
    }

    /// Takes each row from its exit to a leaf, and adds that to its margin.
    ///
    /// # Safety
    ///
    /// It must have been made from this `ensemble`.
    #[inline(always)]
    pub(super) unsafe fn add(
        &self,
        ensemble: &RankedEnsemble,
        ranks: &BlockRanks,
        exits: &RowBytes,
        margins: &mut [f64; BLOCK_ROWS],
    ) {
        let (nodes, values) = ensemble.arrays_of(self.index);
        let valueless_nodes = ensemble.trees()[self.index].valueless_nodes as usize;
        let columns = ensemble.slots().len() << u32::from(ranks.has_missing);
        assert!(columns > 0 && ranks.by_strip.len() == STRIPS * columns);
        // The side of missing values is the bit below the slot, so keeping it picks the slot's copy.
        let column_shift = u8::BITS + ensemble.child_bits() + u32::from(!ranks.has_missing);
        let child_mask = (1 << ensemble.child_bits()) - 1;
        let (next_nodes, next_values) =
            ensemble.arrays_of((self.index + 1) % ensemble.trees().len());

        let strips =
            exits.0.as_chunks::<STRIP_ROWS>().0.iter().zip(ranks.by_strip.chunks_exact(columns));
        for (strip, (exits, ranks)) in strips.enumerate() {
            prefetch_share(next_nodes, strip);
            prefetch_share(next_values, strip);
            let child_of = |node: u32, row: usize| {
                // SAFETY: the strip has a column for every slot.
                let rank = unsafe { ranks.get_unchecked((node >> column_shift) as usize)[row] };
                ((node + u32::from(rank)) >> u8::BITS & child_mask) as usize
            };
            let mut at = exits.map(|exit| self.entries[usize::from(exit)]);
            for _ in 1..self.steps {
                for (row, node) in at.iter_mut().enumerate() {
                    // SAFETY: every child of a tree's node is among that tree's nodes.
                    *node = unsafe { *nodes.get_unchecked(child_of(*node, row)) };
                }
            }
            for (row, node) in at.into_iter().enumerate() {
                let margin = &mut margins[RowBytes::row_at(2 * strip + row / 4, row % 4)];
                *margin += values[child_of(node, row).wrapping_sub(valueless_nodes)];
            }
        }
    }
}

/// Prefetches the part of the `items` that falls to one strip.
#[inline(always)]
fn prefetch_share<T>(items: &[T], strip: usize) {
    let bytes = size_of_val(items).div_ceil(STRIPS * CACHE_LINE) * CACHE_LINE;
    let start = items.as_ptr().addr() + strip * bytes;
    (start..start + bytes).step_by(CACHE_LINE).for_each(prefetch_far);
}
