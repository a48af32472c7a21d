"""The loop that thins samples."""

import numpy as np

from workbench._support.arrays import Bools, Floats, Ints
from workbench._support.compiled import kernel


@kernel
def spaced(time: Floats, offsets: Ints, least: float) -> Bools:
    """The samples to keep, so that each is at least `least` seconds after the last."""
    kept = np.zeros(len(time), np.bool_)
    for k in range(len(offsets) - 1):
        last = -np.inf
        for i in range(offsets[k], offsets[k + 1]):
            if time[i] - last >= least:
                kept[i] = True
                last = time[i]
    return kept
