// Sorts rows into nodes, and adds leaf values to their scores.

// A warp takes consecutive rows of a span, so that neighbours stay neighbours.
__device__ inline u32 position_in(const Span& span, u32 step) {
    const u32 warp = (blockIdx.x - span.first_block) * (THREADS / WARP) + threadIdx.x / WARP;
    return (warp * ROWS_PER_THREAD + step) * WARP + lane_number();
}

struct Placed { u32 front, back; };

// Writes this block's rows of the span to `out`: from its front if they pass, else from its back.
// The block that places the last rows writes how many passed in all to `passed_rows`, if there is one.
template <typename RowAt, typename Test>
__device__ inline void sift(const Span& span, u32* out, u64* placed, u32* passed_rows, RowAt row_at, Test passes) {
    __shared__ Placed by_warp[THREADS / WARP];
    u32 rows[ROWS_PER_THREAD], passed[ROWS_PER_THREAD], failed[ROWS_PER_THREAD];
    bool verdicts[ROWS_PER_THREAD];
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        rows[step] = position_in(span, step) < span.count ? row_at(position_in(span, step)) : 0;
    }
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        verdicts[step] = position_in(span, step) < span.count && passes(rows[step]);
    }
    Placed next = {0, 0};
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        passed[step] = __ballot_sync(WHOLE_WARP, verdicts[step]);
        failed[step] = __ballot_sync(WHOLE_WARP, position_in(span, step) < span.count) & ~passed[step];
        next = {next.front + __popc(passed[step]), next.back + __popc(failed[step])};
    }
    if (lane_number() == 0) by_warp[threadIdx.x / WARP] = next;
    __syncthreads();

    if (threadIdx.x == 0) {
        Placed total = {0, 0};
        for (Placed warp : by_warp) total = {total.front + warp.front, total.back + warp.back};
        // The back fills downwards by blocks, but each block's rows still rise.
        const u64 before = atomicAdd(placed, (u64)total.back << 32 | total.front);
        Placed start = {(u32)before, span.count - total.back - (u32)(before >> 32)};
        if (passed_rows && start.front + total.front == start.back) *passed_rows = start.back;
        for (Placed& warp : by_warp) {
            const Placed own = warp;
            warp = start;
            start = {start.front + own.front, start.back + own.back};
        }
    }
    __syncthreads();

    next = by_warp[threadIdx.x / WARP];
    const u32 own = 1u << lane_number(), earlier = own - 1;
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        if (passed[step] & own) out[next.front + __popc(passed[step] & earlier)] = rows[step];
        if (failed[step] & own) out[next.back + __popc(failed[step] & earlier)] = rows[step];
        next = {next.front + __popc(passed[step]), next.back + __popc(failed[step])};
    }
}

KERNEL(SelectRows) {
    RowCount count = {0, 0, 0};
    sift(p.root, p.root.rows, p.placed, nullptr, [](u32 position) { return position; }, [&](u32 row) {
        double copies, unit;
        split_weight(weight_of(p.selection, row), copies, unit);
        count = {count.rows + (copies > 0), count.copies + (u64)copies, max(count.max_copies, (u64)copies)};
        return copies > 0;
    });
    count = {across_block(count.rows, Plus()), across_block(count.copies, Plus()), across_block(count.max_copies, Most())};
    if (threadIdx.x == 0) {
        atomicAdd(&p.count->rows, count.rows);
        atomicAdd(&p.count->copies, count.copies);
        atomicMax(&p.count->max_copies, count.max_copies);
    }
}

__device__ inline u32 listed_bin(const Bins& bins, const Column& column, u32 row) {
    const u64 end = bins.list_starts[row + 1];
    const u64 at = partition_point(bins.list_starts[row], end, [&](u64 i) { return bins.lists[i] < column.first_cell; });
    const bool is_present = at < end && bins.lists[at] - column.first_cell < column.bins;
    return is_present ? bins.lists[at] - column.first_cell : column.zero_bin;
}

KERNEL(DivideRows) {
    Division& division = item_of_block(p.divisions, p.count);
    const Span span = division.span;
    const Column column = p.bins.columns[division.column];
    const u32 extent = division.extent;
    const bool missing_goes_left = division.missing_goes_left;
    const u64 apart = p.bins.byte_columns ? 1 : WARP;
    const u8* bytes = p.bins.byte_columns ? p.bins.byte_columns + column.index * p.bins.rows
                                          : p.bins.bytes + column.index / WARP * p.bins.rows * WARP + column.index % WARP;
    const auto row_at = [&](u32 position) { return span.rows[position]; };

    // The usual case has no branches, so a thread's loads are all in flight at once.
    if (column.store == IN_BYTES && !column.is_categorical) {
        return sift(span, division.out, &division.placed, division.left_rows, row_at, [&](u32 row) {
            const u32 bin = bytes[row * apart];
            return bin == column.value_bins ? missing_goes_left : bin <= extent;
        });
    }
    sift(span, division.out, &division.placed, division.left_rows, row_at, [&](u32 row) {
        const u32 bin = column.store == IN_BYTES   ? bytes[row * apart]
                        : column.store == IN_WORDS ? p.bins.words[column.index * p.bins.rows + row]
                                                   : listed_bin(p.bins, column, row);
        if (bin == column.value_bins) return missing_goes_left;
        return column.is_categorical ? is_listed(division.listed, extent, bin) : bin <= extent;
    });
}

KERNEL(MoveRows) {
    const Move move = item_of_block(p.moves, p.count);
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        const u32 position = position_in(move.span, step);
        if (position < move.span.count) move.out[position] = __ldg(move.span.rows + position);
    }
}

KERNEL(AddLeaves) {
    const Leaf leaf = item_of_block(p.leaves, p.count);
#pragma unroll
    for (u32 step = 0; step < ROWS_PER_THREAD; ++step) {
        const u32 position = position_in(leaf.span, step);
        // No other thread has this row. The addition is atomic only so that nobody waits for it.
        if (position < leaf.span.count) atomicAdd(leaf.margins + __ldg(leaf.span.rows + position), leaf.value);
    }
}
