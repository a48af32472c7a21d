"""Choosing the few thousand points that a figure sends to the browser.

A *stretch* is a piece of a line that is drawn without a break, such as one run of a trial.
Stretches lie end to end in one array, and stretch ``k`` is the rows ``offsets[k]:offsets[k + 1]``.
In what is returned, a row of NaN stands between each two stretches, and a plot lifts its pen there.
"""

import math
from itertools import accumulate
from typing import Any

import numpy as np

from workbench._support.arrays import Floats, Ints, offsets_of

MAX_POINTS = 6000  # in one figure; a convention that keeps a notebook small and quick
LEAST_ROWS = 6  # for each stretch that is drawn: its ends and its break, and as many between


def spread(count: int, limit: int) -> Ints:
    """At most `limit` indices of `count` items, evenly spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.int64)


def some(items: Any, limit: int) -> list[Any]:
    """An even `spread` of a sequence's items."""
    return [items[index] for index in spread(len(items), limit)]


def polyline(points: Floats, offsets: Ints, limit: int = MAX_POINTS) -> Floats:
    """At most `limit` rows that trace the stretches of `points`, which is (n, columns).

    Each stretch keeps its ends, and evenly spaced rows between them. Of very many stretches, an
    even spread is drawn.
    """
    if not len(points):
        return points
    lengths = np.diff(offsets)
    chosen = spread(lengths.size, limit // LEAST_ROWS or 1)
    lengths = lengths[chosen]
    # Two ends and a break for each stretch; the rest is shared out by length.
    spare = max(limit - 3 * chosen.size, 0)
    counts = 2 + spare * lengths // lengths.sum()
    stretches = zip(offsets[chosen], lengths, counts, strict=True)
    return broken([points[start + spread(length, count)] for start, length, count in stretches])


def broken(pieces: list[Any]) -> Floats:
    """One or more (n, columns) arrays end to end, with a row of NaN between each two."""
    *breaks, _ = accumulate(map(len, pieces))
    return np.insert(np.concatenate(pieces, dtype=float), breaks, np.nan, axis=0)


def joined(pieces: list[Floats], limit: int = MAX_POINTS) -> Floats:
    """A `polyline` through any number of (n, 2) arrays, each of which is a stretch."""
    offsets = offsets_of(np.fromiter(map(len, pieces), int))
    return polyline(np.concatenate([np.empty((0, 2)), *pieces]), offsets, limit)


def series(time: Floats, values: Floats, offsets: Ints, limit: int = MAX_POINTS) -> Floats:
    """Rows of (time, value) like `polyline`'s, in which no spike is lost.

    The samples are cut into equal blocks, and each block keeps its least and its greatest value.
    """
    points = np.column_stack([time, values])
    if len(points) <= limit or len(offsets) > limit // LEAST_ROWS:
        # Either all points fit, or there are too many stretches to draw them all.
        return polyline(points, offsets, limit)
    size = math.ceil(values.size / (limit // 4))  # two rows a block, in half the limit
    padded = np.pad(values, (0, -values.size % size), "edge").reshape(-1, size)
    firsts = np.arange(0, values.size, size)
    extremes = [firsts + padded.argmin(axis=1), firsts + padded.argmax(axis=1)]
    # Each stretch also keeps its ends, and a break goes before the start of each but the first.
    rows = np.unique(np.concatenate([*extremes, offsets[:-1], offsets[1:] - 1]))
    return np.insert(points[rows], rows.searchsorted(offsets[1:-1]), np.nan, axis=0)
