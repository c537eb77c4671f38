// Sorts each segment, with a thread for each key.

KERNEL(FindScoreKeys) {
    const u64 position = thread_number();
    if (position >= args.len) return;
    const u32 row = args.rows[position];
    report_if_nan(args.first_nan, args.scores[row], row);
    args.keys[position] = descending_key(args.scores[row]);
}

// Each key counts those of its run that go before it. Ties keep their order.
KERNEL(SortRuns) {
    if (thread_number() >= args.segments.len) return;
    const u32 position = thread_number();
    const Segment segment = segment_at(args.segments, position);
    const u32 own = (position - segment.start) % FIRST_RUN_LEN, run_start = position - own;
    const u32 run_len = min(FIRST_RUN_LEN, segment.start + segment.len - run_start);
    const u64* const run = args.keys + run_start;
    const u64 key = run[own];
    u32 before = 0;
#pragma unroll 8
    for (u32 other = 0; other < run_len; ++other) before += other < own ? run[other] <= key : run[other] < key;
    args.to.keys[run_start + before] = key;
    args.to.positions[run_start + before] = position;
}

// Ties favour the earlier run. The searches of all the runs advance together, so that their loads overlap.
KERNEL(MergeRuns) {
    if (thread_number() >= args.segments.len) return;
    const u32 position = thread_number();
    const Segment segment = segment_at(args.segments, position);
    const u64* const keys = args.from.keys + segment.start;
    const u32 own = position - segment.start, run_len = args.run_len;
    const u32 own_start = own & ~(run_len - 1), merged_start = own & ~(WAYS * args.run_len - 1);
    const u64 key = keys[own];

    // For each other run, the keys before `low` go before this one, and those from `high` on go after it.
    u32 low[WAYS - 1], high[WAYS - 1], place = merged_start + (own - own_start);
#pragma unroll
    for (u32 way = 0; way < WAYS - 1; ++way) {
        u64 start = merged_start + way * args.run_len;
        if (start >= own_start) start += run_len;
        low[way] = min(start, (u64)segment.len);
        high[way] = min(start + run_len, (u64)segment.len);
        place -= low[way];
    }
    for (u32 remaining = run_len; remaining > 0; remaining /= 2) {
#pragma unroll
        for (u32 way = 0; way < WAYS - 1; ++way) {
            const bool is_open = low[way] < high[way];
            const u32 middle = low[way] + (high[way] - low[way]) / 2;
            const u64 other = keys[is_open ? middle : own];
            const bool goes_before = is_open && (middle < own ? other <= key : other < key);
            low[way] = goes_before ? middle + 1 : low[way];
            high[way] = goes_before ? high[way] : middle;
        }
    }
#pragma unroll
    for (u32 way = 0; way < WAYS - 1; ++way) place += low[way];
    args.to.keys[segment.start + place] = key;
    args.to.positions[segment.start + place] = args.from.positions[position];
}
