// Adds rows to histograms.

constexpr u32 BYTE_BINS = 256;
constexpr u32 NO_COLUMN = 0xffffffff;

// A layer for each build. The upper part of a wide build shares the lower part's histogram.
KERNEL(Clear) {
    const Build& build = p.builds.all[blockIdx.y];
    if (build.shift > 0) return;
    for (u64 cell = thread_number(); cell < p.cells; cell += thread_count()) {
        ((longlong2*)build.histogram)[cell] = {0, 0};
    }
}

__device__ inline int2 value_of_row(const Build& build, u32 row) {
    return build.values ? __ldg(build.values + row) : int2{0, 1};
}

template <typename T>
__device__ inline void swap_if(bool condition, T& a, T& b) {
    const T first = condition ? b : a;
    b = condition ? a : b;
    a = first;
}

// A layer for each tile. Cells are summed in shared memory, 32 bits wide because only those atomics
// are fast there; an addition that wraps sends its carry straight to the histogram.
//
// Shared memory is laid out [gradient or hessian][bin][column], so a column is a bank. At step `s`,
// lane `l` adds to column `s ^ l`, and no two lanes ever meet.
KERNEL_OF(AddBytes, HISTOGRAM_THREADS) {
    extern __shared__ int cells[];
    const Build build = item_of_block(p.builds.all, p.builds.count);
    const auto sum_at = [&](u32 plane, u32 bin, u32 first_cell) { return (i64*)(build.histogram + first_cell + bin) + plane; };
    const auto first_cell_of = [&](u32 column) {
        const u32 index = blockIdx.y * WARP + column;
        return index < p.bins.in_bytes.count ? p.bins.columns[p.bins.in_bytes.ids[index]].first_cell : NO_COLUMN;
    };
    for (u32 i = threadIdx.x; i < 2 * BYTE_BINS * WARP; i += HISTOGRAM_THREADS) cells[i] = 0;
    __syncthreads();

    const u32 lane = lane_number();
    const uint4* tile = (const uint4*)p.bins.bytes + blockIdx.y * p.bins.rows * 2;
    const Share share = share_of(build.span, p.builds.rows_per_block);
    for (u32 position = share.start + threadIdx.x; position < share.end; position += HISTOGRAM_THREADS) {
        const u32 row = __ldg(build.span.rows + position);
        const uint4 low = __ldg(tile + 2ULL * row + lane / 16), high = __ldg(tile + 2ULL * row + (1 - lane / 16));
        const int2 value = value_of_row(build, row);
        // Move byte `s ^ lane` to place `s`, so that registers are indexed by constants only.
        u32 words[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
        for (u32 word = 0; word < 8; ++word) if (!(word & 2)) swap_if(lane & 8, words[word], words[word + 2]);
#pragma unroll
        for (u32 word = 0; word < 8; ++word) if (!(word & 1)) swap_if(lane & 4, words[word], words[word + 1]);
#pragma unroll
        for (u32 word = 0; word < 8; ++word) {
            const u32 four_bins = __byte_perm(words[word], 0, 0x3210 ^ 0x1111 * (lane & 3));
            int wrapped[4][2], any_wrapped = 0;
#pragma unroll
            for (u32 i = 0; i < 8; ++i) {
                const u32 byte = i / 2, plane = i % 2, bin = four_bins >> 8 * byte & 0xff;
                const int term = plane ? value.y : value.x;
                const int before = atomicAdd(cells + (plane * BYTE_BINS + bin) * WARP + ((4 * word + byte) ^ lane), term);
                const int after = (int)((u32)before + (u32)term);
                any_wrapped |= wrapped[byte][plane] = (before ^ after) & (term ^ after);
            }
            if (any_wrapped >= 0) continue;
#pragma unroll
            for (u32 i = 0; i < 8; ++i) {
                const u32 byte = i / 2, plane = i % 2;
                const u32 first_cell = wrapped[byte][plane] < 0 ? first_cell_of((4 * word + byte) ^ lane) : NO_COLUMN;
                if (first_cell == NO_COLUMN) continue;
                const i64 carry = shifted((plane ? value.y : value.x) < 0 ? -1 : 1, 32);
                add_atomically(sum_at(plane, four_bins >> 8 * byte & 0xff, first_cell), shifted(carry, build.shift));
            }
        }
    }
    __syncthreads();

    // Four neighbouring threads write 32 consecutive bytes: two bins of one column.
    const u32 plane = threadIdx.x % 2, column = threadIdx.x / 4 % WARP, first_cell = first_cell_of(column);
    if (first_cell == NO_COLUMN) return;
    for (u32 bin = threadIdx.x / (4 * WARP) * 2 + threadIdx.x / 2 % 2; bin < BYTE_BINS; bin += HISTOGRAM_THREADS / (2 * WARP)) {
        const int sum = cells[(plane * BYTE_BINS + bin) * WARP + column];
        if (sum != 0) add_atomically(sum_at(plane, bin, first_cell), shifted(sum, build.shift));
    }
}

// These columns have too many cells for shared memory, and few rows in each.
KERNEL_OF(AddOthers, HISTOGRAM_THREADS) {
    constexpr u32 THREADS_PER_ROW = 4;
    const Build build = item_of_block(p.builds.all, p.builds.count);
    const Share share = share_of(build.span, p.builds.rows_per_block);
    const u32 part = threadIdx.x % THREADS_PER_ROW;
    for (u32 position = share.start + threadIdx.x / THREADS_PER_ROW; position < share.end;
         position += HISTOGRAM_THREADS / THREADS_PER_ROW) {
        const u32 row = build.span.rows[position];
        const int2 value = value_of_row(build, row);
        const auto add_to = [&](u32 cell) {
            add_atomically(&build.histogram[cell].gradient, shifted(value.x, build.shift));
            add_atomically(&build.histogram[cell].hessian, shifted(value.y, build.shift));
        };
        for (u32 index = part; index < p.bins.in_words.count; index += THREADS_PER_ROW) {
            add_to(p.bins.columns[p.bins.in_words.ids[index]].first_cell + p.bins.words[index * p.bins.rows + row]);
        }
        if (!p.bins.lists) continue;
        for (u64 entry = p.bins.list_starts[row] + part; entry < p.bins.list_starts[row + 1]; entry += THREADS_PER_ROW) {
            add_to(p.bins.lists[entry]);
        }
    }
}
