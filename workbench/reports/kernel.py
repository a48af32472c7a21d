"""The IPython extension of a report's kernel, and the outputs from which the page is made."""

import gc
import json
import os
import warnings
from dataclasses import dataclass
from html import escape
from typing import Any

from IPython.display import display

import workbench as wb

SETTINGS = "WORKBENCH_REPORT"
AS_TEXT = "tex2jax_ignore mathjax_ignore"  # JupyterLab would typeset a label between dollar signs


@dataclass(frozen=True)
class Settings:
    """What ``workbench report`` tells a kernel besides the parameters."""

    folder: str  # where tables go
    name: str
    jobs: int | None
    scheduler: str | None


def settings() -> Settings | None:
    """This run's settings; None in JupyterLab, under nbval and under plain papermill."""
    return Settings(**json.loads(os.environ[SETTINGS])) if SETTINGS in os.environ else None


def show(html: str, text: str, /, **facts: Any) -> None:
    """An output, with the facts that tell the page where it belongs."""
    display({"text/html": html, "text/plain": text}, metadata={"workbench": facts}, raw=True)


def say(role: str, text: str, **facts: Any) -> None:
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
