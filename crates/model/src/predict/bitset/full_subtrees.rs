//! The lowest levels of a crown, as whole subtrees of one depth that are sifted in registers.
//!
//! A row's turn at each level of a twig is one of that level's answers, picked by its turns above. So
//! a split costs a load and one operation, and stores nothing. A twig that is not full is padded with
//! splits whose sides both lead to one leaf, which pays only where most of them are nearly full.

use boskage_math::U32Lanes;

use super::row_set::RowSet;

/// The depths that are worth having code for. With 0, there are no twigs.
pub(super) const DEPTHS: [usize; 4] = [0, 2, 3, 4];
const DEEPEST: usize = 4;

pub(super) struct FullSubtrees {
    pub depth: usize,
    /// For each twig, the boundary before it, and then its splits' answers level after level.
    entries: Vec<u32>,
}

impl FullSubtrees {
    pub(super) fn new(depth: usize) -> Self {
        Self { depth, entries: Vec::new() }
    }

    /// Adds the twig that grows from `node`, after this `boundary`, and gives the node at each of its
    /// tips. `split_at` gives a node's answer and its left child.
    pub(super) fn grow(
        &mut self,
        node: usize,
        boundary: u16,
        split_at: impl Fn(usize) -> Option<(u32, usize)>,
    ) -> Vec<usize> {
        let Some((padding, _)) = split_at(node) else { return vec![node; 1 << self.depth] };
        self.entries.push(boundary.into());
        (0..self.depth).fold(vec![node], |level, _| {
            let children = level.into_iter().flat_map(|node| {
                let split = split_at(node);
                self.entries.push(split.map_or(padding, |(answer, _)| answer));
                split.map_or([node; 2], |(_, left)| [left, left + 1])
            });
            children.collect()
        })
    }

    /// Fills the lowest `bits` with the number of each row's tip. `past` has the crown's boundaries.
    #[inline(always)]
    pub(super) fn sift<W: U32Lanes>(
        &self,
        answers: &[RowSet],
        past: &[RowSet],
        bits: &mut [RowSet],
    ) {
        match self.depth {
            0 => {}
            2 => self.sift_levels::<W, 2>(answers, past, bits),
            3 => self.sift_levels::<W, 3>(answers, past, bits),
            _ => self.sift_levels::<W, DEEPEST>(answers, past, bits),
        }
    }

    #[inline(always)]
    fn sift_levels<W: U32Lanes, const DEPTH: usize>(
        &self,
        answers: &[RowSet],
        past: &[RowSet],
        bits: &mut [RowSet],
    ) {
        let mut rights = [RowSet::NONE.load::<W>(); DEPTH];
        for twig in self.entries.chunks_exact(1 << DEPTH) {
            let boundary = twig[0] as usize;
            let reached = past[boundary].load::<W>() ^ past[boundary + 1].load();
            let twig = Twig { entries: twig, answers };
            let mut turns = [twig.answer::<W>(1); DEEPEST];
            turns[1] = twig.of_two(turns[0], 2);
            if DEPTH > 2 {
                turns[2] = twig.of_four([turns[0], turns[1]], 4);
            }
            if DEPTH > 3 {
                let later = [turns[1], turns[2]];
                turns[3] = pick(turns[0], twig.of_four(later, 8), twig.of_four(later, 12));
            }
            for (right, turn) in rights.iter_mut().zip(turns) {
                *right = *right | reached & turn;
            }
        }
        for (bit, right) in bits.iter_mut().zip(rights.into_iter().rev()) {
            bit.store(right);
        }
    }
}

/// Split `at` has the children `2 * at` and `2 * at + 1`.
#[derive(Clone, Copy)]
struct Twig<'t> {
    entries: &'t [u32],
    answers: &'t [RowSet],
}

impl Twig<'_> {
    #[inline(always)]
    fn answer<W: U32Lanes>(self, at: usize) -> W {
        self.answers[self.entries[at] as usize].load()
    }

    /// The answer of whichever split from `first` on a row's last turn has led it to.
    #[inline(always)]
    fn of_two<W: U32Lanes>(self, turn: W, first: usize) -> W {
        pick(turn, self.answer(first), self.answer(first + 1))
    }

    /// The same for its last two turns.
    #[inline(always)]
    fn of_four<W: U32Lanes>(self, [earlier, later]: [W; 2], first: usize) -> W {
        pick(earlier, self.of_two(later, first), self.of_two(later, first + 2))
    }
}

#[inline(always)]
fn pick<W: U32Lanes>(goes_right: W, left: W, right: W) -> W {
    left ^ goes_right & (left ^ right)
}
