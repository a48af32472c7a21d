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
def linear_step(state: Floats, impulses: Floats, gains: Floats) -> None:
    """Replace each (d, n) variable by a weighted sum of itself, later ones and the first impulses.

    `gains` is (variable, source, n), where the sources are three variables and then the impulses.
    """
    for k in range(len(gains)):
        for a in range(state.shape[1]):
            new, kept, first, weight = state[k, a], gains[k, k], impulses[0, a], gains[k, 3]
            for i in range(len(new)):
                new[i] = kept[i] * new[i] + weight[i] * first[i]
        for j in range(k + 1, len(gains)):
            add_weighted(state[k], gains[k, j], state[j])
        for j in range(1, min(k + 1, len(impulses))):
            add_weighted(state[k], gains[k, 3 + j], impulses[j])


@kernel(fastmath=True)
def add_weighted(total: Floats, weights: Floats, values: Floats) -> None:
    """Add (d, n) values to a total, with a weight for each of the n."""
    for a in range(len(total)):
        for i in range(len(weights)):
            total[a, i] += weights[i] * values[a, i]
