"""Independent jobs on the local cores, a `concurrent.futures` executor or a Dask client."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_PENDING = 256
QUIET_SECONDS = 2.0


class Executor(Protocol):
    """A `concurrent.futures.Executor` or a `distributed.Client`."""

    def submit(self, fn: Callable[..., Any], /, *args: Any) -> Any: ...


def local_cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_all(
    job: Callable[[Item], Result],
    items: Sequence[Item],
    executor: Executor | None = None,
    description: str | None = None,
) -> Iterator[Result]:
    """``job(item)`` for each item, in order; by default on a thread for each core.

    For other processes the job must pickle: a module's function, or a `partial` of one.
    Work that has a description and lasts more than a moment shows a progress bar.
    """
    results = _results(job, items, executor)
    if description is None:
        return results
    from tqdm import tqdm

    return iter(tqdm(results, description, len(items), leave=False, delay=QUIET_SECONDS))


def _results(
    job: Callable[[Item], Result], items: Sequence[Item], executor: Executor | None
) -> Iterator[Result]:
    if executor is None and len(items) < 2:
        yield from map(job, items)
        return
    with ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(local_cores()))
        elif hasattr(executor, "get_executor"):  # Dask would otherwise hash every argument
            executor = executor.get_executor(pure=False)
        pending: deque[Any] = deque()
        stack.callback(lambda: [future.cancel() for future in pending])
        for item in items:
            pending.append(executor.submit(job, item))
            if len(pending) >= MAX_PENDING:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
