// Checks each access that a kernel makes, and reports faults.
//
// Kernels are compiled for ThreadSanitizer and UndefinedBehaviorSanitizer, and so call the functions at
// the end of this file.

#include <dlfcn.h>
#include <execinfo.h>
#include <sys/mman.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "device.h"

namespace emulator {
namespace {

// For each granule of the address space, how many of its first bytes kernels may use.
constexpr u64 GRANULE = 128, ADDRESSES = 1ULL << 47;
u8* const accessible_bytes =
    (u8*)mmap(nullptr, ADDRESSES / GRANULE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

const bool FINDS_RACES = strcmp(setting("RACES", "fail"), "ignore") != 0;
const char* const KIND_NAMES[] = {"a read", "a write", "an atomic operation"};

// Values of `Access::who`, besides a thread's number: the first of a warp's threads plus this flag for
// several of its lanes, or else several warps.
constexpr u16 LANES = 0x4000, WARPS = 0xffff;

bool is_accessible(u64 address) {
    return address < ADDRESSES && address % GRANULE < accessible_bytes[address / GRANULE];
}
bool is_in_own_warp(u16 who) { return (who & ~LANES) / WARP == thread->number / WARP; }

// Whether nothing orders an earlier access before what the running thread does now.
inline bool is_concurrent(const Access& earlier) {
    if (earlier.time < block->synced_at || earlier.who == thread->number) return false;
    return !is_in_own_warp(earlier.who) || earlier.time >= thread->synced_at;
}

[[gnu::cold, gnu::noinline]] void fail_with_race(Kind kind, Kind earlier, u16 who) {
    const std::string name = who & LANES ? "other threads" : "thread " + std::to_string(who);
    FAIL("race in shared memory: %s, with no barrier since %s by %s", KIND_NAMES[kind], KIND_NAMES[earlier],
         name.c_str());
}

template <Kind KIND>
[[gnu::always_inline]] inline void check_word(u64 word, u8 bytes) {
    Access* const latest = &block->accesses[3 * word];
    const auto check_against = [&](Kind other) {
        if (is_concurrent(latest[other]) && latest[other].bytes & bytes) fail_with_race(KIND, other, latest[other].who);
    };
    check_against(WRITE);
    if (KIND != READ) check_against(READ);
    if (KIND != ATOMIC) check_against(ATOMIC);
    u16 who = thread->number;
    if (is_concurrent(latest[KIND]) && latest[KIND].bytes == bytes)
        who = is_in_own_warp(latest[KIND].who) ? who | LANES : WARPS;
    latest[KIND] = {now, who, bytes};
}

template <Kind KIND>
[[gnu::always_inline]] inline void check_for_races(u64 offset, u64 size) {
    if (!FINDS_RACES) return;
    if ((offset | size) % 4 == 0) {
        for (u64 i = 0; i < size / 4; ++i) check_word<KIND>(offset / 4 + i, 0xf);
    } else {
        for (u64 byte = offset; byte < offset + size; ++byte) check_word<KIND>(byte / 4, 1 << byte % 4);
    }
}

template <Kind KIND>
[[gnu::always_inline]] inline void check(const void* pointer, u64 size) {
    const auto is_within = [&](const char* start, u64 bytes) {
        const u64 offset = (u64)pointer - (u64)start;
        return offset < bytes && offset + size <= bytes;
    };
    if (is_within(thread->stack, STACK_BYTES)) return;
    const Image& image = *launch->kernel->image;
    const char* const address = (const char*)pointer;
    if (is_within(emulated_dynamic_shared, launch->shared_bytes)) {
        check_for_races<KIND>((launch->static_shared_bytes() + 3) / 4 * 4 + (address - emulated_dynamic_shared), size);
    } else if (is_within(image.shared, image.end - image.shared)) {
        check_for_races<KIND>(address - image.shared, size);
    } else if (is_accessible((u64)address) && is_accessible((u64)address + size - 1)) {
        if (KIND == WRITE) note_progress();
    } else if (KIND != READ || !is_within(image.start, image.end - image.start)) {
        const char* const place =
            is_within(emulated_dynamic_shared, MAX_SHARED_BYTES) ? "dynamic shared memory" : "any allocation";
        FAIL("out of bounds: %s of %llu bytes at %p is not in %s", KIND_NAMES[KIND], size, pointer, place);
    }
}

// Prints the lines of the kernel's source that the running thread is in, innermost first.
void print_source_lines() {
    const Image& image = *launch->kernel->image;
    Dl_info library;
    dladdr(image.start, &library);
    std::string command = std::string("addr2line --inlines --exe '") + library.dli_fname + "'";
    void* frames[64];
    for (int i = 0, count = backtrace(frames, std::size(frames)); i < count; ++i) {
        // A frame holds the address after its call.
        char offset[32];
        snprintf(offset, sizeof offset, " %tx", (char*)frames[i] - 1 - image.start);
        if (frames[i] > image.start && frames[i] < image.end) command += offset;
    }
    command += R"( </dev/null | grep -oP '.*\.cu:\d+' | while IFS=: read -r file line; do
        sed -n "$line{/^EXPORT_KERNEL/d; s|^ *|  $file:$line: |p}" "$file"; done >&2)";
    if (system(command.c_str()) != 0) fputs("  (addr2line failed)\n", stderr);
}

}  // namespace

const char* setting(const char* name, const char* otherwise) {
    return getenv((std::string("BOSKAGE_EMULATOR_") + name).c_str()) ?: otherwise;
}

void set_accessible(const void* start, u64 bytes, bool is_accessible) {
    u8* const granules = accessible_bytes + (u64)start / GRANULE;
    const u64 end = (u64)start % GRANULE + bytes;
    memset(granules, is_accessible ? GRANULE : 0, end / GRANULE);
    if (end % GRANULE > 0) granules[end / GRANULE] = is_accessible ? end % GRANULE : 0;
}

void report(const char* format, ...) {
    fflush(stdout);
    va_list arguments;
    va_start(arguments, format);
    fputs("\nGPU emulator: ", stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputs("\n", stderr);
    if (!thread) return;
    fprintf(stderr, "  in %s, thread %u of %u, block (%u, %u) of (%u, %u)\n", launch->kernel->name, thread->number,
            launch->threads(), block->index.x, block->index.y, launch->grid.x, launch->grid.y);
    print_source_lines();
}

u64 emulated_atomic_load(const void* address, u32 bytes) {
    check<ATOMIC>(address, bytes);
    if ((u64)address & (bytes - 1)) FAIL("misaligned address %p", address);
    return bytes == 8 ? *(const u64*)address : bytes == 4 ? *(const u32*)address : *(const u16*)address;
}

void emulated_atomic_store(void* address, u32 bytes, u64 before, u64 after) {
    if (after == before) return emulated_poll();
    if (bytes == 8) *(u64*)address = after;
    else if (bytes == 4) *(u32*)address = after;
    else *(u16*)address = after;
    note_progress();
}

extern "C" {

#define ACCESSES_OF(size)                                                                           \
    void __tsan_read##size(void* address) { check<READ>(address, size); }                           \
    void __tsan_write##size(void* address) { check<WRITE>(address, size); }                         \
    void __tsan_volatile_read##size(void* address) { emulated_poll(), check<READ>(address, size); } \
    void __tsan_volatile_write##size(void* address) { check<WRITE>(address, size); }
ACCESSES_OF(1)
ACCESSES_OF(2) ACCESSES_OF(4) ACCESSES_OF(8) ACCESSES_OF(16) void __tsan_read_range(void* address, size_t size) {
    check<READ>(address, size);
}
void __tsan_write_range(void* address, size_t size) { check<WRITE>(address, size); }
void __tsan_init() {}

void __ubsan_handle_type_mismatch_v1_abort(void*, void* address) { FAIL("misaligned address %p", address); }
void __ubsan_handle_out_of_bounds_abort(void*, long index) { FAIL("out of bounds: index %ld of an array", index); }
void __ubsan_handle_shift_out_of_bounds_abort(void*, long, long bits) {
    FAIL("a shift by %ld bits is undefined", bits);
}
void __ubsan_handle_divrem_overflow_abort() { FAIL("division by zero"); }
long long clock64() { return ++now; }
void __trap() { FAIL("__trap"); }
}

}  // namespace emulator
