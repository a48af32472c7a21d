"""The inner loops of simulation, compiled. `noise` and `schemes` call them.

In the shapes, d counts the axes and n the movers. The *variables* are the position, the velocity
and, if the random force has a memory, that force. Over a step each new variable is a weighted sum
of *sources*: the old variables, and then the *impulses*, which are independent normal numbers.
"""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel
from workbench.langevin import _exact_step as exact


@kernel
def fill_normal(rng: np.random.Generator, roots: Floats, out: Floats) -> None:
    """Fill (step, d, n) with normal vectors of covariance root root'; `roots` is (d, d, n)."""
    _, dims, n = out.shape
    draws = np.empty(n)
    for step in out:
        step[:] = 0.0
        for b in range(dims):
            for i in range(n):
                draws[i] = rng.standard_normal()
            for a in range(dims):
                for i in range(n):
                    step[a, i] += roots[a, b, i] * draws[i]


@kernel
def fill_weights(
    movers: Ints, dynamics: Floats, h: float, unseen: exact.Matrix, weights: Floats
) -> exact.Matrix:
    """Write some movers' weights for `linear_step`, from each one's mass, memory and friction.

    The impulses' weights are the first columns of the Cholesky factor of the state's covariance
    after the step, which was `unseen` before it. With fewer impulses than variables, a part of
    that covariance is left over. It is returned, for the last mover, as the next step's `unseen`.
    `dynamics` is (3, n), and h is the step in seconds.
    """
    order, sources, _ = weights.shape
    series = np.zeros((exact.ORDER + 1, exact.ENTRIES))
    scratch = np.zeros(exact.ENTRIES)
    left = unseen
    for i in movers:
        # The exact step of the equation without a spring (the 0.0), from its power series in h.
        # `transition` multiplies the old variables, and `noise` is the covariance that is added.
        rate = exact.fill_series(dynamics[0, i], dynamics[1, i], 0.0, dynamics[2, i], series)
        transition, _, noise = exact.solve_step(series, rate, h, scratch)
        left = exact.carried(transition, unseen, noise)  # transition unseen transition' + noise
        for k in range(order):
            for row in range(order):
                weights[row, k, i] = transition[row][k]
        # One step of Cholesky's method for each impulse: take column k over the root of its pivot,
        # and subtract its outer product from what is left. `plus(a, b, c)` is a + c b.
        for k in range(sources - order):
            column = left[k]
            pivot = column[k]
            for row in range(order):
                weights[row, order + k, i] = column[row] / np.sqrt(pivot)
            left = (
                exact.plus(left[0], column, -column[0] / pivot),
                exact.plus(left[1], column, -column[1] / pivot),
                exact.plus(left[2], column, -column[2] / pivot),
            )
    return left


@kernel(fastmath=True)
def linear_step(state: Floats, impulses: Floats, weights: Floats) -> None:
    """Replace each (d, n) variable by a weighted sum of the variables and the impulses.

    `weights` is (variable, source, n). A variable depends on no earlier one, so they can be
    replaced in turn; nor on a later impulse, as the root of their covariance is triangular.
    """
    order, _, n = weights.shape
    draws, dims, _ = impulses.shape
    for k in range(order):
        for a in range(dims):
            new = state[k, a]
            for i in range(n):
                new[i] = weights[k, k, i] * new[i] + weights[k, order, i] * impulses[0, a, i]
        for j in range(k + 1, order):
            add_weighted(state[k], weights[k, j], state[j])
        for j in range(1, min(k + 1, draws)):
            add_weighted(state[k], weights[k, order + j], impulses[j])


@kernel(fastmath=True)
def add_weighted(total: Floats, weights: Floats, values: Floats) -> None:
    """Add (d, n) values to a total, with a weight for each of the n."""
    dims, n = total.shape
    for a in range(dims):
        for i in range(n):
            total[a, i] += weights[i] * values[a, i]
