// LambdaRank: sorts each query by margin, and sums its pairs. A warp works on one slice.
//
// Every sum is of whole numbers and is exact, so atomic additions cannot change a bit.

// Declares `slice`, this lane's `rank` in its query, and whether the query has a row there.
#define TAKE_SLICE \
    if (thread_number() / WARP >= p.lists.slice_count) return; \
    const Slice slice = p.lists.slices[thread_number() / WARP]; \
    const u32 rank = slice.first + lane_number(); \
    const bool is_row = rank < slice.rows

// Falls as the margin rises. Even NaNs have their places, so a sort loses no row.
__device__ inline u64 falling_key(double margin) {
    const i64 bits = __double_as_longlong(margin + 0.0);
    return bits < 0 ? bits : bits ^ 0x7fffffffffffffff;
}

KERNEL(SortSlices) {
    TAKE_SLICE;
    const u32 place = slice.start + rank;
    const u64 key = is_row ? falling_key(p.margins[p.lists.rows[place]]) : 0;
    u32 above = 0;
    for (u32 lane = 0; lane < min(WARP, slice.rows - slice.first); ++lane) {
        const u64 other = __shfl_sync(WHOLE_WARP, key, lane);
        above += other < key || (other == key && lane < lane_number());
    }
    if (!is_row) return;
    p.order.keys[slice.start + slice.first + above] = key;
    p.order.places[slice.start + slice.first + above] = place;
}

// Each row finds how many of the neighbouring run go before it. Ties favour the earlier run.
KERNEL(MergeRuns) {
    TAKE_SLICE;
    if (!is_row) return;
    const u64* const keys = p.from.keys + slice.start;
    const u64 key = keys[rank];
    const u32 own = rank & ~(p.run - 1), other = own ^ p.run;
    const u32 length = other < slice.rows ? min(p.run, slice.rows - other) : 0;
    const u32 above = partition_point(0u, length, [&](u32 at) {
        return other < own ? keys[other + at] <= key : keys[other + at] < key;
    });
    const u32 merged = slice.start + min(own, other) + (rank - own) + above;
    p.to.keys[merged] = key;
    p.to.places[merged] = p.from.places[slice.start + rank];
}

KERNEL(LineUp) {
    TAKE_SLICE;
    if (!is_row) return;
    const u32 place = p.places[slice.start + rank];
    Contender row = {p.margins[p.lists.rows[place]], 0, 0, p.gains[place], p.discounts[rank], 0};
    split_exp(row.margin, row.mantissa, row.exponent);
    p.lists.contenders[slice.start + rank] = row;
    p.lists.sums[slice.start + rank] = {0, 0};
    if (rank == 0) p.lists.lambda_sums[slice.query] = 0;
}

// The sum over the lanes before this one, on top of `carried`, which then takes in all lanes.
__device__ inline double sum_before(double value, double& carried) {
    double through = value;
    for (u32 apart = 1; apart < WARP; apart *= 2) {
        const double more = __shfl_up_sync(WHOLE_WARP, through, apart);
        if (lane_number() >= apart) through += more;
    }
    const double before = carried + (through - value);
    carried += __shfl_sync(WHOLE_WARP, through, WARP - 1);
    return before;
}

// The warp of a query's first slice walks the whole query.
KERNEL(FindMapTerms) {
    TAKE_SLICE;
    if (slice.first > 0) return;
    Contender* const rows = p.lists.contenders + slice.start;
    double relevant = 0, discounts = 0;
    for (u32 at = rank; at - rank < slice.rows; at += WARP) {
        const Contender row = at < slice.rows ? rows[at] : Contender{};
        const double relevant_above = sum_before(row.gain, relevant);
        const double discounts_above = sum_before(row.gain * row.discount, discounts);
        if (at < slice.rows) rows[at].map_term = map_term(row.discount, relevant_above, discounts_above);
    }
}

// Each lane holds one lower row, and the top rows above it pass by in turn.
KERNEL(SumPairs) {
    TAKE_SLICE;
    const Contender* const rows = p.lists.contenders + slice.start;
    PairSums* const sums = p.lists.sums + slice.start;
    // The first row is the lower of no pair, so it can stand in where there is none.
    const Contender lower = rows[is_row ? rank : 0];
    const double spread = p.normalize ? rows[0].margin - rows[slice.rows - 1].margin : 0;
    const double resolution = p.lists.units[slice.query].resolution;
    PairSums own = {0, 0};
    double lambda_sum = 0;
    for (u32 upper = 0; upper < min(p.top, min(slice.first + WARP, slice.rows) - 1); ++upper) {
        PairSums pair;
        derive_pair(rows[upper], lower, resolution, spread, pair);
        own = {own.gradient + pair.gradient, own.hessian + pair.hessian};
        lambda_sum += fabs(pair.gradient);
        pair = {across_warp(pair.gradient, Plus()), across_warp(pair.hessian, Plus())};
        if (lane_number() > 0) continue;
        atomicAdd(&sums[upper].gradient, -pair.gradient);
        atomicAdd(&sums[upper].hessian, pair.hessian);
    }
    const i64 lambda_sums = across_warp((i64)lambda_sum, Plus());
    if (p.normalize && lane_number() == 0) add_atomically(&p.lists.lambda_sums[slice.query], lambda_sums);
    if (!is_row) return;
    atomicAdd(&sums[rank].gradient, own.gradient);
    atomicAdd(&sums[rank].hessian, own.hessian);
}

KERNEL(ScatterSums) {
    TAKE_SLICE;
    if (!is_row) return;
    const double factor = query_factor(p.lists.units[slice.query], p.lists.lambda_sums[slice.query]);
    const PairSums sums = p.lists.sums[slice.start + rank];
    const u32 row = p.lists.rows[p.places[slice.start + rank]];
    p.gradients[row] = sums.gradient * factor;
    p.hessians[row] = sums.hessian * factor;
}
