"""Groups compared at a glance, with a point for each person."""

from collections.abc import Sequence

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.wording import count, listed, number
from workbench.plot import style
from workbench.stats import flattened, independent_units, label_column, mean_test, value_columns

MAX_PANELS = 12
GOLDEN = 0.618  # its multiples spread evenly between 0 and 1, however many there are
SPREAD = 0.5  # of a level's points, as a share of the way to the next level


def groups(
    table: pd.DataFrame,
    by: str,
    values: str | Sequence[str] | None = None,
    *,
    panel_size: style.Size = None,
) -> style.Figure:
    """A point for each participant in each level of `by`, and the level's mean with a 95% interval.

    The arguments are those of `compare_groups`, and each of up to 12 `values` has a panel. Where
    there is one participant, the points are trials.

    >>> figure = wb.plot.groups(wb.measures(study), "group", ["duration", "speed"])
    """
    table = flattened(table)
    column = label_column(table, by)
    numbers = value_columns(table, values, [column])
    unit_name, unit = independent_units(table)
    rows = style.split(table[column])
    levels, note = style.levels_shown(filter(None, rows), f"levels of {by}")
    means = {level: numbers.iloc[rows[level]].groupby(unit[rows[level]]).mean() for level in levels}
    units = table.attrs.get("units", {})
    panels = [
        _panel({level: means[level][name].dropna() for level in levels}, name, units, unit_name)
        for name in numbers.columns[:MAX_PANELS]
    ]
    note += f" {style.partly(len(panels), numbers.shape[1], 'values')}"
    return style.grid(panels, panel_size, note)


def _panel(
    means: dict[str, pd.Series], name: str, units: dict[str, str], unit_name: str
) -> hv.Overlay:
    """One value: each level's units at x = 0, 1, 2 and so on, under their mean."""
    layers = []
    summaries = {}
    words = []
    for x, (level, points) in enumerate(means.items()):
        aside = SPREAD * ((np.arange(len(points)) * GOLDEN + 0.5) % 1 - 0.5)
        dots = hv.Scatter((x + aside, points.to_numpy()))
        layers.append(dots.opts(color=style.colour(x), alpha=0.55, size=6))
        test = mean_test(points.to_numpy())
        summaries[name, level] = (test.estimate, test.ci_low, test.ci_high, len(points))
        words.append(f"{number(points.mean(), 3)} for {level} ({count(len(points), unit_name)})")
    table = pd.DataFrame(summaries, [*style.INTERVAL, "n"], dtype=float).T
    bars, _, centres = style.error_bars(range(len(table)), table, "", style.INK, marker=1)
    return style.finish(
        [*layers, bars, centres],
        f"The mean {name} is {listed(words)}.",
        table.rename_axis(["value", "level"]),
        height=170,
        xlabel="",
        xlim=(-0.5, len(table) - 0.5),
        xticks=list(enumerate(map(style.short, means))),
        xrotation=45 if len(table) > 3 else 0,
        ylabel=f"{name} ({units[name]})" if units.get(name) else name,
    )
