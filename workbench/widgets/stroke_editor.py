"""Choosing one stroke, and changing its target points and timing by mouse or keyboard.

The plot shows each virtual target point as a ring that can be dragged. Within a run, stroke j leads
from point j to point j + 1. A *ring* is a row among the points in view, which may be of several
runs. A *bell* is a stroke's speed profile.

A `Decomposition`'s `table` has a row for each stroke, and `timing()` has each row's centre and
width. Its `quality` is indexed by the trial. A `StrokeView` is one page of strokes, whose `targets`
are their points. `events.button` and `events.on` run an action at once, and then have the widget
compute and draw again; with ``compute=False`` it only draws. Controls that an action sets start no
further action. `offer` fills a list, which keeps its choice if it can.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import ipywidgets as ipw
import numpy as np
import pandas as pd

from workbench.ktt import Decomposition
from workbench.plot import MAX_STROKES, StrokeView
from workbench.trajectories.dataset import AXES
from workbench.widgets.base import html, offer, row
from workbench.widgets.events import Action, Events
from workbench.widgets.live_plot import Rings

PLANES = {"from above (x, y)": (0, 1), "from the side (x, z)": (0, 2), "end on (y, z)": (1, 2)}
START, END = 0, 1  # what a stroke's target points add to its number


class _Bell(NamedTuple):
    """A stroke's timing in seconds, from which the sliders count."""

    stroke: Any  # which stroke it is: the trial's name, and the run's and the stroke's numbers
    centre: float
    width: float


