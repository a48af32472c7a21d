"""Where trials spend their time."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, whole
from workbench._support.wording import number
from workbench.plot import stimulus, style
from workbench.trajectories.dataset import AXES, label, units, validate
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.selection import take

SHARE = "time (%)"
STRAYS = 0.0005  # the share of positions that the grid leaves out on each side
COLOURED = 0.98  # the share of cells within the range of colours; a start would dim all others


def occupancy(
    ds: xr.Dataset, by: str | None = None, *, cells: int = 24, panel_size: style.Size = None
) -> style.Figure:
    """The share of time spent in each cell of a grid, for each level of the label `by`.

    `cells` counts them along the longer axis. Time in gaps is not counted, and long trials weigh
    more. The features are those that all of a panel's trials share. Three axes are seen from above.

    >>> figure = wb.plot.occupancy(study, by="group")
    """
    groups = style.split(label(ds, by) if by else [""] * (len(validate(ds)) - 1))
    levels, note = style.levels_shown(groups, f"levels of {by}")
    sides = {level and f"{by} {level}": take(ds, groups[level]) for level in levels}
    return style.grid(occupancy_panels(sides, whole("cells", cells, 2, 200)), panel_size, note)


def occupancy_panels(sides: Mapping[str, xr.Dataset], cells: int = 24) -> list[hv.Overlay]:
    """A panel for each titled dataset, on one grid and in one range of colours."""
    runs = [diagnose(ds).observed for ds in sides.values()]
    if not all(np.nansum(side.steps()) for side in runs):
        raise Refusal("A panel's trials have no two positions in a row, and so no time to count.")
    points = np.concatenate([side.position[:, :2] for side in runs])
    low, high = np.quantile(points, [STRAYS, 1 - STRAYS], axis=0)
    size = (high - low).max() / (cells - 1) or 1.0
    counts = np.maximum(np.rint((high - low) / size) + 1, 2)
    centres = [first + size * np.arange(count) for first, count in zip(low, counts, strict=True)]
    edges = [np.append(axis, axis[-1] + size) - size / 2 for axis in centres]
    shares = []
    for side in runs:
        time = np.nan_to_num(side.steps())
        percent, _ = np.histogramdd(side.position[:, :2], edges, weights=100 * time / time.sum())
        shares.append(percent.T)
    top = np.quantile(np.extract(shares, shares), COLOURED if len(low) > 1 else 1)
    return [
        _panel(name, ds, centres, share, top)
        for (name, ds), share in zip(sides.items(), shares, strict=True)
    ]


def _panel(name: str, ds: xr.Dataset, centres: list, share: np.ndarray, top: float) -> hv.Overlay:
    """A map of the cells with these centres on each axis, or bars if there is one axis."""
    names = AXES[: len(centres)]
    title = style.short(name, 36)
    cells = dict(zip(names, map(np.ravel, np.meshgrid(*centres)), strict=True))
    table = pd.DataFrame({"panel": name, **cells, SHARE: share.ravel()})[share.ravel() > 0]
    peak = table.iloc[table[SHARE].argmax()]
    size = max(map(np.ptp, centres))
    where = ", ".join(f"{axis} = {style.coordinate(peak[axis], size)}" for axis in names)
    subject = f"Occupancy ({name})" if name else "Occupancy"
    words = f"{subject} peaks at {where}, with {share.max():.1f}% of the time."
    axes = style.space_axes(units(ds), names)
    if len(names) == 1:
        bars = hv.Histogram((*centres, share), kdims=axes, vdims=SHARE)
        bars.opts(color=style.REAL, line_color="white")
        return style.finish(bars, words, table, title=title, height=170, ylim=(0, 1.05 * top))
    key = f"{SHARE}, cut at {number(top, 2)}"
    image = hv.Image((*centres, np.where(share > 0, share, np.nan)), axes, "share")
    image.opts(cmap="Blues", clim=(0, top), colorbar=True, clabel=key)
    features = stimulus.features_of(ds)
    layers = [image, *stimulus.draw(features, axes, stimulus.kinds_of(ds))]
    extent = style.limits(np.array(image.bounds.lbrt()), stimulus.outline(features))
    look: dict[str, Any] = {
        "title": title,
        "width": 380,
        "invert_yaxis": bool(ds.attrs.get("y_down")),
    }
    return style.finish(layers, words, table, extent=extent, **look)
