"""Long trials, cut into pieces that are fitted side by side, and their strokes joined again."""

from collections.abc import Callable
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from workbench._support.arrays import changes, offsets_at
from workbench.ktt.editing import targets, through
from workbench.ktt.geometry import lengths
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.sampling import Track
from workbench.ktt.table.columns import run_offsets, timing

PIECE, OVERLAP = 12_000, 800
"""In samples. A piece takes about half a second, and only a trial of two or more is cut."""


class Piece(NamedTuple):
    """Runs of one trial that share their estimates of the noise and the tempo."""

    trial: str
    tracks: list[Track]


def batches(trials: list[Piece]) -> list[list[Piece]]:
    """A job for each piece of the long trials, and for the short trials between them."""
    jobs: list[list[Piece]] = []
    for long, some in groupby(trials, lambda trial: _samples(trial.tracks) > 2 * PIECE):
        if long:
            jobs += [[Piece(name, own)] for name, tracks in some for own in _cut(tracks)]
        else:
            jobs += _filled(list(some), lambda trial: _samples(trial.tracks), 2 * PIECE)
    return jobs


def _cut(tracks: list[Track]) -> list[list[Track]]:
    """Whole runs while they fit into a piece, and longer ones in stretches that overlap."""
    stretches = []
    for track in tracks:
        cuts = np.linspace(0, len(track.time), -(-len(track.time) // PIECE) + 1).astype(int)
        stretches += [track.part(slice(max(a - OVERLAP, 0), b)) for a, b in pairwise(cuts)]
    return _filled([own for own in stretches if own.moves], lambda own: len(own.time), PIECE)


def _filled(items: list[Any], size: Callable[[Any], int], room: int) -> list[list[Any]]:
    """Consecutive items, in groups of about this size."""
    ends = np.cumsum([size(item) for item in items], dtype=int)
    return [items[a:b] for a, b in pairwise(offsets_at(changes(ends // room)))]


def _samples(tracks: list[Track]) -> int:
    return sum(len(track.time) for track in tracks)


def joined(table: pd.DataFrame, profile: Profile, curve: Curve) -> pd.DataFrame:
    """The table with each run's stretches, whose strokes all count from 0, as one chain."""
    if (table.stroke == 0).sum() < len(run_offsets(table)):
        return table
    runs = []
    for rows in (table.iloc[a:b] for a, b in pairwise(run_offsets(table))):
        if rows.stroke.iloc[-1] < len(rows) - 1:
            own = [rows.iloc[a:b] for a, b in pairwise(offsets_at(rows.stroke.to_numpy() == 0))]
            cuts = [0, *(k for a, b in pairwise(own) for k in _seam(a, b, profile)), None]
            kept = pd.concat(each.iloc[cuts[2 * k] : cuts[2 * k + 1]] for k, each in enumerate(own))
            rows = through(kept, targets(kept), curve)
        runs.append(rows)
    return pd.concat(runs, ignore_index=True)


def _seam(early: pd.DataFrame, late: pd.DataFrame, profile: Profile) -> tuple[int, int]:
    """In each stretch, the target point where they agree best, of those due at the same time."""
    a, b = (np.r_[-np.inf, timing(rows, profile)[0], np.inf] for rows in (early, late))
    i = np.arange(np.searchsorted(a, b[1]) - 1, len(a) - 1)[:, None]
    j = np.arange(np.searchsorted(b, a[-2]))
    apart = lengths(targets(early)[i] - targets(late)[j])
    apart[(a[i] > b[j + 1]) | (b[j] > a[i + 1])] = np.inf
    row, column = np.unravel_index(apart.argmin(), apart.shape)
    return int(i[row, 0]), int(column)
