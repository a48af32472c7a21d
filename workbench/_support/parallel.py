"""Independent jobs on the local cores, a `concurrent.futures` executor or a Dask client."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, ParamSpec, Protocol, TypeVar

Arguments = ParamSpec("Arguments")
Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_PENDING = 256  # jobs submitted but not yet read, which bounds the results held in memory
QUIET_SECONDS = 2.0  # before a progress bar appears

_thread = threading.local()  # a worker's flag `in_a_job`, and its pool's event `stopped`


class Executor(Protocol):
    """A `concurrent.futures.Executor` or a `distributed.Client`."""

    def submit(self, fn: Callable[..., Any], /, *args: Any) -> Any: ...


def local_cores() -> int:
    """The number of cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    with _blas().limit(limits=1, user_api="blas"):
        yield


def one_blas_thread(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """A function that holds BLAS to one thread while it runs.

    BLAS is the library under NumPy's and SciPy's linear algebra. Use this as a decorator.
    Our matrices are small and our jobs already fill the cores, so BLAS's own threads only spin.
    """
    return _one_blas_thread()(function)


@cache
def _blas() -> Any:
    """The controller of the loaded BLAS libraries' thread pools, which are looked for once."""
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, found only once it is loaded)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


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
    if description is None or len(items) < 2 or _in_a_job():
        return results
    from tqdm import tqdm

    from workbench._support.progress import progress

    bar = tqdm(results, description, len(items), leave=False, file=progress, delay=QUIET_SECONDS)
    return iter(bar)


def stop_if_cancelled() -> None:
    """End a job on the local cores whose result is no longer wanted, as after Ctrl-C."""
    if hasattr(_thread, "stopped") and _thread.stopped.is_set():
        raise CancelledError


def _results(
    job: Callable[[Item], Result], items: Sequence[Item], executor: Executor | None
) -> Iterator[Result]:
    """The jobs' results in order. If the caller stops early, the jobs left are cancelled.

    Without an executor, a lone job runs on the calling thread. So do jobs within a job, whose
    siblings already fill the cores.
    """
    if executor is None and (len(items) < 2 or _in_a_job()):
        for item in items:
            stop_if_cancelled()
            yield job(item)
        return
    with _one_blas_thread(), ExitStack() as stack:  # threadpoolctl obeys one thread at a time
        if executor is None:
            stopped = threading.Event()
            # Each worker starts by setting `_thread.stopped`, which `stop_if_cancelled` reads.
            pool = ThreadPoolExecutor(
                local_cores(), initializer=setattr, initargs=(_thread, "stopped", stopped)
            )
            executor = stack.enter_context(pool)
            stack.callback(stopped.set)
        elif hasattr(executor, "get_executor"):  # Dask would otherwise hash every argument
            executor = executor.get_executor(pure=False)
        pending: deque[Any] = deque()
        stack.callback(lambda: [future.cancel() for future in pending])
        for item in items:
            pending.append(executor.submit(_run, job, item))
            if len(pending) >= MAX_PENDING:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _run(job: Callable[[Item], Result], item: Item) -> Result:
    """One job on a worker, whose thread is marked meanwhile for `_in_a_job`."""
    _thread.in_a_job = True
    try:
        with _one_blas_thread():
            return job(item)
    finally:
        _thread.in_a_job = False


def _in_a_job() -> bool:
    """Whether this thread is a worker's, where further jobs run in turn and show no progress."""
    return getattr(_thread, "in_a_job", False)
