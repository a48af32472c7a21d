"""One look for every figure, and the text alternative that each of them carries.

A plot function makes each panel with `finish`, and ends with `grid`. A panel's words and numbers
are its constant dimensions, `cdims`.
"""

import math
import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
import pandas as pd
from bokeh.models import BasicTickFormatter, BoxZoomTool, WheelZoomTool
from bokeh.models.annotations.labels import Title
from bokeh.models.annotations.legends import ColorBar

from workbench._support.arguments import instance, whole
from workbench._support.arrays import Floats, Ints
from workbench._support.wording import number
from workbench.plot.embedding import interactive
from workbench.plot.thinning import some
from workbench.stats import ordered_levels
from workbench.trajectories.dataset import texts

hv.Store.set_current_backend("bokeh")

# Okabe and Ito's palette, which colour-blind readers can tell apart; the darkest on white first.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
REAL, MODEL = COLOURS[:2]
INK = "#222222"
GREY = "#767676"
FAINT = "#cccccc"
DASHES = ("solid", "dashed", "dotted", "dotdash")
MARKERS = ("circle", "square", "triangle", "diamond")
RULE = {"color": FAINT, "line_width": 1, "level": "underlay"}

FULL = 420  # pixels inside the axes of a single panel
HALF = 270  # and of each of several
LETTER = 6.5  # pixels, on average
MAX_LABEL = 24  # letters
MARGIN = 0.05  # around the data, as a share of their range
INTERVAL = ["estimate", "ci_low", "ci_high"]
TIME = hv.Dimension("time", unit="s")
WORDS, TABLE, NOTE, EXTENT = map(hv.Dimension, ("description", "numbers", "note", "extent"))

Figure: TypeAlias = hv.Overlay | hv.Layout
Size = tuple[int, int | None] | None
Limits = tuple[tuple[float, float], tuple[float, float]]

_PLAIN_NUMBERS: Any = {"power_limit_high": 8, "power_limit_low": -5}
_TEX = re.compile(r"\$(?=\$)|\\(?=[\[(])")


def colour(index: int) -> str:
    """The colour of the level with this index."""
    return COLOURS[index % len(COLOURS)]


def short(label: Any, length: int = MAX_LABEL) -> str:
    """A user's label cut in the middle to fit a legend, a tick or a title."""
    words = " ".join(str(label).split())
    half = (length - 1) // 2
    return words if len(words) <= length else f"{words[:half]}…{words[-half:]}"


def plain(label: Any) -> str:
    """Text in which Bokeh finds no TeX. `finish` sees to titles, axis labels and ticks."""
    return _TEX.sub("\\g<0>\N{ZERO WIDTH SPACE}", str(label))


def length_unit(unit: str) -> str:
    """The unit of position as an axis shows it, also where the data name none."""
    return unit or "data units"


def coordinate(value: float, span: float) -> str:
    """A place on an axis, to three digits of the axis's length, however far from zero it is."""
    decimals = 2 - math.floor(math.log10(span or 1))
    return number(round(value, decimals) + 0.0, 12)  # the sum turns -0 into 0


def space_axes(unit: str, names: Sequence[str] = ("x", "y")) -> list[hv.Dimension]:
    """The dimensions of a map."""
    return [hv.Dimension(name, unit=length_unit(unit)) for name in names]


def limits(*points: Floats) -> Limits:
    """The x and y ranges that hold these (n, 2) arrays, with a margin."""
    stacked = np.concatenate([np.reshape(each, (-1, 2)) for each in points])
    stacked = stacked[np.isfinite(stacked).all(axis=1)]
    if not stacked.size:
        stacked = np.zeros((1, 2))
    margin = MARGIN * np.ptp(stacked, axis=0).max() or 1.0
    left, bottom = stacked.min(axis=0) - margin
    right, top = stacked.max(axis=0) + margin
    return (left, right), (bottom, top)


def span(*values: Any) -> tuple[float, float]:
    """The range that holds the finite ones of these arrays and numbers, with a margin."""
    stacked = np.concatenate([np.ravel(each) for each in values], dtype=float)
    return limits(np.repeat(stacked, 2))[0]


def partly(shown: int, total: int, things: str) -> str:
    """The note of a figure that has room for only some; "" if it has all."""
    return f"The figure shows {shown:,} of the {total:,} {things}." if shown < total else ""


def split(values: Any, sort: bool = True) -> dict[str, Ints]:
    """The indices of each level of a label, as text: in the levels' order, or else as they come."""
    names = pd.Series(texts(values))
    indices = names.groupby(names).indices
    first: Any = texts(ordered_levels(values)) if sort else []
    return {level: indices[level] for level in [*first, *names.unique()]}


