"""Timers, memory readings and Markdown output for the benchmarks. The memory readings need Linux."""

import resource
import time
import timeit
from collections.abc import Callable, Iterable
from pathlib import Path

Work = Callable[[], object]


def wall_seconds(work: Work) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def cpu_seconds(work: Work) -> float:
    """Processor time, which unlike wall time does not grow when the machine is busy."""
    start = time.process_time()
    work()
    return time.process_time() - start


def best_of_three(work: Work) -> float:
    """The wall seconds of the fastest of three calls."""
    return min(timeit.repeat(work, number=1, repeat=3))


def resident_mib() -> float:
    resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
    return resident_pages * resource.getpagesize() / 2**20


def peak_mib() -> float:
    """The highest resident memory since the process started, or since `reset_peak_memory`."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def reset_peak_memory() -> None:
    Path("/proc/self/clear_refs").write_text("5")


def gpu_mib() -> float:
    """The memory that all processes use on the first GPU. It needs `pip install nvidia-ml-py`."""
    import pynvml

    pynvml.nvmlInit()
    gpu = pynvml.nvmlDeviceGetHandleByIndex(0)
    return float(pynvml.nvmlDeviceGetMemoryInfo(gpu).used / 2**20)


def print_row(cells: Iterable[object]) -> None:
    """Prints a row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(titles: list[str]) -> None:
    print_row(titles)
    print("|---" * len(titles) + "|")
