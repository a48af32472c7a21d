"""What a model predicts once features are moved or its mass and noise are changed."""

from typing import Any

import holoviews as hv
import ipywidgets as ipw
import numpy as np
import xarray as xr

from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate import model_of, simulate
from workbench.langevin.simulate import search_times as searching
from workbench.langevin.terms import entries
from workbench.plot import stimulus, style
from workbench.plot.checks import search_times
from workbench.plot.thinning import polyline
from workbench.trajectories.dataset import validate
from workbench.trajectories.features import Feature, feature_table, trial_stimuli
from workbench.widgets.base import Outcome, Widget, html, row
from workbench.widgets.feature_editor import FeatureEditor
from workbench.widgets.live import LivePlot
from workbench.widgets.recipe import Source, call, literal, plain
from workbench.widgets.term_controls import offer

FACTORS = (0.1, 0.15, 0.25, 0.35, 0.5, 0.7, 1, 1.4, 2, 3, 4, 7, 10)
DRAWN, DRAWN_POINTS = 4, 2400


class Simulator(Widget):
    """Move features, or change the mass and the noise, and see the paths and the search times.

    It takes a Langevin fit or a `wb.LangevinModel`; ``result`` is the dataset of simulated paths.
    """

    report = "simulation"

    def __init__(self, fit: LangevinFit | LangevinModel) -> None:
        self.model = model = model_of(fit)
        super().__init__(fit, "fit")
        self.fit, self._box, self._data = fit, searching.bounds(model), Source("study")
        centre, extent = self._box.mean(axis=0), np.ptp(self._box, axis=0).max()
        self.features = FeatureEditor(self, model.features, centre, extent)
        names = ("Stimulus", "Level", "Search for")
        self.stimulus, self.level, self.goal = (ipw.Dropdown(description=name) for name in names)
        offer(self.stimulus, model.stimuli, searching.typical_stimulus(model))
        offer(self.level, model.levels if model.by not in (None, "stimulus") else [])
        self.mass = ipw.SelectionSlider(
            description="Mass", options=_masses(model), value=model.mass
        )
        self.mass.disabled = model.friction != 1  # without friction the mass only sets the scale
        noises = [(f"\N{MULTIPLICATION SIGN} {factor:g}", factor) for factor in FACTORS]
        self.noise = ipw.SelectionSlider(description="Noise", options=noises, value=1)
        self.paths = ipw.Dropdown(description="Paths", options=[50, 100, 200, 400, 1000], value=200)
        self.duration = ipw.FloatText(searching.search_duration(fit), description="For up to (s)")
        self.seed = ipw.BoundedIntText(0, min=0, max=10**9, description="Seed")
        self.map, self.times = LivePlot(self.features.handles), LivePlot()
        self._original: tuple[str, xr.Dataset] | None = None  # with its code
        self._compared: dict[str, xr.Dataset] = {}
        self.watch(self.stimulus, self.level, self.goal, self.mass, self.noise)
        self.watch(self.paths, self.duration, self.seed)
        self.refresh()

    def compute(self) -> Outcome:
        shown = self.stimulus.value or ""
        own = searching.layout_of(self.model, shown)
        layout = searching.layout_of(self.model.replace(features=self.features.table), shown)
        offer(self.goal, searching.ordered_kinds(layout))
        options = searching.search_options(self.model, shown, self.level.value, self.goal.value)
        options = {
            "n": self.paths.value,
            "duration": self.duration.value,
            "seed": self.seed.value,
        } | options
        changes: dict[str, Any] = (
            {"mass": self.mass.value} if self.mass.value != self.model.mass else {}
        )
        changes |= {"noise": self.model.noise * self.noise.value} if self.noise.value != 1 else {}
        rows = plain(layout) if plain(layout) != plain(own) else None

        model, lines, more = self.name, [], {}
        if changes:
            whole = f"{self.name}.model" if isinstance(self.fit, LangevinFit) else self.name
            scaled = {"noise": Source(f"{whole}.noise * {self.noise.value}")}
            written = {name: scaled.get(name, value) for name, value in changes.items()}
            model, lines = Source("changed"), [f"changed = {call(f'{whole}.replace', **written)}"]
        if rows is not None:
            more, lines = {"features": Source("layout")}, [*lines, f"layout = {literal(rows)}"]
        code = "\n".join([*lines, f"result = {call('wb.simulate', model, **more, **options)}"])
        if lines:
            result = simulate(self.model.replace(**changes), features=rows, **options)
            comparable = self.goal.value in set(own.kind)
            compared = {"original": self._unchanged(options)} if comparable else {}
            self._compared = compared | {"changed": result}
        else:
            result = self._unchanged(options)
            self._compared = {"original": result}
        return Outcome(
            result, code, self._parameters(changes | ({} if rows is None else {"layout": rows}))
        )

    def draw(self, result: xr.Dataset) -> None:
        self.features.show(self.stimulus.value or "")
        self.map.show(self._paths(result))
        look: dict[str, Any] = {
            "frame_width": 290,
            "frame_height": 280,
            "legend_position": "bottom",
        }
        if "arrived" in result:
            figure = search_times(self._compared).opts(
                **look, show_legend=True, legend_opts={"spacing": 12}
            )
        else:
            words = "There is nothing to search for. Add a feature to see search times."
            figure = style.finish(
                hv.Curve([]),
                words,
                xlabel="search time (s)",
                ylabel="share that has arrived",
                **look,
            )
        self.times.show(figure)

    def rows(self) -> list[ipw.Widget]:
        hint = "<p><strong>Stimulus features.</strong> Drag a ring, or type its place.</p>"
        return [
            row(self.stimulus, self.level, self.goal),
            row(self.mass, self.noise),
            row(self.paths, self.duration, self.seed),
            self.status,
            row(self.map.view(), self.times.view()),
            html(hint),
            *self.features.rows(),
        ]

    def _unchanged(self, options: dict[str, Any]) -> xr.Dataset:
        if self._original is None or self._original[0] != literal(options):
            self._original = literal(options), simulate(self.model, **options)
        return self._original[1]

    def _parameters(self, changes: dict[str, Any]) -> dict[str, Any] | None:
        """None where the report cannot make this model: it fits built-in terms, by REML."""
        fit = self.fit
        if not isinstance(fit, LangevinFit) or not fit.reml or entries(fit.terms) is None:
            return None
        fitting = {"terms": entries(fit.terms), "drag": False, "degree": 0, "by": fit.by}
        fitting |= {"method": fit.method, "momentum": fit.design.momentum}
        names = ("stimulus", "level", "goal", "paths", "duration", "seed")
        chosen = {name: getattr(self, name).value for name in names}
        return fitting | {k: value for k, value in chosen.items() if value is not None} | changes

    def _paths(self, result: xr.Dataset) -> hv.Overlay:
        """The first few paths, in a frame that stays as it is."""
        offsets, unit = validate(result)[: DRAWN + 1], self.model.units
        features = stimulus.features_of(result, trial_stimuli(result)[0])
        points = np.column_stack([result.time.values, result.position.values])[: offsets[-1]]
        line = polyline(points, offsets, DRAWN_POINTS)
        words = f"{len(offsets) - 1} of the {result.sizes['trial']:,} simulated paths"
        words += f"; features: {stimulus.in_words(features)}." if features else "."
        look = {"color": style.REAL, "line_width": 1, "alpha": 0.7}
        if self.model.dims == 1:
            axes, ends = (
                [style.TIME, *style.space_axes(unit, ["x"])],
                np.array([0, points[:, 0].max()]),
            )
            tracks = [
                Feature(f.kind, np.column_stack([ends, f.track[[0, -1]]]), ends) for f in features
            ]
            figure = hv.Curve(line, *axes).opts(**look) * stimulus.draw(tracks, axes)
            return style.finish(figure, words, width=340, height=260, legend_position="bottom")
        axes = style.space_axes(unit)
        starts = hv.Points(points[offsets[:-1], 1:3], axes).opts(
            size=7, color="white", line_color=style.INK
        )
        marks = stimulus.draw(features, axes, kinds=searching.ordered_kinds(self.features.table))
        figure = hv.Curve(line[:, 1:3], *axes).opts(**look) * starts * marks
        extent = style.limits(self._box[:, :2], stimulus.outline(features))
        return style.finish_map(
            figure, words, feature_table(result), extent=extent, width=360, show_legend=False
        )


def _masses(model: LangevinModel) -> list[tuple[str, float]]:
    """No mass, and multiples of the model's or, if it has none, of its sampling step."""
    usual = model.mass or 4 / model.rate
    masses = [usual if factor == 1 else float(f"{usual * factor:.2g}") for factor in FACTORS]
    return [("none", 0.0), *((f"{mass:.3g} s", mass) for mass in masses)]
