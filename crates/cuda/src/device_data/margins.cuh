// Reads margins.

__device__ inline double margin_of(const Margins& margins, u32 output, u64 row) {
    return margins.values[output * margins.rows + row];
}
