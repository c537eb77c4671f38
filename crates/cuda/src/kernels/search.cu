// Finds each node's best split. It must agree, ties and all, with `ColumnSearch` on the host.

constexpr u32 NOBODY = 0xffffffff;

__device__ inline double no_score() { return __longlong_as_double(0xfff0000000000000ULL); }

struct Cell { Sums sums; i64 rows; };

__device__ inline Cell operator+(Cell a, Cell b) { return {a.sums + b.sums, a.rows + b.rows}; }
__device__ inline Cell operator-(Cell a, Cell b) { return {a.sums - b.sums, a.rows - b.rows}; }

template <typename Move>
__device__ inline Cell each_part(Cell cell, Move move) {
    return {{move(cell.sums.gradient), move(cell.sums.hessian)}, move(cell.rows)};
}

// One column at one node.
struct Scan {
    const Search& search;
    const Query& query;
    const u32 id;
    const Column column = search.columns[id];

    __device__ bool is_allowed() const { return !query.allowed || query.allowed[id / 32] >> id % 32 & 1; }

    __device__ Found& result() const { return search.found[(u64)blockIdx.y * search.column_count + id]; }

    __device__ Cell cell(u32 bin) const {
        const longlong2 sums = ((const longlong2*)query.histogram)[column.first_cell + bin];
        return {{sums.x, sums.y}, query.counts ? query.counts[column.first_cell + bin].hessian : 0};
    }

    __device__ Cell missing() const { return column.value_bins < column.bins ? cell(column.value_bins) : Cell{}; }

    __device__ Cell total() const { return {query.total, query.counts ? (i64)query.rows : 0}; }

    __device__ double score(const Gain& gain, Cell left, double direction) const {
        if (query.counts && min((u64)left.rows, query.rows - left.rows) < search.min_rows) return no_score();
        return split_score(gain, left.sums, query.total - left.sums, direction);
    }
};

// A warp for each column, and a layer for each query. Each lane takes a stretch of bins.
KERNEL(ScanThresholds) {
    if (thread_number() / WARP >= p.search.column_count) return;
    const Query query = p.search.queries[blockIdx.y];
    const Scan scan = {p.search, query, (u32)(thread_number() / WARP)};
    const Column& column = scan.column;
    const u32 lane = lane_number();
    if (query.sibling) {
        for (u32 cell = column.first_cell + lane; cell < column.first_cell + column.bins; cell += WARP) {
            const longlong2 whole = ((longlong2*)query.histogram)[cell], part = ((const longlong2*)query.sibling)[cell];
            ((longlong2*)query.histogram)[cell] = {whole.x - part.x, whole.y - part.y};
        }
        __syncwarp();
    }
    Found best = {no_score(), {}, scan.id};
    if (column.is_categorical || !scan.is_allowed()) {
        if (lane == 0) scan.result() = best;
        return;
    }

    const u32 stretch = (column.value_bins + WARP - 1) / WARP;
    const u32 start = min(lane * stretch, column.value_bins), end = min(start + stretch, column.value_bins);
    Cell own = {};
    for (u32 bin = start; bin < end; ++bin) own = own + scan.cell(bin);
    Cell through = own;
    for (u32 apart = 1; apart < WARP; apart *= 2) {
        const Cell before = each_part(through, [&](i64 part) { return __shfl_up_sync(WHOLE_WARP, part, apart); });
        if (lane >= apart) through = through + before;
    }
    // A listed column's zeros are in no cell: they are whatever the node has beyond its cells.
    const Cell missing = scan.missing();
    const Cell zeros = scan.total() - missing - each_part(through, [](i64 part) { return __shfl_sync(WHOLE_WARP, part, WARP - 1); });

    const double direction = p.search.directions[scan.id];
    best.has_missing = missing.sums.hessian > 0;
    Cell left = through - own + (column.zero_bin < start ? zeros : Cell{});
    for (u32 bin = start; bin < end; ++bin) {
        const Cell cell = scan.cell(bin) + (bin == column.zero_bin ? zeros : Cell{});
        if (cell.sums.hessian == 0) continue;
        left = left + cell;
        for (u32 with_missing = 0; with_missing <= best.has_missing; ++with_missing) {
            const Cell side = with_missing ? left + missing : left;
            const double score = scan.score(query.gain, side, direction);
            if (score > best.score) best = {score, side.sums, scan.id, bin, with_missing, best.has_missing};
        }
    }
    const u32 leaders = __ballot_sync(WHOLE_WARP, best.score == across_warp(best.score, Most()));
    if (lane == __ffs(leaders) - 1) scan.result() = best;
}

