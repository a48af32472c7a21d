"""A Langevin fit's estimates: with their intervals, against the rate, and among shams.

A *term* is one part of the potential, such as a well at each target, and its *shape* is its class.
A *sham* is a copy of a feature term at another visited place, where no effect is expected.
A *level* is one group of trials, such as "blind"; it is "" for an estimate that all trials share.

The tables of estimates have a row for each `term` and `level`, with the columns `estimate`,
`ci_low` and `ci_high` (together, `style.INTERVAL`). `finish` makes a panel from layers, a text
alternative for screen readers and a table; `grid` joins panels over a note. `style.sample` picks as
many items as a figure has room for, and returns them with a note that says how many there were.
"""

from collections.abc import Callable, Mapping
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal, instance
from workbench._support.wording import SIGNIFICANT
from workbench.langevin.fit import LangevinFit
from workbench.plot import style
from workbench.plot.layers import dots, error_bars, row_bars, rule
from workbench.plot.layout import Figure, Size, finish, grid

MAX_TERMS = 8  # that get a panel, or are read out in a text alternative
MAX_NAME = 28  # letters in each part of a row's name
MEANINGS = {  # the label of the x axis, by the shape; {0} is the unit of length
    "Well": "strength (1/s); above 0 attracts",
    "Gaussian": "depth ({0}²/s); above 0 attracts",
    "Gravity": "strength ({0}³/s); above 0 attracts",
    "Barrier": "strength (1/s); above 0 holds back",
    "Drag": "extra friction (times the usual); above 0 brakes",
}
INFLUENCES = {  # the title and the axis, by the ending of a term in `LangevinFit.influence`
    " depth": ("Is the mover drawn there?", "times as likely as at an average place"),
    " speed": ("Does it slow down there?", "times as fast as elsewhere"),
}
WIDEST = 100  # a ratio's axis ends at this, and at its inverse
NARROWEST = 2.2  # and reaches at least this, to show the ticks at 0.5 and 2
DECADES_FROM = 12  # a ratio's axis that reaches beyond this has ticks only at powers of ten
SHAM_ROW_HEIGHT = 44  # pixels; about twice the usual, since the shams are scattered up and down
FAILS = "The fit fails its checks, so no effect is shown."


def influence(fit: LangevinFit, *, panel_size: Size = None) -> Figure:
    """Whether each kind of feature attracts the mover, and whether it slows the mover, as ratios.

    One panel shows exp(depth): how many times as likely the surface makes the mover to be at the
    feature as at an average place. The other shows the speed at the feature over that elsewhere.
    Each level of the `fit` has its point and 95% interval. A hollow point is not clearly an effect.

    >>> figure = wb.plot.influence(fit)
    """
    instance(fit, LangevinFit, "the result of wb.fit_langevin")
    if fails(fit):
        return notice(panel_size)
    table = fit.influence.dropna(subset="estimate").drop(columns=["se", "df"])
    levels, note = style.sample(table.level, "levels")
    panels = []
    for ending, (title, meaning) in INFLUENCES.items():
        rows = table[table.term.str.endswith(ending)]
        if rows.empty:
            continue
        if ending == " depth":  # a depth is the logarithm of a ratio; a speed is a ratio already
            rows = rows.assign(**np.exp(rows[style.INTERVAL]))
        kinds = rows.term.str.removesuffix(ending)  # "target depth" becomes "target"
        rows = rows.assign(term=kinds, fit="", measure=meaning)  # the only fit needs no name
        panel = _intervals(
            rows, levels, [""], title=title, meaning=meaning, is_hollow=_is_unclear, is_ratio=True
        )
        panels.append(panel)
    if not panels:
        raise Refusal("This fit has no feature's depth or speed.", "Fit wb.default_potential.")
    return grid(panels, panel_size, f"{note} A hollow point is no clear effect.", columns=1)


