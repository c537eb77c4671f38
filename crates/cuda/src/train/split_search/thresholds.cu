// Finds each numeric column's best threshold, with a layer for each node and a warp for each column.
//
// Each lane takes a segment of the column's bins. A prefix sum across the warp gives it the sums to the
// left of its segment, and it then scores its own thresholds in turn.

struct Segment {
    const ColumnScan scan;
    u32 start, end;
    BinStats left_before, missing, unstored_zeros;

    __device__ Segment(const ColumnScan& scan) : scan(scan) {
        const u32 lane = lane_number(), bins = scan.column.value_bins, length = (bins + WARP - 1) / WARP;
        start = min(lane * length, bins);
        end = min(start + length, bins);
        BinStats own = {};
        for (u32 bin = start; bin < end; ++bin) own = own + scan.stats(bin);
        BinStats inclusive = own;
        for (u32 distance = 1; distance < WARP; distance *= 2) {
            const BinStats earlier =
                shuffle_fields(inclusive, [&](i64 field) { return __shfl_up_sync(WHOLE_WARP, field, distance); });
            if (lane >= distance) inclusive = inclusive + earlier;
        }
        // A sparse column's zeros are in no cell. They are whatever the node has beyond its cells.
        missing = scan.missing();
        const auto from_last_lane = [](i64 field) { return __shfl_sync(WHOLE_WARP, field, WARP - 1); };
        unstored_zeros = scan.total() - missing - shuffle_fields(inclusive, from_last_lane);
        left_before = inclusive - own + (scan.column.zero_bin < start ? unstored_zeros : BinStats{});
    }

    __device__ BinStats stats(u32 bin) const {
        return scan.stats(bin) + (bin == scan.column.zero_bin ? unstored_zeros : BinStats{});
    }

    // For extremely randomised trees: a threshold from the first occupied bin up to the last that leaves
    // any rows on the right. All the lanes must call it.
    __device__ u32 random_threshold() const {
        u32 first = NONE, last = 0;
        for (u32 bin = start; bin < end; ++bin) {
            if (stats(bin).sums.hessian > 0) {
                first = min(first, bin);
                last = bin;
            }
        }
        first = warp_reduce(first, Min());
        last = warp_reduce(last, Max());
        if (first == NONE) return 0;
        const u32 choices = last - first + (missing.sums.hessian > 0);
        return first + scan.extra_trees_draw() % max(choices, 1u);
    }
};

// Histogram subtraction for one column and output, if the node has a sibling. The result goes to `staged`
// unless that is null, and to global memory only if something will read it there.
__device__ inline void subtract_and_stage(const ColumnScan& scan, longlong2* staged) {
    const NodeRequest& request = scan.request;
    longlong2* const cells = (longlong2*)request.histograms + scan.cell(0);
    const longlong2* const sibling = request.sibling ? (const longlong2*)request.sibling + scan.cell(0) : nullptr;
    const bool must_store = sibling && (!staged || request.is_read_later);
    for (u32 first = lane_number(); first < scan.column.bins && (sibling || staged); first += STAGED_BINS) {
        // All the loads come first, so that they are in flight at once.
        longlong2 differences[STAGED_BINS / WARP];
#pragma unroll
        for (u32 step = 0; step < STAGED_BINS / WARP; ++step) {
            const u32 bin = first + step * WARP < scan.column.bins ? first + step * WARP : first;
            const longlong2 whole = cells[bin], part = sibling ? __ldg(sibling + bin) : longlong2{0, 0};
            differences[step] = {whole.x - part.x, whole.y - part.y};
        }
#pragma unroll
        for (u32 step = 0; step < STAGED_BINS / WARP; ++step) {
            const u32 bin = first + step * WARP;
            if (bin >= scan.column.bins) break;
            if (must_store) cells[bin] = differences[step];
            if (staged) staged[staged_index(bin)] = differences[step];
        }
    }
}

KERNEL(ScanThresholds) {
    __shared__ longlong2 staged_by_warp[THREADS / WARP][staged_index(STAGED_BINS)];
    const Search& search = args.search;
    const u32 id = thread_number() / WARP;
    if (id >= search.column_count) return;
    const NodeRequest request = search.requests[blockIdx.y];
    const Column column = search.columns[id];
    const bool is_staged = !HAS_VECTOR_LEAVES && !column.is_categorical && column.bins <= STAGED_BINS;
    longlong2* const staged = is_staged ? staged_by_warp[threadIdx.x / WARP] : nullptr;
    const ColumnScan scan = {search, request, id, 0, staged, column};
    const u32 lane = lane_number(), width = scan.tree_width();

    // Every column is subtracted, since the next kernel or a later node may need it.
    for (u32 output = 0; output < width; ++output) subtract_and_stage(scan.of_output(output), staged);
    __syncwarp();
    BestSplit best = {no_score(), {}, scan.id};
    if (scan.column.is_categorical || !scan.is_allowed()) {
        if (lane == 0) result_of(scan) = best;
        return;
    }

    const double direction = search.monotone_directions[scan.id];
    // Each output but the last leaves its running sums here.
    PartialScore* const partial_scores =
        search.partial_scores + 2 * ((u64)blockIdx.y * search.histogram_cells + scan.column.first_cell);
    for (u32 output = 0; output < width; ++output) {
        const Segment segment(scan.of_output(output));
        const GainParams gain = segment.scan.output.gain;
        const u32 drawn = search.extra_trees ? segment.random_threshold() : NONE;
        best.has_missing = segment.missing.sums.hessian > 0;
        BinStats values_left = segment.left_before;
        for (u32 bin = segment.start; bin < segment.end; ++bin) {
            const BinStats in_bin = segment.stats(bin);
            values_left = values_left + in_bin;
            // A threshold at an empty bin splits like the one before it.
            const bool is_skipped =
                drawn == NONE ? in_bin.sums.hessian == 0 : bin != drawn || values_left.sums.hessian == 0;
            if (is_skipped) continue;
            for (u32 missing_left = 0; missing_left <= best.has_missing; ++missing_left) {
                const BinStats left = missing_left ? values_left + segment.missing : values_left;
                PartialScore sum = output > 0 ? partial_scores[2 * bin + missing_left] : PartialScore{};
                segment.scan.add_score(sum, gain, left, direction);
                if (output + 1 < width) {
                    partial_scores[2 * bin + missing_left] = sum;
                } else if (scan.final_score(sum) > best.score) {
                    best = {sum.score, left.sums, scan.id, bin, missing_left, best.has_missing};
                }
            }
        }
    }
    // Among equal scores, the lowest lane has the lowest threshold.
    const u32 best_lanes = __ballot_sync(WHOLE_WARP, best.score == warp_reduce(best.score, Max()));
    if (lane == __ffs(best_lanes) - 1) result_of(scan) = best;
}
