"""Fitting a trial's strokes by hand."""

import json
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import ipywidgets as ipw
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.wording import count
from workbench.ktt import CURVES, METHODS, PROFILES, Decomposition, decompose
from workbench.plot import StrokeView
from workbench.trajectories.cropping import split
from workbench.trajectories.dataset import validate
from workbench.trajectories.selection import take
from workbench.widgets.base import BUSY, IDLE, Outcome, html, later, row
from workbench.widgets.editing import Editor, History, UndoButtons
from workbench.widgets.live_plot import LivePlot, Zoom
from workbench.widgets.recipe import INPUT, Source, call
from workbench.widgets.stroke_editor import StrokeEditor

SIZE = (320, 280)
LONGEST = 20_000  # samples in a trial that is fitted whole; parts are half as long
OPTIONS = ("profile", "curve", "method", "hover")  # of `decompose`


@dataclass(frozen=True)
class _Step:
    """One trial's strokes, and the edit that led to them as `Decomposition.edit` takes it."""

    result: Decomposition
    edit: dict[str, Any] = field(default_factory=dict)
    numbering: object = field(default_factory=object)  # shared while strokes keep their numbers
    gesture: Any = None  # the changes of one slider are one step


class StrokeFitter(Editor):
    """Drag a trial's virtual target points, retime, add or remove strokes, and refine from there.

    ``result`` is a `Decomposition` of the trial in view and of every trial that has been edited.
    Each profile, curve and method keeps its own edits.

    Args:
        ds: The recordings. Trials of over 20,000 samples are fitted in parts, by `wb.split`.
        hover: Whether movement above the surface is fitted too, as for `wb.decompose`.

    Example:
        >>> fitter = wb.widgets.StrokeFitter(wb.read("data/signatures.csv.gz"))
        >>> strokes = fitter.result
    """

    report = "primitives"

    def __init__(self, ds: xr.Dataset, *, hover: bool = False) -> None:
        offsets = validate(ds)
        super().__init__(ds)
        if (samples := ds.n_samples.values).max() > LONGEST:
            duration = ds.time.values[offsets[samples.argmax() + 1] - 1]
            seconds = float(f"{duration * LONGEST / 2 / samples.max():.1g}")
            ds, self._data = split(ds, seconds), call("wb.split", INPUT, seconds)
        self.ds = ds
        self.trial = ipw.Dropdown(description="Trial", options=ds.trial.values.tolist())
        self.previous, self.next = (ipw.Button(description=text) for text in ("Previous", "Next"))
        self.profile = ipw.Dropdown(description="Profile", options=[*PROFILES], value="lognormal")
        self.curve = ipw.Dropdown(description="Curve", options=[*CURVES], value="clothoid")
        self.method = ipw.Dropdown(description="Method", options=METHODS)
        self.hover = ipw.Checkbox(hover, description="Hover too", indent=False)
        self.refine = ipw.Button(description="Refine from here")
        self.buttons = UndoButtons(self, self._go)
        self.strokes = StrokeEditor(self, self._apply, self._follow, ds.sizes["space"])
        self.path, self.speed = LivePlot(self, self.strokes.rings), LivePlot(self)
        self.scores = html()
        # By the options, as JSON, and then by the index of each trial that is edited or in view.
        self._histories: dict[str, dict[int, History[_Step]]] = {}
        self._shown: tuple[StrokeView, int] | None = None
        self._framed: Any = None
        self._first = lru_cache(maxsize=8)(self._decompose)

        for control in self.settings().values():
            self.on(control, self._follow)
        self.on(self.previous, partial(self._turn, -1))
        self.on(self.next, partial(self._turn, 1))
        self.on(self.refine, partial(self._apply, "refine"))
        self.refresh()

    def settings(self) -> dict[str, ipw.ValueWidget]:
        return {name: getattr(self, name) for name in ("trial", *OPTIONS)}

    def edits(self) -> dict[str, Any]:
        trials = [
            {"options": json.loads(key), "first": _signature(own), "edits": _edits(own)}
            for key, histories in self._histories.items()
            for own in histories.values()
            if own.done
        ]
        return {"trials": trials} if trials else {}

    def redo_edits(self, edits: dict[str, Any]) -> None:
        histories: dict[str, dict[int, History[_Step]]] = {}
        for saved in edits.get("trials", []):
            (name,) = Decomposition.trials_in(saved["edits"])
            index = self.ds.get_index("trial").get_loc(name)
            key = json.dumps(saved["options"])
            history = History(_Step(self._first(index, key)))
            if _signature(history) != saved["first"]:
                raise ValueError(f"Its edits of trial {name} were made to other strokes.")
            for edit in saved["edits"]:
                history.add(_Step(history.now.result.edit([edit]), edit))
            histories.setdefault(key, {})[index] = history
        self._histories, self._shown = histories, None

    def compute(self) -> Outcome:
        if self._shown is None:
            self._follow()
        options, _ = self._options, self._editable()
        kept = self._histories[self._key].items()
        trials = {index: own for index, own in kept if own.done or index == self.trial.index}
        chosen = call("wb.select", self._data, trial=self.ds.trial.values[list(trials)])
        edits = [edit for own in trials.values() for edit in _edits(own)]
        lines = [
            f"chosen = {chosen}",
            f"result = {call('wb.decompose', Source('chosen'), **options)}",
        ]
        lines += [f"result = {call(f'result.{k}', **v)}" for edit in edits for k, v in edit.items()]
        parameters = (
            options | {"show_trial": self.trial.value} | ({"edits": edits} if edits else {})
        )
        return Outcome(self._joined(trials), "\n".join(lines), parameters)

    def draw(self, result: Decomposition) -> None:
        if self._shown is None:
            self.scores.value, self._framed = "", None
            for each in (self.path, self.speed):
                each.show("")
            return
        (view, chosen), plane = self._shown, self.strokes.plane
        # The frame stays as it is while the same strokes are edited or fitted in another way.
        subject = self.trial.index, self.hover.value, view.shown.start, plane
        zoom: Zoom = "stay" if subject == self._framed else "reset"
        self.path.show(view.path(plane, chosen, SIZE, title=""), zoom)
        self.speed.show(view.speed(chosen, SIZE, title=""), zoom)
        self._framed = subject
        self.scores.value = _in_words(self._history(), len(result.quality) - 1)

    def rows(self) -> list[ipw.Widget]:
        buttons = self.strokes.add, self.strokes.remove, self.refine, *self.buttons.all
        return [
            row(self.previous, self.trial, self.next),
            row(self.profile, self.curve, self.method, self.hover, self.strokes.view),
            *self.strokes.rows(),
            row(*buttons),
            self.status,
            self.scores,
            row(self.path.view(), self.speed.view()),
            self.saving_row(),
        ]

    @property
    def _options(self) -> dict[str, Any]:
        return {name: getattr(self, name).value for name in OPTIONS}

    @property
    def _key(self) -> str:
        return json.dumps(self._options)

    def _history(self) -> History[_Step]:
        """That of the trial in view, which is fitted if need be."""
        key, index = self._key, self.trial.index
        known = self._histories.get(key, {})
        if index not in known:
            edited = {trial: own for trial, own in known.items() if len(own.steps) > 1}
            self.status.value = BUSY
            first = History(_Step(self._first(index, key)))
            self._histories[key] = dict(sorted((edited | {index: first}).items()))
        return self._histories[key][index]

    def _editable(self) -> History[_Step]:
        if not len((history := self._history()).now.result.table):
            status = history.now.result.quality.status.iloc[0]
            reason = f"Trial {self.trial.value} has no strokes ({status})."
            raise Refusal(reason, "Choose another trial.")
        return history

    def _decompose(self, index: int, options: str) -> Decomposition:
        return decompose(take(self.ds, np.array([index])), **json.loads(options))

    def _look_ahead(self) -> None:
        """Fit the next trial while the user looks at this one."""
        with self.guarded():
            self._first((self.trial.index + 1) % len(self.trial.options), self._key)

    def _follow(self) -> None:
        """Make the chosen trial the one that is edited, at once: only the drawing may wait."""
        self._shown = None
        self.buttons.show(history := self._history())
        if len(history.now.result.table):
            self._shown = self.strokes.show(history.now.result, history.now.numbering)
        else:
            self.strokes.rings.set(None, np.empty((0, 2)))

    def _apply(self, name: str, gesture: Any = None, **arguments: Any) -> None:
        history = self._editable()
        again = gesture is not None and gesture == history.now.gesture
        before = history.steps[history.done - again]
        edit = {name: {"trial": self.trial.value, **arguments}}
        self.status.value = BUSY if name == "refine" else self.status.value
        numbering = before.numbering if name == "move_target" else object()
        step = _Step(before.result.edit([edit]), edit, numbering, gesture)
        history.go(-again)
        history.add(step)
        self._follow()

    def _go(self, steps: float) -> None:
        self._history().go(steps)
        self._follow()

    def _turn(self, by: int) -> None:
        self.trial.index = (self.trial.index + by) % len(self.trial.options)
        self._follow()
        later(IDLE, self._look_ahead)

    def _joined(self, trials: dict[int, History[_Step]]) -> Decomposition:
        first, *others = results = [own.now.result for own in trials.values()]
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


def _edits(history: History[_Step]) -> list[dict[str, Any]]:
    return [step.edit for step in history.steps[1 : history.done + 1]]


def _signature(history: History[_Step]) -> str:
    """Enough of a first fit to tell it from one of other data, where edits would go astray."""
    first = history.steps[0].result
    return f"{len(first.table)} strokes, {first.table.D.abs().sum():.3g} long"


def _in_words(history: History[_Step], others: int) -> str:
    def scores(step: _Step) -> str:
        quality, marks = step.result.quality.iloc[0], step.result.table.get("mark", [])
        marked = f" ({n} marked)" if (n := sum(map(bool, marks))) else ""
        return (
            f"SNR_t {quality.snr_t:.1f} dB, SNR_v {quality.snr_v:.1f} dB, "
            f"{count(quality.strokes, 'stroke')}{marked}, overlap {quality.overlap:.2f}"
        )

    first = f"At first: {scores(history.steps[0])}."
    note = first if history.done else "Click a ring to choose its stroke, or drag it."
    note += f" The result also holds {count(others, 'other edited trial')}." * bool(others)
    return f'<p role="status"><strong>{scores(history.now)}.</strong> {note}</p>'
