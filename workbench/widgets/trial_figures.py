"""One trial's path and speed, marked at a moment."""

from typing import Any

import holoviews as hv
import numpy as np
import xarray as xr

from workbench import plot
from workbench._support.arrays import Floats
from workbench.plot import stimulus, style
from workbench.trajectories.features import trial_stimuli
from workbench.trajectories.runs import located

SIZE = {"width": 320, "height": 280}


def overview(ds: xr.Dataset) -> Floats:
    """The corners of the box that holds the study, but for stray positions."""
    position = ds.position.values[:: ds.sizes["sample"] // 200_000 + 1]
    position = position[located(position)]
    if not len(position):
        return np.zeros((2, position.shape[1]))
    return np.percentile(position, [0.1, 99.9], axis=0)


class TrialFigures:
    """The plots of a dataset of one trial. The map also holds the points of `frame`."""

    def __init__(self, trial: xr.Dataset, frame: Floats) -> None:
        self._time, self._position = trial.time.values, trial.position.values
        self._features = stimulus.features_of(trial, trial_stimuli(trial)[0])
        span = (0, float(self._time[-1]) or 1)
        path, speed = plot.paths(trial), plot.speed(trial)
        path = path.values()[0] if isinstance(path, hv.Layout) else path
        if trial.sizes["space"] == 1:
            self._path = _Panel(path, xlim=span, ylim=_range(path))
        else:
            shown = self._position[:, :2], frame[:, :2], stimulus.outline(self._features)
            self._path = _Panel(path, extent=style.limits(*shown))
        self._speed = _Panel(speed, xlim=span, ylim=(0, _range(speed)[1]))

    def path(self, moment: float) -> hv.Overlay:
        """The path, with a dot where the mover is, and one on each moving feature."""
        points = [self._position[max(np.searchsorted(self._time, moment, "right") - 1, 0)]]
        origin = np.zeros_like(points[0])
        points += [-f.offset(origin, moment) for f in self._features if f.times is not None]
        places = [[moment, *point] if len(point) == 1 else point[:2] for point in points]
        shades = [style.REAL, *[style.INK] * (len(places) - 1)]
        dots = hv.Points((*np.transpose(places), shades), vdims="shade", label="now")
        return self._path.marked(dots.opts(color="shade", size=12, line_color="white"))

    def speed(self, moment: float) -> hv.Overlay:
        """The speed, with a line at the moment."""
        return self._speed.marked(hv.VLine(moment).opts(color=style.INK, line_width=1))


class _Panel:
    """A figure at the browser's size, to which a mark is added. Copying every layer would be slow."""

    def __init__(self, figure: hv.Overlay, **limits: Any) -> None:
        first, *others = figure.values()
        self._layers = [first.relabel("path"), *others]  # each trial's name would be a new layer
        finish: Any = style.finish_map if "extent" in limits else style.finish
        words = style.description(figure), style.numbers(figure)
        framed = finish(hv.Overlay(), *words, show_legend=False, **SIZE, **limits)
        self._options = framed.opts.get("plot").kwargs

    def marked(self, mark: hv.Element) -> hv.Overlay:
        return hv.Overlay([*self._layers, mark]).opts(**self._options)


def _range(figure: hv.Overlay) -> tuple[float, float]:
    low, high = np.nan_to_num(figure.values()[0].range(1))
    margin = 0.05 * (high - low) or 1
    return low - margin, high + margin
