"""Terms that shape the whole surface, whatever the stimulus.

A term has a column for each of its strengths. At a strength of 1, `heights` is its potential, as
(point, column), and `forces` is minus the gradient of that, as (point, axis, column).

Some settings depend on the data, such as a polynomial's centre. They are the fields with
``repr=False``, which users do not type. Before a fit starts it calls each term's `adapted`, which
returns a copy with those filled in from a `Scene`: the data's corners and centre, whether the fit
is by the paper's method, and whether it has momentum.

A term *extrapolates* if its fitted shape can be trusted beyond the data. If one does not, simulated
paths are by default walled in. "The paper" is Morash and Brillinger's.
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
        """A name for the strength along each axis that has one."""
        return [f"drift {axis}" for axis in AXES[self.first_axis : dims]]

    def heights(self, place: Place) -> Floats:
        """Minus each coordinate: a plane that falls along that axis."""
        return -place.points[:, self.first_axis :]

    def forces(self, place: Place) -> Floats:
        """A unit vector along each axis, the same at every point."""
        n, dims = place.points.shape
        return np.tile(np.eye(dims)[:, self.first_axis :], (n, 1, 1))

    def adapted(self, scene: Scene) -> "Drift":
        """In the paper's model the first axis gets no drift, as `Intercept` already gives it one.

        A strength for every axis would be collinear with that intercept.
        """
        return replace(self, first_axis=int(scene.paper))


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
        """Up to degree 2 the force is linear in position, as a spring's is.

        Higher powers take over outside the data, where nothing was fitted, and can throw a
        simulated mover off to infinity.
        """
        return self.degree <= 2

    def describe(self, units: str = "") -> str:
        """The term in words."""
        return f"a polynomial of degree {self.degree}"

    def adapted(self, scene: Scene) -> "Polynomial":
        """A copy that is centred on the data or, in the paper's model, lacks what others cover.

        There, `Intercept` stands for the linear terms. With momentum there is also `Spring`, whose
        height is a multiple of x² + y². It would be collinear with the squares, so the last goes.
        """
        if scene.paper:
            return replace(self, centre=0.0, lowest=2, last_square=not scene.momentum)
        return replace(self, centre=scene.centre, lowest=1, last_square=True)

    def names(self, dims: int) -> list[str]:
        """Each monomial as it is written, such as "x", "y^2" or "x^2 y"."""
        return [
            " ".join(a if p == 1 else f"{a}^{p}" for a, p in zip(AXES, powers, strict=False) if p)
            for powers in _powers(self, dims).tolist()
        ]

    def heights(self, place: Place) -> Floats:
        """Each monomial's value, in a column of its own."""
        powers = _powers(self, place.points.shape[1])
        count = len(powers)
        return self._sums(
            place, powers, weights=np.ones(count), column=np.arange(count), width=count
        )

    def forces(self, place: Place) -> Floats:
        """Minus each monomial's gradient, as (point, axis, column)."""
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
        """Sums of monomials in the points' coordinates less `centre`, as (point, `width`).

        Monomial m has the exponents ``powers[m]`` of x, y and z. It is multiplied by
        ``weights[m]``, and added to the result's column ``column[m]``.
        """
        from workbench.langevin.terms._kernels import add_monomials

        n, dims = place.points.shape
        axes = np.ascontiguousarray(place.points.T)
        sums = np.zeros((width, n))
        add_monomials(axes, np.full(dims, self.centre), powers, weights, column, sums)
        return sums.T


