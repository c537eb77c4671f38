// Computes and rounds each row's derivatives.

KERNEL(Normalize) {
    const u64 row = thread_number();
    if (row < p.margins.rows) p.normalizers[row] = normalizer_of(p.margins, row);
}

__device__ inline void note_size(Magnitude& size, double weight, double exponent) {
    size.weight += (int)weight;
    size.weighted_exponents += (i64)(int)weight * (int)exponent;
    size.max_exponent = max((int)size.max_exponent, (int)exponent);
}

__device__ inline void merge_size(Magnitude& all, Magnitude own) {
    own = {across_block(own.weight, Plus()), across_block(own.weighted_exponents, Plus()), across_block(own.max_exponent, Most())};
    if (threadIdx.x > 0) return;
    add_atomically(&all.weight, own.weight);
    add_atomically(&all.weighted_exponents, own.weighted_exponents);
    atomicMax(&all.max_exponent, own.max_exponent);
}

// A layer for each output.
KERNEL(ComputeGradients) {
    Rounding& rounding = p.roundings[blockIdx.y];
    const double factors[2] = {rounding.gradient_factor, rounding.hessian_factor};
    int2* const lower = rounding.rounded.lower;
    int2* const upper = rounding.rounded.upper;
    const Labels labels = rounding.labels;
    const Constants constants = rounding.constants;
    GradientStats own = {{0, 0, -1023}, {0, 0, -1023}, {0, 0}, 0x7fffffffffffffff};

    for (u64 row = thread_number(); row < p.margins.rows; row += thread_count()) {
        const double weight = weight_of(p.selection, row);
        if (weight == 0.0) continue;
        double copies = 1.0, unit = 1.0, out[6];
        if (p.selection.weights) split_weight(weight, copies, unit);
        const double margin = margin_of(p.margins, blockIdx.y, row);
        const double input = READS_PREDICTIONS ? prediction_of(margin, p.normalizers[row]) : margin;
        derive(labels.first[row], labels.second[row], input, copies, unit, constants, factors, out);

        note_size(own.gradient, out[0], out[1]);
        note_size(own.hessian, out[2], out[3]);
        own.smallest_hessian = min(own.smallest_hessian, (i64)out[5]);
        const GradientPair sums = {(i64)out[4] * (int)copies, (i64)out[5] * (int)copies};
        own.totals = own.totals + sums;
        const int2 low = {(int)sums.gradient, (int)sums.hessian};
        lower[row] = low;
        if (upper) upper[row] = {(int)((sums.gradient - low.x) >> 32), (int)((sums.hessian - low.y) >> 32)};
    }

    GradientStats& all = rounding.stats;
    merge_size(all.gradient, own.gradient);
    merge_size(all.hessian, own.hessian);
    own.totals = {across_block(own.totals.gradient, Plus()), across_block(own.totals.hessian, Plus())};
    own.smallest_hessian = across_block(own.smallest_hessian, Least());
    if (threadIdx.x > 0) return;
    add_atomically(&all.totals.gradient, own.totals.gradient);
    add_atomically(&all.totals.hessian, own.totals.hessian);
    atomicMin(&all.smallest_hessian, own.smallest_hessian);
}
