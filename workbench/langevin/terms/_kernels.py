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
    powers = np.ones((3, (monomials.max() if monomials.size else 0) + 1, BATCH))
    for start in range(0, axes.shape[1], BATCH):
        for a in range(len(axes)):
            axis = axes[a, start : start + BATCH]
            origin = centre[a]
            for p in range(1, powers.shape[1]):
                new = powers[a, p]
                lower = powers[a, p - 1]
                for i in range(len(axis)):
                    new[i] = lower[i] * (axis[i] - origin)
        for m, monomial in enumerate(monomials):
            x = powers[0, monomial[0]]
            y = powers[1, monomial[1]]
            z = powers[2, monomial[2]]
            total = sums[rows[m], start : start + BATCH]
            weight = weights[m]
            for i in range(len(total) if weight else 0):
                total[i] += weight * x[i] * y[i] * z[i]


@kernel
def add_forces(total: Floats, point: Ints, offset: Floats, factor: Floats) -> None:
    """Add the forces of (point, feature) pairs to a (strength, d, n) `total`.

    A pair's force is its `offset` from the feature, (d, pair), times its `factor`, (pair,
    strength). `point` says which of the n points each pair has.
    """
    for k in range(len(total)):
        for axis in range(total.shape[1]):
            for pair in range(len(point)):
                total[k, axis, point[pair]] += offset[axis, pair] * factor[pair, k]


@kernel(fastmath=True)
def products(a: Floats, b: Floats, scale: Floats, out: Floats, column: int) -> None:
    """Write each point's outer product of (n, j) a and (n, k) b into ``out[:, column]``.

    The product is flattened to j k numbers, each of which is multiplied by its `scale`.
    """
    for i in range(len(a)):
        row = out[i, column]
        right = b[i]
        for j in range(a.shape[1]):
            for k in range(len(right)):
                at = np.uint64(j * len(right) + k)  # unsigned, so that the loop is vectorised
                row[at] = a[i, j] * right[k] * scale[at]
