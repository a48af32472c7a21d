"""A trial's clock: the order of its samples, its rate, its rounding and its runs.

Reading calls `time_order`, `unround`, `since_start`, `breaks` and `number_runs`. `check` and the
fits call `clock_of`. A *step* is the seconds from the sample before, and a *run* is an unbroken
stretch of a trial.

Trials lie end to end in one array, and trial k is ``offsets[k]:offsets[k + 1]``. A *beat* is a step
that the rounding of the printed stamps made longer or shorter than the rest: 60 Hz printed in
milliseconds has steps of 17, 17 and 16. A *stamp* is a sample's time as the file prints it.

`quantiles(steps, offsets)` is each trial's median of its positive steps. `MISSED_SAMPLE` is 1.5
usual steps, halfway to the double step that a missed sample leaves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Bools, Floats, Ints, offsets_at, offsets_of, ranges
from workbench.trajectories.runs import MISSED_SAMPLE, quantiles, segment_of, steps_within

LONG_GAP = 10  # a step of more than this many median steps starts a new run
SHUFFLED = 0.25  # with more than this share of backward steps, the rows are in no order
# Seconds. A clock beyond this, such as Unix time, fits in a double only to about a microsecond.
EPOCH = 1e8

# A step is uneven if it is further than this from a whole number of usual steps. So are 40% of the
# steps between random times, and a clock counts as even with up to half as many.
UNEVEN_STEP = 0.3
UNEVEN_SHARE = 0.2

# So many of a trial's last stamps show whether its steps differ. They have the fewest decimals.
LAST_STAMPS = 200
NOTICEABLE = 0.002  # of a step; finer rounding is left alone
FEWEST_BEATS = 3  # steps that rounding made longer or shorter; one or two are only late samples
# Where a printed digit is most of a step, a missed or a repeated sample looks like a beat.
FEWEST_COARSE_BEATS = 10
MOST_GAPS = 0.1  # the share of an even clock's steps that rounding need not explain


@dataclass(frozen=True)
class Clock:
    """Each trial's clock."""

    step: Floats  # for each trial, in seconds: the mean of the steps near the median
    steps: Floats  # for each sample, the time from the one before, or NaN
    bounds: Ints  # the trials' offsets in `steps`

    @property
    def uneven(self) -> Floats:
        """The share of each trial's steps that are no whole number of its `step`."""
        ticks = self.steps / np.repeat(self.step, np.diff(self.bounds))
        off = np.abs(ticks - np.maximum(ticks.round(), 1)) > UNEVEN_STEP
        return _means(off, self.steps > 0, self.bounds)

    @property
    def is_even(self) -> Bools:
        """Whether it ticks evenly, whatever it misses or rounds."""
        return self.uneven <= UNEVEN_SHARE


def clock_of(steps: Floats, bounds: Ints) -> Clock:
    """The clocks of trials whose steps lie end to end."""
    ratio = steps / np.repeat(quantiles(steps, bounds), np.diff(bounds))
    near_median = (ratio <= MISSED_SAMPLE) & (ratio >= 1 / MISSED_SAMPLE)
    return Clock(_means(steps, near_median, bounds), steps, bounds)


@np.errstate(invalid="ignore")
def _means(values: np.ndarray, among: Bools, bounds: Ints) -> Floats:
    """Each trial's mean of the values that are flagged in `among`; NaN if it has none."""
    chosen = np.flatnonzero(among)
    bounds = np.searchsorted(chosen, bounds)
    counts = np.diff(bounds)
    sums = np.add.reduceat(np.append(values[chosen], 0.0), bounds[:-1])
    return np.where(counts, sums, 0.0) / counts


