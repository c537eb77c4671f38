// `ColumnSampler`, with a warp for each set of columns. All its lanes must call these functions.

// How many of the set's columns satisfy a predicate.
template <typename Predicate>
__device__ inline u32 count_columns(const u32* set, u32 columns, Predicate is_counted) {
    u32 count = 0;
    for (u32 id = lane_number(); id < columns; id += WARP) count += has_column(set, id) && is_counted(id);
    return warp_reduce(count, Plus());
}

// Writes those columns to `out`, which may be the set itself.
template <typename Predicate>
__device__ inline void filter_columns(const u32* set, u32 columns, u32* out, Predicate is_kept) {
    for (u32 first = 0; first < columns; first += WARP) {
        const u32 id = first + lane_number();
        const LaneMask kept = lanes_where(id < columns && has_column(set, id) && is_kept(id));
        if (lane_number() == 0) ((LaneMask*)out)[first / WARP] = kept;
    }
    warp_sync();
}

// Keeps a `fraction` of the set's columns: those with the lowest draws.
__device__ inline void sample_columns(u32* set, u32 columns, double fraction, u64 key) {
    if (fraction == 1.0) return;
    u32 count = count_columns(set, columns, [](u32) { return true; });
    const u32 wanted = max((u32)round(count * fraction), 1u);
    if (wanted >= count) return;
    // No two draws are equal, so bisection soon finds a limit that just so many are within.
    u64 limit = 0;
    const auto is_within = [&](u32 id) { return random_draw(key, id) <= limit; };
    for (u64 low = 0, high = ~0ULL; count != wanted;) {
        limit = low + (high - low) / 2;
        count = count_columns(set, columns, is_within);
        if (count < wanted) low = limit + 1;
        else high = limit - 1;
    }
    filter_columns(set, columns, set, is_within);
}

__device__ inline void sample_for_tree(const Tree& tree, u64 tree_key) {
    const u32 columns = tree.args.search.column_count;
    filter_columns(nullptr, columns, tree.column_set(0), [](u32) { return true; });
    sample_columns(tree.column_set(0), columns, tree.args.columns.by_tree, child_key(tree_key, TREE_STREAM));
}

__device__ inline void sample_for_request(const Tree& tree, u32 request) {
    const ColumnSampling& sampling = tree.args.columns;
    const u32 columns = tree.args.search.column_count;
    const Node& node = tree.nodes()[tree.own(tree.args.workspace.request_nodes)[request]];
    u32* const set = tree.column_set(1 + request);
    for (u32 word = lane_number(); word < sampling.words_per_set; word += WARP) set[word] = tree.column_set(0)[word];
    warp_sync();
    sample_columns(set, columns, sampling.by_level,
                   child_key(child_key(tree.nodes()[0].key, LEVEL_STREAM), node.depth));
    if (sampling.groups_by_column) {
        filter_columns(set, columns, set, [&](u32 id) { return (sampling.groups_by_column[id] & node.groups) != 0; });
    }
    sample_columns(set, columns, sampling.by_node, child_key(node.key, NODE_STREAM));
}
