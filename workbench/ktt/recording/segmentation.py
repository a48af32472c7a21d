"""Which lobes of the speed get a first stroke, for each way of choosing the number of strokes.

A *lobe* lasts from one minimum of the speed to the next. A set of lobes is an array (lobe, 2) of
their first and last samples, counted through a trial's runs end to end. The thresholds below are
conventions.

`tracks` are a trial's runs at even steps. Each has its `step` in seconds, and the `period`: the
number of samples for which the device keeps a position. `standardised` measures their noise.
`prepare` also gives the smoothed `speed`, its own `lobes`, and the usual lobe's `width` in samples.
Its `index.lobes(cuts)` gives the lobes that result from cutting the runs at some samples. `once`
caches a function's result for a trial.

`index.run` is each sample's run. `clear_speed` gives a smoothed speed's `values`, the `smoothing`
(a Gaussian's SD in samples) and the `noise_sd` that is left at each sample. `usual` is a mean in
which each value counts by its size, so that pauses do not count. `halved` cuts the flagged lobes at
half their length, except those of three steps or fewer. `changes` flags the first element, and each
that differs from the one before.
"""

from typing import NamedTuple

import numpy as np

from workbench._support.arrays import changes
from workbench.ktt._types import Array
from workbench.ktt.recording.lobes import (
    halved,
    lobe_lengths,
    lobe_widths,
    lobes_between,
    speed_peaks,
)
from workbench.ktt.recording.preparation import (
    LEAST_SMOOTHING,
    clear_speed,
    prepare,
    standardised,
    usual,
)
from workbench.ktt.recording.sampling import Tracks, once

PEAK_SMOOTHING_S = 0.01
"""The Gaussian under which peaks are counted: a sample of the paper's tablets."""
COUNTED_SDS = 5
"""A peak is counted if it stands out by so many SDs of the smoothed speed's noise."""
QUIET = 0.01
"""Noise under this share of the usual speed makes peaks only where the pen rests."""
WIDE_LOBE = 1.3
"""A lobe this many times as wide as the usual one may well hide a second stroke."""


class Peaks(NamedTuple):
    """The samples at which a smoothed speed peaks, and that speed."""

    samples: Array
    speed: Array


@once
def counted_peaks(tracks: Tracks) -> Peaks:
    """The peaks of the speed that the column `peaks` of a trial's quality counts."""
    trial = standardised(tracks)
    device = tracks[0]
    smoothing = PEAK_SMOOTHING_S / device.step
    if device.period > 1:
        smoothing = max(smoothing, LEAST_SMOOTHING * device.period)
    speed = clear_speed(trial, smoothing)  # smooths further if the speed is still noisy
    least = COUNTED_SDS * speed.noise_sd  # the prominence that a peak needs, at each sample
    # A recording is quiet if it needed no further smoothing, and its noise is under `QUIET`. Its
    # false peaks are then those at rest, so the demand is dropped wherever the speed exceeds it.
    if speed.smoothing == smoothing and speed.noise_sd.min() <= QUIET * usual(speed.values):
        least[speed.values >= least] = 0
    return Peaks(speed_peaks(speed.values, trial.index, least), speed.values)


@once
def peak_lobes(tracks: Tracks) -> Array:
    """A lobe for each of the `counted_peaks`.

    A movement so fast that their smoothing would erase it is cut at its own lobes instead.
    """
    smoothing = PEAK_SMOOTHING_S / tracks[0].step
    # By convention, a Gaussian of up to three samples is always accepted.
    if smoothing > 3 and (trial := prepare(tracks)).width < smoothing:
        return trial.lobes
    return lobes_between(*counted_peaks(tracks), standardised(tracks).index)


@once
def narrow_lobes(tracks: Tracks) -> Array:
    """Lobes for a search: cut where gaps begin and end, and with the wide ones halved.

    A stroke that starts out across two others tends to stay there, with small ones on top of it,
    whereas two halves of one stroke are easily merged.
    """
    trial = prepare(tracks)
    # `gaps` flags the samples that were interpolated across a gap in the clock.
    gap_edges = np.flatnonzero(np.diff(trial.gaps))
    lobes = trial.index.lobes(np.append(trial.lobes, gap_edges))
    wide = lobe_widths(trial.speed, lobes) > WIDE_LOBE * trial.width
    return halved(trial.speed, trial.index, lobes, wide)


def fixed_lobes(tracks: Tracks, number: str | int) -> Array:
    """The `peak_lobes`, or else `number` lobes in each run that has the samples for them.

    Any text for `number` asks for the `peak_lobes`. A run with too few lobes has its longest
    halved. In one with too many, each of the shortest joins the lobe before it or, at the run's
    start, the lobe after it.
    """
    if isinstance(number, str):
        return peak_lobes(tracks)
    trial = prepare(tracks)
    lobes = trial.lobes
    while True:
        starts = lobes[:, 0]
        run = trial.index.run[starts]
        longest_first = np.lexsort((-lobe_lengths(trial.speed, lobes), run))
        # Each lobe's place in that order, less the place of its run's first: 0 for a run's longest.
        rank_in_run = np.argsort(longest_first) - np.searchsorted(run, run)
        missing = number - np.bincount(run)[run]  # for each lobe, how many more its run needs
        more = halved(trial.speed, trial.index, lobes, rank_in_run < missing)
        if len(more) == len(lobes):
            kept = rank_in_run < number
            # A run's first kept lobe needs no cut, since it reaches back to the run's start.
            first_in_run = changes(run[kept])
            return trial.index.lobes(starts[kept][~first_in_run])
        lobes = more
