//! The boundary between the trainer, which makes every decision, and a back end, which holds one shard
//! of the rows on one device.
//!
//! A back end owns the bins, the margins, the gradients, each node's rows and the histograms. It has
//! four jobs, with a trait for each. Every call works on a batch, so that a GPU needs few round trips.
//! Results cover this shard alone, unless they are said to cover all shards. A back end may also offer
//! to grow whole trees, as a [`DeviceGrower`].
//!
//! Only splits, counts and sums cross the boundary, except where the host has to compute something
//! for each row: see [`ScoreBackend::margins`] and [`GradientBackend::set_gradients`].

mod device_grower;
mod messages;
pub mod moments;
mod multi_device;
pub mod sampling;

use boskage_math::RandomKey;
use boskage_model::FlatEnsemble;
use boskage_runtime::Result;

pub use self::device_grower::{DeviceGrower, DeviceNode, DeviceSplit, DeviceTree, LeafRule};
pub use self::messages::{
    Capacity, GrownTree, HistogramTask, Leaf, NodeHistogram, NodeId, Partition, ResidualRanks,
    Root, Slot,
};
use self::moments::{LeafRanges, LeafScaling, LinearLeafSpec};
pub use self::multi_device::MultiDeviceBackend;
use self::sampling::Sample;
use crate::fixed_point::{GradientStats, RowCount, Scale};
use crate::metric::Measurement;
use crate::split::Candidate;

/// Anything that does all four jobs.
pub trait Backend: GradientBackend + TreeBackend + LeafBackend + ScoreBackend + Send {}

impl<B: GradientBackend + TreeBackend + LeafBackend + ScoreBackend + Send> Backend for B {}

/// Samples rows, and computes their gradients and hessians in fixed point.
pub trait GradientBackend {
    /// Computes the derivatives of the problem's [precomputed loss](crate::Problem::precomputed_loss), if
    /// it has one, at the current margins. Call it once a round, with that round's `key`.
    fn precompute_gradients(&mut self, key: RandomKey) -> Result<()>;

    /// Takes those derivatives instead, as one of several devices: each output's gradients, and then each
    /// output's hessians.
    fn set_gradients(&mut self, derivatives: Vec<f64>) -> Result<()>;

    /// Chooses the rows that the next trees learn from. The margins of the other rows still stay
    /// current.
    fn select_rows(&mut self, sample: &Sample) -> Result<RowCount>;

    /// Computes the selected rows' derivatives, and rounds them by each output's scale.
    fn compute_gradients(&mut self, scales: &[Scale]) -> Result<Vec<GradientStats>>;

    /// Counts the selected rows by the [size of their gradient](sampling::magnitude_bucket).
    fn count_magnitudes(&mut self) -> Result<Vec<u64>>;
}

/// Builds histograms, searches them for splits, and partitions the rows.
pub trait TreeBackend {
    fn capacity(&self) -> Capacity;

    /// Present if the back end can grow this problem's trees by itself. A fit then uses only that.
    fn device_grower(&mut self) -> Option<&mut dyn DeviceGrower> {
        None
    }

    /// Starts some trees. The root of the i-th is `NodeId(i)`.
    fn begin_trees(&mut self, roots: &[Root]) -> Result<()>;

    /// Returns how many selected rows went left at each node.
    fn partition(&mut self, partitions: &[Partition]) -> Result<Vec<u64>>;

    /// Returns the best split over all shards for each of the tasks' [nodes](HistogramTask::nodes).
    fn search(&mut self, tasks: &[HistogramTask]) -> Result<Vec<Option<Candidate>>>;
}

/// Gathers the statistics of the leaves' rows that quantile leaves and linear leaves are fitted to.
pub trait LeafBackend {
    /// Returns the residual at each rank over all shards, two for each request.
    fn find_residuals(&mut self, requests: &[ResidualRanks]) -> Result<Vec<f64>>;

    /// Returns each leaf's gradient sums, and the range of each of its features.
    fn leaf_ranges(&mut self, leaves: &[LinearLeafSpec]) -> Result<Vec<LeafRanges>>;

    /// Returns the sums of the normal equations, leaf after leaf. The `leaves` are those of the last
    /// call to [`leaf_ranges`](Self::leaf_ranges).
    fn sum_moments(
        &mut self,
        leaves: &[LinearLeafSpec],
        scalings: &[LeafScaling],
    ) -> Result<Vec<i64>>;
}

/// Keeps the margins of the problem's tables current, and sums metrics over them.
pub trait ScoreBackend {
    /// Adds trees that were just grown to the training margins, using the rows that each leaf already
    /// has. Any linear leaves were in the last call to [`LeafBackend::leaf_ranges`].
    fn add_leaves(&mut self, trees: &[GrownTree]) -> Result<()>;

    /// Adds any trees to the margins of one table, by predicting from its raw values.
    fn add_trees(&mut self, table: usize, trees: &FlatEnsemble) -> Result<()>;

    /// Computes what it can of an evaluation set's metrics.
    fn measure(&mut self, eval_set: usize) -> Result<Measurement>;

    /// Queues the work of the next [`measure`](Self::measure) of each set, which then need not wait for what
    /// is queued later. The margins must not change in between.
    fn start_measuring(&mut self) -> Result<()> {
        Ok(())
    }

    /// Returns the margins of one table, output-major.
    fn margins(&mut self, table: usize) -> Result<Vec<f64>>;
}
