// `SplitQueue`: which nodes to split next, and which of those splits the tree keeps. One block runs all of this.
//
// Both kinds of queue leave the next batch at the top of `open_nodes`, and return its size. They also take the
// histograms from the open nodes that will wait longest, until the batch has two slots for each split.

// What the block that plans a step keeps in shared memory. The rest of that is room for a `Frontier`.
struct PlanRoom {
    Growth growth;
    u64 by_warp[WARPS];
    u32 buckets[THREADS];
    u32 next_to_commit;
};

__device__ inline void evict(const Tree& tree, Growth& growth, u32 id) {
    tree.release(growth, tree.nodes()[id].slot);
    tree.nodes()[id].slot = NONE;
}

// Every split is kept, so any order will do. A stack keeps few histograms waiting.
__device__ inline u32 take_from_stack(const Tree& tree, Growth& growth) {
    const u32 open = growth.open_count, batch = min(open, tree.args.limits.slots / 2);
    const u32* const open_nodes = tree.own(tree.args.workspace.open_nodes);
    for (u32 i = thread_in_block(); i + tree.args.limits.slots - batch < open; i += THREADS) {
        evict(tree, growth, open_nodes[i]);
    }
    __syncthreads();
    return batch;
}

// An entry of the `Frontier`, or `{0, NONE}`.
struct Entry {
    u64 gain;
    u32 index;

    // The highest gain wins, and then the older entry. All the lanes of a warp must call it.
    __device__ Entry best_in_warp() const {
        const u64 highest = highest_in_warp(gain);
        return {highest, warp_reduce(gain == highest ? index : NONE, Min())};
    }

    __device__ Entry or_later(Entry later) const { return later.gain > gain ? later : *this; }
};

// A copy of what the order of the splits depends on. Gains are held as their bits, which sort as they do.
struct Frontier {
    // By node. The gain is 0 unless the node has a split that is not committed.
    u64* gains;
    u32* parents;
    // `NONE` unless the node has been split.
    u32* left_children;
    // By serial number: the root, and then the children of each committed split in turn.
    u64* entry_gains;
    u32* entry_nodes;

    // It is in shared memory if it fits.
    __device__ Frontier(const Tree& tree, PlanRoom& room) {
        const u32 nodes = room.growth.node_count;
        const bool fits = sizeof(PlanRoom) + (u64)nodes * FRONTIER_BYTES_PER_NODE <= SHARED_BYTES;
        gains = fits ? (u64*)(shared_memory<PlanRoom>() + 1) : tree.own(tree.args.workspace.frontier);
        entry_gains = gains + nodes;
        parents = (u32*)(entry_gains + nodes);
        left_children = parents + nodes;
        entry_nodes = left_children + nodes;
        for (u32 id = thread_in_block(); id < nodes; id += THREADS) {
            const Node& node = tree.nodes()[id];
            const u32 state = node.state, serial_number = node.serial_number, left_child = node.left_child;
            const u64 bits = __double_as_longlong(node.gain), gain = state == OPEN || state == SPLIT ? bits : 0;
            parents[id] = node.parent;
            left_children[id] = state == SPLIT ? left_child : NONE;
            gains[id] = gain;
            if (serial_number == NONE) continue;
            entry_gains[serial_number] = gain;
            entry_nodes[serial_number] = id;
        }
        __syncthreads();
    }

    // Of the entries `first`, `first + stride` and so on below `end`, apart from the one that is `skipped`.
    __device__ Entry best_entry(u32 first, u32 end, u32 stride, u32 skipped = NONE) const {
        Entry best = {0, NONE};
#pragma unroll 1
        for (u32 index = first; index < end; index += stride) {
            best = best.or_later({index == skipped ? 0 : entry_gains[index], index});
        }
        return best;
    }

