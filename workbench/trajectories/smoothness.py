"""The spectral arc length (SPARC) of Balasubramanian and colleagues (2015), for `measures`.

It is minus the length of the graph of the speed's magnitude spectrum, scaled to a unit square. One
smooth reach gives about -1.4. Submovements put ripples in the spectrum, and make it lower.
"""

import numpy as np
from scipy.fft import rfft

from workbench._support.arrays import Floats
from workbench.trajectories.runs import Runs

# The authors' settings.
CUTOFF = 10.0  # Hz
THRESHOLD = 0.05  # of the spectrum's value at 0 Hz
PADDING = 16  # times the length, once that is rounded up to a power of two

# Speeds are taken over even steps: the trial's own, but no finer than is of use. To save time, a
# trial of over `ENOUGH_STEPS` gets longer ones, up to the coarsest that still resolve the cut-off.
FINEST_STEP = 0.01  # seconds
COARSEST_STEP = 0.04
ENOUGH_STEPS = 512
FEWEST_STEPS = 3
MOST_STEPS = 2**15  # a longer trial is no single movement
BATCH = 2**17  # values that are transformed at a time, so that they stay in the processor's cache


def sparc(trials: Runs, travelled: Floats, usual: Floats) -> Floats:
    """Each trial's SPARC; NaN if it is too short or too long, or never moves.

    `trials` has one stretch for each trial with samples, and `travelled` each sample's distance
    along its path. `usual` has every trial's usual seconds between samples.
    """
    from workbench.trajectories._kernels import arc_lengths

    # For each trial: its seconds, the most steps it may have, their length and their count. Its
    # `width` is that count rounded up to a power of two, or 0 if it cannot be measured.
    spans = trials.spans
    most = _power_of_two(np.maximum(spans / COARSEST_STEP, ENOUGH_STEPS))
    steps = np.maximum(np.fmax(usual[trials.trial], FINEST_STEP), spans / most)
    counts = np.rint(spans / steps)
    usable = (trials.lengths > FEWEST_STEPS) & (counts >= FEWEST_STEPS) & (counts <= MOST_STEPS)
    widths = _power_of_two(np.maximum(counts, 1)) * usable

    # One clock runs through all trials, a second apart, so that one interpolation serves many.
    shifts = np.cumsum(spans + 1) - trials.time[trials.lasts]
    clock = trials.time + np.repeat(shifts, trials.lengths)
    starts = clock[trials.firsts]
    ends = np.minimum(clock[trials.lasts], starts + counts * steps)

    result = np.full(usual.shape, np.nan)
    for width in np.unique(widths[usable]):
        size = PADDING * width
        alike = np.flatnonzero(widths == width)  # these are transformed together
        for batch in np.array_split(alike, alike.size * size // BATCH + 1):
            # (step, trial) times. After a trial's end they stand still, which pads it with zeros.
            times = starts[batch] + np.outer(np.arange(width + 1), steps[batch])
            distances = np.interp(np.minimum(times, ends[batch]).T, clock, travelled)
            # The distance in each even step is the speed, but for a factor that the scaling
            # removes.
            spectra = np.abs(rfft(np.diff(distances).astype(np.float32), size))
            # The index of the cut-off, since value j of a spectrum is at j / (step * size) Hz.
            highest = (CUTOFF * steps[batch] * size).astype(np.int64)
            result[trials.trial[batch]] = -arc_lengths(spectra, highest, THRESHOLD)
    return result


def _power_of_two(values: Floats) -> np.ndarray:
    """Each value, of 1 or more, rounded up to a power of two."""
    return 2 ** np.ceil(np.log2(values)).astype(np.int64)