class StrokeEditor:
    """Turns its controls into calls of ``apply(edit, **arguments)``.

    `edit` is the name of a method of `Decomposition`, such as "move_target". `apply` may also get a
    *gesture* as its second argument: successive edits with an equal gesture are one step to undo.

    The widget gives `rings` to a `LivePlot`, and calls `show` after each edit. `follow` is the
    widget's response when another stroke, point or view is chosen, and it calls `show` too.
    """

    def __init__(
        self, events: Events, apply: Callable[..., None], follow: Action, dimensions: int
    ) -> None:
        self._apply = apply
        self._follow = follow
        self._axes = list(AXES[:dimensions])
        self._targets = pd.DataFrame(columns=["run", "point", *self._axes])  # a row for each ring
        self._ring = 0  # the chosen one
        self._decimals = 0
        self._bell = _Bell(None, 0.0, 1.0)
        self._trial: str | None = None
        self.rings = Rings(self._touched, size=14)
        self.run = ipw.Dropdown(description="Run", layout={"display": "none"})
        self.stroke = ipw.IntSlider(description="Stroke", layout={"width": "240px"})
        ends = {"end": END, "start": START}
        self.point = ipw.Dropdown(description="Target point at its", options=ends)
        self.place = [ipw.FloatText(description=axis) for axis in self._axes]
        self.view = ipw.Dropdown(description="Seen", options=PLANES)
        self.view.layout.display = None if "z" in self._axes else "none"
        wide = {"width": "300px"}
        self.shift = ipw.IntSlider(0, -200, 200, description="Shift (%)", layout=wide)
        self.width = ipw.IntSlider(100, 25, 300, description="Width (%)", layout=wide)
        self.bell = html()
        self.add = events.button("Add a stroke", self._add)
        self.add.tooltip = "Splits the chosen one in two"
        self.remove = events.button(
            "Remove the stroke", lambda: apply("remove_stroke", **self._chosen)
        )

        for axis, box in enumerate(self.place):
            events.on(box, partial(self._typed, axis, box))
        for slider in (self.shift, self.width):
            events.on(slider, partial(self._retime, slider))
        for control in (self.run, self.stroke, self.point, self.view):
            events.on(control, follow, compute=False)

    def show(self, result: Decomposition, numbering: Any) -> tuple[StrokeView, int]:
        """Set the controls from one trial. Returns what to draw, and the chosen row.

        `numbering` must change whenever a stroke's number comes to mean another stroke.
        """
        chosen = self._choose(result)
        # Strokes are drawn in pages of MAX_STROKES. This is the first of the chosen one's page.
        start = chosen - chosen % MAX_STROKES
        view = StrokeView.starting_at(result, start)
        self._targets = targets = view.targets
        self._ring = int(
            np.argmax((targets.run == self.run.value) & (targets.point == self._point))
        )
        places = targets[self._axes].to_numpy()
        # The boxes show about 1/10,000 of the points' extent, and step by about 1/100 of it.
        self._decimals = 4 - round(np.log10(np.ptp(places, axis=0).max() or 1))
        plane = self.view.value
        # The tuple says what the rings stand for. If it changes, earlier drags are dropped.
        self.rings.set((numbering, start, plane), places[:, plane], self._ring)
        for box, value in zip(self.place, places[self._ring], strict=True):
            box.step = 10.0 ** (2 - self._decimals)
            box.value = round(value, self._decimals)
        self._set_sliders(_Bell((self._trial, self._chosen), *result.timing().iloc[chosen]))
        return view, chosen

    def rows(self) -> list[ipw.Widget]:
        """The controls in two rows: the stroke and its target point, and then its timing."""
        return [
            row(self.stroke, self.point, row(*self.place), self.run),
            row(self.shift, self.width, self.bell),
        ]

    @property
    def _chosen(self) -> dict[str, int]:
        """The chosen stroke, as the arguments of an edit."""
        return {"run": self.run.value, "stroke": self.stroke.value}

    @property
    def _point(self) -> int:
        """The chosen target point's number within its run."""
        return self.stroke.value + self.point.value

    @property
    def _timing(self) -> tuple[float, float]:
        """The centre and the width that the sliders describe, to five digits of the width."""
        _, centre, width = self._bell
        digits = 5 - round(np.log10(width))
        centre += width * self.shift.value / 100
        width *= self.width.value / 100
        return round(centre, digits), round(width, digits)

    def _choose(self, result: Decomposition) -> int:
        """Offer the trial's runs and strokes, and return the chosen stroke's row."""
        trial = result.quality.index.item()
        if trial != self._trial:
            self._trial = trial
            self.run.options = ()
            self.stroke.value = 0
        runs = result.table.run
        offer(self.run, runs.unique().tolist())
        rows = np.flatnonzero(runs == self.run.value)
        self.stroke.max = rows.size - 1
        self.remove.disabled = rows.size == 1
        return int(rows[self.stroke.value])

    def _set_sliders(self, bell: _Bell) -> None:
        """Count from this bell, unless it is the sliders that have made it.

        The sliders are percentages of a reference bell. Were that replaced after their own edits,
        they would jump back to 0 and 100 while being dragged.
        """
        stroke, centre, width = bell
        by_sliders = np.allclose((centre, width), self._timing, rtol=0, atol=width / 1000)
        if stroke != self._bell.stroke or not by_sliders:
            self._bell = bell
            self.shift.value = 0
            self.width.value = 100
        self.bell.value = f"Bell at {centre:.3f} s, width {width:.3g} s"

    def _add(self) -> None:
        """Add a stroke at the chosen bell's centre."""
        centre, _ = self._timing
        self._apply("add_stroke", run=self.run.value, time=centre)

    def _retime(self, slider: ipw.IntSlider) -> None:
        """Apply the sliders. Successive moves of one slider on one bell are one step to undo."""
        centre, width = self._timing
        gesture = (slider, self._bell)
        self._apply("retime", gesture, **self._chosen, centre=centre, width=width)

    def _typed(self, axis: int, box: ipw.FloatText) -> None:
        """Move the chosen point along one axis, to the number in that axis's box."""
        self._move(self._ring, [axis], [box.value])

    def _move(self, ring: int, axes: Any, values: Any) -> None:
        """Move the chosen point, at this ring, along some axes. The others keep every digit."""
        to = self._targets[self._axes].reindex([ring]).to_numpy(float, copy=True)
        np.put(to, axes, values)
        self._apply("move_target", run=self.run.value, point=self._point, to=to.ravel().tolist())

    def _touched(self, ring: int, to: list[float] | None) -> None:
        """Choose the stroke that ends at this point, if it is in view, and move the point.

        `to` is where the ring was dragged, in the plane in view, or None for a click. A run's first
        point in view ends no stroke in view, so it chooses the stroke that starts there.
        """
        runs = self._targets.run.tolist()
        point = self._targets.point.iloc[ring].item()
        self.run.value = runs[ring]
        self.point.value = START if ring == runs.index(self.run.value) else END
        # The slider may still have another run's limit, and would clip the value.
        self.stroke.max = max(self.stroke.max, point)
        self.stroke.value = point - self.point.value  # the inverse of `_point`
        if to is None:
            self._follow()
        else:
            self._move(ring, self.view.value, np.round(to, self._decimals))
