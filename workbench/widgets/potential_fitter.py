"""Fitting a potential by hand: its terms, the surface, the checks and the models tried so far."""

import warnings
from collections.abc import Callable
from html import escape
from typing import Any

import holoviews as hv
import ipywidgets as ipw
import pandas as pd
import xarray as xr

from workbench._support.display import table_html
from workbench.langevin.checks import compare_models, verdict
from workbench.langevin.checks import diagnostics as checks
from workbench.langevin.fit import MAX_LEVELS, LangevinFit, findings, fit_langevin, fit_what_works
from workbench.langevin.simulate import ordered_kinds, typical_stimulus
from workbench.langevin.terms import entries
from workbench.plot import _intervals, style
from workbench.plot.potentials import surface
from workbench.trajectories.dataset import label_names, texts, validate
from workbench.trajectories.features import feature_table, with_features
from workbench.trajectories.measuring import default_radius
from workbench.widgets.base import Outcome, Widget, html, later, row
from workbench.widgets.feature_editor import FeatureEditor
from workbench.widgets.live import LivePlot
from workbench.widgets.recipe import Source, call, literal, plain
from workbench.widgets.term_controls import TermControls, offer, source
from workbench.widgets.trial_figures import overview

MAX_TRIED = 12
CHECKED_SAMPLES = 100_000  # a larger study is checked only on request
PAUSE = 0.8  # seconds without a change before the checks start


