"""Recorded speed against time. A step's speed is drawn at the middle of the step.

`recorded_runs` gives the samples as unbroken *stretches*, end to end: stretch k is the rows
``offsets[k]:offsets[k + 1]``, and `source` is each sample's index in the dataset. Their `steps` and
`moves` are the time and the distance from the sample before, and NaN at the start of a stretch.
"""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Labels
from workbench._support.arrays import changes
from workbench._support.wording import count, number
from workbench.plot import style
from workbench.plot.layers import line
from workbench.plot.layout import Size, finish, grid
from workbench.plot.thinning import MAX_POINTS, series
from workbench.plot.trajectories import IN_AIR
from workbench.trajectories.pen import on_surface
from workbench.trajectories.runs import recorded_runs
from workbench.trajectories.selection import matching, take

MAX_TRIALS = 6  # a convention: more curves hide each other


def speed(
    ds: xr.Dataset, *, panel_size: Size = None, labels: Labels | None = None, **named: Any
) -> hv.Overlay:
    """Speed against time, for the trials that `labels` choose or an even sample of them.

    >>> figure = wb.plot.speed(study, participant="s2", stimulus="s03")
    """
    trials = np.flatnonzero(matching(ds, {**(labels or {}), **named}))
    shown, note = style.sample(trials, "trials", MAX_TRIALS)
    ds = take(ds, np.array(shown))
    axes = (style.TIME, speed_axis := style.speed_axis(ds))
    runs = recorded_runs(ds)
    on_the_surface = on_surface(ds)
    curves = []
    rows = []
    for index, name in enumerate(ds.trial.values):
        one = runs.only(runs.trial == index)
        steps = one.steps()
        speeds = pd.Series(one.moves() / steps, one.time - steps / 2).dropna()
        one = one.keeping(steps > 0)  # the samples that end a step, as in `speeds`
        down = on_the_surface[one.source]
        label = style.short(name) if ds.trial.size > 1 else ""
        ink = {"color": style.colour(index), "line_width": 1.5}
        # One line for the pen on the surface and one for the air. Each breaks at a lift or landing.
        for kept, title, look in ((down, label, ink), (~down, "in the air", IN_AIR)):
            if kept.any():
                offsets = one.split(changes(down)).keeping(kept).offsets
                part = speeds[kept]
                points = series(part.index.values, part.values, offsets, MAX_POINTS // len(shown))
                curves.append(line(points, axes, title, **look))
        peak_time = np.nan if speeds.empty else speeds.idxmax()
        rows.append([name, speeds.median(), speeds.max(), peak_time])

    unit = speed_axis.unit
    peak = f"peak speed ({unit})"
    table = pd.DataFrame(
        rows, columns=["trial", f"median speed ({unit})", peak, "time of peak (s)"]
    )
    words = f"Speed against time in {count(ds.trial.size, 'trial')}."
    if np.isfinite(fastest := table[peak].max()):
        words += f" The highest is {number(fastest)} {unit}."
    _, top = style.span(0, fastest)
    curves = curves or [line([], axes)]
    panel = finish(curves, words, table, height=220, xlim=(0, None), ylim=(0, top))
    return grid([panel], panel_size, note)
