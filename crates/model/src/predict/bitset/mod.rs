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
//!    for each split. An exit is a leaf, unless the tree is large.
//! 3. Each row adds the value of its exit, or walks on from there through the [`TreeBottom`].

mod block_reader;
mod exit_indices;
mod feature_tests;
mod full_subtrees;
mod rank_search;
mod row_set;
mod tested_block;
mod tree_bottom;
mod tree_cut;
mod tree_top;

use std::ops::Range;

pub(crate) use self::block_reader::Scratch;
use self::exit_indices::BYTE_EXITS;
use self::feature_tests::FeatureTests;
use self::rank_search::RankSearch;
pub(crate) use self::row_set::BLOCK_ROWS;
use self::row_set::RowSet;
pub(crate) use self::tested_block::TestedBlock;
use self::tree_bottom::TreeBottom;
use self::tree_cut::cut_trees;
use self::tree_top::{MAX_EXITS, TreeTop};
use crate::{FeatureId, Output, RankSlot, RankedEnsemble, Split, Tree};

pub(crate) struct BitsetPredictor {
    /// The features that any tree's top or bottom tests, in increasing order.
    features: Vec<TestedFeature>,
    trees: Vec<BitsetTree>,
    /// The trees' numbers, sorted by output where that leaves each margin's own in their order.
    order: Vec<usize>,
    /// The values of constant exits. The list is padded so that any byte is a valid index into any
    /// tree's part of it.
    values: Vec<f64>,
    /// The trees that have a bottom, and a search for each of its slots.
    ranked: Option<RankedEnsemble>,
    rank_searches: Vec<RankSearch>,
}

struct TestedFeature {
    id: FeatureId,
    tests: FeatureTests,
    /// Its part of a block's row sets.
    row_sets: Range<usize>,
    /// Its slots in the ranked trees.
    rank_slots: Range<usize>,
}

struct BitsetTree {
    top: TreeTop,
    exit_kind: ExitKind,
    outputs: Range<usize>,
}

/// What the exits of a tree's top are.
enum ExitKind {
    /// Constant leaves. Their values start at `first_value`: one for each exit, output after output.
    Constant { first_value: usize },
    /// Leaves, of which some are linear.
    Linear,
    /// Some are splits, below which rows are walked on their ranks.
    Ranked(TreeBottom),
    /// Some are splits, below which rows are walked on their values.
    Deep,
}

impl BitsetPredictor {
    pub(crate) fn new(trees: &[Tree]) -> Self {
        let (cuts, ranked) = cut_trees(trees);
        let rank_slots = ranked.as_ref().map_or(&[][..], RankedEnsemble::slots);
        let top_splits = cuts.iter().flat_map(|cut| &cut.top).map(|&(_, split)| split);
        let features = group_by_feature(top_splits, rank_slots);
        let outcome_of = |split: &Split| {
            let feature = &features[features.partition_point(|other| other.id < split.feature)];
            feature.row_sets.start + feature.tests.outcome_of(split)
        };
        let (mut bitset_trees, mut values) = (Vec::new(), Vec::new());
        for (number, (tree, cut)) in trees.iter().zip(&cuts).enumerate() {
            let top = TreeTop::new(&cut.top, outcome_of);
            let exit_kind = if let Some(ranked) = ranked.as_ref().filter(|_| cut.ranked_steps > 0) {
                let index =
                    ranked.trees().partition_point(|other| (other.number as usize) < number);
                ExitKind::Ranked(TreeBottom::new(ranked, index, tree, &top.exits, cut.ranked_steps))
            } else if tree.leaves() > MAX_EXITS {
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
            let outputs = tree.output..tree.output + tree.width();
            bitset_trees.push(BitsetTree { top, exit_kind, outputs });
        }
        values.resize(values.len() + BYTE_EXITS, 0.0);

        let mut order = Vec::from_iter(0..trees.len());
        if trees.iter().all(|tree| tree.width() == 1) {
            order.sort_by_key(|&number| trees[number].output);
        }
        let rank_searches = rank_slots.iter().map(RankSearch::new).collect();
        Self { features, trees: bitset_trees, order, values, ranked, rank_searches }
    }

    /// Whether any of the first `trees` trees needs the features' values too, to give this `output`.
    pub(crate) fn needs_values(&self, trees: usize, output: Output) -> bool {
        self.trees[..trees].iter().any(|tree| match tree.exit_kind {
            ExitKind::Constant { .. } => false,
            ExitKind::Linear => output != Output::Leaf,
            ExitKind::Ranked(_) => output == Output::Leaf,
            ExitKind::Deep => true,
        })
    }

    /// The memory that each thread needs.
    pub(crate) fn scratch_bytes(&self) -> usize {
        self.row_sets() * size_of::<RowSet>() + 3 * self.rank_searches.len() * BLOCK_ROWS
    }

    fn row_sets(&self) -> usize {
        self.features.last().map_or(0, |feature| feature.row_sets.end)
    }
}

fn group_by_feature<'t>(
    splits: impl Iterator<Item = &'t Split>,
    rank_slots: &[RankSlot],
) -> Vec<TestedFeature> {
    let mut uses = Vec::from_iter(splits.map(|split| (split.feature, Some(split))));
    uses.extend(rank_slots.iter().map(|slot| (slot.feature, None)));
    uses.sort_unstable_by_key(|&(feature, _)| feature);
    let slots_before = |feature| rank_slots.partition_point(|slot| slot.feature < feature);
    let mut features: Vec<TestedFeature> = Vec::new();
    for of_feature in uses.chunk_by(|(a, _), (b, _)| a == b) {
        let id = of_feature[0].0;
        let tests = FeatureTests::new(of_feature.iter().filter_map(|&(_, split)| split));
        let start = features.last().map_or(0, |previous| previous.row_sets.end);
        let row_sets = start..start + tests.row_sets();
        let rank_slots = slots_before(id)..slots_before(id + 1);
        features.push(TestedFeature { id, tests, row_sets, rank_slots });
    }
    features
}
