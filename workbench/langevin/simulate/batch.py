"""Many movers at once: the force and friction that each feels, and the walls that keep them in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from workbench._support.arrays import Floats, Ints
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Drag, Place, Propulsion, Term, squared_lengths
from workbench.trajectories.features import Feature


@dataclass(frozen=True)
class Walls:
    """A box, given by its lowest and highest corner, or a planar region."""

    bounds: Floats | shapely.Geometry

    def overshoot(self, points: Floats) -> Floats:
        """The vector to each point from the nearest allowed one."""
        if isinstance(self.bounds, np.ndarray):
            return points - np.clip(points, *self.bounds)
        return Feature("", points[:1], shape=self.bounds).offset(points)

    def reflect(self, r: Floats, v: Floats) -> None:
        """Mirror, in place, the movers that have crossed a wall."""
        box = self.bounds if isinstance(self.bounds, np.ndarray) else None
        if box is not None and (r.min(axis=0) >= box[0]).all() and (r.max(axis=0) <= box[1]).all():
            return
        overshoot = self.overshoot(r)
        out = np.flatnonzero(squared_lengths(overshoot))
        if len(out):
            overshoot = overshoot[out]
            share = (v[out] * overshoot).sum(axis=1) / squared_lengths(overshoot)
            v[out] -= 2 * np.maximum(share, 0.0)[:, None] * overshoot
            r[out] -= 2 * overshoot
            r[out] -= (1 + 1e-9) * self.overshoot(r[out])  # thrown clean across, or into a corner


@dataclass(frozen=True, eq=False)
class Batch:
    """Movers that are integrated together. Each has a level, strengths and a friction."""

    model: LangevinModel
    features: list[Feature]
    levels: Ints
    strengths: Floats
    frictions: Floats

    def _dynamics(self, name: str) -> Floats:
        """Each mover's value, or one for all if they share it."""
        each = np.array([getattr(self.model.dynamics(level), name) for level in self.model.levels])
        return _shared(each[self.levels])

    @cached_property
    def masses(self) -> Floats:
        return self._dynamics("mass")

    @cached_property
    def noises(self) -> Floats:
        return self._dynamics("noise")

    @cached_property
    def memories(self) -> Floats:
        return self._dynamics("force_memory")

    @cached_property
    def _terms(self) -> list[tuple[Term, Floats]]:
        """The terms with their strengths: one row, where all movers share it."""
        owned = [(t, self.strengths[:, own]) for t, own in self.model.terms.slices(self.model.dims)]
        return [(term, own[0] if np.all(own == own[0]) else own) for term, own in owned]

    @cached_property
    def drags(self) -> list[tuple[Drag, Floats]]:
        return [(term, own) for term, own in self._terms if isinstance(term, Drag)]

    @cached_property
    def _base_friction(self) -> Floats:
        return _shared(self.frictions)[:, None]

    def force(self, r: Floats, time: float, v: Floats | None = None) -> Floats:
        place = Place(r, self.features, time, velocity=v)
        parts = [term.force(place, own) for term, own in self._terms if not isinstance(term, Drag)]
        return sum(parts[1:], parts[0]) if parts else np.zeros_like(r)

    def friction(self, r: Floats, time: float) -> Floats:
        """A column with each mover's friction, or with one for all."""
        place = Place(r, self.features, time)
        extra = (own * term.acts(place)[:, None] for term, own in self.drags)
        return sum(extra, self._base_friction)

    @property
    def propulsion(self) -> float:
        """The strongest push along the heading."""
        return sum(max(own.max(), 0) for term, own in self._terms if isinstance(term, Propulsion))

    def greatest_friction(self) -> float:
        return float(abs(self.frictions).max() + sum(abs(own).max() for _, own in self.drags))


def _shared(values: Floats) -> Floats:
    return values[:1] if np.all(values == values[0]) else values
