// Grows a round's trees in one launch. See `mod.rs`.

// The team clears the histograms in `slot_at(0)` to `slot_at(count - 1)`.
template <typename SlotAt>
__device__ inline void clear_histograms(const Tree& tree, const Team& team, u32 count, SlotAt slot_at) {
    constexpr u32 PIECE_CELLS = 8 * WARP;
    const u32 cells = tree.args.search.histogram_cells, pieces = (cells + PIECE_CELLS - 1) / PIECE_CELLS;
    // The last warps go first, since they are the least likely to have rows to partition.
    for (u32 piece = team.warps() - 1 - team.warp(); piece < count * pieces; piece += team.warps()) {
        longlong2* const histogram = (longlong2*)tree.histogram(slot_at(piece / pieces));
        const u32 start = piece % pieces * PIECE_CELLS, end = min(start + PIECE_CELLS, cells);
        for (u32 cell = start + lane_number(); cell < end; cell += WARP) histogram[cell] = {0, 0};
    }
}

__device__ inline void partition_rows(const Tree& tree, const Team& team, Growth& growth) {
    const u32 split_count = growth.split_count, chunk_count = growth.chunk_count, clear_count = growth.clear_count;
    // Each warp takes consecutive chunks, so that few warps contend for the cursors of one split.
    const u32 share = (chunk_count + team.warps() - 1) / team.warps(),
              end = min((team.warp() + 1) * share, chunk_count);
    for (u32 chunk = team.warp() * share; chunk < end; ++chunk) {
        NodeSplit* const splits = tree.own(tree.args.workspace.splits);
        NodeSplit& split = item_at(splits, split_count, chunk);
        const Job job = tree.own(tree.args.workspace.jobs)[&split - splits];
        const bool has_rows = split.span.count > 0;
        const u32 left_rows = has_rows ? split_chunk(tree.args.bins, split, chunk - split.span.first_block) : NONE;
        if (lane_number() == 0 && (left_rows != NONE || !has_rows)) finish_split(tree, growth, job, left_rows);
        warp_sync();
    }
    clear_histograms(tree, team, clear_count, [&](u32 i) { return tree.own(tree.args.workspace.slots_to_clear)[i]; });
}

// All the passes of all the builds lie end to end, and each block takes an equal stretch of that. A pass begins
// with `FLUSH_UNITS` that have no rows, which stand for its fixed cost.
__device__ inline void build_histograms(const Tree& tree, const Team& team, u64 builds) {
    const u32 passes = tree.args.passes, build_count = builds >> 32;
    const u64 total = (u64)(u32)builds * passes;
    const u64 share = max((total + team.size - 1) / team.size, (u64)FLUSH_UNITS),
              end = min((team.rank + 1) * share, total);
    u64 position = team.rank * share;
    if (position >= end) return;
    const Build* next = &item_at(tree.own(tree.args.workspace.builds), build_count, position / passes);
    for (; position < end; ++next) {
        const Build build = *next;
        const u32 units = units_of_build(build.span.count);
        const u64 start = (u64)build.span.first_block * passes;
        for (u32 pass = (position - start) / units; pass < passes && position < end; ++pass) {
            const u32 first_unit = position - start - (u64)pass * units,
                      end_unit = min(first_unit + (end - position), (u64)units);
            position += end_unit - first_unit;
            const auto row_at = [&](u32 unit) {
                return min((max(unit, FLUSH_UNITS) - FLUSH_UNITS) * WARP, build.span.count);
            };
            // A pass that overwrites cannot be shared. It goes to the block that has its middle.
            const bool has_middle = first_unit <= units / 2 && units / 2 < end_unit;
            const Positions rows = build.overwrites ? Positions{0, has_middle ? build.span.count : 0}
                                                    : Positions{row_at(first_unit), row_at(end_unit)};
            if (rows.start < rows.end) add_rows(tree.args.bins, build, pass, rows);
        }
    }
}

__device__ inline void scan_columns(const Tree& tree, const Team& team, u32 requests) {
    const Search search = tree.search();
    if (HAS_CATEGORIES) {
        // One column's requests go to different blocks, since columns differ widely in their cost.
        for (u32 item = team.size - 1 - team.rank; item < requests * search.categorical_count; item += team.size) {
            scan_categories(search, item % requests, item / requests, *shared_memory<CategoryRoom>());
        }
        __syncthreads();
    }
    longlong2* const room = shared_memory<longlong2>() + warp_number() * STAGED_BINS;
    for (u32 item = team.warp(); item < requests * search.column_count; item += team.warps()) {
        scan_thresholds(search, item / search.column_count, item % search.column_count, room);
    }
}

// Adds up the clock cycles of each phase, as the first block sees them.
struct Stopwatch {
    u64* const cycles;
    u32 last = clock64();

    __device__ void lap(u32 phase) {
        if (blockIdx.x > 0 || thread_in_block() > 0) return;
        const u32 now = clock64();
        atomicAdd(cycles + phase, (u64)(now - last));
        last = now;
    }
};

__device__ inline void grow_tree(const Tree& tree, Team& team, Stopwatch& stopwatch) {
    Growth& growth = *tree.own(tree.args.workspace.growth);
    clear_histograms(tree, team, 1, [](u32) { return 0u; });
    for (bool is_root = true;; is_root = false) {
        team.sync_after([&] { plan(tree, is_root); });
        stopwatch.lap(PHASE_QUEUE);
        if (!is_root) {
            const bool is_last_batch = growth.is_last_batch;
            partition_rows(tree, team, growth);
            if (!is_last_batch) team.sync();
            stopwatch.lap(PHASE_PARTITIONS);
            if (is_last_batch) return;
        }

        const u32 requests = growth.request_count;
        const u64 builds = growth.builds;
        if (requests == 0) continue;
        if (tree.args.columns.varies_by_node) {
            for (u32 request = team.warps() - 1 - team.warp(); request < requests; request += team.warps()) {
                sample_for_request(tree, request);
            }
        }
        build_histograms(tree, team, builds);
        team.sync();
        stopwatch.lap(is_root ? PHASE_ROOT_HISTOGRAM : PHASE_OTHER_HISTOGRAMS);
        scan_columns(tree, team, requests);
        if (!are_few(tree, requests)) {
            team.sync();
            const bool by_block = tree.args.search.column_count > MANY_COLUMNS;
            for (u32 request = by_block ? team.rank : team.warp(); request < requests;
                 request += by_block ? team.size : team.warps()) {
                accept_best_split(tree, growth, request);
            }
        }
        stopwatch.lap(PHASE_SEARCHES);
    }
}

KERNEL_WITH_BLOCKS(GrowTrees, 1) {
    static_assert(sizeof(TileSums) <= SHARED_BYTES && sizeof(CategoryRoom) <= SHARED_BYTES);
    static_assert(WARPS * STAGED_BINS * sizeof(longlong2) <= SHARED_BYTES);
    const u32 team_index = blockIdx.x % args.teams;
    const u64 offset = team_index * args.workspace_bytes;
    Team team = {*(Barrier*)((u8*)args.workspace.barrier + offset), blockIdx.x / args.teams,
                 (gridDim.x - team_index + args.teams - 1) / args.teams};
    Stopwatch stopwatch = {args.phase_cycles};
    for (u32 index = team_index; index < args.trees.count; index += args.teams) {
        grow_tree({args, index, offset}, team, stopwatch);
    }
}
