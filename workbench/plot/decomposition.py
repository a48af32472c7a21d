"""One trial's strokes: on its path, and under its speed."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal, instance
from workbench._support.arrays import Floats, offsets_of
from workbench._support.wording import count, number
from workbench.ktt import Decomposition
from workbench.plot import style
from workbench.plot.thinning import joined, series
from workbench.trajectories.dataset import AXES, text, units

MAX_STROKES = 80
"""The most strokes in one figure."""
MAX_POINTS = 2000  # in one line
REACH = 0.3  # target points further than this share of the path's size from it are out of view
LOOKS: dict[str, dict[str, Any]] = {
    "recorded": {"color": "#b4c7d9", "line_width": 4.5},
    "in the air": {"color": style.colour(4), "line_width": 5, "line_dash": [3, 4]},
    "strokes": {"color": style.colour(2), "line_width": 1.2, "line_dash": [4, 3]},
    "bells": {"color": style.colour(2), "line_width": 1.2},
    "marked": {"color": style.GREY, "line_width": 1.2, "line_dash": [1, 2]},
    "rebuilt": {"color": style.INK, "line_width": 1.2},
    "chosen": {"color": style.MODEL, "line_width": 3},
}

Line = Callable[[list[Any], str], Floats]
"""Gives the points of some runs' "recorded" or "rebuilt" path."""


def strokes(
    result: Decomposition,
    trial: str | None = None,
    *,
    start: float = 0.0,
    panel_size: style.Size = None,
) -> style.Figure:
    """A `trial`'s path, with the `result`'s virtual target points and the strokes between them.

    By default it is the first trial that has strokes. Of a long trial 80 strokes are drawn, from
    `start` seconds on. Marked strokes, and the pen in the air, are dotted. A 3D path is drawn from
    above and from the side.

    >>> figure = wb.plot.strokes(wb.decompose(ink), "w01-1")
    """
    view = StrokeView.of(result, trial, start)
    if result.data.sizes["space"] == 2:
        return view.path(panel_size=panel_size)
    above = view.path((0, 1), title="From above")
    side = view.path((0, 2), title="From the side")
    side.cdims[style.TABLE] = None
    return style.grid([above, side], panel_size, above.cdims.pop(style.NOTE))


def bells(
    result: Decomposition,
    trial: str | None = None,
    *,
    start: float = 0.0,
    panel_size: style.Size = None,
) -> hv.Overlay:
    """A trial's speed, recorded and rebuilt, with each stroke's bell under it (Fig. 4).

    The arguments are those of `strokes`. The bells add up as vectors, so where strokes point apart
    the speed is less than their sum.

    >>> figure = wb.plot.bells(wb.decompose(ink), "w01-1")
    """
    return StrokeView.of(result, trial, start).speed(panel_size=panel_size)


