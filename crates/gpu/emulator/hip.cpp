// Stands in for HIP and hipRTC, with the types and numbers of AMD's own headers, by passing each call to the emulator.
// That tests how the host drives HIP. The kernels still take their portable branches, and not those for AMD's GPUs.
//
// If BOSKAGE_EMULATOR_FAULT is set, the GPU is subtly wrong: each `fma` rounds twice.

#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>

#include <cstdlib>
#include <cstring>
#include <string>

// Calls the emulator's function `name` with these arguments.
#define PASS(name, ...)                                        \
    [](auto... arguments) {                                    \
        return ((int (*)(decltype(arguments)...))name)(arguments...); \
    }(__VA_ARGS__)

extern "C" void cuInit(), cuDeviceGetCount(), cuDeviceGet(), cuDeviceGetName(), cuDeviceGetAttribute(), cuCtxSetCurrent(),
    cuCtxSynchronize(), cuMemGetInfo_v2(), cuMemAlloc_v2(), cuMemFree_v2(), cuMemHostAlloc(),
    cuMemHostGetDevicePointer_v2(), cuMemcpyHtoDAsync_v2(), cuMemcpyDtoHAsync_v2(), cuMemsetD8Async(), cuStreamCreate(),
    cuStreamSynchronize(), cuEventCreate(), cuEventRecord(), cuEventSynchronize(), cuEventDestroy_v2(), cuModuleLoadData(),
    cuModuleGetFunction(), cuFuncSetAttribute(), cuLaunchKernel(), cuLaunchCooperativeKernel(), nvrtcVersion(),
    nvrtcCreateProgram(), nvrtcCompileProgram(), nvrtcGetCUBINSize(), nvrtcGetCUBIN(), nvrtcGetProgramLogSize(),
    nvrtcGetProgramLog(), nvrtcDestroyProgram();

#define HIP(name, parameters, ...) \
    hipError_t name parameters { return (hipError_t)PASS(__VA_ARGS__); }
#define HIPRTC(name, parameters, ...) \
    hiprtcResult name parameters { return (hiprtcResult)PASS(__VA_ARGS__); }

namespace {

const bool IS_FAULTY = getenv("BOSKAGE_EMULATOR_FAULT");
constexpr int SHARED_BYTES = 64 << 10;

}  // namespace

