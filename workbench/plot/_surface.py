"""A model's potential, sampled on a grid for `potentials.py` and `_relief.py` to draw.

`surfaces` decides which stimulus, which levels and which region are drawn. A potential is known
only up to a constant, so *heights* are measured from its mean over the visited positions. The
*support* says how well data surround a point, from 1 among them to 0 far away; see
`LangevinFit.support`.

A *level* is one value of the label `model.by`, such as "blind" of "group". `model.strengths` has a
row for each coefficient of the potential and a column for each level. `model.layouts` has each
stimulus's features, and under "" those of every stimulus. `model.visited` is a (point, axis) sample
of the fitted positions, and a feature's `track[0]` is its place, or its first if it moves.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels, Refusal, one_of
from workbench._support.arrays import Floats
from workbench._support.wording import number
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import FeatureTerm
from workbench.plot import stimulus, style
from workbench.plot.thinning import some
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import Feature

# The parts of the potential that can be drawn, and how a text alternative names them.
PARTS = {"all": "", "features": "features only", "general": "without the features"}
SUPPORTED = 0.5  # from this support on, a point counts as among the data
# Conventions, chosen by eye.
MAX_LEVELS = 4
MAX_LANDMARKS = 20
CELLS = 140  # along a map's longer axis; a curve has four times as many
LEAST_CELLS = 20  # along its shorter axis
MARGIN = 0.03  # around the data, as a share of their range
TOP_SHARE = 0.95  # of the visited positions lie under the top of the colour range
HEADROOM = 1.1  # the range reaches this far beyond the highest feature


@dataclass(frozen=True)
class Grid:
    """The points at which a figure's surfaces are sampled, and their support."""

    box: Floats  # (2, drawn axes): the lowest and the highest corner
    z: float | None  # of the drawn slice, if the model has three axes
    support_at: Callable[[Floats], Floats] | None  # None if a model is drawn without its data

    @cached_property
    def size(self) -> float:
        """The length of the box's longer side."""
        return np.ptp(self.box, axis=0).max()

    @cached_property
    def axes(self) -> list[Floats]:
        """The coordinates along x, and along y if there is one."""
        sides = np.ptp(self.box, axis=0)
        cells = np.maximum(CELLS * sides / self.size, LEAST_CELLS) * (4 if sides.size == 1 else 1)
        return list(map(np.linspace, *self.box, cells.astype(int)))

    @cached_property
    def points(self) -> Floats:
        """(point, axis) in the model's space, with x changing fastest."""
        coordinates = self.axes if self.z is None else [*self.axes, self.z]
        return np.column_stack(list(map(np.ravel, np.meshgrid(*coordinates))))

    @cached_property
    def support(self) -> Floats:
        """The support of each point, as (y, x). One axis gives a single row."""
        return self.supported(self.points).reshape(-1, self.axes[0].size)

    def supported(self, points: Floats) -> Floats:
        """The support of (point, axis) points. Without data it is 1 everywhere."""
        return self.support_at(points) if self.support_at else np.ones(len(points))


@dataclass(frozen=True)
class Surface:
    """One level's potential on one stimulus."""

    model: LangevinModel  # with only the level, the features and the strengths that are drawn
    labels: dict[str, str]  # the stimulus and the level, where there is a choice
    part: str  # one of PARTS
    grid: Grid
    time: float  # which places moving features

    @property
    def title(self) -> str:
        words = [f"{name} {style.short(value, 16)}" for name, value in self.labels.items()]
        return ", ".join(words if self.grid.z is None else [*words, f"z = {number(self.grid.z)}"])

    @property
    def unit(self) -> str:
        """The potential's unit. It is per second with a friction of 1, and else for a unit mass."""
        return f"{self.model.units or 'unit'}²/{'s' if self.model.friction == 1 else 's²'}"

    @property
    def features(self) -> list[Feature]:
        """The drawn stimulus's features, which are the only ones that this model has."""
        return self.model.layouts[""]

    @cached_property
    def heights(self) -> Floats:
        """The height of each of the grid's points, as (y, x)."""
        return self.height(self.grid.points).reshape(self.grid.support.shape)

    def height(self, points: Floats) -> Floats:
        """The height of (point, axis) points. The features' part alone keeps its own zero."""
        zero = 0.0 if self.part == "features" else self._visited.mean()
        return self.model.potential(points, time=self.time) - zero

    @cached_property
    def span(self) -> tuple[float, float]:
        """The range of colours: from the lowest height among the data to one that few exceed.

        The rim of a bowl, which is seldom visited, would otherwise take up most of the colours.
        """
        low = self._among_data.min()
        high = highest = self._among_data.max()
        if self.part != "features":
            high = np.quantile(self._visited, TOP_SHARE) - self._visited.mean()
            if self.grid.support_at:  # features that the data reach stay within the range
                places = np.reshape([f.track[0] for f in self.features], (-1, self.model.dims))
                top = self.height(places[self.grid.supported(places) >= 1]).max(initial=low)
                high = max(high, min(low + HEADROOM * (top - low), highest))
        # A flat surface still needs a range that is not empty.
        return low, next(end for end in (high, highest, low + 1) if end > low)

    @cached_property
    def landmarks(self) -> pd.DataFrame:
        """Where the surface is lowest among the data, and its height at each feature."""
        shown = some(self.features, MAX_LANDMARKS)
        places = np.array([self._lowest, *(each.track[0] for each in shown)])
        return pd.DataFrame(
            {
                "panel": self.title,
                "place": ["lowest point", *(each.kind for each in shown)],
                **dict(zip(AXES, places.T, strict=False)),
                f"potential ({self.unit})": self.height(places),
            }
        )

    def in_words(self) -> str:
        """The text alternative: where the surface is lowest, its range and its features."""
        where = ", ".join(
            f"{axis} = {style.coordinate(at, self.grid.size)}"
            for axis, at in zip("xy", self._lowest, strict=False)
        )
        which = ", ".join(filter(None, [self.title, PARTS[self.part]]))
        low, high = self.span
        words = f"The potential{which and f' ({which})'} is lowest at {where} and is drawn from "
        words += f"{number(low, 3)} to {number(high, 3)} {self.unit}"
        return f"{words}{stimulus.in_words(self.features)}."

    @cached_property
    def _among_data(self) -> np.ma.MaskedArray:
        """The heights, masked but for the points with the most support."""
        return np.ma.masked_where(self.grid.support < self.grid.support.max(), self.heights)

    @property
    def _lowest(self) -> Floats:
        return self.grid.points[self._among_data.argmin()]

    @cached_property
    def _visited(self) -> Floats:
        """The potential at the visited positions or, without any, all over the grid."""
        points = self.grid.points if self.model.visited is None else self.model.visited
        return self.model.potential(points, time=self.time)


