// Runs the searches that the host's grower asks for.

// A layer for each node, and a warp for each column.
KERNEL(ScanThresholds) {
    __shared__ longlong2 staged_by_warp[THREADS / WARP][STAGED_BINS];
    const u32 id = thread_number() / WARP;
    if (id < args.search.column_count) scan_thresholds(args.search, blockIdx.y, id, staged_by_warp[threadIdx.x / WARP]);
}

// A layer for each node, and a block for each categorical column.
KERNEL(ScanCategories) {
    __shared__ CategoryRoom room;
    scan_categories(args.search, blockIdx.y, blockIdx.x, room);
}

// One output's sums over the rows that `best` sends left.
__device__ inline GradientPair left_sums_of(const ColumnScan& scan, const BestSplit& best, const u16* categories) {
    if (scan.column.is_categorical) return sum_of_bins(scan, categories, best.rule.count_or_last_bin).sums;
    // The zeros may be in no cell, so this adds up the side that lacks them.
    const u32 last_left_bin = best.rule.count_or_last_bin;
    const bool zeros_go_left = scan.column.zero_bin <= last_left_bin;
    BinStats other_side = zeros_go_left == (bool)best.rule.missing_goes_left ? BinStats{} : scan.missing();
    const u32 start = zeros_go_left ? last_left_bin + 1 : 0;
    const u32 end = zeros_go_left ? scan.column.value_bins : last_left_bin + 1;
    for (u32 bin = start; bin < end; ++bin) other_side = other_side + scan.stats(bin);
    return zeros_go_left ? scan.output.total - other_side.sums : other_side.sums;
}

// Picks each node's best column and writes the replies, with a block for each node.
KERNEL(PickBest) {
    __shared__ ByWarp by_warp;
    const Search& search = args.search;
    const u32 node = blockIdx.x;
    const BestSplit* by_column = search.best_by_column + (u64)node * search.column_count;
    const ScorePenalty* penalties = args.penalties ? args.penalties[node] : nullptr;
    const ArgMax winner = block_argmax(by_warp, search.column_count, [&](u32 id) {
        const double score = by_column[id].score;
        return penalties && score > no_score() ? penalized(penalties[id], score) : score;
    });
    const bool has_split = winner.index != NONE;
    BestSplit best = by_column[has_split ? winner.index : 0];
    best.score = winner.value;
    if (threadIdx.x == 0) args.best[node] = best;
    if (!HAS_VECTOR_LEAVES && search.categorical_count == 0) return;

    const u32 set_size = has_split && search.columns[best.rule.column].is_categorical ? best.rule.count_or_last_bin : 0;
    const u16* categories = best_categories_of(search, node, best.rule.column);
    for (u32 i = threadIdx.x; i < search.max_categories; i += THREADS) {
        args.categories[(u64)node * search.max_categories + i] = i < set_size ? categories[i] : 0;
    }
    for (u32 output = threadIdx.x; HAS_VECTOR_LEAVES && output < search.tree_width; output += THREADS) {
        const ColumnScan scan = {search, search.requests[node], node, best.rule.column, output};
        args.left_sums[(u64)node * search.tree_width + output] =
            has_split ? left_sums_of(scan, best, categories) : GradientPair{};
    }
}
