"""Fitting a potential by hand: the answer, the terms, the checks and the models tried so far.

A change of a control fits a model, unless that one has been tried. The map is drawn as soon as the
fit knows its surface, and the words and tables when it has ended. The slow checks, against
simulated trials, wait for a pause.

The base class, `Editor`, calls these hooks:

- On opening, and a moment after each change, it *refreshes*: it calls `_compute`, keeps the outcome
  in `_outcome`, and gives the outcome's fit to `_draw`. If `_compute` raises a ValueError, the
  message is kept in `_failure` and shown in `status`, and the last good fit is drawn.
- `_state()` is {"settings": the values of the controls in `_settings`, "edits": `_edits()`}. Save
  writes it to a file. `_restore(state)`, as on Load, calls `_redo` with the edits, and then sets
  the controls, with a call of `_follow` before and after.
- `_rows` lays out the page, each time the widget is displayed.

Four names are alike. A `_Model` is the record of one fit that was tried: `self._models` holds them,
and `self._model` is the one in view. `self.model` is the radio buttons that choose among them.
`fit.model` is a `LangevinModel`, the fitted equation. Its `layouts` are the features of each
stimulus, and its `levels` are the values of the label `by`, such as "blind" of "group".

The widget's *edits* are changes to the stimulus features. Its `WidgetOutcome` is a fit, the Python
code that repeats the fit, and the report's parameters for it. A `Source` is a piece of such code.
"""

import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import zip_longest
from typing import Any

import ipywidgets as ipw
import numpy as np
import pandas as pd
import xarray as xr

from workbench import plot
from workbench._support.arguments import Refusal
from workbench._support.display import table_html
from workbench.langevin.checks import Check, check_fit, compare_models
from workbench.langevin.fit import MAX_LEVELS, LangevinFit, fit_langevin, judge
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import default_potential, entries, ordered_kinds
from workbench.plot.potentials import fitted_map
from workbench.trajectories.approach import default_radius
from workbench.trajectories.dataset import validate
from workbench.trajectories.features import feature_table, trial_stimuli
from workbench.trajectories.selection import take
from workbench.widgets.base import (
    WidgetOutcome,
    folded,
    html,
    offer,
    paragraphs,
    row,
    sorting_labels,
)
from workbench.widgets.editing import Editor, State
from workbench.widgets.events import later
from workbench.widgets.feature_editor import FeatureEditor
from workbench.widgets.fingerprint import overview
from workbench.widgets.live_plot import LivePlot
from workbench.widgets.recipe import Source, call
from workbench.widgets.term_controls import TermControls, source

MAX_TRIED = 12
CHECKED_SAMPLES = 100_000  # a larger study is checked only on request
PAUSE = 0.8  # seconds without a change before the checks start
PANEL_SIZE = (290, None)
_IN_WORDS = {"True": "on", "False": "off", "''": "none"}  # settings, by their repr


