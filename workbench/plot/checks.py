"""What a Langevin fit predicts: its simulated trials against real ones, and search times."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats
from workbench.langevin.checks import TwinComparison, measure_in_words, twins
from workbench.langevin.fit import LangevinFit
from workbench.langevin.simulate import ArrivalTimes, arrival_times
from workbench.langevin.terms import ordered_kinds
from workbench.plot import style
from workbench.plot.occupancies import occupancy_panels
from workbench.plot.thinning import some
from workbench.trajectories.approach import default_radius
from workbench.trajectories.dataset import units
from workbench.trajectories.features import feature_table

MAX_KINDS = 2
MAX_STEPS = 500  # of a drawn curve
SHARES = (-0.02, 1.02)  # an axis with room for lines at 0 and 1


def simulated(
    source: LangevinFit | xr.Dataset,
    other: xr.Dataset | Mapping[str, xr.Dataset],
    /,
    radius: float | None = None,
    seed: int | None = 0,
    *,
    panel_size: style.Size = None,
) -> hv.Layout:
    """Real trials against simulated ones: occupancy, speed, straightness, dwell and arrival.

    ``simulated(fit, study)`` simulates a twin of each trial from `seed`, as `compare_simulated`
    does. ``simulated(study, paths)`` takes paths of your own, or several datasets by name. Within
    `radius` of a feature counts as near it.

    >>> figure = wb.plot.simulated(fit, study)
    """
    radius = radius or default_radius(other if isinstance(source, LangevinFit) else source)  # type: ignore[arg-type]
    if isinstance(source, LangevinFit):
        source, other = twins(source, other, seed)  # type: ignore[arg-type]
    made = {"simulated": other} if isinstance(other, xr.Dataset) else other
    sides = {"real": source, **made}
    compared = {name: TwinComparison(source, ds, radius) for name, ds in made.items()}
    first, *more = compared.values()
    numbers = first.table
    if more:
        numbers = pd.concat({name: each.table for name, each in compared.items()}, names=["model"])
    tables = {"real": first.real} | {name: each.made for name, each in compared.items()}

    unit = style.length_unit(units(source))
    figures = [
        _distributions(tables, "speed", f"mean speed ({unit}/s)", numbers),
        _distributions(tables, "straightness", "straightness (0 to 1)"),
    ]
    everywhere = pd.DataFrame([table.count() for table in tables.values()]).all()
    kinds = [kind for kind in ordered_kinds(feature_table(source)) if everywhere[f"dwell_{kind}"]]
    for kind in kinds[:MAX_KINDS]:
        near = f"time near the {style.short(kind, 16)} (s)"
        arrival = _arrival_curves(arrival_times(sides, kind, radius), kind, None, height=170)
        figures += [_distributions(tables, f"dwell_{kind}", near), arrival]
    for name, panel in zip(sides, occupancy_panels(sides), strict=True):
        panel.cdims[style.TABLE] = None  # the figure's numbers are those of the check
        if name in made:
            overlap = compared[name].table.overlap.occupancy
            panel.cdims[style.WORDS] += f" It overlaps the real by {overlap:.0%}."
        figures.append(panel)
    return style.grid(figures, panel_size, style.partly(MAX_KINDS, len(kinds), "kinds of feature"))


def search_times(
    paths: xr.Dataset | Mapping[str, xr.Dataset] | ArrivalTimes,
    kind: str | None = None,
    radius: float | None = None,
    *,
    by: str | None = None,
    panel_size: style.Size = None,
) -> hv.Overlay:
    """The share of `paths` that have arrived by each time, for each named layout or level of `by`.

    It takes the result of `arrival_times`, or its arguments `paths`, `kind`, `radius` and `by`.
    A path that never arrives counts as still searching until its end (Kaplan and Meier).

    >>> figure = wb.plot.search_times(study, "target", 0.5, by="group")
    """
    times = paths if isinstance(paths, ArrivalTimes) else arrival_times(paths, kind, radius, by)
    shown, note = style.levels_shown(times.curves, "curves")
    times = replace(times, trials=times.trials[times.trials.search.isin(shown)])
    return style.grid([_arrival_curves(times, kind, times.table)], panel_size, note)


def _steps(curves: Mapping[str, tuple[Floats, Floats]]) -> list[hv.Curve]:
    """A staircase for each named curve of shares."""
    layers = []
    for index, (name, points) in enumerate(curves.items()):
        corners = np.transpose(some(np.transpose(points), MAX_STEPS)).repeat(2, axis=1)
        curve = hv.Curve((corners[0, 1:], corners[1, :-1]), label=style.short(name))
        dash = style.DASHES[index % len(style.DASHES)]
        layers.append(curve.opts(color=style.colour(index), line_dash=dash, line_width=2))
    return layers or [hv.Curve([])]


def _distributions(
    tables: Mapping[str, pd.DataFrame], measure: str, xlabel: str, numbers: Any = None
) -> hv.Overlay:
    """For each side, the share of trials at or under each value."""
    curves = {}
    medians = []
    for name, table in tables.items():
        if len(values := np.sort(table[measure].dropna())):
            curves[name] = np.append(values[0], values), np.linspace(0, 1, len(values) + 1)
            medians.append(f"{np.median(values):.3g} ({name})")
    return style.finish(
        _steps(curves),
        f"The median {measure_in_words(measure)} is {', '.join(medians) or 'unknown'}.",
        numbers,
        height=170,
        xlabel=xlabel,
        ylabel="share of trials under",
        xlim=style.span(*(table[measure] for table in tables.values())),
        ylim=SHARES,
    )


def _arrival_curves(
    times: ArrivalTimes, kind: str | None, table: pd.DataFrame | None, **options: Any
) -> hv.Overlay:
    words = " ".join(times.findings)
    xlabel = "search time (s)"
    if kind:
        words = f"Reaching the {kind}. {words}"
        xlabel = f"time to reach the {style.short(kind, 16)} (s)"
    return style.finish(
        _steps(times.curves),
        words,
        table,
        xlabel=xlabel,
        ylabel="estimated share arrived",
        xlim=(0, times.trials.time.max() or 1),
        ylim=SHARES,
        **options,
    )
