// What the searches of numeric and categorical columns share. `split_score` is traced from Rust.

// Minus infinity: the score of a split that is not allowed.
__device__ inline double no_score() { return __longlong_as_double(0xfff0000000000000ULL); }

// The rows in one or more bins. `rows` is 0 in a search that has no counts.
struct BinStats { GradientPair sums; i64 rows; };

__device__ inline BinStats operator+(BinStats a, BinStats b) { return {a.sums + b.sums, a.rows + b.rows}; }
__device__ inline BinStats operator-(BinStats a, BinStats b) { return {a.sums - b.sums, a.rows - b.rows}; }

// Applies a warp shuffle to each field.
template <typename Shuffle>
__device__ inline BinStats shuffle_fields(BinStats stats, Shuffle shuffle) {
    return {{shuffle(stats.sums.gradient), shuffle(stats.sums.hessian)}, shuffle(stats.rows)};
}

// A numeric column with at most this many bins is *staged*: copied to shared memory before it is scanned.
constexpr u32 STAGED_BINS = 256;

// This order keeps lanes that each read eight consecutive bins in different banks.
__device__ inline u32 staged_index(u32 bin) { return bin ^ (bin / 8 % 8); }

// `set` has a bit for each column, or is null for all of them.
__device__ inline bool has_column(const u32* set, u32 id) { return !set || (set[id / 32] >> (id % 32) & 1); }

// One column at one node, for one output of the tree.
struct ColumnScan {
    const Search& search;
    const NodeRequest& request;
    const u32 request_index;
    const u32 id;
    const u32 output_index = 0;
    // Null, or the column's cells by `staged_index`.
    const longlong2* staged = nullptr;
    const Column column = search.columns[id];
    const NodeStats& output = in_global_memory(request.outputs)[output_index];

    __device__ ColumnScan of_output(u32 other) const {
        return {search, request, request_index, id, other, staged, column};
    }

    __device__ u32 tree_width() const { return HAS_VECTOR_LEAVES ? search.tree_width : 1; }

    __device__ bool is_allowed() const { return has_column(request.allowed_columns, id); }

    // Where the column's best split goes.
    __device__ BestSplit& result() const {
        return search.best_by_column[(u64)request_index * search.column_count + id];
    }

    // The random number from which extremely randomised trees choose this column's split.
    __device__ u64 extra_trees_draw() const { return random_draw(request.extra_trees_key, id); }

    // The index of a bin in `request.histograms`.
    __device__ u64 cell(u32 bin) const { return (u64)output_index * search.histogram_cells + column.first_cell + bin; }

    __device__ GradientPair sums(u32 bin) const {
        const longlong2 pair = staged ? staged[staged_index(bin)] : ((const longlong2*)request.histograms)[cell(bin)];
        return {pair.x, pair.y};
    }

    __device__ i64 rows(u32 bin) const { return request.counts ? request.counts[column.first_cell + bin].hessian : 0; }

    __device__ BinStats stats(u32 bin) const { return {sums(bin), rows(bin)}; }

    __device__ BinStats missing() const {
        return column.value_bins < column.bins ? stats(column.value_bins) : BinStats{};
    }

    __device__ BinStats total() const { return {output.total, request.counts ? (i64)request.rows : 0}; }

    // Adds this output's part of the score of the split that sends `left` left.
    __device__ void add_score(PartialScore& sum, const GainParams& gain, BinStats left, double direction) const {
        const GradientPair right = output.total - left.sums;
        const bool has_rows = !request.counts || min((u64)left.rows, request.rows - left.rows) >= search.min_rows;
        const double score = has_rows ? split_score(gain, left.sums, right, direction) : no_score();
        if (!HAS_VECTOR_LEAVES) {
            sum.score = score;
            return;
        }
        sum.score += score * output.score_factor;
        sum.left_hessian += (double)left.sums.hessian * output.hessian_factor;
        sum.right_hessian += (double)right.hessian * output.hessian_factor;
    }

