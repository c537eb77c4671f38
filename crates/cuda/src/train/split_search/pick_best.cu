// Picks each node's best column and writes the replies, with a block for each node.

// One output's sums over the rows that `best` sends left.
__device__ inline GradientPair left_sums_of(const ColumnScan& scan, const BestSplit& best, const u16* categories) {
    if (scan.column.is_categorical) return sum_of_bins(scan, categories, best.count_or_last_bin).sums;
    // The zeros may be in no cell, so this adds up the side that lacks them.
    const u32 last_left_bin = best.count_or_last_bin;
    const bool zeros_go_left = scan.column.zero_bin <= last_left_bin;
    BinStats other_side = zeros_go_left == (bool)best.missing_goes_left ? BinStats{} : scan.missing();
    const u32 start = zeros_go_left ? last_left_bin + 1 : 0;
    const u32 end = zeros_go_left ? scan.column.value_bins : last_left_bin + 1;
    for (u32 bin = start; bin < end; ++bin) other_side = other_side + scan.stats(bin);
    return zeros_go_left ? scan.output.total - other_side.sums : other_side.sums;
}

KERNEL(PickBest) {
    const Search& search = args.search;
    const u32 node = blockIdx.x;
    const BestSplit* by_column = search.best_by_column + (u64)node * search.column_count;
    const ArgMax winner = block_argmax(search.column_count, [&](u32 id) { return by_column[id].score; });
    const bool has_split = winner.index != NONE;
    const BestSplit best = by_column[has_split ? winner.index : 0];
    if (threadIdx.x == 0) args.best[node] = best;
    if (!HAS_VECTOR_LEAVES && search.categorical_count == 0) return;

    const u32 set_size = has_split && search.columns[best.column].is_categorical ? best.count_or_last_bin : 0;
    const auto is_before = [&](u32 i) { return search.categorical_ids[i] < best.column; };
    const u16* categories = category_lists_of(search, node, partition_point(0u, search.categorical_count, is_before));
    for (u32 i = threadIdx.x; search.categorical_count > 0 && i < search.max_categories; i += THREADS) {
        args.categories[(u64)node * search.max_categories + i] = i < set_size ? categories[i] : 0;
    }
    for (u32 output = threadIdx.x; HAS_VECTOR_LEAVES && output < search.tree_width; output += THREADS) {
        const ColumnScan scan = {search, search.requests[node], best.column, output};
        args.left_sums[(u64)node * search.tree_width + output] =
            has_split ? left_sums_of(scan, best, categories) : GradientPair{};
    }
}
