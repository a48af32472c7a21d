"""Fitting a trial's strokes by hand."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ipywidgets as ipw
import numpy as np
import pandas as pd
import xarray as xr

from workbench.ktt import CURVES, METHODS, PROFILES, Decomposition, decompose
from workbench.plot.decomposition import StrokeView
from workbench.trajectories.dataset import validate
from workbench.trajectories.selection import take
from workbench.widgets.base import Outcome, Widget, html, row
from workbench.widgets.live_lines import LiveLines
from workbench.widgets.recipe import Source, call
from workbench.widgets.stroke_editor import StrokeEditor

BUSY = '<p class="wb-busy">Working…</p>'
PLOT: dict[str, Any] = {"width": 320, "height": 280, "legend_position": "bottom", "title": ""}


@dataclass(frozen=True)
class _Step:
    """One trial's strokes, and the call of a `Decomposition`'s method that led to them."""

    result: Decomposition
    edit: str = ""
    arguments: dict[str, Any] | None = None


class StrokeFitter(Widget):
    """Drag a trial's virtual target points, retime, add or remove strokes, and refine from there.

    ``result`` is a `Decomposition` of the trial in view and of every trial that has been edited.
    Each profile, curve and method keeps its own edits.
    """

    report = "primitives"

    def __init__(self, ds: xr.Dataset) -> None:
        validate(ds)
        super().__init__(ds)
        self.ds = ds
        self.trial = ipw.Dropdown(description="Trial", options=ds.trial.values.tolist())
        self.previous, self.next = (ipw.Button(description=text) for text in ("Previous", "Next"))
        self.profile = ipw.Dropdown(description="Profile", options=[*PROFILES], value="lognormal")
        self.curve = ipw.Dropdown(description="Curve", options=[*CURVES], value="clothoid")
        self.method = ipw.Dropdown(description="Method", options=METHODS)
        self.refine = ipw.Button(description="Refine from here")
        self.undo, self.reset = (ipw.Button(description=text) for text in ("Undo", "Undo all"))
        self.strokes = StrokeEditor(self, self._apply, ds.sizes["space"])
        self.path, self.speed, self.scores = LiveLines(self.strokes.handles), LiveLines(), html()
        # For each profile, curve and method, the steps of each trial that is edited or in view.
        self._histories: dict[tuple[str, ...], dict[int, list[_Step]]] = {}
        self._steps: list[_Step] = []
        self._shown: tuple[StrokeView, int]
        self._framed: Any = None

        for control in (self.trial, self.profile, self.curve, self.method):
            self.on(control, self._follow)
        for control in (
            self.strokes.run,
            self.strokes.stroke,
            self.strokes.point,
            self.strokes.view,
        ):
            self.on(control, self._follow, compute=False)
        self.on(self.previous, partial(self._turn, -1))
        self.on(self.next, partial(self._turn, 1))
        self.on(self.refine, partial(self._apply, "refine"))
        self.on(self.undo, lambda: self._keep(len(self._steps) - 1))
        self.on(self.reset, partial(self._keep, 1))
        self.refresh()

    def compute(self) -> Outcome:
        if not self._steps:
            self._follow()
        settings = self._settings
        kept = self._histories[tuple(settings.values())]
        chosen = call("wb.select", self.name, trial=self.ds.trial.values[list(kept)])
        lines = [
            f"chosen = {chosen}",
            f"result = {call('wb.decompose', Source('chosen'), **settings)}",
        ]
        edits = [(s.edit, s.arguments or {}) for steps in kept.values() for s in steps[1:]]
        lines += [f"result = {call(f'result.{edit}', **arguments)}" for edit, arguments in edits]
        parameters = settings | {"show_trial": self.trial.value}
        if edits:
            parameters["edits"] = [{edit: arguments} for edit, arguments in edits]
        return Outcome(self._joined(kept), "\n".join(lines), parameters)

    def draw(self, result: Decomposition) -> None:
        view, chosen = self._shown
        first, now = self._steps[0].result, view.result
        # The frame stays as it is while the same strokes are edited or fitted in another way.
        plane = self.strokes.plane
        subject = now.quality.index[0], view.shown.start, plane
        if subject == self._framed:
            self.path.move(view.path_sketch(plane, chosen))
            self.speed.move(view.speed_sketch(chosen))
        else:
            self.path.show(view.path(plane, chosen, **PLOT), reframe=True)
            self.speed.show(view.speed(chosen, **PLOT), reframe=True)
            self._framed = subject
        self.undo.disabled = self.reset.disabled = now is first
        self.scores.value = _in_words(first, now, len(result.quality) - 1)

    def rows(self) -> list[ipw.Widget]:
        buttons = self.strokes.add, self.strokes.remove, self.refine, self.undo, self.reset
        return [
            row(self.previous, self.trial, self.next, self.profile, self.curve, self.method),
            *self.strokes.rows(),
            row(*buttons, self.strokes.view),
            self.status,
            self.scores,
            row(self.path.view(), self.speed.view()),
        ]

    @property
    def _settings(self) -> dict[str, str]:
        return {name: getattr(self, name).value for name in ("profile", "curve", "method")}

    def _follow(self) -> None:
        """Make the chosen trial the one that is edited, at once: only the drawing may wait."""
        key, index = tuple(self._settings.values()), self.trial.index
        known = self._histories.get(key, {})
        self._steps = known.get(index) or [_Step(self._first_fit(index))]
        edited = {trial: steps for trial, steps in known.items() if len(steps) > 1}
        self._histories[key] = dict(sorted((edited | {index: self._steps}).items()))
        self._shown = self.strokes.show(self._steps[-1].result)

    def _first_fit(self, index: int) -> Decomposition:
        self.status.value = BUSY
        result = decompose(take(self.ds, np.array([index])), *self._settings.values())
        if not len(result.table):
            status = result.quality.status.iloc[0]
            raise ValueError(f"Trial {self.trial.value} has no strokes ({status}).")
        return result

    def _apply(self, edit: str, **arguments: Any) -> None:
        """Edit the trial in view. Moving or retiming the same thing again amends the last step."""
        if not self._steps or self._steps[0].result.quality.index[0] != self.trial.value:
            raise ValueError("This trial has no strokes to edit. Choose another trial.")
        last = self._steps[-1]
        arguments = {"trial": last.result.quality.index[0], **arguments}
        before = last.arguments or {}
        alike = all(before.get(name) == arguments.get(name) for name in ("run", "point", "stroke"))
        again = alike and edit == last.edit and edit in ("move_target", "retime")
        steps = self._steps[:-1] if again else self._steps
        self.status.value = BUSY if edit == "refine" else self.status.value
        result = getattr(steps[-1].result, edit)(**arguments)
        self._steps[:] = [*steps, _Step(result, edit, arguments)]
        self._follow()

    def _keep(self, count: int) -> None:
        del self._steps[max(count, 1) :]
        self._follow()

    def _turn(self, by: int) -> None:
        self.trial.index = (self.trial.index + by) % len(self.trial.options)
        self._follow()

    def _joined(self, trials: dict[int, list[_Step]]) -> Decomposition:
        first, *others = results = [steps[-1].result for steps in trials.values()]
        if not others:
            return first
        return replace(
            first,
            table=pd.concat([each.table for each in results], ignore_index=True),
            quality=pd.concat([each.quality for each in results]),
            labels=pd.concat([each.labels for each in results]),
            method="edited",
            source=take(self.ds, np.array(list(trials))),
        )


def _in_words(first: Decomposition, now: Decomposition, others: int) -> str:
    def scores(result: Decomposition) -> str:
        quality = result.quality.iloc[0]
        return (
            f"SNR_t {quality.snr_t:.1f} dB, SNR_v {quality.snr_v:.1f} dB, {quality.strokes:,} "
            f"stroke{'s' if quality.strokes > 1 else ''}, overlap {quality.overlap:.2f}"
        )

    note = "Drag a ring to move a target point." if now is first else f"At first: {scores(first)}."
    if others:
        note += f" The result also holds {others} other edited trial{'s' if others > 1 else ''}."
    return f'<p role="status"><strong>{scores(now)}.</strong> {note}</p>'
