"""From layers to a figure, and from a figure to its words, its numbers and its Bokeh charts.

A *panel* is one pair of axes: an `hv.Overlay` of layers. A *figure* is one panel, or an `hv.Layout`
of several. A *chart* is a panel as Bokeh's models. Each plot function makes its panels with
`finish`, and ends with `grid`.

A panel carries its text alternative, its table of numbers and its note as constant dimensions
(`cdims`), since HoloViews keeps those when a user changes the panel's options. Sizes are in pixels.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import holoviews as hv
import numpy as np
import pandas as pd
from bokeh.models import BasicTickFormatter, BoxZoomTool, WheelZoomTool
from bokeh.models.annotations.labels import Title
from bokeh.models.annotations.legends import ColorBar

from workbench._support.arguments import instance, whole
from workbench.plot import style
from workbench.plot.embedding import interactive

WORDS, TABLE, NOTE, EXTENT = map(hv.Dimension, ("description", "numbers", "note", "extent"))
MAP_SHAPES = (0.4, 1.1)  # the least and the most height of a map's frame, over its width
SIDES = (50, 4000)  # the least and the most pixels that a user may ask for
LEGEND_KEY = 40  # the width of a legend's entry without its words

Figure: TypeAlias = hv.Overlay | hv.Layout
Size = tuple[int, int | None] | None  # width and height inside the axes; None is the usual one

_NO_EXPONENTS: Any = {"power_limit_high": 8, "power_limit_low": -5}  # between these powers of ten


def finish(
    layers: list[Any],
    words: str,
    table: Any = None,
    /,
    *,
    title: str = "",
    width: int = style.FULL,
    height: int | None = None,
    extent: Any = None,
    **options: Any,
) -> hv.Overlay:
    """The layers as a panel, with `words` as its text alternative and `table` as its numbers.

    `options` are HoloViews plot options, but ``width`` and ``height`` are measured inside the axes.
    With ``extent``, the x and y ranges that it must hold, the panel is a map of equal scales.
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
    panel = hv.Overlay(layers, cdims={WORDS: words, TABLE: table, EXTENT: extent})
    return panel.opts(**look, backend="bokeh")


def grid(panels: list[hv.Overlay], size: Size, note: str = "", columns: int = 2) -> Figure:
    """The panels as one figure, with a `note` under the last. `size` is a user's `panel_size`."""
    count = len(panels)
    if size is None and min(columns, count) > 1:
        size = (style.HALF, None)
    if size is not None:
        width, height = _checked(size)
        panels = [each.opts(**_frame(each.cdims[EXTENT], width, height)) for each in panels]
    last = panels[-1]
    last.cdims[NOTE] = note.strip()
    if count == 1:
        return last
    # Each panel keeps its own toolbar, as it does in a notebook.
    figure = hv.Layout(panels).cols(columns)
    return figure.opts(title="", shared_axes=False, merge_tools=False, backend="bokeh")


def panels(figure: Any) -> list[Any]:
    """The list of a `figure`'s panels, each a figure of its own.

    >>> first = wb.plot.panels(wb.plot.paths(study))[0]
    """
    instance(figure, hv.core.Dimensioned, "a figure, such as wb.plot.paths(study)")
    return figure.values() if isinstance(figure, (hv.Layout, hv.NdLayout)) else [figure]


def chart_of(panel: Any, tools: bool = True) -> Any:
    """Bokeh's model of a panel. One for a picture needs no `tools`, which take time to make."""
    if not tools and WORDS in panel.cdims:  # a user's own kind of plot may not have the option
        panel = panel.clone().opts(toolbar="disable", backend="bokeh")
    return hv.render(panel, backend="bokeh")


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
    tables = [table for panel in panels(figure) if (table := panel.cdims.get(TABLE)) is not None]
    return pd.concat(tables, ignore_index=not any(tables[0].index.names)) if tables else None


