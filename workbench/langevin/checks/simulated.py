"""Do simulated trials behave as the real ones did?

A *twin* is a trial simulated from the fit, with a real trial's stimulus, level and start. Together
the twins are a parametric bootstrap. `twins` makes them, and `TwinComparison` sets their measures
and their *occupancy*, the share of time in each cell of a coarse grid, against the real ones.
`compare_simulated` gives that as a table, and `check_simulated` grades it for `check_fit`.

A measure "passes", "is doubtful" or "fails". ``graded(statistic, size)`` looks up the named
statistic's two limits in `fit.verdict.LIMITS`, and says which of them the size exceeds. Throughout,
``made`` means the twins.

`measures` gives a row for each trial: its speed, its straightness and, for each kind of feature,
its dwell, visits and time of arrival within a radius. `Runs` are the samples in unbroken stretches,
with their (sample, axis) `position`. Of a fit, `steps` counts the fitted steps, `step` is the
seconds in one, and `model.starts` is indexed by the fitted trials' names.
"""

from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, instance
from workbench._support.wording import count, number
from workbench.langevin.fit import Check, Grade, LangevinFit, graded
from workbench.langevin.simulate import simulate_twins
from workbench.trajectories.approach import default_radius
from workbench.trajectories.cropping import crop
from workbench.trajectories.measuring import measures
from workbench.trajectories.runs import Runs, recorded_runs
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
EFFORTS = (1, 4)  # factors on the number of twins; the second halves their own error
CLEARLY = 3.0  # standard errors; more than for the other checks, as a study has many measures
MOST_NAMED = 4  # clauses in the check's sentence
OCCUPANCY_CELLS = {1: 30, 2: 10, 3: 5}  # along each axis, by the number of axes
COMPARED = "^(speed|straightness)$|^(dwell|visits|arrival)_"  # among the columns of `measures`
NEAR = {
    "dwell": "time near the",
    "visits": "number of visits to the",
    "arrival": "time to reach the",
}


class _Means(NamedTuple):
    """Each column's mean over the real trials and over the twins, and the real mean's error."""

    real: pd.Series
    made: pd.Series
    se: pd.Series

    @staticmethod
    def of(real: pd.DataFrame, made: pd.DataFrame) -> "_Means":
        """From two (trial, column) tables.

        The error uses the larger of the two standard deviations, since a few real trials may be
        alike by chance, and one alone has none.
        """
        se = np.fmax(real.std(), made.std()) / np.sqrt(real.count())
        return _Means(real.mean(), made.mean(), se)

    def plausible(self, errors: float) -> pd.Series:
        """The value nearest to the twins' mean within so many standard errors of the real mean."""
        margin = errors * self.se
        return np.fmin(np.fmax(self.made, self.real - margin), self.real + margin)


class TwinComparison:
    """Real trials against simulated ones. `real` and `made` have each trial's measures."""

    def __init__(self, real: xr.Dataset, made: xr.Dataset, radius: float) -> None:
        table = measures(real, radius)  # a row for each trial; attrs["units"] names its measures
        # A new DataFrame leaves behind the attrs, which pandas would copy at every operation.
        self.real = pd.DataFrame(table, columns=table.attrs["units"]).filter(regex=COMPARED)
        self.made = pd.DataFrame(measures(made, radius), columns=self.real.columns)
        self._measures = _Means.of(self.real, self.made)
        runs = recorded_runs(real)
        _, inner = np.histogramdd(runs.position, OCCUPANCY_CELLS[real.sizes["space"]])
        edges = [[-np.inf, *axis, np.inf] for axis in inner]  # twins may go beyond the real
        self._shares = _Means.of(_occupancy(runs, edges), _occupancy(recorded_runs(made), edges))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each measure's means, quartiles and overlap, and the overlap of the occupancy."""
        columns: dict[str, pd.Series] = {}
        for side, values in {"real": self.real, "simulated": self.made}.items():
            columns |= {
                side: values.mean(),
                f"{side}_q25": values.quantile(0.25),
                f"{side}_q75": values.quantile(0.75),
            }
        overlaps = [_overlap(values, self.made[name]) for name, values in self.real.items()]
        table = pd.DataFrame(columns).assign(overlap=overlaps).rename_axis("measure")
        table.loc["occupancy", "overlap"] = np.minimum(self._shares.real, self._shares.made).sum()
        return table

    def grades(self, errors: float) -> dict[str, Grade]:
        """Each measure's grade, once so many standard errors are put down to chance.

        The real mean is first moved towards the twins' by up to `errors` standard errors. What is
        graded is the factor, of 1 or more, by which the two still differ. For the occupancy it is
        the share of their time that the twins still spend in excess of the real trials, summed
        over the cells. The speed and the occupancy have limits of their own, and only they can
        fail: the other measures also depend on what began and ended the trials.
        """
        ratios = self._measures.plausible(errors) / self._measures.made
        factors = np.maximum(ratios, 1 / ratios)
        grades = {name: graded("twins' other measures", size) for name, size in factors.items()}
        # Chance does not push all cells to their limits at once. The full allowance in every cell
        # would so excuse far more than `errors` standard errors of the sum, and each gets half.
        elsewhere = np.maximum(self._shares.made - self._shares.plausible(errors / 2), 0.0)
        return {
            **grades,
            "speed": graded("twins' speed", factors.speed),
            "occupancy": graded("twins' occupancy", elsewhere.sum()),
        }

    def grade(self, errors: float) -> Grade:
        """The worst of the `grades`. The type `Grade` lists its values from best to worst."""
        return max(self.grades(errors).values(), key=get_args(Grade).index)

    def in_words(self) -> str:
        """How alike the two sides are, and the measures in which they clearly differ."""
        real, made, _ = self._measures
        words = [
            f"the twins spend {self.table.overlap.occupancy:.0%} of their time where the real "
            f"trials do, at {made.speed / real.speed:.0%} of the real speed"
        ]
        for name, grade in self.grades(CLEARLY).items():
            if grade != "passes" and name not in ("speed", "occupancy"):
                words.append(
                    f"their mean {measure_in_words(name)} is {number(made[name], 2)} "
                    f"where the real is {number(real[name], 2)}"
                )
        if self.grade(CLEARLY) == "passes" and self.grade(0) != "passes":
            words.append(f"in {count(len(self.real), 'trial')} chance could explain what differs")
        return "; ".join(words[:MOST_NAMED])


