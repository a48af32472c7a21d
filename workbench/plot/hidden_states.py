"""Paths coloured by hidden state, and the chance of switching against distance."""

from itertools import permutations, product
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Labels, Refusal, instance
from workbench._support.arrays import Floats, changes, offsets_at, offsets_of, ranges
from workbench._support.wording import number
from workbench.langevin.states import BENDS, GRADES, Patterns, StateFit
from workbench.plot import stimulus, style
from workbench.plot.stimulus import Line, Scene
from workbench.plot.thinning import MAX_POINTS, polyline, series, some
from workbench.trajectories.dataset import text, units
from workbench.trajectories.runs import Runs, recorded_runs
from workbench.trajectories.selection import matching, take

MAX_TRIALS = 4
MAX_CURVE_PANELS = 8
LEAST_STEPS = 20  # in a state, for a band of distances to get a point
LEAST_CHANCE = 1e-4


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
    shown, figures = some(trials, MAX_TRIALS), []
    for trial in shown:
        ds = take(fit.data, np.array([trial]))
        runs, name = recorded_runs(ds), str(ds.trial.values[0])
        samples = fit.data.first_sample.values[trial] + runs.source
        scene = _coloured(ds, runs, fit.state.values[samples], fit.n_states, len(shown))
        table = _time_in_states(fit, name)
        shares = ", ".join(f"{row.share:.0%} in state {row.state}" for row in table.itertuples())
        words = f"The path of trial {name}, coloured by state: {shares}."
        title = style.short(f"trial {name}", 36)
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
    cells = list(
        product(fit._covariates.radii, fit.models[0].choices({**(labels or {}), **named})[1])
    )
    tables = {cell: _rates(fit, *cell) for cell in some(cells, MAX_CURVE_PANELS)}
    least = max(min(table.fitted.min() for table in tables.values()) / 2, LEAST_CHANCE)
    look = {"logy": True, "ylim": (least, 1.2), "yformatter": "%g"}
    figures = []
    for (kind, level), table in tables.items():
        title = f"{fit.by} {level}" if fit.by else ""
        layers, words = _chances(fit, kind, level, table), _switching_in_words(table, kind, title)
        figures.append(style.finish(layers, words, table, title=style.short(title, 36), **look))
    return style.grid(figures, panel_size, style.partly(len(tables), len(cells), "panels"))


def _state_name(state: int, count: int) -> str:
    ends = ("slow", "fast") if count == 2 else ("slowest", "fastest")
    end = {0: ends[0], count - 1: ends[1]}.get(state) if count > 1 else None
    return f"state {state} ({end})" if end else f"state {state}"


def _state_colour(state: int) -> str:
    return style.colour(1 - state if state < 2 else state)  # the slowest stands out in vermilion


def _coloured(ds: xr.Dataset, runs: Runs, states: np.ndarray, count: int, panels: int) -> Scene:
    """A line for each state's stays, each drawn on to where the next begins."""
    budget = MAX_POINTS // (2 * max(panels, 2))
    kept = polyline(np.arange(len(states), dtype=float)[:, None], runs.offsets, budget)[:, 0]
    gap, points = np.isnan(kept), np.column_stack([runs.time, runs.position])
    run, rows = np.cumsum(gap)[~gap], kept[~gap].astype(np.int64)
    bounds = offsets_at(changes(run, states[rows]))
    counts = np.diff(bounds) + (np.append(run, -1)[bounds[1:]] == run[bounds[:-1]])
    lines = []
    for k in reversed(range(count)):
        own = states[rows[bounds[:-1]]] == k
        stays = points[rows[ranges(bounds[:-1][own], counts[own])]]
        stays = np.insert(stays, offsets_of(counts[own])[1:-1], np.nan, axis=0)
        look = {"color": _state_colour(k), "line_width": np.interp(k, [0, count - 1], [3.0, 1.2])}
        lines.append(Line(stays, _state_name(k, count), look | {"line_join": "round"}))
    return Scene(ds, lines, points[:1], {"fill_alpha": 0.0, "line_color": style.INK})  # hollow


def _time_in_states(fit: StateFit, trial: str) -> pd.DataFrame:
    stays = fit.stays[fit.stays.trial == trial].groupby(["trial", "state"]).duration
    table = stays.agg(stays="count", seconds="sum").reset_index()
    return table.assign(share=table.seconds / table.seconds.sum())


