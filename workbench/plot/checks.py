"""What a Langevin fit predicts: its simulated trials against real ones, and search times."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats
from workbench.langevin.checks import compare_twins, measure_in_words, twins
from workbench.langevin.fit import LangevinFit
from workbench.langevin.simulate import ArrivalTimes, arrival_times
from workbench.langevin.terms import ordered_kinds
from workbench.plot import style
from workbench.plot.occupancies import occupancy_panels
from workbench.plot.thinning import spread
from workbench.trajectories.approach import default_radius
from workbench.trajectories.dataset import units
from workbench.trajectories.features import feature_table
from workbench.trajectories.measuring import measures

MAX_KINDS = 2
MAX_STEPS = 500  # of a drawn curve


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
    if isinstance(source, LangevinFit):
        radius = radius or default_radius(other)  # type: ignore[arg-type]
        source, other = twins(source, other, seed)  # type: ignore[arg-type]
    made = {"simulated": other} if isinstance(other, xr.Dataset) else dict(other)
    radius, sides = radius or default_radius(source), {"real": source} | made
    tables = {name: measures(ds, radius) for name, ds in sides.items()}
    met = [set(table.dropna(axis=1, how="all")) for table in tables.values()]
    kinds = ordered_kinds(feature_table(source))
    kinds = [kind for kind in kinds if f"dwell_{kind}" in set.intersection(*met)]
    compared = {name: compare_twins(source, ds, radius) for name, ds in made.items()}
    numbers = pd.concat(compared, names=["model"]) if len(made) > 1 else compared[next(iter(made))]
    unit = f"{style.length_unit(units(source))}/s"
    figures = [
        _distributions(tables, "speed", f"mean speed ({unit})", numbers),
        _distributions(tables, "straightness", "straightness (0 to 1)"),
    ]
    for kind in kinds[:MAX_KINDS]:
        near = f"time near the {style.short(kind, 16)} (s)"
        arrival = _arrival_curves(arrival_times(sides, kind, radius), kind, None, height=170)
        figures += [_distributions(tables, f"dwell_{kind}", near), arrival]
    for name, panel in zip(sides, occupancy_panels(sides), strict=True):
        panel.cdims[style.TABLE] = None  # the figure's numbers are those of the check
        if name in made:
            overlap = compared[name].overlap["occupancy"]
            panel.cdims[style.WORDS] += f" It overlaps the real by {overlap:.0%}."
        figures.append(panel)
    note = style.partly(min(len(kinds), MAX_KINDS), len(kinds), "kinds of feature")
    return style.grid(figures, panel_size, note)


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
    times = replace(times, trials=times.trials[times.trials.search.isin(shown)]) if note else times
    return style.grid([_arrival_curves(times, kind, times.table)], panel_size, note)


def _steps(curves: Mapping[str, tuple[Floats, Floats]]) -> list[hv.Curve]:
    layers = []
    for index, (name, (x, share)) in enumerate(curves.items()):
        kept = spread(len(x), MAX_STEPS)
        points = np.column_stack([np.repeat(x[kept], 2)[1:], np.repeat(share[kept], 2)[:-1]])
        look = {"color": style.colour(index), "line_dash": style.DASHES[index % 4]}
        layers.append(hv.Curve(points, label=style.short(name)).opts(**look, line_width=2))
    return layers or [hv.Curve([])]


def _distributions(
    tables: Mapping[str, pd.DataFrame], measure: str, xlabel: str, numbers: Any = None
) -> hv.Overlay:
    """For each side, the share of trials at or under each value."""
    values = {name: np.sort(table[measure].dropna()) for name, table in tables.items()}
    values = {name: own for name, own in values.items() if len(own)}
    curves = {k: (np.append(v[0], v), np.linspace(0, 1, len(v) + 1)) for k, v in values.items()}
    medians = ", ".join(f"{np.median(own):.3g} ({name})" for name, own in values.items())
    words = f"The median {measure_in_words(measure)} is {medians or 'unknown'}."
    look = {"xlabel": xlabel, "ylabel": "share of trials under", "ylim": (-0.02, 1.02)}
    look["xlim"] = style.span([], *values.values())  # a curve may rise all at once, at one end
    return style.finish(_steps(curves), words, numbers, height=170, **look)


def _arrival_curves(
    times: ArrivalTimes, kind: str | None, table: pd.DataFrame | None, **options: Any
) -> hv.Overlay:
    return style.finish(
        _steps(times.curves),
        f"Reaching the {kind}. " * bool(kind) + " ".join(times.findings),
        table,
        xlabel=f"time to reach the {style.short(kind, 16)} (s)" if kind else "search time (s)",
        ylabel="estimated share arrived",
        xlim=(0, times.trials.time.max() or 1),
        ylim=(-0.02, 1.02),
        **options,
    )
