//! The rules for one growing tree, in the units of its rounded sums.

use boskage_math::{RandomKey, ldexp};
use boskage_model::{self as model, Side, SplitTest, Tree};

use super::columns::ColumnChoice;
use super::node::{AcceptedSplit, Node, Nodes, State};
use super::queue::Queue;
use crate::backend::{GrownTree, NodeId, Root};
use crate::binning::{Bin, Binning};
use crate::fixed_point::{GradientStats, QuantizedOutput, RowCount};
use crate::params::{Settings, UnseenMissing};
use crate::setup::TreeConfig;
use crate::split::gain::GainParams;
use crate::split::{BinTest, Candidate, NodeStats, PerOutput, Rule, SplitConfig, SplitRequest};

/// The label of the stream of random splits that derives from a node's key.
const EXTRA_TREES_STREAM: u64 = u64::MAX - 1;
/// A gain below this share of its node's score may be nothing but rounding.
const ROUNDING_NOISE: f64 = 1e-13;

/// What a tree starts from.
pub(crate) struct RootStats<'s> {
    /// The first of its outputs.
    pub output: usize,
    pub key: RandomKey,
    pub outputs: &'s [QuantizedOutput],
    pub count: RowCount,
}

pub(super) struct TreeBuilder<'a> {
    pub queue: Queue,
    root_stats: &'a RootStats<'a>,
    root: NodeId,
    settings: &'a Settings,
    split_config: &'a SplitConfig,
    binning: &'a Binning,
    columns: ColumnChoice<'a>,
    /// The power of two that takes a gain to the unit that its outputs' scores share.
    gain_exponent: i32,
}

impl<'a> TreeBuilder<'a> {
    pub(super) fn new(config: &'a TreeConfig, root_stats: &'a RootStats<'a>, root: NodeId) -> Self {
        let TreeConfig { settings, split_config, binning, interactions, .. } = config;
        Self {
            queue: Queue::new(settings, root),
            root_stats,
            root,
            settings,
            split_config,
            binning,
            columns: ColumnChoice::new(settings, binning, interactions.as_ref(), root_stats.key),
            gain_exponent: root_stats
                .outputs
                .iter()
                .map(|it| it.scale.gain_exponent())
                .min()
                .unwrap_or(0),
        }
    }

    pub(super) fn backend_root(&self) -> Root {
        Root { output: self.root_stats.output, columns: self.columns.for_tree() }
    }

    pub(super) fn root(&self, config: &TreeConfig, tree: usize) -> Node {
        let output = |rounded: &QuantizedOutput| NodeStats {
            score_factor: ldexp(
                1.0,
                (self.gain_exponent - rounded.scale.gain_exponent()).max(-1000),
            ),
            ..super::at_root(config, rounded, self.root_stats.count)
        };
        Node {
            tree,
            depth: 0,
            key: self.root_stats.key,
            outputs: self.root_stats.outputs.iter().map(output).collect(),
            rows: self.root_stats.count.rows,
            groups: None,
            state: State::Leaf,
            committed: false,
        }
    }

    pub(super) fn is_above_depth_limit(&self, depth: usize) -> bool {
        self.settings.max_depth == 0 || depth < self.settings.max_depth
    }

    pub(super) fn may_split(&self, node: &Node) -> bool {
        self.is_above_depth_limit(node.depth)
            && node.rows >= 2 * self.split_config.min_rows
            && node.outputs.iter().all(|it| it.total.hessian as f64 >= 2.0 * it.gain.min_hessian)
            && !self.binning.columns.is_empty()
    }

    pub(super) fn request(&mut self, node: &Node) -> SplitRequest {
        let extra_trees_key = self.settings.extra_trees.then(|| node.key.child(EXTRA_TREES_STREAM));
        let columns = self.columns.for_node(node);
        SplitRequest { outputs: node.outputs.clone(), rows: node.rows, columns, extra_trees_key }
    }

    /// The candidate as a proposal, if it gains enough.
    pub(super) fn accept_split(&self, node: &Node, candidate: Candidate) -> Option<AcceptedSplit> {
        let Candidate { score, mut rule, left } = candidate;
        let (mut unsplit, mut left_surplus) = (0.0, 0.0);
        for (NodeStats { total, gain, score_factor, hessian_factor, .. }, left) in
            node.outputs.iter().zip(&left)
        {
            unsplit += gain.leaf_score(total.to_real(), gain.node_value) * score_factor;
            left_surplus += (left.hessian - (total.hessian - left.hessian)) as f64 * hessian_factor;
        }
        let column = self.binning.column(rule.column);
        let unseen_go_left = match (self.settings.unseen_missing, &rule.test) {
            // These zeros may be the absent entries of a sparse table, which XGBoost reads as
            // missing. An export can predict the same only if the two go the same way.
            (UnseenMissing::Heavier, BinTest::AtMost(_))
                if column.zero_bin == 0 && column.density < 1.0 =>
            {
                true
            }
            (UnseenMissing::Heavier, _) => left_surplus > 0.0,
            (UnseenMissing::Zero, &BinTest::AtMost(bin)) => column.zero_bin <= bin,
            _ => false,
        };
        rule.missing.get_or_insert(if unseen_go_left { Side::Left } else { Side::Right });
        let (gain, enough) =
            (score - unsplit, ldexp(self.settings.min_split_gain, self.gain_exponent));
        (gain > ROUNDING_NOISE * score.abs() && gain >= enough).then_some(AcceptedSplit {
            gain,
            rule,
            left,
        })
    }

