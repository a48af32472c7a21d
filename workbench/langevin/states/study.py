"""From a dataset to the rows that hidden states are fitted to. `fitting` and `model` call it.

The states' regression needs even steps, so the samples are first put on a *grid* of even times.
The grid's step is the least that the clock and the device allow, so that a few earlier steps (the
*lags*) tell all that is left of the past. Where nearly all trials share one even clock, that
clock's step is called the *tick*, and the grid takes every so many samples as they were recorded.

Each step or pause of the grid then becomes a *row* (see `rows`), with a *pattern* of the covariates
that switching depends on (see `switching`). The regression's *columns* (the forces, earlier steps
and the step itself) are *lazy* if they are made a block at a time, rather than held in memory.

`Runs` are stretches of samples without a break, laid end to end and starting at their `offsets`.
For each sample, `steps()` gives the seconds since the one before, `ages()` how many precede it in
its stretch, and `source` its index in the dataset. The *survey* is a summary of the study: its
table of `trials`, its `treatment` (which gives the cleaned samples), and `pilot_runs`, a share of
the samples that is small enough for trial fits.

`rows_of` returns the recipe for the columns (`LazyColumns`) and the rows (`StepRows`). Of the rows,
`values` makes the whole (axis, column, row) array, `row_shape` is its first two sizes, and `moving`
is False for a pause. A `MarkovProblem` is what EM is run on: the rows, the values of the covariates
in each pattern, and a `Prior` that keeps each state's estimates finite.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from scipy.ndimage import median_filter

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints, offsets_of, ranges
from workbench.langevin.fit import (
    DataSummary,
    Treatment,
    check_columns,
    choose_step,
    has_enough,
    level_codes,
    place_of,
    summarise,
)
from workbench.langevin.states.dynamics import Prior, pooled_products
from workbench.langevin.states.em import MarkovProblem
from workbench.langevin.states.lags import MAX_LAGS, STEPS_EACH, enough_lags
from workbench.langevin.states.rows import LONGEST_STRETCH, SPARE, LazyColumns, StepRows, rows_of
from workbench.langevin.states.switching import Covariates, Visits, distinct
from workbench.langevin.terms import Potential
from workbench.trajectories.diagnosis import clock_of
from workbench.trajectories.runs import Runs

COVERED = 0.9  # the grid must suit this share of the recorded time
LONG_GAP = 4  # in that share, no step counts as longer than so many usual ones
BRIDGE = 1.9  # in steps of the grid: one lost point is already a gap, even if the clock jitters
SAME_RATE = 0.05  # clocks that differ by less than this share are taken for one
HELD_VALUES = 2**25  # of the rows' columns (268 MB); beyond that the parameters come from a sample


def survey_of(ds: xr.Dataset, terms: Potential, by: str | None) -> DataSummary:
    """The first look at a study that every Langevin fit takes. Rests stay, since states pause."""
    parts = [lambda: ds]  # a study is read in parts, each by a function; here there is one
    return summarise(parts, terms, by, executor=None, treatment=Treatment(with_rests=True))


@dataclass(frozen=True)
class GriddedStudy:
    """A study that is ready to be fitted with any number of states."""

    survey: DataSummary
    covariates: Covariates
    spacings: Floats  # the times between some of the recorded samples, in steps of the grid
    patterns: Ints  # the distinct patterns, a row for each
    columns: LazyColumns  # of all the rows, without lags
    rows: StepRows  # all of them, with lazy columns
    sampled_rows: StepRows  # as many as fit in memory, also lazy; usually `rows` itself
    problem: MarkovProblem  # of the sampled rows, with their columns in memory

    @classmethod
    def of(
        cls,
        ds: xr.Dataset,
        survey: DataSummary,
        terms: Potential,
        momentum: bool,
        covariates: Covariates,
        rate: float | None,
        lags: int | None = None,
    ) -> "GriddedStudy":
        """Make the grid and its rows. `rate` (in Hz) and `lags` are by default the data's own."""
        samples = survey.treatment.samples(ds)
        tick = _tick(samples.runs, len(survey.trials))
        dt = _grid_step(survey.pilot_runs, tick, rate)
        runs, spacings = _on_grid(samples.runs, dt, tick)
        columns, rows = rows_of(replace(samples, runs=runs), dt, terms, momentum)
        trial_level = level_codes(tuple(covariates.levels), survey.trials.level)
        pattern, patterns = _patterns(columns, rows.trial, covariates, trial_level)
        if lags is None:
            lags = _lags_of_one_state(rows) if momentum else 0
        rows = replace(rows, pattern=pattern).with_lags(lags)
        sampled_rows = _within_memory(rows)
        held = replace(sampled_rows, columns=sampled_rows.values)
        problem = MarkovProblem(held, covariates.matrix(patterns), _prior(held, terms, lags))
        return cls(survey, covariates, spacings, patterns, columns, rows, sampled_rows, problem)

    @property
    def whole(self) -> MarkovProblem:
        """The problem of all the rows, whether or not they fit in memory."""
        if self.sampled_rows is self.rows:
            return self.problem
        return replace(self.problem, rows=self.rows)


