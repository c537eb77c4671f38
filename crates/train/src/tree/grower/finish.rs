//! Converts the committed splits of a tree to the model's form: nodes in breadth-first order, thresholds
//! in place of bins, and real numbers in place of fixed point.

use boskage_math::ldexp;
use boskage_model::{self as model, Side, SplitTest, Tree};

use super::builder::TreeBuilder;
use super::node::{AcceptedSplit, Nodes};
use crate::backend::{GrownTree, NodeId};
use crate::binning::Bin;
use crate::split::{BinTest, Rule};

impl TreeBuilder<'_> {
    pub(super) fn finish(&self, nodes: &Nodes) -> GrownTree {
        let ids = self.breadth_first_order(nodes);
        let scales = Vec::from_iter(self.root_stats.outputs.iter().map(|output| output.scale));
        let mut sums = Vec::with_capacity(ids.len() * scales.len());
        let mut tree = Tree {
            output: self.root_stats.output,
            rate: 1.0,
            nodes: Vec::with_capacity(ids.len()),
            values: Vec::with_capacity(ids.len() * scales.len()),
        };

        let mut next_child = 1;
        for node in ids.iter().map(|&id| &nodes[id]) {
            let mut split = None;
            if let Some((accepted, _)) = node.committed_split() {
                split = Some(self.model_split(accepted, next_child));
                next_child += 2;
            }
            let mut cover = 0.0;
            for (output, scale) in node.outputs.iter().zip(&scales) {
                tree.values.push(ldexp(output.gain.node_value, -scale.value_exponent()));
                sums.push(output.total);
                cover += output.total.hessian as f64 * output.hessian_factor;
            }
            tree.nodes.push(model::Node { cover: cover.min(f64::MAX), split, linear: None });
        }

        let root_outputs = nodes[self.root].outputs.iter();
        let smoothing = root_outputs.map(|output| output.gain.smoothing).collect();
        GrownTree { tree, nodes: ids, sums, scales, smoothing }
    }

    fn breadth_first_order(&self, nodes: &Nodes) -> Vec<NodeId> {
        let mut order = vec![self.root];
        let mut visited = 0;
        while let Some(&id) = order.get(visited) {
            if let Some((split, [left, right])) = nodes[id].committed_split() {
                let is_mirrored = self.rare_bin_sent_left(&split.rule).is_some();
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
    fn rare_bin_sent_left(&self, rule: &Rule) -> Option<Bin> {
        let BinTest::OneOf(left_bins) = &rule.test else { return None };
        let binning = &self.config.binning;
        let rare_bin = binning.unlisted_bin(binning.column(rule.column));
        rare_bin.filter(|bin| left_bins.last() == Some(bin))
    }

    /// `left` is the index of the left child in the model's tree.
    fn model_split(&self, split: &AcceptedSplit, left: usize) -> model::Split {
        let rule = &split.rule;
        let column = self.config.binning.column(rule.column);
        let mut missing = rule.missing.unwrap_or(Side::Right);
        let test = match (&rule.test, self.rare_bin_sent_left(rule)) {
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
        let gain = ldexp(split.gain, -self.gain_exponent).min(f64::MAX);
        model::Split { feature: column.feature, test, missing, gain, left }
    }
}
