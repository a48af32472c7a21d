"""One trial's strokes: on its path, and under its speed."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, offsets_of
from workbench._support.display import number
from workbench.ktt.features import require_strokes
from workbench.ktt.geometry import points
from workbench.ktt.rebuild import rebuild_runs, stroke_curves
from workbench.ktt.result import Decomposition
from workbench.ktt.sampling import Track, even_trials, lengths
from workbench.ktt.table import as_columns, by_profile, pick, run_slices
from workbench.plot import style, thinning
from workbench.trajectories.dataset import AXES, text, units

MAX_STROKES = 80
MAX_POINTS = 2000  # in one line
REACH = 0.3  # target points further than this share of the path's size from it are out of view
RECORDED, STROKE = "#b4c7d9", style.colour(2)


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
        extent: style.Limits | None = None,
        **options: Any,
    ) -> hv.Overlay:
        """The map. `chosen` is a row of the table to stress, and `options` go to `finish_map`."""
        names = [AXES[k] for k in plane]
        axes = style.space_axes(units(self.result.data), names)
        seen, rebuilt = (_line([path[:, plane] for path in each]) for each in self._paths)
        curves = stroke_curves(self.rows, self.result.curve, 17)[..., plane]
        layers = [
            hv.Curve(seen, *axes, label="recorded").opts(color=RECORDED, line_width=5),
            hv.Curve(_line(list(curves)), *axes, label="strokes").opts(
                color=STROKE, line_width=1.2, line_dash=[4, 3]
            ),
            hv.Curve(rebuilt, *axes, label="rebuilt").opts(color=style.INK, line_width=1.2),
        ]
        if chosen is None:
            targets = hv.Points(self.targets, axes, ["run", "point"], label="target points")
            tips = [("run", "@run"), ("target point", "@point")]
            layers.append(targets.opts(color=style.MODEL, size=6, hover_tooltips=tips))
        else:
            stressed = hv.Curve(curves[chosen - self.shown.start], *axes, label="chosen")
            layers.append(stressed.opts(color=style.MODEL, line_width=3))
        words = (
            f"The path in {' and '.join(names)}, with {len(self.targets)} virtual target points. "
            f"{self._in_words('snr_t', 'SNR_t')}"
        )
        extent = extent or self.extent(plane)
        (left, right), (bottom, top) = extent
        wide = right - left > 1.3 * (top - bottom)
        options = {"title": self._title, "width": style.FULL if wide else 420, **options}
        table = self.targets if numbers else None
        return style.finish_map(hv.Overlay(layers), words, table, extent=extent, **options)

    def extent(self, plane: tuple[int, int] = (0, 1)) -> style.Limits:
        """The path, and the target points that are near it."""
        seen = np.concatenate(self._paths[0])[:, plane]
        low, high = seen.min(axis=0), seen.max(axis=0)
        reach = REACH * (high - low).max()
        targets = self.targets[[AXES[k] for k in plane]].to_numpy()
        near = ((targets > low - reach) & (targets < high + reach)).all(axis=1)
        return style.limits(seen, targets[near])

    def speed(self, chosen: int | None = None, **options: Any) -> hv.Overlay:
        """Speed against time. `chosen` is a row of the table to stress."""
        unit = f"{style.length_unit(units(self.result.data))}/s"
        axes = [style.TIME, style.axis("speed", unit)]
        seen, rebuilt = (self._speeds(paths) for paths in self._paths)
        own, table = self._bells()
        layers = [
            hv.Curve(seen, *axes, label="recorded").opts(color=RECORDED, line_width=4),
            hv.Curve(_line(list(own), own.size), *axes, label="bells").opts(
                color=STROKE, line_width=1.2
            ),
            hv.Curve(rebuilt, *axes, label="rebuilt").opts(color=style.INK, line_width=1.2),
        ]
        if chosen is not None:
            stressed = hv.Curve(own[chosen - self.shown.start], *axes, label="chosen")
            layers.append(stressed.opts(color=style.MODEL, line_width=3))
        fastest = np.nanmax(seen[:, 1])
        top = np.clip(np.nanmax(own[..., 1], initial=0), fastest, 1.5 * fastest) or 1
        words = (
            f"The speed, which peaks at {number(fastest)} {unit}, over each stroke's bell. "
            f"{self._in_words('snr_v', 'SNR_v')}"
        )
        options = {"title": self._title, "width": 680, "height": 220, **options}
        span = self._tracks[0].time[0], self._tracks[-1].time[-1]
        figure = hv.Overlay(layers)
        return style.finish(figure, words, table, xlim=span, ylim=(0, 1.05 * top), **options)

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
            first, last = self._tracks[0].time[0], self._tracks[-1].time[-1]
            words += f" The {len(self.rows)} from {first:.1f} to {last:.1f} s are shown."
        return words


def _line(pieces: list[Floats], limit: int = MAX_POINTS) -> Floats:
    offsets = offsets_of(np.array([len(piece) for piece in pieces]))
    return thinning.polyline(np.concatenate(pieces), offsets, limit)
