// What the searches of numeric and categorical columns share. `split_score` is traced from Rust.

// No index.
constexpr u32 NONE = 0xffffffff;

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

// A gap after every eight bins keeps lanes that each read eight consecutive bins in different banks.
__device__ constexpr u32 staged_index(u32 bin) { return bin + bin / 8; }

// One column at one node, for one output of the tree.
struct ColumnScan {
    const Search& search;
    const NodeRequest& request;
    const u32 id;
    const u32 output_index = 0;
    // Null, or the column's cells by `staged_index`.
    const longlong2* staged = nullptr;
    const Column column = search.columns[id];
    const NodeStats& output = request.outputs[output_index];

    __device__ ColumnScan of_output(u32 other) const { return {search, request, id, other, staged, column}; }

    __device__ u32 tree_width() const { return HAS_VECTOR_LEAVES ? search.tree_width : 1; }

    __device__ bool is_allowed() const {
        return !request.allowed_columns || ((request.allowed_columns[id / 32] >> (id % 32)) & 1);
    }

    // The random number from which extremely randomised trees choose this column's split.
    __device__ u64 extra_trees_draw() const { return random_draw(request.extra_trees_key, id); }

    // The index of a bin in `request.histograms`.
    __device__ u64 cell(u32 bin) const { return (u64)output_index * search.histogram_cells + column.first_cell + bin; }

    __device__ BinStats stats(u32 bin) const {
        const longlong2 sums = staged ? staged[staged_index(bin)] : ((const longlong2*)request.histograms)[cell(bin)];
        return {{sums.x, sums.y}, request.counts ? request.counts[column.first_cell + bin].hessian : 0};
    }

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
        const bool is_too_light = HAS_VECTOR_LEAVES && min(sum.left_hessian, sum.right_hessian) < search.min_mean_hessian;
        return is_too_light ? no_score() : sum.score;
    }
};

// Where the column's best split goes, in a launch with a layer for each request.
__device__ inline BestSplit& result_of(const ColumnScan& scan) {
    return scan.search.best_by_column[(u64)blockIdx.y * scan.search.column_count + scan.id];
}

struct ArgMax { double value; u32 index; };

// The first index below `count` with the highest value, or `NONE` if all have `no_score()`. All the threads
// of a block must call it, and each gets the result.
template <typename ValueOf>
__device__ inline ArgMax block_argmax(u32 count, ValueOf value_of) {
    ArgMax best = {no_score(), NONE};
    for (u32 index = threadIdx.x; index < count; index += THREADS) {
        const double value = value_of(index);
        if (value > best.value) best = {value, index};
    }
    const double highest = block_reduce(best.value, Max());
    return {highest, block_reduce(best.value == highest ? best.index : NONE, Min())};
}
