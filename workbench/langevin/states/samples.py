"""Evenly spaced samples from any clock, at a rate at which a few earlier steps tell all."""

import numpy as np
from scipy.ndimage import median_filter

from workbench._support.arguments import Refusal, positive
from workbench._support.arrays import Floats, offsets_of, ranges
from workbench.langevin.fit import choose_step, has_enough, share_of
from workbench.trajectories.runs import MISSED_SAMPLE, Runs

MOST = 0.9  # the grid suits this share of the recorded time
LONG_GAP = 4  # in which no step counts as longer than so many usual ones
BRIDGE = 1.9  # a step of more grid steps than this is a gap
PILOT = 150_000, 20_000  # samples, and the most in one stretch


def even_samples(runs: Runs, rate: float | None) -> tuple[Runs, float, Floats]:
    """The runs on an even grid, its step, and some of the samples' spacings, in such steps.

    The step is the nearest to `rate`, or else the least that the clock and the device allow.
    """
    if not np.any(runs.lengths > 2):
        raise Refusal("No trial has three positions in a row, so there is nothing to fit.")
    steps = runs.steps()
    tick = _tick(steps := steps[steps > 0])
    if rate is None:
        step = max(_clock_step(steps), _device_step(share_of(runs, *PILOT)))
        step = np.ceil(step / tick - 0.04) * tick if tick else step
    else:
        step = 1 / positive("rate", rate, "samples a second")
        step = max(round(step / tick), 1) * tick if tick else step
    grid, spacings = _on_grid(runs, step, tick)
    return grid, float(step), spacings


def _clock_step(steps: Floats) -> float:
    """The least step that the clock keeps up. A lone long step does not set it; a stretch does."""
    weights = np.minimum(steps, LONG_GAP * np.median(steps))
    lasting, lone = (
        np.quantile(own, MOST, weights=weights, method="inverted_cdf")
        for own in (median_filter(steps, 5), steps)
    )
    return max(lasting, lone / BRIDGE)


def _device_step(runs: Runs) -> float:
    """The least step that outlasts any filter, and where tracker noise does not swamp chance."""
    if not has_enough(runs):
        return 0.0
    least, found = choose_step(runs, thin=True)
    mass, memory, _, tracker = found.parameters
    # Over a step h, chance adds about h^3 / (h + mass + memory)^2 to the variance of a position.
    excess = np.polysub([2.0, 0.0, 0.0, 0.0], tracker * np.poly([-mass - memory] * 2))
    return max(least, np.roots(excess).real.max())


def _tick(steps: Floats) -> float:
    """The step of an even clock, whatever it misses or rounds; 0 if the clock is uneven."""
    usual = np.quantile(steps, 0.5, method="lower")
    tick = float(steps[(steps < MISSED_SAMPLE * usual) & (steps > usual / MISSED_SAMPLE)].mean())
    whole, blocks = np.maximum(np.rint(steps / tick), 1), np.arange(0, len(steps), 50)
    pace = np.add.reduceat(steps, blocks) / np.add.reduceat(whole, blocks) / tick
    even = np.mean(abs(steps / tick - whole) > 0.3) < 0.2 and np.mean(abs(pace - 1) < 0.05) > MOST
    return tick if even else 0.0


def _on_grid(runs: Runs, step: float, tick: float) -> tuple[Runs, Floats]:
    """On an even clock the samples are taken as they are, and on any other interpolated."""
    gaps, stride = runs.steps(), round(step / tick) if tick else step
    gaps = np.maximum(np.rint(gaps / tick), 1) if tick else gaps
    runs = runs.split(gaps > BRIDGE * stride)
    gaps[runs.offsets[:-1]] = stride
    spacings = np.concatenate([own[:200] for own in np.array_split(gaps, 50)]) / stride
    if tick and stride == 1:
        return runs, spacings
    clock = np.cumsum(gaps)
    first, last = clock[runs.offsets[:-1]], clock[runs.offsets[1:] - 1]
    counts = ((last - first) / stride + 1e-6).astype(np.int64) + 1
    grid = first.repeat(counts) + stride * ranges(0 * counts, counts)
    time, *axes = (np.interp(grid, clock, values) for values in (runs.time, *runs.position.T))
    source = runs.source[np.searchsorted(clock, grid, "right") - 1]
    return Runs(
        time, np.column_stack(axes), source, offsets_of(counts), runs.trial, runs.run
    ), spacings
