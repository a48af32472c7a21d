"""A potential surface sampled for drawing: which stimulus and levels, where, and in what range."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench._support.arrays import Floats
from workbench._support.wording import number
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate import bounds, model_of, typical_stimulus
from workbench.langevin.terms import FeatureTerm, Place, Term
from workbench.plot import stimulus, style
from workbench.plot.thinning import spread
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import Feature

PARTS = {"all": "", "features": "features only", "general": "without the features"}
MAX_LEVELS = 4
CELLS = 140  # along the longer axis
TOP_SHARE = 0.95  # of the visited positions lie under the top of the colour range


@dataclass(frozen=True)
class Terrain:
    """One level's surface on one stimulus. Heights are above their mean where the data are."""

    fit: LangevinFit | None
    model: LangevinModel
    stimulus: str
    level: str
    part: str
    box: Floats  # the lowest and highest corner
    z: float | None
    time: float

    @property
    def labels(self) -> dict[str, str]:
        given = {"stimulus": self.stimulus, self.model.by or "": self.level}
        return {name: value for name, value in given.items() if name and value}

    @cached_property
    def differs(self) -> bool:
        """Whether another level has another surface."""
        table = self.model.strengths
        return any((table.iloc[own].nunique(axis=1) > 1).any() for _, own in self._slices)

    @property
    def title(self) -> str:
        named = {k: v for k, v in self.labels.items() if k == "stimulus" or self.differs}
        words = [f"{name} {style.short(value, 16)}" for name, value in named.items()]
        words += [] if self.z is None else [f"z = {number(self.z)}"]
        return ", ".join(words)

    @property
    def unit(self) -> str:
        length = self.model.units or "unit"
        return f"{length}²/s" if self.model.friction == 1 else f"{length}²/s²"

    @property
    def features(self) -> list[Feature]:
        layouts = self.model.layouts
        return [] if self.part == "general" else layouts.get(self.stimulus, layouts[""])

    @cached_property
    def axes(self) -> list[Floats]:
        """The grid's coordinates along x, and along y if there is one."""
        spans = (self.box[1] - self.box[0])[:2]
        cells = np.maximum(CELLS * spans / spans.max(), 20) * (4 if len(spans) == 1 else 1)
        return [np.linspace(a, b, int(n)) for a, b, n in zip(*self.box, cells, strict=True)]

    @cached_property
    def points(self) -> Floats:
        return self.placed(np.stack(np.meshgrid(*self.axes), axis=-1).reshape(-1, len(self.axes)))

    @cached_property
    def heights(self) -> Floats:
        """On the grid, with y along the rows."""
        return self._shaped(self.height(self.points))

    @cached_property
    def support(self) -> Floats:
        ones = np.ones(len(self.points))
        return self._shaped(ones if self.fit is None else self.fit.support(self.points))

    @cached_property
    def span(self) -> tuple[float, float]:
        """From the lowest height among the data to one that few of them exceed."""
        seen = self.heights[self.support >= self.support.max()]
        typical = seen if self.fit is None else self.height(self._visited)
        low, high = seen.min(), np.quantile(typical, TOP_SHARE)
        places = np.reshape([f.track[0] for f in self.features], (-1, self.model.dims))
        if self.fit is not None:  # features that the data reach stay within the range
            places = places[self.fit.support(places) >= 1]
            high = max(
                high, min(1.1 * (self.height(places) - low).max(initial=0) + low, seen.max())
            )
        if self.part == "features" or high <= low:
            high = seen.max()
        return float(low), float(high if high > low else low + 1)

    def placed(self, points: Floats) -> Floats:
        """Points of the drawn plane, in the model's space."""
        return points if self.z is None else np.column_stack([points, np.full(len(points), self.z)])

    def height(self, points: Floats) -> Floats:
        return self._raw(points) - self._zero

    def force(self, points: Floats) -> Floats:
        place = Place(points, self.features, self.time)
        parts = (term.force(place, strengths) for term, strengths in self._terms)
        return sum(parts, np.zeros_like(points))

    def landmarks(self) -> pd.DataFrame:
        """Where the surface is lowest among the data, and its height at each feature."""
        supported = np.where(self.support >= self.support.max(), self.heights, np.inf)
        shown = [self.features[i] for i in spread(len(self.features), 20)]
        places = [self.points[supported.argmin()], *(feature.track[0] for feature in shown)]
        table = pd.DataFrame(places, columns=list(AXES[: self.model.dims]))
        table[f"potential ({self.unit})"] = self.height(np.array(places))
        table.insert(0, "place", ["lowest point", *(feature.kind for feature in shown)])
        table.insert(0, "panel", self.title)
        return table

    def in_words(self) -> str:
        lowest = self.landmarks().iloc[0]
        where = ", ".join(f"{axis} = {lowest[axis]:.3g}" for axis in AXES[: len(self.axes)])
        which = ", ".join(filter(None, [self.title, PARTS[self.part]]))
        words = f"The potential{f' ({which})' if which else ''} is lowest at {where}"
        low, high = (number(float(f"{value:.3g}")) for value in self.span)
        words += f" and is drawn from {low} to {high} {self.unit}"
        listed = stimulus.in_words(self.features)
        return f"{words}; features: {listed}." if listed else f"{words}."

    @cached_property
    def _terms(self) -> list[tuple[Term, Floats]]:
        strengths = self.model.strengths[self.level].to_numpy()
        return [(term, strengths[own]) for term, own in self._slices]

    @cached_property
    def _slices(self) -> list[tuple[Term, slice]]:
        return [
            (term, own)
            for term, own in self.model.terms.slices(self.model.dims)
            if self.part == "all" or isinstance(term, FeatureTerm) == (self.part == "features")
        ]

    @cached_property
    def _visited(self) -> Floats:
        return self.points if self.fit is None else self.fit.survey.visited

    @cached_property
    def _zero(self) -> float:
        return 0.0 if self.part == "features" else float(self._raw(self._visited).mean())

    def _raw(self, points: Floats) -> Floats:
        place = Place(points, self.features, self.time)
        parts = (term.heights(place) @ strengths for term, strengths in self._terms)
        return sum(parts, np.zeros(len(points)))

    def _shaped(self, values: Floats) -> Floats:
        return values.reshape([len(axis) for axis in self.axes[::-1]])


