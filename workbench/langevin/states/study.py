"""From a dataset to rows that can be fitted: evenly spaced samples, their columns and covariates.

The step of the grid is the least that the clock and the device allow, so that a few earlier steps
tell all that is left of the past.
"""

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
from workbench.langevin.states.dynamics import Prior, Sums
from workbench.langevin.states.em import Problem
from workbench.langevin.states.lags import MAX_LAGS, STEPS_EACH, enough_lags
from workbench.langevin.states.rows import LONGEST_STRETCH, SPARE, Columns, Rows, rows_of
from workbench.langevin.states.switching import Covariates, Visits, distinct
from workbench.langevin.terms import Potential
from workbench.trajectories.diagnosis import clock_of
from workbench.trajectories.runs import Runs

MOST = 0.9  # the grid suits this share of the recorded time
LONG_GAP = 4  # in which no step counts as longer than so many usual ones
BRIDGE = 1.9  # a step of more grid steps than this is a gap
SAME_RATE = 0.05  # clocks that differ by less than this share are taken for one
HELD_VALUES = 2**25  # of the rows' columns; beyond that the parameters come from a sample


def survey_of(ds: xr.Dataset, terms: Potential, by: str | None) -> DataSummary:
    """The first look at a study that every Langevin fit takes. Rests stay, since states pause."""
    return summarise([lambda: ds], terms, by, None, Treatment(with_rests=True))


@dataclass(frozen=True)
class Study:
    """A study that is ready to be fitted with any number of states."""

    survey: DataSummary
    covariates: Covariates
    spacings: Floats  # of some recorded samples, in steps of the grid
    patterns: Ints  # the distinct ones of the covariates
    columns: Columns
    rows: Rows
    few: Rows  # as many of them as fit in memory
    problem: Problem  # of those, held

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
    ) -> "Study":
        """`rate` and `lags` are by default chosen from the data."""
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
        few = _few(rows)
        held = few.held()
        sums = Sums.of(held)
        dims, width = held.row_shape
        products = np.einsum("kapaq->kpq", sums.products)
        check_columns(terms, dims, products, int(sums.moving.item()), width - 1)
        try:
            problem = Problem(held, covariates.matrix(patterns), Prior.of(held, sums, lags))
        except np.linalg.LinAlgError:
            raise Refusal("Along some direction the movement has no random part.") from None
        return cls(survey, covariates, spacings, patterns, columns, rows, few, problem)

    @property
    def whole(self) -> Problem:
        """The problem of all the rows."""
        return self.problem if self.few is self.rows else replace(self.problem, rows=self.rows)


def _tick(runs: Runs, n_trials: int) -> float:
    """The step of the even clock that nearly all trials share; 0 if there is none."""
    bounds = runs.trial_offsets(n_trials)
    clock = clock_of(runs.steps(), bounds)
    shared = clock.is_even & (abs(clock.step / np.nanmedian(clock.step) - 1) < SAME_RATE)
    samples = np.diff(bounds)[shared]
    if samples.sum() < MOST * runs.time.size:
        return 0.0
    return np.average(clock.step[shared], weights=samples).item()


def _grid_step(pilot: Runs, tick: float, rate: float | None) -> float:
    """The step nearest to `rate`, or else the least that will do: in whole ticks, if any."""
    if rate:
        return max(round(1 / rate / tick), 1) * tick if tick else 1 / rate
    step = max(_clock_step(pilot), _device_step(pilot))
    return np.ceil(step / tick - SAME_RATE).item() * tick if tick else float(step)


def _clock_step(runs: Runs) -> float:
    """The least step that the clock keeps up. A lone long step does not set it; a stretch does."""
    steps = runs.steps()[runs.ages() > 0]
    weights = np.minimum(steps, LONG_GAP * np.median(steps))
    lasting = np.quantile(median_filter(steps, 5), MOST, weights=weights, method="inverted_cdf")
    lone = np.quantile(steps, MOST, weights=weights, method="inverted_cdf")
    return max(lasting, lone / BRIDGE)


def _device_step(runs: Runs) -> float:
    """The least step that outlasts any filter, and where tracker noise does not swamp chance."""
    if not has_enough(runs):
        return 0.0
    least, pilot = choose_step(runs, thin=True)
    # Over a step h, chance adds about h^3 / (h + inertia)^2 to the variance of a position. Twice
    # that must reach the tracker's variance.
    inertia = pilot.mass + pilot.memory
    excess = np.polysub([2.0, 0.0, 0.0, 0.0], pilot.tracker * np.poly([-inertia, -inertia]))
    return max(least, np.roots(excess).real.max())


def _on_grid(runs: Runs, step: float, tick: float) -> tuple[Runs, Floats]:
    """The runs on the grid, and some of the samples' spacings in its steps.

    On an even clock the samples are taken as they are, and on any other they are interpolated.
    """
    gaps = runs.steps()
    stride = step
    if tick:  # count in whole ticks, so that the grid falls exactly on samples
        gaps = np.maximum(np.rint(gaps / tick), 1)
        stride = round(step / tick)
    runs = runs.split(gaps > BRIDGE * stride)
    firsts = runs.offsets[:-1]
    gaps[firsts] = stride
    spacings = np.concatenate([part[:200] for part in np.array_split(gaps, 50)]) / stride
    if tick == step:
        return runs, spacings
    clock = np.cumsum(gaps)
    counts = (np.add.reduceat(gaps, firsts) / stride + 1e-6).astype(np.int64)
    grid = clock[firsts].repeat(counts) + stride * ranges(np.zeros_like(counts), counts)
    on_grid = replace(
        runs,
        time=np.interp(grid, clock, runs.time),
        position=np.column_stack([np.interp(grid, clock, axis) for axis in runs.position.T]),
        source=runs.source[np.searchsorted(clock, grid, "right") - 1],
        offsets=offsets_of(counts),
    )
    return on_grid, spacings


def _patterns(
    columns: Columns, trial: Ints, covariates: Covariates, trial_level: Ints
) -> tuple[Ints, Ints]:
    """Each row's index among the distinct covariate patterns, and those."""
    visits = Visits(covariates.radii, len(trial_level), columns.samples.layouts)
    cuts = range(LONGEST_STRETCH, trial.size, LONGEST_STRETCH)
    blocks = [
        covariates.patterns_at(place_of(columns.samples, now), mover, trial_level[mover], visits)
        for now, mover in zip(np.split(columns.now, cuts), np.split(trial, cuts), strict=True)
    ]
    return distinct(np.concatenate(blocks))


def _few(rows: Rows) -> Rows:
    """As many of the rows as may be held in memory."""
    most = HELD_VALUES / np.prod(rows.row_shape) / SPARE
    return rows.sample(int(most * rows.moving.mean()), np.random.default_rng(0))


def _lags_of_one_state(rows: Rows) -> int:
    """How many earlier steps one state would need."""
    most = min(MAX_LAGS, int(rows.moving.sum()) // STEPS_EACH)
    return enough_lags(Sums.of(_few(rows.with_lags(most))), most)
