// Finds a categorical column's best set of categories, with one block.
//
// It tries each category against the rest. If there are many, it then orders them by gradient / hessian, as
// LightGBM does, and tries the first few from each end of that order. Missing is a category.

constexpr u32 SHORTLIST_LENGTH = 2 * THREADS;
// The most categories that one pass over the bins selects for each end.
constexpr u32 MAX_SELECTED = THREADS / 2;

// For the two ends of the order: the categories that may still be among the first, by a key that is highest there.
struct Shortlists {
    double keys[2][SHORTLIST_LENGTH];
    u16 bins[2][SHORTLIST_LENGTH];
    u32 counts[2];
};

// In shared memory.
struct CategoryRoom { Shortlists shortlists; ByWarp by_warp; };

// The two lists of one request and categorical column. See `Search::category_lists`.
__device__ inline u16* category_lists_of(const Search& search, u32 request, u32 categorical_index) {
    const u64 pair_index = (u64)request * search.categorical_count + categorical_index;
    return search.category_lists + pair_index * 2 * search.max_categories;
}

// The best set of categories that a request found in a categorical column.
__device__ inline const u16* best_categories_of(const Search& search, u32 request, u32 id) {
    const auto is_before = [&](u32 i) { return search.categorical_ids[i] < id; };
    return category_lists_of(search, request, partition_point(0u, search.categorical_count, is_before));
}

__device__ inline BinStats sum_of_bins(const ColumnScan& scan, const u16* bins, u32 count) {
    BinStats sum = {};
#pragma unroll 8
    for (u32 i = 0; i < count; ++i) sum = sum + scan.stats(bins[i]);
    return sum;
}

// For extremely randomised trees: one of the occupied bins.
__device__ inline u32 random_category(const ColumnScan& scan, ByWarp& by_warp) {
    u32 occupied = 0;
    for (u32 bin = thread_in_block(); bin < scan.column.bins; bin += THREADS) {
        occupied += scan.stats(bin).sums.hessian > 0;
    }
    u32 to_skip = scan.extra_trees_draw() % max(block_reduce(occupied, Plus(), by_warp.integers), 1u);
    u32 bin = 0;
    while (bin + 1 < scan.column.bins && (scan.stats(bin).sums.hessian == 0 || to_skip-- > 0)) ++bin;
    return bin;
}

// In a tree with several outputs, the one that orders the categories: the output in which some category
// differs most from the whole node.
__device__ inline u32 leading_output(const ColumnScan& column_scan, ByWarp& by_warp) {
    ArgMax best = {no_score(), 0};
    for (u32 output = 0; HAS_VECTOR_LEAVES && output < column_scan.tree_width(); ++output) {
        const ColumnScan scan = column_scan.of_output(output);
        const double node_ratio = (double)scan.output.total.gradient / (double)scan.output.total.hessian;
        const ArgMax top = block_argmax(by_warp, scan.column.bins, [&](u32 bin) {
            const GradientPair sums = scan.stats(bin).sums;
            const double hessian = sums.hessian, excess = (double)sums.gradient - hessian * node_ratio;
            return hessian > 0
                       ? excess * excess / (hessian + scan.output.categories.smoothing) * scan.output.score_factor
                       : no_score();
        });
        if (top.value > best.value) best = {top.value, output};
    }
    return best.index;
}

// By falling key, and then by rising bin.
__device__ inline bool comes_before(ArgMax a, ArgMax b) {
    return a.value > b.value || (a.value == b.value && a.index < b.index);
}

// Sorts both lists by a bitonic network, and cuts them to the `wanted` length.
__device__ __noinline__ void sort_and_cut(Shortlists& lists, u32 wanted) {
    const u32 counts[2] = {lists.counts[0], lists.counts[1]};
    u32 size = 2;
    while (size < max(counts[0], counts[1])) size *= 2;
#pragma unroll
    for (u32 end = 0; end < 2; ++end) {
        for (u32 i = counts[end] + thread_in_block(); i < size; i += THREADS) {
            lists.keys[end][i] = no_score();
            lists.bins[end][i] = 0;
        }
    }
    __syncthreads();
    if (thread_in_block() < 2) lists.counts[thread_in_block()] = min(lists.counts[thread_in_block()], wanted);
    for (u32 run = 2; run <= size; run *= 2) {
        for (u32 distance = run / 2; distance > 0; distance /= 2) {
            for (u32 comparison = thread_in_block(); comparison < size; comparison += THREADS) {
                const u32 end = comparison >= size / 2, pair = comparison - end * (size / 2);
                const u32 i = 2 * pair - (pair & (distance - 1)), j = i + distance;
                double* const keys = lists.keys[end];
                u16* const bins = lists.bins[end];
                const ArgMax a = {keys[i], bins[i]}, b = {keys[j], bins[j]};
                if (i & run ? comes_before(a, b) : comes_before(b, a)) {
                    keys[i] = b.value, bins[i] = b.index;
                    keys[j] = a.value, bins[j] = a.index;
                }
            }
            __syncthreads();
        }
    }
}