def twins(
    fit: LangevinFit, ds: xr.Dataset, seed: int | None = 0, effort: int = 1, **options: Any
) -> tuple[xr.Dataset, xr.Dataset]:
    """Real trials, and several twins of each, with the fitted tracker noise.

    Of a large study an even share is taken, and of a long trial its start. Neither depends on the
    seed. `effort` multiplies the twins, and the `options` are those of `simulate_twins`.
    """
    instance(fit, LangevinFit, "the result of wb.fit_langevin")
    fitted = np.flatnonzero(ds.trial.isin(fit.model.starts.index))  # type: ignore[union-attr]
    if not fitted.size:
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
    return TwinComparison(*twins(fit, ds, seed), radius or default_radius(ds)).table


def check_simulated(
    fit: LangevinFit, ds: xr.Dataset, radius: float, seed: int | None, **options: Any
) -> Check:
    """The check of simulated trials, by a sequential Monte Carlo test.

    The twins' own means are uncertain too, by 1 / sqrt(copies) of the real trials' standard error.
    If twice that could change the grade, more twins are drawn.
    """
    if fit.steps < FEWEST_STEPS:
        return Check(NAME, "does not apply", "the steps are too few")
    for effort in EFFORTS:
        try:
            real, made = twins(fit, ds, seed, effort, **options)
        except Refusal as refusal:
            return Check(NAME, "cannot be judged", refusal.reason.rstrip("."))
        compared = TwinComparison(real, made, radius)
        trials = real.trial.size
        luck = 2 * np.sqrt(trials / made.trial.size)
        if compared.grade(CLEARLY - luck) == compared.grade(CLEARLY + luck):
            break
    first_twins = take(made, np.arange(trials))  # the twins come copy after copy
    return Check(
        NAME,
        compared.grade(CLEARLY),
        compared.in_words(),
        twins=(real, first_twins),
        _numbers=compared.table.copy,  # a function, which `Check.numbers` calls on first use
    )


def measure_in_words(measure: str) -> str:
    """A column of `measures` as a phrase."""
    stem, _, kind = measure.partition("_")
    return f"{NEAR[stem]} {kind}" if kind else stem


def _overlap(real: pd.Series, made: pd.Series) -> float:
    """1 less the Kolmogorov-Smirnov distance: the largest gap between the two empirical CDFs.

    It is worked out here because importing SciPy's test takes half a second.
    """
    steps = real.value_counts(normalize=True).sub(made.value_counts(normalize=True), fill_value=0)
    return 1 - steps.sort_index().cumsum().abs().max()


def _occupancy(runs: Runs, edges: list[Any]) -> pd.DataFrame:
    """(trial, cell): the share of a trial's samples in each cell between each axis's `edges`."""
    # The trial is the histogram's first dimension, and these edges give each trial one bin.
    trials = np.append(np.unique(runs.trial), np.inf)
    counts, _ = np.histogramdd([runs.sample_trials(), *runs.position.T], [trials, *edges])
    cells = counts.reshape(len(counts), -1)
    return pd.DataFrame(cells / cells.sum(axis=1, keepdims=True))
