"""A plot that follows the kernel, with rings that can be dragged. `live_plot.js` is its page.

The kernel's figure is the only truth. A page asks for all of it when it loads, and then gets what
changes. It sends back nothing but explicit edits: this ring, of this view, to here.
"""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import Any, Literal

import anywidget
import bokeh
import holoviews as hv
import ipywidgets as ipw
import numpy as np
import traitlets
from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.models import SaveTool
from bokeh.settings import settings

from workbench import plot
from workbench._support.arrays import Floats
from workbench._support.display import table_html
from workbench.widgets.base import Widget, html

Zoom = Literal["follow", "reset", "stay"]
_FOLLOWED = {"xlim", "ylim", "xticks", "yticks"}  # options that change in place


class Rings:
    """Points on a `LivePlot` that the user can choose and drag.

    ``touched(ring, to)`` gets a ring's index and its new x and y. A click on a ring has no `to`,
    and a click elsewhere, which counts while `placing`, has no `ring`.
    """

    def __init__(self, touched: Callable[[Any, Any], Any], size: int) -> None:
        self.touched, self._size = touched, size
        self.view = 0
        self._meaning: Any = None
        self.set(None, np.empty((0, 2)))

    def set(
        self,
        meaning: Any,
        points: Floats,
        chosen: int | None = None,
        names: Sequence[str] = (),
        placing: bool = False,
    ) -> None:
        """Place the rings for the plot's next `show`.

        Once what they stand for, their `meaning`, has changed, edits of the old view are dropped.
        """
        self.view += int(meaning != self._meaning)
        self._meaning = meaning
        self.drawn = {"view": self.view, "points": points.tolist(), "chosen": chosen}
        self.drawn |= {"names": list(names), "placing": placing, "size": self._size}


class LivePlot(anywidget.AnyWidget):
    """One panel of a figure above its text alternative. It keeps the user's zoom as it changes."""

    _esm = Path(__file__).with_name("live_plot.js")
    _css = Path(__file__).with_name("widget.css")
    version = traitlets.Unicode(bokeh.__version__).tag(sync=True)

    def __init__(self, owner: Widget, rings: Rings | None = None) -> None:
        super().__init__()
        self.figure: hv.Overlay | None = None
        self.caption = html("", "wb-caption")
        self._owner, self._rings = owner, rings
        self._marks: dict[str, Any] = {"rings": None, "dots": [], "line": None}
        self._chart: _Chart | None = None
        self._watched, self._sent = False, 0
        self.on_msg(lambda _, message, __: self._receive(message))

    def view(self) -> ipw.VBox:
        return ipw.VBox([self, self.caption]).add_class("wb-plot")

    def show(self, figure: hv.Overlay | str, zoom: Zoom = "follow") -> None:
        """Draw a figure and the rings, or say why there is none.

        The axes `follow` the figure's unless the user has zoomed, are `reset` to them, or `stay`.
        """
        before, self.figure = self.figure, None if isinstance(figure, str) else figure
        self._marks["rings"] = self._rings and self._rings.drawn
        if self.figure is before:
            self._tell()
        elif self._chart and self.figure and self._chart.can_become(self.figure):
            self._tell(changes=self._chart.become(self.figure), zoom=zoom)
        elif self._watched:
            self._chart = self.figure and _Chart(self.figure)
            self._tell(whole=self._chart and self._chart.whole(), zoom=zoom)
        self.caption.value = _caption(figure)

    def point(self, dots: Sequence[Floats] = (), line: float | None = None) -> None:
        """Move the cursor at once: dots at these points, and an upright line at this x."""
        seen = [dot.tolist() for dot in dots if np.isfinite(dot).all()]
        self._marks |= {"dots": seen, "line": line}
        self._tell()

    def _tell(self, **news: Any) -> None:
        if self._watched:
            self._sent += 1
            frame = self.figure and _frame(self.figure)
            self.send({"number": self._sent, "frame": frame, **self._marks, **news})

    def _receive(self, message: dict[str, Any]) -> None:
        if message["kind"] == "edit":
            self._owner.edit(lambda: self._edit(message), compute="to" in message)
            return
        with self._owner.guarded():
            self._watched, self._chart = True, self._chart or (self.figure and _Chart(self.figure))
            if not message["has_bokeh"]:  # so that a widget needs no network, and no other cell
                self.send(
                    {"bokeh": (settings.bokehjs_path() / "js/bokeh.min.js").read_text("utf8")}
                )
            self._tell(whole=self._chart and self._chart.whole())

    def _edit(self, message: dict[str, Any]) -> None:
        if self._rings and message["view"] == self._rings.view:
            self._rings.touched(message.get("ring"), message.get("to"))
        elif "to" in message:
            raise ValueError("The plot changed while you were pointing at it, so nothing moved.")


