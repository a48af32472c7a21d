"""How long a search takes. A trial that never arrives is censored at its end, not dropped.

`arrival_times` is public, and takes real or simulated trials. A *search* is a set of trials that
are summarised together: one named dataset, or one level of `by` in it. Each search gets a
Kaplan-Meier curve. The *restricted mean* is the mean time if each trial counts for at most a
*limit*, since nothing is known of times beyond the longest trial.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench._support.display import Summarised, Summary
from workbench._support.wording import count, duration
from workbench.langevin.terms import ordered_kinds
from workbench.stats import (
    compare_groups,
    describe_difference,
    independent_units,
    mean_test,
    ordered_levels,
)
from workbench.trajectories.dataset import label, text, trial_labels, validate
from workbench.trajectories.features import feature_table
from workbench.trajectories.measuring import measures

QUARTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}
ROUNDING = 1e-9  # a share this near to a quartile is on it
NOTABLE = 0.01  # the expected share is told if it exceeds the share that arrived by this


@dataclass(frozen=True, repr=False, eq=False)
class ArrivalTimes(Summarised):
    """Times to arrive.

    `trials` has each trial's search, participant, time and whether it arrived. The participant
    is blank where the trials are the unit of the tests. `verdicts` are the doubts about the fits
    from which paths were simulated.
    """

    trials: pd.DataFrame
    verdicts: tuple[str, ...] = ()

    @property
    def curves(self) -> dict[str, tuple[Floats, Floats]]:
        """For each search, times from 0 to its last and the share that has arrived by each."""
        return {name: (search.time, search.share) for name, search in self._searches.items()}

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each search: the share that arrived, the quartiles and the mean.

        ``expected`` is the share that would have arrived had no trial ended early.
        A quartile that was not reached is NaN. The mean counts each trial for at most ``limit``
        seconds, the longest time that every row tells about. Its standard error has ``df`` degrees
        of freedom: the participant is the unit, or the trial where there are not two.
        """
        rows = {}
        for name, search in self._searches.items():
            mean, influence = search.restricted_mean(self._limit)
            _, unit = np.unique(search.trials.unit, return_inverse=True)
            # The mean's error is the sum of the n units' influences, which is the mean of n times
            # each. So Student's standard error of those n values is the one clustered by unit.
            # Only that and its degrees of freedom are taken from `mean_test`.
            of_units: Any = np.bincount(unit, influence)
            error = mean_test(of_units * of_units.size)
            rows[name] = {
                "paths": influence.size,
                "arrived": search.trials.arrived.mean(),
                "expected": search.share[-1],
                **{column: search.quantile(share) for column, share in QUARTILES.items()},
                "mean": mean,
                "se": float(error.se),
                "df": int(error.df),
                "limit": self._limit,
            }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("search")

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """`wb.compare_groups` of the searches' times, each counted for at most ``limit`` seconds.

        A trial that ended earlier without arriving has no such time. So every trial, arrived or
        not, counts with its jackknife pseudo-value: the mean plus n times its influence, for n
        trials. If no trial ended early, that is just its own time, up to the limit.
        """
        tables = []
        for search in self._searches.values():
            mean, influence = search.restricted_mean(self._limit)
            tables.append(search.trials.assign(time=mean + influence.size * influence))
        table = pd.concat(tables)
        order = pd.Categorical(table.search, list(self._searches), ordered=True)
        return compare_groups(table.assign(search=order, participant=table.unit), "search", "time")

    @property
    def findings(self) -> list[str]:
        """The table in words: each search set against the first, and then each alone."""
        sentences = self._differences() if len(self.table) > 1 else []
        for row in self.table.itertuples():
            words = f"{row.arrived:.0%} of {count(row.paths, 'path')} arrive"
            if row.expected > row.arrived + NOTABLE:
                words += " before they end; had none ended early, "
                words += f"an estimated {row.expected:.0%} would"
            if np.isfinite(row.median):
                words += f", half by {duration(row.median)}"
            sentences.append(f"{row.Index[:1].upper()}{row.Index[1:]}: {words}.")
        return [*sentences, *self.verdicts]

    def summary(self) -> Summary:
        """What the result prints: the findings and the table."""
        return Summary("Arrival times", self.findings, {"In seconds": self.table})

    def _differences(self) -> list[str]:
        """A sentence on each later search against the first."""
        try:
            # The pairs come in the order (0, 1), (0, 2), ..., (1, 2), ..., so those with search 0
            # are the first rows, one for each other search.
            against_first = self.comparisons.head(len(self.table) - 1)
        except Refusal:
            return ["The searches cannot be compared: one has a single participant or trial."]
        what = f"counting at most {duration(self._limit)} a search, the mean time to arrive"
        return [describe_difference(what, row, unit="s") for row in against_first.itertuples()]

    @cached_property
    def _searches(self) -> dict[str, "_KaplanMeier"]:
        """Each search's curve. A trial's ``unit`` is its participant or, without one, itself."""
        people, named = pd.factorize(self.trials.participant)
        alone = named.size + np.arange(people.size)
        trials = self.trials.assign(unit=np.where(self.trials.participant == "", alone, people))
        return {
            str(name): _KaplanMeier(rows) for name, rows in trials.groupby("search", sort=False)
        }

    @cached_property
    def _limit(self) -> float:
        """The earliest end of a curve along which not all arrived, or else the longest time."""
        open_ended = [time[-1] for time, share in self.curves.values() if share[-1] < 1]
        return min(open_ended, default=self.trials.time.max())


