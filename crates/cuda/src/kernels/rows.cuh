// What kernels that work on nodes' rows have in common.

struct Share { u32 start, end; };

// The positions in the span that this block takes.
__device__ inline Share share_of(const Span& span, u32 rows_per_block) {
    const u32 start = (blockIdx.x - span.first_block) * rows_per_block;
    return {start, start + min(rows_per_block, span.count - start)};
}

__device__ inline i64 shifted(i64 value, u32 bits) { return (i64)((u64)value << bits); }

__device__ inline GradientPair sums_of(const Rounded& rounded, u64 row) {
    const int2 lower = rounded.lower[row], upper = rounded.upper ? rounded.upper[row] : int2{0, 0};
    return {shifted(upper.x, 32) + lower.x, shifted(upper.y, 32) + lower.y};
}

// `to_order_key`, with -0 as 0.
__device__ inline u64 key_of(double value) {
    const i64 bits = __double_as_longlong(value + 0.0);
    return bits ^ (bits >> 63 | 1ULL << 63);
}
