"""Where trials spend their time: a histogram of positions, each weighted by its time step."""

from collections.abc import Mapping

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, whole
from workbench._support.arrays import Floats
from workbench._support.wording import number
from workbench.plot import stimulus, style
from workbench.plot.layout import Figure, Size, finish, grid
from workbench.trajectories.dataset import units
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.selection import take

SHARE = "time (%)"
STRAYS = 0.0005  # the share of positions that the grid leaves out on each side
COLOURED = (
    0.98  # the share of cells within the range of colours; the trials' start would dim the rest
)


def occupancy(
    ds: xr.Dataset, by: str | None = None, *, cells: int = 24, panel_size: Size = None
) -> Figure:
    """The share of time spent in each cell of a grid, for each level of the label `by`.

    `cells` counts them along the longer axis. Time in gaps is not counted, and long trials weigh
    more. The features are those that all of a panel's trials share. Three axes are seen from above.

    >>> figure = wb.plot.occupancy(study, by="group")
    """
    trials = style.split(style.trial_levels(ds, by))
    levels, note = style.sample(trials, f"levels of {by}")
    sides = {level and f"{by} {level}": take(ds, trials[level]) for level in levels}
    return grid(occupancy_panels(sides, whole("cells", cells, 2, 200)), panel_size, note)


def occupancy_panels(sides: Mapping[str, xr.Dataset], cells: int = 24) -> list[hv.Overlay]:
    """A panel for each titled dataset, on one grid of square cells and in one range of colours."""
    # The samples without glitches, in stretches that end at each gap or jump. A sample's step is
    # the time since the one before, and is NaN at the start of a stretch.
    runs = [diagnose(ds).observed for ds in sides.values()]
    points = [side.position[:, :2] for side in runs]
    seconds = [np.nan_to_num(side.steps()) for side in runs]
    if not all(map(np.any, seconds)):
        raise Refusal("A panel's trials have no two positions in a row, and so no time to count.")
    low, high = np.quantile(np.concatenate(points), [STRAYS, 1 - STRAYS], axis=0)
    # Along the longer axis, the first cell is centred on `low` and the last on `high`.
    lengths = high - low
    size = lengths.max() / (cells - 1) or 1.0
    counts = np.maximum(np.rint(lengths / size) + 1, 2)
    centres = [first + size * np.arange(count) for first, count in zip(low, counts, strict=True)]
    edges = [np.append(axis, axis[-1] + size) - size / 2 for axis in centres]
    shares = []
    for position, time in zip(points, seconds, strict=True):
        percent, _ = np.histogramdd(position, edges, weights=100 * time / time.sum())
        shares.append(percent.T)
    visited = np.extract(shares, shares)  # the shares above zero, of all panels
    top = np.quantile(visited, COLOURED if low.size > 1 else 1)  # one axis has bars, drawn whole
    return [
        _panel(name, ds, centres, share, top)
        for (name, ds), share in zip(sides.items(), shares, strict=True)
    ]


def _panel(name: str, ds: xr.Dataset, centres: list, share: Floats, top: float) -> hv.Overlay:
    """A map of the cells with these `centres` on each axis, or bars if there is one axis.

    `share` is each cell's percentage of the time, as (y, x), and `top` the end of its scale.
    """
    title = style.short(name, style.MAX_TITLE)
    cells = dict(zip("xy", map(np.ravel, np.meshgrid(*centres)), strict=False))
    percent = share.ravel()
    table = pd.DataFrame({"panel": name, **cells, SHARE: percent})[percent > 0]
    size = max(map(np.ptp, centres))
    peak = percent.argmax()
    where = ", ".join(f"{axis} = {style.coordinate(at[peak], size)}" for axis, at in cells.items())
    words = (
        f"Occupancy{name and f' ({name})'} peaks at {where}, with {percent[peak]:.1f}% of the time."
    )
    axes = style.space_axes(units(ds), cells)
    if share.ndim == 1:
        bars = hv.Histogram((*centres, share), kdims=axes, vdims=SHARE)
        bars.opts(color=style.REAL, line_color="white")
        return finish([bars], words, table, title=title, height=170, ylim=(0, 1.05 * top))
    key = f"{SHARE}, cut at {number(top, 2)}"
    image = hv.Image((*centres, np.where(share, share, np.nan)), axes, "share")
    image.opts(cmap=style.AMOUNTS, clim=(0, top), colorbar=True, clabel=key)
    features = stimulus.features_of(ds)
    return finish(
        [image, *stimulus.draw(features, axes, stimulus.kinds_of(ds))],
        words,
        table,
        title=title,
        width=380,
        extent=style.limits(image.bounds.lbrt(), stimulus.outline(features)),
        invert_yaxis=stimulus.y_down(ds),
    )
