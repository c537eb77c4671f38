// What a compiled program and the emulated device know of each other.
#pragma once

namespace emulator {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 WARP = 32;

struct Index { u32 x, y, z; };

// A program's addresses. Its only writable variables are the `__shared__` ones, and they come last.
struct Image { char *start, *shared, *end; };

// A program exports one for each of its kernels.
struct Kernel {
    const char* name;
    const Image* image;
    void (*run)(const void* argument);
    u32 argument_bytes, max_threads;
};

enum class WarpCall { Sync, Shuffle, Ballot, Match };

extern "C" {
extern char emulated_dynamic_shared[];

// `__syncthreads` on this line of the source. Returns how many threads gave a true `predicate`.
u32 emulated_barrier(u32 line, bool predicate);
// Waits for the lanes of `mask`, and returns this lane's result. Only a shuffle has a `source` lane.
u64 emulated_warp_call(WarpCall call, u32 mask, u64 value, u32 source = 0);
// The two halves of an atomic operation. No other thread runs between them.
u64 emulated_atomic_load(const void* address, u32 bytes);
void emulated_atomic_store(void* address, u32 bytes, u64 before, u64 after);
// Says that this thread may be spinning until another one writes something.
void emulated_poll();
}

}  // namespace emulator
