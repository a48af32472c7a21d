"""The preference for each kind of feature, against the distance from it."""

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arguments import instance
from workbench._support.wording import number
from workbench.plot import style
from workbench.plot.thinning import some
from workbench.preferences import Preference

MOST_KINDS = 8
RATIO = hv.Dimension("ratio", label="time there over chance")


def preference(liking: Preference, *, panel_size: style.Size = None) -> style.Figure:
    """The time within each distance of a kind of feature, over what chance would give.

    There is a panel for each kind and a line for each level. The grey band holds 95% of the placebo
    layouts; of several levels it is the widest. A bar is the interval at the radius of the table.

    >>> figure = wb.plot.preference(wb.preference(study, by="group"))
    """
    instance(liking, Preference, "the result of wb.preference")
    kinds = liking.overall.kind.tolist()
    shown = some(kinds, MOST_KINDS)
    levels, note = style.levels_shown(liking.table.level, f"levels of {liking.by}")
    panels = [_panel(liking, kind, levels) for kind in shown]
    return style.grid(panels, panel_size, f"{style.partly(len(shown), len(kinds), 'kinds')} {note}")


def _panel(liking: Preference, kind: str, levels: list) -> hv.Overlay:
    curve = liking.curve[liking.curve.kind == kind]
    table = liking.table[(liking.table.kind == kind) & liking.table.level.isin(levels)]
    distance = hv.Dimension(
        "distance", label="within a distance of", unit=style.length_unit(liking.units)
    )
    band = curve.groupby("distance").agg({"chance_low": "min", "chance_high": "max"})
    chance = hv.Area(band.reset_index().to_numpy(), distance, [RATIO, "high"], label="chance")
    layers = [
        chance.opts(color=style.GREY, alpha=0.25, line_color=None),
        hv.HLine(1).opts(color=style.GREY, line_width=1),
    ]
    words = []
    for row in table.itertuples():
        index = levels.index(row.level)
        line = curve[curve.level == row.level]
        name = style.short(row.level) or "observed"
        dash = style.DASHES[index % len(style.DASHES)]
        colour = style.colour(index)
        drawn = hv.Curve((line.distance, line.ratio), distance, RATIO, label=name)
        bar = hv.Segments([(row.radius, row.ci_low, row.radius, row.ci_high)])
        layers += [
            drawn.opts(color=colour, line_width=2, line_dash=dash),
            bar.opts(color=colour, line_width=1.5),
            hv.Scatter([(row.radius, row.ratio)]).opts(color=colour, size=7),
        ]
        where = f" for {row.level}" if liking.by else ""
        words.append(f"{number(row.ratio, 2)} times chance{where}")
    radius = f"{number(table.radius.max(), 2)} {distance.unit}"
    top = np.nanmax(pd.concat([curve.ratio, table.ci_high, band.chance_high]))
    return style.finish(
        layers,
        f"The time within {radius} of the {kind} is {', '.join(words)}.",
        curve,
        title=f"Time near the {style.short(kind)}",
        xlim=(0, 1.03 * curve.distance.max()),
        ylim=(0, 1.05 * max(top, 1)),
        height=220,
    )
