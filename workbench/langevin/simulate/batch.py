"""Who is simulated: many movers at once, and the force and friction that each feels."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arguments import whole
from workbench._support.arrays import Floats, Ints
from workbench.langevin.model import LangevinModel
from workbench.langevin.parameters import Parameters
from workbench.langevin.terms import Drag, Layouts, Place, Term, VelocityTerm, WallFriction

BATCH_PATHS = 5000  # movers that are integrated together, which keeps their arrays in the cache
NEGLIGIBLE = 0.01  # a momentum that lasts for less than this share of a sample is left out


@dataclass(frozen=True, eq=False)
class Batch:
    """Movers that are integrated together. Each has a stimulus, level, strengths and friction.

    Where all movers share a value, the properties give it just once, which saves much arithmetic.
    """

    model: LangevinModel
    layouts: Layouts
    stimuli: Ints
    levels: Ints
    strengths: Floats
    frictions: Floats
    mass_scales: Floats  # each person's mass and noise, over those of their level
    noise_scales: Floats

    @classmethod
    def typical(cls, model: LangevinModel, paths: pd.DataFrame) -> "Batch":
        """A typical mover for each row of a table of ``stimulus`` and ``level``."""
        levels = model.strengths.columns.get_indexer(paths.level)
        ones = np.ones(len(paths))
        return cls(
            model,
            model.layouts,
            stimuli=model.layouts.codes(paths.stimulus),
            levels=levels,
            strengths=model.parameters.strengths[levels],
            frictions=model.friction * ones,
            mass_scales=ones,
            noise_scales=ones,
        )

    def __len__(self) -> int:
        return len(self.levels)

    def people(self, participants: int, rng: np.random.Generator) -> tuple[Ints, "Batch"]:
        """So many new people for each level: whose each path is, and the movers as they vary."""
        count = whole("participants", participants)
        # Each level's paths are dealt to its people in turn.
        turn = pd.Series(self.levels).groupby(self.levels).cumcount().to_numpy()
        person = self.levels * count + turn % count
        sd = defaultdict(float, self.model.variation)
        names = self.model.strengths.index
        draws = rng.standard_normal((person.max() + 1, len(names) + 3))[person]
        for_mass, for_noise, for_friction = draws[:, :3].T
        # Friction is lognormal, with the stated mean and variance, so that it stays positive.
        sigma = np.sqrt(np.log1p((sd["friction"] / (self.model.friction or np.inf)) ** 2))
        return person, replace(
            self,
            strengths=self.strengths + draws[:, 3:] * [sd[name] for name in names],
            frictions=self.frictions * np.exp(sigma * for_friction - sigma**2 / 2),
            mass_scales=np.exp(sd["mass"] * for_mass),
            noise_scales=np.exp(sd["noise"] * for_noise),
        )

    def split(self) -> Iterator[tuple[Ints, "Batch"]]:
        """The rows and movers of smaller batches, each all with a mass or all without."""
        massive = np.broadcast_to(self.masses > 0, len(self))
        fields = ("stimuli", "levels", "strengths", "frictions", "mass_scales", "noise_scales")
        for chosen in filter(len, (np.flatnonzero(massive), np.flatnonzero(~massive))):
            for rows in np.array_split(chosen, np.ceil(len(chosen) / BATCH_PATHS)):
                yield rows, replace(self, **{name: getattr(self, name)[rows] for name in fields})

    def place(self, r: Floats, time: float, v: Floats | None = None) -> Place:
        """What the terms need to know of the movers, at these (mover, axis) positions."""
        return Place(r, self.layouts, time, self.stimuli, v)

    @cached_property
    def parameters(self) -> Parameters:
        """Those of each mover's level."""
        return self.model.parameters.take(self.levels)

    @cached_property
    def masses(self) -> Floats:
        """Each mover's mass. Under "baoab" a `NEGLIGIBLE` one is 0, the overdamped limit."""
        masses = self.parameters.mass * self.mass_scales
        if self.model.scheme == "baoab":
            masses[masses < NEGLIGIBLE * self.model.friction / self.model.rate] = 0.0
        return _shared(masses)

    @cached_property
    def noises(self) -> Floats:
        """The random force's covariance over a second, as (mover, axis, axis)."""
        return self.parameters.noise * self.noise_scales[:, None, None]

    @cached_property
    def memories(self) -> Floats:
        """The random force's correlation time, in seconds."""
        return _shared(self.parameters.force_memory)

    @cached_property
    def _forces(self) -> list[tuple[Term, Floats]]:
        """The terms that push, with their (mover, strength) or their shared strengths."""
        found = []
        for term, columns in self.model.terms.slices(self.model.dims):
            if not isinstance(term, Drag):
                strengths = _shared(self.strengths[:, columns])
                found.append((term, strengths[0] if len(strengths) == 1 else strengths))
        return found

    @cached_property
    def _drags(self) -> list[tuple[Drag, Floats, Floats]]:
        """Each drag, with every mover's strength and factor on the random force."""
        factors = np.sqrt(self.parameters.noise_factors.T)
        drags = zip(self.strengths_of(Drag), factors, strict=True)
        return [(term, strength, factor) for (term, strength), factor in drags]

    def strengths_of(self, kind: Any) -> list[tuple[Any, Floats]]:
        """The terms of a class that has one strength, each with every mover's."""
        terms = self.model.terms.slices(self.model.dims)
        return [(term, self.strengths[:, at.start]) for term, at in terms if isinstance(term, kind)]

    @cached_property
    def _base_friction(self) -> Floats:
        return _shared(self.frictions)

    @cached_property
    def alike_and_linear(self) -> bool:
        """Whether all movers share their dynamics, and no term acts on the velocity."""
        alike = len(self.masses) == len(self.memories) == len(self._base_friction) == 1
        return alike and not self.strengths_of(Drag | VelocityTerm)

    @cached_property
    def rebounds(self) -> bool:
        """Whether movers bounce off the walls, as they do unless the model has `WallFriction`."""
        return not self.strengths_of(WallFriction)

    def force(self, r: Floats, time: float, v: Floats | None = None) -> Floats:
        """The (mover, axis) force of all terms but the drags, which `friction` has."""
        place = self.place(r, time, v)
        parts = [term.force(place, strengths) for term, strengths in self._forces]
        return sum(parts[1:], parts[0]) if parts else np.zeros_like(r)

    def friction(self, r: Floats, time: float, impulse: Floats) -> Floats:
        """Each mover's friction. A drag also scales the (..., mover) random `impulse`, in place."""
        friction = self._base_friction
        for term, strength, factor in self._drags:
            inside = term.acts(self.place(r, time))
            friction = friction + strength * inside
            impulse *= np.where(inside, factor, 1.0)
        return friction


def _shared(values: Floats) -> Floats:
    """The first row alone if all are equal, which broadcasts like the whole."""
    return values[:1] if np.all(values == values[0]) else values
