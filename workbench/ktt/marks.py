"""What the recordings say of each stroke of a table: its `mark`, `pressure` and `in_air`.

A *mark* warns that one stroke's own numbers are poorly known. The limits are conventions, which
were settled on real signatures. A bell's *width* is half the time between its 16% and 84% points.
"""

import numpy as np
import pandas as pd

from workbench.ktt._types import Array
from workbench.ktt.primitives import Profile
from workbench.ktt.recording.sampling import Trials, tracks_of
from workbench.ktt.runs import run_slices
from workbench.ktt.table.columns import as_columns, by_profile, timing

MARKS = ("partial", "brief", "bound")
SEEN = 2 / 3
"""A stroke with less than this share of its length inside its run is "partial"."""
BRIEF = 1 / 3
"""A bell under this share of its trial's usual width mends a jolt, and is hardly a movement."""


def with_marks(trials: Trials, table: pd.DataFrame, profile: Profile) -> pd.DataFrame:
    """The table with the columns `mark`, `pressure` and `in_air`.

    The mark is the first of `MARKS` that applies, or empty. The pressure is the mean of that at the
    bell's centre and a width to either side.
    """
    rows = as_columns(table)
    slices = run_slices(rows)
    centre, width = timing(rows, profile)
    around = centre + np.outer([-1, 0, 1], width)
    run_ends = np.full((2, len(table)), np.nan)
    pressure = np.full(around.shape, np.nan)
    in_air = np.zeros_like(width, bool)
    for key, track in tracks_of(trials).items():
        strokes = slices.get(key, slice(0))
        in_air[strokes] = track.in_air
        if track.scored:
            run_ends[:, strokes] = track.time[[0, -1], None]
        if track.pressure is not None:
            pressure[:, strokes] = np.interp(around[:, strokes], track.time, track.pressure)

    # The share of each stroke that lies within its run. It is NaN, and so the stroke is partial, in
    # a run that is not scored.
    share_seen = np.empty_like(width)
    for each, which, bells in by_profile(rows, profile):
        at_start, at_end = each.distribution.cdf(run_ends[:, which], *each.law(bells))
        share_seen[which] = at_end - at_start

    partial = ~(share_seen >= SEEN)
    brief = width < BRIEF * _usual_width(table, width)
    bound = rows["mark"] == "bound"  # only the fit knows that
    mark = pd.array(np.select([partial, brief, bound], MARKS, ""), dtype=str)
    return table.assign(mark=mark, pressure=pressure.mean(axis=0), in_air=in_air)


def _usual_width(table: pd.DataFrame, width: Array) -> Array:
    """For each stroke, the geometric mean of its trial's widths, weighted by their lengths."""
    owner, _ = pd.factorize(table.trial)
    weight = table.D.abs() + 1e-300  # a trial's lengths may all be 0
    return np.exp(np.bincount(owner, weight * np.log(width)) / np.bincount(owner, weight))[owner]
