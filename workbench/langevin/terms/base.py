"""What a term of a potential is, and how terms add.

A term is a few functions of position whose strengths the fit estimates. The regression, the
surface and the simulation all call the same `heights` and `forces`.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar

import numpy as np

from workbench._support.arrays import Floats
from workbench._support.wording import listed
from workbench.trajectories.place import Place

NUDGE = 1e-5  # numerical slopes are taken over this share of the data's extent


@dataclass(frozen=True)
class Scene:
    """What a term may take from the data that it is about to be fitted to."""

    low: tuple[float, ...]
    high: tuple[float, ...]
    centre: tuple[float, ...]
    paper: bool = False
    momentum: bool = True
    visited: Floats | None = None  # an even sample of the positions

    @property
    def extent(self) -> float:
        return float(np.max(np.subtract(self.high, self.low)))


@dataclass(frozen=True, repr=False)
class Term:
    """One part of a potential. Terms add with ``+``."""

    penalised: ClassVar[bool] = False  # its strengths are shrunk towards zero, all by one amount

    def names(self, dims: int) -> list[str]:
        """A name for each of its k strengths."""
        raise NotImplementedError

    def heights(self, place: Place) -> Floats:
        """The potential at unit strengths: (n, k)."""
        raise NotImplementedError

    def forces(self, place: Place) -> Floats:
        """Minus the gradient of `heights`: (n, d, k)."""
        raise NotImplementedError

    def force(self, place: Place, strengths: Floats) -> Floats:
        """The force at these strengths, (k,) or a row for each point: (n, d)."""
        forces = self.forces(place)
        if forces.shape[2] == 1:
            return forces[:, :, 0] * strengths
        return np.einsum("...dk,...k->...d", forces, strengths)

    def adapted(self, scene: Scene) -> "Term":
        """The term with whatever it takes from the data filled in."""
        return self

    @property
    def extrapolates(self) -> bool:
        """Whether its fitted shape can be trusted beyond the data."""
        return True

    def describe(self, units: str = "") -> str:
        """The term in words."""
        return f"a {getattr(self, 'name', type(self).__name__.lower())} term"

    def __add__(self, other: "Term | Potential") -> "Potential":
        return Potential.of(self) + other

    def __radd__(self, other: int) -> "Potential":
        return Potential.of(self).__radd__(other)

    def __repr__(self) -> str:
        """As it is typed: the first argument bare, and the others only if they are not default."""
        shown = [(f, getattr(self, f.name)) for f in fields(self) if f.repr]
        arguments = [
            f"{f.name}={_shown(value)}" if i else _shown(value)
            for i, (f, value) in enumerate(shown)
            if value != f.default
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"


@dataclass(frozen=True, repr=False)
class Potential:
    """A sum of terms."""

    terms: tuple[Term, ...] = ()

    @staticmethod
    def of(potential: "Term | Potential | None") -> "Potential":
        """One term, several or none, as a potential."""
        if isinstance(potential, Potential):
            return potential
        if potential is None or isinstance(potential, Term):
            return Potential(() if potential is None else (potential,))
        raise TypeError(
            f'A potential is a sum of terms, such as wb.Well("target", radius=1) + '
            f"wb.Polynomial(4), not {potential!r}."
        )

    def names(self, dims: int) -> list[str]:
        """A distinct name for each strength."""
        seen: Counter[str] = Counter()
        names = []
        for name in (name for term in self for name in term.names(dims)):
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    def slices(self, dims: int) -> list[tuple[Term, slice]]:
        """Each term, with where its strengths lie among all of them."""
        ends = np.cumsum([0] + [len(term.names(dims)) for term in self]).tolist()
        return [(term, slice(*ends[i : i + 2])) for i, term in enumerate(self)]

    def columns(self, dims: int) -> list[Term]:
        """The term of each strength."""
        return [term for term in self for _ in term.names(dims)]

    def heights(self, place: Place) -> Floats:
        """Every term's `heights`, side by side."""
        return np.hstack([np.empty((len(place.points), 0)), *(t.heights(place) for t in self)])

    def adapted(self, scene: Scene) -> "Potential":
        return Potential(tuple(term.adapted(scene) for term in self))

    def without(self, *classes: type) -> "Potential":
        """The terms that are of none of these classes: ``potential.without(wb.Drag)``."""
        return Potential(tuple(term for term in self if not isinstance(term, classes)))

    def describe(self, units: str = "") -> str:
        """The terms in words, with their sizes in these units."""
        return listed(term.describe(units) for term in self) or "no potential"

    def __iter__(self) -> Iterator[Term]:
        return iter(self.terms)

    def __add__(self, other: "Term | Potential") -> "Potential":
        return Potential(self.terms + Potential.of(other).terms)

    def __radd__(self, other: int) -> "Potential":
        return self if other == 0 else NotImplemented  # so that `sum` works

    def __repr__(self) -> str:
        return " + ".join(map(repr, self.terms)) or "no potential"


@dataclass(frozen=True, repr=False)
class Field(Term):
    """Your own surface: ``Field("ridges", lambda p: np.cos(p[:, 0]))``.

    `height` takes (n, d) points and gives n heights; the fit estimates their multiplier.
    """

    name: str
    height: Callable[[Floats], Floats]
    nudge: float = field(default=NUDGE, repr=False)

    def names(self, dims: int) -> list[str]:
        return [self.name]

    def heights(self, place: Place) -> Floats:
        return np.reshape(self.height(place.points), (-1, 1))

    def forces(self, place: Place) -> Floats:
        points = place.points
        nudges = self.nudge * np.eye(points.shape[1])
        drops = [self.height(points - nudge) - self.height(points + nudge) for nudge in nudges]
        return np.stack(drops, axis=1)[:, :, None] / (2 * self.nudge)

    def adapted(self, scene: Scene) -> "Field":
        return replace(self, nudge=NUDGE * scene.extent)


def squared_lengths(vectors: Floats) -> Floats:
    """The squared length of each row. For so few columns a loop is faster than a sum."""
    total = vectors[:, 0] ** 2
    for axis in vectors.T[1:]:
        total += axis**2
    return total


def _shown(value: Any) -> str:
    if callable(value):
        return getattr(value, "__name__", "function")
    return f"{value:.4g}" if isinstance(value, float) else repr(value)