extern "C" {

HIP(hipInit, (unsigned flags), cuInit, flags)
HIP(hipGetDeviceCount, (int* count), cuDeviceGetCount, count)
HIP(hipDeviceGet, (hipDevice_t* device, int number), cuDeviceGet, device, number)
HIP(hipDeviceGetName, (char* name, int bytes, hipDevice_t), cuDeviceGetName, name, bytes)
HIP(hipSetDevice, (int), cuCtxSetCurrent, &IS_FAULTY)
HIP(hipDeviceSynchronize, (), cuCtxSynchronize, 0)
HIP(hipMemGetInfo, (size_t* free, size_t* total), cuMemGetInfo_v2, free, total)
HIP(hipMalloc, (void** address, size_t bytes), cuMemAlloc_v2, address, bytes)
HIP(hipFree, (void* address), cuMemFree_v2, address)
HIP(hipHostMalloc, (void** address, size_t bytes, unsigned), cuMemHostAlloc, address, bytes)
HIP(hipHostGetDevicePointer, (void** address, void* on_host, unsigned), cuMemHostGetDevicePointer_v2, address, on_host)
HIP(hipMemcpyHtoDAsync, (void* to, void* from, size_t bytes, hipStream_t on), cuMemcpyHtoDAsync_v2, to, from, bytes, on)
HIP(hipMemcpyDtoHAsync, (void* to, void* from, size_t bytes, hipStream_t on), cuMemcpyDtoHAsync_v2, to, from, bytes, on)
HIP(hipMemsetD8Async, (void* to, unsigned char value, size_t bytes, hipStream_t on), cuMemsetD8Async, to, value, bytes, on)
HIP(hipStreamCreateWithFlags, (hipStream_t* stream, unsigned), cuStreamCreate, stream)
HIP(hipStreamSynchronize, (hipStream_t stream), cuStreamSynchronize, stream)
HIP(hipEventCreateWithFlags, (hipEvent_t* event, unsigned), cuEventCreate, event)
HIP(hipEventRecord, (hipEvent_t event, hipStream_t stream), cuEventRecord, event, stream)
HIP(hipEventSynchronize, (hipEvent_t event), cuEventSynchronize, event)
HIP(hipEventDestroy, (hipEvent_t event), cuEventDestroy_v2, event)
HIP(hipModuleLoadData, (hipModule_t* module, const void* code), cuModuleLoadData, module, code)

#define LAUNCH_PARAMETERS                                                                                             \
    hipFunction_t kernel, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y, unsigned z, \
        unsigned shared_bytes, hipStream_t stream, void** parameters
#define LAUNCH_ARGUMENTS kernel, grid_x, grid_y, grid_z, x, y, z, shared_bytes, stream, parameters
HIP(hipModuleLaunchKernel, (LAUNCH_PARAMETERS, void**), cuLaunchKernel, LAUNCH_ARGUMENTS)
HIP(hipModuleLaunchCooperativeKernel, (LAUNCH_PARAMETERS), cuLaunchCooperativeKernel, LAUNCH_ARGUMENTS)

hipError_t hipRuntimeGetVersion(int* version) { return *version = HIP_VERSION, hipSuccess; }
hipError_t hipGetDevice(int* device) { return *device = 0, hipSuccess; }
const char* hipGetErrorName(hipError_t) { return "hipErrorUnknown"; }

hipError_t hipGetDeviceProperties(hipDeviceProp_t* properties, int) {
    *properties = {};
    // Another name keeps the two GPUs' kernels apart in the cache.
    strcpy(properties->gcnArchName, IS_FAULTY ? "gfx900" : "gfx90a:sramecc+:xnack-");
    return hipSuccess;
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int) {
    switch (attribute) {
        case hipDeviceAttributeMultiprocessorCount: return (hipError_t)PASS(cuDeviceGetAttribute, value, 16);
        case hipDeviceAttributeMaxSharedMemoryPerBlock: return *value = SHARED_BYTES, hipSuccess;
        case hipDeviceAttributeCooperativeLaunch: return *value = 1, hipSuccess;
        case hipDeviceAttributeClockRate: return *value = 1'000'000, hipSuccess;
        default: return hipErrorInvalidValue;
    }
}

// A kernel has all the shared memory without asking.
hipError_t hipModuleGetFunction(hipFunction_t* kernel, hipModule_t module, const char* name) {
    const int status = PASS(cuModuleGetFunction, kernel, module, name);
    return (hipError_t)(status ? status : PASS(cuFuncSetAttribute, *kernel, 8, SHARED_BYTES));
}

HIPRTC(hiprtcVersion, (int* major, int* minor), nvrtcVersion, major, minor)
HIPRTC(hiprtcCompileProgram, (hiprtcProgram program, int, const char**), nvrtcCompileProgram, program)
HIPRTC(hiprtcGetCodeSize, (hiprtcProgram program, size_t* bytes), nvrtcGetCUBINSize, program, bytes)
HIPRTC(hiprtcGetCode, (hiprtcProgram program, char* code), nvrtcGetCUBIN, program, code)
HIPRTC(hiprtcGetProgramLogSize, (hiprtcProgram program, size_t* bytes), nvrtcGetProgramLogSize, program, bytes)
HIPRTC(hiprtcGetProgramLog, (hiprtcProgram program, char* log), nvrtcGetProgramLog, program, log)
HIPRTC(hiprtcDestroyProgram, (hiprtcProgram* program), nvrtcDestroyProgram, program)

hiprtcResult hiprtcCreateProgram(hiprtcProgram* program, const char* source, const char*, int, const char**, const char**) {
    const std::string fault = IS_FAULTY ? "#define fma(a, b, c) ((a) * (b) + (c))\n" : "";
    return (hiprtcResult)PASS(nvrtcCreateProgram, program, (fault + source).c_str());
}
}
