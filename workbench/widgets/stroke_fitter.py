"""Fitting a trial's strokes by hand. `stroke_editor.py` has the controls for one stroke.

Each trial has a `History` for each choice of `_Options`. Its first step is the trial's automatic
fit, and each later one the result of an edit, which is a call of `Decomposition.edit`. A file holds
only the edits: loading fits each trial again, and repeats them. An edit is a method's name with its
arguments, such as ``{"remove_stroke": {"trial": "w01-1", "run": 0, "stroke": 3}}``.

Of a `History`, `done` counts the edits in force, and `now` is the present step. `then(step)` gives
the history with one more step, and `moved(-1)` the history with one undone.

The base class, `Editor`, calls these hooks:

- On opening, and a moment after each change, it *refreshes*: it calls `_compute`, and gives the
  result to `_draw`. A ValueError from `_compute` is shown in `status`; the last good result stays.
- Save writes the values of the controls in `_settings`, and the `_edits`. Load calls `_redo` with
  those edits, and then sets the controls, with a call of `_follow` before and after.
- `_rows` lays out the page, each time the widget is displayed.

`call` writes the Python code that repeats the result, and a `Source` is a piece of such code.
`_report_data` is the code for `self.ds`: either `INPUT`, which stands for the recordings that were
given, or the call that splits them.
"""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import ipywidgets as ipw
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.wording import count
from workbench.ktt import CURVES, METHODS, PROFILES, Decomposition, decompose, with_breaks
from workbench.plot import StrokeView
from workbench.trajectories.cropping import split
from workbench.trajectories.dataset import validate
from workbench.trajectories.selection import select
from workbench.widgets.base import BUSY, WidgetOutcome, html, row
from workbench.widgets.editing import Editor, History, UndoButtons
from workbench.widgets.events import IDLE, later
from workbench.widgets.live_plot import LivePlot, Zoom
from workbench.widgets.recipe import INPUT, Source, call
from workbench.widgets.stroke_editor import StrokeEditor

SIZE = (320, 280)
LONGEST = 20_000  # samples in a trial that is fitted whole; parts are half as long
# The relative tolerance of `_is_like` on a trial's summed length of strokes. It is twice the
# largest difference between the two releases on the example data.
RELEASES_DIFFER = 0.02


class _Options(NamedTuple):
    """The arguments of `decompose`. Each choice of them keeps its own edits."""

    profile: str
    curve: str
    method: str
    hover: bool


