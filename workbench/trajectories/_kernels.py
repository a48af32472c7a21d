"""Loops along paths. Stretch ``k`` of any array here is ``offsets[k]:offsets[k + 1]``."""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel


@kernel(inline="always")
def _distance(position: Floats, i: int, j: int) -> float:
    """From one sample to another."""
    total = 0.0
    for axis in range(position.shape[1]):
        total += (position[i, axis] - position[j, axis]) ** 2
    return np.sqrt(total)


@kernel
def bracket(
    time: Floats, offsets: Ints, grid: Floats, grid_offsets: Ints, snap: float
) -> tuple[Ints, Floats]:
    """For each grid time, the sample at or before it and the share of the way to the next."""
    left = np.empty(len(grid), np.int64)
    share = np.zeros(len(grid))
    for k in range(len(offsets) - 1):
        i = offsets[k]
        last = offsets[k + 1] - 1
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
def travel(position: Floats, steps: Floats, offsets: Ints, usual: Floats) -> tuple[Floats, Floats]:
    """The distance so far, and rows of observed length and time, length across gaps and peak speed.

    `steps` is NaN at a sample that follows a gap. For the peak, no step counts as shorter than the
    usual one, since a time stamp that comes early is no burst of speed.
    """
    travelled = np.zeros(len(steps))
    result = np.full((len(offsets) - 1, 4), np.nan)
    for k in range(len(offsets) - 1):
        length = observed = skipped = peak = 0.0
        for i in range(offsets[k] + 1, offsets[k + 1]):
            move = _distance(position, i - 1, i)
            if np.isnan(steps[i]):
                skipped += move
            else:
                length = length + move
                observed = observed + steps[i]
                peak = max(peak, move / max(steps[i], usual[k]))
            travelled[i] = length + skipped
        if observed > 0:
            result[k, 0] = length
            result[k, 1] = observed
            result[k, 2] = skipped
            result[k, 3] = peak
    return travelled, result


@kernel
def deviations(position: Floats, offsets: Ints, heading: Floats, side: Floats) -> Floats:
    """Rows of the largest distance from the line ahead, the largest to a side, and the area there.

    The last two are negative on the other side. `heading` and `side` are unit vectors.
    """
    result = np.full((len(offsets) - 1, 3), np.nan)
    for k in range(len(offsets) - 1):
        first = offsets[k]
        largest = signed = area = along_before = aside_before = 0.0
        for i in range(first + 1, offsets[k + 1]):
            along = aside = across = 0.0
            for axis in range(position.shape[1]):
                along += (position[i, axis] - position[first, axis]) * heading[k, axis]
                aside += (position[i, axis] - position[first, axis]) * side[k, axis]
            for axis in range(position.shape[1]):
                offset = position[i, axis] - position[first, axis]
                across += (offset - along * heading[k, axis]) ** 2
            largest = max(largest, across)
            signed = signed if abs(signed) >= abs(aside) else aside
            area += (along - along_before) * (aside + aside_before) / 2
            along_before = along
            aside_before = aside
        if offsets[k + 1] - first > 1:
            result[k, 0] = np.sqrt(largest)
            result[k, 1] = signed
            result[k, 2] = area
    return result


@kernel
def even_moves(
    time: Floats, travelled: Floats, first: Ints, stop: Ints, steps: Floats, moves: np.ndarray
) -> None:
    """Start each row of `moves` with the distance in each even step along a range of samples."""
    for k in range(len(first)):
        i = first[k]
        last = stop[k] - 1
        before = 0.0
        for j in range(round((time[last] - time[i]) / steps[k])):
            now = min(time[first[k]] + (j + 1) * steps[k], time[last])
            while time[i + 1] < now:
                i += 1
            share = (now - time[i]) / max(time[i + 1] - time[i], 1e-300)
            so_far = travelled[i] + share * (travelled[i + 1] - travelled[i])
            moves[k, j] = so_far - before
            before = so_far


@kernel
def arc_lengths(spectra: np.ndarray, highest: Ints, threshold: float) -> Floats:
    """Each spectrum's length, scaled to a unit square, up to its last value over the threshold."""
    lengths = np.zeros(len(spectra))
    for k in range(len(spectra)):
        last = min(highest[k], spectra.shape[1] - 1)
        top = abs(spectra[k, 0])
        before = 1.0
        while last > 1 and abs(spectra[k, last]) < threshold * top:
            last -= 1
        for j in range(1, last + 1):
            height = abs(spectra[k, j]) / top
            lengths[k] = lengths[k] + np.sqrt((height - before) ** 2 + 1 / last**2)
            before = height
    return lengths


@kernel
def count_visits(point: Ints, feature: Ints, trial: Ints, last: Ints, visits: Floats) -> None:
    """Add up the entries among (point, feature) pairs; `last` has each feature's latest point."""
    for k, i in enumerate(point):
        visits[trial[i]] += last[feature[k]] != i - 1 or trial[i - 1] != trial[i]
        last[feature[k]] = i


@kernel(inline="always")
def _too_fast(time: Floats, position: Floats, i: int, j: int, speed: float, step: float) -> bool:
    """Whether two samples are beyond `speed`, with no time counted as under the usual `step`."""
    return _distance(position, i, j) > speed * max(abs(time[j] - time[i]), step)


@kernel
def jumps(
    time: Floats, position: Floats, offsets: Ints, usual: Floats, speed: float, longest: int
) -> tuple[Bools, Bools]:
    """The samples that stray, and those that stay although a jump leads to them.

    Jumps cut a trial into pieces. From the longest piece outwards, a piece strays if it has at
    most `longest` samples and cannot be reached from the last piece that stayed.
    """
    stray = np.zeros(len(time), np.bool_)
    leap = np.zeros(len(time), np.bool_)
    cuts = np.empty(len(time) + 1, np.int64)
    for k in range(len(offsets) - 1):
        cuts[0] = offsets[k]
        n = 0
        anchor = 0
        # Cut the trial into `n` pieces, of which the longest is the anchor.
        for i in range(offsets[k] + 1, offsets[k + 1] + 1):
            if i == offsets[k + 1] or _too_fast(time, position, i - 1, i, speed, usual[k]):
                cuts[n + 1] = i
                if i - cuts[n] > cuts[anchor + 1] - cuts[anchor]:
                    anchor = n
                n += 1
        for way in (-1, 1):  # `kept` is the outermost sample that has stayed so far
            kept = cuts[anchor + 1] - 1 if way > 0 else cuts[anchor]
            for piece in range(anchor + way, n if way > 0 else -1, way):
                first = cuts[piece]
                last = cuts[piece + 1] - 1
                near, far = (first, last) if way > 0 else (last, first)
                jumped = _too_fast(time, position, kept, near, speed, usual[k])
                if jumped and last - first < longest:
                    stray[first : last + 1] = True
                else:
                    leap[max(kept, near)] = jumped
                    kept = far
    return stray, leap


@kernel
def departures(position: Floats, starts: Ints, stops: Ints, distance: Floats) -> Ints:
    """Going from each start towards its stop, the last sample at rest; the start if all are."""
    result = starts.copy()
    for k in range(len(starts)):
        start = starts[k]
        way = 1 if stops[k] > starts[k] else -1
        n = 0
        total = 0.0
        while start + way * n != stops[k]:
            away = _distance(position, start, start + way * (n + 1))
            if away > distance[k]:
                break
            n = n + 1
            total = total + away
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
