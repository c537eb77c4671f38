// What the searches of both kinds of column share. They must agree, ties and all, with `ColumnSearch`.

constexpr u32 NOBODY = 0xffffffff;

__device__ inline double no_score() { return __longlong_as_double(0xfff0000000000000ULL); }

struct Cell { GradientPair sums; i64 rows; };

__device__ inline Cell operator+(Cell a, Cell b) { return {a.sums + b.sums, a.rows + b.rows}; }
__device__ inline Cell operator-(Cell a, Cell b) { return {a.sums - b.sums, a.rows - b.rows}; }

template <typename Move>
__device__ inline Cell each_part(Cell cell, Move move) {
    return {{move(cell.sums.gradient), move(cell.sums.hessian)}, move(cell.rows)};
}

constexpr u32 STAGED_BINS = 256;

// With a gap after every eight, lanes that each go through eight bins never meet in a bank.
__device__ constexpr u32 staged_place(u32 bin) { return bin + bin / 8; }

// One column at one node, for one of its tree's outputs.
struct Scan {
    const Search& search;
    const SplitRequest& request;
    const u32 id;
    const u32 index = 0;
    // Null, or a copy of the column's cells, by `staged_place`.
    const longlong2* staged = nullptr;
    const Column column = search.columns[id];
    const Output& output = request.outputs[index];

    __device__ Scan of_output(u32 other) const { return {search, request, id, other, staged, column}; }

    __device__ u32 width() const { return IS_VECTOR ? search.width : 1; }

    __device__ bool is_allowed() const { return !request.allowed || request.allowed[id / 32] >> id % 32 & 1; }

    __device__ u64 lot() const { return draw(request.extra_trees_key, id); }

    __device__ u64 place(u32 bin) const { return (u64)index * search.cells + column.first_cell + bin; }

    __device__ Cell cell(u32 bin) const {
        const longlong2 sums = staged ? staged[staged_place(bin)] : ((const longlong2*)request.histogram)[place(bin)];
        return {{sums.x, sums.y}, request.counts ? request.counts[column.first_cell + bin].hessian : 0};
    }

    __device__ Cell missing() const { return column.value_bins < column.bins ? cell(column.value_bins) : Cell{}; }

    __device__ Cell total() const { return {output.total, request.counts ? (i64)request.rows : 0}; }

    // Adds this output's part of a split's score.
    __device__ void add_score(Tally& tally, const GainParams& gain, Cell left, double direction) const {
        const GradientPair right = output.total - left.sums;
        const bool has_rows = !request.counts || min((u64)left.rows, request.rows - left.rows) >= search.min_rows;
        const double score = has_rows ? split_score(gain, left.sums, right, direction) : no_score();
        if (!IS_VECTOR) {
            tally.score = score;
            return;
        }
        tally.score += score * output.score_factor;
        tally.left += (double)left.sums.hessian * output.hessian_factor;
        tally.right += (double)right.hessian * output.hessian_factor;
    }

    __device__ double verdict(const Tally& tally) const {
        return IS_VECTOR && min(tally.left, tally.right) < search.min_mean_hessian ? no_score() : tally.score;
    }
};

__device__ inline Found& result_of(const Scan& scan) {
    return scan.search.found[(u64)blockIdx.y * scan.search.column_count + scan.id];
}

struct Entry { double merit; u32 index; };

// The index with the highest merit, and the lowest among equals; or `NOBODY`. Every thread gets it.
template <typename Merit>
__device__ inline Entry best_of_block(u32 count, Merit merit_of) {
    Entry best = {no_score(), NOBODY};
    for (u32 index = threadIdx.x; index < count; index += THREADS) {
        const double merit = merit_of(index);
        if (merit > best.merit) best = {merit, index};
    }
    const double top = across_block(best.merit, Most());
    return {top, across_block(best.merit == top ? best.index : NOBODY, Least())};
}
