"""The comparison of primitives: their scores, and the tests between them.

A *primitive* is one way to make a stroke: a speed *profile*, along a *curve*, fitted by a *method*.
Its *scores* are the signal-to-noise ratios of the rebuilt path (SNR_t) and velocity (SNR_v). A test
compares two primitives, `a` and `b`, that differ in one respect, its *contrast*; its `estimate` is
b's score less a's. The tables and figures that are cited are those of Ferrer and colleagues.

A comparison's `tests` have a row for each test, with its `score` and its `level`. A *level* is one
group of trials, and the level `ALL` is every trial. `PRIMITIVE` lists the columns "method",
"profile" and "curve". A test's `a` and `b` are two values of one of them, such as two curves.
"""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal, instance, one_of
from workbench._support.wording import SIGNIFICANT
from workbench.ktt import ALL, PRIMITIVE, SCORES, PrimitiveComparison
from workbench.plot import style
from workbench.plot.layers import row_bars, rule
from workbench.plot.layout import Figure, Size, finish, grid
from workbench.trajectories.dataset import text

TESTS = {"paired": ("p_adjusted", "paired t"), "mann-whitney": ("p_mann_whitney", "Mann-Whitney")}
SHADES = ["#f6c7a0", "#f2f2f2", "#a6d0ea"]  # for lower, no clear difference, and higher
ARROWS = {-1: " ▼", 0: "", 1: " ▲"}
CELL_WIDTH = 52  # pixels
CELL_HEIGHT = 26
AMONG_BEST: dict[str, Any] = {
    "name": "first, or tied",
    "shade": style.MODEL,
    "marker": "diamond",
    "size": 12,
}
BEATEN: dict[str, Any] = {"name": "beaten", "shade": style.GREY, "marker": "circle", "size": 7}
EXPECTED = "the result of wb.compare_primitives"


def ranking(comparison: PrimitiveComparison, *, panel_size: Size = None) -> hv.Overlay:
    """How far each primitive of a `comparison` is behind the winner, with a 95% interval.

    Each has its own number of strokes, and is charged for its parameters. The `best` stand out.

    >>> figure = wb.plot.ranking(wb.compare_primitives(ink, profiles=["gaussian", "lognormal"]))
    """
    instance(comparison, PrimitiveComparison, EXPECTED)
    if (table := comparison.ranking).empty:
        raise Refusal("This comparison has no ranking.", "Run wb.compare_primitives again.")
    names = [f"{profile}, {curve}" for profile, curve in table.index]
    values = table[["behind", "ci_low", "ci_high"]].to_numpy()
    layers = [rule(x=0)]
    for best, rows in table.groupby("best", sort=False).indices.items():
        layers += row_bars(rows, values[rows], **(AMONG_BEST if best else BEATEN))
    *findings, _ = comparison.findings()  # the last is on the paper's table
    panel = finish(
        layers,
        " ".join(findings),
        table,
        xlabel="BIC above the winner's, mean of a trial",
        xlim=style.span(0, values),
        **style.rows(names),
    )
    return grid([panel], panel_size)


def primitives(
    comparison: PrimitiveComparison, level: Any = ALL, *, panel_size: Size = None
) -> hv.Layout:
    """Each primitive's mean SNR_t and SNR_v, with the SD over trials (Table 1 as a picture).

    `level` chooses one level of the `comparison`'s `by`.

    >>> figure = wb.plot.primitives(wb.compare_primitives(ink, profiles=["gaussian", "lognormal"]))
    """
    instance(comparison, PrimitiveComparison, EXPECTED)
    table = comparison.table.loc[_level(comparison, level)].reset_index()
    kept = [*PRIMITIVE, "snr_t", "snr_t_sd", "snr_v", "snr_v_sd", "strokes", "overlap"]
    panels = [
        _scores(table, "snr_t", f"Path{_suffix(level)}", None),
        _scores(table, "snr_v", f"Velocity{_suffix(level)}", table[kept]),
    ]
    return grid(panels, panel_size)


def p_values(
    comparison: PrimitiveComparison,
    contrast: str = "curve",
    test: str = "paired",
    *,
    level: Any = ALL,
    curve: str | None = None,
    panel_size: Size = None,
) -> Figure:
    """The tests between curves (Fig. 5), profiles (Fig. 6) or methods, as matrices of p values.

    `contrast` is "curve", "profile" or "method". `test` is "paired", the t test with Holm's
    correction, or the paper's "mann-whitney". An arrow gives a significant difference's direction.
    Profiles are compared for one `level` of the `comparison` and on one `curve`, by default the
    last. The other matrices have rows for up to eight levels.

    >>> figure = wb.plot.p_values(wb.compare_primitives(ink, profiles=["gaussian", "lognormal"]))
    """
    instance(comparison, PrimitiveComparison, EXPECTED)
    one_of("contrast", contrast, PRIMITIVE)
    one_of("test", test, TESTS)
    tests = comparison.tests[comparison.tests.contrast == contrast]
    if tests.empty:
        raise Refusal(f"This comparison has only one {contrast}, so there is nothing to test.")
    levels, note = style.sample(tests.level[tests.level != ALL], "levels")
    levels = [ALL, *levels]
    note = note and f'{note} The rows "{ALL}" are of them all.'
    if contrast == "profile" or level != ALL:
        levels = [_level(comparison, level)]
        note = ""
    tests = tests[tests.level.isin(levels)]
    if contrast == "profile":
        curve = curve or tests.curve.iloc[-1]
        one_of("curve", curve, tests.curve.unique())
        methods = tests[tests.curve == curve].groupby("method", sort=False)
        panels = [_profiles(rows, test) for _, rows in methods]
    else:
        panels = [_one_change(rows, test) for _, rows in tests.groupby("score")]
    # A column for each profile, and room for the title.
    width = CELL_WIDTH * max(tests.filter(["profile", "a"]).nunique().max() + 1, 6)
    return grid(panels, panel_size or (width, None), note)


