//! Chooses how large the trainer's batches are. That affects the speed, and never the model.

use boskage_train::Problem;
use boskage_train::backend::Capacity;

use crate::bin_matrix::{BinMatrix, LANES};
use crate::histogram::Line;

pub(crate) fn capacity(bin_matrix: &BinMatrix, problem: &Problem<'_>) -> Capacity {
    const BATCH_BYTES: usize = 4 << 20;
    const TASKS_PER_THREAD: usize = 4;
    const MAX_SPLITS: usize = 128;
    const SPECULATIVE_SPLITS: usize = 8;
    const MIN_KEPT_BYTES: usize = 12 << 20;
    const MIN_KEPT: usize = 16;
    const MAX_KEPT: usize = 1024;
    let tiles = &bin_matrix.shapes;
    let lines = tiles.iter().map(|tile| tile.lines).sum::<usize>().max(1);
    let node_bytes = problem.trees.width * lines * size_of::<Line>();
    let row_cost = tiles.iter().map(|tile| tile.row_cost).sum::<f64>().max(1.0);
    let splits_to_fill_threads =
        (TASKS_PER_THREAD * problem.context.thread_pool.count()).div_ceil(tiles.len().max(1));
    let kept_bytes = MIN_KEPT_BYTES.max(bin_matrix.dense_bytes() / 4);
    // Large batches pay, because nodes that are split together share the columns that they read. But under
    // a limit on the leaves, they also hold more splits that are discarded.
    let max_splits = if problem.settings.max_leaves > 0 { SPECULATIVE_SPLITS } else { MAX_SPLITS };
    let suitable_splits = (BATCH_BYTES / node_bytes).min(max_splits);
    Capacity {
        trees: trees_together(problem),
        splits: suitable_splits.max(splits_to_fill_threads).min(MAX_SPLITS),
        spare_splits: 0,
        kept: (kept_bytes / node_bytes).clamp(MIN_KEPT, MAX_KEPT),
        // A kept cell's round trip through memory takes about as long as one update.
        rows_worth_keeping: ((lines * LANES) as f64 / row_cost) as u64,
    }
}

/// The nodes of one tree on a small table cannot keep many threads busy, so several outputs' trees then
/// grow in the same batches. Each takes memory, and more if it has its own sample of the columns.
fn trees_together(problem: &Problem<'_>) -> usize {
    const THREADS_PER_TREE: usize = 4;
    const ROWS_PER_THREAD: usize = 8192;
    let threads = problem.context.thread_pool.count();
    let has_idle_threads = problem.data.targets.rows < threads * ROWS_PER_THREAD;
    if has_idle_threads && problem.settings.colsample_bytree == 1.0 {
        threads.div_ceil(THREADS_PER_TREE).min(problem.outputs() / problem.trees.width)
    } else {
        1
    }
}
