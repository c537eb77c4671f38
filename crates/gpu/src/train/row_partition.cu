// Selects rows and, for the host's grower, partitions them and adds leaf values to their margins.

// The chunk of its block's span that this warp takes. It may lie beyond the end.
__device__ inline u32 chunk_of_warp(const RowSpan& span) {
    return (blockIdx.x - span.first_block) * (THREADS / WARP) + threadIdx.x / WARP;
}

KERNEL(SelectRows) {
    const u32 chunk = chunk_of_warp(args.root);
    u32 rows[ROWS_PER_LANE], selected_steps = 0, total_copies = 0, max_copies = 0;
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_LANE; ++step) {
        rows[step] = position_in_chunk(chunk, step);
        double copies, unit;
        split_weight(rows[step] < args.root.count ? weight_of(args.selection, rows[step]) : 0.0, copies, unit);
        selected_steps |= (copies > 0) << step;
        total_copies += (u32)copies;
        max_copies = max(max_copies, (u32)copies);
    }
    SelectedRows& selected = *args.selected;
    if (chunk * CHUNK_ROWS < args.root.count) {
        scatter_chunk(args.root.count, chunk, rows, selected_steps, args.root.rows, &selected.cursors);
    }
    const RowCount count = {block_reduce((u32)__popc(selected_steps), Plus()), block_reduce(total_copies, Plus()),
                            block_reduce(max_copies, Max())};
    if (threadIdx.x == 0) {
        atomicAdd(&selected.count.rows, count.rows);
        atomicAdd(&selected.count.copies, count.copies);
        atomicMax(&selected.count.max_copies, count.max_copies);
    }
}

KERNEL(SplitNodes) {
    NodeSplit& split = item_of_block(args.splits, args.count);
    const u32 chunk = chunk_of_warp(split.span);
    if (chunk * CHUNK_ROWS >= split.span.count) return;
    const u32 left_rows = split_chunk(args.bins, split, chunk);
    if (left_rows != NONE && lane_number() == 0) *split.left_rows = left_rows;
}

KERNEL(MoveRows) {
    const RowMove move = item_of_block(args.moves, args.count);
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_LANE; ++step) {
        const u32 position = position_in_chunk(chunk_of_warp(move.span), step);
        if (position < move.span.count) move.out[position] = __ldg(move.span.rows + position);
    }
}

KERNEL(AddLeaves) {
    const LeafUpdate leaf = item_of_block(args.updates, args.count);
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_LANE; ++step) {
        const u32 position = position_in_chunk(chunk_of_warp(leaf.span), step);
        // No other thread has this row. The addition is atomic only so that this one need not wait for it.
        if (position < leaf.span.count) atomicAdd(leaf.margins + __ldg(leaf.span.rows + position), leaf.value);
    }
}
