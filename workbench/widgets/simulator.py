"""What a model predicts once features are moved or its mass and noise are changed.

The *original* paths are those of the model as it was given, and the *changed* ones have the user's
layout, mass and noise. The plot of search times compares the two. The *goal* is the kind of feature
at which a path ends.

The base class, `Editor`, calls these hooks:

- On opening, and a moment after each change, it *refreshes*: it calls `_compute`, and gives the
  result to `_draw`. A ValueError from `_compute` is shown in `status`; the last good result stays.
- Save writes the values of the controls in `_settings`, and the `_edits`. Load calls `_redo` with
  those edits, and then sets the controls, with a call of `_follow` before and after.
- `_rows` lays out the page, each time the widget is displayed.

A *level* is one value of the label `model.by`, such as one group of people, and has its own mass
and noise. A *layout* is the table of one stimulus's features. `call` and `literal` write the Python
code that repeats the result, and in that code `INPUT` stands for the fit or model that was given.
"""

from typing import Any

import holoviews as hv
import ipywidgets as ipw
import xarray as xr

from workbench import plot
from workbench._support.arguments import positive
from workbench.langevin.fit import LangevinFit, judge
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate import model_of, simulate
from workbench.langevin.terms import entries, ordered_kinds
from workbench.widgets.base import WidgetOutcome, html, number_box, offer, paragraphs, row
from workbench.widgets.editing import Editor
from workbench.widgets.feature_editor import FeatureEditor
from workbench.widgets.live_plot import LivePlot
from workbench.widgets.recipe import INPUT, Source, call, literal, plain

# The controls whose values the report takes as parameters of the same names.
_CHOICES = ("stimulus", "level", "goal", "paths", "duration", "seed")


