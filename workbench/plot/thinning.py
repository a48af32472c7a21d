"""Choosing the few thousand points that a figure sends to the browser."""

import math
from typing import Any

import numpy as np

from workbench._support.arrays import Floats, Ints, offsets_of, owners, ranges

MAX_POINTS = 6000
LEAST_ROWS = 6  # for each stretch that is drawn: its ends and its break, and as many between


def spread(count: int, limit: int) -> Ints:
    """At most `limit` indices of `count` items, evenly spread from the first to the last."""
    return np.linspace(0, count - 1, min(count, limit)).round().astype(np.int64)


def some(items: Any, limit: int) -> list[Any]:
    """An even `spread` of a sequence's items."""
    return [items[index] for index in spread(len(items), limit)]


def polyline(points: Floats, offsets: Ints, limit: int = MAX_POINTS) -> Floats:
    """At most `limit` rows that trace the stretches of `points`, with NaN rows between them.

    Each stretch keeps its ends. Of very many stretches, an even spread is drawn.
    """
    if not len(points):
        return np.empty((0, points.shape[1]))
    chosen = spread(len(offsets) - 1, max(limit // LEAST_ROWS, 1))
    starts = offsets[chosen]
    lengths = np.diff(offsets)[chosen]
    # Two ends and a break for each stretch; the rest is shared out by length.
    share = min(max(limit - 3 * len(chosen), 0) / lengths.sum(), 1.0)
    counts = np.minimum(lengths, 2 + (lengths * share).astype(np.int64))
    bounds = offsets_of(counts)
    strides = (lengths - 1) / np.maximum(counts - 1, 1)
    along = ranges(np.zeros_like(counts), counts) * np.repeat(strides, counts)
    rows = np.repeat(starts, counts) + along.round().astype(np.int64)
    return np.insert(points[rows].astype(float), bounds[1:-1], np.nan, axis=0)


def joined(pieces: list[Floats], limit: int = MAX_POINTS) -> Floats:
    """A `polyline` through several (n, 2) arrays."""
    offsets = offsets_of(np.array(list(map(len, pieces)), dtype=np.int64))
    return polyline(np.concatenate([np.empty((0, 2)), *pieces]), offsets, limit)


def series(time: Floats, values: Floats, offsets: Ints, limit: int = MAX_POINTS) -> Floats:
    """Rows of (time, value) like `polyline`'s, keeping each interval's least and greatest value."""
    points = np.column_stack([time, values])
    if len(points) <= limit or len(offsets) > limit // LEAST_ROWS:
        return polyline(points, offsets, limit)
    size = math.ceil(values.size / (limit // 4))  # two rows an interval, and half for the stretches
    padded = np.pad(values, (0, -values.size % size), "edge").reshape(-1, size)
    firsts = np.arange(0, values.size, size)
    extremes = [firsts + padded.argmin(axis=1), firsts + padded.argmax(axis=1)]
    rows = np.unique(np.concatenate([*extremes, offsets[:-1], offsets[1:] - 1]))
    breaks = np.flatnonzero(np.diff(owners(offsets)[rows])) + 1
    return np.insert(points[rows], breaks, np.nan, axis=0)
