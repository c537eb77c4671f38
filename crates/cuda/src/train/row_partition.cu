// Partitions rows into nodes, and adds leaf values to their margins. In every kernel here, a thread
// takes `ROWS_PER_THREAD` rows of one span.

// This thread's position in the span at one step. A warp takes consecutive rows, so that rows which are
// neighbours stay so, and later reads of them coalesce.
__device__ inline u32 position_in(const RowSpan& span, u32 step) {
    const u32 warp = (blockIdx.x - span.first_block) * (THREADS / WARP) + threadIdx.x / WARP;
    return (warp * ROWS_PER_THREAD + step) * WARP + lane_number();
}

// Counts of rows, or positions to write them at, for the two sides.
struct Sides { u32 left, right; };

// Writes this block's rows of the span to `out`: left rows from its front, and right rows from its back.
//
// The block reserves its room on both sides with one atomic addition to `cursors`, whose lower half counts
// the left rows so far and whose upper half the right ones. The block that closes the gap between the
// sides writes the number of left rows to `left_total`, unless that is null.
template <typename RowAt, typename Predicate>
__device__ inline void partition_block(const RowSpan& span, u32* out, u64* cursors, u32* left_total,
                                       RowAt row_at, Predicate goes_left) {
    __shared__ Sides by_warp[THREADS / WARP];
    u32 rows[ROWS_PER_THREAD], left_lanes[ROWS_PER_THREAD], right_lanes[ROWS_PER_THREAD];
    bool is_left[ROWS_PER_THREAD];
    // Separate loops, so that each thread's loads are all in flight at once.
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        rows[step] = position_in(span, step) < span.count ? row_at(position_in(span, step)) : 0;
    }
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        is_left[step] = position_in(span, step) < span.count && goes_left(rows[step]);
    }

    // Each warp counts its rows.
    Sides counts = {0, 0};
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        left_lanes[step] = __ballot_sync(WHOLE_WARP, is_left[step]);
        right_lanes[step] = __ballot_sync(WHOLE_WARP, position_in(span, step) < span.count) & ~left_lanes[step];
        counts = {counts.left + __popc(left_lanes[step]), counts.right + __popc(right_lanes[step])};
    }
    if (lane_number() == 0) by_warp[threadIdx.x / WARP] = counts;
    __syncthreads();

    // One thread reserves the block's room, and turns the warps' counts into their starting positions.
    if (threadIdx.x == 0) {
        Sides total = {0, 0};
        for (Sides warp : by_warp) total = {total.left + warp.left, total.right + warp.right};
        const u64 before = atomicAdd(cursors, (u64)total.right << 32 | total.left);
        // The right side fills downwards block by block, but within a block its rows keep their order.
        Sides start = {(u32)before, span.count - total.right - (u32)(before >> 32)};
        if (left_total && start.left + total.left == start.right) *left_total = start.right;
        for (Sides& warp : by_warp) {
            const Sides count = warp;
            warp = start;
            start = {start.left + count.left, start.right + count.right};
        }
    }
    __syncthreads();

    Sides next = by_warp[threadIdx.x / WARP];
    const u32 this_lane = 1u << lane_number(), earlier_lanes = this_lane - 1;
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        if (left_lanes[step] & this_lane) out[next.left + __popc(left_lanes[step] & earlier_lanes)] = rows[step];
        if (right_lanes[step] & this_lane) out[next.right + __popc(right_lanes[step] & earlier_lanes)] = rows[step];
        next = {next.left + __popc(left_lanes[step]), next.right + __popc(right_lanes[step])};
    }
}

KERNEL(SelectRows) {
    RowCount count = {0, 0, 0};
    const auto row_at = [](u32 position) { return position; };
    partition_block(args.root, args.root.rows, args.cursors, nullptr, row_at, [&](u32 row) {
        double copies, unit;
        split_weight(weight_of(args.selection, row), copies, unit);
        count = {count.rows + (copies > 0), count.copies + (u64)copies, max(count.max_copies, (u64)copies)};
        return copies > 0;
    });
    count = {block_reduce(count.rows, Plus()), block_reduce(count.copies, Plus()),
             block_reduce(count.max_copies, Max())};
    if (threadIdx.x == 0) {
        atomicAdd(&args.count->rows, count.rows);
        atomicAdd(&args.count->copies, count.copies);
        atomicMax(&args.count->max_copies, count.max_copies);
    }
}

// Searches the row's sorted cells for one of this column. If there is none, the value is zero.
__device__ inline u32 sparse_bin(const Bins& bins, const Column& column, u32 row) {
    const u64 end = bins.sparse_starts[row + 1];
    const auto is_before = [&](u64 entry) { return bins.sparse_cells[entry] < column.first_cell; };
    const u64 entry = partition_point(bins.sparse_starts[row], end, is_before);
    const bool is_stored = entry < end && bins.sparse_cells[entry] - column.first_cell < column.bins;
    return is_stored ? bins.sparse_cells[entry] - column.first_cell : column.zero_bin;
}

KERNEL(SplitNodes) {
    const Bins& bins = args.bins;
    NodeSplit& split = item_of_block(args.splits, args.count);
    const RowSpan span = split.span;
    const Column column = bins.columns[split.column];
    const u32 count_or_last_bin = split.count_or_last_bin;
    const bool missing_goes_left = split.missing_goes_left;
    // If the column is stored in bytes, its bin for a row is `bytes[row * stride]`.
    const u32 index = column.index_in_store;
    const u64 stride = bins.bytes_by_column ? 1 : TILE_COLUMNS;
    const u8* bytes = bins.bytes_by_column
                          ? bins.bytes_by_column + index * bins.rows
                          : bins.tiles + index / TILE_COLUMNS * bins.rows * TILE_COLUMNS + index % TILE_COLUMNS;
    const auto row_at = [&](u32 position) { return span.rows[position]; };

    // The usual case has its own copy of the loop, with no branch to keep its loads from overlapping.
    if (column.store == STORE_BYTES && !column.is_categorical) {
        return partition_block(span, split.out, &split.cursors, split.left_rows, row_at, [&](u32 row) {
            const u32 bin = bytes[row * stride];
            return bin == column.value_bins ? missing_goes_left : bin <= count_or_last_bin;
        });
    }
    partition_block(span, split.out, &split.cursors, split.left_rows, row_at, [&](u32 row) {
        const u32 bin = column.store == STORE_BYTES  ? bytes[row * stride]
                        : column.store == STORE_WIDE ? bins.wide[index * bins.rows + row]
                                                     : sparse_bin(bins, column, row);
        if (bin == column.value_bins) return missing_goes_left;
        return column.is_categorical ? sorted_contains(split.categories, count_or_last_bin, bin)
                                     : bin <= count_or_last_bin;
    });
}

KERNEL(MoveRows) {
    const RowMove move = item_of_block(args.moves, args.count);
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        const u32 position = position_in(move.span, step);
        if (position < move.span.count) move.out[position] = __ldg(move.span.rows + position);
    }
}

KERNEL(AddLeaves) {
    const LeafUpdate leaf = item_of_block(args.updates, args.count);
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        const u32 position = position_in(leaf.span, step);
        // No other thread has this row. The addition is atomic only so that this one need not wait for it.
        if (position < leaf.span.count) atomicAdd(leaf.margins + __ldg(leaf.span.rows + position), leaf.value);
    }
}