def _scores(table: pd.DataFrame, score: str, title: str, numbers: Any) -> hv.Overlay:
    """One score's means and SDs: a row for each profile, shared by its methods and curves."""
    profiles = list(table.profile.unique())
    curves = list(table.curve.unique())
    kinds = table.groupby(["method", "curve"], sort=False)
    layers = [rule(y=row - 0.5) for row in range(1, len(profiles))]
    spans = []
    held = []  # the values that the x axis must hold
    for index, ((method, curve), rows) in enumerate(kinds):
        mean = rows[score]
        sd = rows[f"{score}_sd"].fillna(0)
        which = curves.index(curve)
        values = np.c_[mean, mean - sd, mean + sd]
        held.append(values)
        layers += row_bars(
            rows.profile.map(profiles.index) + style.dodge(index, kinds.ngroups, 0.8),
            values,
            f"{method}, {curve}",
            style.colour(which),
            hollow=method == "paper",
            marker=style.cyclic(style.MARKERS, which),
        )
        spans.append(f"{mean.min():.1f} to {mean.max():.1f} dB for {method} on the {curve}")
    name = SCORES[score]
    words = (
        f"Over the profiles, the mean {name} is {', '.join(spans)}, with "
        f"{table.strokes.iloc[0]:.1f} strokes and an overlap of {table.overlap.min():.2f} to "
        f"{table.overlap.max():.2f}."
    )
    look = {"xlim": style.span(*held), **style.rows(profiles, 52)}
    return finish(layers, words, numbers, title=title, xlabel=f"{name} (dB)", **look)


def _one_change(tests: pd.DataFrame, test: str) -> hv.Overlay:
    """One score: a column for each profile, and a row for whatever else sets the tests apart.

    `tests` are between curves, or between methods. A row is named by each column in which they
    differ, such as "refined, blind" where there are several methods and levels.
    """
    tests = tests.assign(pair=tests.b + " against " + tests.a)
    first = tests.iloc[0]
    apart = [name for name in ("method", "curve", "pair", "level") if tests[name].nunique() > 1]
    tests = tests.sort_values(apart[:1], kind="stable")
    row = list(map(", ".join, tests[apart].values))
    cells = tests.assign(row=row, column=tests.profile, gain=tests.estimate)
    title = f"{SCORES[first.score]}: {f'{first.contrast}s' if 'pair' in apart else first.pair}"
    return _matrix(cells, test, list(cells.row.unique()), list(cells.column.unique()), title)


def _profiles(tests: pd.DataFrame, test: str) -> hv.Overlay:
    """Each row's profile against each column's: SNR_t below the diagonal, and SNR_v above."""
    names = list(dict.fromkeys([*tests.a, *tests.b]))
    first = tests.iloc[0]
    below = tests.score == "snr_t"
    # Above the diagonal a and b change places, so a gain is always the row's less the column's.
    cells = tests.assign(
        row=tests.b.where(below, tests.a),
        column=tests.a.where(below, tests.b),
        gain=tests.estimate.where(below, -tests.estimate),
    )
    title = f"{first.method}, {first.curve}{_suffix(first.level)}"
    return _matrix(cells, test, names, names, title, "SNR_t below the diagonal, SNR_v above")


def _matrix(
    cells: pd.DataFrame, test: str, rows: list, columns: list, title: str, xlabel: str = ""
) -> hv.Overlay:
    """A matrix of p values, with these `rows` from the top and these `columns`.

    `cells` are tests, each with its `row`, its `column`, and the `gain` whose sign its arrow shows.
    """
    p_column, name = TESTS[test]
    p = cells[p_column]
    significant = p < SIGNIFICANT
    side = np.sign(cells.gain.where(significant).fillna(0))
    marks = p.map(_p) + side.map(ARROWS)
    axes = [hv.Dimension("column", values=columns), hv.Dimension("row", values=rows[::-1])]
    shades = hv.HeatMap((cells.column, cells.row, side), axes, "side")
    shades.opts(cmap=SHADES, clim=(-1, 1), line_color="white", line_alpha=1, line_width=2)
    labels = hv.Labels((cells.column, cells.row, marks), axes, "mark")
    labels.opts(text_font_size="8pt", text_color=style.INK)
    words = f"{title}, by the {name} test: {significant.sum()} of {p.size} p values are below"
    kept = ["level", "score", *PRIMITIVE, "a", "b", "estimate", p_column]
    return finish(
        [shades, labels],
        f"{words} {SIGNIFICANT}." if p.count() else f"{title}: one trial allows no test.",
        cells[kept].drop(columns=cells.contrast.iloc[0]),
        title=f"{style.short(title, 34)} ({name})",
        height=CELL_HEIGHT * max(len(rows), 2),
        xrotation=30,
        xlabel=xlabel,
        ylabel="",
    )


def _p(value: float) -> str:
    """A p value as short as a cell needs it: ".032", "<.001", or "-" if there is none."""
    if np.isnan(value):
        return "-"
    return "<.001" if value < 0.001 else f"{value:.3f}".lstrip("0")


def _suffix(level: Any) -> str:
    """A level as the end of a title."""
    return "" if level == ALL else f", {style.short(level)}"


def _level(comparison: PrimitiveComparison, level: Any) -> str:
    """A user's `level` as the comparison spells it, or an error that lists the levels."""
    one_of("level", level := text(level), comparison.table.index.unique("level"))
    return level
