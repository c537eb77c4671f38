// Stands in for the CUDA driver, with one GPU.
//
// A stream's work is put off until something waits for it, so a missing wait gives poison or stale values.
// A call that the real driver would refuse ends the process with a message.

#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "device.h"

namespace emulator {
namespace {

// `CUresult`.
enum Status { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_FOUND = 500, NOT_READY = 600 };

const u32 CAPABILITY = atoi(setting("CAPABILITY", "90")), MULTIPROCESSORS = atoi(setting("MULTIPROCESSORS", "3"));
const u32 SHARED_BYTES = CAPABILITY >= 90 ? MAX_SHARED_BYTES : 64 << 10;
constexpr u32 DEFAULT_SHARED_BYTES = 48 << 10, THREADS_PER_MULTIPROCESSOR = 1024, BLOCKS_PER_MULTIPROCESSOR = 16;
constexpr u64 MEMORY_BYTES = 4ULL << 30;
// The alignment of an allocation, and the unused room on each side of it.
constexpr u64 MARGIN = 256;

using Task = std::function<void()>;

struct Stream {
    std::deque<Task> tasks;
    u64 started = 0;
    // `queued` at the last look of `run_forgotten_tasks`.
    u64 overdue = 0;

    u64 queued() const { return started + tasks.size(); }

    void run_until(u64 count) {
        while (started < count) {
            const Task task = std::move(tasks.front());
            tasks.pop_front();
            ++started;
            task();
        }
    }

    void synchronize() { run_until(queued()); }
};

// The point in a stream after `count` tasks.
struct Event {
    std::shared_ptr<Stream> stream = std::make_shared<Stream>();
    u64 count = 0;

