// Finds each numeric column's best threshold: a warp for each column, and a layer for each query.

// The bins that one lane takes, and what it needs to go through them.
struct Stretch {
    const Scan scan;
    u32 start, end;
    Cell before, missing, zeros;

    __device__ Stretch(const Scan& scan) : scan(scan) {
        const u32 lane = lane_number(), bins = scan.column.value_bins, length = (bins + WARP - 1) / WARP;
        start = min(lane * length, bins), end = min(start + length, bins);
        Cell own = {};
        for (u32 bin = start; bin < end; ++bin) own = own + scan.cell(bin);
        Cell through = own;
        for (u32 apart = 1; apart < WARP; apart *= 2) {
            const Cell earlier = each_part(through, [&](i64 part) { return __shfl_up_sync(WHOLE_WARP, part, apart); });
            if (lane >= apart) through = through + earlier;
        }
        // A listed column's zeros are in no cell: they are whatever the node has beyond its cells.
        missing = scan.missing();
        zeros = scan.total() - missing - each_part(through, [](i64 part) { return __shfl_sync(WHOLE_WARP, part, WARP - 1); });
        before = through - own + (scan.column.zero_bin < start ? zeros : Cell{});
    }

    __device__ Cell cell(u32 bin) const { return scan.cell(bin) + (bin == scan.column.zero_bin ? zeros : Cell{}); }

    // The one threshold that the column's lot picks. Every lane must call it.
    __device__ u32 drawn() const {
        u32 first = NOBODY, last = 0;
        for (u32 bin = start; bin < end; ++bin) {
            if (cell(bin).sums.hessian > 0) first = min(first, bin), last = bin;
        }
        first = across_warp(first, Least()), last = across_warp(last, Most());
        return first == NOBODY ? 0 : first + scan.lot() % max(last - first + (missing.sums.hessian > 0), 1u);
    }
};

KERNEL(ScanThresholds) {
    if (thread_number() / WARP >= p.search.column_count) return;
    const Query query = p.search.queries[blockIdx.y];
    const Scan first = {p.search, query, (u32)(thread_number() / WARP)};
    const u32 lane = lane_number(), width = first.width();
    if (query.sibling) {
        for (u32 index = 0; index < width; ++index) {
            const Scan scan = first.of_output(index);
            for (u32 bin = lane; bin < scan.column.bins; bin += WARP) {
                longlong2& cell = ((longlong2*)query.histogram)[scan.place(bin)];
                const longlong2 whole = cell, part = ((const longlong2*)query.sibling)[scan.place(bin)];
                cell = {whole.x - part.x, whole.y - part.y};
            }
        }
        __syncwarp();
    }
    Found best = {no_score(), {}, first.id};
    if (first.column.is_categorical || !first.is_allowed()) {
        if (lane == 0) result_of(first) = best;
        return;
    }

    const double direction = p.search.directions[first.id];
    // Two for each cell, in which the outputs before the last add up their scores.
    Tally* const tallies = p.search.tallies + 2 * ((u64)blockIdx.y * p.search.cells + first.column.first_cell);
    for (u32 index = 0; index < width; ++index) {
        const Stretch stretch(first.of_output(index));
        const Gain gain = stretch.scan.output.gain;
        const u32 drawn = p.search.has_lottery ? stretch.drawn() : NOBODY;
        best.has_missing = stretch.missing.sums.hessian > 0;
        Cell left = stretch.before;
        for (u32 bin = stretch.start; bin < stretch.end; ++bin) {
            const Cell cell = stretch.cell(bin);
            left = left + cell;
            if (drawn == NOBODY ? cell.sums.hessian == 0 : bin != drawn || left.sums.hessian == 0) continue;
            for (u32 with_missing = 0; with_missing <= best.has_missing; ++with_missing) {
                const Cell side = with_missing ? left + stretch.missing : left;
                Tally tally = index > 0 ? tallies[2 * bin + with_missing] : Tally{};
                stretch.scan.add_score(tally, gain, side, direction);
                if (index + 1 < width) {
                    tallies[2 * bin + with_missing] = tally;
                } else if (first.verdict(tally) > best.score) {
                    best = {tally.score, side.sums, first.id, bin, with_missing, best.has_missing};
                }
            }
        }
    }
    const u32 leaders = __ballot_sync(WHOLE_WARP, best.score == across_warp(best.score, Most()));
    if (lane == __ffs(leaders) - 1) result_of(first) = best;
}
