"""From a dataset to its stroke table and scores, by either method."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from workbench._support.parallel import Executor, run_all
from workbench.ktt import paper, pieces
from workbench.ktt._types import Columns, RunKey
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.quality import scored
from workbench.ktt.recording.sampling import Trial
from workbench.ktt.table.columns import SPACE, as_columns, pick, run_slices, stroke_table

BAR = "Finding strokes"


@dataclass(frozen=True)
class Settings:
    """What `decompose` was asked for."""

    profile: Profile
    curve: Curve
    method: str
    strokes: str | int = "auto"  # or "peaks", a number, or "keep" for as many as `start` has
    target_snr: float | None = None


def extract(
    trials: Sequence[Trial],
    dim: int,
    settings: Settings,
    start: pd.DataFrame | None = None,
    executor: Executor | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The stroke table and its scores. The refined method can `start` from another table."""
    profile, curve, starts = settings.profile, settings.curve, {}
    if start is not None:
        rows = as_columns(start)
        starts = {key: pick(rows, run) for key, run in run_slices(rows).items()}
    tried = {(trial.name, track.run) for trial in trials for track in trial.tracks if track.moves}
    if settings.strokes == "keep":
        tried &= set(starts)
    moving = [Trial(t.name, [k for k in t.tracks if (t.name, k.run) in tried]) for t in trials]
    divisible = settings.strokes == "auto" and settings.method == "refined" and start is None
    job = partial(_fit_what_can_be, settings, starts)
    fits = run_all(job, pieces.batches(moving) if divisible else [moving], executor, BAR)
    tables = [table for some in fits for table in some] or [_no_strokes(dim, profile, curve)]
    table = pieces.joined(pd.concat(tables, ignore_index=True), profile, curve)
    table, quality = scored(trials, table, profile, curve, tried)
    if settings.target_snr is not None:
        short = quality.snr_v < settings.target_snr
        earlier = (quality.status[short] + "; ").replace("ok; ", "")
        quality.loc[short, "status"] = earlier + f"{settings.target_snr:g} dB was not reached"
    return table, quality


def _no_strokes(dim: int, profile: Profile, curve: Curve) -> pd.DataFrame:
    return stroke_table([], [], dict.fromkeys(SPACE * (dim == 3), np.empty(0)), profile, curve)


def _fit_what_can_be(
    settings: Settings, starts: dict[RunKey, Columns], batch: list[Trial]
) -> list[pd.DataFrame]:
    """Fit pieces together. If the arithmetic fails, part them until the bad run is alone."""
    batch = [piece for piece in batch if piece.tracks]
    keys = [(piece.name, track.run) for piece in batch for track in piece.tracks]
    if not keys:
        return []
    own = [piece.tracks for piece in batch], settings.profile, settings.curve, settings.strokes
    try:
        with np.errstate(all="ignore"):
            if settings.method == "paper":
                counts, columns = paper.extract(*own)
            else:
                from workbench.ktt.refined import fit  # loads Numba

                counts, columns = fit.extract(*own, settings.target_snr, [*map(starts.get, keys)])
        if all(np.isfinite(v).all() or name.endswith("_se") for name, v in columns.items()):
            return [stroke_table(keys, counts, columns, settings.profile, settings.curve)]
    except (ArithmeticError, np.linalg.LinAlgError):
        pass
    if len(batch) == 1:
        batch = [Trial(batch[0].name, [track]) for track in batch[0].tracks if len(keys) > 1]
    return [table for piece in batch for table in _fit_what_can_be(settings, starts, [piece])]
