"""Compiled loops along paths, for resampling, measuring, cleaning, cropping and transforms.

Stretch ``k`` of any array of samples here is ``offsets[k]:offsets[k + 1]``. Positions are
(sample, axis), and times are in seconds.
"""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel


@kernel(inline="always")
def _distance(position: Floats, i: int, j: int) -> float:
    """The distance between two samples."""
    total = 0.0
    for axis in range(position.shape[1]):
        total += (position[i, axis] - position[j, axis]) ** 2
    return np.sqrt(total)


@kernel
def bracket(
    time: Floats, offsets: Ints, grid: Floats, grid_offsets: Ints, snap: float
) -> tuple[Ints, Floats]:
    """For each new time in `grid`, the sample at or before it and the share of the way to the next.

    The new times of stretch k are ``grid_offsets[k]:grid_offsets[k + 1]``. One that is within
    `snap` seconds of a sample is taken to be at that sample.
    """
    left = np.empty(grid.size, np.int64)
    share = np.zeros(grid.size)
    for k, i in enumerate(offsets[:-1]):
        last = offsets[k + 1] - 1
        for j in range(grid_offsets[k], grid_offsets[k + 1]):
            now = grid[j]
            while i < last and time[i + 1] <= now + snap:
                i += 1
            left[j] = i
            elapsed = now - time[i]
            if i < last and elapsed > snap:
                share[j] = elapsed / (time[i + 1] - time[i])
    return left, share


@kernel
def interpolate(values: Floats, left: Ints, share: Floats) -> Floats:
    """Rows of `values` at the places that `bracket` found."""
    columns = values.shape[1]
    result = np.empty((left.size, columns))
    for j, i in enumerate(left):
        for column in range(columns):
            value = values[i, column]
            if share[j]:  # otherwise the next row may be missing, or NaN
                value += share[j] * (values[i + 1, column] - value)
            result[j, column] = value
    return result


@kernel
def travel(position: Floats, steps: Floats, offsets: Ints, usual: Floats) -> tuple[Floats, Floats]:
    """Each sample's distance along its path, with gaps crossed straight, and each path's totals.

    `steps` has the seconds from the sample before, and NaN after a gap. A path's row of totals is
    its recorded length, its recorded time, its length across gaps and its peak speed. For the peak,
    no step counts as shorter than the path's `usual` one, since an early time stamp is no burst.
    """
    travelled = np.zeros(steps.size)
    totals = np.full((usual.size, 4), np.nan)
    for k, usual_step in enumerate(usual):
        length = seconds = skipped = peak = 0.0
        for i in range(offsets[k] + 1, offsets[k + 1]):
            move = _distance(position, i - 1, i)
            step = steps[i]
            if np.isnan(step):
                skipped += move
            else:
                length += move
                seconds += step
                peak = max(peak, move / max(step, usual_step))
            travelled[i] = length + skipped
        if seconds:
            totals[k] = length, seconds, skipped, peak
    return travelled, totals


@kernel
def deviations(position: Floats, offsets: Ints, heading: Floats, side: Floats) -> Floats:
    """How each path deviates from the line that leaves its first sample along its `heading`.

    A path's row is its largest distance from that line, its largest towards or (if negative) away
    from its `side`, and the area between path and line, signed likewise, by the trapezoid rule.
    `heading` and `side` are (path, axis) unit vectors.
    """
    axes = position.shape[1]
    result = np.full((len(heading), 3), np.nan)
    for k, first in enumerate(offsets[:-1]):
        stop = offsets[k + 1]
        largest_squared = signed = area = along_before = aside_before = 0.0
        for i in range(first + 1, stop):
            along = aside = squared = 0.0
            for axis in range(axes):
                offset = position[i, axis] - position[first, axis]
                along += offset * heading[k, axis]
                aside += offset * side[k, axis]
            for axis in range(axes):
                offset = position[i, axis] - position[first, axis]
                squared += (offset - along * heading[k, axis]) ** 2
            largest_squared = max(largest_squared, squared)
            signed = signed if abs(signed) >= abs(aside) else aside
            area += (along - along_before) * (aside + aside_before) / 2
            along_before = along
            aside_before = aside
        if stop - first > 1:
            result[k] = np.sqrt(largest_squared), signed, area
    return result


@kernel(fastmath={"reassoc", "arcp"})  # so that several terms are summed at once
def arc_lengths(spectra: np.ndarray, highest: Ints, threshold: float) -> Floats:
    """The length of the graph of each row of magnitudes, once it is scaled to a unit square.

    This is the spectral arc length, a measure of smoothness. `spectra` is (trial, frequency). The
    graph ends at the last value, up to the trial's index `highest`, that reaches the `threshold` as
    a share of the first. Each of its `last` segments is then 1 / last wide.
    """
    lengths = np.zeros(highest.size)
    for k in range(highest.size):
        spectrum = spectra[k]
        last = min(highest[k], spectrum.size - 1)
        top = spectrum[0]
        while last > 1 and spectrum[last] < threshold * top:
            last -= 1
        length = 0.0
        for j in range(last):
            rise = np.float64(spectrum[j + 1] - spectrum[j]) / top
            length += np.sqrt(rise**2 + 1 / last**2)
        lengths[k] = length
    return lengths


