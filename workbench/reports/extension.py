"""The IPython extension that prepares a kernel of ``workbench report``.

The kernel is the process that runs a report's notebook, and `execution` starts it with this
extension. The outputs later become a static HTML page. `show(html, text)` displays an output,
`say(role, text)` displays a paragraph of a given kind, and `drawn(figure)` is a plot as HTML.
"""

import gc
import warnings
from html import escape
from importlib import import_module
from threading import Thread
from typing import Any

import workbench as wb
from workbench.reports.kernel import drawn, say, show
from workbench.reports.plotter import plotter


def load_ipython_extension(shell: Any) -> None:
    """Start what takes long, and route plots and warnings. IPython calls this as it starts."""
    # If a second process is to draw the plots, this starts it. Its imports take over a second.
    plotter()

    # Most new objects belong to imported modules and stay. So Python's usual search for garbage,
    # after every 700 of them, finds little, and each full search walks through them all.
    # Search after every 10,000 instead, and make full searches rarer still.
    gc.set_threshold(10_000, 10, 1000)

    # Any plot that ends a cell becomes a picture, since the page has no live HoloViews.
    # `Dimensioned` is the base class of its plots. Giving it by name avoids importing HoloViews.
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
