"""How much of a path's roughness is the sensor's noise, and how much the clock's.

A high difference of the positions removes smooth movement and leaves the errors. A sensor errs
in every direction. A sample that was taken at another time than its stamp says errs only along
the path, and in proportion to the speed. So the two can be told apart.

`preparation` calls this with a trial's runs end to end, as (sample, axis), in units of their mean
step. A device's *period* is the number of samples for which it keeps each position. `index.run`
says which run each sample is in, and `index.steps` takes differences within runs. `tracks` are the
same runs as objects. Each has the device's `period`, the `grid` that its positions were rounded to
(or 0), and the `jitter`: the variance of its time stamps about a regular clock.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from workbench.ktt._types import Array
from workbench.ktt.geometry import lengths
from workbench.ktt.recording.lobes import RunIndex
from workbench.ktt.recording.sampling import Tracks

CHI_SQUARE_MEDIANS = {1: 0.4549, 2: 1.3863}
"""By the degrees of freedom: the median squared length of a standard normal vector."""
FOURTH_DIFFERENCE = np.array([1, -4, 6, -4, 1])
WITHOUT_RIPPLE = np.convolve(FOURTH_DIFFERENCE, [1, 1])
"""Also removes a ripple that alternates with each sample, which no stroke can follow."""
BRISK = 0.08**2
"""In squared samples. Signatures on a perfect clock seem to have up to this variance of timing."""
INTERPOLATED = 1.5
"""Interpolation at a random place between two samples leaves 1 / 1.5 of their variance.

At the share u it leaves u^2 + (1 - u)^2, whose mean over u from 0 to 1 is 2 / 3.
"""
NOTHING = 1e-5
"""In mean steps. Positions were rounded to a tenth of this, so anything less is no movement."""


class Noise(NamedTuple):
    """Variances, as if the errors were white."""

    sensor: float  # of a position on each axis
    grid: float  # the part of that which is rounding, and lasts while the pen creeps
    clock: float  # of a sample's time, in squared samples


def bridged(path: Array, index: RunIndex, period: int) -> Array:
    """The samples that lie on an exactly even, straight stretch, as across a gap in the clock.

    They say nothing of the noise, and in a long pause they outnumber the others.

    A sample counts if the second differences vanish for four of the device's periods to either
    side.
    """
    steps = index.steps(path)
    even = (lengths(index.steps(steps)) < NOTHING) & steps.any(axis=1)
    return ndimage.minimum_filter1d(even, 8 * period + 1)


def measure_noise(path: Array, index: RunIndex, gaps: Array, tracks: Tracks, unit: float) -> Noise:
    """The noise of the tracks' joint `path`, whose `unit` is their mean step.

    `gaps` flags the `bridged` samples, which are left out. An error that lasts for a period of p
    samples averages out p times more slowly than white noise, so it counts as p times its variance.
    """
    device = tracks[0]  # all runs of a trial have the same period and grid
    sensor, clock = _variances(path, index, device.period, gaps, FOURTH_DIFFERENCE)
    if clock > BRISK:
        _, clock_without_ripple = _variances(path, index, device.period, gaps, WITHOUT_RIPPLE)
        clock = min(clock, clock_without_ripple)
    # What brisk movement alone would show is taken off.
    clock = INTERPOLATED * (clock - BRISK)
    # Uneven stamps can be true. They count as errors only where the path is rough along itself.
    jitter = np.average([track.jitter for track in tracks], weights=index.counts)
    clock = max(clock, jitter) if clock > 0 else 0.0
    # An error that is uniform over one unit of the grid has a twelfth of its square as variance.
    rounding = round(device.grid / unit, 6) ** 2 / 12
    return Noise(max(sensor, rounding), rounding, clock)


def _variances(
    path: Array, index: RunIndex, period: int, gaps: Array, weights: Array
) -> tuple[float, float]:
    """The sensor's variance and the clock's, from what a filter leaves of the path.

    `weights` are the filter's, a difference over samples that lie `period` apart, and `gaps` marks
    the samples to leave out. The sensor's variance comes from the part across the velocity. An
    error dt in time moves a sample by the speed times dt, so the clock's is the excess along the
    velocity over the squared speed.
    """
    # The filter covers the samples from `first` to `first + span`, which must lie in one run.
    span = period * (len(weights) - 1)
    first = np.flatnonzero(index.run[:-span] == index.run[span:])
    velocity = (path[first + span] - path[first]) / span
    moving = (lengths(velocity) > NOTHING / span) & ~gaps[first + span // 2]
    if not moving.any():
        return 0.0, 0.0
    first = first[moving]
    velocity = velocity[moving]
    squared_speed = np.vecdot(velocity, velocity)
    filtered = sum(weight * path[first + k * period] for k, weight in enumerate(weights))
    # White noise now keeps its variance, times the `period` for which each error lasts.
    filtered *= np.sqrt(period / (weights @ weights))
    # The filtered vector's squared length, split into its parts along and across the velocity.
    along = np.vecdot(filtered, velocity) ** 2 / squared_speed
    across = np.vecdot(filtered, filtered) - along

    # Under Gaussian noise, `across` is the sensor's variance times a chi-square variable. Its
    # median is used because the path's corners give a few very large values.
    axes_across = path.shape[1] - 1
    sensor = max(np.median(across), 0) / CHI_SQUARE_MEDIANS[axes_across]
    median_along = np.median(along)
    if sensor < 1e-4 * median_along:  # movement on a line has no other noise to go by
        sensor = median_along / CHI_SQUARE_MEDIANS[1]

    # No stamp is off by more than a sample, so that one bad step cannot decide the sum.
    limit = period * squared_speed
    excess = np.clip(along - np.maximum(across / axes_across, sensor), -limit, limit)
    return sensor, excess.sum() / squared_speed.sum()
