"""The comparison of primitives: their scores, and the tests between them."""

from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench.ktt import ALL, ALPHA, PRIMITIVE, SCORES, PrimitiveComparison
from workbench.plot import style
from workbench.trajectories.dataset import text

TESTS = {"wilcoxon": ("p_adjusted", "Wilcoxon"), "mann-whitney": ("p_mann_whitney", "Mann-Whitney")}
MARKERS = ("circle", "square", "triangle", "diamond")
MAX_LEVELS = 5
HIGHER, LOWER, NEITHER = "#a6d0ea", "#f6c7a0", "#f2f2f2"
CELL = 58, 26  # pixels


def primitives(comparison: PrimitiveComparison, level: Any = ALL) -> hv.Layout:
    """Each primitive's mean SNR_t and SNR_v, with the SD over trials (Table 1 as a picture).

    `level` chooses one level of the comparison's `by`.
    """
    table = _checked(comparison, "primitives").table.loc[_level(comparison, level)].reset_index()
    profiles, curves = list(table.profile.unique()), list(table.curve.unique())
    kinds = table.groupby(["method", "curve"], sort=False)
    figures = []
    for last, (score, name) in enumerate(SCORES.items()):
        layers = [
            hv.HSpan(row - 0.5, row + 0.5).opts(color=NEITHER, line_color=None, level="underlay")
            for row in range(0, len(profiles), 2)
        ]
        for k, ((method, curve), rows) in enumerate(kinds):
            y = rows.profile.map(profiles.index) + 0.8 * ((k + 0.5) / kinds.ngroups - 0.5)
            x, sd, which = rows[score], rows[f"{score}_sd"].fillna(0), curves.index(curve)
            shade = style.colour(which)
            label = style.short(f"{method}, {curve}")
            layers += [
                hv.Segments((x - sd, y, x + sd, y)).opts(color=shade, line_width=1.2),
                hv.Points((x, y, rows.overlap), vdims="overlap", label=label).opts(
                    marker=MARKERS[which % len(MARKERS)],
                    size=8,
                    line_color=shade,
                    fill_color="white" if method == "paper" else shade,
                    hover_tooltips=[(name, "@x{0.00} dB"), ("overlap", "@overlap{0.00}")],
                ),
            ]
        numbers = table[
            [*PRIMITIVE, "snr_t", "snr_t_sd", "snr_v", "snr_v_sd", "strokes", "overlap"]
        ]
        figures.append(
            style.finish(
                hv.Overlay(layers),
                _scores_in_words(table, score),
                numbers if last else None,
                title=f"{'Velocity' if last else 'Path'}{_suffix(level)}",
                width=style.HALF,
                height=max(52 * len(profiles), 120),
                xlabel=f"{name} (dB)",
                ylabel="",
                ylim=(-0.5, len(profiles) - 0.5),
                yticks=_ticks(profiles),
                invert_yaxis=True,
                show_legend=bool(last),
            )
        )
    return style.panels(figures)


def p_values(
    comparison: PrimitiveComparison,
    contrast: str = "curve",
    test: str = "wilcoxon",
    *,
    level: Any = ALL,
    curve: str | None = None,
) -> hv.Overlay | hv.Layout:
    """The tests between curves (Fig. 5), profiles (Fig. 6) or methods, as matrices of p values.

    `test` is "wilcoxon", paired and with Holm's correction, or the paper's "mann-whitney". An arrow
    marks a significant cell with the direction of the difference. Profiles are compared for one
    `level` and on one `curve`, by default the last. The other matrices have rows for each level.
    """
    tests = _checked(comparison, "p_values").tests
    if test not in TESTS or contrast not in PRIMITIVE:
        raise ValueError(
            'contrast is "curve", "profile" or "method", and test is "wilcoxon" or "mann-whitney"; '
            f"not {contrast!r} and {test!r}."
        )
    tests = tests[tests.contrast == contrast]
    if not len(tests):
        raise ValueError(f"This comparison has only one {contrast}, so there is nothing to test.")
    levels = list(tests.level.unique())[: MAX_LEVELS + 1]
    if contrast == "profile" or level != ALL:
        levels = [_level(comparison, level)]
    tests = tests[tests.level.isin(levels)]
    if contrast != "profile":
        return style.panels([_one_change(own, test) for _, own in tests.groupby("score")])
    curves = list(tests.curve.unique())
    if curve is not None and curve not in curves:
        raise ValueError(f"There is no curve {curve!r} here, only {', '.join(curves)}.")
    tests = tests[tests.curve == (curve or curves[-1])]
    return style.panels([_profiles(own, test) for _, own in tests.groupby("method", sort=False)])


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
    rows, columns = list(row.unique()), list(tests.profile.unique())
    yaxis = "left" if first.score == "snr_t" else "bare"
    return _matrix(cells, tests, test, rows, columns, title, yaxis=yaxis)


def _profiles(tests: pd.DataFrame, test: str) -> hv.Overlay:
    """Each row's profile against each column's: SNR_t below the diagonal, and SNR_v above."""
    names, below = list(dict.fromkeys([*tests.a, *tests.b])), tests.score == "snr_t"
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
    **options: Any,
) -> hv.Overlay:
    column, name = TESTS[test]
    p, x, y = tests[column], cells.column.map(columns.index), cells.row.map(rows.index)
    sides = [(p < ALPHA) & (cells.gain > 0), (p < ALPHA) & (cells.gain < 0)]
    shades = np.select(sides, [HIGHER, LOWER], NEITHER)
    marks = np.char.add([_p(value) for value in p], np.select(sides, [" ▲", " ▼"], ""))
    boxes = hv.Rectangles((x - 0.5, y - 0.5, x + 0.5, y + 0.5, shades), vdims="shade")
    labels = hv.Labels((x, y, marks), vdims="mark")
    words = (
        f"{title}, by the {name} test: {(p < ALPHA).sum()} of {len(p)} p values are below {ALPHA}."
    )
    kept = ["level", "score", *PRIMITIVE, "a", "b", "estimate", column]
    return style.finish(
        boxes.opts(color="shade", line_color="white", line_width=2)
        * labels.opts(text_font_size="8pt", text_color=style.INK),
        words if p.notna().any() else f"{title}: one trial allows no test.",
        tests[kept].drop(columns=tests.contrast.iloc[0]),
        title=f"{style.short(title, 34)} ({name})",
        width=CELL[0] * max(len(columns), 6),
        height=CELL[1] * max(len(rows), 2),
        xlim=(-0.5, len(columns) - 0.5),
        ylim=(-0.5, len(rows) - 0.5),
        xticks=_ticks(columns, 9),
        yticks=_ticks(rows),
        invert_yaxis=True,
        show_legend=False,
        **{"xlabel": "", "ylabel": ""} | options,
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


def _ticks(names: list[str], length: int = style.MAX_LABEL) -> list[tuple[int, str]]:
    return [(k, style.short(name, length)) for k, name in enumerate(names)]


def _suffix(level: Any) -> str:
    return "" if level == ALL else f", {style.short(level)}"


def _level(comparison: PrimitiveComparison, level: Any) -> str:
    levels = list(comparison.table.index.unique("level"))
    if text(level) not in levels:
        raise ValueError(f"The comparison has no level {level!r}, only {', '.join(levels[:12])}.")
    return text(level)


def _checked(comparison: Any, function: str) -> PrimitiveComparison:
    if not isinstance(comparison, PrimitiveComparison):
        raise ValueError(f"wb.plot.{function} takes the result of wb.compare_primitives.")
    return comparison