    /// Where all rows have one hessian, a sum of hessians counts them.
    pub(super) fn left_rows(&self, accepted: &AcceptedSplit) -> Option<u64> {
        let GradientStats { smallest_hessian: each, totals, .. } = self.root_stats.outputs[0].stats;
        let are_equal = each.checked_mul(self.root_stats.count.rows as i64) == Some(totals.hessian);
        are_equal.then(|| (accepted.left[0].hessian / each) as u64)
    }

    /// The two nodes that a proposal makes, before their rows are counted.
    pub(super) fn children(&self, parent: &Node, accepted: &AcceptedSplit) -> [Node; 2] {
        let mut children = [Side::Left, Side::Right].map(|side| Node {
            tree: parent.tree,
            depth: parent.depth + 1,
            key: parent.key.child(side as u64),
            outputs: PerOutput::new(),
            rows: 0,
            groups: self.columns.groups_below(parent, accepted.rule.column),
            state: State::Leaf,
            committed: false,
        });
        for (output, &left) in parent.outputs.iter().zip(&accepted.left) {
            let [mut left, mut right] = [left, output.total - left].map(|total| {
                let gain = GainParams {
                    node_value: output.gain.leaf_value(total.to_real()),
                    ..output.gain
                };
                NodeStats { total, gain, ..*output }
            });
            // Whatever grows below either child stays on its side of their midpoint.
            let middle = left.gain.node_value.midpoint(right.gain.node_value);
            match self.split_config.monotone_directions[accepted.rule.column.index()] {
                1.0 => (left.gain.upper, right.gain.lower) = (middle, middle),
                -1.0 => (left.gain.lower, right.gain.upper) = (middle, middle),
                _ => {}
            }
            children[0].outputs.push(left);
            children[1].outputs.push(right);
        }
        children
    }

    /// The committed splits as a tree.
    pub(super) fn harvest(&self, nodes: &Nodes) -> GrownTree {
        let (mut ids, mut next) = (vec![self.root], 0);
        while let Some(node) = ids.get(next).map(|&id| &nodes[id]) {
            if let Some((accepted, [left, right])) = node.committed_split() {
                let is_mirrored = self.listed_rare_bin(&accepted.rule).is_some();
                ids.extend(if is_mirrored { [right, left] } else { [left, right] });
            }
            next += 1;
        }
        let (output, values) = (self.root_stats.output, ids.len() * self.root_stats.outputs.len());
        let mut grown = GrownTree {
            tree: Tree {
                output,
                rate: 1.0,
                nodes: Vec::with_capacity(ids.len()),
                values: Vec::with_capacity(values),
            },
            nodes: ids,
            sums: Vec::with_capacity(values),
            scales: self.root_stats.outputs.iter().map(|it| it.scale).collect(),
            smoothing: nodes[self.root]
                .outputs
                .iter()
                .map(|output| output.gain.smoothing)
                .collect(),
        };
        let mut lefts = (1..).step_by(2);
        for node in grown.nodes.iter().map(|&id| &nodes[id]) {
            let split = node.committed_split().and_then(|(accepted, _)| {
                let gain = ldexp(accepted.gain, -self.gain_exponent).min(f64::MAX);
                Some(self.model_split(&accepted.rule, gain, lefts.next()?))
            });
            let mut cover = 0.0;
            for (output, QuantizedOutput { scale, .. }) in
                node.outputs.iter().zip(self.root_stats.outputs)
            {
                grown.tree.values.push(ldexp(output.gain.node_value, -scale.value_exponent()));
                grown.sums.push(output.total);
                cover += output.total.hessian as f64 * output.hessian_factor;
            }
            grown.tree.nodes.push(model::Node { cover: cover.min(f64::MAX), split, linear: None });
        }
        grown
    }

    /// The bin of rare levels, if the rule sends it left. A model sends them right, so it gets the
    /// mirror image of such a rule: the other levels listed, and the children swapped.
    fn listed_rare_bin(&self, rule: &Rule) -> Option<Bin> {
        let BinTest::OneOf(bins) = &rule.test else { return None };
        let rare_bin = self.binning.unlisted_bin(self.binning.column(rule.column));
        rare_bin.filter(|bin| bins.last() == Some(bin))
    }

    fn model_split(&self, rule: &Rule, gain: f64, left: usize) -> model::Split {
        let column = self.binning.column(rule.column);
        let missing = rule.missing.unwrap_or(Side::Right);
        let (test, missing) = match (&rule.test, self.listed_rare_bin(rule)) {
            (BinTest::AtMost(bin), _) => (SplitTest::AtMost(column.threshold(*bin)), missing),
            (BinTest::OneOf(bins), None) => {
                (SplitTest::OneOf(bins.iter().map(|&bin| bin.into()).collect()), missing)
            }
            (BinTest::OneOf(bins), Some(rare_bin)) => {
                let others = (0..rare_bin).filter(|bin| bins.binary_search(bin).is_err());
                (SplitTest::OneOf(others.map(u32::from).collect()), missing.opposite())
            }
        };
        model::Split { feature: column.feature, test, missing, gain, left }
    }
}
