// Adds rows to histograms. Most of a large fit's time is spent in `add_to_tile`.
//
// A block sums one tile's columns in shared memory. The sums there are 32 bits wide, because only those
// atomics are fast. They stay exact in one of two ways:
//
// - If all pairs are small, each thread has a budget for the magnitudes that it adds, and all the budgets
//   together cannot overflow a sum. When one runs out, the block *flushes* its sums to the histogram.
// - Otherwise every addition is checked, which takes twice as long. One that overflows sends its carry of
//   ±2^32 straight to the histogram.

static_assert(TILE_COLUMNS == WARP && WARP == 32);

// Two neighbouring lanes share a row, so that one load fetches all its bins.
constexpr u32 HALF_COLUMNS = TILE_COLUMNS / 2, ROWS_PER_STEP = THREADS / 2;
// The rows that a thread loads ahead, while it adds as many others.
constexpr u32 ROWS_AHEAD = 2;

__device__ inline int2 pair_of_row(const Build& build, u32 row) {
    return build.pairs ? __ldg(build.pairs + row) : int2{0, 1};
}

struct CellRange { u32 first, count; };

// Empty for the unused columns of the last tile.
__device__ inline CellRange cells_of_column(const Bins& bins, u32 tile, u32 index_in_tile) {
    const u32 index = tile * TILE_COLUMNS + index_in_tile, last = bins.byte_columns.count - 1;
    // Most tables have only byte columns, and then need no lookup.
    const u32 id = last + 1 == bins.column_count ? min(index, last) : bins.byte_columns.ids[min(index, last)];
    return {bins.columns[id].first_cell, index <= last ? bins.columns[id].bins : 0};
}

// Half 0 of a cell is its gradient, and half 1 its hessian.
__device__ inline i64* half_of_cell(const Build& build, u32 cell, u32 half) {
    return (i64*)(in_global_memory(build.histogram) + cell) + half;
}

// Each column is one bank of shared memory.
struct TileSums { int sums[BYTE_BINS][2][TILE_COLUMNS]; };

// A swap with no branch.
template <typename T>
__device__ inline void swap_if(bool condition, T& a, T& b) {
    const T first = condition ? b : a;
    b = condition ? a : b;
    a = first;
}

// The bins in this lane's half of a row, and the row's pair.
struct HalfRow { uint4 bins; int2 pair; };

__device__ inline HalfRow load_half_row(const Bins& bins, const Build& build, u32 tile, u32 row) {
    const uint4* const of_first_row = (const uint4*)bins.tiles + 2 * tile * bins.rows + lane_number() % 2;
    return {__ldg(of_first_row + 2ULL * row), pair_of_row(build, row)};
}

// Adds half a row to its 16 columns. At step `s`, pair of lanes `p` takes column `s ^ p` of each half, so no two
// lanes ever conflict.
//
// Registers can be indexed only by constants, so byte `s ^ p` must get to place `s`. The swaps apply bits 3 and 2 of
// `p`, and `__byte_perm` applies bits 1 and 0.
template <bool IS_CHECKED>
__device__ inline void add_half_row(const Bins& bins, const Build& build, u32 tile, const HalfRow& row) {
    const u32 p = lane_number() / 2, first_column = lane_number() % 2 * HALF_COLUMNS + p;
    u32 words[4] = {row.bins.x, row.bins.y, row.bins.z, row.bins.w};
    swap_if(p & 8, words[0], words[2]);
    swap_if(p & 8, words[1], words[3]);
    swap_if(p & 4, words[0], words[1]);
    swap_if(p & 4, words[2], words[3]);

    // A bit for each addition that overflowed: whose result's sign differs from both operands'.
    u32 overflowed = 0;
#pragma unroll
    for (u32 step = 0; step < HALF_COLUMNS; ++step) {
        // The offset in `TileSums`. Its second byte is the bin, and its first is 4 × the column.
        const u32 offset = __byte_perm(words[step / 4], 4 * first_column, 0x5504 | (step ^ p) % 4 << 4) ^ (4 * step);
#pragma unroll
        for (u32 half = 0; half < 2; ++half) {
            const int term = half ? row.pair.y : row.pair.x;
            const int before = atomicAdd((int*)(shared_memory<u8>() + offset) + half * TILE_COLUMNS, term);
            const int after = (int)((u32)before + (u32)term);
            overflowed = overflowed << 1 | (u32)((before ^ after) & (term ^ after)) >> 31;
        }
    }
    for (; IS_CHECKED && overflowed != 0; overflowed &= overflowed - 1) {
        const u32 addition = 2 * HALF_COLUMNS - __ffs(overflowed), step = addition / 2, half = addition % 2;
        const CellRange cells = cells_of_column(bins, tile, first_column ^ step);
        if (cells.count == 0) continue;
        const u32 word = step < 4 ? words[0] : step < 8 ? words[1] : step < 12 ? words[2] : words[3];
        const u32 bin = word >> (step ^ p) % 4 * 8 & 0xff;
        const i64 carry = shift_left((half ? row.pair.y : row.pair.x) < 0 ? -1 : 1, 32);
        add_to_global(half_of_cell(build, cells.first + bin, half), shift_left(carry, build.shift));
    }
}