@dataclass(frozen=True)
class _Step:
    """One trial's strokes, and the edit that led to them as `Decomposition.edit` takes it."""

    result: Decomposition
    edit: dict[str, Any] = field(default_factory=dict)
    # A token that steps share while their strokes keep their numbers. When it changes, the plot
    # drops any drag that began before, which might now move another target point.
    numbering: object = field(default_factory=object)
    gesture: Any = None  # the slider that made it; its further moves replace this step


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

    report = "primitives"  # the command `workbench report primitives` can repeat the result
    _work: dict[tuple[_Options, str], History[_Step]]  # the edits, by the options and the trial

    def __init__(self, ds: xr.Dataset, *, hover: bool = False) -> None:
        offsets = validate(ds)  # trial i has the samples from offsets[i] up to offsets[i + 1]
        super().__init__(ds)
        events = self._events
        samples = ds.n_samples.values
        if samples.max() > LONGEST:
            # A part lasts the seconds in which the longest trial has LONGEST / 2 samples, rounded
            # to one significant digit.
            duration = ds.time.values[offsets[samples.argmax() + 1] - 1]
            seconds = float(f"{duration * LONGEST / 2 / samples.max():.1g}")
            ds = split(ds, seconds)
            self._report_data = call("wb.split", INPUT, seconds)
        self.ds = ds
        self._unedited = lru_cache(maxsize=8)(self._decompose)
        self._shown: tuple[StrokeView, int] | None = None  # with the chosen stroke's row
        self._framed: Any = None  # what the plots' axes were last set for
        self._drawn_options: _Options | None = None

        self.trial = ipw.Dropdown(description="Trial", options=ds.trial.values.tolist())
        self.previous = events.button("Previous", partial(self._turn, -1))
        self.next = events.button("Next", partial(self._turn, 1))
        self.profile = ipw.Dropdown(description="Profile", options=[*PROFILES], value="lognormal")
        self.curve = ipw.Dropdown(description="Curve", options=[*CURVES], value="clothoid")
        self.method = ipw.Dropdown(description="Method", options=METHODS)
        self.hover = ipw.Checkbox(hover, description="Hover too", indent=False)
        self.refine = events.button("Refine from here", partial(self._apply, "refine"))
        self.buttons = UndoButtons(events, lambda by: self._keep(self._history().moved(by)))
        self.strokes = StrokeEditor(events, self._apply, self._follow, ds.sizes["space"])
        self.path = LivePlot(events, self.strokes.rings)
        self.speed = LivePlot(events)
        self.scores = html()

        for control in self._settings().values():
            events.on(control, self._follow)  # a change calls `_follow`, and starts a refresh
        events.settle()  # makes the first refresh now

    def _settings(self) -> dict[str, ipw.ValueWidget]:
        """The controls that choose the fit, by the names under which Save and Load keep them."""
        return {name: getattr(self, name) for name in ("trial", *_Options._fields)}

    def _edits(self) -> dict[str, Any]:
        """What Save writes: the options and the edits in force of each history that has any."""
        trials = [
            {"options": options._asdict(), "edits": _made(history)}
            for (options, _), history in self._work.items()
            if history.done
        ]
        return {"trials": trials} if trials else {}

    def _redo(self, edits: dict[str, Any]) -> None:
        """Rebuild the histories from what `_edits` gave, when saved or earlier work is restored."""
        self._work.clear()
        for saved in edits.get("trials", []):
            (trial,) = Decomposition.trials_in(saved["edits"])
            options = _Options(**saved["options"])
            history = self._unedited(options, trial)
            # A file of version 1 describes the unedited strokes under "first". Later files have
            # "made_on" in a trial's first edit, which `Decomposition.edit` checks.
            if "first" in saved and not _is_like(history.now.result, saved["first"]):
                raise ValueError(f"Its edits of trial {trial} were made to other strokes.")
            for edit in saved["edits"]:
                ((name, arguments),) = edit.items()
                history = _edited(history, name, arguments)
            self._work[options, trial] = history

    def _follow(self) -> None:
        """Set the undo buttons and the stroke's controls from the present step of the chosen trial.

        This runs at once after each choice or edit, so that the next edit acts on the right strokes
        even before the refresh has drawn them. `_shown` is left None if the trial has no strokes.
        """
        self._shown = None
        history = self._history()
        self.buttons.show(history)
        if history.now.result.table.empty:
            self.strokes.rings.set(None, np.empty((0, 2)))
        else:
            self._shown = self.strokes.show(history.now.result, history.now.numbering)

    def _compute(self) -> WidgetOutcome:
        """The trial in view and every edited one, with code that fits and edits them again."""
        if self._shown is None:
            self._follow()
        options = self._options()
        histories = {
            trial: history
            for (its_options, trial), history in self._work.items()
            if its_options == options and history.done
        }
        histories[self.trial.value] = self._editable()
        trials = sorted(histories, key=self.trial.options.index)
        edits = [edit for trial in trials for edit in _made(histories[trial])]
        code = (
            f"chosen = {call('wb.select', Source(self._report_data), trial=trials)}\n"
            f"result = {call('wb.decompose', Source('chosen'), **options._asdict())}"
        )
        parameters = {**options._asdict(), "show_trial": self.trial.value}
        if edits:
            code += f"\nresult = {call('result.edit', edits)}"
            parameters["edits"] = edits
        results = [histories[trial].now.result for trial in trials]
        return WidgetOutcome(self._joined(results, trials), code, parameters)

    def _draw(self, result: Decomposition) -> None:
        """Show the chosen trial's path, speed and scores, as the last step of a refresh.

        A `StrokeView` is one page of a trial's strokes, and its `shown` is their slice of the rows.
        The plots' axes "stay" as they are, are "reset" to the new figure's, or "follow" the new
        figure's unless the user has zoomed.
        """
        if self._shown is None:
            self.scores.value = ""
            self._framed = None
            self.path.show("")
            self.speed.show("")
            return
        view, chosen = self._shown
        plane = self.strokes.view.value
        subject = (self.trial.value, self.hover.value, view.shown.start, plane)
        zoom: Zoom = "stay"  # the frame holds still under an edit
        if subject != self._framed:
            zoom = "reset"
        elif self._options() != self._drawn_options:  # other strokes, of the same path
            zoom = "follow"
        self._framed = subject
        self._drawn_options = self._options()
        self.path.show(view.path(plane, chosen, SIZE, title=""), zoom)
        self.speed.show(view.speed(chosen, SIZE, title=""), zoom)
        self.scores.value = _in_words(self._history(), len(result.quality) - 1)

    def _rows(self) -> list[ipw.Widget]:
        """The page from top to bottom, made anew each time the widget is displayed."""
        return [
            row(self.previous, self.next, self.trial),
            row(self.profile, self.curve, self.method, self.hover, self.strokes.view),
            row(self.strokes.add, self.strokes.remove, self.refine, *self.buttons.all),
            *self.strokes.rows(),
            self.status,
            row(self.path.view(), self.speed.view()),
            self.scores,
        ]

    def _options(self) -> _Options:
        """The arguments of `decompose` that the controls now choose."""
        return _Options(self.profile.value, self.curve.value, self.method.value, self.hover.value)

    def _history(self) -> History[_Step]:
        """The history of the trial in view, which is fitted if need be."""
        key = (self._options(), self.trial.value)
        return self._work.get(key) or self._unedited(*key)

    def _editable(self) -> History[_Step]:
        """The history of the trial in view, or a refusal if the trial has no strokes."""
        history = self._history()
        result = history.now.result
        if result.table.empty:
            reason = f"Trial {self.trial.value} has no strokes ({result.quality.status.item()})."
            raise Refusal(reason, "Choose another trial.")
        return history

    def _decompose(self, options: _Options, trial: str) -> History[_Step]:
        """A history with only the trial's automatic fit."""
        self.status.value = BUSY
        first = decompose(select(self.ds, trial=trial), **options._asdict())
        return History((_Step(first),))

    def _keep(self, history: History[_Step]) -> None:
        """Make this the history of the trial in view."""
        self._work[self._options(), self.trial.value] = history
        self._follow()

    def _apply(self, name: str, gesture: Any = None, **arguments: Any) -> None:
        """Edit the trial in view by the named method of `Decomposition`, as a control asks.

        An edit with the same `gesture` as the last replaces it, so that a whole drag of a slider is
        one step to undo.
        """
        history = self._editable()
        if gesture and gesture == history.now.gesture:
            history = history.moved(-1)
        if name == "refine":
            self.status.value = BUSY
        self._keep(_edited(history, name, {"trial": self.trial.value, **arguments}, gesture))

    def _turn(self, by: int) -> None:
        """Go so many trials on, or back."""
        self.trial.value = self._neighbour(by)
        self._follow()
        later(IDLE, self._look_ahead)

    def _neighbour(self, by: int) -> str:
        """The trial so many on from the one in view, starting again after the last."""
        return self.trial.options[(self.trial.index + by) % len(self.trial.options)]

    def _look_ahead(self) -> None:
        """Fit the next trial while the user looks at this one."""
        with self._events.guarded():  # an error is shown in `status`
            self._unedited(self._options(), self._neighbour(1))  # its cache keeps the fit
            self._show_status()  # in place of BUSY

    def _joined(self, results: list[Decomposition], trials: list[str]) -> Decomposition:
        """The decompositions of single trials as one.

        Its `source` is their recordings, with a new run at each lift, landing or jump of the pen.
        """
        first, *others = results
        if not others:
            return first
        return replace(
            first,
            table=pd.concat([each.table for each in results], ignore_index=True),
            quality=pd.concat([each.quality for each in results]),
            labels=pd.concat([each.labels for each in results]),
            method="edited",
            source=with_breaks(select(self.ds, trial=trials), first.hover),
        )


