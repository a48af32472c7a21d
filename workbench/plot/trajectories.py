"""Paths over their stimulus, and speed against time."""

from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats, Ints, offsets_of
from workbench._support.wording import number
from workbench.plot import stimulus, style
from workbench.plot.thinning import MAX_POINTS, polyline, series, spread
from workbench.trajectories.dataset import AXES, label, label_names, texts, units, validate
from workbench.trajectories.features import Feature, trial_stimuli
from workbench.trajectories.runs import Runs, recorded_runs
from workbench.trajectories.selection import select, take

MAX_PANELS = 4
MAX_TRIALS = 8  # in one panel
MAX_INK = 20  # the length of a panel's paths, in its diagonals; more is a tangle
MAX_SPEEDS = 6
_AGAINST_TIME: dict[str, Any] = {"height": 220, "padding": (0.02, 0.08)}


def paths(
    ds: xr.Dataset,
    simulated: xr.Dataset | None = None,
    *,
    by: str | None = None,
    colour: str | None = None,
    **labels: Any,
) -> hv.Overlay | hv.Layout:
    """Paths over their stimulus (Morash and Brillinger, Figs. 1 and 5), broken between runs.

    Each level of the label `by` has a panel: by default each stimulus, or each trial if there are
    no features. `simulated` paths stand beside the real ones, `colour` names a label to colour by,
    and `labels` choose trials as in `select`. A large study is shown by an even sample of its
    panels and trials. One axis is drawn against time, and three from above and from the side.
    """
    ds = _chosen(ds, labels)
    sources = {"": ds}
    if simulated is not None:
        shared = {name: wanted for name, wanted in labels.items() if name in label_names(simulated)}
        sources = {"Observed": ds, "Simulated": _chosen(simulated, shared)}
    planes = [(0, 1), (0, 2)][: max(ds.sizes["space"] - 1, 1)]
    by = by or _default_panels(ds, simulated)
    levels = _levels(list(sources.values()), by)
    room = max(MAX_PANELS // (len(sources) * len(planes)), 1)
    shown = [levels[i] for i in spread(len(levels), room)]
    budget = MAX_POINTS // (len(shown) * len(sources) * len(planes))
    groups = [
        _Group.of(source, name, by, level, colour, budget)
        for level in shown
        for name, source in sources.items()
    ]
    counted = "trials" if by == "trial" else f"values of {by}"
    omitted = f"The figure shows {len(shown)} of the {len(levels):,} {counted}."
    return _laid_out(groups, planes, ds, omitted if len(shown) < len(levels) else "")


def speed(ds: xr.Dataset, **labels: Any) -> hv.Overlay:
    """Speed against time, for the trials that `labels` choose or an even sample of them."""
    ds = _chosen(ds, labels)
    shown = spread(ds.sizes["trial"], MAX_SPEEDS)
    unit = f"{style.length_unit(units(ds))}/s"
    curves, rows = [], []
    for index, trial in enumerate(shown):
        name = str(ds.trial.values[trial])
        time, speeds, offsets = _speeds(recorded_runs(take(ds, np.array([trial]))))
        points = series(time, speeds, offsets, MAX_POINTS // len(shown))
        curve = hv.Curve(points, style.TIME, style.axis("speed", unit), label=style.short(name))
        curves.append(curve.opts(color=style.colour(index), line_width=1.5))
        peak = speeds.argmax() if len(speeds) else None
        found = [np.nan] * 3 if peak is None else [np.median(speeds), speeds[peak], time[peak]]
        rows.append([name, *found])
    columns = ["trial", f"median speed ({unit})", f"peak speed ({unit})", "time of peak (s)"]
    table = pd.DataFrame(rows, columns=columns)
    words = f"Speed against time in {_counted(len(shown), ds.sizes['trial'])}."
    if np.isfinite(fastest := table.iloc[:, 2].max()):
        words += f" The highest is {number(fastest)} {unit}."
    return style.finish(
        hv.Overlay(curves), words, table, height=240, ylim=(0, None), show_legend=len(shown) > 1
    )


@dataclass(frozen=True)
class _Trace:
    """One trial, thinned. `points` has the time and then each axis."""

    trial: str
    key: str
    points: Floats


@dataclass(frozen=True)
class _Group:
    """The trials and features of one panel."""

    title: str
    traces: list[_Trace]
    total: int
    features: list[Feature]
    simulated: bool

    @classmethod
    def of(
        cls,
        ds: xr.Dataset,
        source: str,
        by: str | None,
        level: str,
        colour: str | None,
        budget: int,
    ) -> "_Group":
        names = ds.trial.values
        split = by is not None and (source != "Simulated" or by in label_names(ds))
        trials = np.flatnonzero(texts(label(ds, by)) == level) if by and split else None
        trials = np.arange(len(names)) if trials is None else trials
        # Fewer paths in full say more than many that are thinned beyond recognition.
        fitting = int(2 * budget // ds.n_samples.values[trials].mean())
        shown = trials[spread(len(trials), int(np.clip(fitting, 1, MAX_TRIALS)))]
        coloured = colour is not None and (source != "Simulated" or colour in label_names(ds))
        keys = texts(label(ds, colour)) if colour and coloured else np.full(len(names), "")
        counts = ds.n_samples.values[shown]
        traces = []
        for trial, share in zip(shown, counts / counts.sum(), strict=True):
            runs = recorded_runs(take(ds, np.array([trial])))
            points = np.column_stack([runs.time, runs.position])
            points = polyline(points, runs.offsets, max(int(budget * share), 12))
            traces.append(_Trace(str(names[trial]), str(keys[trial]), points))
        stimuli = set(trial_stimuli(ds)[shown])
        features = stimulus.features_of(ds, stimuli.pop() if len(stimuli) == 1 else "")
        title = ", ".join(filter(None, [source, f"{by} {level}" if split and level else ""]))
        return cls(title, _untangled(traces), len(trials), features, source == "Simulated")

    def points(self) -> Floats:
        return np.concatenate([trace.points for trace in self.traces])


def _untangled(traces: list[_Trace]) -> list[_Trace]:
    """As many of the traces as the eye can follow."""
    paths = [trace.points[:, 1:] for trace in traces if len(trace.points)]
    if not paths or paths[0].shape[1] == 1:
        return traces
    whole = np.concatenate(paths)
    room = MAX_INK * np.linalg.norm(np.nanmax(whole, axis=0) - np.nanmin(whole, axis=0))
    ink = sum(np.nansum(np.linalg.norm(np.diff(path, axis=0), axis=1)) for path in paths)
    if ink <= room:
        return traces
    return [traces[i] for i in spread(len(traces), max(int(len(traces) * room / ink), 1))]


def _chosen(ds: xr.Dataset, labels: dict[str, Any]) -> xr.Dataset:
    validate(ds)
    return select(ds, **labels) if labels else ds


def _default_panels(ds: xr.Dataset, simulated: xr.Dataset | None) -> str | None:
    if "feature_kind" not in ds:
        return "trial" if simulated is None else None
    return "stimulus" if any(ds.feature_stimulus.values) else None


def _levels(sources: list[xr.Dataset], by: str | None) -> list[str]:
    """The levels of the real trials that the simulated ones also have."""
    if by is None:
        return [""]
    levels = list(dict.fromkeys(texts(label(sources[0], by))))
    for other in sources[1:]:
        if by in label_names(other):
            known = set(texts(label(other, by)))
            levels = [level for level in levels if level in known]
    if not levels:
        raise ValueError(
            f'The real and the simulated trials share no "{by}". Plot each on its own, or name '
            "another label with by=."
        )
    return levels if by == "trial" else sorted(levels)


def _laid_out(
    groups: list[_Group], planes: list[tuple[int, int]], ds: xr.Dataset, note: str
) -> hv.Overlay | hv.Layout:
    cells = [(group, plane) for group in groups for plane in planes]
    keys = sorted({trace.key for group in groups for trace in group.traces} - {""})
    kinds = [feature.kind for group in groups for feature in group.features]
    drawn = [_drawn(group, plane, keys, kinds, units(ds)) for group, plane in cells]
    with_legend = min(1, len(cells) - 1)
    drawn[with_legend] = _with_all_labels(drawn[with_legend], drawn)
    # Panels over a stimulus, or real beside simulated, are compared by eye: one scale for all.
    together = bool(kinds) or any(group.simulated for group in groups)
    figures = []
    for index, ((group, plane), figure) in enumerate(zip(cells, drawn, strict=True)):
        words = _in_words(group, ds) + (f" {note}" if note and group is groups[-1] else "")
        table = _table(group, ds) if plane == planes[0] else None
        options: dict[str, Any] = {"title": style.short(group.title, 36)}
        options["show_legend"] = index == with_legend
        if len(cells) > 1:
            options |= {"width": style.HALF, "height": None if together else 200}
        if ds.sizes["space"] == 1:
            figures.append(style.finish(figure, words, table, **options | _AGAINST_TIME))
        else:
            extent = _extent(groups if together else [group], plane)
            figures.append(style.finish_map(figure, words, table, extent=extent, **options))
    return style.panels(figures)


def _drawn(
    group: _Group, plane: tuple[int, int], keys: list[str], kinds: list[str], unit: str
) -> hv.Overlay:
    if group.points().shape[1] == 2:
        return _against_time(group, keys, kinds, unit)
    axes = style.space_axes(unit, [AXES[i] for i in plane])
    lines = _lines(group, keys, axes, [1 + i for i in plane])
    return lines * stimulus.draw(group.features, axes, plane, kinds)


def _with_all_labels(figure: hv.Overlay, others: list[hv.Overlay]) -> hv.Overlay:
    """The figure with an empty layer for each legend entry that only other panels have."""
    layers = {(type(layer), layer.label): layer for other in others for layer in other}
    present = {(type(layer), layer.label) for layer in figure}
    empty = [layer.clone([]) for key, layer in layers.items() if key not in present]
    return hv.Overlay([*figure, *empty])


def _extent(groups: list[_Group], plane: tuple[int, int]) -> style.Limits:
    return style.limits(
        *(group.points()[:, 1:][:, plane] for group in groups),
        *(stimulus.outline(group.features, plane) for group in groups),
    )


def _lines(
    group: _Group, keys: list[str], axes: list[hv.Dimension], columns: list[int]
) -> hv.Overlay:
    """The group's paths, and a ring where each starts."""
    layers = []
    alone = len(group.traces) == 1
    for trace in group.traces:
        shade = style.MODEL if group.simulated else style.REAL
        shade = style.colour(keys.index(trace.key)) if trace.key else shade
        name = style.short(trace.key) if len(keys) <= len(style.COLOURS) else ""  # colours repeat
        curve = hv.Curve(trace.points[:, columns], *axes, label=name)
        layers.append(curve.opts(color=shade, line_width=1.5 if alone else 1, alpha=0.8))
    starts = np.concatenate([trace.points[:1, columns] for trace in group.traces])
    rings = hv.Points(starts, axes, label="start")
    return hv.Overlay([*layers, rings.opts(size=7, color="white", line_color=style.INK)])


def _against_time(group: _Group, keys: list[str], kinds: list[str], unit: str) -> hv.Overlay:
    axes = [style.TIME, *style.space_axes(unit, ["x"])]
    figure = _lines(group, keys, axes, [0, 1])
    span = np.array([0.0, np.nanmax(group.points()[:, 0], initial=0.0)])
    tracks = []
    for feature in group.features:
        times = span if feature.times is None else feature.times
        track = np.column_stack([times, np.broadcast_to(feature.track[:, 0], times.shape)])
        tracks.append(Feature(feature.kind, track, times))
    return figure * stimulus.draw(tracks, axes, kinds=kinds)


def _in_words(group: _Group, ds: xr.Dataset) -> str:
    noun = "path" if len(group.traces) == 1 else "paths"
    words = f"The {noun} of {_counted(len(group.traces), group.total)}"
    words = f"{group.title[0].upper()}{group.title[1:]}: t{words[1:]}" if group.title else words
    if np.isfinite(points := group.points()[:, 1:]).any():
        low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        spans = [f"{AXES[i]} from {number(low[i])} to {number(high[i])}" for i in range(len(low))]
        words += f", with {' and '.join(spans)} {units(ds)}".rstrip()
    features = stimulus.in_words(group.features)
    return f"{words}; features: {features}." if features else f"{words}."


def _table(group: _Group, ds: xr.Dataset) -> pd.DataFrame:
    """Where and when each drawn path starts and ends."""
    axes = AXES[: ds.sizes["space"]]
    rows = [
        [group.title, trace.trial, trace.points[-1, 0], *trace.points[[0, -1], 1:].ravel()]
        for trace in group.traces
        if len(trace.points)
    ]
    ends = [f"{axis} at {end}" for end in ("start", "end") for axis in axes]
    return pd.DataFrame(rows, columns=["panel", "trial", "duration (s)", *ends])


def _counted(shown: int, total: int) -> str:
    trials = "one trial" if total == 1 else f"{total:,} trials"
    return trials if shown == total else f"{shown} of {trials}"


def _speeds(runs: Runs) -> tuple[Floats, Floats, Ints]:
    """The middle and the speed of each step within a run, and the runs' offsets among them."""
    runs = runs.only(runs.lengths > 1)
    steps = runs.steps()[1:]
    inside = np.isfinite(steps)
    lengths = np.linalg.norm(np.diff(runs.position, axis=0), axis=1)
    middles = runs.time[1:] - steps / 2
    return middles[inside], (lengths / steps)[inside], offsets_of(runs.lengths - 1)
