"""A report's kernel: its settings, its workers, its IPython extension and its outputs."""

import gc
import json
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from html import escape
from importlib.util import find_spec
from typing import Any

from IPython.display import display

import workbench as wb
from workbench._support.parallel import Executor

SETTINGS = "WORKBENCH_REPORT"  # the environment variable that holds them
CONNECT_SECONDS = 10
AS_TEXT = "tex2jax_ignore mathjax_ignore"  # JupyterLab would typeset a label between dollar signs


@dataclass(frozen=True)
class Settings:
    """What ``workbench report`` tells a kernel besides the parameters."""

    folder: str  # where tables go
    name: str  # of the report, which starts the name of each table's file
    jobs: int | None
    scheduler: str | None


def settings() -> Settings | None:
    """This run's settings; None in JupyterLab, under nbval and under plain papermill."""
    return Settings(**json.loads(os.environ[SETTINGS])) if SETTINGS in os.environ else None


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


def show(html: str, text: str, /, **facts: Any) -> None:
    """An output, with the facts that tell the page where it belongs."""
    display({"text/html": html, "text/plain": text}, metadata={"workbench": facts}, raw=True)


def say(role: str, text: str, **facts: Any) -> None:
    """A paragraph. Its role, such as "answer" or "finding", gives its look and its place."""
    show(f'<p class="{role} {AS_TEXT}">{escape(text)}</p>', text, role=role, text=text, **facts)


def drawn(figure: Any) -> str:
    """A figure as HTML that needs no script. In JupyterLab it is displayed, live, instead."""
    if settings() is not None:
        return wb.plot.html(figure)
    display(figure)
    return ""


def load_ipython_extension(shell: Any) -> None:
    """Draw every plot as a picture, and keep warnings to users for the top of the page."""
    gc.set_threshold(700, 10, 1000)  # full collections spend over a second on imported modules
    shell.display_formatter.ipython_display_formatter.for_type_by_name(
        "holoviews.core.dimension",
        "Dimensioned",
        lambda figure: show(f"<figure>{drawn(figure)}</figure>", wb.plot.description(figure)),
    )

    def warn(message: Any, category: type[Warning], *_: Any) -> None:
        if issubclass(category, UserWarning):
            say("warning", str(message))
        else:  # for programmers, so it shows with the code
            words = f"{category.__name__}: {message}"
            show(f'<pre class="code">{escape(words)}</pre>', words)

    warnings.showwarning = warn  # type: ignore[assignment]
