// Sums over the rows of linear leaves. A row is *usable* if all the leaf's features are finite in it.

constexpr u32 NO_ROW = 0xffffffff;
constexpr u32 ROWS_PER_THREAD = ROWS_PER_BLOCK / THREADS;

KERNEL(FindLeafRanges) {
    LinearLeaf& leaf = item_of_block(args.leaves, args.count);
    const Positions positions = positions_of_block(leaf.span, ROWS_PER_BLOCK);

    // Finds this thread's usable rows, and sums their gradients.
    u32 rows[ROWS_PER_THREAD];
    GradientPair sums = {};
    i64 abs_gradient_sum = 0, count = 0;
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        const u32 position = positions.start + step * THREADS + threadIdx.x;
        const u32 row = position < positions.end ? leaf.span.rows[position] : NO_ROW;
        rows[step] = row;
        for (u32 i = 0; i < leaf.feature_count && row != NO_ROW; ++i) {
            const double value = value_of(args.values, leaf.features[i].slot, row);
            if (!isfinite(value)) rows[step] = NO_ROW;
            if (isinf(value)) atomicOr(&leaf.has_infinity, 1);
        }
        if (rows[step] == NO_ROW) continue;
        const GradientPair pair = pair_of(leaf.data.pairs, rows[step]);
        sums = sums + pair;
        abs_gradient_sum += abs(pair.gradient);
        ++count;
    }

    for (u32 i = 0; i < leaf.feature_count; ++i) {
        u64 min_key = ~0ULL, max_key = 0;
#pragma unroll
        for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
            if (rows[step] == NO_ROW) continue;
            const u64 key = order_key(value_of(args.values, leaf.features[i].slot, rows[step]));
            min_key = min(min_key, key);
            max_key = max(max_key, key);
        }
        min_key = block_reduce(min_key, Min());
        max_key = block_reduce(max_key, Max());
        if (threadIdx.x == 0) {
            atomicMin(&leaf.features[i].min_key, min_key);
            atomicMax(&leaf.features[i].max_key, max_key);
        }
    }

    const auto add_over_block = [](i64& total, i64 own) {
        own = block_reduce(own, Plus());
        if (threadIdx.x == 0) atomic_add(&total, own);
    };
    add_over_block(leaf.sums.gradient, sums.gradient);
    add_over_block(leaf.sums.hessian, sums.hessian);
    add_over_block(leaf.abs_gradient_sum, abs_gradient_sum);
    add_over_block(leaf.rows, count);
}

// The moments are `hessian * u[i] * u[j]` for each `i` and each `j <= i`, and then each `gradient * u[j]`,
// where `u[0]` is 1. Each term is rounded to a whole number, so the sums are exact.
//
// The block loads a strip of rows into shared memory. Each thread then sums one moment over the strip. With
// few moments, several threads share each; with many, each thread takes several in turn.
KERNEL(SumMoments) {
    constexpr u32 STRIP_ROWS = 128;
    constexpr u32 MAX_MOMENTS = (MAX_LINEAR_FEATURES + 1) * (MAX_LINEAR_FEATURES + 4) / 2;
    constexpr u32 TURNS = (MAX_MOMENTS + THREADS - 1) / THREADS;
    // The extra element puts the same row of different features in different banks.
    __shared__ double u[MAX_LINEAR_FEATURES + 1][STRIP_ROWS + 1];
    __shared__ double gradients[STRIP_ROWS], hessians[STRIP_ROWS];
    const LinearLeaf leaf = item_of_block(args.leaves, args.count);
    const Positions positions = positions_of_block(leaf.span, ROWS_PER_BLOCK);
    const u32 dimension = leaf.feature_count + 1;
    const u32 moments = dimension * (dimension + 3) / 2;
    const u32 threads_per_moment = max(THREADS / moments, 1u);
    double sums[TURNS] = {};

    for (u32 first = positions.start; first < positions.end; first += STRIP_ROWS) {
        const u32 length = min(STRIP_ROWS, positions.end - first);
        for (u32 item = threadIdx.x; item < leaf.feature_count * STRIP_ROWS; item += THREADS) {
            const u32 i = item / STRIP_ROWS, at = item % STRIP_ROWS;
            if (at < length) u[i + 1][at] = value_of(args.values, leaf.features[i].slot, leaf.span.rows[first + at]);
        }
        __syncthreads();

        // A thread for each row scales its features. An unusable row gets zeros.
        if (const u32 at = threadIdx.x; at < length) {
            bool is_usable = true;
            for (u32 i = 1; i < dimension; ++i) is_usable &= isfinite(u[i][at]);
            for (u32 i = 1; i < dimension; ++i) {
                u[i][at] = is_usable ? (u[i][at] - leaf.features[i - 1].middle) * leaf.features[i - 1].factor : 0.0;
            }
            const u32 row = leaf.span.rows[first + at];
            const GradientPair pair = is_usable ? pair_of(leaf.data.pairs, row) : GradientPair{};
            double gradient = pair.gradient, hessian = pair.hessian;
            if (leaf.surrogate.min_error > 0.0) {
                surrogate_derivatives(leaf.surrogate, leaf.data.labels[row], leaf.data.margins[row], gradient, hessian);
            }
            u[0][at] = 1.0;
            gradients[at] = gradient * leaf.gradient_factor;
            hessians[at] = hessian * leaf.hessian_factor;
        }
        __syncthreads();

#pragma unroll
        for (u32 turn = 0; turn < TURNS; ++turn) {
            const u32 task = turn * THREADS + threadIdx.x;
            if (task >= moments * threads_per_moment) continue;
            // Finds the moment's place in the triangle. Row `dimension` holds the gradient's moments.
            u32 i = 0, j = task % moments;
            while (j > i) j -= ++i;
            for (u32 at = task / moments; at < length; at += threads_per_moment) {
                sums[turn] += rint((i < dimension ? hessians[at] * u[i][at] : gradients[at]) * u[j][at]);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (u32 turn = 0; turn < TURNS; ++turn) {
        if (sums[turn] != 0.0) atomic_add(leaf.moments + (turn * THREADS + threadIdx.x) % moments, (i64)sums[turn]);
    }
}
