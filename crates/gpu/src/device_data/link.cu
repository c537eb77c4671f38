// Turns margins into predictions, with a thread for each row.

KERNEL(ApplyLink) {
    const u64 row = thread_number();
    if (row >= args.margins.rows) return;
    if (IS_BEST_CLASS) {
        args.out[row] = args.class_numbers[best_class_of(args.margins, row)];
        return;
    }
    if (IS_MEAN) {
        args.out[row] = mean_of(args.margins, row);
        return;
    }
    double* const out = args.out + row * args.margins.outputs;
    if (IS_SORTED) {
        // An insertion sort, so that the predictions of several quantiles never cross.
        for (u32 output = 0; output < args.margins.outputs; ++output) {
            const double margin = margin_of(args.margins, output, row);
            u32 position = output;
            for (; position > 0 && margin < out[position - 1]; --position) out[position] = out[position - 1];
            out[position] = margin;
        }
        return;
    }
    if (IS_STACKED) {
        out[0] = margin_of(args.margins, 0, row);
        for (u32 output = 1; output < args.margins.outputs; ++output) {
            out[output] = out[output - 1] + stacking_gap(margin_of(args.margins, output, row));
        }
        return;
    }
    const Normalizer normalizer = normalizer_of(args.margins, row);
    for (u32 output = 0; output < args.margins.outputs; ++output) {
        out[output] = prediction_of(margin_of(args.margins, output, row), normalizer);
    }
}
