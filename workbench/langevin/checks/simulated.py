"""Do simulated trials behave as the real ones did? The twins are a parametric bootstrap."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from workbench._support.arguments import Refusal, instance
from workbench._support.wording import number
from workbench.langevin.fit import Check, LangevinFit, graded
from workbench.langevin.simulate import simulate_twins
from workbench.trajectories.approach import default_radius
from workbench.trajectories.cropping import crop
from workbench.trajectories.measuring import measures
from workbench.trajectories.runs import recorded_runs
from workbench.trajectories.selection import take
from workbench.trajectories.subsampling import subsample

NAME = "simulated trials"
FEWEST_STEPS = 100  # a fit of fewer is too uncertain for its twins to mean anything
# These keep the check to about a second.
MOST_TRIALS = 250
LONGEST_TWIN = 1000  # fitted steps
MOST_SAMPLES = 75_000  # of the real trials; their twins have about twice as many
MOST_COPIES = 10  # of a trial, which leaves the twins a tenth of the real trials' variance
COARSE = 3  # times longer substeps than a simulation's, for errors of a few percent
EFFORTS = (1, 4)  # the second halves the twins' own error
CLEARLY = 3.0  # standard errors; more than for the other checks, as a study has many measures
OCCUPANCY_CELLS = {1: 30, 2: 10, 3: 5}  # along each axis, by the number of axes


class Trials(NamedTuple):
    """What is compared, with a row for each trial."""

    measures: pd.DataFrame
    occupancy: pd.DataFrame  # the share of its samples in each cell of a grid


def twins(
    fit: LangevinFit, ds: xr.Dataset, seed: int | None = 0, effort: int = 1, **options: Any
) -> tuple[xr.Dataset, xr.Dataset]:
    """Real trials, and several twins of each, with the fitted tracker noise.

    Of a large study an even share is taken, and of a long trial its start. Neither depends on the
    seed. `effort` multiplies the twins, and the `options` are those of `simulate_twins`.
    """
    instance(fit, LangevinFit, "the result of wb.fit_langevin")
    fitted = np.flatnonzero(ds.trial.isin(fit.model.starts.index))  # type: ignore[union-attr]
    if not len(fitted):
        raise ValueError(
            "None of these trials was fitted. Pass the dataset that the fit was made on."
        )
    real = crop(take(ds, fitted), stop=LONGEST_TWIN * fit.step)
    real = subsample(real, MOST_SAMPLES, trials=MOST_TRIALS, by=fit.by)
    rng = np.random.default_rng(seed)
    copies = effort * min(2 * MOST_SAMPLES // real.sizes["sample"], MOST_COPIES)
    made = simulate_twins(fit.model, real, rng, copies=copies, coarseness=COARSE, **options)
    errors = fit.tracker_noise * rng.standard_normal(made.position.shape)
    return real, made.assign(position=made.position + errors)


def compare_simulated(
    fit: LangevinFit, ds: xr.Dataset, radius: float | None = None, seed: int | None = 0
) -> pd.DataFrame:
    """Real trials against their simulated twins: speed, occupancy, dwell and time to arrive.

    Args:
        ds: the data that were fitted, or some of their trials.
        radius: what counts as near a feature; by default as in `measures`.

    Returns:
        Each measure's mean and quartiles over trials, and ``overlap``: 1 where the real and the
        simulated values are distributed alike, and 0 where they share nothing.

    Example:
        >>> wb.compare_simulated(fit, study, radius=0.5)
    """
    return compare_twins(*twins(fit, ds, seed), radius or default_radius(ds))


def compare_twins(real: xr.Dataset, made: xr.Dataset, radius: float) -> pd.DataFrame:
    """The table of `compare_simulated`, for twins that are at hand."""
    return _table(*_measured(real, made, radius))


def check_simulated(
    fit: LangevinFit, ds: xr.Dataset, radius: float, seed: int | None, **options: Any
) -> Check:
    """The check of simulated trials, by a sequential Monte Carlo test.

    The twins' own means are uncertain too, by 1 / sqrt(copies) of the real trials' standard error.
    If that could change the grade, more twins are drawn.
    """
    if fit.steps < FEWEST_STEPS:
        return Check(NAME, "does not apply", "the steps are too few")
    for effort in EFFORTS:
        try:
            real, made = twins(fit, ds, seed, effort, **options)
        except Refusal as refusal:
            reason = refusal.reason.rstrip(".")
            return Check(NAME, "cannot be judged", reason[0].lower() + reason[1:])
        measured = _measured(real, made, radius)
        trials = real.sizes["trial"]
        luck = 2 * np.sqrt(trials / made.sizes["trial"])
        if _worst(_grades(*measured, CLEARLY - luck)) == _worst(_grades(*measured, CLEARLY + luck)):
            break
    grades = _grades(*measured, CLEARLY)
    table = _table(*measured)
    flawed = [name for name, grade in grades.items() if grade != "passes"]
    pairs = real, take(made, np.arange(trials))
    return Check(NAME, _worst(grades), _in_words(table, flawed), pairs, table.copy)


def measure_in_words(measure: str) -> str:
    """A column of `measures` as a phrase."""
    stem, _, kind = measure.partition("_")
    phrases = {
        "dwell": "time near the",
        "visits": "number of visits to the",
        "arrival": "time to reach the",
    }
    return f"{phrases.get(stem, stem)} {kind}".strip()


def _measured(real: xr.Dataset, made: xr.Dataset, radius: float) -> tuple[Trials, Trials]:
    """Both sides' measures, and their occupancy of a coarse grid over the real positions."""
    seen = recorded_runs(real).position
    edges = np.histogramdd(seen, OCCUPANCY_CELLS[seen.shape[1]])[1]
    edges = [[-np.inf, *axis, np.inf] for axis in edges]

    def each(ds: xr.Dataset) -> Trials:
        runs = recorded_runs(ds)
        trial = runs.sample_trials()
        trials = np.arange(ds.sizes["trial"] + 1)
        counts, _ = np.histogramdd(np.column_stack([trial, runs.position]), [trials, *edges])
        shares = pd.DataFrame(counts.reshape(len(counts), -1)).div(pd.Series(np.bincount(trial)), 0)
        table = measures(ds, radius).filter(regex="^(speed|straightness)$|^(dwell|visits|arrival)_")
        return Trials(table, shares)

    return each(real), each(made)