@dataclass(frozen=True)
class StrokeView:
    """Some consecutive strokes of a result that has one trial, and the samples that they cover."""

    result: Decomposition
    shown: slice

    @classmethod
    def of(cls, result: Decomposition, trial: str | None, start: float) -> Self:
        instance(result, Decomposition, "the result of wb.decompose")
        name = result.quality.strokes.gt(0).idxmax() if trial is None else text(trial)
        result = result.select(trial=name)
        if not len(result.table):
            raise Refusal(f"Trial {name} has no strokes ({result.quality.status.iloc[0]}).")
        later = result.timing().centre.to_numpy() >= start if start else np.array([True])
        if not later.any():
            raise ValueError(f"Trial {name} has no strokes after {start} s.")
        first = int(later.argmax())
        return cls(result, slice(first, min(first + MAX_STROKES, len(result.table))))

    @cached_property
    def rows(self) -> pd.DataFrame:
        return self.result.table.iloc[self.shown]

    @cached_property
    def targets(self) -> pd.DataFrame:
        """The virtual target points: `run`, `point` and the coordinates."""
        rows = self.rows
        axes = AXES[: self.result.data.sizes["space"]]
        firsts = rows[rows.run.diff() != 0]
        run = np.r_[firsts.run, rows.run]
        point = np.r_[firsts.stroke, rows.stroke + 1]
        columns = {axis: np.r_[firsts[f"{axis}_start"], rows[f"{axis}_end"]] for axis in axes}
        table = pd.DataFrame({"run": run, "point": point, **columns})
        return table.sort_values(["run", "point"], ignore_index=True)

    def path(
        self,
        plane: tuple[int, int] = (0, 1),
        chosen: int | None = None,
        panel_size: style.Size = None,
        **options: Any,
    ) -> hv.Overlay:
        """The map. `chosen` is a row of the table to stress, and `options` are HoloViews'."""
        names = [AXES[k] for k in plane]
        axes = style.space_axes(units(self.result.data), names)
        curves = self.result.curves(self.shown, 17)[..., plane]

        def line(runs: list[Any], path: str) -> Floats:
            return joined([getattr(run, path)[:, plane] for run in runs], MAX_POINTS)

        layers = self._curves(axes, line, "strokes", curves, chosen)
        if chosen is None:
            targets = hv.Points(self.targets, axes, ["run", "point"], label="target points")
            tips = [("run", "@run"), ("target point", "@point")]
            layers.append(targets.opts(color=style.MODEL, size=6, hover_tooltips=tips))
        seen = line(self._runs, "recorded")
        low = np.nanmin(seen, axis=0)
        high = np.nanmax(seen, axis=0)
        reach = REACH * (high - low).max()
        at = self.targets[names].to_numpy()
        extent = style.limits(seen, at[((at > low - reach) & (at < high + reach)).all(axis=1)])
        words = f"The path in {' and '.join(names)}, with {len(at)} virtual target points. "
        words += self._in_words("snr_t", "SNR_t")
        look: dict[str, Any] = {
            "title": self._title,
            "invert_yaxis": plane == (0, 1) and self.result.y_down,
        }
        panel = style.finish(layers, words, self.targets, extent=extent, **look | options)
        return style.grid([panel], panel_size, self._note)

    def speed(
        self, chosen: int | None = None, panel_size: style.Size = None, **options: Any
    ) -> hv.Overlay:
        """Speed against time. The arguments are those of `path`."""
        unit = f"{style.length_unit(units(self.result.data))}/s"
        spans = {run.run: run.time[[0, -1]] for run in self._runs}
        within = np.array([spans.get(run, (np.nan, np.nan)) for run in self.rows.run])
        bells = self.result.bells(self.shown, *within.T)
        axes = [style.TIME, hv.Dimension("speed", unit=unit)]
        layers = self._curves(axes, _speeds, "bells", bells, chosen)
        top_times, tops = bells[np.arange(len(bells)), bells[..., 1].argmax(axis=1)].T
        fastest = np.nanmax(_speeds(self._runs, "recorded")[:, 1])
        table = self.rows.filter(["run", "stroke", "mark", "t0", "D"]).reset_index(drop=True)
        table = table.assign(**{"top (s)": top_times.round(2), "speed": tops})
        words = f"The speed, which peaks at {number(fastest)} {unit}, over each stroke's bell. "
        top = np.clip(np.nanmax(tops), fastest, 1.5 * fastest) or 1
        look: dict[str, Any] = {
            "title": self._title,
            "width": 480,
            "height": 200,
            "ylim": (0, 1.05 * top),
        }
        look["xlim"] = self._runs[0].time[0], self._runs[-1].time[-1]
        words += self._in_words("snr_v", "SNR_v")
        panel = style.finish(layers, words, table, **look | options)
        return style.grid([panel], panel_size, self._note)

    def _curves(
        self, axes: Any, line: Line, name: str, each: Floats, chosen: int | None
    ) -> list[hv.Element]:
        """The recording, `each` stroke's curve under `name` or as marked, and their sum."""
        lines = {"recorded": line([run for run in self._runs if not run.in_air], "recorded")}
        if self.result.hover:
            lines["in the air"] = line([run for run in self._runs if run.in_air], "recorded")
        lines[name] = joined(list(each[~self._marked]))
        if self._marked.any() or chosen is not None:  # a live plot keeps its layers
            lines["marked"] = joined(list(each[self._marked]) or [np.full((1, 2), np.nan)])
        lines["rebuilt"] = line(self._runs, "rebuilt")
        if chosen is not None:
            lines["chosen"] = each[chosen - self.shown.start]
        return [
            _styled(key, *((axis.name, axis.unit) for axis in axes)).clone(at)
            for key, at in lines.items()
        ]

    @cached_property
    def _marked(self) -> np.ndarray:
        return np.asarray(self.rows.get("mark", [""] * len(self.rows))) != ""

    @cached_property
    def _runs(self) -> list[Any]:
        """The runs that have strokes, cut to the time from the first shown to the first hidden."""
        (name,) = self.result.quality.index
        ends = [-np.inf, np.inf]
        for side, row in enumerate((self.shown.start, self.shown.stop)):
            if 0 < row < len(self.result.table):
                ends[side] = self.result.timing().centre.iloc[row - 1 : row + 1].mean()
        runs = [
            run for run in self.result.paths(name, *sorted(ends)) if run.run in self.rows.run.values
        ]
        if not runs:
            raise Refusal(f"Trial {name} is too short to draw: its runs have few samples.")
        return runs

    @property
    def _title(self) -> str:
        result = self.result
        name = style.short(*result.quality.index)
        return f"Trial {name}: {result.profile.name}, {result.curve.name}, {result.method}"

    @property
    def _note(self) -> str:
        times = f"strokes, from {self._runs[0].time[0]:.1f} to {self._runs[-1].time[-1]:.1f} s"
        return style.partly(len(self.rows), len(self.result.table), times)

    def _in_words(self, score: str, name: str) -> str:
        quality = self.result.quality.iloc[0]
        marked = self._marked.sum()
        return (
            f"Trial {quality.name} has {name} {quality[score]:.1f} dB with "
            f"{count(quality.strokes, 'stroke')} and an overlap of {quality.overlap:.2f}."
        ) + (f" Dotted: {count(marked, 'marked stroke')}, not well known." if marked else "")


def _speeds(runs: list[Any], path: str) -> Floats:
    """Rows of the time and the speed in the middle of each step."""
    lines = []
    for run in runs:
        steps = np.diff(run.time)
        speeds = np.linalg.norm(np.diff(getattr(run, path), axis=0), axis=1) / steps
        lines.append(np.column_stack([run.time[1:] - steps / 2, speeds]))
    time, speeds = np.vstack([np.empty((0, 2)), *lines]).T
    return series(time, speeds, offsets_of(np.fromiter(map(len, lines), int)), MAX_POINTS)


@lru_cache
def _styled(key: str, *axes: tuple[str, str]) -> hv.Curve:
    """An empty curve to clone, which is quicker than setting options at each drag in a widget."""
    x, y = (hv.Dimension(name, unit=unit) for name, unit in axes)
    return hv.Curve([], x, y, label=key).opts(**LOOKS[key], backend="bokeh")