def legend_columns(labels: Sequence[str], width: float) -> int:
    """How many entries of a legend stand side by side in this width, in rows of even length."""
    count = len(labels)
    room = max(width // (style.LETTER * max(map(len, labels)) + LEGEND_KEY), 1)
    return math.ceil(count / math.ceil(count / room))


def colour_bars(chart: Any) -> list[Any]:
    """A chart's colour bars. Bokeh's own `select` would take as long as drawing them."""
    around = [*chart.right, *chart.left, *chart.above, *chart.below]
    return [part for part in around if isinstance(part, ColorBar)]


def notes(chart: Any) -> list[Any]:
    """The titles under a chart that hold its panel's note: one, or none."""
    return [part for part in chart.below if part.name == NOTE.name]


def _checked(size: Any) -> tuple[int, int | None]:
    """A user's `panel_size` as whole numbers."""
    if np.shape(size) != (2,):
        raise ValueError(f"panel_size must be (width, height) in pixels, not {size!r}.")
    width, height = size
    width = whole("The width in panel_size", width, *SIDES)
    return width, None if height is None else whole("The height in panel_size", height, *SIDES)


def _frame(extent: style.Limits | None, width: int, height: int | None) -> dict[str, Any]:
    """The options of a frame of this size. A map's has equal scales, and holds its `extent`."""
    if extent is None:
        return {"frame_width": width, "frame_height": height} if height else {"frame_width": width}
    across, up = np.ptp(extent, axis=1)
    height = height or round(width * np.clip(up / across, *MAP_SHAPES))
    unit_per_pixel = max(across / width, up / height)
    reach = np.multiply([width, height], unit_per_pixel / 2)
    middle = np.mean(extent, axis=1)
    xlim, ylim = zip(middle - reach, middle + reach, strict=True)
    return {"frame_width": width, "frame_height": height, "xlim": xlim, "ylim": ylim}


def _dress(plot: Any, panel: hv.Overlay) -> None:
    """Set on a panel's chart what HoloViews has no option for. It calls this after each drawing."""
    chart = plot.state
    width = chart.frame_width or style.FULL
    chart.html_attributes = {"role": "figure", "aria-label": description(panel)}
    chart.toolbar.logo = None
    chart.outline_line_color = style.FAINT
    chart.output_backend = "canvas"  # thinned figures gain nothing from WebGL
    if chart.sizing_mode == "fixed":  # the frame fixes the size; Bokeh would warn of no width
        chart.sizing_mode = None
    if chart.title:
        chart.title.text = style.wrapped(chart.title.text, width - 30)  # bold letters are wider
        chart.title.text_color = style.INK
    _write_note(chart, style.wrapped(panel.cdims.get(NOTE, ""), width))
    for axis in chart.axis:
        _dress_axis(axis)
    for bar in colour_bars(chart):
        bar.update(width=12, title_text_font_style="normal", title_standoff=6, padding=6)
        if bar.formatter == "auto":
            bar.formatter = BasicTickFormatter(**_NO_EXPONENTS)
    for legend in chart.legend:
        labels = [item.label.value for item in legend.items] or [""]
        legend.ncols = legend_columns(labels, width + 50)  # it also has the room under the y axis
        legend.update(
            border_line_color=None,
            location="top_left",
            padding=0,
            margin=2,
            spacing=7,
            glyph_width=26,
            glyph_height=24,
        )
    if panel.cdims.get(EXTENT):  # a map zooms both axes alike
        for tool in chart.tools:
            match tool:
                case BoxZoomTool():
                    tool.match_aspect = True
                case WheelZoomTool():
                    tool.zoom_on_axis = False


def _write_note(chart: Any, note: str) -> None:
    """Put the note under the chart. A widget's chart is drawn again, and may have one."""
    if present := notes(chart):
        present[0].text = note
    elif note:
        look: Any = {"text_font_size": "9pt", "text_font_style": "italic", "text_color": style.INK}
        chart.add_layout(Title(name=NOTE.name, text=note, **look), "below")


def _dress_axis(axis: Any) -> None:
    """Give an axis quiet lines, upright words that are never read as TeX, and plain numbers."""
    axis.update(
        axis_label=style.plain(axis.axis_label or ""),
        axis_label_text_font_style="normal",
        axis_label_text_color=style.INK,
        axis_line_color=style.GREY,
        major_tick_line_color=style.GREY,
        major_tick_in=0,
        minor_tick_line_color=None,
        major_label_overrides={
            tick: style.plain(words) for tick, words in axis.major_label_overrides.items()
        },
    )
    if isinstance(axis.formatter, BasicTickFormatter):
        axis.formatter.update(**_NO_EXPONENTS)


def _in_notebook(figure: Figure) -> tuple[dict[str, str], dict]:
    """A cell's output and its metadata. HoloViews' display would need an extension and a set-up."""
    charts = [chart_of(panel) for panel in panels(figure)]
    return {"text/html": interactive(charts, description(figure))}, {}


hv.Store.set_display_hook("html+js", hv.Overlay, _in_notebook)
hv.Store.set_display_hook("html+js", hv.Layout, _in_notebook)
