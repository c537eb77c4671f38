// Starts a tree, and prepares each batch of its splits. One block runs all of this.

// `root_output` and `TreeBuilder::root_node`. If the gradients have no scale, the root gets no rows.
__device__ inline Node make_root(const Tree& tree, Growth& growth) {
    const GrowTrees& args = tree.args;
    const SettledGradients settled = args.gradients[tree.index];
    const GradientStats& stats = settled.output.stats;
    const u32 rows = settled.has_right_scale ? settled.count.rows : 0;

    const u64 product = stats.smallest_hessian * args.search.min_rows;
    const bool saturates = __umul64hi(stats.smallest_hessian, args.search.min_rows) > 0 || (i64)product < 0;
    growth = {};
    growth.root.total = stats.totals;
    set_root(args, settled, saturates ? ~0ULL >> 1 : product, growth);
    growth.pairs = settled.output.pairs;
    growth.max_row_hessian = settled.output.largest.hessian;
    // `has_small_pairs` in `histograms.rs`.
    growth.has_small_pairs = !growth.pairs.upper &&
                             max(settled.output.largest.gradient, settled.output.largest.hessian) <= THREAD_BUDGET &&
                             settled.count.copies <= MAX_MEAN_COPIES * settled.count.rows;
    growth.node_count = growth.entry_count = growth.level_end = 1;
    growth.free_count = args.limits.slots - 1;
    growth.splits_left = args.limits.max_splits;

    Node root = new_node(NONE, 0, 0, rows);
    root.total = stats.totals;
    root.value = growth.root.gain.node_value;
    root.lower = growth.root.gain.lower;
    root.upper = growth.root.gain.upper;
    root.key = child_key(args.columns_key, tree.index);
    root.groups = ~0ULL;
    root.serial_number = 0;
    return root;
}

// The root's histogram goes to slot 0, which has been cleared.
__device__ inline void plant_root(const Tree& tree, Growth& growth) {
    const u32 slots = tree.args.limits.slots;
    for (u32 i = thread_in_block(); i + 1 < slots; i += THREADS) {
        tree.own(tree.args.workspace.free_slots)[i] = slots - 1 - i;
    }
    if (tree.args.columns.is_restricted && warp_number() == 1) {
        sample_for_tree(tree, child_key(tree.args.columns_key, tree.index));
    }
    if (thread_in_block() > 0) return;
    const Node root = make_root(tree, growth);
    tree.nodes()[0] = root;
    if (!tree.may_split(growth, root)) return;
    const WantedHistogram histogram = histogram_of(root, 0, growth.pairs);
    histogram.write(tree, 0, false, growth.has_small_pairs);
    growth.builds = histogram.size();
    growth.request_count = 1;
    request_search(tree, growth, 0, 0, root, 0, NONE, NONE);
}

// Prepares the partition of the `batch` nodes at the top of `open_nodes`.
__device__ inline void begin_splits(const Tree& tree, PlanRoom& room, u32 batch) {
    Growth& growth = room.growth;
    const GrowTrees& args = tree.args;
    const u32 still_open = growth.open_count - batch;
    u32 chunks = 0;
    bool leads_to_searches = false;
    for (u32 first = 0; first < batch; first += THREADS) {
        const u32 index = first + thread_in_block();
        const u32 id = tree.own(args.workspace.open_nodes)[still_open + min(index, batch - 1)];
        const Node node = tree.nodes()[id];
        // The rows need not be partitioned at the last level, if the lighter child surely has enough of them.
        const i64 lighter = min(node.left.hessian, (node.total - node.left).hessian);
        const bool has_enough_rows =
            args.search.min_rows == 1 || (u64)(lighter - 1) / growth.max_row_hessian + 1 >= args.search.min_rows;
        const bool needs_histograms = tree.may_split_at_depth(node.depth + 1) || !has_enough_rows;
        const u32 rows = index < batch && (needs_histograms || args.limits.keeps_leaf_rows) ? node.rows : 0;
        leads_to_searches |= needs_histograms;
        // Every split needs a warp to finish it.
        const PrefixSum sum =
            block_prefix_sum(index < batch ? max((rows + CHUNK_ROWS - 1) / CHUNK_ROWS, 1u) : 0, room.by_warp);
        const u32 first_chunk = chunks + sum.before;
        chunks += sum.total;
        if (index >= batch) continue;

        tree.own(args.workspace.splits)[index] = {{tree.row_list(node.depth) + node.start, rows, first_chunk},
                                                  tree.row_list(node.depth + 1) + node.start,
                                                  nullptr, 0, tree.categories_of(id), node.rule};
        // One block may build a histogram whole, unless that is much of the block's share of the batch.
        const u64 large =
            max((u64)chunks * CHUNK_ROWS * args.passes / (4 * gridDim.x / args.teams), (u64)2 * FLUSH_UNITS * WARP);
        Job job = {id, NONE, node.slot, node.slot != NONE,
                   args.has_only_tiles && growth.has_small_pairs && rows <= large};
        const auto new_slot = [&] {
            const u32 slot = tree.take_slot(growth);
            if (!job.overwrites) tree.own(args.workspace.slots_to_clear)[atomicAdd(&growth.clear_count, 1u)] = slot;
            return slot;
        };
        if (needs_histograms) {
            job.new_slot = new_slot();
            if (!job.has_parent_histogram) job.parent_slot = new_slot();
        }
        tree.own(args.workspace.jobs)[index] = job;
    }
    leads_to_searches = any_in_block(leads_to_searches, shared_memory<u32>());
    if (thread_in_block() > 0) return;
    growth.open_count = still_open;
    growth.split_count = batch;
    growth.chunk_count = chunks;
    growth.is_last_batch = batch == 0 || (args.limits.max_splits == NONE && still_open == 0 && !leads_to_searches);
    if (growth.is_last_batch) args.trees.node_counts[tree.index] = growth.node_count + 2 * batch;
}

// Whether the planning block also accepts the splits of the last searches, which saves a barrier.
__device__ inline bool are_few(const Tree& tree, u32 requests) {
    return requests <= WARPS && tree.args.search.column_count <= MANY_COLUMNS;
}

// Plants the root of a new tree, or else prepares the next batch. It works on a copy of the team's `Growth`.
__device__ inline void plan(const Tree& tree, bool is_new) {
    PlanRoom& room = *shared_memory<PlanRoom>();
    Growth& growth = room.growth;
    const auto copy = [](Growth& to, const Growth& from) {
        if (thread_in_block() < sizeof(Growth) / sizeof(u32)) {
            ((u32*)&to)[thread_in_block()] = ((const u32*)&from)[thread_in_block()];
        }
    };
    if (is_new) {
        plant_root(tree, growth);
    } else {
        copy(growth, *tree.own(tree.args.workspace.growth));
        __syncthreads();
        const u32 request = warp_number();
        if (request < growth.request_count && are_few(tree, growth.request_count)) {
            accept_best_split(tree, growth, request);
        }
        __syncthreads();
        if (thread_in_block() == 0) growth.request_count = growth.builds = growth.clear_count = 0;
        begin_splits(
            tree, room,
            tree.args.limits.max_splits == NONE ? take_from_stack(tree, growth) : take_from_frontier(tree, room));
    }
    __syncthreads();
    copy(*tree.own(tree.args.workspace.growth), growth);
}
