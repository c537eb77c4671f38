//! Batch prediction with bitsets, in the family of QuickScorer (Lucchese et al. 2015).
//!
//! Like QuickScorer, it works feature by feature, and replaces the branches of a tree walk by bitwise
//! operations. It differs in what a bit stands for. QuickScorer keeps a bit for each leaf and scores
//! one row at a time; here a [`RowSet`] has a bit for each of 512 rows. A block of rows takes three
//! steps:
//!
//! 1. [`FeatureTests`] evaluates each distinct test of the model once. Its *outcome* is the set of
//!    rows that go right.
//! 2. A [`TreeTop`] combines outcomes into each row's *exit* from the tree, at one vector operation
//!    for each split. An exit is a leaf, unless the tree is very large.
//! 3. Each row adds the value of its exit. Only rows that leave a very large tree's top at a split
//!    continue with an ordinary walk.

mod block_reader;
mod exit_indices;
mod feature_tests;
mod full_subtrees;
mod row_set;
mod threshold_groups;
mod tree_top;

use std::ops::Range;

use boskage_math::{Kernel, Lanes, Simd, prefetch_all};

pub(crate) use self::block_reader::Scratch;
use self::exit_indices::ExitIndices;
use self::feature_tests::FeatureTests;
pub(crate) use self::row_set::BLOCK_ROWS;
use self::row_set::RowSet;
use self::tree_top::{Boundaries, MAX_EXITS, TreeTop};
use super::flat::ColumnBlock;
use crate::{FeatureId, FlatEnsemble, Split, Tree};

pub(crate) struct BitsetPredictor {
    /// The features that any tree's top tests, in increasing order.
    features: Vec<TestedFeature>,
    tops: Vec<(TreeTop, ExitKind)>,
    /// The values of constant exits. The list is padded so that any byte is a valid index into any
    /// tree's part of it.
    values: Vec<f64>,
}

struct TestedFeature {
    id: FeatureId,
    tests: FeatureTests,
    /// Its part of a block's row sets.
    row_sets: Range<usize>,
}

/// What the exits of a tree's top are.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ExitKind {
    /// Constant leaves. Their values start at `first_value`: one for each exit, output after output.
    Constant { first_value: usize },
    /// Leaves, of which some are linear.
    Linear,
    /// Some are splits.
    Deep,
}

impl BitsetPredictor {
    pub(crate) fn new(trees: &[Tree]) -> Self {
        let top_splits = Vec::from_iter(trees.iter().map(TreeTop::splits_of));
        let features = group_by_feature(top_splits.iter().flatten().map(|&(_, split)| split));
        let outcome_of = |split: &Split| {
            let feature = &features[features.partition_point(|other| other.id < split.feature)];
            feature.row_sets.start + feature.tests.outcome_of(split)
        };
        let (mut tops, mut values) = (Vec::new(), Vec::new());
        for (tree, splits) in trees.iter().zip(&top_splits) {
            let top = TreeTop::new(splits, outcome_of);
            let exit_kind = if tree.leaves() > MAX_EXITS {
                ExitKind::Deep
            } else if tree.linears().next().is_some() {
                ExitKind::Linear
            } else {
                let first_value = values.len();
                for output in 0..tree.width() {
                    values.extend(
                        top.exits.iter().map(|&exit| tree.values_of(exit as usize)[output]),
                    );
                }
                ExitKind::Constant { first_value }
            };
            tops.push((top, exit_kind));
        }
        values.resize(values.len() + 256, 0.0);
        Self { features, tops, values }
    }

    /// Whether any of the first `trees` trees needs the features' values too, since it is very large
    /// or has linear leaves.
    pub(crate) fn needs_values(&self, trees: usize) -> bool {
        self.tops[..trees]
            .iter()
            .any(|(_, exit_kind)| !matches!(exit_kind, ExitKind::Constant { .. }))
    }

