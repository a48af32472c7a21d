"""Terms that shape the whole surface, whatever the stimulus.

A term has a column for each of its strengths. At a strength of 1, `heights` is its potential, as
(point, column), and `forces` is minus the gradient of that, as (point, axis, column).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.fft import idct
from scipy.interpolate import BSpline
from scipy.linalg import khatri_rao

from workbench._support.arrays import Floats, Ints
from workbench.langevin.terms.base import Scene, Term
from workbench.trajectories.dataset import AXES
from workbench.trajectories.place import Place

MAX_DEGREE = 10
MAX_SPLINE_FUNCTIONS = 400  # the time of a fit grows with the square of their number
SPLINE_SIZE = {1: 20, 2: 10, 3: 6}  # functions along each axis, by the number of axes


@dataclass(frozen=True, repr=False)
class Drift(Term):
    """A constant force along each axis. In the paper's model it gives each axis an intercept."""

    first_axis: int = field(default=0, repr=False)  # the axes before this get no force

    def names(self, dims: int) -> list[str]:
        return [f"drift {axis}" for axis in AXES[self.first_axis : dims]]

    def heights(self, place: Place) -> Floats:
        return -place.points[:, self.first_axis :]

    def forces(self, place: Place) -> Floats:
        n, dims = place.points.shape
        return np.tile(np.eye(dims)[:, self.first_axis :], (n, 1, 1))

    def adapted(self, scene: Scene) -> "Drift":
        return replace(self, first_axis=int(scene.paper))  # the shared intercept is the first's


@dataclass(frozen=True, repr=False)
class Polynomial(Term):
    """Every power of the axes up to `degree`, and with `cross` their products.

    The powers are of the distance from the data's centre. In the paper's model they are of the
    raw coordinates, and those that its other terms already cover are left out.
    """

    degree: int
    cross: bool = True
    centre: tuple[float, ...] | float = field(default=0.0, repr=False)
    lowest: int = field(default=1, repr=False)  # the lowest degree that it has
    last_square: bool = field(default=True, repr=False)  # whether it has the last axis's square

    def __post_init__(self) -> None:
        if self.degree not in range(1, MAX_DEGREE + 1):
            raise ValueError(
                f"Polynomial: the degree must be a whole number from 1 to {MAX_DEGREE}, not "
                f"{self.degree!r}. For a more flexible surface use wb.Spline()."
            )

    @property
    def extrapolates(self) -> bool:
        return self.degree <= 2

    def describe(self, units: str = "") -> str:
        return f"a polynomial of degree {self.degree}"

    def adapted(self, scene: Scene) -> "Polynomial":
        # The paper's intercept stands for the linear terms. With momentum its regression has r[i]
        # too, which the last axis's square would repeat.
        if scene.paper:
            return replace(self, centre=0.0, lowest=2, last_square=not scene.momentum)
        return replace(self, centre=scene.centre, lowest=1, last_square=True)

    def names(self, dims: int) -> list[str]:
        return [
            " ".join(a if p == 1 else f"{a}^{p}" for a, p in zip(AXES, powers, strict=False) if p)
            for powers in _powers(self, dims).tolist()
        ]

    def heights(self, place: Place) -> Floats:
        powers = _powers(self, place.points.shape[1])
        count = len(powers)
        return self._sums(place, powers, np.ones(count), np.arange(count), count)

    def forces(self, place: Place) -> Floats:
        n, dims = place.points.shape
        slopes = _slopes(self, dims)
        count = len(_powers(self, dims))
        # Each derivative goes to the place of its (axis, strength), flattened.
        column = slopes.axis * count + slopes.strength
        sums = self._sums(place, slopes.powers, slopes.factor, column, dims * count)
        return sums.reshape(n, dims, count)

    def force(self, place: Place, strengths: Floats) -> Floats:
        """One set of strengths needs no column for each, which makes simulation much faster."""
        if strengths.ndim > 1:
            return super().force(place, strengths)
        dims = place.points.shape[1]
        slopes = _slopes(self, dims)
        weights = slopes.factor * strengths[slopes.strength]
        return self._sums(place, slopes.powers, weights, slopes.axis, dims)

    def _sums(
        self, place: Place, powers: Ints, weights: Floats, column: Ints, width: int
    ) -> Floats:
        """Weighted monomials, each added to its column of (n, width) sums."""
        from workbench.langevin.terms._kernels import add_monomials

        n, dims = place.points.shape
        axes = np.ascontiguousarray(place.points.T)
        sums = np.zeros((width, n))
        add_monomials(axes, np.full(dims, self.centre), powers, weights, column, sums)
        return sums.T


@cache
def _powers(term: Polynomial, dims: int) -> Ints:
    """Each monomial's powers of x, y and z: axis by axis, and then the products."""
    monomials = [
        powers + (0,) * (3 - dims)
        for powers in product(range(int(term.degree) + 1), repeat=dims)
        if term.lowest <= sum(powers) <= term.degree
        and (term.cross or np.count_nonzero(powers) == 1)
        and (term.last_square or not sum(powers) == powers[-1] == 2)
    ]
    monomials.sort(key=lambda powers: (np.count_nonzero(powers), powers[::-1]))
    return np.array(monomials, dtype=np.int64).reshape(-1, 3)


class _Slopes(NamedTuple):
    """The monomials in minus a polynomial's gradient."""

    strength: Ints  # the strength whose monomial was differentiated
    axis: Ints  # along which
    powers: Ints  # (monomial, 3): of x, y and z
    factor: Floats  # minus the power that was lowered


