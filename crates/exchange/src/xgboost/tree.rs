//! Converts between our trees and XGBoost's parallel arrays.
//!
//! XGBoost sends the categories that a split lists to the right, and we send them to the left, so such
//! a split has its children swapped.

use std::collections::BTreeMap;

use boskage_model::{Model, Side, Split, SplitTest, Tree};
use boskage_runtime::{Result, bail, ensure, error};

use super::document::{self, Flag, Float, Parameters};
use super::threshold;
use crate::categories::FileCodes;
use crate::import::{self, FileNode, FileTree};

const NO_CHILD: i32 = -1;
const NO_PARENT: i32 = i32::MAX;
const NUMERIC_SPLIT: u8 = 0;
const CATEGORICAL_SPLIT: u8 = 1;
/// The feature of a node that was pruned.
const DELETED: i64 = i32::MAX as i64;

/// The tree adds to `output` or, with vector leaves, to all the `outputs`. It keeps XGBoost's
/// category codes.
pub(super) fn read(arrays: &document::Tree, output: usize, outputs: usize) -> Result<Tree> {
    let params = &arrays.tree_param;
    let nodes: usize = params.require("num_nodes")?;
    let width = params.get("size_leaf_vector")?.unwrap_or(1).max(1);
    ensure!(
        output < outputs && (width == 1 || (output, width) == (0, outputs)),
        ModelFile,
        "it does not fit the model's {outputs} outputs"
    );
    let lengths = [
        arrays.left_children.len(),
        arrays.right_children.len(),
        arrays.default_left.len(),
        arrays.split_indices.len(),
        arrays.split_conditions.len(),
        if arrays.split_type.is_empty() { nodes } else { arrays.split_type.len() },
        arrays.base_weights.len() / width,
    ];
    // Before XGBoost 3.2, vector trees lack these.
    let is_complete = |array: &[Float]| array.len() == nodes || (width > 1 && array.is_empty());
    ensure!(
        lengths == [nodes; 7]
            && is_complete(&arrays.sum_hessian)
            && is_complete(&arrays.loss_changes),
        ModelFile,
        "it declares {nodes} nodes, but its arrays have other lengths"
    );
    let tree = import::build_tree(
        &mut XgboostTree { arrays, width, sets: category_sets(arrays)? },
        output,
    )?;
    // Early releases do not count the nodes that were pruned, but mark them.
    let marked = arrays.split_indices.iter().filter(|&&feature| feature == DELETED).count();
    let (unreached, deleted) =
        (nodes - tree.nodes.len(), params.get("num_deleted")?.unwrap_or(marked));
    ensure!(unreached <= deleted, ModelFile, "{unreached} of its nodes have no parent");
    Ok(tree)
}

/// The categories of each categorical split, by node. The sets may not overlap, so that together
/// they are no larger than the file.
fn category_sets(arrays: &document::Tree) -> Result<BTreeMap<usize, &[u32]>> {
    let segments = arrays.categories_segments.iter().zip(&arrays.categories_sizes);
    let (mut sets, mut end) = (BTreeMap::new(), 0);
    for (&node, (&start, &size)) in arrays.categories_nodes.iter().zip(segments) {
        let set = arrays.categories.get(start..).and_then(|rest| rest.get(..size));
        let Some(set) = set.filter(|_| start >= end) else {
            bail!(ModelFile, "the categories of node {node} are out of range");
        };
        sets.insert(node, set);
        end = start + size;
    }
    Ok(sets)
}

struct XgboostTree<'t> {
    arrays: &'t document::Tree,
    width: usize,
    sets: BTreeMap<usize, &'t [u32]>,
}

impl XgboostTree<'_> {
    fn leaf_values(&self, node: usize) -> Option<&[Float]> {
        let (values, index) = match &self.arrays.leaf_weights {
            _ if self.width == 1 => (&self.arrays.split_conditions, node),
            Some(weights) => (weights, self.arrays.right_children[node].try_into().ok()?),
            None => (&self.arrays.base_weights, node),
        };
        values.chunks_exact(self.width).nth(index)
    }
}

impl FileTree for XgboostTree<'_> {
    fn node_count(&self) -> usize {
        self.arrays.left_children.len()
    }

    fn width(&self) -> usize {
        self.width
    }

    fn cover(&self, node: usize) -> f64 {
        self.arrays.sum_hessian.get(node).map_or(0.0, |&sum| f64::from(sum) / self.width as f64)
    }

    fn take(&mut self, node: usize) -> Result<FileNode> {
        let arrays = self.arrays;
        if arrays.left_children[node] == NO_CHILD {
            let values = self
                .leaf_values(node)
                .ok_or_else(|| error!(ModelFile, "leaf {node} has no values"))?;
            return Ok(FileNode::Leaf(values.iter().map(|&value| value.into()).collect(), None));
        }
        let split_type = arrays.split_type.get(node).copied().unwrap_or(NUMERIC_SPLIT);
        let (test, is_swapped) = match (split_type, self.sets.get(&node)) {
            (NUMERIC_SPLIT, _) => {
                match threshold::from_condition(arrays.split_conditions[node].0) {
                    Some(threshold) => (SplitTest::AtMost(threshold), false),
                    // Every number goes right, so the split only separates the missing values.
                    None => (SplitTest::AtMost(f64::INFINITY), true),
                }
            }
            (CATEGORICAL_SPLIT, Some(codes)) => (SplitTest::OneOf(codes.to_vec()), true),
            _ => bail!(
                ModelFile,
                "node {node} has an unknown kind of split, or lacks its categories"
            ),
        };
        let [left, right] = [arrays.left_children[node], arrays.right_children[node]];
        let children = if is_swapped { [right, left] } else { [left, right] };
        let is_missing_left = (arrays.default_left[node].0 != 0) != is_swapped;
        Ok(FileNode::Split {
            feature: arrays.split_indices[node] as usize,
            test,
            missing: if is_missing_left { Side::Left } else { Side::Right },
            gain: arrays.loss_changes.get(node).map_or(0.0, |&gain| gain.into()),
            children: children.map(|child| child as usize),
        })
    }
}

