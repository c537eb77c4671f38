// LambdaMART: sums over the pairs of each query, once it is sorted. A warp works on one slice, and each lane
// on one rank. `split_exp`, `map_term`, `pair_derivatives` and `query_factor` are traced from Rust.
//
// Every sum is of whole numbers and is exact, so the order of the atomic additions cannot change a bit.

// Starts each kernel. It declares `queries`, the warp's `slice`, this lane's `rank`, and `has_row`, which
// is false for a rank past the end of the query.
#define TAKE_SLICE                                                   \
    const QueryData& queries = args.queries;                         \
    if (thread_number() / WARP >= queries.slice_count) return;       \
    const Slice slice = queries.slices[thread_number() / WARP];      \
    const u32 rank = slice.first_rank + lane_number();               \
    const bool has_row = rank < slice.query_rows

KERNEL(GatherRanked) {
    TAKE_SLICE;
    if (!has_row) return;
    const u32 position = args.positions[slice.query_start + rank];
    RankedRow row = {};
    row.margin = args.margins[queries.row_numbers[position]];
    row.gain = args.gains[position];
    row.discount = args.discounts[rank];
    split_exp(row.margin, row.mantissa, row.exponent);
    queries.ranked[slice.query_start + rank] = row;
    queries.sums[slice.query_start + rank] = {0, 0};
    if (rank == 0) queries.lambda_sums[slice.query] = 0;
}

// Returns `carry` plus the values of the lanes before this one, and adds the values of all lanes to `carry`.
__device__ inline double exclusive_prefix_sum(double value, double& carry) {
    double inclusive = value;
    for (u32 distance = 1; distance < WARP; distance *= 2) {
        const double earlier = from_lane_below(distance, inclusive);
        if (lane_number() >= distance) inclusive += earlier;
    }
    const double exclusive = carry + (inclusive - value);
    carry += from_lane(WARP - 1, inclusive);
    return exclusive;
}

// Average precision needs prefix sums over a whole query, so the warp of its first slice walks all of it.
KERNEL(FindMapTerms) {
    TAKE_SLICE;
    if (slice.first_rank > 0) return;
    RankedRow* const rows = queries.ranked + slice.query_start;
    double relevant = 0, discounts = 0;
    for (u32 at = rank; at - rank < slice.query_rows; at += WARP) {
        const RankedRow row = at < slice.query_rows ? rows[at] : RankedRow{};
        const double relevant_above = exclusive_prefix_sum(row.gain, relevant);
        const double discounts_above = exclusive_prefix_sum(row.gain * row.discount, discounts);
        if (at < slice.query_rows) rows[at].map_term = map_term(row.discount, relevant_above, discounts_above);
    }
}

// Each lane holds the lower row of its pairs, and the whole warp takes the upper rows in turn.
// `pair_derivatives` gives 0 unless the upper row is really ranked above the lower.
KERNEL(SumPairs) {
    TAKE_SLICE;
    const RankedRow* const rows = queries.ranked + slice.query_start;
    PairSums* const sums = queries.sums + slice.query_start;
    // The first row is the lower of no pair, so it can stand in for a lane that has no row.
    const RankedRow lower = rows[has_row ? rank : 0];
    const double spread = args.normalize_scores ? rows[0].margin - rows[slice.query_rows - 1].margin : 0;
    const double resolution = queries.scales[slice.query].resolution;
    const u32 last_rank = min(slice.first_rank + WARP, slice.query_rows) - 1;
    PairSums lower_sums = {0, 0};
    double lambda_sum = 0;
    for (u32 upper = 0; upper < min(args.top, last_rank); ++upper) {
        PairSums pair;
        pair_derivatives(rows[upper], lower, resolution, spread, pair);
        lower_sums = {lower_sums.gradient + pair.gradient, lower_sums.hessian + pair.hessian};
        lambda_sum += fabs(pair.gradient);
        pair = {warp_reduce(pair.gradient, Plus()), warp_reduce(pair.hessian, Plus())};
        if (lane_number() > 0) continue;
        atomicAdd(&sums[upper].gradient, -pair.gradient);
        atomicAdd(&sums[upper].hessian, pair.hessian);
    }
    const i64 warp_lambda_sum = warp_reduce((i64)lambda_sum, Plus());
    if (args.normalize && lane_number() == 0) atomic_add(&queries.lambda_sums[slice.query], warp_lambda_sum);
    if (!has_row) return;
    atomicAdd(&sums[rank].gradient, lower_sums.gradient);
    atomicAdd(&sums[rank].hessian, lower_sums.hessian);
}

KERNEL(ScatterSums) {
    TAKE_SLICE;
    if (!has_row) return;
    const double factor = query_factor(queries.scales[slice.query], queries.lambda_sums[slice.query]);
    const PairSums sums = queries.sums[slice.query_start + rank];
    const u32 row = queries.row_numbers[args.positions[slice.query_start + rank]];
    args.gradients[row] = sums.gradient * factor;
    args.hessians[row] = sums.hessian * factor;
}
