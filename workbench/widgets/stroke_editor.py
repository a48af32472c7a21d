"""Choosing one stroke, and changing its target points and timing by mouse or keyboard."""

from collections.abc import Callable
from functools import partial
from typing import Any

import ipywidgets as ipw
import numpy as np
import pandas as pd

from workbench.ktt import Decomposition
from workbench.plot import MAX_STROKES, StrokeView
from workbench.trajectories.dataset import AXES
from workbench.widgets.base import Widget, html, offer, row
from workbench.widgets.live_plot import Rings

Action = Callable[..., None]
PLANES = {"from above (x, y)": (0, 1), "from the side (x, z)": (0, 2), "end on (y, z)": (1, 2)}


class StrokeEditor:
    """Turns its controls into calls of ``apply(edit, **arguments)``, and refreshes its `owner`.

    The owner gives `rings` to a `LivePlot`, and calls `show` after each edit, and in `follow`
    after each new choice.
    """

    def __init__(self, owner: Widget, apply: Action, follow: Action, dimensions: int) -> None:
        self._apply, self._follow, self._axes = apply, follow, list(AXES[:dimensions])
        self._targets, self._decimals = pd.DataFrame(), 0
        self._anchor: tuple[Any, float, float] = None, 0.0, 1.0  # the bell that the sliders vary
        self._trial: str | None = None
        self.rings = Rings(self._touched, size=14)
        self.run = ipw.Dropdown(description="Run")
        self.stroke = ipw.IntSlider(description="Stroke", layout={"width": "240px"})
        self.point = ipw.Dropdown(description="Target point at its", options={"end": 1, "start": 0})
        self.place = [ipw.FloatText(description=axis) for axis in self._axes]
        self.view = ipw.Dropdown(description="Seen", options=PLANES)
        wide = {"width": "300px"}
        self.shift = ipw.IntSlider(0, -200, 200, description="Shift (%)", layout=wide)
        self.width = ipw.IntSlider(100, 25, 300, description="Width (%)", layout=wide)
        self.bell = html()
        self.view.layout.display = None if dimensions == 3 else "none"
        self.add = ipw.Button(description="Add a stroke", tooltip="Splits the chosen one in two")
        self.remove = ipw.Button(description="Remove the stroke")

        for axis, box in enumerate(self.place):
            owner.on(box, partial(self._typed, axis))
        for slider in (self.shift, self.width):
            owner.on(slider, partial(self._retime, slider.description))
        for control in (self.run, self.stroke, self.point, self.view):
            owner.on(control, follow, compute=False)
        owner.on(self.add, self._add)
        owner.on(self.remove, lambda: apply("remove_stroke", **self._chosen))

    @property
    def plane(self) -> tuple[int, int]:
        """The two axes in view."""
        return self.view.value

    def show(self, result: Decomposition, numbering: Any) -> tuple[StrokeView, int]:
        """Set the controls from one trial. Returns what to draw, and the chosen row.

        `numbering` must change whenever a stroke's number comes to mean another stroke.
        """
        chosen = self._choose(result)
        start = chosen - chosen % MAX_STROKES
        view = StrokeView(result, slice(start, min(start + MAX_STROKES, len(result.table))))
        self._targets = targets = view.targets
        at = targets[self._axes].to_numpy()
        self._decimals = 4 - round(float(np.log10(np.ptp(at, axis=0).max() or 1)))
        self.rings.set((numbering, start, self.plane), at[:, self.plane], self._ring)
        for box, value in zip(self.place, at[self._ring], strict=True):
            box.step, box.value = 10.0 ** (2 - self._decimals), round(value, self._decimals)
        self._set_sliders(*result.timing().iloc[chosen].tolist())
        return view, chosen

    def rows(self) -> list[ipw.Widget]:
        return [
            row(self.run, self.stroke, self.point, row(*self.place)),
            row(self.shift, self.width, self.bell),
        ]

    @property
    def _chosen(self) -> dict[str, int]:
        return {"run": self.run.value, "stroke": self.stroke.value}

    @property
    def _point(self) -> int:
        return int(self.stroke.value + self.point.value)

    @property
    def _ring(self) -> int:
        run, point = (self._targets[name].to_numpy() for name in ("run", "point"))
        return int(np.argmax((run == self.run.value) & (point == self._point)))

    @property
    def _timing(self) -> dict[str, float]:
        """The bell that the sliders describe, to five digits of its width."""
        _, centre, width = self._anchor
        digits = 5 - round(float(np.log10(width)))
        return {
            "centre": round(centre + width * self.shift.value / 100, digits),
            "width": round(width * self.width.value / 100, digits),
        }

    def _choose(self, result: Decomposition) -> int:
        trial, runs = result.quality.index[0], result.table.run.to_numpy()
        if trial != self._trial:
            self._trial, self.run.options, self.stroke.value = trial, (), 0
        offer(self.run, pd.unique(runs).tolist())
        rows = np.flatnonzero(runs == self.run.value)
        self.stroke.max = len(rows) - 1
        self.remove.disabled = len(rows) == 1
        return int(rows[self.stroke.value])

    def _set_sliders(self, centre: float, width: float) -> None:
        """Count from this bell, unless it is the sliders that have made it."""
        stroke, expected = (self._trial, self._chosen), list(self._timing.values())
        same = np.allclose((centre, width), expected, rtol=0, atol=width / 1000)
        if stroke != self._anchor[0] or not same:
            self._anchor, self.shift.value, self.width.value = (stroke, centre, width), 0, 100
        digits = max(2 - round(float(np.log10(width))), 0)
        self.bell.value = f"Bell at {centre:.{digits}f} s, width {width:.{digits}f} s"

    def _add(self) -> None:
        self._apply("add_stroke", run=self.run.value, time=self._timing["centre"])

    def _retime(self, slider: str) -> None:
        gesture = slider, self._anchor, self._chosen
        self._apply("retime", gesture, **self._chosen, **self._timing)

    def _typed(self, axis: int) -> None:
        self._move({axis: self.place[axis].value})

    def _move(self, place: dict[int, float]) -> None:
        """Move the chosen point along some axes. The others keep every digit."""
        at = self._targets[self._axes].iloc[self._ring].tolist() if len(self._targets) else []
        to = [place.get(axis, value) for axis, value in enumerate(at)]
        self._apply("move_target", run=self.run.value, point=self._point, to=to)

    def _touched(self, ring: int, to: list[float] | None) -> None:
        """Choose the stroke that ends at this point, if it is in view, and move the point."""
        run, point = (int(self._targets[name].iloc[ring]) for name in ("run", "point"))
        own = self._targets.point[self._targets.run == run]
        self.run.value, self.stroke.max = run, max(self.stroke.max, point)
        self.point.value = int(point > own.min())
        self.stroke.value = point - self.point.value
        if to is None:
            self._follow()
        else:
            self._move({k: round(at, self._decimals) for k, at in zip(self.plane, to, strict=True)})
