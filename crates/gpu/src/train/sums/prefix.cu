// Prefix sums or maxima, with a block for each tile. 0 is neutral under either `Combine`.

struct Tile {
    u64* values;
    u32 len;
    // Of all the tiles of its array.
    u64* totals;

    __device__ explicit Tile(const Tiles& tiles) {
        const u64 start = blockIdx.x * tiles.tile_len;
        values = (blockIdx.y == 0 ? tiles.first : tiles.second) + start;
        len = min(tiles.tile_len, tiles.len - start);
        totals = tiles.totals + blockIdx.y * gridDim.x;
    }
};

__device__ inline u64 combine_all(const u64* values, u32 len) {
    u64 total = 0;
    for (u32 index = threadIdx.x; index < len; index += THREADS) total = Combine()(total, values[index]);
    return block_reduce(total, Combine());
}

KERNEL(CombineTiles) {
    const Tile tile(args.tiles);
    const u64 total = combine_all(tile.values, tile.len);
    if (threadIdx.x == 0) tile.totals[blockIdx.x] = total;
}

KERNEL(ScanTiles) {
    __shared__ u64 warp_totals[THREADS / WARP];
    const Tile tile(args.tiles);
    const Combine combine{};
    u64 carry = combine_all(tile.totals, blockIdx.x);
    for (u32 index = threadIdx.x; index - threadIdx.x < tile.len; index += THREADS) {
        u64 value = index < tile.len ? tile.values[index] : 0;
        for (u32 distance = 1; distance < WARP; distance *= 2) {
            const u64 earlier = from_lane_below(distance, value);
            if (lane_number() >= distance) value = combine(earlier, value);
        }
        if (lane_number() == WARP - 1) warp_totals[threadIdx.x / WARP] = value;
        __syncthreads();
        for (u32 warp = 0; warp < THREADS / WARP; ++warp) {
            if (warp == threadIdx.x / WARP) value = combine(carry, value);
            carry = combine(carry, warp_totals[warp]);
        }
        if (index < tile.len) tile.values[index] = value;
        __syncthreads();
    }
}
