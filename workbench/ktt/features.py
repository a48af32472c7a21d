"""Numbers to compare people by: for each stroke, and for each trial.

The features mean the same for every profile, since they are taken from each stroke's bell of speed
and not from its parameters. The manual's page on strokes defines each column.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize.elementwise import find_minimum

from workbench._support.arguments import instance
from workbench.ktt._types import Array, Columns, Law
from workbench.ktt.geometry import angles
from workbench.ktt.marks import with_marks
from workbench.ktt.primitives import PROFILES, Profile
from workbench.ktt.primitives.profiles import QUADRATURE_SHARES
from workbench.ktt.quality import quality_of
from workbench.ktt.recording.sampling import even_trials
from workbench.ktt.result import Decomposition
from workbench.ktt.table.columns import KEYS, as_columns, by_profile
from workbench.trajectories.dataset import labelled, units
from workbench.trajectories.harmonising import mixed_rates

TIMING = ("mu", "sigma", "mode", "median", "time_delay", "response_time", "asymmetry")
"""Of a stroke's bell. `time_delay` and `response_time` are the theory's names for mean and SD."""
# `trial_features` gives each trial's mean of the FEATURES, and its SD of the SPREADS.
FEATURES = ["t0", "D", *TIMING, "interval", "peak_speed", "turn", "pressure", "in_air"]
SPREADS = ["D", "mu", "sigma", "response_time", "interval", "peak_speed", "pressure"]
ERRORS = ("t0_se", "D_se", "mu_se", "sigma_se", "median_se")
ON_THE_CLOCK = ("t0", "mode", "median", "time_delay")
"""Times since the trial's start. Their mean over its strokes is about half of its duration."""
SECONDS = (*ON_THE_CLOCK, "response_time", "interval", "seconds")  # the columns in that unit
# What the sentences of `wb.compare_groups` call the columns.
WORDS = {
    "strokes": "the number of strokes",
    "strokes_per_second": "the number of strokes a second",
    "D": "the strokes' length (D)",
    "mu": "the strokes' log time delay (mu)",
    "sigma": "the strokes' log response time (sigma)",
    "response_time": "the strokes' response time",
    "interval": "the interval between strokes",
    "peak_speed": "the strokes' peak speed",
}


def stroke_features(strokes: Decomposition) -> pd.DataFrame:
    """Describe each stroke, in columns that mean the same for every profile.

    Args:
        strokes: the result of `wb.decompose`.

    Returns:
        A row for each stroke: its trial's labels, its `mark`, its timing in seconds, its length,
        angles, peak speed and pressure, and standard errors. The manual defines each column.

    Example:
        >>> well_known = wb.stroke_features(wb.decompose(ink)).query("mark == ''")
    """
    table = _features(_with_marks(strokes))
    return _labelled(table, strokes, strokes.labels.loc[table.trial], keys=(*KEYS, "mark"))


def trial_features(strokes: Decomposition) -> pd.DataFrame:
    """Describe each trial by all of its strokes. Trials of different rates get a warning.

    Args:
        strokes: the result of `wb.decompose`.

    Returns:
        A row for each trial: its labels and scores, the number of its `strokes` and how many of
        those are `marked`, `strokes_per_second`, and the means and SDs of its `stroke_features`.

    Example:
        >>> wb.compare_groups(wb.trial_features(wb.decompose(ink)), by="kind")
    """
    strokes = _with_marks(strokes)
    table = strokes.quality.drop(columns="status")
    for caution in mixed_rates(table):
        warnings.warn(caution, stacklevel=2)
    features = _features(strokes)
    by_trial = features.groupby("trial")
    marked = features.trial[features["mark"] != ""].value_counts()
    table = table.assign(
        marked=marked.reindex(table.index, fill_value=0),
        strokes_per_second=table.strokes / table.get("seconds", np.nan),
    )
    summaries = by_trial[FEATURES].mean().join(by_trial[SPREADS].std().add_suffix("_sd"))
    return _labelled(table.join(summaries), strokes, strokes.labels)


def checked(strokes: Decomposition) -> Decomposition:
    """The argument, if it is a decomposition."""
    instance(strokes, Decomposition, "the result of wb.decompose or wb.Decomposition.from_table")
    return strokes