@cache
def _slopes(term: Polynomial, dims: int) -> _Slopes:
    """Minus each monomial's derivative along each axis on which it depends, by the power rule."""
    powers = _powers(term, dims)
    strength, axis = np.argwhere(powers).T.astype(np.int64, order="C")
    lowered = powers[strength] - np.eye(3, dtype=np.int64)[axis]
    return _Slopes(strength, axis, lowered, -powers[strength, axis].astype(float))


@dataclass(frozen=True, repr=False)
class Spline(Term):
    """A cubic spline surface over the data's extent, as smooth as the likelihood says it is.

    `size` is the number of functions along each axis, which limits the finest detail. Beyond
    the data the force stays what it is at the edge.
    """

    size: int | None = None
    low: tuple[float, ...] = field(default=(), repr=False)
    high: tuple[float, ...] = field(default=(), repr=False)
    penalised = True

    @property
    def extrapolates(self) -> bool:
        return False

    def adapted(self, scene: Scene) -> "Spline":
        dims = len(scene.low)
        size = SPLINE_SIZE[dims] if self.size is None else self.size
        most = int(MAX_SPLINE_FUNCTIONS ** (1 / dims))
        if size not in range(4, most + 1):
            raise ValueError(f"Spline: with {dims} axes the size must be 4 to {most}, not {size}.")
        return replace(self, size=size, low=scene.low, high=scene.high)

    def names(self, dims: int) -> list[str]:
        """A name for each function of the basis but the constant one, which exerts no force."""
        return [f"spline {k}" for k in range(1, (self.size or SPLINE_SIZE[dims]) ** dims)]

    def heights(self, place: Place) -> Floats:
        """Beyond the extent the surface goes on in a straight line from the nearest edge."""
        inside = np.clip(place.points, self.low, self.high)
        level = self._surfaces(inside, [None])[:, 0]
        return level - np.einsum("nd,ndk->nk", place.points - inside, self.forces(place))

    def forces(self, place: Place) -> Floats:
        return self._surfaces(np.clip(place.points, self.low, self.high), range(len(self.low)))

    def _surfaces(self, points: Floats, downhill: Sequence[int | None]) -> Floats:
        """The basis at points within the extent, as (point, entry of `downhill`, column).

        An entry of None gives the functions' heights, and an axis gives minus their slopes along
        it. Each function is a product of one wave along each axis, times its scale.
        """
        from workbench.langevin.terms._kernels import products

        curves, scale = _spline_basis(self)
        n = len(points)
        out = np.empty((n, len(downhill), scale.size))
        for column, along in enumerate(downhill):
            *others, last = (
                -curve(x, nu=1) if axis == along else curve(x)
                for axis, (curve, x) in enumerate(zip(curves, points.T, strict=True))
            )
            # The product with the last axis is the large one, and is left to the kernel.
            leading = reduce(khatri_rao, map(np.transpose, others or [np.ones((n, 1))])).T
            products(np.ascontiguousarray(leading), last, scale, out, column)
        return out[:, :, 1:]  # the first is constant


@cache
def _spline_basis(term: Spline) -> tuple[list[BSpline], Floats]:
    """Cosine waves of B-spline coefficients, which diagonalise the grid's squared Laplacian.

    Returns a spline for each axis, which gives all that axis's waves at once, and a scale for each
    product of waves: the reciprocal of its eigenvalue of the Laplacian. So scaled, the squared
    Laplacian is the sum of the squared coefficients, and one variance can penalise them all. The
    constant has the eigenvalue 0, and gets the scale 0.
    """
    if term.size is None or not term.low:
        raise ValueError("A Spline takes its extent from data: fit it, and use the fit's model.")
    waves = idct(np.eye(term.size), norm="ortho", axis=0)
    # `size` cubic B-splines span size - 3 intervals, with three more knots to either side.
    spacings = np.subtract(term.high, term.low) / (term.size - 3)
    knots = np.arange(-3, term.size + 1)
    curves = [BSpline(a + h * knots, waves, 3) for a, h in zip(term.low, spacings, strict=True)]
    # The cosines of the DCT-II are the second difference's eigenvectors, with minus the squares of
    # these as their eigenvalues.
    frequencies = 2 * np.sin(np.pi * np.arange(term.size) / (2 * term.size))
    laplacian = reduce(np.add.outer, [(frequencies / h) ** 2 for h in spacings])
    return curves, np.append(0.0, 1 / laplacian.ravel()[1:])


@dataclass(frozen=True, repr=False)
class Intercept(Term):
    """The paper's intercept: one constant force, the same along every axis."""

    def names(self, dims: int) -> list[str]:
        return ["intercept"]

    def heights(self, place: Place) -> Floats:
        return -place.points.sum(axis=1, keepdims=True)

    def forces(self, place: Place) -> Floats:
        return np.ones((*place.points.shape, 1))


@dataclass(frozen=True, repr=False)
class Spring(Term):
    """The force r, which the paper's model has wherever gamma1 + gamma2 is not 1."""

    def names(self, dims: int) -> list[str]:
        return ["r"]

    def heights(self, place: Place) -> Floats:
        return -0.5 * (place.points**2).sum(axis=1, keepdims=True)

    def forces(self, place: Place) -> Floats:
        return place.points[:, :, None]
