"""Speed profiles: the bell that says how much of a stroke is done at each time.

Every profile is a SciPy distribution. Its *law* is SciPy's arguments (shapes, loc, scale) on
the trial's clock; its *parameters* are the stroke table's columns for the same bell.

A bell's *centre* is its median. Its *width* is half the time between its 16% and 84% quantiles,
which for a Gaussian is the SD. The fits move these two, since they mean the same for every profile.

*Unit shapes* are the fitted shapes' places in their ranges, from 0 to 1, as (stroke, 2). A column
for which the profile has no shape is ignored. "Table 2" is the paper's table of moments.
"""

import re
from functools import cached_property
from itertools import product
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import special, stats

from workbench.ktt._types import Array, Columns, Law, Rows

ONSET_SHARE = 1e-3
"""Where a bell has no start of its own, t0 is the time when this share of the stroke is done."""
TIMING_SHARES = (0.158655, 0.5, 0.841345)
"""The quantiles that give a bell's centre and width: the normal CDF at -1, 0 and 1."""
MAX_SHAPES = 2

# A bell's moments are found by Gauss-Hermite quadrature, since SciPy's own take 0.1 s for each
# double-bounded bell. For a standard normal Z, the time ppf(Phi(Z)) has the bell's distribution. So
# a moment is a weighted mean over the bell's quantiles at the shares Phi(node), a column (20, 1).
_NODES, _WEIGHTS = special.roots_hermitenorm(20)
QUADRATURE_SHARES = special.ndtr(_NODES)[:, None]

# The table of CDFs that the refined fit reads. It reaches MAX_REACH widths to either side of the
# centre, and a tail is cut off where under TAIL of the stroke is left in it.
NODES_PER_WIDTH = 48
MAX_REACH = 24
LOOKUP_SHAPES = ((2, 2), (25, 2), (21, 13))  # its nodes along each shape, with 0, 1 or 2 fitted
TAIL = 5e-4
"""With these, the fit's path lies within about 0.1% of a stroke's length of the table's."""


class BellMoments(NamedTuple):
    """The arguments of `Profile.from_moments`, with a value for each stroke."""

    t0: Array
    mean: Array
    variance: Array
    end: Array
    unit_shapes: Array


