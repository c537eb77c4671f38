//! The rules for one growing tree, in the units of its rounded sums.

use boskage_math::{Key, scale_by};
use boskage_model::{self as model, Side, Test, Tree};
use boskage_runtime::{Result, ensure};

use super::columns::{ColumnChoice, Interactions};
use super::node::{Node, Nodes, Proposal, State};
use super::queue::Queue;
use crate::backend::NodeId;
use crate::binning::Binning;
use crate::fixed_point::{RowCount, Scale, Summary};
use crate::gain::Gain;
use crate::split::{BinTest, Candidate, CategoryPenalties, Query, Rule, Rules};
use crate::{Problem, Settings};

/// A gain below this share of its node's score may be nothing but rounding.
const ROUNDING_NOISE: f64 = 1e-13;
/// Dwarfs any sum, yet keeps the products in the gain formula finite.
const LARGEST_PENALTY: f64 = 1e100;

/// What a tree starts from.
pub(crate) struct Seedling {
    pub output: usize,
    pub key: Key,
    pub scale: Scale,
    pub summary: Summary,
    pub count: RowCount,
}

pub(super) struct Sapling<'a> {
    pub queue: Queue,
    seedling: &'a Seedling,
    root: NodeId,
    settings: &'a Settings,
    rules: &'a Rules,
    binning: &'a Binning,
    columns: ColumnChoice<'a>,
    category_penalties: CategoryPenalties,
}

impl<'a> Sapling<'a> {
    pub(super) fn new(
        problem: &'a Problem<'_>,
        seedling: &'a Seedling,
        root: NodeId,
        interactions: Option<&'a Interactions>,
    ) -> Self {
        let Problem { settings, rules, binning, .. } = problem;
        let as_hessian = |amount| penalty(amount, seedling.scale.hessian);
        let row_hessian = seedling.summary.totals.hessian as f64 / seedling.count.copies as f64;
        Self {
            queue: Queue::new(settings, root),
            seedling,
            root,
            settings,
            rules,
            binning,
            columns: ColumnChoice::new(settings, binning, interactions, seedling.key),
            category_penalties: CategoryPenalties {
                lambda: as_hessian(settings.reg_lambda + settings.cat_l2),
                smoothing: as_hessian(settings.cat_smooth),
                min_hessian: settings.cat_smooth * row_hessian,
            },
        }
    }

    pub(super) fn output(&self) -> usize {
        self.seedling.output
    }

    pub(super) fn root(&self, tree: usize) -> Node {
        let (settings, &Seedling { key, scale, summary, count, .. }) =
            (self.settings, self.seedling);
        // A child with enough rows has at least this hessian. Ruling out those with less changes
        // no tree, and spares most searches with counts.
        let implied_by_rows = summary.least_hessian.saturating_mul(self.rules.min_rows as i64);
        let reach = match settings.max_delta_step {
            0.0 => f64::INFINITY,
            step => scale_by(step, scale.value()),
        };
        let gain = Gain {
            lambda: penalty(settings.reg_lambda, scale.hessian),
            alpha: penalty(settings.reg_alpha, scale.gradient),
            min_hessian: penalty(settings.min_child_weight, scale.hessian)
                .max(implied_by_rows as f64),
            lower: -reach,
            upper: reach,
        };
        Node {
            tree,
            depth: 0,
            key,
            sums: summary.totals,
            rows: count.rows,
            gain,
            groups: None,
            histogram: None,
            state: State::Leaf,
            committed: false,
        }
    }

    pub(super) fn is_above_depth_limit(&self, depth: usize) -> bool {
        self.settings.max_depth == 0 || depth < self.settings.max_depth
    }

    pub(super) fn may_split(&self, node: &Node) -> bool {
        self.is_above_depth_limit(node.depth)
            && node.rows >= 2 * self.rules.min_rows
            && node.sums.hessian as f64 >= 2.0 * node.gain.min_hessian
            && !self.binning.columns.is_empty()
    }

