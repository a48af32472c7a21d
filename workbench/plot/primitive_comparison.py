"""The comparison of primitives: their scores, and the tests between them."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal, instance, one_of
from workbench._support.wording import SIGNIFICANT
from workbench.ktt import ALL, PRIMITIVE, SCORES, PrimitiveComparison
from workbench.plot import style
from workbench.trajectories.dataset import text

TESTS = {"paired": ("p_adjusted", "paired t"), "mann-whitney": ("p_mann_whitney", "Mann-Whitney")}
SHADES = ["#f6c7a0", "#f2f2f2", "#a6d0ea"]  # for lower, no clear difference, and higher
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


def ranking(comparison: PrimitiveComparison, *, panel_size: style.Size = None) -> hv.Overlay:
    """How far each primitive of a `comparison` is behind the winner, with a 95% interval.

    Each has its own number of strokes, and is charged for its parameters. The `best` stand out.

    >>> figure = wb.plot.ranking(wb.compare_primitives(ink, profiles=["gaussian", "lognormal"]))
    """
    instance(comparison, PrimitiveComparison, EXPECTED)
    if (table := comparison.ranking).empty:
        raise Refusal("This comparison has no ranking.", "Run wb.compare_primitives again.")
    names = [f"{profile}, {curve}" for profile, curve in table.index]
    layers = []
    for best, rows in table.assign(y=range(len(table))).groupby("best", sort=False):
        values = rows[["behind", "ci_low", "ci_high"]]
        layers += style.row_bars(rows.y, values, **(AMONG_BEST if best else BEATEN))
    words = " ".join(comparison.findings()[:-1])  # the last is on the paper's table
    look: dict[str, Any] = style.rows(names, 21) | {
        "xlabel": "BIC above the winner's, mean of a trial"
    }
    look["xlim"] = style.span(0, table[["behind", "ci_low", "ci_high"]])
    panel = style.finish([hv.VLine(0).opts(**style.RULE), *layers], words, table, **look)
    return style.grid([panel], panel_size)


def primitives(
    comparison: PrimitiveComparison, level: Any = ALL, *, panel_size: style.Size = None
) -> hv.Layout:
    """Each primitive's mean SNR_t and SNR_v, with the SD over trials (Table 1 as a picture).

    `level` chooses one level of the `comparison`'s `by`.

    >>> figure = wb.plot.primitives(wb.compare_primitives(ink, profiles=["gaussian", "lognormal"]))
    """
    instance(comparison, PrimitiveComparison, EXPECTED)
    table = comparison.table.loc[_level(comparison, level)].reset_index()
    profiles = list(table.profile.unique())
    curves = list(table.curve.unique())
    kinds = table.groupby(["method", "curve"], sort=False)
    figures = []
    for last, (score, name) in enumerate(SCORES.items()):
        layers = [hv.HLine(row - 0.5).opts(**style.RULE) for row in range(1, len(profiles))]
        for k, ((method, curve), rows) in enumerate(kinds):
            y = rows.profile.map(profiles.index) + 0.8 * ((k + 0.5) / kinds.ngroups - 0.5)
            mean = rows[score]
            sd = rows[f"{score}_sd"].fillna(0)
            which = curves.index(curve)
            layers += style.row_bars(
                y,
                np.c_[mean, mean - sd, mean + sd],
                f"{method}, {curve}",
                style.colour(which),
                hollow=method == "paper",
                marker=style.MARKERS[which % 4],
            )
        kept = [*PRIMITIVE, "snr_t", "snr_t_sd", "snr_v", "snr_v_sd", "strokes", "overlap"]
        look: dict[str, Any] = style.rows(profiles, 52) | {"xlabel": f"{name} (dB)"}
        look["title"] = f"{'Velocity' if last else 'Path'}{_suffix(level)}"
        words = _scores_in_words(table, score)
        figures.append(style.finish(layers, words, table[kept] if last else None, **look))
    return style.grid(figures, panel_size)


def p_values(
    comparison: PrimitiveComparison,
    contrast: str = "curve",
    test: str = "paired",
    *,
    level: Any = ALL,
    curve: str | None = None,
    panel_size: style.Size = None,
) -> style.Figure:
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
    if not len(tests):
        raise Refusal(f"This comparison has only one {contrast}, so there is nothing to test.")
    levels, note = style.levels_shown(tests.level[tests.level != ALL], "levels")
    levels = [ALL, *levels]
    note = note and f'{note} The rows "{ALL}" are of them all.'
    if contrast == "profile" or level != ALL:
        levels = [_level(comparison, level)]
        note = ""
    tests = tests[tests.level.isin(levels)]
    if contrast == "profile":
        curve = curve or tests.curve.iloc[-1]
        one_of("curve", curve, list(tests.curve.unique()))
        methods = tests[tests.curve == curve].groupby("method", sort=False)
        figures = [_profiles(rows, test) for _, rows in methods]
    else:
        figures = [_one_change(rows, test) for _, rows in tests.groupby("score")]
    width = CELL_WIDTH * max(tests.filter(["profile", "a"]).nunique().max() + 1, 6)
    return style.grid(figures, panel_size or (width, None), note)


def _one_change(tests: pd.DataFrame, test: str) -> hv.Overlay:
    """One score: a column for each profile, and a row for whatever else sets the tests apart."""
    first = tests.iloc[0]
    tests = tests.assign(pair=tests.b + " against " + tests.a)
    apart = [name for name in ("method", "curve", "pair", "level") if tests[name].nunique() > 1]
    tests = tests.sort_values(apart[:1], kind="stable")
    row = tests[apart].agg(", ".join, axis=1) if apart else pd.Series("", tests.index)
    pair = first.b + " against " + first.a if "pair" not in apart else f"{first.contrast}s"
    cells = pd.DataFrame({"row": row, "column": tests.profile, "gain": tests.estimate})
    title = f"{SCORES[first.score]}: {pair}"
    return _matrix(cells, tests, test, [*row.unique()], [*tests.profile.unique()], title)


def _profiles(tests: pd.DataFrame, test: str) -> hv.Overlay:
    """Each row's profile against each column's: SNR_t below the diagonal, and SNR_v above."""
    names = list(dict.fromkeys([*tests.a, *tests.b]))
    below = tests.score == "snr_t"
    cells = {"row": tests.b.where(below, tests.a), "column": tests.a.where(below, tests.b)}
    cells["gain"] = tests.estimate.where(below, -tests.estimate)
    title = f"{tests.method.iloc[0]}, {tests.curve.iloc[0]}{_suffix(tests.level.iloc[0])}"
    note = "SNR_t below the diagonal, SNR_v above"
    return _matrix(pd.DataFrame(cells), tests, test, names, names, title, xlabel=note)


def _matrix(
    cells: pd.DataFrame,
    tests: pd.DataFrame,
    test: str,
    rows: list[str],
    columns: list[str],
    title: str,
    xlabel: str = "",
) -> hv.Overlay:
    column, name = TESTS[test]
    p = tests[column]
    rows = rows[::-1]  # the first at the top
    side = np.sign(cells.gain).where(p < SIGNIFICANT, 0).fillna(0).astype(int)
    marks = [_p(value) + ("", " ▲", " ▼")[k] for value, k in zip(p, side, strict=True)]
    axes = [hv.Dimension("column", values=columns), hv.Dimension("row", values=rows)]
    shades = hv.HeatMap((cells.column, cells.row, side), axes, "side")
    look = {"cmap": SHADES, "clim": (-1, 1), "line_color": "white"}
    labels = hv.Labels((cells.column, cells.row, marks), axes, "mark")
    labels.opts(text_font_size="8pt", text_color=style.INK)
    words = f"{title}, by the {name} test: {(p < SIGNIFICANT).sum()} of {len(p)} p values are below"
    kept = ["level", "score", *PRIMITIVE, "a", "b", "estimate", column]
    return style.finish(
        [shades.opts(**look, line_alpha=1, line_width=2), labels],
        f"{words} {SIGNIFICANT}." if p.notna().any() else f"{title}: one trial allows no test.",
        tests[kept].drop(columns=tests.contrast.iloc[0]),
        title=f"{style.short(title, 34)} ({name})",
        height=CELL_HEIGHT * max(len(rows), 2),
        xrotation=30,
        xlabel=xlabel,
        ylabel="",
    )


def _p(value: float) -> str:
    if np.isnan(value):
        return "-"
    return "<.001" if value < 0.001 else f"{value:.3f}".lstrip("0")


def _scores_in_words(table: pd.DataFrame, score: str) -> str:
    spans = [
        f"{rows[score].min():.1f} to {rows[score].max():.1f} dB for {method} on the {curve}"
        for (method, curve), rows in table.groupby(["method", "curve"], sort=False)
    ]
    return (
        f"Over the profiles, the mean {SCORES[score]} is {', '.join(spans)}, with "
        f"{table.strokes.iloc[0]:.1f} strokes and an overlap of {table.overlap.min():.2f} to "
        f"{table.overlap.max():.2f}."
    )


def _suffix(level: Any) -> str:
    return "" if level == ALL else f", {style.short(level)}"


def _level(comparison: PrimitiveComparison, level: Any) -> str:
    one_of("level", text(level), list(comparison.table.index.unique("level")))
    return text(level)
