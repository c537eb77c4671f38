//! New leaves for a model's trees, from other rows.

use boskage_math::{RandomKey, ldexp};
use boskage_model::{FlatEnsemble, LinearModel, LinearTerm, Model, SplitTest, Tree};
use boskage_runtime::Result;

use super::gradients::{Gradients, SampleGradients};
use crate::backend::moments::{LeafRanges, LinearLeafSpec};
use crate::backend::sampling::Sample;
use crate::backend::{Backend, GrownTree, NodeId, Partition, Root};
use crate::binning::{Bin, Binning, ColumnId};
use crate::fixed_point::{GradientPair, QuantizedOutput, RowCount};
use crate::params::random;
use crate::setup::Problem;
use crate::split::gain::GainParams;
use crate::split::{BinTest, Rule};
use crate::tree::{LeafFitter, at_root, enforce_monotone};

/// Goes through the rounds in order, and fits each tree's leaves at the margins of the new trees
/// before it. A leaf keeps the share `decay` of its old value, or all if it gets no rows.
///
/// The `problem` was made to refit this `model`.
pub fn refit(
    model: &Model,
    decay: f64,
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<Model> {
    let mut gradients = Gradients::new(problem)?;
    let mut refitted = Model { calibration: None, ..model.clone() };
    let key = RandomKey::new(problem.settings.random_state).child(random::RANKING);
    for (round, trees) in
        refitted.trees.chunks_mut(model.trees_per_round).enumerate().filter(|_| decay < 1.0)
    {
        gradients.precompute(problem, backend, key.child(round as u64))?;
        let SampleGradients { count, outputs: rounded } =
            gradients.compute(problem, backend, &Sample::All)?;
        for tree in &mut *trees {
            let nodes = follow(tree, &problem.data.binning, backend)?;
            let outputs = &rounded[tree.output..][..tree.width()];
            let mut grown_trees = [grown(tree, nodes, (count, outputs), problem, backend)?];
            LeafFitter::new(problem).fit(&mut grown_trees, tree.rate, backend)?;
            blend(tree, &grown_trees[0], decay);
            enforce_monotone(tree, &problem.trees.monotone_constraints);
        }
        backend.add_trees(0, &FlatEnsemble::new(trees))?;
    }
    Ok(refitted)
}

/// Sends the rows down a tree, level by level. Returns the back end's number for each node.
fn follow(tree: &Tree, binning: &Binning, backend: &mut dyn Backend) -> Result<Vec<NodeId>> {
    backend.begin_trees(&[Root { output: tree.output, columns: None }])?;
    let depths = tree.depths();
    let splits = tree.nodes.iter().enumerate().filter_map(|(index, node)| {
        let split = node.split.as_ref()?;
        let column = ColumnId(
            binning.columns.partition_point(|column| column.feature < split.feature) as u32,
        );
        let test = match &split.test {
            SplitTest::AtMost(threshold) => BinTest::AtMost(binning.column(column).bin(*threshold)),
            SplitTest::OneOf(codes) => {
                BinTest::OneOf(codes.iter().map(|&code| code as Bin).collect())
            }
        };
        let (rule, children) = (
            Rule { column, test, missing: Some(split.missing) },
            [0, 1].map(|side| NodeId(split.left + side)),
        );
        Some(Partition { node: NodeId(index), children, rule, left_rows: None })
    });
    for level in Vec::from_iter(splits).chunk_by(|a, b| depths[a.node.0] == depths[b.node.0]) {
        backend.partition(level)?;
    }
    Ok((0..tree.nodes.len()).map(NodeId).collect())
}

/// The tree as the grower would have left it, with Newton's steps for the new rows.
fn grown(
    shape: &Tree,
    nodes: Vec<NodeId>,
    (count, rounded): (RowCount, &[QuantizedOutput]),
    problem: &Problem<'_>,
    backend: &mut dyn Backend,
) -> Result<GrownTree> {
    let outputs = Vec::from_iter(rounded.iter().map(|it| at_root(&problem.trees, it, count)));
    let mut grown = GrownTree {
        tree: Tree { rate: 1.0, ..shape.clone() },
        nodes,
        sums: vec![GradientPair::default(); shape.values.len()],
        scales: rounded.iter().map(|it| it.scale).collect(),
        smoothing: outputs.iter().map(|it| it.gain.smoothing).collect(),
    };
    grown.tree.nodes.iter_mut().for_each(|node| node.linear = None);

    let leaves = Vec::from_iter(grown.leaves());
    let linear_leaves = Vec::from_iter(leaves.iter().map(|it| LinearLeafSpec {
        node: it.node,
        output: it.output,
        features: Vec::new(),
    }));
    let ranges_by_leaf = LeafRanges::merge_all(
        &linear_leaves,
        problem.context.collective().share(backend.leaf_ranges(&linear_leaves)?)?,
    );
    leaves
        .iter()
        .zip(ranges_by_leaf)
        .for_each(|(leaf, leaf_ranges)| grown.sums[leaf.value_index] = leaf_ranges.sums);
    let families = grown.parent_child_indices();
    families.iter().rev().for_each(|&(parent, [left, right])| {
        grown.sums[parent] = grown.sums[left] + grown.sums[right]
    });

    let mut steps = vec![0.0; shape.values.len()];
    steps.iter_mut().zip(&outputs).for_each(|(step, output)| *step = output.gain.node_value);
    for (parent, children) in families {
        let gain = GainParams { node_value: steps[parent], ..outputs[parent % outputs.len()].gain };
        for child in children {
            steps[child] = if grown.sums[child].hessian > 0 {
                gain.leaf_value(grown.sums[child].to_real())
            } else {
                steps[parent]
            };
        }
    }
    let unscaled = steps
        .iter()
        .zip(grown.scales.iter().cycle())
        .map(|(&step, scale)| ldexp(step, -scale.value_exponent()));
    grown.tree.values = unscaled.collect();
    Ok(grown)
}

fn blend(tree: &mut Tree, new: &GrownTree, decay: f64) {
    let width = tree.width();
    for (index, node) in
        tree.nodes.iter_mut().enumerate().filter(|(index, _)| new.sums[index * width].hessian > 0)
    {
        let as_linear = |linear: Option<&LinearModel>, intercept| {
            linear.cloned().unwrap_or(LinearModel { intercept, terms: Vec::new() })
        };
        let old_linear = as_linear(node.linear.as_deref(), tree.values[index * width]);
        let new_linear =
            as_linear(new.tree.nodes[index].linear.as_deref(), new.tree.values[index * width]);
        node.linear = Some(Box::new(blend_linear(old_linear, new_linear, decay)))
            .filter(|it| !it.terms.is_empty());
        for at in index * width..(index + 1) * width {
            tree.values[at] = decay * tree.values[at] + (1.0 - decay) * new.tree.values[at];
        }
    }
}

/// A feature that both have gets one term, whose ends and centre lean towards the steeper one's. So
/// far out it adds what the two would have added together or, if they disagree, no more than one.
fn blend_linear(old: LinearModel, mut new: LinearModel, decay: f64) -> LinearModel {
    new.intercept = decay * old.intercept + (1.0 - decay) * new.intercept;
    new.terms.iter_mut().for_each(|term| term.slope *= 1.0 - decay);
    for old in old.terms.into_iter().filter(|_| decay > 0.0) {
        let old = LinearTerm { slope: decay * old.slope, ..old };
        match new.terms.binary_search_by_key(&old.feature, |term| term.feature) {
            Err(place) => new.terms.insert(place, old),
            Ok(place) => {
                let term = &mut new.terms[place];
                let share = (old.slope / (old.slope + term.slope)).clamp(0.0, 1.0);
                let mix = |old: f64, new: f64| old * share + new * (1.0 - share);
                let centre = mix(old.centre, term.centre);
                new.intercept +=
                    old.slope * (centre - old.centre) + term.slope * (centre - term.centre);
                let (lower, upper) = (mix(old.lower, term.lower), mix(old.upper, term.upper));
                *term = LinearTerm { slope: old.slope + term.slope, centre, lower, upper, ..old };
            }
        }
    }
    new
}
