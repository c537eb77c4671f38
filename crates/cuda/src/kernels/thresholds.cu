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

// Subtracts any sibling's cells, for one output. If there is `room` for them, they go there.
__device__ inline void derive(const Scan& scan, longlong2* room) {
    const SplitRequest& request = scan.request;
    longlong2* const cells = (longlong2*)request.histogram + scan.place(0);
    const longlong2* const part = request.sibling ? (const longlong2*)request.sibling + scan.place(0) : nullptr;
    const bool must_store = part && (!room || request.is_read_later);
    for (u32 first = lane_number(); first < scan.column.bins && (part || room); first += STAGED_BINS) {
        // All the loads come first, so that they are under way together.
        longlong2 own[STAGED_BINS / WARP];
#pragma unroll
        for (u32 step = 0; step < STAGED_BINS / WARP; ++step) {
            const u32 bin = first + step * WARP < scan.column.bins ? first + step * WARP : first;
            const longlong2 whole = cells[bin], less = part ? __ldg(part + bin) : longlong2{0, 0};
            own[step] = {whole.x - less.x, whole.y - less.y};
        }
#pragma unroll
        for (u32 step = 0; step < STAGED_BINS / WARP; ++step) {
            const u32 bin = first + step * WARP;
            if (bin >= scan.column.bins) break;
            if (must_store) cells[bin] = own[step];
            if (room) room[staged_place(bin)] = own[step];
        }
    }
}

KERNEL(ScanThresholds) {
    __shared__ longlong2 rooms[THREADS / WARP][staged_place(STAGED_BINS)];
    const u32 id = thread_number() / WARP;
    if (id >= p.search.column_count) return;
    const SplitRequest request = p.search.requests[blockIdx.y];
    const Column column = p.search.columns[id];
    const bool is_staged = !IS_VECTOR && !column.is_categorical && column.bins <= STAGED_BINS;
    longlong2* const room = is_staged ? rooms[threadIdx.x / WARP] : nullptr;
    const Scan first = {p.search, request, id, 0, room, column};
    const u32 lane = lane_number(), width = first.width();
    for (u32 index = 0; index < width; ++index) derive(first.of_output(index), room);
    __syncwarp();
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
        const GainParams gain = stretch.scan.output.gain;
        const u32 drawn = p.search.extra_trees ? stretch.drawn() : NOBODY;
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
