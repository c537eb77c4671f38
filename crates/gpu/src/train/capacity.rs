//! Chooses how large the trainer's batches are. That affects the speed, and never the model.

use boskage_train::Problem;
use boskage_train::backend::Capacity;
use boskage_train::fixed_point::GradientPair;

use super::split_search;

/// A launch has a layer for each histogram of a batch, and the number of layers is limited.
const MAX_NODES: usize = 8192;
/// A batch's round trips take about as long as the GPU needs to search this many cells, and as the
/// host needs for [`MAX_SPARE_SPLITS`]. Up to those, it pays to make splits that may prove useless.
const SPARE_CELLS: usize = 2 << 20;
const MAX_SPARE_SPLITS: usize = 64;

/// How a back end uses its GPU.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// How many fits run at once, each on an equal share of the multiprocessors.
    pub concurrent_fits: usize,
    pub max_histogram_bytes: usize,
    /// If false, the trainer grows every tree. That is the reference for the GPU's own grower.
    pub grows_trees: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { concurrent_fits: 1, max_histogram_bytes: 2 << 30, grows_trees: true }
    }
}

/// The largest batches that the trees can fill, given a third of the free memory for histograms and a
/// third for row lists.
pub(super) fn choose(
    problem: &Problem<'_>,
    tuning: Tuning,
    histogram_cells: usize,
    free_bytes: usize,
) -> Capacity {
    let (settings, width) = (&problem.settings, problem.trees.width);
    let mut leaves = MAX_NODES;
    if settings.max_leaves > 0 {
        leaves = leaves.min(settings.max_leaves);
    }
    if settings.max_depth > 0 {
        leaves = leaves.min(1 << settings.max_depth.min(20));
    }

    let slot_bytes = width * histogram_cells * size_of::<GradientPair>()
        + split_search::bytes_per_node(problem, histogram_cells);
    let slots = ((free_bytes / 3).min(tuning.max_histogram_bytes) / slot_bytes.max(1)).max(4);
    let row_list_bytes = 2 * problem.data.targets.rows * size_of::<u32>();
    let trees = (free_bytes / 3 / row_list_bytes.max(1))
        .min(slots / (2 * leaves))
        .min(MAX_NODES / leaves)
        .clamp(1, problem.outputs() / width);
    // A split needs two slots, and at least half of all slots are left for kept histograms.
    let splits = (slots / 4 / trees).min(MAX_NODES / width).clamp(1, leaves / 2);
    let spare_splits = (SPARE_CELLS / (width * histogram_cells).max(1)).min(MAX_SPARE_SPLITS);
    Capacity {
        trees,
        splits,
        spare_splits: spare_splits / trees,
        kept: (slots - 2 * trees * splits).min(trees * leaves),
        rows_worth_keeping: 0,
    }
}
