"""A first pass over a study: its trials, its samples and extent, and whether it can be fitted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints, changes, offsets_at, offsets_of, ranges
from workbench._support.parallel import Executor, run_all
from workbench._support.wording import duration, sampling_rate
from workbench.langevin.terms import FeatureTerm, Place, Potential
from workbench.trajectories.clock import UNEVEN_SHARE, UNEVEN_STEP
from workbench.trajectories.dataset import AXES, label, text, texts, trial_labels, units
from workbench.trajectories.diagnosis import clock_of, diagnose, unlike
from workbench.trajectories.features import Layouts, feature_table, layouts, trial_stimuli
from workbench.trajectories.parts import Loader
from workbench.trajectories.runs import Runs, bridged_runs, even_runs, quantiles, recorded_runs

LEAD = 2  # a stretch's first samples are given, with momentum or without, so that BICs compare
BLOCK_SAMPLES = 2**14  # rows are made a block at a time, so that they never exist all at once
PILOT_SAMPLES = 150_000  # of a larger study, a share of this size serves the checks and the shams
VISITED_POINTS = 5000  # positions that a fit keeps, to know where its data lay
REST_LENGTHS = 1000  # of each part's rests, so many lengths are kept
RATE_TOLERANCE = 0.1  # the paper's method takes one step for all trials, to within this share


@dataclass(frozen=True)
class Samples:
    """Stretches of samples among their features. `stimulus` has each trial's code."""

    runs: Runs
    layouts: Layouts
    stimulus: Ints

    def blocks(self) -> Iterator["Samples"]:
        """Some stretches at a time. A long one is cut, and starts again with the samples before."""
        runs = self.runs.only(self.runs.lengths > LEAD)
        age = runs.ages()
        runs = runs.split((age % BLOCK_SAMPLES == 0) & (age > 0))
        lead = LEAD * (age[runs.offsets[:-1]] > 0)
        bounds = offsets_at(changes(runs.offsets[:-1] // BLOCK_SAMPLES))
        for some in map(slice, bounds[:-1], bounds[1:]):
            lengths = runs.lengths[some] + lead[some]
            rows = ranges(runs.offsets[some] - lead[some], lengths)
            taken = runs.time[rows], runs.position.take(rows, axis=0), runs.source[rows]
            block = Runs(*taken, offsets_of(lengths), runs.trial[some], runs.run[some])
            yield replace(self, runs=block)

    def place(self, points: Floats) -> Place:
        """A point for each sample, on its stimulus and at its time."""
        return Place(points, self.layouts, self.runs.time, self.stimulus[self.runs.sample_trials()])


class Taken(NamedTuple):
    """The samples that a fit takes, and what it set aside."""

    runs: Runs
    rests: Runs
    held: int = 0
    glitches: int = 0  # with jumps


@dataclass(frozen=True)
class Treatment:
    """Which of a dataset's samples a fit takes."""

    even: bool = False  # only evenly spaced stretches, as the paper's method needs
    clean: bool = True
    least_step: float = 0.0
    wrong_clocks: Sequence[str] = ()  # the names of trials that are left out
    with_rests: bool = False  # hidden states model the pauses themselves

    def runs(self, ds: xr.Dataset) -> Taken:
        """The moving stretches, and what was set aside."""
        if self.even or not self.clean:
            runs = even_runs(ds) if self.even else thinned(bridged_runs(ds), self.least_step)
            return Taken(runs, rests=_none(runs))
        wrong = np.isin(ds.trial.values, self.wrong_clocks)
        found = diagnose(ds, keep=np.repeat(~wrong, ds.n_samples.values))
        return Taken(
            thinned(found.runs if self.with_rests else found.moving, self.least_step),
            _none(found.runs) if self.with_rests else found.rests,
            held=np.sum(found.held & ~found.glitch).item(),
            glitches=np.sum(found.glitch | found.jump).item(),
        )

    def samples(self, ds: xr.Dataset) -> Samples:
        shown = layouts(feature_table(ds))
        return Samples(self.runs(ds).runs, shown, shown.codes(trial_stimuli(ds)))


@dataclass(frozen=True)
class DataSummary:
    """What is known of a study before it is fitted.

    `trials` has each trial's part, participant, stimulus, level, numbers of steps and of rows,
    `span` (the seconds fitted), `rest` (the seconds at rest), usual `move`, starting position, and
    its nearest approach to each kind of feature. `treatment` is the one that was asked for, with
    any trials on a wrong clock left out.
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
    rest_lengths: Floats = field(default_factory=lambda: np.empty(0))  # a sample, in seconds
    treatment: Treatment = Treatment()

    @cached_property
    def dt(self) -> float:
        return float(self.trials.span.sum() / self.trials.steps.sum())

    @property
    def usual_rate(self) -> float:
        """That of the clock, whatever was lost; or the mean one, if the clock is uneven."""
        steps = self.pilot_runs.steps()
        clock = clock_of(steps, np.array([0, len(steps)]))
        return 1 / (clock.step.item() if clock.is_even.item() else self.dt)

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
        chosen = (self.pilot_runs.ages() - phase) % every == 0
        return self.pilot_runs.position[chosen][: 4 * VISITED_POINTS]  # each stretch gives one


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
        samples = "evenly spaced samples" if treatment.even else "samples"
        raise Refusal(f"No trial has three {samples} in a row, so there is nothing to fit.")
    if treatment.even:
        _check_even(trials)
    elif treatment.clean and not treatment.wrong_clocks and (wrong := _wrong_clocks(trials)):
        treatment = replace(treatment, wrong_clocks=wrong)
        return summarise(parts, potential, by, executor, treatment, every_label)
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
        rest_lengths=np.concatenate([part.rest_lengths for part in found]),
        treatment=treatment,
    )


def thinned(runs: Runs, least_step: float) -> Runs:
    """The runs with at least this many seconds between samples."""
    from workbench.langevin.fit.recording._kernels import spaced

    return runs.keeping(spaced(runs.time, runs.offsets, least_step)) if least_step else runs


def _none(runs: Runs) -> Runs:
    """Runs with the same axes, and no samples."""
    return runs.keeping(np.zeros(len(runs.time), bool))


def _wrong_clocks(trials: pd.DataFrame) -> tuple[str, ...]:
    """The trials whose rate is unlike the rest, although they move as far from sample to sample.

    A slower device sees longer moves: by the square root of the step, even without momentum.
    """
    steps = unlike((trials.span / trials.steps).to_numpy())
    growth = np.log(trials.move / trials.move.median()) / np.log(steps)
    return tuple(trials.index[growth < 1 / 4])


def share_of(runs: Runs, samples: int, longest: int) -> Runs:
    """About so many samples, in stretches of at most the `longest`, both still and lively."""
    runs = runs.only(runs.lengths > LEAD)
    if len(runs.time) <= samples:
        return runs
    runs = runs.split(runs.ages() % longest == 0)
    moves = np.nan_to_num(runs.moves()) ** 2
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
    runs, rests, held, glitches = treatment.runs(ds)
    trials = _trial_table(ds, by, runs)
    trials["rest"] = np.bincount(rests.trial, rests.spans, len(trials))
    features = feature_table(ds)
    if treatment.even:
        recorded = recorded_runs(ds)
        trials["uneven"] = clock_of(recorded.steps(), recorded.trial_offsets(len(trials))).uneven
    now = np.flatnonzero(runs.ages() >= LEAD) - 1
    trial = runs.sample_trials()[now]
    position = runs.position.take(now, axis=0)
    shown = layouts(features)
    place = Place(position, shown, runs.time[now], shown.codes(trials.stimulus)[trial])
    for kind in kinds:
        nearest = np.full(len(trials), np.inf)
        np.minimum.at(nearest, trial, place.distance(kind))
        trials[f"nearest {kind}"] = nearest
    axes = np.ascontiguousarray(position.T)
    step = runs.position.take(now + 1, axis=0) - position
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
        rest_lengths=rests.spans[:: len(rests.trial) // REST_LENGTHS + 1],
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
    """A row for each trial: whose it is, and how much of it is in `runs`."""
    n = ds.sizes["trial"]
    trials, first = np.unique(runs.trial, return_index=True)
    starts = np.full((n, ds.sizes["space"]), np.nan)
    starts[trials] = runs.position[runs.offsets[first]]
    columns = {
        "participant": texts(ds.participant.values) if "participant" in ds else "",
        "stimulus": trial_stimuli(ds),
        "level": "" if by is None else label(ds, by),
        "span": np.bincount(runs.trial, runs.spans, n),
        "move": quantiles(runs.moves(), runs.trial_offsets(n)),
        "steps": np.bincount(runs.trial, runs.lengths - 1, n),
        **dict(zip(AXES, starts.T, strict=False)),
    }
    table = pd.DataFrame(columns, pd.Index(ds.trial.values, name="trial"))
    if by is not None and (blank := table.level.map(text) == "").any():
        raise ValueError(
            f'Trial "{blank.idxmax()}" has no "{by}". Give it one, or leave it out with wb.exclude.'
        )
    return table


def _check_even(trials: pd.DataFrame) -> None:
    """Refuse steps that differ within or between trials, which the paper's method cannot take."""
    used = trials[trials.rows > 0]
    steps = used.span / used.steps
    usual = used.span.sum() / used.steps.sum()
    advice = "The corrected method takes any times; for this one use wb.resample(ds, {:.3g})."
    if (uneven := np.average(used.uneven, weights=used.steps)) > UNEVEN_SHARE:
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
    """Refuse an axis that adds nothing. `squares` has the steps' sums of products."""
    scale = np.sqrt(squares.diagonal())
    if not scale.all():
        axis = AXES[np.argmin(scale)]
        advice = "Leave that axis out of the data."
        if len(scale) == len(AXES):
            advice = f'To leave it out, read with up="{axis}" and columns={{"z": None}}.'
        raise Refusal(f"Nothing moves along {axis}.", advice)
    if np.linalg.eigvalsh(squares / np.outer(scale, scale))[0] < 1e-9:
        raise Refusal(
            "The movement keeps to a straight line or a plane, so one axis repeats the others.",
            "Leave one out of the data.",
        )
