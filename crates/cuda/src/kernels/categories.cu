// Finds each categorical column's best list of levels: a block for each column, and a layer for each query.

__device__ inline u16* lists_of(const Search& search, u32 request, u32 categorical) {
    return search.lists + ((u64)request * search.categorical_count + categorical) * 2 * search.max_listed;
}

__device__ inline Cell sum_of(const Scan& scan, const u16* listed, u32 count) {
    Cell sum = {};
    for (u32 i = 0; i < count; ++i) sum = sum + scan.cell(listed[i]);
    return sum;
}

// The occupied bin that the column's lot picks.
__device__ inline u32 drawn_level(const Scan& scan) {
    u32 occupied = 0;
    for (u32 bin = threadIdx.x; bin < scan.column.bins; bin += THREADS) occupied += scan.cell(bin).sums.hessian > 0;
    u32 to_pass = scan.lot() % max(across_block(occupied, Plus()), 1u), bin = 0;
    while (bin + 1 < scan.column.bins && (scan.cell(bin).sums.hessian == 0 || to_pass-- > 0)) ++bin;
    return bin;
}

__device__ inline u32 leading_output(const Scan& first) {
    Entry best = {no_score(), 0};
    for (u32 index = 0; IS_VECTOR && index < first.width(); ++index) {
        const Scan scan = first.of_output(index);
        const double ratio = (double)scan.output.total.gradient / (double)scan.output.total.hessian;
        const Entry top = best_of_block(scan.column.bins, [&](u32 bin) {
            const GradientPair sums = scan.cell(bin).sums;
            const double hessian = sums.hessian, excess = (double)sums.gradient - hessian * ratio;
            return hessian > 0 ? excess * excess / (hessian + scan.output.category_smoothing) * scan.output.score_factor : no_score();
        });
        if (top.merit > best.merit) best = {top.merit, index};
    }
    return best.index;
}

KERNEL(ScanCategories) {
    const SplitRequest request = p.search.requests[blockIdx.y];
    const Scan first = {p.search, request, p.search.categorical[blockIdx.x]};
    if (!first.is_allowed()) return;
    const u32 bins = first.column.bins;
    const bool has_many = first.column.value_bins > p.search.max_cat_to_onehot, extra_trees = p.search.extra_trees;
    u16* winners = lists_of(p.search, blockIdx.y, blockIdx.x);
    u16* trial = winners + p.search.max_listed;
    // `left` has the first output's sums over the `count` levels that are `listed`.
    const auto score_of = [&](Cell left, const u16* listed, u32 count) {
        Tally tally = {};
        for (u32 index = 0; index < first.width(); ++index) {
            const Scan scan = first.of_output(index);
            GainParams gain = scan.output.gain;
            if (has_many) gain.lambda = scan.output.category_lambda;
            scan.add_score(tally, gain, index == 0 ? left : sum_of(scan, listed, count), 0.0);
        }
        return first.verdict(tally);
    };

    const u32 drawn = extra_trees ? drawn_level(first) : NOBODY;
    const Entry alone = best_of_block(bins, [&](u32 bin) {
        const u16 level = bin;
        return extra_trees && bin != drawn ? no_score() : score_of(first.cell(bin), &level, 1);
    });
    Found best = {alone.merit, {}, first.id, 1, 0, first.missing().sums.hessian > 0};
    if (alone.index != NOBODY) {
        best.left = first.cell(alone.index).sums;
        if (threadIdx.x == 0) winners[0] = alone.index;
    }

    const Scan lead = first.of_output(has_many ? leading_output(first) : 0);
    const auto takes_part = [&](GradientPair sums) { return has_many && sums.hessian > 0 && (double)sums.hessian >= lead.output.category_min_hessian; };
    u32 ranked = 0;
    for (u32 bin = threadIdx.x; bin < bins; bin += THREADS) ranked += takes_part(lead.cell(bin).sums);
    u32 length = min((across_block(ranked, Plus()) + 1) / 2, p.search.max_listed);
    if (extra_trees && length > 0) length = 1 + (first.lot() >> 32) % length;

    // Only the first few of each order are needed, so they are selected one by one.
    for (double sign = 1.0; sign >= -1.0; sign -= 2.0) {
        Entry last = {-no_score(), 0};
        Cell left = {};
        u32 winning = 0;
        for (u32 listed = 1; listed <= length; ++listed) {
            last = best_of_block(bins, [&](u32 bin) {
                const GradientPair sums = lead.cell(bin).sums;
                if (!takes_part(sums)) return no_score();
                const double merit = -(sign * (double)sums.gradient / ((double)sums.hessian + lead.output.category_smoothing));
                return merit < last.merit || (merit == last.merit && bin > last.index) ? merit : no_score();
            });
            // The first thread alone keeps the lists, and so the score.
            if (threadIdx.x > 0) continue;
            trial[listed - 1] = last.index;
            left = left + first.cell(last.index);
            if (extra_trees && listed < length) continue;
            const double score = score_of(left, trial, listed);
            if (score > best.score) best = {score, left.sums, first.id, winning = listed, 0, best.has_missing};
        }
        for (u32 i = 0; i < winning; ++i) winners[i] = trial[i];
    }
    if (threadIdx.x == 0) result_of(first) = best;
}
