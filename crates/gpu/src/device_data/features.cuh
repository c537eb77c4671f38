// Reads raw feature values as `double`, whatever their type and layout. See `features.rs`.

__device__ inline double load_as_double(u64 address, u32 dtype) {
    if (dtype == DTYPE_F32) return *(const float*)address;
    switch (dtype) {
        case DTYPE_F64: return *(const double*)address;
        case DTYPE_I64: return (double)*(const i64*)address;
        case DTYPE_U64: return (double)*(const u64*)address;
        case DTYPE_I32: return *(const int*)address;
        case DTYPE_U32: return *(const u32*)address;
        case DTYPE_I16: return *(const short*)address;
        case DTYPE_U16: return *(const u16*)address;
        case DTYPE_I8: return *(const signed char*)address;
        default: return *(const u8*)address;  // Also booleans.
    }
}

// Where a dense feature's value is.
__device__ inline u64 address_of(const FeatureValues& values, const FeatureLayout& layout, u32 row) {
    const i64 chunk = row >> values.chunk_bits;
    const i64 row_in_chunk = row & ((1u << values.chunk_bits) - 1);
    return layout.address + chunk * layout.chunk_stride + row_in_chunk * layout.row_stride;
}

__device__ inline double value_of(const FeatureValues& values, u32 slot, u32 row) {
    const FeatureLayout layout = values.layouts[slot];
    if (layout.dtype == DTYPE_SPARSE) {
        const u64 end = values.entry_starts[row + 1];
        const auto is_before = [&](u64 entry) { return values.entry_slots[entry] < slot; };
        const u64 entry = partition_point(values.entry_starts[row], end, is_before);
        return entry < end && values.entry_slots[entry] == slot ? values.entry_values[entry] : 0.0;
    }
    return load_as_double(address_of(values, layout, row), layout.dtype);
}
