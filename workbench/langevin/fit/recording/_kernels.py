"""The compiled loop of `samples.thinned`."""

import numpy as np

from workbench._support.arrays import Bools, Floats
from workbench._support.compiled import kernel


@kernel
def spaced(time: Floats, steps: Floats, least: float) -> Bools:
    """Which samples to keep, so that each is at least `least` seconds after the last one kept.

    `steps` is NaN at the first sample of each stretch, which is always kept.
    """
    kept = np.isnan(steps)
    last_kept = 0.0
    for i, now in enumerate(time):
        if kept[i] or now - last_kept >= least:
            kept[i] = True
            last_kept = now
    return kept
