"""The preference for each kind of feature, against the distance from it.

The *ratio* is the time spent within a distance of the features, over the time within that distance
of placebo layouts: copies of the features at other places, which stand for chance.

A *level* is one value of the label `by`, such as "blind" of "group". A `Preference`'s `table` has
the ratio and its interval at one radius, for each kind and level. Its `curve` has the ratio at each
distance, with `chance_low` and `chance_high`, the range that holds 95% of the placebo layouts.
`finish` makes a panel from layers, a text alternative and a table; `grid` joins panels over a note.
"""

import holoviews as hv

from workbench._support.arguments import instance
from workbench._support.wording import number
from workbench.plot import style
from workbench.plot.layers import INSIDE, dots, line, rule, segments
from workbench.plot.layout import Figure, Size, finish, grid
from workbench.preferences import Preference

RATIO = hv.Dimension("ratio", label="time there over chance")


def preference(liking: Preference, *, panel_size: Size = None) -> Figure:
    """The time within each distance of a kind of feature, over what chance would give.

    There is a panel for each kind and a line for each level. The grey band holds 95% of the placebo
    layouts; of several levels it is the widest. A bar is the interval at the radius of the table.

    >>> figure = wb.plot.preference(wb.preference(study, by="group"))
    """
    instance(liking, Preference, "the result of wb.preference")
    kinds, kinds_note = style.sample(liking.overall.kind, "kinds")
    levels, levels_note = style.sample(liking.table.level, f"levels of {liking.by}")
    panels = [_panel(liking, kind, levels) for kind in kinds]
    return grid(panels, panel_size, f"{kinds_note} {levels_note}")


def _panel(liking: Preference, kind: str, levels: list) -> hv.Overlay:
    """One kind: the band of chance, and each level's curve with its interval at the radius."""
    curve = liking.curve[liking.curve.kind == kind]
    table = liking.table[(liking.table.kind == kind) & liking.table.level.isin(levels)]
    unit = style.length_unit(liking.units)
    distance = hv.Dimension("distance", label="within a distance of", unit=unit)
    band = curve.groupby("distance").agg({"chance_low": "min", "chance_high": "max"})
    edges = band.index, band.chance_low, band.chance_high
    chance = hv.Area(edges, distance, [RATIO, "high"], label="chance")
    layers = [
        chance.opts(color=style.GREY, alpha=0.25, line_color=None),
        rule(y=1, color=style.GREY),
    ]
    words = []
    for row in table.itertuples():
        index = levels.index(row.level)
        along = curve[curve.level == row.level]
        name = style.short(row.level) or "observed"
        shade = style.colour(index)
        layers += [
            line((along.distance, along.ratio), (distance, RATIO), name, **style.level_look(index)),
            segments(row.radius, row.ci_low, row.radius, row.ci_high, color=shade),
            dots([(row.radius, row.ratio)], color=shade, size=7, **INSIDE),
        ]
        where = f" for {row.level}" if liking.by else ""
        words.append(f"{number(row.ratio, 2)} times chance{where}")
    radius = f"{number(table.radius.max(), 2)} {unit}"
    _, top = style.span(0, 1, curve.ratio, table.ci_high, band.chance_high)
    return finish(
        layers,
        f"The time within {radius} of the {kind} is {', '.join(words)}.",
        curve,
        title=f"Time near the {style.short(kind)}",
        xlim=(0, 1.03 * curve.distance.max()),
        ylim=(0, top),
        height=220,
    )
