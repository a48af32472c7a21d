"""What a sensor and its logger add to a movement: held positions, bridged gaps and noise."""

import numpy as np
from scipy import ndimage

from workbench.ktt._types import Array
from workbench.ktt.geometry import lengths
from workbench.ktt.recording.lobes import RunIndex
from workbench.ktt.recording.sampling import interpolate

CHI_SQUARE_MEDIANS = {1: 0.4549, 2: 1.3863}


def without_holds(path: Array, index: RunIndex) -> tuple[Array, int]:
    """The path with positions that the logger only repeated moved on, and the usual hold.

    A hold is the number of samples for which a position stays. Where three quarters of the way
    is covered in holds of one sample nothing changes, and longer holds remain as pauses.
    """
    steps, opens = lengths(index.steps(path)), np.zeros(len(path) + 1, bool)
    opens[index.offsets] = True
    first = np.flatnonzero((steps > 1e-5) | opens[:-1])
    last = np.append(first[1:], len(path)) - 1
    inner = ~opens[first] & ~opens[last + 1]
    if inner.sum() < 8:
        return path, 1
    jumps = steps[last[inner] + 1]
    covered = np.cumsum(
        np.bincount((last - first + 1)[inner], np.minimum(jumps, 10 * jumps.mean()))
    )
    hold = int(np.searchsorted(covered, 0.7501 * covered[-1]))
    if hold == 1:
        return path, 1
    inset = np.minimum(last - first, hold - 1) / 2
    known = np.column_stack([first + inset * ~opens[first], last - inset * ~opens[last + 1]])
    return interpolate(np.arange(len(path)), known.ravel(), np.repeat(path[first], 2, 0)), hold


def bridged(path: Array, index: RunIndex, hold: int) -> Array:
    """The samples that lie on an exactly even, straight stretch, as across a gap in the clock.

    They say nothing of the noise, and in a long pause they outnumber the others.
    """
    steps = index.steps(path)
    even = (lengths(index.steps(steps)) < 1e-5) & (lengths(steps) > 0)
    return np.asarray(ndimage.minimum_filter1d(even, 8 * hold + 1))


def sensor_noise(path: Array, index: RunIndex, hold: int, gaps: Array) -> float:
    """The variance of the positions' noise on one axis, times the hold over which it persists.

    Fourth differences remove smooth movement, and multiply the variance of white noise by 70.
    Only their part across the path counts: along it lie the errors of an uneven clock.
    The median passes over the corners.
    """
    at = np.flatnonzero(index.run[: -4 * hold] == index.run[4 * hold :])
    a, b, c, d, e = (path[at + i * hold] for i in range(5))
    rough, size = a - 4 * b + 6 * c - 4 * d + e, lengths(e - a)
    moving = (size > 1e-5) & ~gaps[at + 2 * hold]
    if not moving.any():
        return 0.0
    along = (np.einsum("ia,ia->i", rough, e - a)[moving] / size[moving]) ** 2
    along, across = np.median([along, lengths(rough)[moving] ** 2 - along], axis=1).tolist()
    if across < 1e-4 * along:  # movement on a line has no other noise to go by
        return float(hold * along / CHI_SQUARE_MEDIANS[1] / 70)
    return float(hold * max(across, 0) / CHI_SQUARE_MEDIANS[path.shape[1] - 1] / 70)