// Clears the block's sums, and adds rows to them until `end`, or until a budget of this warp runs out. The warp takes
// the positions from `first` on, and then those `ROWS_PER_STEP` later. Returns where it stopped.
template <bool IS_CHECKED>
__device__ inline u32 sum_tile_rows(const Bins& bins, const Build& build, u32 tile, u32 first, u32 end) {
    // A row's number is loaded two turns before the row is added, and its bins and pair one turn before.
    u32 numbers[ROWS_AHEAD];
    HalfRow next[ROWS_AHEAD];
    const auto load_numbers = [&](u32 turns_ahead) {
#pragma unroll
        for (u32 i = 0; i < ROWS_AHEAD; ++i) {
            const u32 position = first + (turns_ahead * ROWS_AHEAD + i) * ROWS_PER_STEP + lane_number() / 2;
            numbers[i] = in_global_memory(build.span.rows)[min(position, end - 1)];
        }
    };
    const auto load_rows = [&] {
#pragma unroll
        for (u32 i = 0; i < ROWS_AHEAD; ++i) next[i] = load_half_row(bins, build, tile, numbers[i]);
    };
    load_numbers(0);
#pragma unroll
    for (u32 i = 0; i < sizeof(TileSums) / sizeof(int4); i += THREADS) {
        shared_memory<int4>()[i + thread_in_block()] = {0, 0, 0, 0};
    }
    load_rows();
    load_numbers(1);
    __syncthreads();

    for (u32 spent = 0; first < end && spent <= THREAD_BUDGET;) {
        HalfRow current[ROWS_AHEAD];
#pragma unroll
        for (u32 i = 0; i < ROWS_AHEAD; ++i) current[i] = next[i];
        load_rows();
        load_numbers(2);
#pragma unroll
        for (u32 i = 0; i < ROWS_AHEAD; ++i) {
            if (first + lane_number() / 2 >= end) current[i].pair = {0, 0};
            if (!IS_CHECKED) {
                spent += max(abs(current[i].pair.x), current[i].pair.y);
                // The lanes stop together.
                if (lanes_where(spent > THREAD_BUDGET)) spent = THREAD_BUDGET + 1;
            }
            if (first < end && spent <= THREAD_BUDGET) {
                add_half_row<IS_CHECKED>(bins, build, tile, current[i]);
                first += ROWS_PER_STEP;
            }
        }
    }
    return first;
}

// In a flush, each warp writes these columns of the tile.
constexpr u32 FLUSHED_COLUMNS = TILE_COLUMNS * WARP / THREADS;

// Sends the block's sums to the histogram. They are transposed first, so that a warp writes whole cache lines.
__device__ inline void flush_tile(const Build& build, const CellRange (&columns)[FLUSHED_COLUMNS], bool overwrites) {
    // A vector holds both halves of two bins. Their order within a column keeps the banks apart.
    constexpr u32 COLUMN_VECTORS = BYTE_BINS / 2, OWN_VECTORS = COLUMN_VECTORS * WARP / THREADS;
    const auto vector_at = [](u32 column, u32 vector) {
        return shared_memory<int4>() + column * COLUMN_VECTORS + (vector ^ column % 8);
    };
    const u32 lane = lane_number(), warp = warp_number();
    int4 own[OWN_VECTORS];
#pragma unroll
    for (u32 i = 0; i < OWN_VECTORS; ++i) {
        const auto* const sums = shared_memory<TileSums>()->sums + 2 * (warp * OWN_VECTORS + i);
        own[i] = {sums[0][0][lane], sums[0][1][lane], sums[1][0][lane], sums[1][1][lane]};
    }
    __syncthreads();
#pragma unroll
    for (u32 i = 0; i < OWN_VECTORS; ++i) *vector_at(lane, warp * OWN_VECTORS + i) = own[i];
    __syncthreads();

#pragma unroll
    for (u32 index = 0; index < FLUSHED_COLUMNS; ++index) {
        const u32 column = index * (THREADS / WARP) + warp;
        const CellRange cells = columns[index];
        if (overwrites) {
#pragma unroll
            for (u32 step = 0; step < BYTE_BINS / WARP; ++step) {
                const u32 bin = step * WARP + lane;
                if (bin >= cells.count) continue;
                const int2 sums = ((const int2*)vector_at(column, bin / 2))[bin % 2];
                *(longlong2*)half_of_cell(build, cells.first + bin, 0) = {sums.x, sums.y};
            }
            continue;
        }
#pragma unroll 8
        for (u32 half = lane; half < 2 * cells.count; half += WARP) {
            const int sum = ((const int*)vector_at(column, half / 4))[half % 4];
            if (sum != 0) add_to_global(half_of_cell(build, cells.first, half), shift_left(sum, build.shift));
        }
    }
    __syncthreads();
}

