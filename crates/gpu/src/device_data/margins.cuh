// Reads margins.

__device__ inline double margin_of(const Margins& margins, u32 output, u64 row) {
    return margins.values[output * margins.rows + row];
}

// The margin before any tree is added. `offsets` is null, or row-major.
__device__ inline double starting_margin(const Margins& margins, const double* intercepts, const double* offsets,
                                         u32 output, u64 row) {
    return offsets ? intercepts[output] + offsets[row * margins.outputs + output] : intercepts[output];
}
