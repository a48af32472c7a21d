"""How well a trial's displacements follow from its recent velocities.

This is the model of movement against which `rests` tests a fixed place. Each *displacement*, a
sample's position less the one before, is regressed by least squares on three exponentially weighted
means of the earlier velocities. The axes share the three coefficients. The long means average out
a tracker's noise, so that slow movement is predicted even where one displacement is mostly noise.
"""

from typing import NamedTuple

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel, subroutine

MEMORIES = (1, 4, 16)  # the number of samples over which each mean velocity is taken
REGRESSORS = len(MEMORIES)


class Autoregression(NamedTuple):
    """The fit to one trial."""

    displacements: Floats  # (sample, axis), as `_terms` scales them
    correlation: float  # of each displacement with the one before; NaN if all are 0
    squared_errors: Floats  # for each sample, summed over the axes
    dims: float  # the effective number of axes of the errors
    variance: float  # of the errors, on one such axis


@subroutine
def autoregression(time: Floats, position: Floats, age: Ints, step: float) -> Autoregression:
    """Fit one trial, whose samples are usually `step` seconds apart.

    `position` is (sample, axis), and `age` counts the samples before each in its unbroken stretch.
    Samples of age 0 and 1 have no prediction, and are given the mean squared error of the others.
    """
    terms = _terms(time, position, age, step)
    errors = terms[REGRESSORS]  # a view: the displacements now, and the residuals after the loop
    displacements = errors.copy()
    # With a memory of 1, the first row is the displacement before, which gives the correlation.
    correlation = _dot(displacements, terms[0]) / _dot(displacements, displacements)

    # Least squares by modified Gram-Schmidt: each regressor is projected out of all later terms,
    # which leaves the residuals in the last. A regressor that repeats others is 0 by its turn.
    for k in range(REGRESSORS):
        regressor = terms[k]
        size = _dot(regressor, regressor) + 1e-300
        for row in range(k + 1, REGRESSORS + 1):
            later = terms[row]
            slope = _dot(later, regressor) / size
            for i in range(later.size):
                later[i] -= slope * regressor[i]

    squared_errors, dims, variance = _spread(errors.reshape(-1, age.size), age)
    return Autoregression(
        displacements.reshape(-1, age.size).T, correlation, squared_errors, dims, variance
    )


@subroutine
def _terms(time: Floats, position: Floats, age: Ints, step: float) -> Floats:
    """A row for the displacements that each mean velocity predicts, and a last for the real ones.

    A row has all the samples of one axis, and then those of the next. It is 0 at ages 0 and 1. A
    displacement over more than the usual `step` is scaled down to that, so that gaps weigh no more.
    """
    n, axes = position.shape
    terms = np.zeros((REGRESSORS + 1, axes, n))
    for row, memory in enumerate(MEMORIES):
        kept = 1 - 1 / memory  # the share of its weight that each earlier step keeps at a new one
        for axis in range(axes):
            seconds = distance = 0.0  # sums over the earlier steps, of which older ones count less
            for i in range(1, n):
                elapsed = time[i] - time[i - 1]
                displacement = position[i, axis] - position[i - 1, axis]
                if age[i] > 1:
                    counted = min(elapsed, step)
                    terms[row, axis, i] = counted * distance / seconds
                    terms[REGRESSORS, axis, i] = counted * displacement / elapsed
                else:
                    seconds = distance = 0.0
                seconds = kept * seconds + elapsed
                distance = kept * distance + displacement
    return terms.reshape(-1, position.size)


@subroutine
def _spread(errors: Floats, age: Ints) -> tuple[Floats, float, float]:
    """Of (axis, sample) errors: their squared lengths, effective number of axes, and variance.

    For a covariance C that number is the participation ratio, trace(C)^2 / trace(C C). It is 1 for
    errors along any line, and 2 for errors that are alike all over a plane.
    """
    predicted = 0
    for samples_before in age:
        predicted += samples_before > 1
    trace = trace_of_square = 0.0
    squared_errors = np.zeros(age.size)
    axes = len(errors)
    for a in range(axes):
        for b in range(axes):
            covariance = _dot(errors[a], errors[b]) / predicted + 1e-100  # dims is 1 if all are 0
            trace += covariance * (a == b)
            trace_of_square += covariance**2
        for i in range(age.size):
            squared_errors[i] += errors[a, i] ** 2
    for i, samples_before in enumerate(age):
        if samples_before <= 1:
            squared_errors[i] = trace
    dims = trace**2 / trace_of_square
    return squared_errors, dims, trace / dims


@kernel(fastmath={"reassoc"})  # so that several products are summed at once
def _dot(first: Floats, second: Floats) -> float:
    """The sum of products of two vectors. `np.dot` takes longer to compile."""
    total = 0.0
    for i in range(first.size):
        total += first[i] * second[i]
    return total
