"""A live plot whose lines can move without a new figure, which is several times quicker."""

from typing import Any
from weakref import WeakSet

import holoviews as hv
import numpy as np

from workbench.plot import style
from workbench.plot.decomposition import Sketch
from workbench.widgets.live import Handles, LivePlot, _caption


class LiveLines(LivePlot):
    """`show` a figure of labelled curves, and then `move` them for as long as its axes will do."""

    def __init__(self, handles: Handles | None = None) -> None:
        super().__init__(handles)
        self._handles, self._plots = handles, WeakSet[Any]()
        self._sketch: Sketch | None = None
        self._hooks.append(self._move_lines)

    def show(self, figure: hv.Overlay, *, reframe: bool = False) -> None:
        self._sketch = None
        super().show(figure, reframe=reframe)

    def move(self, sketch: Sketch) -> None:
        """Give each curve the points that the sketch has under its label."""
        self._sketch = sketch
        for plot in list(self._plots):
            self._move_lines(plot, None)
            if self._handles is not None:
                self._handles._hook(plot, None)
            plot.push()
        self.caption.value = _caption(style.finish(hv.Overlay(), sketch.words, sketch.table))

    def _move_lines(self, plot: Any, element: Any) -> None:
        self._plots.add(plot)
        if self._sketch is None:
            return
        plot.state.html_attributes = {"role": "figure", "aria-label": self._sketch.words}
        for curve in plot.subplots.values():
            source, glyph = curve.handles["source"], curve.handles["glyph"]
            x, y = self._sketch.lines[curve.current_frame.label].T.copy()
            if not np.array_equal([source.data[glyph.x], source.data[glyph.y]], [x, y], True):
                source.data = {glyph.x: x, glyph.y: y}
