// Picks each node's best column: a block for each query.

// One output's sums over the rows that `best` sends left.
__device__ inline GradientPair left_of(const Scan& scan, const Found& best, const u16* listed) {
    if (scan.column.is_categorical) return sum_of(scan, listed, best.extent).sums;
    // The side that holds the zeros is found from the other, since they may be in no cell.
    const bool has_zeros = scan.column.zero_bin <= best.extent;
    Cell other = has_zeros == (bool)best.missing_goes_left ? Cell{} : scan.missing();
    const u32 start = has_zeros ? best.extent + 1 : 0, end = has_zeros ? scan.column.value_bins : best.extent + 1;
    for (u32 bin = start; bin < end; ++bin) other = other + scan.cell(bin);
    return has_zeros ? scan.output.total - other.sums : other.sums;
}

KERNEL(PickBest) {
    const Search& search = p.search;
    const Found* found = search.found + (u64)blockIdx.x * search.column_count;
    const Entry winner = best_of_block(search.column_count, [&](u32 id) { return found[id].score; });
    const Found best = found[winner.index == NOBODY ? 0 : winner.index];
    if (threadIdx.x == 0) p.best[blockIdx.x] = best;
    if (!IS_VECTOR && search.categorical_count == 0) return;

    const u32 listed = winner.index != NOBODY && search.columns[best.column].is_categorical ? best.extent : 0;
    const u32 categorical = partition_point(0u, search.categorical_count, [&](u32 i) { return search.categorical[i] < best.column; });
    const u16* list = lists_of(search, blockIdx.x, categorical);
    for (u32 i = threadIdx.x; search.categorical_count > 0 && i < search.max_listed; i += THREADS) {
        p.best_lists[(u64)blockIdx.x * search.max_listed + i] = i < listed ? list[i] : 0;
    }
    for (u32 index = threadIdx.x; IS_VECTOR && index < search.width; index += THREADS) {
        const Scan scan = {search, search.requests[blockIdx.x], best.column, index};
        p.best_lefts[(u64)blockIdx.x * search.width + index] = winner.index == NOBODY ? GradientPair{} : left_of(scan, best, list);
    }
}
