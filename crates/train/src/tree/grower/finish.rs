//! Converts the committed splits of a tree to the model's form: nodes in breadth-first order, thresholds
//! in place of bins, and real numbers in place of fixed point.

use boskage_math::ldexp;
use boskage_model::{self as model, Side, SplitTest, Tree};

use super::builder::TreeBuilder;
use super::node::Nodes;
use super::root::root_output;
use crate::backend::{DeviceTree, GrownTree, NodeId};
use crate::binning::{Bin, Binning};
use crate::fixed_point::{GradientPair, Scale};
use crate::setup::TreeConfig;
use crate::split::{BinTest, NodeStats, Rule};

impl TreeBuilder<'_> {
    pub(super) fn finish(&self, nodes: &Nodes) -> GrownTree {
        let units = Units {
            output: self.root_stats.output,
            root: &nodes[self.root].outputs,
            scales: self.root_stats.outputs.iter().map(|output| output.scale).collect(),
            gain_exponent: self.gain_exponent,
        };
        convert(&self.config.binning, units, self.root.0, |index| {
            let node = &nodes[NodeId(index)];
            let split = node.committed_split();
            FinalNode {
                id: NodeId(index),
                outputs: node.outputs.iter().map(|output| (output.total, output.gain.node_value)),
                split: split.map(|(split, children)| {
                    (&split.rule, split.gain, children.map(|child| child.0))
                }),
            }
        })
    }
}

/// The `trees` have one output each, in order.
pub(crate) fn finish_device_trees(config: &TreeConfig, trees: &[DeviceTree]) -> Vec<GrownTree> {
    let finish = |(output, tree): (usize, &DeviceTree)| {
        let (root, scale) =
            ([root_output(config, &tree.gradients, tree.count)], tree.gradients.scale);
        let units = Units {
            output,
            root: &root,
            scales: vec![scale],
            gain_exponent: scale.gain_exponent(),
        };
        convert(&config.binning, units, 0, |index| {
            let node = &tree.nodes[index];
            FinalNode {
                id: node.id,
                outputs: std::iter::once((node.total, node.value)),
                split: node
                    .split
                    .as_ref()
                    .map(|split| (&split.rule, split.gain, [split.left, split.left + 1])),
            }
        })
    };
    trees.iter().enumerate().map(finish).collect()
}

/// The fixed-point units of a tree. `root` and `scales` have an entry for each of its outputs.
struct Units<'t> {
    output: usize,
    root: &'t [NodeStats],
    scales: Vec<Scale>,
    gain_exponent: i32,
}

struct FinalNode<'t, Outputs> {
    id: NodeId,
    /// The sums and the value of each output.
    outputs: Outputs,
    /// The rule, the gain, and the indices of the children.
    split: Option<(&'t Rule, f64, [usize; 2])>,
}

fn convert<'t, Outputs: Iterator<Item = (GradientPair, f64)>>(
    binning: &Binning,
    units: Units<'_>,
    root: usize,
    node_at: impl Fn(usize) -> FinalNode<'t, Outputs>,
) -> GrownTree {
    let order = breadth_first_order(binning, root, &node_at);
    let value_count = order.len() * units.scales.len();
    let (mut ids, mut sums) = (Vec::with_capacity(order.len()), Vec::with_capacity(value_count));
    let mut tree = Tree {
        output: units.output,
        rate: 1.0,
        nodes: Vec::with_capacity(order.len()),
        values: Vec::with_capacity(value_count),
    };

    let mut next_child = 1;
    for node in order.into_iter().map(node_at) {
        let split = node.split.map(|(rule, gain, _)| {
            let gain = ldexp(gain, -units.gain_exponent).min(f64::MAX);
            next_child += 2;
            model_split(binning, rule, gain, next_child - 2)
        });
        let mut cover = 0.0;
        for (((total, value), scale), at_root) in node.outputs.zip(&units.scales).zip(units.root) {
            tree.values.push(ldexp(value, -scale.value_exponent()));
            sums.push(total);
            cover += total.hessian as f64 * at_root.hessian_factor;
        }
        ids.push(node.id);
        tree.nodes.push(model::Node { cover: cover.min(f64::MAX), split, linear: None });
    }
    let smoothing = units.root.iter().map(|output| output.gain.smoothing).collect();
    GrownTree { tree, nodes: ids, sums, scales: units.scales, smoothing }
}

fn breadth_first_order<'t, Outputs>(
    binning: &Binning,
    root: usize,
    node_at: impl Fn(usize) -> FinalNode<'t, Outputs>,
) -> Vec<usize> {
    let mut order = vec![root];
    let mut visited = 0;
    while let Some(&index) = order.get(visited) {
        if let Some((rule, _, [left, right])) = node_at(index).split {
            let is_mirrored = rare_bin_sent_left(binning, rule).is_some();
            order.extend(if is_mirrored { [right, left] } else { [left, right] });
        }
        visited += 1;
    }
    order
}

/// The bin that the column's rare categories share, if the rule sends it left.
///
/// A model lists the categories that go left, and cannot name the rare ones. So such a split is
/// stored mirrored: the other categories are listed, and the children are swapped.
fn rare_bin_sent_left(binning: &Binning, rule: &Rule) -> Option<Bin> {
    let BinTest::OneOf(left_bins) = &rule.test else { return None };
    let rare_bin = binning.unlisted_bin(binning.column(rule.column));
    rare_bin.filter(|bin| left_bins.last() == Some(bin))
}

/// `left` is the index of the left child in the model's tree.
fn model_split(binning: &Binning, rule: &Rule, gain: f64, left: usize) -> model::Split {
    let column = binning.column(rule.column);
    let mut missing = rule.missing.unwrap_or(Side::Right);
    let test = match (&rule.test, rare_bin_sent_left(binning, rule)) {
        (BinTest::AtMost(bin), _) => SplitTest::AtMost(column.threshold(*bin)),
        (BinTest::OneOf(bins), None) => {
            SplitTest::OneOf(bins.iter().map(|&bin| bin.into()).collect())
        }
        (BinTest::OneOf(bins), Some(rare_bin)) => {
            missing = missing.opposite();
            let other_bins = (0..rare_bin).filter(|bin| bins.binary_search(bin).is_err());
            SplitTest::OneOf(other_bins.map(u32::from).collect())
        }
    };
    model::Split { feature: column.feature, test, missing, gain, left }
}
