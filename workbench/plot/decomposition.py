"""One trial's strokes: on its path, and under its speed. `StrokeFitter` draws with this too.

A stroke leads from one *virtual target point* to the next, and its *bell* is its speed against
time. The strokes overlap, and their sum is the *rebuilt* path. A *run* is an unbroken piece of the
recording. A *marked* stroke is one that the decomposition flags as not well known.

A result's `table` has a row for each stroke, and its `quality` one for each trial. Within a run,
stroke j leads from target point j to j + 1. Each of the runs from `Decomposition.paths` has its
number `run`, its `time`, its (sample, axis) paths `recorded` and `rebuilt`, and the flag `in_air`.
In a line that is drawn, a row of NaN is a break; `joined` and `series` thin and join lines so.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, Self

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal, instance
from workbench._support.arrays import Floats, offsets_of
from workbench._support.wording import count, number
from workbench.ktt import Decomposition
from workbench.plot import style
from workbench.plot.layers import line
from workbench.plot.layout import NOTE, TABLE, Figure, Size, finish, grid
from workbench.plot.thinning import joined, series
from workbench.trajectories.dataset import AXES, text, units

MAX_STROKES = 80
"""The most strokes in one figure."""
MAX_POINTS = 2000  # in one line
CURVE_POINTS = 17  # along one stroke
TALLEST = 1.5  # times the fastest recorded speed: taller bells run out of the frame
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

Tracer = Callable[[list[Any], str], Floats]
"""Gives the (n, 2) points to draw for some runs' "recorded" or "rebuilt" path."""


def strokes(
    result: Decomposition,
    trial: str | None = None,
    *,
    start: float = 0.0,
    panel_size: Size = None,
) -> Figure:
    """A `trial`'s path, with the `result`'s virtual target points and the strokes between them.

    By default it is the first trial that has strokes. Of a long trial 80 strokes are drawn, from
    `start` seconds on. Marked strokes, and the pen in the air, are dotted. A 3D path is drawn from
    above and from the side.

    >>> figure = wb.plot.strokes(wb.decompose(ink), "w01-1")
    """
    view = StrokeView.of(result, trial, start)
    if "z_end" not in result.table:
        return view.path(panel_size=panel_size)
    above = view.path((0, 1), title="From above")
    side = view.path((0, 2), title="From the side")
    del side.cdims[TABLE]  # both views have the same numbers
    note = above.cdims.pop(NOTE)  # and the same note, which `grid` puts under the last
    return grid([above, side], panel_size, note)


