"""What a trial says about itself before any stroke is fitted: its noise, its lobes, its tempo.

The refined method measures everything against these, so it assumes no unit, rate or speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from workbench._support.arrays import changes
from workbench.ktt._types import Array
from workbench.ktt.geometry import UP, lengths, spatial, square_to
from workbench.ktt.recording.lobes import (
    RunIndex,
    halved,
    lobe_lengths,
    lobe_widths,
    smoothed_speed,
    speed_lobes,
)
from workbench.ktt.recording.noise import Noise, bridged, measure_noise, without_holds
from workbench.ktt.recording.sampling import Track, once

PEAK_SMOOTHING_S = 0.01
LEAST_SMOOTHING = 0.6
"""In samples."""
SPEED_NOISE = 0.04
"""The speed is smoothed until its noise is this share of the usual speed."""
PEAK_SDS, COUNTED_SDS, REST_SDS = 3, 5, 4
"""In SDs of the smoothed speed's noise: what a peak must stand out by to start a stroke and to be
counted, and what is still rest."""
QUIET = 0.01
"""Noise under this share of the usual speed makes peaks only where the pen rests."""
GLITCH = 4
"""How many times faster than the movement a tracker's jump is."""
MAX_DETOUR = 2.0
"""A lobe that is this many times as long as its chord turns too far for one stroke."""
WIDE_LOBE = 1.3
"""A lobe this many times as wide as the usual one may well hide a second stroke."""


@dataclass(frozen=True)
class Prepared:
    """A trial's moving runs, each from the origin, in axes and units of their own."""

    index: RunIndex
    axes: Array  # rows: the directions of its axes in the data
    scale: float  # the usual step, in the data's units
    path: Array
    speed: Array  # smoothed, and next to 0 where it is only noise
    lobes: Array
    gaps: Array  # which samples only bridge a gap in the clock
    noise: Noise
    width: float  # of the usual lobe
    length: float
    energy: float  # the squared speeds of the mean lobe, summed


@once
def measured(tracks: Sequence[Track]) -> tuple[RunIndex, Array, Array, float, int, Array, Noise]:
    """The runs' index; their `canonical` path, axes and unit; and their hold, gaps and noise."""
    index = RunIndex.of(tracks)
    path, axes, unit = canonical(np.concatenate([t.path - t.path[0] for t in tracks]), index)
    path, hold = without_holds(path, index)
    gaps = bridged(path, index, hold)
    noise = measure_noise(path, index, hold, gaps, round(tracks[0].grid / unit, 6))
    if noise.clock:  # so uneven stamps are wrong, and not just uneven
        jitter = np.average([track.jitter**2 for track in tracks], weights=index.counts)
        noise = noise._replace(clock=max(noise.clock, float(jitter)))
    return index, path, axes, unit, hold, gaps, noise


@once
def prepare(tracks: Sequence[Track]) -> Prepared:
    index, path, axes, unit, hold, gaps, noise = measured(tracks)
    speed, smoothing, blur = clear_speed(path, index, noise, LEAST_SMOOTHING * hold)
    rest = REST_SDS * blur.min()
    speed = without_jumps(speed, rest, smoothing)
    lobes = speed_lobes(speed, index, PEAK_SDS * blur)

    speed = np.where(speed > rest, speed, 1e-4 * speed)
    step = usual(speed)
    path, speed = path / step, speed / step + 1e-6
    lobes = without_loops(path, index, speed, lobes)
    widths, sizes = lobe_widths(speed, lobes), lobe_lengths(speed, lobes)
    width = float(np.exp(np.sum(sizes * np.log(np.maximum(widths, 1))) / sizes.sum()))
    energy = float(np.sum(speed * speed)) / len(lobes)
    scale, length = unit * step, usual(sizes)
    noise = Noise(noise.sensor / step**2, noise.grid / step**2, noise.clock)
    return Prepared(index, axes, scale, path, speed, lobes, gaps, noise, width, length, energy)


@once
def counted_speed(tracks: Sequence[Track]) -> tuple[Array, RunIndex, Array]:
    """The speed whose peaks `quality` counts, and what they must stand out by."""
    index, path, _, _, hold, _, noise = measured(tracks)
    smoothing = max(PEAK_SMOOTHING_S / tracks[0].step, LEAST_SMOOTHING * hold * (hold > 1))
    speed, used, blur = clear_speed(path, index, noise, smoothing)
    noisy = used > smoothing or blur.min() > QUIET * usual(speed)
    return speed, index, COUNTED_SDS * blur * (noisy | (speed < COUNTED_SDS * blur))


@once
def peak_lobes(tracks: Sequence[Track]) -> Array:
    """A lobe for each speed peak that `quality` counts.

    A movement so fast that their smoothing would erase it is cut at its own lobes instead.
    """
    if tracks[0].step < PEAK_SMOOTHING_S / 3:
        trial = prepare(tracks)
        if trial.width * tracks[0].step < PEAK_SMOOTHING_S:
            return trial.lobes
    return speed_lobes(*counted_speed(tracks))


