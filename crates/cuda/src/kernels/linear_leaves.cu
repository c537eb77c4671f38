// Sums over the rows of linear leaves, as `moments` describes.

constexpr u32 NO_ROW = 0xffffffff;
constexpr u32 LINEAR_STEPS = LINEAR_ROWS_PER_BLOCK / THREADS;

KERNEL(FindLeafRanges) {
    LinearLeafSpec& spec = item_of_block(p.linear_leaves, p.count);
    const Share share = share_of(spec.span, LINEAR_ROWS_PER_BLOCK);
    u32 rows[LINEAR_STEPS];
    GradientPair sums = {};
    i64 sizes = 0, count = 0;
#pragma unroll
    for (u32 step = 0; step < LINEAR_STEPS; ++step) {
        const u32 position = share.start + step * THREADS + threadIdx.x;
        const u32 row = rows[step] = position < share.end ? spec.span.rows[position] : NO_ROW;
        for (u32 i = 0; i < spec.features && row != NO_ROW; ++i) {
            const double value = value_of(p.values, spec.axes[i].slot, row);
            if (!isfinite(value)) rows[step] = NO_ROW;
            if (isinf(value)) atomicOr(&spec.has_infinity, 1);
        }
        if (rows[step] == NO_ROW) continue;
        const GradientPair own = sums_of(spec.rounded, rows[step]);
        sums = sums + own, sizes += abs(own.gradient), ++count;
    }
    for (u32 i = 0; i < spec.features; ++i) {
        u64 least = ~0ULL, most = 0;
#pragma unroll
        for (u32 step = 0; step < LINEAR_STEPS; ++step) {
            if (rows[step] == NO_ROW) continue;
            const u64 key = key_of(value_of(p.values, spec.axes[i].slot, rows[step]));
            least = min(least, key), most = max(most, key);
        }
        least = across_block(least, Least()), most = across_block(most, Most());
        if (threadIdx.x == 0) atomicMin(&spec.axes[i].least, least), atomicMax(&spec.axes[i].most, most);
    }
    const auto add_to = [](i64& total, i64 own) {
        own = across_block(own, Plus());
        if (threadIdx.x == 0) add_atomically(&total, own);
    };
    add_to(spec.sums.gradient, sums.gradient), add_to(spec.sums.hessian, sums.hessian);
    add_to(spec.abs_gradient_sum, sizes), add_to(spec.rows, count);
}

// A strip of rows goes to shared memory, and then each thread adds one moment over a part of it.
KERNEL(SumMoments) {
    constexpr u32 STRIP = 128, MAX_MOMENTS = (MAX_LINEAR_FEATURES + 1) * (MAX_LINEAR_FEATURES + 4) / 2, TURNS = (MAX_MOMENTS + THREADS - 1) / THREADS;
    __shared__ double axes[MAX_LINEAR_FEATURES + 1][STRIP + 1], gradients[STRIP], hessians[STRIP];
    const LinearLeafSpec spec = item_of_block(p.linear_leaves, p.count);
    const Share share = share_of(spec.span, LINEAR_ROWS_PER_BLOCK);
    const u32 side = spec.features + 1, moments = side * (side + 3) / 2, parts = max(THREADS / moments, 1u);
    double sums[TURNS] = {};

    for (u32 first = share.start; first < share.end; first += STRIP) {
        const u32 length = min(STRIP, share.end - first);
        for (u32 cell = threadIdx.x; cell < spec.features * STRIP; cell += THREADS) {
            const u32 i = cell / STRIP, at = cell % STRIP;
            if (at < length) axes[i + 1][at] = value_of(p.values, spec.axes[i].slot, spec.span.rows[first + at]);
        }
        __syncthreads();
        if (const u32 at = threadIdx.x; at < length) {
            bool takes_part = true;
            for (u32 i = 1; i < side; ++i) takes_part &= isfinite(axes[i][at]);
            for (u32 i = 1; i < side; ++i) axes[i][at] = takes_part ? (axes[i][at] - spec.axes[i - 1].middle) * spec.axes[i - 1].factor : 0.0;
            const u32 row = spec.span.rows[first + at];
            const GradientPair own = takes_part ? sums_of(spec.rounded, row) : GradientPair{};
            double gradient = own.gradient, hessian = own.hessian;
            if (spec.surrogate.min_error > 0.0) surrogate_derivatives(spec.surrogate, spec.labels[row], spec.margins[row], gradient, hessian);
            axes[0][at] = 1.0;
            gradients[at] = gradient * spec.gradient_factor;
            hessians[at] = hessian * spec.hessian_factor;
        }
        __syncthreads();
#pragma unroll
        for (u32 turn = 0; turn < TURNS; ++turn) {
            const u32 task = turn * THREADS + threadIdx.x;
            if (task >= moments * parts) continue;
            u32 i = 0, j = task % moments;
            while (j > i) j -= ++i;
            for (u32 at = task / moments; at < length; at += parts) {
                sums[turn] += rint((i < side ? hessians[at] * axes[i][at] : gradients[at]) * axes[j][at]);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (u32 turn = 0; turn < TURNS; ++turn) {
        if (sums[turn] != 0.0) add_atomically(spec.moments + (turn * THREADS + threadIdx.x) % moments, (i64)sums[turn]);
    }
}
