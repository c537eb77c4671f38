// Sums a metric's terms exactly. `metric_term` and `split_weight` are traced from Rust.

// `ExactSum::add`, which works on integers and so cannot be traced. It adds `term * times` to a long
// fixed-point number, of which each word holds a 32-bit digit and room for carries.
__device__ inline void add_exactly(i64* words, double term, u32 times) {
    const u64 bits = __double_as_longlong(term);
    const u32 biased_exponent = (bits >> 52) & 0x7ff;
    if (biased_exponent == 0x7ff) {
        // The last word counts the terms that are not finite.
        words[SUM_WORDS - 1] += 1;
        return;
    }
    const u64 mantissa = (bits & ((1ULL << 52) - 1)) | ((u64)(biased_exponent != 0) << 52);
    const u64 product = mantissa * times;
    const u32 lowest_bit = max(biased_exponent, 1u) - 1 + SUM_FIRST_BIT, shift = lowest_bit % 32;
    const u64 upper = product >> (32 - shift);
    const u32 digits[3] = {(u32)(product << shift), (u32)upper, (u32)(upper >> 32)};
    for (u32 i = 0; i < 3; ++i) words[lowest_bit / 32 + i] += bits >> 63 ? -(i64)digits[i] : (i64)digits[i];
}

// What the term reads of the row's scores: one case for each `TermInput`.
__device__ inline double input_of(const SumTerms& args, u32 output, u64 row, double label) {
    const auto margin = [&](u32 index) { return margin_of(args.margins, index, row); };
    if (READS_MARGIN) return margin(output);
    if (READS_PREDICTION) return args.predictions[row * args.margins.outputs + output];
    const u32 true_class = label;
    if (READS_TRUE_CLASS) return args.predictions[row * args.margins.outputs + true_class];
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
    i64 words[SUM_WORDS] = {};
    for (u64 row = thread_number(); row < args.margins.rows; row += thread_count()) {
        double copies, unit;
        split_weight(args.weights ? args.weights[row] : 1.0, copies, unit);
        if (copies == 0.0) continue;
        const double label = term.labels.first[row];
        const double input = input_of(args, term.output, row, label);
        add_exactly(words, metric_term(label, term.labels.second[row], input, constants) * unit, (u32)copies);
    }
    for (u32 word = 0; word < SUM_WORDS; ++word) {
        if (!__any_sync(WHOLE_WARP, words[word] != 0)) continue;
        const i64 sum = warp_reduce(words[word], Plus());
        if (lane_number() == 0) atomic_add(args.sums + blockIdx.y * SUM_WORDS + word, sum);
    }
}
