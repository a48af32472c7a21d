"""Means over participants: of the path in normalised time, and of a measure across a label."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from scipy import stats

from workbench._support.arguments import Refusal, find_name, instance
from workbench._support.arrays import Floats
from workbench._support.wording import count, number
from workbench.plot import stimulus, style
from workbench.plot.stimulus import Line, Scene
from workbench.plot.thinning import some
from workbench.stats import group_means, label_column, value_columns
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
    read, names = _normalised(ds), AXES[: ds.sizes["space"]]
    values = label(ds, by) if by else [""] * len(read)
    levels, note = style.levels_shown(style.split(values), f"levels of {by}")
    table, unit = _means(pd.DataFrame(read), trial_labels(ds), level=texts(values))
    moments = pd.MultiIndex.from_product([names, MOMENTS], names=["axis", "time"])
    means = {level: table.xs(level, level="level").set_axis(moments) for level in levels}
    table, lines, figures = pd.concat(means, names=["level"]), [], []
    for index, (level, own) in enumerate(means.items()):
        points = np.column_stack([MOMENTS, *(own.estimate[name] for name in names)])
        look = {"color": style.colour(index), "line_dash": style.DASHES[index % 4], "line_width": 2}
        lines.append(Line(points, style.short(level), look))
    scene = Scene(ds, lines, np.array([line.points[0] for line in lines]))
    if len(names) > 1:
        words = f"The mean path{f' by {by}' if by else ''}{stimulus.in_words(scene.features)}."
        figures.append(scene.panel(stimulus.FROM_ABOVE, words, None))
    for k, axis in enumerate(style.space_axes(units(ds), names), start=1):
        layers, axes = [], ["normalised time", axis]
        words = f"The mean {axis.name} over normalised time, with 95% bands over {unit}."
        for level, line in zip(levels, lines, strict=True):
            curve = hv.Curve(line.points[:, [0, k]], *axes, label=line.label).opts(**line.look)
            band = style.band(MOMENTS, means[level].loc[axis.name], axes, line.look["color"])
            layers += [band, curve]
            size = np.ptp(np.nan_to_num(line.points[:, k]))
            start, half, end = (style.coordinate(at, size) for at in line.points[[0, 50, -1], k])
            words += f" It goes from {start} through {half} to {end}{level and f' for {level}'}."
        look = {"height": 200, "invert_yaxis": axis.name == "y" and bool(ds.attrs.get("y_down"))}
        figures.append(style.finish(layers, words, table if k == 1 else None, **look))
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
    participants' means, or of trials where there is one participant. A trial that never arrives
    counts with its duration.

    >>> figure = wb.plot.trend(wb.measures(study), "duration", over="stimulus", by="group")
    """
    instance(table, pd.DataFrame, "a table of trials, such as wb.measures(study)")
    table, value = table.reset_index(drop=not any(table.index.names)), find_name(value, table)
    values, x = value_columns(table, value, []), table[label_column(table, over)]
    used = values[value].notna() & (texts(x) != "")
    if not used.any():
        raise Refusal(f'No trial has both "{value}" and "{over}".')
    keys = table[label_column(table, by)][used] if by else [""] * used.sum()
    levels, note = style.levels_shown(style.split(keys), f"levels of {by}")
    steps = list(style.split(x[used]))
    found, unit = _means(values[used], table[used], level=texts(keys), step=texts(x[used]))
    numeric = pd.api.types.is_any_real_numeric_dtype(x)
    places = pd.Series(list(map(float, steps)) if numeric else range(len(steps)), steps)
    gap, layers, means = places.diff().min() if len(places) > 1 else 1.0, [], {}
    words = f"The mean {value} against {over}, with 95% intervals over {unit}."
    for index, level in enumerate(levels):
        own = means[level] = found.loc[0, level].reindex(steps).dropna(how="all")
        at = places[own.index] + 0.25 * gap * ((index + 0.5) / len(levels) - 0.5)
        layers += style.error_bars(at, own, level, style.colour(index), index)
        ends = [f"{number(own.estimate[step], 3)} at {step}" for step in some(own.index, 2)]
        words += f" It is {' and '.join(ends)}{level and f' for {level}'}."
    look: dict[str, Any] = {"xlabel": over, "xlim": style.span(places - gap / 4, places + gap / 4)}
    measured = table.attrs.get("units", {}).get(value)
    look["ylabel"] = f"{value} ({measured})" if measured else value
    if not numeric or len(places) <= 12:
        room = int(style.FULL / style.LETTER) // (min(max(map(len, steps)), 19) + 2)
        if not numeric and len(places) > room:
            look["xrotation"], room = 60, style.FULL // 14
        ticks = places.iloc[:: -(-len(places) // room)].items()
        look["xticks"] = [(place, style.short(step, 19)) for step, place in ticks]
    numbers = pd.concat(means, names=[by, over]).droplevel([] if by else [0])
    note += f" Left out for want of a value: {count((~used).sum(), 'trial')}." * (not used.all())
    return style.grid([style.finish(layers, words, numbers, **look)], panel_size, note)


def _means(values: pd.DataFrame, trials: pd.DataFrame, **keys: Any) -> tuple[pd.DataFrame, str]:
    """Means with t intervals, by the column's number and by `keys`, and what they are means of."""
    people = {"participant": trials.participant.to_numpy()} if "participant" in trials else {}
    if people and trials.groupby([*keys.values()]).participant.nunique().max() == 1:
        people = {}
    found = group_means(pd.DataFrame(values.to_numpy()).assign(**people, **keys), list(keys))
    mean, se, n = (found[name] for name in found)
    margin = stats.t.ppf(0.975, n - 1) * se
    table = {"estimate": mean, "ci_low": mean - margin, "ci_high": mean + margin, n.name: n}
    return pd.DataFrame(table).sort_index(), n.name


def _normalised(ds: xr.Dataset) -> Floats:
    """A row for each trial: x at each moment, then y, and so on. NaN if it has no duration."""
    runs = recorded_runs(ds)
    bounds = runs.trial_offsets(ds.sizes["trial"])
    read = np.full((len(bounds) - 1, ds.sizes["space"] * len(MOMENTS)), np.nan)
    for trial in np.flatnonzero(np.diff(bounds) > 1):
        own = slice(bounds[trial], bounds[trial + 1])
        share = (runs.time[own] - runs.time[own][0]) / np.ptp(runs.time[own])
        read[trial] = np.ravel([np.interp(MOMENTS, share, axis) for axis in runs.position[own].T])
    return read
