// Partitions rows. A warp takes one *chunk* of a span: `ROWS_PER_LANE` rows for each lane.

constexpr u32 CHUNK_ROWS = ROWS_PER_LANE * WARP;

// This lane's position in the span at one step. Rows that are neighbours stay so, and later reads of them
// coalesce.
__device__ inline u32 position_in_chunk(u32 chunk, u32 step) {
    return chunk * CHUNK_ROWS + step * WARP + lane_number();
}

// Writes a chunk's `rows` to `out`, which has room for the whole span: left rows from its front, and right rows
// from its back. `left_steps` has a bit for each of this lane's rows that goes left.
//
// The warp reserves its room on both sides with one atomic addition to `cursors`, whose lower half counts
// the left rows so far and whose upper half the right ones. The warp that closes the gap between the
// sides gets the number of all left rows, and the others get `NONE`.
__device__ inline u32 scatter_chunk(u32 span_rows, u32 chunk, const u32 (&rows)[ROWS_PER_LANE], u32 left_steps,
                                    u32* out, u64* cursors) {
    const u32 count = min(span_rows - chunk * CHUNK_ROWS, CHUNK_ROWS);
    const u32 left_count = warp_reduce((u32)__popc(left_steps), Plus()), right_count = count - left_count;
    const u64 before = from_lane(0, lane_number() == 0 ? atomicAdd(cursors, (u64)right_count << 32 | left_count) : 0);
    // The right side fills downwards chunk by chunk, but within a chunk its rows keep their order.
    const u32 left_start = (u32)before, right_start = span_rows - right_count - (u32)(before >> 32);

    u32 left_so_far = 0;
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_LANE; ++step) {
        if (step * WARP >= count) break;
        const bool is_left = left_steps >> step & 1;
        const LaneMask left_lanes = lanes_where(is_left);
        const u32 index = step * WARP + lane_number();
        const u32 left_before = left_so_far + count_lanes(left_lanes & earlier_lanes());
        if (index < count) out[is_left ? left_start + left_before : right_start + index - left_before] = rows[step];
        left_so_far += count_lanes(left_lanes);
    }
    return left_start + left_count == right_start ? right_start : NONE;
}

// All the lanes of a warp must call it. It returns what `scatter_chunk` does.
__device__ inline u32 split_chunk(const Bins& bins, NodeSplit& split, u32 chunk) {
    const RowSpan span = split.span;
    const SplitRule rule = split.rule;
    const Column column = bins.columns[rule.column];
    // Separate loops with no branches, so that a lane's loads are all in flight at once.
    u32 rows[ROWS_PER_LANE], row_bins[ROWS_PER_LANE];
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_LANE; ++step) {
        rows[step] = in_global_memory(span.rows)[min(position_in_chunk(chunk, step), span.count - 1)];
    }
    if (column.store == STORE_BYTES) {
        const ByteColumn bytes = byte_column(bins, column.index_in_store);
#pragma unroll
        for (u32 step = 0; step < ROWS_PER_LANE; ++step) row_bins[step] = bin_of_row(bytes, rows[step]);
    } else if (column.store == STORE_WIDE) {
#pragma unroll
        for (u32 step = 0; step < ROWS_PER_LANE; ++step) row_bins[step] = bin_of_row(bins, column, rows[step]);
    } else {
#pragma unroll
        for (u32 step = 0; step < ROWS_PER_LANE; ++step) {
            row_bins[step] = position_in_chunk(chunk, step) < span.count ? sparse_bin(bins, column, rows[step]) : 0;
        }
    }

    u32 left_steps = 0;
    if (column.is_categorical) {
        // Binary searches in step, so that their loads overlap too. Each ends at the last category up to its bin.
        const u16* const categories = in_global_memory(split.categories);
        u32 places[ROWS_PER_LANE] = {};
        for (u32 count = rule.count_or_last_bin; count > 1; count -= count / 2) {
#pragma unroll
            for (u32 step = 0; step < ROWS_PER_LANE; ++step) {
                places[step] += categories[places[step] + count / 2] <= row_bins[step] ? count / 2 : 0;
            }
        }
#pragma unroll
        for (u32 step = 0; step < ROWS_PER_LANE; ++step) {
            left_steps |= (rule.count_or_last_bin > 0 && categories[places[step]] == row_bins[step]) << step;
        }
    }
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_LANE; ++step) {
        const bool is_below = !column.is_categorical && row_bins[step] <= rule.count_or_last_bin;
        left_steps |= (is_below || (rule.missing_goes_left && row_bins[step] == column.value_bins)) << step;
        if (position_in_chunk(chunk, step) >= span.count) left_steps &= ~(1u << step);
    }
    return scatter_chunk(span.count, chunk, rows, left_steps, in_global_memory(split.out), &split.cursors);
}
