"""Means over participants: of the path in normalised time, and of a measure across a label.

*Normalised time* runs from 0 at a trial's first position to 1 at its last. The *units* of a mean
are what it is taken over: participants or, where a mean has only one participant, trials.
A *label* describes whole trials, such as "group", and a *level* is one of its values. Without `by`,
all trials have the level "". `style.split` gives the indices of each level's trials, by the level.
"""

import math
from itertools import pairwise
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, find_name
from workbench._support.arrays import Floats
from workbench._support.wording import count, number
from workbench.plot import stimulus, style
from workbench.plot.layers import band, error_bars, line
from workbench.plot.layout import Figure, Size, finish, grid
from workbench.plot.stimulus import Line, PathScene
from workbench.plot.thinning import some
from workbench.stats import flattened, group_means, label_column, t_test, value_columns
from workbench.trajectories.dataset import texts, trial_labels, units
from workbench.trajectories.runs import recorded_runs

MOMENTS = np.arange(101) / 100  # of normalised time
MOST_NUMBERS = 12  # that each get a tick; more are left to the plotting library
TICK_LENGTH = 19  # characters
MOST_SLANTED = style.FULL // 14  # ticks, each a line of text wide
MIXED = "The features differ between these trials: mirror or align them first."


def mean_paths(ds: xr.Dataset, by: str | None = None, *, panel_size: Size = None) -> Figure:
    """The mean path of each level of the label `by`, and each axis over normalised time.

    Each trial is read at 101 moments from its first position to its last, straight across gaps.
    Means and 95% bands are of participants' means, or of trials where there is one participant.

    >>> figure = wb.plot.mean_paths(wb.select(study, stimulus="s03"), by="group")
    """
    names = ds.space.values.tolist()
    values = style.trial_levels(ds, by)
    levels, note = style.sample(style.split(values), f"levels of {by}")
    found, unit = _means(_normalised(ds), trial_labels(ds), level=texts(values))
    # Each level's table has a row for each axis and moment, in the order of `_normalised`.
    moments = pd.MultiIndex.from_product([names, MOMENTS], names=["axis", "time"])
    means = {level: found.xs(level, level="level").set_axis(moments) for level in levels}
    lines = []
    for index, (level, mean) in enumerate(means.items()):
        # A `Line` has the columns time, x, y and so on.
        columns = np.vstack([MOMENTS, mean.estimate.values.reshape(-1, MOMENTS.size)])
        lines.append(Line(columns.T, style.short(level), style.level_look(index)))
    scene = PathScene(ds, lines, starts=np.array([each.points[0] for each in lines]))

    panels = []
    if "y" in names:
        words = f"The mean path{f' by {by}' if by else ''}{stimulus.in_words(scene.features)}."
        panels.append(scene.panel(stimulus.FROM_ABOVE, words, None))
    table = pd.concat(means, names=["level"])
    for axis in style.space_axes(units(ds), names):
        axes = ["normalised time", axis]
        layers = []
        words = f"The mean {axis.name} over normalised time, with 95% bands over {unit}."
        for (level, mean), path in zip(means.items(), lines, strict=True):
            along = mean.loc[axis.name]
            layers += [
                band(MOMENTS, along, axes, path.look["color"]),
                line((MOMENTS, along.estimate), axes, path.label, **path.look),
            ]
            size = np.ptp(along.estimate.fillna(0))
            start, half, end = (style.coordinate(along.estimate[at], size) for at in (0, 0.5, 1))
            words += f" It goes from {start} through {half} to {end}{level and f' for {level}'}."
        upside_down = axis.name == "y" and stimulus.y_down(ds)
        panels.append(finish(layers, words, table, height=200, invert_yaxis=upside_down))
        table = None  # the first of these panels carries the numbers of all
    # The scene has only the features that all trials share. Has the first trial any others?
    if len(stimulus.features_of(ds, shared=False)) > len(scene.features):
        note += f" {MIXED}"
    return grid(panels, panel_size, note)


def trend(
    table: pd.DataFrame,
    value: str,
    over: str,
    by: str | None = None,
    *,
    panel_size: Size = None,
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
    over_column = label_column(trials, over)
    used = np.isfinite(values.ravel()) & (texts(trials[over_column]) != "")
    if not used.any():
        raise Refusal(f'No trial has both "{value}" and "{over}".')
    trials = trials[used]
    x = trials[over_column]
    keys = trials[label_column(trials, by)] if by else [""] * x.size
    levels, note = style.sample(style.split(keys), f"levels of {by}")
    if left_out := used.size - x.size:
        note += f" Left out for want of a value: {count(left_out, 'trial')}."
    found, unit = _means(values[used], trials, level=texts(keys), step=texts(x))

    # The steps are the values of `over`. Numbers stand at their own places, and words one apart.
    steps = list(style.split(x))
    is_numeric = pd.api.types.is_any_real_numeric_dtype(x)
    places = pd.Series(steps if is_numeric else range(len(steps)), steps, dtype=float)
    room = places.diff().min() / 4 if places.size > 1 else 0.25  # for a step's bars, side by side
    # `values` has a single column, whose number is 0.
    means = {level: found.loc[0, level].reindex(steps).dropna(how="all") for level in levels}
    layers = []
    words = f"The mean {value} against {over}, with 95% intervals over {unit}."
    for index, (level, rows) in enumerate(means.items()):
        at = places[rows.index] + style.dodge(index, len(levels), room)
        layers += error_bars(at, rows, level, style.colour(index), index)
        ends = (f"{number(rows.estimate[step], 3)} at {step}" for step in some(rows.index, 2))
        words += f" It is {' and '.join(ends)}{level and f' for {level}'}."
    panel = finish(
        layers,
        words,
        pd.concat(means, names=[by, over]).droplevel([] if by else [0]),
        xlabel=over,
        xlim=style.span(places - room, places + room),
        ylabel=style.measure_label(value, table),
        **_ticks(places, is_numeric),
    )
    return grid([panel], panel_size, note)


def _ticks(places: pd.Series, is_numeric: bool) -> dict[str, Any]:
    """The options that name the places on the x axis. Words that would touch are slanted."""
    if is_numeric and places.size > MOST_NUMBERS:
        return {}
    names = [style.short(step, TICK_LENGTH) for step in places.index]
    room = int(style.FULL / style.LETTER / (max(map(len, names)) + 2))
    slant = 0
    if places.size > room and not is_numeric:
        room = MOST_SLANTED
        slant = 60  # degrees
    ticks = list(zip(places, names, strict=True))
    return {"xticks": ticks[:: math.ceil(places.size / room)], "xrotation": slant}


def _means(values: Floats, trials: pd.DataFrame, **keys: Any) -> tuple[pd.DataFrame, str]:
    """The means of (trial, column) `values` with t intervals, and the name of their units.

    `trials` has the trials' labels, and each of `keys` a level for each trial. The table is indexed
    by the column's number, and then by the keys.
    """
    table = pd.DataFrame(values).assign(**keys, participant=np.array(trials.get("participant", "")))
    if table.groupby(list(keys)).participant.nunique().max() == 1:
        del table["participant"]  # each mean is one person's, so the trials are its units
    found = group_means(table, list(keys)).sort_index()
    # The last column counts the units, and is named after them: "participants" or "trials".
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
