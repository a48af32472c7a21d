"""Bokeh's charts drawn again by Matplotlib, which needs no browser. `saving.py` calls `render`.

This file lays out the page: axes, ticks, colour bars, the legend and the notes. `_glyphs.py` draws
what is inside the axes. Lengths are in pixels. The Matplotlib figure is one inch square, so that
shares of it are inches; panels lie outside it, and the page is cut to hold them when it is saved.
"""

import warnings
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from workbench.plot import layout, style
from workbench.plot._glyphs import Glyph, colour_scale, models, needs_browser, unmarked

DPI = 96  # pixels in an inch, as in a browser
GAP = 14  # between panels
MARGIN = 4  # around the figure
USUAL_SIDE = 300  # HoloViews' size for a chart that states none
MOST_TICKS = 9
LOOK = {
    "svg.fonttype": "none",  # text stays text
    "pdf.fonttype": 42,  # TrueType, which editors can change
    "svg.hashsalt": "workbench",  # the same figure gives the same bytes
    "text.parse_math": False,
    "text.hinting": "none",  # so that text measures the same in every format
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.family": ["sans-serif", "DejaVu Sans"],
    "savefig.dpi": 300,
    "lines.solid_capstyle": "butt",  # as in Bokeh, so that a bar ends at its value
    "legend.frameon": False,
    "legend.loc": "upper center",
    "legend.borderaxespad": 0,
    "legend.fontsize": 9,
    "legend.columnspacing": 1,
    "legend.handletextpad": 0.4,
    "axes.edgecolor": style.GREY,
    "axes.formatter.limits": (-5, 8),
    "axes.formatter.useoffset": False,
}


def render(charts: Sequence[Any], columns: int, format: str, words: str) -> bytes:
    """A file of the charts in a grid, each at its own size, over one legend and their notes.

    `format` is "svg", "pdf" or "png". `words` go into the file as its description.
    """
    with matplotlib.style.context(["default", LOOK]), warnings.catch_warnings():
        if format == "svg":  # its text is drawn by the reader's fonts, whatever ours lack
            warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib .* natively")
        figure = FigureCanvasAgg(Figure((1, 1), dpi=DPI)).figure
        entries: dict[str, Any] = {}  # the legend's artists, by their labels
        box = _arrange([_panel(figure, chart, entries) for chart in charts], columns)
        middle = box.width / 2 / DPI
        if entries:
            ncols = layout.legend_columns(list(entries), box.width)
            at = (middle, box.y0 / DPI)
            legend = figure.legend(entries.values(), entries, ncols=ncols, bbox_to_anchor=at)
            box = Bbox.union([box, legend.get_window_extent()])
        if notes := [title.text for chart in charts for title in layout.notes(chart)]:
            note = unmarked(style.wrapped(" ".join(notes), box.width))
            text = figure.text(middle, box.y0 / DPI, note, ha="center", va="top", style="italic")
            box = Bbox.union([box, text.get_window_extent()])
        page = Bbox(box.padded(MARGIN).get_points() / DPI)  # "tight" would draw twice
        metadata = {"Description": words, "Date": None}  # no date, so that the bytes repeat
        if format == "pdf":
            metadata = {"Subject": words, "CreationDate": None}
        file = BytesIO()
        figure.savefig(file, format=format, metadata=metadata, bbox_inches=page)
    return file.getvalue()


def _arrange(panels: list[Any], columns: int) -> Bbox:
    """Move panels from the origin into rows below it, and return the box that they fill.

    The columns are all as wide as the widest panel with its labels, so that the axes line up.
    """
    # Beyond the labels, only colour bars need to be measured: the data are clipped to the axes.
    boxes = [axes.get_tightbbox(bbox_extra_artists=axes.child_axes) for axes in panels]
    cell = Bbox.union(boxes)
    pitch = cell.width + GAP  # from one column to the next
    top = 0.0
    for first in range(0, len(panels), columns):
        in_row = slice(first, first + columns)
        row = Bbox.union(boxes[in_row])
        # Each panel's axes start at the origin, so `cell.x0` is the left edge of the labels,
        # and `row.y1` the height of the axes with their title.
        left = -cell.x0
        for axes in panels[in_row]:
            axes.set_position(np.divide([left, top - row.y1, *axes.bbox.size], DPI))
            left += pitch
        top -= row.height + GAP
    return Bbox.from_extents(0, top + GAP / 2, columns * pitch - GAP, 0)


