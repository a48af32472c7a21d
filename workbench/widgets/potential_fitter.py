"""Fitting a potential by hand: its terms, the surface, the checks and the models tried so far."""

import warnings
from collections.abc import Iterator
from html import escape
from typing import Any, NamedTuple

import holoviews as hv
import ipywidgets as ipw
import pandas as pd
import xarray as xr

from workbench import plot
from workbench._support.arguments import Refusal
from workbench._support.display import table_html
from workbench._support.wording import count
from workbench.langevin.checks import Check, FitChecks, compare_models, each_check
from workbench.langevin.fit import MAX_LEVELS, LangevinFit, fit_langevin
from workbench.langevin.terms import default_potential, entries, ordered_kinds
from workbench.trajectories.approach import default_radius
from workbench.trajectories.dataset import label_names, texts, validate
from workbench.trajectories.features import feature_table
from workbench.widgets.base import Outcome, html, later, offer, paragraphs, row
from workbench.widgets.editing import Editor
from workbench.widgets.feature_editor import FeatureEditor, overview
from workbench.widgets.live_plot import LivePlot
from workbench.widgets.recipe import Source, call
from workbench.widgets.term_controls import TermControls, source

MAX_TRIED = 12
CHECKED_SAMPLES = 100_000  # a larger study is checked only on request
PAUSE = 0.8  # seconds without a change before the checks start


class _Model(NamedTuple):
    """A model that was tried, with what is needed to go back to it."""

    name: str
    state: dict[str, Any]
    fit: LangevinFit
    checks: list[Check]
    unmade: Iterator[Check]


