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

// Merges the `own` of all the block's threads into `total`, in global memory.
__device__ inline void merge_magnitudes(Magnitude& total, Magnitude own) {
    own = {block_reduce(own.weight, Plus()), block_reduce(own.weighted_exponents, Plus()),
           block_reduce(own.max_exponent, Max())};
    if (threadIdx.x > 0) return;
    atomic_add(&total.weight, own.weight);
    atomic_add(&total.weighted_exponents, own.weighted_exponents);
    atomicMax(&total.max_exponent, own.max_exponent);
}

// A layer for each output, whose threads loop over the rows.
KERNEL(ComputeGradients) {
    OutputGradients& output = args.outputs[blockIdx.y];
    const double gradient_factor = output.gradient_factor, hessian_factor = output.hessian_factor;
    const RoundedPairs pairs = output.pairs;
    const Labels labels = output.labels;
    const Constants constants(output.constants);
    // `GradientStats::NONE`.
    GradientStats own = {{0, 0, -1023}, {0, 0, -1023}, {0, 0}, 0x7fffffffffffffff};

    for (u64 row = thread_number(); row < args.margins.rows; row += thread_count()) {
        const double weight = weight_of(args.selection, row);
        if (weight == 0.0) continue;
        double copies = 1.0, unit = 1.0;
        if (args.selection.weights) split_weight(weight, copies, unit);
        const double margin = margin_of(args.margins, blockIdx.y, row);
        const double score = READS_PREDICTIONS ? prediction_of(margin, args.normalizers[row]) : margin;
        RoundedRow rounded;
        round_row(labels.first[row], labels.second[row], score, args.margins, row, copies, unit, constants,
                  gradient_factor, hessian_factor, rounded);

        add_to_magnitude(own.gradient, rounded.gradient_weight, rounded.gradient_exponent);
        add_to_magnitude(own.hessian, rounded.hessian_weight, rounded.hessian_exponent);
        own.smallest_hessian = min(own.smallest_hessian, (i64)rounded.hessian);
        const GradientPair pair = {(i64)rounded.gradient * (int)copies, (i64)rounded.hessian * (int)copies};
        own.totals = own.totals + pair;
        const int2 lower = {(int)pair.gradient, (int)pair.hessian};
        pairs.lower[row] = lower;
        if (pairs.upper) {
            pairs.upper[row] = {(int)((pair.gradient - lower.x) >> 32), (int)((pair.hessian - lower.y) >> 32)};
        }
    }

    GradientStats& stats = output.stats;
    merge_magnitudes(stats.gradient, own.gradient);
    merge_magnitudes(stats.hessian, own.hessian);
    own.totals = {block_reduce(own.totals.gradient, Plus()), block_reduce(own.totals.hessian, Plus())};
    own.smallest_hessian = block_reduce(own.smallest_hessian, Min());
    if (threadIdx.x > 0) return;
    atomic_add(&stats.totals.gradient, own.totals.gradient);
    atomic_add(&stats.totals.hessian, own.totals.hessian);
    atomicMin(&stats.smallest_hessian, own.smallest_hessian);
}
