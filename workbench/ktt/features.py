"""Numbers to compare people by: for each stroke, and for each trial."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special
from scipy.optimize.elementwise import find_minimum

from workbench._support.arguments import instance
from workbench.ktt._types import Array, Columns
from workbench.ktt.geometry import turns
from workbench.ktt.primitives import PROFILES, Profile
from workbench.ktt.result import Decomposition
from workbench.ktt.table.columns import KEYS, as_columns, by_profile, pick
from workbench.trajectories.dataset import labelled, units

TIMING = ("mu", "sigma", "mode", "median", "time_delay", "response_time", "asymmetry")
FEATURES = ("t0", "D", *TIMING, "interval", "peak_speed", "turn", "pressure", "in_air")
SPREADS = ("D", "mu", "sigma", "response_time", "interval", "peak_speed", "pressure")
SECONDS = ("t0", "mode", "median", "time_delay", "response_time", "interval", "seconds")
ERRORS = ("t0_se", "D_se", "mu_se", "sigma_se", "median_se")

# Gauss-Hermite nodes, as quantiles. SciPy's own moments take 0.1 s for each double-bounded bell.
_NODES, _WEIGHTS = special.roots_hermitenorm(20)
_SHARES, _WEIGHTS = special.ndtr(_NODES), _WEIGHTS / _WEIGHTS.sum()


def stroke_features(strokes: Decomposition) -> pd.DataFrame:
    """Describe each stroke, in columns that mean the same for every profile.

    Args:
        strokes: the result of `wb.decompose`.

    Returns:
        A row for each stroke: its trial's labels, its `mark`, its timing in seconds, its length,
        angles, peak speed and pressure, and standard errors. The manual defines each column.

    Example:
        >>> measurable = wb.stroke_features(wb.decompose(ink)).query("mark == ''")
    """
    table = _features(current(strokes))
    return _labelled(table, strokes, strokes.labels.loc[table.trial], keys=(*KEYS, "mark"))


def trial_features(strokes: Decomposition) -> pd.DataFrame:
    """Describe each trial by those of its strokes that have no `mark`.

    Args:
        strokes: the result of `wb.decompose`.

    Returns:
        A row for each trial: its labels and scores, the number of those `strokes` and of the
        `marked` ones, `strokes_per_second`, and the means and SDs of their `stroke_features`.

    Example:
        >>> wb.compare_groups(wb.trial_features(wb.decompose(ink)), by="kind")
    """
    strokes = current(strokes)
    kept, scores = _features(strokes).query("mark == ''").groupby("trial"), strokes.quality
    counts = kept.size().reindex(scores.index, fill_value=0)
    rate = counts / scores.get("seconds", np.nan)
    scores = scores.assign(strokes=counts, marked=scores.strokes - counts, strokes_per_second=rate)
    summaries = kept[list(FEATURES)].mean().join(kept[list(SPREADS)].std().add_suffix("_sd"))
    return _labelled(scores.drop(columns="status").join(summaries), strokes, strokes.labels)


def current(strokes: Decomposition) -> Decomposition:
    """The argument, checked; with marks, if it was stored before there were any."""
    instance(strokes, Decomposition, "the result of wb.decompose or wb.Decomposition.from_table")
    if strokes.source is None or ("mark" in strokes.table and strokes.table["mark"].notna().all()):
        return strokes
    own: dict[str, Any] = {"profile": strokes.profile, "curve": strokes.curve}
    return Decomposition.from_table(strokes.data, strokes.table, hover=strokes.hover, **own)


def _features(strokes: Decomposition) -> pd.DataFrame:
    rows = as_columns(strokes.table)
    values = np.empty((len(TIMING) + 1, len(strokes.table)))
    for profile, which in by_profile(rows, strokes.profile):
        values[:, which] = _timing(profile, pick(rows, which))
    table = strokes.table.rename(columns={"centre_se": "median_se"})
    table = table.assign(**dict(zip((*TIMING, "peak_speed"), values, strict=True)))
    table["interval"] = table.groupby(["trial", "run"])["mode"].diff()
    table["turn"], table["mark"] = np.abs(turns(table)), table.get("mark", "")
    table = table.reindex(columns=[*KEYS, "mark", *FEATURES, "theta_s", "theta_e", *ERRORS])
    table.loc[rows["profile"] != "lognormal", ["mu_se", "sigma_se"]] = np.nan  # of other mu's
    return table


def _timing(profile: Profile, rows: Columns) -> tuple[Array, ...]:
    """The columns of `TIMING`, and the peak speed."""
    t0, times = rows["t0"], profile.quantile(rows, _SHARES)
    mean = times @ _WEIGHTS
    variance = (times - mean[:, None]) ** 2 @ _WEIGHTS
    median, mode = profile.quantile(rows, 0.5), _mode(profile, rows, times)
    like = PROFILES["lognormal"].from_moments(t0, mean - t0, variance, mean)
    asymmetry = (median - mode) / (median - t0)
    peak = np.abs(rows["D"]) * profile.distribution.pdf(mode, *profile.law(rows))
    return like["mu"], like["sigma"], mode, median, mean, np.sqrt(variance), asymmetry, peak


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
    table: pd.DataFrame, strokes: Decomposition, labels: pd.DataFrame, keys: tuple[str, ...] = ()
) -> pd.DataFrame:
    """The keys, the labels and then the numbers, marked so that `wb.compare_groups` knows which."""
    table = labelled(labels.set_axis(table.index), {str(name): table[name] for name in table})
    front = [*keys, *table.attrs["labels"]]
    table = table[[*front, *table.columns.drop(front)]]
    table.attrs["labels"] = front
    length = "" if strokes.source is None else units(strokes.source)
    known = {"turn": "rad", "D": length, "peak_speed": length and f"{length}/s"}
    known |= dict.fromkeys(SECONDS, "s")
    table.attrs["units"] = {name: known.get(name.removesuffix("_sd"), "") for name in table}
    return table
