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


@kernel
def _burg(forward: Floats, offsets: Ints, pacf: Floats) -> None:
    """The correlation of the forward and backward prediction errors, lag by lag."""
    backward, total = forward.copy(), _dot(forward, forward)
    for lag in range(1, len(pacf) + 1):
        cross = power = 0.0
        for k in range(len(offsets) - 1):
            start, stop = offsets[k], offsets[k + 1]
            f, b = forward[start + lag : stop], backward[start : max(stop - lag, start)]
            cross += _dot(f, b)
            power += _dot(f, f) + _dot(b, b)
        if power <= EXHAUSTED * total:
            return
        pacf[lag - 1] = reflection = 2 * cross / power
        for k in range(len(offsets) - 1):
            f, b = forward[offsets[k] + lag : offsets[k + 1]], backward[offsets[k] :]
            for i in range(len(f)):
                f[i], b[i] = f[i] - reflection * b[i], b[i] - reflection * f[i]


@kernel
def _yule_walker(series: Floats, offsets: Ints, pacf: Floats) -> None:
    """The Durbin-Levinson recursion on the autocovariances."""
    covariance = np.zeros(len(pacf) + 1)
    for k in range(len(offsets) - 1):
        own = series[offsets[k] : offsets[k + 1]]
        for lag in range(min(len(covariance), len(own))):
            covariance[lag] += _dot(own[lag:], own)
    phi, variance = np.zeros(len(covariance)), covariance[0]
    for lag in range(1, len(covariance)):
        if variance <= EXHAUSTED * covariance[0]:
            return
        unexplained, before = covariance[lag], phi.copy()
        for j in range(1, lag):
            unexplained -= before[j] * covariance[lag - j]
        pacf[lag - 1] = phi[lag] = unexplained / variance
        for j in range(1, lag):
            phi[j] -= phi[lag] * before[lag - j]
        variance *= 1 - phi[lag] ** 2


@kernel
def estimate(values: Floats, offsets: Ints, firsts: Ints, burg: bool, pacf: Floats) -> None:
    """Fill ``pacf[trial, axis]``; a trial's stretches are ``firsts[trial]:firsts[trial + 1]``."""
    for trial in range(len(firsts) - 1):
        own = offsets[firsts[trial] : firsts[trial + 1] + 1]
        start, stop, own = own[0], own[-1], own - own[0]
        for axis in range(values.shape[1] if stop > start else 0):
            series = values[start:stop, axis] - values[start, axis]  # exactly 0 if it never moves
            series -= series.mean()
            if burg:
                _burg(series, own, pacf[trial, axis])
            else:
                _yule_walker(series, own, pacf[trial, axis])
