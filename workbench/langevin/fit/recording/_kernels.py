"""Finding the samples that a device added: held positions, glitches, and more than it resolves.

Plain loops compile many times faster than array expressions, and the first fit waits for these.
"""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import FIRST_FIT, kernel, subroutine

QUANTA = 2.5  # a move under this many of the smallest is the grid's doing
CATCH_UP = 2.0  # a move this many times those around it ends a freeze
GLITCH = 4.0  # in usual moves, from the median of five
SPIKE = 8.0  # in usual distances from the line between a sample's neighbours
TOP, BEYOND = 0.985, 1.5  # a glitch is this many times the mover's own moves at that quantile
LEAP, LONGEST = 2.5, 10  # and an excursion begins with this many, and lasts up to so many samples
AROUND = 5  # moves on either side that say what is usual there


@kernel(notice=FIRST_FIT)
def held(moves: Floats, offsets: Ints) -> Bools:
    """Samples that repeat a position because the device had no new one.

    `moves` has each sample's distance from the one before. A hold lasts about one period of the
    device, or ends with a leap that catches up. Of a real pause, a sample a period is kept.
    """
    flags, fresh = np.zeros(len(moves), np.bool_), np.zeros(len(moves) + 1, np.int64)
    ticks = np.zeros(len(moves))
    for k in range(len(offsets) - 1):
        first, end = offsets[k], offsets[k + 1]
        fresh[0], count, quantum = first, 1, np.inf
        for i in range(first + 1, end):
            if moves[i] > 0:
                fresh[count], ticks[count - 1] = i, i - fresh[count - 1]
                count, quantum = count + 1, min(quantum, moves[i])
        if count == end - first or count < 3:
            continue
        fresh[count], period = end, int(_ranked(ticks[: count - 1], (count - 1) // 5))
        for n in range(count):
            start, stop = fresh[n], fresh[n + 1]
            leap = moves[stop] if stop < end else 0.0
            brief = stop - start <= period + 1 and (period > 1 or leap > QUANTA * quantum)
            frozen = 0 < n < count - 2 and moves[start] > QUANTA * quantum
            frozen = frozen and leap > CATCH_UP * max(moves[start], moves[fresh[n + 2]])
            for i in range(start + 1, stop):
                flags[i] = brief or frozen or (i - start) % period != 0 or stop - i < period
    return flags


@kernel(notice=FIRST_FIT)
def glitches(time: Floats, steps: Floats, position: Floats, moves: Floats, offsets: Ints) -> Floats:
    """How far samples stray from the median of five, if that is far for the moves usual there."""
    strays, five = np.zeros(len(time)), np.zeros(5)
    for k in range(len(offsets) - 1):
        first, end = offsets[k], offsets[k + 1]
        own = moves[first + 1 : end]
        usual, usual_step = _typical(own, 2 * AROUND), _typical(steps[first + 1 : end], 1)
        if not usual:
            continue
        for i in range(first, end):
            if max(moves[max(i, first + 1)], moves[min(i + 1, end - 1)]) < 3 * usual:
                continue
            start, squared = min(max(i - 2, first), end - 5), 0.0
            for axis in range(position.shape[1]):
                for j in range(5):
                    five[j] = position[start + j, axis]
                squared += (position[i, axis] - _ranked(five, 2)) ** 2
            near = moves[max(i - AROUND + 1, first + 1) : min(i + AROUND + 1, end)]
            longer = max((time[start + 4] - time[start]) / (4 * usual_step), 1.0)
            usual_here = max(usual * longer, _ranked(near, len(near) // 3))
            allowed = (GLITCH + abs(i - start - 2)) * usual_here
            strays[i] = np.sqrt(squared) * (squared > allowed**2)
        _spare_the_usual(strays[first + 1 : end], own)
        _add_excursions(strays[first:end], position[first:end], own)
    return strays


@kernel(notice=FIRST_FIT)
def spikes(time: Floats, steps: Floats, position: Floats, offsets: Ints) -> Floats:
    """Smaller glitches: samples off the line between their neighbours, on a path smooth without."""
    strays, bends = np.zeros(len(time)), np.zeros(len(time))
    for k in range(len(offsets) - 1):
        first, end = offsets[k] + 2, offsets[k + 1] - 2
        if end - first < 2 * AROUND:
            continue
        for i in range(first, end):
            bends[i] = _bend(time, position, i - 1, i, i + 1)
        usual = _typical(bends[first:end], 2 * AROUND)
        if not usual:
            continue
        usual_step = _typical(steps[first + 1 : end], 1)
        for i in range(first, end):
            longer = max(steps[i] * steps[i + 1] / usual_step**2, 1.0)
            if bends[i] > SPIKE * usual * longer:
                before = _bend(time, position, i - 2, i - 1, i + 1)
                without = max(before, _bend(time, position, i - 1, i + 1, i + 2))
                strays[i] = bends[i] * (bends[i] > GLITCH * without)
        _spare_the_usual(strays[first:end], bends[first:end])
    return strays


@subroutine
def _add_excursions(strays: Floats, position: Floats, moves: Floats) -> None:
    """Flag the few samples between a leap away and a leap back, which outvote a median of five."""
    least, out = LEAP * _ranked(moves, int(TOP * (len(moves) - 1))), -LONGEST - 1
    for back in range(len(moves)):
        if moves[back] > least > 0:
            if back - out <= LONGEST:
                squared = 0.0
                for axis in range(position.shape[1]):
                    squared += (position[back + 1, axis] - position[out, axis]) ** 2
                if np.sqrt(squared) < min(moves[out], moves[back]):
                    for i in range(out + 1, back + 1):
                        strays[i] = moves[back]
            out = back


@subroutine
def _typical(sizes: Floats, fewest: int) -> float:
    """The median of some of those above zero; or 0, if they are too few."""
    above, count = np.zeros(len(sizes)), 0
    for size in sizes:
        above[count] = size
        count += size > 0
    every = count // 256 + 1
    some = (count + every - 1) // every
    for k in range(some):
        above[k] = above[k * every]
    return _ranked(above[:some], some // 2) if count >= fewest else 0.0


@subroutine
def _ranked(values: Floats, rank: int) -> float:
    """The value of that rank, by Hoare's selection. Numba takes seconds to compile a sort."""
    values, low, high = values.copy(), 0, len(values) - 1
    while low < high:
        pivot, i, j = values[rank], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < rank else low, j if rank < i else high
    return values[rank]


@subroutine
def _spare_the_usual(strays: Floats, sizes: Floats) -> None:
    """Clear the strays that are no larger than what the mover does elsewhere, such as a trip."""
    others, count, last = np.zeros(len(sizes)), 0, len(sizes) - 1
    for i in range(len(sizes)):
        others[count] = sizes[i]
        count += strays[max(i - 1, 0)] + strays[i] + strays[min(i + 1, last)] == 0
    if 0 < count < len(sizes):
        limit = BEYOND * _ranked(others[:count], int(TOP * (count - 1)))
        for i in range(len(sizes)):
            strays[i] *= strays[i] > limit


@subroutine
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
