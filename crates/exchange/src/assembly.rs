//! Our trees and models, from the parts that another library's file has.

use std::mem;

use boskage_data::{Schema, UnknownCategory};
use boskage_model::{
    LinearModel, Link, Model, Node, Side, Split, SplitTest, Transform, Tree, Value,
};
use boskage_runtime::{Result, ensure};

/// A file may declare this many without holding anything for them.
pub(crate) const MOST_OUTPUTS: usize = 1 << 16;

/// A tree in a file, whose nodes are numbered in any order from the root, which is 0.
pub(crate) trait Source {
    fn nodes(&self) -> usize;
    /// How many values a leaf has.
    fn width(&self) -> usize;
    fn cover(&self, node: usize) -> f64;
    /// It is asked once for each node, at most.
    fn take(&mut self, node: usize) -> Result<Part>;
}

pub(crate) enum Part {
    Leaf(Vec<f64>, Option<LinearModel>),
    Fork { feature: usize, test: SplitTest, missing: Side, gain: f64, children: [usize; 2] },
}

/// The nodes that the root leads to. Those that split get the mean of their children's values.
pub(crate) fn tree(source: &mut impl Source, output: usize) -> Result<Tree> {
    let (count, width) = (source.nodes(), source.width());
    let mut tree = Tree { output, rate: 1.0, nodes: Vec::new(), values: Vec::new() };
    let (mut order, mut is_reached) = (vec![0], vec![false; count]);
    while let Some(&at) = order.get(tree.nodes.len()) {
        ensure!(at < count, ModelFile, "it refers to a node beyond the {count} that it has");
        ensure!(
            !mem::replace(&mut is_reached[at], true),
            ModelFile,
            "its nodes form a cycle, or two of them share a child"
        );
        let (split, linear) = match source.take(at)? {
            Part::Leaf(values, linear) => {
                tree.values.extend(values);
                (None, linear.map(Box::new))
            }
            Part::Fork { feature, test, missing, gain, children } => {
                tree.values.resize(tree.values.len() + width, 0.0);
                order.extend(children);
                (Some(Split { feature, test, missing, gain, left: order.len() - 2 }), None)
            }
        };
        tree.nodes.push(Node { cover: source.cover(at), split, linear });
    }
    for (index, node) in tree.nodes.iter().enumerate().rev() {
        let Some(&Split { left, .. }) = node.split.as_ref() else { continue };
        let share = tree.nodes[left].cover / (tree.nodes[left].cover + tree.nodes[left + 1].cover);
        let share = if share.is_nan() { 0.5 } else { share };
        for output in 0..width {
            let [left, right] = [left, left + 1].map(|child| tree.values[child * width + output]);
            tree.values[index * width + output] = share * left + (1.0 - share) * right;
        }
    }
    Ok(tree)
}

/// The names of columns, unless they only number them, as pandas does or after a `prefix`.
pub(crate) fn feature_names(names: Vec<String>, prefix: &str) -> Option<Vec<String>> {
    let is_number =
        |(at, name): (usize, &String)| name.strip_prefix(prefix).unwrap_or(name) == at.to_string();
    (!names.iter().enumerate().all(is_number)).then_some(names)
}

/// What a model's outputs mean.
pub(crate) struct Meaning {
    /// Our name for it.
    pub objective: &'static str,
    pub link: Link,
    /// Those that belong to the objective, under our names.
    pub params: Vec<(&'static str, Value)>,
}

/// All that both libraries' files tell.
pub(crate) struct Import {
    pub schema: Schema,
    pub unknown_category: UnknownCategory,
    pub meaning: Meaning,
    pub intercepts: Vec<f64>,
    pub trees: Vec<Tree>,
    pub trees_per_round: usize,
    /// The others that refitting or training on can use, under our names.
    pub params: Vec<(&'static str, Value)>,
}

impl From<Import> for Model {
    fn from(import: Import) -> Self {
        let Import {
            schema, unknown_category, meaning, intercepts, trees, trees_per_round, ..
        } = import;
        let (outputs, width) = (intercepts.len(), trees.first().map_or(1, Tree::width));
        let unknown = match unknown_category {
            UnknownCategory::Missing => "missing",
            UnknownCategory::Unlisted => "unlisted",
            UnknownCategory::Error => "error",
        };
        let strategy = if width > 1 { "multi_output_tree" } else { "one_output_per_tree" };
        let form = [
            ("objective", meaning.objective.into()),
            ("n_estimators", (trees.len() / trees_per_round).into()),
            ("num_parallel_tree", (trees_per_round * width).div_ceil(outputs).into()),
            ("multi_strategy", strategy.into()),
            ("unknown_category", unknown.into()),
        ];
        let params = form.into_iter().chain(meaning.params).chain(import.params);
        let has_classes = matches!(meaning.objective, "softmax" | "softmax_class" | "one_vs_all");
        Self {
            schema,
            unknown_category,
            classes: has_classes.then(|| (0..outputs as i64).map(Into::into).collect()),
            target_names: Vec::new(),
            link: meaning.link,
            intercepts,
            needs_offset: false,
            offset_features: Vec::new(),
            calibration: None,
            transform: Transform::default(),
            members: Vec::new(),
            sparse_training: None,
            trees,
            trees_per_round,
            best_rounds: None,
            params: params.map(|(name, value)| (name.to_owned(), value)).collect(),
        }
    }
}
