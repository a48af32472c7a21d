"""Partial autocorrelations of series that come in stretches.

Each estimator takes one centred series and its stretches' offsets, and fills `pacf` up to the
last lag that the series determines. No product spans two stretches.
"""

import numpy as np

from workbench._support.arrays import Floats, Ints
from workbench._support.compiled import kernel

EXHAUSTED = 1e-24  # with less than this share of the variance left, the rest is rounding error


@kernel(fastmath={"reassoc", "contract"})
def _dot(a: Floats, b: Floats) -> float:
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
def _burg(forward: Floats, offsets: Ints, pacf: Floats) -> None:
    """The correlation of the forward and backward prediction errors, lag by lag."""
    stretches = offsets.size - 1
    backward = forward.copy()
    total = _dot(forward, forward)
    for lag in range(1, len(pacf) + 1):
        cross = power = 0.0
        for k in range(stretches):
            later = forward[offsets[k] + lag : offsets[k + 1]]
            earlier = backward[offsets[k] : offsets[k] + later.size]
            cross += _dot(later, earlier)
            power += _dot(later, later) + _dot(earlier, earlier)
        if power <= EXHAUSTED * total:
            return
        pacf[lag - 1] = reflection = 2 * cross / power
        for k in range(stretches):
            _reflect(forward[offsets[k] + lag : offsets[k + 1]], backward[offsets[k] :], reflection)


@kernel
def _yule_walker(series: Floats, offsets: Ints, pacf: Floats) -> None:
    """Schur's recursion: Burg's, on the errors' covariances with the series at each lag."""
    forward = np.zeros(len(pacf) + 1)
    for k in range(offsets.size - 1):
        stretch = series[offsets[k] : offsets[k + 1]]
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
    """Fill ``pacf[trial, axis]``; a trial's stretches are ``firsts[trial]:firsts[trial + 1]``."""
    for trial, of_trial in enumerate(pacf):
        bounds = offsets[firsts[trial] : firsts[trial + 1] + 1]
        start = bounds[0]
        if bounds.size == 1:
            continue
        for axis, of_axis in enumerate(of_trial):
            series = values[start : bounds[-1], axis] - values[start, axis]  # 0 if it never moves
            series -= series.mean()
            if burg:
                _burg(series, bounds - start, of_axis)
            else:
                _yule_walker(series, bounds - start, of_axis)