    /// The memory that each thread needs.
    pub(crate) fn scratch_bytes(&self) -> usize {
        self.row_sets() * size_of::<RowSet>()
    }

    fn row_sets(&self) -> usize {
        self.features.last().map_or(0, |feature| feature.row_sets.end)
    }
}

fn group_by_feature<'t>(splits: impl Iterator<Item = &'t Split>) -> Vec<TestedFeature> {
    let mut splits = Vec::from_iter(splits.map(|split| (split.feature, split)));
    splits.sort_unstable_by_key(|&(feature, _)| feature);
    let mut features: Vec<TestedFeature> = Vec::new();
    for on_feature in splits.chunk_by(|(a, _), (b, _)| a == b) {
        let tests = FeatureTests::new(on_feature.iter().map(|&(_, split)| split));
        let start = features.last().map_or(0, |previous| previous.row_sets.end);
        let row_sets = start..start + tests.row_sets();
        features.push(TestedFeature { id: on_feature[0].0, tests, row_sets });
    }
    features
}

/// A block of rows for which every test has been evaluated.
///
/// Its methods take the same trees as an `ensemble`, and the `columns` of that ensemble's features.
/// Those may be empty unless the predictor [needs values](BitsetPredictor::needs_values).
pub(crate) struct TestedBlock<'b> {
    predictor: &'b BitsetPredictor,
    rows: usize,
    outcomes: &'b [RowSet],
    boundaries: &'b mut Boundaries,
    simd: Simd,
}

impl TestedBlock<'_> {
    /// Adds one tree to the `margins`, which lie output after output.
    pub(crate) fn add_tree(
        &mut self,
        ensemble: &FlatEnsemble,
        tree: usize,
        columns: &[f64],
        margins: &mut [[f64; BLOCK_ROWS]],
    ) {
        let (top, ExitKind::Constant { first_value }) = &self.predictor.tops[tree] else {
            let leaves = self.leaves(ensemble, tree, columns);
            let block = ColumnBlock { values: columns, stride: BLOCK_ROWS };
            return ensemble.add_leaves(tree, &leaves[..self.rows], block, |row, output, value| {
                margins[output][row] += value;
            });
        };
        prefetch_all(&self.predictor.values[*first_value..][..top.exits.len()]);
        let exits = self.find_exits(top);
        let flat = ensemble.trees()[tree];
        let margins = &mut margins[flat.output as usize..][..flat.width as usize];
        for (output, margins) in margins.iter_mut().enumerate() {
            let values = &self.predictor.values[first_value + output * top.exits.len()..];
            exits.look_up(values, margins, |margin, value| *margin += value);
        }
    }

    /// Each row's leaf in one tree, as an index into the ensemble's nodes.
    pub(crate) fn leaves(
        &mut self,
        ensemble: &FlatEnsemble,
        tree: usize,
        columns: &[f64],
    ) -> [u32; BLOCK_ROWS] {
        let (top, exit_kind) = &self.predictor.tops[tree];
        let root = ensemble.trees()[tree].root;
        let mut nodes = [0; BLOCK_ROWS];
        self.find_exits(top).look_up(&top.exits, &mut nodes, |node, exit| *node = root + exit);
        if *exit_kind == ExitKind::Deep {
            ensemble.finish_walks(tree, &mut nodes, self.rows, columns);
        }
        nodes
    }

    fn find_exits(&mut self, top: &TreeTop) -> ExitIndices {
        self.simd.run(FindExits { top, outcomes: self.outcomes, boundaries: self.boundaries })
    }
}

struct FindExits<'k> {
    top: &'k TreeTop,
    outcomes: &'k [RowSet],
    boundaries: &'k mut Boundaries,
}

impl Kernel for FindExits<'_> {
    type Output = ExitIndices;

    #[inline(always)]
    fn run<V: Lanes>(self) -> ExitIndices {
        self.top.find_exits::<V::U32>(self.outcomes, self.boundaries)
    }
}