def levels_shown(levels: Iterable[str], things: str) -> tuple[list[str], str]:
    """As many of the distinct levels as there are colours, and the note if that is not all."""
    distinct = list(dict.fromkeys(levels))
    shown = some(distinct, len(COLOURS))
    return shown, partly(len(shown), len(distinct), things)


def rows(names: Sequence[str], height: int) -> dict[str, Any]:
    """The options of a panel with a named row, so many pixels high, at y = 0, 1, 2 and so on."""
    count = len(names)
    return {
        "width": 320,
        "height": height * count + 10,
        "ylim": (-0.7, count - 0.3),
        "yticks": [*enumerate(names)],
        "ylabel": "",
        "invert_yaxis": True,
    }


def error_bars(x: Any, table: pd.DataFrame, name: str, shade: str, marker: int = 0) -> list[Any]:
    """A table's estimates at `x`, as points joined by a faint line, on their intervals."""
    estimate, low, high = table[INTERVAL].to_numpy(float).T
    # An interval without an upper end runs out of the frame.
    high = np.where(np.isposinf(high), 100 * span(estimate, low, high)[1], high)
    dots = hv.Scatter((x, estimate), label=short(name))
    return [
        hv.Segments((x, low, x, high)).opts(color=shade, line_width=1.5),
        hv.Curve((x, estimate)).opts(color=shade, line_width=1, alpha=0.5),
        dots.opts(color=shade, size=7, marker=MARKERS[marker % len(MARKERS)]),
    ]


def row_bars(y: Any, values: Any, name: str, shade: Any, hollow: Any = False, **look: Any) -> list:
    """Points at `y` on level bars. The columns of `values` are the estimate and the bar's ends.

    `shade` and `hollow` are one value, or one for each point.
    """
    x, low, high = np.asarray(values, dtype=float).T
    shade = np.broadcast_to(shade, x.shape)
    columns = x, y, low, high, shade, np.where(hollow, "#ffffff", shade)
    dots = hv.Points(columns, vdims=["low", "high", "shade", "fill"], label=short(name))
    tips = [("estimate", "@x"), ("bar", "@low to @high")]
    look = {"size": 8, "line_color": "shade", "fill_color": "fill", "hover_tooltips": tips} | look
    bars = hv.Segments((low, y, high, y, shade), vdims="shade")
    return [bars.opts(color="shade", line_width=1.5), dots.opts(**look)]


def band(x: Floats, table: pd.DataFrame, axes: Sequence[Any], shade: str) -> hv.Area:
    """A table's intervals at `x`, as a faint band."""
    area = hv.Area((x, table.ci_low, table.ci_high), axes[0], [axes[1], "upper"])
    return area.opts(color=shade, alpha=0.2, line_color=None)


def finish(
    layers: Any,
    words: str,
    table: Any = None,
    /,
    *,
    title: str = "",
    width: int = FULL,
    height: int | None = None,
    extent: Any = None,
    **options: Any,
) -> hv.Overlay:
    """An element, an overlay or a list of them as a panel, with its words and its numbers.

    `options` are HoloViews plot options, but ``width`` and ``height`` are measured inside the axes.
    With ``extent`` it is a map of equal scales, whose frame follows and holds those x and y ranges.
    """
    look = {
        "title": title.replace("{", "{{").replace("}", "}}"),  # HoloViews takes it as a template
        "frame_height": 260,
        "fontsize": {"title": "10.5pt", "labels": "10pt", "ticks": "9pt", "legend": "9pt"},
        "legend_position": "bottom",
        "toolbar": "above",
        "active_tools": [],  # a swipe and the wheel scroll the page until a tool is chosen
        "shared_axes": False,
        "hooks": [_dress],
        **_frame(extent, width, height),
        **options,
    }
    carried = {WORDS: words, TABLE: table, EXTENT: extent}
    panel = hv.Overlay(layers if isinstance(layers, list) else [layers], cdims=carried)
    return panel.opts(**look, backend="bokeh")


def grid(figures: Sequence[hv.Overlay], size: Size, note: str = "", columns: int = 2) -> Figure:
    """Panels as one figure, with a `note` under the last. A single panel stays one."""
    if size is None and min(columns, len(figures)) > 1:
        size = (HALF, None)
    if size is not None:
        if not np.iterable(size) or len(size) != 2:
            raise ValueError(f"panel_size must be (width, height) in pixels, not {size!r}.")
        width, height = size
        width = whole("The width in panel_size", width, 50, 4000)
        if height is not None:
            height = whole("The height in panel_size", height, 50, 4000)
        figures = [each.opts(**_frame(each.cdims[EXTENT], width, height)) for each in figures]
    figures[-1].cdims[NOTE] = note.strip()
    if len(figures) == 1:
        return figures[0]
    layout = hv.Layout(list(figures)).cols(columns)
    return layout.opts(title="", shared_axes=False, toolbar="above", backend="bokeh")


