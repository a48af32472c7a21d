"""The samples that describe the mover, out of those that a device delivered."""

from dataclasses import replace

import numpy as np
import xarray as xr

from workbench._support.arrays import Bools, Floats
from workbench.langevin.terms import squared_lengths
from workbench.trajectories.runs import Runs, recorded_runs

GAP = 1.5  # a break over this many of the steps beside it is a gap, and not the user's own
GLITCH_ROUNDS = 3
LEAP = 2.0  # a gap crossed at this many times the top speed was not crossed by moving
JUMP = 4.0  # nor was a step that is this many times those beside it, and nearly all others
SOME = 100_000  # samples, of which a quantile is taken


def clean_runs(ds: xr.Dataset) -> Runs:
    """The runs, joined across gaps, without held samples and glitches."""
    return cleaned(joined_runs(ds))[0]


def joined_runs(ds: xr.Dataset) -> Runs:
    """The runs, joined wherever only lost samples or a long step parted them."""
    runs = recorded_runs(ds)
    after = runs.offsets[1:-1]
    joins = runs.trial[1:] == runs.trial[:-1]
    if joins.any():
        steps = runs.steps()
        gaps = runs.time[after] - runs.time[after - 1]
        beside = np.fmin(steps[after - 1], steps[np.minimum(after + 1, len(steps) - 1)])
        joins &= ~(gaps <= GAP * beside) | (runs.source[after] - runs.source[after - 1] > 1)
        if "contact" in ds and ds.contact.dims == ("sample",):
            touching = ds.contact.values[runs.source] > 0
            joins &= touching[after] == touching[after - 1]
        moves = _moves(runs)
        speeds = moves / steps
        if np.isfinite(speeds).any():
            top = np.nanquantile(speeds[:: len(speeds) // SOME + 1], 0.999)
            joins &= ~(moves[after] > LEAP * top * gaps)
    kept = np.append(True, ~joins)[: len(runs.trial)]
    offsets = np.append(runs.offsets[:-1][kept], len(runs.time))
    return replace(runs, offsets=offsets, trial=runs.trial[kept], run=runs.run[kept])


def cleaned(runs: Runs) -> tuple[Runs, int, int]:
    """The runs without held samples and glitches, and how many there were of each."""
    from workbench.langevin.fit.recording._kernels import glitches, held, spikes

    repeats = held(_moves(runs), runs.offsets)
    runs = keeping(runs, ~repeats)
    before = len(runs.time)
    for _ in range(GLITCH_ROUNDS):  # one glitch may hide another
        strays = glitches(runs.time, runs.steps(), runs.position, _moves(runs), runs.offsets) > 0
        runs = keeping(runs, ~strays)
        if not strays.any():
            break
    runs = keeping(runs, spikes(runs.time, runs.steps(), runs.position, runs.offsets) == 0)
    jumps = _jumps(runs)
    return runs.split(jumps), int(repeats.sum()), before - len(runs.time) + int(jumps.sum())


def _jumps(runs: Runs) -> Bools:
    """The samples at which the tracker turned to something else, and stayed with it."""
    from workbench.langevin.fit.recording._kernels import TOP

    steps, moves, some = runs.steps(), _moves(runs), slice(None, None, len(runs.time) // SOME + 1)
    moves[runs.offsets[:-1]] = 0.0
    if not (moving := moves[some] > 0).any():
        return np.zeros(len(moves), bool)
    moves /= np.fmax(steps / np.median(steps[some][moving]), 1.0)
    beside = np.maximum(np.roll(moves, 1), np.roll(moves, -1))
    return moves > JUMP * np.maximum(beside, np.quantile(moves[some][moving], TOP))


def thinned(runs: Runs, least_step: float) -> Runs:
    """The runs with at least this many seconds between samples."""
    from workbench.langevin.fit.recording._kernels import spaced

    return keeping(runs, spaced(runs.time, runs.offsets, least_step)) if least_step else runs


def squared_moves(runs: Runs) -> Floats:
    """Each sample's squared distance from the one before, also between stretches."""
    return squared_lengths(np.diff(runs.position, axis=0, prepend=runs.position[:1]))


def _moves(runs: Runs) -> Floats:
    return np.sqrt(squared_moves(runs))


def keeping(runs: Runs, kept: Bools) -> Runs:
    """The flagged samples, in the same stretches."""
    if kept.all():
        return runs
    offsets = np.append(0, np.cumsum(kept))[runs.offsets]
    samples = runs.time[kept], runs.position[kept], runs.source[kept]
    return Runs(*samples, offsets, runs.trial, runs.run)
