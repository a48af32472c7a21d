"""The IPython extension of a report's kernel: figures become HTML that needs no kernel."""

import json
import os
from dataclasses import dataclass
from html import escape
from itertools import count
from typing import Any

SETTINGS = "WORKBENCH_REPORT"

_numbers = count(1)
_sent: set[str] = set()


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


def load_ipython_extension(shell: Any) -> None:
    shell.draws_static_figures = True
    formatter = shell.display_formatter.ipython_display_formatter
    formatter.for_type_by_name("holoviews.core.dimension", "Dimensioned", _show)


def figure_html(figure: Any) -> str:
    """A figure and the script that draws it. The Bokeh libraries that it needs go out first."""
    import holoviews as hv
    from bokeh.core.types import ID
    from bokeh.embed import json_item

    model = hv.render(figure, backend="bokeh")
    modules = {type(part).__module__ for part in model.references()}
    _send("bokeh")
    if any(module.startswith("bokeh.models.widgets") for module in modules):
        _send("bokeh-widgets")
    if "bokeh.models.widgets.tables" in modules:
        _send("bokeh-tables")
    for chart in model.select({"output_backend": "webgl"}):
        chart.output_backend = "canvas"
    for toolbar in model.select({"logo": "normal"}):
        toolbar.logo = None
    target = f"figure-{os.getpid()}-{next(_numbers)}"
    item = json.dumps(json_item(model, ID(target)), separators=(",", ":")).replace("<", r"\u003c")
    return f'<div class="plot" id="{target}"></div><script>Bokeh.embed.embed_item({item})</script>'


def _send(library: str) -> None:
    from bokeh.resources import Resources
    from IPython.display import display

    if library not in _sent:
        _sent.add(library)
        source = Resources(mode="inline", components=[library]).js_raw[0]  # type: ignore[list-item]
        display({"text/html": f"<script>{source}</script>"}, raw=True)


def _show(figure: Any) -> None:
    from IPython.display import display

    from workbench.plot.style import description

    words = description(figure)
    caption = f'<figcaption class="bare">{escape(words)}</figcaption>' if words else ""
    html = f"<figure>{figure_html(figure)}{caption}</figure>"
    display({"text/html": html, "text/plain": words}, raw=True)
