"""Long trials, cut into pieces that are fitted side by side, and their strokes joined again.

A *piece* is a part of a trial that is fitted as if it were a trial of its own. A run that is longer
than a piece is cut into *stretches* that overlap. A *seam* is where two stretches' strokes are
joined, at a virtual target point that both have. `extraction` calls `batches` and then `joined`.
"""

import math
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pandas as pd

from workbench._support.arrays import changes, offsets_at
from workbench.ktt._types import Array
from workbench.ktt.geometry import lengths, points, relink, targets
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.sampling import Track, Trial
from workbench.ktt.runs import slices_at
from workbench.ktt.table.columns import timing

PIECE = 12_000
"""In samples. A piece takes under a second, and only a trial of two or more is cut."""
OVERLAP = 800
"""In samples: several strokes even at 1,000 Hz, so that two pieces agree on some target point."""

Item = TypeVar("Item", Track, Trial)


def batches(trials: list[Trial]) -> list[list[Trial]]:
    """Jobs of about a piece each. Each piece of a long trial is fitted as a trial of its own."""
    pieces = [
        Trial(trial.name, tracks)
        for trial in trials
        for tracks in (_cut(trial.tracks) if trial.samples > 2 * PIECE else [trial.tracks])
    ]
    return _grouped(pieces)


def _cut(tracks: list[Track]) -> list[list[Track]]:
    """Whole runs while they fit into a piece, and longer ones in stretches that overlap."""
    stretches = []
    for track in tracks:
        cuts = np.linspace(0, track.samples, math.ceil(track.samples / PIECE) + 1, dtype=int)
        for start, stop in pairwise(cuts):
            kept = slice(max(start - OVERLAP, 0), stop)
            stretches.append(replace(track, time=track.time[kept], path=track.path[kept]))
    return _grouped([stretch for stretch in stretches if stretch.moves])


def _grouped(items: list[Item]) -> list[list[Item]]:
    """Consecutive items, in groups of about a piece."""
    ends = np.cumsum([item.samples for item in items], dtype=int)
    return [items[group] for group in slices_at(offsets_at(changes(ends // PIECE)))]


def joined(table: pd.DataFrame, profile: Profile, curve: Curve) -> pd.DataFrame:
    """The table with each run's stretches, whose strokes all count from 0, as one chain."""
    starts_run = changes(table.trial.to_numpy(), table.run.to_numpy())
    stretches = slices_at(offsets_at(table.stroke.to_numpy() == 0))
    seams = [(a, b) for a, b in pairwise(stretches) if not starts_run[b.start]]
    if not seams:
        return table
    centre, _ = timing(table, profile)
    # At each seam, the earlier stretch's strokes after the shared point are dropped, and the later
    # one's before it.
    kept = np.ones(len(table), bool)
    for a, b in seams:
        i, j = _seam(centre[a], centre[b], targets(table[a]), targets(table[b]))
        kept[a.start + i : b.start + j] = False
    table = table[kept].reset_index(drop=True)
    stroke = table.groupby(["trial", "run"]).cumcount()

    # The first stroke after each seam must start where the one before it ends.
    end = points(table, "end")
    start = np.roll(end, 1, axis=0)
    detached = (stroke > 0) & (start != points(table, "start")).any(axis=1)
    rows = table[detached]
    table.update(pd.DataFrame(relink(rows, start[detached], end[detached], curve), rows.index))
    return table.assign(stroke=stroke)


def _seam(early: Array, late: Array, early_targets: Array, late_targets: Array) -> tuple[int, int]:
    """In each stretch, the target point where they agree best, of those due at the same time.

    `early` and `late` are the centres of the two stretches' bells. A target point is due between
    the centres of the strokes before and after it.

    Returns the point's number in each stretch.
    """
    # The earlier stretch's point i is due from a[i] to a[i + 1], and likewise j in b. Only points
    # in the overlap are compared, and only pairs whose times overlap.
    a = np.r_[-np.inf, early, np.inf]
    b = np.r_[-np.inf, late, np.inf]
    i = np.arange(np.searchsorted(a, b[1]) - 1, len(a) - 1)[:, None]
    j = np.arange(np.searchsorted(b, a[-2]))
    distance = lengths(early_targets[i] - late_targets[j])
    distance[(a[i] > b[j + 1]) | (b[j] > a[i + 1])] = np.inf
    row, place = divmod(int(distance.argmin()), len(j))
    return i.item(row), place
