//! Estimates of the memory that each stage of a fit takes, which are checked before the stage starts.
//!
//! They are meant to be a little too high. `python/tests/test_process.py` holds them to that, by
//! training under tighter and tighter limits.

use boskage_runtime::{Result, ThreadPool, ensure_memory};

use super::{Inputs, Problem};
use crate::binning::BYTE_BINS;
use crate::dataset::memory::{F64_BYTES, binning_bytes, bytes_per_column};
use crate::objective::TaskKind;
use crate::params::{Precision, SamplingMethod, Settings};

/// For shuffling the rows, and for `count` folds' weights.
pub(crate) fn ensure_for_folds(rows: usize, count: usize) -> Result<()> {
    let bytes = rows.saturating_mul(count.saturating_mul(2 * F64_BYTES).saturating_add(100));
    ensure_memory(bytes, format_args!("dividing {rows} rows into folds"))
}

/// For a [`Problem`]: finding the bins, and then reading the labels of every set.
pub fn ensure_for_problem(
    inputs: &Inputs<'_, '_>,
    settings: &Settings,
    thread_pool: &ThreadPool,
) -> Result<()> {
    let (data, table) = (inputs.data, &inputs.data.table);
    let sets = || [data].into_iter().chain(inputs.evaluations.iter().map(|(_, set)| *set));
    let binning =
        data.binned.is_none().then(|| binning_bytes(table, settings.max_bin, thread_pool));
    let labels =
        sets().map(|set| set.table.rows() * (set.labels.len() + 3) * F64_BYTES).sum::<usize>();
    let columns = sets().map(|set| set.table.columns() * bytes_per_column(&set.table));
    thread_pool.ensure_memory(
        labels.max(binning.unwrap_or(0)) + columns.sum::<usize>(),
        format_args!("preparing {} rows of {} columns", table.rows(), table.columns()),
    )
}

/// For the CPU's copies of the bins. A dataset that holds only bins has its dense ones in files.
pub fn ensure_for_bin_matrix(problem: &Problem<'_>) -> Result<()> {
    const MAX_COPIED_COLUMNS: usize = 128;
    let (features, columns) = (&problem.data.training().features, &problem.data.binning.columns);
    let (rows, (mut dense, mut entries)) = (features.rows(), (0, 0.0));
    let are_few = columns.iter().filter(|it| !it.is_mostly_zero()).count() <= MAX_COPIED_COLUMNS;
    for column in columns {
        match column.bins() {
            _ if column.is_mostly_zero() => entries += column.density,
            _ if features.are_binned() => {}
            bins if bins > BYTE_BINS => dense += 2 * (1 + usize::from(are_few)),
            bins => dense += 1 + usize::from(are_few || 2 * bins <= BYTE_BINS),
        }
    }
    // Each thread sorts the entries of one block of rows at a time.
    let rows_at_once = rows.min(problem.context.thread_pool.count() << 15);
    let sparse = (entries * (10 * rows + 48 * rows_at_once) as f64) as usize;
    let strips = problem.context.thread_pool.count() * columns.len().min(1024) * 4096;
    let bytes = rows * (dense + F64_BYTES) + sparse + strips + columns.len() * 400;
    ensure_memory(bytes, format_args!("the bins of {rows} rows and {} columns", columns.len()))
}

/// For each set's margins, and the training rows' gradients, on the CPU.
pub fn ensure_for_margins(problem: &Problem<'_>) -> Result<()> {
    let (rows, outputs) = (problem.data.training().features.rows(), problem.outputs());
    let all_rows = rows + problem.data.tables.iter().map(|set| set.features.rows()).sum::<usize>();
    let purpose = format_args!("training on {rows} rows with {outputs} outputs or classes");
    ensure_memory(all_rows * outputs * F64_BYTES, purpose)
}

/// For what the rounds of so many `fits` take on the CPU, beyond what is set up.
pub(crate) fn ensure_for_rounds(problem: &Problem<'_>, fits: usize) -> Result<()> {
    let (settings, outputs) = (&problem.settings, problem.outputs());
    let rows = problem.data.training().features.rows();
    let selects = problem.data.targets.weights.is_some()
        || settings.subsample < 1.0
        || settings.sampling_method == SamplingMethod::Goss;
    let own = rows * (6 + F64_BYTES * (usize::from(selects) + outputs));

    // Histograms are kept up to a budget, and only for nodes with about a row for each bin of a column.
    let columns = &problem.data.binning.columns;
    let bins = columns.iter().map(|column| column.bins().next_multiple_of(8)).sum::<usize>();
    let has_wide_sums = rows > 1 << 15 || settings.histogram_precision == Precision::Full;
    let cell = problem.trees.width * F64_BYTES * (1 + usize::from(has_wide_sums));
    let histogram = bins * cell + (32 << 10);
    let max_leaves = match (settings.max_leaves, settings.max_depth) {
        (0, 0) => rows,
        (0, depth) => 1 << depth.min(30),
        (leaves, _) => leaves,
    };
    let cells = rows as f64 * columns.iter().map(|column| column.density).sum::<f64>();
    let large_nodes = (2.0 * cells / bins.max(1) as f64) as usize;
    let kept = max_leaves.div_ceil(2).min(large_nodes).saturating_mul(histogram);
    let histograms = kept.min((24 << 20).max(cells as usize / 2).max(16 * histogram));
    // The others are built a part at a time, except that a cluster sums them whole.
    let in_use = match problem.context.collective().size() {
        1 => histogram.min(4 << 20) * 2 * problem.context.thread_pool.count(),
        _ => (8 << 20).max(4 * histogram),
    };

    // What sorts the rows, or hands them to the user's functions, works on copies of so many numbers.
    let sorted = outputs * 3 + 5;
    let copies = match problem.objective.task.kind() {
        TaskKind::Ranking | TaskKind::Survival => sorted,
        _ if problem.objective.custom_loss.is_some() => sorted,
        _ if settings.linear_tree || problem.objective.task.losses[0].leaf_quantile().is_some() => {
            4
        }
        _ => 0,
    };
    let measured = problem
        .evaluation
        .sets
        .iter()
        .filter(|it| it.evaluator.needs_margins(problem.metric_context()));
    let measured = measured.map(|eval_set| problem.data.tables[eval_set.table].features.rows());
    let copied = measured.map(|rows| rows * sorted).fold(rows * copies, usize::max);
    let passing = copied * F64_BYTES + in_use;
    let bytes = (own + histograms).saturating_mul(fits).saturating_add(passing);
    ensure_memory(bytes, format_args!("growing trees on {rows} rows"))
}
