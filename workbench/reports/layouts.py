"""The simulation report's searches: on a fitted stimulus, and as the parameters change it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
import shapely.affinity
import xarray as xr

import workbench as wb
from workbench._support.arguments import positive
from workbench._support.wording import number
from workbench.io import read_table
from workbench.langevin.simulate import search_times as searching
from workbench.reports.langevin import optional
from workbench.reports.report import Report
from workbench.trajectories.dataset import AXES, text, texts, units
from workbench.trajectories.features import tidy_features
from workbench.trajectories.selection import take

MAX_LAYOUTS = 7
DRAWN = 3  # searches on each layout


@dataclass(frozen=True)
class Searches:
    """The simulated paths and the features of each layout, and how they were made in words."""

    paths: dict[str, xr.Dataset] = field(default_factory=dict)
    layouts: dict[str, pd.DataFrame] = field(default_factory=dict)
    caption: str = ""

    def times(self) -> pd.DataFrame:
        return searching.search_table({k: searching.arrivals(v) for k, v in self.paths.items()})

    def first_few(self) -> xr.Dataset:
        """A few paths of each layout in one dataset, with its name as the label ``layout:``."""
        frames, features = [], []
        for name, ds in self.paths.items():
            frame = wb.to_frame(take(ds, np.arange(min(DRAWN, ds.sizes["trial"]))))
            labels = {"trial": f"{name} " + frame.trial, "stimulus": name, "layout:": name}
            frames.append(frame.assign(**labels))
            features.append(self.layouts[name].assign(stimulus=name))
        return wb.from_frame(pd.concat(frames), features=pd.concat(features), units=units(ds))


def own_layouts(layout: Any, dims: int) -> dict[str, pd.DataFrame]:
    """The parameter `layout`, as a table of features for each stimulus that it names."""
    if layout is None:
        return {}
    if isinstance(layout, str | Path):
        layout = read_table(Path(layout).expanduser())
    elif not isinstance(layout, list) or not all(isinstance(row, dict) for row in layout):
        raise ValueError(
            "layout must be a file or a list of rows, such as [{kind: target, x: 1, y: 2}]."
        )
    table = tidy_features(layout, dims)
    names = [name for name in table.stimulus.unique() if name] or [""]
    if len(names) > MAX_LAYOUTS:
        raise ValueError(f"layout has {len(names)} stimuli; give {MAX_LAYOUTS} at most.")
    return {
        f"your {name or 'own'}": table[table.stimulus.isin([name, ""])].assign(stimulus="")
        for name in names
    }


def changed(model: wb.LangevinModel, mass: Any, noise: Any) -> dict[str, Any]:
    """The parameters `mass` and `noise` that were given, checked."""
    changes = {
        name: value for name, value in (("mass", mass), ("noise", noise)) if value is not None
    }
    if mass not in (None, 0):
        positive("mass", mass, "in seconds, or 0 for none")
    if isinstance(noise, str | dict):
        raise ValueError(f"noise must be a variance or a covariance matrix, not {noise!r}.")
    model.replace(**changes)
    return changes


def searches(
    report: Report, fit: wb.LangevinFit, layouts: dict[str, pd.DataFrame], changes: dict[str, Any]
) -> Searches:
    """The searches that the parameters ask for. With no change asked, the goal is moved."""
    given, model = report.parameters, fit.model
    goal = _goal(given["goal"], [model.features, *layouts.values()])
    if goal is None:
        report.left_out("Search times: there is no feature to search for. layout can place one.")
        return Searches()
    stimulus, options = _options(model, given["stimulus"], given["level"], goal)
    count = int(np.ceil(positive("paths", given["paths"], "searches on each layout")))
    seconds = searching.search_duration(fit) if given["duration"] is None else given["duration"]
    where = "".join(f", {name} {value}" for name, value in options.items() if name != "until")
    caption = (
        f"Simulated searches for the {goal} (to within {number(options['until'][1])}, for up to "
        f"{positive('duration', seconds, 'seconds'):g} s{where})."
    )
    own = searching.layout_of(model, stimulus)
    others = layouts or ({"changed": own} if changes else {})
    if changes:
        caption += f" All but the one as fitted have your {' and '.join(changes)}."
    if not others and goal in set(own.kind):
        others = {f"{goal} moved": _halfway_to_start(model, own, goal, stimulus)}
        caption += f" For comparison, the {goal} is moved halfway to where the trials start."
    tables, paths = {"as fitted": own} | others, {}
    for name, table in tables.items():
        with optional(report, f'The search "{name}"'):
            if goal not in set(table.kind):
                raise ValueError(f"Its layout has no {goal}.")
            each = model if name == "as fitted" else model.replace(**changes)
            features = None if table is own else table
            paths[name] = wb.simulate(
                each, count, seconds, given["seed"], features=features, **options
            )
    return Searches(paths, tables, caption)


def _goal(goal: Any, layouts: list[pd.DataFrame]) -> str | None:
    kinds = searching.ordered_kinds(pd.concat(layouts))
    if goal is not None and text(goal) not in kinds:
        raise ValueError(f'goal: no feature is a "{goal}". They are: {", ".join(kinds) or "none"}.')
    return next(iter(kinds), None) if goal is None else text(goal)


def _options(
    model: wb.LangevinModel, stimulus: Any, level: Any, goal: str
) -> tuple[str, dict[str, Any]]:
    if level is not None and model.by is None:
        raise ValueError(f'level is "{level}", but the fit compares no groups. Set by as well.')
    stimulus = searching.typical_stimulus(model, goal) if stimulus is None else text(stimulus)
    options = searching.search_options(model, stimulus, text(level) or None, goal)
    model.choices({name: value for name, value in options.items() if name != "until"})
    return stimulus, options


def _halfway_to_start(
    model: wb.LangevinModel, layout: pd.DataFrame, goal: str, stimulus: str
) -> pd.DataFrame:
    axes, layout, starts = list(AXES[: model.dims]), layout.copy(), model.starts
    assert starts is not None
    start = starts[starts.stimulus == stimulus] if stimulus in set(starts.stimulus) else starts
    goals = layout.kind == goal
    shift = (start[axes].median() - layout.loc[goals, axes].mean()) / 2
    layout.loc[goals, axes] += shift
    for row in layout.index[goals & (texts(layout.geometry) != "")]:
        shape = shapely.from_wkt(layout.geometry[row])
        layout.loc[row, "geometry"] = shapely.affinity.translate(shape, *shift).wkt
    return layout
