"""One look for every figure, and the text alternative that each of them carries.

A plot function builds HoloViews elements and ends with `finish`, or with `finish_map` where both
axes are space. `panels` lays finished figures out in a grid.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
import pandas as pd
from bokeh.models import BasicTickFormatter, BoxZoomTool, WheelZoomTool

from workbench._support.arrays import Floats
from workbench.plot._notebook import show_plots_in_notebook

hv.Store.set_current_backend("bokeh")

# Okabe and Ito's palette, which colour-blind readers can tell apart; the darkest on white first.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
REAL, MODEL = COLOURS[:2]
INK, GREY = "#222222", "#767676"
SEQUENTIAL, DIVERGING = "cividis", "RdBu_r"

# The width inside the axes of one panel, or of each of two, in a page of 1280 px with a legend.
FULL, HALF = 560, 270
MAX_LABEL = 24

Limits = tuple[tuple[float, float], tuple[float, float]]

_TEX = re.compile(r"\$(?=\$)|\\(?=[\[(])")


def colour(index: int) -> str:
    """The colour of the level with this index."""
    return COLOURS[index % len(COLOURS)]


def short(label: Any, length: int = MAX_LABEL) -> str:
    """A user's label cut in the middle to fit a legend, a tick or a title."""
    whole = " ".join(str(label).split())
    half = (length - 1) // 2
    return whole if len(whole) <= length else f"{whole[:half]}…{whole[-half:]}"


def plain(label: Any) -> str:
    """Text in which Bokeh finds no TeX. `finish` sees to titles, axis labels and ticks."""
    return _TEX.sub("\\g<0>\N{ZERO WIDTH SPACE}", str(label))


def axis(name: str, unit: str, label: str | None = None) -> hv.Dimension:
    """A dimension that is labelled with its unit."""
    return hv.Dimension(name, label=label or name, unit=unit or None)


def length_unit(unit: str) -> str:
    """The unit of position as an axis shows it, also where the data name none."""
    return unit or "data units"


def space_axes(unit: str, names: Sequence[str] = ("x", "y")) -> list[hv.Dimension]:
    """The dimensions of a map."""
    return [axis(name, length_unit(unit)) for name in names]


TIME = axis("time", "s")


def limits(*points: Floats) -> Limits:
    """The x and y ranges that hold these (n, 2) arrays, with a margin."""
    stacked = np.concatenate([np.reshape(each, (-1, 2)) for each in points])
    stacked = stacked[np.isfinite(stacked).all(axis=1)]
    low, high = (stacked.min(axis=0), stacked.max(axis=0)) if len(stacked) else np.zeros((2, 2))
    margin = 0.05 * (high - low).max() or 1.0
    return (low[0] - margin, high[0] + margin), (low[1] - margin, high[1] + margin)


def finish(
    figure: Any,
    description: str,
    table: pd.DataFrame | None = None,
    *,
    title: str = "",
    width: int = FULL,
    height: int = 280,
    **options: Any,
) -> hv.Overlay:
    """An element or overlay in the common look, with its text alternative and its numbers.

    `width` and `height` are measured inside the axes; `options` are HoloViews plot options.
    """
    show_plots_in_notebook()
    hooks = [*options.pop("hooks", []), _Alternative(description, table), _dress]
    look = {
        "title": title.replace("{", "{{").replace("}", "}}"),  # HoloViews formats a title
        "frame_width": width,
        "frame_height": height,
        "fontsize": {"title": "10.5pt", "labels": "10pt", "ticks": "9pt", "legend": "9pt"},
        "legend_position": "right",
        "toolbar": "above",
        "active_tools": ["pan"],  # the wheel scrolls the page until the reader asks for zoom
        "shared_axes": False,
    }
    overlay = figure if isinstance(figure, hv.Overlay) else hv.Overlay([figure])
    return overlay.opts(**look | options, hooks=hooks, backend="bokeh", clone=True)


