"""A potential surface sampled for drawing: which stimulus and levels, where, and in what range."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels, Refusal, one_of
from workbench._support.arrays import Floats
from workbench._support.wording import number
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate import model_of
from workbench.langevin.terms import FeatureTerm
from workbench.plot import stimulus, style
from workbench.plot.thinning import some
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import Feature

PARTS = {"all": "", "features": "features only", "general": "without the features"}
MAX_LEVELS = 4
CELLS = 140  # along the longer axis
TOP_SHARE = 0.95  # of the visited positions lie under the top of the colour range


@dataclass(frozen=True)
class Surface:
    """One level's surface on one stimulus. Heights are above their mean where the data are."""

    fit: LangevinFit | None
    model: LangevinModel  # with only the level, the features and the strengths that are drawn
    labels: dict[str, str]
    part: str
    box: Floats  # the lowest and highest corner
    z: float | None
    time: float

    @property
    def title(self) -> str:
        words = [f"{name} {style.short(value, 16)}" for name, value in self.labels.items()]
        return ", ".join(words + ([] if self.z is None else [f"z = {number(self.z)}"]))

    @property
    def unit(self) -> str:
        """The potential's unit. It is per second with a friction of 1, and else for a unit mass."""
        return f"{self.model.units or 'unit'}²/{'s' if self.model.friction == 1 else 's²'}"

    @property
    def features(self) -> list[Feature]:
        return self.model.layouts[""]

    @cached_property
    def axes(self) -> list[Floats]:
        """The grid's coordinates along x, and along y if there is one."""
        spans = self.box[1] - self.box[0]
        cells = np.maximum(CELLS * spans / spans.max(), 20) * (4 if len(spans) == 1 else 1)
        return [np.linspace(a, b, int(n)) for a, b, n in zip(*self.box, cells, strict=True)]

    @cached_property
    def points(self) -> Floats:
        """The grid as (point, axis), with x changing fastest."""
        return self.placed(np.stack(np.meshgrid(*self.axes), axis=-1).reshape(-1, len(self.axes)))

    @cached_property
    def heights(self) -> Floats:
        """On the grid, with y along the rows."""
        return self.height(self.points).reshape(-1, len(self.axes[0]))

    @cached_property
    def support(self) -> Floats:
        """`supported` on the grid, in the shape of `heights`."""
        return self.supported(self.points).reshape(self.heights.shape)

    @cached_property
    def span(self) -> tuple[float, float]:
        """From the lowest height among the data to one that few of them exceed."""
        seen = self.heights[self.support >= self.support.max()]
        low = seen.min()
        high = np.quantile(self._visited - self._zero, TOP_SHARE)
        places = np.reshape([f.track[0] for f in self.features], (-1, self.model.dims))
        if self.fit is not None:  # features that the data reach stay within the range
            highest = self.height(places[self.supported(places) >= 1]).max(initial=low)
            high = max(high, min(low + 1.1 * (highest - low), seen.max()))
        if self.part == "features" or high <= low:
            high = seen.max()
        return float(low), float(high if high > low else low + 1)

    def placed(self, points: Floats) -> Floats:
        """Points of the drawn plane, in the model's space."""
        return points if self.z is None else np.column_stack([points, np.full(len(points), self.z)])

    def height(self, points: Floats) -> Floats:
        """The potential at (point, axis) points, above the drawing's zero."""
        return self.model.potential(points, time=self.time) - self._zero

    def supported(self, points: Floats) -> Floats:
        """The fit's `support` at these points. A model without data is supported everywhere."""
        return np.ones(len(points)) if self.fit is None else self.fit.support(points)

    @cached_property
    def landmarks(self) -> pd.DataFrame:
        """Where the surface is lowest among the data, and its height at each feature."""
        supported = np.where(self.support >= self.support.max(), self.heights, np.inf)
        shown = some(self.features, 20)
        places = np.array([self.points[supported.argmin()], *(each.track[0] for each in shown)])
        table = {"panel": self.title, "place": ["lowest point", *(each.kind for each in shown)]}
        table |= dict(zip(AXES, places.T, strict=False))
        return pd.DataFrame(table | {f"potential ({self.unit})": self.height(places)})

    def in_words(self) -> str:
        """The text alternative: where the surface is lowest, its range and its features."""
        lowest = self.landmarks.iloc[0]
        size = np.ptp(self.box, axis=0).max()
        where = ", ".join(
            f"{axis} = {style.coordinate(lowest[axis], size)}" for axis in AXES[: len(self.axes)]
        )
        which = ", ".join(filter(None, [self.title, PARTS[self.part]]))
        words = f"The potential{which and f' ({which})'} is lowest at {where} and is drawn from "
        words += f"{number(self.span[0], 3)} to {number(self.span[1], 3)} {self.unit}"
        return f"{words}{stimulus.in_words(self.features)}."

    @cached_property
    def _visited(self) -> Floats:
        """The heights where the data are."""
        points = self.points if self.model.visited is None else self.model.visited
        return self.model.potential(points, time=self.time)

    @property
    def _zero(self) -> float:
        """The height drawn as 0: the mean where the data are. Features alone are not shifted."""
        return 0.0 if self.part == "features" else self._visited.mean()