def _table(real: Trials, made: Trials) -> pd.DataFrame:
    """Each measure's means, quartiles and overlap: 1 less the Kolmogorov-Smirnov distance."""
    sides = {"real": real.measures, "simulated": made.measures.reindex(columns=list(real.measures))}
    table = pd.DataFrame(index=real.measures.columns.rename("measure"))
    for side, values in sides.items():
        table[side] = values.mean()
        table[f"{side}_q25"] = values.quantile(0.25)
        table[f"{side}_q75"] = values.quantile(0.75)
    for name in table.index[table.real.notna() & table.simulated.notna()]:
        samples = (values[name].dropna() for values in sides.values())
        with np.errstate(divide="ignore"):  # in its p value, with one trial a side
            table.loc[name, "overlap"] = 1 - stats.ks_2samp(*samples, method="asymp").statistic
    shared = np.minimum(real.occupancy.mean(), made.occupancy.mean())
    table.loc["occupancy", "overlap"] = shared.sum()
    return table


def _grades(real: Trials, made: Trials, errors: float) -> dict[str, str]:
    """Each measure's grade, once so many standard errors are put down to chance."""
    ratios = _nearest_mean(real.measures, made.measures, errors) / made.measures.mean()
    grades = {}
    for name, factor in np.maximum(ratios, 1 / ratios).reindex(list(real.measures)).items():
        grades[name] = graded(
            "twins' speed" if name == "speed" else "twins' other measures", factor
        )
    # Chance averages out in a sum over many cells, so each needs only half the allowance.
    missed = made.occupancy.mean() - _nearest_mean(real.occupancy, made.occupancy, errors / 2)
    grades["occupancy"] = graded("twins' occupancy", missed.clip(lower=0).sum())
    return grades


def _nearest_mean(real: pd.DataFrame, made: pd.DataFrame, errors: float) -> pd.Series:
    """For each column, the value nearest to the twins' mean that the real trials leave plausible.

    The twins give the spread where the real trials are too few to show it.
    """
    margin = errors * np.fmax(real.std(), made.std()) / np.sqrt(real.count())
    return real.mean() + (made.mean() - real.mean()).clip(-margin, margin)


def _worst(grades: dict[str, str]) -> Any:
    return max(grades.values(), key=["passes", "is doubtful", "fails"].index)


def _in_words(table: pd.DataFrame, flawed: list[str]) -> str:
    """How alike the two sides are, and the first few of the measures in which they differ."""
    speed = table.simulated["speed"] / table.real["speed"]
    words = (
        f"the twins spend {table.overlap['occupancy']:.0%} of their time where the real trials do, "
        f"at {speed:.0%} of the real speed"
    )
    for name in [name for name in flawed if name not in ("speed", "occupancy")][:3]:
        words += (
            f"; their mean {measure_in_words(name)} is {number(table.simulated[name], 2)} where "
            f"the real is {number(table.real[name], 2)}"
        )
    return words
