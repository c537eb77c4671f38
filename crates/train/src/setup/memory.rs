//! Estimates of the memory that each stage of a fit takes. They are checked before the stage starts, so
//! that a fit that is too large ends with an error instead of being killed.
//!
//! They follow the layouts of the `cpu` crate, and are meant to be a little too high.
//! `python/tests/test_process.py` checks that, by training under tighter and tighter limits.

use boskage_runtime::{Result, ThreadPool, ensure_memory};

use super::{Inputs, Problem, ScoredTable};
use crate::binning::BYTE_BINS;
use crate::dataset::Dataset;
use crate::dataset::memory::{F64_BYTES, binning_bytes, bytes_per_column};
use crate::metric::Measurement;
use crate::objective::TaskKind;
use crate::params::{Precision, SamplingMethod, Settings};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// The CPU back end works on blocks of at most this many rows.
const BLOCK_ROWS: usize = 1 << 15;
/// Up to this many dense columns are also kept column-major, for partitioning.
const MAX_COPIED_COLUMNS: usize = 128;

/// For shuffling the rows, and for the two weight vectors of each of `count` folds.
pub(crate) fn ensure_for_folds(rows: usize, count: usize) -> Result<()> {
    const SHUFFLE_BYTES_PER_ROW: usize = 100;
    let bytes_per_row = count.saturating_mul(2 * F64_BYTES).saturating_add(SHUFFLE_BYTES_PER_ROW);
    let purpose = format_args!("dividing {rows} rows into folds");
    ensure_memory(rows.saturating_mul(bytes_per_row), purpose)
}

/// For a [`Problem`]. It finds the bins and then reads the labels, so only the larger of those counts.
pub fn ensure_for_problem(
    inputs: &Inputs<'_, '_>,
    settings: &Settings,
    thread_pool: &ThreadPool,
) -> Result<()> {
    let table = &inputs.data.table;
    let binning = match inputs.data.binned {
        Some(_) => 0,
        None => binning_bytes(table, settings.max_bin, thread_pool),
    };
    let label_bytes = |set: &Dataset<'_>| set.table.rows() * (set.labels.len() + 3) * F64_BYTES;
    let column_bytes = |set: &Dataset<'_>| set.table.columns() * bytes_per_column(&set.table);
    let labels: usize = inputs.all_sets().map(label_bytes).sum();
    let columns: usize = inputs.all_sets().map(column_bytes).sum();
    thread_pool.ensure_memory(
        labels.max(binning) + columns,
        format_args!("preparing {} rows of {} columns", table.rows(), table.columns()),
    )
}

/// For the CPU's bin matrix.
pub fn ensure_for_bin_matrix(problem: &Problem<'_>) -> Result<()> {
    const BYTES_PER_SPARSE_ENTRY: usize = 10;
    const BYTES_TO_SORT_AN_ENTRY: usize = 48;
    const OVERHEAD_PER_COLUMN: usize = 400;
    let columns = &problem.data.binning.columns;
    let (rows, threads) = (training_rows(problem), problem.context.thread_pool.count());

    let dense = rows * (dense_bytes_per_row(problem) + F64_BYTES);
    let sparse_columns = columns.iter().filter(|column| column.is_mostly_zero());
    let entries_per_row: f64 = sparse_columns.map(|column| column.density).sum();
    // Each thread sorts the entries of one block at a time.
    let rows_being_sorted = rows.min(threads * BLOCK_ROWS);
    let full_column = BYTES_PER_SPARSE_ENTRY * rows + BYTES_TO_SORT_AN_ENTRY * rows_being_sorted;
    let sparse = (entries_per_row * full_column as f64) as usize;
    let read_buffers = threads * columns.len().min(1024) * 4 * KIB;

    let bytes = dense + sparse + read_buffers + columns.len() * OVERHEAD_PER_COLUMN;
    ensure_memory(bytes, format_args!("the bins of {rows} rows and {} columns", columns.len()))
}

fn dense_bytes_per_row(problem: &Problem<'_>) -> usize {
    // A dataset that holds only bins keeps its dense ones in files.
    if problem.data.training().features.are_binned() {
        return 0;
    }
    let dense = problem.data.binning.columns.iter().filter(|column| !column.is_mostly_zero());
    let all_are_copied = dense.clone().count() <= MAX_COPIED_COLUMNS;
    let bytes_of = |bins: usize| {
        let bytes_per_bin = if bins > BYTE_BINS { 2 } else { 1 };
        let may_be_bundled = 2 * bins <= BYTE_BINS;
        let copies = if all_are_copied || may_be_bundled { 2 } else { 1 };
        copies * bytes_per_bin
    };
    dense.map(|column| bytes_of(column.bins())).sum()
}

/// For every table's margins, and the training rows' gradients, on the CPU.
pub fn ensure_for_margins(problem: &Problem<'_>) -> Result<()> {
    let (rows, outputs) = (training_rows(problem), problem.outputs());
    let rows_with_margins: usize = problem.data.tables.iter().map(|set| set.features.rows()).sum();
    let purpose = format_args!("training on {rows} rows with {outputs} outputs or classes");
    ensure_memory((rows + rows_with_margins) * outputs * F64_BYTES, purpose)
}

