"""Terms that act on the mover's velocity. They need momentum, and add nothing to the surface.

A fit estimates a *strength* for each term, which multiplies its `heights` (the potential) and its
`forces`. Both are worked out at a `Place`: (point, axis) `points`, perhaps with a `velocity` for
each, among the features of some `Layouts`. Before a fit starts it calls each term's `adapted` with
a `Scene`, whose `visited` is an even sample of the data's positions. `covered_region` is the region
that those fill, and `default_radius` is 6% of their extent.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import shapely

from workbench._support.arguments import positive
from workbench._support.arrays import Floats
from workbench.langevin.terms.base import Scene, Term
from workbench.langevin.terms.geometry import squared_lengths
from workbench.trajectories.approach import default_radius
from workbench.trajectories.features import Feature, Layouts
from workbench.trajectories.place import Place
from workbench.trajectories.region import covered_region


@dataclass(frozen=True, repr=False)
class VelocityTerm(Term):
    """A force with one strength, which is zero at a `Place` without velocities."""

    def heights(self, place: Place) -> Floats:
        """Zeros, as (point, 1): a force that depends on the velocity has no potential."""
        return np.zeros_like(place.points[:, :1])

    def forces(self, place: Place) -> Floats:
        """The force at a strength of 1, as (point, axis, 1)."""
        if place.velocity is None:
            return np.zeros((*place.points.shape, 1))
        return self._force(place.points, place.velocity)[:, :, None]

    def _force(self, r: Floats, v: Floats) -> Floats:
        """The force at a strength of 1, for (point, axis) positions r and velocities v."""
        raise NotImplementedError


@dataclass(frozen=True, repr=False)
class Propulsion(VelocityTerm):
    """A push along the heading, v / |v|, for movers that keep up a speed: ``wb.Propulsion()``.

    Its strength is the speed that it would sustain.
    """

    def names(self, dims: int) -> list[str]:
        """The name of its one strength."""
        return ["propulsion"]

    def _force(self, r: Floats, v: Floats) -> Floats:
        """The unit vector along each velocity, or zero for a mover at rest."""
        return v / np.maximum(np.sqrt(squared_lengths(v)), 1e-300)[:, None]


@dataclass(frozen=True, repr=False)
class WallFriction(VelocityTerm):
    """Friction across the edge of the region that the data cover: ``wb.WallFriction()``.

    It grows from nothing at `margin` from the edge to its strength there, so movers that meet a
    wall turn and follow it. Without it, a fit takes their stopping for a slope of the surface.
    """

    margin: float | None = None
    outline: str = field(default="", repr=False)  # the region that the data cover, as WKT

    def __post_init__(self) -> None:
        if self.margin is not None:
            positive("WallFriction: margin", self.margin, "a distance in the data's units")

    def names(self, dims: int) -> list[str]:
        """The name of its one strength."""
        return ["wall friction"]

    def describe(self, units: str = "") -> str:
        """The term in words."""
        return "friction at the wall"

    def adapted(self, scene: Scene) -> "WallFriction":
        """A copy with the outline of the data that are about to be fitted, and a default margin."""
        assert scene.visited is not None
        margin = self.margin or default_radius(scene.visited)
        return replace(self, margin=margin, outline=covered_region(scene.visited).wkt)

    @cached_property
    def _wall(self) -> Layouts:
        """The outline as a feature, of the kind "", so that a `Place` can find points near it."""
        if not self.outline:
            raise ValueError(
                "WallFriction takes its wall from data: fit it, and use the fit's model."
            )
        return Layouts({"": [Feature("", np.zeros((1, 3)), shape=shapely.from_wkt(self.outline))]})

    def _force(self, r: Floats, v: Floats) -> Floats:
        """Minus the part of v that is across the wall, times the share of the margin gone."""
        force = np.zeros_like(r)
        margin = self.margin or 0.0
        # `near` has the points within the margin of the edge, or `past` it (wall=1 means that
        # movers belong inside). `offset` runs from the edge to the point, and so across the wall,
        # and `squared` is its squared length. `across` times the offset is v's projection on it.
        for near in Place(r, self._wall).near("", margin, wall=1):
            share = np.where(near.past, 1.0, 1 - np.sqrt(near.squared) / margin)
            across = np.vecdot(v[near.point], near.offset) / np.maximum(near.squared, 1e-300)
            force[near.point] = -(share * across)[:, None] * near.offset
        return force
