"""Who is simulated: many movers at once, and the force and friction that each feels.

`simulate_paths` makes one `Batch` with a mover for each path, and `Integrator` splits it into
smaller ones. The schemes then ask a batch for its `force` and `friction` at every step. A *level*
is one value of the model's label `by`, and a *typical* mover has its level's parameters exactly.

`Parameters` holds the equation's numbers with a row for each mover, and `take` selects rows. Its
`strengths` are (mover, strength), its `noise` is (mover, axis, axis), and its `noise_factors` are
(mover, drag). The model's `strengths` are a table with a row for each strength and a column for
each level. Its `variation` maps a parameter's name to its SD between people.

Of the model's `terms`, `slices` pairs each term with its columns among the strengths, `columns`
lists the term of each strength, and `only` picks the terms of some classes. A `Drag` adds friction
where it `acts`, near a feature. A `VelocityTerm` is a force that depends on the velocity.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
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
    """Movers that are integrated together. Each array has a row for each mover.

    Where all movers share a value, the properties give it just once, which saves much arithmetic.
    """

    model: LangevinModel
    layouts: Layouts  # the features of every stimulus
    stimuli: Ints  # codes in `layouts`
    levels: Ints
    parameters: Parameters
    frictions: Floats  # outside any drag

    @classmethod
    def typical(cls, model: LangevinModel, paths: pd.DataFrame) -> "Batch":
        """A typical mover for each row of a table of ``stimulus`` and ``level``."""
        levels = model.strengths.columns.get_indexer(paths.level)
        return cls(
            model,
            model.layouts,
            stimuli=model.layouts.codes(paths.stimulus),
            levels=levels,
            parameters=model.parameters.take(levels),
            frictions=np.full(levels.size, model.friction, float),
        )

    def __len__(self) -> int:
        return self.levels.size

    def people(self, participants: int, rng: np.random.Generator) -> tuple[Ints, "Batch"]:
        """Draw so many new people for each level, who differ by the model's `variation`.

        Returns the number of each mover's person, and the movers with those people's parameters.
        """
        count = whole("participants", participants)
        # Each level's paths are dealt to its people in turn.
        turn = pd.Series(self.levels).groupby(self.levels).cumcount().to_numpy()
        person = self.levels * count + turn % count
        sd = defaultdict(float, self.model.variation)
        names = self.model.strengths.index
        # Each person has a normal draw for the mass, the noise, the friction and each strength.
        draws = rng.standard_normal((person.max() + 1, names.size + 3))[person]
        for_mass, for_noise, for_friction = draws[:, :3].T
        typical = self.parameters
        parameters = replace(
            typical,
            strengths=typical.strengths + draws[:, 3:] * [sd[name] for name in names],
            mass=typical.mass * np.exp(sd["mass"] * for_mass),
            noise=typical.noise * np.exp(sd["noise"] * for_noise)[:, None, None],
        )
        # Friction is lognormal, so that it stays positive. A factor exp(s z - s² / 2) has the mean
        # 1, and s² = log(1 + (sd / friction)²) gives the stated sd. A friction of 0 does not vary.
        log_variance = np.log1p((sd["friction"] / (self.model.friction or np.inf)) ** 2)
        factors = np.exp(np.sqrt(log_variance) * for_friction - log_variance / 2)
        return person, replace(self, parameters=parameters, frictions=self.frictions * factors)

    def split(self) -> Iterator[tuple[Ints, "Batch"]]:
        """The rows and movers of smaller batches, each all with a mass or all without."""
        massive = np.broadcast_to(self.masses > 0, self.levels.shape)
        for chosen in filter(len, map(np.flatnonzero, (massive, ~massive))):
            for rows in np.array_split(chosen, np.ceil(chosen.size / BATCH_PATHS)):
                part = replace(
                    self,
                    stimuli=self.stimuli[rows],
                    levels=self.levels[rows],
                    parameters=self.parameters.take(rows),
                    frictions=self.frictions[rows],
                )
                yield rows, part

    def place(self, r: Floats, time: float, v: Floats | None = None) -> Place:
        """What the terms need to know of the movers, at these (mover, axis) positions."""
        return Place(r, self.layouts, time, self.stimuli, v)

    @cached_property
    def masses(self) -> Floats:
        """Each mover's mass. Under "baoab" a `NEGLIGIBLE` one is 0, the overdamped limit."""
        masses = self.parameters.mass
        if self.model.scheme == "baoab":
            least = NEGLIGIBLE * self.model.friction / self.model.rate
            masses = np.where(masses < least, 0.0, masses)
        return _shared(masses)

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
                strengths = _shared(self.parameters.strengths[:, columns])
                found.append((term, strengths[0] if len(strengths) == 1 else strengths))
        return found

    @cached_property
    def _drags(self) -> list[tuple[tuple[Drag, Floats], Floats]]:
        """Each drag with every mover's strength, and the factors on their random force."""
        factors = np.sqrt(self.parameters.noise_factors.T)  # noise factors multiply the variance
        return list(zip(self.strengths_of(Drag), factors, strict=True))

    def strengths_of(self, kind: Any) -> list[tuple[Any, Floats]]:
        """The terms of a class that has one strength, each with every mover's."""
        terms = self.model.terms.columns(self.model.dims)
        each = zip(terms, self.parameters.strengths.T, strict=True)
        return [(term, strengths) for term, strengths in each if isinstance(term, kind)]

    @cached_property
    def _base_friction(self) -> Floats:
        """The friction outside any drag: each mover's, or one value if all share it."""
        return _shared(self.frictions)

    @cached_property
    def alike_and_linear(self) -> bool:
        """Whether all movers share their dynamics, and no term acts on the velocity."""
        alike = self.masses.size == self.memories.size == self._base_friction.size == 1
        return alike and not self.model.terms.only(Drag, VelocityTerm)

    @cached_property
    def rebounds(self) -> bool:
        """Whether movers bounce off the walls, as they do unless the model has `WallFriction`."""
        return not self.model.terms.only(WallFriction)

    def force(self, r: Floats, time: float, v: Floats | None = None) -> Floats:
        """The (mover, axis) force of all terms but the drags, which `friction` has."""
        place = self.place(r, time, v)
        parts = [term.force(place, strengths) for term, strengths in self._forces]
        return reduce(np.add, parts) if parts else np.zeros_like(r)

    def friction(self, r: Floats, time: float, impulse: Floats) -> Floats:
        """Each mover's friction. A drag also scales the (..., mover) random `impulse`, in place."""
        friction = self._base_friction
        for (term, strength), factor in self._drags:
            inside = term.acts(self.place(r, time))
            friction = friction + strength * inside
            impulse *= np.where(inside, factor, 1.0)
        return friction


def _shared(values: Floats) -> Floats:
    """The first row alone if all are equal, which broadcasts like the whole."""
    first = values[:1]
    return first if np.all(values == first) else values
