"""Figures as files, and as HTML that needs no script.

Both start from Bokeh's charts of a figure, so that they follow any options that a user has set.
`_matplotlib.py` makes pictures of the charts, and `embedding.py` an interactive page.
"""

from base64 import b64encode
from html import escape
from pathlib import Path
from typing import Any

from workbench._support.arguments import Refusal, one_of
from workbench._support.files import PathLike, atomic
from workbench.plot import _matplotlib, layout
from workbench.plot.embedding import interactive

_PANELS = (
    '<div class="panels" style="display:flex;flex-wrap:wrap;gap:12px;align-items:flex-start">'
    "{}</div>"
)
_IMAGE = '<img src="data:image/svg+xml;base64,{}" alt="{}" style="max-width:100%">'
_FRAME = '<iframe srcdoc="{}" title="{}" width="100%" height="450"></iframe>'
_PAGE = """<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>A figure</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<main>{figure}<p style="font-family:sans-serif">{words}</p></main></html>"""


def save(figure: Any, path: PathLike) -> None:
    """Write a `figure` as SVG, PDF, PNG or HTML, by the suffix of `path`. No browser is needed.

    Text stays text in SVG and PDF, PNG has 300 dots an inch, and HTML is interactive and offline.

    >>> wb.plot.save(wb.plot.paths(study), "paths.pdf")
    """
    panels = layout.panels(figure)
    words = layout.description(figure)
    suffix = Path(path).suffix.lower()
    one_of("The file's suffix", suffix, (".svg", ".pdf", ".png", ".html"))
    if suffix == ".html":
        content = _page(panels, words).encode()
    else:
        charts = [layout.chart_of(panel, tools=False) for panel in panels]
        columns = figure.shape[1] if len(charts) > 1 else 1
        content = _matplotlib.render(charts, columns, suffix[1:], words)
    with atomic(path) as scratch:
        scratch.write_bytes(content)


def html(figure: Any) -> str:
    """A `figure` as a piece of a page: an SVG image for each panel, in rows that fit any screen.

    >>> piece = wb.plot.html(wb.plot.paths(study))
    """
    parts = ""
    for panel in layout.panels(figure):
        alt = escape(layout.description(panel) or "A figure")
        try:
            svg = _matplotlib.render([layout.chart_of(panel, tools=False)], 1, "svg", "")
            parts += _IMAGE.format(b64encode(svg).decode(), alt)
        except Refusal:  # a user's own kind of plot keeps its script
            parts += _FRAME.format(escape(_page([panel], "")), alt)
    return _PANELS.format(parts)


def _page(panels: list[Any], words: str) -> str:
    """A whole page with the interactive panels, and `words` under them."""
    charts = [layout.chart_of(panel) for panel in panels]
    return _PAGE.format(figure=interactive(charts, ""), words=escape(words))
