"""Paths over their stimulus, and speed against time."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress, product
from typing import Any, Self

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels
from workbench._support.arrays import Bools, Floats, Ints, changes
from workbench._support.wording import count, number
from workbench.plot import stimulus, style
from workbench.plot.stimulus import Line, Scene
from workbench.plot.thinning import MAX_POINTS, polyline, series, some, spread
from workbench.trajectories.dataset import AXES, label, label_names, texts, units, validate
from workbench.trajectories.features import trial_stimuli
from workbench.trajectories.pen import on_surface
from workbench.trajectories.runs import recorded_runs
from workbench.trajectories.selection import matching, select, take

MAX_PANELS = 4
MAX_TRIALS = 8  # in one panel
MAX_INK = 20  # the length of a panel's paths, in its diagonals; more is a tangle
MAX_SPEEDS = 6
IN_AIR = {"color": style.GREY, "line_dash": [2, 3], "line_width": 1}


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
    drawn against time, and three from above and from the side. A pen in the air is dotted.

    >>> figure = wb.plot.paths(study, stimulus="s03", colour="group")
    """
    labels = {**(labels or {}), **named}
    if isinstance(ds, xr.Dataset):
        groups, note = _by_level(ds, simulated, by, colour, labels)
    elif isinstance(ds, Mapping) and ds and simulated is None and by is None:
        datasets: dict[str, Any] = {str(name): each for name, each in ds.items()}
        names, note = style.levels_shown(datasets, "datasets")
        budget = MAX_POINTS // len(names)
        groups = [_Group.of(select(datasets[name], labels), budget, name, colour) for name in names]
    else:
        raise TypeError("This plots a dataset or, without simulated= and by=, several by name.")
    planes = stimulus.planes(groups[0].ds)
    keys = sorted({key for group in groups for key in group.keys} - {""})
    if len(keys) > len(style.COLOURS):
        note += f" Too many values of {colour} for a legend."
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
    scene = group.scene([])
    held = () if extent is None else np.array(extent)[:, :2]
    panel = scene.panel(stimulus.planes(ds)[0], group.in_words(scene), group.table(), extent=held)
    return style.grid([panel], panel_size)


