"""Loops along paths. Stretch ``k`` of any array here is ``offsets[k]:offsets[k + 1]``."""

import numba
import numpy as np

from workbench._support.arrays import Bools, Floats, Ints

kernel = numba.njit(cache=True, nogil=True, error_model="numpy")


@numba.njit(inline="always")
def _distance(position: Floats, i: int, j: int) -> float:
    total = 0.0
    for axis in range(position.shape[1]):
        total += (position[i, axis] - position[j, axis]) ** 2
    return np.sqrt(total)


@kernel
def bracket(
    time: Floats, offsets: Ints, grid: Floats, grid_offsets: Ints, snap: float
) -> tuple[Ints, Floats]:
    """For each grid time, the sample at or before it and the share of the way to the next."""
    left, share = np.empty(len(grid), np.int64), np.zeros(len(grid))
    for k in range(len(offsets) - 1):
        i, last = offsets[k], offsets[k + 1] - 1
        for j in range(grid_offsets[k], grid_offsets[k + 1]):
            while i < last and time[i + 1] <= grid[j] + snap:
                i += 1
            left[j] = i
            if i < last and grid[j] > time[i] + snap:
                share[j] = (grid[j] - time[i]) / (time[i + 1] - time[i])
    return left, share


@kernel
def interpolate(values: Floats, left: Ints, share: Floats) -> Floats:
    """Rows of `values` at the places that `bracket` found."""
    result = np.empty((len(left), values.shape[1]))
    for j in range(len(left)):
        for axis in range(values.shape[1]):
            result[j, axis] = values[left[j], axis]
            if share[j] > 0:
                result[j, axis] += share[j] * (values[left[j] + 1, axis] - values[left[j], axis])
    return result


@kernel
def path_measures(position: Floats, steps: Floats, offsets: Ints) -> Floats:
    """Rows of observed length and time, length across gaps, chord and largest deviation from it.

    `steps` is NaN at a sample that follows a gap.
    """
    result = np.full((len(offsets) - 1, 5), np.nan)
    for k in range(len(offsets) - 1):
        first, last = offsets[k], offsets[k + 1] - 1
        if last <= first:
            continue
        length = observed = skipped = deviation = 0.0
        chord = _distance(position, first, last)
        for i in range(first + 1, last + 1):
            if np.isnan(steps[i]):
                skipped += _distance(position, i - 1, i)
            else:
                length += _distance(position, i - 1, i)
                observed += steps[i]
            along = across = 0.0
            for axis in range(position.shape[1]):
                towards = position[last, axis] - position[first, axis]
                along += (position[i, axis] - position[first, axis]) * towards
            share = along / chord**2 if chord > 0 else 0.0
            for axis in range(position.shape[1]):
                towards = position[last, axis] - position[first, axis]
                across += (position[i, axis] - position[first, axis] - share * towards) ** 2
            deviation = max(deviation, across)
        result[k, 0], result[k, 1], result[k, 2] = length, observed, skipped
        result[k, 3], result[k, 4] = chord, np.sqrt(deviation)
    return result


@kernel
def within(points: Floats, centre: Floats, radius: float) -> Bools:
    """Which points are within the radius, on the axes that the centre has."""
    inside = np.empty(len(points), np.bool_)
    for i in range(len(points)):
        total = 0.0
        for axis in range(len(centre)):
            total += (points[i, axis] - centre[axis]) ** 2
        inside[i] = total <= radius * radius
    return inside


@kernel
def stays(inside: Bools, time: Floats, steps: Floats) -> tuple[float, float, float]:
    """Dwell, visits and first arrival, from (feature, sample) flags.

    A step that enters or leaves counts half. A gap adds no time, and does not end a visit.
    """
    dwell, visits, arrival, before = 0.0, 0.0, np.nan, 0
    for i in range(len(time)):
        now = 0
        for feature in range(len(inside)):
            if inside[feature, i]:
                now = 1
                visits += i == 0 or not inside[feature, i - 1]
        if now and np.isnan(arrival):
            arrival = time[i]
        if now + before and not np.isnan(steps[i]):
            dwell += steps[i] * (now + before) / 2
        before = now
    return dwell, visits, arrival
