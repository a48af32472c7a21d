"""The inner loops of the terms."""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel

BATCH = 256  # points whose powers stay in the fastest cache


@kernel(fastmath=True)
def add_monomials(
    axes: Floats, centre: Floats, monomials: Ints, weights: Floats, rows: Ints, sums: Floats
) -> None:
    """Add weighted monomials of (d, n) points, given as powers of x, y and z, to rows of sums."""
    powers = np.ones((3, (monomials.max() if monomials.size else 0) + 1, BATCH))
    for start in range(0, axes.shape[1], BATCH):
        for a in range(len(axes)):
            axis, origin = axes[a, start : start + BATCH], centre[a]
            for p in range(1, powers.shape[1]):
                new, lower = powers[a, p], powers[a, p - 1]
                for i in range(len(axis)):
                    new[i] = lower[i] * (axis[i] - origin)
        for m, own in enumerate(monomials):
            x, y, z = powers[0, own[0]], powers[1, own[1]], powers[2, own[2]]
            total, weight = sums[rows[m], start : start + BATCH], weights[m]
            for i in range(len(total) if weight else 0):
                total[i] += weight * x[i] * y[i] * z[i]


@kernel
def add_forces(total: Floats, point: Ints, offset: Floats, factor: Floats) -> None:
    """Add each pair's (d,) offset times its (k,) factors to its point's column of (k, d, n)."""
    for k in range(len(total)):
        for axis in range(total.shape[1]):
            for pair in range(len(point)):
                total[k, axis, point[pair]] += offset[axis, pair] * factor[pair, k]


@kernel(fastmath={"contract", "reassoc"})
def interpolate(
    points: Floats, rows: Ints, low: Floats, spacing: float, coefficients: Floats, out: Floats
) -> Ints:
    """A cubic B-spline with (x, y, z, d k) coefficients, into (n, d, k); unused axes come first.

    Returns those of the rows that it covers.
    """
    dims, covered = len(low), np.ones(len(rows), np.bool_)
    weights, first = np.ones((3, 4)), np.zeros(3, np.int64)
    for j, i in enumerate(rows):
        for a in range(3 - dims, 3):
            at = (points[i, a + dims - 3] - low[a + dims - 3]) / spacing
            if not 1 <= at < coefficients.shape[a] - 2:
                covered[j], at = False, 1.0
            first[a], t, s = int(at) - 1, at - int(at), 1 - at + int(at)
            weights[a, 0], weights[a, 1] = s**3 / 6, 2 / 3 - t * t * (1 - t / 2)
            weights[a, 3], weights[a, 2] = t**3 / 6, 2 / 3 - s * s * (1 - s / 2)
        for column in range(coefficients.shape[3]):
            total = 0.0
            for a in range(4 if dims > 2 else 1):
                for b in range(4 if dims > 1 else 1):
                    for c in range(4):
                        value = coefficients[first[0] + a, first[1] + b, first[2] + c, column]
                        total += weights[0, a] * weights[1, b] * weights[2, c] * value
            out[i, column // out.shape[2], column % out.shape[2]] = total
    return rows[covered]


@kernel(fastmath=True)
def products(a: Floats, b: Floats, scale: Floats, out: Floats, column: int) -> None:
    """Each row's outer product of a and b, times `scale`, into a column of (n, column, a b)."""
    for i in range(len(a)):
        row, right = out[i, column], b[i]
        for j in range(a.shape[1]):
            for k in range(len(right)):
                at = np.uint64(j * len(right) + k)
                row[at] = a[i, j] * right[k] * scale[at]
