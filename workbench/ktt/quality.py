"""How well a stroke table rebuilds its recordings, and which of its strokes are poorly known."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from workbench._support.wording import count, listed
from workbench.ktt._types import Array, Rows, RunKey
from workbench.ktt.geometry import lengths
from workbench.ktt.primitives import Curve, Profile
from workbench.ktt.recording.lobes import RunIndex
from workbench.ktt.recording.sampling import Trial
from workbench.ktt.recording.segmentation import counted_peaks
from workbench.ktt.table.columns import as_columns, by_profile, pick, run_slices, timing
from workbench.ktt.table.rebuild import rebuild_runs
from workbench.trajectories.harmonising import mixed_rates

GOOD_DB = 15
"""The paper calls a reconstruction good when both SNRs exceed this."""
POOR_DB = 10
"""Under this, over a tenth of the path's or the velocity's power is left unexplained."""
MOST_CANCELLED = 0.5
"""Of the strokes' length, this share may be lost in their sum. Real signatures stay under it."""
FAULTS = (f"poor fit: an SNR is under {POOR_DB} dB", "poor fit: its strokes cancel each other")
BRIEF = 1 / 3
"""A bell under this share of its trial's usual width mends a jolt, and is hardly a movement."""
SEEN = 2 / 3
"""A stroke with less than this share of it inside its run is only partly seen."""
MARKS = ("partial", "brief", "bound")
MAX_DB = 80
MOST_LISTED = 8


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


def with_marks(trials: Sequence[Trial], table: pd.DataFrame, profile: Profile) -> pd.DataFrame:
    """The table with what the recordings say of each stroke: `mark`, `pressure` and `in_air`.

    The mark is the first of `MARKS` that applies, or empty. The pressure is the mean of that at the
    bell's centre and a width to either side.
    """
    rows = as_columns(table)
    slices = run_slices(rows)
    centre, width = timing(rows, profile)
    run_ends = np.full((2, len(table)), np.nan)
    pressure = np.full(len(table), np.nan)
    in_air = np.zeros(len(table), bool)
    for trial in trials:
        for track in trial.tracks:
            strokes = slices.get((trial.name, track.run), slice(0))
            in_air[strokes] = track.in_air
            if track.scored:
                run_ends[:, strokes] = track.time[[0, -1], None]
            if track.pressure is not None:
                around = centre[strokes] + np.outer([-1, 0, 1], width[strokes])
                pressure[strokes] = np.interp(around, track.time, track.pressure).mean(axis=0)

    # The share of each stroke that lies within its run. It is NaN, and so the stroke is partial, in
    # a run that is not scored.
    share_seen = np.empty(len(table))
    for each, which in by_profile(rows, profile):
        at_start, at_end = each.distribution.cdf(run_ends[:, which], *each.law(pick(rows, which)))
        share_seen[which] = at_end - at_start

    # A trial's usual width is the geometric mean, in which each stroke counts by its length.
    owner = pd.factorize(table.trial)[0]
    weight = np.abs(rows["D"]) + 1e-300
    usual_width = np.exp(np.bincount(owner, weight * np.log(width)) / np.bincount(owner, weight))
    partial = ~(share_seen >= SEEN)
    brief = width < BRIEF * usual_width[owner]
    bound = rows["mark"] == "bound"  # only the fit knows that
    mark = np.select([partial, brief, bound], MARKS, "")
    return table.assign(mark=pd.array(mark, dtype=str), pressure=pressure, in_air=in_air)


def quality_of(
    trials: Sequence[Trial],
    table: pd.DataFrame,
    profile: Profile,
    curve: Curve,
    tried: Collection[RunKey] = (),
) -> pd.DataFrame:
    """A row of scores for each trial. `tried` are the runs that a method was given to fit."""
    rows = as_columns(table)
    slices = run_slices(rows)
    times = {(trial.name, track.run): track.time for trial in trials for track in trial.tracks}
    drawn = [key for key in slices if key in times]
    paths = rebuild_runs(
        rows, [slices[key] for key in drawn], [times[key] for key in drawn], profile, curve
    )
    rebuilt = dict(zip(drawn, paths, strict=True))
    index = pd.Index([trial.name for trial in trials], name="trial", dtype=str)
    with np.errstate(all="ignore"):  # a corrupt trial gets NaN, and its status says why
        scores = Scores(*np.transpose([_scores(trial, rebuilt) for trial in trials]))
    owner = index.get_indexer(pd.Index(table.trial))
    strokes = np.bincount(owner, minlength=len(index))
    total_length = np.bincount(owner, np.abs(rows["D"]), len(index))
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
    found = zip(trials, _faults(columns), strict=True)
    status = [_status(trial, slices, tried, [*compress(FAULTS, has)]) for trial, has in found]
    return pd.DataFrame(columns | {"status": status}, index)


