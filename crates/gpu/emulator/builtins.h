// CUDA's built-ins in plain C++. Like NVRTC, this includes no standard header.
//
// `__CUDA_ARCH__` is not defined, so kernels take their fallbacks for PTX and for newer GPUs' built-ins.

#include "calls.h"

#define __device__
#define __host__
#define __global__
#define __constant__ const
#define __grid_constant__
#define __restrict__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// One block runs at a time, and the device swaps these variables when it turns to another.
#define __shared__ static

using size_t = unsigned long;
using uint3 = emulator::Index;
constexpr int warpSize = emulator::WARP;
extern "C" const uint3 threadIdx, blockIdx, blockDim, gridDim;

// The linker defines these.
extern "C" __attribute__((visibility("hidden"))) char __ehdr_start[], __bss_start[], _end[];

namespace emulator {

const Image IMAGE = {__ehdr_start, __bss_start, _end};

template <typename Argument>
Argument argument_of(void (*kernel)(Argument));

constexpr u32 max_threads(u32 threads = 1024, u32 min_blocks = 1) { return threads; }

// Keeps a parameter out of template deduction, so that its argument is converted as for an overload.
template <typename T> struct Identity { using Type = T; };
template <typename T> using Same = typename Identity<T>::Type;

template <typename To, typename From>
inline To bit_cast(From from) {
    static_assert(sizeof(To) <= 8 && sizeof(From) <= 8);
    To to = {};
    __builtin_memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
    return to;
}

template <typename T, typename Update>
inline T atomic(T* address, Update update) {
    const u64 before = emulated_atomic_load(address, sizeof(T));
    emulated_atomic_store(address, sizeof(T), before, bit_cast<u64, T>(update(bit_cast<T>(before))));
    return bit_cast<T>(before);
}

inline int lane() { return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % WARP; }

template <typename T>
inline T shuffle(u32 mask, T value, u32 source) {
    return bit_cast<T>(emulated_warp_call(WarpCall::Shuffle, mask, bit_cast<u64>(value), source));
}

}  // namespace emulator

// `compile` adds one of these for each kernel, with its launch bounds.
#define EXPORT_KERNEL(name, ...)                                                                   \
    extern "C" __attribute__((visibility("default"))) const emulator::Kernel kernel_##name = {     \
        #name, &emulator::IMAGE,                                                                   \
        [](const void* argument) __attribute__((no_sanitize_thread)) {                             \
            name(*(const decltype(emulator::argument_of(name))*)argument);                         \
        },                                                                                         \
        sizeof(emulator::argument_of(name)), emulator::max_threads(__VA_ARGS__)};

// Vectors.

#define VECTORS(name, T)                                                  \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                    \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }            \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(char, signed char) VECTORS(uchar, unsigned char) VECTORS(short, short) VECTORS(ushort, unsigned short)
VECTORS(int, int) VECTORS(uint, unsigned) VECTORS(longlong, long long) VECTORS(ulonglong, unsigned long long)
VECTORS(float, float) VECTORS(double, double)
#undef VECTORS

// Barriers and warps.

inline int __syncthreads_count(int predicate, int line = __builtin_LINE()) {
    return emulator::emulated_barrier(line, predicate);
}
inline int __syncthreads_or(int predicate, int line = __builtin_LINE()) { return __syncthreads_count(predicate, line) > 0; }
inline int __syncthreads_and(int predicate, int line = __builtin_LINE()) { return !__syncthreads_or(!predicate, line); }
inline void __syncthreads(int line = __builtin_LINE()) { __syncthreads_count(false, line); }
inline void __syncwarp(unsigned mask = ~0u) { emulated_warp_call(emulator::WarpCall::Sync, mask, 0); }

template <typename T>
inline T __shfl_sync(unsigned mask, T value, int source, int width = warpSize) {
    return emulator::shuffle(mask, value, (emulator::lane() & -width) + (source & (width - 1)));
}
template <typename T>
inline T __shfl_up_sync(unsigned mask, T value, unsigned distance, int width = warpSize) {
    const unsigned lane = emulator::lane();
    return emulator::shuffle(mask, value, lane % width >= distance ? lane - distance : lane);
}
template <typename T>
inline T __shfl_down_sync(unsigned mask, T value, unsigned distance, int width = warpSize) {
    const unsigned lane = emulator::lane();
    return emulator::shuffle(mask, value, lane % width + distance < width ? lane + distance : lane);
}
template <typename T>
inline T __shfl_xor_sync(unsigned mask, T value, int flipped, int width = warpSize) {
    const int lane = emulator::lane();
    return emulator::shuffle(mask, value, (lane ^ flipped) <= (lane | (width - 1)) ? lane ^ flipped : lane);
}

