"""The emulator runs what CUDA allows, and finds planted faults. Run these under scripts/emulate-gpu."""

import ctypes
import multiprocessing
import re
import signal
from ctypes import byref, c_size_t, c_void_p

import pytest

CUDA, NVRTC = ctypes.CDLL("libcuda.so"), ctypes.CDLL("libnvrtc.so.13")
POISON = 0x7B7B7B7B
WORDS = 64

GRID_BARRIER = """
    __shared__ unsigned own;
    if (t == 0) own = blockIdx.x, atomicAdd(out, 1);
    while (t == 0 && *(volatile unsigned*)out < gridDim.x) {}
    __syncthreads();
    if (t == 1) out[1 + own] = *out;
"""


def call(function, *arguments):
    assert function(*arguments) == 0


def create(function, *arguments):
    handle = c_void_p()
    call(function, byref(handle), *arguments)
    return handle


class Kernel:
    """A kernel with this body, and the pinned words `out` that it works on. `t` is the thread's number."""

    def __init__(self, body):
        source = f"""extern "C" __global__ void __launch_bounds__(64) run_Test(unsigned* out) {{
            const unsigned t = threadIdx.x; {body}
        }}"""
        program, image = create(NVRTC.nvrtcCreateProgram, source.encode()), ctypes.create_string_buffer(4096)
        call(NVRTC.nvrtcCompileProgram, program, 0, None)
        call(NVRTC.nvrtcGetCUBIN, program, image)
        call(CUDA.cuCtxPushCurrent_v2, None)
        self.function = create(CUDA.cuModuleGetFunction, create(CUDA.cuModuleLoadData, image), b"run_Test")
        self.address = create(CUDA.cuMemHostAlloc, c_size_t(4 * WORDS), 0)
        self.out = (ctypes.c_uint * WORDS).from_address(self.address.value)
        self.out[0] = 0

    def launch(self, blocks=1, stream=None, function=CUDA.cuLaunchKernel):
        parameters = byref(ctypes.pointer(self.address))
        call(function, self.function, blocks, 1, 1, WORDS, 1, 1, 4 * WORDS, stream, parameters, None)

    def run(self, blocks=1, function=CUDA.cuLaunchKernel):
        self.launch(blocks, function=function)
        call(CUDA.cuCtxSynchronize)
        return list(self.out)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("__shfl_sync(~0u, t, 3, 8)", lambda t: t // 8 * 8 + 3),
        ("__shfl_up_sync(~0u, t, 2)", lambda t: t if t % 32 < 2 else t - 2),
        ("__shfl_down_sync(~0u, t, 2, 16)", lambda t: t if t % 16 >= 14 else t + 2),
        ("__shfl_sync(0x55555555 << t % 2, t, 0)", lambda t: POISON if t % 2 else t // 32 * 32),
        ("__match_any_sync(~0u, t / 4)", lambda t: 15 << t % 32 // 4 * 4),
        ("__syncthreads_count(t % 4 == 0)", lambda t: 16),
        ("t < 40 ? __ballot_sync(~0u, true) : 0", lambda t: 2**32 - 1 if t < 32 else 255 * (t < 40)),
    ],
)
def test_collective_calls_give_what_cuda_documents(value, expected):
    assert Kernel(f"out[t] = {value};").run() == [expected(t) for t in range(WORDS)]


def test_fresh_shared_memory_is_poisoned():
    kernel = Kernel("extern __shared__ unsigned fresh[]; out[t] = fresh[t]; fresh[t] = 0;")
    assert kernel.run(blocks=2) == [POISON] * WORDS


def test_resident_blocks_pass_a_grid_barrier_and_keep_their_shared_memory():
    assert Kernel(GRID_BARRIER).run(40, CUDA.cuLaunchCooperativeKernel)[:41] == [40] * 41


def test_work_runs_only_when_it_is_waited_for():
    """No call has started the thread that runs forgotten work, since none is `cuInit`."""
    kernel = Kernel("atomicAdd(out, 1);")
    first, second = create(CUDA.cuStreamCreate, 1), create(CUDA.cuStreamCreate, 1)
    event = create(CUDA.cuEventCreate, 0)
    kernel.launch(stream=first)
    call(CUDA.cuEventRecord, event, first)
    kernel.launch(stream=first)
    call(CUDA.cuStreamSynchronize, second)
    assert kernel.out[0] == 0
    call(CUDA.cuStreamWaitEvent, second, event, 0)
    call(CUDA.cuStreamSynchronize, second)
    assert kernel.out[0] == WORDS
    call(CUDA.cuStreamSynchronize, first)


@pytest.mark.parametrize(
    ("body", "report"),
    [
        ("out[t + 1] = 0;", "out of bounds: a write"),
        ("out[t] = out[(int)t - 1];", "out of bounds: a read"),
        ("extern __shared__ int s[]; s[t + 1] = 0;", "not in dynamic shared memory"),
        ("__shared__ int s[63]; s[t] = 0;", "index 63"),
        ("*(uint4*)(out + 2) = {};", "misaligned"),
        ("out[t] = 1 << t;", "a shift by"),
        ("__shared__ int s[64]; s[t] = t; out[t] = s[t ^ 1];", "race"),
        ("__shared__ int s[64]; s[t] = t; __syncwarp(); out[t] = s[t ^ 32];", "race"),
        ("__shared__ int s; out[t] = s; if (t == 9) s = t;", "race"),
        ("if (t < 32) __syncthreads();\n else __syncthreads();", "mismatched barriers"),
        ("if (t % 2) __syncwarp(); __syncthreads();", "for the other lanes"),
        (GRID_BARRIER, "no resident block"),
    ],
)
def test_a_fault_is_reported_with_its_kernel_and_line(body, report, capfd):
    process = multiprocessing.get_context("fork").Process(target=lambda: Kernel(body).run(blocks=60))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGABRT
    printed = capfd.readouterr().err
    assert report in printed
    assert "in run_Test, thread" in printed
    assert re.search(r"\.cu:\d+: \S", printed)