def _scores(trial: Trial, rebuilt: dict[RunKey, Array]) -> Scores:
    """One trial's SNRs, peaks and lengths, over its scored runs taken together."""
    tracks = [track for track in trial.tracks if track.scored]
    if not any(track.moves for track in tracks):
        return Scores()
    fitted = []
    for track in tracks:
        path = rebuilt.get((trial.name, track.run))
        if path is None:  # a run without strokes stands still at its mean
            path = np.broadcast_to(track.path.mean(axis=0), track.path.shape)
        fitted.append(path)
    index = RunIndex.of(tracks)
    position = np.concatenate([track.path for track in tracks])
    error = position - np.concatenate(fitted)
    velocity = index.steps(position)
    velocity_error = index.steps(error)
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


def _faults(quality: Rows) -> Array:
    """Whether each trial's strokes have each of the `FAULTS`, as (trial, fault)."""
    low = (np.minimum(quality["snr_t"], quality["snr_v"]) < POOR_DB) & (quality["strokes"] > 0)
    # Older results have only the overlap, which a noisy recording's longer path makes too small.
    cancelled = quality.get("cancelled", 1 - 1 / np.maximum(quality["overlap"], 1))
    return np.column_stack([low, cancelled > MOST_CANCELLED])


def _status(
    trial: Trial, drawn: Collection[RunKey], tried: Collection[RunKey], faults: list[str]
) -> str:
    """The fit's faults and what happened to the runs that have no strokes, or else "ok"."""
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
    return "; ".join([*faults, *notes]) or (
        "ok" if trial.tracks else "no position with the pen down"
    )


def cautions(quality: pd.DataFrame) -> list[str]:
    """What puts the strokes' features in doubt: poor fits, and a mixture of rates."""
    poor = quality.index[_faults(quality).any(axis=1)]
    sentences = mixed_rates(quality)
    if len(poor):
        sentences.append(
            f"The fit is poor in {len(poor):,} of {count(len(quality), 'trial')} "
            f"({listed(poor, most=3)}): an SNR is under {POOR_DB} dB, or the strokes cancel each "
            "other. Their features say little about the movement."
        )
    return sentences


def describe(quality: pd.DataFrame, marked: int) -> tuple[list[str], dict[str, pd.DataFrame]]:
    """A quality table's findings in words, and the tables behind them."""
    sentences = [f"{count(quality.strokes.sum(), 'stroke')} in {count(len(quality), 'trial')}."]
    sentences += cautions(quality)
    tables = {}
    scores = quality.dropna(subset="snr_t").drop(columns="status")
    if len(scores):
        mean = scores.mean()
        good = scores.snr_v.clip(upper=scores.snr_t) >= GOOD_DB
        sentences += [
            f"The strokes rebuild the path with a mean SNR_t of {mean.snr_t:.1f} dB and the "
            f"velocity with a mean SNR_v of {mean.snr_v:.1f} dB; {good.mean():.0%} of trials reach "
            f"{GOOD_DB} dB on both.",
            f"There are {mean.strokes / max(mean.peaks, 1):.2f} strokes for each speed peak, and "
            f"together they are {mean.overlap:.2f} times as long as the path.",
        ]
        tables["Scores over trials"] = scores.agg(["mean", "std", "min", "max"]).T
    if marked:
        sentences.append(
            f"Of the strokes, {marked:,} are marked as only partly seen, very brief, or held by a "
            "bound. They count like the others, but each alone is poorly known."
        )
    flagged = quality.query("status != 'ok'")
    if len(flagged):
        sentences.append(
            f"{count(len(flagged), 'trial')} could not be decomposed well, or in full; "
            "the status in the table of quality says why."
        )
        tables["The first trials that are not ok"] = flagged[["status"]].head(MOST_LISTED)
    return sentences, tables
