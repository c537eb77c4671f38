// Finds a position's segment. See `segments.rs`.

struct Segment { u32 index, start, len; };

__device__ inline Segment segment_numbered(const Segments& segments, u32 index) {
    return {index, segments.starts[index], segments.starts[index + 1] - segments.starts[index]};
}

__device__ inline Segment segment_at(const Segments& segments, u32 position) {
    const auto has_ended = [&](u32 index) { return segments.starts[index + 1] <= position; };
    return segment_numbered(segments, partition_point(0u, segments.count - 1, has_ended));
}

// How many of the `len` sorted `keys` are below `key`, or else at most `key`.
__device__ inline u32 count_before(const u64* keys, u32 len, u64 key, bool counts_ties) {
    return partition_point(0u, len, [&](u32 i) { return counts_ties ? keys[i] <= key : keys[i] < key; });
}

// Keeps the first row whose score is NaN in a word that starts as 0. It may be null.
__device__ inline void report_if_nan(i64* first_nan, double score, u32 row) {
    if (score != score && first_nan) atomicMax(first_nan, (i64)~row);
}
