"""The scales that a trial supplies for its own fit: its unit, its noise and its tempo.

The refined method measures everything against these, so it assumes no unit, rate or speed.
There are three steps:

1. `standardised` turns and scales the path into a standard pose, and measures its noise.
2. `clear_speed` smooths the speed as far as that noise calls for.
3. `prepare` cuts that speed into lobes, and takes the usual lobe's width, length and energy.

Time is counted in samples throughout, and paths are (sample, axis) with the runs end to end. A
*step* is the way from one sample to the next. A *lobe* lasts from one minimum of the speed to the
next. The *usual* step or lobe is a mean in which each counts by its length, so pauses do not count.
The thresholds below are conventions.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from workbench.ktt._types import Array
from workbench.ktt.geometry import UP, lengths, spatial, square_to, unit
from workbench.ktt.recording.lobes import (
    RunIndex,
    halved,
    lobe_lengths,
    lobe_widths,
    lobes_between,
    smoothed_speed,
    speed_peaks,
)
from workbench.ktt.recording.noise import Noise, bridged, measure_noise
from workbench.ktt.recording.sampling import Tracks, once

LEAST_SMOOTHING = 0.6
"""In periods of the device: the narrowest Gaussian that still averages neighbouring samples."""
MOST_SMOOTHING = 100
"""In samples; and no Gaussian is wider than a sixteenth of the longest run."""
SPEED_NOISE = 0.04
"""The speed is smoothed until its noise is this share of the usual speed."""
PEAK_SDS = 3
"""A peak gets a first stroke if it stands out by so many SDs of the smoothed speed's noise."""
REST_SDS = 4
"""A speed under so many SDs of its noise is rest."""
MAX_DETOUR = 2.0
"""A lobe this many times as long as its chord, such as 220 degrees of a circle, is halved."""
LEAST_LOOP = 8
"""In usual steps. A shorter lobe is never taken for a loop."""
MORE_SMOOTHING = 1.3
"""Each try widens the Gaussian by this factor, which cuts the speed's noise by about a third."""


@dataclass(frozen=True)
class Standardised:
    """A trial's runs end to end, each from the origin, in a standard pose."""

    index: RunIndex
    path: Array
    axes: Array  # rows: the directions of the pose's axes in the data
    unit: float  # the mean step, in the data's units
    gaps: Array  # which samples only bridge a gap in the clock
    noise: Noise


class Speed(NamedTuple):
    """A smoothed speed."""

    values: Array
    smoothing: float  # the SD of the Gaussian that was used
    noise_sd: Array  # what is left of the noise, at each sample


@dataclass(frozen=True)
class Prepared:
    """A `Standardised` trial in units of its usual step, with its lobes and their scales."""

    index: RunIndex
    path: Array
    axes: Array  # as in `Standardised`, like the gaps
    scale: float  # the usual step, in the data's units
    gaps: Array
    noise: Noise
    speed: Array  # smoothed, and next to 0 at rest
    lobes: Array  # (lobe, 2): their first and last samples
    width: float  # of the usual lobe, in samples
    length: float  # of the usual lobe
    energy: float  # the squared speeds of the mean lobe, summed


@once
def standardised(tracks: Tracks) -> Standardised:
    """The trial in its standard pose, with its noise.

    The path is rounded to a millionth of its mean step. A moved, turned or rescaled recording then
    gives the very same numbers, and the search cannot magnify their rounding errors.
    """
    index = RunIndex.of(tracks)
    path = np.concatenate([track.path - track.path[0] for track in tracks])
    mean_step = lengths(index.steps(path)).mean()
    dim = path.shape[1]
    path = spatial(path / mean_step)
    axes = _standard_axes(path, dim)
    path = np.einsum("ia,ba->ib", path, axes[:dim]).round(6)
    gaps = bridged(path, index, tracks[0].period)
    noise = measure_noise(path, index, gaps, tracks, mean_step)
    return Standardised(index, path, axes, mean_step, gaps, noise)


