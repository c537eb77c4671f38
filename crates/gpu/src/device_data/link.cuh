// The loops over a row's outputs in `Link::apply` and `best_class`, in the same order, so that they
// round alike. `link_term` is traced from `Link::term`.

// The first output with the highest margin.
__device__ inline u32 best_class_of(const Margins& margins, u64 row) {
    u32 best = 0;
    double max_margin = margin_of(margins, 0, row);
    for (u32 output = 1; output < margins.outputs; ++output) {
        const double margin = margin_of(margins, output, row);
        if (max_margin < margin) {
            best = output;
            max_margin = margin;
        }
    }
    return best;
}

__device__ inline Normalizer normalizer_of(const Margins& margins, u64 row) {
    if (!IS_NORMALIZED) return {0.0, 1.0};
    const double max_margin = margin_of(margins, best_class_of(margins, row), row);
    double sum = 0.0;
    for (u32 output = 0; output < margins.outputs; ++output) {
        sum += link_term(margin_of(margins, output, row), max_margin);
    }
    return {max_margin, 1.0 / sum};
}

__device__ inline double prediction_of(double margin, Normalizer normalizer) {
    return link_term(margin, normalizer.max_margin) * normalizer.reciprocal_sum;
}

// For a link of a location and a spread. `link_mean` is traced from `Family::mean`.
__device__ inline double mean_of(const Margins& margins, u64 row) {
    return link_mean(margin_of(margins, 0, row), margin_of(margins, 1, row));
}
