"""Evenly spaced samples from any clock, at a rate at which a few earlier steps tell all."""

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from workbench._support.arguments import Refusal, positive
from workbench._support.arrays import Floats, offsets_of, ranges
from workbench.langevin.terms import squared_lengths
from workbench.trajectories.runs import MISSED_SAMPLE, Runs

MOST = 0.9  # the grid suits this share of the recorded time
LONG_GAP = 4  # in which no step counts as longer than so many usual ones
BRIDGE = 1.9  # a step of more grid steps than this is a gap
THINNINGS = (1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
RECENT, REMOTE = 5, 10  # steps
REMOTE_GAIN = 0.005  # the share of the errors' variance that remote steps may still explain
LEAST_PERSISTENCE = 0.5  # below this correlation of one step with the next, thinning loses the mass
PILOT_PIECES, PILOT_PIECE = 10, 50_000  # samples
PILOT_ROWS = (500, 50_000)


def even_samples(runs: Runs, rate: float | None) -> tuple[Runs, float]:
    """The runs on an even grid, and its step: the nearest to `rate`, or else the finest sound."""
    steps = runs.steps()
    if not len(steps := steps[steps > 0]):
        raise Refusal("No trial has two positions in a row, so there is nothing to fit.")
    tick = _tick(steps)
    if rate is not None:
        step = 1 / positive("rate", rate, "samples a second")
        step = max(round(step / tick), 1) * tick if tick else step
    else:  # a lone long step does not set the grid, but a stretch of them does
        weights = np.minimum(steps, LONG_GAP * np.median(steps))
        lasting, lone = (
            np.quantile(own, MOST, weights=weights, method="inverted_cdf")
            for own in (median_filter(steps, 5), steps)
        )
        tried = max(lasting, lone / BRIDGE) * np.array(THINNINGS)
        tried = np.unique(np.ceil(tried / tick - 0.04)) * tick if tick else tried
        step = _sound_step(runs, tried, tick)
    return _on_grid(runs, step, tick), step


def _tick(steps: Floats) -> float:
    """The step of an even clock, whatever it misses or rounds; 0 if the clock is uneven."""
    usual = np.quantile(steps, 0.5, method="lower")
    tick = float(steps[(steps < MISSED_SAMPLE * usual) & (steps > usual / MISSED_SAMPLE)].mean())
    whole, blocks = np.maximum(np.rint(steps / tick), 1), np.arange(0, len(steps), 50)
    pace = np.add.reduceat(steps, blocks) / np.add.reduceat(whole, blocks) / tick
    even = np.mean(abs(steps / tick - whole) > 0.3) < 0.2 and np.mean(abs(pace - 1) < 0.05) > MOST
    return tick if even else 0.0


def _on_grid(runs: Runs, step: float, tick: float) -> Runs:
    """On an even clock the samples are taken as they are, and on any other interpolated."""
    gaps, stride = runs.steps(), round(step / tick) if tick else step
    gaps = np.maximum(np.rint(gaps / tick), 1) if tick else gaps
    runs = runs.split(gaps > BRIDGE * stride)
    if tick and stride == 1:
        return runs
    gaps[runs.offsets[:-1]] = stride
    clock = np.cumsum(gaps)
    first, last = clock[runs.offsets[:-1]], clock[runs.offsets[1:] - 1]
    counts = ((last - first) / stride + 1e-6).astype(np.int64) + 1
    grid = first.repeat(counts) + stride * ranges(0 * counts, counts)
    time, *axes = (np.interp(grid, clock, values) for values in (runs.time, *runs.position.T))
    source = runs.source[np.searchsorted(clock, grid, "right") - 1]
    return Runs(time, np.column_stack(axes), source, offsets_of(counts), runs.trial, runs.run)


def _sound_step(runs: Runs, steps: Floats, tick: float) -> float:
    """The first step at which tracker noise and filters leave remote steps nothing to explain."""
    starts = np.zeros(len(runs.time), dtype=bool)
    starts[::PILOT_PIECE] = True
    runs = runs.split(starts)
    every = -(-len(starts) // (PILOT_PIECE * PILOT_PIECES))
    pilot, gains, before = runs.only(runs.offsets[:-1] // PILOT_PIECE % every == 0), [np.inf], -1.0
    for step in steps:
        gain, persistence = _remote_gain(_on_grid(pilot, step, tick))
        if np.isnan(gain) or persistence < min(before, LEAST_PERSISTENCE):
            break
        if gain < REMOTE_GAIN:
            return float(step)
        gains, before = [*gains, gain], persistence
    return float(steps[max(int(np.argmin(gains)) - 1, 0)])


def _remote_gain(runs: Runs) -> tuple[float, float]:
    """What remote steps add to recent ones, beyond chance, and how one step follows the last.

    Rows are scaled by the pace around them, so that slow states count as much as fast ones.
    """
    rows = np.flatnonzero(ranges(0 * runs.lengths, runs.lengths) > REMOTE)
    steps = np.diff(runs.position, axis=0, prepend=0.0)
    steps[runs.offsets[:-1]] = 0.0
    squares = squared_lengths(steps)
    if len(rows := rows[squares[rows] > 0]) < PILOT_ROWS[0]:
        return np.nan, np.nan
    rows = rows[:: len(rows) // PILOT_ROWS[1] + 1]
    place = runs.position[rows - 1] - runs.position.mean(axis=0)
    columns = np.stack([place, *(steps[rows - lag] for lag in (*range(1, REMOTE + 1), 0))], axis=2)
    pace = np.sqrt(np.maximum(uniform_filter1d(squares, 5 * REMOTE), squares / (5 * REMOTE))[rows])
    columns = (columns / pace[:, None, None]).reshape(-1, REMOTE + 2)
    left = np.array(np.linalg.qr(columns, mode="r"))[:, -1] ** 2
    gain = left[RECENT + 1 : -1].sum() / left[RECENT + 1 :].sum()
    chance = (REMOTE - RECENT) * np.log(len(columns)) / len(columns)
    return gain - chance, columns[:, 1] @ columns[:, -1] / left.sum()