def _is_like(result: Decomposition, first: str) -> bool:
    """Whether these are the strokes that a file of version 1 describes as "18 strokes, 210 long".

    The release that wrote such files fits slightly different strokes, but numbers them alike.
    """
    strokes, _, length, _ = first.split()
    close = math.isclose(result.table.D.abs().sum(), float(length), rel_tol=RELEASES_DIFFER)
    return close and len(result.table) == int(strokes)


def _made(history: History[_Step]) -> list[dict[str, Any]]:
    """The edits that are in force."""
    return [step.edit for step in history.steps[1 : history.done + 1]]


def _edited(
    history: History[_Step], name: str, arguments: dict[str, Any], gesture: Any = None
) -> History[_Step]:
    """The history after an edit. A trial's first edit says what strokes it was made on."""
    before = history.now
    if not history.done:
        arguments.setdefault("made_on", before.result.fingerprint(arguments["trial"]))
    edit = {name: arguments}
    numbering = before.numbering if name == "move_target" else object()
    return history.then(_Step(before.result.edit([edit]), edit, numbering, gesture))


def _in_words(history: History[_Step], other_trials: int) -> str:
    """The HTML under the plots: the scores now and at first."""
    note = "Click a ring to choose its stroke, or drag it."
    if history.done:
        note = f"At first: {_scores(history.steps[0].result)}."
    if other_trials:
        note += f" The result also holds {count(other_trials, 'other edited trial')}."
    return f'<p role="status"><strong>{_scores(history.now.result)}.</strong> {note}</p>'


def _scores(result: Decomposition) -> str:
    """One trial's scores in a line."""
    quality = result.quality.iloc[0]
    strokes = count(quality.strokes, "stroke")
    if marked := np.count_nonzero(result.table.get("mark", [])):
        strokes += f" ({marked} marked)"
    words = f"SNR_t {quality.snr_t:.1f} dB, SNR_v {quality.snr_v:.1f} dB, {strokes}, "
    words += f"overlap {quality.overlap:.2f}"
    return words if quality.status == "ok" else f"{words}: {quality.status}"
