"""Clocks and a memory gauge."""

import time
import tracemalloc
from collections.abc import Callable
from typing import Any


def cpu_seconds(call: Callable[[], object], repeats: int = 2) -> float:
    """The least CPU time of several calls, so that compiling is left out."""
    return min(timed(call)[1] for _ in range(repeats))


def wall_seconds(call: Callable[[], object], repeats: int = 2) -> float:
    """The least time on the clock of several calls."""
    return min(timed(call, time.perf_counter)[1] for _ in range(repeats))


def peak_megabytes(call: Callable[[], object]) -> float:
    """The most memory that a call adds in Python, NumPy and Numba."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def timed(
    call: Callable[[], Any], clock: Callable[[], float] = time.process_time
) -> tuple[Any, float]:
    """A call's result, and the time that it took."""
    start = clock()
    return call(), clock() - start
