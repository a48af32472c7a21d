"""Means over participants: of the path in normalised time, and of a measure across a label."""

import math
from itertools import cycle, pairwise
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, find_name
from workbench._support.arrays import Floats
from workbench._support.wording import count, number
from workbench.plot import stimulus, style
from workbench.plot.stimulus import Line, Scene
from workbench.plot.thinning import some
from workbench.stats import flattened, group_means, label_column, t_test, value_columns
from workbench.trajectories.dataset import AXES, label, texts, trial_labels, units
from workbench.trajectories.runs import recorded_runs

MOMENTS = np.arange(101) / 100  # of normalised time
MOST_NUMBERS = 12  # that each get a tick; more are left to the plotting library
TICK_LENGTH = 19  # characters
MOST_SLANTED = style.FULL // 14  # ticks, each a line of text wide
MIXED = "The features differ between these trials: mirror or align them first."


def mean_paths(
    ds: xr.Dataset, by: str | None = None, *, panel_size: style.Size = None
) -> style.Figure:
    """The mean path of each level of the label `by`, and each axis over normalised time.

    Each trial is read at 101 moments from its first position to its last, straight across gaps.
    Means and 95% bands are of participants' means, or of trials where there is one participant.

    >>> figure = wb.plot.mean_paths(wb.select(study, stimulus="s03"), by="group")
    """
    names = AXES[: ds.space.size]
    values = label(ds, by) if by else [""] * ds.trial.size
    levels, note = style.levels_shown(style.split(values), f"levels of {by}")
    found, unit = _means(_normalised(ds), trial_labels(ds), level=texts(values))
    moments = pd.MultiIndex.from_product([names, MOMENTS], names=["axis", "time"])
    means = {level: found.xs(level, level="level").set_axis(moments) for level in levels}
    lines = []
    for index, (level, dash) in enumerate(zip(levels, cycle(style.DASHES))):
        path = means[level].estimate.to_numpy().reshape(-1, MOMENTS.size)
        look = {"color": style.colour(index), "line_dash": dash, "line_width": 2}
        lines.append(Line(np.vstack([MOMENTS, path]).T, style.short(level), look))
    scene = Scene(ds, lines, np.array([line.points[0] for line in lines]))

    figures = []
    if len(names) > 1:
        words = f"The mean path{f' by {by}' if by else ''}{stimulus.in_words(scene.features)}."
        figures.append(scene.panel(stimulus.FROM_ABOVE, words, None))
    table = pd.concat(means, names=["level"])
    for axis in style.space_axes(units(ds), names):
        axes = ["normalised time", axis]
        layers = []
        words = f"The mean {axis.name} over normalised time, with 95% bands over {unit}."
        for level, line in zip(levels, lines, strict=True):
            along = table.loc[level].loc[axis.name]
            layers.append(style.band(MOMENTS, along, axes, line.look["color"]))
            curve = hv.Curve((MOMENTS, along.estimate), *axes, label=line.label)
            layers.append(curve.opts(**line.look))
            size = np.ptp(along.estimate.fillna(0))
            start, half, end = (style.coordinate(along.estimate[at], size) for at in (0, 0.5, 1))
            words += f" It goes from {start} through {half} to {end}{level and f' for {level}'}."
        down = axis.name == "y" and bool(ds.attrs.get("y_down"))
        numbers = table if axis.name == "x" else None
        figures.append(style.finish(layers, words, numbers, height=200, invert_yaxis=down))
    if len(stimulus.features_of(ds, shared=False)) > len(scene.features):
        note += f" {MIXED}"
    return style.grid(figures, panel_size, note)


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
    trials = flattened(table)
    value = find_name(value, trials)
    values = value_columns(trials, value, []).to_numpy()
    x = trials[label_column(trials, over)]
    used = np.isfinite(values.ravel()) & (texts(x) != "")
    if not used.any():
        raise Refusal(f'No trial has both "{value}" and "{over}".')
    trials = trials[used]
    x = x[used]
    keys = trials[label_column(trials, by)] if by else [""] * x.size
    levels, note = style.levels_shown(style.split(keys), f"levels of {by}")
    if left_out := used.size - x.size:
        note += f" Left out for want of a value: {count(left_out, 'trial')}."
    found, unit = _means(values[used], trials, level=texts(keys), step=texts(x))

    steps = list(style.split(x))
    is_numeric = pd.api.types.is_any_real_numeric_dtype(x)
    places = pd.Series(steps if is_numeric else range(len(steps)), steps, dtype=float)
    gap = places.diff().min() if places.size > 1 else 1.0
    offsets = np.linspace(-gap, gap, 2 * len(levels) + 1)[1::2] / 8  # so that no bar hides another
    means = {level: found.loc[0, level].reindex(steps).dropna(how="all") for level in levels}
    layers = []
    words = f"The mean {value} against {over}, with 95% intervals over {unit}."
    for index, (level, rows) in enumerate(means.items()):
        at = places[rows.index] + offsets[index]
        layers += style.error_bars(at, rows, level, style.colour(index), index)
        ends = (f"{number(rows.estimate[step], 3)} at {step}" for step in some(rows.index, 2))
        words += f" It is {' and '.join(ends)}{level and f' for {level}'}."
    measured = table.attrs.get("units", {}).get(value)
    figure = style.finish(
        layers,
        words,
        pd.concat(means, names=[by, over]).droplevel([] if by else [0]),
        xlabel=over,
        xlim=style.span(places - gap / 4, places + gap / 4),
        ylabel=f"{value} ({measured})" if measured else value,
        **_ticks(places, is_numeric),
    )
    return style.grid([figure], panel_size, note)


