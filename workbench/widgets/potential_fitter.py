"""Fitting a potential by hand: its terms, the surface, the checks and the models tried so far."""

import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from html import escape
from typing import Any

import ipywidgets as ipw
import pandas as pd
import xarray as xr

from workbench import plot
from workbench._support.arguments import Refusal
from workbench._support.display import table_html
from workbench.langevin.checks import Check, compare_models, each_check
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


@dataclass
class _Model:
    """A model that was tried, with what is needed to go back to it."""

    name: str
    state: dict[str, Any]
    fit: LangevinFit
    ds: xr.Dataset
    radius: float
    checked: LangevinFit | None = None  # the fit with every check in place of the quick ones


class PotentialFitter(Editor):
    """Choose terms, radius, degree, grouping and method; ``result`` is the `wb.fit_langevin` fit.

    ``tried`` compares the models so far by BIC, and ``checks`` says whether to believe this one.

    Args:
        ds: The study.
        formula: The labels whose effects are tested at first, such as ``"group * day"``.

    Example:
        >>> fitter = wb.widgets.PotentialFitter(study)
        >>> fitter.by.value = "group"
        >>> fit = fitter.result
    """

    report = "potential"

    def __init__(self, ds: xr.Dataset, *, formula: str | None = None) -> None:
        validate(ds)
        super().__init__(ds)
        self.ds = ds
        self.features = FeatureEditor(self, feature_table(ds), overview(ds))
        self.terms = TermControls(self, default_radius(ds))
        self.by = ipw.Dropdown(description="Compare by", options=_groupings(ds))
        self.formula = ipw.Text(formula or "", description="Formula", continuous_update=False)
        self.formula.placeholder = "such as group * day"
        self.method = ipw.Dropdown(description="Method", options=["corrected", "paper"])
        self.momentum = ipw.Checkbox(True, description="Momentum", indent=False)
        names = "Stimulus", "Level", "Strengths of"
        self.stimulus, self.level, self.shape = (ipw.Dropdown(description=name) for name in names)
        self.arrows = ipw.Checkbox(True, description="Force arrows", indent=False)
        small = ds.sizes["sample"] <= CHECKED_SAMPLES
        self.checking = ipw.Checkbox(small, description="Check each fit", indent=False)
        self.model = ipw.RadioButtons()
        self.map, self.strengths = LivePlot(self, self.features.rings), LivePlot(self)
        self.findings, self.tables, self.verdict = html(), html(), html()
        self._models: dict[str, _Model] = {}  # by their code
        self._count, self._turn, self._opening = 0, 0, True
        self.watch(self.by, self.formula, self.method, self.momentum)
        self.watch(self.stimulus, self.level, self.shape, self.arrows, self.checking, compute=False)
        self.on(self.model, lambda: self.restore(self._models[self.model.value].state))
        self.refresh()

    @property
    def tried(self) -> pd.DataFrame:
        """The latest models and the best, as `wb.compare_models` sets them beside ``result``."""
        shown, fits = self.result, {}
        for model in self._models.values():
            with suppress(Refusal):  # the other method may have fitted other samples
                compare_models([shown, model.fit])
                fits[model.name] = model.fit
        return compare_models(fits)

    @property
    def checks(self) -> list[Check]:
        """Each check that `wb.check_fit` makes of ``result``. Those not yet made are made now."""
        with self._lock:
            if (model := self._models.get(self._current().code)) is None:
                return []
            for _ in self._check(model):
                pass
            return list((model.checked or model.fit).checks)

    def settings(self) -> dict[str, ipw.ValueWidget]:
        own = {name: getattr(self, name) for name in ("by", "formula", "method", "momentum")}
        return own | self.terms.settings()

    def edits(self) -> dict[str, Any]:
        return self.features.edits()

    def redo_edits(self, edits: dict[str, Any]) -> None:
        self.features.redo_edits(edits)
        self._list_kinds()

    def compute(self) -> Outcome:
        ds, lines, data = self.features.applied(self.ds)
        options: dict[str, Any] = {"by": self.by.value or None}
        options["formula"] = self.formula.value.strip() or None
        options |= {"method": self.method.value, "momentum": self.momentum.value}
        self._list_kinds()
        opening, self._opening = self._opening, False
        first = self._open(ds, options) if opening else None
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
        tried = self._models[self._outcome.code]
        fit = tried.checked or result
        figure = plot.surface(fit, arrows=self.arrows.value, panel_size=(290, None), labels=labels)
        self.map.show(figure.opts(title="", show_legend=False))
        fails = fit.verdict == "fails"
        offer(self.shape, [] if fails else list(fit.feature_strengths["shape"].unique()), "Well")
        if self.shape.options:
            panel = plot.panels(plot.coefficients(fit, panel_size=(220, None)))[self.shape.index]
            self.strengths.show(panel.opts(title=""), "reset")
        else:
            self.strengths.show("" if fails else "No feature term is fitted.")
        self._describe(fit, tried.checked is not None)
        self._list_models()
        self._turn += 1
        if self.checking.value:
            self._check_soon(self._turn, self._check(tried), PAUSE)

    def rows(self) -> list[ipw.Widget]:
        return [
            *self.terms.rows(),
            row(self.by, self.formula.add_class("wb-wide")),
            row(self.method, self.momentum, self.checking),
            self.status,
            self.verdict,
            row(self.stimulus, self.level, self.arrows, self.shape),
            row(self.map.view(), self.strengths.view()),
            *self.features.rows(),
            self.findings,
            self.tables,
            html("<p><strong>Models tried.</strong> Click one to go back to it.</p>"),
            self.model,
            self.saving_row(),
        ]

    def _list_kinds(self) -> None:
        kinds, paper = ordered_kinds(self.features.table), self.method.value == "paper"
        self.terms.list_kinds(kinds, self.momentum.value, paper)

    def _open(self, ds: xr.Dataset, options: dict[str, Any]) -> LangevinFit | None:
        """Start from as much of the default potential as the data allow."""
        fit = fit_langevin(ds, default_potential(ds), strict=False, **options)
        self.terms.adopt(fit.terms)
        for sentence in fit.left_out:
            warnings.warn(f"Left out: {sentence}", stacklevel=1)
        return fit if fit.formula == options["formula"] else None

    def _remember(self, code: str, fit: LangevinFit, ds: xr.Dataset) -> None:
        extras = {
            f"by {self.by.value}": self.by.value,
            f"formula {self.formula.value}": self.formula.value,
            "paper's method": self.method.value == "paper",
            "no momentum": not self.momentum.value,
            "features edited": self.features.edits(),
        }
        name = "; ".join([self.terms.in_words(), *(words for words, on in extras.items() if on)])
        self._count += 1
        radius = self.terms.radius.value
        self._models[code] = _Model(f"{self._count}. {name}", self.state(), fit, ds, radius)
        if len(self._models) > MAX_TRIED:
            worst_first = sorted(self._models.items(), key=lambda item: -item[1].fit.bic)
            best = {model.fit.method: key for key, model in worst_first}.values()
            del self._models[next(key for key in self._models if key not in best)]

    def _list_models(self) -> None:
        ranks = {
            name: f"BIC {behind:,.1f} above the best" if behind else "the best BIC"
            for name, behind in self.tried.delta_bic.items()
        }
        options = [
            (f"{each.name} \N{EM DASH} {ranks.get(each.name, 'fitted to other samples')}", code)
            for code, each in self._models.items()
        ]
        offer(self.model, options)
        self.model.value = None if self._failure else self._outcome.code

    def _describe(self, fit: LangevinFit, checked: bool) -> None:
        """The fit's summary, with its tests of groups in the open and its other tables folded."""
        summary = fit.summary()
        more = "Checking further…" if self.checking.value else "That is by the quick checks alone."
        self.verdict.value = (
            f"<p><strong>{escape(summary.title)}</strong> {more * (not checked)}</p>"
        )
        notes = [f"Note: {note}" for note in fit.notes]
        items = "".join(f"<li>{escape(check.sentence)}</li>" for check in fit.checks)
        found = " ".join([*fit.findings, fit.set_aside])
        self.findings.value = f"{paragraphs([found, *notes])}<ul>{items}</ul>"
        tests, rest = "", ""
        for caption, table in summary.tables.items():
            if table.equals(fit.comparisons) or table.equals(fit.effects):
                tests += table_html(table, caption)
            else:
                rest += table_html(table, caption)
        folded = rest and f"<details><summary>All coefficients</summary>{rest}</details>"
        self.tables.value = folded and f'<div class="wb-table" tabindex="0">{tests}{folded}</div>'

    def _check_soon(self, turn: int, steps: Iterator[bool], seconds: float) -> None:
        """One check at a time, so that a change by the user comes between them and ends them."""

        def step() -> None:
            with self.guarded(), warnings.catch_warnings(action="ignore"):
                if turn == self._turn and not self._waiting and next(steps, False):
                    self._check_soon(turn, steps, 0.1)

        later(seconds, step)

    def _check(self, model: _Model) -> Iterator[bool]:
        """Make a model's checks, with a pause after each, and then show them."""
        if model.checked is None:
            made = []
            for check in each_check(model.fit, model.ds, radius=model.radius):
                made.append(check)
                yield True
            model.checked = replace(model.fit, checks=tuple(made))
            self.refresh(compute=False)


def _groupings(ds: xr.Dataset) -> list[tuple[str, str]]:
    """The labels that sort the trials into a few levels."""
    most = min(MAX_LEVELS, ds.sizes["trial"] // 2)
    names = [name for name in label_names(ds) if 1 < len(set(texts(ds[name].values))) <= most]
    return [("nothing", ""), *((name, name) for name in names if name != "participant")]