class _KaplanMeier:
    """One search's curve: the `share` that has arrived by each `time`, from 0."""

    def __init__(self, trials: pd.DataFrame) -> None:
        self.trials = trials
        # `end` has each trial's place among the distinct times.
        times, self.end = np.unique(trials.time, return_inverse=True)
        self.arrivals = np.bincount(self.end, trials.arrived)
        self.at_risk = _sums_from(np.bincount(self.end))
        self.time = np.append(0.0, times)
        self.share = np.append(0.0, 1 - np.cumprod(1 - self.arrivals / self.at_risk))

    def quantile(self, share: float) -> float:
        """When this share has arrived. Where the curve rests on it, the middle of that, as in R."""
        if self.share[-1] < share - ROUNDING:
            return np.nan
        reached_and_left = np.searchsorted(self.share, [share - ROUNDING, share + ROUNDING])
        return self.time.take(reached_and_left, mode="clip").mean()

    def restricted_mean(self, limit: float) -> tuple[float, Floats]:
        """The area under the survival curve up to `limit`, and each trial's influence on it.

        The influences are the infinitesimal jackknife's, and their squares sum to Greenwood's
        variance. At the distinct time j, let d[j] of the n[j] trials at risk arrive, and let A[j]
        be the area that is left after it. That area has the factor 1 - d[j] / n[j]. Differentiating
        by the weight of a trial that ends at the time e gives its influence:

            sum over j <= e of w[j] d[j] / n[j], less w[e] if it arrived
            where w[j] = A[j] / (n[j] - d[j])

        So a trial raises the mean while it waits and others arrive, and lowers it by arriving.
        """
        # The area under each flat piece of the curve. The first piece precedes every trial's end.
        areas = (1 - self.share) * np.diff(np.minimum(self.time, limit), append=limit)
        # These are w. Where all that were at risk arrive, no area is left, and 0 / 0 is made 0.
        weights = _sums_from(areas[1:]) / np.maximum(self.at_risk - self.arrivals, 1)
        waiting = np.cumsum(weights * self.arrivals / self.at_risk)
        return areas.sum(), waiting[self.end] - weights[self.end] * self.trials.arrived.to_numpy()


def _sums_from(values: np.ndarray) -> Floats:
    """Each value plus all those after it."""
    return np.flip(np.flip(values).cumsum())


def arrival_times(
    paths: xr.Dataset | Mapping[str, xr.Dataset],
    kind: str | None = None,
    radius: float | None = None,
    by: str | None = None,
) -> ArrivalTimes:
    """How long trials take to reach a feature, counting those that never do (Kaplan and Meier).

    Args:
        paths: real or simulated trials, or a mapping of names to several such datasets.
        kind: the kind of feature; by default "target", or else the first. Trials whose stimulus
            has none are left out. Paths from ``simulate(until=...)`` say when they arrived.
        radius: how near counts as arriving; by default as in `measures`.
        by: a label whose levels are compared.

    Returns:
        The ``trials``, the ``curves``, a ``table`` of quartiles and means, ``comparisons`` of the
        means, which are paired where the searches share their participants, and ``findings``.

    Example:
        >>> print(wb.arrival_times(study, "target", radius=0.5, by="group"))
    """
    several = isinstance(paths, Mapping) and not isinstance(paths, xr.Dataset)
    named: Any = paths if several else {"": paths}
    tables = []
    for name, ds in named.items():
        found = _arrivals(ds, kind, radius).assign(
            level=label(ds, by) if by else "", participant=""
        )
        if independent_units(trial_labels(ds))[0] == "participant":
            found["participant"] = [text(person) or "(none)" for person in ds.participant.values]
        found = found[found.time.notna() & (not by or found.level != "")]
        for level in ordered_levels(found.level):
            level_name = level if isinstance(level, str) else f"{by} {text(level)}"
            search = ", ".join(filter(None, [text(name), level_name])) or "all"
            tables.append(found[found.level == level].assign(search=search))
    if not tables:
        raise ValueError("There are no trials with a feature to arrive at.")
    verdicts = dict.fromkeys(ds.attrs["verdict"] for ds in named.values() if "verdict" in ds.attrs)
    trials = pd.concat(tables)[["search", "participant", "time", "arrived"]]
    return ArrivalTimes(trials, tuple(verdicts))


def _arrivals(ds: xr.Dataset, kind: str | None, radius: float | None) -> pd.DataFrame:
    """Each trial's time of arrival, or else of its end; NaN if it has nothing to arrive at."""
    # The trials' samples lie end to end. `validate` returns where each trial starts and where the
    # last one ends, so `offsets[1:] - 1` is each trial's last sample.
    offsets = validate(ds)
    ends = ds.time.values[offsets[1:] - 1]
    if kind is None and radius is None and "arrived" in ds and ds.arrived.dtype == bool:
        return pd.DataFrame({"time": ends, "arrived": ds.arrived.values}, ds.get_index("trial"))
    kinds = ordered_kinds(feature_table(ds))
    if not kinds or kind not in (None, *kinds):
        raise ValueError(
            f'A search needs a feature to arrive at, and these paths have no "{kind or "target"}". '
            f"Their kinds of feature are: {', '.join(kinds) or 'none'}."
        )
    # `measures` has a row for each trial, with its first time near each kind and its time there.
    # A trial that never came near has a NaN arrival, and a dwell of 0. The dwell is NaN only for a
    # trial that lacks the kind, or has no positions.
    table, kind = measures(ds, radius), kind or kinds[0]
    times = table[f"arrival_{kind}"]
    time = times.fillna(table.duration).where(table[f"dwell_{kind}"].notna())
    return pd.DataFrame({"time": time, "arrived": times.notna()})