def _tick(runs: Runs, n_trials: int) -> float:
    """The seconds in a step of the even clock that nearly all trials share; 0 if there is none."""
    bounds = runs.trial_offsets(n_trials)  # where each trial's samples start, and the last's end
    clock = clock_of(runs.steps(), bounds)  # its `step` and `is_even` have a value for each trial
    shared = clock.is_even & (abs(clock.step / np.nanmedian(clock.step) - 1) < SAME_RATE)
    samples = np.diff(bounds)[shared]
    if samples.sum() < COVERED * runs.time.size:
        return 0.0
    return np.average(clock.step[shared], weights=samples).item()


def _grid_step(runs: Runs, tick: float, rate: float | None) -> float:
    """The grid's step in seconds: the nearest to `rate`, or else the least that will do.

    If there is a tick, the step is a whole number of ticks.
    """
    if rate:
        return max(round(1 / rate / tick), 1) * tick if tick else 1 / rate
    step = max(_clock_step(runs), _device_step(runs))
    # Round up to whole ticks, unless the step is only a hair over a whole number of them.
    return math.ceil(step / tick - SAME_RATE) * tick if tick else float(step)


def _clock_step(runs: Runs) -> float:
    """The least step, in seconds, that the clock keeps up for the `COVERED` share of the time.

    A lone long step can be bridged by interpolation, so it counts for less than several in a row.
    Those are the ones that survive a running median of five.
    """
    steps = runs.steps()[runs.ages() > 0]
    weights = np.minimum(steps, LONG_GAP * np.median(steps))  # to give shares of time, not of steps
    lasting = np.quantile(median_filter(steps, 5), COVERED, weights=weights, method="inverted_cdf")
    lone = np.quantile(steps, COVERED, weights=weights, method="inverted_cdf")
    return max(lasting, lone / BRIDGE)


def _device_step(runs: Runs) -> float:
    """The least step, in seconds, that outlasts any filter and is not swamped by tracker noise."""
    # With too few or too short stretches, no model of the device can be judged.
    if not has_enough(runs):
        return 0.0
    # The corrected method's thinning: the seconds between the samples that it keeps, and its pilot
    # model of them. `pilot.tracker` is the tracker's variance over the random force's.
    beyond_filter, pilot = choose_step(runs, thin=True)
    # Over a step h, a random force of unit size adds about h^3 / (h + inertia)^2 to the variance
    # of a position. Twice that must reach the tracker's variance, so h is the root of the cubic
    # 2 h^3 - tracker (h + inertia)^2.
    inertia = pilot.mass + pilot.memory  # both in seconds; the memory is the random force's
    cubic = np.polysub([2.0, 0.0, 0.0, 0.0], pilot.tracker * np.poly([-inertia, -inertia]))
    return max(beyond_filter, np.roots(cubic).real.max())


