"""The speed of a trial's runs, its peaks, and the lobes between its minima.

A *lobe* is the stretch from one minimum of the speed to the next, and gets one stroke to start
with. A set of lobes is an array (lobe, 2) of their first and last samples, which are the paper's
salient points. A trial's runs lie end to end in one array, and time is counted in samples. So a
speed is a distance for each sample, and its sum is the *way*: the distance along the path.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, signal

from workbench._support.arrays import offsets_of, owners
from workbench.ktt._types import Array
from workbench.ktt.geometry import lengths
from workbench.ktt.primitives.profiles import TIMING_SHARES
from workbench.ktt.recording.sampling import Tracks
from workbench.ktt.runs import slices_at

PEAK_PROMINENCE = 0.02
"""A peak must stand out by this share of its run's top speed."""
PEAK_WINDOW = 20_001
"""In samples: the window in which a peak's prominence is measured.

Without one, the time for a rhythmic run would grow with the square of its length.
"""


@dataclass(frozen=True)
class RunIndex:
    """Which samples are whose, for runs that lie end to end."""

    offsets: Array  # each run's first sample, and then the number of all samples
    counts: Array  # each run's number of samples
    run: Array  # for each sample, the index of its run
    before: Array  # for each sample, the index of the one before; at a run's start, its own

    @classmethod
    def of(cls, tracks: Tracks) -> Self:
        """The index of these runs. Counts of 2 and 3 give offsets 0 2 5, and `run` 0 0 1 1 1."""
        counts = np.array([track.samples for track in tracks])
        offsets = offsets_of(counts)
        run = owners(offsets)
        return cls(offsets, counts, run, np.maximum(np.arange(len(run)) - 1, offsets[run]))

    def steps(self, path: Array) -> Array:
        """The way to each sample from the one before; none to a run's first."""
        return path - path.take(self.before, axis=0)

    def lobes(self, cuts: Array) -> Array:
        """The lobes that result from cutting the runs at these samples.

        Two runs of the samples 0 to 9 and 10 to 19, cut at 4, give [[0, 4], [4, 9], [10, 19]].
        """
        salient = np.union1d(cuts, np.append(self.offsets[:-1], self.offsets[1:] - 1))
        pairs = np.column_stack([salient[:-1], salient[1:]])
        return pairs[np.diff(self.run[salient]) == 0]


def smoothed_speed(path: Array, index: RunIndex, smoothing: float) -> Array:
    """Each sample's speed, after smoothing the velocity by a Gaussian of SD `smoothing` samples.

    Each run is smoothed alone, with its velocity mirrored at its ends.
    """
    sigma = min(smoothing, index.counts.max())
    velocities = [
        ndimage.gaussian_filter1d(np.gradient(path[run], axis=0), sigma, axis=0)
        for run in slices_at(index.offsets)
    ]
    return lengths(np.concatenate(velocities))


def speed_peaks(speed: Array, index: RunIndex, least: Array) -> Array:
    """The samples at which the speed has a prominent peak.

    Its prominence must reach `PEAK_PROMINENCE` of the run's top speed, and also `least`, which has
    a value for each sample.
    """
    found = []
    for run in slices_at(index.offsets):
        # A run rises from rest and returns to it, so that its ends can be peaks.
        padded = np.concatenate([[0], speed[run], [0]])
        maxima, _ = signal.find_peaks(padded)
        prominence, _, _ = signal.peak_prominences(padded, maxima, PEAK_WINDOW)
        peaks = run.start + maxima - 1
        found.append(peaks[prominence >= np.maximum(PEAK_PROMINENCE * padded.max(), least[peaks])])
    return np.concatenate(found)


def lobes_between(peaks: Array, speed: Array, index: RunIndex) -> Array:
    """The runs, cut at the slowest sample between each two of their peaks."""
    # Rounded, so that of equal speeds the first is taken however the recording is turned.
    rounded = np.round(speed / speed.max(), 9)
    valleys = [
        between.start + rounded[between].argmin()
        for between in slices_at(peaks)  # a slice from each peak to the next
        if index.run[between.start] == index.run[between.stop]
    ]
    return index.lobes(np.array(valleys, int))


def lobe_samples(speed: Array, lobes: Array, shares: ArrayLike) -> Array:
    """The fractional samples at which each lobe has covered these shares, as (lobe, share)."""
    way = _travelled(speed)
    first, last = lobes.T[..., None]
    start = way[first]
    goals = start + np.multiply(shares, way[last] - start)
    return np.interp(goals, way, np.arange(len(speed))).clip(first, last)


def lobe_lengths(speed: Array, lobes: Array) -> Array:
    """The way that each lobe covers."""
    start, stop = _travelled(speed)[lobes.T]
    return stop - start


def lobe_widths(speed: Array, lobes: Array) -> Array:
    """In samples: half the time in which each lobe goes from 16% to 84% of its way."""
    early, _, late = lobe_samples(speed, lobes, TIMING_SHARES).T
    return (late - early) / 2


def halved(speed: Array, index: RunIndex, lobes: Array, chosen: Array) -> Array:
    """The lobes, with the chosen ones cut at half their length if they have over three steps."""
    cut = lobes[chosen & (np.ptp(lobes, axis=1) > 3)]
    first, last = cut.T
    # Just past half, so that rounding does not decide for a lobe that is symmetric.
    middle = np.rint(lobe_samples(speed, cut, 0.50001).ravel()).astype(int)
    return index.lobes(np.append(lobes, middle.clip(first + 1, last - 1)))


def _travelled(speed: Array) -> Array:
    """The way up to each sample, by the trapezoidal rule."""
    return speed.cumsum() - speed / 2