/// For what the rounds of so many `fits` take on the CPU, beyond what is already set up.
pub(crate) fn ensure_for_rounds(problem: &Problem<'_>, fits: usize) -> Result<()> {
    const ROW_LIST_BYTES: usize = 7;
    let (settings, rows) = (&problem.settings, training_rows(problem));
    let scales_weights = settings.sampling_method != SamplingMethod::Uniform;
    let numbers_per_row = problem.outputs() + usize::from(scales_weights);
    let per_fit = rows * (ROW_LIST_BYTES + F64_BYTES * numbers_per_row)
        + kept_histograms(problem)
        + validation_bins(problem);
    let running_fits = fits.min(problem.context.thread_pool.count());
    let temporary = histograms_being_built(problem)
        + sampled_tiles(problem)
        + running_fits * temporary_row_copies(problem);
    let bytes = per_fit.saturating_mul(fits).saturating_add(temporary);
    ensure_memory(bytes, format_args!("growing trees on {rows} rows"))
}

/// The bytes of the tiles that are filled for each tree, from its sample of the columns.
fn sampled_tiles(problem: &Problem<'_>) -> usize {
    let (columns, fraction) =
        (problem.data.binning.columns.len(), problem.settings.colsample_bytree);
    let sampled = (fraction * columns.min(MAX_COPIED_COLUMNS) as f64) as usize;
    if fraction < 1.0 { training_rows(problem) * (sampled + 1).next_multiple_of(8) } else { 0 }
}

/// The bytes of the validation tables' bins, if the trees come to use every column.
fn validation_bins(problem: &Problem<'_>) -> usize {
    let bytes_of = |table: &ScoredTable<'_>| {
        let columns = problem.data.binning.columns.iter();
        let dense = columns.filter(|column| !table.features.has_entries(column.feature));
        let row_bytes = dense.map(|column| if column.bins() > BYTE_BINS { 2 } else { 1 });
        table.features.rows() * row_bytes.sum::<usize>()
    };
    problem.data.tables[1..].iter().map(bytes_of).sum()
}

fn training_rows(problem: &Problem<'_>) -> usize {
    problem.data.training().features.rows()
}

/// The bins of one histogram, with padding.
fn total_bins(problem: &Problem<'_>) -> usize {
    problem.data.binning.columns.iter().map(|column| column.bins().next_multiple_of(8)).sum()
}

fn bytes_per_histogram(problem: &Problem<'_>) -> usize {
    // A gradient and a hessian share 64 bits, unless their sums may outgrow that.
    let has_wide_sums = training_rows(problem) > BLOCK_ROWS
        || problem.settings.histogram_precision == Precision::Full;
    let bytes_per_bin = problem.trees.width * if has_wide_sums { 16 } else { 8 };
    total_bins(problem) * bytes_per_bin + 32 * KIB
}

/// The bytes of the histograms that one fit keeps for subtraction.
fn kept_histograms(problem: &Problem<'_>) -> usize {
    let (rows, histogram) = (training_rows(problem), bytes_per_histogram(problem));
    let max_leaves = match (problem.settings.max_leaves, problem.settings.max_depth) {
        (0, 0) => rows,
        (0, max_depth) => 1 << max_depth.min(30),
        (max_leaves, _) => max_leaves,
    };
    // A node keeps its histogram only if it has about as many cells as the histogram has bins.
    let densities = problem.data.binning.columns.iter().map(|column| column.density);
    let cells = rows as f64 * densities.sum::<f64>();
    let large_nodes = (2.0 * cells / total_bins(problem).max(1) as f64) as usize;
    let wanted = max_leaves.div_ceil(2).min(large_nodes).saturating_mul(histogram);
    let budget = (24 * MIB).max(cells as usize / 2).max(16 * histogram);
    wanted.min(budget)
}

/// The bytes of the other histograms. Each thread builds a part at a time, but a cluster sums them whole.
fn histograms_being_built(problem: &Problem<'_>) -> usize {
    let histogram = bytes_per_histogram(problem);
    match problem.context.collective().size() {
        1 => histogram.min(4 * MIB) * 2 * problem.context.thread_pool.count(),
        _ => (8 * MIB).max(4 * histogram),
    }
}

/// The bytes of the largest copy that one step makes, to sort rows or to pass them to a user's function.
fn temporary_row_copies(problem: &Problem<'_>) -> usize {
    let (task, numbers_to_sort_a_row) = (&problem.objective.task, problem.outputs() * 3 + 5);
    let gradients_are_copied = matches!(task.kind(), TaskKind::Ranking | TaskKind::Survival)
        || problem.objective.custom_loss.is_some();
    let leaves_read_rows = problem.settings.linear_tree || task.losses[0].leaf_quantile().is_some();
    let numbers_per_training_row = if gradients_are_copied {
        numbers_to_sort_a_row
    } else if leaves_read_rows {
        4
    } else {
        0
    };

    let mut numbers = training_rows(problem) * numbers_per_training_row;
    for set in &problem.evaluation.sets {
        if set.evaluator.needs_margins(problem.metric_context(), &Measurement::default()) {
            let rows = problem.data.tables[set.table].features.rows();
            numbers = numbers.max(rows * numbers_to_sort_a_row);
        }
    }
    numbers * F64_BYTES
}
