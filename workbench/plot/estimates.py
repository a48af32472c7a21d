"""A Langevin fit's estimates: with their intervals, against the rate, and among shams."""

from collections.abc import Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal, instance
from workbench._support.wording import SIGNIFICANT
from workbench.langevin.fit import LangevinFit
from workbench.plot import style

ROW = 21  # pixels
MAX_TERMS = 8
MEANINGS = {
    "Well": "strength (1/s); above 0 attracts",
    "Gaussian": "depth ({0}²/s); above 0 attracts",
    "Gravity": "strength ({0}³/s); above 0 attracts",
    "Barrier": "strength (1/s); above 0 holds back",
    "Drag": "extra friction (times the usual); above 0 brakes",
}
INFLUENCES = {
    " depth": ("Is the mover drawn there?", "times as likely as at an average place"),
    " speed": ("Does it slow down there?", "times as fast as elsewhere"),
}
WIDEST = 100  # a ratio's axis ends at this, and at its inverse
FAILS = "The fit fails its checks, so no effect is shown."


def influence(fit: LangevinFit, *, panel_size: style.Size = None) -> style.Figure:
    """How many times as likely the surface makes the mover at each kind of feature, and as fast.

    Each level of the `fit` has its point and 95% interval. A hollow point is not clearly an effect.

    >>> figure = wb.plot.influence(fit)
    """
    instance(fit, LangevinFit, "the result of wb.fit_langevin")
    if fails(fit):
        return notice(panel_size)
    table = fit.influence.dropna(subset="estimate")
    levels, note = style.levels_shown(table.level, "levels")
    figures = []
    for measure, (title, meaning) in INFLUENCES.items():
        rows = table[table.term.str.endswith(measure)]
        if len(rows):
            ratios = np.exp(rows[style.INTERVAL]) if measure == " depth" else rows[style.INTERVAL]
            rows = rows.assign(
                **ratios, term=rows.term.str.removesuffix(measure), fit="", measure=meaning
            )
            rows = rows.assign(is_hollow=~(rows.p < SIGNIFICANT)).drop(columns=["se", "df"])
            figures.append(_intervals(rows, levels, [""], title, meaning, is_ratio=True))
    if not figures:
        raise Refusal("This fit has no feature's depth or speed.", "Fit wb.default_potential.")
    return style.grid(figures, panel_size, f"{note} A hollow point is no clear effect.", columns=1)


def coefficients(
    fit: LangevinFit | Mapping[str, LangevinFit], *, panel_size: style.Size = None
) -> style.Figure:
    """Each feature term's strength by level, with friction 1 and a 95% interval.

    Each shape of term has a panel. `fit` may be several fits, by name, to stand side by side.

    >>> figure = wb.plot.coefficients(fit)
    """
    fits = fit if isinstance(fit, Mapping) and fit else {"": fit}
    for each in fits.values():
        instance(each, LangevinFit, "the result of wb.fit_langevin, or several by name")
    sound: dict[str, Any] = {name: each for name, each in fits.items() if not fails(each)}
    if not sound:
        return notice(panel_size)
    table = pd.concat({name: each.feature_strengths for name, each in sound.items()}, names=["fit"])
    if (table := table.reset_index("fit").reset_index(drop=True)).empty:
        raise Refusal("There is no feature term to draw.", 'Fit one, such as wb.Well("target", 1).')
    levels, note = style.levels_shown(table.level, "levels")
    note += "".join(f' The fit "{name}" fails its checks.' for name in fits if name not in sound)
    unit = next(iter(sound.values())).model.units or "unit"
    unit_mass = [name or "the fit" for name, each in sound.items() if each.model.friction == 0]
    figures = []
    for shape, rows in table.groupby("shape", sort=False):
        meaning = MEANINGS.get(shape, "strength").format(unit)
        meaning = f"strength (for a unit mass in {', '.join(unit_mass)})" if unit_mass else meaning
        rows = rows.assign(is_hollow=rows.fit != next(iter(sound))).drop(columns="shape")
        figures.append(_intervals(rows, levels, list(sound), shape, meaning))
    return style.grid(figures, panel_size, note, columns=1)


def rates(table: pd.DataFrame, *, panel_size: style.Size = None) -> style.Figure:
    """The `table` of `compare_rates`: each estimate and its 95% interval against the rate.

    >>> figure = wb.plot.rates(wb.compare_rates(fit, study))
    """
    if not isinstance(table, pd.DataFrame) or not {"term", "rate"} <= set(table.reset_index()):
        raise ValueError("This plots the result of wb.compare_rates(fit, study).")
    if (table := table.reset_index()).empty:
        raise Refusal("There is nothing to draw: the fit has no mass and no feature term.")
    levels, note = style.levels_shown(table.level[table.level != ""], "levels")
    terms = table.term.unique()
    ticks = sorted(set(table.rate))
    look: dict[str, Any] = {"height": 140, "logx": True, "xlabel": "sampling rate (Hz)"}
    look |= {"xlim": (ticks[0] / 1.4, ticks[-1] * 1.4), "xticks": [(t, f"{t:.3g}") for t in ticks]}
    figures = []
    for term in terms[:MAX_TERMS]:
        rows = table[table.term == term]
        layers = [hv.HLine(0).opts(**style.RULE)]
        words = []
        for level, series in rows[rows.level.isin(["", *levels])].groupby("level", sort=False):
            shade = style.INK
            shift = 0.0  # so that the levels' bars stand side by side
            if level:
                shade = style.colour(levels.index(level))
                shift = (levels.index(level) + 0.5) / len(levels) - 0.5
            layers += style.error_bars(series.rate * 1.2**shift, series, level, shade)
            known = series.dropna(subset="estimate").itertuples()
            listed = ", ".join(f"{row.estimate:.3g} at {row.rate:.3g} Hz" for row in known)
            words.append(f"The {term}{level and f' ({level})'} is {listed or 'not estimated'}.")
        look["title"] = style.short(term)
        look["ylabel"] = "mass (s)" if term == "mass" else "strength"
        look["ylim"] = style.span(0, rows[style.INTERVAL])
        figures.append(style.finish(layers, " ".join(words), rows, **look))
    note += f" {style.partly(len(figures), len(terms), 'terms')}"
    if table.estimate.isna().any():
        note += " A rate without a point gave no estimate."
    return style.grid(figures, panel_size, note)


