//! What the importers share: building our trees and our model from the parts of a file.

use std::mem;

use boskage_data::{Schema, UnknownCategory};
use boskage_model::{LinearModel, Link, Model, Node, Side, Split, SplitTest, Tree, Value};
use boskage_runtime::{Result, ensure};

/// A file can declare outputs without holding any data for them, so their number needs a limit.
pub(crate) const MAX_OUTPUTS: usize = 1 << 16;

/// A tree as a file stores it. The root is node 0, and the other nodes come in any order.
pub(crate) trait FileTree {
    fn node_count(&self) -> usize;
    /// The number of values in a leaf.
    fn width(&self) -> usize;
    fn cover(&self, node: usize) -> f64;
    /// This is called at most once for each node, so it may move data out of the tree.
    fn take(&mut self, node: usize) -> Result<FileNode>;
}

pub(crate) enum FileNode {
    Leaf(Vec<f64>, Option<LinearModel>),
    Split { feature: usize, test: SplitTest, missing: Side, gain: f64, children: [usize; 2] },
}

/// Copies the nodes that can be reached from the root, in breadth-first order.
pub(crate) fn build_tree(file_tree: &mut impl FileTree, output: usize) -> Result<Tree> {
    let (count, width) = (file_tree.node_count(), file_tree.width());
    let mut tree = Tree { output, rate: 1.0, nodes: Vec::new(), values: Vec::new() };
    // The file's index for each of our nodes. Those past the end of `tree.nodes` are still to come.
    let mut order = vec![0];
    let mut is_visited = vec![false; count];
    while let Some(&node) = order.get(tree.nodes.len()) {
        ensure!(node < count, ModelFile, "it refers to a node beyond the {count} that it has");
        ensure!(
            !mem::replace(&mut is_visited[node], true),
            ModelFile,
            "its nodes form a cycle, or two of them share a child"
        );
        let (split, linear) = match file_tree.take(node)? {
            FileNode::Leaf(values, linear) => {
                tree.values.extend(values);
                (None, linear.map(Box::new))
            }
            FileNode::Split { feature, test, missing, gain, children } => {
                let left = order.len();
                order.extend(children);
                tree.values.resize(tree.values.len() + width, 0.0);
                (Some(Split { feature, test, missing, gain, left }), None)
            }
        };
        tree.nodes.push(Node { cover: file_tree.cover(node), split, linear });
    }
    fill_in_split_values(&mut tree, width);
    Ok(tree)
}

/// Gives each split the mean of its children's values, weighted by their covers.
fn fill_in_split_values(tree: &mut Tree, width: usize) {
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        let Some(&Split { left, .. }) = node.split.as_ref() else { continue };
        let [left_cover, right_cover] = [left, left + 1].map(|child| tree.nodes[child].cover);
        let weight = left_cover / (left_cover + right_cover);
        let weight = if weight.is_nan() { 0.5 } else { weight };
        for output in 0..width {
            let [left, right] = [left, left + 1].map(|child| tree.values[child * width + output]);
            tree.values[index * width + output] = weight * left + (1.0 - weight) * right;
        }
    }
}

/// `None` if the names only number the columns: `0`, `1` and so on, with or without the `prefix`.
pub(crate) fn feature_names(names: Vec<String>, prefix: &str) -> Option<Vec<String>> {
    let is_position = |(position, name): (usize, &String)| {
        name.strip_prefix(prefix).unwrap_or(name) == position.to_string()
    };
    (!names.iter().enumerate().all(is_position)).then_some(names)
}

/// A file's objective, in our terms.
pub(crate) struct ImportedObjective {
    pub name: &'static str,
    pub link: Link,
    /// Its settings, such as `huber_delta`.
    pub params: Vec<(&'static str, Value)>,
}

/// What both libraries' files say about a model.
pub(crate) struct ImportedModel {
    pub schema: Schema,
    pub unknown_category: UnknownCategory,
    pub objective: ImportedObjective,
    pub intercepts: Vec<f64>,
    pub trees: Vec<Tree>,
    pub trees_per_round: usize,
    /// The other parameters that a refit or further training can use, under our names.
    pub params: Vec<(&'static str, Value)>,
}

impl From<ImportedModel> for Model {
    fn from(import: ImportedModel) -> Self {
        let ImportedModel {
            schema,
            unknown_category,
            objective,
            intercepts,
            trees,
            trees_per_round,
            ..
        } = import;
        let (outputs, width) = (intercepts.len(), trees.first().map_or(1, Tree::width));
        let unknown = match unknown_category {
            UnknownCategory::Missing => "missing",
            UnknownCategory::Unlisted => "unlisted",
            UnknownCategory::Error => "error",
        };
        let strategy = if width > 1 { "multi_output_tree" } else { "one_output_per_tree" };
        let structure = [
            ("objective", objective.name.into()),
            ("n_estimators", (trees.len() / trees_per_round).into()),
            ("num_parallel_tree", (trees_per_round * width).div_ceil(outputs).into()),
            ("multi_strategy", strategy.into()),
            ("unknown_category", unknown.into()),
        ];
        let params = structure.into_iter().chain(objective.params).chain(import.params);
        let has_classes = matches!(objective.name, "softmax" | "softmax_class" | "one_vs_all");
        Self {
            unknown_category,
            classes: has_classes.then(|| (0..outputs as i64).map(Into::into).collect()),
            trees,
            trees_per_round,
            params: params.map(|(name, value)| (name.to_owned(), value)).collect(),
            ..Self::without_trees(schema, objective.link, intercepts)
        }
    }
}
