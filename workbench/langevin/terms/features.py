"""Terms that belong to stimulus features. In each, a positive strength attracts or holds back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import ClassVar, Literal

import numpy as np
import shapely

from workbench._support.arrays import Floats
from workbench.langevin.terms.base import NUDGE, Place, Scene, Term, squared_lengths
from workbench.trajectories.dataset import AXES
from workbench.trajectories.features import Feature

Size = float | Literal["estimate"]


@dataclass(frozen=True, repr=False)
class FeatureTerm(Term):
    """A function of the distance to each feature of a kind, summed over those features.

    Subclasses give `shape` and `slope` as functions of the squared distance, as in the paper's
    Eq. 6, with a column for each strength.
    """

    kind: str
    noun: ClassVar[str]
    size_field: ClassVar[str | None] = None  # the argument that is a length, and can be estimated
    reach_in_sizes: ClassVar[float] = np.inf

    def __post_init__(self) -> None:
        size = getattr(self, self.size_field) if self.size_field else None
        optional = getattr(type(self), self.size_field, 0) is None if self.size_field else True
        allowed = ("estimate", None) if optional else ("estimate",)
        if size not in allowed and not (isinstance(size, Real) and 0 < float(size) < np.inf):
            raise ValueError(
                f'{type(self).__name__}("{self.kind}"): {self.size_field} must be a positive '
                f'length in the data\'s units, or "estimate", not {size!r}.'
            )

    @property
    def size(self) -> float:
        """Its radius or width; infinite if it has none, and NaN until it has been estimated."""
        size = getattr(self, self.size_field) if self.size_field else None
        return np.inf if size is None else np.nan if size == "estimate" else float(size)

    @property
    def reach(self) -> float:
        """The distance beyond which a mover does not feel it."""
        return self.reach_in_sizes * self.size

    def resized(self, size: float) -> "FeatureTerm":
        return replace(self, **{str(self.size_field): size})  # type: ignore[arg-type]

    def shape(self, squared: Floats) -> Floats:
        raise NotImplementedError

    def slope(self, squared: Floats) -> Floats:
        raise NotImplementedError

    def offsets(self, place: Place) -> list[Floats]:
        return place.offsets(self.kind)

    def names(self, dims: int) -> list[str]:
        return [f"{self.kind} {self.noun}"]

    def heights(self, place: Place) -> Floats:
        total = np.zeros((len(place.points), len(self.names(place.points.shape[1]))))
        for offset in self.offsets(place):
            total += self.shape(squared_lengths(offset)[:, None])
        return total

    def forces(self, place: Place) -> Floats:
        n, dims = place.points.shape
        total = np.zeros((n, dims, len(self.names(dims))), order="F")
        for offset in self.offsets(place):
            total += self._pull(offset, -2 * self.slope(squared_lengths(offset)[:, None]))
        return total

    def _pull(self, offset: Floats, factor: Floats) -> Floats:
        return offset[:, :, None] * factor[:, None, :]


@dataclass(frozen=True, repr=False)
class Well(FeatureTerm):
    """The Ornstein-Uhlenbeck term: strength x (distance^2 - radius^2) inside the radius.

    Without a radius it acts everywhere. With `per_axis` each axis has a strength of its own,
    and the surface jumps at the rim.
    """

    radius: Size | None = None
    per_axis: bool = False
    noun, size_field, reach_in_sizes = "well", "radius", 1.0

    def names(self, dims: int) -> list[str]:
        (name,) = super().names(dims)
        return [f"{name} {axis}" for axis in AXES[:dims]] if self.per_axis else [name]

    def slope(self, squared: Floats) -> Floats:
        return (squared <= self.size**2).astype(float)

    def heights(self, place: Place) -> Floats:
        rim = 0.0 if self.radius is None else self.size**2 / place.points.shape[1]
        total = np.zeros_like(place.points)
        for offset in self.offsets(place):
            total += (offset**2 - rim) * self.slope(squared_lengths(offset)[:, None])
        return total if self.per_axis else total.sum(axis=1, keepdims=True)

    def _pull(self, offset: Floats, factor: Floats) -> Floats:
        pull = super()._pull(offset, factor)
        return pull * np.eye(offset.shape[1]) if self.per_axis else pull


@dataclass(frozen=True, repr=False)
class Gaussian(FeatureTerm):
    """A smooth pit whose strength is its depth: -exp(-distance^2 / (2 width^2))."""

    width: Size
    noun, size_field, reach_in_sizes = "gaussian", "width", 3.0

    def shape(self, squared: Floats) -> Floats:
        return -np.exp(np.maximum(squared * (-0.5 / self.size**2), -300.0))

    def slope(self, squared: Floats) -> Floats:
        return self.shape(squared) * (-0.5 / self.size**2)


@dataclass(frozen=True, repr=False)
class Gravity(FeatureTerm):
    """A long-range pull, -1 / distance, rounded off within `radius` so that it stays finite."""

    radius: Size
    noun, size_field = "gravity", "radius"

    def shape(self, squared: Floats) -> Floats:
        return -((squared + self.size**2) ** -0.5)

    def slope(self, squared: Floats) -> Floats:
        return 0.5 * (squared + self.size**2) ** -1.5


@dataclass(frozen=True, repr=False)
class Zohdi(FeatureTerm):
    """Attraction from afar and repulsion up close: distance^attraction and distance^-repulsion.

    Each has a strength of its own. The distance is rounded off within `radius`.
    """

    radius: Size
    attraction: float = 1.0
    repulsion: float = 1.0
    size_field = "radius"

    def names(self, dims: int) -> list[str]:
        return [f"{self.kind} zohdi attraction", f"{self.kind} zohdi repulsion"]

    def shape(self, squared: Floats) -> Floats:
        return (squared + self.size**2) ** self._powers()

    def slope(self, squared: Floats) -> Floats:
        return self._powers() * self.shape(squared) / (squared + self.size**2)

    def _powers(self) -> Floats:
        return np.array([self.attraction, -self.repulsion]) / 2


@dataclass(frozen=True, repr=False)
class Barrier(FeatureTerm):
    """A soft wall: zero on the mover's side, and the squared distance past it on the other.

    A region or closed line keeps the mover inside, or with ``inside=False`` outside. The wall
    begins `margin` before the edge, which a mover that cannot cross the edge needs. An open line
    or a point repels within `margin` on every side.
    """

    margin: Size | None = None
    inside: bool = True
    noun, size_field = "barrier", "margin"

    def heights(self, place: Place) -> Floats:
        total = np.zeros((len(place.points), 1))
        for excess, _ in self._crossings(place):
            total[:, 0] += excess**2
        return total

    def forces(self, place: Place) -> Floats:
        total = np.zeros((*place.points.shape, 1))
        for excess, outward in self._crossings(place):
            total[:, :, 0] -= 2 * excess[:, None] * outward
        return total

    def _crossings(self, place: Place) -> list[tuple[Floats, Floats]]:
        """For each wall, how far past it the points are, and the way further past it."""
        crossings = []
        for feature in (f for f in place.features if f.kind == self.kind):
            edge, side = self._edge_and_side(feature, place.points)
            offset = edge.offset(place.points, place.time)
            distance = np.sqrt(squared_lengths(offset))
            excess = np.maximum(side * distance + (0.0 if self.margin is None else self.size), 0.0)
            crossings.append((excess, offset * (side / np.maximum(distance, 1e-300))[:, None]))
        return crossings

    def _edge_and_side(self, feature: Feature, points: Floats) -> tuple[Feature, Floats]:
        region = feature.shape
        if region is not None and region.area == 0:
            region = shapely.build_area(region)
        if region is None or region.is_empty:
            if self.margin is None:
                raise ValueError(
                    f'Barrier("{self.kind}"): a point or an open line has no inside. '
                    "Pass margin=, or give the feature as a POLYGON."
                )
            return feature, np.full(len(points), -1.0)
        within = shapely.contains_xy(region, points[:, 0], points[:, 1])
        return replace(feature, shape=region.boundary), np.where(within == self.inside, -1.0, 1.0)


@dataclass(frozen=True, repr=False)
class Drag(FeatureTerm):
    """Extra friction within `radius` of a feature; a strength of 2 triples the friction.

    It separates braking near a feature from being repelled by it, and adds nothing to the surface.
    """

    radius: Size
    noun, size_field, reach_in_sizes = "drag", "radius", 1.0

    def shape(self, squared: Floats) -> Floats:
        return np.zeros_like(squared)

    slope = shape

    def acts(self, place: Place) -> Floats:
        """1 where the points feel it, and 0 elsewhere."""
        return (place.distance(self.kind) <= self.size).astype(float)


@dataclass(frozen=True, repr=False)
class Radial(FeatureTerm):
    """Your own function of distance: ``Radial("target", lambda d: -np.exp(-d), "funnel")``."""

    height: Callable[[Floats], Floats]
    name: str = "radial"
    nudge: float = field(default=NUDGE, repr=False)

    def names(self, dims: int) -> list[str]:
        return [f"{self.kind} {self.name}"]

    def shape(self, squared: Floats) -> Floats:
        return self.height(np.sqrt(squared))

    def slope(self, squared: Floats) -> Floats:
        distance = np.maximum(np.sqrt(squared), self.nudge)
        rise = self.height(distance + self.nudge) - self.height(distance - self.nudge)
        return rise / (4 * self.nudge * distance)

    def adapted(self, scene: Scene) -> "Radial":
        return replace(self, nudge=NUDGE * scene.extent)