    pub(super) fn query(&mut self, node: &Node) -> Query {
        let (columns, categories) = (self.columns.for_node(node), self.category_penalties);
        Query { total: node.sums, rows: node.rows, gain: node.gain, categories, columns }
    }

    /// The candidate as a proposal, if it gains enough.
    pub(super) fn judge(&self, node: &Node, candidate: Candidate) -> Option<Proposal> {
        let Candidate { score, mut rule, left } = candidate;
        let gain = score - node.gain.leaf_score(node.sums.to_real(), node.value());
        // With no missing row to learn from, missing values follow the heavier side.
        let heavier = if 2 * i128::from(left.hessian) > node.sums.hessian.into() {
            Side::Left
        } else {
            Side::Right
        };
        rule.missing.get_or_insert(heavier);
        let enough = scale_by(self.settings.min_split_gain, self.seedling.scale.gain());
        (gain > ROUNDING_NOISE * score.abs() && gain >= enough).then_some(Proposal {
            gain,
            rule,
            left,
        })
    }

    /// The two nodes that a proposal makes, before their rows are counted.
    pub(super) fn children(&self, parent: &Node, proposal: &Proposal) -> [Node; 2] {
        let sums = [proposal.left, parent.sums - proposal.left];
        let [mut left, mut right] = [Side::Left, Side::Right].map(|side| Node {
            depth: parent.depth + 1,
            key: parent.key.child(side as u64),
            sums: sums[side as usize],
            rows: 0,
            groups: self.columns.groups_below(parent, proposal.rule.column),
            histogram: None,
            state: State::Leaf,
            committed: false,
            ..*parent
        });
        // Whatever grows below either child stays on its side of their midpoint.
        let middle = left.value().midpoint(right.value());
        match self.rules.directions[proposal.rule.column.index()] {
            1.0 => (left.gain.upper, right.gain.lower) = (middle, middle),
            -1.0 => (left.gain.lower, right.gain.upper) = (middle, middle),
            _ => {}
        }
        [left, right]
    }

    /// The committed splits as a tree. Its leaves and their values are appended to `leaves`.
    pub(super) fn harvest(&self, nodes: &Nodes, leaves: &mut Vec<(NodeId, f64)>) -> Result<Tree> {
        let scale = self.seedling.scale;
        let mut tree = Tree {
            output: self.output(),
            rate: self.settings.learning_rate,
            nodes: Vec::new(),
            values: Vec::new(),
        };
        let mut order = vec![self.root];
        while let Some(&id) = order.get(tree.nodes.len()) {
            let node = &nodes[id];
            let step = if node.rows == 0 { 0.0 } else { scale_by(node.value(), -scale.value()) };
            let value = step * self.settings.learning_rate + 0.0;
            ensure!(
                value.is_finite(),
                Data,
                "a leaf's value has overflowed; lower learning_rate, or raise reg_lambda"
            );
            let split = match &node.state {
                State::Split { proposal, children } if node.committed => {
                    order.extend(children);
                    let gain = scale_by(proposal.gain, -scale.gain()).min(f64::MAX);
                    Some(self.model_split(&proposal.rule, gain, order.len() - 2))
                }
                _ => {
                    leaves.push((id, value));
                    None
                }
            };
            let cover = scale_by(node.sums.hessian as f64, -scale.hessian);
            tree.nodes.push(model::Node { cover, split, linear: None });
            tree.values.push(value);
        }
        Ok(tree)
    }

    fn model_split(&self, rule: &Rule, gain: f64, left: usize) -> model::Split {
        let column = self.binning.column(rule.column);
        let test = match &rule.test {
            BinTest::AtMost(bin) => Test::AtMost(column.threshold(*bin)),
            BinTest::OneOf(bins) => Test::OneOf(bins.iter().map(|&bin| bin.into()).collect()),
        };
        let missing = rule.missing.unwrap_or(Side::Right);
        model::Split { feature: column.feature, test, missing, gain, left }
    }
}

fn penalty(amount: f64, exponent: i32) -> f64 {
    scale_by(amount, exponent).min(LARGEST_PENALTY)
}
