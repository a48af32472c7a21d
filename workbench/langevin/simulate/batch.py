"""Many movers at once, and the force and friction that each feels."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import (
    Drag,
    Layouts,
    Place,
    Propulsion,
    Term,
    VelocityTerm,
    WallFriction,
)

NEGLIGIBLE = 0.01  # a momentum that lasts for less than this share of a sample is left out


@dataclass(frozen=True, eq=False)
class Batch:
    """Movers that are integrated together. Each has a stimulus, level, strengths and friction."""

    model: LangevinModel
    layouts: Layouts
    stimuli: Ints
    levels: Ints
    strengths: Floats
    frictions: Floats
    scales: Floats  # of the level's mass and noise, for each mover

    def __len__(self) -> int:
        return len(self.levels)

    def take(self, rows: Ints) -> "Batch":
        own = ("stimuli", "levels", "strengths", "frictions", "scales")
        return replace(self, **{name: getattr(self, name)[rows] for name in own})

    def place(self, r: Floats, time: float, v: Floats | None = None) -> Place:
        return Place(r, self.layouts, time, self.stimuli, v)

    def _dynamics(self, name: str, scale: Floats | float = 1.0) -> Floats:
        """Each mover's value, or one for all if they share it."""
        each = np.array([getattr(self.model.dynamics(level), name) for level in self.model.levels])
        return _shared(each[self.levels] * scale)

    @cached_property
    def masses(self) -> Floats:
        masses, model = self._dynamics("mass", self.scales[:, 0]), self.model
        least = NEGLIGIBLE * model.friction / model.rate if model.scheme == "baoab" else 0.0
        return np.where(masses < least, 0.0, masses)

    @cached_property
    def noises(self) -> Floats:
        return self._dynamics("noise", self.scales[:, 1, None, None])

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
    def base_friction(self) -> Floats:
        return _shared(self.frictions)

    @property
    def alike(self) -> bool:
        return len(self.masses) == len(self.memories) == len(self.base_friction) == 1

    @property
    def feels_velocity(self) -> bool:
        return any(isinstance(term, Drag | VelocityTerm) for term in self.model.terms)

    @cached_property
    def rebounds(self) -> bool:
        return not any(isinstance(term, WallFriction) for term in self.model.terms)

    def force(self, r: Floats, time: float, v: Floats | None = None) -> Floats:
        place = self.place(r, time, v)
        parts = [term.force(place, own) for term, own in self._terms if not isinstance(term, Drag)]
        return sum(parts[1:], parts[0]) if parts else np.zeros_like(r)

    def friction(self, r: Floats, time: float) -> Floats:
        """A column with each mover's friction, or with one for all."""
        place = self.place(r, time)
        extra = (own * term.acts(place)[:, None] for term, own in self.drags)
        return sum(extra, self.base_friction[:, None])

    @property
    def propulsion(self) -> float:
        """The strongest push along the heading."""
        return sum(max(own.max(), 0) for term, own in self._terms if isinstance(term, Propulsion))

    def greatest_friction(self) -> float:
        extra = (own for term, own in self._terms if isinstance(term, Drag | WallFriction))
        return float(abs(self.frictions).max() + sum(abs(own).max() for own in extra))


def _shared(values: Floats) -> Floats:
    return values[:1] if np.all(values == values[0]) else values
