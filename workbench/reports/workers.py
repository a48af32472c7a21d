"""The executor that ``--jobs`` and ``--scheduler`` ask for."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec

from workbench._support.parallel import Executor

CONNECT_SECONDS = 10


def executor(jobs: int | None, scheduler: str | None) -> AbstractContextManager[Executor | None]:
    """A client of a Dask scheduler, a pool of `jobs` threads, or None for the default."""
    if scheduler is None:
        return nullcontext() if jobs is None else ThreadPoolExecutor(jobs)
    if find_spec("distributed") is None:
        raise ValueError('--scheduler needs Dask: install this package with its "dask" extra.')
    from distributed import Client

    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`."
        ) from error
