"""The first pass over a study, which finds what every fit must know before it starts.

`fit_langevin` and `fit_states` call `summarise`. A study comes in *parts*, which are datasets of
whole trials that need not be in memory together. Each part is summarised alone, perhaps by another
worker, and the results are joined into one `DataSummary`.

The *pilot* is a share of the samples that is small enough to stay in memory, and all of them in a
small study. It serves the starting values, the checks and the placebo features.

A *stretch* is an unbroken series of one trial's samples, and a `Runs` holds stretches end to end.
A sample's *age* is the number before it in its stretch. A *row* is a sample that the fit predicts,
which is any of age `LEAD` or more. A `Treatment` says which samples are set aside.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, offsets_of
from workbench._support.parallel import Executor, run_all
from workbench.langevin.fit.recording.samples import LEAD, Samples, Treatment, share_of
from workbench.langevin.fit.recording.soundness import check_even, check_movement, wrong_clocks
from workbench.langevin.terms import FeatureTerm, Place, Potential
from workbench.trajectories.dataset import AXES, label, texts, trial_labels, units
from workbench.trajectories.diagnosis import clock_of
from workbench.trajectories.features import feature_table, layouts, trial_stimuli
from workbench.trajectories.parts import Loader
from workbench.trajectories.runs import Runs, quantiles, recorded_runs

# These are conventions that bound the memory, and the size of a saved fit.
PILOT_SAMPLES = 150_000
PILOT_PIECE = 200  # samples; the pilot's stretches are not cut into shorter pieces
VISITED_POINTS = 5000  # positions that a fit keeps, to know where its data lay
REST_LENGTHS = 1000  # of each part's rests, so many lengths are kept


@dataclass(frozen=True)
class DataSummary:
    """What is known of a study before it is fitted.

    `trials` is indexed by the trials' names. Its columns count only the samples that are fitted:

    - `participant`, `stimulus`, `level` (of the label `by`), and `part` (the index of its part)
    - `steps` and `rows`: their numbers
    - `span` and `rest`: the seconds that are fitted, and those set aside as rests
    - `move`: the median distance from one sample to the next
    - `x`, `y` and `z`: the starting position
    - `nearest KIND`: the least distance from each kind of feature that has a term
    """

    trials: pd.DataFrame
    labels: pd.DataFrame  # all of each trial's labels, if they were asked for
    features: pd.DataFrame  # as `feature_table` gives them
    pilot_runs: Runs
    low: Floats  # for each axis, the least position,
    high: Floats  # the greatest,
    centre: Floats  # and the mean
    held: int  # the number of holds that were set aside
    glitches: int  # the same of glitches and jumps
    attrs: dict  # the dataset's units, y_down and smoothed
    rest_lengths: Floats = field(default_factory=partial(np.empty, 0))  # of some rests, in seconds
    treatment: Treatment = field(default_factory=Treatment)  # names any trials on a wrong clock

    @cached_property
    def dt(self) -> float:
        """The mean time step, in seconds."""
        return float(self.trials.span.sum() / self.trials.steps.sum())

    @property
    def usual_rate(self) -> float:
        """The clock's rate in Hz, whatever was lost; or the mean rate, if the clock is uneven."""
        steps = self.pilot_runs.steps()
        clock = clock_of(steps, np.array([0, len(steps)]))
        return 1 / (clock.step.item() if clock.is_even.item() else self.dt)

    @property
    def extent(self) -> float:
        """The range of the positions, on the axis where it is widest."""
        return float(np.max(self.high - self.low))

    @property
    def is_whole(self) -> bool:
        """Whether the pilot has every row of the study."""
        return bool(np.maximum(self.pilot_runs.lengths - LEAD, 0).sum() == self.trials.rows.sum())

    @cached_property
    def pilot(self) -> Samples:
        """The pilot's stretches among their features."""
        shown = layouts(self.features)
        return Samples(self.pilot_runs, shown, shown.codes(self.trials.stimulus))

    @cached_property
    def visited(self) -> Floats:
        """About `VISITED_POINTS` (point, axis) positions, whatever the order of the trials.

        Every so many samples are taken, counting from the middle of each stretch, so that the
        choice in one stretch does not depend on those before it. Every stretch thus gives at least
        one, and a study of very many stretches is cut off at four times the wanted number.
        """
        runs = self.pilot_runs
        every = max(len(runs.time) // VISITED_POINTS, 1)
        from_middle = runs.ages() - np.repeat(runs.lengths // 2, runs.lengths)
        return runs.position[from_middle % every == 0][: 4 * VISITED_POINTS]


class _Part(NamedTuple):
    """One part's share of the fields of `DataSummary`, and two sums that add up over the parts."""

    trials: pd.DataFrame
    labels: pd.DataFrame
    features: pd.DataFrame
    pilot_runs: Runs
    low: Floats
    high: Floats
    held: int
    glitches: int
    attrs: dict
    rest_lengths: Floats
    position_sum: Floats  # (axis,), over the rows
    products: Floats  # (axis, axis): the sums of products of the rows' displacements


def summarise(
    parts: Sequence[Loader],
    potential: Potential,
    by: str | None,
    executor: Executor | None,
    treatment: Treatment,
    every_label: bool = False,
) -> DataSummary:
    """Look through every part, and refuse a study that no Langevin fit could be right for.

    Args:
        parts: Functions that each load one part.
        potential: Its terms name the kinds of feature whose distances are measured.
        by: The label whose levels the fit compares, if any.
        executor: What shares the parts out among workers, if anything.
        treatment: Which samples are fitted. If it cleans, and some trials prove to be on a wrong
            clock, the pass is repeated without those.
        every_label: Whether to keep all of the trials' labels, as `DataSummary.labels`.
    """
    job = partial(
        _summarise_part,
        kinds=sorted({term.kind for term in potential if isinstance(term, FeatureTerm)}),
        by=by,
        treatment=treatment,
        every_label=every_label,
        pilot_share=PILOT_SAMPLES // len(parts),
    )
    # Transposed, so that each field has a tuple of every part's value.
    found: Any = _Part._make(zip(*run_all(job, parts, executor), strict=True))
    if len(set(map(len, found.low))) > 1:
        raise ValueError("Some of the study's files have more axes than others.")
    trials = pd.concat(table.assign(part=k) for k, table in enumerate(found.trials))
    rows = trials.rows.sum()
    if not rows:
        samples = "evenly spaced samples" if treatment.even else "samples"
        raise Refusal(f"No trial has three {samples} in a row, so there is nothing to fit.")
    if treatment.even:
        check_even(trials)
    elif treatment.clean and not treatment.wrong_clocks and (wrong := wrong_clocks(trials)):
        treatment = replace(treatment, wrong_clocks=wrong)
        return summarise(parts, potential, by, executor, treatment, every_label)
    check_movement(np.sum(found.products, axis=0))
    return DataSummary(
        trials=trials,
        labels=pd.concat(found.labels),
        features=_each_stimulus_once(found.features),
        pilot_runs=_joined(found.pilot_runs, found.trials),
        low=np.min(found.low, axis=0),
        high=np.max(found.high, axis=0),
        centre=sum(found.position_sum) / rows,
        held=sum(found.held),
        glitches=sum(found.glitches),
        attrs=found.attrs[0],
        rest_lengths=np.concatenate(found.rest_lengths),
        treatment=treatment,
    )


def _summarise_part(
    load: Loader,
    kinds: list[str],
    by: str | None,
    treatment: Treatment,
    every_label: bool,
    pilot_share: int,
) -> _Part:
    """Load one part and summarise it. `pilot_share` is its equal share of the pilot's samples."""
    ds = load()
    n_trials = ds.sizes["trial"]
    runs, rests, held, glitches = treatment.runs(ds)
    columns = _trial_columns(ds, by, runs)
    columns["rest"] = rests.seconds(n_trials)
    if treatment.even:
        recorded = recorded_runs(ds)
        columns["uneven"] = clock_of(recorded.steps(), recorded.trial_offsets(n_trials)).uneven

    # The force that moves the mover to a row is that at the sample before it.
    rows = np.flatnonzero(runs.ages() >= LEAD)
    before = rows - 1
    trial = runs.sample_trials()[before]
    position = runs.position.take(before, axis=0)
    displacement = runs.position.take(rows, axis=0) - position
    by_axis = np.ascontiguousarray(position.T)  # far quicker to search and to reduce

    features = feature_table(ds)
    shown = layouts(features)
    # Each of those positions among the features of its trial's stimulus, at its time.
    place = Place(by_axis.T, shown, runs.time[before], shown.codes(columns["stimulus"])[trial])
    for kind in kinds:
        columns[f"nearest {kind}"] = nearest = np.full(n_trials, np.inf)
        np.minimum.at(nearest, trial, place.distance(kind))
    columns["rows"] = np.bincount(trial, minlength=n_trials)

    # Parts differ in size, so each may exceed its share by a quarter. It gives 10 pieces or more.
    pilot_runs = share_of(runs, pilot_share * 5 // 4, max(pilot_share // 8, PILOT_PIECE))
    flags = {name: bool(ds.attrs.get(name)) for name in ("y_down", "smoothed")}
    return _Part(
        trials=pd.DataFrame(columns, pd.Index(ds.trial.values, name="trial")),
        labels=trial_labels(ds) if every_label else pd.DataFrame(),
        features=features,
        pilot_runs=pilot_runs,
        low=by_axis.min(axis=1, initial=np.inf),
        high=by_axis.max(axis=1, initial=-np.inf),
        held=held,
        glitches=glitches,
        attrs={**flags, "units": units(ds)},
        rest_lengths=rests.spans[:: len(rests.trial) // REST_LENGTHS + 1],
        position_sum=by_axis.sum(axis=1),
        products=displacement.T @ displacement,
    )


def _trial_columns(ds: xr.Dataset, by: str | None, runs: Runs) -> dict[str, Any]:
    """The columns of `DataSummary.trials` that say whose a trial is, and what `runs` has of it."""
    n_trials = ds.sizes["trial"]
    if by is not None and (blank := texts(label(ds, by)) == "").any():
        name = ds.trial.values[blank.argmax()]
        raise ValueError(
            f'Trial "{name}" has no "{by}". Give it one, or leave it out with wb.exclude.'
        )
    starts, _ = runs.end_points(n_trials, missing=np.nan)
    return {
        "participant": texts(ds.participant.values) if "participant" in ds else "",
        "stimulus": trial_stimuli(ds),
        "level": "" if by is None else label(ds, by),
        "span": runs.seconds(n_trials),
        "move": quantiles(runs.moves(), runs.trial_offsets(n_trials)),
        "steps": np.bincount(runs.trial, runs.lengths - 1, n_trials),
        **dict(zip(AXES, starts.T, strict=False)),
    }


def _joined(parts: Sequence[Runs], tables: Sequence[pd.DataFrame]) -> Runs:
    """The parts' runs as one, with trials numbered through the parts' `tables` of trials."""

    def join(name: str) -> np.ndarray:
        """One field of all the parts' runs, end to end."""
        return np.concatenate([getattr(runs, name) for runs in parts])

    trial = []
    trials_before = 0
    for runs, table in zip(parts, tables, strict=True):
        trial.append(runs.trial + trials_before)
        trials_before += len(table)
    return Runs(
        time=join("time"),
        position=join("position"),
        source=join("source"),
        offsets=offsets_of(join("lengths")),
        trial=np.concatenate(trial),
        run=join("run"),
    )


def _each_stimulus_once(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """The parts' features. Each stimulus's are those of the first part that has any for it."""
    seen: set[str] = set()
    unseen = []
    for table in tables:
        unseen.append(table[~table.stimulus.isin(seen)] if seen else table)
        seen.update(table.stimulus)
    return pd.concat(unseen, ignore_index=True)
