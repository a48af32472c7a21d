"""The executor that ``--jobs`` and ``--scheduler`` ask for."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec

from workbench._support.parallel import Executor

CONNECT_SECONDS = 10


@contextmanager
def executor(jobs: int | None, scheduler: str | None) -> Iterator[Executor | None]:
    """A client of a Dask scheduler, a pool of `jobs` threads, or None for the default."""
    if scheduler is not None:
        with _client(scheduler) as client:
            yield client
    elif jobs is not None:
        pool = ThreadPoolExecutor(jobs)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        yield None


@contextmanager
def _client(address: str) -> Iterator[Executor]:
    if find_spec("distributed") is None:
        raise ValueError('--scheduler needs Dask: install this package with its "dask" extra.')
    from distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from error
    with client:
        yield client
