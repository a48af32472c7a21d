"""A first pass over a study: its trials, its samples and extent, and whether it can be fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints, changes, offsets_at, offsets_of, ranges
from workbench._support.parallel import Executor, run_all
from workbench._support.wording import duration, sampling_rate
from workbench.langevin.fit.recording.cleaning import cleaned, joined_runs, squared_moves, thinned
from workbench.langevin.terms import FeatureTerm, Place, Potential
from workbench.trajectories.dataset import AXES, label, text, texts, trial_labels, units
from workbench.trajectories.features import Layouts, feature_table, layouts, trial_stimuli
from workbench.trajectories.parts import Loader
from workbench.trajectories.runs import Runs, even_runs, recorded_runs

LEAD = 2  # a stretch's first samples are given, with momentum or without, so that BICs compare
BLOCK_SAMPLES = 2**14  # rows are made a block at a time, so that they never exist all at once
PILOT_SAMPLES = 150_000  # of a larger study, a share of this size serves the checks and the shams
VISITED_POINTS = 5000
UNEVEN_STEP = 0.3  # a step is uneven if it is this far from a whole number of usual steps
UNEVEN_SHARE = 0.2
RATE_TOLERANCE = 0.1


@dataclass(frozen=True)
class Samples:
    """Stretches of samples among their features. `stimulus` has each trial's code."""

    runs: Runs
    layouts: Layouts
    stimulus: Ints

    def blocks(self) -> Iterator["Samples"]:
        """Some stretches at a time. A long one is cut, and starts again with the samples before."""
        runs = self.runs.only(self.runs.lengths > LEAD)
        age = ages(runs)
        runs = runs.split((age % BLOCK_SAMPLES == 0) & (age > 0))
        lead = LEAD * (age[runs.offsets[:-1]] > 0)
        bounds = offsets_at(changes(runs.offsets[:-1] // BLOCK_SAMPLES))
        for own in map(slice, bounds[:-1], bounds[1:]):
            lengths = runs.lengths[own] + lead[own]
            rows = ranges(runs.offsets[own] - lead[own], lengths)
            taken = runs.time[rows], runs.position.take(rows, axis=0), runs.source[rows]
            block = Runs(*taken, offsets_of(lengths), runs.trial[own], runs.run[own])
            yield replace(self, runs=block)

    def place(self, points: Floats) -> Place:
        """A point for each sample, on its stimulus and at its time."""
        return Place(points, self.layouts, self.runs.time, self.stimulus[self.runs.sample_trials()])


@dataclass(frozen=True)
class Treatment:
    """Which of a dataset's samples a fit takes."""

    even: bool = False  # only evenly spaced stretches, as the paper's method needs
    clean: bool = True
    least_step: float = 0.0

    def runs(self, ds: xr.Dataset) -> tuple[Runs, int, int]:
        """The samples, and how many held ones and glitches were set aside."""
        if self.even:
            return even_runs(ds), 0, 0
        runs, held, glitches = cleaned(joined_runs(ds)) if self.clean else (joined_runs(ds), 0, 0)
        return thinned(runs, self.least_step), held, glitches

    def samples(self, ds: xr.Dataset) -> Samples:
        shown = layouts(feature_table(ds))
        return Samples(self.runs(ds)[0], shown, shown.codes(trial_stimuli(ds)))


@dataclass(frozen=True)
class DataSummary:
    """What is known of a study before it is fitted.

    `trials` has each trial's part, participant, stimulus, level, numbers of steps and of rows,
    span in seconds, starting position, and its nearest approach to each kind of feature.
    """

    trials: pd.DataFrame
    labels: pd.DataFrame  # if they were asked for
    features: pd.DataFrame
    pilot_runs: Runs  # an even share of the samples, or all of them
    low: Floats
    high: Floats
    centre: Floats
    held: int
    glitches: int
    attrs: dict  # units, y_down and smoothed

    @cached_property
    def dt(self) -> float:
        return float(self.trials.span.sum() / self.trials.steps.sum())

    @property
    def usual_rate(self) -> float:
        """That of the clock, whatever was lost; or the mean one, if the clock is uneven."""
        steps = self.pilot_runs.steps()
        usual = steps[abs(steps / np.nanmedian(steps) - 1) < 0.4]
        return 1 / (float(usual.mean()) if len(usual) > 0.65 * len(steps) else self.dt)

    @property
    def extent(self) -> float:
        return float(np.max(self.high - self.low))

    @property
    def is_whole(self) -> bool:
        """Whether the pilot is the whole study."""
        return bool(np.maximum(self.pilot_runs.lengths - LEAD, 0).sum() == self.trials.rows.sum())

    @cached_property
    def pilot(self) -> Samples:
        shown = layouts(self.features)
        return Samples(self.pilot_runs, shown, shown.codes(self.trials.stimulus))

    @cached_property
    def visited(self) -> Floats:
        """An even sample of the positions, which does not depend on the order of the trials."""
        every = max(len(self.pilot_runs.time) // VISITED_POINTS, 1)
        phase = np.repeat(self.pilot_runs.lengths // 2, self.pilot_runs.lengths)
        return self.pilot_runs.position[(ages(self.pilot_runs) - phase) % every == 0][
            : 4 * VISITED_POINTS
        ]


def summarise(
    parts: Sequence[Loader],
    potential: Potential,
    by: str | None,
    executor: Executor | None,
    treatment: Treatment,
    every_label: bool = False,
) -> DataSummary:
    """Look through every part, and refuse a study that no Langevin fit could be right for."""
    kinds = sorted({term.kind for term in potential if isinstance(term, FeatureTerm)})
    share = PILOT_SAMPLES // len(parts)
    job = partial(_summarise_part, kinds=kinds, by=by, treatment=treatment, every_label=every_label)
    found, squares = zip(*run_all(partial(job, share=share), parts, executor), strict=True)
    if len({len(part.low) for part in found}) > 1:
        raise ValueError("Some of the study's files have more axes than others.")
    trials = pd.concat([part.trials.assign(part=k) for k, part in enumerate(found)])
    if not trials.rows.any():
        raise Refusal(
            f"No trial has three {'evenly spaced ' * treatment.even}samples in a row, so there is "
            "nothing to fit."
        )
    if treatment.even:
        _check_even(trials)
    _check_movement(np.sum(squares, axis=0))
    rows = [part.trials.rows.sum() for part in found]
    return DataSummary(
        trials,
        pd.concat([part.labels for part in found]),
        _each_stimulus_once([part.features for part in found]),
        _joined([part.pilot_runs for part in found], [len(part.trials) for part in found]),
        low=np.min([part.low for part in found], axis=0),
        high=np.max([part.high for part in found], axis=0),
        centre=np.average([part.centre for part in found], axis=0, weights=rows),
        held=sum(part.held for part in found),
        glitches=sum(part.glitches for part in found),
        attrs=found[0].attrs,
    )


def ages(runs: Runs) -> Ints:
    """How many samples precede each in its stretch."""
    return np.arange(len(runs.time)) - np.repeat(runs.offsets[:-1], runs.lengths)


def share_of(runs: Runs, samples: int, longest: int) -> Runs:
    """About so many samples, in stretches of at most the `longest`, both still and lively."""
    runs = runs.only(runs.lengths > LEAD)
    if len(runs.time) <= samples:
        return runs
    runs = runs.split(ages(runs) % longest == 0)
    moves = squared_moves(runs)
    moves[runs.offsets[:-1]] = 0.0
    order = np.argsort(np.add.reduceat(moves, runs.offsets[:-1]) / runs.lengths)
    order = order[runs.lengths[order] > LEAD]
    count = max(round(len(order) * samples / len(runs.time)), 1)
    chosen = order[((np.arange(count) + 0.5) * len(order) / count).astype(np.int64)]
    return runs.only(np.isin(np.arange(len(runs.lengths)), chosen))


def _summarise_part(
    load: Loader,
    kinds: list[str],
    by: str | None,
    treatment: Treatment,
    every_label: bool,
    share: int,
) -> tuple[DataSummary, Floats]:
    """The part's summary, and the sums of products of its steps."""
    ds = load()
    runs, held, glitches = treatment.runs(ds)
    trials, features = _trial_table(ds, by, runs), feature_table(ds)
    if treatment.even:
        trials = trials.assign(**_unevenness(ds, trials))
    now = np.flatnonzero(ages(runs) >= LEAD) - 1
    trial, position = runs.sample_trials()[now], runs.position.take(now, axis=0)
    shown = layouts(features)
    place = Place(position, shown, runs.time[now], shown.codes(trials.stimulus)[trial])
    for kind in kinds:
        nearest = np.full(len(trials), np.inf)
        np.minimum.at(nearest, trial, place.distance(kind))
        trials[f"nearest {kind}"] = nearest
    axes, step = np.ascontiguousarray(position.T), runs.position.take(now + 1, axis=0) - position
    attrs = {name: bool(ds.attrs.get(name)) for name in ("y_down", "smoothed")}
    summary = DataSummary(
        trials.assign(rows=np.bincount(trial, minlength=len(trials))),
        trial_labels(ds) if every_label else pd.DataFrame(),
        features,
        share_of(runs, share + share // 4, max(share // 8, 200)),
        low=axes.min(axis=1, initial=np.inf),
        high=axes.max(axis=1, initial=-np.inf),
        centre=axes.sum(axis=1) / max(len(now), 1),
        held=held,
        glitches=glitches,
        attrs=attrs | {"units": units(ds)},
    )
    return summary, step.T @ step


def _joined(parts: list[Runs], trials: list[int]) -> Runs:
    """The runs of consecutive parts as one, with their trials numbered through."""

    def join(name: str) -> np.ndarray:
        return np.concatenate([getattr(runs, name) for runs in parts])

    first = np.repeat(offsets_of(np.array(trials))[:-1], [len(runs.trial) for runs in parts])
    samples = join("time"), join("position"), join("source")
    return Runs(*samples, offsets_of(join("lengths")), join("trial") + first, join("run"))


def _each_stimulus_once(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The parts' features. Each stimulus's are those of the first part that has them."""
    features = pd.concat(tables, ignore_index=True)
    part = pd.Series(np.repeat(np.arange(len(tables)), [len(table) for table in tables]))
    return features[part == part.groupby(features.stimulus).transform("min")].reset_index(drop=True)


def _trial_table(ds: xr.Dataset, by: str | None, runs: Runs) -> pd.DataFrame:
    n = ds.sizes["trial"]
    spans = runs.time[runs.offsets[1:] - 1] - runs.time[runs.offsets[:-1]]
    trials, first = np.unique(runs.trial, return_index=True)
    starts = np.full((n, ds.sizes["space"]), np.nan)
    starts[trials] = runs.position[runs.offsets[first]]
    columns = {
        "participant": texts(ds.participant.values) if "participant" in ds else "",
        "stimulus": trial_stimuli(ds),
        "level": "" if by is None else label(ds, by),
        "span": np.bincount(runs.trial, spans, n),
        "steps": np.bincount(runs.trial, runs.lengths - 1, n),
        **dict(zip(AXES, starts.T, strict=False)),
    }
    table = pd.DataFrame(columns, pd.Index(ds.trial.values, name="trial"))
    if by is not None and (blank := table.level.map(text) == "").any():
        raise ValueError(
            f'Trial "{blank.idxmax()}" has no "{by}". Give it one, or leave it out with wb.exclude.'
        )
    return table


def _unevenness(ds: xr.Dataset, trials: pd.DataFrame) -> dict[str, np.ndarray]:
    """How many steps each trial recorded, and how many are no multiple of its usual one."""
    runs = recorded_runs(ds)
    trial = runs.sample_trials()
    ratio = runs.steps() / (trials.span / trials.steps).to_numpy()[trial]
    uneven = abs(ratio - np.maximum(ratio.round(), 1)) > UNEVEN_STEP
    return {
        "uneven": np.bincount(trial, uneven, len(trials)),
        "recorded": np.bincount(runs.trial, runs.lengths - 1, len(trials)),
    }


def _check_even(trials: pd.DataFrame) -> None:
    used = trials[trials.rows > 0]
    steps, usual = used.span / used.steps, used.span.sum() / used.steps.sum()
    advice = "The corrected method takes any times; for this one use wb.resample(ds, {:.3g})."
    if (uneven := trials.uneven.sum() / trials.recorded.sum()) > UNEVEN_SHARE:
        raise Refusal(
            f"The time steps are too uneven for the paper's method: {uneven:.0%} are far from the "
            f"usual {duration(usual)}.",
            advice.format(1 / usual),
        )
    # A short trial's mean step may stray by the rounding of its times.
    if np.any(abs(steps / usual - 1) > RATE_TOLERANCE + UNEVEN_STEP / np.sqrt(used.steps)):
        raise Refusal(
            f'The time steps are uneven between trials: "{steps.idxmin()}" has '
            f'{sampling_rate(1 / steps.min())} and "{steps.idxmax()}" '
            f"{sampling_rate(1 / steps.max())}.",
            advice.format(1 / steps.max()),
        )


def _check_movement(squares: Floats) -> None:
    """`squares` has the steps' sums of products."""
    scale = np.sqrt(squares.diagonal())
    if not scale.all():
        reason = f"Nothing moves along {AXES[np.argmin(scale)]}."
        raise Refusal(reason, "Leave that axis out of the data.")
    if np.linalg.eigvalsh(squares / np.outer(scale, scale))[0] < 1e-9:
        raise Refusal(
            "The movement keeps to a straight line or a plane, so one axis repeats the others.",
            "Leave one out of the data.",
        )
