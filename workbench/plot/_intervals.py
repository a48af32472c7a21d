"""Feature strengths as points with intervals, a panel for each shape of term."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.langevin.result import LangevinFit
from workbench.langevin.strengths import feature_strengths
from workbench.plot import style

ROW = 17  # pixels
MEANINGS = {
    "Well": "strength (1/s); above 0 attracts",
    "Gaussian": "depth ({0}²/s); above 0 attracts",
    "Gravity": "strength ({0}³/s); above 0 attracts",
    "Barrier": "strength (1/s); above 0 holds back",
    "Drag": "extra friction (times the usual); above 0 brakes",
}


def panels(fits: Mapping[str, LangevinFit], width: int = 480) -> list[hv.Overlay]:
    """A finished panel for each shape of feature term that the fits have."""
    if not fits or not all(isinstance(fit, LangevinFit) for fit in fits.values()):
        raise ValueError("This plots results of wb.fit_langevin: pass one, or several by name.")
    tables = {name: feature_strengths(fit) for name, fit in fits.items()}
    table = pd.concat(tables, names=["fit", None]).reset_index("fit").reset_index(drop=True)
    table["key"] = [
        ", ".join(filter(None, key)) for key in zip(table.level, table.fit, strict=True)
    ]
    unit = next(iter(fits.values())).survey.units or "unit"
    unit_mass = [name or "the fit" for name, fit in fits.items() if fit.physics.frictionless]
    figures = []
    for shape, rows in table.groupby("shape", sort=False):
        meaning = MEANINGS.get(shape, "strength").format(unit)
        meaning = f"strength (for a unit mass in {', '.join(unit_mass)})" if unit_mass else meaning
        figures.append(_panel(rows, table, shape, meaning, width))
    return figures


def _panel(
    rows: pd.DataFrame, whole: pd.DataFrame, shape: str, meaning: str, width: int
) -> hv.Overlay:
    terms, levels = list(rows.term.unique()), list(whole.level.unique())
    fits, keys = list(whole.fit.unique()), sorted(rows.key.unique())
    slot = rows.key.map(keys.index) - (len(keys) - 1) / 2
    rows = rows.assign(y=-rows.term.map(terms.index) - slot / (len(keys) + 1))
    layers: list[Any] = [hv.VLine(0).opts(color=style.GREY, line_width=1, level="underlay")]
    for key, own in rows.groupby("key"):
        order = fits.index(own.fit.iloc[0])
        shade = style.colour(levels.index(own.level.iloc[0]) if len(levels) > 1 else order)
        bars = hv.Segments((own.ci_low, own.y, own.ci_high, own.y))
        points = hv.Points(own, ["estimate", "y"], ["ci_low", "ci_high"], label=style.short(key))
        points.opts(
            marker=("circle", "square", "triangle", "diamond")[order % 4],
            size=8,
            line_color=shade,
            fill_color="white" if order else shade,
            hover_tooltips=[("estimate", "@estimate"), ("95% interval", "@ci_low to @ci_high")],
        )
        layers += [bars.opts(color=shade, line_width=2), points]
    ends = np.append(rows[["ci_low", "estimate", "ci_high"]].to_numpy(), 0.0)
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    margin = 0.06 * (high - low) or 1.0
    blank = [name for name in ("fit", "level") if not rows[name].any()]
    return style.finish(
        hv.Overlay(layers),
        _in_words(rows),
        rows.drop(columns=["key", "y", "shape", *blank]),
        title=shape,
        width=width,
        height=int(np.clip(ROW * len(terms) * (len(keys) + 1), 24 * len(keys) + 40, 900)),
        xlabel=meaning,
        ylabel="",
        xlim=(low - margin, high + margin),
        ylim=(0.5 - len(terms), 0.5),
        yticks=[(-index, style.short(term)) for index, term in enumerate(terms)],
        show_legend=len(keys) > 1,
    )


def _in_words(rows: pd.DataFrame) -> str:
    parts = [
        f"{row.term}{f' ({row.key})' if row.key else ''} {row.estimate:.3g}, "
        f"from {row.ci_low:.3g} to {row.ci_high:.3g}"
        for row in rows.head(8).itertuples()
    ]
    more = f"; and {len(rows) - len(parts)} more" if len(rows) > len(parts) else ""
    return f"Strengths with 95% intervals: {'; '.join(parts)}{more}."
