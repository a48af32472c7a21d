"""The inner loops of simulation."""

import numpy as np

from workbench._support.arrays import Floats
from workbench._support.compiled import kernel


@kernel
def fill_normal(rng: np.random.Generator, roots: Floats, out: Floats) -> None:
    """Fill (step, d, n) with normal vectors of covariance root root'; `roots` is (d, d, n)."""
    draws = np.empty(out.shape[2])
    for step in out:
        step[:] = 0.0
        for b in range(len(step)):
            for i in range(len(draws)):
                draws[i] = rng.standard_normal()
            for a in range(len(step)):
                own, weight = step[a], roots[a, b]
                for i in range(len(draws)):
                    own[i] += weight[i] * draws[i]


@kernel(fastmath=True)
def baoab_step(
    r: Floats, v: Floats, force: Floats, impulse: Floats, gains: Floats, h: float
) -> None:
    """BAOAB's push, half move, friction with noise, and half move, on (d, n) arrays in place.

    `gains` has rows for the push per force, the velocity kept, and the velocity per impulse.
    """
    push, kept, gain = gains[0], gains[1], gains[2]
    for a in range(len(r)):
        for i in range(r.shape[1]):
            before = v[a, i] + push[i] * force[a, i]
            v[a, i] = kept[i] * before + gain[i] * impulse[a, i]
            r[a, i] += h / 2 * (before + v[a, i])


@kernel
def store(recent: Floats, paths: Floats, first: int) -> None:
    """Copy (sample, d, n) positions into (n, sample, d) paths, from the sample `first` on."""
    for i in range(len(paths)):
        for a in range(paths.shape[2]):
            for sample in range(len(recent)):
                paths[i, first + sample, a] = recent[sample, a, i]
