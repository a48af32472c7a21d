"""A first pass over a study: its trials, sampling step and extent, and whether it can be fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, run_all
from workbench.langevin.terms import Place
from workbench.trajectories.dataset import AXES, history, label, text, texts, units
from workbench.trajectories.features import Feature, feature_table, layouts, trial_stimuli
from workbench.trajectories.parts import Loader
from workbench.trajectories.runs import Runs, even_runs, recorded_runs

LEAD = 2  # a stretch's first samples give no row, with momentum or without, so that BICs compare
UNEVEN_STEP = 0.3  # a step is uneven if it is this far from a whole number of usual steps
UNEVEN_SHARE = 0.2
RATE_TOLERANCE = 0.1
VISITED_POINTS = 5000


@dataclass(frozen=True)
class Survey:
    """What is known of a study before it is fitted.

    `trials` has each trial's part, participant, stimulus, level, number of rows, starting
    position, and its nearest approach to each kind of feature.
    """

    trials: pd.DataFrame
    features: pd.DataFrame
    dt: float
    low: Floats
    high: Floats
    centre: Floats
    visited: Floats  # an even sample of the positions
    step_length: float  # root mean square
    persistence: float  # the correlation of one step with the next
    longest: int
    units: str
    history: list[str]
    smoothed: bool = False


def survey(
    parts: Sequence[Loader], kinds: list[str], by: str | None, executor: Executor | None
) -> Survey:
    """Look through every part, and refuse a study that no Langevin fit could be right for."""
    job = partial(_survey_part, kinds=kinds, by=by, points=max(VISITED_POINTS // len(parts), 10))
    tables, found = zip(*run_all(job, parts, executor), strict=True)
    trials = pd.concat([table.assign(part=k) for k, table in enumerate(tables)])
    if len({part.sizes["space"] for part in found}) > 1:
        raise ValueError("Some of the study's files have more axes than others.")
    totals = xr.concat([part.drop_vars("visited") for part in found], "part")
    _check_steps(trials)
    low, high = totals.low.min("part").values, totals.high.max("part").values
    _check_movement(totals.squares.sum("part").values)
    squares, rows = float(totals.squares.sum("part").values.trace()), trials.rows.sum()
    return Survey(
        trials,
        _each_stimulus_once([part.attrs["features"] for part in found]),
        dt=trials.span.sum() / trials.steps.sum(),
        low=low,
        high=high,
        centre=totals.total.sum("part").values / rows,
        visited=np.concatenate([part.visited.values for part in found]),
        step_length=np.sqrt(squares / rows),
        persistence=float(totals.products.sum()) / squares,
        longest=int(totals.longest.max()),
        units=found[0].attrs["units"],
        history=found[0].attrs["history"],
        smoothed=any(part.attrs["smoothed"] for part in found),
    )


def row_samples(runs: Runs) -> tuple[Ints, Ints]:
    """The sample r[i] of each regression row, and how many rows precede it in its stretch."""
    age = np.arange(len(runs.time)) - np.repeat(runs.offsets[:-1], runs.lengths)
    ends = np.flatnonzero(age >= LEAD)
    return ends - 1, age[ends] - LEAD


def by_stimulus(
    stimuli: np.ndarray, trial: Ints, scenes: dict[str, list[Feature]]
) -> Iterator[tuple[Ints | slice, list[Feature]]]:
    """The rows on each stimulus, with its features; `trial` says whose each row is."""
    first = trial[0]
    codes, names = pd.factorize(stimuli[first : trial[-1] + 1])
    if len(names) == 1 or len(scenes) == 1:
        yield slice(None), scenes.get(names[0], scenes[""])
        return
    order = np.argsort(codes[trial - first], kind="stable")
    ends = np.cumsum(np.bincount(codes[trial - first], minlength=len(names)))
    for name, rows in zip(names, np.split(order, ends[:-1]), strict=True):
        if len(rows):
            yield rows, scenes.get(name, scenes[""])


def _survey_part(
    load: Loader, kinds: list[str], by: str | None, points: int
) -> tuple[pd.DataFrame, xr.Dataset]:
    ds = load()
    runs = even_runs(ds)
    now, _ = row_samples(runs)
    trial, position = runs.sample_trials()[now], runs.position[now]
    step, before = runs.position[now + 1] - position, position - runs.position[now - 1]
    features = feature_table(ds)
    trials = _trial_table(ds, by, runs).assign(rows=np.bincount(trial, minlength=ds.sizes["trial"]))
    nearest = np.full((len(kinds), len(trials)), np.inf)
    if kinds and len(now):
        for rows, own in by_stimulus(trials.stimulus.to_numpy(), trial, layouts(features)):
            place = Place(position[rows], own, runs.time[now[rows]])
            for k, kind in enumerate(kinds):
                np.minimum.at(nearest[k], trial[rows], place.distance(kind))
    axes = np.ascontiguousarray(position.T)
    totals = {
        "low": ("space", axes.min(axis=1, initial=np.inf)),
        "high": ("space", axes.max(axis=1, initial=-np.inf)),
        "total": ("space", axes.sum(axis=1)),
        "squares": (("space", "other"), step.T @ step),
        "products": np.einsum("nd,nd->", step, before),
        "longest": runs.lengths.max(initial=0),
        "visited": (("point", "space"), position[:: max(len(now) // points, 1)].copy()),
    }
    attrs = {"features": features, "units": units(ds), "history": history(ds)}
    attrs["smoothed"] = bool(ds.attrs.get("smoothed"))
    approaches = {f"nearest {kind}": nearest[k] for k, kind in enumerate(kinds)}
    return trials.assign(**approaches), xr.Dataset(totals, attrs=attrs)


def _each_stimulus_once(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The parts' features. Each stimulus's are those of the first part that has them."""
    features = pd.concat(tables, ignore_index=True)
    part = pd.Series(np.repeat(np.arange(len(tables)), [len(table) for table in tables]))
    return features[part == part.groupby(features.stimulus).transform("min")].reset_index(drop=True)


