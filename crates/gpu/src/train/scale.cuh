// `Scale::choose`, which works on integers and so cannot be traced.

__device__ inline i64 ceil_log2(u64 count) { return count <= 1 ? 0 : 64 - __clzll(count - 1); }

// `Magnitude::scale_exponent`.
__device__ inline i64 scale_exponent(const Magnitude& magnitude, i64 count_bits, bool is_full_precision) {
    if (magnitude.weight == 0) return 0;
    const i64 remainder = magnitude.weighted_exponents % magnitude.weight;
    const i64 rounding = remainder >= 0 ? 0 : magnitude.weight > 0 ? -1 : 1;
    const i64 typical_exponent = magnitude.weighted_exponents / magnitude.weight + rounding;
    const i64 max_that_fits = TOTAL_BITS - count_bits - (magnitude.max_exponent + 1);
    const i64 exponent = is_full_precision ? max_that_fits : min(max_that_fits, TYPICAL_BITS - typical_exponent);
    return max(-1022LL, min(exponent, 1023LL));
}

// Ends a pass over one output, once all its sums are in. It records them, and prepares `output` for the next
// pass, with the scale that they call for.
__device__ inline void settle_scale(const ScaleChoice& choice, u32 index, u64 rows, OutputGradients& output) {
    SettledGradients settled = {output, *choice.count};
    const GradientStats& stats = settled.output.stats;
    const i64 count_bits = ceil_log2(settled.count.copies);
    const i64 gradient = scale_exponent(stats.gradient, count_bits, choice.is_full_precision);
    const i64 hessian = scale_exponent(stats.hessian, count_bits, choice.is_full_precision);
    const i64 max_scaled_exponent = max(stats.gradient.max_exponent + gradient, stats.hessian.max_exponent + hessian);
    const bool is_wide = max_scaled_exponent + 1 + ceil_log2(settled.count.max_copies) > NARROW_BITS;
    const bool has_overflowed = max(stats.gradient.max_exponent, stats.hessian.max_exponent) >= 1024;

    const auto power_of_two = [](i64 exponent) { return __longlong_as_double((exponent + 1023) << 52); };
    settled.has_right_scale = !has_overflowed && settled.output.gradient_factor == power_of_two(gradient) &&
                              settled.output.hessian_factor == power_of_two(hessian) &&
                              (settled.output.pairs.upper != nullptr) == is_wide;
    choice.settled[index] = settled;
    choice.on_host[index] = settled;

    output.gradient_factor = power_of_two(gradient);
    output.hessian_factor = power_of_two(hessian);
    output.pairs.upper = is_wide && choice.upper ? choice.upper + index * rows : nullptr;
    output.stats = no_stats();
    output.largest = {0, 0};
}
