// Takes rows down trees, a thread for each row.

__device__ inline bool goes_right(const Trees& trees, FlatNode node, double value) {
    if (isnan(value)) return node.slot_and_flags & MISSING_GOES_RIGHT;
    if (node.slot_and_flags & CATEGORY_BITS) return value >= 64 || !(node.test >> (u32)value & 1);
    if (node.slot_and_flags & CATEGORY_LIST) return !is_listed(trees.category_lists + (u32)node.test, node.test >> 32, (u32)value);
    return value > __longlong_as_double(node.test);
}

__device__ inline u32 leaf_of(const Trees& trees, u32 at, const Values& values, u32 row) {
    for (FlatNode node = trees.nodes[at]; node.left != at; node = trees.nodes[at]) {
        at = node.left + goes_right(trees, node, value_of(values, trees.slots[node.slot_and_flags >> FLAG_BITS], row));
    }
    return at;
}

// `Linear::at`. It gives NaN for a row that lacks one of the features.
__device__ inline double linear_at(const Trees& trees, u32 leaf, const Values& values, u32 row) {
    const FlatLinear linear = trees.linears[leaf];
    double sum = linear.intercept;
    for (u32 index = linear.first_term; index < linear.first_term + linear.terms; ++index) {
        const FlatTerm term = trees.terms[index];
        const double value = value_of(values, trees.slots[term.slot], row);
        sum += term.slope * ((value < term.lower ? term.lower : term.upper < value ? term.upper : value) - term.centre);
    }
    return sum;
}

KERNEL(StartMargins) {
    const u64 row = thread_number();
    if (row >= p.margins.rows) return;
    for (u32 output = 0; output < p.margins.outputs; ++output) {
        const double intercept = p.intercepts[output];
        p.margins.all[output * p.margins.rows + row] = p.offsets ? intercept + p.offsets[row * p.margins.outputs + output] : intercept;
    }
}

KERNEL(AddTrees) {
    const u64 row = thread_number();
    if (row >= p.margins.rows) return;
    for (u32 index = 0; index < p.trees.count; ++index) {
        const FlatTree tree = p.trees.trees[index];
        const u32 leaf = leaf_of(p.trees, tree.root, p.values, row);
        const double* constants = p.trees.leaf_values + tree.first_value + (leaf - tree.root) * tree.width;
        double* margins = p.margins.all + tree.output * p.margins.rows + row;
        if (p.trees.linears && tree.width == 1) {
            const double value = linear_at(p.trees, leaf, p.values, row);
            *margins += isnan(value) ? *constants : value;
        } else {
            for (u32 output = 0; output < tree.width; ++output) margins[output * p.margins.rows] += constants[output];
        }
    }
}

KERNEL(FindLeaves) {
    const u64 row = thread_number();
    if (row >= p.values.rows) return;
    for (u32 index = 0; index < p.trees.count; ++index) {
        const u32 root = p.trees.trees[index].root;
        p.out[row * p.trees.count + index] = leaf_of(p.trees, root, p.values, row) - root;
    }
}

KERNEL(GatherRows) {
    const u64 index = thread_number();
    if (index >= p.count) return;
    const u64 address = p.source.address + (i64)p.cells[index] * p.source.row_stride;
    const bool is_long = p.source.dtype == DTYPE_I64 || p.source.dtype == DTYPE_U64;
    p.cells[index] = is_long ? *(const u64*)address : __double_as_longlong(load_as_double(address, p.source.dtype));
}
