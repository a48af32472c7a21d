"""Feature strengths as points with intervals, a panel for each shape of term."""

from collections.abc import Mapping

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.langevin.fit import LangevinFit
from workbench.plot import style

ROW = 21  # pixels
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
    tables = {name: fit.feature_strengths for name, fit in fits.items()}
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
    """A row for each term, level and fit. Colour marks the level, and hollow points later fits."""
    term, level, fit = (
        pd.factorize(whole[name])[0][rows.index] for name in ("term", "level", "fit")
    )
    shade = [style.colour(k) for k in (level if level.any() else fit)]
    rows = rows.assign(shade=shade, fill=np.where(fit > 0, "white", shade))
    rows = rows.iloc[np.lexsort([fit, level, term])]
    rows["y"] = -np.arange(len(rows)) - 0.6 * pd.factorize(rows.term)[0]
    zero = hv.VLine(0).opts(color=style.GREY, line_width=1, level="underlay")
    bars = hv.Segments((rows.ci_low, rows.y, rows.ci_high, rows.y, rows.shade), vdims="shade")
    points = hv.Points(rows, ["estimate", "y"], ["ci_low", "ci_high", "shade", "fill"]).opts(
        size=8,
        line_color="shade",
        fill_color="fill",
        hover_tooltips=[("estimate", "@estimate"), ("95% interval", "@ci_low to @ci_high")],
    )
    names = [
        ", ".join(style.short(part, 20) for part in (row.term, row.level, row.fit) if part)
        for row in rows.itertuples()
    ]
    ends = np.append(rows[["ci_low", "estimate", "ci_high"]].to_numpy(), 0.0)
    low, high = ends[np.isfinite(ends)].min(), ends[np.isfinite(ends)].max()
    margin = 0.06 * (high - low) or 1.0
    blank = [name for name in ("fit", "level") if not rows[name].any()]
    return style.finish(
        zero * bars.opts(color="shade", line_width=2) * points,
        _in_words(rows),
        rows.drop(columns=["key", "y", "shape", "shade", "fill", *blank]),
        title=shape,
        width=width,
        height=int(ROW * (1.6 - rows.y.min())),
        xlabel=meaning,
        ylabel="",
        xlim=(low - margin, high + margin),
        ylim=(rows.y.min() - 0.8, 0.8),
        yticks=list(zip(rows.y.tolist(), names, strict=True)),
        show_legend=False,
    )


def _in_words(rows: pd.DataFrame) -> str:
    parts = [
        f"{row.term}{f' ({row.key})' if row.key else ''} {row.estimate:.3g}, "
        f"from {row.ci_low:.3g} to {row.ci_high:.3g}"
        for row in rows.head(8).itertuples()
    ]
    more = f"; and {len(rows) - len(parts)} more" if len(rows) > len(parts) else ""
    return f"Strengths with 95% intervals: {'; '.join(parts)}{more}."
