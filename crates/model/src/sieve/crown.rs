//! The top of a tree, whose ends a byte can number, and the way of a block of rows through it.
//!
//! Number the ends from left to right, and call the rows that reach end `m` or a later one *past
//! boundary* `m`. Each split owns the boundary between its two sides. A row is past it if it is past
//! the split's whole subtree, or has got as far as that subtree and goes right. So a split is one
//! operation on three sets, whatever the tree's shape.

use std::collections::BinaryHeap;

use boskage_math::{Words, to_order_key};

use super::row_set::{RowBytes, RowSet};
use crate::{Split, Tree};

pub(super) const MOST_ENDS: usize = 256;

#[derive(Clone, Copy)]
struct Fork {
    answer: u32,
    /// The boundaries before its subtree, between its sides, and after its subtree.
    boundaries: [u16; 3],
}

pub(super) struct Crown {
    /// Parents come first.
    forks: Vec<Fork>,
    /// The tree's node at each end.
    pub ends: Vec<u32>,
}

pub(super) type Boundaries = [RowSet; MOST_ENDS + 1];

impl Crown {
    /// The splits that most training rows passed through, with parents first.
    pub(super) fn splits_of(tree: &Tree) -> Vec<(usize, &Split)> {
        let split_at = |node: usize| Some((node, tree.nodes[node].split.as_ref()?));
        if tree.leaves() <= MOST_ENDS {
            return (0..tree.nodes.len()).filter_map(split_at).collect();
        }
        let (mut chosen, mut open) = (Vec::new(), BinaryHeap::from([(0, 0)]));
        while let Some((_, node)) = open.pop().filter(|_| chosen.len() + 1 < MOST_ENDS) {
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
        let nodes = splits.iter().map(|(_, split)| split.left + 2).max().unwrap_or(1);
        let (mut sizes, mut starts) = (vec![1u16; nodes], vec![0u16; nodes]);
        for &(node, split) in splits.iter().rev() {
            sizes[node] = sizes[split.left] + sizes[split.left + 1];
        }
        let mut crown = Self { forks: Vec::new(), ends: vec![0; splits.len() + 1] };
        for &(node, split) in splits {
            let (start, end) = (starts[node], starts[node] + sizes[node]);
            let middle = start + sizes[split.left];
            for (child, start) in [(split.left, start), (split.left + 1, middle)] {
                (starts[child], crown.ends[usize::from(start)]) = (start, child as u32);
            }
            crown
                .forks
                .push(Fork { answer: answer_of(split) as u32, boundaries: [start, middle, end] });
        }
        crown
    }

    /// The end that each row reaches. `past` is scratch space.
    #[inline(always)]
    pub(super) fn sift<W: Words>(&self, answers: &[RowSet], past: &mut Boundaries) -> RowBytes {
        let ends = self.ends.len();
        (past[0], past[ends]) = (RowSet::ALL, RowSet::NONE);
        for fork in &self.forks {
            let [before, own, after] = fork.boundaries.map(usize::from);
            let goes_right = past[before].load::<W>() & answers[fork.answer as usize].load();
            let rows = goes_right | past[after].load();
            past[own].store(rows);
        }
        // Bit `b` of a row's end flips at each multiple of `2^b`.
        let (mut bits, mut flips) = ([RowSet::NONE; 8], RowSet::NONE.load::<W>());
        for (bit, rows) in bits.iter_mut().enumerate().rev() {
            let mut boundary = 1 << bit;
            while boundary < ends {
                flips = flips ^ past[boundary].load();
                boundary += 2 << bit;
            }
            rows.store(flips);
        }
        RowBytes::from_bits(bits)
    }
}
