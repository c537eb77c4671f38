// Adds rows to histograms. Most of a fit's time is spent in `AddTiles`.

// A layer for each histogram.
KERNEL(ClearHistograms) {
    longlong2* const cells = (longlong2*)args.histograms[blockIdx.y];
    for (u64 cell = thread_number(); cell < args.cells; cell += thread_count()) cells[cell] = {0, 0};
}

__device__ inline int2 pair_of_row(const Build& build, u32 row) {
    return build.pairs ? __ldg(build.pairs + row) : int2{0, 1};
}

// A swap with no branch.
template <typename T>
__device__ inline void swap_if(bool condition, T& a, T& b) {
    const T first = condition ? b : a;
    b = condition ? a : b;
    a = first;
}

// A layer for each tile. A thread takes one row at a time, and adds it to all 32 columns of the tile.
//
// Sums in shared memory are 32 bits wide, because only those atomics are fast there. An addition that
// overflows sends its carry of ±2^32 straight to the 64-bit histogram, so the total is still exact.
//
// Shared memory is laid out [half][bin][column], where half 0 is the gradient and half 1 the hessian. So
// each column is one bank. At step `s`, lane `l` adds to column `s ^ l`, and no two lanes ever conflict.
KERNEL_WITH_THREADS(AddTiles, HISTOGRAM_THREADS) {
    static_assert(TILE_COLUMNS == WARP && WARP == 32);
    extern __shared__ __align__(16) int shared_sums[];
    const Bins& bins = args.bins;
    const Build build = item_of_block(args.builds.all, args.builds.count);
    const auto global_sum = [&](u32 half, u32 bin, u32 first_cell) {
        return (i64*)(build.histogram + first_cell + bin) + half;
    };
    // Null for the unused columns of the last tile.
    const auto column_at = [&](u32 index_in_tile) {
        const u32 index = blockIdx.y * TILE_COLUMNS + index_in_tile;
        return index < bins.byte_columns.count ? bins.columns + bins.byte_columns.ids[index] : nullptr;
    };

    // The column that this thread writes out at the end. It is looked up now, to hide the latency.
    const u32 out_index = threadIdx.x / 4 % TILE_COLUMNS;
    const Column* out_column = column_at(out_index);
    const u32 out_first_cell = out_column ? out_column->first_cell : 0;
    const u32 out_bins = out_column ? out_column->bins : 0;
    for (u32 i = threadIdx.x; i < 2 * BYTE_BINS * TILE_COLUMNS / 4; i += HISTOGRAM_THREADS) {
        ((int4*)shared_sums)[i] = {0, 0, 0, 0};
    }
    __syncthreads();

    const u32 lane = lane_number();
    // A row of the tile is two 16-byte vectors.
    const uint4* tile = (const uint4*)bins.tiles + blockIdx.y * bins.rows * 2;
    const Positions positions = positions_of_block(build.span, args.builds.rows_per_block);
    for (u32 position = positions.start + threadIdx.x; position < positions.end; position += HISTOGRAM_THREADS) {
        const u32 row = __ldg(build.span.rows + position);

        // Registers can be indexed only by constants, so the row's byte `s ^ lane` is first moved to
        // place `s`. The order of the loads applies bit 4 of the lane, the swaps apply bits 3 and 2, and
        // `__byte_perm` applies bits 1 and 0.
        const uint4 low = __ldg(tile + 2ULL * row + lane / 16);
        const uint4 high = __ldg(tile + 2ULL * row + (1 - lane / 16));
        const int2 pair = pair_of_row(build, row);
        u32 words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
        for (u32 word = 0; word < 8; ++word) {
            if (!(word & 2)) swap_if(lane & 8, words[word], words[word + 2]);
        }
#pragma unroll
        for (u32 word = 0; word < 8; ++word) {
            if (!(word & 1)) swap_if(lane & 4, words[word], words[word + 1]);
        }

#pragma unroll
        for (u32 word = 0; word < 8; ++word) {
            const u32 four_bins = __byte_perm(words[word], 0, 0x3210 ^ (0x1111 * (lane & 3)));
            // Negative where an addition overflowed: where the result's sign differs from both operands'.
            int overflow[4][2];
            int any_overflow = 0;
#pragma unroll
            for (u32 i = 0; i < 8; ++i) {
                const u32 byte = i / 2, half = i % 2;
                const u32 bin = (four_bins >> (8 * byte)) & 0xff;
                const int term = half ? pair.y : pair.x;
                int* const sum = shared_sums + (half * BYTE_BINS + bin) * TILE_COLUMNS + ((4 * word + byte) ^ lane);
                const int before = atomicAdd(sum, term);
                const int after = (int)((u32)before + (u32)term);
                overflow[byte][half] = (before ^ after) & (term ^ after);
                any_overflow |= overflow[byte][half];
            }
            if (any_overflow >= 0) continue;
#pragma unroll
            for (u32 i = 0; i < 8; ++i) {
                const u32 byte = i / 2, half = i % 2;
                const Column* column = overflow[byte][half] < 0 ? column_at((4 * word + byte) ^ lane) : nullptr;
                if (!column) continue;
                const i64 carry = shift_left((half ? pair.y : pair.x) < 0 ? -1 : 1, 32);
                const u32 bin = (four_bins >> (8 * byte)) & 0xff;
                atomic_add(global_sum(half, bin, column->first_cell), shift_left(carry, build.shift));
            }
        }
    }
    __syncthreads();

    // Four neighbouring threads write 32 consecutive bytes: both halves of two bins of one column.
    const u32 half = threadIdx.x % 2;
    const u32 first_bin = threadIdx.x / (4 * TILE_COLUMNS) * 2 + threadIdx.x / 2 % 2;
    for (u32 bin = first_bin; bin < out_bins; bin += HISTOGRAM_THREADS / (2 * TILE_COLUMNS)) {
        const int sum = shared_sums[(half * BYTE_BINS + bin) * TILE_COLUMNS + out_index];
        i64* const total = global_sum(half, bin, out_first_cell);
        if (build.overwrites) *total = sum;
        else if (sum != 0) atomic_add(total, shift_left(sum, build.shift));
    }
}