def coefficients(
    fit: LangevinFit | Mapping[str, LangevinFit], *, panel_size: Size = None
) -> Figure:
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
    levels, note = style.sample(table.level, "levels")
    note += "".join(f' The fit "{name}" fails its checks.' for name in fits if name not in sound)
    first, *_ = sound  # whose points are filled
    # The paper's method may find no friction. Such a fit gives its forces for a unit mass.
    unit_mass = [name or "the fit" for name, each in sound.items() if not each.model.friction]
    panels = []
    for shape, rows in table.drop(columns="shape").groupby(table["shape"], sort=False):
        meaning = MEANINGS.get(shape, "strength").format(sound[first].model.units or "unit")
        if unit_mass:
            meaning = f"strength (for a unit mass in {', '.join(unit_mass)})"
        panel = _intervals(
            rows,
            levels,
            list(sound),
            title=shape,
            meaning=meaning,
            is_hollow=lambda row: row.fit != first,
        )
        panels.append(panel)
    return grid(panels, panel_size, note, columns=1)


def rates(table: pd.DataFrame, *, panel_size: Size = None) -> Figure:
    """The `table` of `compare_rates`: each estimate and its 95% interval against the rate.

    >>> figure = wb.plot.rates(wb.compare_rates(fit, study))
    """
    if not isinstance(table, pd.DataFrame) or not {"term", "rate"} <= set(table.reset_index()):
        raise ValueError("This plots the result of wb.compare_rates(fit, study).")
    if (table := table.reset_index()).empty:
        raise Refusal("There is nothing to draw: the fit has no mass and no feature term.")
    levels, note = style.sample(filter(None, table.level), "levels")
    terms = table.term.unique()
    ticks = np.unique(table.rate)
    look: dict[str, Any] = {
        "height": 140,
        "logx": True,
        "xlabel": "sampling rate (Hz)",
        "xlim": (ticks[0] / 1.4, ticks[-1] * 1.4),  # half a doubling to spare
        "xticks": [(tick, f"{tick:.3g}") for tick in ticks],
    }
    panels = [_by_rate(table[table.term == term], term, levels, look) for term in terms[:MAX_TERMS]]
    note += f" {style.partly(MAX_TERMS, terms.size, 'terms')}"
    if table.estimate.hasnans:
        note += " A rate without a point gave no estimate."
    return grid(panels, panel_size, note)


def shams(fit: LangevinFit, *, panel_size: Size = None) -> hv.Overlay:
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
    placed = table.assign(y=row)
    real = placed[table.real]
    copies = placed[~table.real]
    words = []
    for each in real.itertuples():
        others = copies.z_score[copies.term == each.term]
        beyond = f"{sum(abs(others) >= abs(each.z_score))} of its {others.size} shams"
        words.append(f"The {each.term} has z = {each.z_score:.1f}; {beyond} are as far from 0.")
    scattered = copies.z_score, copies.y + style.jitter(copies.y.size)
    diamond = {"color": style.MODEL, "line_color": "white", "marker": "diamond", "size": 18}
    layers = [
        rule(x=0),
        dots(scattered, None, "sham copies", color=style.GREY, alpha=0.6, size=5),
        dots((real.z_score, real.y), None, "real feature", **diamond),
    ]
    look = style.rows([style.short(term, MAX_NAME) for term in terms], SHAM_ROW_HEIGHT)
    xlim = style.span(0, table.z_score)
    panel = finish(layers, " ".join(words), table, xlabel="z score", xlim=xlim, **look)
    return grid([panel], panel_size)


def fails(fit: Any) -> bool:
    """Whether this is a fit of which no effect may be stated."""
    return isinstance(fit, LangevinFit) and fit.verdict == "fails"


def notice(size: Size) -> hv.Overlay:
    """What stands in place of the figure of a fit that fails."""
    words = hv.Labels([(0, 0, FAILS.replace(", ", ",\n"))]).opts(text_font_size="9pt")
    look: dict[str, Any] = {"xlim": (-1, 1), "ylim": (-1, 1), "xaxis": None, "yaxis": None}
    return grid([finish([words], FAILS, width=300, height=80, **look)], size)


