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
using Graph = std::vector<Task>;

struct Stream {
    std::deque<Task> tasks;
    u64 started = 0;
    // The graph that takes its tasks, during a capture.
    Graph* capture = nullptr;
    // `queued` at the last look of `run_forgotten_tasks`.
    u64 overdue = 0;

    u64 queued() const { return started + tasks.size(); }

    Status push(Task task) {
        if (capture) capture->push_back(std::move(task));
        else tasks.push_back(std::move(task));
        return SUCCESS;
    }

    Status run_until(u64 count) {
        while (started < count) {
            const Task task = std::move(tasks.front());
            tasks.pop_front();
            ++started;
            task();
        }
        return SUCCESS;
    }

    Status synchronize() {
        if (capture) FAIL("waiting for a stream that is being captured");
        return run_until(queued());
    }

    // Each query runs one task, so that a loop of them ends.
    Status query(u64 count) { return started >= count ? SUCCESS : (run_until(started + 1), NOT_READY); }
};

// The point in a stream after `count` tasks.
struct Event {
    std::shared_ptr<Stream> stream = std::make_shared<Stream>();
    u64 count = 0;
    Graph* capture = nullptr;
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

// Starts each call that needs a context.
std::unique_lock<std::mutex> enter(const char* name = __builtin_FUNCTION()) {
    std::unique_lock lock(driver.mutex);
    if (context_depth == 0) FAIL("%s was called with no current context", name);
    return lock;
}

const std::shared_ptr<Stream>& stream_of(Stream* handle) {
    if (!driver.streams.contains(handle)) FAIL("%p is not a stream", handle);
    return driver.streams[handle];
}

void synchronize_all() {
    for (auto& [_, stream] : driver.streams) stream->run_until(stream->queued());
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

// Kernels may use the memory only once `make_accessible` has run.
Status allocate(char** address, u64 bytes, bool is_on_device) {
    if (bytes == 0) return INVALID_VALUE;
    if (is_on_device && bytes > MEMORY_BYTES - driver.used_bytes) return OUT_OF_MEMORY;
    driver.used_bytes += is_on_device ? bytes : 0;
    *address = (char*)aligned_alloc(MARGIN, (bytes / MARGIN + 3) * MARGIN) + MARGIN;
    memset(*address, POISON, bytes);
    driver.allocations[*address] = {bytes, is_on_device};
    return SUCCESS;
}

Status make_accessible(char* address) { return set_accessible(address, driver.allocations[address].bytes, true), SUCCESS; }

Status release(char* address) {
    const auto entry = driver.allocations.extract(address);
    if (!entry) FAIL("freeing %p, which is not allocated", address);
    driver.used_bytes -= entry.mapped().is_on_device ? entry.mapped().bytes : 0;
    set_accessible(address, entry.mapped().bytes, false);
    free(address - MARGIN);
    return SUCCESS;
}

Status copy(char* to, const char* from, u64 bytes, Stream* stream) {
    return stream_of(stream)->push([=] { check_range(to, bytes), check_range(from, bytes), memcpy(to, from, bytes); });
}

template <typename T>
Status fill(T* start, T value, u64 count, Stream* stream) {
    return stream_of(stream)->push([=] { check_range((char*)start, count * sizeof(T)), std::fill_n(start, count, value); });
}

u32 blocks_per_multiprocessor(u32 threads, u32 shared_bytes) {
    return std::min({BLOCKS_PER_MULTIPROCESSOR, THREADS_PER_MULTIPROCESSOR / threads, SHARED_BYTES / std::max(shared_bytes, 1u)});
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
        FAIL("%s is allowed %u bytes of dynamic shared memory, not %u", kernel.name, function.max_shared_bytes, shared_bytes);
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
Status cuDriverGetVersion(int* version) { return *version = 13000, SUCCESS; }
Status cuDeviceGetCount(int* count) { return *count = 1, SUCCESS; }
Status cuDeviceGet(int* device, int number) { return *device = number, SUCCESS; }
Status cuDevicePrimaryCtxRetain(void** context, int) { return *context = &driver, SUCCESS; }
Status cuCtxPushCurrent_v2(void*) { return ++context_depth, SUCCESS; }
Status cuCtxPopCurrent_v2(void**) { return --context_depth, SUCCESS; }
Status cuCtxSynchronize() { return enter(), synchronize_all(), SUCCESS; }

Status cuDeviceGetAttribute(u32* value, int attribute, int) {
    switch (attribute) {
        case /* MAX_THREADS_PER_BLOCK */ 1: return *value = MAX_THREADS, SUCCESS;
        case /* MAX_SHARED_MEMORY_PER_BLOCK */ 8: return *value = DEFAULT_SHARED_BYTES, SUCCESS;
        case /* WARP_SIZE */ 10: return *value = WARP, SUCCESS;
        case /* CLOCK_RATE */ 13: return *value = 1'000'000, SUCCESS;
        case /* MULTIPROCESSOR_COUNT */ 16: return *value = MULTIPROCESSORS, SUCCESS;
        case /* L2_CACHE_SIZE */ 38: return *value = 4 << 20, SUCCESS;
        case /* MAX_THREADS_PER_MULTIPROCESSOR */ 39: return *value = THREADS_PER_MULTIPROCESSOR, SUCCESS;
        case /* COMPUTE_CAPABILITY_MAJOR */ 75: return *value = CAPABILITY / 10, SUCCESS;
        case /* COMPUTE_CAPABILITY_MINOR */ 76: return *value = CAPABILITY % 10, SUCCESS;
        case /* MAX_SHARED_MEMORY_PER_MULTIPROCESSOR */ 81: return *value = SHARED_BYTES, SUCCESS;
        case /* COOPERATIVE_LAUNCH */ 95: return *value = true, SUCCESS;
        case /* MAX_SHARED_MEMORY_PER_BLOCK_OPTIN */ 97: return *value = SHARED_BYTES, SUCCESS;
        case /* MEMORY_POOLS_SUPPORTED */ 115: return *value = true, SUCCESS;
        default: FAIL("the device attribute %d is not emulated", attribute);
    }
}

// Memory. `enter(), ...` holds the lock until the end of its statement.

Status cuMemGetInfo_v2(u64* free, u64* total) { return enter(), *total = MEMORY_BYTES, *free = *total - driver.used_bytes, SUCCESS; }
Status cuMemAlloc_v2(char** address, u64 bytes) { return enter(), allocate(address, bytes, true) ?: make_accessible(*address); }
Status cuMemHostAlloc(char** address, u64 bytes) { return enter(), allocate(address, bytes, false) ?: make_accessible(*address); }
Status cuMemHostGetDevicePointer_v2(char** address, char* host) { return *address = host, SUCCESS; }
Status cuMemFree_v2(char* address) { return enter(), synchronize_all(), release(address); }
Status cuMemFreeHost(char* address) { return cuMemFree_v2(address); }

Status cuMemAllocAsync(char** address, u64 bytes, Stream* stream) {
    return enter(), allocate(address, bytes, true) ?: stream_of(stream)->push([start = *address] { make_accessible(start); });
}
Status cuMemFreeAsync(char* address, Stream* stream) { return enter(), stream_of(stream)->push([=] { release(address); }); }
Status cuMemAllocFromPoolAsync(char** address, u64 bytes, void*, Stream* stream) { return cuMemAllocAsync(address, bytes, stream); }
Status cuDeviceGetDefaultMemPool(void** pool) { return *pool = &driver, SUCCESS; }
Status cuMemPoolCreate(void** pool) { return *pool = &driver, SUCCESS; }
Status cuMemPoolSetAttribute() { return SUCCESS; }
Status cuMemPoolTrimTo() { return SUCCESS; }

// The only attribute is the device's number.
Status cuPointerGetAttribute(int* number, int, char* address) {
    const std::lock_guard lock(driver.mutex);
    return allocation_of(address, 1) ? (*number = 0, SUCCESS) : INVALID_VALUE;
}

// Pageable memory is read or written before the call returns, and pinned memory when the task runs.
Status cuMemcpyHtoDAsync_v2(char* to, const char* from, u64 bytes, Stream* stream) {
    const auto lock = enter();
    if (allocation_of(from, 1)) return copy(to, from, bytes, stream);
    if (stream_of(stream)->capture) FAIL("capturing a copy from pageable memory");
    return stream_of(stream)->push([=, staged = std::string(from, bytes)] { check_range(to, bytes), staged.copy(to, bytes); });
}
Status cuMemcpyDtoHAsync_v2(char* to, const char* from, u64 bytes, Stream* stream) {
    const auto lock = enter();
    if (allocation_of(to, 1)) return copy(to, from, bytes, stream);
    stream_of(stream)->synchronize();
    return check_range(from, bytes), memcpy(to, from, bytes), SUCCESS;
}
Status cuMemcpyDtoDAsync_v2(char* to, const char* from, u64 bytes, Stream* stream) { return enter(), copy(to, from, bytes, stream); }
Status cuMemcpyAsync(char* to, const char* from, u64 bytes, Stream* stream) { return enter(), copy(to, from, bytes, stream); }
Status cuMemcpyPeerAsync(char* to, void*, const char* from, void*, u64 bytes, Stream* stream) { return enter(), copy(to, from, bytes, stream); }
Status cuMemsetD8Async(u8* start, u8 value, u64 count, Stream* stream) { return enter(), fill(start, value, count, stream); }
Status cuMemsetD32Async(u32* start, u32 value, u64 count, Stream* stream) { return enter(), fill(start, value, count, stream); }

// Streams and events.

Status cuStreamCreate(Stream** handle) {
    const auto stream = std::make_shared<Stream>();
    return enter(), driver.streams[*handle = stream.get()] = stream, SUCCESS;
}
Status cuStreamDestroy_v2(Stream* handle) { return enter(), stream_of(handle)->synchronize(), driver.streams.erase(handle), SUCCESS; }
Status cuStreamSynchronize(Stream* handle) { return enter(), stream_of(handle)->synchronize(); }
Status cuStreamQuery(Stream* handle) { return enter(), stream_of(handle)->query(stream_of(handle)->queued()); }

Status cuEventCreate(Event** event) { return enter(), *event = new Event, SUCCESS; }
Status cuEventDestroy_v2(Event* event) { return enter(), delete event, SUCCESS; }
Status cuEventSynchronize(Event* event) { return enter(), event->stream->run_until(event->count); }
Status cuEventQuery(Event* event) { return enter(), event->stream->query(event->count); }
Status cuEventRecord(Event* event, Stream* handle) {
    const auto lock = enter();
    const auto& stream = stream_of(handle);
    return *event = {stream, stream->queued(), stream->capture}, SUCCESS;
}
Status cuStreamWaitEvent(Stream* handle, Event* event) {
    const auto lock = enter();
    if (event->capture) return stream_of(handle)->capture = event->capture, SUCCESS;
    return stream_of(handle)->push([point = *event] { point.stream->run_until(point.count); });
}

// Graphs, which run their tasks in the order of capture.

Status cuStreamBeginCapture_v2(Stream* handle) { return enter(), stream_of(handle)->capture = new Graph, SUCCESS; }
Status cuStreamEndCapture(Stream* handle, Graph** graph) {
    const auto lock = enter();
    *graph = stream_of(handle)->capture;
    for (auto& [_, stream] : driver.streams) {
        if (stream->capture == *graph) stream->capture = nullptr;
    }
    return SUCCESS;
}
Status cuGraphInstantiateWithFlags(Graph** executable, Graph* graph) { return *executable = new Graph(*graph), SUCCESS; }
Status cuGraphExecUpdate_v2(Graph* executable, Graph* graph) { return *executable = *graph, SUCCESS; }
Status cuGraphDestroy(Graph* graph) { return delete graph, SUCCESS; }
Status cuGraphExecDestroy(Graph* executable) { return delete executable, SUCCESS; }
Status cuGraphLaunch(Graph* executable, Stream* stream) {
    const auto lock = enter();
    for (const Task& task : *executable) stream_of(stream)->push(task);
    return SUCCESS;
}

// Kernels.

Status cuModuleLoadData(void** module, const char* path) {
    const auto lock = enter();
    if (!(*module = dlopen(path, RTLD_NOW))) FAIL("%s", dlerror());
    return SUCCESS;
}
Status cuModuleGetFunction(Function** function, void* module, const char* name) {
    const auto lock = enter();
    const auto kernel = (const Kernel*)dlsym(module, (std::string("kernel_") + name).c_str());
    return kernel ? (*function = &driver.functions.try_emplace(kernel, kernel).first->second, SUCCESS) : NOT_FOUND;
}
Status cuFuncSetAttribute(Function* function, int attribute, u32 value) {
    const auto lock = enter();
    if (attribute != /* MAX_DYNAMIC_SHARED_SIZE_BYTES */ 8) return SUCCESS;
    return value <= SHARED_BYTES ? (function->max_shared_bytes = value, SUCCESS) : INVALID_VALUE;
}
Status cuOccupancyMaxActiveBlocksPerMultiprocessor(u32* blocks, Function* function, u32 threads, u64 shared_bytes) {
    return enter(), *blocks = shared_bytes > function->max_shared_bytes ? 0 : blocks_per_multiprocessor(threads, shared_bytes), SUCCESS;
}

Status cuLaunchKernel(Function* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 x, u32 y, u32 z, u32 shared_bytes,
                      Stream* stream, char** parameters) {
    const auto lock = enter();
    const Launch launch = checked_launch(*function, {grid_x, grid_y, grid_z}, {x, y, z}, shared_bytes, parameters);
    return stream_of(stream)->push([launch] { run_and_trace(launch); });
}
Status cuLaunchCooperativeKernel(Function* function, u32 grid_x, u32 grid_y, u32 grid_z, u32 x, u32 y, u32 z,
                                 u32 shared_bytes, Stream* stream, char** parameters) {
    const auto lock = enter();
    const Launch launch = checked_launch(*function, {grid_x, grid_y, grid_z}, {x, y, z}, shared_bytes, parameters);
    if (launch.blocks() > launch.resident_blocks) {
        FAIL("%s has %llu blocks, but only %u can be resident", launch.kernel->name, launch.blocks(), launch.resident_blocks);
    }
    return stream_of(stream)->push([launch] { run_and_trace(launch); });
}
}

}  // namespace emulator