// Wide and sparse columns have too many cells for shared memory. Few rows fall in each, so atomics on
// global memory rarely collide. Four threads share each row.
KERNEL_WITH_THREADS(AddWideAndSparse, HISTOGRAM_THREADS) {
    constexpr u32 THREADS_PER_ROW = 4;
    const Bins& bins = args.bins;
    const Build build = item_of_block(args.builds.all, args.builds.count);
    const Positions positions = positions_of_block(build.span, args.builds.rows_per_block);
    const u32 part = threadIdx.x % THREADS_PER_ROW;
    for (u32 position = positions.start + threadIdx.x / THREADS_PER_ROW; position < positions.end;
         position += HISTOGRAM_THREADS / THREADS_PER_ROW) {
        const u32 row = build.span.rows[position];
        const int2 pair = pair_of_row(build, row);
        const auto add_to = [&](u32 cell) {
            atomic_add(&build.histogram[cell].gradient, shift_left(pair.x, build.shift));
            atomic_add(&build.histogram[cell].hessian, shift_left(pair.y, build.shift));
        };
        for (u32 index = part; index < bins.wide_columns.count; index += THREADS_PER_ROW) {
            add_to(bins.columns[bins.wide_columns.ids[index]].first_cell + bins.wide[index * bins.rows + row]);
        }
        if (!bins.sparse_cells) continue;
        for (u64 entry = bins.sparse_starts[row] + part; entry < bins.sparse_starts[row + 1]; entry += THREADS_PER_ROW) {
            add_to(bins.sparse_cells[entry]);
        }
    }
}
