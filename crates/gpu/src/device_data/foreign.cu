// Reads some rows of one column of another library's matrix, with a thread for each row.

KERNEL(GatherRows) {
    const u64 index = thread_number();
    if (index >= args.count) return;
    const u64 address = args.column.address + (i64)args.words[index] * args.column.row_stride;
    // A `double` cannot hold every 64-bit integer, and those may be the ids of categories.
    const bool is_long = args.column.dtype == DTYPE_I64 || args.column.dtype == DTYPE_U64;
    args.words[index] = is_long ? *(const u64*)address
                                : __double_as_longlong(load_as_double(address, args.column.dtype));
}
