//! What the grower and a back end tell each other about the trees that are being grown.
//!
//! *Selected* rows are those that the trees learn from, after row sampling. A histogram is *built*
//! from a node's rows, or *derived* by subtracting its sibling's from its parent's.

use boskage_model::Tree;
use serde::{Deserialize, Serialize};

use crate::binning::ColumnSet;
use crate::fixed_point::{GradientPair, Scale};
use crate::split::{Rule, SplitRequest};

/// A node of the trees that are being grown. Ids start from 0 again at each
/// [`begin_trees`](super::TreeBackend::begin_trees).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(pub usize);

/// An index in the back end's pool of histograms, below [`Capacity::slots`]. A slot holds one node's
/// histograms: one for each output of its tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

/// The batch sizes and the memory that suit a back end. They change the speed, but never a tree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Capacity {
    /// The maximum number of trees that grow together.
    pub trees: usize,
    /// The maximum number of one tree's splits in a batch.
    pub splits: usize,
    /// How many speculative splits, which leaf-wise growth may discard, cost less than another batch.
    pub spare_splits: usize,
    /// The maximum number of histograms that are kept for subtraction in a later batch.
    pub kept: usize,
    /// For a node with fewer rows, building both children's histograms is cheaper than keeping its own.
    pub rows_worth_keeping: u64,
}

impl Capacity {
    /// The size of the pool. A split needs at most two slots: for its children or, if its node is
    /// searched again, for that node's sums and row counts.
    pub fn slots(self) -> usize {
        self.kept + 2 * self.trees * self.splits
    }

    /// A capacity that suits both back ends.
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

/// What a back end is told of a tree when it begins.
pub struct Root {
    /// The tree's first output.
    pub output: usize,
    /// The columns that any of the tree's nodes may be split on; `None` for all.
    pub columns: Option<ColumnSet>,
}

/// Divides a node's rows between two new nodes. The node keeps its rows too, so that it can be divided
/// again if this split is discarded.
#[derive(Clone, Debug)]
pub struct Partition {
    pub node: NodeId,
    /// The next two unused ids, left first.
    pub children: [NodeId; 2],
    /// It always has a side for missing values, because rows that are not selected may have some.
    pub rule: Rule,
    /// How many selected rows go left over all shards, if that is known beforehand.
    pub left_rows: Option<u64>,
}

/// Builds one node's histogram from its rows, summed over all shards. It may also derive the sibling's,
/// by histogram subtraction.
#[derive(Clone, Debug)]
pub struct HistogramTask {
    pub built: NodeHistogram,
    /// The sibling. Its slot holds the parent's histogram, from which the built one is subtracted in
    /// place.
    pub derived: Option<NodeHistogram>,
    /// A slot for the built node's row counts, if its search must enforce `min_child_samples`.
    pub counts: Option<Slot>,
}

impl HistogramTask {
    /// The built node, and then the derived one.
    pub fn nodes(&self) -> impl Iterator<Item = &NodeHistogram> {
        [&self.built].into_iter().chain(&self.derived)
    }
}

/// Where one node's histogram goes, and what is done with it.
#[derive(Clone, Debug)]
pub struct NodeHistogram {
    pub node: NodeId,
    pub slot: Slot,
    /// The node's selected rows, over all shards.
    pub rows: u64,
    /// Whether a later task may read the slot.
    pub keep: bool,
    /// The split search to run on it. `None` if the histogram is needed only for subtraction.
    pub request: Option<SplitRequest>,
}

/// A tree that has its final shape, while the back end still knows the rows of each node.
pub struct GrownTree {
    pub tree: Tree,
    /// The back end's id for each of `tree.nodes`.
    pub nodes: Vec<NodeId>,
    /// The gradient and hessian sums behind each of `tree.values`.
    pub sums: Vec<GradientPair>,
    /// The fixed-point scale of each output.
    pub scales: Vec<Scale>,
    /// For each output, `path_smooth` as a fixed-point hessian.
    pub smoothing: Vec<f64>,
}

/// One output of one leaf of a [`GrownTree`].
#[derive(Clone, Copy)]
pub struct Leaf {
    pub node: NodeId,
    pub output: usize,
    /// Its index in the tree's `values`, which have one entry for each node and output.
    pub value_index: usize,
}

impl GrownTree {
    /// `(parent, [left, right])` for each split and output, as indices in the tree's `values`. A parent
    /// comes before its children.
    pub(crate) fn parent_child_indices(&self) -> Vec<(usize, [usize; 2])> {
        let width = self.tree.width();
        let mut indices = Vec::new();
        for (parent, node) in self.tree.nodes.iter().enumerate() {
            let Some(split) = &node.split else { continue };
            for output in 0..width {
                let index_of = |node: usize| node * width + output;
                indices.push((index_of(parent), [index_of(split.left), index_of(split.left + 1)]));
            }
        }
        indices
    }

    pub fn leaves(&self) -> impl Iterator<Item = Leaf> {
        let (width, first_output) = (self.tree.width(), self.tree.output);
        let nodes = self.nodes.iter().enumerate();
        let leaves = nodes.filter(|&(index, _)| self.tree.nodes[index].split.is_none());
        leaves.flat_map(move |(index, &node)| {
            (0..width).map(move |offset| Leaf {
                node,
                output: first_output + offset,
                value_index: index * width + offset,
            })
        })
    }
}

/// Asks for two weighted [quantiles](crate::sort::quantiles) of the residuals, `label - margin`, of a
/// node's selected rows. A row's weight is its fixed-point hessian.
pub struct ResidualRanks {
    pub node: NodeId,
    pub output: usize,
    /// The cumulative weights at which the quantiles lie, in increasing order.
    pub ranks: [i64; 2],
    /// The weight of all those rows, over all shards.
    pub total_weight: i64,
}
