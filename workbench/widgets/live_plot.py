"""A plot that follows the kernel, with rings that can be dragged. `live_plot.js` is its page.

The kernel's figure is the only truth. A *page*, which is one view of the widget in a browser, asks
for the whole figure when it is attached, and then gets what changes. It sends back nothing but
explicit edits, such as {"kind": "edit", "view": 3, "ring": 0, "to": [x, y]}.

That "view" is `Rings.view`, a counter that rises whenever the rings come to stand for other things,
so that a late edit can be dropped. It is unrelated to `LivePlot.view()`, which lays out the plot.

The *chart* is the figure as Bokeh's models. The *marks* are drawn over it by the page: the rings,
and a cursor of dots and a line. Each message has the marks, a running `number`, and the `frame`,
which is the axes' limits. It may also have the `whole` chart, or the `changes` to it.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import anywidget
import holoviews as hv
import ipywidgets as ipw
import numpy as np
import traitlets
from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.models import SaveTool

from workbench import plot
from workbench._support.arrays import Floats
from workbench._support.display import table_html
from workbench.plot import embedding
from workbench.widgets.base import folded, html, paragraphs
from workbench.widgets.events import Events

Zoom = Literal["follow", "reset", "stay"]
_FOLLOWED = {"xlim", "ylim", "xticks", "yticks"}  # options that change in place
_ELEMENT = (
    '<workbench-plot class="wb-live" data-model="{model}" data-library="{library}">'
    "Waiting for the kernel to draw this plot…</workbench-plot>"
)


class Rings:
    """Points on a `LivePlot` that the user can choose and drag, `size` pixels across.

    ``touched(ring, to)`` gets a ring's index and its new x and y. A click on a ring has no `to`,
    and a click elsewhere, which counts while `placing`, has no `ring`.
    """

    def __init__(self, touched: Callable[[Any, Any], Any], size: int) -> None:
        self.touched = touched
        self.view = 0  # counts the changes of meaning
        self.drawn: dict[str, Any] | None = None
        self._size = size
        self._meaning: Any = None

    def set(
        self,
        meaning: Any,
        points: Floats,
        chosen: int | None = None,
        names: Sequence[str] = (),
        placing: bool = False,
    ) -> None:
        """Place the rings at these (n, 2) points, for the plot's next `show`.

        `meaning` is any value that changes when the rings come to stand for other things, such as
        the features of another stimulus. Edits that the page made before that are then dropped.
        """
        if meaning != self._meaning:
            self.view += 1
        self._meaning = meaning
        self.drawn = {
            "view": self.view,
            "points": points.tolist(),
            "chosen": chosen,
            "names": names,
            "placing": placing,
            "size": self._size,
        }


class _Script(anywidget.AnyWidget):
    """Brings one plot's script and style to the page, and is never displayed.

    anywidget gives up on a model's views and messages if its script takes over 2 s to load, as on
    a busy machine. It still runs the script, which talks through the plot's own model instead.
    """

    _esm = embedding.SCRIPT + Path(__file__).with_name("live_plot.js").read_text(encoding="utf-8")
    _css = Path(__file__).with_name("widget.css")
    plot_id = traitlets.Unicode().tag(sync=True)


class LivePlot(ipw.HTML):
    """One panel of a figure above its text alternative. It keeps the user's zoom as it changes."""

    def __init__(self, events: Events, rings: Rings | None = None) -> None:
        super().__init__()
        self.value = _ELEMENT.format(model=self.model_id, library=embedding.BOKEH)
        self.figure: hv.Overlay | None = None
        self.caption = html(css_class="wb-caption")
        self._script = _Script(plot_id=self.model_id)
        self._events = events
        self._rings = rings
        self._marks: dict[str, Any] = {"rings": None, "dots": [], "line": None}
        self._chart: _Chart | None = None
        self._watched = False  # nothing is rendered until a page has asked
        self._sent = 0  # a page that misses a message asks for everything again
        self.on_msg(self._receive)

    def view(self) -> ipw.VBox:
        """The plot above its caption."""
        return ipw.VBox([self, self.caption]).add_class("wb-plot")

    def show(self, figure: hv.Overlay | str, zoom: Zoom = "follow") -> None:
        """Draw a figure and the rings, or say why there is none.

        The axes `follow` the figure's unless the user has zoomed, are `reset` to them, or `stay`.
        """
        before = self.figure
        self.figure = None if isinstance(figure, str) else figure
        self._marks["rings"] = self._rings and self._rings.drawn
        # Send the least that will do: only the marks, or a patch to the chart, or a new chart.
        if self.figure is before:
            self._tell()
        elif self._chart and self.figure and self._chart.can_become(self.figure):
            self._tell(changes=self._chart.become(self.figure), zoom=zoom)
        elif self._watched:
            self._chart = None
            self._tell_whole(zoom)
        self.caption.value = _caption(figure)

    def point(self, dots: Sequence[Floats] = (), line: float | None = None) -> None:
        """Move the cursor at once: dots at these points, and an upright line at this x."""
        seen = [dot.tolist() for dot in dots if np.isfinite(dot).all()]
        self._marks |= {"dots": seen, "line": line}
        self._tell()

    def _tell(self, **news: Any) -> None:
        """Send the pages the marks and any `news`, if a page has asked for this plot."""
        if self._watched:
            self._sent += 1
            frame = self.figure and _frame(self.figure)
            self.send({"number": self._sent, "frame": frame, **self._marks, **news})

    def _tell_whole(self, zoom: Zoom = "follow") -> None:
        """Send the whole chart, which is made if there is none yet."""
        self._chart = self._chart or (self.figure and _Chart(self.figure))
        self._tell(whole=self._chart and self._chart.whole(), zoom=zoom)

    def _receive(self, _: object, message: dict[str, Any], _buffers: object = None) -> None:
        """Answer a page's message: an edit, or a request for the whole chart.

        `act` runs the edit now, and has the owning widget redraw soon. Only an edit with a "to"
        changes the data, so only then is the widget's result computed again. `guarded` shows any
        error in that widget's status.
        """
        if message["kind"] == "edit":
            self._events.act(lambda: self._edit(message), compute="to" in message)
            return
        with self._events.guarded():
            self._watched = True
            if not message["has_bokeh"]:  # so that a widget needs no network, and no other cell
                self.send({"bokeh": embedding.packed_bokeh()})
            self._tell_whole()

    def _edit(self, message: dict[str, Any]) -> None:
        """Pass on a click or a drag, unless the rings have since changed their meaning."""
        if self._rings and message["view"] == self._rings.view:
            self._rings.touched(message.get("ring"), message.get("to"))
        elif "to" in message:
            raise ValueError("The plot changed while you were pointing at it, so nothing moved.")


