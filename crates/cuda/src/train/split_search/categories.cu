// Finds each categorical column's best set of categories, with a layer for each node and a block for each
// column.
//
// It tries each category against the rest. If there are many, it then orders them by gradient / hessian, as
// LightGBM does, and tries the first few from each end of that order. Missing is a category.

// The two lists of one request and categorical column. See `Search::category_lists`.
__device__ inline u16* category_lists_of(const Search& search, u32 request, u32 categorical_index) {
    const u64 pair_index = (u64)request * search.categorical_count + categorical_index;
    return search.category_lists + pair_index * 2 * search.max_categories;
}

__device__ inline BinStats sum_of_bins(const ColumnScan& scan, const u16* bins, u32 count) {
    BinStats sum = {};
    for (u32 i = 0; i < count; ++i) sum = sum + scan.stats(bins[i]);
    return sum;
}

// For extremely randomised trees: one of the occupied bins.
__device__ inline u32 random_category(const ColumnScan& scan) {
    u32 occupied = 0;
    for (u32 bin = threadIdx.x; bin < scan.column.bins; bin += THREADS) occupied += scan.stats(bin).sums.hessian > 0;
    u32 to_skip = scan.extra_trees_draw() % max(block_reduce(occupied, Plus()), 1u);
    u32 bin = 0;
    while (bin + 1 < scan.column.bins && (scan.stats(bin).sums.hessian == 0 || to_skip-- > 0)) ++bin;
    return bin;
}

// In a tree with several outputs, the one that orders the categories: the output in which some category
// differs most from the whole node.
__device__ inline u32 leading_output(const ColumnScan& column_scan) {
    ArgMax best = {no_score(), 0};
    for (u32 output = 0; HAS_VECTOR_LEAVES && output < column_scan.tree_width(); ++output) {
        const ColumnScan scan = column_scan.of_output(output);
        const double node_ratio = (double)scan.output.total.gradient / (double)scan.output.total.hessian;
        const ArgMax top = block_argmax(scan.column.bins, [&](u32 bin) {
            const GradientPair sums = scan.stats(bin).sums;
            const double hessian = sums.hessian, excess = (double)sums.gradient - hessian * node_ratio;
            return hessian > 0 ? excess * excess / (hessian + scan.output.categories.smoothing) * scan.output.score_factor
                               : no_score();
        });
        if (top.value > best.value) best = {top.value, output};
    }
    return best.index;
}

KERNEL(ScanCategories) {
    const Search& search = args.search;
    const NodeRequest request = search.requests[blockIdx.y];
    const ColumnScan scan = {search, request, search.categorical_ids[blockIdx.x]};
    if (!scan.is_allowed()) return;
    const u32 bins = scan.column.bins;
    const bool has_many = scan.column.value_bins > search.max_cat_to_onehot;
    const bool is_random = search.extra_trees;
    u16* best_set = category_lists_of(search, blockIdx.y, blockIdx.x);
    u16* trial_set = best_set + search.max_categories;
    // The score of sending the `count` bins in `set` left. `left` has their sums for the first output.
    const auto score_of = [&](BinStats left, const u16* set, u32 count) {
        PartialScore sum = {};
        for (u32 output = 0; output < scan.tree_width(); ++output) {
            const ColumnScan of_output = scan.of_output(output);
            GainParams gain = of_output.output.gain;
            if (has_many) gain.lambda = of_output.output.categories.lambda;
            of_output.add_score(sum, gain, output == 0 ? left : sum_of_bins(of_output, set, count), 0.0);
        }
        return scan.final_score(sum);
    };

    // One category against the rest.
    const u32 drawn = is_random ? random_category(scan) : NONE;
    const ArgMax single = block_argmax(bins, [&](u32 bin) {
        const u16 set = bin;
        return is_random && bin != drawn ? no_score() : score_of(scan.stats(bin), &set, 1);
    });
    BestSplit best = {single.value, {}, scan.id, 1, 0, scan.missing().sums.hessian > 0};
    if (single.index != NONE) {
        best.left = scan.stats(single.index).sums;
        if (threadIdx.x == 0) best_set[0] = single.index;
    }

    // Only categories with enough hessian are ordered, and a set has at most half of those.
    const ColumnScan leader = scan.of_output(has_many ? leading_output(scan) : 0);
    const auto is_ordered = [&](GradientPair sums) {
        return has_many && sums.hessian > 0 && (double)sums.hessian >= leader.output.categories.min_hessian;
    };
    u32 ordered = 0;
    for (u32 bin = threadIdx.x; bin < bins; bin += THREADS) ordered += is_ordered(leader.stats(bin).sums);
    u32 max_size = min((block_reduce(ordered, Plus()) + 1) / 2, search.max_categories);
    if (is_random && max_size > 0) max_size = 1 + (scan.extra_trees_draw() >> 32) % max_size;

    // The lowest ratios first, and then the highest. Only a few of each are needed, so they are selected one
    // by one instead of sorted.
    for (double sign = 1.0; sign >= -1.0; sign -= 2.0) {
        ArgMax last = {-no_score(), 0};
        BinStats left = {};
        u32 best_size = 0;
        for (u32 size = 1; size <= max_size; ++size) {
            last = block_argmax(bins, [&](u32 bin) {
                const GradientPair sums = leader.stats(bin).sums;
                if (!is_ordered(sums)) return no_score();
                const double key =
                    -(sign * (double)sums.gradient / ((double)sums.hessian + leader.output.categories.smoothing));
                const bool comes_after_last = key < last.value || (key == last.value && bin > last.index);
                return comes_after_last ? key : no_score();
            });
            // Only the first thread keeps the sets and their scores.
            if (threadIdx.x > 0) continue;
            trial_set[size - 1] = last.index;
            left = left + scan.stats(last.index);
            if (is_random && size < max_size) continue;
            const double score = score_of(left, trial_set, size);
            if (score > best.score) {
                best = {score, left.sums, scan.id, size, 0, best.has_missing};
                best_size = size;
            }
        }
        for (u32 i = 0; i < best_size; ++i) best_set[i] = trial_set[i];
    }
    if (threadIdx.x == 0) result_of(scan) = best;
}
