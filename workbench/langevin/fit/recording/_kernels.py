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
        fresh = np.array([i for i in range(first, end) if i == first or moves[i] > 0])
        if len(fresh) == end - first or len(fresh) < 3:
            continue
        ticks = fresh[1:] - fresh[:-1]
        period, quantum = int(_ranked(ticks, len(ticks) // 5)), moves[fresh[1:]].min()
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
    strays = np.zeros(len(time))
    for k in range(len(offsets) - 1):
        first, end = offsets[k], offsets[k + 1]
        own = moves[first + 1 : end]
        if np.count_nonzero(own) < 2 * AROUND:
            continue
        usual, usual_step = _typical(own), _typical_step(time[first:end])
        for i in range(first, end):
            if max(moves[max(i, first + 1)], moves[min(i + 1, end - 1)]) < 3 * usual:
                continue
            start, squared = min(max(i - 2, first), end - 5), 0.0
            for axis in range(position.shape[1]):
                squared += (position[i, axis] - _ranked(position[start : start + 5, axis], 2)) ** 2
            near = moves[max(i - AROUND + 1, first + 1) : min(i + AROUND + 1, end)]
            longer = max((time[start + 4] - time[start]) / (4 * usual_step), 1.0)
            usual_here = max(usual * longer, _ranked(near, len(near) // 3))
            allowed = (GLITCH + abs(i - start - 2)) * usual_here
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
        usual, usual_step = _typical(bends), _typical_step(time[first:end])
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
    some = above[:: len(above) // 256 + 1]
    return _ranked(some, len(some) // 2)


@kernel
def _typical_step(time: Floats) -> float:
    return _typical(time[1:] - time[:-1])


@kernel
def _ranked(values: Floats, rank: int) -> float:
    """The value of that rank. Numba takes seconds to compile a sort for each type of array."""
    ordered = values.astype(np.float64)
    ordered.sort()
    return ordered[rank]


@kernel
def _spare_the_usual(strays: Floats, sizes: Floats) -> None:
    """Clear the strays that are no larger than what the mover does elsewhere, such as a trip."""
    if not strays.any():
        return
    beside = np.zeros(len(strays), np.bool_)
    for i in np.flatnonzero(strays):
        beside[max(i - 1, 0) : i + 2] = True
    others = sizes[~beside]
    if len(others):
        strays[strays <= BEYOND * _ranked(others, int(TOP * (len(others) - 1)))] = 0.0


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
