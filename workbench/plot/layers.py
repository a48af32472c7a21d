"""The layers of which panels are made: HoloViews elements with their options.

`points` are an (n, 2) array or a pair of columns, `axes` the dimensions of x and y, `label` the
entry in the legend, and `look` HoloViews' options for Bokeh. HoloViews takes several milliseconds
over each layer, whatever its size. So marks that look alike are one `line`, broken by NaN.
"""

from collections.abc import Sequence
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.plot import style

# For a layer that lies within another, so that HoloViews need not measure it to set the axes.
INSIDE: dict[str, Any] = {"apply_ranges": False}
BAR_WIDTH = 1.5  # pixels
ENDLESS = 100  # times the top of the data: a bar without an end runs so far, and out of the frame


def line(points: Any, axes: Sequence[Any] = (), label: str = "", **look: Any) -> hv.Curve:
    """A line through the points, which breaks at NaN."""
    return hv.Curve(points, *axes, label=label).opts(**look)


def dots(points: Any, axes: Any = None, label: str = "", **look: Any) -> hv.Points:
    """A marker at each point."""
    return hv.Points(points, axes, label=label).opts(**look)


def segments(x0: Any, y0: Any, x1: Any, y1: Any, **look: Any) -> hv.Curve:
    """Straight lines, each from (x0, y0) to (x1, y1), as one `line`."""
    ends_and_break = np.broadcast_arrays(x0, y0, x1, y1, np.nan, np.nan)
    look = {"line_width": BAR_WIDTH, **look}
    return line(np.column_stack(ends_and_break).reshape(-1, 2), **look)


def rule(*, x: float | None = None, y: float | None = None, color: str = style.FAINT) -> Any:
    """A line of reference across the panel, under the data: upright at `x`, or level at `y`."""
    element = hv.HLine(y) if x is None else hv.VLine(x)
    return element.opts(color=color, line_width=1, level="underlay")


def band(x: Floats, table: pd.DataFrame, axes: Sequence[Any], shade: str) -> hv.Area:
    """A table's intervals, `ci_low` to `ci_high` at each `x`, as a faint band."""
    x_axis, y_axis = axes
    area = hv.Area((x, table.ci_low, table.ci_high), x_axis, [y_axis, "upper"])
    return area.opts(color=shade, alpha=0.2, line_color=None)


def error_bars(x: Any, table: pd.DataFrame, name: str, shade: str, marker: int = 0) -> list[Any]:
    """Three layers for a table's estimates at `x`: intervals, a faint joining line, and points."""
    estimate, low, high = table[style.INTERVAL].to_numpy(float).T
    _, top = style.span(estimate, low, high)
    high = np.minimum(high, ENDLESS * abs(top))
    symbol = style.cyclic(style.MARKERS, marker)
    return [
        segments(x, low, x, high, color=shade),
        line((x, estimate), color=shade, line_width=1, alpha=0.5, **INSIDE),
        dots((x, estimate), label=style.short(name), color=shade, size=7, marker=symbol),
    ]


def row_bars(y: Any, values: Any, name: str, shade: Any, hollow: Any = False, **look: Any) -> list:
    """Two layers: level bars at `y`, and a point on each.

    `values` is (n, 3): the point, and the bar's two ends. `shade` and `hollow` are one value, or
    one for each point. The panel must have an `xlim` that holds the bars.
    """
    x, low, high = np.asarray(values, dtype=float).T
    shade = np.broadcast_to(shade, x.shape)
    columns = x, y, low, high, shade, np.where(hollow, "#ffffff", shade)
    points = hv.Points(columns, vdims=["low", "high", "shade", "fill"], label=style.short(name))
    tips = [("estimate", "@x"), ("bar", "@low to @high")]
    look = {"size": 8, "line_color": "shade", "fill_color": "fill", "hover_tooltips": tips, **look}
    bars = hv.Segments((low, y, high, y, shade), vdims="shade")
    return [bars.opts(color="shade", line_width=BAR_WIDTH, **INSIDE), points.opts(**look)]
