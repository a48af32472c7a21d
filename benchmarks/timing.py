"""Clocks and a memory gauge."""

import time
import tracemalloc
from collections.abc import Callable


def cpu_seconds(call: Callable[[], object], repeats: int = 2) -> float:
    """The least CPU time of several calls, so that compiling is left out."""
    return min(_elapsed(call, time.process_time) for _ in range(repeats))


def wall_seconds(call: Callable[[], object], repeats: int = 2) -> float:
    """The least time on the clock of several calls."""
    return min(_elapsed(call, time.perf_counter) for _ in range(repeats))


def peak_megabytes(call: Callable[[], object]) -> float:
    """The most memory that a call adds in Python, NumPy and Numba."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def _elapsed(call: Callable[[], object], clock: Callable[[], float]) -> float:
    start = clock()
    call()
    return clock() - start
