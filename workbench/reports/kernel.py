"""The outputs of a report's notebook, and the IPython extension that its kernel loads.

An output is HTML with *facts* in its metadata, under the key "workbench". The chief fact is its
*role*, such as "answer", "finding" or "figure". JupyterLab shows every output in place, while
`export` reads the facts to arrange the page. `Report` makes its outputs with these functions.
"""

import gc
import warnings
from html import escape
from importlib import import_module
from threading import Thread
from typing import Any

from IPython.display import display

import workbench as wb
from workbench.reports.settings import current_settings

AS_TEXT = "tex2jax_ignore mathjax_ignore"  # JupyterLab would typeset a label between dollar signs


def show(html: str, text: str, /, **facts: Any) -> None:
    """Display HTML, with `text` for viewers that show none, and the facts about the output."""
    display({"text/html": html, "text/plain": text}, metadata={"workbench": facts}, raw=True)


def say(role: str, text: str, **facts: Any) -> None:
    """Display a paragraph. Its role gives its look, and its place on the page."""
    show(f'<p class="{role} {AS_TEXT}">{escape(text)}</p>', text, role=role, text=text, **facts)


def drawn(figure: Any) -> str:
    """A figure as HTML that needs no script. In JupyterLab it is displayed, live, instead."""
    if current_settings():
        return wb.plot.html(figure)
    display(figure)
    return ""


def collect_garbage_rarely() -> None:
    """Spare a short-lived process most of Python's searches for garbage.

    Most new objects belong to imported modules and stay. So the usual search after every 700 of
    them finds little, and each full search walks through them all.
    """
    gc.set_threshold(10_000, 10, 1000)


def load_ipython_extension(shell: Any) -> None:
    """Prepare a kernel of ``workbench report``. IPython calls this as the kernel starts."""
    collect_garbage_rarely()

    # Any plot that ends a cell becomes a picture, since the page has no live HoloViews.
    shell.display_formatter.ipython_display_formatter.for_type_by_name(
        "holoviews.core.dimension",
        "Dimensioned",
        lambda figure: show(f"<figure>{drawn(figure)}</figure>", wb.plot.description(figure)),
    )
    warnings.showwarning = _show_warning  # type: ignore[assignment]

    # The kernel is idle until the command has connected, so it imports the library meanwhile. Cells
    # wait for that, because two threads that import one package can deadlock.
    importing = Thread(target=import_module, args=["workbench.reports.report"])
    importing.start()
    shell.events.register("pre_execute", importing.join)


def _show_warning(message: Any, category: type[Warning], *_: Any) -> None:
    """A warning for users goes to the top of the page, and any other shows with the code."""
    if issubclass(category, UserWarning):
        say("warning", str(message))
    else:
        words = f"{category.__name__}: {message}"
        show(f'<pre class="code">{escape(words)}</pre>', words)