inline unsigned __ballot_sync(unsigned mask, int predicate) {
    return emulated_warp_call(emulator::WarpCall::Ballot, mask, predicate != 0);
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
template <typename T>
inline unsigned __match_any_sync(unsigned mask, T value) {
    return emulated_warp_call(emulator::WarpCall::Match, mask, emulator::bit_cast<emulator::u64>(value));
}
// No lane ever runs in step with another, which CUDA allows.
inline unsigned __activemask() { return 1u << emulator::lane(); }

// Memory. Every write is visible at once, so a fence only hints that the thread may be waiting.

#define ATOMIC(name, after)                                        \
    template <typename T>                                          \
    inline T name(T* address, emulator::Same<T> value) {           \
        return emulator::atomic(address, [=](T old) -> T { return after; }); \
    }
ATOMIC(atomicAdd, old + value) ATOMIC(atomicSub, old - value) ATOMIC(atomicExch, value)
ATOMIC(atomicMin, value < old ? value : old) ATOMIC(atomicMax, value > old ? value : old)
ATOMIC(atomicAnd, old & value) ATOMIC(atomicOr, old | value) ATOMIC(atomicXor, old ^ value)
ATOMIC(atomicInc, old >= value ? 0 : old + 1)
#undef ATOMIC
template <typename T>
inline T atomicCAS(T* address, emulator::Same<T> expected, emulator::Same<T> value) {
    return emulator::atomic(address, [=](T old) { return old == expected ? value : old; });
}

inline void __threadfence() { emulator::emulated_poll(); }
inline void __threadfence_block() { emulator::emulated_poll(); }
inline void __threadfence_system() { emulator::emulated_poll(); }
inline void __nanosleep(unsigned) { emulator::emulated_poll(); }

template <typename T> inline T __ldg(const T* address) { return *address; }
template <typename T> inline T __ldcs(const T* address) { return *address; }
template <typename T> inline T __ldcg(const T* address) { return emulator::emulated_poll(), *address; }
template <typename T> inline T __ldcv(const T* address) { return __ldcg(address); }
template <typename T> inline void __stcs(T* address, emulator::Same<T> value) { *address = value; }
template <typename T> inline void __stcg(T* address, emulator::Same<T> value) { *address = value; }

extern "C" void* memcpy(void*, const void*, size_t);
extern "C" int printf(const char*, ...);
extern "C" long long clock64();
extern "C" [[noreturn]] void __trap();

// Bits.

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; ++bit) reversed = reversed << 1 | (x >> bit & 1);
    return reversed;
}
inline unsigned __umulhi(unsigned a, unsigned b) { return (emulator::u64)a * b >> 32; }
inline emulator::u64 __umul64hi(emulator::u64 a, emulator::u64 b) { return (unsigned __int128)a * b >> 64; }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return ((emulator::u64)high << 32 | low) << shift % 32 >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return ((emulator::u64)high << 32 | low) >> shift % 32;
}
inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
    const emulator::u64 bytes = (emulator::u64)high << 32 | low;
    unsigned picked = 0;
    for (int i = 0; i < 4; ++i) picked |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xff) << 8 * i;
    return picked;
}

#define BIT_CAST(name, From, To) inline To name(From x) { return emulator::bit_cast<To>(x); }
BIT_CAST(__double_as_longlong, double, long long) BIT_CAST(__longlong_as_double, long long, double)
BIT_CAST(__float_as_int, float, int) BIT_CAST(__int_as_float, int, float)
BIT_CAST(__float_as_uint, float, unsigned) BIT_CAST(__uint_as_float, unsigned, float)
BIT_CAST(__double2loint, double, int)
#undef BIT_CAST
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline double __hiloint2double(int high, int low) { return __longlong_as_double((emulator::u64)high << 32 | (unsigned)low); }

// Arithmetic. There are only functions that IEEE 754 defines exactly, since kernels may use no others.

#define FUNCTION(name)                                                                               \
    template <typename... T> inline float name##f(T... x) { return __builtin_##name##f(x...); }      \
    template <typename... T> inline auto name(T... x) {                                              \
        if constexpr ((__is_same(T, float) && ...)) return name##f(x...);                            \
        else return __builtin_##name(x...);                                                          \
    }
FUNCTION(fabs) FUNCTION(sqrt) FUNCTION(fma) FUNCTION(rint) FUNCTION(floor) FUNCTION(ceil) FUNCTION(trunc)
FUNCTION(round) FUNCTION(fmin) FUNCTION(fmax) FUNCTION(copysign) FUNCTION(nextafter) FUNCTION(ldexp)
#undef FUNCTION
template <typename T> inline bool isnan(T x) { return __builtin_isnan(x); }
template <typename T> inline bool isinf(T x) { return __builtin_isinf(x); }
template <typename T> inline bool isfinite(T x) { return __builtin_isfinite(x); }
template <typename T> inline bool signbit(T x) { return __builtin_signbit(x); }
template <typename T> inline T abs(T x) { return x <= 0 ? 0 - x : x; }
inline long long llabs(long long x) { return abs(x); }
// These pass over a NaN.
template <typename A, typename B> inline auto min(A a, B b) -> decltype(a + b) { return b < a || a != a ? b : a; }
template <typename A, typename B> inline auto max(A a, B b) -> decltype(a + b) { return a < b || a != a ? b : a; }

inline float __double2float_rd(double x) { return (float)x > x ? nextafterf(x, -__builtin_inff()) : (float)x; }
inline float __double2float_ru(double x) { return -__double2float_rd(-x); }
