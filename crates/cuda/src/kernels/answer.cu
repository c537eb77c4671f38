// From margins to predictions, a thread for each row.

KERNEL(Answer) {
    const u64 row = thread_number();
    if (row >= p.margins.rows) return;
    if (IS_BEST_CLASS) {
        p.out[row] = p.class_numbers[best_class_of(p.margins, row)];
        return;
    }
    if (IS_SORTED) {
        double* out = p.out + row * p.margins.outputs;
        for (u32 output = 0; output < p.margins.outputs; ++output) {
            const double margin = margin_of(p.margins, output, row);
            u32 at = output;
            for (; at > 0 && margin < out[at - 1]; --at) out[at] = out[at - 1];
            out[at] = margin;
        }
        return;
    }
    const Normalizer normalizer = normalizer_of(p.margins, row);
    for (u32 output = 0; output < p.margins.outputs; ++output) {
        p.out[row * p.margins.outputs + output] = prediction_of(margin_of(p.margins, output, row), normalizer);
    }
}