def _standard_axes(path: Array, dim: int) -> Array:
    """The standard pose's three axes, as rows.

    The first points to the farthest sample. In 3D the second points towards the sample that is
    farthest from that line.
    """

    def farthest(points: Array) -> Array:
        return points[[lengths(points).round(6).argmax()]]

    first = unit(farthest(path))
    normal = square_to(first, farthest(np.cross(first, path))) if dim == 3 else UP
    return np.vstack([first, np.cross(normal, first), normal])


def clear_speed(trial: Standardised, smoothing: float) -> Speed:
    """The speed after at least this much smoothing, and more if its noise calls for it.

    The derivative of a Gaussian of s samples leaves 1 / (4 sqrt(pi) s^3) of white noise's variance
    in the velocity. The central difference adds 1/3 to s^2.
    """
    index = trial.index
    noise = trial.noise
    most = min(index.counts.max() / 16, MOST_SMOOTHING)
    while True:
        speed = smoothed_speed(trial.path, index, smoothing)
        gain = 1 / (4 * np.sqrt(np.pi) * (smoothing**2 + 1 / 3) ** 1.5)
        relative_sd = np.sqrt(gain * (noise.sensor / usual(speed) ** 2 + noise.clock))
        if not relative_sd > SPEED_NOISE or smoothing > most:
            break
        smoothing *= MORE_SMOOTHING

    # At a run's end no neighbour cancels the last sample's noise. It passes with the Gaussian's
    # peak weight, doubled by the mirror. Squared that is 2 / (pi s^2), or 4.5 s times the gain.
    since_start = np.arange(len(speed)) - index.offsets[index.run]
    from_end = np.minimum(since_start, index.counts[index.run] - 1 - since_start)
    gain *= 1 + 4.5 * smoothing * np.exp(-((from_end / smoothing) ** 2))
    return Speed(speed, smoothing, np.sqrt(gain * (noise.sensor + noise.clock * speed**2)))


@once
def prepare(tracks: Tracks) -> Prepared:
    """A trial's moving runs, ready to be fitted."""
    trial = standardised(tracks)
    speed, _, noise_sd = clear_speed(trial, LEAST_SMOOTHING * tracks[0].period)
    peaks = speed_peaks(speed, trial.index, PEAK_SDS * noise_sd)
    lobes = lobes_between(peaks, speed, trial.index)

    # Rest must add nothing to a lobe's width. It keeps a trace of speed, so that the way that has
    # been travelled still rises with each sample, and can be turned back into a time.
    speed = np.where(speed > REST_SDS * noise_sd.min(), speed, 1e-4 * speed)
    step = usual(speed)
    speed = speed / step + 1e-6
    path = trial.path / step

    lobes = _without_loops(path, trial.index, speed, lobes)
    sizes = lobe_lengths(speed, lobes)
    log_widths = np.log(lobe_widths(speed, lobes).clip(1))
    sensor, grid, clock = trial.noise
    return Prepared(
        trial.index,
        path,
        trial.axes,
        scale=trial.unit * step,
        gaps=trial.gaps,
        noise=Noise(sensor / step**2, grid / step**2, clock),
        speed=speed,
        lobes=lobes,
        width=np.exp(np.average(log_widths, weights=sizes)),
        length=usual(sizes),
        energy=np.sum(speed**2) / len(lobes),
    )


def usual(sizes: Array) -> float:
    """The mean, weighted by the sizes themselves so that pauses and dots do not count."""
    return np.sum(sizes**2) / sizes.sum()


def _without_loops(path: Array, index: RunIndex, speed: Array, lobes: Array) -> Array:
    """The lobes, with any that turn too far halved until they do not, as for a spiral."""
    while True:
        start, end = path[lobes.T]
        longest = np.maximum(MAX_DETOUR * lengths(end - start), LEAST_LOOP)
        shorter = halved(speed, index, lobes, lobe_lengths(speed, lobes) > longest)
        if len(shorter) == len(lobes):
            return lobes
        lobes = shorter
