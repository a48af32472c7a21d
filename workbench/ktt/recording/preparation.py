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

The input, `tracks`, is a trial's runs at even steps. Each has a `path`, and a `period`: the number
of samples for which the device keeps a position. A `RunIndex` has each run's first sample
(`offsets`) and number of samples (`counts`), and each sample's `run`. `Noise` has three variances:
the `sensor`'s on each axis, the part of that which is rounding (`grid`), and the `clock`'s. `once`
caches a function's result for a trial.

`index.steps` gives each sample's step within its run, and `lengths` the lengths of vectors.
`speed_peaks` finds the peaks that stand out by at least a given amount, `lobes_between` cuts the
runs at the slowest sample between each two, and `halved` cuts chosen lobes at half their length. A
lobe's *chord* is the straight line between its ends.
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
    axes: Array  # rows: the directions of the pose's axes in the data
    scale: float  # the usual step, in the data's units
    gaps: Array  # which samples only bridge a gap in the clock
    noise: Noise
    speed: Array  # smoothed, and next to 0 at rest
    lobes: Array  # (lobe, 2): their first and last samples
    width: float  # of the usual lobe, in samples
    length: float  # of the usual lobe
    energy: float  # the sum of all squared speeds, over the number of lobes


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
    path = spatial(path / mean_step)  # with three axes; z is 0 in a plane
    axes = _standard_axes(path, dim)
    # Each sample (i) is projected on each of the pose's axes (b), by a sum over the data's (a).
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
        """The longest vector, as (1, 3). Rounding makes the first of equally long ones win."""
        return points[[lengths(points).round(6).argmax()]]

    first = unit(farthest(path))  # `unit` scales a vector to length 1
    # The third axis is the normal of the plane of the first two. For a flat path it is UP, which is
    # (0, 0, 1). In 3D, first x point is normal to the plane through that point, and its length is
    # the point's distance from the first axis. `square_to(a, b)` is the unit vector at right angles
    # to a that is nearest to b. If the path is a line, b is 0, and it picks some such vector.
    normal = square_to(first, farthest(np.cross(first, path))) if dim == 3 else UP
    return np.vstack([first, np.cross(normal, first), normal])


def clear_speed(trial: Standardised, smoothing: float) -> Speed:
    """The speed after at least this much smoothing, and more if its noise calls for it.

    The derivative of a Gaussian of s samples leaves 1 / (4 sqrt(pi) s^3) of white noise's variance
    in the velocity; that share is the `gain`. The velocity is a central difference, which averages
    over two samples and so adds 2^2 / 12 = 1/3 to s^2. An error of the clock moves a sample by the
    speed times that error, so it counts as noise of the variance clock * speed^2.
    """
    index = trial.index
    noise = trial.noise
    most = min(index.counts.max() / 16, MOST_SMOOTHING)
    while True:
        speed = smoothed_speed(trial.path, index, smoothing)
        gain = 1 / (4 * np.sqrt(np.pi) * (smoothing**2 + 1 / 3) ** 1.5)
        relative_sd = np.sqrt(gain * (noise.sensor / usual(speed) ** 2 + noise.clock))
        # "Not over" also ends the loop at a NaN, which `usual` gives if the speed is 0 throughout.
        if not relative_sd > SPEED_NOISE or smoothing > most:
            break
        smoothing *= MORE_SMOOTHING

    # The speed is noisier near a run's ends. Elsewhere a sample's error enters the velocities
    # before and after it with opposite signs, and the smoothing nearly cancels them. An end sample
    # has only one side. Its error passes with the Gaussian's peak weight 1 / (sqrt(2 pi) s),
    # doubled since the filter mirrors the run. Squared that is 2 / (pi s^2), about 4.5 s times the
    # gain. Away from the end, it fades as the Gaussian's square.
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
    # `noise_sd` grows with the speed and towards a run's ends. Its least value is thus about that
    # of a still pen within a run, and gives one limit of rest for the whole trial.
    speed = np.where(speed > REST_SDS * noise_sd.min(), speed, 1e-4 * speed)
    step = usual(speed)
    speed = speed / step + 1e-6  # positive even where the pen is perfectly still
    path = trial.path / step

    lobes = _without_loops(path, trial.index, speed, lobes)
    sizes = lobe_lengths(speed, lobes)  # the distance along each lobe
    # A lobe's width is half the time from 16% to 84% of that distance, and here at least a sample.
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
        is_loop = lobe_lengths(speed, lobes) > longest
        shorter = halved(speed, index, lobes, is_loop)
        if len(shorter) == len(lobes):
            return lobes
        lobes = shorter
