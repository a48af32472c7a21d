"""The inner loops of the terms."""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel

BATCH = 256  # points whose monomials stay in the fastest cache


@kernel(fastmath=True)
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
