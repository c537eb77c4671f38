// Samples rows by the sizes of their gradients.

// `sampling::magnitude_bucket`, of a row that has weight.
__device__ inline u32 magnitude_bucket(const Sizes& sizes, u64 row) {
    u64 size = 0;
    for (u32 output = 0; output < sizes.outputs; ++output) {
        const u64 more = abs(sums_of(sizes.roundings[output].rounded, row).gradient);
        size = size + more < size ? ~0ULL : size + more;
    }
    const u32 shift = 60 - __clzll(size | 8);
    return 8 * shift + (u32)(size >> shift);
}

KERNEL(CountSizes) {
    __shared__ u32 counts[MAGNITUDE_BUCKETS];
    for (u32 i = threadIdx.x; i < MAGNITUDE_BUCKETS; i += THREADS) counts[i] = 0;
    __syncthreads();
    for (u64 row = thread_number(); row < p.sizes.rows; row += thread_count()) {
        if (!p.sizes.weights || p.sizes.weights[row] > 0.0) atomicAdd(counts + magnitude_bucket(p.sizes, row), 1);
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < MAGNITUDE_BUCKETS; i += THREADS) {
        if (counts[i] > 0) atomicAdd(p.counts + i, (u64)counts[i]);
    }
}

KERNEL(Thin) {
    const u64 row = thread_number();
    if (row >= p.sizes.rows) return;
    double weight = p.sizes.weights ? p.sizes.weights[row] : 1.0;
    if (weight > 0.0) {
        const Odds odds = p.odds[magnitude_bucket(p.sizes, row)];
        weight *= draw_of_row(p.selection, row) <= odds.limit ? odds.factor : 0.0;
    }
    p.selection.weights[row] = weight;
}