def shams(fit: LangevinFit, *, panel_size: style.Size = None) -> hv.Overlay:
    """Each feature term's z score among those of its sham copies at other visited places.

    An effect of the `fit` stands only as far as the real feature lies outside its shams.

    >>> figure = wb.plot.shams(fit)
    """
    instance(fit, LangevinFit, "the result of wb.fit_langevin")
    if fails(fit):
        return notice(panel_size)
    if (table := fit.shams).empty:
        raise Refusal("This fit has no shams.", "Fit a feature term by the corrected method.")
    row, terms = pd.factorize(table.term)
    real = table.real.to_numpy()
    scatter = 0.5 * (np.arange(len(table)) * 0.618 % 1 - 0.5)  # even, and the same every time
    copies = hv.Points((table.z_score[~real], (row + scatter)[~real]), label="sham copies")
    features = hv.Points((table.z_score[real], row[real]), label="real feature")
    words = []
    for each in table[real].itertuples():
        others = table.z_score[~real & (table.term == each.term)]
        beyond = f"{(others.abs() >= abs(each.z_score)).sum()} of its {len(others)} shams"
        words.append(f"The {each.term} has z = {each.z_score:.1f}; {beyond} are as far from 0.")
    layers = [
        hv.VLine(0).opts(**style.RULE),
        copies.opts(color=style.GREY, alpha=0.6, size=5),
        features.opts(color=style.MODEL, line_color="white", marker="diamond", size=18),
    ]
    look: dict[str, Any] = style.rows([style.short(term, 28) for term in terms], 44)
    look |= {"xlabel": "z score", "xlim": style.span(0, table.z_score)}
    return style.grid([style.finish(layers, " ".join(words), table, **look)], panel_size)


def fails(fit: Any) -> bool:
    """Whether this is a fit of which no effect may be stated."""
    return isinstance(fit, LangevinFit) and fit.verdict == "fails"


def notice(size: style.Size) -> hv.Overlay:
    """What stands in place of the figure of a fit that fails."""
    words = hv.Labels([(0, 0, FAILS.replace(", ", ",\n"))]).opts(text_font_size="9pt")
    look: dict[str, Any] = {"xlim": (-1, 1), "ylim": (-1, 1), "xaxis": None, "yaxis": None}
    return style.grid([style.finish(words, FAILS, width=300, height=80, **look)], size)


def _intervals(
    table: pd.DataFrame,
    levels: list[str],
    fits: list[str],
    title: str,
    meaning: str,
    is_ratio: bool = False,
) -> hv.Overlay:
    """A row for each term, level and fit. Colour marks the level, or else the fit."""
    rows = table[table.level.isin(levels)]
    order = [rows.fit.map(fits.index), rows.level.map(levels.index), pd.factorize(rows.term)[0]]
    rows = rows.iloc[np.lexsort(order)].reset_index()
    shades = rows.level.map(levels.index) if len(levels) > 1 else rows.fit.map(fits.index)
    keys = rows[["term", "level", "fit"]].to_numpy()
    names = [", ".join(style.short(part, 28) for part in key if part) for key in keys]
    values = rows[style.INTERVAL].to_numpy()
    parts = [
        "{}: {:.3g}, from {:.3g} to {:.3g}".format(n, *row)
        for n, row in zip(names[:MAX_TERMS], values, strict=False)
    ]
    if len(table) > len(parts):
        parts.append(f"and {len(table) - len(parts)} more")
    words = f"With 95% intervals, {meaning}. {'; '.join(parts)}."
    look: dict[str, Any] = style.rows(names, ROW) | {"xlim": style.span(0, values)}
    if is_ratio:
        values = values.clip(1 / WIDEST, WIDEST)
        reach = max(np.exp(1.1 * abs(np.log(values)).max()), 2.2)
        ticks = [0.01, 0.1, 1, 10, 100] if reach > 12 else [0.1, 0.2, 0.5, 1, 2, 5, 10]
        look |= {"logx": True, "xlim": (1 / reach, reach), "xticks": [(t, f"{t:g}") for t in ticks]}
    bars = style.row_bars(rows.index, values, "", shades.map(style.colour), rows.is_hollow)
    layers = [hv.VLine(int(is_ratio)).opts(**style.RULE), *bars]
    blank = [name for name in ("fit", "level") if not table[name].any()]
    numbers = table.drop(columns=["is_hollow", *blank])
    return style.finish(layers, words, numbers, title=title, xlabel=meaning, **look)
