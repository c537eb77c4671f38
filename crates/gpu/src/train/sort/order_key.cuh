// `to_order_key`: an integer that sorts as the value does. Adding 0 turns -0 into 0.
__device__ inline u64 order_key(double value) {
    const i64 bits = __double_as_longlong(value + 0.0);
    return bits ^ ((bits >> 63) | (1ULL << 63));
}

__device__ inline double from_order_key(u64 key) {
    return __longlong_as_double(key ^ (((i64)~key >> 63) | (1ULL << 63)));
}

// An integer that puts the highest score first. NaNs are ordered too, so a sort loses no row.
__device__ inline u64 descending_key(double score) { return ~order_key(score); }