def narrow_lobes(trial: Prepared) -> Array:
    """The lobes, cut where gaps begin and end, and with the wide ones halved.

    A stroke that starts out across two others tends to stay there, with small ones on top of it,
    whereas two halves of one stroke are easily merged.
    """
    edges = np.flatnonzero(trial.gaps[1:] != trial.gaps[:-1])
    lobes = trial.index.lobes(np.append(trial.lobes[:, 0], edges))
    wide = lobe_widths(trial.speed, lobes) > WIDE_LOBE * trial.width
    return halved(trial.speed, trial.index, lobes, wide)


def fixed_lobes(tracks: Sequence[Track], number: str | int) -> Array:
    """The `peak_lobes`; or so many in each run: the longest, halved if they are too few."""
    if isinstance(number, str):
        return peak_lobes(tracks)
    trial = prepare(tracks)
    lobes, runs = trial.lobes, len(trial.index.counts)
    while True:
        run = trial.index.run[lobes[:, 0]]
        order = np.lexsort((-lobe_lengths(trial.speed, lobes), run))
        rank = np.argsort(order) - np.searchsorted(run, run)
        spare = np.bincount(run, minlength=runs)[run] - number
        more = halved(trial.speed, trial.index, lobes, rank < -spare)
        if len(more) == len(lobes):
            kept = np.flatnonzero(rank < number)
            return trial.index.lobes(lobes[kept[~changes(run[kept])], 0])
        lobes = more


def canonical(path: Array, index: RunIndex) -> tuple[Array, Array, float]:
    """The path along axes and in a unit of its own, with these two.

    It is rounded to a millionth of its mean step. A moved, turned or rescaled recording then
    gives the very same numbers, and the search cannot magnify their rounding errors.
    """
    dim, unit = path.shape[1], float(np.mean(lengths(index.steps(path))))
    path = spatial(path / unit)

    def farthest(points: Array) -> Array:
        return np.asarray(points[[lengths(points).round(6).argmax()]])

    first = farthest(path)
    first /= lengths(first)
    normal = square_to(first, farthest(np.cross(first, path)))[0] if dim == 3 else UP
    axes = np.array([first[0], np.cross(normal, first[0]), normal])
    return np.round(np.einsum("ia,ba->ib", path, axes[:dim]), 6), axes, unit


def usual(sizes: Array) -> float:
    """The mean, weighted by the sizes themselves so that pauses and dots do not count."""
    return float(np.sum(sizes * sizes) / sizes.sum())


def clear_speed(
    path: Array, index: RunIndex, noise: Noise, smoothing: float
) -> tuple[Array, float, Array]:
    """The speed after as much smoothing as the noise calls for, that smoothing, and the SD left.

    A Gaussian of s samples leaves the variance noise / (4 sqrt(pi) s^3) in the velocity, and the
    central difference adds 1/3 to s^2. At a run's end, whose noise nothing cancels, it leaves
    about 4.5 s times as much.
    """
    while True:
        speed = smoothed_speed(path, index, smoothing)
        left = 1 / (4 * np.sqrt(np.pi) * (smoothing**2 + 1 / 3) ** 1.5)
        share = np.sqrt(left * (noise.sensor / usual(speed) ** 2 + noise.clock))
        if not share > SPEED_NOISE or smoothing > min(index.counts.max() / 16, 100):
            break
        smoothing *= 1.3
    at = np.arange(len(speed))
    inside = np.minimum(at - index.offsets[index.run], index.offsets[index.run + 1] - 1 - at)
    left = left * (1 + 4.5 * smoothing * np.exp(-((inside / smoothing) ** 2)))
    return speed, smoothing, np.sqrt(left * (noise.sensor + noise.clock * speed**2))


def without_jumps(speed: Array, rest: float, smoothing: float) -> Array:
    """The speed, cut off so that a tracker's glitch does not dwarf the movement.

    A glitch is far faster than most of the movement, and than any speed that outlasts the
    smoothing. By the first test alone, brief writing in a long slow drift would be one.
    """
    moving = np.sort(speed[speed > max(rest, 1e-9 * speed.max())])
    common = moving[int(0.9 * len(moving))] if len(moving) else np.inf
    if speed.max() <= GLITCH * common:
        return speed
    lasting = ndimage.median_filter(speed, 2 * round(10 * smoothing) + 1, mode="constant").max()
    return np.asarray(np.minimum(speed, GLITCH * max(common, lasting)))


def without_loops(path: Array, index: RunIndex, speed: Array, lobes: Array) -> Array:
    """The lobes, with any that turn too far halved until they do not, as for a spiral."""
    while True:
        chords = lengths(path[lobes[:, 1]] - path[lobes[:, 0]])
        loops = lobe_lengths(speed, lobes) > np.maximum(MAX_DETOUR * chords, 8)
        shorter = halved(speed, index, lobes, loops)
        if len(shorter) == len(lobes):
            return lobes
        lobes = shorter
