// Gives the leaves of a round's trees their values, and adds those to the margins. See `leaves.rs`.

__device__ inline const u16* categories_of(const Trees& trees, u64 node) {
    return trees.categories + node * trees.max_categories;
}

// `enforce_monotone`, by one thread. It is needed only after damping, which is rare. Parents come before their
// children, and the nodes' own bounds are no longer needed.
__device__ inline void enforce_monotone(Node* nodes, u32 count, double* values, const double* directions) {
    nodes[0].upper = __longlong_as_double(0x7ff0000000000000ULL);
    nodes[0].lower = -nodes[0].upper;
    for (u32 id = 0; id < count; ++id) {
        const Node& node = nodes[id];
        if (node.state != COMMITTED) continue;
        const u32 left = node.left_child, right = left + 1;
        bound_children(node, directions[node.rule.column], values[left], values[right], nodes[left], nodes[right]);
    }
}

// A block for each tree.
KERNEL(FinishLeaves) {
    const u64 first = (u64)blockIdx.x * args.trees.max_nodes;
    Node* const nodes = args.trees.nodes + first;
    double* const values = args.values + first;
    const u32 count = args.trees.node_counts[blockIdx.x];
    const OutputGradients& gradients = args.gradients[blockIdx.x].output;

    bool overshoots = false;
    for (u32 id = threadIdx.x; id < count; id += THREADS) {
        const Node& node = nodes[id];
        values[id] = newton_step(node.value, gradients.gradient_factor, gradients.hessian_factor);
        const bool is_in_tree = id == 0 || nodes[node.parent].state == COMMITTED;
        overshoots |= is_in_tree && args.rule.length_scale > 0.0 && !(fabs(values[id]) <= max_undamped_step(args.rule));
        Branch branch = {};
        if (node.state == COMMITTED) {
            const Column& column = args.bins.columns[node.rule.column];
            const bool is_simple =
                column.store == STORE_BYTES && !column.is_categorical && column.index_in_store <= 0xffff;
            const u8 last_bin = node.rule.count_or_last_bin;
            const bool adds_missing = node.rule.missing_goes_left && column.value_bins < column.bins;
            branch = {node.left_child | (is_simple ? 0 : NOT_SIMPLE), (u16)column.index_in_store, last_bin,
                      adds_missing ? (u8)column.value_bins : last_bin};
        }
        args.branches[first + id] = branch;
    }

    // The host's copy. It is written in whole lines, since it goes over the bus.
    for (u32 i = threadIdx.x; i < count * (sizeof(Node) / sizeof(uint4)); i += THREADS) {
        ((uint4*)(args.nodes_on_host + first))[i] = ((const uint4*)nodes)[i];
    }
    for (u32 i = threadIdx.x; i < count * args.trees.max_categories; i += THREADS) {
        if (nodes[i / args.trees.max_categories].state != COMMITTED) continue;
        args.categories_on_host[first * args.trees.max_categories + i] = categories_of(args.trees, first)[i];
    }

    if (__syncthreads_or(overshoots)) {
        for (u32 id = threadIdx.x; id < count; id += THREADS) values[id] = damped_step(args.rule, values[id]);
        __syncthreads();
        if (args.monotone_directions && threadIdx.x == 0) {
            enforce_monotone(nodes, count, values, args.monotone_directions);
        }
        __syncthreads();
    }
    for (u32 id = threadIdx.x; id < count; id += THREADS) values[id] = final_value(args.rule, values[id]);
}

// A layer for each tree, and a thread for each row.
KERNEL(AddLeavesByBins) {
    const u64 row = thread_number(), first = (u64)blockIdx.y * args.trees.max_nodes;
    if (row >= args.margins.rows) return;
    double& margin = args.margins.values[blockIdx.y * args.margins.rows + row];
    const double before = margin;
    const Branch* const branches = args.branches + first;
    u32 id = 0;
    for (Branch branch = branches[0]; branch.left_child != 0; branch = branches[id]) {
        bool goes_left;
        if (branch.left_child & NOT_SIMPLE) {
            const SplitRule rule = args.trees.nodes[first + id].rule;
            const Column& column = args.bins.columns[rule.column];
            const u32 bin = bin_of_row(args.bins, column, row);
            goes_left = bin == column.value_bins ? rule.missing_goes_left
                        : column.is_categorical
                            ? sorted_contains(categories_of(args.trees, first + id), rule.count_or_last_bin, bin)
                            : bin <= rule.count_or_last_bin;
        } else {
            // A row's tile is read from memory once, however many of its columns the path tests.
            const u32 bin = bin_of_row(byte_column_in_tile(args.bins, branch.index_in_store), row);
            goes_left = bin <= branch.last_bin || bin == branch.other_bin;
        }
        id = (branch.left_child & ~NOT_SIMPLE) + !goes_left;
    }
    margin = before + args.values[first + id];
}

// The same for a table of raw values. A category's code is its bin.
KERNEL(AddLeavesByValues) {
    const u64 row = thread_number(), first = (u64)blockIdx.y * args.trees.max_nodes;
    if (row >= args.margins.rows) return;
    const Node* const nodes = args.trees.nodes + first;
    u32 id = 0;
    while (nodes[id].state == COMMITTED) {
        const SplitRule rule = nodes[id].rule;
        const Column& column = args.columns[rule.column];
        const double value = value_of(args.features, args.slots[rule.column], row);
        const u32 last_bin = rule.count_or_last_bin;
        const bool goes_left =
            isnan(value) ? rule.missing_goes_left
            : column.is_categorical
                ? sorted_contains(categories_of(args.trees, first + id), rule.count_or_last_bin, (u32)value)
                : last_bin + 1 >= column.value_bins || value <= args.edges[column.first_edge + last_bin];
        id = nodes[id].left_child + !goes_left;
    }
    args.margins.values[blockIdx.y * args.margins.rows + row] += args.values[first + id];
}
