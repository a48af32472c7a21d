"""Figures as files, and as HTML that needs no script."""

from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any

import holoviews as hv
from bokeh.embed import components
from bokeh.models import Plot
from bokeh.resources import Resources

from workbench._support.arguments import Refusal, instance, one_of
from workbench._support.files import PathLike, atomic
from workbench.plot import _matplotlib, style

_WRAP = "display:flex;flex-wrap:wrap;gap:12px;align-items:flex-start"
_PAGE = """<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>A figure</title>
<meta name="viewport" content="width=device-width, initial-scale=1">{libraries}
<main><div style="{wrap}">{charts}</div><p style="font-family:sans-serif">{words}</p></main>{script}
</html>"""


def save(figure: Any, path: PathLike) -> None:
    """Write a `figure` as SVG, PDF, PNG or HTML, by the suffix of `path`. No browser is needed.

    Text stays text in SVG and PDF, PNG has 300 dots an inch, and HTML is interactive and offline.

    >>> wb.plot.save(wb.plot.paths(study), "paths.pdf")
    """
    charts, words, suffix = _charts(figure), style.description(figure), Path(path).suffix.lower()
    one_of("The file's suffix", suffix, (".svg", ".pdf", ".png", ".html"))
    columns = figure.shape[1] if len(charts) > 1 else 1
    static = suffix != ".html" and _matplotlib.render(charts, columns, suffix[1:], words)
    with atomic(path) as scratch:
        scratch.write_bytes(static or _page(charts, words).encode())


def html(figure: Any) -> str:
    """A `figure` as a piece of a page: an SVG image for each panel, in rows that fit any screen.

    >>> piece = wb.plot.html(wb.plot.paths(study))
    """
    parts = []
    for chart, panel in zip(_charts(figure), style.panels(figure), strict=True):
        alt = escape(style.description(panel) or "A figure")
        try:
            source = b64encode(_matplotlib.render([chart], 1, "svg", "")).decode()
            parts.append(
                f'<img src="data:image/svg+xml;base64,{source}" alt="{alt}" style="max-width:100%">'
            )
        except Refusal:  # a user's own kind of plot keeps its script
            source = escape(_page([chart], ""))
            parts.append(
                f'<iframe srcdoc="{source}" title="{alt}" width="100%" height="450"></iframe>'
            )
    return f'<div class="panels" style="{_WRAP}">{"".join(parts)}</div>'


def _charts(figure: Any) -> list[Any]:
    instance(figure, hv.core.Dimensioned, "a figure, such as wb.plot.paths(study)")
    return [hv.render(panel, backend="bokeh") for panel in style.panels(figure)]


def _page(charts: list[Any], words: str) -> str:
    plain = all(isinstance(chart, Plot) for chart in charts)
    needed: Any = ["bokeh"] if plain else ["bokeh", "bokeh-widgets", "bokeh-tables"]
    libraries = "".join(
        f"<script>{code}</script>" for code in Resources("inline", components=needed).js_raw
    )
    script, places = components(charts)
    boxes = "".join(f'<div style="max-width:100%;overflow:auto">{place}</div>' for place in places)
    return _PAGE.format(
        libraries=libraries, wrap=_WRAP, charts=boxes, words=escape(words), script=script
    )
