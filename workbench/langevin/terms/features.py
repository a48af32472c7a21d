"""Terms that belong to stimulus features, such as a well at each target.

A term's potential is its strength times a *height*, and the force is minus the gradient of that.
So a positive strength attracts where the height rises with distance, as in `Well`, `Gaussian` and
`Gravity`. It repels in `Barrier` and in the second part of `Zohdi`, and brakes in `Drag`.

A `Place` holds (point, axis) positions and the features among which they lie. A feature's *kind* is
its name in the table of features, such as "target".

A *pair* is a point and a feature within the term's cutoff of it. Heights and forces are worked out
for each pair, and added up for each point. A pair's *offset* is the vector from the feature's
nearest part to the point. A term has a *column* for each of its strengths, and its *size* is its
radius, width or margin. `Pairs` has arrays with a row for each pair: ``point`` (the point's index),
``offset``, ``squared`` (the offset's squared length) and ``past`` (1 on the wrong side of a wall).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import ClassVar, Literal

import numpy as np

from workbench._support.arrays import Floats
from workbench._support.wording import number
from workbench.langevin.terms.base import NUDGE, Scene, Term
from workbench.langevin.terms.grid import grid_forces
from workbench.trajectories.dataset import AXES
from workbench.trajectories.place import Pairs, Place

Size = float | Literal["estimate"]


@dataclass(frozen=True, repr=False)
class FeatureTerm(Term):
    """A function of the distance to each feature of a kind, summed over those features.

    Subclasses give `shape` and `slope` as functions of the squared distance, as in the paper's
    Eq. 6, with a column for each strength.
    """

    kind: str
    noun: ClassVar[str]  # what names and sentences call it
    size_field: ClassVar[str] = "radius"  # the argument that is its size, which can be estimated
    reach_in_sizes: ClassVar[float] = np.inf  # beyond so many sizes a mover hardly feels it
    # Beyond so many sizes its height is zero, to rounding, so no pairs are searched for there.
    zero_in_sizes: ClassVar[float] = np.inf
    # Whether its force has no jump or kink, so that it can be interpolated from a grid.
    smooth: ClassVar[bool] = False

    def __post_init__(self) -> None:
        """Check that the size is a positive length, "estimate", or the class's default."""
        size = getattr(self, self.size_field)
        # A dataclass keeps a field's default as an attribute of the class. Well, Barrier and Radial
        # have the default None. The other terms have no default, and so must be given a size.
        allowed = ["estimate"]
        if hasattr(type(self), self.size_field):
            allowed.append(getattr(type(self), self.size_field))
        is_length = isinstance(size, Real) and 0 < size < np.inf  # type: ignore[operator]
        if not is_length and size not in allowed:
            raise ValueError(
                f'{type(self).__name__}("{self.kind}"): {self.size_field} must be a positive '
                f'length in the data\'s units, or "estimate", not {size!r}.'
            )

    @cached_property
    def size(self) -> float:
        """Its radius or width; infinite if it has none, and NaN until it has been estimated."""
        size = getattr(self, self.size_field)
        return np.nan if size == "estimate" else float(size or np.inf)

    @property
    def reach(self) -> float:
        """The distance beyond which a mover hardly feels it.

        A fit uses it to judge whether anybody came near enough to tell the strength. Heights and
        forces are summed out to the `cutoff` instead. For a `Gaussian` these are 3 and 8.5 widths.
        """
        return self.reach_in_sizes * self.size

    def resized(self, size: float) -> "FeatureTerm":
        """The same term with another radius, width or margin."""
        return replace(self, **{self.size_field: size})  # type: ignore[arg-type]

    def belongs_to(self, kind: str) -> bool:
        """Whether it acts at the features of this kind."""
        return self.kind == kind

    def shape(self, squared: Floats) -> Floats:
        """The height at a strength of 1, for (pair, 1) squared distances."""
        raise NotImplementedError

    def slope(self, squared: Floats) -> Floats:
        """The derivative of `shape` by the squared distance."""
        raise NotImplementedError

    def names(self, dims: int) -> list[str]:
        """A name for each strength, such as "target well"."""
        return [f"{self.kind} {self.noun}"]

    def describe(self, units: str = "") -> str:
        """The term in words, such as "a well term at each target (radius 0.5 in)"."""
        size = f" ({self.size_field} {number(self.size)} {units}".rstrip() + ")"
        noun = getattr(self, "name", self.noun)
        return f"a {noun} term at each {self.kind}{size if np.isfinite(self.size) else ''}"

    def heights(self, place: Place) -> Floats:
        """The (point, column) heights at a strength of 1, added up over each point's pairs."""
        n, dims = place.points.shape
        total = np.zeros((n, len(self.names(dims))))
        for pairs in self._pairs(place):
            np.add.at(total, pairs.point, self._height(pairs))
        return total

    def forces(self, place: Place) -> Floats:
        """The (point, axis, column) forces at a strength of 1.

        Those of many fixed features are interpolated from a grid, which is faster. `grid_forces`
        gives None if there is no grid, and NaN at points that it lacks. Those are summed exactly.
        """
        forces = grid_forces(self, place) if self.smooth else None
        if forces is None:
            return self._summed_forces(place)
        off_grid = np.flatnonzero(np.isnan(forces[:, 0, 0]))
        forces[off_grid] = self._summed_forces(place.take(off_grid))
        return forces

    def _summed_forces(self, place: Place) -> Floats:
        """The exact forces, added up over each point's pairs."""
        from workbench.langevin.terms._kernels import add_forces

        # The columns are counted as if there were one axis. That matters only to a Well with
        # `per_axis`, whose whole force is summed in one column and then split by `Well.forces`.
        n_columns = len(self.names(dims=1))
        n, dims = place.points.shape
        total = np.zeros((n_columns, dims, n))
        for pairs in self._pairs(place):
            add_forces(total, pairs.point, pairs.offset.T, self._force_per_offset(pairs))
        return total.T

    @property
    def cutoff(self) -> float:
        """The distance beyond which it is zero, to rounding."""
        return self.zero_in_sizes * self.size

    def _pairs(self, place: Place) -> Iterator[Pairs]:
        """The pairs of a point and a feature that lie within the cutoff, some at a time."""
        return place.near(self.kind, self.cutoff)

    def _height(self, pairs: Pairs) -> Floats:
        """Each pair's height at a strength of 1, as (pair, column)."""
        return self.shape(pairs.squared[:, None])

    def _force_per_offset(self, pairs: Pairs) -> Floats:
        """The (pair, column) factors that turn a pair's offset into its force.

        The gradient of shape(|offset|²) is 2 slope offset, and the force is minus that.
        """
        return -2.0 * self.slope(pairs.squared[:, None])


