"""How much a writer's repetitions of one thing differ. `synthesize` makes its variants do so too.

Four things are measured: the SDs of the log `duration`, of the log length of the ink (`size`) and
of the `slant`, which is the regression of the steps in x on those in y; and the `distance` of
shapes.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr
from scipy.spatial import KDTree

from workbench.ktt._types import Array
from workbench.ktt.geometry import lengths
from workbench.ktt.recording.sampling import Trials, path_and_steps
from workbench.trajectories.dataset import label, texts, trial_labels

TYPICAL = pd.Series({"duration": 0.056, "size": 0.07, "slant": 0.05, "distance": 0.067})
"""Between the genuine signatures of SVC2004's writers. They count as one more repetition."""
MOST = 5
"""Trials that differ by more than this many times as much are not repetitions of one thing."""
POINTS = 300
"""Paths are thinned to at most so many points before their distance is taken."""


def repetition_groups(ds: xr.Dataset, by: str | Sequence[str] | None) -> Array:
    """A number for each trial, shared by repetitions.

    Repetitions are trials that agree in all the labels `by`. By default those are the participant
    and every label in which two trials of one participant agree. So a label "word" counts if
    someone wrote a word twice, and a label that differs in each of a person's trials does not.
    Without such labels, each trial is a group of its own.
    """
    labels = trial_labels(ds)
    if by is None and "participant" in labels:
        by = [name for name in labels if labels.duplicated(list({"participant", name})).any()]
    if not by:
        return np.arange(len(labels))
    keys = pd.DataFrame({name: texts(label(ds, name)) for name in np.atleast_1d(by).tolist()})
    return keys.groupby(list(keys)).ngroup().to_numpy()


def variability(trials: Trials, groups: Array) -> pd.DataFrame:
    """For each trial, its group's SDs of log duration, log size and slant, and their `distance`.

    `groups` has each trial's group number. A trial's `tracks` are its runs at even steps. The
    distance is the mean of those between consecutive trials of a group.
    """
    described = np.full((len(trials), len(TYPICAL)), np.nan)
    latest: dict[int, Array] = {}  # each group's path, to which the next one's distance is taken
    for row, trial, group in zip(described, trials, groups, strict=True):
        if tracks := [track for track in trial.tracks if track.moves]:
            path, steps = path_and_steps([track.path for track in tracks])
            x, y, *_ = steps.T
            seconds = tracks[-1].time[-1] - tracks[0].time[0]
            slant = x @ y / (y @ y or np.inf)  # 0 if y never changes
            apart = distance(path, latest[group]) if group in latest else np.nan
            row[:] = [np.log(seconds), np.log(lengths(steps).sum()), slant, apart]
            latest[group] = path
    # Each group's mean squares are pooled with the typical ones, as one more degree of freedom.
    by_group = pd.DataFrame(described, columns=TYPICAL.index).groupby(groups)
    squares = by_group.transform("var").assign(distance=by_group.distance.transform("mean") ** 2)
    # A group of n trials that move has n - 1 distances, and as many degrees of freedom.
    df = by_group.distance.transform("count")
    pooled_squares = (squares.fillna(0).mul(df, axis=0) + TYPICAL**2).div(df + 1, axis=0)
    spreads = pooled_squares**0.5
    return spreads.clip(upper=MOST * TYPICAL, axis=1)


def distance(a: Array, b: Array) -> float:
    """The chamfer distance of two paths, once both are centred and of size 1.

    That is the mean distance from a point of one to the nearest point of the other, both ways.
    """
    a = _standard(a)
    b = _standard(b)
    from_b, _ = KDTree(a).query(b)
    from_a, _ = KDTree(b).query(a)
    return (from_a.mean() + from_b.mean()) / 2


def _standard(path: Array) -> Array:
    """The path thinned, centred, and scaled to an RMS distance of 1 from its centre."""
    path = path[:: len(path) // POINTS + 1] - path.mean(axis=0)
    return path / (np.sqrt(np.mean(lengths(path) ** 2)) or 1)
