"""The partial autocorrelation of a study's trials."""

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.wording import count
from workbench.plot import style
from workbench.plot.thinning import spread

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
TIPS = [("lag", "@lag"), ("median", "@median{0.000}"), ("beyond threshold", "@beyond{0%}")]


def pacf(result: xr.Dataset, *, panel_size: style.Size = None) -> hv.Overlay:
    """Each lag's partial autocorrelation across trials (Morash and Brillinger, Fig. 2).

    Boxes are quartiles of the `result`, and whiskers reach the 5th and 95th percentiles. Grey bands
    are the quartiles of the trials' Wald thresholds, and the dashed lines their medians.

    >>> figure = wb.plot.pacf(wb.pacf(study))
    """
    if not isinstance(result, xr.Dataset) or not {"pacf", "threshold"} <= set(result.data_vars):
        raise ValueError("This plots the result of wb.pacf: call wb.plot.pacf(wb.pacf(study)).")
    table = _summary(result)
    axes = [str(name) for name in result.space.values]
    layers = _thresholds(_quantiles(result.threshold))
    for index, name in enumerate(axes):
        width = 0.72 / len(axes)
        shift = (index - (len(axes) - 1) / 2) * width
        layers += _boxes(table[table.axis == name], name, shift, 0.85 * width, style.colour(index))
    lags = result.lag.values
    look = {"xlabel": "lag (samples)", "xlim": (lags[0] - 0.6, lags[-1] + 0.6)}
    look |= {"ylabel": "partial autocorrelation", "ylim": (-1.05, 1.05)}
    look["xticks"] = lags[:: -(-len(lags) // 12)].tolist()
    panel = style.finish(layers, _in_words(result, table), table, height=300, **look)
    return style.grid([panel], panel_size)


def _quantiles(values: xr.DataArray) -> pd.DataFrame:
    """A row for each lag, over the trials that are long enough to have it."""
    quantiles = values.transpose("trial", "lag").to_pandas().quantile(list(QUANTILES.values()))
    return quantiles.set_axis(list(QUANTILES)).T.reset_index()


def _summary(result: xr.Dataset) -> pd.DataFrame:
    tables = []
    for name in result.space.values:
        values = result.pacf.sel(space=name)
        counts = values.count("trial")
        beyond = (abs(values) > result.threshold).sum("trial") / counts.where(counts > 0)
        table = _quantiles(values).assign(
            threshold=_quantiles(result.threshold)["median"], share_beyond=beyond.values
        )
        table.insert(1, "axis", str(name))
        table.insert(2, "trials", counts.values)
        tables.append(table)
    return pd.concat(tables).sort_values("lag", kind="stable", ignore_index=True)


def _thresholds(table: pd.DataFrame) -> list[hv.Element]:
    table = table.dropna()
    left, right = table.lag - 0.5, table.lag + 0.5
    layers = [hv.HLine(0).opts(**style.RULE)]
    for sign in (1, -1):
        band = hv.Rectangles((left, sign * table.q25, right, sign * table.q75))
        middle = sign * np.repeat(table["median"].to_numpy(), 2)
        line = hv.Curve((np.column_stack([left, right]).ravel(), middle), label="threshold")
        layers.append(band.opts(color="#dddddd", line_color=None))
        layers.append(line.opts(color=style.GREY, line_dash="dashed", line_width=1.2))
    return layers


def _boxes(
    table: pd.DataFrame, name: str, shift: float, width: float, shade: str
) -> list[hv.Element]:
    table = table.dropna(subset="median")
    table = table.iloc[spread(len(table), 200)]
    x = table.lag + shift
    left, right = x - width / 2, x + width / 2
    whiskers = hv.Segments((x, table.q05, x, table.q95)).opts(color=shade, line_width=1.2)
    boxes = hv.Rectangles(
        (left, table.q25, right, table.q75, table.lag, table["median"], table.share_beyond),
        vdims=["lag", "median", "beyond"],
        label=name,
    ).opts(color=shade, line_color=shade, fill_alpha=0.55, show_legend=True, hover_tooltips=TIPS)
    medians = hv.Segments((left, table["median"], right, table["median"]))
    return [whiskers, boxes, medians.opts(color=style.INK, line_width=1.5)]


def _in_words(result: xr.Dataset, table: pd.DataFrame) -> str:
    trials = count(result.sizes["trial"], "trial")
    words = f"Box plots of the partial autocorrelation of {trials} at each lag."
    for name, rows in table.dropna(subset="median").groupby("axis"):
        first = zip(rows.lag[:3], rows["median"][:3], strict=True)
        medians = ", ".join(f"{median:.2f} at lag {lag}" for lag, median in first)
        words += f" In {name} the median is {medians}."
    return words
