"""What a sensor and its logger add to a movement: held positions, bridged gaps and noise."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from workbench.ktt._types import Array
from workbench.ktt.geometry import lengths
from workbench.ktt.recording.lobes import RunIndex
from workbench.ktt.recording.sampling import interpolate

CHI_SQUARE_MEDIANS = {1: 0.4549, 2: 1.3863}
FILTERS = np.array([1, -4, 6, -4, 1]), np.array([1, -3, 2, 2, -3, 1])
"""Both remove smooth movement. The second also removes a ripple that alternates with each sample,
which no stroke can follow."""
BRISK = 0.08
"""In samples. Brisk movement on a perfect clock seems to have this much error in its timing."""
INTERPOLATED = 1.5
"""Interpolation onto even steps hides a part of the clock's variance from the filters."""


class Noise(NamedTuple):
    """Variances, as if the errors were white."""

    sensor: float  # of a position on each axis
    grid: float  # the part of that which is rounding, and lasts while the pen creeps
    clock: float  # of a sample's time, in samples: an error along the path that grows with speed


def without_holds(path: Array, index: RunIndex) -> tuple[Array, int]:
    """The path with positions that the logger only repeated moved on, and the usual hold.

    A hold is the number of samples for which a position stays. Where three quarters of the way
    is covered in holds of one sample nothing changes, and longer holds remain as pauses.
    """
    steps, opens = lengths(index.steps(path)), np.zeros(len(path) + 1, bool)
    opens[index.offsets] = True
    first = np.flatnonzero((steps > 1e-5) | opens[:-1])
    last = np.append(first[1:], len(path)) - 1
    inner = ~opens[first] & ~opens[last + 1]
    if inner.sum() < 8:
        return path, 1
    jumps = steps[last[inner] + 1]
    covered = np.cumsum(
        np.bincount((last - first + 1)[inner], np.minimum(jumps, 10 * jumps.mean()))
    )
    hold = int(np.searchsorted(covered, 0.7501 * covered[-1]))
    if hold == 1:
        return path, 1
    inset = np.minimum(last - first, hold - 1) / 2
    known = np.column_stack([first + inset * ~opens[first], last - inset * ~opens[last + 1]])
    return interpolate(np.arange(len(path)), known.ravel(), np.repeat(path[first], 2, 0)), hold


def bridged(path: Array, index: RunIndex, hold: int) -> Array:
    """The samples that lie on an exactly even, straight stretch, as across a gap in the clock.

    They say nothing of the noise, and in a long pause they outnumber the others.
    """
    steps = index.steps(path)
    even = (lengths(index.steps(steps)) < 1e-5) & (lengths(steps) > 0)
    return np.asarray(ndimage.minimum_filter1d(even, 8 * hold + 1))


def measure_noise(path: Array, index: RunIndex, hold: int, gaps: Array, grid: float) -> Noise:
    """The noise, times the hold over which it persists.

    Across the path there is only the sensor's, and its median passes over the corners. What is
    left along the path is the clock's: jittered stamps, or a device's beat against its logger.
    """
    sensor, clock = _variances(path, index, hold, gaps, FILTERS[0])
    if hold * clock > BRISK**2:
        clock = min(clock, _variances(path, index, hold, gaps, FILTERS[1])[1])
    rounding = grid**2 / 12
    clock = INTERPOLATED * (hold * clock - BRISK**2)
    return Noise(max(hold * sensor, rounding), rounding, max(clock, 0.0))


def _variances(
    path: Array, index: RunIndex, hold: int, gaps: Array, weights: Array
) -> tuple[float, float]:
    """The sensor's variance and the clock's, from what a filter leaves of the path."""
    span, gain, sideways = hold * (len(weights) - 1), weights @ weights, path.shape[1] - 1
    at = np.flatnonzero(index.run[:-span] == index.run[span:])
    velocity = (path[at + span] - path[at]) / span
    moving = (lengths(velocity) > 1e-5 / span) & ~gaps[at + span // 2]
    if not moving.any():
        return 0.0, 0.0
    at, velocity, squares = at[moving], velocity[moving], lengths(velocity[moving]) ** 2
    rough = sum(weight * path[at + i * hold] for i, weight in enumerate(weights)) / np.sqrt(gain)
    along = np.einsum("ia,ia->i", rough, velocity) ** 2 / squares
    across = lengths(rough) ** 2 - along
    sensor = max(np.median(across), 0) / CHI_SQUARE_MEDIANS[sideways]
    if sensor < 1e-4 * np.median(along):  # movement on a line has no other noise to go by
        sensor = np.median(along) / CHI_SQUARE_MEDIANS[1]
    # A glitch is far faster than the movement, or seems to be off by more than a sample.
    sound = squares <= 9 * np.partition(squares, 9 * len(at) // 10)[9 * len(at) // 10]
    excess = np.clip(along - np.maximum(across / sideways, sensor), -squares, squares)
    return float(sensor), float(excess @ sound / (squares @ sound))