@dataclass(eq=False)
class _Model:
    """A model that was tried, with what is needed to check it and to go back to it."""

    name: str  # in the list of models
    state: State  # of the controls
    outcome: WidgetOutcome
    ds: xr.Dataset  # with the features as they were edited
    data: Source  # the code of that dataset
    checked: bool = False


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

    report = "potential"  # the command `workbench report potential` can repeat the result

    def __init__(self, ds: xr.Dataset, *, formula: str | None = None) -> None:
        validate(ds)
        super().__init__(ds)
        events = self._events
        self.ds = ds
        self._models: dict[str, _Model] = {}  # by the code of their fit
        self._model: _Model  # that of the result, once there is one
        self._count = 0  # of all models tried, also those no longer listed
        self._first_settings: dict[str, Any] = {}  # from which the models' names count
        self._surface_map = lru_cache(maxsize=1)(_surface_map)  # so that the early map is kept

        # The editor keeps its undo history in `_work`, the base class's dict of hand edits. It
        # marks each feature on the map with a ring to drag. `overview` is the study's bounding box.
        self.features = FeatureEditor(events, self._work, feature_table(ds), overview(ds))
        self.terms = TermControls(events, default_radius(ds))
        labels = sorting_labels(ds, min(MAX_LEVELS, ds.trial.size // 2))
        groupings = {name: name for name in labels if name != "participant"}
        self.by = ipw.Dropdown(description="Compare by", options={"nothing": "", **groupings})
        self.formula = ipw.Text(formula or "", description="Formula", continuous_update=False)
        self.formula.placeholder = "such as group * day"
        self.method = ipw.Dropdown(description="Method", options=["corrected", "paper"])
        self.momentum = ipw.Checkbox(True, description="Momentum", indent=False)
        self.stimulus = ipw.Dropdown(description="Stimulus")
        self.level = ipw.Dropdown(description="Level")
        self.arrows = ipw.Checkbox(True, description="Force arrows", indent=False)
        small = ds.time.size <= CHECKED_SAMPLES
        self.checking = ipw.Checkbox(small, description="Check each fit", indent=False)
        self.model = ipw.RadioButtons()
        self.map = LivePlot(events, self.features.rings)
        self.influence = [LivePlot(events), LivePlot(events)]  # the depth and the speed
        self.answer = html()
        self.verdict = html()
        self.findings = html()
        self.tables = html()

        self._follow()
        with events.guarded():  # setting a control starts no refresh, and errors go to `status`
            self.terms.adopt(default_potential(ds))
        # `watch` refreshes when a control changes; with compute=False the refresh only draws.
        # `on` does the same, but runs the given action first.
        events.watch(self.by, self.formula, self.method, self.momentum)
        events.watch(self.stimulus, self.level, self.arrows, self.checking, compute=False)
        events.on(self.model, lambda: self._restore(self.model.value.state))
        events.settle()  # makes any refresh that is due now: here, the first

    @property
    def tried(self) -> pd.DataFrame:
        """The models whose BIC compares with that of ``result``, with their verdicts."""
        shown = self.result
        fits = {}
        for model in self._models.values():
            fit = model.outcome.result
            if fit.method == shown.method:  # the methods' likelihoods are of different things
                with suppress(Refusal):  # a model without momentum may be fitted to other samples
                    compare_models([shown, fit])
                    fits[model.name] = fit
        table = compare_models(fits)
        return table.assign(verdict=[fits[name].verdict for name in table.index])

    @property
    def checks(self) -> list[Check]:
        """Each check that `wb.check_fit` makes of ``result``. Those not yet made are made now."""
        if self.result is None:
            return []
        with self._events.quietly():  # the controls that drawing sets must start no refresh
            self._check()
        return list(self.result.checks)

    def _settings(self) -> dict[str, ipw.ValueWidget]:
        """The controls that decide the fit, by the names under which Save and Load keep them."""
        controls = {name: getattr(self, name) for name in ("by", "formula", "method", "momentum")}
        return controls | self.terms.settings()

    def _edits(self) -> dict[str, Any]:
        """The edits for a saved state: {"features": the table's rows}, or {} if it is unedited."""
        return self.features.edits()

    def _redo(self, edits: dict[str, Any]) -> None:
        """Put back the features that `_edits` gave, on Load or on going back to a tried model."""
        self.features.redo(edits)

    def _follow(self) -> None:
        """Offer terms for each kind of feature, and disable those that the method cannot fit.

        This runs before each fit and when a state is restored, since edits may change the kinds.
        """
        kinds = ordered_kinds(self.features.table)
        self.terms.list_kinds(kinds, self.momentum.value, self.method.value == "paper")

    def _compute(self) -> WidgetOutcome:
        """Fit the model that the controls describe, as the first step of a refresh.

        The code that repeats a fit also identifies it, so a model still listed is not fitted again.
        """
        self._follow()
        # `ds` has the edited features. `data_code` is a Python expression for it, and `code_lines`
        # are the statements that must come before that expression.
        ds, code_lines, data_code = self.features.applied(self.ds)
        options = {
            "by": self.by.value or None,
            "formula": self.formula.value.strip() or None,
            "method": self.method.value,
            "momentum": self.momentum.value,
        }
        # Only the opening fit may drop terms. Later ones fit what the user chose, or are refused.
        fit = None if self._models else self._first_fit(ds, options)
        potential = self.terms.potential()
        # `source` and `call` only write code as text; they run nothing.
        code_lines.append(f"potential = {source(potential)}")
        code_lines.append(
            f"result = {call('wb.fit_langevin', data_code, Source('potential'), **options)}"
        )
        code = "\n".join(code_lines)
        if code not in self._models:
            fit = fit or fit_langevin(ds, potential, on_model=self._draw_early, **options)
            # `entries` gives a dict for each term, such as {"term": "Polynomial", "degree": 3}.
            # `terms` is the whole potential, so the report must not add its drags and polynomial.
            parameters = {"terms": entries(potential), "drag": False, "degree": 0}
            outcome = WidgetOutcome(fit, code, {**parameters, **options, **self._edits()})
            self._remember(_Model(self._name(), self._state(), outcome, ds, data_code))
        self._model = self._models[code]
        return self._model.outcome

    def _first_fit(self, ds: xr.Dataset, options: dict[str, Any]) -> LangevinFit | None:
        """Fit as many of the terms as the data allow, and switch off the controls of the others.

        It returns None if the grouping or the formula was left out too. The caller then fits again,
        so that the user is told why.
        """
        fit = fit_langevin(ds, self.terms.potential(), strict=False, **options)
        self.terms.adopt(fit.terms)
        for sentence in fit.left_out:
            warnings.warn(f"Left out: {sentence}", stacklevel=1)
        return fit if (fit.by, fit.formula) == (options["by"], options["formula"]) else None

    def _name(self) -> str:
        """A new model's number and how it differs from the first, as in "3. momentum: off"."""
        settings = self._state()["settings"]
        settings["features"] = "edited" if self._edits() else "as given"
        self._first_settings = self._first_settings or settings
        changes = [
            f"{name}: {_IN_WORDS.get(repr(value), value)}"
            for name, value in settings.items()
            if value != self._first_settings.get(name, value)
        ]
        self._count += 1
        return f"{self._count}. {'; '.join(changes) or 'as opened'}"

    def _remember(self, model: _Model) -> None:
        """Add a model. A full list loses its oldest, unless that is the best so far.

        The best has the lowest BIC of the corrected method or, with no such fit, of the paper's.
        """
        if len(self._models) >= MAX_TRIED:
            fits = {code: each.outcome.result for code, each in self._models.items()}
            best = min(fits, key=lambda code: (fits[code].method == "paper", fits[code].bic))
            del self._models[next(code for code in fits if code != best)]
        self._models[model.outcome.code] = model

    def _draw(self, result: LangevinFit) -> None:
        """Show a fit, as the last step of a refresh, and start the pause before its slow checks.

        An influence plot that has no panel is cleared, by showing it "".
        """
        self._draw_map(result)  # first, since the user is waiting for it
        self._describe(result)
        panels = []
        if result.verdict != "fails":
            with suppress(Refusal):  # there may be no feature
                panels = plot.panels(plot.influence(result, panel_size=PANEL_SIZE))
        for each, panel in zip_longest(self.influence, panels, fillvalue=""):
            each.show(panel, "reset")  # type: ignore[union-attr]
        self._list_models()
        if self.checking.value:
            later(PAUSE, partial(self._check_after_pause, self._events.refreshes))

    def _draw_early(self, model: LangevinModel) -> None:
        """Draw the map while the fit goes on: `fit_langevin` calls this once it has the equation.

        Data with one axis get a curve with an interval instead, which must wait for the whole fit.
        """
        if model.dims > 1:
            self._offer_views(model)
            self.map.show(self._map_of(model))

    def _draw_map(self, fit: LangevinFit) -> None:
        """The surface or, where that cannot be believed, the time spent."""
        model = fit.model
        self._offer_views(model)
        stimulus = self.stimulus.value
        if model.dims == 1:
            labels = _labels(model, stimulus, self.level.value)
            self.map.show(_bare(plot.surface(fit, panel_size=PANEL_SIZE, labels=labels)))
        elif fit.verdict == "fails":
            ds = self._model.ds
            trials = np.flatnonzero(trial_stimuli(ds) == stimulus)
            shown = take(ds, trials) if trials.size else ds
            self.map.show(_bare(plot.occupancy(shown, panel_size=PANEL_SIZE)))
        else:
            self.map.show(self._map_of(model))

    def _map_of(self, model: LangevinModel) -> Any:
        """The model's map for the chosen stimulus, level and arrows."""
        return self._surface_map(model, self.stimulus.value, self.level.value, self.arrows.value)

    def _offer_views(self, model: LangevinModel) -> None:
        """List the model's stimuli and levels, and put the rings on the chosen stimulus.

        `offer` fills a list, and hides an empty one. Its third argument is the default choice. If
        the fit compares stimuli, its levels are the stimuli, so one list serves for both.
        """
        stimuli = model.stimuli if len(model.layouts) > 1 else []
        levels = model.levels if model.by else []
        if model.by == "stimulus":
            stimuli = levels
            levels = []
        offer(self.stimulus, stimuli, model.typical_stimulus())
        offer(self.level, levels)
        self.features.show(self.stimulus.value or "")

    def _describe(self, fit: LangevinFit) -> None:
        """Show the fit's summary: the answer and the verdict on top, and the rest below."""
        _, verdict = judge(fit.converged, fit.checks)
        self.answer.value = paragraphs(fit.preference_findings)
        self.verdict.value = paragraphs([verdict], "wb-verdict")
        summary = fit.summary()
        sentences = dict.fromkeys([*summary.sentences, *(check.sentence for check in fit.checks)])
        rest = [each for each in sentences if each not in (verdict, *fit.preference_findings)]
        self.findings.value = paragraphs(rest)
        self.tables.value = ""
        if summary.tables:
            tables = "".join(
                table_html(table, caption) for caption, table in summary.tables.items()
            )
            coefficients = table_html(fit.coefficients, "Coefficients, with 95% intervals")
            self.tables.value = folded("Tables", tables) + folded("All coefficients", coefficients)

    def _list_models(self) -> None:
        """Name each model tried with its verdict, and with how far its BIC is behind."""
        behind = self.tried.delta_bic
        options = []
        for model in self._models.values():
            excess = behind.get(model.name)
            if excess is None:
                rank = "its BIC does not compare with this model's"
            elif excess:
                rank = f"BIC {excess:,.1f} above the lowest"
            else:
                rank = "the lowest BIC of its method"
            verdict = model.outcome.result.verdict
            options.append((f"{model.name} \N{EM DASH} {verdict}; {rank}", model))
        offer(self.model, options)
        self.model.value = None if self._failure else self._model

    def _rows(self) -> list[ipw.Widget]:
        """The page from top to bottom, made anew each time the widget is displayed."""
        words = ipw.VBox([self.answer, self.verdict]).add_class("wb-answer")
        return [
            row(words, self.map.view()),
            row(self.arrows, self.stimulus, self.level),
            row(self.by, self.formula.add_class("wb-wide")),
            *self.terms.rows(),
            row(self.method, self.momentum, self.checking),
            self.status,
            *self.features.rows(),
            html("<p><strong>Models tried.</strong> Click one to go back to it.</p>"),
            self.model,
            html("<p><strong>How it comes about</strong></p>"),
            row(*(each.view() for each in self.influence)),
            self.findings,
            self.tables,
        ]

    def _check_after_pause(self, refreshes: int) -> None:
        """Make the slow checks, PAUSE seconds after `_draw`, unless something has changed since.

        `refreshes` is how many refreshes there had been when the pause began.
        """
        self._events.settle()
        with self._events.guarded(), warnings.catch_warnings(action="ignore"):
            if refreshes == self._events.refreshes:
                self._check()

    def _check(self) -> None:
        """Put the fit with every check in place of the result, and add that step to its code."""
        model = self._model
        if model.checked:
            return
        fit = check_fit(model.outcome.result, model.ds).fit
        step = f"result = {call('wb.check_fit', Source('result'), model.data)}.fit"
        model.outcome = replace(model.outcome, result=fit, code=f"{model.outcome.code}\n{step}")
        model.checked = True
        self._outcome = model.outcome
        self._refresh(compute=False)


def _surface_map(
    model: LangevinModel, stimulus: str | None, level: str | None, arrows: bool
) -> Any:
    """A fitted model's map, as the widget shows it."""
    return _bare(fitted_map(model, _labels(model, stimulus, level), arrows, PANEL_SIZE))


def _labels(model: LangevinModel, stimulus: str | None, level: str | None) -> dict[str, Any]:
    """The labels that choose a surface. None leaves one open.

    If the model has no `by`, or it is "stimulus", both keys are the same and `stimulus` wins.
    """
    return {model.by or "stimulus": level, "stimulus": stimulus}


def _bare(figure: Any) -> Any:
    """Without the title and the legend, for which the controls and the rings stand."""
    return figure.opts(title="", show_legend=False)
