//! The intermediate method for monotone constraints (Auguste, Malory and Smirnov 2020).
//!
//! Two leaves must be in order if one constrained column alone can move a row from one to the other. So a new
//! leaf bounds only those leaves, and by its own value. The basic method bounds whole subtrees, by a midpoint.

use boskage_model::Side;

use super::node::{Node, Nodes, State};
use crate::backend::NodeId;
use crate::binning::Bin;
use crate::split::{BinTest, Rule, SplitConfig};

/// Bounds the other leaves by a `new` one. Returns those whose waiting splits would break their new bounds.
pub(super) fn tighten(nodes: &mut Nodes, new: NodeId, config: &SplitConfig) -> Vec<NodeId> {
    let mut outdated = Vec::new();
    for (leaf, is_above) in leaves_in_order_with(nodes, &nodes[new], config) {
        let before = child_values(&nodes[leaf]);
        for output in 0..nodes[leaf].outputs.len() {
            let value = nodes[new].outputs[output].gain.node_value;
            let gain = &mut nodes[leaf].outputs[output].gain;
            if is_above {
                gain.lower = gain.lower.max(value);
            } else {
                gain.upper = gain.upper.min(value);
            }
        }
        outdated.extend((child_values(&nodes[leaf]) != before).then_some(leaf));
    }
    outdated
}

/// Each comes with whether it must stay above `leaf`, rather than below.
fn leaves_in_order_with(nodes: &Nodes, leaf: &Node, config: &SplitConfig) -> Vec<(NodeId, bool)> {
    let mut found = Vec::new();
    for (ordering, children, own_side) in nodes.path(leaf) {
        let direction = config.monotone_directions[ordering.column.index()];
        if direction == 0.0 {
            continue;
        }
        let is_above = (direction > 0.0) == (own_side == Side::Left);
        let mut pending = vec![children[own_side.opposite() as usize]];
        while let Some(id) = pending.pop() {
            let State::Split { split, children } = &nodes[id].state else {
                found.push((id, is_above));
                continue;
            };
            let sides = [Side::Left, Side::Right].into_iter().filter(|&side| {
                split.rule.column == ordering.column || may_send(&split.rule, side, leaf, nodes)
            });
            pending.extend(sides.map(|side| children[side as usize]));
        }
    }
    found
}

/// False only if the `rule` would send no row that can reach `leaf` to this `side`.
fn may_send(rule: &Rule, side: Side, leaf: &Node, nodes: &Nodes) -> bool {
    let splits = nodes.path(leaf).map(|(rule, _, side)| (rule, side)).chain([(rule, side)]);
    // The bins that take all those turns, and whether missing values do.
    let (mut bins, mut has_missing) = (0..usize::from(Bin::MAX), true);
    for (other, side) in splits.filter(|(other, _)| other.column == rule.column) {
        let BinTest::AtMost(last) = other.test else { return true };
        match side {
            Side::Left => bins.end = bins.end.min(usize::from(last) + 1),
            Side::Right => bins.start = bins.start.max(usize::from(last) + 1),
        }
        has_missing &= other.missing == Some(side);
    }
    has_missing || !bins.is_empty()
}

/// What the children of a leaf's waiting split would be, for each output.
fn child_values(leaf: &Node) -> Vec<[f64; 2]> {
    let outputs =
        leaf.best_split().into_iter().flat_map(|split| leaf.outputs.iter().zip(&split.left));
    outputs
        .map(|(output, &left)| {
            [left, output.total - left].map(|sums| output.gain.leaf_value(sums.to_real()))
        })
        .collect()
}
