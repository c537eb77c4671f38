//! The decisions about one growing tree: which nodes may be split, which splits gain enough, and what
//! the children inherit. All sums, gains and values are in the tree's fixed-point units.

use std::sync::Arc;

use boskage_math::ldexp;
use boskage_model::Side;

use super::column_sampler::ColumnSampler;
use super::node::{AcceptedSplit, Node, Nodes, State};
use super::queue::SplitQueue;
use super::root::{RootStats, root_output};
use crate::backend::{NodeId, Root};
use crate::binning::{ColumnId, ColumnSet};
use crate::fixed_point::{GradientPair, GradientStats, QuantizedOutput};
use crate::setup::TreeConfig;
use crate::split::gain::GainParams;
use crate::split::penalties::{FeatureUsage, ScorePenalty};
use crate::split::{BinTest, Candidate, NodeStats, PerOutput, Rule, SplitRequest};
use crate::tree::formulas::{
    Bounds, DefaultDirection, EXTRA_TREES_STREAM, accepted_gain, hessian_of_estimated_rows,
};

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
            parent: None,
            forced: self.if_enforceable(Some(0)),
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

    pub(super) fn split_request(
        &mut self,
        node: &Node,
        nodes: &Nodes,
        usage: &FeatureUsage,
    ) -> SplitRequest {
        let min_rows = self.config.settings.min_child_estimated_samples as f64;
        let with_min_rows = |mut output: NodeStats| {
            let least =
                hessian_of_estimated_rows(min_rows, output.total.hessian as f64, node.rows as f64);
            output.gain.min_hessian = output.gain.min_hessian.max(least);
            output.categories.min_child_hessian = output.categories.min_child_hessian.max(least);
            output
        };
        let request = SplitRequest {
            outputs: node.outputs.iter().copied().map(with_min_rows).collect(),
            rows: node.rows,
            columns: None,
            extra_trees_key: self
                .config
                .settings
                .extra_trees
                .then(|| node.key.child(EXTRA_TREES_STREAM)),
            forced_bin: None,
            penalties: Vec::new(),
        };
        if let Some((column, bin)) =
            node.forced.and_then(|index| self.config.forced_splits[index].rule)
        {
            let columns = ColumnSet::new(self.config.binning.columns.len(), [column]);
            return SplitRequest {
                columns: Some(Arc::new(columns)),
                forced_bin: Some(bin),
                ..request
            };
        }
        let (columns, penalties) =
            (self.column_sampler.for_node(node, nodes), self.penalties(node, nodes, usage));
        SplitRequest { columns, penalties, ..request }
    }

    fn if_enforceable(&self, forced: Option<usize>) -> Option<usize> {
        forced.filter(|&index| {
            self.config.forced_splits.get(index).is_some_and(|split| split.rule.is_some())
        })
    }

    fn penalties(&self, node: &Node, nodes: &Nodes, usage: &FeatureUsage) -> Vec<ScorePenalty> {
        /// Above any gain, and yet finite.
        const MAX_COST: f64 = 1e300;
        let TreeConfig { penalties: Some(penalties), binning, split_config, .. } = self.config
        else {
            return Vec::new();
        };
        let on_path =
            ColumnSet::new(binning.columns.len(), nodes.path(node).map(|(rule, ..)| rule.column));
        let node_score = score_as_leaf(node);
        let penalty = |id: ColumnId| {
            let paid =
                if on_path.contains(id) { 1.0 } else { usage.share(binning.column(id).feature) };
            let cost = ldexp(penalties.cost(id, node.rows, paid), self.gain_exponent).min(MAX_COST);
            let is_monotone = split_config.monotone_directions[id.index()] != 0.0;
            ScorePenalty::on_gain(penalties.factor(id, is_monotone, node.depth), cost, node_score)
        };
        binning.ids().map(penalty).collect()
    }

    /// Accepts the best split of a node if `gain = children's score - node's score` is at least
    /// `min_split_gain`.
    pub(super) fn accept_split(&self, node: &Node, candidate: Candidate) -> Option<AcceptedSplit> {
        let Candidate { score, mut rule, left } = candidate;
        let min_gain = ldexp(self.config.settings.min_split_gain, self.gain_exponent);
        let gain = accepted_gain(score, score_as_leaf(node), min_gain);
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
    pub(super) fn children(&self, id: NodeId, parent: &Node, split: &AcceptedSplit) -> [Node; 2] {
        let column = split.rule.column;
        let forced = parent.forced.map(|index| &self.config.forced_splits[index]);
        let mut children = [Side::Left, Side::Right].map(|side| Node {
            tree: parent.tree,
            depth: parent.depth + 1,
            parent: Some((id, side)),
            forced: self.if_enforceable(forced.and_then(|forced| forced.children[side as usize])),
            key: parent.key.child(side as u64),
            outputs: PerOutput::new(),
            rows: 0,
            interaction_groups: self.column_sampler.groups_after_split(parent, column),
            state: State::Leaf,
            is_committed: false,
        });
        let direction = match self.config.settings.bounds_leaves_by_each_other() {
            true => 0.0,
            false => self.config.split_config.monotone_directions[column.index()],
        };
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

fn score_as_leaf(node: &Node) -> f64 {
    let mut score = 0.0;
    for NodeStats { total, gain, score_factor, .. } in &node.outputs {
        score += gain.leaf_score(total.to_real(), gain.node_value) * score_factor;
    }
    score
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
