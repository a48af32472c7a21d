"""The speed of a trial's runs, its peaks, and the lobes between its minima.

The runs are handled together, end to end, since signatures have many short ones. A set of lobes
is an array (lobe, 2) of their first and last samples: the paper's salient points.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, signal

from workbench._support.arrays import offsets_of, owners, ranges
from workbench.ktt._types import Array
from workbench.ktt.sampling import Track, once

PEAK_SMOOTHING_S = 0.01
PEAK_PROMINENCE = 0.02


@dataclass(frozen=True)
class Layout:
    """Which samples are whose, for runs that lie end to end."""

    offsets: Array
    run: Array  # for each sample

    @classmethod
    def of(cls, tracks: Sequence[Track]) -> Self:
        offsets = offsets_of(np.array([len(track.time) for track in tracks]))
        return cls(offsets, owners(offsets))

    @property
    def counts(self) -> Array:
        return np.asarray(self.offsets[1:] - self.offsets[:-1])

    def shifted(self, by: int) -> Array:
        """The sample `by` after each, or its run's end if that comes first."""
        at = np.arange(by, len(self.run) + by)
        if by < 0:
            return np.asarray(np.maximum(at, self.offsets[self.run]))
        return np.asarray(np.minimum(at, self.offsets[self.run + 1] - 1))

    def lobes(self, cuts: Array) -> Array:
        """The runs, cut at these samples."""
        salient = np.unique(np.concatenate([cuts, self.offsets[:-1], self.offsets[1:] - 1]))
        inside = self.run[salient[:-1]] == self.run[salient[1:]]
        return np.column_stack([salient[:-1][inside], salient[1:][inside]])


def smoothed_speed(path: Array, layout: Layout, smoothing: float) -> Array:
    """The way for each sample, after a Gaussian of `smoothing` samples, mirrored at runs' ends."""
    before, after, counts = layout.shifted(-1), layout.shifted(1), layout.counts
    velocity = (path[after] - path[before]) / (after - before)[:, None]
    sigma = min(smoothing, counts.max())
    margin = int(4 * sigma + 0.5)
    at = ranges(np.full(len(counts), -margin), counts + 2 * margin)
    first, count = (np.repeat(x, counts + 2 * margin) for x in (layout.offsets[:-1], counts))
    folded = at % (2 * count)
    padded = velocity[first + np.minimum(folded, 2 * count - 1 - folded)]
    smooth = ndimage.gaussian_filter1d(padded, sigma, axis=0)[(at >= 0) & (at < count)]
    return np.asarray(np.hypot.reduce(smooth, axis=1))


def speed_peaks(speed: Array, layout: Layout, least: float = 0.0) -> Array:
    """The peaks that stand out by `PEAK_PROMINENCE` of their run's top speed, and by `least`."""
    # Each run rises from rest and returns to it, and an endless wall keeps it from the next.
    at = np.arange(len(speed)) + 3 * layout.run + 2
    apart = np.zeros(len(speed) + 3 * len(layout.offsets) - 2)
    apart[at], apart[layout.offsets + 3 * np.arange(len(layout.offsets))] = speed, np.inf
    needed = np.full(len(apart), np.inf)
    tops = np.maximum.reduceat(speed, layout.offsets[:-1])
    needed[at] = np.maximum(PEAK_PROMINENCE * tops, least)[layout.run]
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


def speed_lobes(speed: Array, layout: Layout, least: float = 0.0) -> Array:
    """The runs, cut at the slowest sample between each pair of peaks."""
    peaks, n = speed_peaks(speed, layout, least), len(speed)
    if len(peaks) < 2:
        return layout.lobes(peaks[:0])
    # Rounded, so that of equal speeds the first is taken however the recording is turned.
    ranked = np.rint(1e9 * speed / speed.max()).astype(np.int64) * n + np.arange(n)
    slowest = np.minimum.reduceat(ranked, peaks)[:-1] % n
    return layout.lobes(slowest[layout.run[peaks[:-1]] == layout.run[peaks[1:]]])


@once
def counted_speed(tracks: Sequence[Track]) -> tuple[Array, Layout]:
    """The speed whose peaks `quality` counts."""
    path, layout = np.concatenate([track.path for track in tracks]), Layout.of(tracks)
    return smoothed_speed(path, layout, PEAK_SMOOTHING_S / tracks[0].step), layout


def travelled(speed: Array) -> Array:
    return np.asarray(np.cumsum(speed) - speed / 2)


def lobe_samples(speed: Array, lobes: Array, shares: ArrayLike) -> Array:
    """The fractional samples at which each lobe has covered these shares, as (lobe, share)."""
    way = travelled(speed)
    start, stop = way[lobes[:, :1]], way[lobes[:, 1:]]
    when = np.interp(start + np.asarray(shares, float) * (stop - start), way, np.arange(len(speed)))
    return np.asarray(np.clip(when, lobes[:, :1], lobes[:, 1:]))
