"""Looking through a study's trials, leaving out bad ones and placing the stimulus features."""

import time
from functools import lru_cache
from html import escape
from typing import Any

import ipywidgets as ipw
import numpy as np
import xarray as xr

from workbench.trajectories.dataset import label_names, texts, validate
from workbench.trajectories.features import feature_table, trial_stimuli, with_features
from workbench.trajectories.selection import exclude, matching, select, take
from workbench.widgets.base import Outcome, Widget, html, later, row
from workbench.widgets.feature_editor import FeatureEditor
from workbench.widgets.live import Cursor, LivePlot
from workbench.widgets.recipe import Source, call, literal, plain
from workbench.widgets.trial_figures import TrialFigures, overview

MAX_FILTERS, MAX_LEVELS = 8, 1000
IDLE = 0.25  # seconds after which a trial has been painted
FRAME, LONGEST_PLAY = 0.05, 30  # seconds; a longer trial plays faster than it happened


class TrialBrowser(Widget):
    """Filter, step through and play trials, exclude bad ones, and place or drag features.

    ``result`` is the dataset of the trials that pass the filters and are not excluded, with the
    features as edited.
    """

    report = "all"

    def __init__(self, ds: xr.Dataset) -> None:
        validate(ds)
        super().__init__(ds)
        self.ds, self._stimuli = ds, trial_stimuli(ds)
        self.excluded: list[str] = []
        self.filters = _filters(ds)
        self.trial = ipw.Dropdown(description="Trial")
        self.previous, self.next = (ipw.Button(description=text) for text in ("Previous", "Next"))
        self.exclude = ipw.Checkbox(description="Exclude this trial", indent=False)
        self.play = ipw.ToggleButton(description="Play")
        self.time = ipw.FloatSlider(description="Time (s)", layout={"width": "620px"})
        self._points = overview(ds)
        low, high = self._points.min(axis=0), self._points.max(axis=0)
        self.features = FeatureEditor(
            self, feature_table(ds), (low + high) / 2, max(high - low) or 1
        )
        self._dots, self._line = Cursor(), Cursor(lines=True)
        self.path = LivePlot(self.features.handles, self._dots)
        self.speed = LivePlot(cursor=self._line)
        self.summary = html()
        self._figures = lru_cache(maxsize=8)(self._make_figures)
        self._drawn: int | None = None

        self.trial.observe(self._tick_exclude, "value")
        self.time.observe(self._scrub, "value")
        self.watch(self.trial, compute=False)
        for control in self.filters.values():
            self.on(control, self._list_trials)
        self.on(self.previous, lambda: self._step(-1), compute=False)
        self.on(self.next, lambda: self._step(1), compute=False)
        self.on(self.exclude, self._exclude)
        self.on(self.play, self._start, compute=False)
        with self.quietly():
            self._list_trials()
        self.refresh()

    def compute(self) -> Outcome:
        self._figures.cache_clear()  # the features may have changed
        result, source, lines = self.ds, self.name, []
        parameters: dict[str, Any] = {}
        if self.features.edited:
            parameters["features"] = table = plain(self.features.table)
            result = with_features(result, table)
            lines += [f"features = {literal(table)}"]
            source = call("wb.with_features", source, Source("features"))
        excluded: dict[str, Any] = {"trial": list(self.excluded)} if self.excluded else {}
        for step, labels in [(exclude, excluded), (select, self._chosen())]:
            if labels:
                result, parameters[step.__name__] = step(result, **labels), labels
                if source != self.name:
                    lines, source = [*lines, f"result = {source}"], Source("result")
                source = call(f"wb.{step.__name__}", source, **labels)
        return Outcome(result, "\n".join([*lines, f"result = {source}"]), parameters)

    def draw(self, result: xr.Dataset) -> None:
        index = self.trial.value
        other, self._drawn, figures = index != self._drawn, index, self._figures(index)
        if other:
            self.play.value = False
            self.time.value, self.time.max = 0, figures.duration
            self.time.step = 10 ** np.floor(np.log10(figures.duration / 100))
            later(IDLE, self._look_ahead)
        self.features.show(self._stimuli[index])
        # Over a stimulus every trial has one frame, so a zoom is worth keeping between trials.
        self.path.show(figures.path, reframe=other and self.features.table.empty)
        if other:
            self.speed.show(figures.speed, reframe=True)
        self._scrub()
        self.summary.value = self._in_words(result, index)

    def rows(self) -> list[ipw.Widget]:
        hint = "<p><strong>Stimulus features.</strong> Drag a ring, or type its place.</p>"
        return [
            row(*self.filters.values()),
            row(self.previous, self.trial, self.next, self.exclude),
            self.summary,
            self.status,
            row(self.path.view(), self.speed.view()),
            row(self.play, self.time),
            html(hint),
            *self.features.rows(),
        ]

    def _chosen(self) -> dict[str, str]:
        return {name: box.value for name, box in self.filters.items() if box.index}

    def _list_trials(self) -> None:
        trials, shown = np.flatnonzero(matching(self.ds, self._chosen())).tolist(), self.trial.value
        self.trial.options = list(zip(self.ds.trial.values[trials], trials, strict=True))
        self.trial.value = shown if shown in trials else trials[0]

    def _step(self, by: int) -> None:
        self.trial.index = (self.trial.index + by) % len(self.trial.options)

    def _scrub(self, _: object = None) -> None:
        with self.quietly():
            self._dots.move(self._figures(self.trial.value).places(self.time.value))
            self._line.move(np.array([[self.time.value, 0.0]]))

    def _tick_exclude(self, _: object) -> None:
        with self.quietly():
            self.exclude.value = self.ds.trial.values[self.trial.value or 0] in self.excluded

    def _exclude(self) -> None:
        name = str(self.ds.trial.values[self.trial.value])
        self.excluded = [each for each in self.excluded if each != name]
        self.excluded += [name] if self.exclude.value else []

    def _make_figures(self, index: int) -> TrialFigures:
        table, trial = self.features.table, take(self.ds, np.array([index]))
        if self.features.edited:
            trial = with_features(trial, table[table.stimulus.isin([self._stimuli[index], ""])])
        return TrialFigures(trial, self._points if len(table) else self._points[:0])

    def _look_ahead(self) -> None:
        """Prepare the next trial while the user looks at this one."""
        with self.quietly():
            self._figures(self.trial.options[(self.trial.index + 1) % len(self.trial.options)][1])

    def _start(self) -> None:
        if self.play.value:
            if self.time.value >= self.time.max - self.time.step:
                self.time.value = 0
            self._advance(time.monotonic())

    def _advance(self, since: float) -> None:
        if self.play.value:
            now = time.monotonic()
            self.time.value += (now - since) * max(self.time.max / LONGEST_PLAY, 1)
            going = self.time.value < self.time.max
            self.play.value = going and later(FRAME, lambda: self._advance(now))

    def _in_words(self, result: xr.Dataset, index: int) -> str:
        names = label_names(self.ds)[:MAX_FILTERS]
        labels = ", ".join(f"{name} {texts(self.ds[name].values[[index]])[0]}" for name in names)
        shown = f"Trial {self.trial.index + 1:,} of {len(self.trial.options):,}"
        excluded = f", with {len(self.excluded):,} excluded" if self.excluded else ""
        return (
            f"<p>{shown}{escape(f' ({labels})') if labels else ''}. The result holds "
            f"{result.sizes['trial']:,} of the {self.ds.sizes['trial']:,} trials{excluded}.</p>"
        )


def _filters(ds: xr.Dataset) -> dict[str, ipw.Dropdown]:
    """A list for each label that sorts the trials into a manageable number of levels."""
    filters: dict[str, ipw.Dropdown] = {}
    for name in label_names(ds):
        levels = sorted(set(texts(ds[name].values)), key=_numbers_first)
        if 1 < len(levels) <= MAX_LEVELS and len(filters) < MAX_FILTERS:
            options = [("all", ...), *((level or "(blank)", level) for level in levels)]
            filters[name] = ipw.Dropdown(description=name, options=options)
    return filters


def _numbers_first(level: str) -> tuple[float, str]:
    try:
        return float(level), level
    except ValueError:
        return np.inf, level
