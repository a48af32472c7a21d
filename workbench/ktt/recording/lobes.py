"""The speed of a trial's runs, its peaks, and the lobes between its minima.

The runs are handled together, end to end, since signatures have many short ones. A set of lobes
is an array (lobe, 2) of their first and last samples: the paper's salient points.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, signal

from workbench._support.arrays import offsets_of, owners
from workbench.ktt._types import Array
from workbench.ktt.primitives.profiles import ONE_SIGMA
from workbench.ktt.recording.sampling import Track

PEAK_PROMINENCE = 0.02


@dataclass(frozen=True)
class RunIndex:
    """Which samples are whose, for runs that lie end to end."""

    offsets: Array
    counts: Array
    run: Array  # for each sample
    before: Array  # its neighbours, or at its run's ends itself
    after: Array

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> Self:
        counts = np.array([len(track.time) for track in tracks])
        offsets = offsets_of(counts)
        before, after = np.arange(-1, offsets[-1] - 1), np.arange(1, offsets[-1] + 1)
        before[offsets[:-1]] += 1
        after[offsets[1:] - 1] -= 1
        return cls(offsets, counts, owners(offsets), before, after)

    def steps(self, path: Array) -> Array:
        """The way to each sample from the one before; none to a run's first."""
        return np.asarray(path - path.take(self.before, axis=0))

    def lobes(self, cuts: Array) -> Array:
        """The runs, cut at these samples."""
        salient = np.sort(np.concatenate([cuts, self.offsets[:-1], self.offsets[1:] - 1]))
        start, stop = salient[:-1], salient[1:]
        return np.array([start, stop]).T[(start < stop) & (self.run[start] == self.run[stop])]


def smoothed_speed(path: Array, index: RunIndex, smoothing: float) -> Array:
    """The way for each sample, after a Gaussian of `smoothing` samples, mirrored at runs' ends."""
    velocity = (path[index.after] - path[index.before]) / (index.after - index.before)[:, None]
    sigma = min(smoothing, index.counts.max())
    reach = int(4 * sigma + 0.5)  # `gaussian_filter1d` would make these weights for each run
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    weights /= weights.sum()
    smooth = np.empty(velocity.shape)
    for a, b in pairwise(index.offsets.tolist()):
        ndimage.correlate1d(velocity[a:b], weights, axis=0, output=smooth[a:b])
    return np.asarray(np.hypot.reduce(smooth, axis=1))


def speed_peaks(speed: Array, index: RunIndex, least: ArrayLike = 0.0) -> Array:
    """The peaks that stand out by `PEAK_PROMINENCE` of their run's top speed, and by `least`."""
    # Each run rises from rest and returns to it, and an endless wall keeps it from the next.
    at = np.arange(len(speed)) + 3 * index.run + 2
    apart = np.zeros(len(speed) + 3 * len(index.offsets) - 2)
    apart[at], apart[index.offsets + 3 * np.arange(len(index.offsets))] = speed, np.inf
    needed = np.full(len(apart), np.inf)
    tops = np.maximum.reduceat(speed, index.offsets[:-1])
    needed[at] = np.maximum(PEAK_PROMINENCE * tops[index.run], least)
    peaks = signal.find_peaks(apart)[0]
    peaks = peaks[np.isfinite(apart[peaks])]
    return np.searchsorted(at, peaks[_prominent(apart, peaks, needed[peaks])])


def _prominent(speed: Array, peaks: Array, needed: Array) -> Array:
    """Narrow peaks are judged nearby first: searching all of a rhythmic run takes n^2 steps."""
    out = np.zeros(len(peaks), bool)
    pointed = speed[peaks + 1] < speed[peaks]
    out[pointed] = signal.peak_prominences(speed, peaks[pointed], wlen=201)[0] >= needed[pointed]
    out[~out] = signal.peak_prominences(speed, peaks[~out])[0] >= needed[~out]
    return out


def speed_lobes(speed: Array, index: RunIndex, least: ArrayLike = 0.0) -> Array:
    """The runs, cut at the slowest sample between each pair of peaks."""
    peaks, n = speed_peaks(speed, index, least), len(speed)
    if len(peaks) < 2:
        return index.lobes(peaks[:0])
    # Rounded, so that of equal speeds the first is taken however the recording is turned.
    ranked = np.rint(1e9 * speed / speed.max()).astype(np.int64) * n + np.arange(n)
    slowest = np.minimum.reduceat(ranked, peaks)[:-1] % n
    return index.lobes(slowest[index.run[peaks[:-1]] == index.run[peaks[1:]]])


def travelled(speed: Array) -> Array:
    return np.asarray(speed.cumsum() - speed / 2)


def lobe_samples(speed: Array, lobes: Array, shares: ArrayLike) -> Array:
    """The fractional samples at which each lobe has covered these shares, as (lobe, share)."""
    way = travelled(speed)
    start, stop = way[lobes[:, :1]], way[lobes[:, 1:]]
    when = np.interp(start + np.asarray(shares, float) * (stop - start), way, np.arange(len(speed)))
    return np.asarray(when.clip(lobes[:, :1], lobes[:, 1:]))


def lobe_lengths(speed: Array, lobes: Array) -> Array:
    start, stop = travelled(speed)[lobes.T]
    return np.asarray(stop - start)


def lobe_widths(speed: Array, lobes: Array) -> Array:
    """In samples, and by the same quantiles as a bell's width."""
    early, late = lobe_samples(speed, lobes, ONE_SIGMA).T
    return np.asarray((late - early) / 2)


def halved(speed: Array, index: RunIndex, lobes: Array, chosen: Array) -> Array:
    """The lobes, with the chosen ones cut at half their length if they have samples enough."""
    cut = lobes[chosen & (lobes[:, 1] - lobes[:, 0] > 3)]
    if not len(cut):
        return lobes
    # Just past half, so that rounding does not decide for a lobe that is symmetric.
    middle = np.rint(lobe_samples(speed, cut, [0.50001])[:, 0]).astype(int)
    return index.lobes(np.append(lobes[:, 0], middle.clip(cut[:, 0] + 1, cut[:, 1] - 1)))
