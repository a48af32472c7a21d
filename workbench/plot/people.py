"""Groups compared at a glance, with a point for each person.

The *units* are what `compare_groups` takes as independent: participants, or one person's trials.
`independent_units` gives their name, and each row's unit. A *level* is one value of the label `by`,
and `style.split` gives each level's row indices; rows without a value have the level "".
`finish` makes a panel from layers, a text alternative and a table; `grid` joins panels over a note.
"""

from collections.abc import Sequence

import holoviews as hv
import pandas as pd

from workbench._support.wording import count, listed, number
from workbench.plot import style
from workbench.plot.layers import dots, error_bars
from workbench.plot.layout import Figure, Size, finish, grid
from workbench.stats import flattened, independent_units, label_column, mean_test, value_columns

MAX_PANELS = 12
MAX_UPRIGHT = 3  # the names of more levels are slanted


def groups(
    table: pd.DataFrame,
    by: str,
    values: str | Sequence[str] | None = None,
    *,
    panel_size: Size = None,
) -> Figure:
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
    levels, note = style.sample(filter(None, rows), f"levels of {by}")
    means = {level: numbers.iloc[rows[level]].groupby(unit[rows[level]]).mean() for level in levels}
    panels = [
        _panel(means, name, style.measure_label(name, table), unit_name)
        for name in numbers.columns[:MAX_PANELS]
    ]
    note += f" {style.partly(MAX_PANELS, numbers.columns.size, 'values')}"
    return grid(panels, panel_size, note)


def _panel(means: dict[str, pd.DataFrame], name: str, ylabel: str, unit_name: str) -> hv.Overlay:
    """The column `name` of each level's units' `means`, at x = 0, 1, 2 and so on."""
    layers = []
    summaries = {}
    words = []
    for x, (level, of_units) in enumerate(means.items()):
        points = of_units[name].dropna().values
        scattered = x + style.jitter(points.size), points
        layers.append(dots(scattered, color=style.colour(x), alpha=0.55, size=6))
        test = mean_test(points)
        summaries[name, level] = (test.estimate, test.ci_low, test.ci_high, points.size)
        words.append(f"{number(points.mean(), 3)} for {level} ({count(points.size, unit_name)})")
    table = pd.DataFrame(summaries, [*style.INTERVAL, "n"], dtype=float).T
    n_levels = len(means)
    bars, _, centres = error_bars(range(n_levels), table, "", style.INK, marker=1)
    return finish(
        [*layers, bars, centres],
        f"The mean {name} is {listed(words)}.",
        table.rename_axis(["value", "level"]),
        height=170,
        xlabel="",
        xlim=(-0.5, n_levels - 0.5),
        xticks=list(enumerate(map(style.short, means))),
        xrotation=45 if n_levels > MAX_UPRIGHT else 0,
        ylabel=ylabel,
    )