def _with_marks(strokes: Decomposition) -> Decomposition:
    """The decomposition, with its marks and scores computed again if any stroke lacks a mark.

    A *mark* is "" or a warning that a stroke is poorly known. Files from earlier versions have no
    marks, pressures or `seconds`. They can be added only if the recordings, `source`, are there.
    """
    marks = checked(strokes).table.reindex(columns=["mark"])["mark"]
    if strokes.source is None or marks.notna().all():
        return strokes
    trials = even_trials(strokes.data, strokes.hover)
    return replace(
        strokes,
        table=with_marks(trials, strokes.table.assign(mark=marks), strokes.profile),
        quality=quality_of(trials, strokes.table, strokes.profile, strokes.curve),
    )


def _features(strokes: Decomposition) -> pd.DataFrame:
    """A row of features and standard errors for each stroke, without labels."""
    rows = as_columns(strokes.table)
    names = [*TIMING, "peak_speed"]
    values = np.empty((len(strokes.table), len(names)))
    for profile, which, bells in by_profile(rows, strokes.profile):
        values[which] = pd.DataFrame(_bell_features(profile, bells), columns=names)
    table = strokes.table.rename(columns={"centre_se": "median_se"})
    table[names] = values
    turn, _ = angles(rows)
    table = table.assign(
        interval=table.groupby(["trial", "run"])["mode"].diff(),
        turn=np.abs(turn),
        mark=table.get("mark", ""),
    )
    table = table.reindex(columns=[*KEYS, "mark", *FEATURES, "theta_s", "theta_e", *ERRORS])
    # Another profile's errors are those of its own mu and sigma, which are not these features.
    table.loc[rows["profile"] != "lognormal", ["mu_se", "sigma_se"]] = np.nan
    return table


def _bell_features(profile: Profile, rows: Columns) -> Columns:
    """The columns of `TIMING` and the peak speed, for strokes of one profile."""
    t0 = rows["t0"]
    law = profile.law(rows)  # SciPy's arguments for the bells: shapes, loc and scale
    mean, variance = profile.moments(law)
    median = profile.distribution.median(*law)
    mode = _mode(profile, law)
    # mu and sigma are those of the lognormal with the same onset, mean and variance. A lognormal
    # has no end, and ignores that argument.
    return PROFILES["lognormal"].from_moments(t0, mean - t0, variance, end=mean) | {
        "mode": mode,
        "median": median,
        "time_delay": mean,
        "response_time": np.sqrt(variance),
        "asymmetry": (median - mode) / (median - t0),
        "peak_speed": np.abs(rows["D"]) * profile.distribution.pdf(mode, *law),
    }


def _mode(profile: Profile, law: Law) -> Array:
    """The time of each bell's top.

    The density is evaluated at a fixed set of quantiles. The one where it is highest and its two
    neighbours bracket a search for the top. If that fails, as for a bell that is highest at its
    start, the quantile itself is taken.
    """

    def depth(time: Array, *law: Array) -> Array:
        """The negated density, since SciPy searches for a minimum."""
        return -profile.distribution.pdf(time, *law)

    times = profile.distribution.ppf(QUADRATURE_SHARES, *law)  # (quantile, stroke)
    with np.errstate(all="ignore"):
        around = depth(times, *law).argmin(axis=0) + np.array([[-1], [0], [1]])
        bracket = np.take_along_axis(times, around.clip(0, len(times) - 1), axis=0)
        found = find_minimum(depth, bracket, args=law)
    return np.where(found.success, found.x, bracket[1])


def _labelled(
    table: pd.DataFrame, strokes: Decomposition, labels: pd.DataFrame, keys: tuple[str, ...] = ()
) -> pd.DataFrame:
    """The table with its trials' labels, in the order: `keys`, labels, numbers.

    `labels` has a row for each row of the table. The result's `attrs` tell `wb.compare_groups`
    which columns are labels, which to test only if they are asked for by name ("untested"), and the
    words and units with which to report them.
    """
    table = labelled(labels.set_axis(table.index), dict(table))
    front = [*keys, *table.attrs["labels"]]
    table = table[[*front, *table.columns.drop(front)]]
    length = "" if strokes.source is None else units(strokes.source)
    known = {"turn": "rad", "rate": "Hz", "D": length, "peak_speed": length and f"{length}/s"}
    known |= dict.fromkeys(SECONDS, "s")
    table.attrs = {
        "labels": front,
        "words": WORDS,
        "untested": [*ON_THE_CLOCK, "rate"],
        "units": {name: known.get(name.removesuffix("_sd"), "") for name in table},
    }
    return table