    // The score once every output has been added.
    __device__ double final_score(const PartialScore& sum) const {
        const bool is_too_light =
            HAS_VECTOR_LEAVES && min(sum.left_hessian, sum.right_hessian) < search.min_mean_hessian;
        return is_too_light ? no_score() : sum.score;
    }
};

// Whether this lane of the warp has the highest `score`, which is never NaN. Its bits sort as it does if those of
// negative numbers are flipped, and adding 0 turns -0 into 0.
__device__ inline bool has_highest_score(double score) {
    const i64 bits = __double_as_longlong(score + 0.0);
    const u64 key = bits ^ (bits >> 63 | 1ULL << 63);
    return key == highest_in_warp(key);
}

struct ArgMax { double value; u32 index; };

// The first index with the highest value among those that a thread takes, or `NONE` if all have `no_score()`.
template <typename ValueOf>
__device__ inline ArgMax thread_argmax(u32 first, u32 count, u32 stride, ValueOf value_of) {
    ArgMax best = {no_score(), NONE};
    for (u32 index = first; index < count; index += stride) {
        const double value = value_of(index);
        if (value > best.value) best = {value, index};
    }
    return best;
}

// The same index among all those below `count`. All the lanes of a warp must call it, and each gets the result.
template <typename ValueOf>
__device__ inline u32 warp_argmax(u32 count, ValueOf value_of) {
    const ArgMax own = thread_argmax(lane_number(), count, WARP, value_of);
    return warp_reduce(has_highest_score(own.value) ? own.index : NONE, Min());
}

// Shared memory for the reductions of a block.
struct ByWarp { double values[THREADS / WARP]; u32 integers[THREADS / WARP]; };

// The best of what each thread of a block has found. All of them must call it, and each gets the result.
__device__ inline ArgMax best_of_block(ByWarp& by_warp, ArgMax own) {
    const double highest = block_reduce(own.value, Max(), by_warp.values);
    return {highest, block_reduce(own.value == highest ? own.index : NONE, Min(), by_warp.integers)};
}

template <typename ValueOf>
__device__ inline ArgMax block_argmax(ByWarp& by_warp, u32 count, ValueOf value_of) {
    return best_of_block(by_warp, thread_argmax(thread_in_block(), count, THREADS, value_of));
}

// Histogram subtraction for one column and output, if the node has a sibling, by so many threads. The result
// goes to `staged` if it `is_staged`, and to global memory only if something will read it there.
template <u32 THREAD_COUNT>
__device__ inline void subtract_and_stage(const ColumnScan& scan, longlong2* staged, bool is_staged) {
    constexpr u32 STEPS = STAGED_BINS / WARP;
    const NodeRequest& request = scan.request;
    longlong2* const cells = (longlong2*)in_global_memory(request.histograms) + scan.cell(0);
    const longlong2* const sibling = request.sibling ? (const longlong2*)request.sibling + scan.cell(0) : nullptr;
    const bool must_store = sibling && (!is_staged || request.is_read_later);
    const u32 bins = sibling || is_staged ? scan.column.bins : 0;
    for (u32 first = thread_in_block() % THREAD_COUNT; first < bins; first += STEPS * THREAD_COUNT) {
        // All the loads come first, so that they are in flight at once.
        longlong2 wholes[STEPS], parts[STEPS];
#pragma unroll
        for (u32 step = 0; step < STEPS; ++step) {
            const u32 bin = first + step * THREAD_COUNT;
            wholes[step] = bin < bins ? cells[bin] : longlong2{0, 0};
            parts[step] = bin < bins && sibling ? in_global_memory(sibling)[bin] : longlong2{0, 0};
        }
#pragma unroll
        for (u32 step = 0; step < STEPS; ++step) {
            const u32 bin = first + step * THREAD_COUNT;
            const longlong2 difference = {wholes[step].x - parts[step].x, wholes[step].y - parts[step].y};
            if (bin < bins && must_store) cells[bin] = difference;
            if (bin < bins && is_staged) staged[staged_index(bin)] = difference;
        }
    }
}
