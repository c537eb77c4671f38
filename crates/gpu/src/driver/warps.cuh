// What the lanes of a warp do together, and the reductions that build on it.
//
// A warp here is a group of `WARP` threads, whatever number the hardware runs in step. AMD's larger GPUs run 64, and so
// two warps at once, each of which sees only its own lanes. Only this file names the hardware's instructions for them.

// A bit for each lane of a warp.
typedef u32 LaneMask;

__device__ inline u32 lane_number() { return thread_in_block() % WARP; }
__device__ inline u32 warp_number() { return thread_in_block() / WARP; }

// All the lanes of a warp must call each of these. In `from_lane_below`, the first lanes, which have none that far below,
// get their own value. `from_flipped_lane` reads the lane whose number differs in those `bits`.
#if __AMDGCN__
__device__ inline void warp_sync() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
__device__ inline LaneMask lanes_where(bool condition) { return (u64)__ballot(condition) >> (__lane_id() / WARP * WARP); }
template <typename T>
__device__ inline T from_lane(u32 lane, T value) { return __shfl(value, lane % WARP, WARP); }
template <typename T>
__device__ inline T from_lane_below(u32 distance, T value) { return __shfl_up(value, distance, WARP); }
template <typename T>
__device__ inline T from_flipped_lane(u32 bits, T value) { return __shfl_xor(value, bits, WARP); }
#else
constexpr LaneMask WHOLE_WARP = 0xffffffff;

__device__ inline void warp_sync() { __syncwarp(); }
__device__ inline LaneMask lanes_where(bool condition) { return __ballot_sync(WHOLE_WARP, condition); }
template <typename T>
__device__ inline T from_lane(u32 lane, T value) { return __shfl_sync(WHOLE_WARP, value, lane); }
template <typename T>
__device__ inline T from_lane_below(u32 distance, T value) { return __shfl_up_sync(WHOLE_WARP, value, distance); }
template <typename T>
__device__ inline T from_flipped_lane(u32 bits, T value) { return __shfl_xor_sync(WHOLE_WARP, value, bits); }
#endif

__device__ inline u32 count_lanes(LaneMask lanes) { return __popc(lanes); }
__device__ inline u32 first_lane(LaneMask lanes) { return __ffs(lanes) - 1; }
__device__ inline LaneMask earlier_lanes() { return ((LaneMask)1 << lane_number()) - 1; }

// Combines the values of a warp's lanes. All of them must call it, and each gets the result.
template <typename T, typename Combine>
__device__ inline T warp_reduce(T value, Combine combine) {
    for (u32 distance = WARP / 2; distance > 0; distance /= 2) {
        value = combine(value, from_flipped_lane(distance, value));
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