@kernel
def count_visits(point: Ints, feature: Ints, trial: Ints, last: Ints, visits: Floats) -> None:
    """Add to each trial's `visits` its entries, given the pairs of a sample and a feature it is at.

    A pair is an entry unless the sample before, in the same trial, was at that feature too. `last`
    keeps each feature's latest sample from one batch of pairs to the next. `point` and `feature`
    have each pair's sample and feature, in the order of the samples, and `trial` each sample's.
    """
    for k, i in enumerate(point):
        at = feature[k]
        before = i - 1
        # At i = 0 the index -1 wraps round, but `last` starts below -1, so that is an entry too.
        visits[trial[i]] += last[at] != before or trial[before] != trial[i]
        last[at] = i


@kernel(inline="always")
def _too_fast(time: Floats, position: Floats, i: int, j: int, speed: float, step: float) -> bool:
    """Whether two samples are beyond `speed`, with no time counted as under the usual `step`."""
    return _distance(position, i, j) > speed * max(abs(time[j] - time[i]), step)


@kernel
def jumps(
    time: Floats, position: Floats, offsets: Ints, usual: Floats, speed: float, longest: int
) -> tuple[Bools, Bools]:
    """Which samples stray, and which stay although a jump leads to them.

    A *jump* is a move faster than `speed`, and jumps cut a stretch into pieces. The longest piece
    is trusted. From there outwards, a piece *strays* if it has at most `longest` samples and cannot
    be reached from the last piece that stayed. `usual` has each stretch's usual step.
    """
    stray = np.zeros(time.size, np.bool_)
    after_jump = stray.copy()
    cuts = np.empty(time.size + 1, np.int64)  # the offsets of one stretch's pieces
    for k, step in enumerate(usual):
        cuts[0] = offsets[k]
        stop = offsets[k + 1]
        pieces = trusted = most = 0  # their count, the longest one's number, and its length
        for i in range(offsets[k] + 1, stop + 1):
            if i == stop or _too_fast(time, position, i - 1, i, speed, step):
                length = i - cuts[pieces]
                if length > most:
                    most = length
                    trusted = pieces
                pieces += 1
                cuts[pieces] = i
        # Backwards and then forwards. `kept` is the outermost sample that has stayed so far.
        for way, kept, end in ((-1, cuts[trusted], -1), (1, cuts[trusted] + most - 1, pieces)):
            for piece in range(trusted + way, end, way):
                first = cuts[piece]
                last = cuts[piece + 1] - 1
                near, far = (first, last) if way > 0 else (last, first)
                jumped = _too_fast(time, position, kept, near, speed, step)
                if jumped and last - first < longest:
                    stray[first : last + 1] = True
                else:
                    after_jump[max(kept, near)] = jumped
                    kept = far
    return stray, after_jump


@kernel
def departures(position: Floats, starts: Ints, stops: Ints, distance: Floats) -> Ints:
    """Going from each start towards its stop, the last sample before the path sets off.

    The path has set off once it is its `distance` from the start, and the onset is traced back
    from there. If it never gets so far, the result is the start.
    """
    result = starts.copy()
    for k, start in enumerate(starts):
        way = 1 if stops[k] > start else -1
        rest = start
        total = 0.0
        while rest != stops[k]:
            away = _distance(position, start, rest + way)
            if away > distance[k]:
                break
            rest += way
            total += away
        else:  # it never sets off
            continue
        # Back to within the jitter, which is the mean distance from the start so far,
        jitter = total / max(abs(rest - start), 1)
        while _distance(position, start, rest) > jitter:
            rest -= way
        # and then further, for as long as the path still draws nearer to the start.
        least = _distance(position, start, rest)
        for i in range(rest - way, start - way, -way):
            away = _distance(position, start, i)
            if away > least:
                break
            if away < least:
                least = away
                rest = i
        result[k] = rest
    return result


@kernel
def transform(points: Floats, trial: Ints, turn: Floats, origin: Floats) -> Floats:
    """Each point as ``turn[k] @ (point - origin[k])``, with ``k`` its trial."""
    result = np.empty(points.shape)
    axes = points.shape[1]
    for i, k in enumerate(trial):
        for row in range(axes):
            total = 0.0
            for axis in range(axes):
                total += turn[k, row, axis] * (points[i, axis] - origin[k, axis])
            result[i, row] = total
    return result