def _panel(figure: Figure, chart: Any, entries: dict[str, Any]) -> Axes:
    """Draw a chart at the figure's origin, and add its legend's labels to `entries`."""
    if not isinstance(chart, models.Plot) or chart.extra_y_ranges:
        raise needs_browser()
    width = chart.frame_width or chart.width or USUAL_SIDE
    height = chart.frame_height or chart.height or USUAL_SIDE
    axes = figure.add_axes((0, 0, width / DPI, height / DPI))
    rules = [part for part in chart.center if not isinstance(part, (models.Grid, models.Legend))]
    parts = [*chart.renderers, *rules]
    artists = {part: Glyph(part, chart).draw(axes) for part in parts}
    # In Bokeh's order, and under the axes' lines and ticks, whose z-order is above 1.
    for artist, order in zip(artists.values(), np.linspace(0, 1, len(parts)), strict=True):
        artist.set_zorder(order)
    for item in (item for legend in chart.legend if legend.visible for item in legend.items):
        if not hasattr(item.label, "value"):  # it names a column
            raise needs_browser()
        entries.setdefault(unmarked(item.label.value), tuple(map(artists.get, item.renderers)))
    _axis(axes, "x", chart.xaxis[0], chart.x_range)
    _axis(axes, "y", chart.yaxis[0], chart.y_range)
    axes.set_frame_on(any(chart.axis.visible))
    axes.set_title(unmarked(chart.title and chart.title.text), loc="left", size=10.5, y=1.0)
    for bar in layout.colour_bars(chart):
        beside = axes.inset_axes((1 + 10 / width, 0, 12 / width, 1))  # 10 away, and 12 wide
        figure.colorbar(colour_scale(bar.color_mapper), beside, label=unmarked(bar.title))
    return axes


def _axis(axes: Axes, name: str, axis: Any, span: Any) -> None:
    """Give the axes' "x" or "y" the scale, the ticks and the range of Bokeh's `axis` and `span`."""
    if isinstance(axis, models.DatetimeAxis):
        raise needs_browser()
    drawn = getattr(axes, f"{name}axis")
    is_x = name == "x"
    limits, ticks = _limits_and_ticks(axis, span)
    if isinstance(axis, models.LogAxis):
        axes.set(**{f"{name}scale": "log"})
        drawn.set_minor_locator(ticker.NullLocator())
        drawn.set_major_formatter("{x:g}")
    elif ticks is None:  # as many round numbers as have room
        most = drawn.get_tick_space()
        if is_x:  # where numbers stand end to end, two letters apart
            digits = max(len(style.coordinate(end, np.ptp(limits))) for end in limits)
            most = min(most, axes.bbox.width // (style.LETTER * (digits + 2)))
        locator = ticker.MaxNLocator(np.clip(most, 1, MOST_TICKS), steps=[1, 2, 5, 10])
        drawn.set_major_locator(locator)
    if ticks is not None:
        slant = {}
        if is_x and not isinstance(angle := axis.major_label_orientation, str):
            slant = {"rotation": np.degrees(angle), "ha": "right", "rotation_mode": "anchor"}
        drawn.set_ticks(list(ticks), list(map(unmarked, ticks.values())), **slant)
    axes.set(**{f"{name}lim": limits, f"{name}label": unmarked(axis.axis_label)})
    drawn.set_tick_params(labelsize=9)
    drawn.set_visible(axis.visible)


def _limits_and_ticks(axis: Any, span: Any) -> tuple[tuple[float, float], dict[float, str] | None]:
    """An axis's two ends, and its ticks' words by their places; None if Bokeh chooses the ticks."""
    if isinstance(span, models.FactorRange):  # categories, each in the middle of a unit
        ticks = {index + 0.5: factor for index, factor in enumerate(span.factors)}
        return (0, len(ticks)), ticks
    limits = (span.start, span.end)
    if not isinstance(axis.ticker, models.FixedTicker):
        return limits, None
    names = {float(tick): words for tick, words in axis.major_label_overrides.items()}
    return limits, {tick: names.get(tick, f"{tick:g}") for tick in axis.ticker.ticks}
