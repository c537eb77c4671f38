// How a block finds its work in a launch over many nodes. See `row_span.rs`.

// The last item whose `span.first_block` is at most `block`. Each step of a search waits for memory, so in
// this one each lane probes a place. All the lanes of a warp must call it.
template <typename Item>
__device__ inline Item& item_at(Item* items, u32 count, u32 block) {
    while (count > 1) {
        const u32 spacing = (count + WARP - 1) / WARP;
        const u32 probe = lane_number() * spacing;
        const bool has_begun = probe < count && items[probe].span.first_block <= block;
        const u32 skipped = (count_lanes(lanes_where(has_begun)) - 1) * spacing;
        items += skipped;
        count = min(spacing, count - skipped);
    }
    return *items;
}

template <typename Item>
__device__ inline Item& item_of_block(Item* items, u32 count) { return item_at(items, count, blockIdx.x); }

struct Positions { u32 start, end; };

// The part of `span.rows` that this block takes.
__device__ inline Positions positions_of_block(const RowSpan& span, u32 rows_per_block) {
    const u32 start = (blockIdx.x - span.first_block) * rows_per_block;
    return {start, start + min(rows_per_block, span.count - start)};
}
