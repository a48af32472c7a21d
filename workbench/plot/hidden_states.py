"""Paths coloured by hidden state, and the chance of switching against distance."""

from itertools import cycle, permutations, product
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arguments import Labels, Refusal, instance
from workbench._support.arrays import Floats, changes
from workbench._support.wording import number
from workbench.langevin.states import BENDS, GRADES, Patterns, StateFit
from workbench.plot import stimulus, style
from workbench.plot.stimulus import Line, Scene
from workbench.plot.thinning import MAX_POINTS, polyline, series, some
from workbench.trajectories.dataset import units
from workbench.trajectories.runs import Runs, recorded_runs
from workbench.trajectories.selection import matching, take

MAX_TRIALS = 4
MAX_CURVE_PANELS = 8
LEAST_STEPS = 20  # in a state, for a band of distances to get a point
LEAST_CHANCE = 1e-4  # the lowest end of the axis
TITLE_LENGTH = 36  # characters that fit over a panel
HOLLOW = {"fill_alpha": 0.0, "line_color": style.INK}  # features, so that they hide no path
# In doublings of the radius: where bands of distance end, and where their points are drawn. The
# nearest band has everything within its end.
FARTHEST, *_, NEAREST = BENDS
BAND_ENDS = np.arange(NEAREST, FARTHEST + 0.5, 0.5)
BAND_MIDDLES = np.maximum(BAND_ENDS - 0.25, NEAREST)
CURVE_RADII = np.exp2([-np.inf, *np.arange(NEAREST, FARTHEST + 0.25, 1 / GRADES)])


def states(
    fit: StateFit, *, panel_size: style.Size = None, labels: Labels | None = None, **named: Any
) -> style.Figure:
    """A `fit`'s paths coloured by their likeliest state, the slowest drawn thickest.

    `labels` choose trials as in `select`; of more than four, an even sample is shown. A single
    trial also gets its states' probabilities against time. Three axes are seen from above.

    >>> figure = wb.plot.states(wb.fit_states(study, wb.Well("target", 0.5)), stimulus="s03")
    """
    instance(fit, StateFit, "the result of wb.fit_states")
    fitted = fit.data.get_index("trial").isin(fit.stays.trial)
    trials = np.flatnonzero(matching(fit.data, {**(labels or {}), **named}) & fitted)
    if not len(trials):
        raise Refusal("None of the chosen trials has a fitted step.", "Choose others.")
    shown = some(trials, MAX_TRIALS)
    figures = []
    for trial in shown:
        ds = take(fit.data, np.array([trial]))
        name = ds.trial.item()
        runs = recorded_runs(ds)
        samples = fit.data.first_sample.values[trial] + runs.source
        lines = _lines(runs, fit.state.values[samples], fit.n_states, max(len(shown), 2))
        start = np.column_stack([runs.time, runs.position])[:1]
        scene = Scene(ds, lines, start, HOLLOW)
        table = _time_in_states(fit, name)
        shares = ", ".join(f"{row.share:.0%} in state {row.state}" for row in table.itertuples())
        words = f"The path of trial {name}, coloured by state: {shares}."
        title = style.short(f"trial {name}", TITLE_LENGTH)
        figures.append(scene.panel(stimulus.planes(ds)[0], words, table, title=title))
    if len(shown) == 1 and fit.n_states > 1:
        figures.append(_timeline(runs, fit.probabilities.values[samples]))
    note = style.partly(len(shown), len(trials), "trials")
    return style.grid(figures, panel_size, note, columns=min(len(shown), 2))


def switching(
    fit: StateFit, *, panel_size: style.Size = None, labels: Labels | None = None, **named: Any
) -> style.Figure:
    """The chance of each switch in one step, against the distance to each kind of feature.

    Lines are the `fit`, with other kinds far away, in the middle of a trial and on a first visit.
    Points are the rates among the steps for which that kind is the nearest, at any time. Each
    level of the fit's `by` has its own panels, unless `labels` choose one.

    >>> figure = wb.plot.switching(wb.fit_states(study, wb.Well("target", 0.5)))
    """
    instance(fit, StateFit, "the result of wb.fit_states")
    if fit.n_states < 2 or not fit._covariates.radii:
        raise Refusal(
            "Switching does not depend on distance in this fit.",
            'That needs two or more states, and a feature term or near=, such as near="target".',
        )
    _, levels = fit.models[0].choices({**(labels or {}), **named})
    cells = list(product(fit._covariates.radii, levels))
    tables = {cell: _rates(fit, *cell) for cell in some(cells, MAX_CURVE_PANELS)}
    least = max(pd.concat(tables.values()).fitted.min() / 2, LEAST_CHANCE)
    look: dict[str, Any] = {"logy": True, "ylim": (least, 1.2), "yformatter": "%g"}
    figures = []
    for (kind, level), table in tables.items():
        title = f"{fit.by} {level}" if fit.by else ""
        words = _switching_in_words(table, f"{kind}, for {title}" if title else kind)
        layers = _chances(fit, kind, level, table)
        title = style.short(title, TITLE_LENGTH)
        figures.append(style.finish(layers, words, table, title=title, **look))
    return style.grid(figures, panel_size, style.partly(len(tables), len(cells), "panels"))


def _state_name(state: int, count: int) -> str:
    ends = {0: " (slowest)", count - 1: " (fastest)"}
    ends = {1: {}, 2: {0: " (slow)", 1: " (fast)"}}.get(count, ends)
    return f"state {state}{ends.get(state, '')}"


