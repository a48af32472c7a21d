"""Looking through a study's trials, leaving out bad ones and placing the stimulus features.

A *filter* is a list that keeps only one level of a label. The values of the list of trials are
their indices in the whole study. In a table of features, the stimulus "" means every stimulus.

The base class, `Editor`, calls these hooks:

- On opening, and a moment after each change, it *refreshes*: it calls `_compute`, and gives the
  result to `_draw`. A ValueError from `_compute` is shown in `status`; the last good result stays.
- Save writes a *record*: the values of the controls in `_settings`, the `_edits`, and under
  "trials" a fingerprint of the data. Load asks `_misfit` whether the record belongs to these data,
  and then calls `_redo` with its edits and `_set` with its settings.
- `_rows` lays out the page, each time the widget is displayed.

The hand edits live in the base class's dict `_work`. `events.on` and `events.button` run an action
at once and then refresh; with ``compute=False`` that refresh only draws. Within `guarded`, setting
a control starts no action, and an error is shown in `status`.
"""

import time
from functools import lru_cache
from typing import Any, NamedTuple

import holoviews as hv
import ipywidgets as ipw
import numpy as np
import xarray as xr

from workbench import plot
from workbench.plot import style
from workbench.trajectories.dataset import label, label_names, texts, validate
from workbench.trajectories.features import (
    Feature,
    feature_table,
    layouts,
    trial_stimuli,
    with_features,
)
from workbench.trajectories.selection import exclude, select, take
from workbench.widgets.base import WidgetOutcome, html, offer, paragraphs, row, sorting_labels
from workbench.widgets.editing import Editor
from workbench.widgets.events import IDLE, later
from workbench.widgets.feature_editor import FeatureEditor
from workbench.widgets.fingerprint import overview
from workbench.widgets.live_plot import LivePlot
from workbench.widgets.recipe import call

MAX_FILTERS = 8
MAX_LEVELS = 1000  # a label with more is no filter
SIZE = (320, 280)
FRAME = 0.05  # seconds between two pictures of a playing trial
LONGEST_PLAY = 30  # seconds; a longer trial plays faster than it happened
ANY = 0  # a filter's value for all levels, which are text


class _Trial(NamedTuple):
    """One trial, ready to be shown."""

    data: xr.Dataset
    moving: list[Feature]  # the features that get a dot as the trial plays
    path: hv.Overlay
    speed: hv.Overlay


