//! The line between the grower, which decides, and a back end, which holds one shard's rows.
//!
//! A back end owns bins, scores, gradients, row sets and histograms. Nothing of the size of the
//! data crosses this line. Every call works on a batch, so that a GPU has few round trips.

use boskage_math::ExactSum;
use boskage_model::{FlatEnsemble, Tree};
use boskage_runtime::Result;
use serde::{Deserialize, Serialize};

use crate::binning::ColumnSet;
use crate::fixed_point::{GradientPair, GradientStats, RowCount, Scale};
use crate::moments::{LeafRanges, LeafScaling, LinearLeafSpec};
use crate::ordered::Ranking;
use crate::sampling::Sample;
use crate::split::{Candidate, Rule, SplitRequest};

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
    pub place: usize,
}

impl GrownTree {
    /// The places of each split node's values and of its children's, from the root down.
    pub(crate) fn families(&self) -> Vec<(usize, [usize; 2])> {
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
            (0..width).map(move |k| Leaf { node, output: first + k, place: index * width + k })
        })
    }
}

/// Asks for some [ranks](crate::quantiles) among the residuals of a node's selected rows: their
/// labels less their margins, weighted by their rounded hessians.
pub struct Ranks {
    pub node: NodeId,
    pub output: usize,
    /// In rising order.
    pub ranks: [i64; 2],
}

/// One shard. Results are this shard's alone, unless they are said to be over all shards.
pub trait Backend: Send {
    fn capacity(&self) -> Capacity;

    /// The margins of one of the problem's tables, output after output.
    fn margins(&mut self, table: usize) -> Result<Vec<f64>>;

    /// Takes what [`Loss::Precomputed`](crate::Loss::Precomputed) reads: each output's gradients, and then each
    /// one's hessians.
    fn set_gradients(&mut self, derivatives: Vec<f64>) -> Result<()>;

    /// Supplies itself with the derivatives of `ranking`, which is the same at every call. False if
    /// it leaves that to the host.
    fn set_ranking_gradients(&mut self, _ranking: &Ranking) -> Result<bool> {
        Ok(false)
    }

    /// Chooses the rows that trees learn from. The others still follow every split, so that their
    /// margins stay current.
    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount>;

    /// Computes the selected rows' derivatives, and rounds them by each output's scale.
    fn compute_gradients(&mut self, scales: &[Scale]) -> Result<Vec<GradientStats>>;

    /// How many selected rows each [size class](crate::sampling::size_class) has.
    fn count_sizes(&mut self) -> Result<Vec<u64>>;

    /// Starts some trees. The root of the i-th is node i.
    fn begin_trees(&mut self, roots: &[Root]) -> Result<()>;

    /// Returns how many selected rows went left at each node.
    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>>;

    /// Returns each visit's best split over all shards, in the order of [`HistogramTask::nodes`].
    fn search(&mut self, tasks: &[HistogramTask]) -> Result<Vec<Option<Candidate>>>;

    /// The residual at each rank over all shards, request after request.
    fn find_residuals(&mut self, requests: &[Ranks]) -> Result<Vec<f64>>;

    fn leaf_ranges(&mut self, linear_leaves: &[LinearLeafSpec]) -> Result<Vec<LeafRanges>>;

    /// The moments of the patches that were last surveyed, one after another.
    fn sum_moments(
        &mut self,
        linear_leaves: &[LinearLeafSpec],
        scalings: &[LeafScaling],
    ) -> Result<Vec<i64>>;

    /// Adds the trees to the training margins. Any linear leaves are among the last patches.
    fn add_leaves(&mut self, grown_trees: &[GrownTree]) -> Result<()>;

    /// Adds any trees to the margins of one of the problem's tables, by its raw values.
    fn add_trees(&mut self, table: usize, trees: &FlatEnsemble) -> Result<()>;

    /// The sum of each probe's weighted terms over one of the problem's trials.
    fn measure(&mut self, eval_set: usize) -> Result<Vec<ExactSum>>;
}