def surfaces(
    source: LangevinFit | LangevinModel,
    labels: Labels,
    part: str,
    extent: ArrayLike | None,
    z: float | None,
    time: float,
    most: int = MAX_LEVELS,
) -> tuple[list[Surface], str]:
    """A surface for each level that differs, and a note on what the labels left open."""
    one_of("part", part, PARTS)
    model = model_of(source)
    fit = source if isinstance(source, LangevinFit) else None
    if z is not None and model.dims < 3:
        raise ValueError(f"z chooses a slice of three axes, and this model has {model.dims}.")
    stimuli, levels = model.choices({k: v for k, v in labels.items() if v is not None})
    strengths = model.strengths.copy()
    if part != "all":
        is_feature = [isinstance(term, FeatureTerm) for term in model.terms.columns(model.dims)]
        strengths[np.not_equal(is_feature, part == "features")] = 0.0
    if part == "general" and not strengths.any(axis=None):
        raise Refusal("This model has no general surface.", "Add one, such as wb.Polynomial(4).")

    notes = []
    chosen = {}
    if part != "general" and len(model.layouts) > 1 and model.by != "stimulus":
        chosen["stimulus"] = stimuli[0]
        if len(stimuli) > 1:
            chosen["stimulus"] = model.typical_stimulus()
            notes.append(f"Of the {len(stimuli):,} stimuli this is {chosen['stimulus']}.")
    if model.dims == 3 and z is None:
        z = float(np.median((model.bounds if model.visited is None else model.visited)[:, 2]))
        notes.append(f"This is the slice at z = {number(z)}.")
    levels_differ = model.by == "stimulus" or (strengths.nunique(axis=1) > 1).any()
    if not levels_differ:
        levels = levels[:1]

    panels = []
    kept = {k: getattr(model, k) for k in ("dims", "units", "friction", "y_down", "visited")}
    for level in some(levels, most):
        named = chosen | {str(model.by): level} if levels_differ else chosen
        features = None if part == "general" else model.layout(named.get("stimulus", ""))
        single = strengths[[level]].set_axis([""], axis=1)
        # Only its potential is read, so the mass and the noise are placeholders.
        drawn = LangevinModel(model.terms, single, mass=0, noise=1, features=features, **kept)
        panels.append((drawn, named))
    notes.append(style.partly(len(panels), len(levels), f"levels of {model.by}"))
    box = _box(model, [feature for drawn, _ in panels for feature in drawn.layouts[""]], extent)
    return [Surface(fit, *panel, part, box, z, time) for panel in panels], " ".join(notes)


def _box(model: LangevinModel, features: list[Feature], extent: ArrayLike | None) -> Floats:
    """The corners of what is drawn: the `extent`, or else all the data and the features."""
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
    points = np.vstack([model.bounds[:, :drawn], *marked])
    margin = 0.03 * np.ptp(points, axis=0).max()
    return np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])