def _on_grid(runs: Runs, step: float, tick: float) -> tuple[Runs, Floats]:
    """The runs with `step` seconds between samples, and some recorded spacings in such steps.

    On an even clock the samples are taken as they are, and on any other they are interpolated.
    """
    gaps = runs.steps()  # from the sample before
    stride = step  # the grid's step, in the same unit as `gaps`
    if tick:  # count in whole ticks, so that the grid falls exactly on samples
        gaps = np.maximum(np.rint(gaps / tick), 1)
        stride = round(step / tick)
    runs = runs.split(gaps > BRIDGE * stride)
    firsts = runs.offsets[:-1]
    # A stretch's first sample has no gap. With one stride there, the sum of a stretch's gaps over
    # the stride is its number of grid points.
    gaps[firsts] = stride
    # Up to 200 in a row from each of 50 places, which show how the clock behaves all through.
    spacings = np.concatenate([part[:200] for part in np.array_split(gaps, 50)]) / stride
    if tick == step:
        return runs, spacings

    # One clock runs through all the stretches, so that they are interpolated at once.
    clock = np.cumsum(gaps)
    counts = (np.add.reduceat(gaps, firsts) / stride + 1e-6).astype(np.int64)  # despite rounding
    place_in_stretch = ranges(np.zeros_like(counts), counts)  # 0, 1, 2, ... in each stretch
    grid = clock[firsts].repeat(counts) + stride * place_in_stretch
    on_grid = replace(
        runs,
        time=np.interp(grid, clock, runs.time),
        position=np.column_stack([np.interp(grid, clock, axis) for axis in runs.position.T]),
        source=runs.source[np.searchsorted(clock, grid, "right") - 1],
        offsets=offsets_of(counts),
    )
    return on_grid, spacings


def _patterns(
    columns: LazyColumns, trial: Ints, covariates: Covariates, trial_level: Ints
) -> tuple[Ints, Ints]:
    """Each row's index among the distinct patterns, and those patterns.

    `trial` has each row's trial, and `trial_level` each trial's level of `by`. The rows are taken a
    block at a time, to bound the memory. Each trial is a *mover*, whose `visits` to features carry
    over between blocks. `columns.now` has the sample at which each row starts.
    """
    visits = Visits(covariates.radii, trial_level.size, columns.samples.layouts)
    cuts = range(LONGEST_STRETCH, trial.size, LONGEST_STRETCH)
    blocks = [
        covariates.patterns_at(place_of(columns.samples, now), mover, trial_level[mover], visits)
        for now, mover in zip(np.split(columns.now, cuts), np.split(trial, cuts), strict=True)
    ]
    return distinct(np.concatenate(blocks))


def _within_memory(rows: StepRows) -> StepRows:
    """The rows, or a random sample of them if their columns have over `HELD_VALUES` values."""
    # `sample` counts in moving rows, and keeps them all up to `SPARE` times the number asked for.
    most_rows = HELD_VALUES / math.prod(rows.row_shape) / SPARE
    return rows.sample(most_rows * rows.moving.mean(), np.random.default_rng(0))


def _lags_of_one_state(rows: StepRows) -> int:
    """How many lags BIC keeps in a model with a single state."""
    most = min(MAX_LAGS, int(rows.moving.sum()) // STEPS_EACH)
    rows = _within_memory(rows.with_lags(most))
    return enough_lags(rows, np.ones((1, len(rows))), most)


def _prior(rows: StepRows, terms: Potential, lags: int) -> Prior:
    """The states' prior, which is the one-state fit; or a refusal if there can be no such fit."""
    products = pooled_products(rows)  # (axis, column, axis, column): sums over the moving rows
    dims, width = rows.row_shape
    over_axes = np.einsum("apaq->pq", products)
    # This refuses too few steps, and a force that is always zero or that others add up to.
    check_columns(terms, dims, by_level=over_axes[None], rows=rows.moving.sum(), size=width - 1)
    try:
        return Prior.of(rows, products, lags)
    except np.linalg.LinAlgError:
        raise Refusal("Along some direction the movement has no random part.") from None
