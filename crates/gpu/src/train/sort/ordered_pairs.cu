// A merge sort of stops by risk that counts the pairs in order, with a thread for each stop.

KERNEL(StartRuns) {
    const u64 position = thread_number();
    if (position >= args.counts.segments.len) return;
    const WeightedStop stop = args.counts.stops[position];
    const double risk = args.risk_sign * args.margins[stop.row];
    report_if_nan(args.first_nan, risk, stop.row);
    args.to[position] = {descending_key(risk), stop.is_failure ? stop.weight : 0, (u32)position};
    args.counts.twice_riskier[position] = 0;
}

KERNEL(CountAndMerge) {
    if (thread_number() >= args.counts.segments.len) return;
    const u32 position = thread_number();
    const Segment segment = segment_at(args.counts.segments, position);
    const u32 own = position - segment.start, own_start = own & ~(args.run_len - 1);
    const u32 other_start = min(own_start ^ args.run_len, segment.len);
    const u32 other_len = min(args.run_len, segment.len - other_start);
    const RunEntry* const other = args.from + segment.start + other_start;
    const auto failed_among_first = [&](u32 count) { return count > 0 ? other[count - 1].failed : 0; };

    RunEntry entry = args.from[position];
    u32 before = partition_point(0u, other_len, [&](u32 i) { return other[i].key < entry.key; });
    if (other_start < own_start) {
        const u32 riskier = before;
        if (before < other_len && other[before].key == entry.key) {
            before = partition_point(before, other_len, [&](u32 i) { return other[i].key == entry.key; });
        }
        args.counts.twice_riskier[entry.stop] += failed_among_first(riskier) + failed_among_first(before);
    }
    entry.failed += failed_among_first(before);
    args.to[segment.start + min(own_start, other_start) + (own - own_start) + before] = entry;
}
