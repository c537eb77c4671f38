//! Takes a block of rows through the trees, once every test has been evaluated for it.

use boskage_math::{Kernel, Lanes, Simd, prefetch_all};

use super::exit_indices::{BYTE_EXITS, ExitIndices};
use super::row_set::{BLOCK_ROWS, RowSet};
use super::tree_bottom::BlockRanks;
use super::tree_top::{Boundaries, TreeTop};
use super::{BitsetPredictor, BitsetTree, ExitKind};
use crate::{ColumnBlock, FlatEnsemble};

/// This many small trees share one pass over the margins.
pub(super) const TREES_PER_PASS: usize = 8;

/// Its methods take the same trees as an `ensemble`, and the `columns` of that ensemble's features.
/// Those may be empty unless the predictor [needs values](BitsetPredictor::needs_values).
pub(crate) struct TestedBlock<'b> {
    pub(super) predictor: &'b BitsetPredictor,
    pub(super) rows: usize,
    pub(super) outcomes: &'b [RowSet],
    pub(super) ranks: &'b BlockRanks,
    pub(super) boundaries: &'b mut Boundaries,
    pub(super) exits: &'b mut [ExitIndices; TREES_PER_PASS],
    pub(super) simd: Simd,
}

impl TestedBlock<'_> {
    /// Adds the first `count` trees to the `margins`, which lie output after output.
    pub(crate) fn add_trees(
        &mut self,
        ensemble: &FlatEnsemble,
        count: usize,
        columns: &[f64],
        margins: &mut [[f64; BLOCK_ROWS]],
    ) {
        let BitsetPredictor { trees, order, .. } = self.predictor;
        let can_share_a_pass = |&a: &usize, &b: &usize| {
            let is_small = |number: usize| number < count && trees[number].small_values().is_some();
            is_small(a) && is_small(b) && trees[a].outputs == trees[b].outputs
        };
        for run in order.chunk_by(can_share_a_pass) {
            let (passes, rest) = run.as_chunks();
            for pass in passes {
                self.add_small_trees(pass.map(|number| &trees[number]), margins);
            }
            for &number in rest.iter().filter(|&&number| number < count) {
                self.add_tree(ensemble, number, columns, margins);
            }
        }
    }

    fn add_small_trees(
        &mut self,
        trees: [&BitsetTree; TREES_PER_PASS],
        margins: &mut [[f64; BLOCK_ROWS]],
    ) {
        for (place, tree) in trees.iter().enumerate() {
            self.find_exits(&tree.top, place);
        }
        for (output, margins) in margins[trees[0].outputs.clone()].iter_mut().enumerate() {
            let values = trees.map(|tree| {
                let first =
                    tree.small_values().expect("it is small") + output * tree.top.exits.len();
                self.predictor.values[first..].first_chunk().expect("the values are padded")
            });
            ExitIndices::add_values(self.exits, values, margins);
        }
    }

    fn add_tree(
        &mut self,
        ensemble: &FlatEnsemble,
        number: usize,
        columns: &[f64],
        margins: &mut [[f64; BLOCK_ROWS]],
    ) {
        let BitsetTree { top, exit_kind, outputs } = &self.predictor.trees[number];
        let exit_count = top.exits.len();
        match exit_kind {
            ExitKind::Constant { first_value } => {
                let values = &self.predictor.values[*first_value..];
                prefetch_all(&values[..exit_count]);
                let exits = self.find_exits(top, 0);
                for (output, margins) in margins[outputs.clone()].iter_mut().enumerate() {
                    let values = &values[output * exit_count..];
                    exits.look_up(exit_count, values, margins, |margin, value| *margin += value);
                }
            }
            ExitKind::Ranked(bottom) => {
                let ranked = self.predictor.ranked.as_ref().expect("a tree has a bottom");
                let (ranks, simd, margins) = (self.ranks, self.simd, &mut margins[outputs.start]);
                let exits = &self.find_exits(top, 0).low;
                simd.inline(
                    #[inline(always)]
                    // SAFETY: the bottom was made from this ensemble.
                    || unsafe { bottom.add(ranked, ranks, exits, margins) },
                );
            }
            ExitKind::Linear | ExitKind::Deep => {
                let leaves = &self.leaves(ensemble, number, columns)[..self.rows];
                let block = ColumnBlock { values: columns, stride: BLOCK_ROWS };
                ensemble.add_leaves(number, leaves, block, |row, output, value| {
                    margins[output][row] += value;
                });
            }
        }
    }

    /// Each row's leaf in one tree, as an index into the ensemble's nodes.
    pub(crate) fn leaves(
        &mut self,
        ensemble: &FlatEnsemble,
        number: usize,
        columns: &[f64],
    ) -> [u32; BLOCK_ROWS] {
        let BitsetTree { top, exit_kind, .. } = &self.predictor.trees[number];
        let root = ensemble.trees()[number].root;
        let mut nodes = [0; BLOCK_ROWS];
        let exits = self.find_exits(top, 0);
        exits.look_up(top.exits.len(), &top.exits, &mut nodes, |node, exit| *node = root + exit);
        if matches!(exit_kind, ExitKind::Ranked(_) | ExitKind::Deep) {
            ensemble.finish_walks(number, &mut nodes, self.rows, columns);
        }
        nodes
    }

    /// Leaves them in this `place` of [`exits`](Self::exits).
    fn find_exits(&mut self, top: &TreeTop, place: usize) -> &ExitIndices {
        let (outcomes, exits) = (self.outcomes, &mut self.exits[place]);
        self.simd.run(FindExits { top, outcomes, boundaries: self.boundaries, exits });
        exits
    }
}

impl BitsetTree {
    /// Where its values start, if they are constants and a byte can number them.
    fn small_values(&self) -> Option<usize> {
        match self.exit_kind {
            ExitKind::Constant { first_value } if self.top.exits.len() <= BYTE_EXITS => {
                Some(first_value)
            }
            _ => None,
        }
    }
}

struct FindExits<'k> {
    top: &'k TreeTop,
    outcomes: &'k [RowSet],
    boundaries: &'k mut Boundaries,
    exits: &'k mut ExitIndices,
}

impl Kernel for FindExits<'_> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanes>(self) {
        self.top.find_exits::<V::U32>(self.outcomes, self.boundaries, self.exits);
    }
}