class Simulator(Editor):
    """Move features, or change the mass and the noise, and see the paths and the search times.

    ``result`` is the dataset of simulated paths.

    Args:
        fit: A Langevin fit or a `wb.LangevinModel`.
        walls: The walls to open with, as for `wb.simulate`.

    Example:
        >>> simulator = wb.widgets.Simulator(fit)
        >>> simulator.noise.value = 2
        >>> paths = simulator.result
    """

    report = "simulation"  # the command `workbench report simulation` can repeat the result

    def __init__(self, fit: LangevinFit | LangevinModel, *, walls: Any = "auto") -> None:
        self.model = model = model_of(fit)
        super().__init__(fit)
        events = self._events
        self.fit = fit
        # A fit does not hold its data, so the recipe has a placeholder for the user to replace.
        self._report_data = "the_data_that_were_fitted"
        self._original: dict[str, xr.Dataset] = {}  # the unchanged model's paths, by their options
        self._times: hv.Overlay | str = ""  # the figure of search times, or why there is none
        self._model_code = INPUT
        self.verdict = html()
        if isinstance(fit, LangevinFit):
            self._model_code = Source(f"{INPUT}.model")
            _, verdict = judge(fit.converged, fit.checks)
            self.verdict.value = paragraphs([verdict], "wb-verdict")

        # The editor keeps its undo history in `_work`, the base class's dict of hand edits.
        self.features = FeatureEditor(events, self._work, model.features, model.bounds)
        self.stimulus = ipw.Dropdown(description="Stimulus")
        self.level = ipw.Dropdown(description="Level")
        self.goal = ipw.Dropdown(description="Search for")
        # `offer` fills a list, and hides an empty one. Its third argument is the default choice.
        offer(self.stimulus, model.stimuli, model.typical_stimulus(*model.kinds[:1]))
        offer(self.level, model.levels if model.by not in (None, "stimulus") else [])
        self._walls, opening = _wall_choices(model, walls)
        self.walls = ipw.Dropdown(description="Walls", options=[*self._walls], value=opening)
        self._level_mass = self._fitted_mass()
        self.mass = number_box("Mass", self._level_mass)
        self.mass.disabled = model.friction != 1  # without friction the mass only sets the scale
        self.noise = number_box("Noise", 1.0)
        self.paths = ipw.Dropdown(description="Paths", options=[50, 100, 200, 400, 1000], value=200)
        self.duration = ipw.FloatText(model.search_duration, description="For up to (s)")
        self.seed = ipw.BoundedIntText(0, max=1_000_000_000, description="Seed")
        self.map = LivePlot(events, self.features.rings)
        self.times = LivePlot(events)
        for control in self._settings().values():
            events.on(control, self._follow)  # a change calls `_follow`, and starts a refresh
        events.settle()  # makes the first refresh now

    def _settings(self) -> dict[str, ipw.ValueWidget]:
        """The controls that decide the paths, by the names under which Save and Load keep them."""
        return {name: getattr(self, name) for name in (*_CHOICES, "walls", "mass", "noise")}

    def _edits(self) -> dict[str, Any]:
        """The edits that Save writes: {"features": the table's rows}, or {} if it is unedited."""
        return self.features.edits()

    def _redo(self, edits: dict[str, Any]) -> None:
        """Put back the features that `_edits` gave, when saved or earlier work is restored."""
        self.features.redo(edits)

    def _follow(self) -> None:
        """Offer every kind as a goal. A mass that the user has not changed follows the level."""
        offer(self.goal, [*dict.fromkeys(self.model.kinds + ordered_kinds(self.features.table))])
        mass = self._fitted_mass()
        if self.mass.value == self._level_mass:
            self.mass.value = mass
        self._level_mass = mass

    def _compute(self) -> WidgetOutcome:
        """Simulate what the controls describe, as the first step of a refresh.

        The outcome holds the paths, and the code and the report's parameters that repeat them. The
        figure of search times is left in `_times` for `_draw`. `plain` turns a table into a list
        with a dict for each row.
        """
        self._follow()
        goal = self.goal.value
        stimulus = self.stimulus.value or ""
        given = self.model.layout(stimulus)
        layout = self.model.replace(features=self.features.table).layout(stimulus)
        searching = goal in layout.kind.values
        options = self._options(searching)
        changes, source = self._changes()
        rows = plain(layout)
        if rows == plain(given):
            rows = None  # the model's own features serve

        # The original paths are needed if nothing has changed, or to compare the search times,
        # for which the goal must be in both layouts. The result is the last that is simulated.
        compared = {}
        unchanged = not changes and rows is None
        if unchanged or (searching and goal in given.kind.values):
            compared["original"] = result = self._original_paths(options)
        if not unchanged:
            model = self.model.replace(**changes)
            compared["changed"] = result = simulate(model, features=rows, **options)
        self._times = self._search_times(compared, searching)

        code = ""
        if rows is not None:
            code = f"layout = {literal(rows)}\n"
            options["features"] = Source("layout")
            changes["layout"] = rows
        code += f"result = {call('wb.simulate', source, **options)}"
        goal_is_missing = goal and not searching
        parameters = None if goal_is_missing else self._parameters(changes)
        return WidgetOutcome(result, code, parameters)

    def _draw(self, result: xr.Dataset) -> None:
        """Show the paths, the features and the search times, as the last step of a refresh."""
        self.features.show(self.stimulus.value or "")
        paths = plot.path_panel(result, extent=self.model.bounds, panel_size=(340, None))
        self.map.show(paths.opts(show_legend=False))
        self.times.show(self._times)

    def _rows(self) -> list[ipw.Widget]:
        """The page from top to bottom, made anew each time the widget is displayed."""
        return [
            self.verdict,
            row(self.stimulus, self.level, self.goal, self.walls),
            row(row(self.mass, html("seconds")), row(self.noise, html("times the model's"))),
            row(self.paths, self.duration, self.seed),
            self.status,
            row(self.map.view(), self.times.view()),
            *self.features.rows(),
        ]

    @property
    def _level(self) -> str:
        """The chosen level of the model's `by`; empty if it has none."""
        chosen = self.stimulus if self.model.by == "stimulus" else self.level
        return chosen.value or ""

    def _fitted_mass(self) -> float:
        """The level's mass, to the three digits that its box shows."""
        return float(f"{self.model.dynamics(self._level).mass:.3g}")

    def _options(self, searching: bool) -> dict[str, Any]:
        """The arguments of `simulate` that the original and the changed model share."""
        labels = {self.model.by: self.level.value, "stimulus": self.stimulus.value}
        options = {
            "n": self.paths.value,
            "duration": self.duration.value,
            "seed": self.seed.value,
            "labels": {name: level for name, level in labels.items() if level is not None},
            "walls": self._walls[self.walls.value],
        }
        if searching:
            options["until"] = [self.goal.value, self.model.arrival_radius(self.goal.value)]
        return options

    def _changes(self) -> tuple[dict[str, Any], Source]:
        """The mass and the noise where they are not the model's, and code for the model."""
        changes = {}
        if self.mass.value != self._level_mass:
            changes["mass"] = self.mass.value
        factor = positive("Noise", self.noise.value, "a multiple of the model's")
        if factor != 1:
            changes["noise"] = self.model.dynamics(self._level).noise * factor
        return changes, call(f"{self._model_code}.replace", **changes) if changes else INPUT

    def _original_paths(self, options: dict[str, Any]) -> xr.Dataset:
        """The unchanged model's paths, which are simulated again only if the options change."""
        key = literal(options)
        if key not in self._original:
            self._original = {key: simulate(self.model, **options)}
        return self._original[key]

    def _search_times(self, compared: dict[str, xr.Dataset], searching: bool) -> hv.Overlay | str:
        """The figure of the search times of the `compared` paths, or why there is none."""
        goal = self.goal.value
        if not searching:
            lacking = f"This stimulus has no {goal}" if goal else "There is no feature"
            return f"{lacking} to search for, so the paths run for the whole time."
        figure = plot.search_times(compared, panel_size=(290, 280))
        return figure.opts(xlabel=f"time to reach the {plot.style.short(goal, 16)} (s)")

    def _parameters(self, changes: dict[str, Any]) -> dict[str, Any] | None:
        """The report's parameters, or None if the report cannot make this model.

        The report fits the model again. It knows only built-in terms and default options.
        """
        fit = self.fit
        if not isinstance(fit, LangevinFit) or (terms := entries(fit.terms)) is None:
            return None
        # These are the options formula=, reml= and clean= of `fit_langevin`.
        if fit.formula or not fit.reml or not fit._treatment.clean:
            return None
        chosen = {name: at for name in _CHOICES if (at := getattr(self, name).value) is not None}
        return {
            "terms": terms,
            "drag": False,  # with a degree of 0, so that the report adds nothing to the terms
            "degree": 0,
            "by": fit.by,
            "method": fit.method,
            "momentum": fit.momentum,
            **chosen,
            "walls": self._walls[self.walls.value],
            **changes,
            "features": self.model.features,  # they may have been edited, and so be in no file
        }


def _wall_choices(model: LangevinModel, walls: Any) -> tuple[dict[str, Any], str]:
    """The values of `simulate`'s `walls` by their names in the list, and the given one's name."""
    regions = model.features.kind[model.features.geometry.str.contains("POLYGON")]
    choices = {"automatic": "auto", "none": None, **{f"the {kind}": kind for kind in regions}}
    walls = plain(getattr(walls, "wkt", walls))
    name = next((name for name, each in choices.items() if each == walls), "as given")
    return {**choices, name: walls}, name