// Only categories with enough hessian are ordered.
__device__ inline bool is_ordered(GradientPair sums, const CategoryPenalties& penalties) {
    return sums.hessian > 0 && (double)sums.hessian >= penalties.min_hessian;
}

// `ColumnSearch::categorical_gain`.
__device__ inline GainParams categorical_gain(const NodeStats& output, bool has_many_categories) {
    GainParams gain = output.gain;
    if (has_many_categories) gain.lambda = output.categories.lambda, gain.min_hessian = output.categories.min_child_hessian;
    return gain;
}

__device__ inline double ratio_of(GradientPair sums, const CategoryPenalties& penalties) {
    return (double)sums.gradient / ((double)sums.hessian + penalties.smoothing);
}

// Calls `visit(bin, sums)` for one bin of each thread at a time, with empty sums beyond the last. Several loads are in
// flight at once.
template <typename Visit>
__device__ inline void for_each_bin(const ColumnScan& scan, Visit visit) {
    constexpr u32 STEPS = 4;
    const auto load = [&](u32 bin) { return bin < scan.column.bins ? scan.sums(bin) : GradientPair{}; };
    GradientPair next[STEPS];
#pragma unroll
    for (u32 step = 0; step < STEPS; ++step) next[step] = load(step * THREADS + thread_in_block());
    for (u32 first = 0; first < scan.column.bins; first += STEPS * THREADS) {
#pragma unroll
        for (u32 step = 0; step < STEPS; ++step) {
            const u32 bin = first + step * THREADS + thread_in_block();
            const GradientPair sums = next[step];
            next[step] = load(bin + STEPS * THREADS);
            if (first + step * THREADS < scan.column.bins) visit(bin, sums);
        }
    }
}

// A key that at least `WARP` categories reach, given the highest of each thread's: the lowest of those that each lane
// has in any warp.
__device__ inline double key_reached_by_all_lanes(double own_highest, double (&room)[SHORTLIST_LENGTH]) {
    room[thread_in_block()] = own_highest;
    __syncthreads();
    double highest = no_score();
    for (u32 thread = lane_number(); thread < THREADS; thread += WARP) highest = max(highest, room[thread]);
    __syncthreads();
    return warp_reduce(highest, Min());
}

// Writes the `count` categories with the lowest ratios to `sets[0]`, in order, and the highest to `sets[1]`. None of
// them has a key below the `floors`.
//
// That needs no sort of them all. Once a shortlist has been sorted and cut, few categories reach its last.
__device__ inline void select_ends(const ColumnScan& scan, Shortlists& lists, u32 count, const double (&floors)[2],
                                   u16* const (&sets)[2]) {
    const CategoryPenalties penalties = scan.output.categories;
    ArgMax last_selected[2] = {{-no_score(), 0}, {-no_score(), 0}};
    for (u32 selected = 0; selected < count; selected += MAX_SELECTED) {
        const u32 wanted = min(count - selected, MAX_SELECTED);
        ArgMax to_beat[2] = {{floors[0], NONE}, {floors[1], NONE}};
        if (thread_in_block() < 2) lists.counts[thread_in_block()] = 0;
        __syncthreads();
        for_each_bin(scan, [&](u32 bin, GradientPair sums) {
            bool must_sort = bin + 1 == scan.column.bins;
            if (is_ordered(sums, penalties)) {
                const double ratio = ratio_of(sums, penalties);
#pragma unroll
                for (u32 end = 0; end < 2; ++end) {
                    const ArgMax category = {end == 0 ? -ratio : ratio, bin};
                    if (!comes_before(category, to_beat[end]) || !comes_before(last_selected[end], category)) continue;
                    const u32 place = atomicAdd(lists.counts + end, 1u);
                    lists.keys[end][place] = category.value;
                    lists.bins[end][place] = bin;
                    must_sort |= place + 1 + THREADS > SHORTLIST_LENGTH;
                }
            }
            if (!any_in_block(must_sort, lists.counts)) return;
            sort_and_cut(lists, wanted);
#pragma unroll
            for (u32 end = 0; end < 2; ++end) {
                if (lists.counts[end] == wanted) {
                    to_beat[end] = {lists.keys[end][wanted - 1], lists.bins[end][wanted - 1]};
                }
            }
            __syncthreads();
        });
#pragma unroll
        for (u32 end = 0; end < 2; ++end) {
            for (u32 i = thread_in_block(); i < wanted; i += THREADS) sets[end][selected + i] = lists.bins[end][i];
            last_selected[end] = {lists.keys[end][wanted - 1], lists.bins[end][wanted - 1]};
        }
        __syncthreads();
    }
}

