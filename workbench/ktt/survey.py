"""What a trial says about itself before any stroke is fitted: its noise, its lobes, its tempo.

The refined method measures everything against these, so it assumes no unit, rate or speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.ktt._types import Array
from workbench.ktt.profiles import ONE_SIGMA
from workbench.ktt.sampling import (
    PEAK_SMOOTHING_S,
    Track,
    interpolate,
    lengths,
    lobe_samples,
    salient_samples,
    smoothed_speed,
    track_speed,
)

LEAST_SMOOTHING = 0.85
"""In samples."""
SPEED_NOISE = 0.04
"""The speed is smoothed until its noise is this share of the usual speed."""
PEAK_SDS = 3
"""A peak of the smoothed speed must stand out by this many SDs of its noise."""
CHI_SQUARE_MEDIAN = {1: 0.4549, 2: 1.3863}
MAX_DETOUR = 2.0
"""A lobe that is this many times as long as its chord turns too far for one stroke."""


@dataclass(frozen=True)
class Survey:
    """A trial's moving runs, each from the origin, in units of `scale` and of samples."""

    scale: float  # the usual step, in the data's units
    paths: list[Array]
    speeds: list[Array]  # smoothed, and 0 where they are only noise
    salient: list[Array]  # the samples between lobes
    noise: float  # the sensor's variance on each axis, as if it were white
    width: float  # of the usual lobe
    length: float
    energy: float  # the squared speeds of the mean lobe, summed


def survey(tracks: Sequence[Track]) -> Survey:
    scale = float(np.median([np.abs(track.path - track.path[0]).max() for track in tracks]))
    paths, hold = without_holds([(track.path - track.path[0]) / scale for track in tracks])
    noise = sensor_noise(paths, hold)
    speeds, blur = clear_speeds(paths, noise, hold)
    speeds = without_jumps(speeds, (PEAK_SDS + 1) * blur)
    salient = [salient_samples(speed, PEAK_SDS * blur) for speed in speeds]
    speeds = [np.where(v > (PEAK_SDS + 1) * blur, v, 1e-6 * v) + 1e-14 for v in speeds]
    step = usual(np.concatenate(speeds))
    paths, speeds = [path / step for path in paths], [speed / step for speed in speeds]
    salient = [without_loops(*run) for run in zip(paths, speeds, salient, strict=True)]
    runs = list(zip(speeds, salient, strict=True))
    widths = np.concatenate([np.diff(lobe_samples(*run, ONE_SIGMA))[:, 0] / 2 for run in runs])
    sizes = np.concatenate([np.add.reduceat(speed, cuts[:-1]) for speed, cuts in runs])
    width = float(np.exp(np.average(np.log(np.maximum(widths, 1)), weights=sizes)))
    energy = sum(np.sum(speed * speed) for speed in speeds) / len(sizes)
    return Survey(
        scale * step, paths, speeds, salient, noise / step**2, width, usual(sizes), energy
    )


def peak_lobes(track: Track) -> Array:
    """The salient samples between the speed peaks that `quality` counts.

    A movement so fast that their smoothing would erase it is cut at its own lobes instead.
    """
    if track.step < PEAK_SMOOTHING_S / 3:
        seen = survey([track])
        if seen.width * track.step < PEAK_SMOOTHING_S:
            return seen.salient[0]
    return salient_samples(track_speed(track))


def usual(sizes: Array) -> float:
    """The mean, weighted by the sizes themselves so that pauses and dots do not count."""
    return float(np.sum(sizes * sizes) / sizes.sum())


def without_holds(paths: Sequence[Array]) -> tuple[list[Array], int]:
    """Paths in which a position that the logger only repeated is moved on, and the usual hold.

    A hold is the number of samples for which a position stays. Where three quarters of the way
    is covered in holds of one sample nothing changes, and longer holds remain as pauses.
    """
    steps = [lengths(path[1:] - path[:-1]) for path in paths]
    least = 1e-6 * max(step.max() for step in steps)
    moves = [np.flatnonzero(step > least) for step in steps]
    holds = np.concatenate([np.diff(move) for move in moves])
    jumps = np.concatenate([step[move[1:]] for step, move in zip(steps, moves, strict=True)])
    if len(holds) < 8:
        return list(paths), 1
    covered = np.cumsum(np.bincount(holds, jumps))
    hold = int(np.searchsorted(covered, 0.7501 * covered[-1]))
    if hold == 1:
        return list(paths), 1
    out = []
    for path, move in zip(paths, moves, strict=True):
        first, last = np.append(0, move + 1), np.append(move, len(path) - 1)
        inset = np.minimum(last - first, hold - 1) / 2
        known = np.column_stack([first + inset, last - inset]).ravel()
        out.append(interpolate(np.arange(len(path)), known, np.repeat(path[first], 2, axis=0)))
    return out, hold


def sensor_noise(paths: Sequence[Array], hold: int) -> float:
    """The variance of the positions' noise on one axis, times the hold over which it persists.

    Fourth differences remove smooth movement, and multiply the variance of white noise by 70.
    Only their part across the path counts: along it lie the errors of an uneven clock.
    The median passes over the corners.
    """
    paths = [path[::hold] for path in paths]
    rough = np.concatenate([np.diff(path, 4, axis=0) for path in paths])
    heading = np.concatenate([path[4:] - path[:-4] for path in paths])
    size, axes = lengths(heading), rough.shape[1] - 1
    rough, heading, size = (values[size > 1e-6] for values in (rough, heading, size))
    if not len(rough):
        return 0.0
    across = lengths(rough) ** 2 - (np.einsum("ia,ia->i", rough, heading) / size) ** 2
    return hold * max(float(np.median(across)), 0) / CHI_SQUARE_MEDIAN[axes] / 70


def clear_speeds(paths: Sequence[Array], noise: float, hold: int) -> tuple[list[Array], float]:
    """The speeds after as much smoothing as the noise calls for, and the SD of what is left.

    A Gaussian of s samples leaves the variance noise / (4 sqrt(pi) s^3) in the velocity.
    """
    smoothing, longest = LEAST_SMOOTHING * hold, max(map(len, paths))
    while True:
        speeds = [smoothed_speed(path, smoothing) for path in paths]
        blur = float(np.sqrt(noise / (4 * np.sqrt(np.pi) * (smoothing**2 + 1 / 3) ** 1.5)))
        if blur <= SPEED_NOISE * usual(np.concatenate(speeds)) or 16 * smoothing > longest:
            return speeds, blur
        smoothing *= 1.3


def without_jumps(speeds: list[Array], still: float) -> list[Array]:
    """Speeds cut off far above the rest, so that a tracker's glitch does not dwarf the movement."""
    every = np.concatenate(speeds)
    moving = np.sort(every[every > max(still, 1e-6 * every.max())])
    top = 4 * moving[int(0.9 * len(moving))] if len(moving) else np.inf
    return [np.minimum(speed, top) for speed in speeds]


def without_loops(path: Array, speed: Array, salient: Array) -> Array:
    """The salient samples, and more that halve any lobe which turns too far, as a spiral does."""
    travelled = np.cumsum(speed) - speed / 2
    while True:
        way = np.diff(travelled[salient])
        loops = way > MAX_DETOUR * lengths(np.diff(path[salient], axis=0))
        loops &= way > 8
        if not loops.any():
            return salient
        middles = np.searchsorted(travelled, travelled[salient[:-1][loops]] + way[loops] / 2)
        more = np.union1d(salient, middles)
        if len(more) == len(salient):
            return salient
        salient = more
