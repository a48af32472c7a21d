"""What a model predicts once features are moved or its mass and noise are changed."""

import warnings
from typing import Any

import holoviews as hv
import ipywidgets as ipw
import xarray as xr

from workbench import plot
from workbench._support.arguments import positive
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate import model_of, simulate
from workbench.langevin.terms import entries, ordered_kinds
from workbench.widgets.base import Outcome, html, number_box, offer, row
from workbench.widgets.editing import Editor
from workbench.widgets.feature_editor import FeatureEditor
from workbench.widgets.live_plot import LivePlot
from workbench.widgets.recipe import INPUT, Source, call, literal, plain

_SETTINGS = ("stimulus", "level", "goal", "walls", "mass", "noise", "paths", "duration", "seed")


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

    report = "simulation"

    def __init__(self, fit: LangevinFit | LangevinModel, *, walls: Any = "auto") -> None:
        self.model = model = model_of(fit)
        super().__init__(fit)
        self.fit, self._data = fit, Source("the_data_that_were_fitted")
        self.features = FeatureEditor(self, model.features, model.bounds)
        names = ("Stimulus", "Level", "Search for", "Walls")
        self.stimulus, self.level, self.goal, self.walls = (
            ipw.Dropdown(description=n) for n in names
        )
        offer(self.stimulus, model.stimuli, model.typical_stimulus(*model.kinds[:1]))
        offer(self.level, model.levels if model.by not in (None, "stimulus") else [])
        outlines = model.features.kind[model.features.geometry.str.contains("POLYGON")]
        self._walls = {"automatic": "auto", "none": None} | {f"the {k}": k for k in outlines}
        walls = plain(getattr(walls, "wkt", walls))
        opening = next((name for name, each in self._walls.items() if each == walls), "as given")
        self._walls[opening] = walls
        offer(self.walls, list(self._walls), opening)
        self._own_mass = self._fitted_mass()
        self.mass = number_box("Mass", self._own_mass)
        self.mass.disabled = model.friction != 1  # without friction the mass only sets the scale
        self.noise = number_box("Noise", 1.0)
        self.paths = ipw.Dropdown(description="Paths", options=[50, 100, 200, 400, 1000], value=200)
        self.duration = ipw.FloatText(model.search_duration, description="For up to (s)")
        self.seed = ipw.BoundedIntText(0, min=0, max=10**9, description="Seed")
        self.map, self.times = LivePlot(self, self.features.rings), LivePlot(self)
        self._original: tuple[str, xr.Dataset] | None = None  # with its options
        self._times: hv.Overlay | str = ""
        self.watch(*self.settings().values())
        self.refresh()

    def settings(self) -> dict[str, ipw.ValueWidget]:
        self._follow()
        return {name: getattr(self, name) for name in _SETTINGS}

    def edits(self) -> dict[str, Any]:
        return self.features.edits()

    def redo_edits(self, edits: dict[str, Any]) -> None:
        self.features.redo_edits(edits)

    def compute(self) -> Outcome:
        self._follow()
        if isinstance(self.fit, LangevinFit) and self.fit.verdict == "fails":
            warnings.warn(self.fit.summary().title, stacklevel=1)
        model, shown, goal = self.model, self.stimulus.value or "", self.goal.value
        own, layout = model.layout(shown), model.replace(features=self.features.table).layout(shown)
        options = {"n": self.paths.value, "duration": self.duration.value, "seed": self.seed.value}
        if searching := goal in set(layout.kind):
            options["until"] = [goal, model.arrival_radius(goal)]
        labels = {model.by: self.level.value, "stimulus": self.stimulus.value}
        options["labels"] = {name: at for name, at in labels.items() if name and at is not None}
        options["walls"] = self._walls[self.walls.value]
        changes, written = self._changes()
        rows = plain(layout) if plain(layout) != plain(own) else None

        source, lines, more = INPUT, [], {}
        if changes:
            source, lines = Source("changed"), [f"changed = {written}"]
        if rows is not None:
            more, lines = {"features": Source("layout")}, [*lines, f"layout = {literal(rows)}"]
        code = "\n".join([*lines, f"result = {call('wb.simulate', source, **more, **options)}"])
        compared = {}
        if not lines or (searching and goal in set(own.kind)):
            compared["original"] = result = self._unchanged(options)
        if lines:
            compared["changed"] = result = simulate(
                model.replace(**changes), features=rows, **options
            )
        if searching:
            self._times = plot.search_times(compared, panel_size=(290, 280))
            self._times.opts(xlabel=f"time to reach the {plot.style.short(goal, 16)} (s)")
        else:
            lacking = f"This stimulus has no {goal}" if goal else "There is no feature"
            self._times = f"{lacking} to search for, so the paths run for the whole time."
        changes |= {} if rows is None else {"layout": rows}
        return Outcome(result, code, self._parameters(changes) if searching or not goal else None)

    def draw(self, result: xr.Dataset) -> None:
        self.features.show(self.stimulus.value or "")
        paths = plot.path_panel(result, extent=self.model.bounds, panel_size=(340, None))
        self.map.show(paths.opts(show_legend=False))
        self.times.show(self._times)

    def rows(self) -> list[ipw.Widget]:
        return [
            row(self.stimulus, self.level, self.goal, self.walls),
            row(row(self.mass, html("seconds")), row(self.noise, html("times the model's"))),
            row(self.paths, self.duration, self.seed),
            self.status,
            row(self.map.view(), self.times.view()),
            *self.features.rows(),
            self.saving_row(),
        ]

    @property
    def _level(self) -> str:
        chosen = self.stimulus if self.model.by == "stimulus" else self.level
        return chosen.value or ""

    def _fitted_mass(self) -> float:
        return float(f"{self.model.dynamics(self._level).mass:.3g}")

    def _follow(self) -> None:
        """Offer every kind as a goal, on any stimulus. An unchanged mass is that of the level."""
        offer(self.goal, list(dict.fromkeys(self.model.kinds + ordered_kinds(self.features.table))))
        unchanged, self._own_mass = self.mass.value == self._own_mass, self._fitted_mass()
        self.mass.value = self._own_mass if unchanged else self.mass.value

    def _changes(self) -> tuple[dict[str, Any], Source]:
        """The mass and the noise where they are not the model's, and code for the changed model."""
        whole = f"{INPUT}.model" if isinstance(self.fit, LangevinFit) else INPUT
        changes = {"mass": self.mass.value} if self.mass.value != self._own_mass else {}
        written = dict(changes)
        if (factor := positive("Noise", self.noise.value, "a multiple of the model's")) != 1:
            changes["noise"] = self.model.dynamics(self._level).noise * factor
            written["noise"] = Source(f"{call(f'{whole}.dynamics', self._level)}.noise * {factor}")
        return changes, call(f"{whole}.replace", **written)

    def _unchanged(self, options: dict[str, Any]) -> xr.Dataset:
        if self._original is None or self._original[0] != literal(options):
            self._original = literal(options), simulate(self.model, **options)
        return self._original[1]

    def _parameters(self, changes: dict[str, Any]) -> dict[str, Any] | None:
        """None where the report cannot make this model: it fits built-in terms, by default."""
        fit = self.fit
        if not isinstance(fit, LangevinFit) or entries(fit.terms) is None:
            return None
        if fit.formula or not fit.reml or not fit.treatment.clean:
            return None
        fitting = {"terms": entries(fit.terms), "drag": False, "degree": 0, "by": fit.by}
        fitting |= {"method": fit.method, "momentum": fit.momentum}
        names = ("stimulus", "level", "goal", "paths", "duration", "seed")
        chosen = {name: at for name in names if (at := getattr(self, name).value) is not None}
        chosen |= {"walls": self._walls[self.walls.value]} if self.walls.index else {}
        # The fit's features may have been edited by hand, and so be in no file.
        return fitting | chosen | changes | {"features": self.model.features}