struct Entry { double merit; u32 index; };

// The index with the highest merit, and the lowest among equals; or `NOBODY`. Every thread gets it.
template <typename Merit>
__device__ inline Entry best_of_block(u32 count, Merit merit_of) {
    Entry best = {no_score(), NOBODY};
    for (u32 index = threadIdx.x; index < count; index += THREADS) {
        const double merit = merit_of(index);
        if (merit > best.merit) best = {merit, index};
    }
    const double top = across_block(best.merit, Most());
    return {top, across_block(best.merit == top ? best.index : NOBODY, Least())};
}

__device__ inline u16* lists_of(const Search& search, u32 query, u32 categorical) {
    return search.lists + ((u64)query * search.categorical_count + categorical) * 2 * search.max_listed;
}

// A block for each categorical column, and a layer for each query.
KERNEL(ScanCategories) {
    const Query query = p.search.queries[blockIdx.y];
    const Scan scan = {p.search, query, p.search.categorical[blockIdx.x]};
    if (!scan.is_allowed()) return;
    const u32 bins = scan.column.bins;
    const bool has_many = scan.column.value_bins > p.search.max_cat_to_onehot;
    Gain gain = query.gain;
    if (has_many) gain.lambda = query.category_lambda;
    u16* winners = lists_of(p.search, blockIdx.y, blockIdx.x);
    u16* trial = winners + p.search.max_listed;

    const Entry alone = best_of_block(bins, [&](u32 bin) { return scan.score(gain, scan.cell(bin), 0.0); });
    Found best = {alone.merit, {}, scan.id, 1, 0, scan.missing().sums.hessian > 0};
    if (alone.index != NOBODY) {
        best.left = scan.cell(alone.index).sums;
        if (threadIdx.x == 0) winners[0] = alone.index;
    }

    const auto takes_part = [&](Sums sums) { return has_many && sums.hessian > 0 && (double)sums.hessian >= query.category_min_hessian; };
    u32 ranked = 0;
    for (u32 bin = threadIdx.x; bin < bins; bin += THREADS) ranked += takes_part(scan.cell(bin).sums);
    const u32 length = min((across_block(ranked, Plus()) + 1) / 2, p.search.max_listed);

    // Only the first few of each order are needed, so they are selected one by one.
    for (double sign = 1.0; sign >= -1.0; sign -= 2.0) {
        Entry last = {-no_score(), 0};
        Cell left = {};
        u32 winning = 0;
        for (u32 listed = 1; listed <= length; ++listed) {
            last = best_of_block(bins, [&](u32 bin) {
                const Sums sums = scan.cell(bin).sums;
                if (!takes_part(sums)) return no_score();
                const double merit = -(sign * (double)sums.gradient / ((double)sums.hessian + query.category_smoothing));
                return merit < last.merit || (merit == last.merit && bin > last.index) ? merit : no_score();
            });
            if (threadIdx.x == 0) trial[listed - 1] = last.index;
            left = left + scan.cell(last.index);
            const double score = scan.score(gain, left, 0.0);
            if (score > best.score) best = {score, left.sums, scan.id, winning = listed, 0, best.has_missing};
        }
        if (threadIdx.x == 0) for (u32 i = 0; i < winning; ++i) winners[i] = trial[i];
    }
    if (threadIdx.x == 0) scan.result() = best;
}

// A block for each query.
KERNEL(PickBest) {
    const Search& search = p.search;
    const Found* found = search.found + (u64)blockIdx.x * search.column_count;
    const Entry winner = best_of_block(search.column_count, [&](u32 id) { return found[id].score; });
    const Found best = found[winner.index == NOBODY ? 0 : winner.index];
    if (threadIdx.x == 0) p.best[blockIdx.x] = best;
    if (search.categorical_count == 0) return;

    const u32 listed = winner.index != NOBODY && search.columns[best.column].is_categorical ? best.extent : 0;
    const u32 categorical = partition_point(0u, search.categorical_count, [&](u32 i) { return search.categorical[i] < best.column; });
    for (u32 i = threadIdx.x; i < search.max_listed; i += THREADS) {
        p.best_lists[(u64)blockIdx.x * search.max_listed + i] = i < listed ? lists_of(search, blockIdx.x, categorical)[i] : 0;
    }
}
