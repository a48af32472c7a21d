"""What ``workbench report`` tells a notebook's kernel besides the parameters, and its workers.

`execution` writes the settings into the kernel's environment as JSON, and `Report` reads them.
"""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from workbench._support.parallel import Executor

VARIABLE = "WORKBENCH_REPORT"  # the environment variable that holds the settings
CONNECT_SECONDS = 10  # before a Dask scheduler counts as not answering


@dataclass(frozen=True)
class Settings:
    """Where one report writes its tables, and who does its work."""

    folder: str  # where tables go
    name: str  # of the report, which starts the name of each table's file
    jobs: int | None  # threads; None is one for each core
    scheduler: str | None  # the address of a Dask scheduler, which is then used instead
    plots: list[str]  # the functions of `wb.plot` for a second process to draw; see `plotter`


def current_settings() -> Settings | None:
    """This kernel's settings; None in JupyterLab, under nbval and under plain papermill."""
    text = os.environ.get(VARIABLE)
    return Settings(**json.loads(text)) if text else None


def executor(jobs: int | None, scheduler: str | None) -> AbstractContextManager[Executor | None]:
    """A client of a Dask scheduler, a pool of `jobs` threads, or None for the default."""
    if scheduler is None:
        return nullcontext() if jobs is None else ThreadPoolExecutor(jobs)
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        advice = 'install this package with its "dask" extra'
        raise ValueError(f"--scheduler needs Dask: {advice}.") from error
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OSError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`."
        ) from error
