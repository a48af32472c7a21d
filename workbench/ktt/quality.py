"""How well a stroke table rebuilds its recordings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from workbench.ktt._types import Array
from workbench.ktt.geometry import lengths
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.lobes import counted_speed, speed_peaks
from workbench.ktt.recording.sampling import Trial
from workbench.ktt.table.columns import as_columns, run_slices
from workbench.ktt.table.rebuild import rebuild_runs

ACCEPTABLE_DB = 15
"""The paper calls a reconstruction good when both SNRs exceed this."""
MAX_DB = 80
LISTED_RUNS = 8


def decibels(reference: Array, error: Array) -> float:
    power, miss = (reference**2).sum(), (error**2).sum()
    return float(10 * np.log10(power / max(miss, power * 10 ** (-MAX_DB / 10))))


def quality_table(
    trials: Sequence[Trial], table: pd.DataFrame, profile: Profile | None, curve: Curve
) -> pd.DataFrame:
    """A row of scores for each trial. A run without strokes stands still at its mean."""
    rows = as_columns(table)
    slices = run_slices(rows)
    tracks = {(t.name, k.run): k for t in trials for k in t.tracks if (t.name, k.run) in slices}
    times = [track.time for track in tracks.values()]
    paths = rebuild_runs(rows, [slices[key] for key in tracks], times, profile, curve)
    rebuilt = dict(zip(tracks, paths, strict=True))
    index = pd.Index([trial.name for trial in trials], name="trial", dtype=str)
    owner = index.get_indexer(pd.Index(table.trial))
    strokes = np.bincount(owner, minlength=len(index))
    drawn = np.bincount(owner, np.abs(rows["D"]), minlength=len(index))
    with np.errstate(all="ignore"):  # a corrupt trial gets NaN, and its status says why
        snr_t, snr_v, snr_speed, peaks, length = np.array([_scores(t, rebuilt) for t in trials]).T
    n = np.where(strokes > 0, strokes, np.nan)
    scores = {
        "snr_t": snr_t,
        "snr_v": snr_v,
        "snr_speed": snr_speed,
        "strokes": strokes,
        "peaks": peaks.astype(np.int64),
        "overlap": drawn / length,
        "snr_t_per_stroke": snr_t / n,
        "snr_v_per_stroke": snr_v / n,
        "status": [_status(trial, rebuilt) for trial in trials],
    }
    return pd.DataFrame(scores, index=index)


def _scores(trial: Trial, rebuilt: dict[tuple[str, int], Array]) -> tuple[float, ...]:
    """SNR_t, SNR_v, the SNR of the speed, the number of speed peaks, and the path's length."""
    if not any(track.moves for track in trial.tracks):
        return np.nan, np.nan, np.nan, 0, np.nan
    seen = [track.path for track in trial.tracks]
    fitted = [
        rebuilt[key] if (key := (trial.name, track.run)) in rebuilt else _at_rest(track.path)
        for track in trial.tracks
    ]
    r, r_fit = np.concatenate(seen), np.concatenate(fitted)
    speed, index = counted_speed(trial.tracks)
    v, v_fit = index.steps(r), index.steps(r_fit)
    return (
        decibels(r - r.mean(axis=0), r - r_fit),
        decibels(v, v - v_fit),
        decibels(v, lengths(v) - lengths(v_fit)),
        len(speed_peaks(speed, index)),
        lengths(v).sum(),
    )


def _at_rest(path: Array) -> Array:
    return np.broadcast_to(path.mean(axis=0), path.shape)


def _status(trial: Trial, rebuilt: dict[tuple[str, int], Array]) -> str:
    """ "ok", or what happened to the runs that have no strokes."""
    problems = {problem: list(runs) for problem, runs in trial.problems.items()}
    explained = {run for runs in problems.values() for run in runs}
    for track in trial.tracks:
        if (trial.name, track.run) not in rebuilt and track.run not in explained:
            problems.setdefault("no strokes" if track.moves else "no movement", []).append(
                track.run
            )
    notes = [
        f"run{'s' * (len(runs) > 1)} {', '.join(map(str, runs[:LISTED_RUNS]))}"
        f"{f' and {len(runs) - LISTED_RUNS} more' * (len(runs) > LISTED_RUNS)}: {problem}"
        for problem, runs in problems.items()
    ]
    return "; ".join(notes) or ("ok" if trial.tracks else "no position with the pen down")


def describe(quality: pd.DataFrame) -> tuple[list[str], dict[str, pd.DataFrame]]:
    """A quality table's findings in words, and the tables behind them."""
    scored, flagged = quality.dropna(subset="snr_t"), quality[quality.status != "ok"]
    sentences, tables = [f"{quality.strokes.sum():,} strokes in {_trials(len(quality))}."], {}
    if len(scored):
        mean = scored.mean(numeric_only=True)
        good = ((scored.snr_t >= ACCEPTABLE_DB) & (scored.snr_v >= ACCEPTABLE_DB)).mean()
        sentences += [
            f"They rebuild the path with a mean SNR_t of {mean.snr_t:.1f} dB and the velocity with "
            f"a mean SNR_v of {mean.snr_v:.1f} dB; {good:.0%} of trials reach {ACCEPTABLE_DB} dB "
            "on both.",
            f"There are {mean.strokes / max(mean.peaks, 1):.2f} strokes for each speed peak, and "
            f"together they are {mean.overlap:.2f} times as long as the path.",
        ]
        scores = scored.drop(columns="status")
        tables["Scores over trials"] = scores.agg(["mean", "std", "min", "max"]).T
    if len(flagged):
        sentences.append(f"{_trials(len(flagged))} could not be decomposed in full.")
        tables["What was left out"] = flagged[["status"]].head(LISTED_RUNS)
        if len(flagged) > LISTED_RUNS:
            sentences[-1] += f" The first {LISTED_RUNS} are below; `quality.status` has them all."
    return sentences, tables


def _trials(count: int) -> str:
    return f"{count:,} trial{'s' * (count != 1)}"
