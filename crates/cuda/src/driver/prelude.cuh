// Starts every program: integer names, the macros that declare kernels, searches and reductions.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef double TwoDoubles[2];

// NVRTC has no standard headers, and so no `offsetof`.
#define OFFSET_OF(Struct, field) ((u64)__INTADDR__(&((Struct*)0)->field))

// No index.
constexpr u32 NONE = 0xffffffff;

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

// `threadIdx.x`. In a persistent kernel, the compiler would compute at the start all that any phase derives from that,
// and run out of registers. So there it must read the number again each time.
__device__ inline u32 thread_in_block() {
    u32 thread = threadIdx.x;
#if __CUDA_ARCH__
    if (IS_PERSISTENT) asm volatile("mov.u32 %0, %%tid.x;" : "=r"(thread));
#endif
    return thread;
}

__device__ inline u32 lane_number() { return thread_in_block() % WARP; }
__device__ inline u32 warp_number() { return thread_in_block() / WARP; }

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

// The same in global memory. In a kernel that has fences, the compiler would ask for the old value to be sent back.
__device__ inline void add_to_global(i64* sum, i64 term) {
#if __CUDA_ARCH__
    asm volatile("red.global.add.u64 [%0], %1;" : : "l"(__cvta_generic_to_global(sum)), "l"(term));
#else
    atomic_add(sum, term);
#endif
}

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

// The same for all the `THREADS` of a block. `by_warp` is shared memory, with a place for each warp.
template <typename T, typename Combine>
__device__ inline T block_reduce(T value, Combine combine, T* by_warp) {
    value = warp_reduce(value, combine);
    if (lane_number() == 0) by_warp[warp_number()] = value;
    __syncthreads();
    value = by_warp[0];
    for (u32 warp = 1; warp < THREADS / WARP; ++warp) value = combine(value, by_warp[warp]);
    __syncthreads();
    return value;
}

template <typename T, typename Combine>
__device__ inline T block_reduce(T value, Combine combine) {
    __shared__ T by_warp[THREADS / WARP];
    return block_reduce(value, combine, by_warp);
}

struct Plus { template <typename T> __device__ T operator()(T a, T b) const { return a + b; } };
struct Min { template <typename T> __device__ T operator()(T a, T b) const { return b < a ? b : a; } };
struct Max { template <typename T> __device__ T operator()(T a, T b) const { return a < b ? b : a; } };

// Recent GPUs reduce 32-bit integers in one instruction.
#if __CUDA_ARCH__ >= 800
__device__ inline u32 warp_reduce(u32 value, Plus) { return __reduce_add_sync(WHOLE_WARP, value); }
__device__ inline u32 warp_reduce(u32 value, Min) { return __reduce_min_sync(WHOLE_WARP, value); }
__device__ inline u32 warp_reduce(u32 value, Max) { return __reduce_max_sync(WHOLE_WARP, value); }
#endif

// `warp_reduce(key, Max())`, by halves.
__device__ inline u64 highest_in_warp(u64 key) {
    const u32 upper = warp_reduce((u32)(key >> 32), Max());
    return (u64)upper << 32 | warp_reduce(key >> 32 == upper ? (u32)key : 0, Max());
}

// The block's dynamic shared memory.
template <typename T>
__device__ inline T* shared_memory() {
    extern __shared__ __align__(16) int shared_words[];
    return (T*)shared_words;
}

// Tells the compiler where a pointer leads that it has loaded from memory. That makes each access cheaper.
template <typename T>
__device__ inline T* in_global_memory(T* pointer) {
#if __CUDA_ARCH__
    __builtin_assume(__isGlobal(pointer));
#endif
    return pointer;
}
