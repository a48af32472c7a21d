"""How long a search takes. A path that never arrives is censored at its end, not dropped."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from workbench._support.arrays import Floats
from workbench._support.wording import number
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Barrier, FeatureTerm
from workbench.trajectories.features import feature_table
from workbench.trajectories.measuring import RADIUS_SHARE, measures

LONGEST_SEARCH = 1000  # samples, by default
_Z = stats.norm.ppf(0.975)


def ordered_kinds(features: pd.DataFrame) -> list[str]:
    """The kinds of feature, "target" first."""
    return sorted(set(features.kind), key=lambda kind: (kind.casefold() != "target", kind))


def typical_stimulus(model: LangevinModel, kind: str | None = None) -> str:
    """The first stimulus with the most kinds of feature, and `kind` among them; "" if none."""

    def merit(name: str) -> tuple[bool, int]:
        kinds = {feature.kind for feature in model.layouts.get(name, model.layouts[""])}
        return kind in kinds, len(kinds)

    return max(model.stimuli, key=merit, default="")


def layout_of(model: LangevinModel, stimulus: str) -> pd.DataFrame:
    """One stimulus's features, as a layout that holds for every path."""
    own = model.features[model.features.stimulus.isin([stimulus, ""])]
    return own.assign(stimulus="").reset_index(drop=True)


def arrival_radius(model: LangevinModel, kind: str) -> float:
    """The size of the kind's narrowest term; failing that, a share of the model's extent."""
    own = [t for t in model.terms if isinstance(t, FeatureTerm) and not isinstance(t, Barrier)]
    size = min((term.size for term in own if term.kind == kind), default=np.inf)
    share = RADIUS_SHARE * np.ptp(bounds(model), axis=0).max()
    return size if np.isfinite(size) else float(f"{share:.1g}")


def bounds(model: LangevinModel) -> Floats:
    """The lowest and highest corner of the fitted data, or of a box around origin and features."""
    if model.extent is not None:
        return model.extent
    features = [feature for layout in model.layouts.values() for feature in layout]
    points = np.vstack([np.zeros(model.dims), *(feature.track for feature in features)])
    sizes = [t.size for t in model.terms if isinstance(t, FeatureTerm) and np.isfinite(t.size)]
    margin = max([0.5 * np.ptp(points, axis=0).max(), *(3 * size for size in sizes)]) or 1.0
    return np.array([points.min(axis=0) - margin, points.max(axis=0) + margin])


def search_duration(fit: LangevinFit | LangevinModel) -> float:
    """Seconds to allow a search: about as long as the longer fitted trials."""
    seconds = LONGEST_SEARCH / fit.rate
    if isinstance(fit, LangevinFit):
        seconds = min(fit.survey.trials.span.quantile(0.9) or seconds, seconds)
    return float(f"{seconds:.2g}")


def search_options(
    model: LangevinModel, stimulus: str, level: str | None, goal: str | None
) -> dict[str, Any]:
    """The keywords of `simulate` for a search. Without a `level`, all levels share the paths."""
    options: dict[str, Any] = {"until": (goal, arrival_radius(model, goal))} if goal else {}
    options |= {model.by: level} if model.by and level else {}
    return options | ({"stimulus": stimulus} if stimulus else {})


def arrivals(ds: xr.Dataset, kind: str | None = None, radius: float | None = None) -> pd.DataFrame:
    """Each trial's ``time`` of first coming within `radius` of a `kind`, and if it ``arrived``.

    A trial that does not arrive has its duration, and one whose stimulus has no such feature has
    no row. Paths from ``simulate(until=...)`` need neither argument.
    """
    if kind is None and radius is None and "arrived" in ds and ds.arrived.dtype == bool:
        ends = ds.time.values[ds.first_sample.values + ds.n_samples.values - 1]
        return pd.DataFrame({"time": ends, "arrived": ds.arrived.values}, ds.get_index("trial"))
    kinds = ordered_kinds(feature_table(ds))
    if not kinds or kind not in (None, *kinds):
        raise ValueError(
            f'A search needs a feature to arrive at, and these paths have no "{kind or "target"}". '
            f"Their kinds of feature are: {', '.join(kinds) or 'none'}."
        )
    return censored(measures(ds, radius), kind or kinds[0])


