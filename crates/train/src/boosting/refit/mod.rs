//! Refitting: a model keeps its splits, and gets new leaf values from other rows. LightGBM calls this
//! `refit`, and XGBoost the `refresh` updater.
//!
//! The rounds are replayed in order. Each takes the gradients at the margins of the refitted rounds
//! before it, sends the rows down its trees, and fits their leaves just as training would.

mod blend;

use boskage_math::{RandomKey, ldexp};
use boskage_model::{FlatEnsemble, Model, Split, SplitTest, Tree};
use boskage_runtime::Result;

use super::gradients::{Gradients, SampleGradients};
use crate::backend::moments::{LeafRanges, LinearLeafSpec};
use crate::backend::sampling::Sample;
use crate::backend::{Backend, GrownTree, Leaf, NodeId, Partition, Root};
use crate::binning::{Bin, Binning, ColumnId};
use crate::fixed_point::GradientPair;
use crate::params::random;
use crate::setup::Problem;
use crate::split::gain::GainParams;
use crate::split::{BinTest, Rule};
use crate::tree::{LeafFitter, enforce_monotone, root_output};

/// Each leaf becomes `decay × old value + (1 - decay) × new value`. A leaf that gets no rows keeps its
/// old value. The `problem` must have been set up to [refit](crate::Start::Refit) this `model`.
pub fn refit(
    model: &Model,
    decay: f64,
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<Model> {
    let mut gradients = Gradients::new(problem);
    let mut refitted = Model { calibration: None, ..model.clone() };
    if decay >= 1.0 {
        return Ok(refitted);
    }
    let key = RandomKey::new(problem.settings.random_state).child(random::RANKING);
    for (round, trees) in refitted.trees.chunks_mut(model.trees_per_round).enumerate() {
        backend.precompute_gradients(key.child(round as u64))?;
        let all_rows = gradients.compute(problem, backend, &Sample::All)?;
        for tree in &mut *trees {
            let mut regrown = [regrow(tree, &all_rows, problem, backend)?];
            LeafFitter::new(problem).fit(&mut regrown, tree.rate, backend)?;
            blend::blend(tree, &regrown[0], decay);
            enforce_monotone(tree, &problem.trees.monotone_constraints);
        }
        backend.add_trees(0, &FlatEnsemble::new(trees))?;
    }
    Ok(refitted)
}

/// What the grower would return if it chose the splits of `tree` for the new rows.
fn regrow(
    tree: &Tree,
    gradients: &SampleGradients,
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<GrownTree> {
    partition_rows(tree, &problem.data.binning, backend)?;

    let outputs = &gradients.outputs[tree.output..][..tree.width()];
    let root_gain = |output| root_output(&problem.trees, output, gradients.count).gain;
    let root_gains = Vec::from_iter(outputs.iter().map(root_gain));
    let mut grown = GrownTree {
        tree: Tree { rate: 1.0, ..tree.clone() },
        nodes: (0..tree.nodes.len()).map(NodeId).collect(),
        sums: vec![GradientPair::default(); tree.values.len()],
        scales: outputs.iter().map(|output| output.scale).collect(),
        smoothing: root_gains.iter().map(|gain| gain.smoothing).collect(),
    };
    grown.tree.nodes.iter_mut().for_each(|node| node.linear = None);
    sum_gradients(&mut grown, problem, backend)?;
    grown.tree.values = newton_steps(&grown, &root_gains);
    Ok(grown)
}

/// Sends the rows down a tree, level by level. Each node's [`NodeId`] is then its index in the tree.
fn partition_rows(tree: &Tree, binning: &Binning, backend: &mut dyn Backend) -> Result<()> {
    backend.begin_trees(&[Root { output: tree.output, columns: None }])?;
    let mut partitions = Vec::new();
    for (index, node) in tree.nodes.iter().enumerate() {
        if let Some(split) = &node.split {
            partitions.push(Partition {
                node: NodeId(index),
                children: [NodeId(split.left), NodeId(split.left + 1)],
                rule: rule_on_bins(split, binning),
                left_rows: None,
            });
        }
    }
    let depths = tree.depths();
    for level in partitions.chunk_by(|a, b| depths[a.node.0] == depths[b.node.0]) {
        backend.partition(level)?;
    }
    Ok(())
}

/// The rule is exact, because a refit bins each feature at the model's own thresholds.
fn rule_on_bins(split: &Split, binning: &Binning) -> Rule {
    let index = binning.columns.partition_point(|column| column.feature < split.feature);
    let column = ColumnId(index as u32);
    let test = match &split.test {
        SplitTest::AtMost(threshold) => BinTest::AtMost(binning.column(column).bin(*threshold)),
        SplitTest::OneOf(codes) => BinTest::OneOf(codes.iter().map(|&code| code as Bin).collect()),
    };
    Rule { column, test, missing: Some(split.missing) }
}

/// Fills in the gradient sums of every node, over all shards.
fn sum_gradients(
    grown: &mut GrownTree,
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<()> {
    // For a linear leaf with no features, a back end returns just the gradient sums.
    let leaves = Vec::from_iter(grown.leaves());
    let spec = |&Leaf { node, output, .. }| LinearLeafSpec { node, output, features: Vec::new() };
    let specs = Vec::from_iter(leaves.iter().map(spec));
    let ranges_by_shard = problem.context.collective().share(backend.leaf_ranges(&specs)?)?;
    for (leaf, ranges) in leaves.iter().zip(LeafRanges::merge_all(&specs, ranges_by_shard)) {
        grown.sums[leaf.value_index] = ranges.sums;
    }
    for (parent, [left, right]) in grown.parent_child_indices().into_iter().rev() {
        grown.sums[parent] = grown.sums[left] + grown.sums[right];
    }
    Ok(())
}

/// The Newton step of each node and output. A node without rows takes its parent's.
fn newton_steps(grown: &GrownTree, root_gains: &[GainParams]) -> Vec<f64> {
    let width = root_gains.len();
    let mut steps = Vec::from_iter(root_gains.iter().map(|gain| gain.node_value));
    steps.resize(grown.sums.len(), 0.0);
    for (parent, children) in grown.parent_child_indices() {
        let gain = GainParams { node_value: steps[parent], ..root_gains[parent % width] };
        for child in children {
            let sums = grown.sums[child];
            steps[child] =
                if sums.hessian > 0 { gain.leaf_value(sums.to_real()) } else { steps[parent] };
        }
    }
    for (step, scale) in steps.iter_mut().zip(grown.scales.iter().cycle()) {
        *step = ldexp(*step, -scale.value_exponent());
    }
    steps
}