@dataclass(frozen=True, repr=False)
class Well(FeatureTerm):
    """The Ornstein-Uhlenbeck term: strength x (distance^2 - radius^2) inside the radius.

    Without a radius it acts everywhere. With `per_axis` each axis has a strength of its own,
    and the surface jumps at the rim.
    """

    radius: Size | None = None
    per_axis: bool = False
    noun = "well"
    reach_in_sizes = 1.0
    zero_in_sizes = 1.0

    def names(self, dims: int) -> list[str]:
        """One name or, with `per_axis`, one for each axis."""
        (name,) = super().names(dims)
        return [f"{name} {axis}" for axis in AXES[:dims]] if self.per_axis else [name]

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        """The force jumps at a rim, so only a well without one is read from a grid."""
        return self.radius is None and not self.per_axis

    def _force_per_offset(self, pairs: Pairs) -> Floats:
        """The height's slope by the squared distance is 1, so the force is -2 offset."""
        return np.full((pairs.point.size, 1), -2.0)

    def forces(self, place: Place) -> Floats:
        """With `per_axis`, column k keeps only the force along axis k."""
        forces = super().forces(place)
        return forces * np.eye(forces.shape[1]) if self.per_axis else forces

    def _height(self, pairs: Pairs) -> Floats:
        """Zero at the rim. With `per_axis`, the columns share the squared radius equally."""
        rim = 0.0 if self.radius is None else self.size**2
        if self.per_axis:
            return pairs.offset**2 - rim / pairs.offset.shape[1]
        return pairs.squared[:, None] - rim


@dataclass(frozen=True, repr=False)
class Gaussian(FeatureTerm):
    """A smooth pit whose strength is its depth: -exp(-distance^2 / (2 width^2))."""

    width: Size
    noun = "gaussian"
    size_field = "width"
    reach_in_sizes = 3.0  # where it is 1% of its depth
    zero_in_sizes = 8.5  # where it is 2e-16 of its depth
    smooth = True

    def shape(self, squared: Floats) -> Floats:
        """The height, which is -1 at the feature and rises to 0 far from it."""
        return -np.exp(squared * (-0.5 / self.size**2))

    def slope(self, squared: Floats) -> Floats:
        """The derivative of `shape` by the squared distance."""
        return self.shape(squared) * (-0.5 / self.size**2)


@dataclass(frozen=True, repr=False)
class Gravity(FeatureTerm):
    """A long-range pull, -1 / distance, rounded off within `radius` so that it stays finite."""

    radius: Size
    noun = "gravity"
    smooth = True

    def shape(self, squared: Floats) -> Floats:
        """The height, -1 / sqrt(distance² + radius²)."""
        return -((squared + self.size**2) ** -0.5)

    def slope(self, squared: Floats) -> Floats:
        """The derivative of `shape` by the squared distance."""
        return 0.5 * (squared + self.size**2) ** -1.5


