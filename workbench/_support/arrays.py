"""Array types, and arithmetic on segments that lie end to end in one array."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

LARGEST_LOG = 300  # a logarithm is cut at this, well short of 709, where exp overflows


def offsets_of(counts: Ints) -> Ints:
    """Where each segment starts, and after them where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def offsets_at(starts: Bools) -> Ints:
    """The offsets of the segments whose first elements are flagged."""
    return np.append(np.flatnonzero(starts), len(starts))


def owners(offsets: Ints) -> Ints:
    """For each element, the segment that it belongs to."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(starts: Ints, counts: Ints) -> Ints:
    """``arange(start, start + count)`` for each pair, end to end."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)


def changes(*keys: np.ndarray) -> Bools:
    """True at the first element, and wherever any key differs from the element before."""
    changed = np.zeros(len(keys[0]), dtype=bool)
    changed[:1] = True
    for key in keys:
        changed[1:] |= key[1:] != key[:-1]
    return changed