def panels(figure: Any) -> list[Any]:
    """The list of a `figure`'s panels, each a figure of its own.

    >>> first = wb.plot.panels(wb.plot.paths(study))[0]
    """
    return list(figure.values()) if isinstance(figure, hv.Layout | hv.NdLayout) else [figure]


def charts(figure: Any) -> list[Any]:
    """Each of a `figure`'s panels as Bokeh's model of it."""
    instance(figure, hv.core.Dimensioned, "a figure, such as wb.plot.paths(study)")
    return [hv.render(panel, backend="bokeh") for panel in panels(figure)]


def description(figure: Any) -> str:
    """A `figure`'s text alternative: that of each of its panels, in order.

    >>> words = wb.plot.description(wb.plot.paths(study))
    """
    parts = [panel.cdims.get(key) for panel in panels(figure) for key in (WORDS, NOTE)]
    return " ".join(dict.fromkeys(filter(None, parts)))


def numbers(figure: Any) -> pd.DataFrame | None:
    """The numbers behind a `figure`, as one table; None if it carries none.

    >>> table = wb.plot.numbers(wb.plot.speed(study))
    """
    tables = [panel.cdims.get(TABLE) for panel in panels(figure)]
    tables = [table for table in tables if table is not None]
    return pd.concat(tables, ignore_index=not any(tables[0].index.names)) if tables else None


def legend_columns(labels: Sequence[str], width: float) -> int:
    """How many entries of a legend fit side by side in so many pixels, in rows of even length."""
    room = max(width // (LETTER * max(map(len, labels)) + 40), 1)
    lines = math.ceil(len(labels) / room)
    return math.ceil(len(labels) / lines)


def _frame(extent: Limits | None, width: int, height: int | None) -> dict[str, Any]:
    """The options of a frame of this size. A map's has equal scales, and holds its `extent`."""
    if extent is None:
        return {"frame_width": width, "frame_height": height} if height else {"frame_width": width}
    across, up = sizes = np.ptp(extent, axis=1)
    height = height or round(width * np.clip(up / across, 0.4, 1.1))  # no strip, and no tower
    pixels = np.array([width, height])
    reach = (sizes / pixels).max() * pixels / 2
    middle = np.mean(extent, axis=1)
    xlim, ylim = zip(middle - reach, middle + reach, strict=True)
    return {"frame_width": width, "frame_height": height, "xlim": xlim, "ylim": ylim}


def _dress(plot: Any, panel: hv.Overlay) -> None:
    """What HoloViews has no option for."""
    chart = plot.state
    width = chart.frame_width or FULL
    chart.html_attributes = {"role": "figure", "aria-label": description(panel)}
    chart.toolbar.logo = None
    chart.outline_line_color = FAINT
    chart.output_backend = "canvas"  # thinned figures gain nothing from WebGL
    if chart.sizing_mode == "fixed":  # the frame fixes the size; Bokeh would warn of no width
        chart.sizing_mode = None
    if chart.title is not None:
        chart.title.update(text=wrapped(chart.title.text, width - 30), text_color=INK)
    note = wrapped(panel.cdims.get(NOTE, ""), width)
    if parts := [part for part in chart.below if part.name == "note"]:  # a live plot has it already
        parts[0].text = note
    elif note:
        look: Any = {"text_font_size": "9pt", "text_font_style": "italic", "text_color": INK}
        chart.add_layout(Title(name="note", text=note, **look), "below")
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
            each.formatter.update(**_PLAIN_NUMBERS)
    for bar in (part for part in chart.right if isinstance(part, ColorBar)):
        bar.update(width=12, title_text_font_style="normal", title_standoff=6, padding=6)
        if bar.formatter == "auto":
            bar.formatter = BasicTickFormatter(**_PLAIN_NUMBERS)
    for legend in chart.legend:
        labels = [item.label.value for item in legend.items] or [""]
        legend.update(border_line_color=None, location="top_left", padding=0, margin=2, spacing=7)
        legend.update(ncols=legend_columns(labels, width + 50), glyph_width=26, glyph_height=24)
    for tool in chart.tools if panel.cdims.get(EXTENT) else []:  # a map zooms both axes alike
        if isinstance(tool, BoxZoomTool):
            tool.match_aspect = True
        elif isinstance(tool, WheelZoomTool):
            tool.zoom_on_axis = False


def wrapped(words: str, width: float) -> str:
    """Plain text in lines of at most so many pixels."""
    return textwrap.fill(plain(words), int(width / LETTER))


def _in_notebook(figure: Figure) -> tuple[dict[str, str], dict]:
    """A cell's output and its metadata. HoloViews' display would need an extension and a set-up."""
    return {"text/html": interactive(charts(figure), description(figure))}, {}


hv.Store.set_display_hook("html+js", hv.Overlay, _in_notebook)
hv.Store.set_display_hook("html+js", hv.Layout, _in_notebook)
