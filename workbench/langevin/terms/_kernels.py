"""The inner loops of the terms, compiled. In the shapes, n counts the points and d the axes.

`Polynomial` calls `add_monomials`, every `FeatureTerm` `add_forces`, and `Spline` `products`.
"""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel

BATCH = 256  # points whose powers stay in the fastest cache


@kernel(fastmath=True)
def add_monomials(
    axes: Floats, centre: Floats, monomials: Ints, weights: Floats, rows: Ints, sums: Floats
) -> None:
    """Add monomials in the (d, n) points' distances from `centre` to (row, n) `sums`.

    Monomial m has the powers ``monomials[m]`` of x, y and z. It is multiplied by ``weights[m]``,
    and added to row ``rows[m]``.
    """
    dims, n = axes.shape
    n_powers = (monomials.max() if monomials.size else 0) + 1
    powers = np.ones((3, n_powers, BATCH))
    for start in range(0, n, BATCH):
        stop = start + BATCH
        for a in range(dims):
            axis = axes[a, start:stop]
            origin = centre[a]
            for p in range(1, n_powers):
                new = powers[a, p]
                lower = powers[a, p - 1]
                for i in range(len(axis)):
                    new[i] = lower[i] * (axis[i] - origin)
        for m, monomial in enumerate(monomials):
            x = powers[0, monomial[0]]
            y = powers[1, monomial[1]]
            z = powers[2, monomial[2]]
            total = sums[rows[m], start:stop]
            weight = weights[m]
            for i in range(len(total) if weight else 0):
                total[i] += weight * x[i] * y[i] * z[i]


@kernel
def add_forces(total: Floats, point: Ints, offset: Floats, factor: Floats) -> None:
    """Add the forces of (point, feature) pairs to a (strength, d, n) `total`.

    A pair's force is its `offset` from the feature, (d, pair), times its `factor`, (pair,
    strength). `point` says which of the n points each pair has.
    """
    strengths, dims, _ = total.shape
    for k in range(strengths):
        for axis in range(dims):
            for pair in range(point.size):
                total[k, axis, point[pair]] += offset[axis, pair] * factor[pair, k]


@kernel(fastmath=True)
def products(a: Floats, b: Floats, scale: Floats, out: Floats, column: int) -> None:
    """Write each point's outer product of (n, j) a and (n, k) b into ``out[:, column]``.

    The product is flattened to j k numbers, each of which is multiplied by its `scale`.
    """
    n, left_size = a.shape
    _, right_size = b.shape
    for i in range(n):
        row = out[i, column]
        right = b[i]
        for j in range(left_size):
            for k in range(right_size):
                at = np.uint64(j * right_size + k)  # unsigned, so that the loop is vectorised
                row[at] = a[i, j] * right[k] * scale[at]