    // `Frontier::commit`, by one warp. Returns the open node whose turn it is, or `NONE` if the tree is finished.
    //
    // In place of a heap, each lane knows the best of every `WARP`-th entry. All the lanes help it to find the next.
    __device__ u32 commit(const Tree& tree, Growth& growth) const {
        const u32 lane = lane_number();
        Node* const nodes = tree.nodes();
        u32 splits_left = growth.splits_left, entries = growth.entry_count, level_end = growth.level_end;
        u32 next = NONE;
        for (Entry own = best_entry(lane, level_end, WARP); splits_left > 0;) {
            const u32 best = own.best_in_warp().index;
            if (best == NONE) {
                if (level_end == entries) break;
                level_end = entries;
                own = best_entry(lane, level_end, WARP);
                continue;
            }
            // The two chains of loads are interleaved, since one warp has nothing else to hide their latency with.
            const u32 id = entry_nodes[best];
            const Entry rival = best_entry(best % WARP + lane * WARP, level_end, WARP * WARP, best);
            const u32 left_child = left_children[id];
            // The children's entries come next, and so belong to two neighbouring lanes.
            const u32 side = (lane - entries) % WARP;
            const Entry child = {side < 2 && left_child != NONE ? gains[left_child + side] : 0, entries + side};
            const Entry successor = rival.best_in_warp();
            if (left_child == NONE) {
                next = id;
                break;
            }
            if (lane == best % WARP) own = successor;
            entries += 2;
            splits_left -= 1;
            if (!tree.args.limits.is_depthwise) own = own.or_later(child), level_end = entries;
            warp_sync();
            if (side < 2) {
                entry_gains[child.index] = child.gain;
                entry_nodes[child.index] = left_child + side;
                nodes[left_child + side].serial_number = child.index;
            }
            if (side == 0) {
                entry_gains[best] = gains[id] = 0;
                nodes[id].state = COMMITTED;
            }
            warp_sync();
        }
        warp_sync();
        if (lane == 0) growth.splits_left = splits_left, growth.entry_count = entries, growth.level_end = level_end;
        return next;
    }

    // Roughly how long a node's split will wait after that of `next`. It waits for its ancestors too, so the
    // lowest gain among them decides. There are 32 buckets for each halving of that gain.
    __device__ u32 bucket_of(const Tree& tree, u32 id, u32 next) const {
        if (id == next) return 0;
        if (tree.args.limits.is_depthwise && tree.nodes()[id].depth > tree.nodes()[next].depth) return THREADS - 1;
        u64 lowest = gains[next];
        for (u32 node = id; node != NONE && gains[node] > 0; node = parents[node]) lowest = min(lowest, gains[node]);
        return 1 + min((gains[next] - lowest) >> 47, (u64)THREADS - 3);
    }
};

// `max_leaves` may stop the tree. Splits are committed in the policy's exact order, but the batch is only a
// guess at those that come next, so a counting sort is good enough to find it.
__device__ inline u32 take_from_frontier(const Tree& tree, PlanRoom& room) {
    Growth& growth = room.growth;
    const Limits& limits = tree.args.limits;
    room.buckets[thread_in_block()] = 0;
    const Frontier frontier(tree, room);
    if (thread_in_block() < WARP) {
        const u32 next = frontier.commit(tree, growth);
        if (thread_in_block() == 0) room.next_to_commit = next;
    }
    __syncthreads();
    const u32 next = room.next_to_commit, nodes = growth.node_count, splits_left = growth.splits_left;
    if (next == NONE) return 0;

    for (u32 id = thread_in_block(); id < nodes; id += THREADS) {
        if (frontier.gains[id] > 0) atomicAdd(room.buckets + frontier.bucket_of(tree, id, next), 1u);
    }
    __syncthreads();
    room.buckets[thread_in_block()] = block_prefix_sum(room.buckets[thread_in_block()], room.by_warp).before;
    __syncthreads();

    // Leaf-wise, children that do not exist yet will take some of the remaining splits. And even if all that
    // has been speculated is discarded, there must be nodes left for those.
    const u32 likely =
        limits.is_depthwise ? splits_left : min((splits_left + 1) / 2 + limits.spare_splits, splits_left);
    const u32 affordable = 1 + (tree.args.trees.max_nodes - nodes) / 2 - splits_left;
    const u32 horizon = min(min(likely, affordable), limits.slots / 2);
    for (u32 id = thread_in_block(); id < nodes; id += THREADS) {
        if (frontier.gains[id] == 0 || frontier.left_children[id] != NONE) continue;
        const u32 place = atomicAdd(room.buckets + frontier.bucket_of(tree, id, next), 1u);
        if (place < horizon) tree.own(tree.args.workspace.open_nodes)[atomicAdd(&growth.open_count, 1u)] = id;
        else if (place >= limits.slots - horizon) evict(tree, growth, id);
    }
    __syncthreads();
    return growth.open_count;
}