class _Chart:
    """A figure as Bokeh's models. Giving them a like figure is far quicker than new ones."""

    def __init__(self, figure: hv.Overlay) -> None:
        self._figure, self._layers, self._look = figure, _layers(figure), _look(figure)
        self._stream, self._document = hv.streams.Counter(), Document()
        live = hv.DynamicMap(lambda counter: self._figure, streams=[self._stream], cache_size=1)
        self._plot = hv.renderer("bokeh").get_plot(live, doc=self._document)
        chart = self._plot.state
        # The last tool goes into a menu, and should not be the one that undoes a zoom.
        chart.tools = sorted(chart.tools, key=lambda tool: isinstance(tool, SaveTool))
        self._document.add_root(chart)
        self._events: list[Any] = []
        self._document.on_change(lambda event: self._events.append(event))

    def whole(self) -> dict[str, Any]:
        return {"doc": self._document.to_json(deferred=False), "root_id": self._plot.state.id}

    def can_become(self, figure: hv.Overlay) -> bool:
        """Whether it has the same layers. Without a legend, lines and points can be hidden."""
        layers, bare = _layers(figure), figure.opts.get("plot").kwargs.get("show_legend") is False
        hidden = {each for each in self._layers if bare and each[0] in (hv.Curve, hv.Points)}
        return self._layers - hidden <= layers <= self._layers and _look(figure) == self._look

    def become(self, figure: hv.Overlay) -> list[Any]:
        """Take the figure's data, and return the changes in the form of a Bokeh patch."""
        before, self._figure = self._figure, figure
        self._events, models = [], self._document.models
        if _lines(figure) and _lines(figure) == _lines(before):
            self._move_lines()
        else:
            self._stream.event()
        serializer = Serializer(references=models.synced_references, deferred=False)
        changes = serializer.encode(self._events)
        models.flush_synced(lambda model: not serializer.has_ref(model))
        return changes

    def _move_lines(self) -> None:
        """What HoloViews would do where only the points of lines differ, in a tenth of the time."""
        drawn = {
            each.current_frame.label: each.handles
            for each in self._plot.subplots.values()
            if each.current_frame is not None
        }
        for line in self._figure:
            source, glyph = drawn[line.label]["source"], drawn[line.label]["glyph"]
            source.data = {glyph.x: line.dimension_values(0), glyph.y: line.dimension_values(1)}
        self._plot.state.html_attributes |= {"aria-label": plot.description(self._figure)}


def _layers(figure: hv.Overlay) -> set[Any]:
    return {
        (type(layer), key, *(each.pprint_label for each in layer.dimensions()))
        for key, layer in figure.items()
    }


def _lines(figure: hv.Overlay) -> list[Any]:
    """The labels and looks of a figure that has only lines, each with a label of its own."""
    alone = len({each.label for each in figure if type(each) is hv.Curve}) == len(figure)
    return [
        (each.label, hv.Store.lookup_options("bokeh", each, "style").kwargs)
        for each in figure
        if alone
    ]


def _look(figure: hv.Overlay) -> str:
    options = figure.opts.get("plot").kwargs
    return repr({name: value for name, value in options.items() if name not in _FOLLOWED})


def _frame(figure: hv.Overlay) -> list[list[float]]:
    """Where each axis starts and ends."""
    options = figure.opts.get("plot").kwargs
    x, y = (np.array(options[name], float).tolist() for name in ("xlim", "ylim"))
    return [x, y[::-1] if options.get("invert_yaxis") else y]


def _caption(figure: hv.Overlay | str) -> str:
    if isinstance(figure, str):
        return f"<p>{escape(figure)}</p>"
    words, table = f"<p>{escape(plot.description(figure))}</p>", plot.numbers(figure)
    if table is None:
        return words
    numbers = table_html(table, "The figure's numbers")
    return (
        f'{words}<details><summary>Numbers</summary><div class="wb-numbers" tabindex="0">'
        f"{numbers}</div></details>"
    )
