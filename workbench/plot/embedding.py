"""Bokeh's charts as HTML that needs no network, no kernel, no extension and no other cell.

A notebook's outputs and saved pages are made here, and `figure.js` draws them in the browser.
Each piece brings Bokeh along, compressed to about half a megabyte. A page unpacks it only once.
"""

import gzip
import json
from base64 import b64encode
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import bokeh
from bokeh.embed import json_item
from bokeh.models import Plot
from bokeh.settings import settings

SCRIPT = Path(__file__).with_name("figure.js").read_text(encoding="utf-8")
BOKEH = f"bokeh {bokeh.__version__}"  # the name under which a page keeps the unpacked library

_FIGURE = """<div class="tex2jax_ignore mathjax_ignore">
<workbench-figure data-library="{name}" data-source="{source}" data-charts="{charts}">{words}
</workbench-figure></div><script>(() => {{{script}}})()</script>"""


def interactive(charts: list[Any], words: str) -> str:
    """The charts side by side. Until they are drawn, or where scripts are off, `words` show."""
    only_plots = all(isinstance(chart, Plot) for chart in charts)
    extras = () if only_plots else ("bokeh-widgets", "bokeh-tables")
    return _FIGURE.format(
        name=" ".join([BOKEH, *extras]),
        source=packed_bokeh(*extras),
        charts=_packed(json.dumps([json_item(chart) for chart in charts])),
        words=escape(words),
        script=SCRIPT,
    )


@cache
def packed_bokeh(*extras: str) -> str:
    """Bokeh's JavaScript with these of its optional parts, as `figure.js` unpacks it."""
    files = [settings.bokehjs_path() / "js" / f"{name}.min.js" for name in ("bokeh", *extras)]
    return _packed("\n;".join(file.read_text(encoding="utf-8") for file in files))


def _packed(text: str) -> str:
    """The text gzipped, in base 64. It has no date, so that the same text gives the same bytes."""
    return b64encode(gzip.compress(text.encode(), compresslevel=6, mtime=0)).decode()
