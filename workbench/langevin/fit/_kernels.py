"""The inner loops of fitting."""

import numba
import numpy as np

from workbench._support.arrays import Floats, Ints


@numba.njit(cache=True, nogil=True, fastmath=True)
def forward_substitute(
    rows: Floats, age: Ints, openings: Floats, factor: Floats, out: Floats
) -> None:
    """Solve L z = rows within each stretch. `out` starts with the two rows of z before these.

    Row a of `factor` has 1 / L[a, a], L[a, a - 1], L[a, a - 2], and the share of the opening step
    to take off each axis's last column. Its last row serves from then on.
    """
    width, early = rows.shape[1] // openings.shape[1], 0
    for i in range(len(rows)):
        a = min(age[i], len(factor) - 1)
        scale, one, two = factor[a, 0], factor[a, 1], factor[a, 2]
        row, new, last, earlier = rows[i], out[i + 2], out[i + 1], out[i]
        for j in range(len(row)):
            new[j] = (row[j] - one * last[j] - two * earlier[j]) * scale
        if a < 2:
            for axis in range(openings.shape[1]):
                new[(axis + 1) * width - 1] -= factor[a, 3] * openings[early, axis] * scale
            early += 1


@numba.njit(cache=True, nogil=True)
def add_products(
    rows: Floats, bounds: Ints, level: Ints, cell: Ints, random: Ints, levels: Floats, cells: Floats
) -> None:
    """Add the sums of products of each segment of (n, d, p) rows to its level's and its cell's."""
    n, d, p = rows.shape
    flat = rows.reshape(n, d * p)
    by_level = levels.reshape(len(levels), d * p, d * p)
    by_cell = cells.reshape(len(cells), d * len(random), d * p)
    for k in range(len(level)):
        segment = flat[bounds[k] : bounds[k + 1]]
        sums = np.dot(segment.T, segment)
        for i in range(d * p):
            for j in range(d * p):
                by_level[level[k], i, j] += sums[i, j]
        for i in range(d * len(random)):
            row = sums[i // len(random) * p + random[i % len(random)]]
            for j in range(d * p):
                by_cell[cell[k], i, j] += row[j]
