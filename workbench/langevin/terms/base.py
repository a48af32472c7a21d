"""What a term of a potential is, and how terms add.

A term is a few functions of position whose strengths the fit estimates. The regression, the
surface and the simulation all call the same `heights` and `forces`.

In the shapes below, n counts the points of a `Place`, d the axes, and k a term's strengths. A
`Place` holds (n, d) ``points``, the stimulus features among which they lie, and their times.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from itertools import accumulate, pairwise, starmap
from typing import Any, ClassVar

import numpy as np

from workbench._support.arrays import Floats
from workbench._support.wording import listed
from workbench.trajectories.place import Place

NUDGE = 1e-5  # numerical slopes are taken over this share of the data's extent


@dataclass(frozen=True)
class Scene:
    """What a term may take from the data that it is about to be fitted to."""

    low: tuple[float, ...]  # the lowest corner of the positions
    high: tuple[float, ...]
    centre: tuple[float, ...]
    paper: bool = False  # whether the fit is by the paper's method
    momentum: bool = True  # whether the fit has a mass
    visited: Floats | None = None  # an even sample of the positions

    @property
    def extent(self) -> float:
        """The longest side of the data's box."""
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
        return np.einsum("...dk,...k->...d", self.forces(place), strengths)

    def belongs_to(self, kind: str) -> bool:
        """Whether it acts at the features of this kind."""
        return False

    def adapted(self, scene: Scene) -> "Term":
        """A copy with the settings that depend on the data, such as a polynomial's centre.

        A fit calls this on each term before it starts. Most terms have no such settings.
        """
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

    def _arguments(self) -> dict[str, Any]:
        """The arguments that a user would type: those that differ from their defaults."""
        values = ((each, getattr(self, each.name)) for each in fields(self) if each.repr)
        return {each.name: value for each, value in values if value != each.default}

    def __repr__(self) -> str:
        """As it is typed: the first argument bare, and the others by name."""
        arguments = [
            _shown(value) if name == fields(self)[0].name else f"{name}={_shown(value)}"
            for name, value in self._arguments().items()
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
        if isinstance(potential, Term):
            return Potential((potential,))
        if potential is None:
            return Potential()
        raise TypeError(
            f'A potential is a sum of terms, such as wb.Well("target", radius=1) + '
            f"wb.Polynomial(4), not {potential!r}."
        )

    def names(self, dims: int) -> list[str]:
        """A distinct name for each strength. A name that comes again gets " (2)", and so on."""
        seen: Counter[str] = Counter()
        names = []
        for name in (name for term in self for name in term.names(dims)):
            seen[name] += 1
            names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
        return names

    def slices(self, dims: int) -> list[tuple[Term, slice]]:
        """Each term, with where its strengths lie among all of them."""
        ends = accumulate((len(term.names(dims)) for term in self), initial=0)
        return list(zip(self, starmap(slice, pairwise(ends)), strict=True))

    def columns(self, dims: int) -> list[Term]:
        """The term of each strength."""
        return [term for term in self for _ in term.names(dims)]

    def heights(self, place: Place) -> Floats:
        """Every term's `heights`, side by side."""
        no_columns = place.points[:, :0]  # so that a potential without terms gives (n, 0)
        return np.hstack([no_columns, *(term.heights(place) for term in self)])

    def adapted(self, scene: Scene) -> "Potential":
        """Every term, with whatever it takes from the data filled in."""
        return Potential(tuple(term.adapted(scene) for term in self))

    def without(self, *classes: type) -> "Potential":
        """The terms that are of none of these classes: ``potential.without(wb.Drag)``."""
        return Potential(tuple(term for term in self if not isinstance(term, classes)))

    def only(self, *classes: type) -> list[Any]:
        """The terms that are of one of these classes."""
        return [term for term in self if isinstance(term, classes)]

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
        """It has one strength, which takes the field's name."""
        return [self.name]

    def heights(self, place: Place) -> Floats:
        """The user's function at each point, as (n, 1)."""
        return np.reshape(self.height(place.points), (-1, 1))

    def forces(self, place: Place) -> Floats:
        """By central differences."""
        points = place.points
        nudges = self.nudge * np.eye(points.shape[1])
        drops = [self.height(points - nudge) - self.height(points + nudge) for nudge in nudges]
        return np.stack(drops, axis=1)[:, :, None] / (2 * self.nudge)

    def adapted(self, scene: Scene) -> "Field":
        """A copy whose step for the central differences suits the data's units."""
        return replace(self, nudge=NUDGE * scene.extent)


def _shown(value: Any) -> str:
    """An argument as a term prints it."""
    if callable(value):
        return getattr(value, "__name__", "function")
    return f"{value:.4g}" if isinstance(value, float) else repr(value)