class PotentialFitter(Widget):
    """Choose terms, radius, degree, grouping and method; ``result`` is the `wb.fit_langevin` fit.

    ``tried`` compares the models so far by BIC, and ``checks`` says whether to believe this one.
    """

    report = "potential"

    def __init__(self, ds: xr.Dataset) -> None:
        validate(ds)
        super().__init__(ds)
        self.ds = self._fitted = ds
        points = overview(ds)
        low, high = points.min(axis=0), points.max(axis=0)
        self.features = FeatureEditor(
            self, feature_table(ds), (low + high) / 2, max(high - low) or 1
        )
        self.terms = TermControls(self, default_radius(ds))
        self.by = ipw.Dropdown(description="Compare by", options=_groupings(ds))
        self.method = ipw.Dropdown(description="Method", options=["corrected", "paper"])
        self.momentum = ipw.Checkbox(True, description="Momentum", indent=False)
        self.stimulus, self.level = (ipw.Dropdown(description=d) for d in ("Stimulus", "Level"))
        self.arrows = ipw.Checkbox(True, description="Force arrows", indent=False)
        small = ds.sizes["sample"] <= CHECKED_SAMPLES
        self.checking = ipw.Checkbox(small, description="Check each fit", indent=False)
        self.map, self.strengths = LivePlot(self.features.handles), LivePlot()
        self.findings, self.tables, self.verdict = html(), html(), html()
        self._fits: dict[str, tuple[str, LangevinFit]] = {}  # by their code, with a name
        self._checks: list[verdict.Check] = []
        self._radius = self.terms.size
        self._shown: LangevinFit | None = None
        self._count, self._turn, self._opening = 0, 0, True
        self.watch(self.by, self.method, self.momentum)
        self.watch(self.stimulus, self.level, self.arrows, self.checking, compute=False)
        self.refresh()

    @property
    def tried(self) -> pd.DataFrame:
        """The latest models, as `wb.compare_models` sets them side by side."""
        self._current()
        return compare_models(dict(self._fits.values()))

    @property
    def checks(self) -> list[verdict.Check]:
        """The outcome of each check of ``result``. Those not yet made are made now."""
        with self._lock:
            while self.result is not None and self._check_once():
                pass
            return list(self._checks)

    def compute(self) -> Outcome:
        ds, data, lines, parameters = self.ds, self.name, [], {}
        if self.features.edited:
            parameters["features"] = table = plain(self.features.table)
            ds, lines = with_features(ds, table), [f"features = {literal(table)}"]
            data = call("wb.with_features", data, Source("features"))
        self.terms.list_kinds(ordered_kinds(self.features.table), self.momentum.value)
        options = {
            "by": self.by.value,
            "method": self.method.value,
            "momentum": self.momentum.value,
        }
        first = None
        if self._opening:  # start from as much of the usual model as the data allow
            self._opening = False
            first, notes = fit_what_works(ds, self.terms.potential(), **options)
            self.terms.adopt(first.terms)
            for note in notes:
                warnings.warn(f"Left out: {note}", stacklevel=1)
        potential = self.terms.potential()
        lines += [f"potential = {source(potential)}"]
        lines += [f"result = {call('wb.fit_langevin', data, Source('potential'), **options)}"]
        code = "\n".join(lines)
        if code not in self._fits:
            fit = first or fit_langevin(ds, potential, **options)
            self._count += 1
            self._fits[code] = f"{self._count}. {self._name()}", fit
        self._fits[code] = self._fits.pop(code)
        self._fits = dict(list(self._fits.items())[-MAX_TRIED:])
        self._fitted, self._radius = ds, self.terms.size
        parameters |= {"terms": entries(potential), "drag": False, "degree": 0}
        parameters |= {"radius": self.terms.size} | options
        return Outcome(self._fits[code][1], code, parameters)

    def draw(self, result: LangevinFit) -> None:
        model = result.model
        stimuli = model.stimuli if len(model.layouts) > 1 else []
        stimuli = model.levels if model.by == "stimulus" else stimuli
        offer(self.stimulus, stimuli, typical_stimulus(model))
        offer(self.level, model.levels if model.by not in (None, "stimulus") else [])
        chosen = {model.by: self.level.value, "stimulus": self.stimulus.value}
        labels = {name: value for name, value in chosen.items() if name and value}
        self.features.show(self.stimulus.value or "")
        figure = surface(result, arrows=self.arrows.value, **labels)
        frame = figure.opts.get("plot").kwargs  # smaller, to leave room for the strengths
        smaller = {side: round(0.8 * frame[side]) for side in ("frame_width", "frame_height")}
        self.map.show(figure.opts(**smaller, title="", show_legend=False))
        if result is not self._shown:
            self._shown, self._checks = result, []
            self._describe(result)
        self._turn += 1
        self._show_checks()
        self._check_later(self._turn, PAUSE)

    def rows(self) -> list[ipw.Widget]:
        hint = "<p><strong>Stimulus features.</strong> Drag a ring, or type its place.</p>"
        return [
            *self.terms.rows(),
            row(self.by, self.method, self.momentum, self.checking),
            self.status,
            row(self.stimulus, self.level, self.arrows),
            row(self.map.view(), self.strengths.view()),
            self.findings,
            self.verdict,
            self.tables,
            html(hint),
            *self.features.rows(),
        ]

    def _name(self) -> str:
        extras = {
            f"by {self.by.value}": self.by.value,
            "paper's method": self.method.value == "paper",
            "no momentum": not self.momentum.value,
            "features edited": self.features.edited,
        }
        return "; ".join([self.terms.in_words(), *(words for words, on in extras.items() if on)])

    def _describe(self, fit: LangevinFit) -> None:
        self.strengths.show(_strengths(fit), reframe=True)
        notes = "".join(f"<p>Note: {escape(note)}</p>" for note in fit.notes)
        self.findings.value = f"<p>{escape(' '.join(findings.findings(fit)))}</p>{notes}"
        shown = next(name for name, each in self._fits.values() if each is fit)
        tried = self.tried.rename(index={shown: f"{shown} (shown)"}).reset_index()
        tried = tried[["model", "n_parameters", "delta_bic", "mass"]].round({"delta_bic": 1})
        tried.columns = ["model", "parameters", "BIC above the best", "mass (s)"]
        tables = "".join(table_html(t, caption) for caption, t in fit.summary().tables.items())
        self.tables.value = (
            "<style>.wb-widget .wb-tried :is(td, th):first-child {text-align: left}</style>"
            f'<div class="wb-tried">{table_html(tried, "Models tried, best first")}</div>'
            f"<details><summary>All coefficients and comparisons</summary>{tables}</details>"
        )

    def _check_later(self, turn: int, seconds: float) -> None:
        """One check at a time, so that a change by the user comes between them and ends them."""

        def step() -> None:
            with self._lock:
                if turn == self._turn and (self._waiting or self._check_once()):
                    self._check_later(turn, 0.1)

        if self.checking.value:
            later(seconds, step)

    def _check_once(self) -> bool:
        """Make the next check, if one is left."""
        fit, ds = self._outcome.result, self._fitted
        jobs: dict[str, Callable[[], verdict.Check]] = {
            "residuals": lambda: verdict.judge_residuals(checks.residual_pacf(fit, ds)),
            "sampling rates": lambda: verdict.judge_rates(checks.compare_rates(fit, ds), fit),
            "simulated trials": lambda: _judge_twins(fit, ds, self._radius),
        }
        for name, job in list(jobs.items())[len(self._checks) :][:1]:
            try:
                with warnings.catch_warnings(action="ignore"):
                    self._checks.append(job())
            except ValueError as error:
                self._checks.append(verdict.Check(name, "cannot be judged", str(error).rstrip(".")))
            self._show_checks()
            return True
        return False

    def _show_checks(self) -> None:
        if len(self._checks) == 3:
            head = verdict.verdict(self._outcome.result, self._checks)
        else:
            head = "Checking the fit…" if self.checking.value else "This fit has not been checked."
        items = "".join(f"<li>{escape(str(check))}</li>" for check in self._checks)
        listed = f"<ul>{items}</ul>" if items else ""
        self.verdict.value = f"<p><strong>{escape(head)}</strong></p>{listed}"


def _strengths(fit: LangevinFit) -> hv.Overlay:
    """The first shape of term; the others are in the tables."""
    if panels := _intervals.panels({"": fit}, width=180):
        return panels[0].opts(title="")
    blank: dict[str, Any] = {"width": 180, "height": 80, "xlabel": "", "ylabel": ""}
    return style.finish(hv.Curve([]), "No feature term is fitted.", **blank)


def _judge_twins(fit: LangevinFit, ds: xr.Dataset, radius: float) -> verdict.Check:
    real, made = checks.twins(fit, ds)
    return verdict.judge_twins(checks.compare_twins(real, made, radius), real.sizes["trial"])


def _groupings(ds: xr.Dataset) -> list[tuple[str, Any]]:
    """The labels that sort the trials into a few levels."""
    most = min(MAX_LEVELS, ds.sizes["trial"] // 2)
    names = [name for name in label_names(ds) if 1 < len(set(texts(ds[name].values))) <= most]
    return [("nothing", None), *((name, name) for name in names if name != "participant")]
