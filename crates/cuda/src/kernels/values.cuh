// Reads raw feature values, wherever they lie.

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
        default: return *(const u8*)address;
    }
}

__device__ inline double value_of(const Values& values, u32 slot, u32 row) {
    const Source source = values.sources[slot];
    if (source.dtype == DTYPE_SPARSE) {
        const u64 end = values.entry_starts[row + 1];
        const u64 at = partition_point(values.entry_starts[row], end, [&](u64 i) { return values.entry_slots[i] < slot; });
        return at < end && values.entry_slots[at] == slot ? values.entry_values[at] : 0.0;
    }
    const i64 chunk = row >> values.chunk_bits, within = row & ((1u << values.chunk_bits) - 1);
    return load_as_double(source.address + chunk * source.chunk_stride + within * source.row_stride, source.dtype);
}
