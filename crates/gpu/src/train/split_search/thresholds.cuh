// Finds a numeric column's best threshold, with one warp.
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
                shuffle_fields(inclusive, [&](i64 field) { return from_lane_below(distance, field); });
            if (lane >= distance) inclusive = inclusive + earlier;
        }
        // A sparse column's zeros are in no cell. They are whatever the node has beyond its cells.
        missing = scan.missing();
        const auto from_last_lane = [](i64 field) { return from_lane(WARP - 1, field); };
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

// The best threshold in this lane's segment, for any search.
__device__ inline BestSplit best_in_segment(const ColumnScan& scan, double direction) {
    const Search& search = scan.search;
    const u32 width = scan.tree_width();
    BestSplit best = {no_score(), {}, {scan.id}};
    // Each output but the last leaves its running sums here.
    PartialScore* const partial_scores =
        search.partial_scores + 2 * ((u64)scan.request_index * search.histogram_cells + scan.column.first_cell);
    for (u32 output = 0; output < width; ++output) {
        const Segment segment(scan.of_output(output));
        const GainParams gain = segment.scan.output.gain;
        const u32 forced_bins = scan.request.forced_bins;
        const u32 drawn = forced_bins > 0 ? forced_bins - 1 : search.extra_trees ? segment.random_threshold() : NONE;
        best.has_missing = segment.missing.sums.hessian > 0;
        BinStats values_left = segment.left_before;
        for (u32 bin = segment.start; bin < segment.end; ++bin) {
            const BinStats in_bin = segment.stats(bin);
            values_left = values_left + in_bin;
            // A threshold at an empty bin splits like the one before it.
            const bool is_skipped =
                drawn == NONE ? in_bin.sums.hessian == 0 : bin != drawn || values_left.sums.hessian == 0;
            if (is_skipped) continue;
#pragma unroll 1
            for (u32 missing_left = 0; missing_left <= best.has_missing; ++missing_left) {
                const BinStats left = missing_left ? values_left + segment.missing : values_left;
                PartialScore sum = output > 0 ? partial_scores[2 * bin + missing_left] : PartialScore{};
                segment.scan.add_score(sum, gain, left, direction);
                if (output + 1 < width) {
                    partial_scores[2 * bin + missing_left] = sum;
                } else if (scan.final_score(sum) > best.score) {
                    best = {sum.score, left.sums, {scan.id, bin, missing_left}, best.has_missing};
                }
            }
        }
    }
    return best;
}

// The same in a third of the instructions, for the usual search: of a staged column, with no row counts and no
// random or forced splits. It visits only the occupied bins.
__device__ inline BestSplit best_in_staged_segment(u32 id, const Column& column, longlong2* staged, GradientPair total,
                                                   const GainParams& gain, double direction) {
    const auto sums_of = [&](u32 bin) {
        const longlong2 sums = staged[staged_index(bin)];
        return GradientPair{sums.x, sums.y};
    };
    const u32 lane = lane_number(), length = (column.value_bins + WARP - 1) / WARP, start = lane * length;
    GradientPair own = {};
    u32 occupied = 0;
#pragma unroll
    for (u32 step = 0; step < STAGED_BINS / WARP; ++step) {
        const GradientPair sums =
            step < length && start + step < column.value_bins ? sums_of(start + step) : GradientPair{};
        own = own + sums;
        occupied |= (sums.hessian != 0) << step;
    }
    GradientPair inclusive = own;
#pragma unroll
    for (u32 distance = 1; distance < WARP; distance *= 2) {
        const GradientPair earlier = {from_lane_below(distance, inclusive.gradient),
                                      from_lane_below(distance, inclusive.hessian)};
        if (lane >= distance) inclusive = inclusive + earlier;
    }
    GradientPair left = inclusive - own;
    const GradientPair missing = column.value_bins < column.bins ? sums_of(column.value_bins) : GradientPair{};
    const GradientPair unstored_zeros =
        total - missing - GradientPair{from_lane(WARP - 1, inclusive.gradient), from_lane(WARP - 1, inclusive.hessian)};
    if (unstored_zeros.hessian != 0 && column.zero_bin < start) {
        left = left + unstored_zeros;
    } else if (unstored_zeros.hessian != 0 && column.zero_bin < start + length) {
        const GradientPair zeros = sums_of(column.zero_bin) + unstored_zeros;
        staged[staged_index(column.zero_bin)] = {zeros.gradient, zeros.hessian};
        occupied |= 1 << (column.zero_bin - start);
    }

    BestSplit best = {no_score(), {}, {id}, missing.hessian > 0};
    const auto try_split = [&](GradientPair sums, u32 bin, u32 missing_left) {
        const double score = split_score(gain, sums, total - sums, direction);
        if (score > best.score) best = {score, sums, {id, bin, missing_left}, best.has_missing};
    };
    for (; occupied != 0; occupied &= occupied - 1) {
        const u32 bin = start + __ffs(occupied) - 1;
        left = left + sums_of(bin);
        try_split(left, bin, 0);
        if (best.has_missing) try_split(left + missing, bin, 1);
    }
    return best;
}

// Does nothing for a categorical column. `room` is shared memory for `STAGED_BINS` cells.
__device__ inline void scan_thresholds(const Search& search, u32 request_index, u32 id, longlong2* room) {
    const NodeRequest request = search.requests[request_index];
    const Column column = search.columns[id];
    const double direction = search.monotone_directions[id];
    if (column.is_categorical) return;
    const bool is_staged = !HAS_VECTOR_LEAVES && column.bins <= STAGED_BINS;
    const ColumnScan scan = {search, request, request_index, id, 0, is_staged ? room : nullptr, column};
    // These are loaded along with the histogram.
    const GradientPair total = scan.output.total;
    const GainParams gain = scan.output.gain;

    // A column that this node may not use is subtracted too, if a later node may need it.
    const bool is_allowed = scan.is_allowed();
    if (is_allowed || (request.sibling && request.is_read_later && has_column(search.tree_columns, id))) {
        for (u32 output = 0; output < scan.tree_width(); ++output) {
            subtract_and_stage<WARP>(scan.of_output(output), room, is_staged);
        }
    }
    warp_sync();
    const bool is_usual = is_staged && !request.counts && !search.extra_trees && request.forced_bins == 0;
    const BestSplit best = !is_allowed ? BestSplit{no_score(), {}, {id}}
                           : is_usual  ? best_in_staged_segment(id, column, room, total, gain, direction)
                                       : best_in_segment(scan, direction);
    // Among equal scores, the lowest lane has the lowest threshold.
    if (lane_number() == first_lane(lanes_where(has_highest_score(best.score)))) scan.result() = best;
    warp_sync();
}
