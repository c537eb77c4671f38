// Walks ranked trees. `RankedEnsemble` in the model crate defines the nodes, and `tiling.rs` the tiles
// and stages. Shared memory holds a tile's ranks, laid out [slot][row], and then any staged trees.

// Four consecutive rows are a *quad*. Its ranks in one slot fill a word, and so a bank.
constexpr u32 QUAD = 4;
// A thread takes several walks at once, so that their loads overlap.
constexpr u32 ROWS_IN_STEP = IS_STAGED ? STAGED_TILE_ROWS / BLOCK_THREADS : 1;
constexpr u32 TREES_IN_STEP = IS_STAGED ? 1 : 4;
// With more slots for a warp, it reads fewer cache lines of a row-major table, but more of thresholds.
constexpr u32 SLOTS_PER_WARP = IS_STAGED ? 2 : 4;

__device__ inline u32 tile_rows_of(const WalkRankedTrees& args) {
    return IS_STAGED ? STAGED_TILE_ROWS : args.tile_rows;
}

// Rows beyond the table's last repeat it.
__device__ inline void read_quad(const FeatureValues& table, u32 value_slot, u32 first_row, Value (&values)[QUAD]) {
    const FeatureLayout layout = table.layouts[value_slot];
    if (layout.dtype == VALUE_DTYPE && 1u << table.chunk_bits >= QUAD && first_row + QUAD <= table.rows) {
        // With no branch between them, the loads overlap.
        const u64 first = address_of(table, layout, first_row);
        for (u32 i = 0; i < QUAD; ++i) values[i] = *(const Value*)(first + i * layout.row_stride);
        return;
    }
    for (u32 i = 0; i < QUAD; ++i) {
        values[i] = load_as_double(address_of(table, layout, min(first_row + i, table.rows - 1)), layout.dtype);
    }
}

// Returns their ranks as one word.
__device__ inline u32 rank_quad(const Value* thresholds, SlotSearch search, const Value (&values)[QUAD]) {
    u32 at[QUAD];
    for (u32 i = 0; i < QUAD; ++i) at[i] = search.start + 1;
    do {
        for (u32 i = 0; i < QUAD; ++i) at[i] = 2 * at[i] - search.start + (thresholds[at[i]] < values[i]);
    } while (at[0] < search.end);
    u32 word = 0;
    for (u32 i = 0; i < QUAD; ++i) word |= (isnan(values[i]) ? MISSING_RANK : at[i] - search.end) << 8 * i;
    return word;
}

// All the threads fill the tile. Returns whether any value in it is missing.
__device__ inline bool rank_tile(const WalkRankedTrees& args, u32 first_row, u32* tile) {
    constexpr u32 QUADS_PER_WARP = WARP / SLOTS_PER_WARP;
    const u32 quads = tile_rows_of(args) / QUAD;
    const u32 slot_groups = (args.slot_count + SLOTS_PER_WARP - 1) / SLOTS_PER_WARP;
    const u32 quad_groups = (quads + QUADS_PER_WARP - 1) / QUADS_PER_WARP;
    bool has_missing = false;
    for (u32 task = warp_number(); task < slot_groups * quad_groups; task += BLOCK_THREADS / WARP) {
        const u32 slot = task % slot_groups * SLOTS_PER_WARP + lane_number() / QUADS_PER_WARP;
        const u32 quad = task / slot_groups * QUADS_PER_WARP + lane_number() % QUADS_PER_WARP;
        if (slot >= args.slot_count || quad >= quads) continue;
        const SlotSearch search = args.searches[slot];
        Value values[QUAD];
        read_quad(args.values, search.value_slot, first_row + quad * QUAD, values);
        tile[slot * quads + quad] = rank_quad((const Value*)args.thresholds, search, values);
        for (u32 i = 0; i < QUAD; ++i) has_missing |= isnan(values[i]);
    }
    return any_in_block(has_missing, shared_memory<u32>());
}

// All the threads copy the nodes or the values of whole trees, which are aligned and padded for this.
template <typename T>
__device__ inline void copy_trees(T* to, const T* from, u32 count) {
    for (u32 index = threadIdx.x; index < count * sizeof(T) / sizeof(uint4); index += BLOCK_THREADS) {
        ((uint4*)to)[index] = ((const uint4*)from)[index];
    }
}

// A stage, and where its nodes and its values are.
struct StageView {
    Stage stage;
    const u32* nodes;
    const double* values;
};

// Hides where a pointer to shared memory came from. Otherwise the compiler adds its parts at every use.
__device__ inline const u8* in_one_register(const u8* pointer) {
#if __CUDA_ARCH__
    u32 address = __cvta_generic_to_shared(pointer);
    asm("" : "+r"(address));
    pointer = (const u8*)__cvta_shared_to_generic(address);
#endif
    return pointer;
}

// A thread's rows. If the tile has fewer rows than the block has threads, neighbouring lanes form a
// *team* that has one row, and divides the trees.
struct Walker {
    const WalkRankedTrees& args;
    u32 team_size;
    // In the tile. Its other rows follow.
    u32 first_row;
    // Those of `first_row` in slot 0.
    const u8* ranks;
    double sums[ROWS_IN_STEP];

    __device__ Walker(const WalkRankedTrees& args, const u8* tile)
        : args(args), team_size(BLOCK_THREADS * ROWS_IN_STEP / tile_rows_of(args)) {
        // Each lane of a warp has its own quad, and so no bank conflicts, whichever slots they read.
        constexpr u32 WARPS_PER_QUAD = QUAD / ROWS_IN_STEP;
        const u32 warp = warp_number(), quad = warp / WARPS_PER_QUAD * WARP + lane_number();
        first_row = team_size == 1 ? quad * QUAD + warp % WARPS_PER_QUAD * ROWS_IN_STEP : threadIdx.x / team_size;
        ranks = in_one_register(tile + first_row);
    }