@cache
def _powers(term: Polynomial, dims: int) -> Ints:
    """The (monomial, 3) exponents of x, y and z, with a row for each of the term's strengths.

    The powers of one axis come first, axis by axis, and then the products. Degree 2 in two axes
    gives x, x², y, y² and x y, as (1, 0, 0), (2, 0, 0), (0, 1, 0), (0, 2, 0) and (1, 1, 0).
    """
    last_square = (0,) * (dims - 1) + (2,)
    absent_axes = (0,) * (3 - dims)
    monomials = [
        powers + absent_axes
        for powers in product(range(int(term.degree) + 1), repeat=dims)
        if term.lowest <= sum(powers) <= term.degree
        and (term.cross or np.count_nonzero(powers) == 1)
        and (term.last_square or powers != last_square)
    ]
    # By the number of axes involved, and then by the exponents of z, y and x.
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

    A *wave* is a cubic spline along one axis whose B-spline coefficients follow a cosine. Each
    function of the basis is a product of one wave along each axis (see `_spline_basis`).
    """

    size: int | None = None
    low: tuple[float, ...] = field(default=(), repr=False)
    high: tuple[float, ...] = field(default=(), repr=False)
    penalised = True

    @property
    def extrapolates(self) -> bool:
        """False, since the spline is fitted only within the data's box."""
        return False

    def adapted(self, scene: Scene) -> "Spline":
        """A copy that spans the data's box, from `low` to `high`, and whose size is settled."""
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
        level = self._basis_at(inside, downhill=[None])[:, 0]
        return level - np.einsum("nd,ndk->nk", place.points - inside, self.forces(place))

    def forces(self, place: Place) -> Floats:
        """Minus each function's gradient. A point beyond the box gets that of the nearest edge."""
        inside = np.clip(place.points, self.low, self.high)
        return self._basis_at(inside, downhill=range(len(self.low)))

    def _basis_at(self, points: Floats, downhill: Sequence[int | None]) -> Floats:
        """The basis functions' heights or forces, at (point, axis) points within the extent.

        Each entry of `downhill` asks for one (point, column) table: None for the heights, and an
        axis for minus the slopes along it. The result is (point, entry, column).

        In two axes, function (j, k) is scale[j, k] X_j(x) Y_k(y), for the waves X and Y. Its force
        along x has -X_j'(x) in place of X_j(x). The pairs (j, k) are flattened into the columns.
        """
        from workbench.langevin.terms._kernels import products

        curves, scale = _spline_basis(self)
        n = len(points)
        out = np.empty((n, len(downhill), scale.size))
        for entry, along in enumerate(downhill):
            # For each axis, its (point, wave) values, or minus their first derivatives.
            *others, last = (
                -curve(x, nu=1) if axis == along else curve(x)
                for axis, (curve, x) in enumerate(zip(curves, points.T, strict=True))
            )
            # `khatri_rao` multiplies every wave of one axis by every wave of another, point by
            # point. The product with the last axis is the large one. The kernel `products` makes
            # it, applies the scales, and writes it to out[:, entry].
            leading = reduce(khatri_rao, map(np.transpose, others or [np.ones((n, 1))])).T
            products(np.ascontiguousarray(leading), last, scale, out, entry)
        return out[:, :, 1:]  # the first function is constant, and has no strength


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
    waves = idct(np.eye(term.size), norm="ortho", axis=0)  # (B-spline, wave): orthonormal cosines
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
        """The name of its one strength."""
        return ["intercept"]

    def heights(self, place: Place) -> Floats:
        """Minus the sum of the coordinates: a plane that falls equally along every axis."""
        return -place.points.sum(axis=1, keepdims=True)

    def forces(self, place: Place) -> Floats:
        """A force of 1 along every axis."""
        return np.ones((*place.points.shape, 1))


@dataclass(frozen=True, repr=False)
class Spring(Term):
    """A force in proportion to the position r, which the paper's model has with momentum.

    That model regresses r[i+1] on r[i] and r[i-1], and their coefficients gamma1 and gamma2 leave
    a force in proportion to (gamma1 + gamma2 - 1) r. The strength keeps that sign. So a positive
    one pushes away from the origin, and a spring that pulls back has a negative one.
    """

    def names(self, dims: int) -> list[str]:
        """Its one strength is named after the position, which it multiplies."""
        return ["r"]

    def heights(self, place: Place) -> Floats:
        """-|r|² / 2, so that the force is r."""
        return -0.5 * (place.points**2).sum(axis=1, keepdims=True)

    def forces(self, place: Place) -> Floats:
        """The position itself, as (point, axis, 1)."""
        return place.points[:, :, None]
