//! The lowest levels of a tree's top, as perfect subtrees of one depth that are evaluated in
//! registers.
//!
//! A row's turn at each level is one of that level's outcomes, selected by its turns above. So a
//! split costs a load and one operation, and stores nothing. A subtree that is not full is padded
//! with splits whose sides both lead to the same leaf, which pays only where most are nearly full.

use boskage_math::U32Lanes;

use super::row_set::RowSet;

/// The depths that have code of their own. Depth 0 means no subtrees.
pub(super) const SUBTREE_DEPTHS: [usize; 4] = [0, 2, 3, 4];
const MAX_DEPTH: usize = 4;

pub(super) struct FullSubtrees {
    pub depth: usize,
    /// For each subtree, the boundary before it, and then its splits' outcomes in breadth-first
    /// order.
    entries: Vec<u32>,
}

impl FullSubtrees {
    pub(super) fn new(depth: usize) -> Self {
        Self { depth, entries: Vec::new() }
    }

    /// Adds the subtree below `node`, which follows this `boundary`, and returns the node at each
    /// of its exits. `split_at` gives a node's outcome and its left child.
    pub(super) fn push(
        &mut self,
        node: usize,
        boundary: u16,
        split_at: impl Fn(usize) -> Option<(u32, usize)>,
    ) -> Vec<usize> {
        let Some((root_outcome, _)) = split_at(node) else { return vec![node; 1 << self.depth] };
        self.entries.push(boundary.into());
        let mut level = vec![node];
        for _ in 0..self.depth {
            let mut next_level = Vec::new();
            for node in level {
                let (outcome, children) = match split_at(node) {
                    Some((outcome, left)) => (outcome, [left, left + 1]),
                    // Both sides are the same leaf, so any outcome will do.
                    None => (root_outcome, [node; 2]),
                };
                self.entries.push(outcome);
                next_level.extend(children);
            }
            level = next_level;
        }
        level
    }

    /// Fills the lowest `depth` of the `bits` with each row's turns. `past` has the tree top's
    /// boundaries.
    #[inline(always)]
    pub(super) fn find_turns<W: U32Lanes>(
        &self,
        outcomes: &[RowSet],
        past: &[RowSet],
        bits: &mut [RowSet],
    ) {
        match self.depth {
            0 => {}
            2 => self.find_turns_at_depth::<W, 2>(outcomes, past, bits),
            3 => self.find_turns_at_depth::<W, 3>(outcomes, past, bits),
            _ => self.find_turns_at_depth::<W, MAX_DEPTH>(outcomes, past, bits),
        }
    }

    #[inline(always)]
    fn find_turns_at_depth<W: U32Lanes, const DEPTH: usize>(
        &self,
        outcomes: &[RowSet],
        past: &[RowSet],
        bits: &mut [RowSet],
    ) {
        let mut goes_right_at = [RowSet::NONE.load::<W>(); DEPTH];
        for subtree in self.entries.chunks_exact(1 << DEPTH) {
            let boundary = subtree[0] as usize;
            let reached = past[boundary].load::<W>() ^ past[boundary + 1].load();
            let subtree = Subtree { entries: subtree, outcomes };
            let mut turns = [subtree.outcome::<W>(1); MAX_DEPTH];
            turns[1] = subtree.after_one_turn(turns[0], 2);
            if DEPTH > 2 {
                turns[2] = subtree.after_two_turns([turns[0], turns[1]], 4);
            }
            if DEPTH > 3 {
                let later = [turns[1], turns[2]];
                turns[3] = select(
                    turns[0],
                    subtree.after_two_turns(later, 8),
                    subtree.after_two_turns(later, 12),
                );
            }
            for (right, turn) in goes_right_at.iter_mut().zip(turns) {
                *right = *right | (reached & turn);
            }
        }
        for (bit, right) in bits.iter_mut().zip(goes_right_at.into_iter().rev()) {
            bit.store(right);
        }
    }
}

/// One subtree's entries. Split `i` has the children `2i` and `2i + 1`.
#[derive(Clone, Copy)]
struct Subtree<'t> {
    entries: &'t [u32],
    outcomes: &'t [RowSet],
}

impl Subtree<'_> {
    #[inline(always)]
    fn outcome<W: U32Lanes>(self, split: usize) -> W {
        self.outcomes[self.entries[split] as usize].load()
    }

    /// For each row, the outcome of the split that its last `turn` led to: `first`, or the one
    /// after it.
    #[inline(always)]
    fn after_one_turn<W: U32Lanes>(self, turn: W, first: usize) -> W {
        select(turn, self.outcome(first), self.outcome(first + 1))
    }

    /// For each row, the outcome of the one of four splits from `first` on that its last two turns
    /// led to.
    #[inline(always)]
    fn after_two_turns<W: U32Lanes>(self, [earlier, later]: [W; 2], first: usize) -> W {
        select(earlier, self.after_one_turn(later, first), self.after_one_turn(later, first + 2))
    }
}

/// For each row, its bit of `right` if it `goes_right`, and otherwise its bit of `left`.
#[inline(always)]
fn select<W: U32Lanes>(goes_right: W, left: W, right: W) -> W {
    left ^ (goes_right & (left ^ right))
}