__device__ inline void scan_categories(const Search& search, u32 request_index, u32 categorical_index,
                                       CategoryRoom& room) {
    const NodeRequest request = search.requests[request_index];
    const ColumnScan scan = {search, request, request_index, search.categorical_ids[categorical_index]};
    // A column that this node may not use is subtracted too, if a later node may need it.
    if (scan.is_allowed() || (request.is_read_later && has_column(search.tree_columns, scan.id))) {
        for (u32 output = 0; output < scan.tree_width(); ++output) {
            subtract_and_stage<THREADS>(scan.of_output(output), nullptr, false);
        }
    }
    __syncthreads();
    if (!scan.is_allowed()) {
        if (thread_in_block() == 0) scan.result() = {no_score(), {}, {scan.id}};
        return;
    }
    const u32 bins = scan.column.bins;
    const bool has_many = scan.column.value_bins > search.max_cat_to_onehot;
    const bool is_random = search.extra_trees;
    const auto score_of = [&](const u16* set, u32 count) {
        PartialScore sum = {};
        for (u32 output = 0; output < scan.tree_width(); ++output) {
            const ColumnScan of_output = scan.of_output(output);
            const GainParams gain = categorical_gain(of_output.output, has_many);
            of_output.add_score(sum, gain, sum_of_bins(of_output, set, count), 0.0);
        }
        return scan.final_score(sum);
    };

    // One category against the rest.
    const ColumnScan leader = scan.of_output(has_many ? leading_output(scan, room.by_warp) : 0);
    const u32 drawn = is_random ? random_category(scan, room.by_warp) : NONE;
    u32 ordered = 0;
    double highest_keys[2] = {no_score(), no_score()};
    ArgMax own = {no_score(), NONE};
    const CategoryPenalties penalties = leader.output.categories;
    const GainParams gain = categorical_gain(scan.output, has_many);
    for_each_bin(leader, [&](u32 bin, GradientPair sums) {
        if (has_many && is_ordered(sums, penalties)) {
            ordered += 1;
            highest_keys[0] = max(highest_keys[0], -ratio_of(sums, penalties));
            highest_keys[1] = max(highest_keys[1], ratio_of(sums, penalties));
        }
        if (sums.hessian == 0 || (is_random && bin != drawn)) return;
        const u16 set = bin;
        PartialScore sum = {};
        if (HAS_VECTOR_LEAVES) sum.score = score_of(&set, 1);
        else scan.add_score(sum, gain, {sums, scan.rows(bin)}, 0.0);
        if (sum.score > own.value) own = {sum.score, bin};
    });
    const ArgMax single = best_of_block(room.by_warp, own);

    // A set has at most half of the ordered categories. Those with the lowest ratios are tried first.
    u32 max_size =
        has_many ? min((block_reduce(ordered, Plus(), room.by_warp.integers) + 1) / 2, search.max_categories) : 0;
    if (is_random && max_size > 0) max_size = 1 + (scan.extra_trees_draw() >> 32) % max_size;
    u16* const lowest = category_lists_of(search, request_index, categorical_index);
    u16* const highest = lowest + search.max_categories;
    double floors[2] = {no_score(), no_score()};
    if (bins > THREADS && max_size <= WARP) {
        floors[0] = key_reached_by_all_lanes(highest_keys[0], room.shortlists.keys[0]);
        floors[1] = key_reached_by_all_lanes(highest_keys[1], room.shortlists.keys[1]);
    }
    select_ends(leader, room.shortlists, max_size, floors, {lowest, highest});
    const ArgMax several = block_argmax(room.by_warp, 2 * max_size, [&](u32 trial) {
        const u32 size = trial % max_size + 1;
        return is_random && size < max_size ? no_score() : score_of(trial < max_size ? lowest : highest, size);
    });

    if (thread_in_block() > 0) return;
    const bool is_several = several.value > single.value;
    const u32 size = is_several ? several.index % max_size + 1 : single.index != NONE;
    if (!is_several) lowest[0] = single.index;
    for (u32 i = 0; is_several && several.index >= max_size && i < size; ++i) lowest[i] = highest[i];
    scan.result() = {is_several ? several.value : single.value,
                     sum_of_bins(scan, lowest, size).sums,
                     {scan.id, size, 0},
                     scan.missing().sums.hessian > 0};
}