class _Chart:
    """A figure as Bokeh's models. Giving them new data is far quicker than making new models.

    HoloViews does that for a `DynamicMap` whenever its stream fires. The document that holds the
    models reports each change, and those reports are what a page is sent.
    """

    def __init__(self, figure: hv.Overlay) -> None:
        self._figure = figure
        self._layers = _layers(figure)
        self._stream = hv.streams.Counter()
        self._document = Document()
        self._changes: list[Any] = []
        live = hv.DynamicMap(lambda counter: self._figure, streams=[self._stream], cache_size=1)
        self._plot = hv.renderer("bokeh").get_plot(live, doc=self._document)
        chart = self._plot.state
        # The last tool goes into a menu, and should not be the one that undoes a zoom.
        chart.tools = sorted(chart.tools, key=lambda tool: isinstance(tool, SaveTool))
        self._document.add_root(chart)
        self._document.on_change(lambda event: self._changes.append(event))

    def whole(self) -> dict[str, Any]:
        """The chart in the form that `embed` in `figure.js` takes."""
        return {"doc": self._document.to_json(deferred=False), "root_id": self._plot.state.id}

    def can_become(self, figure: hv.Overlay) -> bool:
        """Whether the chart can show this figure: it must have the same layers and options.

        Without a legend the figure may lack some lines and points, which are then hidden. With
        a legend it may not, since the legend would keep the entry of a hidden layer. Nor may it
        lack other kinds of layer: a hidden image, for one, would leave its colour bar behind.
        """
        needed = self._layers  # each is a tuple that starts with the layer's class
        if _options(figure).get("show_legend") is False:
            needed = {each for each in needed if each[0] not in (hv.Curve, hv.Points)}
        return needed <= _layers(figure) <= self._layers and _look(figure) == _look(self._figure)

    def become(self, figure: hv.Overlay) -> list[Any]:
        """Take the figure's data, and return the changes in the form of a Bokeh patch."""
        lines = _lines(figure)
        same_lines = lines and lines == _lines(self._figure)
        self._figure = figure
        self._changes = []
        if same_lines:
            self._move_lines()
        else:
            self._stream.event()
        # Models that the page already has go by reference, and new ones whole.
        models = self._document.models
        serializer = Serializer(references=models.synced_references, deferred=False)
        patch = serializer.encode(self._changes)
        # Mark the models in this patch as sent, so that the next patch only refers to them. The
        # function tells Bokeh which models are still new: those that the serializer has not met.
        models.flush_synced(lambda model: not serializer.has_ref(model))
        return patch

    def _move_lines(self) -> None:
        """What HoloViews would do where only the points of lines differ, in a tenth of the time."""
        drawn = {
            each.current_frame.label: each.handles
            for each in self._plot.subplots.values()
            if each.current_frame is not None
        }
        for line in self._figure:
            handles = drawn[line.label]
            glyph = handles["glyph"]
            x, y = line.array().T
            handles["source"].data = {glyph.x: x, glyph.y: y}
        self._plot.state.html_attributes |= {"aria-label": plot.description(self._figure)}


