"""Long trials, cut into pieces that are fitted side by side, and their strokes joined again.

A *piece* is a part of a trial that is fitted as if it were a trial of its own. A run that is longer
than a piece is cut into *stretches* that overlap. A *seam* is where two stretches' strokes are
joined, at a virtual target point that both have. `extraction` calls `batches` and then `joined`.

`changes` flags the first element, and each that differs from the one before.
``slices_at(offsets_at(flags))`` gives a slice from each flag up to the next, or to the end. Of a
stroke table, `timing` gives the bells' centres and widths, `points` each stroke's "start" or "end"
as (stroke, axis), and `targets` a run's target points, one more than its strokes.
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
"""In samples. A piece is fitted in under a second. Only a trial of over twice this is cut."""
OVERLAP = 800
"""In samples: several strokes even at 1,000 Hz, so that two pieces agree on some target point."""

Item = TypeVar("Item", Track, Trial)


def batches(trials: list[Trial]) -> list[list[Trial]]:
    """Jobs of about a piece each. Each piece of a long trial is fitted as a trial of its own.

    A trial's `tracks` are its runs at even steps, each with a `time` and a `path` (sample, axis).
    """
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
    # A new group starts with each item that takes the running total to a new multiple of PIECE.
    starts_group = changes(ends // PIECE)
    return [items[group] for group in slices_at(offsets_at(starts_group))]


def joined(table: pd.DataFrame, profile: Profile, curve: Curve) -> pd.DataFrame:
    """The stroke table with the stretches of each run joined into one chain of strokes.

    Each stretch was fitted alone, so its rows begin where the column `stroke` is 0 again. A seam is
    a pair of slices of rows: two consecutive stretches of the same run.
    """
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

    # The first stroke after each seam must start where the one before it ends. `relink` gives it
    # the length and angles for its new start, with the same turn and bend.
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
    # The earlier stretch's point i is due from early_due[i] to early_due[i + 1], and likewise the
    # later one's point j.
    early_due = np.r_[-np.inf, early, np.inf]
    late_due = np.r_[-np.inf, late, np.inf]
    # The candidates are the points in the overlap: those of the earlier stretch that are still due
    # at the later one's first centre, and those of the later that are due before the other's last.
    i = np.arange(np.searchsorted(early_due, late_due[1]) - 1, len(early_due) - 1)[:, None]
    j = np.arange(np.searchsorted(late_due, early_due[-2]))
    distance = lengths(early_targets[i] - late_targets[j])  # (candidate i, candidate j)
    never_together = (early_due[i] > late_due[j + 1]) | (late_due[j] > early_due[i + 1])
    distance[never_together] = np.inf
    row, place = divmod(int(distance.argmin()), len(j))
    return i.item(row), place
