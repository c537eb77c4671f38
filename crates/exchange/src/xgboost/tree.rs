//! Between our trees and XGBoost's lists. The categories that a split lists go right there, and
//! left here.

use std::collections::BTreeMap;

use boskage_model::{Model, Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure, error};

use super::document::{self, Flag, Float, Settings};
use super::threshold;
use crate::assembly::{self, Part, Source};
use crate::categories::Coding;

const NO_CHILD: i32 = -1;
const NO_PARENT: i32 = i32::MAX;
/// The feature of a node that was pruned.
const DELETED: i64 = i32::MAX as i64;

/// Its categories keep XGBoost's codes. It is to add to `output`, or to all the `outputs`.
pub(super) fn read(lists: &document::Tree, output: usize, outputs: usize) -> Result<Tree> {
    let settings = &lists.tree_param;
    let nodes: usize = settings.need("num_nodes")?;
    let width = settings.get("size_leaf_vector")?.unwrap_or(1).max(1);
    ensure!(
        output < outputs && (width == 1 || (output, width) == (0, outputs)),
        ModelFile,
        "it does not fit the model's {outputs} outputs"
    );
    let needed = [
        lists.left_children.len(),
        lists.right_children.len(),
        lists.default_left.len(),
        lists.split_indices.len(),
        lists.split_conditions.len(),
        if lists.split_type.is_empty() { nodes } else { lists.split_type.len() },
        lists.base_weights.len() / width,
    ];
    // Before XGBoost 3.2, vector trees lack these.
    let is_sound = |list: &[Float]| list.len() == nodes || (width > 1 && list.is_empty());
    ensure!(
        needed == [nodes; 7] && is_sound(&lists.sum_hessian) && is_sound(&lists.loss_changes),
        ModelFile,
        "it declares {nodes} nodes, but its lists have other lengths"
    );
    let tree = assembly::tree(&mut Nodes { lists, width, sets: category_sets(lists)? }, output)?;
    // Early releases do not count the nodes that were pruned, but mark them.
    let marked = lists.split_indices.iter().filter(|&&feature| feature == DELETED).count();
    let (unreached, deleted) =
        (nodes - tree.nodes.len(), settings.get("num_deleted")?.unwrap_or(marked));
    ensure!(unreached <= deleted, ModelFile, "{unreached} of its nodes have no parent");
    Ok(tree)
}

/// By node. Each set follows the one before, so that together they are no larger than the file.
fn category_sets(lists: &document::Tree) -> Result<BTreeMap<usize, &[u32]>> {
    let places = lists.categories_segments.iter().zip(&lists.categories_sizes);
    let (mut sets, mut end) = (BTreeMap::new(), 0);
    for (&node, (&start, &size)) in lists.categories_nodes.iter().zip(places) {
        let set = lists.categories.get(start..).and_then(|rest| rest.get(..size));
        let Some(set) = set.filter(|_| start >= end) else {
            bail!(ModelFile, "the categories of node {node} are out of range");
        };
        sets.insert(node, set);
        end = start + size;
    }
    Ok(sets)
}

struct Nodes<'t> {
    lists: &'t document::Tree,
    width: usize,
    sets: BTreeMap<usize, &'t [u32]>,
}

impl Nodes<'_> {
    fn leaf(&self, node: usize) -> Option<&[Float]> {
        let (all, place) = match &self.lists.leaf_weights {
            _ if self.width == 1 => (&self.lists.split_conditions, node),
            Some(weights) => (weights, self.lists.right_children[node].try_into().ok()?),
            None => (&self.lists.base_weights, node),
        };
        all.chunks_exact(self.width).nth(place)
    }
}

impl Source for Nodes<'_> {
    fn nodes(&self) -> usize {
        self.lists.left_children.len()
    }

    fn width(&self) -> usize {
        self.width
    }

    fn cover(&self, node: usize) -> f64 {
        self.lists.sum_hessian.get(node).map_or(0.0, |&sum| f64::from(sum) / self.width as f64)
    }

    fn take(&mut self, node: usize) -> Result<Part> {
        let lists = self.lists;
        if lists.left_children[node] == NO_CHILD {
            let values =
                self.leaf(node).ok_or_else(|| error!(ModelFile, "leaf {node} has no values"))?;
            return Ok(Part::Leaf(values.iter().map(|&value| value.into()).collect(), None));
        }
        let kind = lists.split_type.get(node).copied().unwrap_or(0);
        let (test, is_mirrored) = match (kind, self.sets.get(&node)) {
            (0, _) => match threshold::from_condition(lists.split_conditions[node].0) {
                Some(threshold) => (SplitTest::AtMost(threshold), false),
                None => (SplitTest::AtMost(f64::INFINITY), true),
            },
            (1, Some(codes)) => (SplitTest::OneOf(codes.to_vec()), true),
            _ => bail!(
                ModelFile,
                "node {node} has an unknown kind of split, or lacks its categories"
            ),
        };
        let [left, right] = [lists.left_children[node], lists.right_children[node]];
        let children = if is_mirrored { [right, left] } else { [left, right] };
        let is_missing_left = (lists.default_left[node].0 != 0) != is_mirrored;
        Ok(Part::Fork {
            feature: lists.split_indices[node] as usize,
            test,
            missing: if is_missing_left { Side::Left } else { Side::Right },
            gain: lists.loss_changes.get(node).map_or(0.0, |&gain| gain.into()),
            children: children.map(|child| child as usize),
        })
    }
}

