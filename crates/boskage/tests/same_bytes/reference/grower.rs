//! Grows one tree, one split at a time.

use boskage::{ColumnKey, GrowPolicy};
use boskage_math::{RandomKey, ldexp};
use boskage_model::{self as model, Side, Split, Tree};
use boskage_train::Problem;
use boskage_train::split::gain::GainParams;

use super::gradients::Gradients;
use super::splits::Candidate;

// The trainer's random streams for column sampling.
const TREE_STREAM: u64 = 2;
const LEVEL_STREAM: u64 = 3;
const NODE_STREAM: u64 = u64::MAX;

pub(super) struct Grower<'a> {
    pub problem: &'a Problem<'a>,
    /// The raw values of each feature.
    pub features: &'a [&'a [f64]],
    pub gradients: &'a Gradients,
    pub key: RandomKey,
}

pub(super) struct Node {
    pub rows: Vec<usize>,
    /// The penalties and bounds that apply to its children.
    pub gain_params: GainParams,
    /// The features that its ancestors split on.
    path: Vec<usize>,
    key: RandomKey,
    value: f64,
    best_split: Option<Candidate>,
    /// Set once it has been split. The right child comes next.
    left_child: Option<usize>,
}

impl Grower<'_> {
    /// Returns a tree of Newton steps, and the rows of each of its nodes.
    pub(super) fn grow(&self, rows: Vec<usize>, output: usize) -> (Tree, Vec<Vec<usize>>) {
        let max_leaves = self.problem.settings.max_leaves;
        let mut nodes = vec![self.root(rows)];
        while (max_leaves == 0 || nodes.len().div_ceil(2) < max_leaves)
            && let Some(next) = self.next_to_split(&nodes)
        {
            nodes[next].left_child = Some(nodes.len());
            nodes.extend(self.children(&nodes[next]));
        }
        self.to_tree(&nodes, output)
    }

    fn root(&self, rows: Vec<usize>) -> Node {
        let (settings, scale) = (&self.problem.settings, self.gradients.scale);
        let max_step = settings.max_delta_step.unwrap_or(f64::INFINITY);
        let max_step = ldexp(max_step, scale.value_exponent());
        let gain_params = GainParams {
            lambda: ldexp(settings.reg_lambda, scale.hessian),
            alpha: ldexp(settings.reg_alpha, scale.gradient),
            min_hessian: ldexp(settings.min_child_weight, scale.hessian),
            lower: -max_step,
            upper: max_step,
            node_value: 0.0,
            smoothing: 0.0,
        };
        let value = gain_params.leaf_value(self.gradients.sum(&rows));
        self.new_node(rows, Vec::new(), self.key, value, gain_params)
    }

    /// Leaf-wise growth takes the highest gain, and depth-wise growth the lowest depth before that. Ties
    /// go to the oldest leaf.
    fn next_to_split(&self, nodes: &[Node]) -> Option<usize> {
        let is_depth_wise = self.problem.settings.grow_policy == GrowPolicy::Depthwise;
        let leaves = nodes.iter().enumerate().filter(|(_, node)| node.left_child.is_none());
        let priorities = leaves.filter_map(|(index, node)| {
            let depth = if is_depth_wise { node.path.len() } else { 0 };
            Some((depth, -node.best_split.as_ref()?.split.gain, index))
        });
        priorities.min_by(|a, b| a.partial_cmp(b).unwrap()).map(|(.., index)| index)
    }

    fn children(&self, parent: &Node) -> [Node; 2] {
        let Candidate { column, split, .. } = parent.best_split.as_ref().unwrap();
        let rows = self.partition(&parent.rows, split);
        let inherited = parent.gain_params;
        let values = rows.each_ref().map(|rows| inherited.leaf_value(self.gradients.sum(rows)));

        let midpoint = values[0].midpoint(values[1]);
        let below = GainParams { upper: midpoint, ..inherited };
        let above = GainParams { lower: midpoint, ..inherited };
        let gain_params = match self.problem.trees.split_config.monotone_directions[*column] {
            1.0 => [below, above],
            -1.0 => [above, below],
            _ => [inherited; 2],
        };
        [0, 1].map(|side| {
            let path = [&parent.path[..], &[split.feature]].concat();
            let key = parent.key.child(side as u64);
            self.new_node(rows[side].clone(), path, key, values[side], gain_params[side])
        })
    }

    /// The rows that go left, and those that go right.
    pub(super) fn partition(&self, rows: &[usize], split: &Split) -> [Vec<usize>; 2] {
        let goes_left =
            |&&row: &&usize| split.side(self.features[split.feature][row]) == Side::Left;
        let (left, right) = rows.iter().partition(goes_left);
        [left, right]
    }

    fn new_node(
        &self,
        rows: Vec<usize>,
        path: Vec<usize>,
        key: RandomKey,
        value: f64,
        gain_params: GainParams,
    ) -> Node {
        let node = Node { rows, gain_params, path, key, value, best_split: None, left_child: None };
        Node { best_split: self.best_split(&node), ..node }
    }

    /// The first candidate with the highest score, if it gains enough.
    fn best_split(&self, node: &Node) -> Option<Candidate> {
        let settings = &self.problem.settings;
        if settings.max_depth > 0 && node.path.len() >= settings.max_depth {
            return None;
        }
        let columns = self.sample_columns(node).into_iter();
        let candidates = columns.flat_map(|column| self.candidates(node, column));
        let allowed = candidates.filter(|candidate| candidate.score > f64::NEG_INFINITY);
        let mut best =
            allowed.reduce(|best, next| if next.score > best.score { next } else { best })?;

        let node_score = node.gain_params.leaf_score(self.gradients.sum(&node.rows), node.value);
        best.split.gain = best.score - node_score;
        let min_gain = ldexp(settings.min_split_gain, self.gradients.scale.gain_exponent());
        (best.split.gain > 1e-13 * best.score.abs() && best.split.gain >= min_gain).then_some(best)
    }

    fn sample_columns(&self, node: &Node) -> Vec<usize> {
        let (settings, columns) = (&self.problem.settings, &self.problem.data.binning.columns);
        let tree_key = self.key.child(TREE_STREAM);
        let level_key = self.key.child(LEVEL_STREAM).child(node.path.len() as u64);
        let of_tree = sample((0..columns.len()).collect(), settings.colsample_bytree, tree_key);
        let mut of_level = sample(of_tree, settings.colsample_bylevel, level_key);
        of_level.retain(|&column| self.may_interact(&node.path, columns[column].feature));
        sample(of_level, settings.colsample_bynode, node.key.child(NODE_STREAM))
    }

    /// The features on a path must all be in one group of `interaction_constraints`, or all be in none.
    fn may_interact(&self, path: &[usize], feature: usize) -> bool {
        let keys =
            Vec::from_iter(path.iter().chain([&feature]).map(|&index| ColumnKey::from(index)));
        let groups = &self.problem.settings.interaction_constraints;
        groups.iter().any(|group| keys.iter().all(|key| group.contains(key)))
            || groups.iter().flatten().all(|listed| !keys.contains(listed))
    }

    /// Puts the nodes in breadth-first order, and converts them from fixed point.
    fn to_tree(&self, nodes: &[Node], output: usize) -> (Tree, Vec<Vec<usize>>) {
        let scale = self.gradients.scale;
        let mut tree = Tree { output, rate: 1.0, nodes: Vec::new(), values: Vec::new() };
        let mut order = vec![&nodes[0]];
        while let Some(&node) = order.get(tree.nodes.len()) {
            let split = node.left_child.map(|left_child| {
                let split = node.best_split.as_ref().unwrap().split.clone();
                let left = order.len();
                order.extend([&nodes[left_child], &nodes[left_child + 1]]);
                Split { left, gain: ldexp(split.gain, -scale.gain_exponent()), ..split }
            });
            let cover = ldexp(self.gradients.hessian_sum(&node.rows), -scale.hessian);
            let step = if node.rows.is_empty() { 0.0 } else { node.value };
            tree.nodes.push(model::Node { cover, split, linear: None });
            tree.values.push(ldexp(step, -scale.value_exponent()));
        }
        (tree, order.into_iter().map(|node| node.rows.clone()).collect())
    }
}

/// The `fraction` of the columns with the lowest draws, and at least one, in increasing order.
fn sample(mut columns: Vec<usize>, fraction: f64, key: RandomKey) -> Vec<usize> {
    columns.sort_by_key(|&column| key.draw(column as u64));
    columns.truncate(((columns.len() as f64 * fraction).round() as usize).max(1));
    columns.sort_unstable();
    columns
}
