// A *team* is the blocks that grow one tree together.

constexpr u32 WARPS = THREADS / WARP;

// `arrive` counts an arrival, after all that this block has written. Once `await` has seen the count reach
// `target`, this block sees all that was written before those arrivals. The count wraps around.
#if __CUDA_ARCH__
__device__ inline void arrive(Barrier& barrier) {
    asm volatile("red.release.gpu.add.u32 [%0], 1;" : : "l"(&barrier.arrivals) : "memory");
}

__device__ inline void await(Barrier& barrier, u32 target) {
    u32 arrivals;
    do asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(arrivals) : "l"(&barrier.arrivals) : "memory");
    while ((int)(arrivals - target) < 0);
}
#elif __AMDGCN__
__device__ inline void arrive(Barrier& barrier) {
    __hip_atomic_fetch_add(&barrier.arrivals, 1u, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
}

__device__ inline void await(Barrier& barrier, u32 target) {
    while ((int)(__hip_atomic_load(&barrier.arrivals, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) - target) < 0) {
        __builtin_amdgcn_s_sleep(1);
    }
}
#else
__device__ inline void arrive(Barrier& barrier) {
    __threadfence();
    atomicAdd(&barrier.arrivals, 1u);
}

__device__ inline void await(Barrier& barrier, u32 target) {
    while ((int)(*(volatile u32*)&barrier.arrivals - target) < 0) __nanosleep(0);
    __threadfence();
}
#endif

struct Team {
    Barrier& barrier;
    // This block's place in the team, and the number of blocks.
    const u32 rank, size;
    // The count of arrivals at which the last barrier opened.
    u32 passed = barrier.start;

    // Neighbouring warps are in different blocks, so that a little work is spread widely.
    __device__ u32 warp() const { return warp_number() * size + rank; }
    __device__ u32 warps() const { return WARPS * size; }

    // `__syncthreads` for the whole team.
    __device__ void sync() {
        __syncthreads();
        if (size == 1) return;
        passed += size;
        if (thread_in_block() == 0) {
            arrive(barrier);
            await(barrier, passed);
        }
        __syncthreads();
    }

    // The same, but once all have arrived, one block runs `alone` while the others wait. It is always the last,
    // which then has that code in its cache.
    template <typename Work>
    __device__ void sync_after(Work alone) {
        const bool is_chosen = rank == size - 1;
        passed += size;
        __syncthreads();
        if (is_chosen) {
            if (thread_in_block() == 0 && size > 1) await(barrier, passed - 1);
            __syncthreads();
            alone();
            __syncthreads();
        }
        if (thread_in_block() == 0 && size > 1) {
            if (is_chosen) barrier.start = passed;
            arrive(barrier);
            if (!is_chosen) await(barrier, passed);
        }
        __syncthreads();
    }
};

struct PrefixSum { u64 before, total; };

// Sums the values of the threads before this one, and of the whole block. `by_warp` is shared memory.
__device__ inline PrefixSum block_prefix_sum(u64 value, u64 (&by_warp)[WARPS]) {
    u64 inclusive = value;
    for (u32 distance = 1; distance < WARP; distance *= 2) {
        const u64 earlier = from_lane_below(distance, inclusive);
        if (lane_number() >= distance) inclusive += earlier;
    }
    if (lane_number() == WARP - 1) by_warp[warp_number()] = inclusive;
    __syncthreads();
    PrefixSum sum = {inclusive - value, 0};
    for (u32 warp = 0; warp < WARPS; ++warp) {
        if (warp < warp_number()) sum.before += by_warp[warp];
        sum.total += by_warp[warp];
    }
    __syncthreads();
    return sum;
}
