"""Compiled estimators of the partial autocorrelation, for series that come in stretches.

`pacf.stretch_pacf` calls `estimate`. Each estimator takes one centred series, in which stretch k is
``series[starts[k]:ends[k]]``. It fills `pacf`, from lag 1 up to the last lag that the series
determines. No product spans two stretches.

Both are lattice recursions. At each lag, a *forward* error is a sample less its prediction from the
samples before it, and a *backward* error the same from those after it. The partial autocorrelation,
or *reflection* coefficient, is the correlation between the two.
"""

# Numba's zip takes no `strict`.
# ruff: noqa: B905

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel

EXHAUSTED = 1e-24  # with less than this share of the variance left, the rest is rounding error


@kernel(fastmath={"reassoc", "contract"})
def _dot(a: Floats, b: Floats) -> float:
    """The sum of products over the length of `a`; `b` may be longer."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel(inline="always")
def _reflect(forward: Floats, backward: Floats, reflection: float) -> None:
    """One stage of the lattice: take from each error what the other predicts of it."""
    for i in range(len(forward)):
        error = forward[i]
        forward[i] -= reflection * backward[i]
        backward[i] -= reflection * error


@kernel
def _burg(forward: Floats, starts: Ints, ends: Ints, pacf: Floats) -> None:
    """Burg's estimator. `forward` comes as the series, and is overwritten with its errors.

    At each lag, sample t's forward error f is paired with sample t - lag's backward error b. Both
    are what the samples between them leave unexplained. The estimate is 2 Σfb / Σ(f² + b²).
    """
    backward = forward.copy()
    total = _dot(forward, forward)
    for index in range(pacf.size):
        lag = index + 1
        cross = power = 0.0
        for start, end in zip(starts, ends):
            later = forward[start + lag : end]
            earlier = backward[start : start + later.size]
            cross += _dot(later, earlier)
            power += _dot(later, later) + _dot(earlier, earlier)
        if power <= EXHAUSTED * total:
            return
        pacf[index] = reflection = 2 * cross / power
        for start, end in zip(starts, ends):
            _reflect(forward[start + lag : end], backward[start:], reflection)


@kernel
def _yule_walker(series: Floats, starts: Ints, ends: Ints, pacf: Floats) -> None:
    """Yule and Walker's estimator, by Schur's recursion.

    That is the same lattice, run on the errors' covariances with the series at each lag. They start
    as the series' autocovariances. At each lag, ``forward[lag]`` is the covariance of the two
    errors, and ``backward[0]`` the variance of either, so the estimate is their ratio.
    """
    forward = np.zeros(pacf.size + 1)
    for start, end in zip(starts, ends):
        stretch = series[start:end]
        for lag in range(min(forward.size, stretch.size)):
            forward[lag] += _dot(stretch[lag:], stretch)
    backward = forward.copy()
    total = forward[0]
    for lag in range(1, forward.size):
        variance = backward[0]
        if variance <= EXHAUSTED * total:
            return
        pacf[lag - 1] = reflection = forward[lag] / variance
        _reflect(forward[lag:], backward, reflection)


@kernel
def estimate(values: Floats, offsets: Ints, firsts: Ints, burg: bool, pacf: Floats) -> None:
    """Fill the (trial, axis, lag) `pacf` from (sample, axis) values.

    Stretch k is the samples ``offsets[k]:offsets[k + 1]``, and trial t has the stretches
    ``firsts[t]:firsts[t + 1]``.
    """
    for trial, of_trial in enumerate(pacf):
        bounds = offsets[firsts[trial] : firsts[trial + 1] + 1]
        if bounds.size == 1:  # the trial has no stretches
            continue
        first = bounds[0]
        starts = bounds[:-1] - first
        ends = bounds[1:] - first
        for of_axis, recorded in zip(of_trial, values[first : bounds[-1]].T):
            series = recorded - recorded[0]  # exactly 0 if it never moves
            series -= series.mean()
            if burg:
                _burg(series, starts, ends, of_axis)
            else:
                _yule_walker(series, starts, ends, of_axis)