def _trial_table(ds: xr.Dataset, by: str | None, even: Runs) -> pd.DataFrame:
    n = ds.sizes["trial"]
    table = pd.DataFrame(
        {
            "participant": texts(ds.participant.values) if "participant" in ds else "",
            "stimulus": trial_stimuli(ds),
            "level": "" if by is None else label(ds, by),
        },
        index=pd.Index(ds.trial.values, name="trial"),
    )
    if by is not None and (blank := table.level.map(text) == "").any():
        raise ValueError(
            f'Trial "{blank.idxmax()}" has no "{by}". Give it one, or leave it out with wb.exclude.'
        )
    spans = even.time[even.offsets[1:] - 1] - even.time[even.offsets[:-1]]
    table["span"] = np.bincount(even.trial, spans, n)
    table["steps"] = np.bincount(even.trial, even.lengths - 1, n)

    runs = recorded_runs(ds)
    trial = runs.sample_trials()
    ratio = runs.steps() / (table.span / table.steps).to_numpy()[trial]
    table["uneven"] = np.bincount(trial, abs(ratio - np.maximum(ratio.round(), 1)) > UNEVEN_STEP, n)
    table["recorded"] = np.bincount(runs.trial, runs.lengths - 1, n)

    trials, first = np.unique(runs.trial, return_index=True)
    starts = np.full((n, ds.sizes["space"]), np.nan)
    starts[trials] = runs.position[runs.offsets[first]]
    return table.assign(**dict(zip(AXES, starts.T, strict=False)))


def _check_steps(trials: pd.DataFrame) -> None:
    if not trials.rows.any():
        raise Refusal(
            "No trial has three evenly spaced samples in a row, so there is nothing to fit. "
            "If the steps are uneven, even them out with wb.resample(ds, rate)."
        )
    used = trials[trials.rows > 0]
    steps, usual = used.span / used.steps, used.span.sum() / used.steps.sum()
    uneven = trials.uneven.sum() / trials.recorded.sum()
    if uneven > UNEVEN_SHARE:
        raise Refusal(
            f"The time steps are too uneven for a Langevin fit: {uneven:.0%} are far from the "
            f"usual {usual:.3g} s. Even them out first: wb.resample(ds, {1 / usual:.3g})."
        )
    # A short trial's mean step may stray by the rounding of its times.
    apart = abs(steps / usual - 1) > RATE_TOLERANCE + UNEVEN_STEP / np.sqrt(used.steps)
    if apart.any():
        raise Refusal(
            f'The time steps are uneven between trials: "{steps.idxmin()}" is at '
            f'{1 / steps.min():.3g} Hz and "{steps.idxmax()}" at {1 / steps.max():.3g} Hz. '
            f"Bring them to one rate first: wb.resample(ds, {1 / steps.max():.3g})."
        )


def _check_movement(squares: Floats) -> None:
    """`squares` has the steps' sums of products."""
    scale = np.sqrt(squares.diagonal())
    if not scale.all():
        raise Refusal(
            f"Nothing moves along {AXES[np.argmin(scale)]}. Leave that axis out of the data."
        )
    if np.linalg.eigvalsh(squares / np.outer(scale, scale))[0] < 1e-9:
        raise Refusal(
            "The movement keeps to a straight line or a plane, so one axis repeats the others. "
            "Leave one out of the data."
        )
