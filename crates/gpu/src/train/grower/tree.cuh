// One growing tree, and the decisions of `TreeBuilder` about its nodes.

struct Tree {
    const GrowTrees& args;
    // Its index among the round's trees, which is also its output.
    const u32 index;
    // How far its team's workspace lies behind the first.
    const u64 workspace_offset;

    // This team's copy of an array in the workspace.
    template <typename T>
    __device__ T* own(T* of_first_team) const { return (T*)((u8*)of_first_team + workspace_offset); }

    __device__ Node* nodes() const { return args.trees.nodes + (u64)index * args.trees.max_nodes; }

    __device__ u16* categories_of(u32 node) const {
        return args.trees.categories + ((u64)index * args.trees.max_nodes + node) * args.trees.max_categories;
    }

    __device__ GradientPair* histogram(u32 slot) const {
        return slot == NONE ? nullptr : own(args.workspace.slots) + (u64)slot * args.search.histogram_cells;
    }

    // The list that holds the rows of the nodes at a depth. See `row_partition.rs`.
    __device__ u32* row_list(u32 depth) const {
        return depth == 0 ? args.root_rows : own(args.workspace.row_lists) + depth % 2 * args.bins.rows;
    }

    // Set 0 is the tree's sample of columns, and the others belong to the requests.
    __device__ u32* column_set(u32 set) const {
        return own(args.workspace.column_sets) + (u64)set * args.columns.words_per_set;
    }

    __device__ Search search() const {
        Search search = args.search;
        search.requests = own(search.requests);
        search.best_by_column = own(search.best_by_column);
        search.category_lists = own(search.category_lists);
        search.tree_columns = args.columns.is_restricted ? column_set(0) : nullptr;
        return search;
    }

    // Slots are taken only when a batch is chosen, so one may be released before its last use in a batch.
    __device__ void release(Growth& growth, u32 slot) const {
        if (slot != NONE) own(args.workspace.free_slots)[atomicAdd(&growth.free_count, 1u)] = slot;
    }

    __device__ u32 take_slot(Growth& growth) const {
        return own(args.workspace.free_slots)[atomicSub(&growth.free_count, 1u) - 1];
    }

    __device__ bool may_split_at_depth(u32 depth) const { return depth < args.limits.max_depth; }

    __device__ bool may_split(const Growth& growth, const Node& node) const {
        return may_split_at_depth(node.depth) && node.rows >= 2 * args.search.min_rows &&
               (double)node.total.hessian >= 2.0 * growth.root.gain.min_hessian;
    }
};

__device__ inline GainParams gain_params_of(const Growth& growth, const Node& node) {
    GainParams gain = growth.root.gain;
    gain.node_value = node.value;
    gain.lower = node.lower;
    gain.upper = node.upper;
    return gain;
}

// A leaf that has not been searched.
__device__ inline Node new_node(u32 parent, u32 depth, u32 start, u32 rows) {
    Node node = {};
    node.state = LEAF;
    node.slot = node.serial_number = NONE;
    node.parent = parent;
    node.depth = depth;
    node.start = start;
    node.rows = rows;
    return node;
}

// `TreeBuilder::children`, once `left_rows` have gone left.
__device__ inline void make_children(const Tree& tree, const Growth& growth, u32 id, const Node& parent, u32 left_rows,
                                     Node& left, Node& right) {
    left = new_node(id, parent.depth + 1, parent.start, left_rows);
    right = new_node(id, parent.depth + 1, parent.start + left_rows, parent.rows - left_rows);
    left.total = parent.left;
    right.total = parent.total - parent.left;
    left.key = child_key(parent.key, LEFT_STREAM);
    right.key = child_key(parent.key, RIGHT_STREAM);
    const u64* const groups_by_column = tree.args.columns.groups_by_column;
    left.groups = right.groups = groups_by_column ? parent.groups & groups_by_column[parent.rule.column] : 0;
    set_values(gain_params_of(growth, parent), tree.args.search.monotone_directions[parent.rule.column], left, right);
}

// With more columns, a request needs a whole block to find the best of them.
constexpr u32 MANY_COLUMNS = 8 * WARP;

// `TreeBuilder::accept_split` for the best of a request's columns. A warp calls it, or a block for many columns.
__device__ inline void accept_best_split(const Tree& tree, Growth& growth, u32 request) {
    const Search search = tree.search();
    const u32 id = tree.own(tree.args.workspace.request_nodes)[request], lane = lane_number();
    const NodeStats stats = tree.own(tree.args.workspace.request_stats)[request];
    const double min_gain = growth.min_gain;
    const BestSplit* const by_column = search.best_by_column + (u64)request * search.column_count;
    const auto score_of = [&](u32 column) { return by_column[column].score; };
    const bool has_many = search.column_count > MANY_COLUMNS;
    const u32 column = has_many ? block_argmax(*shared_memory<ByWarp>(), search.column_count, score_of).index
                                : warp_argmax(search.column_count, score_of);
    if (has_many && thread_in_block() >= WARP) return;
    const BestSplit best = by_column[column == NONE ? 0 : column];
    const double gain = column == NONE ? 0.0 : accepted_gain(stats.gain, stats.total, best.score, min_gain);
    Node& node = tree.nodes()[id];
    if (gain == 0.0) {
        if (lane > 0) return;
        tree.release(growth, node.slot);
        node.state = LEAF;
        return;
    }

    SplitRule rule = best.rule;
    if (search.categorical_count > 0 && search.columns[column].is_categorical) {
        // `Rule::categorical`: the bins are sorted, and the one for missing values, which is last, is taken out.
        const u16* const unsorted = best_categories_of(search, request, column);
        u32 missing = 0;
        for (u32 i = lane; i < rule.count_or_last_bin; i += WARP) {
            u32 place = 0;
            for (u32 j = 0; j < rule.count_or_last_bin; ++j) place += unsorted[j] < unsorted[i];
            tree.categories_of(id)[place] = unsorted[i];
            missing += unsorted[i] == search.columns[column].value_bins;
        }
        rule.missing_goes_left = warp_reduce(missing, Plus());
        rule.count_or_last_bin -= rule.missing_goes_left;
    }
    if (lane > 0) return;
    if (!best.has_missing) {
        const u32 left_from = tree.args.default_directions[column];
        rule.missing_goes_left = left_from == TO_HEAVIER_CHILD ? best.left.hessian > (stats.total - best.left).hessian
                                                               : left_from <= rule.count_or_last_bin;
    }
    node.state = OPEN;
    node.gain = gain;
    node.left = best.left;
    node.rule = rule;
    if (tree.args.limits.max_splits == NONE) {
        tree.own(tree.args.workspace.open_nodes)[atomicAdd(&growth.open_count, 1u)] = id;
    }
}