@dataclass(frozen=True, repr=False)
class Zohdi(FeatureTerm):
    """Attraction from afar and repulsion up close: distance^attraction and distance^-repulsion.

    These two heights have a strength each. The first rises with distance and the second falls, so
    with both strengths positive the first pulls and the second pushes. The distance is taken as
    sqrt(distance^2 + radius^2), which keeps the repulsion finite at the feature.
    """

    radius: Size
    attraction: float = 1.0
    repulsion: float = 1.0
    noun = "zohdi"
    smooth = True

    def names(self, dims: int) -> list[str]:
        """The names of its two strengths."""
        return [f"{self.kind} zohdi attraction", f"{self.kind} zohdi repulsion"]

    def shape(self, squared: Floats) -> Floats:
        """The (pair, 2) heights of the attraction and of the repulsion."""
        return (squared + self.size**2) ** self._powers()

    def slope(self, squared: Floats) -> Floats:
        """The derivative of `shape` by the squared distance, by the power rule."""
        return self._powers() * self.shape(squared) / (squared + self.size**2)

    def _powers(self) -> Floats:
        """The two exponents, halved because they apply to the squared distance."""
        return np.array([self.attraction, -self.repulsion]) / 2


@dataclass(frozen=True, repr=False)
class Barrier(FeatureTerm):
    """A soft wall: zero on the mover's side, and the squared distance past it on the other.

    A region or closed line keeps the mover inside, or with ``inside=False`` outside. With a
    `margin`, the wall begins that far before the edge. Give one if the real mover cannot cross the
    edge: otherwise no sample would feel the wall, and its strength could not be fitted. An open
    line or a point repels within `margin` on every side.
    """

    margin: Size | None = None
    inside: bool = True
    noun = "barrier"
    size_field = "margin"

    @property
    def wall(self) -> int:
        """The mover's side, as `Place.near` takes it: 1 for inside a region, and -1 for outside."""
        return 1 if self.inside else -1

    @property
    def cutoff(self) -> float:
        """How far before the edge the wall begins."""
        return 0.0 if self.margin is None else self.size

    def _pairs(self, place: Place) -> Iterator[Pairs]:
        """The pairs whose point is within the margin of the edge, or any distance past it."""
        if self.margin is None and not place.layouts.index(self.kind, self.wall).regions.all():
            raise ValueError(
                f'Barrier("{self.kind}"): a point or an open line has no inside. '
                "Pass margin=, or give the feature as a POLYGON."
            )
        return place.near(self.kind, self.cutoff, self.wall)

    def _beyond_edge(self, pairs: Pairs) -> Floats:
        """(pair, 1): the distance past the edge; negative on the mover's side, and never 0."""
        distance = np.sqrt(pairs.squared).clip(1e-300)  # `_force_per_offset` divides by it
        return np.where(pairs.past, distance, -distance)[:, None]

    def _height(self, pairs: Pairs) -> Floats:
        """The squared distance past where the wall begins, which is `cutoff` before the edge."""
        return (self.cutoff + self._beyond_edge(pairs)) ** 2

    def _force_per_offset(self, pairs: Pairs) -> Floats:
        """For a distance s past the edge, the height's gradient is 2 (margin + s) offset / s."""
        beyond = self._beyond_edge(pairs)
        return -2 * (self.cutoff + beyond) / beyond


@dataclass(frozen=True, repr=False)
class Drag(FeatureTerm):
    """Extra friction within `radius` of a feature; a strength of 2 triples the friction.

    It separates braking near a feature from being repelled by it, and adds nothing to the surface.
    """

    radius: Size
    noun = "drag"
    reach_in_sizes = 1.0
    # Its height and force are zero everywhere, so they need no search for pairs. The fit and the
    # simulator apply the friction themselves, at the points that `acts` flags.
    zero_in_sizes = 0.0

    def shape(self, squared: Floats) -> Floats:
        """Zeros, since friction has no potential."""
        return np.zeros_like(squared)

    slope = shape

    def acts(self, place: Place) -> Floats:
        """1 where the points feel it, and 0 elsewhere."""
        return place.within(self.kind, self.size).astype(float)


@dataclass(frozen=True, repr=False)
class Radial(FeatureTerm):
    """Your own function of distance: ``Radial("target", lambda d: -np.exp(-d), "funnel")``."""

    height: Callable[[Floats], Floats]
    name: str = "radial"
    nudge: float = field(default=NUDGE, repr=False)  # the step of the central difference in `slope`
    noun = "radial"
    radius = None  # it has no size

    def names(self, dims: int) -> list[str]:
        """Its one strength is named by the kind and the user's `name`."""
        return [f"{self.kind} {self.name}"]

    def shape(self, squared: Floats) -> Floats:
        """The user's `height`, which takes the distance itself."""
        return self.height(np.sqrt(squared))

    def slope(self, squared: Floats) -> Floats:
        """The slope by the squared distance d², which is height'(d) / (2 d).

        height'(d) is the central difference rise / (2 nudge). d is kept to at least the nudge, so
        that `height` gets no negative distance.
        """
        distance = np.maximum(np.sqrt(squared), self.nudge)
        rise = self.height(distance + self.nudge) - self.height(distance - self.nudge)
        return rise / (4 * self.nudge * distance)

    def adapted(self, scene: Scene) -> "Radial":
        """A copy whose nudge is a fixed share of the data's extent, and so suits any units.

        A fit calls this on each term before it starts. `scene` describes the data to be fitted.
        """
        return replace(self, nudge=NUDGE * scene.extent)
