// `to_order_key`: an integer that sorts as the value does. Adding 0 turns -0 into 0.
__device__ inline u64 order_key(double value) {
    const i64 bits = __double_as_longlong(value + 0.0);
    return bits ^ ((bits >> 63) | (1ULL << 63));
}
