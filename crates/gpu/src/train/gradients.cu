// Computes and rounds each row's derivatives. `round_row` and `split_weight` are traced from Rust.

// A thread for each row.
KERNEL(FindNormalizers) {
    const u64 row = thread_number();
    if (row < args.margins.rows) args.normalizers[row] = normalizer_of(args.margins, row);
}

__device__ inline void add_to_magnitude(Magnitude& magnitude, double weight, double exponent) {
    magnitude.weight += (int)weight;
    magnitude.weighted_exponents += (i64)(int)weight * (int)exponent;
    magnitude.max_exponent = max((int)magnitude.max_exponent, (int)exponent);
}

// One of the numbers that a block reduces: its place in global memory, and each warp's part of it.
struct Reduction {
    i64* total;
    i64 by_warp[THREADS / WARP];

    template <typename Combine>
    __device__ void begin(i64& into, i64 value, Combine combine) {
        value = warp_reduce(value, combine);
        if (lane_number() == 0) by_warp[threadIdx.x / WARP] = value;
        if (threadIdx.x == 0) total = &into;
    }

    template <typename Combine>
    __device__ i64 of_block(Combine combine) const {
        i64 value = by_warp[0];
        for (u32 warp = 1; warp < THREADS / WARP; ++warp) value = combine(value, by_warp[warp]);
        return value;
    }
};

// Merges the `own` of all the block's threads into `output`, in global memory, with one barrier for all the numbers.
__device__ inline void merge_sums(OutputGradients& output, const GradientStats& own, GradientPair own_largest) {
    __shared__ Reduction sums[6], maxima[4], minimum;
    GradientStats& stats = output.stats;
    sums[0].begin(stats.gradient.weight, own.gradient.weight, Plus());
    sums[1].begin(stats.gradient.weighted_exponents, own.gradient.weighted_exponents, Plus());
    sums[2].begin(stats.hessian.weight, own.hessian.weight, Plus());
    sums[3].begin(stats.hessian.weighted_exponents, own.hessian.weighted_exponents, Plus());
    sums[4].begin(stats.totals.gradient, own.totals.gradient, Plus());
    sums[5].begin(stats.totals.hessian, own.totals.hessian, Plus());
    maxima[0].begin(stats.gradient.max_exponent, own.gradient.max_exponent, Max());
    maxima[1].begin(stats.hessian.max_exponent, own.hessian.max_exponent, Max());
    maxima[2].begin(output.largest.gradient, own_largest.gradient, Max());
    maxima[3].begin(output.largest.hessian, own_largest.hessian, Max());
    minimum.begin(stats.smallest_hessian, own.smallest_hessian, Min());
    __syncthreads();
    const u32 warp = threadIdx.x / WARP, lane = lane_number();
    if (warp == 0 && lane < 6) atomic_add(sums[lane].total, sums[lane].of_block(Plus()));
    if (warp == 1 && lane < 4) atomicMax(maxima[lane].total, maxima[lane].of_block(Max()));
    if (warp == 2 && lane == 0) atomicMin(minimum.total, minimum.of_block(Min()));
}

// What a row's derivatives are computed from.
struct RowInputs { double weight, margin, label, second_label; Normalizer normalizer; };

// A layer for each output, whose threads loop over the rows.
KERNEL_WITH_BLOCKS(ComputeGradients, BLOCKS_PER_MULTIPROCESSOR) {
    const ScaleChoice& choice = args.choice;
    if (choice.is_repeat && choice.settled[blockIdx.y].has_right_scale) return;
    OutputGradients& output = args.outputs[blockIdx.y];
    const double gradient_factor = output.gradient_factor, hessian_factor = output.hessian_factor;
    const RoundedPairs pairs = output.pairs;
    const Labels labels = output.labels;
    const Constants constants(output.constants);
    GradientStats own = no_stats();
    GradientPair largest = {0, 0};

    const auto inputs_of = [&](u64 row) {
        if (row >= args.margins.rows) return RowInputs{};
        return RowInputs{weight_of(args.selection, row), margin_of(args.margins, blockIdx.y, row), labels.first[row],
                         labels.second[row], READS_PREDICTIONS ? args.normalizers[row] : Normalizer{}};
    };
    // The next row is loaded while this one is computed.
    RowInputs next = inputs_of(thread_number());
    for (u64 row = thread_number(); row < args.margins.rows; row += thread_count()) {
        const RowInputs inputs = next;
        next = inputs_of(row + thread_count());
        if (inputs.weight == 0.0) continue;
        double copies = 1.0, unit = 1.0;
        if (args.selection.weights) split_weight(inputs.weight, copies, unit);
        const double score = READS_PREDICTIONS ? prediction_of(inputs.margin, inputs.normalizer) : inputs.margin;
        RoundedRow rounded;
        round_row(inputs.label, inputs.second_label, score, args.margins, row, copies, unit, constants, gradient_factor,
                  hessian_factor, rounded);

        add_to_magnitude(own.gradient, rounded.gradient_weight, rounded.gradient_exponent);
        add_to_magnitude(own.hessian, rounded.hessian_weight, rounded.hessian_exponent);
        own.smallest_hessian = min(own.smallest_hessian, (i64)rounded.hessian);
        const GradientPair pair = {(i64)rounded.gradient * (int)copies, (i64)rounded.hessian * (int)copies};
        own.totals = own.totals + pair;
        largest = {max(largest.gradient, abs(pair.gradient)), max(largest.hessian, pair.hessian)};
        const int2 lower = {(int)pair.gradient, (int)pair.hessian};
        pairs.lower[row] = lower;
        if (pairs.upper) {
            pairs.upper[row] = {(int)((pair.gradient - lower.x) >> 32), (int)((pair.hessian - lower.y) >> 32)};
        }
    }
    merge_sums(output, own, largest);

    // The last block to finish chooses the scale.
    if (!choice.settled) return;
    __syncthreads();
    if (threadIdx.x > 0) return;
    __threadfence();
    if (atomicAdd(&choice.settled[blockIdx.y].finished_blocks, 1u) + 1 < gridDim.x) return;
    __threadfence();
    settle_scale(choice, blockIdx.y, args.margins.rows, output);
}
