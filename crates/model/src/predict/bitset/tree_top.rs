//! A tree, or the top of a very large one, and the way of a block of rows through it.
//!
//! Number the ends from left to right, and call the rows that reach end `m` or a later one *past
//! boundary* `m`. Each split owns the boundary between its two sides. A row is past it if it is past
//! the split's whole subtree, or has got as far as that subtree and goes right. So a split is one
//! operation on three sets, whatever the tree's shape. Where the tree is bushy, those ends are
//! [`FullSubtrees`], which go on more cheaply.

use std::collections::BinaryHeap;

use boskage_math::{U32Lanes, to_order_key};

use super::exit_indices::RowNumbers;
use super::full_subtrees::{DEPTHS, FullSubtrees};
use super::row_set::RowSet;
use crate::{Split, Tree};

/// Beyond this, a walk through the rest of the tree is quicker.
pub(super) const MAX_ENDS: usize = 4096;

/// So many boundaries stay in the nearest cache.
const WINDOW: u16 = 128;

/// The rows that are past each boundary.
pub(super) type Boundaries = [RowSet; MAX_ENDS + 1];

#[derive(Clone, Copy)]
struct Fork {
    answer: u32,
    /// Before its subtree, between its sides, and after its subtree.
    boundaries: [u16; 3],
}

pub(super) struct TreeTop {
    /// Parents come first, and as long before their children as the cache allows.
    forks: Vec<Fork>,
    twigs: FullSubtrees,
    /// The tree's node at each end or, with twigs, at each of their tips.
    pub ends: Vec<u32>,
}

impl TreeTop {
    /// The splits that most training rows passed through, with parents first.
    pub(super) fn splits_of(tree: &Tree) -> Vec<(usize, &Split)> {
        let split_at = |node: usize| Some((node, tree.nodes[node].split.as_ref()?));
        if tree.leaves() <= MAX_ENDS {
            return (0..tree.nodes.len()).filter_map(split_at).collect();
        }
        let (mut chosen, mut open) = (Vec::new(), BinaryHeap::from([(0, 0)]));
        while let Some((_, node)) = open.pop().filter(|_| chosen.len() + 1 < MAX_ENDS) {
            let Some((node, split)) = split_at(node) else { continue };
            chosen.push((node, split));
            open.extend(
                [split.left, split.left + 1].map(|at| (to_order_key(tree.nodes[at].cover), at)),
            );
        }
        chosen
    }

    /// `answer_of` gives the row set that holds the answer for one of the `splits`.
    pub(super) fn new(splits: &[(usize, &Split)], answer_of: impl Fn(&Split) -> usize) -> Self {
        assert!(splits.len() < MAX_ENDS);
        let nodes = splits.iter().map(|(_, split)| split.left + 2).max().unwrap_or(1);
        let (mut heights, mut split_at) = (vec![0; nodes], vec![None; nodes]);
        for &(node, split) in splits.iter().rev() {
            heights[node] = 1 + heights[split.left].max(heights[split.left + 1]);
            split_at[node] = Some((answer_of(split) as u32, split.left));
        }
        let depth = DEPTHS.into_iter().min_by_key(|&depth| cost(splits, &heights, depth));
        let depth = depth.unwrap_or_default();
        let forked = splits.iter().filter(|&&(node, _)| heights[node] > depth);

        let (mut sizes, mut starts) = (vec![1u16; nodes], vec![0u16; nodes]);
        for &(node, split) in forked.clone().rev() {
            sizes[node] = sizes[split.left] + sizes[split.left + 1];
        }
        let mut crown =
            Self { forks: Vec::new(), twigs: FullSubtrees::new(depth), ends: Vec::new() };
        let mut ends = vec![0; sizes[0].into()];
        for &(node, split) in forked {
            let (start, end) = (starts[node], starts[node] + sizes[node]);
            let middle = start + sizes[split.left];
            for (child, start) in [(split.left, start), (split.left + 1, middle)] {
                (starts[child], ends[usize::from(start)]) = (start, child);
            }
            crown
                .forks
                .push(Fork { answer: answer_of(split) as u32, boundaries: [start, middle, end] });
        }
        for (boundary, end) in (0..).zip(ends) {
            let tips = crown.twigs.grow(end, boundary, |node| split_at[node]);
            crown.ends.extend(tips.into_iter().map(|node| node as u32));
        }
        crown.forks.sort_by_key(|&Fork { boundaries: [start, _, end], .. }| {
            Some(start / WINDOW).filter(|&window| window == (end - 1) / WINDOW)
        });
        crown
    }

    /// The end that each row reaches. `past` is scratch space.
    #[inline(always)]
    pub(super) fn sift<W: U32Lanes>(
        &self,
        answers: &[RowSet],
        past: &mut Boundaries,
    ) -> RowNumbers {
        let (ends, depth) = (self.forks.len() + 1, self.twigs.depth);
        (past[0], past[ends]) = (RowSet::ALL, RowSet::NONE);
        for &Fork { answer, boundaries: [before, own, after] } in &self.forks {
            let answer = answers[answer as usize].load::<W>();
            // SAFETY: no boundary is above `ends`, and `past[ends]` has been written above.
            unsafe {
                let rows = past.get_unchecked(usize::from(before)).load::<W>() & answer
                    | past.get_unchecked(usize::from(after)).load();
                past.get_unchecked_mut(usize::from(own)).store(rows);
            }
        }
        // Bit `b` of a row's end flips at each multiple of `2^b`.
        let (mut bits, mut flips) = ([[RowSet::NONE; 8]; 2], RowSet::NONE.load::<W>());
        for bit in (0..ends.next_power_of_two().ilog2() as usize).rev() {
            for rows in past[1 << bit..ends].iter().step_by(2 << bit) {
                flips = flips ^ rows.load();
            }
            bits.as_flattened_mut()[depth + bit].store(flips);
        }
        self.twigs.sift::<W>(answers, past, bits.as_flattened_mut());
        RowNumbers::new(&bits, self.ends.len())
    }
}

/// About how many cycles a block takes with twigs of this `depth`. `heights` has each node's.
fn cost(splits: &[(usize, &Split)], heights: &[usize], depth: usize) -> usize {
    let forked = splits.iter().filter(|&&(node, _)| heights[node] > depth);
    let tops = forked.clone().flat_map(|(_, split)| [split.left, split.left + 1]).chain([0]);
    let twigs = tops.filter(|&node| (1..=depth).contains(&heights[node])).count();
    let forks = forked.count();
    let tips = (forks + 1) << depth;
    // A row's number takes a second byte then.
    let widening = if tips > 256 { 600 } else { 0 };
    10 * forks + (twigs << depth) * 2 + twigs * 4 + tips + widening
}