def surfaces(
    model: LangevinModel,
    labels: Labels,
    is_fitted: bool,
    part: str = "all",
    extent: ArrayLike | None = None,
    z: float | None = None,
    time: float = 0.0,
    most: int = MAX_LEVELS,
) -> tuple[list[Surface], str]:
    """A surface for each of at `most` so many levels, and a note on what the labels left open.

    Only a model that `is_fitted` has a support. The other arguments are those of `plot.surface`.
    """
    one_of("part", part, PARTS)
    if z is not None and model.dims < 3:
        raise ValueError(f"z chooses a slice of three axes, and this model has {model.dims}.")
    # The stimuli and the levels that agree with the labels: all of them, if the labels name none.
    stimuli, levels = model.choices({k: v for k, v in labels.items() if v is not None})
    strengths = _strengths(model, part)
    has_features = part != "general"
    by_stimulus = model.by == "stimulus"

    # One stimulus is drawn, unless the levels are themselves the stimuli.
    notes = []
    chosen = {}
    if has_features and len(model.layouts) > 1 and not by_stimulus:
        name, *others = stimuli
        if others:
            name = model.typical_stimulus()
            notes.append(f"Of the {len(stimuli):,} stimuli this is {name}.")
        chosen = {"stimulus": name}
    if model.dims == 3 and z is None:
        z = np.median((model.bounds if model.visited is None else model.visited)[:, 2])
        notes.append(f"This is the slice at z = {number(z)}.")
    levels_differ = by_stimulus or strengths.nunique(axis=1).max() > 1
    if not levels_differ:  # their panels would all be the same
        levels = levels[:1]
    levels, note = style.sample(levels, f"levels of {model.by}", most)

    # Each panel gets a model of its own, with one unnamed level and one layout of features.
    panels = []
    kept = {k: getattr(model, k) for k in ("dims", "units", "friction", "y_down", "visited")}
    for level in levels:
        named = {**chosen, str(model.by): level} if levels_differ else chosen
        features = model.layout(named.get("stimulus", "")) if has_features else None
        single = strengths[[level]].set_axis([""], axis=1)
        # Only its potential is read, so the mass and the noise are placeholders.
        drawn = LangevinModel(model.terms, single, mass=0, noise=1, features=features, **kept)
        panels.append((drawn, named))
    box = _box(model, [feature for drawn, _ in panels for feature in drawn.layouts[""]], extent)
    grid = Grid(box, z, model._support if is_fitted else None)
    return [Surface(*panel, part, grid, time) for panel in panels], " ".join([*notes, note])


def _strengths(model: LangevinModel, part: str) -> pd.DataFrame:
    """The model's strengths, with 0 for the terms that are not in this `part`."""
    if part == "all":
        return model.strengths
    features = part == "features"
    drawn = [isinstance(term, FeatureTerm) == features for term in model.terms.columns(model.dims)]
    strengths = model.strengths.mul(drawn, axis=0)
    if not features and not strengths.any(axis=None):
        raise Refusal("This model has no general surface.", "Add one, such as wb.Polynomial(4).")
    return strengths


def _box(model: LangevinModel, features: list[Feature], extent: ArrayLike | None) -> Floats:
    """The corners of what is drawn: the `extent`, or else all the data and the features."""
    drawn = min(model.dims, 2)
    if extent is not None:
        box = np.asarray(extent, dtype=float)
        if box.size / 2 in (drawn, model.dims):  # corners may have a z, which is dropped
            low, high = box = box.reshape(2, -1)[:, :drawn]
            if all(low < high):
                return box
        raise ValueError(
            "extent must be the lowest and the highest corner, such as [(0, 0), (9, 9)]."
        )
    tracks = [feature.track for feature in features]
    marked = [stimulus.outline(features)] if drawn == 2 else tracks
    points = np.vstack([model.bounds[:, :drawn], *marked])
    margin = MARGIN * np.ptp(points, axis=0).max()
    return np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
