// A row's weight in the current sample. See `selection.rs`.

// `RandomKey::draw`, the SplitMix64 generator. It works on integers, and so cannot be traced.
__device__ inline u64 random_draw(u64 key, u64 counter) {
    u64 z = key + (counter + 1) * 0x9e3779b97f4a7c15ULL;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
    return z ^ (z >> 31);
}

// `RandomKey::child`.
__device__ inline u64 child_key(u64 key, u64 label) { return random_draw(0, random_draw(key, label)); }

// The draw is keyed by the row's number in the whole table, so that it is the same on any shard.
__device__ inline u64 draw_of_row(const Selection& selection, u64 row) {
    const auto has_begun = [&](u64 run) { return selection.runs[run].first_row <= row; };
    const RowNumberRun run = selection.runs[partition_point(0ULL, selection.run_count, has_begun) - 1];
    return random_draw(selection.key, run.first_number + (row - run.first_row));
}

__device__ inline double weight_of(const Selection& selection, u64 row) {
    if (selection.limit != ~0ULL && draw_of_row(selection, row) > selection.limit) return 0.0;
    return selection.weights ? selection.weights[row] : 1.0;
}
