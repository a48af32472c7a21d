"""Curves: the shape of a stroke between two virtual target points.

At the share u of its length a stroke heads along theta_s + turn u + bend h(u), where
turn = theta_e - theta_s. The curve is h: 0 for an arc or a line, and u^2 - u for a clothoid.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicHermiteSpline, CubicSpline

from workbench._support.wording import listed
from workbench.ktt._types import Array

PIECES = 32
"""A curve is integrated by Simpson's rule on this many pieces."""


class Curve:
    """A family of curves from one virtual target point to the next.

    Args:
        name: what tables and plots call it.
        heading: an angle for each share u (0 to 1) of the length, which a stroke's `bend`
            multiplies. Its straight-line part is taken off: `theta_s` and `theta_e` give that.
        turns: whether `theta_e` may differ from `theta_s`.

    Example:
        >>> wave = wb.Curve("wave", lambda u: np.sin(2 * np.pi * u))
    """

    def __init__(
        self, name: str, heading: Callable[[float], ArrayLike], turns: bool = True
    ) -> None:
        u = np.linspace(0, 1, 8 * PIECES + 1)
        values = np.array([heading(share) for share in u], float)
        if values.shape != u.shape or not np.isfinite(values).all():
            raise ValueError(
                f"Curve {name!r}: the heading must give one finite angle for each u from 0 to 1."
            )
        nonlinear_part = values - np.interp(u, (0, 1), values[[0, -1]])
        largest = np.abs(nonlinear_part).max()
        self.name = name
        self.turns = turns
        self.bends = bool(largest > 1e-12 * np.abs(values).max())
        """Whether h is more than rounding errors, so that a stroke's `bend` has an effect."""
        self.reach = largest if self.bends else 1.0
        """The largest angle that a bend of 1 adds.

        The fits divide by it, so for a curve that does not bend it is 1 rather than 0.
        """
        self.shape = CubicSpline(u, nonlinear_part * self.bends)
        """The function h(u). It is 0 at both ends, and everywhere if the curve does not bend."""

    def __repr__(self) -> str:
        return f"Curve({self.name!r})"

    def chord(self, turn: Array, bend: Array) -> Array:
        """Where each stroke of length 1 ends, if it starts at 0 along the positive real axis."""
        knots, _ = self._knots(turn, bend)
        return knots[:, -1]

    def points(self, turn: Array, bend: Array, stroke: Array, u: Array) -> Array:
        """Where the strokes numbered `stroke` are at the shares `u`, in the complex plane.

        `turn` and `bend` have a value for each stroke. `stroke` indexes them, and is broadcast
        against `u`.
        """
        knots, tangents = self._knots(turn, bend)
        # One spline serves all strokes: stroke j lies from 2 j to 2 j + 1 on its axis.
        axis = np.add.outer(2 * np.arange(len(turn)), np.linspace(0, 1, PIECES + 1))
        return CubicHermiteSpline(axis.ravel(), knots.ravel(), tangents.ravel())(2 * stroke + u)

    def _knots(self, turn: Array, bend: Array) -> tuple[Array, Array]:
        """Each stroke's points and unit tangents where its pieces meet.

        Both are complex, as (stroke, knot). The points are the running integral of the tangent
        exp(i heading), by Simpson's rule, for a stroke of length 1.
        """
        u = np.linspace(0, 1, 2 * PIECES + 1)
        tangents = np.exp(1j * (np.outer(turn, u) + np.outer(bend, self.shape(u))))
        pieces = tangents[:, :-2:2] + 4 * tangents[:, 1::2] + tangents[:, 2::2]
        knots = np.cumulative_sum(pieces / (6 * PIECES), axis=1, include_initial=True)
        return knots, tangents[:, ::2]


CURVES = {
    "arc": Curve("arc", lambda u: 0),
    "clothoid": Curve("clothoid", lambda u: u * u - u),
    "line": Curve("line", lambda u: 0, turns=False),
}


def as_curve(curve: str | Curve) -> Curve:
    """A built-in curve by its name, or the user's own as it is."""
    if not isinstance(curve, Curve):
        name = str(curve).lower()
        if name not in CURVES:
            raise ValueError(
                f"There is no curve {curve!r}. Choose {listed(CURVES, 'or')}, "
                "or pass your own wb.Curve as curve=."
            )
        return CURVES[name]
    # A saved result holds only the curve's name, so a built-in name must mean the built-in h. The
    # splines' coefficients `c` are compared, and not the objects, so that a copy passes.
    if curve.name in CURVES and not np.array_equal(curve.shape.c, CURVES[curve.name].shape.c):
        raise ValueError(f"{curve.name!r} is a built-in curve. Give yours another name.")
    return curve
