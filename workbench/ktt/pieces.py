"""Long trials, cut into pieces that are fitted side by side, and their strokes joined again."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arrays import changes, offsets_at
from workbench.ktt._types import Array
from workbench.ktt.geometry import lengths, link, normals, points, targets, turns
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.sampling import Track, Trial
from workbench.ktt.table.columns import timing

PIECE, OVERLAP = 12_000, 800
"""In samples. A piece takes under a second, and only a trial of two or more is cut."""


def batches(trials: list[Trial]) -> list[list[Trial]]:
    """Jobs of about a piece each. Each piece of a long trial is fitted as a trial of its own."""
    pieces = [
        Trial(trial.name, tracks)
        for trial in trials
        for tracks in (_cut(trial.tracks) if trial.samples > 2 * PIECE else [trial.tracks])
    ]
    return _filled(pieces, lambda piece: piece.samples)


def _cut(tracks: list[Track]) -> list[list[Track]]:
    """Whole runs while they fit into a piece, and longer ones in stretches that overlap."""
    stretches = []
    for track in tracks:
        cuts = np.linspace(0, len(track.time), -(-len(track.time) // PIECE) + 1).astype(int)
        stretches += [track.part(slice(max(a - OVERLAP, 0), b)) for a, b in pairwise(cuts)]
    return _filled([own for own in stretches if own.moves], lambda own: len(own.time))


def _filled(items: list[Any], samples: Callable[[Any], int]) -> list[list[Any]]:
    """Consecutive items, in groups of about a piece."""
    ends = np.cumsum([samples(item) for item in items], dtype=int)
    return [items[a:b] for a, b in pairwise(offsets_at(changes(ends // PIECE)))]


def joined(table: pd.DataFrame, profile: Profile, curve: Curve) -> pd.DataFrame:
    """The table with each run's stretches, whose strokes all count from 0, as one chain."""
    run = changes(table.trial.to_numpy(), table.run.to_numpy()).cumsum()
    stretches = [slice(*ends) for ends in pairwise(offsets_at(table.stroke.to_numpy() == 0))]
    seams = [(a, b) for a, b in pairwise(stretches) if run[a.start] == run[b.start]]
    if not seams:
        return table
    centre, kept = timing(table, profile)[0], np.ones(len(table), bool)
    for a, b in seams:
        i, j = _seam(centre[a], centre[b], targets(table.iloc[a]), targets(table.iloc[b]))
        kept[a.start + i : b.start + j] = False
    table, run = table[kept].reset_index(drop=True), run[kept]
    start, end = points(table, "start"), points(table, "end")
    loose = np.flatnonzero((np.diff(run) == 0) & (start[1:] != end[:-1]).any(axis=1)) + 1
    rows = table.iloc[loose]
    shape = link(
        end[loose - 1], end[loose], normals(rows), turns(rows), rows.bend.to_numpy(), curve
    )
    table.loc[loose, list(shape)] = np.column_stack(list(shape.values()))
    return table.assign(stroke=table.groupby(run).cumcount())


def _seam(early: Array, late: Array, early_targets: Array, late_targets: Array) -> tuple[int, int]:
    """In each stretch, the target point where they agree best, of those due at the same time.

    `early` and `late` are the centres of the two stretches' bells.
    """
    a, b = np.r_[-np.inf, early, np.inf], np.r_[-np.inf, late, np.inf]
    i = np.arange(np.searchsorted(a, b[1]) - 1, len(a) - 1)[:, None]
    j = np.arange(np.searchsorted(b, a[-2]))
    apart = lengths(early_targets[i] - late_targets[j])
    apart[(a[i] > b[j + 1]) | (b[j] > a[i + 1])] = np.inf
    row, column = np.unravel_index(apart.argmin(), apart.shape)
    return int(i[row, 0]), int(column)
