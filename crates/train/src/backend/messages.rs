//! What the grower and a back end tell each other about the trees that are being grown.

use boskage_model::Tree;
use serde::{Deserialize, Serialize};

use crate::binning::ColumnSet;
use crate::fixed_point::{GradientPair, Scale};
use crate::split::{Rule, SplitRequest};

/// A node of the trees being grown. Numbers start again at each [`Backend::begin_trees`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(pub usize);

/// A place for a node's histograms, one for each output of its tree. It is below [`Capacity::slots`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

/// How a back end wants to be driven. None of it changes a tree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Capacity {
    /// The most trees to grow together.
    pub trees: usize,
    /// The most splits of one tree in a batch.
    pub splits: usize,
    /// How many splits that may prove useless cost less than another batch.
    pub spare_splits: usize,
    /// The most histograms to keep from one batch to a later one.
    pub kept: usize,
    /// With fewer rows than this, building both children is cheaper than keeping a histogram.
    pub rows_worth_keeping: u64,
}

impl Capacity {
    /// A split needs at most two slots: for its children, or for its sums and counts again.
    pub fn slots(self) -> usize {
        self.kept + 2 * self.trees * self.splits
    }

    /// What both back ends can do.
    pub(crate) fn common(self, other: Self) -> Self {
        Self {
            trees: self.trees.min(other.trees),
            splits: self.splits.min(other.splits),
            spare_splits: self.spare_splits.min(other.spare_splits),
            kept: self.kept.min(other.kept),
            rows_worth_keeping: self.rows_worth_keeping.max(other.rows_worth_keeping),
        }
    }
}

/// What a back end knows of a tree from its start.
pub struct Root {
    /// The first of its outputs.
    pub output: usize,
    /// The columns that any of its queries may allow; `None` for all.
    pub columns: Option<ColumnSet>,
}

/// Sends a node's rows to two new nodes. The node keeps them too, and may be divided again.
#[derive(Clone, Debug)]
pub struct Partition {
    pub node: NodeId,
    /// The next two unused numbers, left first.
    pub children: [NodeId; 2],
    /// Its `missing` is never `None`: rows outside the sample may be missing anywhere.
    pub rule: Rule,
    /// How many selected rows go left over all shards, where that is known beforehand.
    pub left_rows: Option<u64>,
}

/// Builds one node's histogram, summed over all shards, and perhaps derives its sibling's.
#[derive(Clone, Debug)]
pub struct HistogramTask {
    pub built: NodeHistogram,
    /// Its slot holds the parent's histogram, from which the built one is subtracted in place.
    pub derived: Option<NodeHistogram>,
    /// Room for the built node's row counts, if its search is to honour `min_child_samples`.
    pub counts: Option<Slot>,
}

impl HistogramTask {
    pub fn nodes(&self) -> impl Iterator<Item = &NodeHistogram> {
        [&self.built].into_iter().chain(&self.derived)
    }
}

#[derive(Clone, Debug)]
pub struct NodeHistogram {
    pub node: NodeId,
    pub slot: Slot,
    /// Its selected rows, over all shards.
    pub rows: u64,
    /// Whether a later job may read the slot.
    pub keep: bool,
    /// `None` if the histogram is only there to be subtracted.
    pub request: Option<SplitRequest>,
}

/// A tree whose nodes' rows a back end still holds.
pub struct GrownTree {
    pub tree: Tree,
    /// The back end's number for each of its nodes.
    pub nodes: Vec<NodeId>,
    /// One for each of the tree's values.
    pub sums: Vec<GradientPair>,
    /// One for each of its outputs.
    pub scales: Vec<Scale>,
    /// For each of its outputs, `path_smooth` as a rounded hessian.
    pub smoothing: Vec<f64>,
}

/// One output of one leaf of a [`GrownTree`].
#[derive(Clone, Copy)]
pub struct Leaf {
    pub node: NodeId,
    pub output: usize,
    /// Among the tree's values.
    pub value_index: usize,
}

impl GrownTree {
    /// The places of each split node's values and of its children's, from the root down.
    pub(crate) fn parent_child_indices(&self) -> Vec<(usize, [usize; 2])> {
        let (width, nodes) = (self.tree.width(), self.tree.nodes.iter().enumerate());
        let splits = nodes.filter_map(|(index, node)| Some((index, node.split.as_ref()?.left)));
        let of_split = |(index, left): (usize, usize)| {
            (0..width).map(move |k| (index * width + k, [left * width + k, (left + 1) * width + k]))
        };
        splits.flat_map(of_split).collect()
    }

    pub fn leaves(&self) -> impl Iterator<Item = Leaf> {
        let (width, first) = (self.tree.width(), self.tree.output);
        let leaves = self
            .tree
            .nodes
            .iter()
            .zip(&self.nodes)
            .enumerate()
            .filter(|(_, (node, _))| node.split.is_none());
        leaves.flat_map(move |(index, (_, &node))| {
            (0..width).map(move |k| Leaf {
                node,
                output: first + k,
                value_index: index * width + k,
            })
        })
    }
}

/// Asks for some [ranks](crate::sort::quantiles) among the residuals of a node's selected rows: their
/// labels less their margins, weighted by their rounded hessians.
pub struct ResidualRanks {
    pub node: NodeId,
    pub output: usize,
    /// In rising order.
    pub ranks: [i64; 2],
}
