// Running sums that round as a loop does. See `running.rs`.

// A chunk's terms and factors, in shared memory. It is padded with terms of 0, which change no sum.
struct ChunkValues {
    double terms[CHUNK_LEN], factors[CHUNK_LEN];

    template <u32 BLOCK_THREADS>
    __device__ void load(const Series& series, u64 chunk) {
        __syncthreads();
#pragma unroll
        for (u32 i = threadIdx.x; i < CHUNK_LEN; i += BLOCK_THREADS) {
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

// The two steps one after the other.
__device__ inline RoughStep compose(RoughStep first, RoughStep second) {
    return {first.factor * second.factor, first.amount * second.factor + second.amount};
}

__device__ inline u64 amount_for(Amounts amounts, u64 sum_bits) { return sum_bits & 1 ? amounts.if_odd : amounts.if_even; }

__device__ inline Amounts compose(Amounts first, Amounts second) {
    return {first.if_even + amount_for(second, first.if_even), first.if_odd + amount_for(second, first.if_odd + 1)};
}

// Sets `steps[i]` to the `own` steps of the block's first `i` threads, one after the other.
template <typename Step>
__device__ inline void compose_in_block(Step own, Step neutral, Step (&steps)[THREADS + 1]) {
    __syncthreads();
    if (threadIdx.x == 0) steps[0] = neutral;
    steps[threadIdx.x + 1] = own;
    __syncthreads();
    for (u32 distance = 1; distance < THREADS; distance *= 2) {
        if (threadIdx.x >= distance) own = compose(steps[threadIdx.x + 1 - distance], own);
        __syncthreads();
        steps[threadIdx.x + 1] = own;
        __syncthreads();
    }
}

KERNEL_WITH_THREADS(SumChunksRoughly, WARP) {
    __shared__ ChunkValues values;
    values.load<WARP>(args.all.series[blockIdx.y], blockIdx.x);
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
    if (threadIdx.x == 0) chunks_of_layer(args.all)[blockIdx.x] = {0, {factor, amount}, {0, 0}, 0, 0, is_plain};
}

KERNEL(GuessStarts) {
    __shared__ RoughStep steps[THREADS + 1];
    Chunk* const chunks = chunks_of_layer(args.all);
    const RoughStep neutral = {1, 0};
    double sum = 0;
    for (u64 index = threadIdx.x; index - threadIdx.x < args.all.chunks_per_series; index += THREADS) {
        const bool has_chunk = index < args.all.chunks_per_series;
        compose_in_block(has_chunk ? chunks[index].rough : neutral, neutral, steps);
        if (has_chunk) chunks[index].start = sum * steps[threadIdx.x].factor + steps[threadIdx.x].amount;
        sum = sum * steps[THREADS].factor + steps[THREADS].amount;
    }
}

KERNEL_WITH_THREADS(FindAmounts, WARP) {
    constexpr u64 ONE_BINADE = 1ULL << 52, INFINITY_BITS = 0x7ff * ONE_BINADE;
    __shared__ ChunkValues values;
    Chunk& chunk = chunks_of_layer(args.all)[blockIdx.x];
    // The range of such a chunk stays empty.
    if (!chunk.is_plain) return;
    if (chunk.rough.amount == 0.0) {
        // It adds 0 to a sum of any size.
        if (threadIdx.x == 0) chunk.high = INFINITY_BITS;
        return;
    }
    values.load<WARP>(args.all.series[blockIdx.y], blockIdx.x);
    if (threadIdx.x > 1) return;
    const u64 low = __double_as_longlong(chunk.start) & INFINITY_BITS, start = low + threadIdx.x;
    const u64 amount = __double_as_longlong(values.run(__longlong_as_double(start), true)) - start;
    (threadIdx.x == 0 ? chunk.amounts.if_even : chunk.amounts.if_odd) = amount;
    if (threadIdx.x > 0) return;
    chunk.low = low;
    chunk.high = min(low + ONE_BINADE, INFINITY_BITS);
}

// Each step takes the chunks up to the first whose amounts do not apply, and that one term by term.
KERNEL(WalkChunks) {
    __shared__ Amounts amounts[THREADS + 1];
    __shared__ ChunkValues values;
    __shared__ u64 sum_after_stop;
    Chunk* const chunks = chunks_of_layer(args.all);
    u64 sum = 0;
    for (u64 first = 0; first < args.all.chunks_per_series;) {
        const u32 count = min((u64)THREADS, args.all.chunks_per_series - first);
        const Chunk chunk = threadIdx.x < count ? chunks[first + threadIdx.x] : Chunk{};
        compose_in_block(chunk.amounts, Amounts{}, amounts);
        const u64 start = sum + amount_for(amounts[threadIdx.x], sum);
        const bool applies = chunk.low <= start && start < chunk.high && start + amount_for(chunk.amounts, start) < chunk.high;
        const u32 stop = block_reduce(applies ? count : min(threadIdx.x, count), Min());
        if (threadIdx.x <= stop && threadIdx.x < count) chunks[first + threadIdx.x].start = __longlong_as_double(start);
        sum += amount_for(amounts[stop], sum);
        first += stop;
        if (stop == count) continue;

        values.load<THREADS>(args.all.series[blockIdx.y], first);
        if (threadIdx.x == stop) sum_after_stop = __double_as_longlong(values.run(__longlong_as_double(sum), chunk.is_plain));
        __syncthreads();
        sum = sum_after_stop;
        ++first;
    }
    if (threadIdx.x == 0 && args.totals) args.totals[blockIdx.y] = __longlong_as_double(sum);
}

KERNEL_WITH_THREADS(WriteSums, WARP) {
    __shared__ ChunkValues values;
    __shared__ double sums[CHUNK_LEN];
    const Series series = args.all.series[blockIdx.y];
    const Chunk& chunk = chunks_of_layer(args.all)[blockIdx.x];
    values.load<WARP>(series, blockIdx.x);
    if (threadIdx.x == 0) values.run(chunk.start, chunk.is_plain, [&](u32 i, double sum) { sums[i] = sum; });
    __syncthreads();
    for (u32 i = threadIdx.x; i < CHUNK_LEN; i += WARP) {
        const u64 index = (u64)blockIdx.x * CHUNK_LEN + i;
        if (index < series.len) series.terms[(i64)index * series.step] = sums[i];
    }
}
