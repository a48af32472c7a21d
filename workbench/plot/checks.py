"""What a Langevin fit predicts: its simulated trials against real ones, and search times.

A *twin* is a trial that is simulated from a real one's start, on its stimulus and for its duration.
The *sides* of a comparison are the real trials and each set of simulated ones, by name.

A `TwinComparison` has each trial's measures in the tables `real` and `made` (the simulated trials),
and in `table` a row for each measure, with the `overlap` of the two distributions. A panel keeps
its table of numbers in `cdims[TABLE]`, and its text alternative in `cdims[WORDS]`.
"""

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
from workbench.plot.layers import line
from workbench.plot.layout import TABLE, WORDS, Size, finish, grid
from workbench.plot.occupancies import occupancy_panels
from workbench.plot.thinning import some
from workbench.trajectories.approach import default_radius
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
    panel_size: Size = None,
) -> hv.Layout:
    """Real trials against simulated ones: occupancy, speed, straightness, dwell and arrival.

    ``simulated(fit, study)`` simulates a twin of each trial from `seed`, as `compare_simulated`
    does. ``simulated(study, paths)`` takes paths of your own, or several datasets by name. Within
    `radius` of a feature counts as near it.

    >>> figure = wb.plot.simulated(fit, study)
    """
    if isinstance(source, LangevinFit):
        radius = radius or default_radius(other)  # type: ignore[arg-type]
        # From here on, `source` is the real trials and `other` the simulated ones, in either form.
        source, other = twins(source, other, seed)  # type: ignore[arg-type]
    radius = radius or default_radius(source)
    made = {"simulated": other} if isinstance(other, xr.Dataset) else other
    sides = {"real": source, **made}
    compared = {name: TwinComparison(source, ds, radius) for name, ds in made.items()}
    first, *more = compared.values()
    numbers = first.table
    if more:
        numbers = pd.concat({name: each.table for name, each in compared.items()}, names=["model"])
    # Each side's measures, with a row for each trial.
    tables = {"real": first.real, **{name: each.made for name, each in compared.items()}}

    panels = [
        _distributions(tables, "speed", f"mean {style.speed_axis(source).pprint_label}", numbers),
        _distributions(tables, "straightness", "straightness (0 to 1)"),
    ]
    # For each measure, whether every side has a value of it. "dwell_target" is time near a target.
    on_all_sides = pd.DataFrame([table.count() for table in tables.values()]).all()
    kinds = [kind for kind in ordered_kinds(feature_table(source)) if on_all_sides[f"dwell_{kind}"]]
    for kind in kinds[:MAX_KINDS]:
        near = f"time near the {style.short(kind, 16)} (s)"
        arrival = _arrival_curves(arrival_times(sides, kind, radius), kind, None, height=170)
        panels += [_distributions(tables, f"dwell_{kind}", near), arrival]
    for name, panel in zip(sides, occupancy_panels(sides), strict=True):
        del panel.cdims[TABLE]  # the figure's numbers are those of the check
        if name in made:
            overlap = compared[name].table.overlap.occupancy
            panel.cdims[WORDS] += f" It overlaps the real by {overlap:.0%}."
        panels.append(panel)
    return grid(panels, panel_size, style.partly(MAX_KINDS, len(kinds), "kinds of feature"))


def search_times(
    paths: xr.Dataset | Mapping[str, xr.Dataset] | ArrivalTimes,
    kind: str | None = None,
    radius: float | None = None,
    *,
    by: str | None = None,
    panel_size: Size = None,
) -> hv.Overlay:
    """The share of `paths` that have arrived by each time, for each named layout or level of `by`.

    It takes the result of `arrival_times`, or its arguments `paths`, `kind`, `radius` and `by`.
    A path that never arrives counts as still searching until its end (Kaplan and Meier).

    >>> figure = wb.plot.search_times(study, "target", 0.5, by="group")
    """
    times = paths if isinstance(paths, ArrivalTimes) else arrival_times(paths, kind, radius, by)
    shown, note = style.sample(times.curves, "curves")
    times = replace(times, trials=times.trials[times.trials.search.isin(shown)])
    return grid([_arrival_curves(times, kind, times.table)], panel_size, note)


def _steps(curves: Mapping[str, tuple[Floats, Floats]]) -> list[hv.Curve]:
    """A staircase for each named curve of values and shares. A share holds until the next value."""
    layers = [
        line(
            np.array(some(np.transpose(points), MAX_STEPS)),
            label=style.short(name),
            interpolation="steps-post",
            **style.level_look(index),
        )
        for index, (name, points) in enumerate(curves.items())
    ]
    return layers or [line([])]


def _distributions(
    tables: Mapping[str, pd.DataFrame], measure: str, xlabel: str, numbers: Any = None
) -> hv.Overlay:
    """For each side, the share of trials at or under each value: its empirical distribution."""
    curves = {}
    medians = []
    for name, table in tables.items():
        if (values := np.sort(table[measure].dropna())).size:
            # The least value is there twice, so that the staircase starts from a share of 0.
            curves[name] = np.append(values[0], values), np.linspace(0, 1, values.size + 1)
            medians.append(f"{np.median(values):.3g} ({name})")
    return finish(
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
    """The share of each search's paths that have arrived by each time, with the findings."""
    words = " ".join(times.findings)
    xlabel = "search time (s)"
    if kind:
        words = f"Reaching the {kind}. {words}"
        xlabel = f"time to reach the {style.short(kind, 16)} (s)"
    return finish(
        _steps(times.curves),
        words,
        table,
        xlabel=xlabel,
        ylabel="estimated share arrived",
        xlim=(0, times.trials.time.max() or 1),
        ylim=SHARES,
        **options,
    )
