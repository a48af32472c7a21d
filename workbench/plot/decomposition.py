"""One trial's strokes: on its path, and under its speed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, offsets_of
from workbench._support.wording import number
from workbench.ktt import (
    Decomposition,
    Track,
    as_columns,
    by_profile,
    even_trials,
    lengths,
    pick,
    points,
    rebuild_runs,
    require_strokes,
    run_slices,
    stroke_curves,
)
from workbench.plot import style, thinning
from workbench.trajectories.dataset import AXES, text, units

MAX_STROKES = 80
MAX_POINTS = 2000  # in one line
REACH = 0.3  # target points further than this share of the path's size from it are out of view
LOOKS: dict[str, dict[str, Any]] = {
    "recorded": {"color": "#b4c7d9", "line_width": 4.5},
    "strokes": {"color": style.colour(2), "line_width": 1.2, "line_dash": [4, 3]},
    "bells": {"color": style.colour(2), "line_width": 1.2},
    "rebuilt": {"color": style.INK, "line_width": 1.2},
    "chosen": {"color": style.MODEL, "line_width": 3},
}


def strokes(
    result: Decomposition, trial: str | None = None, *, start: float = 0.0
) -> hv.Overlay | hv.Layout:
    """A trial's path, with its virtual target points and the strokes between them.

    By default it is the first trial that has strokes. Of a long trial 80 strokes are drawn, from
    `start` seconds on. A 3D path is drawn from above and from the side.
    """
    view = StrokeView.of(require_strokes(result, "plot.strokes"), trial, start)
    if result.data.sizes["space"] == 2:
        return view.path()
    above = view.path((0, 1), width=330, height=280, title="From above", show_legend=False)
    side = view.path((0, 2), width=330, height=280, title="From the side", numbers=False)
    return style.panels([above, side])


def bells(result: Decomposition, trial: str | None = None, *, start: float = 0.0) -> hv.Overlay:
    """A trial's speed, recorded and rebuilt, with each stroke's bell under it (Fig. 4).

    `trial` and `start` are as for `strokes`. The bells add up as vectors, so where strokes point
    apart the speed is less than their sum.
    """
    return StrokeView.of(require_strokes(result, "plot.bells"), trial, start).speed()


@dataclass(frozen=True)
class Sketch:
    """What a figure shows: the points of each line in `LOOKS`, and its words and numbers."""

    lines: dict[str, Floats]
    words: str
    table: pd.DataFrame

    def curves(self, axes: list[hv.Dimension]) -> list[hv.Element]:
        return [hv.Curve(at, *axes, label=key).opts(**LOOKS[key]) for key, at in self.lines.items()]


@dataclass(frozen=True)
class StrokeView:
    """Some consecutive strokes of a result that has one trial, and the samples that they cover."""

    result: Decomposition
    shown: slice

    @classmethod
    def of(cls, result: Decomposition, trial: str | None, start: float) -> "StrokeView":
        name = result.quality.strokes.gt(0).idxmax() if trial is None else text(trial)
        result = result.select(trial=name)
        if not len(result.table):
            raise ValueError(f"Trial {name} has no strokes ({result.quality.status.iloc[0]}).")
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
        firsts = self.rows[self.rows.run.diff() != 0]
        at = np.concatenate([points(firsts, "start"), points(self.rows, "end")])
        run, point = np.r_[firsts.run, self.rows.run], np.r_[firsts.stroke, self.rows.stroke + 1]
        columns = {"run": run, "point": point, **dict(zip(AXES, at.T, strict=False))}
        order = np.lexsort((point, run))
        return pd.DataFrame({name: values[order] for name, values in columns.items()})

    def path(
        self,
        plane: tuple[int, int] = (0, 1),
        chosen: int | None = None,
        *,
        numbers: bool = True,
        **options: Any,
    ) -> hv.Overlay:
        """The map. `chosen` is a row of the table to stress, and `options` go to `finish_map`."""
        axes = style.space_axes(units(self.result.data), [AXES[k] for k in plane])
        sketch = self.path_sketch(plane, chosen)
        layers = sketch.curves(axes)
        if chosen is None:
            targets = hv.Points(self.targets, axes, ["run", "point"], label="target points")
            tips = [("run", "@run"), ("target point", "@point")]
            layers.append(targets.opts(color=style.MODEL, size=6, hover_tooltips=tips))
        extent = self._extent(plane)
        (left, right), (bottom, top) = extent
        wide = right - left > 1.3 * (top - bottom)
        options = {"title": self._title, "width": style.FULL if wide else 420, **options}
        table = sketch.table if numbers else None
        return style.finish_map(hv.Overlay(layers), sketch.words, table, extent=extent, **options)

    def path_sketch(self, plane: tuple[int, int], chosen: int | None) -> Sketch:
        seen, rebuilt = (_line([path[:, plane] for path in each]) for each in self._paths)
        curves = stroke_curves(self.rows, self.result.curve, 17)[..., plane]
        lines = {"recorded": seen, "strokes": _line(list(curves)), "rebuilt": rebuilt}
        lines |= {} if chosen is None else {"chosen": curves[chosen - self.shown.start]}
        words = (
            f"The path in {AXES[plane[0]]} and {AXES[plane[1]]}, with {len(self.targets)} virtual "
            f"target points. {self._in_words('snr_t', 'SNR_t')}"
        )
        return Sketch(lines, words, self.targets)

    def _extent(self, plane: tuple[int, int]) -> style.Limits:
        """The path, and the target points that are near it."""
        seen = np.concatenate(self._paths[0])[:, plane]
        low, high = seen.min(axis=0), seen.max(axis=0)
        reach = REACH * (high - low).max()
        targets = self.targets[[AXES[k] for k in plane]].to_numpy()
        near = ((targets > low - reach) & (targets < high + reach)).all(axis=1)
        return style.limits(seen, targets[near])

    def speed(self, chosen: int | None = None, **options: Any) -> hv.Overlay:
        """Speed against time. `chosen` is a row of the table to stress."""
        sketch = self.speed_sketch(chosen)
        fastest, tallest = (np.nanmax(sketch.lines[name][:, 1]) for name in ("recorded", "bells"))
        top = np.clip(tallest, fastest, 1.5 * fastest) or 1
        figure = hv.Overlay(sketch.curves([style.TIME, style.axis("speed", self._speed_unit)]))
        options = {"title": self._title, "width": 680, "height": 220, **options}
        options |= {"xlim": self._span, "ylim": (0, 1.05 * top)}
        return style.finish(figure, sketch.words, sketch.table, **options)

    def speed_sketch(self, chosen: int | None) -> Sketch:
        seen, rebuilt = (self._speeds(paths) for paths in self._paths)
        own, table = self._bells()
        lines = {"recorded": seen, "bells": _line(list(own), own.size), "rebuilt": rebuilt}
        lines |= {} if chosen is None else {"chosen": own[chosen - self.shown.start]}
        words = (
            f"The speed, which peaks at {number(np.nanmax(seen[:, 1]))} {self._speed_unit}, over "
            f"each stroke's bell. {self._in_words('snr_v', 'SNR_v')}"
        )
        return Sketch(lines, words, table)

    @cached_property
    def _tracks(self) -> list[Track]:
        """The runs that have strokes, cut to the time from the first shown to the first hidden."""
        (trial,) = even_trials(self.result.data, self.result.hover)
        ends, runs = [-np.inf, np.inf], set(self.rows.run)
        for side, row in enumerate((self.shown.start, self.shown.stop)):
            if 0 < row < len(self.result.table):
                ends[side] = self.result.timing().centre.iloc[row - 1 : row + 1].mean()
        tracks = []
        for track in (track for track in trial.tracks if track.run in runs):
            a, b = np.searchsorted(track.time, sorted(ends))
            a = min(a, len(track.time) - 2)
            b = max(b, a + 2)
            tracks.append(Track(track.run, track.time[a:b], track.path[a:b]))
        if not tracks:
            raise ValueError(f"Trial {trial.name} is too short to draw: its runs have few samples.")
        return sorted(tracks, key=lambda track: track.time[0])

    @cached_property
    def _paths(self) -> tuple[list[Floats], list[Floats]]:
        """Each track as it was recorded, and as it is rebuilt."""
        rows = as_columns(self.result.table)
        slices = {run: own for (_, run), own in run_slices(rows).items()}
        runs, times = zip(*((slices[k.run], k.time) for k in self._tracks), strict=True)
        rebuilt = rebuild_runs(rows, runs, times, self.result.profile, self.result.curve)
        return [track.path for track in self._tracks], rebuilt

    def _speeds(self, paths: list[Floats]) -> Floats:
        times = [track.time[1:] - track.step / 2 for track in self._tracks]
        speeds = [
            lengths(np.diff(path, axis=0)) / track.step
            for track, path in zip(self._tracks, paths, strict=True)
        ]
        offsets = offsets_of(np.array([len(time) for time in times]))
        return thinning.series(np.concatenate(times), np.concatenate(speeds), offsets, MAX_POINTS)

    def _bells(self) -> tuple[Floats, pd.DataFrame]:
        """Each bell while its run lasts, as (stroke, sample, time and speed), and its numbers."""
        rows, spans = as_columns(self.rows), {k.run: k.time[[0, -1]] for k in self._tracks}
        within = np.array([spans.get(run, (np.nan, np.nan)) for run in rows["run"]])
        own = np.empty((len(within), 40, 2))
        for profile, which in by_profile(rows, self.result.profile):
            some = pick(rows, which)
            ends = np.clip(profile.quantile(some, [1e-3, 0.997]), *within[which].T[..., None])
            time = np.linspace(ends[:, 0], ends[:, 1], own.shape[1], axis=1)
            density = profile.distribution.pdf(time, *(x[:, None] for x in profile.law(some)))
            own[which] = np.stack([time, np.abs(some["D"])[:, None] * density], axis=-1)
        tops = own[np.arange(len(own)), own[..., 1].argmax(axis=1)]
        table = {name: rows[name] for name in ("run", "stroke", "t0", "D")}
        return own, pd.DataFrame(table | {"top (s)": tops[:, 0].round(2), "speed": tops[:, 1]})

    @property
    def _span(self) -> tuple[float, float]:
        return self._tracks[0].time[0], self._tracks[-1].time[-1]

    @property
    def _speed_unit(self) -> str:
        return f"{style.length_unit(units(self.result.data))}/s"

    @property
    def _title(self) -> str:
        name, result = style.short(self.result.quality.index[0]), self.result
        return f"Trial {name}: {result.profile.name}, {result.curve.name}, {result.method}"

    def _in_words(self, score: str, name: str) -> str:
        quality = self.result.quality.iloc[0]
        words = (
            f"Trial {quality.name} has {name} {quality[score]:.1f} dB with {quality.strokes:,} "
            f"stroke{'s' if quality.strokes > 1 else ''} and an overlap of {quality.overlap:.2f}."
        )
        if len(self.rows) < quality.strokes:
            first, last = self._span
            words += f" The {len(self.rows)} from {first:.1f} to {last:.1f} s are shown."
        return words


def _line(pieces: list[Floats], limit: int = MAX_POINTS) -> Floats:
    offsets = offsets_of(np.array([len(piece) for piece in pieces]))
    return thinning.polyline(np.concatenate(pieces), offsets, limit)