    // The index of the next node of one of its rows.
    template <bool HAS_MISSING>
    __device__ u32 step(u32 node, u32 row) const {
        const u32 slot = node >> (8 + args.child_bits + 1);
        const bool missing_goes_left = node & 1 << (8 + args.child_bits);
        u32 rank = (ranks + row)[slot * tile_rows_of(args)];
        if (HAS_MISSING && rank == MISSING_RANK && missing_goes_left) rank = 0;
        return (node + rank) >> 8 & ((1 << args.child_bits) - 1);
    }

    // Finds its rows' leaves in the trees from `first_tree` on. Those beyond the stage give -0, which
    // changes no sum.
    template <bool HAS_MISSING>
    __device__ void walk(const StageView& view, u32 first_tree, double (&leaves)[TREES_IN_STEP][ROWS_IN_STEP]) const {
        const u32* roots[TREES_IN_STEP];
        u32 nodes[TREES_IN_STEP][ROWS_IN_STEP], at[TREES_IN_STEP][ROWS_IN_STEP];
        u32 value_offsets[TREES_IN_STEP], steps = 1;
        for (u32 t = 0; t < TREES_IN_STEP; ++t) {
            const RankedTree tree = args.trees[min(first_tree + t, view.stage.end_tree - 1)];
            roots[t] = view.nodes + (tree.first_node - view.stage.first_node);
            // This may wrap around, until a leaf's index is added.
            value_offsets[t] = tree.first_value - view.stage.first_value - tree.valueless_nodes;
            steps = max(steps, tree.depth);
            for (u32 r = 0; r < ROWS_IN_STEP; ++r) nodes[t][r] = *roots[t];
        }
        while (true) {
            for (u32 t = 0; t < TREES_IN_STEP; ++t) {
                for (u32 r = 0; r < ROWS_IN_STEP; ++r) at[t][r] = step<HAS_MISSING>(nodes[t][r], r);
            }
            if (--steps == 0) break;
            u32 all_bits = 0;
            for (u32 t = 0; t < TREES_IN_STEP; ++t) {
                for (u32 r = 0; r < ROWS_IN_STEP; ++r) {
                    nodes[t][r] = roots[t][at[t][r]];
                    all_bits |= nodes[t][r];
                }
            }
            // Only a leaf has 0 in its lowest byte.
            if ((u8)all_bits == 0) break;
        }
        for (u32 t = 0; t < TREES_IN_STEP; ++t) {
            // Staged trees are taken one at a time, and so never overshoot.
            const bool exists = IS_STAGED || first_tree + t < view.stage.end_tree;
            for (u32 r = 0; r < ROWS_IN_STEP; ++r) {
                leaves[t][r] = exists ? view.values[value_offsets[t] + at[t][r]] : -0.0;
            }
        }
    }

    // Every member of a team adds all the trees, in their order.
    template <bool HAS_MISSING>
    __device__ void add(const StageView& view) {
        const u32 place = threadIdx.x % team_size;
        for (u32 first = view.stage.first_tree; first < view.stage.end_tree; first += team_size * TREES_IN_STEP) {
            double leaves[TREES_IN_STEP][ROWS_IN_STEP];
            walk<HAS_MISSING>(view, first + place * TREES_IN_STEP, leaves);
            for (u32 member = 0; member < team_size; ++member) {
                const u32 lane = lane_number() - place + member;
                for (u32 t = 0; t < TREES_IN_STEP; ++t) {
                    for (u32 r = 0; r < ROWS_IN_STEP; ++r) {
                        sums[r] += team_size == 1 ? leaves[t][r] : from_lane(lane, leaves[t][r]);
                    }
                }
            }
        }
    }
};

// All the threads must call it. If the kernel stages trees, they go to `room`.
__device__ inline StageView view_stage(const WalkRankedTrees& args, Stage stage, u32* room) {
    const StageView in_place{stage, args.nodes + stage.first_node, args.leaf_values + stage.first_value};
    if (!IS_STAGED) return in_place;
    const u32 node_count = stage.end_node - stage.first_node;
    double* const values = (double*)(room + node_count);
    __syncthreads();
    copy_trees(room, in_place.nodes, node_count);
    copy_trees(values, in_place.values, stage.end_value - stage.first_value);
    __syncthreads();
    return {stage, room, values};
}

KERNEL_WITH_THREADS(WalkRankedTrees, BLOCK_THREADS) {
    u32* const tile = shared_memory<u32>();
    u32* const stage_room = tile + args.slot_count * tile_rows_of(args) / QUAD;
    const u32 tile_start = blockIdx.x * tile_rows_of(args);
    const bool has_missing = rank_tile(args, tile_start, tile);

    Walker walker(args, (const u8*)tile);
    const Margins& margins = args.start.margins;
    const u64 first_row = tile_start + walker.first_row;
    u32 stage = 0;
    for (u32 output = 0; output < margins.outputs; ++output) {
        for (u32 r = 0; r < ROWS_IN_STEP; ++r) {
            const u64 row = min(first_row + r, margins.rows - 1);
            walker.sums[r] = starting_margin(margins, args.start.intercepts, args.start.offsets, output, row);
        }
        for (; stage < args.stage_count && args.stages[stage].output == output; ++stage) {
            const StageView view = view_stage(args, args.stages[stage], stage_room);
            if (has_missing) walker.add<true>(view);
            else walker.add<false>(view);
        }
        if (threadIdx.x % walker.team_size != 0) continue;
        for (u32 r = 0; r < ROWS_IN_STEP; ++r) {
            if (first_row + r < margins.rows) margins.values[output * margins.rows + first_row + r] = walker.sums[r];
        }
    }
}