/// `tree` has one output, and constant leaves.
pub(super) fn write(
    tree: &Tree,
    id: usize,
    model: &Model,
    file_codes: &[Option<FileCodes>],
) -> Result<document::Tree> {
    let sizes = [
        ("num_deleted", 0),
        ("num_feature", file_codes.len()),
        ("num_nodes", tree.nodes.len()),
        ("size_leaf_vector", 1),
    ];
    let (tree_param, parents) = (Parameters::of(sizes), vec![NO_PARENT]);
    let mut arrays = document::Tree { id, tree_param, parents, ..Default::default() };
    // XGBoost assumes that a right child directly follows its sibling, so a swapped split changes the
    // numbering. This has our index for each of the file's nodes.
    let mut order = vec![0];
    for id in 0..tree.nodes.len() {
        let (node, value) = (&tree.nodes[order[id]], to_f32(tree.values[order[id]])?);
        arrays.base_weights.push(value);
        arrays.sum_hessian.push(to_f32(node.cover)?);
        let Some(split) = &node.split else {
            arrays.push_leaf(value);
            continue;
        };
        // `left_side` is our side that becomes XGBoost's left.
        let (condition, left_side) = match split.test {
            // This split only separates the missing values, and JSON has no infinity.
            SplitTest::AtMost(f64::INFINITY) => (f32::MIN, Side::Right),
            SplitTest::AtMost(threshold) => {
                (threshold::to_condition(threshold).min(f32::MAX), Side::Left)
            }
            SplitTest::OneOf(_) => {
                let codes = file_codes[split.feature].as_ref();
                let going_to =
                    |side| codes.map_or_else(Vec::new, |codes| codes.going_to(side, split));
                // XGBoost sends unknown categories left, so the other side is listed. It needs a list
                // that is not empty, even for a split that only separates the missing values.
                let mut left_side = model.side_of_unknown(split);
                if going_to(left_side.opposite()).is_empty() {
                    left_side = left_side.opposite();
                }
                arrays.push_set(id, going_to(left_side.opposite()))?;
                (0.0, left_side)
            }
        };
        arrays.push_split(split, Float(condition), order.len() as i32, left_side);
        arrays.parents.extend([id as i32; 2]);
        order.extend([left_side, left_side.opposite()].map(|side| split.left + side as usize));
    }
    Ok(arrays)
}

impl document::Tree {
    fn push_leaf(&mut self, value: Float) {
        self.left_children.push(NO_CHILD);
        self.right_children.push(NO_CHILD);
        self.split_conditions.push(value);
        self.default_left.push(Flag(0));
        self.split_indices.push(0);
        self.split_type.push(NUMERIC_SPLIT);
        self.loss_changes.push(Float(0.0));
    }

    fn push_split(&mut self, split: &Split, condition: Float, left_child: i32, left_side: Side) {
        self.left_children.push(left_child);
        self.right_children.push(left_child + 1);
        self.split_conditions.push(condition);
        self.default_left.push(Flag((split.missing == left_side).into()));
        self.split_indices.push(split.feature as i64);
        self.split_type.push(match split.test {
            SplitTest::AtMost(_) => NUMERIC_SPLIT,
            SplitTest::OneOf(_) => CATEGORICAL_SPLIT,
        });
        self.loss_changes.push(to_f32(split.gain.min(f32::MAX.into())).unwrap_or(Float(0.0)));
    }

    fn push_set(&mut self, node: usize, codes: Vec<u32>) -> Result<()> {
        ensure!(
            !codes.is_empty(),
            Data,
            "a split lists no category, and XGBoost needs at least one; export to ONNX"
        );
        self.categories_nodes.push(node);
        self.categories_segments.push(self.categories.len());
        self.categories_sizes.push(codes.len());
        self.categories.extend(codes);
        Ok(())
    }
}

/// Refuses a number that is too large for `f32`.
pub(super) fn to_f32(number: f64) -> Result<Float> {
    ensure!(
        (number as f32).is_finite(),
        Data,
        "it holds {number:e}, which is beyond float32; scale the labels or the weights down"
    );
    Ok(Float(number as f32))
}
