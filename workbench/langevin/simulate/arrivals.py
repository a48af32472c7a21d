"""How long a search takes. A trial that never arrives is censored at its end, not dropped."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from workbench._support.arrays import Floats
from workbench._support.display import Summarised, Summary
from workbench._support.wording import count, duration, number
from workbench.langevin.terms import ordered_kinds
from workbench.trajectories.dataset import label, text, texts, validate
from workbench.trajectories.features import feature_table
from workbench.trajectories.measuring import measures


@dataclass(frozen=True, repr=False, eq=False)
class ArrivalTimes(Summarised):
    """Times to arrive. `trials` has each trial's search, participant, time and if it arrived."""

    trials: pd.DataFrame

    @cached_property
    def curves(self) -> dict[str, tuple[Floats, Floats]]:
        """For each search, times from 0 to its last and the share that has arrived by each."""
        return {str(name): _curve(own) for name, own in self.trials.groupby("search", sort=False)}

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each search: the share that arrived, the quartiles and the mean.

        ``expected`` is the share that would have arrived had no trial ended early.
        A quartile that was not reached is NaN. The mean counts each trial for at most ``limit``
        seconds, the longest time that every row tells about. Its standard error has ``df`` degrees
        of freedom: the participant is the unit, or the trial where there are not two.
        """
        open_ended = [time[-1] for time, share in self.curves.values() if share[-1] < 1]
        limit, rows = min(open_ended, default=self.trials.time.max()), []
        for name, (time, share) in self.curves.items():
            own, reached = self.trials[self.trials.search == name], np.append(time, np.nan)
            quartiles = reached[np.searchsorted(share, np.array([0.25, 0.5, 0.75]) - 1e-9)]
            mean = _restricted_mean(own, time, share, limit)
            rows.append([len(own), own.arrived.mean(), share[-1], *quartiles, *mean])
        columns = ["paths", "arrived", "expected", "q25", "median", "q75", "mean", "se", "df"]
        index = pd.Index(list(self.curves), name="search")
        return pd.DataFrame(rows, index, columns).assign(limit=limit)

    @property
    def findings(self) -> list[str]:
        """The table in words: each search set against the first, and then each alone."""
        first, sentences = self.table.iloc[0], []
        for name, row in self.table.iloc[1:].iterrows():
            change, margin = row["mean"] - first["mean"], _margin(first, row)
            amount = (
                f"{duration(float(f'{abs(change):.2g}'))} {'longer' if change > 0 else 'shorter'}"
            )
            clear = amount if abs(change) > margin else "not clearly longer or shorter"
            interval = f"{number(change - margin, 2)} to {number(change + margin, 2)} s"
            sentences.append(
                f'Counting at most {duration(row.limit)} a search, "{name}" is on average {clear} '
                f'than "{first.name}"'
                + (f" (95% interval of the difference {interval})." if margin >= 0 else ".")
            )
        for name, row in self.table.iterrows():
            half = "" if np.isnan(row["median"]) else f", half by {duration(row['median'])}"
            share = f"{row.arrived:.0%} of {count(int(row.paths), 'path')} arrive"
            if row.expected > row.arrived + 0.01:
                share += (
                    f" before they end; had none ended early, an estimated {row.expected:.0%} would"
                )
            sentences.append(f"{name[:1].upper()}{name[1:]}: {share}{half}.")
        return sentences

    def summary(self) -> Summary:
        return Summary("Arrival times", self.findings, {"In seconds": self.table})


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
        The ``trials``, the ``curves``, a ``table`` of quartiles and means, and ``findings``.

    Example:
        >>> print(wb.arrival_times(study, "target", radius=0.5, by="group"))
    """
    several = isinstance(paths, Mapping) and not isinstance(paths, xr.Dataset)
    named: Any = paths if several else {"": paths}
    tables = []
    for name, ds in named.items():
        found = _arrivals(ds, kind, radius)
        values = pd.Series(label(ds, by) if by else [""] * len(found))
        levels = f"{by} " + texts(values) if values.dtype.kind in "biuf" else texts(values)
        search = [", ".join(filter(None, [text(name), level])) or "all" for level in levels]
        people = texts(ds.participant.values) if "participant" in ds else ""
        found = found.assign(search=search, participant=people)
        tables.append(found.iloc[values.sort_values(kind="stable").index].dropna(subset="time"))
    if not any(map(len, tables)):
        raise ValueError("There are no trials with a feature to arrive at.")
    return ArrivalTimes(pd.concat(tables)[["search", "participant", "time", "arrived"]])


def _arrivals(ds: xr.Dataset, kind: str | None, radius: float | None) -> pd.DataFrame:
    """Each trial's time of arrival, or else of its end; NaN if it has nothing to arrive at."""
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
    table, kind = measures(ds, radius), kind or kinds[0]
    times = table[f"arrival_{kind}"]
    time = times.fillna(table.duration).where(table[f"dwell_{kind}"].notna())
    return pd.DataFrame({"time": time, "arrived": times.notna()})


def _curve(trials: pd.DataFrame) -> tuple[Floats, Floats]:
    from statsmodels.duration.survfunc import SurvfuncRight

    survival = SurvfuncRight(trials.time.to_numpy(), trials.arrived.to_numpy(int))
    time = np.unique(trials.time)
    left = np.append(1.0, survival.surv_prob)[np.searchsorted(survival.surv_times, time, "right")]
    return np.append(0.0, time), np.append(0.0, 1 - left)


def _restricted_mean(
    trials: pd.DataFrame, time: Floats, share: Floats, limit: float
) -> tuple[float, float, int]:
    """The area under the survival curve up to `limit`, its standard error and degrees of freedom.

    The trials' influences on the area, whose squares sum to Greenwood's variance, are first
    summed within each unit.
    """
    areas = (1 - share) * np.diff(np.minimum(np.append(time, limit), limit))
    at, arrived = np.searchsorted(time[1:], trials.time), trials.arrived.to_numpy()
    at_risk, events = np.bincount(at)[::-1].cumsum()[::-1], np.bincount(at, arrived)
    weights = areas[::-1].cumsum()[::-1][1:] / np.maximum(at_risk - events, 1)
    influence = np.cumsum(weights * events / at_risk)[at] - arrived * weights[at]
    people = pd.factorize(trials.participant)[0]
    units = np.bincount(people, influence) if people.any() else influence
    variance = units.var(ddof=1) * len(units) if len(units) > 1 else np.nan
    return float(areas.sum()), float(np.sqrt(variance)), len(units) - 1


def _margin(a: pd.Series, b: pd.Series) -> float:
    """Half the 95% interval of the difference of two rows' means, by Welch's method."""
    se = np.hypot(a.se, b.se)
    if not se > 0:
        return se
    return se * stats.t.ppf(0.975, se**4 / (a.se**4 / a.df + b.se**4 / b.df))