class PotentialFitter(Editor):
    """Choose terms, radius, degree, grouping and method; ``result`` is the `wb.fit_langevin` fit.

    ``tried`` compares the models so far by BIC, and ``checks`` says whether to believe this one.

    Args:
        ds: The study.

    Example:
        >>> fitter = wb.widgets.PotentialFitter(study)
        >>> fitter.by.value = "group"
        >>> fit = fitter.result
    """

    report = "potential"

    def __init__(self, ds: xr.Dataset) -> None:
        validate(ds)
        super().__init__(ds)
        self.ds = ds
        self.features = FeatureEditor(self, feature_table(ds), overview(ds))
        self.terms = TermControls(self, default_radius(ds))
        self.by = ipw.Dropdown(description="Compare by", options=_groupings(ds))
        self.method = ipw.Dropdown(description="Method", options=["corrected", "paper"])
        self.momentum = ipw.Checkbox(True, description="Momentum", indent=False)
        self.stimulus, self.level = (ipw.Dropdown(description=d) for d in ("Stimulus", "Level"))
        self.arrows = ipw.Checkbox(True, description="Force arrows", indent=False)
        small = ds.sizes["sample"] <= CHECKED_SAMPLES
        self.checking = ipw.Checkbox(small, description="Check each fit", indent=False)
        self.model = ipw.RadioButtons()
        self.map, self.strengths = LivePlot(self, self.features.rings), LivePlot(self)
        self.findings, self.tables, self.verdict = html(), html(), html()
        self._models: dict[str, _Model] = {}  # by their code
        self._checked: set[str] = set()
        self._described: _Model | None = None
        self._count, self._turn, self._opening = 0, 0, True
        self.watch(self.by, self.method, self.momentum)
        self.watch(self.stimulus, self.level, self.arrows, self.checking, compute=False)
        self.on(self.model, lambda: self.restore(self._models[self.model.value].state))
        self.refresh()

    @property
    def tried(self) -> pd.DataFrame:
        """The latest models and the best one, as `wb.compare_models` sets them side by side."""
        self._current()
        return compare_models({each.name: each.fit for each in self._models.values()})

    @property
    def checks(self) -> list[Check]:
        """Each check that `wb.check_fit` makes of ``result``. Those not yet made are made now."""
        with self._lock:
            model = self._models[self._current().code]
            while self._check_once(model):
                pass
            return list(model.checks)

    def settings(self) -> dict[str, ipw.ValueWidget]:
        own = {name: getattr(self, name) for name in ("by", "method", "momentum")}
        return own | self.terms.settings()

    def edits(self) -> dict[str, Any]:
        return self.features.edits()

    def redo_edits(self, edits: dict[str, Any]) -> None:
        self.features.redo_edits(edits)
        self._list_kinds()

    def compute(self) -> Outcome:
        ds, lines, data = self.features.applied(self.ds)
        options = {name: getattr(self, name).value for name in ("method", "momentum")}
        options = {"by": self.by.value or None} | options
        self._list_kinds()
        first = self._open(ds, options) if self._opening else None
        potential = self.terms.potential()
        lines += [f"potential = {source(potential)}"]
        lines += [f"result = {call('wb.fit_langevin', data, Source('potential'), **options)}"]
        if (code := "\n".join(lines)) not in self._models:
            self._remember(code, first or fit_langevin(ds, potential, **options), ds)
        parameters = {"terms": entries(potential), "drag": False, "degree": 0}
        parameters |= {"radius": self.terms.radius.value} | options | self.features.edits()
        return Outcome(self._models[code].fit, code, parameters)

    def draw(self, result: LangevinFit) -> None:
        model = result.model
        stimuli = model.stimuli if len(model.layouts) > 1 else []
        stimuli = model.levels if model.by == "stimulus" else stimuli
        offer(self.stimulus, stimuli, model.typical_stimulus())
        offer(self.level, model.levels if model.by not in (None, "stimulus") else [])
        chosen = {model.by: self.level.value, "stimulus": self.stimulus.value}
        labels = {name: value for name, value in chosen.items() if name and value is not None}
        self.features.show(self.stimulus.value or "")
        figure = plot.surface(
            result, arrows=self.arrows.value, panel_size=(290, None), labels=labels
        )
        self.map.show(figure.opts(title="", show_legend=False))
        self._list_models()
        self._describe(self._models[self._outcome.code])
        self._turn += 1
        self._check_later(self._turn, PAUSE)

    def rows(self) -> list[ipw.Widget]:
        return [
            *self.terms.rows(),
            row(self.by, self.method, self.momentum, self.checking),
            self.status,
            self.verdict,
            row(self.stimulus, self.level, self.arrows),
            row(self.map.view(), self.strengths.view()),
            *self.features.rows(),
            self.findings,
            self.tables,
            html("<p><strong>Models tried.</strong> Click one to go back to it.</p>"),
            self.model,
            self.saving_row(),
        ]

    def _list_kinds(self) -> None:
        self.terms.list_kinds(ordered_kinds(self.features.table), self.momentum.value)

    def _open(self, ds: xr.Dataset, options: dict[str, Any]) -> LangevinFit:
        """Start from as much of the default potential as the data allow."""
        self._opening = False
        fit = fit_langevin(ds, default_potential(ds), strict=False, **options)
        self.terms.adopt(fit.terms)
        for sentence in fit.left_out:
            warnings.warn(f"Left out: {sentence}", stacklevel=1)
        return fit

    def _remember(self, code: str, fit: LangevinFit, ds: xr.Dataset) -> None:
        extras = {
            f"by {self.by.value}": self.by.value,
            "paper's method": self.method.value == "paper",
            "no momentum": not self.momentum.value,
            "features edited": self.features.edits(),
        }
        name = "; ".join([self.terms.in_words(), *(words for words, on in extras.items() if on)])
        self._count += 1
        unmade = each_check(fit, ds, radius=self.terms.radius.value)
        self._models[code] = _Model(f"{self._count}. {name}", self.state(), fit, [], unmade)
        if len(self._models) > MAX_TRIED:
            best = min(self._models, key=lambda key: self._models[key].fit.bic)
            del self._models[next(key for key in self._models if key != best)]

    def _list_models(self) -> None:
        behind, options = self.tried.delta_bic, []
        for code, (name, _, fit, *_) in self._models.items():
            rank = f"BIC {behind[name]:,.1f} above the best" if behind[name] else "the best BIC"
            options.append(
                (f"{name} \N{EM DASH} {count(fit.n_parameters, 'parameter')}, {rank}", code)
            )
        offer(self.model, options)
        self.model.value = None if self._failure else self._outcome.code

    def _describe(self, model: _Model) -> None:
        checks = FitChecks(model.fit, tuple(model.checks))
        done = model.name in self._checked
        waiting = "Checking the fit…" if self.checking.value else "This fit has not been checked."
        items = "".join(f"<li>{escape(check.sentence)}</li>" for check in checks)
        self.verdict.value = (
            f"<p><strong>{escape(checks.sentence if done else waiting)}</strong></p>"
        )
        if model is not self._described:
            self.strengths.show(_strengths(model.fit), "reset")
        self._described, summary = model, model.fit.summary()
        self.findings.value = paragraphs([" ".join(summary.sentences)]) + f"<ul>{items}</ul>"
        tables = {True: "", False: ""}
        for caption, table in summary.tables.items():
            tables[table is model.fit.comparisons] += table_html(table, caption)
        self.tables.value = (
            f'<div class="wb-table" tabindex="0">{tables[True]}<details><summary>All coefficients'
            f"</summary>{tables[False]}</details></div>"
        )

    def _check_later(self, turn: int, seconds: float) -> None:
        """One check at a time, so that a change by the user comes between them and ends them."""

        def step() -> None:
            with self.guarded():
                model = self._models[self._outcome.code]
                if turn == self._turn and (self._waiting or self._check_once(model)):
                    self._check_later(turn, 0.1)

        if self.checking.value:
            later(seconds, step)

    def _check_once(self, model: _Model) -> bool:
        """Make the next check, if one is left."""
        with warnings.catch_warnings(action="ignore"):
            check = next(model.unmade, None)
        if check is None:
            self._checked.add(model.name)
        else:
            model.checks.append(check)
        self._describe(model)
        return check is not None


def _strengths(fit: LangevinFit) -> hv.Overlay | str:
    """The first shape of term; the others are in the tables."""
    try:
        return plot.panels(plot.coefficients(fit, panel_size=(220, None)))[0].opts(title="")
    except Refusal as refusal:
        return refusal.reason


def _groupings(ds: xr.Dataset) -> list[tuple[str, str]]:
    """The labels that sort the trials into a few levels."""
    most = min(MAX_LEVELS, ds.sizes["trial"] // 2)
    names = [name for name in label_names(ds) if 1 < len(set(texts(ds[name].values))) <= most]
    return [("nothing", ""), *((name, name) for name in names if name != "participant")]
