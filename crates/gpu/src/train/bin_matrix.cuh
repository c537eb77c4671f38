// Reads one bin of the table. See `bin_matrix.rs`.

// If a column is stored in bytes, its bin for a row is `start[row * stride]`.
struct ByteColumn { const u8* start; u64 stride; };

__device__ inline ByteColumn byte_column_in_tile(const Bins& bins, u32 index) {
    return {bins.tiles + index / TILE_COLUMNS * bins.rows * TILE_COLUMNS + index % TILE_COLUMNS, TILE_COLUMNS};
}

// The copy that is best for reading one column of many rows.
__device__ inline ByteColumn byte_column(const Bins& bins, u32 index) {
    return bins.bytes_by_column ? ByteColumn{bins.bytes_by_column + index * bins.rows, 1}
                                : byte_column_in_tile(bins, index);
}

__device__ inline u32 bin_of_row(ByteColumn column, u32 row) { return __ldg(column.start + row * column.stride); }

// Searches the row's sorted cells for one of this column. If there is none, the value is zero.
__device__ inline u32 sparse_bin(const Bins& bins, const Column& column, u32 row) {
    const u64 end = bins.sparse_starts[row + 1];
    const auto is_before = [&](u64 entry) { return bins.sparse_cells[entry] < column.first_cell; };
    const u64 entry = partition_point(bins.sparse_starts[row], end, is_before);
    const bool is_stored = entry < end && bins.sparse_cells[entry] - column.first_cell < column.bins;
    return is_stored ? bins.sparse_cells[entry] - column.first_cell : column.zero_bin;
}

__device__ inline u32 bin_of_row(const Bins& bins, const Column& column, u32 row) {
    if (column.store == STORE_BYTES) return bin_of_row(byte_column(bins, column.index_in_store), row);
    if (column.store == STORE_WIDE) return __ldg(bins.wide + column.index_in_store * bins.rows + row);
    return sparse_bin(bins, column, row);
}
