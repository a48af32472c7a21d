"""From a dataset to its stroke table and scores, by either method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pandas as pd
import xarray as xr

from workbench.ktt import paper
from workbench.ktt._types import Columns
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.quality import quality_table
from workbench.ktt.recording.sampling import Track, Trial, even_trials
from workbench.ktt.table.columns import SPACE, as_columns, pick, run_slices, stroke_table
from workbench.trajectories.dataset import trial_labels
from workbench.trajectories.parts import Loader


@dataclass(frozen=True)
class Settings:
    """What `decompose` was asked for."""

    profile: Profile
    curve: Curve
    method: str
    hover: bool
    strokes: str = "auto"  # or "peaks", or "keep" for as many as `start` has
    target_snr: float | None = None


def extract_part(
    settings: Settings, load: Loader
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """One worker's job: the strokes, scores and labels of some trials."""
    ds = load()
    return *extract(ds, settings), trial_labels(ds)


def extract(
    ds: xr.Dataset, settings: Settings, start: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The stroke table and its scores. The refined method can `start` from another table."""
    return _extract(even_trials(ds, settings.hover), ds.sizes["space"], settings, start)


def extract_each(
    ds: xr.Dataset, settings: Sequence[Settings]
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """`extract` with each of several settings, preparing the recordings only once."""
    trials = {hover: even_trials(ds, hover) for hover in {each.hover for each in settings}}
    return (_extract(trials[each.hover], ds.sizes["space"], each, None) for each in settings)


def _extract(
    trials: Sequence[Trial], dim: int, settings: Settings, start: pd.DataFrame | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    trials = [replace(trial, problems=trial.problems.copy()) for trial in trials]
    moving = [(trial, track) for trial in trials for track in trial.tracks if track.moves]
    starts = {}
    if start is not None:
        rows = as_columns(start)
        starts = {key: pick(rows, run) for key, run in run_slices(rows).items()}
        if settings.strokes == "keep":
            moving = [
                (trial, track) for trial, track in moving if (trial.name, track.run) in starts
            ]
    fits = _each_alone_if_need_be(moving, settings, starts)
    keys = [(trial.name, track.run) for runs, _, _ in fits for trial, track in runs]
    counts = [count for _, some, _ in fits for count in some]
    names = fits[0][2] if fits else SPACE * (dim == 3)
    columns = {name: np.concatenate([[], *(own[name] for _, _, own in fits)]) for name in names}
    table = stroke_table(keys, counts, columns, settings.profile, settings.curve)
    quality = quality_table(trials, table, settings.profile, settings.curve)
    if settings.target_snr is not None:
        short = quality.snr_v < settings.target_snr
        earlier = (quality.status[short] + "; ").replace("ok; ", "")
        quality.loc[short, "status"] = earlier + f"{settings.target_snr:g} dB was not reached"
    return table, quality


Batch = Sequence[tuple[Trial, Track]]
Starts = dict[tuple[str, int], Columns]


def _each_alone_if_need_be(
    runs: Batch, settings: Settings, starts: Starts
) -> list[tuple[Batch, Sequence[int], Columns]]:
    """Fit runs together. If the arithmetic fails, halve them until the bad run is found."""
    if not runs:
        return []
    try:
        with np.errstate(all="ignore"):
            counts, columns = _fit(runs, settings, starts)
        if all(np.isfinite(values).all() for values in columns.values()):
            return [(runs, counts, columns)]
    except (ArithmeticError, np.linalg.LinAlgError):
        pass
    if len(runs) == 1:
        trial, track = runs[0]
        trial.problems["could not be fitted"].append(track.run)
        return []
    trials = [i for i in range(1, len(runs)) if runs[i][0] is not runs[i - 1][0]]
    cut = trials[len(trials) // 2] if trials else len(runs) // 2
    halves = runs[:cut], runs[cut:]
    return [fit for half in halves for fit in _each_alone_if_need_be(half, settings, starts)]


def _fit(runs: Batch, settings: Settings, starts: Starts) -> tuple[Sequence[int], Columns]:
    trials = [[track for _, track in own] for _, own in groupby(runs, lambda run: run[0].name)]
    if settings.method == "paper":
        return paper.extract(trials, settings.profile, settings.curve)
    from workbench.ktt.refined import fit  # loads Numba

    rows = [starts.get((trial.name, track.run)) for trial, track in runs]
    return fit.extract(
        trials, rows, settings.profile, settings.curve, settings.strokes, settings.target_snr
    )
