// Running sums that round as a loop does. See `running.rs`. A block is a single warp.

// A chunk's terms and factors, in shared memory. It is padded with terms of 0, which change no sum.
struct ChunkValues {
    double terms[CHUNK_LEN], factors[CHUNK_LEN];

    __device__ void load(const Series& series, u64 chunk) {
        __syncthreads();
#pragma unroll 8
        for (u32 i = threadIdx.x; i < CHUNK_LEN; i += WARP) {
            const u64 index = chunk * CHUNK_LEN + i;
            terms[i] = index < series.len ? series.terms[(i64)index * series.step] : 0.0;
            factors[i] = index < series.len && series.factors ? series.factors[(i64)index * series.step] : 1.0;
        }
        __syncthreads();
    }

    // The loop itself. Without its multiplications it takes half the time.
    template <typename Visit>
    __device__ double run(double sum, bool is_plain, Visit visit) const {
        if (is_plain) {
#pragma unroll 16
            for (u32 i = 0; i < CHUNK_LEN; ++i) visit(i, sum += terms[i]);
        } else {
#pragma unroll 16
            for (u32 i = 0; i < CHUNK_LEN; ++i) visit(i, sum = sum * factors[i] + terms[i]);
        }
        return sum;
    }

    __device__ double run(double sum, bool is_plain) const { return run(sum, is_plain, [](u32, double) {}); }
};

__device__ inline Chunk* chunks_of_layer(const AllSeries& all) { return all.chunks + blockIdx.y * all.chunks_per_series; }

// Calls `sum = advance(index, chunk, sum)` for each chunk in turn, in all lanes alike, and stores the sums
// as the chunks' starts. Returns the last.
template <typename Advance>
__device__ inline double walk(const AllSeries& all, Advance advance) {
    constexpr u32 BATCH = 8 * WARP;
    __shared__ Chunk batch[BATCH];
    __shared__ double starts[BATCH];
    Chunk* const chunks = chunks_of_layer(all);
    double sum = 0;
    for (u64 first = 0; first < all.chunks_per_series; first += BATCH) {
        const u32 count = min((u64)BATCH, all.chunks_per_series - first);
        for (u32 i = threadIdx.x; i < count; i += WARP) batch[i] = chunks[first + i];
        __syncthreads();
#pragma unroll 4
        for (u32 i = 0; i < count; ++i) {
            if (threadIdx.x == 0) starts[i] = sum;
            sum = advance(first + i, batch[i], sum);
        }
        __syncthreads();
        for (u32 i = threadIdx.x; i < count; i += WARP) chunks[first + i].start = starts[i];
    }
    return sum;
}

KERNEL_WITH_THREADS(SumChunksRoughly, WARP) {
    __shared__ ChunkValues values;
    values.load(args.all.series[blockIdx.y], blockIdx.x);
    bool is_plain = true;
    double factor = 1, amount = 0;
    for (u32 i = threadIdx.x; i < CHUNK_LEN; i += WARP) {
        is_plain &= values.factors[i] == 1.0 && values.terms[i] >= 0.0;
        factor *= values.factors[i];
        amount += values.terms[i];
    }
    is_plain = lanes_where(!is_plain) == 0;
    factor = warp_reduce(factor, [](double a, double b) { return a * b; });
    amount = is_plain ? warp_reduce(amount, Plus()) : values.run(0.0, false);
    if (threadIdx.x == 0) chunks_of_layer(args.all)[blockIdx.x] = {0, factor, amount, {0, 0}, 0, 0, is_plain};
}

KERNEL_WITH_THREADS(GuessStarts, WARP) {
    walk(args.all, [](u64, const Chunk& chunk, double sum) { return sum * chunk.rough_factor + chunk.rough_amount; });
}

KERNEL_WITH_THREADS(FindAmounts, WARP) {
    __shared__ ChunkValues values;
    Chunk& chunk = chunks_of_layer(args.all)[blockIdx.x];
    // The range of such a chunk stays empty.
    if (!chunk.is_plain) return;
    constexpr i64 EXPONENT_BITS = 0x7ffLL << 52;
    if (chunk.rough_amount == 0.0) {
        // It adds 0 to a sum of any size.
        if (threadIdx.x == 0) chunk.high = __longlong_as_double(EXPONENT_BITS);
        return;
    }
    values.load(args.all.series[blockIdx.y], blockIdx.x);
    if (threadIdx.x > 1) return;
    const double start = __longlong_as_double((__double_as_longlong(chunk.start) & EXPONENT_BITS) | threadIdx.x);
    chunk.amounts[threadIdx.x] = values.run(start, true) - start;
    if (threadIdx.x > 0) return;
    chunk.low = start;
    chunk.high = 2 * start;
}

KERNEL_WITH_THREADS(WalkChunks, WARP) {
    __shared__ ChunkValues values;
    const double total = walk(args.all, [&](u64 index, const Chunk& chunk, double sum) {
        const double if_even = sum + chunk.amounts[0], if_odd = sum + chunk.amounts[1];
        const double end = __double_as_longlong(sum) & 1 ? if_odd : if_even;
        if (chunk.low <= sum && end < chunk.high) return end;
        values.load(args.all.series[blockIdx.y], index);
        return values.run(sum, chunk.is_plain);
    });
    if (threadIdx.x == 0 && args.totals) args.totals[blockIdx.y] = total;
}

KERNEL_WITH_THREADS(WriteSums, WARP) {
    __shared__ ChunkValues values;
    __shared__ double sums[CHUNK_LEN];
    const Series series = args.all.series[blockIdx.y];
    const Chunk& chunk = chunks_of_layer(args.all)[blockIdx.x];
    values.load(series, blockIdx.x);
    if (threadIdx.x == 0) values.run(chunk.start, chunk.is_plain, [&](u32 i, double sum) { sums[i] = sum; });
    __syncthreads();
    for (u32 i = threadIdx.x; i < CHUNK_LEN; i += WARP) {
        const u64 index = (u64)blockIdx.x * CHUNK_LEN + i;
        if (index < series.len) series.terms[(i64)index * series.step] = sums[i];
    }
}
