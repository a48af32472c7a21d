"""From a dataset to its stroke table and scores, by either method."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from workbench._support.parallel import Executor, run_all
from workbench.ktt import paper, pieces
from workbench.ktt._types import Columns, RunKey
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.quality import quality_of, with_marks
from workbench.ktt.recording.sampling import Trial
from workbench.ktt.settings import Settings
from workbench.ktt.table.columns import (
    SHAPE,
    SPACE,
    TARGETS,
    as_columns,
    pick,
    run_slices,
    stroke_table,
)

BAR = "Finding strokes"


def extract(
    trials: Sequence[Trial],
    dim: int,
    settings: Settings,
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
    tried = {(trial.name, track.run) for trial in trials for track in trial.tracks if track.moves}
    if settings.strokes == "keep":
        tried &= set(starts)
    moving = [
        Trial(trial.name, [track for track in trial.tracks if (trial.name, track.run) in tried])
        for trial in trials
    ]
    # Only a search for the number of strokes can join the pieces of a run again.
    divisible = settings.strokes == "auto" and settings.method == "refined" and start is None
    batches = pieces.batches(moving) if divisible else [moving]
    fits = run_all(partial(_fit_what_can_be, settings, starts), batches, executor, BAR)
    tables = [table for batch in fits for table in batch] or [_no_strokes(dim, profile, curve)]
    table = pieces.joined(pd.concat(tables, ignore_index=True), profile, curve)
    quality = quality_of(trials, table, profile, curve, tried)
    if settings.target_snr is not None:
        short = quality.snr_v < settings.target_snr
        earlier = (quality.status[short] + "; ").replace("ok; ", "")
        quality.loc[short, "status"] = earlier + f"{settings.target_snr:g} dB was not reached"
    return table if settings.scores_only else with_marks(trials, table, profile), quality


def _no_strokes(dim: int, profile: Profile, curve: Curve) -> pd.DataFrame:
    """An empty stroke table that has all the columns."""
    return stroke_table(
        [], [], dict.fromkeys(SPACE if dim == 3 else (), np.empty(0)), profile, curve
    )


def _fit_what_can_be(
    settings: Settings, starts: dict[RunKey, Columns], batch: list[Trial]
) -> list[pd.DataFrame]:
    """Fit trials together. If the arithmetic fails, part them until the bad run is alone."""
    keys = [(trial.name, track.run) for trial in batch for track in trial.tracks]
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
