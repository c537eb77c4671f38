// Ranking metrics. `precision_at` is traced from Rust.

KERNEL(RankGains) {
    const u64 rank = thread_number();
    if (rank >= args.len) return;
    const u32 position = args.positions[rank];
    args.ranked_gains[rank] = args.gains ? args.gains[position] : (double)(args.labels[args.rows[position]] > 0.0);
}

// Sums the weighted values of the queries, which the threads loop over. `sum_of` gives a query's own sum.
template <typename SumOf>
__device__ inline void sum_values(const Segments& queries, const QueryMeans& means, SumOf sum_of) {
    BlockExactSum total;
    for (u64 index = thread_number(); index < queries.count; index += thread_count()) {
        double value = means.value_without_relevant;
        if (means.divisors[index] != 0.0) value = fmin(sum_of(segment_numbered(queries, index)) / means.divisors[index], 1.0);
        total.add(means.weights[index] * value, 1);
    }
    total.add_to(means.sum);
}

// `expected_sum`.
KERNEL(SumTopRanks) {
    sum_values(args.queries, args.means, [&](Segment query) {
        const u64* const keys = args.keys + query.start;
        const double* const gains = args.ranked_gains + query.start;
        double sum = 0;
        Tie tie = {};
        for (u32 first = 0, end = 0; first < min(args.cutoff, query.len); first = end) {
            tie.gain_above += tie.total_gain;
            tie.total_gain = 0;
            for (; end < query.len && keys[end] == keys[first]; ++end) tie.total_gain += gains[end];
            tie.first_rank = first;
            tie.rows = end - first;
            double factors = 0;
            for (u32 rank = first; rank < min(args.cutoff, end); ++rank) {
                factors += args.discounts ? args.discounts[rank] : args.uses_precision ? precision_at(tie, rank) : 1.0;
            }
            sum += tie.total_gain / tie.rows * factors;
        }
        return sum;
    });
}

KERNEL(SumQueryPairs) {
    sum_values(args.counts.segments, args.means, [&](Segment stops) {
        u64 twice_in_order = 0;
        for (u32 stop = stops.start; stop < stops.start + stops.len; ++stop) {
            twice_in_order += args.counts.stops[stop].is_failure ? 0 : args.counts.twice_riskier[stop];
        }
        return (double)twice_in_order;
    });
}
