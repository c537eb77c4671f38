// Sums a metric's terms exactly. `metric_term` and `split_weight` are traced from Rust.

__device__ inline double prediction_at(const SumTerms& args, u32 output, u64 row) {
    if (IS_MEAN) return mean_of(args.margins, row);
    if (args.predictions) return args.predictions[row * args.margins.outputs + output];
    return prediction_of(margin_of(args.margins, output, row), normalizer_of(args.margins, row));
}

// What the term reads of the row's scores: one case for each `TermInput`.
__device__ inline double input_of(const SumTerms& args, u32 output, u64 row, double label) {
    const auto margin = [&](u32 index) { return margin_of(args.margins, index, row); };
    if (READS_MARGIN || READS_SPREAD) return margin(output);
    if (READS_PREDICTION) return prediction_at(args, output, row);
    const u32 true_class = label;
    if (READS_TRUE_CLASS) return prediction_at(args, true_class, row);
    // How many classes beat the true one: by a higher margin, or by an equal one and a lower index.
    u32 rank = 0;
    for (u32 other = 0; other < args.margins.outputs; ++other) {
        rank += margin(true_class) < margin(other) || (margin(true_class) == margin(other) && other < true_class);
    }
    return rank;
}

// A layer for each term, whose threads loop over the rows.
KERNEL(SumTerms) {
    const TermData term = args.terms[blockIdx.y];
    const Constants constants(term.constants);
    BlockExactSum sum;
    for (u64 index = thread_number(); index < args.row_count; index += thread_count()) {
        const u64 row = args.rows ? args.rows[index] : index;
        double copies = 1, unit = 1;
        if (args.weights) split_weight(args.weights[row], copies, unit);
        const double label = term.labels.first[row];
        const double input = input_of(args, term.output, row, label);
        const double log_spread = READS_SPREAD ? margin_of(args.margins, 1, row) : 0.0;
        sum.add(metric_term(label, term.labels.second[row], input, log_spread, constants) * unit, copies);
    }
    sum.add_to(args.sums + blockIdx.y * SUM_WORDS);
}
