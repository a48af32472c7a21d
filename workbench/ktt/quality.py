"""How well a stroke table rebuilds its recordings: the table of `quality`, a row for each trial.

Every decomposition is scored here, from its table alone. The signal-to-noise ratios (SNRs) are in
dB, and compare the recording at even steps with the rebuilt path: SNR_t by position, and SNR_v by
velocity. The manual's page on stroke methods defines each column.

A `Trial` has `tracks`, which are its runs at even steps, and `problems`: the numbers of the runs
that could not be used, by cause. A track is not `scored` if it has too few samples. A run's key is
(trial's name, run's number).
"""

from collections.abc import Collection
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench._support.wording import listed
from workbench.ktt._types import Array, ByRun, Rows, RunKey
from workbench.ktt.geometry import lengths
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.sampling import Trial, Trials, path_and_steps, tracks_of
from workbench.ktt.recording.segmentation import counted_peaks
from workbench.ktt.table.columns import as_columns
from workbench.ktt.table.rebuild import rebuild_runs

POOR_DB = 10
"""Under this, over a tenth of the path's or the velocity's power is left unexplained."""
MOST_CANCELLED = 0.5
"""Of the strokes' length, this share may be lost in their sum. Real signatures stay under it."""
FAULTS = (f"poor fit: an SNR is under {POOR_DB} dB", "poor fit: its strokes cancel each other")
MAX_DB = 80
"""An exact fit gets this SNR, so that means over trials stay finite."""
MOST_LISTED = 8  # runs in a status, or trials in a summary


class Scores(NamedTuple):
    """What one trial's recording says of its rebuilt path. The defaults are for no movement."""

    snr_t: float = np.nan
    snr_v: float = np.nan
    snr_speed: float = np.nan
    peaks: int = 0
    length: float = np.nan
    rebuilt_length: float = np.nan


def decibels(reference: Array, error: Array) -> float:
    """The ratio of two sums of squares, up to `MAX_DB`."""
    return float(min(10 * np.log10(np.vdot(reference, reference) / np.vdot(error, error)), MAX_DB))


def quality_of(
    trials: Trials,
    table: pd.DataFrame,
    profile: Profile,
    curve: Curve,
    tried: Collection[RunKey] = (),
) -> pd.DataFrame:
    """A row of scores for each trial. `tried` are the runs that a method was given to fit."""
    times = {key: track.time for key, track in tracks_of(trials).items()}
    rebuilt = rebuild_runs(as_columns(table), times, profile, curve)
    index = pd.Index([trial.name for trial in trials], name="trial", dtype=str)
    with np.errstate(all="ignore"):  # a corrupt trial gets NaN, and its status says why
        scores = Scores(*np.transpose([_scores(trial, rebuilt) for trial in trials]))
    owner = index.get_indexer(pd.Index(table.trial))
    strokes = np.bincount(owner, minlength=len(index))
    total_length = np.bincount(owner, table.D.abs(), len(index))
    divisor = np.where(strokes, strokes, np.nan)
    columns = {
        "snr_t": scores.snr_t,
        "snr_v": scores.snr_v,
        "snr_speed": scores.snr_speed,
        "strokes": strokes,
        "peaks": np.array(scores.peaks, np.int64),
        "overlap": total_length / scores.length,
        "cancelled": 1 - scores.rebuilt_length / np.where(total_length, total_length, np.nan),
        "snr_t_per_stroke": scores.snr_t / divisor,
        "snr_v_per_stroke": scores.snr_v / divisor,
        "seconds": [sum(track.duration for track in trial.tracks) for trial in trials],
        "rate": [trial.rate for trial in trials],
    }
    found = zip(trials, faults(columns), strict=True)
    status = [_status(trial, rebuilt, tried, [*compress(FAULTS, has)]) for trial, has in found]
    return pd.DataFrame(columns | {"status": status}, index)


def _scores(trial: Trial, rebuilt: ByRun) -> Scores:
    """One trial's SNRs, peaks and lengths, over its scored runs taken together."""
    tracks = [track for track in trial.tracks if track.scored]
    if not any(track.moves for track in tracks):
        return Scores()
    position, velocity = path_and_steps([track.path for track in tracks])
    # A run without strokes stands still at its mean.
    error, velocity_error = path_and_steps(
        [
            track.path - rebuilt.get((trial.name, track.run), track.path.mean(axis=0))
            for track in tracks
        ]
    )
    speed = lengths(velocity)
    rebuilt_speed = lengths(velocity - velocity_error)
    return Scores(
        snr_t=decibels(position - position.mean(axis=0), error),
        snr_v=decibels(velocity, velocity_error),
        snr_speed=decibels(speed, speed - rebuilt_speed),
        peaks=len(counted_peaks(tracks).samples),
        length=speed.sum(),
        rebuilt_length=rebuilt_speed.sum(),
    )


def faults(quality: Rows) -> Array:
    """Whether each trial's strokes have each of the `FAULTS`, as (trial, fault)."""
    low = (np.minimum(quality["snr_t"], quality["snr_v"]) < POOR_DB) & (quality["strokes"] > 0)
    # Results from earlier versions lack `cancelled`. With the recorded path's length in place of
    # the rebuilt one's it is 1 - 1 / overlap, which is too small where noise lengthens the path.
    cancelled = quality.get("cancelled", 1 - 1 / np.maximum(quality["overlap"], 1))
    return np.column_stack([low, cancelled > MOST_CANCELLED])


def _status(trial: Trial, drawn: ByRun, tried: Collection[RunKey], poor: list[str]) -> str:
    """The fit's faults and what happened to the runs that have no strokes, or else "ok".

    `drawn` has the rebuilt path of each run with strokes, and `poor` the trial's `FAULTS`.
    """
    problems = dict(trial.problems)
    for track in trial.tracks:
        key = (trial.name, track.run)
        if key not in drawn:
            untried = "no strokes" if track.moves else "no movement"
            problem = "could not be fitted" if key in tried else untried
            problems.setdefault(problem, []).append(track.run)
    notes = [
        f"{'runs' if len(runs) > 1 else 'run'} {listed(runs, most=MOST_LISTED)}: {problem}"
        for problem, runs in problems.items()
    ]
    return "; ".join([*poor, *notes]) or ("ok" if trial.tracks else "no position with the pen down")