def bells(
    result: Decomposition,
    trial: str | None = None,
    *,
    start: float = 0.0,
    panel_size: Size = None,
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
    shown: slice  # of the rows of the result's table

    @classmethod
    def of(cls, result: Decomposition, trial: str | None, start: float) -> Self:
        """The first `MAX_STROKES` strokes of a trial whose centres are at or after `start`."""
        instance(result, Decomposition, "the result of wb.decompose")
        name = result.quality.strokes.gt(0).idxmax() if trial is None else text(trial)
        result = result.select(trial=name)
        if result.table.empty:
            raise Refusal(f"Trial {name} has no strokes ({result.quality.status.item()}).")
        later = np.flatnonzero(result.timing().centre >= start) if start else [0]
        if not len(later):
            raise ValueError(f"Trial {name} has no strokes after {start} s.")
        return cls.starting_at(result, int(later[0]))

    @classmethod
    def starting_at(cls, result: Decomposition, first: int) -> Self:
        """At most `MAX_STROKES` strokes of a result with one trial, from the row `first` on."""
        return cls(result, slice(first, min(first + MAX_STROKES, len(result.table))))

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The shown strokes' rows of the table."""
        return self.result.table.iloc[self.shown]

    @cached_property
    def targets(self) -> pd.DataFrame:
        """The virtual target points: `run`, `point` and the coordinates."""
        rows = self.rows
        axes = self.result.data.space.values
        firsts = rows.drop_duplicates("run")  # whose starts are points too, besides every end
        run = np.r_[firsts.run, rows.run]
        point = np.r_[firsts.stroke, rows.stroke + 1]
        columns = {axis: np.r_[firsts[f"{axis}_start"], rows[f"{axis}_end"]] for axis in axes}
        table = pd.DataFrame({"run": run, "point": point, **columns})
        return table.sort_values(["run", "point"], ignore_index=True)

    def path(
        self,
        plane: tuple[int, int] = (0, 1),
        chosen: int | None = None,
        panel_size: Size = None,
        **options: Any,
    ) -> hv.Overlay:
        """A map of the path and its strokes, on the two axes in `plane`; (0, 1) is x and y.

        `chosen` is a row of the table to stress, and `options` are HoloViews'. Only a widget
        chooses a stroke, and it draws the target points itself, as rings that can be dragged.
        """
        names = [AXES[k] for k in plane]
        axes = style.space_axes(units(self.result.data), names)
        curves = self.result.curves(self.shown, CURVE_POINTS)[..., plane]

        def trace(runs: list[Any], path: str) -> Floats:
            return joined([getattr(run, path)[:, plane] for run in runs], MAX_POINTS)

        layers = self._curves(axes, trace, "strokes", curves, chosen)
        if chosen is None:
            targets = hv.Points(self.targets, axes, ["run", "point"], label="target points")
            tips = [("run", "@run"), ("target point", "@point")]
            layers.append(targets.opts(color=style.MODEL, size=6, hover_tooltips=tips))
        seen = trace(self._runs, "recorded")
        low = np.nanmin(seen, axis=0)
        high = np.nanmax(seen, axis=0)
        reach = REACH * (high - low).max()
        at = self.targets[names].to_numpy()
        near_path = ((at > low - reach) & (at < high + reach)).all(axis=1)
        extent = style.limits(seen, at[near_path])
        words = f"The path in {' and '.join(names)}, with {len(at)} virtual target points. "
        words += self._in_words("snr_t", "SNR_t")
        upside_down = plane == (0, 1) and self.result.y_down
        look = {"title": self._title, "extent": extent, "invert_yaxis": upside_down, **options}
        return grid([finish(layers, words, self.targets, **look)], panel_size, self._note)

    def speed(
        self, chosen: int | None = None, panel_size: Size = None, **options: Any
    ) -> hv.Overlay:
        """Speed against time. The arguments are those of `path`."""
        axis = style.speed_axis(self.result.data)
        # Each bell is cut to the time of its run.
        spans = {run.run: run.time[[0, -1]] for run in self._runs}
        within = np.array([spans.get(run, (np.nan, np.nan)) for run in self.rows.run])
        bells = self.result.bells(self.shown, *within.T)  # (stroke, point, time and speed)
        layers = self._curves([style.TIME, axis], _speeds, "bells", bells, chosen)
        top_times, tops = bells[np.arange(len(bells)), bells[..., 1].argmax(axis=1)].T
        fastest = np.nanmax(_speeds(self._runs, "recorded")[:, 1])
        table = self.rows.filter(["run", "stroke", "mark", "t0", "D"]).reset_index(drop=True)
        table = table.assign(**{"top (s)": top_times.round(2), "speed": tops})
        words = (
            f"The speed, which peaks at {number(fastest)} {axis.unit}, over each stroke's bell. "
        )
        words += self._in_words("snr_v", "SNR_v")
        top = np.clip(np.nanmax(tops), fastest, TALLEST * fastest) or 1
        frame = {"width": 480, "height": 200, "xlim": self._times, "ylim": (0, 1.05 * top)}
        look = {"title": self._title, **frame, **options}
        return grid([finish(layers, words, table, **look)], panel_size, self._note)

    def _curves(
        self, axes: Any, trace: Tracer, name: str, each: Floats, chosen: int | None
    ) -> list[hv.Element]:
        """The lines of a map or of a plot of speed: the recording, the strokes, and their sum.

        `each` has every shown stroke's line, as (stroke, point, 2). Those that are not marked get
        the legend entry and the look `name`. With a `chosen` stroke the plot is a widget's, which
        keeps its layers from one edit to the next, even if one is empty.
        """
        lines = {"recorded": trace([run for run in self._runs if not run.in_air], "recorded")}
        if self.result.hover:
            lines["in the air"] = trace([run for run in self._runs if run.in_air], "recorded")
        lines[name] = joined(list(each[~self._marked]))
        if chosen is not None or self._marked.any():
            lines["marked"] = joined(list(each[self._marked]) or [np.full((1, 2), np.nan)])
        lines["rebuilt"] = trace(self._runs, "rebuilt")
        if chosen is not None:
            lines["chosen"] = each[chosen - self.shown.start]
        named = [(axis.name, axis.unit) for axis in axes]
        return [_styled(key, *named).clone(points) for key, points in lines.items()]

    @cached_property
    def _marked(self) -> np.ndarray:
        """Which of the shown strokes are marked. A result that was saved without marks has none."""
        return self.rows.reindex(columns=["mark"], fill_value="").mark.to_numpy() != ""

    @cached_property
    def _runs(self) -> list[Any]:
        """The recorded and rebuilt runs that have shown strokes, cut to the time of those.

        Where strokes are hidden, the cut is halfway between the centres of the two at the edge.
        """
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
    def _times(self) -> tuple[float, float]:
        """The first and the last second that is drawn."""
        return self._runs[0].time[0], self._runs[-1].time[-1]

    @property
    def _title(self) -> str:
        result = self.result
        name = style.short(*result.quality.index)
        return f"Trial {name}: {result.profile.name}, {result.curve.name}, {result.method}"

    @property
    def _note(self) -> str:
        start, end = self._times
        strokes = f"strokes, from {start:.1f} to {end:.1f} s"
        return style.partly(len(self.rows), len(self.result.table), strokes)

    def _in_words(self, score: str, name: str) -> str:
        """Sentences on the whole trial, with its `score` from the table of quality as `name`."""
        quality = self.result.quality.iloc[0]
        marked = self._marked.sum()
        return (
            f"Trial {quality.name} has {name} {quality[score]:.1f} dB with "
            f"{count(quality.strokes, 'stroke')} and an overlap of {quality.overlap:.2f}."
        ) + (f" Dotted: {count(marked, 'marked stroke')}, not well known." if marked else "")


def _speeds(runs: list[Any], path: str) -> Floats:
    """Rows of the time and the speed in the middle of each step of the runs.

    `path` is "recorded" or "rebuilt".
    """
    lines = []
    for run in runs:
        steps = np.diff(run.time)
        speeds = np.linalg.norm(np.diff(getattr(run, path), axis=0), axis=1) / steps
        lines.append(np.column_stack([run.time[1:] - steps / 2, speeds]))
    time, speeds = np.vstack([np.empty((0, 2)), *lines]).T
    return series(time, speeds, offsets_of(np.fromiter(map(len, lines), int)), MAX_POINTS)


@cache
def _styled(key: str, *axes: tuple[str, str]) -> hv.Curve:
    """An empty curve to clone, which is quicker than setting options at each drag in a widget."""
    dimensions = [hv.Dimension(name, unit=unit) for name, unit in axes]
    return line([], dimensions, key, **LOOKS[key], backend="bokeh")
