//! Finds where each row of a block leaves a tree, or the top of a very large tree.
//!
//! Number the exits from left to right, and let `past[m]` be the set of rows whose exit is `m` or
//! later. Each split owns the boundary `middle` between its two sides. If its subtree has the exits
//! from `start` up to `end`, then
//!
//! ```text
//! past[middle] = (past[start] & goes_right) | past[end]
//! ```
//!
//! So a split is one operation on three sets, whatever the tree's shape. The bits of each row's exit
//! number then follow from the boundaries by exclusive or.
//!
//! Where a tree is nearly full, its lowest levels are handled more cheaply as [`FullSubtrees`].

use boskage_math::U32Lanes;

use super::exit_indices::{BYTE_EXITS, ExitIndices};
use super::full_subtrees::{FullSubtrees, SUBTREE_DEPTHS};
use super::row_set::RowSet;
use crate::Split;

/// Beyond this many exits, walking the rest of the tree is faster.
pub(super) const MAX_EXITS: usize = 4096;

/// This many boundaries fit in the L1 cache.
const CACHED_BOUNDARIES: u16 = 128;

/// The rows that are past each boundary.
pub(super) type Boundaries = [RowSet; MAX_EXITS + 1];

#[derive(Clone, Copy)]
struct BoundarySplit {
    /// The index of the set of rows that go right.
    outcome: u32,
    start: u16,
    middle: u16,
    end: u16,
}

pub(super) struct TreeTop {
    /// The splits above the full subtrees. Parents come first, and as long before their children as
    /// the cache allows, so that consecutive operations do not wait for each other.
    splits: Vec<BoundarySplit>,
    subtrees: FullSubtrees,
    /// The tree's node at each exit.
    pub exits: Vec<u32>,
}

impl TreeTop {
    /// `outcome_of` gives the index of the row set that holds the outcome of one of the `splits`.
    /// Fewer of those than [`BYTE_EXITS`] have at most that many exits.
    pub(super) fn new(splits: &[(usize, &Split)], outcome_of: impl Fn(&Split) -> usize) -> Self {
        assert!(splits.len() < MAX_EXITS);
        let nodes = splits.iter().map(|(_, split)| split.left + 2).max().unwrap_or(1);
        let (mut heights, mut split_at) = (vec![0; nodes], vec![None; nodes]);
        for &(node, split) in splits.iter().rev() {
            heights[node] = 1 + heights[split.left].max(heights[split.left + 1]);
            split_at[node] = Some((outcome_of(split) as u32, split.left));
        }
        let cost = |&depth: &usize| estimated_cost(splits, &heights, depth);
        let subtree_depth = SUBTREE_DEPTHS.into_iter().min_by_key(cost).unwrap_or_default();
        let upper_splits = splits.iter().filter(|&&(node, _)| heights[node] > subtree_depth);

        // Count the subtrees below each node bottom-up, and then number them top-down.
        let (mut sizes, mut starts) = (vec![1u16; nodes], vec![0u16; nodes]);
        for &(node, split) in upper_splits.clone().rev() {
            sizes[node] = sizes[split.left] + sizes[split.left + 1];
        }
        let mut subtree_roots = vec![0; sizes[0].into()];
        let mut boundary_splits = Vec::new();
        for &(node, split) in upper_splits {
            let (start, end) = (starts[node], starts[node] + sizes[node]);
            let middle = start + sizes[split.left];
            for (child, child_start) in split.children().into_iter().zip([start, middle]) {
                starts[child] = child_start;
                subtree_roots[usize::from(child_start)] = child;
            }
            let outcome = outcome_of(split) as u32;
            boundary_splits.push(BoundarySplit { outcome, start, middle, end });
        }
        // Splits that span several cache windows come first, and then those of each window in turn.
        boundary_splits.sort_by_key(|split| {
            let window = split.start / CACHED_BOUNDARIES;
            (window == (split.end - 1) / CACHED_BOUNDARIES).then_some(window)
        });

        let (mut subtrees, mut exits) = (FullSubtrees::new(subtree_depth), Vec::new());
        for (boundary, root) in (0..).zip(subtree_roots) {
            let nodes = subtrees.push(root, boundary, |node| split_at[node]);
            exits.extend(nodes.into_iter().map(|node| node as u32));
        }
        Self { splits: boundary_splits, subtrees, exits }
    }

    /// Writes each row's exit to `indices`. `past` is scratch space.
    #[inline(always)]
    pub(super) fn find_exits<W: U32Lanes>(
        &self,
        outcomes: &[RowSet],
        past: &mut Boundaries,
        indices: &mut ExitIndices,
    ) {
        let (last, depth) = (self.splits.len() + 1, self.subtrees.depth);
        (past[0], past[last]) = (RowSet::ALL, RowSet::NONE);
        for &BoundarySplit { outcome, start, middle, end } in &self.splits {
            let goes_right = outcomes[outcome as usize].load::<W>();
            // SAFETY: no boundary is above `last`, and `past[last]` has been written above.
            unsafe {
                let rows = (past.get_unchecked(usize::from(start)).load::<W>() & goes_right)
                    | past.get_unchecked(usize::from(end)).load();
                past.get_unchecked_mut(usize::from(middle)).store(rows);
            }
        }
        // Bit `b` of a row's number flips at each boundary that is a multiple of `2^b`. The lowest
        // `depth` bits of the exit are left for the turns within its full subtree.
        let (mut bits, mut flips) = ([[RowSet::NONE; 8]; 2], RowSet::NONE.load::<W>());
        for bit in (0..last.next_power_of_two().ilog2() as usize).rev() {
            for rows in past[1 << bit..last].iter().step_by(2 << bit) {
                flips = flips ^ rows.load();
            }
            bits.as_flattened_mut()[depth + bit].store(flips);
        }
        self.subtrees.find_turns::<W>(outcomes, past, bits.as_flattened_mut());
        indices.low.store_bits::<W>(&bits[0]);
        if self.exits.len() > BYTE_EXITS {
            indices.high.store_bits::<W>(&bits[1]);
        }
    }
}

/// With full subtrees of this `depth`, whether an exit's index needs a second byte, and roughly how
/// many cycles a block takes. `heights` has each node's distance from its deepest leaf.
fn estimated_cost(splits: &[(usize, &Split)], heights: &[usize], depth: usize) -> (bool, usize) {
    let upper_splits = splits.iter().filter(|&&(node, _)| heights[node] > depth);
    let candidates = upper_splits.clone().flat_map(|(_, split)| split.children()).chain([0]);
    let subtrees = candidates.filter(|&node| (1..=depth).contains(&heights[node])).count();
    let boundary_splits = upper_splits.count();
    let exits = (boundary_splits + 1) << depth;
    let cycles = 10 * boundary_splits + 2 * (subtrees << depth) + 4 * subtrees + exits;
    (exits > BYTE_EXITS, cycles)
}