/// `tree` has one output, and constant leaves.
pub(super) fn write(
    tree: &Tree,
    id: usize,
    model: &Model,
    codings: &[Option<Coding>],
) -> Result<document::Tree> {
    let sizes = [
        ("num_deleted", 0),
        ("num_feature", codings.len()),
        ("num_nodes", tree.nodes.len()),
        ("size_leaf_vector", 1),
    ];
    let (tree_param, parents) = (Settings::of(sizes), vec![NO_PARENT]);
    let mut lists = document::Tree { id, tree_param, parents, ..Default::default() };
    // XGBoost takes a right child to follow its sibling, so mirrored splits change the numbering.
    let mut order = vec![0];
    for at in 0..tree.nodes.len() {
        let (node, value) = (&tree.nodes[order[at]], narrowed(tree.values[order[at]])?);
        lists.base_weights.push(value);
        lists.sum_hessian.push(narrowed(node.cover)?);
        let Some(split) = &node.split else {
            lists.push_node([NO_CHILD; 2], value, None);
            continue;
        };
        let (condition, first) = match (&split.test, &codings[split.feature]) {
            // JSON has no infinity. This split parts missing values from all others.
            (&SplitTest::AtMost(f64::INFINITY), _) => (f32::MIN, Side::Right),
            (&SplitTest::AtMost(threshold), _) => {
                (threshold::to_condition(threshold).min(f32::MAX), Side::Left)
            }
            (SplitTest::OneOf(_), coding) => {
                let unlisted = model.side_of_unknown(split);
                let going =
                    |side| Vec::from_iter(coding.iter().flat_map(|it| it.going(side, split)));
                // A split that parts missing values from all categories has none on one side. XGBoost
                // needs a list, so it gets the other side's.
                let is_one_sided = going(unlisted.opposite()).is_empty();
                let first = if is_one_sided { unlisted.opposite() } else { unlisted };
                lists.push_set(at, going(first.opposite()))?;
                (0.0, first)
            }
        };
        let children = [order.len() as i32, order.len() as i32 + 1];
        lists.push_node(children, Float(condition), Some((split, first)));
        lists.parents.extend([at as i32; 2]);
        order.extend([first, first.opposite()].map(|side| split.left + side as usize));
    }
    Ok(lists)
}

impl document::Tree {
    /// A split comes with its side that is the left one there.
    fn push_node(
        &mut self,
        [left, right]: [i32; 2],
        condition: Float,
        split: Option<(&Split, Side)>,
    ) {
        self.left_children.push(left);
        self.right_children.push(right);
        self.split_conditions.push(condition);
        let is_missing_left = split.is_some_and(|(split, first)| split.missing == first);
        self.default_left.push(Flag(is_missing_left.into()));
        let split = split.map(|(split, _)| split);
        self.split_indices.push(split.map_or(0, |split| split.feature as i64));
        self.split_type
            .push(split.is_some_and(|split| matches!(split.test, SplitTest::OneOf(_))).into());
        let gain = split.and_then(|split| narrowed(split.gain.min(f32::MAX.into())).ok());
        self.loss_changes.push(gain.unwrap_or(Float(0.0)));
    }

    fn push_set(&mut self, node: usize, codes: Vec<u32>) -> Result<()> {
        ensure!(
            !codes.is_empty(),
            Data,
            "a split lists no category, and there each must list one; export to ONNX"
        );
        self.categories_nodes.push(node);
        self.categories_segments.push(self.categories.len());
        self.categories_sizes.push(codes.len());
        self.categories.extend(codes);
        Ok(())
    }
}

pub(super) fn narrowed(number: f64) -> Result<Float> {
    ensure!(
        (number as f32).is_finite(),
        Data,
        "it holds {number:e}, which is beyond float32; scale the labels or the weights down"
    );
    Ok(Float(number as f32))
}
