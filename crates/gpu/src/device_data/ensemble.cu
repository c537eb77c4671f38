// Walks trees, with a thread for each row. `FlatNode` in the model crate defines the encoding.

__device__ inline bool goes_right(const Ensemble& ensemble, FlatNode node, double value) {
    if (isnan(value)) return node.slot_and_flags & MISSING_GOES_RIGHT;
    if (node.slot_and_flags & CATEGORY_BITS) return value >= 64 || !(node.test >> (u32)value & 1);
    if (node.slot_and_flags & CATEGORY_LIST) {
        return !sorted_contains(ensemble.category_lists + (u32)node.test, node.test >> 32, (u32)value);
    }
    return value > __longlong_as_double(node.test);
}

// A row's values by the ensemble's slots, read from global memory.
struct RowInPlace {
    const FeatureValues& values;
    const u32* value_slots;
    u32 row;

    __device__ double operator[](u32 slot) const { return value_of(values, value_slots[slot], row); }
};

// The same from a copy in shared memory. The tile is laid out [slot][row], so that the lanes of a warp
// have no bank conflicts, whichever slots they read.
template <typename Value>
struct RowInTile {
    Value* values;

    __device__ RowInTile(const RowInPlace& row, u32 slot_count) {
        extern __shared__ double tile[];
        values = (Value*)tile + threadIdx.x;
        for (u32 slot = 0; slot < slot_count; ++slot) values[slot * TILE_ROWS] = row[slot];
    }

    __device__ double operator[](u32 slot) const { return values[slot * TILE_ROWS]; }
};

// Finds the row's leaf in `N` consecutive trees. They are walked in step, so that their loads overlap.
// A leaf is its own left child, so a tree that has finished stays where it is.
template <u32 N, typename Row>
__device__ inline void find_leaves(const Ensemble& ensemble, u32 first_tree, const Row& row, u32 (&at)[N]) {
    for (u32 i = 0; i < N; ++i) at[i] = ensemble.trees[first_tree + i].root;
    while (true) {
        FlatNode nodes[N];
        bool are_all_leaves = true;
        for (u32 i = 0; i < N; ++i) {
            nodes[i] = ensemble.nodes[at[i]];
            are_all_leaves &= nodes[i].left == at[i];
        }
        if (are_all_leaves) return;
        double values[N];
        for (u32 i = 0; i < N; ++i) values[i] = row[nodes[i].slot_and_flags >> FLAG_BITS];
        for (u32 i = 0; i < N; ++i) at[i] = nodes[i].left + goes_right(ensemble, nodes[i], values[i]);
    }
}

// The value of a linear leaf. It is NaN for a row that lacks one of the leaf's features.
template <typename Row>
__device__ inline double linear_value(const Ensemble& ensemble, u32 leaf, const Row& row) {
    const FlatLinear linear = ensemble.linears[leaf];
    double sum = linear.intercept;
    for (u32 index = linear.first_term; index < linear.first_term + linear.terms; ++index) {
        const FlatTerm term = ensemble.terms[index];
        const double value = row[term.slot];
        const double clamped = value < term.lower ? term.lower : term.upper < value ? term.upper : value;
        sum += term.slope * (clamped - term.centre);
    }
    return sum;
}

// One row's margins, which lie `stride` apart. That of the first output stays in a register until the end.
struct RowMargins {
    double* values;
    u64 stride;
    double first;

    template <u32 N, typename Row>
    __device__ void add_trees(const Ensemble& ensemble, u32 first_tree, const Row& row) {
        u32 leaves[N];
        find_leaves(ensemble, first_tree, row, leaves);
        for (u32 i = 0; i < N; ++i) {
            const FlatTree tree = ensemble.trees[first_tree + i];
            const double* constants = ensemble.leaf_values + tree.first_value + (leaves[i] - tree.root) * tree.width;
            double value = *constants;
            if (ensemble.linears && tree.width == 1) {
                const double linear = linear_value(ensemble, leaves[i], row);
                value = isnan(linear) ? value : linear;
            }
            if (tree.output == 0) first += value;
            else values[tree.output * stride] += value;
#pragma unroll 1
            for (u32 k = 1; k < tree.width; ++k) values[(tree.output + k) * stride] += constants[k];
        }
    }

    // Walks `IN_STEP` trees at a time. One that has finished goes on reading values, so more than one
    // pays only where those are in shared memory.
    template <u32 IN_STEP, typename Row>
    __device__ void add_ensemble(const Ensemble& ensemble, const Row& row) {
        u32 tree = 0;
        for (; IN_STEP > 1 && tree + IN_STEP <= ensemble.tree_count; tree += IN_STEP) {
            add_trees<IN_STEP>(ensemble, tree, row);
        }
        for (; tree < ensemble.tree_count; ++tree) add_trees<1>(ensemble, tree, row);
        *values = first;
    }
};

KERNEL(StartMargins) {
    const Margins& margins = args.margins;
    const u64 row = thread_number();
    if (row >= margins.rows) return;
    for (u32 output = 0; output < margins.outputs; ++output) {
        margins.values[output * margins.rows + row] =
            starting_margin(margins, args.intercepts, args.offsets, output, row);
    }
}

KERNEL(AddTrees) {
    const Ensemble& ensemble = args.ensemble;
    const u64 number = thread_number();
    if (number >= args.margins.rows) return;
    const RowInPlace row{args.values, ensemble.value_slots, (u32)number};
    RowMargins margins{args.margins.values + number, args.margins.rows, args.margins.values[number]};
    if (args.tile_value_bytes == sizeof(float)) {
        margins.add_ensemble<2>(ensemble, RowInTile<float>(row, ensemble.slot_count));
    } else if (args.tile_value_bytes == sizeof(double)) {
        margins.add_ensemble<2>(ensemble, RowInTile<double>(row, ensemble.slot_count));
    } else {
        margins.add_ensemble<1>(ensemble, row);
    }
}

KERNEL(FindLeaves) {
    const Ensemble& ensemble = args.ensemble;
    const u64 number = thread_number();
    if (number >= args.values.rows) return;
    const RowInPlace row{args.values, ensemble.value_slots, (u32)number};
    for (u32 tree = 0; tree < ensemble.tree_count; ++tree) {
        u32 leaf[1];
        find_leaves(ensemble, tree, row, leaf);
        args.out[number * ensemble.tree_count + tree] = leaf[0] - ensemble.trees[tree].root;
    }
}
