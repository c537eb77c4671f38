"""What `race.py` and `jobs.py` share: each run gets its own process, and the libraries take turns."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from measuring import gpu_mib, peak_mib, reset_peak_memory, resident_mib

# The figures of one run by name, or only its "error".
Result = dict[str, Any]
# Each library's result.
Results = dict[str, Result]
T = TypeVar("T")
WARM_UP_ROWS = 5000


def argument_parser(description: str | None, libraries: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--libs", nargs="+", choices=list(libraries), default=["boskage", "xgboost", "lightgbm"]
    )
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=1, help="runs per library; the median is shown")
    parser.add_argument("--save", type=Path, help="a file to append the results to, for chart.py")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=600, help="the maximum seconds for one process")
    return parser


def measure(work: Callable[[], T]) -> tuple[T, Result]:
    """What `work` returns, and its time and the peak memory that it added."""
    reset_peak_memory()
    mib_before = resident_mib()
    start = time.perf_counter()
    outcome = work()
    return outcome, {"fit_s": time.perf_counter() - start, "extra_mib": peak_mib() - mib_before}


@contextmanager
def gpu_memory_readings(device: str) -> Iterator[list[float]]:
    """Yields a list to which the GPU memory that was added since the start is appended every 25 ms."""
    readings = [0.0]
    if device != "cuda":
        yield readings
        return
    idle_mib, done = gpu_mib(), threading.Event()

    def watch() -> None:
        while not done.wait(0.025):
            readings.append(gpu_mib() - idle_mib)

    threading.Thread(target=watch).start()
    try:
        yield readings
    finally:
        done.set()


def run_child(arguments: list[Any], args: argparse.Namespace) -> Result:
    """Starts the running script again, which must begin with `serve_if_child`."""
    command = [sys.executable, sys.argv[0], "--child", json.dumps(arguments)]
    try:
        with gpu_memory_readings(args.device) as readings:
            child = subprocess.run(command, capture_output=True, text=True, timeout=args.timeout, check=False)
    except subprocess.TimeoutExpired:
        return {"error": f"no result in {args.timeout:.0f} s"}
    if child.returncode != 0:
        messages = child.stderr.strip().splitlines()
        return {"error": messages[-1][:160] if messages else f"exit {child.returncode}"}
    return {**json.loads(child.stdout.splitlines()[-1]), "gpu_mib": max(readings)}


def serve_if_child(run: Callable[..., Result]) -> None:
    """In a process that `run_child` started, calls `run` with its arguments, and exits."""
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(run(*json.loads(sys.argv[2]))))
        sys.exit()


def seconds_of(result: Result) -> float:
    """Infinite for a run that failed."""
    return float(result.get("fit_s", np.inf))


def median_results(arguments: list[Any], args: argparse.Namespace) -> Results:
    """Each library's median run. The libraries take turns, so that a busy spell affects them alike."""
    runs: dict[str, list[Result]] = {library: [] for library in args.libs}
    for _ in range(args.repeats):
        for library in args.libs:
            runs[library].append(run_child([library, *arguments], args))
    return {library: sorted(runs[library], key=seconds_of)[args.repeats // 2] for library in args.libs}


def print_results(title: str, results: Results, more_figures: Callable[[Result], str]) -> None:
    """Prints a line for each library: its seconds, those over the best, its memory, and `more_figures`."""
    fastest = min(map(seconds_of, results.values()))
    for library, result in results.items():
        figures = result.get("error") or (
            f"{result['fit_s']:8.3f}{result['fit_s'] / fastest:8.2f}"
            f"{result['extra_mib']:7.0f}{result['gpu_mib']:8.0f}{more_figures(result)}"
        )
        print(f"{title}{library:16}{figures}", flush=True)


def save(record: dict[str, Any], path: Path | None) -> None:
    if path:
        with path.open("a") as file:
            print(json.dumps(record), file=file)


def speedup(results: Results) -> float | None:
    """The fastest other library's time divided by Boskage's, if both finished."""
    seconds = {library: result["fit_s"] for library, result in results.items() if "fit_s" in result}
    boskage_seconds = seconds.pop("boskage", None)
    return min(seconds.values()) / boskage_seconds if boskage_seconds and seconds else None


def print_summary(all_results: Iterable[Results]) -> None:
    if speedups := [ratio for ratio in map(speedup, all_results) if ratio]:
        mean, lowest = statistics.geometric_mean(speedups), min(speedups)
        print(f"Boskage's speedup over the fastest other: geometric mean {mean:.2f}x, lowest {lowest:.2f}x")
