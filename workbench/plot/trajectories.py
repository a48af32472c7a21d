"""Paths over their stimulus, and speed against time."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels
from workbench._support.arrays import Floats, Ints, offsets_of
from workbench._support.wording import count, number
from workbench.plot import stimulus, style
from workbench.plot.stimulus import Line, Scene
from workbench.plot.thinning import MAX_POINTS, polyline, series, some, spread
from workbench.trajectories.dataset import AXES, label, label_names, texts, units, validate
from workbench.trajectories.features import trial_stimuli
from workbench.trajectories.runs import recorded_runs
from workbench.trajectories.selection import matching, select, take

MAX_PANELS = 4
MAX_TRIALS = 8  # in one panel
MAX_INK = 20  # the length of a panel's paths, in its diagonals; more is a tangle
MAX_SPEEDS = 6


def paths(
    ds: xr.Dataset | Mapping[str, xr.Dataset],
    simulated: xr.Dataset | None = None,
    *,
    by: str | None = None,
    colour: str | None = None,
    panel_size: style.Size = None,
    labels: Labels | None = None,
    **named: Any,
) -> style.Figure:
    """Paths over their stimulus (Morash and Brillinger, Figs. 1 and 5), broken between runs.

    Each level of the label `by` has a panel: by default each stimulus, or each trial if there are
    no features. `ds` may also be several datasets by name, for a panel each. `simulated` paths
    stand beside the real ones, `colour` names a label to colour by, and `labels` choose trials as
    in `select`. A large study is shown by an even sample of its panels and trials. One axis is
    drawn against time, and three from above and from the side.

    >>> figure = wb.plot.paths(study, stimulus="s03", colour="group")
    """
    labels = {**(labels or {}), **named}
    if isinstance(ds, xr.Dataset):
        groups, note = _by_level(ds, simulated, by, colour, labels)
    elif isinstance(ds, Mapping) and ds and simulated is None and by is None:
        own: dict[str, Any] = {str(name): each for name, each in ds.items()}
        names, note = style.levels_shown(own, "datasets")
        groups = [
            _Group.of(select(own[k], labels), MAX_POINTS // len(names), k, colour) for k in names
        ]
    else:
        raise TypeError("This plots a dataset or, without simulated= and by=, several by name.")
    planes = stimulus.planes(groups[0].ds)
    keys = sorted({key for group in groups for key in group.keys} - {""})
    note += f" Too many values of {colour} for a legend." * (len(keys) > len(style.COLOURS))
    scenes = [group.scene(keys) for group in groups]
    # Panels over a stimulus, or real beside simulated, are compared by eye: one scale for all.
    compared = simulated is not None or not isinstance(ds, xr.Dataset)
    beside = scenes if compared or any(scene.features for scene in scenes) else []
    figures = []
    for (group, scene), plane in product(zip(groups, scenes, strict=True), planes):
        table = group.table() if plane == planes[0] else None
        title = style.short(group.title, 36)
        if len(group.traces) < group.total:
            share = f"{len(group.traces)} of {group.total:,}"
            title = f"{title} ({share})" if title else f"{share} trials"
        figures.append(scene.panel(plane, group.in_words(scene), table, beside, title=title))
    return style.grid(figures, panel_size, note)


def path_panel(
    ds: xr.Dataset, *, extent: ArrayLike | None = None, panel_size: style.Size = None
) -> hv.Overlay:
    """One untitled panel of `paths`, whose frame also holds the (n, d) points `extent`.

    >>> figure = wb.plot.path_panel(wb.select(study, stimulus="s03"), panel_size=(300, 300))
    """
    group = _Group.of(ds, MAX_POINTS // 2)
    scene, held = group.scene([]), () if extent is None else np.array(extent)[:, :2]
    panel = scene.panel(stimulus.planes(ds)[0], group.in_words(scene), group.table(), extent=held)
    return style.grid([panel], panel_size)


def speed(
    ds: xr.Dataset, *, panel_size: style.Size = None, labels: Labels | None = None, **named: Any
) -> hv.Overlay:
    """Speed against time, for the trials that `labels` choose or an even sample of them.

    >>> figure = wb.plot.speed(study, participant="s2", stimulus="s03")
    """
    trials = np.flatnonzero(matching(ds, {**(labels or {}), **named}))
    shown, unit = some(trials, MAX_SPEEDS), f"{style.length_unit(units(ds))}/s"
    curves, rows, times = [], [], [0.0]
    for index, trial in enumerate(shown):
        name = str(ds.trial.values[trial])
        time, speeds, offsets = _speeds(take(ds, np.array([trial])))
        points = series(time, speeds, offsets, MAX_POINTS // len(shown))
        key = style.short(name) if len(shown) > 1 else ""
        curve = hv.Curve(points, style.TIME, hv.Dimension("speed", unit=unit), label=key)
        curves.append(curve.opts(color=style.colour(index), line_width=1.5))
        peak = speeds.argmax() if len(speeds) else None
        found = [np.nan] * 3 if peak is None else [np.median(speeds), speeds[peak], time[peak]]
        rows.append([name, *found])
        times.append(time.max(initial=0.0))
    columns = ["trial", f"median speed ({unit})", f"peak speed ({unit})", "time of peak (s)"]
    table = pd.DataFrame(rows, columns=columns)
    words = f"Speed against time in {count(len(shown), 'trial')}."
    if np.isfinite(fastest := table.iloc[:, 2].max()):
        words += f" The highest is {number(fastest)} {unit}."
    limits = {"xlim": (0, style.span(times)[1]), "ylim": (0, style.span(0, fastest)[1])}
    panel = style.finish(curves, words, table, height=220, **limits)
    return style.grid([panel], panel_size, style.partly(len(shown), len(trials), "trials"))


def _by_level(
    ds: xr.Dataset, simulated: xr.Dataset | None, by: str | None, colour: str | None, labels: Labels
) -> tuple[list["_Group"], str]:
    """The real and the simulated trials of each level that there is room for, and a note."""
    sources = {"" if simulated is None else "Observed": select(ds, labels)}
    if simulated is not None:
        shared = {name: wanted for name, wanted in labels.items() if name in label_names(simulated)}
        sources["Simulated"] = select(simulated, shared)
    by_layout = not by and "feature_kind" in ds and any(ds.feature_stimulus.values)
    by = by or ("trial" if "feature_kind" not in ds and simulated is None else "")
    splits: dict[str, dict[str, Ints]] = {}
    for name, own in sources.items():
        known = by and (name != "Simulated" or by in label_names(own))
        values = trial_stimuli(own) if by_layout else label(own, by) if known else ""
        splits[name] = style.split(np.broadcast_to(values, own.sizes["trial"]), sort=by != "trial")
    (real, *made), by = splits.values(), "stimulus" if by_layout else by
    levels = [level for level in real if all(level in own or [*own] == [""] for own in made)]
    if not levels:
        raise ValueError(
            f'The real and the simulated trials share no "{by}". Plot each on its own, or name '
            "another label with by=."
        )
    views = len(sources) * len(stimulus.planes(ds))
    shown, groups = some(levels, max(MAX_PANELS // views, 1)), []
    for level, (name, own) in product(shown, sources.items()):
        key, budget = level if level in splits[name] else "", MAX_POINTS // (len(shown) * views)
        title = ", ".join(filter(None, [name, key and f"{by} {key}"]))
        trials = take(own, splits[name][key])
        groups.append(_Group.of(trials, budget, title, colour, name == "Simulated"))
    things = "trials" if by == "trial" else f"values of {by}"
    return groups, style.partly(len(shown), len(levels), things)


@dataclass(frozen=True)
class _Group:
    """The trials of one panel that are drawn: each one's thinned points, and its colour's key."""

    ds: xr.Dataset
    traces: list[Floats]
    keys: np.ndarray
    total: int
    title: str
    shade: str

    @classmethod
    def of(
        cls,
        ds: xr.Dataset,
        budget: int,
        title: str = "",
        colour: str | None = None,
        simulated: bool = False,
    ) -> "_Group":
        # Fewer paths in full say more than many that are thinned beyond recognition.
        counts, traces = np.diff(validate(ds)), []
        shown = spread(len(counts), int(np.clip(2 * budget // counts.mean(), 1, MAX_TRIALS)))
        for trial in shown:
            runs = recorded_runs(take(ds, np.array([trial])))
            limit = max(budget * counts[trial] // counts[shown].sum(), 12)
            traces.append(
                polyline(np.column_stack([runs.time, runs.position]), runs.offsets, limit)
            )
        kept = _untangled(traces)
        ds = take(ds, np.array(some(shown, kept)))
        coloured = colour is not None and (not simulated or colour in label_names(ds))
        keys = texts(label(ds, str(colour))) if coloured else np.full(kept, "")
        shade = style.MODEL if simulated else style.REAL
        return cls(ds, some(traces, kept), keys, len(counts), title, shade)

    def scene(self, keys: list[str]) -> Scene:
        """A line for each key, in its colour among all the `keys` of the figure."""
        lines, gap = [], np.full((1, 1 + self.ds.sizes["space"]), np.nan)
        for key in sorted(set(self.keys)):
            parts = [p for k in np.flatnonzero(self.keys == key) for p in (gap, self.traces[k])]
            look = {"color": style.colour(keys.index(key)) if key else self.shade, "alpha": 0.8}
            look["line_width"] = 1.5 if len(self.traces) == 1 else 1
            name = style.short(key) if len(keys) <= len(style.COLOURS) else ""  # colours repeat
            lines.append(Line(np.concatenate(parts[1:]), name, look))
        return Scene(self.ds, lines, np.concatenate([trace[:1] for trace in self.traces]))

    def in_words(self, scene: Scene) -> str:
        shown, title = len(self.traces), self.title
        words = f"{title[0].upper()}{title[1:]}: the " if title else "The "
        words += f"path{'s' * (shown > 1)} of " + f"{shown} of " * (shown < self.total)
        words += "one trial" if self.total == 1 else count(self.total, "trial")
        if np.isfinite(points := scene.points[:, 1:]).any():
            ends = zip(AXES, np.nanmin(points, axis=0), np.nanmax(points, axis=0), strict=False)
            spans = [
                f"{axis} from {style.coordinate(a, b - a)} to {style.coordinate(b, b - a)}"
                for axis, a, b in ends
            ]
            words += f", with {' and '.join(spans)} {units(self.ds)}".rstrip()
        return f"{words}{stimulus.in_words(scene.features)}."

    def table(self) -> pd.DataFrame:
        """Where and when each path starts and ends."""
        rows = [
            [self.title, name, trace[-1, 0], *trace[[0, -1], 1:].ravel()]
            for name, trace in zip(self.ds.trial.values, self.traces, strict=True)
            if len(trace)
        ]
        axes = AXES[: self.ds.sizes["space"]]
        ends = [f"{axis} at {end}" for end in ("start", "end") for axis in axes]
        return pd.DataFrame(rows, columns=["panel", "trial", "duration (s)", *ends])


def _untangled(traces: list[Floats]) -> int:
    """How many of the traces the eye can follow."""
    whole = np.concatenate(traces)[:, 1:]
    if not len(whole) or whole.shape[1] == 1:
        return len(traces)
    room = MAX_INK * np.linalg.norm(np.nanmax(whole, axis=0) - np.nanmin(whole, axis=0))
    ink = sum(np.nansum(np.linalg.norm(np.diff(t[:, 1:], axis=0), axis=1)) for t in traces)
    return len(traces) if ink <= room else max(int(len(traces) * room / ink), 1)


def _speeds(ds: xr.Dataset) -> tuple[Floats, Floats, Ints]:
    """The middle and the speed of each step within a run, and the runs' offsets among them."""
    runs = recorded_runs(ds)
    runs = runs.only(runs.lengths > 1)
    steps = runs.steps()[1:]
    inside = np.isfinite(steps)
    lengths = np.linalg.norm(np.diff(runs.position, axis=0), axis=1)
    middles = runs.time[1:] - steps / 2
    return middles[inside], (lengths / steps)[inside], offsets_of(runs.lengths - 1)
