// From raw values to bins.

__device__ inline u32 bin_of_value(const Column& column, const double* all_edges, double value) {
    if (isnan(value)) return column.value_bins;
    if (column.is_categorical) return (u32)value;
    const double* edges = all_edges + column.first_edge;
    return partition_point(0u, column.value_bins - 1, [&](u32 i) { return edges[i] < value; });
}

// A thread for each row and tile.
KERNEL(BinBytes) {
    const u64 row = thread_number();
    if (row >= p.values.rows) return;
    u32* out = (u32*)p.bins.bytes + (blockIdx.y * p.bins.rows + p.first_row + row) * (WARP / 4);
    for (u32 word = 0; word < WARP / 4; ++word) {
        u32 packed = 0;
        for (u32 byte = 0; byte < 4; ++byte) {
            const u32 index = blockIdx.y * WARP + 4 * word + byte;
            if (index >= p.bins.in_bytes.count) break;
            const Column& column = p.bins.columns[p.bins.in_bytes.ids[index]];
            const u32 bin = bin_of_value(column, p.edges, value_of(p.values, column.slot, row));
            packed |= bin << 8 * byte;
            if (p.bins.byte_columns) p.bins.byte_columns[index * p.bins.rows + p.first_row + row] = bin;
        }
        out[word] = packed;
    }
}

// A thread for each row and column.
KERNEL(BinWords) {
    const u64 row = thread_number();
    if (row >= p.values.rows) return;
    const Column& column = p.bins.columns[p.bins.in_words.ids[blockIdx.y]];
    const u32 bin = bin_of_value(column, p.edges, value_of(p.values, column.slot, row));
    p.bins.words[blockIdx.y * p.bins.rows + p.first_row + row] = bin;
}

KERNEL(BinEntries) {
    const u64 entry = thread_number();
    if (entry >= p.entries) return;
    const Column& column = p.bins.columns[p.ids[p.values.entry_slots[entry]]];
    p.bins.lists[entry] = column.first_cell + bin_of_value(column, p.edges, p.values.entry_values[entry]);
}
