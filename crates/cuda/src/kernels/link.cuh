// The loops over a row's outputs in `Link::apply` and `best_class`, in the same order.

__device__ inline double margin_of(const Margins& margins, u32 output, u64 row) {
    return margins.all[output * margins.rows + row];
}

__device__ inline u32 best_class_of(const Margins& margins, u64 row) {
    u32 best = 0;
    double peak = margin_of(margins, 0, row);
    for (u32 output = 1; output < margins.outputs; ++output) {
        const double margin = margin_of(margins, output, row);
        if (peak < margin) best = output, peak = margin;
    }
    return best;
}

__device__ inline Normalizer normalizer_of(const Margins& margins, u64 row) {
    if (!IS_NORMALIZED) return {0.0, 1.0};
    const double peak = margin_of(margins, best_class_of(margins, row), row);
    double total = 0.0;
    for (u32 output = 0; output < margins.outputs; ++output) total += link_term(margin_of(margins, output, row), peak);
    return {peak, 1.0 / total};
}

__device__ inline double prediction_of(double margin, Normalizer normalizer) {
    return link_term(margin, normalizer.peak) * normalizer.share;
}
