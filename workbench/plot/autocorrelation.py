"""The partial autocorrelation of a study's trials, as a box plot for each lag and axis.

A trial's *threshold* is the size beyond which its partial autocorrelation is significant.
"""

import math

import holoviews as hv
import pandas as pd
import xarray as xr

from workbench._support.wording import count
from workbench.plot import style
from workbench.plot.layers import INSIDE, rule, segments
from workbench.plot.layout import Size, finish, grid
from workbench.plot.thinning import spread

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
BOXES_WIDTH = 0.72  # of the axes' boxes together, in lags
FILLED = 0.85  # of its share of that width is a box, and the rest a gap
MOST_BOXES = 200  # for each axis
MOST_TICKS = 12
TIPS = [("lag", "@lag"), ("median", "@median{0.000}"), ("beyond threshold", "@beyond{0%}")]


def pacf(result: xr.Dataset, *, panel_size: Size = None) -> hv.Overlay:
    """Each lag's partial autocorrelation across trials (Morash and Brillinger, Fig. 2).

    Boxes are quartiles of the `result`, and whiskers reach the 5th and 95th percentiles. Grey bands
    are the quartiles of the trials' Wald thresholds, and the dashed lines their medians.

    >>> figure = wb.plot.pacf(wb.pacf(study))
    """
    if not isinstance(result, xr.Dataset) or not {"pacf", "threshold"} <= set(result.data_vars):
        raise ValueError("This plots the result of wb.pacf: call wb.plot.pacf(wb.pacf(study)).")
    thresholds = _quantiles(result.threshold)
    layers = _thresholds(thresholds.dropna())
    trials = count(result.trial.size, "trial")
    words = f"Box plots of the partial autocorrelation of {trials} at each lag."
    tables = []
    for index, name in enumerate(result.space.values.tolist()):
        table = _summary(result.sel(space=name), thresholds["median"])
        tables.append(table)
        known = table.dropna(subset="median")
        layers += _boxes(known, name, index, result.space.size)
        medians = [f"{row.median:.2f} at lag {row.lag}" for row in known.head(3).itertuples()]
        if medians:
            words += f" In {name} the median is {', '.join(medians)}."
    lags = result.lag.values
    panel = finish(
        layers,
        words,
        pd.concat(tables).sort_values("lag", kind="stable", ignore_index=True),
        height=300,
        xlabel="lag (samples)",
        xlim=(lags.min() - 0.6, lags.max() + 0.6),
        xticks=lags[:: math.ceil(lags.size / MOST_TICKS)].tolist(),
        ylabel="partial autocorrelation",
        ylim=(-1.05, 1.05),
    )
    return grid([panel], panel_size)


def _quantiles(values: xr.DataArray) -> pd.DataFrame:
    """A row for each lag, over the trials that are long enough to have it."""
    quantiles = values.transpose("trial", "lag").to_pandas().quantile(list(QUANTILES.values()))
    return quantiles.set_axis(list(QUANTILES)).T.reset_index()


def _summary(axis: xr.Dataset, threshold: pd.Series) -> pd.DataFrame:
    """For one axis, each lag's quantiles and the share of trials beyond their thresholds."""
    counts = axis.pacf.count("trial").to_series().reset_index(drop=True)
    beyond = (abs(axis.pacf) > axis.threshold).sum("trial").values
    table = _quantiles(axis.pacf).assign(threshold=threshold, share_beyond=beyond / counts)
    table.insert(1, "axis", axis.space.item())
    table.insert(2, "trials", counts)
    return table


def _thresholds(table: pd.DataFrame) -> list[hv.Element]:
    """The band and the dashed line of the thresholds' `_quantiles`, above zero and below it."""
    both = pd.concat([table, -table])
    left = abs(both.lag) - 0.5
    right = left + 1
    median = both["median"]
    band = hv.Rectangles((left, both.q25, right, both.q75))
    dashed = {"color": style.GREY, "line_dash": "dashed", "line_width": 1.2}
    return [
        rule(y=0),
        band.opts(color="#dddddd", line_color=None),
        segments(left, median, right, median, label="threshold", **dashed, **INSIDE),
    ]


def _boxes(table: pd.DataFrame, name: str, index: int, n_axes: int) -> list[hv.Element]:
    """The whiskers, the boxes and the medians of one axis's `_summary`, beside the other axes'."""
    table = table.iloc[spread(len(table), MOST_BOXES)]
    shade = style.colour(index)
    x = table.lag + style.dodge(index, n_axes, BOXES_WIDTH)
    half = FILLED * BOXES_WIDTH / n_axes / 2
    left = x - half
    right = x + half
    median = table["median"]
    boxes = hv.Rectangles(
        (left, table.q25, right, table.q75, table.lag, median, table.share_beyond),
        vdims=["lag", "median", "beyond"],
        label=name,
    )
    look = {"fill_alpha": 0.55, "show_legend": True, "hover_tooltips": TIPS, **INSIDE}
    return [
        segments(x, table.q05, x, table.q95, color=shade, line_width=1.2),
        boxes.opts(color=shade, line_color=shade, **look),
        segments(left, median, right, median, color=style.INK, **INSIDE),
    ]
