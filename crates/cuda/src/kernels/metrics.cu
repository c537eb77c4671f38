// Sums a metric's terms exactly.

// `ExactSum::add`, which works on integers and so cannot be traced.
__device__ inline void add_exactly(i64* words, double term, u32 times) {
    const u64 bits = __double_as_longlong(term);
    const u32 field = bits >> 52 & 0x7ff;
    if (field == 0x7ff) {
        words[SUM_WORDS - 1] += 1;
        return;
    }
    const u64 product = ((bits & ((1ULL << 52) - 1)) | (u64)(field != 0) << 52) * times;
    const u32 position = max(field, 1u) - 1 + SUM_FIRST_BIT, shift = position % 32;
    const u64 above = product >> (32 - shift);
    const u32 digits[3] = {(u32)(product << shift), (u32)above, (u32)(above >> 32)};
    for (u32 i = 0; i < 3; ++i) words[position / 32 + i] += bits >> 63 ? -(i64)digits[i] : (i64)digits[i];
}

__device__ inline double input_of(const Measure& p, u32 output, u64 row, double label) {
    const auto margin = [&](u32 of) { return p.margins.all[of * p.margins.rows + row]; };
    if (READS_Margin) return margin(output);
    if (READS_Prediction || READS_TrueClass) return p.predictions[row * p.margins.outputs + (READS_TrueClass ? (u32)label : output)];
    const u32 own = label;
    u32 rank = 0;
    for (u32 other = 0; READS_TrueClassRank && other < p.margins.outputs; ++other) {
        rank += margin(own) < margin(other) || (margin(own) == margin(other) && other < own);
    }
    return rank;
}

KERNEL(Measure) {
    const MetricTerm term = p.metric_terms[blockIdx.y];
    i64 words[SUM_WORDS] = {};
    for (u64 row = thread_number(); row < p.margins.rows; row += thread_count()) {
        double copies, unit;
        split_weight(p.weights ? p.weights[row] : 1.0, copies, unit);
        if (copies == 0.0) continue;
        const double label = term.labels.first[row], input = input_of(p, term.output, row, label);
        add_exactly(words, metric_term(label, term.labels.second[row], input, term.constants) * unit, (u32)copies);
    }
    for (u32 word = 0; word < SUM_WORDS; ++word) {
        if (!__any_sync(WHOLE_WARP, words[word] != 0)) continue;
        const i64 sum = across_warp(words[word], Plus());
        if (lane_number() == 0) add_atomically(p.sums + blockIdx.y * SUM_WORDS + word, sum);
    }
}
