"""One trial's path and speed, at the browser's size."""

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
        self.duration = float(self._time[-1]) or 1.0
        span = (0, self.duration)
        path, speed = plot.paths(trial), plot.speed(trial)
        path = path.values()[0] if isinstance(path, hv.Layout) else path
        if trial.sizes["space"] == 1:
            self.path = _resized(path, xlim=span, ylim=_range(path))
        else:
            shown = self._position[:, :2], frame[:, :2], stimulus.outline(self._features)
            self.path = _resized(path, extent=style.limits(*shown))
        self.speed = _resized(speed, xlim=span, ylim=(0, _range(speed)[1]))

    def places(self, moment: float) -> Floats:
        """Where in the path's plot the mover is at a moment, and then each moving feature."""
        points = [self._position[max(np.searchsorted(self._time, moment, "right") - 1, 0)]]
        origin = np.zeros_like(points[0])
        points += [-f.offset(origin, moment) for f in self._features if f.times is not None]
        return np.array([[moment, *point] if len(point) == 1 else point[:2] for point in points])


def _resized(figure: hv.Overlay, **limits: Any) -> hv.Overlay:
    """The figure in a new frame. Finishing an empty one spares copying every layer."""
    finish: Any = style.finish_map if "extent" in limits else style.finish
    words = style.description(figure), style.numbers(figure)
    frame = finish(hv.Overlay(), *words, show_legend=False, **SIZE, **limits)
    first, *others = figure.values()
    layers = [first.relabel("path"), *others]  # each trial's name would make a new layer
    return hv.Overlay(layers).opts(**frame.opts.get("plot").kwargs)


def _range(figure: hv.Overlay) -> tuple[float, float]:
    low, high = np.nan_to_num(figure.values()[0].range(1))
    margin = 0.05 * (high - low) or 1
    return low - margin, high + margin
