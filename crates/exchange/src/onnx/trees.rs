//! Trees as one `TreeEnsembleRegressor`.
//!
//! That operator cannot test for a set, so a categorical split becomes a chain of equality tests, which
//! all lead to the same child.

use std::ops::Range;

use boskage_data::ColumnKind;
use boskage_model::{Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, ensure};

use super::graph::Graph;
use super::inputs::Inputs;
use super::proto::{AttributeProto, DataType};

/// What `trees` with constant leaves add to each of the `outputs`.
pub(super) fn sum_by_output(
    graph: &mut Graph,
    inputs: &Inputs<'_>,
    trees: &[Tree],
    outputs: usize,
) -> Result<String> {
    let max_magnitude =
        |tree: &Tree| tree.values.iter().fold(0.0, |max, value| value.abs().max(max));
    ensure!(
        trees.iter().map(max_magnitude).sum::<f64>() <= f32::MAX.into(),
        Data,
        "its trees may add up to more than float32 holds; scale the labels down"
    );
    let mut ensemble = Ensemble::default();
    for tree in trees {
        ensemble.push(tree, inputs, |leaf| (tree.output, tree.values_of(leaf).to_vec()));
    }
    let sums = ensemble.apply(graph, inputs, outputs);
    Ok(graph.cast(&sums, DataType::Double))
}

/// For each tree, the leaf that a row reaches, as an index into all the trees' nodes together.
pub(super) fn leaf_indices(
    graph: &mut Graph,
    inputs: &Inputs<'_>,
    trees: &[Tree],
) -> Result<String> {
    let (mut ensemble, mut roots, mut count) = (Ensemble::default(), Vec::new(), 0);
    for (index, tree) in trees.iter().enumerate() {
        ensure!(
            tree.nodes.len() <= 1 << f32::MANTISSA_DIGITS,
            Data,
            "tree {index} has more nodes than float32 can index; train smaller trees"
        );
        ensemble.push(tree, inputs, |leaf| (index, vec![leaf as f64]));
        roots.push(count);
        count += tree.nodes.len() as i64;
    }
    let leaves = ensemble.apply(graph, inputs, trees.len());
    let (leaves, roots) = (graph.cast(&leaves, DataType::Int64), graph.constant(&roots[..]));
    Ok(graph.apply("Add", [&leaves, &roots]))
}

#[derive(Default)]
struct Ensemble {
    nodes: Vec<Node>,
    weights: Vec<Weight>,
    trees: usize,
}

/// One entry of each of the operator's `nodes_*` attributes.
#[derive(Clone, Copy, Default)]
struct Node {
    tree: usize,
    id: usize,
    mode: &'static str,
    column: usize,
    value: f64,
    if_true: usize,
    if_false: usize,
    is_true_if_missing: bool,
}

/// One entry of each of its `target_*` attributes.
struct Weight {
    tree: usize,
    node: usize,
    target: usize,
    value: f64,
}

impl Ensemble {
    /// `leaf_output` gives the first target that a leaf adds to, and a value for each target from there.
    fn push(
        &mut self,
        tree: &Tree,
        inputs: &Inputs<'_>,
        leaf_output: impl Fn(usize) -> (usize, Vec<f64>),
    ) {
        // A chain is the values that a split tests for, and the side that a match goes to.
        let chain = |split: &Split| match (&split.test, inputs.kinds.get(split.feature)) {
            (SplitTest::OneOf(_), Some(ColumnKind::Category(levels))) => {
                shorter_chain(split, levels.len())
            }
            (&SplitTest::AtMost(threshold), _) => (Side::Left, vec![threshold]),
            (SplitTest::OneOf(_), _) => unreachable!("a model is checked when it is loaded"),
        };
        let chains = Vec::from_iter(tree.nodes.iter().map(|node| node.split.as_ref().map(chain)));
        // The operator's node ids for each of our nodes.
        let ids: Vec<Range<usize>> = Vec::from_iter(chains.iter().scan(0, |next, chain| {
            let first = *next;
            *next += chain.as_ref().map_or(1, |(_, values)| values.len());
            Some(first..*next)
        }));
        for (index, (node, chain)) in tree.nodes.iter().zip(chains).enumerate() {
            let leaf =
                Node { tree: self.trees, id: ids[index].start, mode: "LEAF", ..Node::default() };
            let Some((split, (side, values))) = node.split.as_ref().zip(chain) else {
                let (first, values) = leaf_output(index);
                let weight =
                    |(target, value)| Weight { tree: leaf.tree, node: leaf.id, target, value };
                self.weights.extend((first..).zip(values).map(weight));
                self.nodes.push(leaf);
                continue;
            };
            let [if_true, otherwise] =
                [side, side.opposite()].map(|side| ids[split.left + side as usize].start);
            let is_threshold = matches!(split.test, SplitTest::AtMost(_));
            self.nodes.extend(ids[index].clone().zip(values).map(|(id, value)| Node {
                id,
                mode: if is_threshold { "BRANCH_LEQ" } else { "BRANCH_EQ" },
                column: inputs.columns[split.feature],
                value,
                if_true,
                if_false: if id + 1 < ids[index].end { id + 1 } else { otherwise },
                is_true_if_missing: is_threshold && split.missing == Side::Left,
                ..leaf
            }));
        }
        self.trees += 1;
    }

    fn apply(&self, graph: &mut Graph, inputs: &Inputs<'_>, targets: usize) -> String {
        let (nodes, weights) = (&self.nodes, &self.weights);
        let of_nodes = |name, field: fn(&Node) -> usize| {
            AttributeProto::integers(name, nodes.iter().map(field))
        };
        let of_weights = |name, field: fn(&Weight) -> usize| {
            AttributeProto::integers(name, weights.iter().map(field))
        };
        let attributes = [
            AttributeProto::integer("n_targets", targets as i64),
            of_nodes("nodes_treeids", |node| node.tree),
            of_nodes("nodes_nodeids", |node| node.id),
            AttributeProto::strings("nodes_modes", nodes.iter().map(|node| node.mode)),
            of_nodes("nodes_featureids", |node| node.column),
            AttributeProto::tensor(
                "nodes_values_as_tensor",
                &Vec::from_iter(nodes.iter().map(|node| node.value))[..],
            ),
            of_nodes("nodes_truenodeids", |node| node.if_true),
            of_nodes("nodes_falsenodeids", |node| node.if_false),
            of_nodes("nodes_missing_value_tracks_true", |node| node.is_true_if_missing.into()),
            of_weights("target_treeids", |weight| weight.tree),
            of_weights("target_nodeids", |weight| weight.node),
            of_weights("target_ids", |weight| weight.target),
            AttributeProto::tensor(
                "target_weights_as_tensor",
                &Vec::from_iter(weights.iter().map(|weight| weight.value))[..],
            ),
        ];
        graph.apply_with("TreeEnsembleRegressor", [&inputs.matrix[..]], attributes)
    }
}

/// The side of a categorical split that fewer codes go to, and those codes. The right side is never
/// empty, since the code for unknown categories goes there.
fn shorter_chain(split: &Split, levels: usize) -> (Side, Vec<f64>) {
    let side = |code: usize| if code == levels { split.missing } else { split.side(code as f64) };
    let going = |to| {
        Vec::from_iter((0..levels + 2).filter(|&code| side(code) == to).map(|code| code as f64))
    };
    match (going(Side::Left), going(Side::Right)) {
        (left, right) if (1..right.len()).contains(&left.len()) => (Side::Left, left),
        (_, right) => (Side::Right, right),
    }
}
