// Samples rows by the magnitude of their gradients.

// `sampling::magnitude_bucket` of the row's saturating sum of |gradient|. The row must have weight.
__device__ inline u32 magnitude_bucket(const Population& population, u64 row) {
    u64 sum = 0;
    for (u32 output = 0; output < population.output_count; ++output) {
        const u64 term = abs(pair_of(population.outputs[output].pairs, row).gradient);
        sum = sum + term < sum ? ~0ULL : sum + term;
    }
    const u32 shift = 60 - __clzll(sum | 8);
    return 8 * shift + (u32)(sum >> shift);
}

// The threads loop over the rows. Each block counts in shared memory first.
KERNEL(CountMagnitudes) {
    __shared__ u32 counts[MAGNITUDE_BUCKETS];
    const Population& population = args.population;
    for (u32 bucket = threadIdx.x; bucket < MAGNITUDE_BUCKETS; bucket += THREADS) counts[bucket] = 0;
    __syncthreads();
    for (u64 row = thread_number(); row < population.rows; row += thread_count()) {
        if (!population.weights || population.weights[row] > 0.0) {
            atomicAdd(counts + magnitude_bucket(population, row), 1);
        }
    }
    __syncthreads();
    for (u32 bucket = threadIdx.x; bucket < MAGNITUDE_BUCKETS; bucket += THREADS) {
        if (counts[bucket] > 0) atomicAdd(args.counts + bucket, (u64)counts[bucket]);
    }
}

// A thread for each row.
KERNEL(SampleByGradient) {
    const Population& population = args.population;
    const u64 row = thread_number();
    if (row >= population.rows) return;
    double weight = population.weights ? population.weights[row] : 1.0;
    if (weight > 0.0) {
        const BucketOdds odds = args.odds[magnitude_bucket(population, row)];
        weight *= draw_of_row(args.selection, row) <= odds.limit ? odds.weight_factor : 0.0;
    }
    args.selection.weights[row] = weight;
}