def terrains(
    source: LangevinFit | LangevinModel,
    labels: Mapping[str, Any],
    part: str,
    extent: ArrayLike | None,
    z: float | None,
    time: float,
) -> tuple[list[Terrain], str]:
    """A terrain for each level that differs, and words on what the labels left open."""
    if part not in PARTS:
        raise ValueError(f'part must be "all", "features" or "general", not {part!r}.')
    model, fit = model_of(source), source if isinstance(source, LangevinFit) else None
    if z is not None and model.dims < 3:
        raise ValueError(f"z chooses a slice of three axes, and this model has {model.dims}.")
    stimuli, levels = model.choices(labels)
    varied = part != "general" and len(model.layouts) > 1
    chosen = (stimuli[0] if len(stimuli) == 1 else typical_stimulus(model)) if varied else ""
    if model.by == "stimulus" and len(levels) == 1:
        chosen = levels[0]
    notes = []
    if model.dims == 3 and z is None:
        z = float(np.median(bounds(model)[:, 2] if fit is None else fit.survey.visited[:, 2]))
        notes.append(f"This is the slice at z = {number(z)}; z= chooses another.")
    first = Terrain(fit, model, chosen, levels[0], part, np.empty(0), z, time)
    if model.by != "stimulus" and varied and len(stimuli) > 1:
        notes.append(
            f"Of the {len(stimuli):,} stimuli this is {chosen}; stimulus= chooses another."
        )
    levels = levels if first.differs else levels[:1]
    if len(levels) > MAX_LEVELS:
        notes.append(f"These are {MAX_LEVELS} of the {len(levels)} levels of {model.by}.")
    shown = [
        replace(first, level=levels[i], stimulus=levels[i] if model.by == "stimulus" else chosen)
        for i in spread(len(levels), MAX_LEVELS)
    ]
    box = _box(model, [feature for each in shown for feature in each.features], extent)
    return [replace(each, box=box) for each in shown], " ".join(notes)


def _box(model: LangevinModel, features: list[Feature], extent: ArrayLike | None) -> Floats:
    drawn = min(model.dims, 2)
    if extent is not None:
        box = np.asarray(extent, dtype=float)
        box = box.reshape(2, -1)[:, :drawn] if box.size in (2 * drawn, 2 * model.dims) else box
        if box.shape != (2, drawn) or not np.all(box[0] < box[1]):
            raise ValueError(
                "extent must be the lowest and the highest corner, such as [(0, 0), (9, 9)]."
            )
        return box
    tracks = [feature.track for feature in features]
    marked = [stimulus.outline(features)] if drawn == 2 else tracks
    points = np.vstack([bounds(model)[:, :drawn], *marked])
    margin = 0.03 * np.ptp(points, axis=0).max()
    return np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
