//! Estimates of the memory that reading and binning a table take. They are meant to be a little too high.

use boskage_data::Table;
use boskage_runtime::{Result, ThreadPool, ensure_memory};

use super::Dataset;

pub(crate) const F64_BYTES: usize = size_of::<f64>();

fn is_sparse(table: &Table<'_>) -> bool {
    table.stored_cells() < table.rows() * table.columns()
}

/// For what describes a column while it is binned. A dense one has more of its own.
pub(crate) fn bytes_per_column(table: &Table<'_>) -> usize {
    if is_sparse(table) { 500 } else { 1000 }
}

/// For a table's schema and its views of each column.
pub(crate) fn ensure_for_columns(table: &Table<'_>) -> Result<()> {
    let columns = table.columns();
    ensure_memory(columns * bytes_per_column(table) / 2, format_args!("reading {columns} columns"))
}

/// For finding a table's bins.
pub(crate) fn binning_bytes(table: &Table<'_>, max_bin: usize, thread_pool: &ThreadPool) -> usize {
    const MAX_SAMPLED_ROWS: usize = 200_000;
    let (rows, columns, cells) = (table.rows(), table.columns(), table.stored_cells());
    let sampled_rows = rows.min(MAX_SAMPLED_ROWS);
    let sampled_cells = (cells as f64 * sampled_rows as f64 / rows.max(1) as f64) as usize;
    // Each thread tallies a few dense columns at a time. Sparse ones keep their tallies to the end.
    let at_once = 8 * thread_pool.count() * sampled_rows;
    let tallied = if is_sparse(table) { sampled_cells } else { at_once.min(sampled_cells) };
    let edges = cells.min(columns.saturating_mul(max_bin));
    // A column that looks constant is checked over a list of all the rows.
    (3 * tallied + edges).saturating_add(2 * rows) * F64_BYTES
}

/// For binning a dataset into a file, whose header holds a copy of all that is not the table.
pub(crate) fn ensure_for_file(
    data: &Dataset<'_>,
    max_bin: usize,
    thread_pool: &ThreadPool,
) -> Result<()> {
    let (table, rows) = (&data.table, data.table.rows());
    let others = [data.weights(), data.offsets()].into_iter().flatten().map(<[f64]>::len);
    let numbers = rows * (data.labels.len() + usize::from(data.queries.is_some()));
    let header = 3 * F64_BYTES * (numbers + others.sum::<usize>());
    let bytes = header.max(binning_bytes(table, max_bin, thread_pool))
        + table.columns() * (bytes_per_column(table) + 2 * F64_BYTES * max_bin.min(rows));
    thread_pool
        .ensure_memory(bytes, format_args!("binning {rows} rows of {} columns", table.columns()))
}
