"""Finding the samples that a device added: held positions, glitches, and more than it resolves."""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel

QUANTA = 2.5  # a move under this many of the smallest is the grid's doing
CATCH_UP = 2.0  # a move this many times those around it ends a freeze
GLITCH = 4.0  # in usual moves, from the median of five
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
    flags, window = np.zeros(len(time), np.bool_), np.empty(5)
    for k in range(len(offsets) - 1):
        first, end = offsets[k], offsets[k + 1]
        own = moves[first + 1 : end]
        if np.count_nonzero(own) < 2 * AROUND:
            continue
        every = len(own) // 256 + 1
        usual = np.median(own[own > 0][::every])
        usual_step = np.median(np.diff(time[first:end])[::every])
        for i in range(first, end):
            if (
                max(moves[i] if i > first else 0.0, moves[i + 1] if i + 1 < end else 0.0)
                < 3 * usual
            ):
                continue
            start = min(max(i - 2, first), end - 5)
            squared = 0.0
            for axis in range(position.shape[1]):
                window[:] = position[start : start + 5, axis]
                squared += (position[i, axis] - np.median(window)) ** 2
            near = moves[max(i - AROUND + 1, first + 1) : min(i + AROUND + 1, end)]
            longer = (time[start + 4] - time[start]) / (4 * usual_step)
            allowed = (GLITCH + abs(i - start - 2)) * max(usual * max(longer, 1.0), np.median(near))
            flags[i] = squared > allowed**2
    return flags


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
