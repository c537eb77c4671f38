// How a block finds its work in a launch over many nodes. See `row_span.rs`.

// The last item whose `span.first_block` is at most this block. Each step of a search waits for memory,
// so this one is 32-ary: each lane probes one place. All the lanes of a warp must call it.
template <typename Item>
__device__ inline Item& item_of_block(Item* items, u32 count) {
    while (count > 1) {
        const u32 spacing = (count + WARP - 1) / WARP;
        const u32 probe = lane_number() * spacing;
        const bool has_begun = probe < count && items[probe].span.first_block <= blockIdx.x;
        const u32 skipped = (__popc(__ballot_sync(WHOLE_WARP, has_begun)) - 1) * spacing;
        items += skipped;
        count = min(spacing, count - skipped);
    }
    return *items;
}

struct Positions { u32 start, end; };

// The part of `span.rows` that this block takes.
__device__ inline Positions positions_of_block(const RowSpan& span, u32 rows_per_block) {
    const u32 start = (blockIdx.x - span.first_block) * rows_per_block;
    return {start, start + min(rows_per_block, span.count - start)};
}