def censored(table: pd.DataFrame, kind: str) -> pd.DataFrame:
    """`arrivals`, from a table of `measures`."""
    table = table[table[f"dwell_{kind}"].notna()]
    times = table[f"arrival_{kind}"]
    return pd.DataFrame({"time": times.fillna(table.duration), "arrived": times.notna()})


def arrived_by(found: pd.DataFrame) -> tuple[Floats, Floats]:
    """The Kaplan-Meier curve: times from 0 to the last, and the share that has arrived by each."""
    curve = stats.ecdf(stats.CensoredData.right_censored(found.time, ~found.arrived)).cdf
    return np.append(0.0, curve.quantiles), np.append(0.0, curve.probabilities)


def search_table(searches: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """A row for each table of `arrivals`: the share that arrived, the quartiles and the mean.

    A quartile that was not reached is NaN. The mean counts each search for at most ``limit``
    seconds, the longest time that every row tells about; ``se`` is its standard error.
    """
    curves = {name: arrived_by(found) for name, found in searches.items()}
    open_ended = [time[-1] for time, share in curves.values() if share[-1] < 1]
    limit = min(open_ended, default=max(time[-1] for time, _ in curves.values()))
    rows = {}
    for name, (time, share) in curves.items():
        found, reached = searches[name], np.append(time, np.nan)
        quartiles = reached[np.searchsorted(share, np.array([0.25, 0.5, 0.75]) - 1e-9)]
        rows[name] = [len(found), found.arrived.mean(), *quartiles]
        rows[name] += [*_restricted_mean(found, time, share, limit), limit]
    columns = ["paths", "arrived", "q25", "median", "q75", "mean", "se", "limit"]
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="search"), columns)


def _restricted_mean(
    found: pd.DataFrame, time: Floats, share: Floats, limit: float
) -> tuple[float, float]:
    """The area under the survival curve up to `limit`, and its error by Greenwood's formula."""
    areas = (1 - share) * np.diff(np.minimum(np.append(time, limit), limit))
    ahead = areas[::-1].cumsum()[::-1][1:]
    at_risk = len(found) - np.searchsorted(np.sort(found.time), time[1:])
    events = found.groupby("time").arrived.sum().to_numpy()
    variance = ahead**2 * events / (at_risk * np.maximum(at_risk - events, 1))
    return float(areas.sum()), float(np.sqrt(variance.sum()))


def describe_searches(table: pd.DataFrame) -> str:
    """A `search_table` in words, with each row set against the first."""
    limit, first, sentences = f"{table.limit.iloc[0]:.3g} s", table.iloc[0], []
    for name, row in table.iterrows():
        half = "" if np.isnan(row["median"]) else f", half by {row['median']:.3g} s"
        share = f"{row.arrived:.0%} of {row.paths:,.0f} paths arrive"
        sentences.append(f"{name[:1].upper()}{name[1:]}: {share}{half}.")
    for name, row in table.iloc[1:].iterrows():
        change, margin = row["mean"] - first["mean"], _Z * np.hypot(row.se, first.se)
        amount = f"{number(float(f'{abs(change):.2g}'))} s {'longer' if change > 0 else 'shorter'}"
        clear = amount if abs(change) > margin else "not clearly longer or shorter"
        which = "the second" if len(table) == 2 else f'"{name}"'
        sentences.append(
            f"Counting at most {limit} a search, {which} is on average {clear} than the first "
            f"(95% interval of the difference {change - margin:.2g} to {change + margin:.2g} s)."
        )
    return " ".join(sentences)