def finish_map(
    figure: Any,
    description: str,
    table: pd.DataFrame | None = None,
    *,
    extent: Limits,
    width: int = 420,
    height: int | None = None,
    **options: Any,
) -> hv.Overlay:
    """`finish` with equal scales: the frame follows `extent`, which then grows to fill it."""
    (left, right), (bottom, top) = extent
    height = height or round(width * float(np.clip((top - bottom) / (right - left), 0.4, 1.1)))
    scale = max((right - left) / width, (top - bottom) / height) / 2
    x, y = (left + right) / 2, (bottom + top) / 2
    return finish(
        figure,
        description,
        table,
        width=width,
        height=height,
        xlim=(x - scale * width, x + scale * width),
        ylim=(y - scale * height, y + scale * height),
        hooks=[*options.pop("hooks", []), _zoom_evenly],
        **options,
    )


def panels(figures: Sequence[hv.Overlay], columns: int = 2) -> hv.Overlay | hv.Layout:
    """Finished figures in a grid; a single one stays as it is."""
    if len(figures) == 1:
        return figures[0]
    layout = hv.Layout(list(figures)).cols(columns)
    return layout.opts(title="", shared_axes=False, toolbar="above", backend="bokeh")


def description(figure: Any) -> str:
    """A figure's text alternative: that of each of its panels, in order."""
    return " ".join(dict.fromkeys(each.text for each in _alternatives(figure)))


def numbers(figure: Any) -> pd.DataFrame | None:
    """The tables that a figure's panels were finished with, as one."""
    tables = [each.table for each in _alternatives(figure) if each.table is not None]
    if not tables:
        return None
    return pd.concat(tables, ignore_index=not any(tables[0].index.names))


@dataclass(frozen=True, eq=False)
class _Alternative:
    """What a figure shows, in words and numbers. As a plot hook it tells screen readers."""

    text: str
    table: pd.DataFrame | None

    def __call__(self, plot: Any, element: Any) -> None:
        plot.state.html_attributes = {"role": "figure", "aria-label": self.text}


def _alternatives(figure: Any) -> list[_Alternative]:
    options = figure.traverse(lambda part: hv.Store.lookup_options("bokeh", part, "plot").kwargs)
    hooks = [hook for each in options for hook in each.get("hooks", [])]
    return [hook for hook in hooks if isinstance(hook, _Alternative)]


def _dress(plot: Any, element: Any) -> None:
    chart = plot.state
    chart.toolbar.logo = None
    chart.outline_line_color = "#cccccc"
    chart.output_backend = "canvas"  # thinned figures gain nothing from WebGL
    if chart.sizing_mode == "fixed":  # the frame fixes the size; Bokeh would warn of no width
        chart.sizing_mode = None
    if chart.title is not None:
        chart.title.update(text=plain(chart.title.text), text_color=INK)
    for each in chart.axis:
        each.update(
            axis_label=plain(each.axis_label or ""),
            axis_label_text_font_style="normal",
            axis_label_text_color=INK,
            axis_line_color=GREY,
            major_tick_line_color=GREY,
            major_tick_in=0,
            minor_tick_line_color=None,
            major_label_overrides={k: plain(v) for k, v in each.major_label_overrides.items()},
        )
        if isinstance(each.formatter, BasicTickFormatter):
            each.formatter.update(power_limit_high=8, power_limit_low=-5)
    for legend in chart.legend:
        legend.update(border_line_color=None, location="top_left")
        if legend.orientation == "vertical":  # Bokeh draws a marker at 0.4 of this size
            legend.update(glyph_height=28, glyph_width=28, spacing=-4)


def _zoom_evenly(plot: Any, element: Any) -> None:
    for tool in plot.state.tools:
        if isinstance(tool, BoxZoomTool):
            tool.match_aspect = True
        elif isinstance(tool, WheelZoomTool):
            tool.zoom_on_axis = False