    void wait() const { stream->run_until(count); }
};

struct Function {
    const Kernel* kernel;
    u32 max_shared_bytes = DEFAULT_SHARED_BYTES;
};

struct Allocation {
    u64 bytes;
    bool is_on_device;
};

// It is never destroyed, because other threads may still call while the process exits.
struct Driver {
    std::mutex mutex;
    // The null handle is the default stream.
    std::map<Stream*, std::shared_ptr<Stream>> streams = {{nullptr, std::make_shared<Stream>()}};
    std::map<const Kernel*, Function> functions;
    std::map<const char*, Allocation> allocations;
    u64 used_bytes = 0;
}& driver = *new Driver;

thread_local int context_depth;

// Does the work of a call that needs a context, while no other thread is in the driver.
Status in_context(const Task& work, const char* name = __builtin_FUNCTION()) {
    const std::lock_guard lock(driver.mutex);
    if (context_depth == 0) FAIL("%s was called with no current context", name);
    work();
    return SUCCESS;
}

template <typename T>
Status answer(T* result, std::type_identity_t<T> value) {
    *result = value;
    return SUCCESS;
}

const std::shared_ptr<Stream>& stream_of(Stream* handle) {
    if (!driver.streams.contains(handle)) FAIL("%p is not a stream", handle);
    return driver.streams[handle];
}

void synchronize_all() {
    for (auto& [_, stream] : driver.streams) stream->synchronize();
}

// A host thread may wait by watching pinned memory, without any call.
void run_forgotten_tasks() {
    while (true) {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        const std::lock_guard lock(driver.mutex);
        for (auto& [_, stream] : driver.streams) {
            stream->run_until(stream->overdue);
            stream->overdue = stream->queued();
        }
    }
}

// The allocation that holds all these bytes, or null.
const Allocation* allocation_of(const char* start, u64 bytes) {
    auto entry = driver.allocations.upper_bound(start);
    if (entry == driver.allocations.begin()) return nullptr;
    --entry;
    return start + bytes <= entry->first + entry->second.bytes ? &entry->second : nullptr;
}

void check_range(const char* start, u64 bytes) {
    if (!allocation_of(start, bytes)) FAIL("out of bounds: a copy or fill of %llu bytes at %p", bytes, start);
}

Status allocate(char** address, u64 bytes, bool is_on_device) {
    const std::lock_guard lock(driver.mutex);
    if (bytes == 0) return INVALID_VALUE;
    if (is_on_device && bytes > MEMORY_BYTES - driver.used_bytes) return OUT_OF_MEMORY;
    driver.used_bytes += is_on_device ? bytes : 0;
    char* const start = (char*)aligned_alloc(MARGIN, (bytes / MARGIN + 3) * MARGIN) + MARGIN;
    memset(start, POISON, bytes);
    set_accessible(start, bytes, true);
    driver.allocations[start] = {bytes, is_on_device};
    return answer(address, start);
}

void release(char* start) {
    synchronize_all();
    const auto entry = driver.allocations.extract(start);
    if (!entry) FAIL("freeing %p, which is not allocated", start);
    driver.used_bytes -= entry.mapped().is_on_device ? entry.mapped().bytes : 0;
    set_accessible(start, entry.mapped().bytes, false);
    free(start - MARGIN);
}

void queue(Stream* handle, Task task) { stream_of(handle)->tasks.push_back(std::move(task)); }

// Between device memory and pinned memory, in any combination.
void queue_copy(Stream* stream, char* to, const char* from, u64 bytes) {
    queue(stream, [=] {
        check_range(to, bytes);
        check_range(from, bytes);
        memcpy(to, from, bytes);
    });
}

u32 blocks_per_multiprocessor(u32 threads, u32 shared_bytes) {
    return std::min(
        {BLOCKS_PER_MULTIPROCESSOR, THREADS_PER_MULTIPROCESSOR / threads, SHARED_BYTES / std::max(shared_bytes, 1u)});
}

void run_and_trace(const Launch& launch) {
    static const bool IS_TRACED = setting("TRACE", nullptr);
    const auto start = std::chrono::steady_clock::now();
    run(launch);
    const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
    if (IS_TRACED) fprintf(stderr, "%s: %llu blocks, %.2f ms\n", launch.kernel->name, launch.blocks(), time.count());
}

// Every kernel has one parameter.
Launch checked_launch(const Function& function, Index grid, Index block, u32 shared_bytes, char** parameters) {
    const Kernel& kernel = *function.kernel;
    Launch launch = {&kernel, grid, block, shared_bytes, 0, {*parameters, *parameters + kernel.argument_bytes}};
    if (launch.blocks() == 0 || grid.x >> 31 || grid.y >> 16 || grid.z >> 16) {
        FAIL("%s cannot have (%u, %u, %u) blocks", kernel.name, grid.x, grid.y, grid.z);
    }
    if (launch.threads() == 0 || launch.threads() > std::min(kernel.max_threads, MAX_THREADS)) {
        FAIL("%s cannot have %u threads in a block", kernel.name, launch.threads());
    }
    if (shared_bytes > function.max_shared_bytes) {
        FAIL("%s is allowed %u bytes of dynamic shared memory, not %u", kernel.name, function.max_shared_bytes,
             shared_bytes);
    }
    launch.resident_blocks = MULTIPROCESSORS * blocks_per_multiprocessor(launch.threads(), shared_bytes);
    return launch;
}

}  // namespace

extern "C" {

// The device and its context.

Status cuInit(u32) {
    static std::once_flag once;
    std::call_once(once, [] { std::thread(run_forgotten_tasks).detach(); });
    return SUCCESS;
}
Status cuDriverGetVersion(int* version) { return answer(version, 13000); }
Status cuDeviceGetCount(int* count) { return answer(count, 1); }
Status cuDeviceGet(int* device, int number) { return answer(device, number); }
Status cuDeviceGetName(char* name, int bytes) { return snprintf(name, bytes, "an emulated GPU"), SUCCESS; }
Status cuGetErrorName(Status, const char**) { return INVALID_VALUE; }
Status cuDevicePrimaryCtxRetain(void** context) { return answer(context, &driver); }
Status cuDevicePrimaryCtxRelease_v2() { return SUCCESS; }
Status cuCtxGetCurrent(void** context) { return answer(context, context_depth ? &driver : nullptr); }
Status cuCtxSetCurrent(void* context) { return answer(&context_depth, context != nullptr); }
Status cuCtxPushCurrent_v2() { return answer(&context_depth, context_depth + 1); }
Status cuCtxPopCurrent_v2() { return answer(&context_depth, context_depth - 1); }
Status cuCtxSynchronize() { return in_context(synchronize_all); }

Status cuDeviceGetAttribute(u32* value, int attribute) {
    switch (attribute) {
        case /* CLOCK_RATE */ 13: return answer(value, 1'000'000);
        case /* MULTIPROCESSOR_COUNT */ 16: return answer(value, MULTIPROCESSORS);
        case /* L2_CACHE_SIZE */ 38: return answer(value, 4 << 20);
        case /* MAX_THREADS_PER_MULTIPROCESSOR */ 39: return answer(value, THREADS_PER_MULTIPROCESSOR);
        case /* COMPUTE_CAPABILITY_MAJOR */ 75: return answer(value, CAPABILITY / 10);
        case /* COMPUTE_CAPABILITY_MINOR */ 76: return answer(value, CAPABILITY % 10);
        case /* MAX_SHARED_MEMORY_PER_MULTIPROCESSOR */ 81: return answer(value, SHARED_BYTES);
        case /* COOPERATIVE_LAUNCH */ 95: return answer(value, true);
        case /* MAX_SHARED_MEMORY_PER_BLOCK_OPTIN */ 97: return answer(value, SHARED_BYTES);
        case /* MEMORY_POOLS_SUPPORTED */ 115: return answer(value, false);
        default: FAIL("the device attribute %d is not emulated", attribute);
    }
}

// Memory.

Status cuMemAlloc_v2(char** address, u64 bytes) { return allocate(address, bytes, /* is_on_device */ true); }
Status cuMemHostAlloc(char** address, u64 bytes) { return allocate(address, bytes, /* is_on_device */ false); }
Status cuMemHostGetDevicePointer_v2(char** address, char* on_host) { return answer(address, on_host); }

Status cuMemFree_v2(char* address) {
    return in_context([&] { release(address); });
}

Status cuMemGetInfo_v2(u64* free, u64* total) {
    *total = MEMORY_BYTES;
    return in_context([&] { *free = MEMORY_BYTES - driver.used_bytes; });
}

// The only attribute is the device's number.
Status cuPointerGetAttribute(int* number, int, char* address) {
    const std::lock_guard lock(driver.mutex);
    return allocation_of(address, 1) ? answer(number, 0) : INVALID_VALUE;
}

// Pageable memory is read or written before the call returns, and pinned memory when the task runs.
Status cuMemcpyHtoDAsync_v2(char* to, const char* from, u64 bytes, Stream* stream) {
    return in_context([&] {
        if (allocation_of(from, 1)) return queue_copy(stream, to, from, bytes);
        queue(stream, [=, staged = std::string(from, bytes)] {
            check_range(to, bytes);
            staged.copy(to, bytes);
        });
    });
}

Status cuMemcpyDtoHAsync_v2(char* to, const char* from, u64 bytes, Stream* stream) {
    return in_context([&] {
        if (allocation_of(to, 1)) return queue_copy(stream, to, from, bytes);
        stream_of(stream)->synchronize();
        check_range(from, bytes);
        memcpy(to, from, bytes);
    });
}

Status cuMemcpyDtoDAsync_v2(char* to, const char* from, u64 bytes, Stream* stream) {
    return in_context([&] { queue_copy(stream, to, from, bytes); });
}

Status cuMemsetD8Async(char* start, u8 value, u64 bytes, Stream* stream) {
    return in_context([&] {
        queue(stream, [=] {
            check_range(start, bytes);
            memset(start, value, bytes);
        });
    });
}

// Streams and events.

Status cuStreamCreate(Stream** handle) {
    const auto stream = std::make_shared<Stream>();
    *handle = stream.get();
    return in_context([&] { driver.streams[*handle] = stream; });
}

Status cuStreamDestroy_v2(Stream* handle) {
    return in_context([&] {
        stream_of(handle)->synchronize();
        driver.streams.erase(handle);
    });
}

Status cuStreamSynchronize(Stream* handle) {
    return in_context([&] { stream_of(handle)->synchronize(); });
}

Status cuStreamWaitEvent(Stream* handle, Event* event) {
    return in_context([&] { queue(handle, [point = *event] { point.wait(); }); });
}

Status cuEventCreate(Event** event) { return answer(event, new Event); }

Status cuEventDestroy_v2(Event* event) {
    return in_context([&] { delete event; });
}

Status cuEventRecord(Event* event, Stream* handle) {
    return in_context([&] { *event = {stream_of(handle), stream_of(handle)->queued()}; });
}

Status cuEventSynchronize(Event* event) {
    return in_context([&] { event->wait(); });
}

// Asking does not run the work, so it ends only in `run_forgotten_tasks`.
Status cuEventQuery(Event* event) {
    const std::lock_guard lock(driver.mutex);
    return event->stream->started >= event->count ? SUCCESS : NOT_READY;
}

// Kernels.

Status cuModuleLoadData(void** module, const char* path) {
    return in_context([&] {
        *module = dlopen(path, RTLD_NOW);
        if (!*module) FAIL("%s", dlerror());
    });
}

Status cuModuleGetFunction(Function** function, void* module, const char* name) {
    const auto kernel = (const Kernel*)dlsym(module, (std::string("kernel_") + name).c_str());
    if (!kernel) return NOT_FOUND;
    return in_context([&] { *function = &driver.functions.try_emplace(kernel, kernel).first->second; });
}

Status cuFuncSetAttribute(Function* function, int attribute, u32 value) {
    if (attribute != /* MAX_DYNAMIC_SHARED_SIZE_BYTES */ 8) return SUCCESS;
    if (value > SHARED_BYTES) return INVALID_VALUE;
    return in_context([&] { function->max_shared_bytes = value; });
}

Status cuOccupancyMaxActiveBlocksPerMultiprocessor(u32* blocks, Function* function, u32 threads, u64 shared_bytes) {
    return in_context([&] {
        *blocks = shared_bytes > function->max_shared_bytes ? 0 : blocks_per_multiprocessor(threads, shared_bytes);
    });
}

Status cuLaunchKernel(Function* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 x, u32 y, u32 z, u32 shared_bytes,
                      Stream* stream, char** parameters) {
    return in_context([&] {
        const Launch launch = checked_launch(*function, {grid_x, grid_y, grid_z}, {x, y, z}, shared_bytes, parameters);
        queue(stream, [launch] { run_and_trace(launch); });
    });
}

Status cuLaunchCooperativeKernel(Function* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 x, u32 y, u32 z,
                                 u32 shared_bytes, Stream* stream, char** parameters) {
    return in_context([&] {
        const Launch launch = checked_launch(*function, {grid_x, grid_y, grid_z}, {x, y, z}, shared_bytes, parameters);
        if (launch.blocks() > launch.resident_blocks) {
            FAIL("%s has %llu blocks, but only %u can be resident", launch.kernel->name, launch.blocks(),
                 launch.resident_blocks);
        }
        queue(stream, [launch] { run_and_trace(launch); });
    });
}
}

}  // namespace emulator