def _state_colour(state: int) -> str:
    return style.colour({0: 1, 1: 0}.get(state, state))  # the slowest stands out in vermilion


def _lines(runs: Runs, states: np.ndarray, count: int, panels: int) -> list[Line]:
    """A line for each state's stays, each drawn on to where the next begins."""
    columns = np.column_stack([states, runs.time, runs.position])
    thinned = polyline(columns, runs.offsets, MAX_POINTS // (2 * panels))
    # The first point of a stay is repeated, as the last point of the stay before.
    begins = np.flatnonzero(np.diff(thinned[:, 0])) + 1
    ends = np.column_stack([thinned[begins - 1, 0], thinned[begins, 1:]])
    state, *time_and_axes = np.insert(thinned, begins, ends, axis=0).T
    lines: list[Line] = []
    for k, width in enumerate(np.linspace(3.0, 1.2, count)):
        drawn = state == k
        points = np.where(drawn, time_and_axes, np.nan).T[drawn | changes(drawn)]
        look = {"color": _state_colour(k), "line_width": width, "line_join": "round"}
        lines.insert(0, Line(points, _state_name(k, count), look))
    return lines


def _time_in_states(fit: StateFit, trial: str) -> pd.DataFrame:
    stays = fit.stays[fit.stays.trial == trial].groupby(["trial", "state"]).duration
    table = stays.agg(stays="count", seconds="sum").reset_index()
    return table.assign(share=table.seconds / table.seconds.sum())


def _timeline(runs: Runs, chances: Floats) -> hv.Overlay:
    """The states' probabilities; of two, the slow one's says it all."""
    count = len(chances.T)
    drawn, name = (count, "probability") if count > 2 else (1, "P(state 0)")
    curves = []
    for k, dash in zip(range(drawn), cycle(style.DASHES)):
        points = series(runs.time, chances[:, k], runs.offsets, MAX_POINTS // count)
        curve = hv.Curve(points, style.TIME, "probability", label=_state_name(k, count))
        curves.append(curve.opts(color=_state_colour(k), line_dash=dash))
    clear = np.mean(chances.max(axis=1) > 0.9)
    words = f"State probabilities against time: one is above 0.9 at {clear:.0%} of the samples."
    return style.finish(
        curves, words, height=110, ylim=(-0.05, 1.05), ylabel=name, yticks=[0, 0.5, 1]
    )


def _fitted(fit: StateFit, kind: str, level: str, distance: Floats) -> Floats:
    return fit.transitions({kind: distance}, labels={fit.by: level} if fit.by else {})


def _rates(fit: StateFit, kind: str, level: str) -> pd.DataFrame:
    """The fitted and the observed chance of each switch, in each band of distance."""
    covariates = fit._covariates
    patterns = Patterns.of(fit._decoding.patterns)
    k = list(covariates.radii).index(kind)
    grade = patterns.grades[:, k]
    used = (grade == patterns.grades.min(axis=1)) & (patterns.known[:, k] == 0)
    used &= patterns.level == fit.models[0].levels.index(level)
    band = np.digitize(grade / GRADES, BAND_ENDS, right=True)
    in_band = np.equal.outer(range(BAND_ENDS.size), band) & used
    counts = np.tensordot(in_band, fit._decoding.switches, 1)
    steps = counts.sum(axis=2)
    observed = counts / np.where(steps >= LEAST_STEPS, steps, np.nan)[:, :, None]
    distance = covariates.radii[kind] * np.exp2(BAND_MIDDLES)
    fitted = _fitted(fit, kind, level, distance)
    keys = {"kind": kind, "level": level} if fit.by else {"kind": kind}
    tables = [
        pd.DataFrame({**keys, "from": a, "to": b, "distance": distance}).assign(
            fitted=fitted[:, a, b], observed=observed[:, a, b], steps=steps[:, a].round()
        )
        for a, b in permutations(range(fit.n_states), 2)
    ]
    return pd.concat(tables, ignore_index=True)


def _chances(fit: StateFit, kind: str, level: str, table: pd.DataFrame) -> list[hv.Element]:
    """A line for each switch, in the colour of the state that it leads to."""
    radius = fit._covariates.radii[kind]
    unit = style.length_unit(units(fit.data))
    axes = f"distance to {style.short(kind)} ({unit})", "chance in one step"
    distance = radius * CURVE_RADII
    chances = _fitted(fit, kind, level, distance)
    layers = []
    for (a, b), rows in table.groupby(["from", "to"]):
        shade = _state_colour(b)
        dash = style.DASHES[(a - (a > b)) % len(style.DASHES)]  # the ways into b differ
        marker = style.MARKERS[a % len(style.MARKERS)]
        curve = hv.Curve((distance, chances[:, a, b]), *axes, label=f"state {a} to {b}")
        seen = rows.query("observed > 0")
        points = hv.Scatter((seen.distance, seen.observed), *axes)
        layers.append(curve.opts(color=shade, line_width=2, line_dash=dash))
        layers.append(points.opts(color="white", line_color=shade, size=6, marker=marker))
    return [*layers, hv.VLine(radius).opts(**style.RULE)]


def _switching_in_words(table: pd.DataFrame, feature: str) -> str:
    words = f"The chance of switching state in one step, against the distance to a {feature}."
    for (a, b), rows in table.groupby(["from", "to"]):
        near, *_, far = rows.itertuples()
        if 0 in (a, b):
            words += (
                f" From state {a} to {b} it is {near.fitted:.2g} at {number(near.distance)} and "
                f"{far.fitted:.2g} at {number(far.distance)}."
            )
    return words
