// Turns raw values into bins.

// `BinnedColumn::bin`.
__device__ inline u32 bin_of_value(const Column& column, const double* all_edges, double value) {
    if (isnan(value)) return column.value_bins;
    if (column.is_categorical) return (u32)value;
    const double* edges = all_edges + column.first_edge;
    return partition_point(0u, column.value_bins - 1, [&](u32 i) { return edges[i] < value; });
}

// A layer for each tile, and a thread for each row. It writes four bins at a time.
KERNEL(BinBytes) {
    constexpr u32 WORDS_PER_ROW = TILE_COLUMNS / 4;
    const Bins& bins = args.bins;
    const u64 row = thread_number();
    if (row >= args.values.rows) return;
    u32* out = (u32*)bins.tiles + (blockIdx.y * bins.rows + args.first_row + row) * WORDS_PER_ROW;
    for (u32 word = 0; word < WORDS_PER_ROW; ++word) {
        u32 four_bins = 0;
        for (u32 byte = 0; byte < 4; ++byte) {
            const u32 index = blockIdx.y * TILE_COLUMNS + 4 * word + byte;
            if (index >= bins.byte_columns.count) break;
            const Column& column = bins.columns[bins.byte_columns.ids[index]];
            const u32 bin = bin_of_value(column, args.edges, value_of(args.values, column.slot, row));
            four_bins |= bin << (8 * byte);
            if (bins.bytes_by_column) bins.bytes_by_column[index * bins.rows + args.first_row + row] = bin;
        }
        out[word] = four_bins;
    }
}

// A layer for each column, and a thread for each row.
KERNEL(BinWide) {
    const Bins& bins = args.bins;
    const u64 row = thread_number();
    if (row >= args.values.rows) return;
    const Column& column = bins.columns[bins.wide_columns.ids[blockIdx.y]];
    const u32 bin = bin_of_value(column, args.edges, value_of(args.values, column.slot, row));
    bins.wide[blockIdx.y * bins.rows + args.first_row + row] = bin;
}

// A thread for each non-zero value.
KERNEL(BinSparse) {
    const u64 entry = thread_number();
    if (entry >= args.entries) return;
    const Column& column = args.bins.columns[args.id_of_slot[args.values.entry_slots[entry]]];
    const u32 bin = bin_of_value(column, args.edges, args.values.entry_values[entry]);
    args.bins.sparse_cells[entry] = column.first_cell + bin;
}
