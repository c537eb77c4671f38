// Starts every program: integer names, the macros that declare kernels, searches and reductions.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef double TwoDoubles[2];

// NVRTC has no standard headers, and so no `offsetof`.
#define OFFSET_OF(Struct, field) ((u64)__INTADDR__(&((Struct*)0)->field))

// A bit for each lane of a warp.
typedef u32 LaneMask;
// The mask that makes all the lanes of a warp take part in a shuffle or a vote.
constexpr LaneMask WHOLE_WARP = 0xffffffff;

// Declares the kernel whose single parameter, `args`, is the struct `Arguments`.
#define KERNEL_WITH_THREADS(Arguments, threads) \
    extern "C" __global__ void __launch_bounds__(threads) run_##Arguments(const Arguments args)
#define KERNEL(Arguments) KERNEL_WITH_THREADS(Arguments, THREADS)
// The same for a kernel that runs so many blocks on each multiprocessor, which share all its registers.
#define KERNEL_WITH_BLOCKS(Arguments, blocks) \
    extern "C" __global__ void __launch_bounds__(THREADS, blocks) run_##Arguments(const Arguments args)

// These two count the threads of one layer.
__device__ inline u64 thread_number() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline u64 thread_count() { return (u64)gridDim.x * blockDim.x; }
__device__ inline u32 lane_number() { return threadIdx.x % WARP; }

// All the lanes of a warp must call each of these.
__device__ inline void warp_sync() { __syncwarp(); }
__device__ inline LaneMask lanes_where(bool condition) { return __ballot_sync(WHOLE_WARP, condition); }
template <typename T>
__device__ inline T from_lane(u32 lane, T value) { return __shfl_sync(WHOLE_WARP, value, lane); }
// The first lanes, which have none that far below, get their own value.
template <typename T>
__device__ inline T from_lane_below(u32 distance, T value) { return __shfl_up_sync(WHOLE_WARP, value, distance); }

__device__ inline u32 count_lanes(LaneMask lanes) { return __popc(lanes); }
__device__ inline u32 first_lane(LaneMask lanes) { return __ffs(lanes) - 1; }
__device__ inline LaneMask earlier_lanes() { return ((LaneMask)1 << lane_number()) - 1; }

// CUDA has only the unsigned addition, which gives the same bits.
__device__ inline void atomic_add(i64* sum, i64 term) { atomicAdd((u64*)sum, (u64)term); }

// Binary search: the first index in [low, high) for which `is_before` is false, or else `high`.
template <typename Index, typename Predicate>
__device__ inline Index partition_point(Index low, Index high, Predicate is_before) {
    while (low < high) {
        const Index middle = low + (high - low) / 2;
        if (is_before(middle)) low = middle + 1;
        else high = middle;
    }
    return low;
}

template <typename T>
__device__ inline bool sorted_contains(const T* sorted, u32 count, u32 wanted) {
    const u32 index = partition_point(0u, count, [&](u32 i) { return sorted[i] < wanted; });
    return index < count && sorted[index] == wanted;
}

// Combines the values of a warp's lanes. All of them must call it, and each gets the result.
template <typename T, typename Combine>
__device__ inline T warp_reduce(T value, Combine combine) {
    for (u32 distance = WARP / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    }
    return value;
}

// The same for all the `THREADS` of a block.
template <typename T, typename Combine>
__device__ inline T block_reduce(T value, Combine combine) {
    __shared__ T by_warp[THREADS / WARP];
    value = warp_reduce(value, combine);
    if (lane_number() == 0) by_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = by_warp[0];
    for (u32 warp = 1; warp < THREADS / WARP; ++warp) value = combine(value, by_warp[warp]);
    __syncthreads();
    return value;
}

struct Plus { template <typename T> __device__ T operator()(T a, T b) const { return a + b; } };
struct Min { template <typename T> __device__ T operator()(T a, T b) const { return b < a ? b : a; } };
struct Max { template <typename T> __device__ T operator()(T a, T b) const { return a < b ? b : a; } };
