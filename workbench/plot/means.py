"""Means over participants: of the path in normalised time, and of a measure across a label."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from workbench._support.arguments import Refusal, find_name, instance, one_of
from workbench._support.wording import count, number
from workbench.plot import stimulus, style
from workbench.plot.stimulus import Line, Scene
from workbench.plot.thinning import some
from workbench.plot.trajectories import split
from workbench.stats import label_column
from workbench.trajectories.dataset import AXES, label, texts, trial_labels, units
from workbench.trajectories.runs import recorded_runs

MOMENTS = np.arange(101) / 100  # of normalised time
MIXED = "The features differ between these trials: mirror or align them first."


def mean_paths(
    ds: xr.Dataset, by: str | None = None, *, panel_size: style.Size = None
) -> style.Figure:
    """The mean path of each level of the label `by`, and each axis over normalised time.

    Each trial is read at 101 moments from its first position to its last, straight across gaps.
    Means and 95% bands are of participants' means, or of trials where there is one participant.

    >>> figure = wb.plot.mean_paths(wb.select(study, stimulus="s03"), by="group")
    """
    read, (unit, owners) = _normalised(ds), _observations(trial_labels(ds))
    groups, names = split(label(ds, by) if by else [""] * len(read)), AXES[: ds.sizes["space"]]
    levels, note = style.levels_shown(groups, f"levels of {by}")
    means = {k: _summary(read.iloc[groups[k]].groupby(owners[groups[k]]).mean()) for k in levels}
    table, lines, figures = pd.concat(means, names=["level"]), [], []
    for index, (level, own) in enumerate(means.items()):
        points = np.column_stack([MOMENTS, *(own.estimate[name] for name in names)])
        look = {"color": style.colour(index), "line_dash": style.DASHES[index % 4], "line_width": 2}
        lines.append(Line(points, style.short(level), look))
    scene = Scene(ds, lines, np.array([line.points[0] for line in lines]))
    if len(names) > 1:
        words = (
            f"The mean path{f' for each {by}' if by else ''}{stimulus.in_words(scene.features)}."
        )
        figures.append(scene.panel(stimulus.FROM_ABOVE, words, None))
    for k, axis in enumerate(style.space_axes(units(ds), names), start=1):
        layers, axes = [], ["normalised time", axis]
        words = f"The mean {axis.name} over normalised time, with 95% bands over {unit}s."
        for level, line in zip(levels, lines, strict=True):
            curve = hv.Curve(line.points[:, [0, k]], *axes, label=line.label).opts(**line.look)
            layers += [
                style.band(MOMENTS, means[level].loc[axis.name], axes, line.look["color"]),
                curve,
            ]
            start, half, end = map(number, line.points[[0, 50, -1], k])
            words += f" It goes from {start} through {half} to {end}{level and f' for {level}'}."
        upright = axis.name == "y" and bool(ds.attrs.get("y_down"))
        figures.append(style.finish(layers, words, table if k == 1 else None, invert_yaxis=upright))
    met = stimulus.features_of(ds, shared=False)
    return style.grid(figures, panel_size, f"{note} {MIXED * (len(met) > len(scene.features))}")


def trend(
    table: pd.DataFrame,
    value: str,
    over: str,
    by: str | None = None,
    *,
    panel_size: style.Size = None,
) -> hv.Overlay:
    """The mean of the column `value` at each value of the label `over`, for each level of `by`.

    `table` has a row for each trial, as from `measures`. Means and their 95% intervals are of
    participants' means, or of trials where there is one participant.

    >>> figure = wb.plot.trend(wb.measures(study), "duration", over="stimulus", by="group")
    """
    instance(table, pd.DataFrame, "a table of trials, such as wb.measures(study)")
    table, value = table.reset_index(drop=not any(table.index.names)), find_name(value, table)
    one_of("value", value, list(table.select_dtypes(["number", "bool"])))
    x, values = table[label_column(table, over)], table[value].astype(float)
    used = np.isfinite(values) & (texts(x) != "")
    if not used.any():
        raise Refusal(f'No trial has both "{value}" and "{over}".')
    (unit, owners), steps = _observations(table), list(split(x[used]))
    groups = split(table[label_column(table, by)][used] if by else [""] * used.sum())
    levels, note = style.levels_shown(groups, f"levels of {by}")
    numeric = pd.api.types.is_any_real_numeric_dtype(x)
    places = pd.Series(list(map(float, steps)) if numeric else range(len(steps)), steps)
    trials = pd.DataFrame({"owner": owners, "step": texts(x), "value": values})[used]
    gap, layers, means = places.diff().min() if len(places) > 1 else 1.0, [], {}
    words = f"The mean {value} against {over}, with 95% intervals over {unit}s."
    for index, level in enumerate(levels):
        cells = trials.iloc[groups[level]].groupby(["owner", "step"]).value.mean()
        own = means[level] = _summary(cells.groupby("step")).reindex(steps).dropna(how="all")
        at = places[own.index] + 0.25 * gap * ((index + 0.5) / len(levels) - 0.5)
        layers += style.error_bars(at, own, level, style.colour(index), index)
        ends = [f"{number(own.estimate[step], 3)} at {step}" for step in some(own.index, 2)]
        words += f" It is {' and '.join(ends)}{level and f' for {level}'}."
    look = {"xlabel": over, "ylabel": value, "xlim": style.span(places - gap / 4, places + gap / 4)}
    if not numeric or len(places) <= 12:
        room = int(style.FULL / style.LETTER) // (min(max(map(len, steps)), 19) + 2)
        ticks = places.iloc[:: -(-len(places) // room)].items()
        look["xticks"] = [(place, style.short(step, 19)) for step, place in ticks]
    numbers = pd.concat(means, names=[by, over]).droplevel([] if by else [0])
    note += f" Left out for want of a value: {count((~used).sum(), 'trial')}." * (not used.all())
    return style.grid([style.finish(layers, words, numbers, **look)], panel_size, note)


def _observations(trials: pd.DataFrame) -> tuple[str, np.ndarray]:
    """What counts as one observation, and which of them each trial belongs to."""
    if "participant" in trials and trials.participant.nunique() > 1:
        return "participant", pd.factorize(trials.participant)[0]
    return "trial", np.arange(len(trials))


def _summary(values: Any) -> pd.DataFrame:
    """The means of a table's columns, or of groups, with their t intervals."""
    mean, n = values.mean(), values.count()
    margin = stats.t.ppf(0.975, n - 1) * values.sem()
    return pd.DataFrame(
        {"estimate": mean, "ci_low": mean - margin, "ci_high": mean + margin, "n": n}
    )


def _normalised(ds: xr.Dataset) -> pd.DataFrame:
    """A row for each trial, and a column for each axis and moment. NaN if it has no duration."""
    runs = recorded_runs(ds)
    bounds = runs.trial_offsets(ds.sizes["trial"])
    columns = pd.MultiIndex.from_product(
        [AXES[: ds.sizes["space"]], MOMENTS], names=["axis", "time"]
    )
    read = np.full((len(bounds) - 1, len(columns)), np.nan)
    for trial in np.flatnonzero(np.diff(bounds) > 1):
        own = slice(bounds[trial], bounds[trial + 1])
        share = (runs.time[own] - runs.time[own][0]) / np.ptp(runs.time[own])
        read[trial] = np.ravel([np.interp(MOMENTS, share, axis) for axis in runs.position[own].T])
    return pd.DataFrame(read, columns=columns)