// Adds some of a build's rows, at least one, to the columns of one tile. The whole block must call it.
__device__ inline void add_to_tile(const Bins& bins, const Build& build, u32 tile, Positions positions) {
    // They are looked up now, to hide the latency.
    CellRange columns[FLUSHED_COLUMNS];
#pragma unroll
    for (u32 index = 0; index < FLUSHED_COLUMNS; ++index) {
        columns[index] = cells_of_column(bins, tile, index * (THREADS / WARP) + warp_number());
    }

    u32 first = positions.start + warp_number() * (WARP / 2);
    for (bool overwrites = build.overwrites, has_more = true; has_more; overwrites = false) {
        first = build.has_small_pairs ? sum_tile_rows<false>(bins, build, tile, first, positions.end)
                                      : sum_tile_rows<true>(bins, build, tile, first, positions.end);
        has_more = any_in_block(first < positions.end, shared_memory<u32>());
        flush_tile(build, columns, overwrites);
    }
}

// The same for one wide column. Its first bins are summed in shared memory, with every addition checked. Any
// others are so many that their atomics on global memory rarely collide.
__device__ inline void add_to_wide_column(const Bins& bins, const Build& build, u32 index, Positions positions) {
    constexpr u32 ROWS_AT_ONCE = 8;
    const Column& column = bins.columns[bins.wide_columns.ids[index]];
    const u32 first_cell = column.first_cell, shared_bins = min(column.bins, (u32)(sizeof(TileSums) / sizeof(int2)));
    int* const sums = shared_memory<int>();
    for (u32 i = thread_in_block(); i < 2 * shared_bins; i += THREADS) sums[i] = 0;
    __syncthreads();

    const auto add = [&](u32 bin, u32 half, int term) {
        i64 rest = term;
        if (bin < shared_bins) {
            const int before = atomicAdd(sums + 2 * bin + half, term);
            rest += (i64)before - (int)((u32)before + (u32)term);
        }
        if (rest != 0) add_to_global(half_of_cell(build, first_cell + bin, half), shift_left(rest, build.shift));
    };
    for (u32 first = positions.start + thread_in_block(); first < positions.end; first += ROWS_AT_ONCE * THREADS) {
        // Separate loops, so that the loads are all in flight at once.
        u32 rows[ROWS_AT_ONCE], row_bins[ROWS_AT_ONCE];
        int2 pairs[ROWS_AT_ONCE];
#pragma unroll
        for (u32 i = 0; i < ROWS_AT_ONCE; ++i) {
            rows[i] = in_global_memory(build.span.rows)[min(first + i * THREADS, positions.end - 1)];
        }
#pragma unroll
        for (u32 i = 0; i < ROWS_AT_ONCE; ++i) {
            row_bins[i] = __ldg(bins.wide + index * bins.rows + rows[i]);
            pairs[i] = pair_of_row(build, rows[i]);
        }
#pragma unroll
        for (u32 i = 0; i < ROWS_AT_ONCE; ++i) {
            if (first + i * THREADS >= positions.end) break;
            add(row_bins[i], 0, pairs[i].x);
            add(row_bins[i], 1, pairs[i].y);
        }
    }
    __syncthreads();
    for (u32 i = thread_in_block(); i < 2 * shared_bins; i += THREADS) {
        if (sums[i] != 0) add_to_global(half_of_cell(build, first_cell, i), shift_left(sums[i], build.shift));
    }
    __syncthreads();
}

// Sparse columns have too many cells for shared memory, and few rows fall in each. Eight threads share a row.
__device__ inline void add_to_sparse_columns(const Bins& bins, const Build& build, Positions positions) {
    constexpr u32 THREADS_PER_ROW = 8;
    for (u32 position = positions.start + thread_in_block() / THREADS_PER_ROW; position < positions.end;
         position += THREADS / THREADS_PER_ROW) {
        const u32 row = in_global_memory(build.span.rows)[position];
        const int2 pair = pair_of_row(build, row);
        const u64 end = bins.sparse_starts[row + 1];
#pragma unroll 4
        for (u64 entry = bins.sparse_starts[row] + thread_in_block() % THREADS_PER_ROW; entry < end;
             entry += THREADS_PER_ROW) {
            const u32 cell = __ldg(bins.sparse_cells + entry);
            add_to_global(half_of_cell(build, cell, 0), shift_left(pair.x, build.shift));
            add_to_global(half_of_cell(build, cell, 1), shift_left(pair.y, build.shift));
        }
    }
}

// See `Bins::passes`.
__device__ inline void add_rows(const Bins& bins, const Build& build, u32 pass, Positions positions) {
    const u32 tiles = (bins.byte_columns.count + TILE_COLUMNS - 1) / TILE_COLUMNS;
    if (pass < tiles) add_to_tile(bins, build, pass, positions);
    else if (pass - tiles < bins.wide_columns.count) add_to_wide_column(bins, build, pass - tiles, positions);
    else add_to_sparse_columns(bins, build, positions);
}
