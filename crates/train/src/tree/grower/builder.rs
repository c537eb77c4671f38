//! The decisions about one growing tree: which nodes may be split, which splits gain enough, and what
//! the children inherit. All sums, gains and values are in the tree's fixed-point units.

use boskage_math::ldexp;
use boskage_model::Side;

use super::column_sampler::ColumnSampler;
use super::node::{AcceptedSplit, Node, State};
use super::queue::SplitQueue;
use super::root::{RootStats, root_output};
use crate::backend::{NodeId, Root};
use crate::fixed_point::{GradientPair, GradientStats, QuantizedOutput};
use crate::setup::TreeConfig;
use crate::split::gain::GainParams;
use crate::split::{BinTest, Candidate, NodeStats, PerOutput, Rule, SplitRequest};
use crate::tree::formulas::{Bounds, DefaultDirection, EXTRA_TREES_STREAM, accepted_gain};

pub(super) struct TreeBuilder<'a> {
    pub config: &'a TreeConfig,
    pub root_stats: &'a RootStats<'a>,
    pub root: NodeId,
    pub queue: SplitQueue,
    /// Gains are held as `true gain × 2^gain_exponent`. Each output has its own fixed-point scale, and
    /// this is the coarsest of them.
    pub gain_exponent: i32,
    column_sampler: ColumnSampler<'a>,
}

impl<'a> TreeBuilder<'a> {
    pub(super) fn new(config: &'a TreeConfig, root_stats: &'a RootStats<'a>, root: NodeId) -> Self {
        let gain_exponents = root_stats.outputs.iter().map(|output| output.scale.gain_exponent());
        Self {
            config,
            root_stats,
            root,
            queue: SplitQueue::new(&config.settings, root),
            gain_exponent: gain_exponents.min().unwrap_or(0),
            column_sampler: ColumnSampler::new(config, root_stats.key),
        }
    }

    pub(super) fn backend_root(&self) -> Root {
        Root { output: self.root_stats.output, columns: self.column_sampler.for_tree() }
    }

    pub(super) fn root_node(&self, tree: usize) -> Node {
        let output = |quantized: &QuantizedOutput| NodeStats {
            score_factor: ldexp(
                1.0,
                (self.gain_exponent - quantized.scale.gain_exponent()).max(-1000),
            ),
            ..root_output(self.config, quantized, self.root_stats.count)
        };
        Node {
            tree,
            depth: 0,
            key: self.root_stats.key,
            outputs: self.root_stats.outputs.iter().map(output).collect(),
            rows: self.root_stats.count.rows,
            interaction_groups: None,
            state: State::Leaf,
            is_committed: false,
        }
    }

    pub(super) fn may_split_at_depth(&self, depth: usize) -> bool {
        let max_depth = self.config.settings.max_depth;
        max_depth == 0 || depth < max_depth
    }

    /// Whether the node is shallow enough, and large enough for two children.
    pub(super) fn may_split(&self, node: &Node) -> bool {
        let has_hessian_for_two =
            |output: &NodeStats| output.total.hessian as f64 >= 2.0 * output.gain.min_hessian;
        self.may_split_at_depth(node.depth)
            && node.rows >= 2 * self.config.split_config.min_rows
            && node.outputs.iter().all(has_hessian_for_two)
            && !self.config.binning.columns.is_empty()
    }

    pub(super) fn split_request(&mut self, node: &Node) -> SplitRequest {
        let is_random = self.config.settings.extra_trees;
        SplitRequest {
            outputs: node.outputs.clone(),
            rows: node.rows,
            columns: self.column_sampler.for_node(node),
            extra_trees_key: is_random.then(|| node.key.child(EXTRA_TREES_STREAM)),
        }
    }

    /// Accepts the best split of a node if `gain = children's score - node's score` is at least
    /// `min_split_gain`.
    pub(super) fn accept_split(&self, node: &Node, candidate: Candidate) -> Option<AcceptedSplit> {
        let Candidate { score, mut rule, left } = candidate;
        let mut node_score = 0.0;
        for NodeStats { total, gain, score_factor, .. } in &node.outputs {
            node_score += gain.leaf_score(total.to_real(), gain.node_value) * score_factor;
        }
        let min_gain = ldexp(self.config.settings.min_split_gain, self.gain_exponent);
        let gain = accepted_gain(score, node_score, min_gain);
        if gain == 0.0 {
            return None;
        }
        if rule.missing.is_none() {
            rule.missing = Some(self.default_direction(node, &rule, &left));
        }
        Some(AcceptedSplit { gain, rule, left })
    }

    /// Where missing values go at a split whose training rows had none.
    fn default_direction(&self, node: &Node, rule: &Rule, left: &[GradientPair]) -> Side {
        let column = self.config.binning.column(rule.column);
        let goes_left = match DefaultDirection::new(&self.config.settings, column) {
            DefaultDirection::HeavierChild => is_left_heavier(&node.outputs, left),
            DefaultDirection::WithBin(bin) => {
                matches!(rule.test, BinTest::AtMost(last) if bin <= last)
            }
            DefaultDirection::Right => false,
        };
        if goes_left { Side::Left } else { Side::Right }
    }

    /// How many rows go left, if every row has the same hessian, so that a hessian sum counts rows.
    pub(super) fn known_left_rows(&self, split: &AcceptedSplit) -> Option<u64> {
        let GradientStats { smallest_hessian, totals, .. } = self.root_stats.outputs[0].stats;
        let total_if_equal = smallest_hessian.checked_mul(self.root_stats.count.rows as i64);
        (total_if_equal == Some(totals.hessian))
            .then(|| (split.left[0].hessian / smallest_hessian) as u64)
    }

    /// The left and right children of a split. Their row counts are set after the partition.
    pub(super) fn children(&self, parent: &Node, split: &AcceptedSplit) -> [Node; 2] {
        let column = split.rule.column;
        let mut children = [Side::Left, Side::Right].map(|side| Node {
            tree: parent.tree,
            depth: parent.depth + 1,
            key: parent.key.child(side as u64),
            outputs: PerOutput::new(),
            rows: 0,
            interaction_groups: self.column_sampler.groups_after_split(parent, column),
            state: State::Leaf,
            is_committed: false,
        });
        let direction = self.config.split_config.monotone_directions[column.index()];
        for (output, &left_sum) in parent.outputs.iter().zip(&split.left) {
            let totals = [left_sum, output.total - left_sum];
            let values = totals.map(|total| output.gain.leaf_value(total.to_real()));
            let GainParams { lower, upper, .. } = output.gain;
            let bounds = Bounds { lower, upper }.of_children(values, direction);
            for (side, Bounds { lower, upper }) in bounds.into_iter().enumerate() {
                let gain = GainParams { node_value: values[side], lower, upper, ..output.gain };
                children[side].outputs.push(NodeStats { total: totals[side], gain, ..*output });
            }
        }
        children
    }
}

/// Whether the left child has the larger hessian sum, averaged over the outputs.
fn is_left_heavier(outputs: &[NodeStats], left: &[GradientPair]) -> bool {
    let mut left_minus_right = 0.0;
    for (output, left) in outputs.iter().zip(left) {
        let right = output.total - *left;
        left_minus_right += (left.hessian - right.hessian) as f64 * output.hessian_factor;
    }
    left_minus_right > 0.0
}
