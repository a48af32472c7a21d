"""Looking through a study's trials, leaving out bad ones and placing the stimulus features."""

import time
from functools import lru_cache
from typing import Any, NamedTuple

import holoviews as hv
import ipywidgets as ipw
import numpy as np
import xarray as xr

from workbench import plot
from workbench._support.arrays import Bools
from workbench.plot import style
from workbench.trajectories.dataset import label_names, texts, validate
from workbench.trajectories.features import (
    Feature,
    feature_table,
    layouts,
    trial_stimuli,
    with_features,
)
from workbench.trajectories.selection import exclude, select, take
from workbench.widgets.base import IDLE, Outcome, html, later, offer, paragraphs, row
from workbench.widgets.editing import Editor
from workbench.widgets.feature_editor import FeatureEditor, overview
from workbench.widgets.live_plot import LivePlot
from workbench.widgets.recipe import INPUT, Source, call

MAX_FILTERS, MAX_LEVELS = 8, 1000
SIZE = (320, 280)
FRAME, LONGEST_PLAY = 0.05, 30  # seconds; a longer trial plays faster than it happened


class _Trial(NamedTuple):
    data: xr.Dataset
    moving: list[Feature]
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

    report = "all"

    def __init__(self, ds: xr.Dataset) -> None:
        validate(ds)
        super().__init__(ds)
        self.ds, self._stimuli, self._box = ds, trial_stimuli(ds), overview(ds)
        self.excluded: list[str] = []
        self._names = texts(ds.trial.values)
        self._labels = {name: texts(ds[name].values) for name in label_names(ds)}
        sorting = [name for name, own in self._labels.items() if 1 < len(set(own)) <= MAX_LEVELS]
        self.filters = {name: ipw.Dropdown(description=name) for name in sorting[:MAX_FILTERS]}
        self.trial = ipw.Dropdown(description="Trial")
        self.previous, self.next = (ipw.Button(description=text) for text in ("Previous", "Next"))
        self.exclude = ipw.Checkbox(description="Exclude this trial", indent=False)
        self.play = ipw.ToggleButton(description="Play")
        self.time = ipw.FloatSlider(description="Time (s)", layout={"width": "620px"})
        self.features = FeatureEditor(self, feature_table(ds), self._box)
        self.path, self.speed = LivePlot(self, self.features.rings), LivePlot(self)
        self.summary = html()
        self._trial = lru_cache(maxsize=8)(self._make_trial)
        self._drawn: int | None = None
        self._playing: object = None

        self.time.observe(self._scrub, "value")
        self.on(self.trial, lambda: self._step(0), compute=False)
        for control in self.filters.values():
            self.on(control, self._list_trials)
        self.on(self.previous, lambda: self._step(-1), compute=False)
        self.on(self.next, lambda: self._step(1), compute=False)
        self.on(self.exclude, self._exclude)
        self.on(self.play, self._start, compute=False)
        with self.guarded():
            self._list_trials()
        self.refresh()

    def settings(self) -> dict[str, ipw.ValueWidget]:
        return dict(self.filters)

    def edits(self) -> dict[str, Any]:
        return self.features.edits() | ({"excluded": self.excluded} if self.excluded else {})

    def redo_edits(self, edits: dict[str, Any]) -> None:
        if unknown := set(edits.get("excluded", [])) - set(self._names):
            raise ValueError(f'It excludes trial "{min(unknown)}", which is not in these data.')
        self.excluded = edits.get("excluded", [])
        self.features.redo_edits(edits)
        for control in self.filters.values():
            control.index = 0
        self._list_trials()

    def compute(self) -> Outcome:
        self._trial.cache_clear()  # the features may have changed
        self._list_trials()
        if np.isin(self._names[self._passing()], self.excluded).all():
            raise ValueError("Every trial that passes the filters is excluded.")
        result, lines, source = self.features.applied(self.ds)
        parameters = self.features.edits()
        excluded: dict[str, Any] = {"trial": self.excluded} if self.excluded else {}
        for step, labels in [(exclude, excluded), (select, self._chosen())]:
            if labels:
                result, parameters[step.__name__] = step(result, labels), labels
                if source != INPUT:
                    lines, source = [*lines, f"result = {source}"], Source("result")
                source = call(f"wb.{step.__name__}", source, labels)
        return Outcome(result, "\n".join([*lines, f"result = {source}"]), parameters)

    def draw(self, result: xr.Dataset) -> None:
        index = self.trial.value
        other, self._drawn, trial = index != self._drawn, index, self._trial(index)
        self.features.show(self._stimuli[index])
        # Over a stimulus every trial has one frame, so a zoom is worth keeping between trials.
        self.path.show(trial.path, "reset" if other and self.features.table.empty else "follow")
        self.speed.show(trial.speed, "reset" if other else "follow")
        if other:
            self.play.value, duration = False, float(trial.data.time[-1]) or 1.0
            self.time.value, self.time.max = 0, duration
            self.time.step = 10 ** np.floor(np.log10(duration / 100))
            later(IDLE, self._look_ahead)
        self._scrub()
        self.summary.value = paragraphs([self._in_words(result, index)])

    def rows(self) -> list[ipw.Widget]:
        return [
            row(*self.filters.values()),
            row(self.previous, self.trial, self.next, self.exclude),
            self.summary,
            self.status,
            row(self.path.view(), self.speed.view()),
            row(self.play, self.time),
            *self.features.rows(),
            self.saving_row(),
        ]

    def _chosen(self) -> dict[str, str]:
        return {name: box.value for name, box in self.filters.items() if box.index}

    def _passing(self, but: str | None = None) -> Bools:
        tests = [self._labels[name] == at for name, at in self._chosen().items() if name != but]
        return np.all([np.ones(len(self._names), bool), *tests], axis=0)

    def _list_trials(self) -> None:
        """List the trials that pass the filters, and for each filter the values that have some."""
        for name, box in self.filters.items():
            levels = style.split(self.ds[name].values[self._passing(but=name)])
            offer(box, [("all", 0), *((level or "(blank)", level) for level in levels)])
        marks = np.where(np.isin(self._names, self.excluded), " (excluded)", "")
        trials = np.flatnonzero(self._passing()).tolist()
        offer(self.trial, [(f"{self._names[i]}{marks[i]}", i) for i in trials])
        self._step(0)

    def _step(self, by: int) -> None:
        self.trial.index = (self.trial.index + by) % len(self.trial.options)
        self.exclude.value = self._names[self.trial.value] in self.excluded

    def _exclude(self) -> None:
        name = str(self._names[self.trial.value])
        others = [each for each in self.excluded if each != name]
        self.excluded = [*others, name] if self.exclude.value else others

    def _make_trial(self, index: int) -> _Trial:
        table, stimulus = self.features.table, self._stimuli[index]
        own = table[table.stimulus.isin([stimulus, ""])].assign(stimulus="")
        data = with_features(take(self.ds, np.array([index])), own)
        moving = [feature for feature in layouts(own)[""] if feature.times is not None]
        path = plot.path_panel(data, extent=self._box if len(table) else None, panel_size=SIZE)
        return _Trial(data, moving, path.opts(show_legend=False), plot.speed(data, panel_size=SIZE))

    def _look_ahead(self) -> None:
        """Prepare the next trial while the user looks at this one."""
        with self.guarded():
            self._trial(self.trial.options[(self.trial.index + 1) % len(self.trial.options)][1])

    def _scrub(self, _: object = None) -> None:
        """Put a dot on the mover and on each moving feature, and a line on the speed."""
        with self.guarded():
            moment, trial = self.time.value, self._trial(self.trial.value)
            sample = max(np.searchsorted(trial.data.time.values, moment, "right") - 1, 0)
            points = [trial.data.position.values[sample]]
            points += [feature.at(moment) for feature in trial.moving]
            self.path.point([np.r_[moment, at] if len(at) == 1 else at[:2] for at in points])
            self.speed.point(line=moment)

    def _start(self) -> None:
        if self.play.value and self.time.value >= self.time.max - self.time.step:
            self.time.value = 0
        self._playing = playing = object()
        self._advance(playing, time.monotonic())

    def _advance(self, playing: object, since: float) -> None:
        with self.guarded():
            if playing is not self._playing:
                return
            # A continuous slider sends each value back, rounded and late, which would step back.
            self.time.continuous_update, now = not self.play.value, time.monotonic()
            if self.play.value:
                self.time.value += (now - since) * max(self.time.max / LONGEST_PLAY, 1)
                ticking = later(FRAME, lambda: self._advance(playing, now))
                self.play.value = ticking and self.time.value < self.time.max

    def _in_words(self, result: xr.Dataset, index: int) -> str:
        labels = [f"{name} {own[index]}" for name, own in self._labels.items()][:MAX_FILTERS]
        shown = f"Trial {self.trial.index + 1:,} of {len(self.trial.options):,}"
        shown += f" ({', '.join(labels)})" * bool(labels) + " is excluded" * self.exclude.value
        excluded = f", with {len(self.excluded):,} excluded" if self.excluded else ""
        return (
            f"{shown}. The result holds {result.sizes['trial']:,} of the "
            f"{self.ds.sizes['trial']:,} trials{excluded}."
        )