def _timeline(runs: Runs, chances: Floats) -> hv.Overlay:
    """The states' probabilities; of two, the slow one's says it all."""
    count, curves = chances.shape[1], []
    for k in range(count if count > 2 else 1):
        points = series(runs.time, chances[:, k], runs.offsets, MAX_POINTS // count)
        curve = hv.Curve(points, style.TIME, "probability", label=_state_name(k, count))
        curves.append(curve.opts(color=_state_colour(k), line_dash=style.DASHES[k % 4]))
    clear = np.mean(chances.max(axis=1) > 0.9)
    words = f"State probabilities against time: one is above 0.9 at {clear:.0%} of the samples."
    look = {"ylabel": "probability" if count > 2 else "P(state 0)", "yticks": [0, 0.5, 1]}
    return style.finish(curves, words, height=110, ylim=(-0.05, 1.05), **look)


def _fitted(fit: StateFit, kind: str, level: str, distance: Floats) -> Floats:
    return fit.transitions({kind: distance}, labels={fit.by: level} if fit.by else {})


def _rates(fit: StateFit, kind: str, level: str) -> pd.DataFrame:
    """The fitted and the observed chance of each switch, at every half doubling of distance."""
    grades, known, _, levels = Patterns.of(fit._decoding.patterns)
    k = list(fit._covariates.radii).index(kind)
    used = (grades[:, k] == grades.min(axis=1)) & (known[:, k] == 0)
    used &= levels == [text(own) for own in fit._covariates.levels].index(level)
    bands = np.arange(2 * BENDS[-1], 2 * BENDS[0] + 1)
    counts = np.zeros((len(bands), fit.n_states, fit.n_states))
    band = -(-2 * grades[used, k] // GRADES) - bands[0]  # each ends at a half doubling
    np.add.at(counts, band, fit._decoding.switches[used])
    middles = np.append(bands[0], bands[1:] - 0.5)
    distance, steps = fit._covariates.radii[kind] * 2 ** (middles / 2), counts.sum(axis=2)
    fitted = _fitted(fit, kind, level, distance)
    observed = counts / np.where(steps >= LEAST_STEPS, steps, np.nan)[:, :, None]
    keys = {"kind": kind} | ({"level": level} if fit.by else {})
    tables = [
        pd.DataFrame(keys | {"from": a, "to": b, "distance": distance}).assign(
            fitted=fitted[:, a, b], observed=observed[:, a, b], steps=steps[:, a].round()
        )
        for a, b in permutations(range(fit.n_states), 2)
    ]
    return pd.concat(tables, ignore_index=True)


def _chances(fit: StateFit, kind: str, level: str, table: pd.DataFrame) -> list[hv.Element]:
    """A line for each switch, in the colour of the state that it leads to."""
    radius, unit = fit._covariates.radii[kind], style.length_unit(units(fit.data))
    axes = f"distance to {style.short(kind)} ({unit})", "chance in one step"
    grades = np.arange(BENDS[-1] * GRADES, BENDS[0] * GRADES + 1)
    distance = radius * np.concatenate([[0.0], 2 ** (grades / GRADES), [1.1 * 2 ** BENDS[0]]])
    chances = _fitted(fit, kind, level, distance)
    layers = []
    for (a, b), rows in table.groupby(["from", "to"]):
        shade, dash = _state_colour(b), style.DASHES[(a - (a > b)) % 4]
        curve = hv.Curve((distance, chances[:, a, b]), *axes, label=f"state {a} to {b}")
        points = hv.Scatter(rows.loc[rows.observed > 0, ["distance", "observed"]].to_numpy(), *axes)
        layers.append(curve.opts(color=shade, line_width=2, line_dash=dash))
        layers.append(
            points.opts(color="white", line_color=shade, size=6, marker=style.MARKERS[a % 4])
        )
    return [*layers, hv.VLine(radius).opts(**style.RULE)]


def _switching_in_words(table: pd.DataFrame, kind: str, title: str) -> str:
    near, far = map(number, (table.distance.min(), table.distance.max()))
    words = f"The chance of switching state in one step, against the distance to a {kind}"
    words += f", for {title}." if title else "."
    for (a, b), rows in table[(table["from"] == 0) | (table.to == 0)].groupby(["from", "to"]):
        words += (
            f" From state {a} to {b} it is {rows.fitted.iloc[0]:.2g} at {near} and "
            f"{rows.fitted.iloc[-1]:.2g} at {far}."
        )
    return words
