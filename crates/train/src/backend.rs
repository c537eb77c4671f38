//! The line between the grower, which decides, and a back end, which holds one shard's rows.
//!
//! A back end owns bins, scores, gradients, row sets and histograms. Nothing of the size of the
//! data crosses this line. Every call works on a batch, so that a GPU has few round trips.

use boskage_math::{Chance, ExactSum};
use boskage_model::Forest;
use boskage_runtime::Result;
use serde::{Deserialize, Serialize};

use crate::Metric;
use crate::fixed_point::{RowCount, Scale, Summary};
use crate::split::{Candidate, Query, Rule};

/// A node of the trees being grown. Numbers start again at each [`Backend::plant`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(pub usize);

/// A place for one histogram, below [`Capacity::slots`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot(pub usize);

/// How a back end wants to be driven. None of it changes a tree.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Capacity {
    /// The most trees to grow together.
    pub trees: usize,
    /// The most splits of one tree in a batch.
    pub splits: usize,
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
            kept: self.kept.min(other.kept),
            rows_worth_keeping: self.rows_worth_keeping.max(other.rows_worth_keeping),
        }
    }
}

/// Sends a node's rows to two new nodes. The node keeps them too, and may be divided again.
#[derive(Clone, Debug)]
pub struct Partition {
    pub node: NodeId,
    /// The next two unused numbers, left first.
    pub children: [NodeId; 2],
    /// Its `missing` is never `None`: rows outside the sample may be missing anywhere.
    pub rule: Rule,
}

/// Builds one node's histogram, summed over all shards, and perhaps derives its sibling's.
#[derive(Clone, Debug)]
pub struct Job {
    pub built: Visit,
    /// Its slot holds the parent's histogram, from which the built one is subtracted in place.
    pub derived: Option<Visit>,
    /// Room for the built node's row counts, if its search is to honour `min_child_samples`.
    pub counts: Option<Slot>,
}

impl Job {
    pub fn visits(&self) -> impl Iterator<Item = &Visit> {
        [&self.built].into_iter().chain(&self.derived)
    }
}

#[derive(Clone, Debug)]
pub struct Visit {
    pub node: NodeId,
    pub slot: Slot,
    /// Whether a later job may read the slot.
    pub keep: bool,
    /// `None` if the histogram is only there to be subtracted.
    pub query: Option<Query>,
}

/// One shard. Results are this shard's alone, except those of [`search`](Self::search).
pub trait Backend: Send {
    fn capacity(&self) -> Capacity;

    /// Chooses the rows that trees learn from: those with weight that `sample` picks by their row
    /// numbers. The others still follow every split, so that their scores stay current.
    fn select_rows(&mut self, sample: Option<Chance>) -> Result<RowCount>;

    /// Computes the selected rows' derivatives, and rounds them by each output's scale.
    fn differentiate(&mut self, scales: &[Scale]) -> Result<Vec<Summary>>;

    /// Starts a tree for each of `outputs`. The root of the i-th is node i.
    fn plant(&mut self, outputs: &[usize]) -> Result<()>;

    /// Returns how many selected rows went left at each node.
    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>>;

    /// Returns each visit's best split, in the order of [`Job::visits`].
    fn search(&mut self, jobs: &[Job]) -> Result<Vec<Option<Candidate>>>;

    /// Adds a value to the training scores of each node's rows.
    fn add_leaves(&mut self, leaves: &[(NodeId, f64)]) -> Result<()>;

    /// Adds some trees to the scores of every evaluation set.
    fn advance_evaluations(&mut self, trees: &Forest) -> Result<()>;

    /// The sum of each metric's weighted terms over evaluation set number `set`.
    fn measure(&mut self, set: usize, metrics: &[Metric]) -> Result<Vec<ExactSum>>;
}
