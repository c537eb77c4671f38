// Sums the concordant pairs. The threads loop over the stops.

KERNEL(SumConcordant) {
    WideSum twice_concordant;
    for (u64 index = thread_number(); index < args.counts.segments.len; index += thread_count()) {
        const WeightedStop stop = args.counts.stops[index];
        if (!stop.is_failure) twice_concordant.add_product(stop.weight, args.counts.twice_riskier[index]);
    }
    twice_concordant.add_to(args.sum);
}
