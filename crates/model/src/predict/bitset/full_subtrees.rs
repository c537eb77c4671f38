//! The lowest levels of a tree's top, as perfect subtrees of one depth that are evaluated in
//! registers.
//!
//! Each split divides the rows that reach it, and adds those that go right to its level's *turns*. So
//! it costs a load and two or three operations, and stores nothing. A subtree that is not full is padded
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
    /// One more than the largest outcome.
    outcomes_needed: usize,
}

impl FullSubtrees {
    pub(super) fn new(depth: usize) -> Self {
        Self { depth, entries: Vec::new(), outcomes_needed: 0 }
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
                self.outcomes_needed = self.outcomes_needed.max(outcome as usize + 1);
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
        assert!(self.outcomes_needed <= outcomes.len());
        let mut goes_right_at = [RowSet::NONE.load::<W>(); DEPTH];
        for subtree in self.entries.chunks_exact(1 << DEPTH) {
            let boundary = subtree[0] as usize;
            let reached = past[boundary].load::<W>() ^ past[boundary + 1].load();
            let mut subtree =
                Subtree { entries: subtree, outcomes, goes_right_at: &mut goes_right_at };
            // Going depth first needs the fewest registers.
            let [left, right] = subtree.split(reached, 1);
            subtree.descend(left, 2);
            subtree.descend(right, 3);
        }
        for (bit, right) in bits.iter_mut().zip(goes_right_at.into_iter().rev()) {
            bit.store(right);
        }
    }
}

/// One subtree's entries. Split `i` has the children `2i` and `2i + 1`.
struct Subtree<'t, W, const DEPTH: usize> {
    entries: &'t [u32],
    outcomes: &'t [RowSet],
    goes_right_at: &'t mut [W; DEPTH],
}

impl<W: U32Lanes, const DEPTH: usize> Subtree<'_, W, DEPTH> {
    /// Divides the `rows` at a split into those that go left and those that go right.
    #[inline(always)]
    fn split(&mut self, rows: W, index: usize) -> [W; 2] {
        // SAFETY: `find_turns_at_depth` has checked that no outcome is out of range.
        let outcome = unsafe { self.outcomes.get_unchecked(self.entries[index] as usize) };
        let (right, turns) =
            (rows & outcome.load(), &mut self.goes_right_at[index.ilog2() as usize]);
        *turns = *turns | right;
        [rows ^ right, right]
    }

    /// Takes the `rows` at a child of the root through all the levels that are left.
    #[inline(always)]
    fn descend(&mut self, rows: W, index: usize) {
        let [left, right] = self.split(rows, index);
        if DEPTH > 2 {
            self.descend_further(left, 2 * index);
            self.descend_further(right, 2 * index + 1);
        }
    }

    /// The same from a grandchild.
    #[inline(always)]
    fn descend_further(&mut self, rows: W, index: usize) {
        let [left, right] = self.split(rows, index);
        if DEPTH > 3 {
            self.split(left, 2 * index);
            self.split(right, 2 * index + 1);
        }
    }
}
