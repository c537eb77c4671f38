// Starts every program: integer names, the macros that declare kernels, memory and searches.
//
// `__CUDA_ARCH__` is defined for NVIDIA's GPUs and `__AMDGCN__` for AMD's. The emulator defines neither.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef double TwoDoubles[2];

// There are no standard headers, and so no `offsetof`.
#if __CUDA_ARCH__
#define OFFSET_OF(Struct, field) ((u64)__INTADDR__(&((Struct*)0)->field))
#else
#define OFFSET_OF __builtin_offsetof
#endif

// No index.
constexpr u32 NONE = 0xffffffff;

// Declares the kernel whose single parameter, `args`, is the struct `Arguments`.
#define KERNEL_WITH_THREADS(Arguments, threads) \
    extern "C" __global__ void __launch_bounds__(threads) run_##Arguments(const Arguments args)
#define KERNEL(Arguments) KERNEL_WITH_THREADS(Arguments, THREADS)
// The same for a kernel that runs so many blocks on each multiprocessor, which share all its registers. In HIP
// the second bound means something else.
#if __AMDGCN__
#define KERNEL_WITH_BLOCKS(Arguments, blocks) KERNEL(Arguments)
#else
#define KERNEL_WITH_BLOCKS(Arguments, blocks) \
    extern "C" __global__ void __launch_bounds__(THREADS, blocks) run_##Arguments(const Arguments args)
#endif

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

// There is only the unsigned addition, which gives the same bits.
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

// `__syncthreads_or` for a kernel with dynamic shared memory. HIP's needs shared memory of its own, and such a kernel
// may have taken it all. So this borrows any `word` of shared memory, and puts it back.
__device__ inline bool any_in_block(bool condition, u32* word) {
#if __CUDA_ARCH__
    return __syncthreads_or(condition);
#else
    u32 borrowed = 0;
    __syncthreads();
    if (thread_in_block() == 0) borrowed = *word, *word = 0;
    __syncthreads();
    if (condition) atomicOr(word, 1u);
    __syncthreads();
    const bool any = *word;
    __syncthreads();
    if (thread_in_block() == 0) *word = borrowed;
    __syncthreads();
    return any;
#endif
}
