// What every kernel uses: integer names, the structs that other crates define, and small searches
// and reductions. The structs of this crate are printed from their Rust declarations.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;

constexpr u32 WARP = 32;
constexpr u32 WHOLE_WARP = 0xffffffff;

// A kernel's one argument, `p`, is the struct that it is named after.
#define KERNEL_OF(Arguments, threads) \
    extern "C" __global__ void __launch_bounds__(threads) run_##Arguments(const Arguments p)
#define KERNEL(Arguments) KERNEL_OF(Arguments, THREADS)

struct GradientPair { i64 gradient, hessian; };
struct Magnitude { i64 weight, weighted_exponents, max_exponent; };
struct GradientStats { Magnitude gradient, hessian; GradientPair totals; i64 smallest_hessian; };
struct RowCount { u64 rows, copies, max_copies; };
struct alignas(16) FlatNode { u64 test; u32 slot_and_flags, left; };
struct FlatTree { u32 root, output, width, first_value, depth, category_splits; };
struct FlatLinear { double intercept; u32 first_term, terms; };
struct FlatTerm { double slope, centre, lower, upper; u64 slot; };
struct Step {
    double threshold, fraction, constants[2];
    u32 flags, slot, parent, previous, table, sum, first_word, words, first_partner, partners, second_start, branch;
};
struct Point { double gate, weight, lift; };
struct Partner { u32 branch, table, sum; };

__device__ inline GradientPair operator+(GradientPair a, GradientPair b) { return {a.gradient + b.gradient, a.hessian + b.hessian}; }
__device__ inline GradientPair operator-(GradientPair a, GradientPair b) { return {a.gradient - b.gradient, a.hessian - b.hessian}; }

__device__ inline u64 thread_number() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline u64 thread_count() { return (u64)gridDim.x * blockDim.x; }
__device__ inline u32 lane_number() { return threadIdx.x % WARP; }

__device__ inline void add_atomically(i64* sum, i64 term) { atomicAdd((u64*)sum, (u64)term); }

// The first index from `low` up to `high` for which `is_before` is false, or else `high`.
template <typename Index, typename Test>
__device__ inline Index partition_point(Index low, Index high, Test is_before) {
    while (low < high) {
        const Index middle = low + (high - low) / 2;
        if (is_before(middle)) low = middle + 1; else high = middle;
    }
    return low;
}

template <typename T>
__device__ inline bool is_listed(const T* sorted, u32 count, u32 wanted) {
    const u32 at = partition_point(0u, count, [&](u32 i) { return sorted[i] < wanted; });
    return at < count && sorted[at] == wanted;
}

// The item whose span of rows this block works on. Each step of the search waits for memory, so a
// warp tries 32 places at once. All its lanes must call it.
template <typename Item>
__device__ inline Item& item_of_block(Item* items, u32 count) {
    while (count > 1) {
        const u32 apart = (count + WARP - 1) / WARP, at = lane_number() * apart;
        const bool has_begun = at < count && items[at].span.first_block <= blockIdx.x;
        const u32 passed = (__popc(__ballot_sync(WHOLE_WARP, has_begun)) - 1) * apart;
        items += passed, count = min(apart, count - passed);
    }
    return *items;
}

// Every lane gets the result.
template <typename T, typename Combine>
__device__ inline T across_warp(T value, Combine combine) {
    for (u32 apart = WARP / 2; apart > 0; apart /= 2) {
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, apart));
    }
    return value;
}

// Every thread gets the result. All `THREADS` of the block must call it.
template <typename T, typename Combine>
__device__ inline T across_block(T value, Combine combine) {
    __shared__ T by_warp[THREADS / WARP];
    value = across_warp(value, combine);
    if (lane_number() == 0) by_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = by_warp[0];
    for (u32 warp = 1; warp < THREADS / WARP; ++warp) value = combine(value, by_warp[warp]);
    __syncthreads();
    return value;
}

struct Plus { template <typename T> __device__ T operator()(T a, T b) const { return a + b; } };
struct Least { template <typename T> __device__ T operator()(T a, T b) const { return b < a ? b : a; } };
struct Most { template <typename T> __device__ T operator()(T a, T b) const { return a < b ? b : a; } };