def _ticks(places: pd.Series, is_numeric: bool) -> dict[str, Any]:
    """The options that name the places on the x axis. Words that would touch are slanted."""
    if is_numeric and places.size > MOST_NUMBERS:
        return {}
    names = [style.short(step, TICK_LENGTH) for step in places.index]
    room = int(style.FULL / style.LETTER / (max(map(len, names)) + 2))
    ticks = list(zip(places, names, strict=True))
    if is_numeric or len(names) <= room:
        return {"xticks": ticks[:: math.ceil(len(names) / room)]}
    return {"xticks": ticks[:: math.ceil(len(names) / MOST_SLANTED)], "xrotation": 60}


def _means(values: Floats, trials: pd.DataFrame, **keys: Any) -> tuple[pd.DataFrame, str]:
    """Means with t intervals, by the column's number and by `keys`, and what they are means of."""
    table = pd.DataFrame(values).assign(**keys, participant=np.array(trials.get("participant", "")))
    if table.groupby([*keys]).participant.nunique().max() == 1:
        del table["participant"]  # each mean is one person's, so the trials are its units
    found = group_means(table, [*keys]).sort_index()
    mean, se, n = (column for _, column in found.items())
    test = t_test(mean, se, n - 1)
    columns = {"estimate": mean, "ci_low": test.ci_low, "ci_high": test.ci_high, n.name: n}
    return pd.DataFrame(columns), n.name


def _normalised(ds: xr.Dataset) -> Floats:
    """A row for each trial: x at each moment, then y, and so on. NaN if it has no duration."""
    runs = recorded_runs(ds)
    paths = np.full((ds.trial.size, ds.space.size, MOMENTS.size), np.nan)
    for path, (start, stop) in zip(paths, pairwise(runs.trial_offsets(ds.trial.size)), strict=True):
        time = runs.time[start:stop]
        if time.size > 1:
            moments = time.min() + MOMENTS * np.ptp(time)
            path[:] = [np.interp(moments, time, axis) for axis in runs.position[start:stop].T]
    return paths.reshape(ds.trial.size, -1)