def unround(time: Floats, start: Floats, position: Floats, offsets: Ints) -> None:
    """Space samples evenly, in place, where their times are those of an even clock as printed.

    At 60 Hz, steps of 17, 16 and 17 ms all become about 16.67 ms. Otherwise the rounding would pass
    for changes of speed. `time` counts from each trial's `start` on the file's clock, and
    `position` is (sample, axis).
    """
    # A quick look at each trial's last stamps picks the trials whose steps vary at all.
    counts = np.minimum(np.diff(offsets), LAST_STAMPS)
    ends = offsets_of(counts)
    steps = steps_within(time[ranges(offsets[1:] - counts, counts)], ends)
    varies = np.abs(np.diff(steps, prepend=np.nan)) > NOTICEABLE * steps
    # A beat changes the step twice, unless it comes last.
    for k in np.flatnonzero(np.add.reduceat(varies, ends[:-1], dtype=int) >= 2 * FEWEST_BEATS - 1):
        trial = slice(offsets[k], offsets[k + 1])
        time[trial] = _even_times(time[trial], position[trial], _precision(time[trial], start[k]))


def _precision(time: Floats, start: float) -> float:
    """The seconds that the last printed digit of the last few stamps stands for.

    The stamps 1.017, 1.033 and 1.050 are, in microseconds, all multiples of 1000. The three zeros
    at the end of their greatest common divisor give a precision of 0.001 s.
    """
    microseconds = str(np.gcd.reduce(np.rint((start + time[-8:]) * 1e6).astype(np.int64)))
    return 1e-6 * 10 ** (len(microseconds) - len(microseconds.rstrip("0")))


