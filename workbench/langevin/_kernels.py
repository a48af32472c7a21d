"""The inner loops of fitting and simulating."""

import numba
import numpy as np

from workbench._support.arrays import Floats, Ints

BATCH = 256  # points whose monomials stay in the fastest cache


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


@numba.njit(cache=True, nogil=True, fastmath=True)
def polynomials(axes: Floats, centre: Floats, recipe: Ints, weights: Floats) -> Floats:
    """Weighted sums of monomials of (d, n) points, with a row for each column of `weights`.

    The first monomial is 1; a row of `recipe` makes each next one: an earlier one times an axis.
    """
    n = axes.shape[1]
    sums, monomials = np.zeros((weights.shape[1], n)), np.ones((len(weights), BATCH))
    for start in range(0, n, BATCH):
        stop = min(start + BATCH, n)
        for m in range(len(weights)):
            new = monomials[m]
            if m:
                earlier, a = monomials[recipe[m - 1, 0]], recipe[m - 1, 1]
                axis, origin = axes[a, start:stop], centre[a]
                for i in range(len(axis)):
                    new[i] = earlier[i] * (axis[i] - origin)
            for k in range(len(sums)):
                total, weight = sums[k, start:stop], weights[m, k]
                if weight != 0.0:
                    for i in range(len(total)):
                        total[i] += weight * new[i]
    return sums


@numba.njit(cache=True, nogil=True)
def fill_normal(rng: np.random.Generator, root: Floats, out: Floats) -> None:
    """Fill (step, d, n) with normal vectors of covariance root root'."""
    draws = np.empty(out.shape[2])
    for step in out:
        step[:] = 0.0
        for b in range(len(step)):
            for i in range(len(draws)):
                draws[i] = rng.standard_normal()
            for a in range(len(step)):
                own, weight = step[a], root[a, b]
                for i in range(len(draws)):
                    own[i] += weight * draws[i]


@numba.njit(cache=True, nogil=True, fastmath=True)
def glide(r: Floats, v: Floats, force: Floats, kick: Floats, gains: Floats, h: float) -> None:
    """BAOAB's push, half move, friction with noise, and half move, on (d, n) arrays in place.

    `gains` has rows for the push per force, the velocity kept, and the velocity per kick.
    """
    push, kept, gain = gains[0], gains[1], gains[2]
    for a in range(len(r)):
        for i in range(r.shape[1]):
            before = v[a, i] + push[i] * force[a, i]
            v[a, i] = kept[i] * before + gain[i] * kick[a, i]
            r[a, i] += h / 2 * (before + v[a, i])


@numba.njit(cache=True, nogil=True)
def store(recent: Floats, paths: Floats, first: int) -> None:
    """Copy (sample, d, n) positions into (n, sample, d) paths, from the sample `first` on."""
    for i in range(len(paths)):
        for a in range(paths.shape[2]):
            for sample in range(len(recent)):
                paths[i, first + sample, a] = recent[sample, a, i]