def _layers(figure: hv.Overlay) -> set[Any]:
    """What tells each layer from another: its kind, its name and its axes."""
    return {
        (type(layer), key, *(each.pprint_label for each in layer.dimensions()))
        for key, layer in figure.items()
    }


def _lines(figure: hv.Overlay) -> list[Any]:
    """Each line's label and options, if the figure has only lines with distinct labels; else []."""
    labels = {each.label for each in figure if type(each) is hv.Curve}
    if len(labels) < len(figure):
        return []
    return [(each.label, hv.Store.lookup_options("bokeh", each, "style").kwargs) for each in figure]


def _options(figure: hv.Overlay) -> dict[str, Any]:
    """A figure's plot options, such as its limits."""
    return hv.Store.lookup_options("bokeh", figure, "plot").kwargs


def _look(figure: hv.Overlay) -> str:
    """The options that only a new chart can change."""
    return repr({name: value for name, value in _options(figure).items() if name not in _FOLLOWED})


def _frame(figure: hv.Overlay) -> list[list[float]]:
    """Where each axis starts and ends. An end that is left open is that of the data, if any."""
    options = _options(figure)
    limits = np.array([options["xlim"], options["ylim"]], float)
    for axis, end in np.argwhere(np.isnan(limits)).tolist():
        # Without data an axis runs from 0 to 1, which are the indices of its two ends.
        limits[axis, end] = np.nan_to_num(figure.range(axis)[end], nan=end)
    x, y = limits.tolist()
    return [x, y[::-1] if options.get("invert_yaxis") else y]


def _caption(figure: hv.Overlay | str) -> str:
    """The HTML under a plot: the figure's words and numbers, or why there is no figure."""
    if isinstance(figure, str):
        return paragraphs([figure])
    words = paragraphs([plot.description(figure)])
    if (table := plot.numbers(figure)) is None:
        return words
    return words + folded("Numbers", table_html(table, "The figure's numbers"))
