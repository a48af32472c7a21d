"""Numbers to compare people by: for each stroke, and for each trial."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize.elementwise import find_minimum

from workbench.ktt._types import Array, Columns
from workbench.ktt.primitives import PROFILES, Profile
from workbench.ktt.result import Decomposition
from workbench.ktt.table.columns import KEYS, as_columns, by_profile, pick, run_offsets

TIMING = ("mu", "sigma", "mode", "median", "time_delay", "response_time", "asymmetry")
FEATURES = ("t0", "D", *TIMING, "interval")

# Gauss-Hermite nodes, as quantiles. SciPy's own moments take 0.1 s for each double-bounded bell.
_NODES, _WEIGHTS = special.roots_hermitenorm(20)
_SHARES, _WEIGHTS = special.ndtr(_NODES), _WEIGHTS / _WEIGHTS.sum()


def stroke_features(strokes: Decomposition) -> pd.DataFrame:
    """A row for each stroke, with its trial's labels. The columns mean the same for every profile.

    `t0`, `mode`, `median` and `time_delay` (the bell's mean) are seconds on the trial's clock.
    `interval` is the time since the mode before it in the run, and `response_time` the bell's SD.
    `mu` and `sigma` are those of the lognormal with the same t0, mean and variance (Table 2).
    `asymmetry` is (median - mode) / (median - t0), which for a lognormal is 1 - exp(-sigma^2).
    """
    table = _features(require_strokes(strokes, "stroke_features"))
    return _labelled(table, strokes.labels.loc[table.trial], keys=KEYS)


def trial_features(strokes: Decomposition) -> pd.DataFrame:
    """A row for each trial: its labels, its scores, and the means of its `stroke_features`."""
    table = _features(require_strokes(strokes, "trial_features"))
    scores = strokes.quality.drop(columns="status")
    return _labelled(scores.join(table.groupby("trial")[list(FEATURES)].mean()), strokes.labels)


def require_strokes(strokes: Any, function: str) -> Decomposition:
    """The argument, or an error that says how to get a decomposition."""
    if not isinstance(strokes, Decomposition):
        raise ValueError(
            f"wb.{function} takes the result of wb.decompose, not a {type(strokes).__name__}. "
            "For a stroke table, call wb.Decomposition.from_table(study, table) first."
        )
    return strokes


def _features(strokes: Decomposition) -> pd.DataFrame:
    rows = as_columns(strokes.table)
    timing = np.empty((len(TIMING), len(strokes.table)))
    for profile, which in by_profile(rows, strokes.profile):
        timing[:, which] = _timing(profile, pick(rows, which))
    interval = np.diff(timing[TIMING.index("mode")], prepend=np.nan)
    interval[run_offsets(rows)[:-1]] = np.nan
    table = strokes.table.assign(interval=interval, **dict(zip(TIMING, timing, strict=True)))
    return table[[*KEYS, *FEATURES]]


def _timing(profile: Profile, rows: Columns) -> tuple[Array, ...]:
    """The columns of `TIMING`."""
    t0, times = rows["t0"], profile.quantile(rows, _SHARES)
    mean = times @ _WEIGHTS
    variance = (times - mean[:, None]) ** 2 @ _WEIGHTS
    median, mode = profile.quantile(rows, 0.5), _mode(profile, rows, times)
    like = PROFILES["lognormal"].from_moments(t0, mean - t0, variance, mean)
    asymmetry = (median - mode) / (median - t0)
    return like["mu"], like["sigma"], mode, median, mean, np.sqrt(variance), asymmetry


def _mode(profile: Profile, rows: Columns, times: Array) -> Array:
    """The top of each bell, from the highest of its `times`; that one, if the bell has no top."""

    def depth(time: Array, *law: Array) -> Array:
        return np.asarray(-profile.distribution.pdf(time, *law))

    law, stroke = profile.law(rows), np.arange(len(times))
    with np.errstate(all="ignore"):
        top = depth(times, *(argument[:, None] for argument in law)).argmin(axis=1)
        around = [times[stroke, np.clip(top + k, 0, len(_SHARES) - 1)] for k in (-1, 0, 1)]
        found = find_minimum(depth, around, args=law)
    return np.where(found.success, found.x, around[1])


def _labelled(
    table: pd.DataFrame, labels: pd.DataFrame, keys: tuple[str, ...] = ()
) -> pd.DataFrame:
    """The keys, the labels and then the numbers, marked so that `wb.compare_groups` knows which."""
    labels = labels.rename(columns={name: f"{name}_" for name in table}).set_axis(table.index)
    table = pd.concat([table[list(keys)], labels, table.drop(columns=list(keys))], axis=1)
    table.attrs["labels"] = [*keys, *labels]
    return table
