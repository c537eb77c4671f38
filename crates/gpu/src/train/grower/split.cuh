// `GrowingTrees::split`, from the partition on: records a split, and asks for the searches that follow. One thread
// does that for each node, and takes its places in the team's arrays by atomic additions.

// Asks for the search of a node whose histogram will be in `slot`, or will be that minus `sibling`'s.
__device__ inline void request_search(const Tree& tree, Growth& growth, u32 request, u32 id, const Node& node, u32 slot,
                                      u32 sibling, u32 counts) {
    const GrowTrees& args = tree.args;
    // The histogram may be needed for subtraction, or for a second search.
    const bool is_kept = tree.may_split_at_depth(node.depth + 1) || args.search.min_rows > 1;
    tree.nodes()[id].slot = is_kept ? slot : NONE;
    if (!is_kept) tree.release(growth, slot);

    NodeStats* const stats = tree.own(args.workspace.request_stats) + request;
    *stats = {};
    stats->total = node.total, stats->gain = gain_params_of(growth, node), stats->categories = growth.root.categories;
    const double least = hessian_of_estimated_rows(args.limits.min_estimated_rows, node.total.hessian, node.rows);
    stats->gain.min_hessian = fmax(stats->gain.min_hessian, least);
    stats->categories.min_child_hessian = fmax(stats->categories.min_child_hessian, least);
    u32* const columns =
        args.columns.is_restricted ? tree.column_set(args.columns.varies_by_node ? 1 + request : 0) : nullptr;
    tree.own(args.workspace.request_nodes)[request] = id;
    tree.own(args.search.requests)[request] = {tree.histogram(slot),
                                               tree.histogram(sibling),
                                               tree.histogram(counts),
                                               columns,
                                               node.rows,
                                               stats,
                                               child_key(node.key, EXTRA_TREES_STREAM),
                                               is_kept};
}

// What a build costs in one pass, in units of `WARP` rows. See `build_histograms`.
__device__ inline u32 units_of_build(u32 rows) { return FLUSH_UNITS + (rows + WARP - 1) / WARP; }

// A histogram of a node's pairs, or of its row counts. Nothing is built if `slot` is `NONE`.
struct WantedHistogram {
    u32 slot, depth, start, rows;
    RoundedPairs pairs;

    // Wide pairs need two builds.
    __device__ u32 parts() const { return slot == NONE ? 0 : pairs.upper ? 2 : 1; }

    // What each of those adds to `Growth::builds`.
    __device__ u64 size_of_part() const { return 1ULL << 32 | units_of_build(rows); }
    __device__ u64 size() const { return parts() * size_of_part(); }

    // Writes them from a `place` on, which is an earlier value of `Growth::builds`.
    __device__ void write(const Tree& tree, u64 place, bool overwrites, bool has_small_pairs) const {
#pragma unroll 1
        for (u32 part = 0; part < parts(); ++part, place += size_of_part()) {
            tree.own(tree.args.workspace.builds)[place >> 32] = {{tree.row_list(depth) + start, rows, (u32)place},
                                                                 part == 0 ? pairs.lower : pairs.upper,
                                                                 tree.histogram(slot),
                                                                 32 * part,
                                                                 overwrites,
                                                                 has_small_pairs};
        }
    }
};

__device__ inline WantedHistogram histogram_of(const Node& node, u32 slot, RoundedPairs pairs) {
    return {slot, node.depth, node.start, node.rows, pairs};
}

// The split has left a child with too few rows.
__device__ inline void search_with_counts(const Tree& tree, Growth& growth, const Job& job, const Node& node) {
    const WantedHistogram counts = histogram_of(node, job.new_slot, {});
    const WantedHistogram sums = histogram_of(node, job.has_parent_histogram ? NONE : job.parent_slot, growth.pairs);
    const u64 place = atomicAdd(&growth.builds, counts.size() + sums.size());
    counts.write(tree, place, job.overwrites, true);
    sums.write(tree, place + counts.size(), job.overwrites, growth.has_small_pairs);
    request_search(tree, growth, atomicAdd(&growth.request_count, 1u), job.node, node, job.parent_slot, NONE,
                   job.new_slot);
    tree.release(growth, job.new_slot);
}

// `left_rows` is `NONE` if the rows have not been partitioned, since nothing needs them.
__device__ inline void finish_split(const Tree& tree, Growth& growth, const Job& job, u32 left_rows) {
    const Node parent = tree.nodes()[job.node];
    const RoundedPairs pairs = growth.pairs;
    const bool has_small_pairs = growth.has_small_pairs;
    if (left_rows != NONE && min(left_rows, parent.rows - left_rows) < tree.args.search.min_rows) {
        return search_with_counts(tree, growth, job, parent);
    }

    Node smaller, larger;
    make_children(tree, growth, job.node, parent, left_rows == NONE ? 0 : left_rows, smaller, larger);
    const bool right_is_smaller = larger.rows < smaller.rows;
    swap_if(right_is_smaller, smaller, larger);
    const bool searches_smaller = tree.may_split(growth, smaller), searches_larger = tree.may_split(growth, larger);
    const bool subtracts = searches_larger && job.has_parent_histogram;
    const WantedHistogram of_smaller =
        histogram_of(smaller, searches_smaller || subtracts ? job.new_slot : NONE, pairs);
    const WantedHistogram of_larger =
        histogram_of(larger, searches_larger && !subtracts ? job.parent_slot : NONE, pairs);

    // Together, so that they are in flight at once.
    const u32 left_child = atomicAdd(&growth.node_count, 2u);
    const u64 place = atomicAdd(&growth.builds, of_smaller.size() + of_larger.size());
    const u32 request = atomicAdd(&growth.request_count, (u32)searches_smaller + searches_larger);

    const u32 smaller_id = left_child + right_is_smaller, larger_id = left_child + !right_is_smaller;
    tree.nodes()[smaller_id] = smaller;
    tree.nodes()[larger_id] = larger;
    tree.nodes()[job.node].left_child = left_child;
    tree.nodes()[job.node].state = tree.args.limits.max_splits == NONE ? COMMITTED : SPLIT;
    of_smaller.write(tree, place, job.overwrites, has_small_pairs);
    of_larger.write(tree, place + of_smaller.size(), job.overwrites, has_small_pairs);
    // Siblings are searched in turn, so that the second finds the first's histogram in cache.
    if (searches_smaller) request_search(tree, growth, request, smaller_id, smaller, job.new_slot, NONE, NONE);
    else tree.release(growth, job.new_slot);
    const u32 sibling = subtracts ? job.new_slot : NONE;
    if (searches_larger) {
        request_search(tree, growth, request + searches_smaller, larger_id, larger, job.parent_slot, sibling, NONE);
    }
    else tree.release(growth, job.parent_slot);
}
