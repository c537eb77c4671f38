// Rounded gradients and hessians. See `gradients.rs`.

__device__ inline GradientPair operator+(GradientPair a, GradientPair b) {
    return {a.gradient + b.gradient, a.hessian + b.hessian};
}
__device__ inline GradientPair operator-(GradientPair a, GradientPair b) {
    return {a.gradient - b.gradient, a.hessian - b.hessian};
}

// C++17 leaves the left shift of a negative number undefined.
__device__ inline i64 shift_left(i64 value, u32 bits) { return (i64)((u64)value << bits); }

__device__ inline GradientPair pair_of(const RoundedPairs& pairs, u64 row) {
    const int2 lower = pairs.lower[row];
    const int2 upper = pairs.upper ? pairs.upper[row] : int2{0, 0};
    return {shift_left(upper.x, 32) + lower.x, shift_left(upper.y, 32) + lower.y};
}

// `GradientStats::NONE`.
__device__ inline GradientStats no_stats() { return {{0, 0, -1023}, {0, 0, -1023}, {0, 0}, 0x7fffffffffffffff}; }

// What the traced `round_row` gives for one row. All are whole numbers.
struct RoundedRow {
    // Of one copy of the row.
    double gradient, hessian;
    // What each of the two adds to its `Magnitude`.
    double gradient_weight, gradient_exponent, hessian_weight, hessian_exponent;
};
