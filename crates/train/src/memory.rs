//! Estimates of the memory that each stage of a fit takes, which are checked before the stage starts.
//!
//! They are meant to be a little too high. `python/tests/test_process.py` holds them to that, by
//! training under tighter and tighter limits.

use boskage_data::Table;
use boskage_runtime::{Result, Workers, ensure_memory};

use crate::binning::BYTE_BINS;
use crate::params::{Boosting, SamplingMethod};
use crate::{Course, Dataset, Family, Inputs, Problem, Settings};

const NUMBER: usize = size_of::<f64>();

/// For a table's schema and its views of each column.
pub(crate) fn ensure_for_columns(table: &Table<'_>) -> Result<()> {
    let columns = table.columns();
    ensure_memory(columns * 400, format_args!("reading {columns} columns"))
}

/// For shuffling the rows, and for `count` folds' weights.
pub(crate) fn ensure_for_folds(rows: usize, count: usize) -> Result<()> {
    let bytes = rows.saturating_mul(count.saturating_mul(2 * NUMBER).saturating_add(100));
    ensure_memory(bytes, format_args!("dividing {rows} rows into folds"))
}

/// For a [`Problem`]: finding the bins, and reading the labels of every set.
pub fn ensure_for_problem(
    inputs: &Inputs<'_, '_>,
    settings: &Settings,
    workers: &Workers,
) -> Result<()> {
    const MOST_SAMPLED_ROWS: usize = 200_000;
    let table = &inputs.data.table;
    let (rows, columns, cells) = (table.rows(), table.columns(), table.stored_cells());
    let sampled_rows = rows.min(MOST_SAMPLED_ROWS);
    let sampled_cells = (cells as f64 * sampled_rows as f64 / rows.max(1) as f64) as usize;
    // Each thread tallies a few dense columns at a time. Sparse ones keep their tallies to the end.
    let is_sparse = cells < rows * columns;
    let tallied = if is_sparse { sampled_cells } else { 8 * workers.count() * sampled_rows };
    let edges = cells.min(columns.saturating_mul(settings.max_bin));
    let binning = match inputs.data.binned {
        Some(_) => 0,
        None => tallied.min(sampled_cells) * 3 * NUMBER + edges * NUMBER + rows * 2 * NUMBER,
    };
    let of_set = |set: &Dataset<'_>| {
        set.table.rows() * (set.labels.len() + 3) * NUMBER + set.table.columns() * 1000
    };
    let sets = inputs.evaluations.iter().map(|(_, set)| of_set(set)).sum::<usize>();
    let bytes = binning + of_set(inputs.data) + sets;
    workers.ensure_memory(bytes, format_args!("preparing {rows} rows of {columns} columns"))
}

/// For the CPU's copies of the bins. A dataset that holds only bins has its dense ones in files.
pub(crate) fn ensure_for_cells(problem: &Problem<'_>) -> Result<()> {
    const MOST_COPIED_COLUMNS: usize = 128;
    let (features, columns) = (&problem.training().features, &problem.binning.columns);
    let (rows, (mut dense, mut entries)) = (features.rows(), (0, 0.0));
    let are_few = columns.iter().filter(|it| !it.is_mostly_zero()).count() <= MOST_COPIED_COLUMNS;
    for column in columns {
        match column.bins() {
            _ if column.is_mostly_zero() => entries += column.density,
            _ if features.are_binned() => {}
            bins if bins > BYTE_BINS => dense += 2 * (1 + usize::from(are_few)),
            bins => dense += 1 + usize::from(are_few || 2 * bins <= BYTE_BINS),
        }
    }
    // Each thread sorts the entries of one block of rows at a time.
    let rows_at_once = rows.min(problem.workers.count() << 15);
    let sparse = (entries * (10 * rows + 48 * rows_at_once) as f64) as usize;
    let strips = problem.workers.count() * columns.len().min(1024) * 4096;
    let bytes = rows * (dense + NUMBER) + sparse + strips + columns.len() * 400;
    ensure_memory(bytes, format_args!("the bins of {rows} rows and {} columns", columns.len()))
}

/// For each set's margins, and the training rows' gradients, on the CPU.
pub(crate) fn ensure_for_margins(problem: &Problem<'_>) -> Result<()> {
    let (rows, outputs) = (problem.training().features.rows(), problem.outputs());
    let all_rows = rows + problem.tables.iter().map(|set| set.features.rows()).sum::<usize>();
    let purpose = format_args!("training on {rows} rows with {outputs} outputs or classes");
    ensure_memory(all_rows * outputs * NUMBER, purpose)
}

impl Course<'_> {
    /// For what the rounds of its so many `fits` take on the CPU, beyond what is set up.
    pub fn ensure_memory_for_rounds(&self, fits: usize) -> Result<()> {
        ensure_for_rounds(self.problem(), fits)
    }
}

fn ensure_for_rounds(problem: &Problem<'_>, fits: usize) -> Result<()> {
    let (settings, outputs) = (&problem.settings, problem.outputs());
    let rows = problem.training().features.rows();
    let selects = problem.targets.weights.is_some()
        || settings.subsample < 1.0
        || settings.sampling_method == SamplingMethod::Goss;
    let own = rows * (6 + NUMBER * (usize::from(selects) + outputs));

    // Histograms are kept up to a budget, but never fewer than a path from the root needs.
    let bins = problem.binning.columns.iter().map(|column| column.bins().next_multiple_of(8));
    let histogram = bins.sum::<usize>() * problem.tree_width() * 2 * NUMBER + (32 << 10);
    let most_leaves = match (settings.max_leaves, settings.max_depth) {
        (0, 0) => rows,
        (0, depth) => 1 << depth.min(30),
        (leaves, _) => leaves,
    };
    let budget = (24 << 20).max(rows * problem.binning.columns.len() / 2).max(16 * histogram);
    let histograms = budget.min(most_leaves.min(rows).div_ceil(2).saturating_mul(histogram));

    // What sorts the rows, or hands them to the user's functions, works on copies.
    let copies_rows = matches!(problem.task.family, Family::Ranking | Family::Survival)
        || problem.custom_loss.is_some()
        || settings.linear_tree
        || settings.boosting == Boosting::Forest
        || problem.task.losses[0].leaf_quantile().is_some();
    let measured = problem.trials.iter().filter(|it| it.judge.needs_margins(problem.measures()));
    let measured = measured.map(|trial| problem.tables[trial.table].features.rows());
    let copied = measured.chain(copies_rows.then_some(rows)).max().unwrap_or(0);
    let passing = copied * (outputs * 3 + 5) * NUMBER + 2 * problem.workers.count() * histogram;
    let bytes = (own + histograms).saturating_mul(fits).saturating_add(passing);
    ensure_memory(bytes, format_args!("growing trees on {rows} rows"))
}
