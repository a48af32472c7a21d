"""Loops along paths. Stretch ``k`` of any array here is ``offsets[k]:offsets[k + 1]``."""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel


@kernel(inline="always")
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


@kernel(inline="always")
def _too_fast(time: Floats, position: Floats, i: int, j: int, speed: float, step: float) -> bool:
    return _distance(position, i, j) > speed * max(abs(time[j] - time[i]), step)


@kernel
def jumps(
    time: Floats, position: Floats, offsets: Ints, usual: Floats, speed: float, longest: int
) -> tuple[Bools, Bools]:
    """The samples that stray, and those that stay although a jump leads to them.

    Jumps cut a trial into pieces. From the longest piece outwards, a piece strays if it has at
    most `longest` samples and cannot be reached from the last piece that stayed.
    """
    stray, leap = np.zeros(len(time), np.bool_), np.zeros(len(time), np.bool_)
    cuts = np.empty(len(time) + 1, np.int64)
    for k in range(len(offsets) - 1):
        cuts[0], n, anchor = offsets[k], 0, 0
        for i in range(offsets[k] + 1, offsets[k + 1] + 1):
            if i == offsets[k + 1] or _too_fast(time, position, i - 1, i, speed, usual[k]):
                cuts[n + 1] = i
                if i - cuts[n] > cuts[anchor + 1] - cuts[anchor]:
                    anchor = n
                n += 1
        for way in (-1, 1):
            kept = cuts[anchor + 1] - 1 if way > 0 else cuts[anchor]
            for piece in range(anchor + way, n if way > 0 else -1, way):
                first, last = cuts[piece], cuts[piece + 1] - 1
                near, far = (first, last) if way > 0 else (last, first)
                jumped = _too_fast(time, position, kept, near, speed, usual[k])
                if jumped and last - first < longest:
                    stray[first : last + 1] = True
                else:
                    leap[max(kept, near)], kept = jumped, far
    return stray, leap


@kernel
def departures(position: Floats, starts: Ints, stops: Ints, distance: Floats) -> Ints:
    """Going from each start towards its stop, the last sample at rest; the start if all are."""
    result = starts.copy()
    for k in range(len(starts)):
        start, way = starts[k], 1 if stops[k] > starts[k] else -1
        n, total = 0, 0.0
        while start + way * n != stops[k]:
            away = _distance(position, start, start + way * (n + 1))
            if away > distance[k]:
                break
            n, total = n + 1, total + away
        else:
            continue
        # Back to within the jitter of rest, and then for as long as the path still draws nearer.
        jitter = total / max(n, 1)
        while n > 0 and _distance(position, start, start + way * n) > jitter:
            n -= 1
        rest = start + way * n
        for i in range(rest - way, start - way, -way):
            if _distance(position, start, i) > _distance(position, start, rest):
                break
            if _distance(position, start, i) < _distance(position, start, rest):
                rest = i
        result[k] = rest
    return result


@kernel
def transform(points: Floats, trial: Ints, turn: Floats, origin: Floats) -> Floats:
    """Each point as ``turn[k] @ (point - origin[k])``, with ``k`` its trial."""
    result = np.empty(points.shape)
    for i in range(len(points)):
        for row in range(points.shape[1]):
            total = 0.0
            for axis in range(points.shape[1]):
                total += turn[trial[i], row, axis] * (points[i, axis] - origin[trial[i], axis])
            result[i, row] = total
    return result
