"""How well a stroke table rebuilds its recordings."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.wording import count, listed
from workbench.ktt._types import Array, Columns, RunKey
from workbench.ktt.geometry import lengths
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.lobes import speed_peaks
from workbench.ktt.recording.preparation import counted_speed
from workbench.ktt.recording.sampling import Trial
from workbench.ktt.table.columns import as_columns, by_profile, pick, run_slices, timing
from workbench.ktt.table.rebuild import rebuild_runs

ACCEPTABLE_DB = 15
"""The paper calls a reconstruction good when both SNRs exceed this."""
BRIEF_S = 0.018
"""A bell that is narrower than this is too brief to be told from the pen's and tablet's jolts."""
SEEN = 2 / 3
"""A stroke with less than this share of it inside its run is only partly seen."""
MAX_DB = 80
LISTED_RUNS = 8


def decibels(reference: Array, error: Array) -> float:
    power, miss = (reference**2).sum(), (error**2).sum()
    return float(10 * np.log10(power / max(miss, power * 10 ** (-MAX_DB / 10))))


def scored(
    trials: Sequence[Trial],
    table: pd.DataFrame,
    profile: Profile,
    curve: Curve,
    tried: Collection[RunKey] = (),
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with what the recordings say of each stroke, and a row of scores for each trial.

    `tried` are the runs that a method was given to fit.
    """
    rows = as_columns(table)
    slices = run_slices(rows)
    quality = _quality(trials, rows, profile, curve)
    quality["status"] = [_status(trial, slices, tried) for trial in trials]
    return table.assign(**_marks(trials, rows, profile)), quality


def _marks(trials: Sequence[Trial], rows: Columns, profile: Profile) -> dict[str, Any]:
    """Each stroke's pressure, and a `mark` if it rebuilds the ink but cannot be measured."""
    centre, width = timing(rows, profile)
    first, last, seen, pressure = np.full((4, len(width)), np.nan)
    slices, in_air = run_slices(rows), np.zeros(len(width), bool)
    for name, track in ((trial.name, track) for trial in trials for track in trial.tracks):
        own = slices.get((name, track.run), slice(0))
        in_air[own] = track.in_air
        if track.scored:
            first[own], last[own] = track.time[0], track.time[-1]
        if track.pressure is not None:
            around = centre[own] + np.outer([-1, 0, 1], width[own])
            pressure[own] = np.interp(around, track.time, track.pressure).mean(axis=0)
    for each, which in by_profile(rows, profile):
        done = each.distribution.cdf([first[which], last[which]], *each.law(pick(rows, which)))
        seen[which] = done[1] - done[0]
    trial, size = pd.factorize(rows["trial"])[0], np.abs(rows["D"]) + 1e-300
    usual = np.exp(np.bincount(trial, size * np.log(width)) / np.bincount(trial, size))[trial]
    limit = np.where(usual > 1.2 * BRIEF_S, BRIEF_S, usual / 2)  # saccades are all brief
    brief, bound = width < limit, rows["mark"] == "bound"
    mark = np.select([~(seen >= SEEN), brief, bound], ["partial", "brief", "bound"], "")
    return {"mark": pd.array(mark, dtype=str), "pressure": pressure, "in_air": in_air}


def _quality(
    trials: Sequence[Trial], rows: Columns, profile: Profile, curve: Curve
) -> pd.DataFrame:
    """A run without strokes stands still at its mean."""
    slices = run_slices(rows)
    tracks = {(t.name, k.run): k for t in trials for k in t.tracks if (t.name, k.run) in slices}
    times = [track.time for track in tracks.values()]
    paths = rebuild_runs(rows, [slices[key] for key in tracks], times, profile, curve)
    rebuilt = dict(zip(tracks, paths, strict=True))
    index = pd.Index([trial.name for trial in trials], name="trial", dtype=str)
    owner = index.get_indexer(pd.Index(rows["trial"]))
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
        "seconds": [sum(k.time[-1] - k.time[0] for k in trial.tracks) for trial in trials],
    }
    return pd.DataFrame(scores, index=index)


def _scores(trial: Trial, rebuilt: dict[RunKey, Array]) -> tuple[float, ...]:
    """SNR_t, SNR_v, the SNR of the speed, the number of speed peaks, and the path's length."""
    tracks = [track for track in trial.tracks if track.scored]
    if not any(track.moves for track in tracks):
        return np.nan, np.nan, np.nan, 0, np.nan
    seen = [track.path for track in tracks]
    fitted = [
        rebuilt[key] if (key := (trial.name, track.run)) in rebuilt else _at_rest(track.path)
        for track in tracks
    ]
    r, r_fit = np.concatenate(seen), np.concatenate(fitted)
    speed, index, least = counted_speed(tracks)
    v, v_fit = index.steps(r), index.steps(r_fit)
    return (
        decibels(r - r.mean(axis=0), r - r_fit),
        decibels(v, v - v_fit),
        decibels(v, lengths(v) - lengths(v_fit)),
        len(speed_peaks(speed, index, least)),
        lengths(v).sum(),
    )


def _at_rest(path: Array) -> Array:
    return np.broadcast_to(path.mean(axis=0), path.shape)


def _status(trial: Trial, drawn: Collection[RunKey], tried: Collection[RunKey]) -> str:
    """What happened to the runs that have no strokes, or else "ok"."""
    problems = dict(trial.problems)
    for track in trial.tracks:
        if (key := (trial.name, track.run)) not in drawn:
            untried = "no strokes" if track.moves else "no movement"
            problem = "could not be fitted" if key in tried else untried
            problems.setdefault(problem, []).append(track.run)
    notes = [
        f"run{'s' * (len(runs) > 1)} {listed(runs, most=LISTED_RUNS)}: {problem}"
        for problem, runs in problems.items()
    ]
    return "; ".join(notes) or ("ok" if trial.tracks else "no position with the pen down")


def describe(quality: pd.DataFrame, marked: int) -> tuple[list[str], dict[str, pd.DataFrame]]:
    """A quality table's findings in words, and the tables behind them."""
    rated, flagged = quality.dropna(subset="snr_t"), quality[quality.status != "ok"]
    sentences = [f"{count(quality.strokes.sum(), 'stroke')} in {count(len(quality), 'trial')}."]
    tables = {}
    if len(rated):
        mean = rated.mean(numeric_only=True)
        good = ((rated.snr_t >= ACCEPTABLE_DB) & (rated.snr_v >= ACCEPTABLE_DB)).mean()
        sentences += [
            f"They rebuild the path with a mean SNR_t of {mean.snr_t:.1f} dB and the velocity with "
            f"a mean SNR_v of {mean.snr_v:.1f} dB; {good:.0%} of trials reach {ACCEPTABLE_DB} dB "
            "on both.",
            f"There are {mean.strokes / max(mean.peaks, 1):.2f} strokes for each speed peak, and "
            f"together they are {mean.overlap:.2f} times as long as the path.",
        ]
        if marked:
            sentences.append(
                f"Of the strokes, {marked:,} are only partly seen, too brief to be movements, or "
                "held by a bound. They are marked, and left out of each trial's count and means."
            )
        scores = rated.drop(columns="status")
        tables["Scores over trials"] = scores.agg(["mean", "std", "min", "max"]).T
    if len(flagged):
        sentences.append(f"{count(len(flagged), 'trial')} could not be decomposed in full.")
        tables["What was left out"] = flagged[["status"]].head(LISTED_RUNS)
        if len(flagged) > LISTED_RUNS:
            sentences[-1] += f" The first {LISTED_RUNS} are below; `quality.status` has them all."
    return sentences, tables
