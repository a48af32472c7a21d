"""From a dataset to its stroke table and scores, by either method.

`decompose`, `Decomposition.refine` and the comparison of primitives all come through `extract`.

A `Trial` has a name and `tracks`, which are its runs at even steps. A run's key is (trial's name,
run's number). `settings.strokes` is "auto", "peaks" or a number, as in `decompose`, or "keep" for
as many strokes as the starting table has.
"""

from functools import partial

import numpy as np
import pandas as pd

from workbench._support.parallel import Executor, run_all
from workbench.ktt import paper, pieces
from workbench.ktt._types import Columns, RunKey
from workbench.ktt.marks import with_marks
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.quality import quality_of
from workbench.ktt.recording.sampling import Trial, Trials, tracks_of
from workbench.ktt.runs import run_slices
from workbench.ktt.settings import FitSettings
from workbench.ktt.table.columns import (
    SHAPE,
    TARGETS,
    as_columns,
    pick,
    stroke_table,
)

BAR = "Finding strokes"  # the progress bar's label


def extract(
    trials: Trials,
    dim: int,
    settings: FitSettings,
    start: pd.DataFrame | None = None,
    executor: Executor | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The stroke table and its scores. The refined method can `start` from another table.

    `dim` is the number of axes. A run whose fit fails gets no rows, and its trial's `status` says
    so.
    """
    profile = settings.profile
    curve = settings.curve
    starts = {}
    if start is not None:
        rows = as_columns(start)
        starts = {key: pick(rows, run) for key, run in run_slices(rows).items()}
    # The runs to fit: those that move and, if `start`'s strokes are to be kept, have some.
    tried = {key for key, track in tracks_of(trials).items() if track.moves}
    if settings.strokes == "keep":
        tried &= set(starts)
    moving = [
        Trial(trial.name, [track for track in trial.tracks if (trial.name, track.run) in tried])
        for trial in trials
    ]
    # Long trials are cut into overlapping pieces that are fitted side by side. Joining them drops
    # the strokes that both have, so this is done only where the number of strokes is free.
    divisible = settings.strokes == "auto" and settings.method == "refined" and start is None
    batches = pieces.batches(moving) if divisible else [moving]
    fits = run_all(partial(_fit_what_can_be, settings, starts), batches, executor, BAR)
    tables = [table for batch in fits for table in batch] or [_no_strokes(dim, profile, curve)]
    table = pieces.joined(pd.concat(tables, ignore_index=True), profile, curve)
    quality = quality_of(trials, table, profile, curve, tried)
    if settings.target_snr is not None:
        short = quality.snr_v < settings.target_snr
        # The note is added to any other, and takes the place of a plain "ok".
        earlier = (quality.status[short] + "; ").replace("ok; ", "")
        quality.loc[short, "status"] = earlier + f"{settings.target_snr:g} dB was not reached"
    return table if settings.scores_only else with_marks(trials, table, profile), quality


def _no_strokes(dim: int, profile: Profile, curve: Curve) -> pd.DataFrame:
    """An empty stroke table that has all the columns. An "nz" asks for those of 3D too."""
    return stroke_table([], [], {"nz": np.empty(0)} if dim == 3 else {}, profile, curve)


def _fit_what_can_be(
    settings: FitSettings, starts: dict[RunKey, Columns], batch: list[Trial]
) -> list[pd.DataFrame]:
    """The stroke tables of some trials, which are fitted together if they can be.

    If the arithmetic fails, each trial is fitted alone, and then each run of a trial that fails.
    So only the bad run goes without strokes.
    """
    keys = list(tracks_of(batch))
    if not keys:
        return []
    tracks = [trial.tracks for trial in batch if trial.tracks]
    try:
        with np.errstate(all="ignore"):
            if settings.method == "paper":
                counts, columns = paper.extract(
                    tracks, settings.profile, settings.curve, settings.strokes
                )
            else:
                from workbench.ktt.refined import fit  # loads Numba

                counts, columns = fit.extract(tracks, settings, map(starts.get, keys))
        needed = (*SHAPE, *TARGETS, "t0", *settings.profile.parameters)
        if np.isfinite([columns[name] for name in needed]).all():
            return [stroke_table(keys, counts, columns, settings.profile, settings.curve)]
    except (ArithmeticError, np.linalg.LinAlgError):
        pass
    if len(keys) == 1:
        return []
    if len(batch) == 1:
        (trial,) = batch
        batch = [Trial(trial.name, [track]) for track in trial.tracks]
    return [table for trial in batch for table in _fit_what_can_be(settings, starts, [trial])]
