"""Recorded and simulated paths over their stimulus.

`paths` first sorts the trials into panels (`_Source`). Each panel then takes as many of its trials
as can be followed, and thins them (`_Drawn`). A *trace* is one trial's thinned path: rows of the
time and the position, with a row of NaN at each break. A *level* is one value of a label, such
as "s03" of "stimulus". A `PathScene` is a panel's lines over its features; a *plane* is one view of
it.

`spread(n, k)` gives at most k evenly spaced indices below n. `polyline` thins rows to a limit, and
`broken` joins arrays with a row of NaN between each two. `recorded_runs` gives the unbroken pieces
of the recording: their `offsets` say where each starts, and `source` is each row's sample in the
dataset. `validate` returns where each trial starts, and where the last one ends.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress, product
from typing import Any, NamedTuple, Self

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels
from workbench._support.arrays import Bools, Floats
from workbench._support.wording import count
from workbench.plot import stimulus, style
from workbench.plot.layout import Figure, Size, grid
from workbench.plot.stimulus import Line, PathScene
from workbench.plot.thinning import MAX_POINTS, broken, polyline, spread
from workbench.trajectories.dataset import AXES, label_names, texts, units, validate
from workbench.trajectories.features import trial_stimuli
from workbench.trajectories.pen import on_surface
from workbench.trajectories.runs import recorded_runs
from workbench.trajectories.selection import select, take

# Conventions, for a figure that can be taken in at a glance.
MAX_PANELS = 4
MAX_TRIALS = 8  # in one panel
MAX_INK = 20  # the length of a panel's paths, in its diagonals; more is a tangle
LEAST_POINTS = 12  # in a trace, however short its trial is beside the others
IN_AIR: dict[str, Any] = {"color": style.GREY, "line_dash": [2, 3], "line_width": 1}


def paths(
    ds: xr.Dataset | Mapping[str, xr.Dataset],
    simulated: xr.Dataset | None = None,
    *,
    by: str | None = None,
    colour: str | None = None,
    panel_size: Size = None,
    labels: Labels | None = None,
    **named: Any,
) -> Figure:
    """Paths over their stimulus (Morash and Brillinger, Figs. 1 and 5), broken between runs.

    Each level of the label `by` has a panel: by default each stimulus, or each trial if there are
    no features. `ds` may also be several datasets by name, for a panel each. `simulated` paths
    stand beside the real ones, `colour` names a label to colour by, and `labels` choose trials as
    in `select`. A large study is shown by an even sample of its panels and trials. One axis is
    drawn against time, and three from above and from the side. A pen in the air is dotted.

    >>> figure = wb.plot.paths(study, stimulus="s03", colour="group")
    """
    labels = {**(labels or {}), **named}
    compared = simulated is not None
    if isinstance(ds, xr.Dataset):
        sources, note = _by_level(ds, simulated, by, labels)
    elif isinstance(ds, Mapping) and ds and not compared and not by:
        compared = True
        datasets: Mapping[Any, Any] = ds
        names, note = style.sample(datasets, "datasets")
        sources = [_Source(select(datasets[name], labels), str(name)) for name in names]
    else:
        raise TypeError("This plots a dataset or, without simulated= and by=, several by name.")
    planes = stimulus.planes(sources[0].ds)
    budget = MAX_POINTS // (len(sources) * len(planes))
    drawn = [_Drawn.of(source, budget, colour) for source in sources]
    levels = sorted({level for each in drawn for level in each.levels if level})
    has_legend = len(levels) <= style.MAX_LEVELS  # beyond that, colours repeat
    if not has_legend:
        note += f" Too many values of {colour} for a legend."
    scenes = [each.scene(levels, has_legend) for each in drawn]
    # Panels over a stimulus, or real beside simulated, are compared by eye: one scale for all.
    beside = scenes if compared or any(scene.features for scene in scenes) else []
    panels = []
    for each, scene in zip(drawn, scenes, strict=True):
        words = each.in_words(scene)
        # The first view of a scene carries its numbers, and the view from the side none.
        for plane, table in zip(planes, [each.table, None], strict=False):
            panels.append(scene.panel(plane, words, table, beside, title=each.title))
    return grid(panels, panel_size, note)


def path_panel(
    ds: xr.Dataset, *, extent: ArrayLike | None = None, panel_size: Size = None
) -> hv.Overlay:
    """One untitled panel of `paths`, whose frame also holds the (n, d) points `extent`.

    >>> figure = wb.plot.path_panel(wb.select(study, stimulus="s03"), panel_size=(300, 300))
    """
    drawn = _Drawn.of(_Source(ds), MAX_POINTS // 2)
    scene = drawn.scene([])
    held = () if extent is None else np.array(extent)[:, :2]
    panel = scene.panel(stimulus.planes(ds)[0], drawn.in_words(scene), drawn.table, extent=held)
    return grid([panel], panel_size)


class _Source(NamedTuple):
    """All the trials that belong in one panel."""

    ds: xr.Dataset
    name: str = ""
    is_simulated: bool = False

    def known(self, label: str | None) -> str | None:
        """The label, or None if these are simulated trials that lack it. Real ones must have it."""
        return None if self.is_simulated and label not in label_names(self.ds) else label


def _by_level(
    ds: xr.Dataset, simulated: xr.Dataset | None, by: str | None, labels: Labels
) -> tuple[list[_Source], str]:
    """The trials of each panel, and a note on the levels for which there is no room.

    The *sides* are the real trials and, if there are any, the simulated ones. Each level of `by`
    has a panel for each side. Without `by`, the levels are the stimuli if those have features of
    their own, and single trials if there are neither features nor simulated paths. Otherwise each
    side is one panel.
    """
    real = select(ds, labels)
    has_features = "feature_kind" in ds
    by_stimulus = not by and has_features and any(ds.feature_stimulus.values)
    if simulated is None:
        sides = [_Source(real)]
        by = by if has_features else by or "trial"
    else:
        shared = {name: wanted for name, wanted in labels.items() if name in label_names(simulated)}
        sides = [_Source(real, "Observed"), _Source(select(simulated, shared), "Simulated", True)]
    by_trial = by == "trial"
    splits = []  # for each side, its trials by level
    for side in sides:
        if by_stimulus:
            values = trial_stimuli(side.ds)
        else:
            values = style.trial_levels(side.ds, side.known(by))
        splits.append(style.split(values, sort=not by_trial))
    by = by or "stimulus"

    # Simulated trials without the label have the one level "", and stand beside each real level.
    real_levels = splits[0]
    simulated_levels = splits[-1]  # the real ones again, if nothing was simulated
    unlabelled = not any(simulated_levels)
    levels = [level for level in real_levels if level in simulated_levels or unlabelled]
    if not levels:
        raise ValueError(
            f'The real and the simulated trials share no "{by}". Plot each on its own, or name '
            "another label with by=."
        )
    room = MAX_PANELS // (len(sides) * len(stimulus.planes(ds)))
    shown, note = style.sample(levels, "trials" if by_trial else f"values of {by}", room)
    sources = []
    for level, (side, trials) in product(shown, zip(sides, splits, strict=True)):
        key = level if level in trials else ""
        name = ", ".join(filter(None, [side.name, key and f"{by} {key}"]))
        sources.append(_Source(take(side.ds, trials[key]), name, side.is_simulated))
    return sources, note


@dataclass(frozen=True)
class _Drawn:
    """Those of a panel's trials that are drawn. The lists have an item for each."""

    source: _Source
    ds: xr.Dataset
    traces: list[Floats]
    in_air: list[Bools]  # (n, 1): which rows of the trace have the pen in the air
    levels: np.ndarray  # of the label that gives the colour; "" without one

    @classmethod
    def of(cls, source: _Source, budget: int, colour: str | None = None) -> Self:
        """Choose trials and thin them to about `budget` points in all."""
        # Fewer paths in full say more than many that are thinned beyond recognition, so only as
        # many are taken as can keep half their samples.
        counts = np.diff(validate(source.ds))
        room = int(np.clip(2 * budget // counts.mean(), 1, MAX_TRIALS))
        ds = take(source.ds, spread(counts.size, room))
        counts = ds.n_samples.values
        runs = recorded_runs(ds)
        down = on_surface(ds)
        # Each trial's columns are the time, the axes, and last whether the pen is down. A trial's
        # share of the budget is in proportion to its samples.
        thinned = []
        for trial, limit in enumerate(np.maximum(budget * counts // counts.sum(), LEAST_POINTS)):
            one = runs.only(runs.trial == trial)
            samples = np.column_stack([one.time, one.position, down[one.source]])
            thinned.append(polyline(samples, one.offsets, limit))
        positions = broken(thinned)[:, 1:-1]  # of all trials, with a row of NaN between each two
        kept = spread(counts.size, _untangled(positions, counts.size))
        ds = take(ds, kept)
        traces = [thinned[trial][:, :-1] for trial in kept]
        in_air = [thinned[trial][:, -1:] == 0 for trial in kept]
        return cls(source, ds, traces, in_air, texts(style.trial_levels(ds, source.known(colour))))

    @property
    def share(self) -> str:
        """Such as "8 of 120"; "" if every trial is drawn."""
        drawn = self.ds.trial.size
        total = self.source.ds.trial.size
        return f"{drawn} of {total:,}" if drawn < total else ""

    @property
    def title(self) -> str:
        name = style.short(self.source.name, style.MAX_TITLE)
        if not self.share:
            return name
        return f"{name} ({self.share})" if name else f"{self.share} trials"

    @property
    def table(self) -> pd.DataFrame:
        """Where and when each path starts and ends."""
        rows = [
            [self.source.name, name, trace[-1, 0], *trace[[0, -1], 1:].flat]
            for name, trace in zip(self.ds.trial.values, self.traces, strict=True)
            if trace.size
        ]
        ends = [f"{axis} at {end}" for end, axis in product(("start", "end"), self.ds.space.values)]
        return pd.DataFrame(rows, columns=["panel", "trial", "duration (s)", *ends])

    def scene(self, levels: list[str], has_legend: bool = True) -> PathScene:
        """A line for each level, in its colour among all the `levels` of the figure."""
        lines = []
        if (up := broken(self.in_air) == 1).any():
            lines.append(Line(np.where(up, broken(self.traces), np.nan), "in the air", IN_AIR))
        pairs = zip(self.traces, self.in_air, strict=True)
        ink = [np.where(in_air, np.nan, trace) for trace, in_air in pairs]
        usual = style.MODEL if self.source.is_simulated else style.REAL
        for level in np.unique(self.levels):
            look = {
                "color": style.colour(levels.index(level)) if level else usual,
                "alpha": 0.8,
                "line_width": 1.5 if self.levels.size == 1 else 1,
            }
            name = style.short(level) if has_legend else ""
            lines.append(Line(broken(list(compress(ink, self.levels == level))), name, look))
        return PathScene(self.ds, lines, np.concatenate([trace[:1] for trace in self.traces]))

    def in_words(self, scene: PathScene) -> str:
        """The text alternative: how many paths there are, their ranges, and the features."""
        name = self.source.name
        total = self.source.ds.trial.size
        words = f"{name[0].upper()}{name[1:]}: the " if name else "The "
        words += "paths of " if self.ds.trial.size > 1 else "path of "
        words += self.share and f"{self.ds.trial.size} of "
        words += "one trial" if total == 1 else count(total, "trial")
        if np.isfinite(points := scene.points[:, 1:]).any():
            spans = []
            ends = zip(AXES, np.nanmin(points, axis=0), np.nanmax(points, axis=0), strict=False)
            for axis, low, high in ends:
                size = high - low
                spans.append(
                    f"{axis} from {style.coordinate(low, size)} to {style.coordinate(high, size)}"
                )
            words += f", with {' and '.join(spans)} {units(self.ds)}".rstrip()
        return f"{words}{stimulus.in_words(scene.features)}."


def _untangled(points: Floats, trials: int) -> int:
    """How many of the `trials` the eye can follow, given the (n, d) points of all their paths."""
    if not np.isfinite(points).any() or points.shape[1] == 1:  # against time nothing crosses itself
        return trials
    room = MAX_INK * np.linalg.norm(np.nanmax(points, axis=0) - np.nanmin(points, axis=0))
    ink = np.nansum(np.linalg.norm(np.diff(points, axis=0), axis=1))
    return trials if ink <= room else int(trials * room / ink) or 1
