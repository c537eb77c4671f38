// The emulated GPU. Its parts share this state, and only one host thread uses them at a time.
#pragma once

#include <vector>

#include "calls.h"

namespace emulator {

// Fills fresh memory. As an integer, a float or a double it is huge, and as an address it is invalid.
constexpr u8 POISON = 0x7b;
constexpr u32 MAX_THREADS = 1024, MAX_SHARED_BYTES = 227 << 10, STACK_BYTES = 256 << 10;

struct Launch {
    const Kernel* kernel;
    Index grid, block;
    u32 shared_bytes, resident_blocks;
    std::vector<char> argument;

    u64 blocks() const { return (u64)grid.x * grid.y * grid.z; }
    u32 threads() const { return block.x * block.y * block.z; }
    u32 static_shared_bytes() const { return kernel->image->end - kernel->image->shared; }
};

struct Thread {
    Index index;
    u32 number;
    // The lowest address of its stack, which is null until it starts, and its stack pointer while it waits.
    char *stack, *resume_at;
    // The warp-level call that it waits in. `value` is replaced by the result.
    WarpCall call;
    u32 mask, source;
    u64 value;
    // The time of its last `__syncwarp`.
    u32 synced_at;
    // How often it has polled since it last wrote something.
    u32 polls;
};

// The latest accesses of one kind to a word of shared memory.
struct Access {
    u32 time;
    // A thread's number, or else a warp or the whole block: see `checks.cpp`.
    u16 who;
    // A bit for each byte of the word.
    u8 bytes;
};

enum Kind { READ, WRITE, ATOMIC };

struct Block {
    // Each is a set of lanes.
    struct Warp { u32 live, ready, paused, at_barrier, in_call; };

    Index index;
    Thread threads[MAX_THREADS];
    Warp warps[MAX_THREADS / WARP];
    u32 live_threads, ready_warps;
    // The order of its warps and of their lanes.
    u32 rotation;
    bool is_reversed;
    struct { u32 line, arrived, votes, result; } barrier;
    // The time of its last barrier.
    u32 synced_at;
    // Its shared memory, while another block runs.
    std::vector<char> saved;
    // By word of shared memory, static and then dynamic, and by `Kind`.
    std::vector<Access> accesses;
};

// What is running. `now` advances at each barrier and `__syncwarp`.
inline const Launch* launch;
inline Block* block;
inline Thread* thread;
inline u32 now;

// The value of the environment variable `BOSKAGE_EMULATOR_<name>`.
const char* setting(const char* name, const char* otherwise);

// In threads.cpp.
void run(const Launch& launch);
// Says that the running thread has done something that another block could be waiting for.
void note_progress();

// In checks.cpp.
void set_accessible(const void* start, u64 bytes, bool is_accessible);
// Prints the message, and which thread of which kernel is running, if any, and where.
[[gnu::format(printf, 1, 2)]] void report(const char* format, ...);
#define FAIL(...) (emulator::report(__VA_ARGS__), __builtin_abort())

}  // namespace emulator