class TrialBrowser(Editor):
    """Filter, step through and play trials, exclude bad ones, and place or drag features.

    ``result`` is the dataset of the trials that pass the filters and are not excluded, with the
    features as edited.

    Args:
        ds: The study.

    Example:
        >>> browser = wb.widgets.TrialBrowser(study)
        >>> browser.exclude.value = True
        >>> cleaned = browser.result
    """

    report = "all"  # the command `workbench report all` takes this widget's `parameters`

    def __init__(self, ds: xr.Dataset) -> None:
        validate(ds)
        super().__init__(ds)
        events = self._events
        self.ds = ds
        self._stimuli = trial_stimuli(ds)
        self._box = overview(ds)  # (2, axis): the study's lowest and highest corner
        self._names = ds.trial.values.tolist()
        self._labels = {name: texts(ds[name].values) for name in label_names(ds)}
        self._work["excluded"] = []  # in their order; loaded ones may not be in these data
        self._trial = lru_cache(maxsize=8)(self._prepare)
        self._drawn: int | None = None  # the trial that the plots show
        self._playing: object = None  # a token for the latest press of Play; see `_tick`

        sorting = sorting_labels(ds, MAX_LEVELS)
        self.filters = {name: ipw.Dropdown(description=name) for name in sorting[:MAX_FILTERS]}
        self.trial = ipw.Dropdown(description="Trial")
        self.previous = events.button("Previous", lambda: self._step(-1), compute=False)
        self.next = events.button("Next", lambda: self._step(1), compute=False)
        self.exclude = ipw.Checkbox(description="Exclude this trial", indent=False)
        self.play = ipw.ToggleButton(description="Play")
        self.time = ipw.FloatSlider(description="Time (s)", layout={"width": "620px"})
        self.features = FeatureEditor(events, self._work, feature_table(ds), self._box)
        self.path = LivePlot(events, self.features.rings)
        self.speed = LivePlot(events)
        self.summary = html()

        self.time.observe(self._scrub, "value")
        events.on(self.trial, lambda: self._step(0), compute=False)
        for control in self.filters.values():
            events.on(control, self._follow)
        events.on(self.exclude, self._exclude)
        events.on(self.play, self._start, compute=False)
        events.settle()  # makes the first refresh now

    @property
    def excluded(self) -> list[str]:
        """The names of the trials that have been excluded from these data."""
        return [name for name in self._work["excluded"] if name in self.ds.indexes["trial"]]

    def _settings(self) -> dict[str, ipw.ValueWidget]:
        """The controls that Save and Load keep: the filters, by their labels' names."""
        return self.filters

    def _edits(self) -> dict[str, Any]:
        """What Save writes: the "features" if they were edited, and any "excluded" trials."""
        edits = self.features.edits()
        if excluded := self._work["excluded"]:
            edits["excluded"] = excluded
        return edits

    def _redo(self, edits: dict[str, Any]) -> None:
        """Put back the exclusions and features that `_edits` gave, when a record is restored."""
        self._work["excluded"] = list(edits.get("excluded", []))
        self.features.redo(edits)

    def _set(self, settings: dict[str, Any]) -> None:
        """Give the filters a record's values. The base class calls `_follow` before and after."""
        for control in self.filters.values():  # cleared first: each limits what the others offer
            control.value = ANY
        super()._set(settings)

    def _misfit(self, record: dict[str, Any]) -> str:
        """Why a record cannot be restored on these data; "" if it can."""
        unknown = set(record["edits"].get("excluded", [])).difference(self._names)
        if unknown and "trials" not in record:  # without a fingerprint, that is the only sign
            return f'It excludes trial "{min(unknown)}", which is not in these data.'
        return super()._misfit(record)

    def _follow(self) -> None:
        """List the trials that pass the filters, and for each filter the values that have some.

        This runs when a filter changes, and at the start of `_compute`. `style.split` gives a
        label's distinct levels as text, and `offer` fills a list with (name, value) pairs.
        """
        for name, box in self.filters.items():
            levels = style.split(label(self.ds, name)[self._passing(but=name)])
            offer(box, [("all", ANY), *((level or "(blank)", level) for level in levels)])
        marked = {name: f"{name} (excluded)" for name in self.excluded}
        names = [marked.get(name, name) for name in self._names]
        offer(self.trial, [(names[index], index) for index in self._passing()])
        self._step(0)

    def _compute(self) -> WidgetOutcome:
        """The edited and filtered study, with the code and the report's parameters that repeat it.

        `source` is a Python expression for the result so far, as text, and `lines` are the
        statements that must come before it.
        """
        self._trial.cache_clear()  # the features may have changed
        self._follow()
        if {self._names[index] for index in self._passing()}.issubset(self.excluded):
            raise ValueError("Every trial that passes the filters is excluded.")
        result, lines, source = self.features.applied(self.ds)
        parameters = self.features.edits()
        excluded: dict[str, Any] = {"trial": self.excluded} if self.excluded else {}
        # Each step is applied to the data, wrapped around the code, and noted for the report.
        # That gives, say, wb.select(wb.exclude(study, {"trial": ["t7"]}), {"group": "blind"}).
        for step, labels in [(exclude, excluded), (select, self._chosen())]:
            if labels:
                result = step(result, labels)
                source = call(f"wb.{step.__name__}", source, labels)
                parameters[step.__name__] = labels
        return WidgetOutcome(result, "\n".join([*lines, f"result = {source}"]), parameters)

    def _draw(self, result: xr.Dataset) -> None:
        """Show the chosen trial, as the last step of a refresh. A new trial also rewinds the time.

        A plot's axes are "reset" to the new figure's, or "follow" them unless the user has zoomed.
        """
        index = self.trial.value
        trial = self._trial(index)
        another = index != self._drawn
        self._drawn = index
        self.features.show(self._stimuli[index])
        # Over a stimulus every trial has one frame, so a zoom is worth keeping between trials.
        self.path.show(trial.path, "reset" if another and self.features.table.empty else "follow")
        self.speed.show(trial.speed, "reset" if another else "follow")
        if another:
            duration = trial.data.time.values[-1] or 1.0
            self.play.value = False
            self.time.value = 0
            self.time.max = duration
            self.time.step = 10 ** np.floor(np.log10(duration / 100))  # 100 to 1,000 steps
            later(IDLE, self._look_ahead)
        self._scrub()
        self.summary.value = paragraphs([self._in_words(result, index)])

    def _rows(self) -> list[ipw.Widget]:
        """The page from top to bottom, made anew each time the widget is displayed."""
        return [
            row(*self.filters.values()).add_class("wb-filters"),
            row(self.previous, self.next, self.exclude, self.trial),
            self.summary,
            self.status,
            row(self.path.view(), self.speed.view()),
            row(self.play, self.time),
            *self.features.rows(),
        ]

    def _chosen(self) -> dict[str, str]:
        """The level of each filter that is not at "all"."""
        return {name: box.value for name, box in self.filters.items() if box.index}

    def _passing(self, but: str | None = None) -> list[int]:
        """The indices of the trials that pass the filters, or all of them `but` one."""
        passes = np.ones(len(self._names), bool)
        for name, level in self._chosen().items():
            if name != but:
                passes &= self._labels[name] == level
        return np.flatnonzero(passes).tolist()

    def _step(self, by: int) -> None:
        """Go so many trials on in the list, or back, and show whether that one is excluded."""
        self.trial.index = (self.trial.index + by) % len(self.trial.options)
        self.exclude.value = self._names[self.trial.value] in self._work["excluded"]

    def _exclude(self) -> None:
        """Exclude the trial in view, or take it back, as its box says."""
        name = self._names[self.trial.value]
        others = [each for each in self._work["excluded"] if each != name]
        self._work["excluded"] = [*others, name] if self.exclude.value else others

    def _prepare(self, index: int) -> _Trial:
        """The plots of one trial, over the features as they have been edited."""
        table = self.features.table
        met = table[table.stimulus.isin([self._stimuli[index], ""])].assign(stimulus="")
        data = with_features(take(self.ds, np.array([index])), met)
        moving = [feature for feature in layouts(met)[""] if feature.times is not None]
        path = plot.path_panel(data, extent=None if table.empty else self._box, panel_size=SIZE)
        return _Trial(data, moving, path.opts(show_legend=False), plot.speed(data, panel_size=SIZE))

    def _look_ahead(self) -> None:
        """Prepare the next trial while the user looks at this one."""
        with self._events.guarded():
            _, index = self.trial.options[(self.trial.index + 1) % len(self.trial.options)]
            self._trial(index)

    def _scrub(self, _: object = None) -> None:
        """Put a dot on the mover and on each moving feature, and a line on the speed."""
        with self._events.guarded():
            moment = self.time.value
            trial = self._trial(self.trial.value)
            sample = max(np.searchsorted(trial.data.time.values, moment, "right") - 1, 0)
            points = [trial.data.position.values[sample]]
            points += [feature.at(moment) for feature in trial.moving]
            # One axis is drawn against time.
            self.path.point([np.r_[moment, at] if at.size == 1 else at[:2] for at in points])
            self.speed.point(line=moment)

    def _start(self) -> None:
        """Play or stop, as the button says. At the end of a trial, playing starts again."""
        if self.play.value and self.time.value >= self.time.max - self.time.step:
            self.time.value = 0
        self._playing = object()  # ends the ticks of any earlier press
        self._tick(self._playing, time.monotonic())

    def _tick(self, playing: object, since: float) -> None:
        """Move the time on by what has passed `since` the last tick, and ask for the next tick.

        `playing` is the token of the press of Play that began these ticks. A later press ends them.
        """
        with self._events.guarded():
            if playing is not self._playing:
                return
            # A continuous slider sends each value back, rounded and late, which would step back.
            self.time.continuous_update = not self.play.value
            if self.play.value:
                now = time.monotonic()
                self.time.value += (now - since) * max(self.time.max / LONGEST_PLAY, 1)
                ticking = later(FRAME, lambda: self._tick(playing, now))
                self.play.value = ticking and self.time.value < self.time.max

    def _in_words(self, result: xr.Dataset, index: int) -> str:
        """Which trial is in view, and how many the result holds."""
        words = f"Trial {self.trial.index + 1:,} of {len(self.trial.options):,}"
        if labels := [f"{name} {each[index]}" for name, each in self._labels.items()]:
            words += f" ({', '.join(labels[:MAX_FILTERS])})"
        if self.exclude.value:
            words += " is excluded"
        words += f". The result holds {result.trial.size:,} of the {self.ds.trial.size:,} trials"
        if self.excluded:
            words += f", with {len(self.excluded):,} excluded"
        return f"{words}."
