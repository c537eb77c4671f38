// `xendcg::compute_gradients`, with a warp for each query. A lane takes every `WARP`-th row, and reads and
// writes no others.

#define FOR_OWN_ROWS(index) for (u32 index = lane_number(); index < rows; index += WARP)

// Adds the values one by one, from the first or from the last, and returns their sum. Each row's lane calls
// `visit(index, the sum before it)`.
template <bool IS_BACKWARD, typename Visit>
__device__ inline double add_in_order(const double* values, u32 rows, Visit visit) {
    const u32 slices = (rows + WARP - 1) / WARP;
    double sum = 0;
    for (u32 slice = 0; slice < slices; ++slice) {
        const u32 index = (IS_BACKWARD ? slices - 1 - slice : slice) * WARP + lane_number();
        const double value = index < rows ? values[index] : 0.0;
        double before = 0;
#pragma unroll 8
        for (u32 turn = 0; turn < WARP; ++turn) {
            const u32 lane = IS_BACKWARD ? WARP - 1 - turn : turn;
            if (lane == lane_number()) before = sum;
            sum += from_lane(lane, value);
        }
        if (index < rows) visit(index, before);
    }
    return sum;
}

__device__ inline void divide_by_sum(double* values, u32 rows) {
    const double factor = 1.0 / add_in_order<false>(values, rows, [](u32, double) {});
    FOR_OWN_ROWS(i) values[i] *= factor;
}

__device__ inline void sum_of_others(const double* values, double* sums, u32 rows) {
    add_in_order<false>(values, rows, [&](u32 i, double before) { sums[i] = before; });
    add_in_order<true>(values, rows, [&](u32 i, double after) { sums[i] += after; });
}

KERNEL(ListGradients) {
    if (thread_number() / WARP >= args.queries.count) return;
    const Segment query = segment_numbered(args.queries, thread_number() / WARP);
    const u32 rows = query.len;
    const u32* const table_rows = args.rows + query.start;
    double* const probabilities = args.scratch + query.start;
    double* const complements = probabilities + args.queries.len;
    double* const terms = complements + args.queries.len;
    double* const other_terms = terms + args.queries.len;

    double max_margin = args.margins[table_rows[0]], max_target = 0;
    FOR_OWN_ROWS(i) {
        // `RandomKey::fraction`.
        const double fraction = (double)(random_draw(args.key, args.row_numbers[query.start + i]) >> 11) / (1ULL << 53);
        terms[i] = args.gains[query.start + i] + (1.0 - fraction);
        max_target = Max()(max_target, terms[i]);
        max_margin = Max()(max_margin, args.margins[table_rows[i]]);
    }
    max_target = warp_reduce(max_target, Max());
    max_margin = warp_reduce(max_margin, Max());
    FOR_OWN_ROWS(i) {
        probabilities[i] = exponential(Max()(args.margins[table_rows[i]] - max_margin, MIN_RELATIVE_MARGIN));
        terms[i] /= max_target;
    }
    divide_by_sum(probabilities, rows);
    sum_of_others(probabilities, complements, rows);
    divide_by_sum(terms, rows);

    FOR_OWN_ROWS(i) {
        terms[i] = probabilities[i] - terms[i];
        args.gradients[table_rows[i]] = terms[i];
        args.hessians[table_rows[i]] = probabilities[i] * complements[i];
    }
    for (u32 correction = 0; correction < CORRECTIONS; ++correction) {
        FOR_OWN_ROWS(i) terms[i] /= complements[i];
        sum_of_others(terms, other_terms, rows);
        FOR_OWN_ROWS(i) {
            terms[i] = probabilities[i] * other_terms[i];
            args.gradients[table_rows[i]] += terms[i];
        }
    }
}