class Profile:
    """A speed profile made from a SciPy distribution.

    Its strokes have the columns `t0`, the shapes, `loc` (counted from t0) and `scale`.

    Args:
        name: what tables and plots call it.
        distribution: a continuous SciPy distribution, without arguments.
        **shapes: for each of its shapes a fixed number, or a range in which the density is a
            bell. Up to two can have a range.

    Example:
        >>> weibull = wb.Profile("weibull", scipy.stats.weibull_min, c=(2, 6))
        >>> even = wb.Profile("even", scipy.stats.beta, a=4, b=4)
    """

    def __init__(self, name: str, distribution: Any, **shapes: tuple[float, float] | float) -> None:
        if not isinstance(distribution, stats.rv_continuous):
            raise ValueError(
                f"Profile {name!r} needs a continuous SciPy distribution without arguments, "
                "such as scipy.stats.weibull_min."
            )
        names = re.findall(r"\w+", distribution.shapes or "")
        self.name = name
        self.distribution = distribution
        self.free = [k for k, shape in enumerate(names) if not isinstance(shapes.get(shape), Real)]
        """The indices, in SciPy's order, of the shapes that have a range and so are fitted."""
        if set(shapes) != set(names) or len(self.free) > MAX_SHAPES:
            raise ValueError(
                f"Profile {name!r}: {distribution.name} has the shapes {names}. Give each a number "
                f"or, for up to {MAX_SHAPES} of them, a range as shape=(low, high)."
            )
        self.shapes: dict[str, Any] = {shape: shapes[shape] for shape in names}
        for shape, ends in self.shapes.items():
            if not isinstance(ends, Real) and (np.shape(ends) != (2,) or not ends[0] < ends[1]):
                raise ValueError(f"Profile {name!r}: give {shape} as (low, high), not {ends!r}.")
        extremes = self._shapes_at(_shape_grid(2, 2))  # the four corners of the ranges
        if not np.isfinite(self._centre_and_width(extremes)).all():
            raise ValueError(
                f"Profile {name!r}: {distribution.name} is not defined over all of {self.shapes}. "
                "Narrow the ranges."
            )
        self.starts = bool(np.isfinite(distribution.support(*extremes)[0]).all())
        """Whether the bell's support has a finite lower end at every shape.

        The Gaussian's never has, and the generalised extreme value's only while xi is over 0.
        """

    def __repr__(self) -> str:
        return f"Profile({self.name!r})"

    @property
    def parameters(self) -> tuple[str, ...]:
        """The columns of a stroke table that this profile reads, beside `t0`."""
        return (*self.shapes, "loc", "scale")

    def law(self, rows: Rows) -> Law:
        """SciPy's positional arguments for each row, on the trial's clock."""
        return self._law(*(np.asarray(rows[name], float) for name in ("t0", *self.parameters)))

    def columns(self, law: Law) -> Columns:
        """The inverse of `law`. t0 is where the bell starts, or else its `ONSET_SHARE` quantile."""
        distribution = self.distribution
        t0 = distribution.support(*law)[0] if self.starts else distribution.ppf(ONSET_SHARE, *law)
        return self._named(t0, self._values(t0, *law))

    def quantile(self, rows: Rows, shares: ArrayLike) -> Array:
        """The time at which each stroke has done each share, as (stroke, share)."""
        return self.distribution.ppf(np.reshape(shares, (-1, 1)), *self.law(rows)).T

    def moments(self, law: Law) -> tuple[Array, Array]:
        """Each bell's mean and variance."""
        times = self.distribution.ppf(QUADRATURE_SHARES, *law)
        mean = np.average(times, 0, _WEIGHTS)
        return mean, np.average((times - mean) ** 2, 0, _WEIGHTS)

    def from_moments(
        self, t0: Array, mean: Array, variance: Array, end: Array, unit_shapes: ArrayLike = 0.5
    ) -> Columns:
        """Bells with this mean after t0 and this variance (Table 2).

        What the two leave open is set by `end`, a bounded profile's te, or by `unit_shapes`.
        """
        unit_shapes = np.broadcast_to(unit_shapes, (len(t0), MAX_SHAPES))
        return self._named(t0, self._match(BellMoments(t0, mean, variance, end, unit_shapes)))

    def timing(self, rows: Rows) -> tuple[Array, Array, Array]:
        """Each bell's centre, its width and where its shapes lie in their ranges, from 0 to 1."""
        law = self.law(rows)
        unit_shapes = np.full((len(law[-1]), MAX_SHAPES), 0.5)
        for k, which in enumerate(self.free):
            low, high = ends = list(self.shapes.values())[which]
            # The inverse of `_shapes_at`. `np.positive` is the identity, for a linear scale.
            scale = np.log if low > 0 else np.positive
            unit_shapes[:, k] = np.interp(scale(law[which].clip(low, high)), scale(ends), (0, 1))
        return *self._centre_and_width(law), unit_shapes

    def from_timing(self, centre: Array, width: Array, unit_shapes: Array) -> Columns:
        """The inverse of `timing`."""
        shapes = self._shapes_at(unit_shapes)
        unit_centre, unit_width = self._centre_and_width(shapes)  # at loc 0 and scale 1
        scale = width / unit_width
        return self.columns((*shapes, centre - scale * unit_centre, scale))

    def retimed(self, rows: Rows, centre: ArrayLike, width: ArrayLike) -> Columns:
        """Bells of the same shapes, with these centres and widths."""
        *shapes, loc, scale = law = self.law(rows)
        old_centre, old_width = self._centre_and_width(law)
        wider = width / old_width
        return self.columns((*shapes, centre + (loc - old_centre) * wider, scale * wider))

    @cached_property
    def lookup(self) -> tuple[Array, Array]:
        """The table of CDFs that the refined fit interpolates, and the reach of their tails.

        The table is (first shape, second shape, z), where z is the time since the centre, in
        widths. Tails are faded out below `TAIL`, so that a stroke touches only the samples near it.

        A bell is interpolated between the four CDFs at the corners of its *cell* in the grid of
        shapes. The reach is (first shape's cell, second shape's cell, 2): the z at which the
        earliest of those four leaves 0, and the z at which the latest arrives at 1.
        """
        sizes = LOOKUP_SHAPES[len(self.free)]
        shapes = self._shapes_at(_shape_grid(*sizes))
        centre, width = self._centre_and_width(shapes)
        z = np.linspace(-MAX_REACH, MAX_REACH, 2 * MAX_REACH * NODES_PER_WIDTH + 1)
        done = self.distribution.cdf(centre + width * z[:, None], *shapes)
        # Each tail is cut at TAIL, or at what is left at the grid's end if that is more. So the CDF
        # runs from exactly 0 to exactly 1.
        done = _faded(done)  # (z, bell)
        left_backwards = 1 - done[::-1]  # the upper tail, mirrored into a lower one
        done = 1 - _faded(left_backwards)[::-1]
        done = np.resize(done.T, (*sizes, len(z)))  # a bell without shapes is repeated
        # For each CDF its last node at 0 and its first at 1, and for each cell the outermost.
        first = sliding_window_view(np.argmax(done > 0, axis=-1) - 1, (2, 2)).min(axis=(2, 3))
        last = sliding_window_view(np.argmax(done >= 1, axis=-1), (2, 2)).max(axis=(2, 3))
        return done, z[np.stack([first, last], axis=-1)]

    def __getstate__(self) -> dict[str, Any]:
        """Pickle without the large `lookup`, which is made again when it is needed."""
        return {key: value for key, value in vars(self).items() if key != "lookup"}

    def _named(self, t0: Array, values: Law) -> Columns:
        """The table's columns, from t0 and the values of the `parameters`."""
        return dict(zip(("t0", *self.parameters), (t0, *values), strict=True))

    def _shapes_at(self, unit_shapes: Array) -> Law:
        """SciPy's shapes at these places in their ranges; a positive range is on a log scale."""
        shapes = list(self.shapes.values())
        for share, which in zip(unit_shapes.T, self.free, strict=False):
            low, high = shapes[which]
            shapes[which] = low * (high / low) ** share if low > 0 else low + (high - low) * share
        return tuple(np.full(len(unit_shapes), shape, float) for shape in shapes)

    def _centre_and_width(self, law: Law) -> tuple[Array, Array]:
        """Each bell's centre and width. `law` may lack `loc` and `scale`."""
        early, centre, late = self.distribution.ppf(np.reshape(TIMING_SHARES, (-1, 1)), *law)
        return centre, (late - early) / 2

    # The built-in profiles replace these three, to use the paper's parameters.

    def _law(self, t0: Array, *values: Array) -> Law:
        """SciPy's arguments, from the values of the table's `parameters`."""
        *shapes, loc, scale = values
        return *shapes, t0 + loc, scale

    def _values(self, t0: Array, *law: Array) -> Law:
        """The inverse of `_law`."""
        *shapes, loc, scale = law
        return *shapes, loc - t0, scale

    def _match(self, wanted: BellMoments) -> Law:
        """The values of the `parameters` with the wanted moments, by shifting and scaling."""
        shapes = self._shapes_at(wanted.unit_shapes)
        unit_mean, unit_variance = self.moments(shapes)
        scale = np.sqrt(wanted.variance / unit_variance)
        return *shapes, wanted.mean - scale * unit_mean, scale


def _shape_grid(first: int, second: int) -> Array:
    """An even grid with so many of each unit shape, as (point, shape)."""
    return np.array(list(product(np.linspace(0, 1, first), np.linspace(0, 1, second))))


def _faded(done: Array) -> Array:
    """CDFs (node, bell) with their lower tails cut: 0 up to a cut, and unchanged from 4 times it.

    In between they are linear, and the slope of 4/3 joins those two parts.
    """
    cut = np.maximum(TAIL, done[0])
    return np.clip((done - cut) * 4 / 3, 0, done)