def speed(
    ds: xr.Dataset, *, panel_size: style.Size = None, labels: Labels | None = None, **named: Any
) -> hv.Overlay:
    """Speed against time, for the trials that `labels` choose or an even sample of them.

    >>> figure = wb.plot.speed(study, participant="s2", stimulus="s03")
    """
    trials = np.flatnonzero(matching(ds, {**(labels or {}), **named}))
    shown = some(trials, MAX_SPEEDS)
    unit = f"{style.length_unit(units(ds))}/s"
    axes = (style.TIME, hv.Dimension("speed", unit=unit))
    curves = []
    rows = []
    for index, trial in enumerate(shown):
        one = take(ds, np.array([trial]))
        name = one.trial.item()
        key = style.short(name) if len(shown) > 1 else ""
        colour = {"color": style.colour(index), "line_width": 1.5}
        runs = recorded_runs(one)
        steps = runs.steps()
        speeds = pd.Series(runs.moves() / steps, runs.time - steps / 2).dropna()
        runs = runs.keeping(steps > 0)
        down = on_surface(one)[runs.source]
        for kept, title, look in ((down, key, colour), (~down, "in the air", IN_AIR)):
            if kept.any():
                offsets = runs.split(changes(down)).keeping(kept).offsets
                part = speeds[kept]
                points = series(part.index.values, part.values, offsets, MAX_POINTS // len(shown))
                curves.append(hv.Curve(points, *axes, label=title).opts(**look))
        peak = speeds.idxmax() if len(speeds) else np.nan
        rows.append([name, speeds.median(), speeds.max(), peak])
    highest = f"peak speed ({unit})"
    columns = ["trial", f"median speed ({unit})", highest, "time of peak (s)"]
    table = pd.DataFrame(rows, columns=columns)
    words = f"Speed against time in {count(len(shown), 'trial')}."
    if np.isfinite(fastest := table[highest].max()):
        words += f" The highest is {number(fastest)} {unit}."
    _, top = style.span(0, fastest)
    curves = curves or [hv.Curve([], *axes)]
    panel = style.finish(curves, words, table, height=220, xlim=(0, None), ylim=(0, top))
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
    for name, source in sources.items():
        known = by and (name != "Simulated" or by in label_names(source))
        values = trial_stimuli(source) if by_layout else label(source, by) if known else ""
        values = values if np.ndim(values) else [values] * source.sizes["trial"]
        splits[name] = style.split(values, sort=by != "trial")
    by = "stimulus" if by_layout else by
    real, *made = splits.values()
    # Simulated trials without the label have the one level "", and stand beside each real level.
    levels = [level for level in real if all(level in each or [*each] == [""] for each in made)]
    if not levels:
        raise ValueError(
            f'The real and the simulated trials share no "{by}". Plot each on its own, or name '
            "another label with by=."
        )
    views = len(sources) * len(stimulus.planes(ds))
    shown = some(levels, max(MAX_PANELS // views, 1))
    budget = MAX_POINTS // (len(shown) * views)
    groups = []
    for level, (name, source) in product(shown, sources.items()):
        key = level if level in splits[name] else ""
        title = ", ".join(filter(None, [name, key and f"{by} {key}"]))
        trials = take(source, splits[name][key])
        groups.append(_Group.of(trials, budget, title, colour, name == "Simulated"))
    things = "trials" if by == "trial" else f"values of {by}"
    return groups, style.partly(len(shown), len(levels), things)


@dataclass(frozen=True)
class _Group:
    """The trials of one panel that are drawn: each one's thinned points, and its colour's key."""

    ds: xr.Dataset
    traces: list[Floats]  # rows of the time and the position
    in_air: list[Bools]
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
    ) -> Self:
        # Fewer paths in full say more than many that are thinned beyond recognition.
        counts = np.diff(validate(ds))
        shown = spread(len(counts), int(np.clip(2 * budget // counts.mean(), 1, MAX_TRIALS)))
        traces = []
        in_air = []
        for trial in shown:
            one = take(ds, np.array([trial]))
            runs = recorded_runs(one)
            limit = max(budget * counts[trial] // counts[shown].sum(), 12)
            samples = np.column_stack([runs.time, runs.position, on_surface(one)[runs.source]])
            thinned = polyline(samples, runs.offsets, limit)
            traces.append(thinned[:, :-1])
            in_air.append(thinned[:, -1:] == 0)
        kept = _untangled(traces)
        ds = take(ds, np.array(some(shown, kept)))
        coloured = colour is not None and (not simulated or colour in label_names(ds))
        keys = texts(label(ds, str(colour))) if coloured else np.full(kept, "")
        shade = style.MODEL if simulated else style.REAL
        return cls(ds, some(traces, kept), some(in_air, kept), keys, len(counts), title, shade)

    def scene(self, keys: list[str]) -> Scene:
        """A line for each key, in its colour among all the `keys` of the figure."""
        ink = [
            np.where(up, np.nan, trace) for trace, up in zip(self.traces, self.in_air, strict=True)
        ]
        lines = []
        for key in sorted(set(self.keys)):
            look = {
                "color": style.colour(keys.index(key)) if key else self.shade,
                "alpha": 0.8,
                "line_width": 1.5 if len(ink) == 1 else 1,
            }
            name = style.short(key) if len(keys) <= len(style.COLOURS) else ""  # colours repeat
            lines.append(Line(_one_line([*compress(ink, self.keys == key)]), name, look))
        up = _one_line(self.in_air) == 1
        if up.any():
            lines.insert(
                0, Line(np.where(up, _one_line(self.traces), np.nan), "in the air", IN_AIR)
            )
        return Scene(self.ds, lines, np.concatenate([trace[:1] for trace in self.traces]))

    def in_words(self, scene: Scene) -> str:
        title = self.title
        words = f"{title[0].upper()}{title[1:]}: the " if title else "The "
        words += "paths of " if len(self.traces) > 1 else "path of "
        if len(self.traces) < self.total:
            words += f"{len(self.traces)} of "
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


def _one_line(traces: list[Any]) -> Floats:
    """The traces end to end, with a row of NaN between each two."""
    ends = np.cumsum([len(trace) for trace in traces])
    return np.insert(np.concatenate(traces, dtype=float), ends[:-1], np.nan, axis=0)


def _untangled(traces: list[Floats]) -> int:
    """How many of the traces the eye can follow."""
    whole = _one_line(traces)[:, 1:]
    if not np.isfinite(whole).any() or whole.shape[1] == 1:
        return len(traces)
    room = MAX_INK * np.linalg.norm(np.nanmax(whole, axis=0) - np.nanmin(whole, axis=0))
    ink = np.nansum(np.linalg.norm(np.diff(whole, axis=0), axis=1))
    return len(traces) if ink <= room else max(int(len(traces) * room / ink), 1)