def _by_rate(rows: pd.DataFrame, term: str, levels: list[str], look: dict[str, Any]) -> hv.Overlay:
    """One term's estimates against the rate: in black if all levels share it, or else by level."""
    layers = [rule(y=0)]
    words = []
    for level, series in rows.groupby("level", sort=False):
        if not level:
            layers += error_bars(series.rate, series, "", style.INK)
        elif level in levels:
            index = levels.index(level)
            # The levels' bars stand side by side, within a factor of 1.2 on the logarithmic axis.
            x = series.rate * 1.2 ** style.dodge(index, len(levels), 1)
            layers += error_bars(x, series, level, style.colour(index))
        else:
            continue
        known = series.dropna(subset="estimate").itertuples()
        listed = ", ".join(f"{row.estimate:.3g} at {row.rate:.3g} Hz" for row in known)
        words.append(f"The {term}{level and f' ({level})'} is {listed or 'not estimated'}.")
    return finish(
        layers,
        " ".join(words),
        rows,
        title=style.short(term),
        ylabel="mass (s)" if term == "mass" else "strength",
        ylim=style.span(0, rows[style.INTERVAL]),
        **look,
    )


def _is_unclear(row: Any) -> bool:
    """Whether a row of estimates is no clear effect, as it also is without a p value."""
    return not row.p < SIGNIFICANT


def _intervals(
    table: pd.DataFrame,
    levels: list[str],
    fits: list[str],
    *,
    title: str,
    meaning: str,
    is_hollow: Callable[[Any], bool],
    is_ratio: bool = False,
) -> hv.Overlay:
    """A panel with a point and a bar for each of the table's terms, `levels` and `fits`.

    Besides a table of estimates' usual columns, `table` has `fit`, which holds one of the names in
    `fits`. Colour marks the level or, if there is only one, the fit. `meaning` names the x axis,
    which is logarithmic for a ratio. `is_hollow(row)` says whether a row's point is left unfilled.
    """
    terms = list(table.term)
    rows = [row for row in table.itertuples() if row.level in levels]
    rows.sort(key=lambda row: (terms.index(row.term), levels.index(row.level)))
    names = []
    shades = []
    values: Any = []
    readings = []  # each row in words, for the text alternative
    for row in rows:
        name = ", ".join(
            style.short(key, MAX_NAME) for key in (row.term, row.level, row.fit) if key
        )
        names.append(name)
        shades.append(levels.index(row.level) if len(levels) > 1 else fits.index(row.fit))
        values.append((row.estimate, row.ci_low, row.ci_high))
        readings.append(f"{name}: {row.estimate:.3g}, from {row.ci_low:.3g} to {row.ci_high:.3g}")
    readings = readings[:MAX_TERMS]
    if n_omitted := len(table) - len(readings):
        readings.append(f"and {n_omitted} more")

    axis: dict[str, Any] = {"xlim": style.span(0, values)}
    if is_ratio:
        values = np.clip(values, 1 / WIDEST, WIDEST)
        # The axis is symmetric about 1, and reaches a tenth further than the farthest value.
        reach = max(np.exp(1.1 * abs(np.log(values)).max()), NARROWEST)
        ticks = [0.01, 0.1, 1, 10, 100] if reach > DECADES_FROM else [0.1, 0.2, 0.5, 1, 2, 5, 10]
        axis = {"logx": True, "xlim": (1 / reach, reach), "xticks": [(t, f"{t:g}") for t in ticks]}
    colours = list(map(style.colour, shades))
    bars = row_bars(range(len(rows)), values, "", colours, list(map(is_hollow, rows)))
    no_effect = 1 if is_ratio else 0
    blank = [name for name in ("fit", "level") if not any(table[name])]
    return finish(
        [rule(x=no_effect), *bars],
        f"With 95% intervals, {meaning}. {'; '.join(readings)}.",
        table.drop(columns=blank),
        title=title,
        xlabel=meaning,
        **style.rows(names),
        **axis,
    )