def _even_times(time: Floats, position: Floats, precision: float) -> Floats:
    """One trial's times as an even clock's, if rounding explains their steps; else as they are.

    The even times lie on a straight line from each gap to the next, and every stamp must lie within
    its `precision`, in seconds, of that line.
    """
    steps = np.diff(time)
    # The steps within one printed digit of the median, whose mean is the true step.
    usual = steps[np.abs(steps - np.sort(steps)[steps.size // 2]) < 1.5 * precision]
    step = usual.mean()
    # A beat is the rarer of two printed steps, so it lies half a digit or more from their mean.
    beats = np.count_nonzero(np.abs(usual - step) > 0.49 * precision)
    if beats < (FEWEST_COARSE_BEATS if MISSED_SAMPLE * precision > step else FEWEST_BEATS):
        return time
    gaps = np.abs(steps - step) > precision
    if gaps.mean() > MOST_GAPS:
        return time
    # Equal stamps come from coarse rounding, or from rows that were logged twice. It is the latter
    # if most of them have equal positions too, and such rows must not be spread out in time.
    repeats = np.all(position[1:] == position[:-1], axis=1)[steps == 0]
    if 2 * repeats.sum() > len(repeats):
        return time
    bounds = pairwise(offsets_at(np.append(True, gaps)))
    line = np.concatenate([np.linspace(time[a], time[b - 1], b - a) for a, b in bounds])
    return line if np.abs(time - line).max() < precision else time


def time_order(
    time: Floats, offsets: Ints, names: Sequence[str], frames: np.ndarray | None = None
) -> Ints | None:
    """The order that sorts each trial by time; None if they are sorted already.

    Jitter is sorted, and so are rows in no order. A clock that restarts is refused: sorting would
    weave two movements into one. `frames` has each row's frame number, if the table has those; if
    they count up, the rows are in order and the clock is at fault. `names` are the trials'.
    """
    backward = time[1:] < time[:-1]
    backward[offsets[1:-1] - 1] = False  # from one trial to the next is no step
    if not backward.any():
        return None
    all_shuffled = _shuffled(backward.sum(), time.size - len(names))
    order = np.arange(len(time))
    for k in np.unique(segment_of(np.flatnonzero(backward), offsets)):
        rows = slice(offsets[k], offsets[k + 1])
        times = time[rows]
        frame_numbers = None if frames is None else frames[rows]
        _refuse_restart(times, frame_numbers, names[k], all_shuffled)
        order[rows] = offsets[k] + np.argsort(times, kind="stable")
    return order


def _refuse_restart(
    times: Floats, frames: np.ndarray | None, name: str, all_shuffled: np.bool_
) -> None:
    """Refuse one trial whose times go backwards because its clock restarts.

    A step back by a usual step or more is no jitter. It is taken as a restart unless the rows look
    shuffled, in this trial or in the whole table. Even then it is one if the frames count up, or
    if many times come twice.
    """
    steps = np.diff(times)
    back = np.flatnonzero(steps <= -np.median(np.abs(steps[steps != 0])))
    rises = np.zeros(1) if frames is None else np.diff(frames)
    frames_count_up = np.all(rises >= 0) and rises.any()
    times_repeat = np.unique(times).size < (1 - SHUFFLED) * times.size
    shuffled = all_shuffled or _shuffled(np.sum(steps < 0), steps.size)
    if back.size and (frames_count_up or times_repeat or not shuffled):
        trial = f'In trial "{name}" the' if name else "The"
        row = back[0] + 1
        raise Refusal(
            f"{trial} clock goes back from {times[row - 1]:.12g} to {times[row]:.12g} at "
            f"sample {row + 1}{', though the frames count up' if frames_count_up else ''}.",
            'If it restarts for a new movement, give that its own "trial"; if the rows are '
            "only out of order, sort them by time.",
            cause="frames" if frames_count_up and back.size > 1 else "restart",
        )


def _shuffled(backward: np.integer, steps: int) -> np.bool_:
    """Whether so many backward steps mean rows in no order. A single one never does."""
    return backward > max(1, SHUFFLED * steps)


def since_start(time: Floats, offsets: Ints) -> Floats:
    """The time since each trial's first sample."""
    start = time[offsets[:-1]]
    elapsed = np.repeat(start, np.diff(offsets))
    np.subtract(time, elapsed, out=elapsed)
    return elapsed.round(6) if np.abs(start).max() > EPOCH else elapsed


def breaks(time: Floats, found: Bools, contact: np.ndarray | None, offsets: Ints) -> Bools:
    """Which samples start a run: after a lost position or a long gap, or as contact changes.

    `found` flags the samples that have a position, and `contact` is over 0 where a pen is down.
    """
    starts = _after_gaps(steps_within(time, offsets), offsets)
    starts[1:] |= found[1:] & ~found[:-1]
    if contact is not None:
        starts[1:] |= np.diff(contact > 0)
    return starts


def _after_gaps(steps: Floats, offsets: Ints) -> Bools:
    """Which samples follow a long gap.

    A gap is far longer than the trial's median step. It is also far longer than the median of the
    five steps around it, so that a logger that slows down for a while makes none.
    """
    longest, shortest = (extreme.reduceat(steps, offsets[:-1]) for extreme in (np.fmax, np.fmin))
    if not np.any(longest > LONG_GAP * shortest):  # then no medians need be worked out
        return np.zeros(len(steps), dtype=bool)
    gaps = steps > np.repeat(LONG_GAP * quantiles(steps, offsets), np.diff(offsets))
    around = steps.take(np.flatnonzero(gaps)[:, None] + np.arange(-2, 3), mode="wrap")
    gaps[gaps] = steps[gaps] > LONG_GAP * np.median(np.nan_to_num(around), axis=1)
    return gaps


def number_runs(starts: Bools, found: Bools, offsets: Ints) -> np.ndarray:
    """Runs counted from 0 in each trial. Lost samples join the run before them, or the first.

    `starts` flags the samples that start a run, and `found` those that have a position.
    """
    starts = starts & found
    firsts = offsets[:-1]
    starts[firsts] = False
    for k in np.flatnonzero(~found[firsts]):  # a trial's first position starts no further run
        first, stop = offsets[k : k + 2]
        starts[first + np.argmax(found[first:stop])] = False
    # `edges` has every run's first sample. A run's number is its place among all runs, less the
    # place of its trial's first.
    edges = np.union1d(np.flatnonzero(starts), offsets)
    trial = segment_of(edges[:-1], offsets)
    numbers = np.arange(len(trial)) - np.searchsorted(edges, offsets[trial])
    return np.repeat(numbers.astype(np.int32), np.diff(edges))
