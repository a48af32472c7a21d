"""Plots that update in place, with a text alternative and points that can be dragged."""

from collections.abc import Callable, Sequence
from html import escape
from typing import Any
from weakref import WeakSet

import holoviews as hv
import ipywidgets as ipw
import numpy as np
import panel
from bokeh.models import ColumnDataSource, PointDrawTool, SaveTool

from workbench._support.arrays import Floats
from workbench._support.display import table_html
from workbench.plot import style
from workbench.widgets.base import html


class Handles:
    """Rings that can be dragged on a `LivePlot`.

    `moved` is called with a ring's index and its new x and y. While `placing` is true, a click
    elsewhere on the plot calls it with the index after the last.
    """

    def __init__(self, moved: Callable[[int, float, float], Any], size: int = 22) -> None:
        self.moved, self.size, self.placing = moved, size, False
        self.set(np.empty((0, 2)))

    def set(self, points: Floats, labels: Sequence[str] = (), chosen: int | None = None) -> None:
        """Say where the rings are, for the plot's next `show`. The chosen one is drawn heavier."""
        self.points = np.array(points, dtype=float).reshape(-1, 2)
        self._columns = {
            "x": self.points[:, 0].tolist(),
            "y": self.points[:, 1].tolist(),
            "label": [style.plain(style.short(text)) for text in labels] or [""] * len(points),
            "weight": [3.5 if i == chosen else 1.5 for i in range(len(points))],
        }

    def _hook(self, plot: Any, element: Any) -> None:
        if "rings" not in plot.handles:
            plot.handles["rings"] = self._attach(plot.state)
        source, tool = plot.handles["rings"]
        tool.add = self.placing
        if any(list(source.data[name]) != column for name, column in self._columns.items()):
            source.data = {name: list(column) for name, column in self._columns.items()}

    def _attach(self, chart: Any) -> tuple[ColumnDataSource, PointDrawTool]:
        source = ColumnDataSource({name: [] for name in self._columns})
        look = {"source": source, "level": "annotation"}
        rings = chart.scatter(
            size=self.size, line_width="weight", line_color=style.MODEL, fill_color=None, **look
        )
        words = chart.text(
            text="label",
            y_offset=-self.size // 2 - 2,
            text_align="center",
            text_font_size="9pt",
            background_fill_color="white",
            background_fill_alpha=0.75,
            **look,
        )
        rings.nonselection_glyph = words.nonselection_glyph = None
        tool = PointDrawTool(
            renderers=[rings], default_overrides={"label": "", "weight": 1.5}, description="Drag"
        )
        chart.add_tools(tool)
        chart.toolbar.active_drag = chart.toolbar.active_tap = tool
        source.on_change("data", lambda attr, old, new: self._changed(new))
        return source, tool

    def _changed(self, data: dict[str, Any]) -> None:
        points, known = np.column_stack([data["x"], data["y"]]).astype(float), self.points
        if len(points) == len(known) + 1:
            self.moved(len(known), *points[-1].tolist())
        elif len(points) == len(known):
            for index in np.flatnonzero((points != known).any(axis=1)):
                self.moved(int(index), *points[index].tolist())
        else:  # Bokeh deletes a ring on Backspace: a move to where it was draws it again
            self.moved(0, *known[0].tolist())


class Cursor:
    """Dots on a `LivePlot`, or upright lines through them, that move without a new figure."""

    def __init__(self, *, lines: bool = False) -> None:
        self._lines, self._plots = lines, WeakSet[Any]()
        self.move(np.empty((0, 2)))

    def move(self, points: Floats) -> None:
        """Show the cursor at these points at once."""
        self.points = points
        for plot in self._plots:
            plot.handles["cursor"].data = self._columns()
            plot.push()

    def _columns(self) -> dict[str, Floats]:
        return {"x": self.points[:, 0].copy(), "y": self.points[:, 1].copy()}

    def _hook(self, plot: Any, element: Any) -> None:
        if "cursor" not in plot.handles:
            plot.handles["cursor"] = source = ColumnDataSource(self._columns())
            look = {"source": source, "level": "annotation"}
            if self._lines:
                plot.state.vspan(x="x", line_color=style.INK, **look)
            else:
                plot.state.scatter(size=12, fill_color=style.REAL, line_color="white", **look)
            self._plots.add(plot)


class LivePlot:
    """One panel from `style.finish` or `style.finish_map` that is replaced in place.

    The view follows each figure's ``xlim`` and ``ylim`` until the user zooms or pans.
    """

    def __init__(self, handles: Handles | None = None, cursor: Cursor | None = None) -> None:
        self.figure: hv.Overlay | None = None
        self.caption = html("", "wb-caption")
        self._hooks = [*(part._hook for part in (handles, cursor) if part), self._frame]
        self._options: dict[str, Any] = {}
        self._stream = hv.streams.Counter()
        self._empty: list[ipw.Output] = []
        self._reframe = False

    def show(self, figure: hv.Overlay, *, reframe: bool = False) -> None:
        """Replace the figure. `reframe` gives up the user's zoom, as for other data."""
        self._options, self._reframe = figure.opts.get("plot").kwargs, reframe
        # HoloViews would switch tools at each update, and reads an empty list as "no dragging".
        own = {"hooks": [*self._options["hooks"], *self._hooks], "active_tools": [None]}
        self.figure = hv.Overlay(figure.values()).opts(**self._options | own)
        self._stream.event()
        while self._empty:
            self._fill(self._empty.pop())
        self.caption.value = _caption(figure)

    def view(self) -> ipw.VBox:
        """The plot above its text alternative."""
        output = ipw.Output()
        if self.figure is None:
            self._empty.append(output)
        else:
            self._fill(output)
        return ipw.VBox([output, self.caption]).add_class("wb-plot")

    def _fill(self, output: ipw.Output) -> None:
        live = hv.DynamicMap(lambda counter: self.figure, streams=[self._stream], cache_size=1)
        # HoloViews' own display fetches stylesheets from the internet; Panel's inlines them.
        with panel.config.set(inline=True):
            output.append_display_data(panel.pane.HoloViews(live, linked_axes=False))

    def _frame(self, plot: Any, element: Any) -> None:
        chart, options = plot.state, self._options
        # The last tool goes into a menu, and should not be the one that undoes a zoom.
        chart.tools = sorted(chart.tools, key=lambda tool: isinstance(tool, SaveTool))
        chart.update(frame_width=options["frame_width"], frame_height=options["frame_height"])
        given = [(chart.x_range, options.get("xlim")), (chart.y_range, options.get("ylim"))]
        axes = [(span, limits) for span, limits in given if limits and None not in limits]
        zoomed = any(
            abs(span.start - span.reset_start) + abs(span.end - span.reset_end)
            > 1e-6 * abs(span.end - span.start)
            for span, _ in axes
            if span.reset_start is not None
        )
        for span, (start, end) in axes:
            span.update(reset_start=start, reset_end=end)
            if self._reframe or not zoomed:
                span.update(start=start, end=end)


def _caption(figure: hv.Overlay) -> str:
    words, table = f"<p>{escape(style.description(figure))}</p>", style.numbers(figure)
    if table is None:
        return words
    numbers = table_html(table, "The figure's numbers")
    return (
        f'{words}<details><summary>Numbers</summary><div class="wb-numbers" tabindex="0">'
        f"{numbers}</div></details>"
    )
