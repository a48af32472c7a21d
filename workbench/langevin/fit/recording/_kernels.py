"""Finding the samples that a device added: held positions, glitches, and more than it resolves."""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel

QUANTA = 2.5  # a move under this many of the smallest is the grid's doing
CATCH_UP = 2.0  # a move this many times those around it ends a freeze
GLITCH = 4.0  # in usual moves, from the median of five
SPIKE = 8.0  # in usual distances from the line between a sample's neighbours
TOP, BEYOND = 0.985, 1.5  # a glitch is this many times the mover's own moves at that quantile
AROUND = 5  # moves on either side that say what is usual there


@kernel
def held(moves: Floats, offsets: Ints) -> Bools:
    """Samples that repeat a position because the device had no new one.

    `moves` has each sample's distance from the one before. A hold lasts about one period of the
    device, or ends with a leap that catches up. Of a real pause, a sample a period is kept.
    """
    flags = np.zeros(len(moves), np.bool_)
    for k in range(len(offsets) - 1):
        first, end = offsets[k], offsets[k + 1]
        fresh = np.append(first, first + 1 + np.flatnonzero(moves[first + 1 : end] > 0))
        if len(fresh) == end - first or len(fresh) < 3:
            continue
        ticks = np.diff(fresh)
        period, quantum = np.sort(ticks)[len(ticks) // 5], moves[fresh[1:]].min()
        for n, start in enumerate(fresh):
            stop = fresh[n + 1] if n + 1 < len(fresh) else end
            leap = moves[stop] if stop < end else 0.0
            brief = stop - start <= period + 1 and (period > 1 or leap > QUANTA * quantum)
            frozen = 0 < n < len(fresh) - 2 and moves[start] > QUANTA * quantum
            frozen = frozen and leap > CATCH_UP * max(moves[start], moves[fresh[n + 2]])
            for i in range(start + 1, stop):
                flags[i] = brief or frozen or (i - start) % period != 0 or stop - i < period
    return flags


@kernel
def glitches(time: Floats, position: Floats, moves: Floats, offsets: Ints) -> Bools:
    """Samples far from the median of the five around them, for the moves that are usual there."""
    strays, window = np.zeros(len(time)), np.empty(5)
    for k in range(len(offsets) - 1):
        first, end = offsets[k], offsets[k + 1]
        own = moves[first + 1 : end]
        if np.count_nonzero(own) < 2 * AROUND:
            continue
        usual, usual_step = _typical(own), _typical(np.diff(time[first:end]))
        for i in range(first, end):
            if max(moves[max(i, first + 1)], moves[min(i + 1, end - 1)]) < 3 * usual:
                continue
            start, squared = min(max(i - 2, first), end - 5), 0.0
            for axis in range(position.shape[1]):
                window[:] = position[start : start + 5, axis]
                squared += (position[i, axis] - np.sort(window)[2]) ** 2
            near = np.sort(moves[max(i - AROUND + 1, first + 1) : min(i + AROUND + 1, end)])
            longer = max((time[start + 4] - time[start]) / (4 * usual_step), 1.0)
            allowed = (GLITCH + abs(i - start - 2)) * max(usual * longer, near[len(near) // 3])
            strays[i] = np.sqrt(squared) * (squared > allowed**2)
        _spare_the_usual(strays[first + 1 : end], own)
    return strays > 0


@kernel
def spikes(time: Floats, position: Floats, offsets: Ints) -> Bools:
    """Smaller glitches: samples off the line between their neighbours, on a path smooth without."""
    strays = np.zeros(len(time))
    for k in range(len(offsets) - 1):
        first, end = offsets[k] + 2, offsets[k + 1] - 2
        bends = np.array([_bend(time, position, i - 1, i, i + 1) for i in range(first, end)])
        if np.count_nonzero(bends) < 2 * AROUND:
            continue
        usual, usual_step = _typical(bends), _typical(np.diff(time[first:end]))
        for i in first + np.flatnonzero(bends > SPIKE * usual):
            longer = (time[i] - time[i - 1]) * (time[i + 1] - time[i]) / usual_step**2
            before = _bend(time, position, i - 2, i - 1, i + 1)
            without = max(before, _bend(time, position, i - 1, i + 1, i + 2))
            if bends[i - first] > max(SPIKE * usual * longer, GLITCH * without):
                strays[i] = bends[i - first]
        _spare_the_usual(strays[first:end], bends)
    return strays > 0


@kernel
def _typical(sizes: Floats) -> float:
    """The median of some of those above zero."""
    above = sizes[sizes > 0]
    some = np.sort(above[:: len(above) // 256 + 1])
    return some[len(some) // 2]


@kernel
def _spare_the_usual(strays: Floats, sizes: Floats) -> None:
    """Clear the strays that are no larger than what the mover does elsewhere, such as a trip."""
    if not strays.any():
        return
    beside = strays > 0
    beside[1:] |= strays[:-1] > 0
    beside[:-1] |= strays[1:] > 0
    others = np.sort(sizes[~beside])
    if len(others):
        strays[strays <= BEYOND * others[int(TOP * (len(others) - 1))]] = 0.0


@kernel(inline="always")
def _bend(time: Floats, position: Floats, before: int, i: int, after: int) -> float:
    """How far a sample lies from the line between two others."""
    share, squared = (time[i] - time[before]) / (time[after] - time[before]), 0.0
    for axis in range(position.shape[1]):
        expected = (1 - share) * position[before, axis] + share * position[after, axis]
        squared += (position[i, axis] - expected) ** 2
    return np.sqrt(squared)


@kernel
def spaced(time: Floats, offsets: Ints, least: float) -> Bools:
    """The samples to keep, so that each is at least `least` seconds after the last."""
    kept = np.zeros(len(time), np.bool_)
    for k in range(len(offsets) - 1):
        last = -np.inf
        for i in range(offsets[k], offsets[k + 1]):
            if time[i] - last >= least:
                kept[i], last = True, time[i]
    return kept
