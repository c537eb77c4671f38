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

// The counts of all the buckets, in shared memory. They are whole numbers, so their sums are exact in any order.
struct BucketCounts {
    double counts[MAGNITUDE_BUCKETS];
    double total;
    // No bucket outside this range has rows.
    u32 start, end;

    // A thread for each bucket takes its count, and clears that.
    __device__ void take(u64* stored) {
        const u64 count = stored[threadIdx.x];
        stored[threadIdx.x] = 0;
        counts[threadIdx.x] = count;
        if (threadIdx.x == 0) start = MAGNITUDE_BUCKETS, end = 0;
        __syncthreads();
        if (count > 0) atomicMin(&start, threadIdx.x), atomicMax(&end, threadIdx.x + 1);
        __syncthreads();
        if (threadIdx.x < WARP) {
            double sum = 0.0;
            for (u32 bucket = start + lane_number(); bucket < end; bucket += WARP) sum += counts[bucket];
            sum = warp_reduce(sum, Plus());
            if (threadIdx.x == 0) total = sum;
        }
        __syncthreads();
    }
};

// `Bernoulli::new`, and the weight that keeps the sums unbiased.
__device__ inline BucketOdds odds_of(double probability) {
    return {probability < 1.0 ? (u64)(probability * 0x1p64) : ~0ULL, 1.0 / probability};
}

// `sampling::goss`, with a thread for each bucket.
KERNEL_WITH_THREADS(ChooseGossOdds, MAGNITUDE_BUCKETS) {
    __shared__ BucketCounts buckets;
    buckets.take(args.counts);
    double top_rows_left = args.top_rate * buckets.total;
    for (u32 bucket = buckets.end; bucket > max(buckets.start, threadIdx.x + 1); --bucket) {
        top_rows_left = max(top_rows_left - buckets.counts[bucket - 1], 0.0);
    }
    args.odds[threadIdx.x] =
        odds_of(goss_probability(buckets.counts[threadIdx.x], top_rows_left, args.top_rate, args.other_rate));
}

// `sampling::minimal_variance`, with a thread for each bucket.
//
// Each sum must be taken in order, to round as the host's does. So one warp takes several bisections at once: its
// lanes are the nodes of their tree of outcomes, where node `n` has the children `2n` and `2n + 1`.
KERNEL_WITH_THREADS(ChooseMinimalVarianceOdds, MAGNITUDE_BUCKETS) {
    constexpr u32 LEVELS = 5;
    static_assert(BISECTIONS % LEVELS == 0 && 1 << LEVELS <= WARP);
    __shared__ BucketCounts buckets;
    __shared__ double midpoints[MAGNITUDE_BUCKETS], factor;
    // `sampling::bucket_midpoint`.
    const u32 shift = max(threadIdx.x / 8, 1u) - 1;
    midpoints[threadIdx.x] = (threadIdx.x - 8 * shift + 0.5) * (double)(1ULL << shift);
    buckets.take(args.counts);

    if (threadIdx.x < WARP) {
        const u32 node = max(lane_number(), 1u) % (1 << LEVELS);
        double low = MIN_FACTOR, high = MAX_FACTOR;
        for (u32 done = 0; done < BISECTIONS; done += LEVELS) {
            double middle = sqrt(low * high);
            for (int level = 62 - __clzll(node); level >= 0; --level) {
                (node >> level & 1 ? low : high) = middle;
                middle = sqrt(low * high);
            }
            double expected_rows = 0.0;
#pragma unroll 8
            for (u32 bucket = buckets.start; bucket < buckets.end; ++bucket) {
                expected_rows +=
                    buckets.counts[bucket] * minimal_variance_probability(midpoints[bucket], middle, args.subsample);
            }
            const bool is_too_low = expected_rows < args.subsample * buckets.total;
            (is_too_low ? low : high) = middle;
            const LaneMask outcomes = lanes_where(is_too_low);
            u32 last = 1;
            for (u32 level = 1; level < LEVELS; ++level) last = 2 * last + (outcomes >> last & 1);
            low = from_lane(last, low);
            high = from_lane(last, high);
        }
        if (threadIdx.x == 0) factor = high;
    }
    __syncthreads();
    args.odds[threadIdx.x] = odds_of(minimal_variance_probability(midpoints[threadIdx.x], factor, args.subsample));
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
