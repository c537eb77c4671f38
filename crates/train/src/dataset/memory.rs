//! Estimates of the memory needed to read and bin a table, so that a job that cannot fit fails with a
//! message instead of being killed. They err on the high side.

use boskage_data::Table;
use boskage_runtime::{Result, ThreadPool, ensure_memory};

use super::Dataset;
use crate::binning::FULL_SAMPLE_ROWS;

pub(crate) const F64_BYTES: usize = size_of::<f64>();

fn is_sparse(table: &Table<'_>) -> bool {
    table.stored_cells() < table.rows() * table.columns()
}

/// The bookkeeping for one column during binning. A dense column has more than a sparse one.
pub(crate) fn bytes_per_column(table: &Table<'_>) -> usize {
    if is_sparse(table) { 500 } else { 1000 }
}

/// Checks that there is room for a table's schema and a view of each column.
pub(super) fn ensure_for_columns(table: &Table<'_>) -> Result<()> {
    let columns = table.columns();
    ensure_memory(columns * bytes_per_column(table) / 2, format_args!("reading {columns} columns"))
}

/// The working memory for choosing a table's bin edges.
pub(crate) fn binning_bytes(table: &Table<'_>, max_bin: usize, thread_pool: &ThreadPool) -> usize {
    let (rows, columns, cells) = (table.rows(), table.columns(), table.stored_cells());
    let sampled_rows = rows.min(FULL_SAMPLE_ROWS as usize);
    let sampled_cells = (cells as f64 * sampled_rows as f64 / rows.max(1) as f64) as usize;
    // Sparse columns keep their value counts to the end. Each thread counts up to 8 dense ones at a time.
    let counted_cells = if is_sparse(table) {
        sampled_cells
    } else {
        sampled_cells.min(8 * thread_pool.count() * sampled_rows)
    };
    let edges = cells.min(columns.saturating_mul(max_bin));
    // A counted cell takes a sort key, a value and a count. Checking a column that looks constant takes
    // two lists of all the rows.
    (3 * counted_cells + edges).saturating_add(2 * rows) * F64_BYTES
}

/// Checks that there is room to bin a dataset into a file. The file's header holds a copy of everything
/// but the table.
pub(super) fn ensure_for_file(
    data: &Dataset<'_>,
    max_bin: usize,
    thread_pool: &ThreadPool,
) -> Result<()> {
    let (table, rows, columns) = (&data.table, data.table.rows(), data.table.columns());
    let header_values = rows * (data.labels.len() + usize::from(data.queries.is_some()))
        + data.weights().map_or(0, <[f64]>::len)
        + data.offsets().map_or(0, <[f64]>::len);
    // The values are copied once, and then encoded into a buffer that grows by doubling.
    let header_bytes = 3 * F64_BYTES * header_values;
    let column_bytes = bytes_per_column(table) + 2 * F64_BYTES * max_bin.min(rows);
    let bytes =
        header_bytes.max(binning_bytes(table, max_bin, thread_pool)) + columns * column_bytes;
    thread_pool.ensure_memory(bytes, format_args!("binning {rows} rows of {columns} columns"))
}
