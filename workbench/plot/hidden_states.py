"""Paths coloured by hidden state, and the chance of switching against distance."""

from dataclasses import dataclass
from itertools import permutations, product
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, Ints, changes, offsets_at, offsets_of, ranges
from workbench._support.wording import number
from workbench.langevin.states import BENDS, GRADES, StateFit
from workbench.plot import stimulus, style
from workbench.plot.thinning import MAX_POINTS, polyline, series, spread
from workbench.trajectories.dataset import text, units
from workbench.trajectories.features import Feature, trial_stimuli
from workbench.trajectories.runs import recorded_runs
from workbench.trajectories.selection import matching, take

MAX_TRIALS = 4
MAX_CURVE_PANELS = 8
LEAST_STEPS = 20  # in a state, for a band of distances to get a point
LEAST_CHANCE = 1e-4
DASHES = ("solid", "dashed", "dotted", "dotdash")


def states(fit: StateFit, **labels: Any) -> hv.Overlay | hv.Layout:
    """Paths coloured by their likeliest state, the slowest drawn thickest.

    `labels` choose trials as in `select`; of more than four, an even sample is shown. A single
    trial also gets its states' probabilities against time. Three axes are seen from above.
    """
    ds = _checked(fit, "states").data
    chosen = np.flatnonzero(matching(ds, labels) & np.isin(ds.trial.values, fit.stays.trial))
    if not len(chosen):
        raise ValueError("None of the chosen trials has a fitted step. Choose others.")
    trials = [_Trial.of(fit, index) for index in chosen[spread(len(chosen), MAX_TRIALS)]]
    features = [feature for trial in trials for feature in trial.features]
    figures = []
    for index, trial in enumerate(trials):
        figure, extent = _coloured(trial, fit, features, MAX_POINTS // max(len(trials), 2))
        table = _time_in_states(fit, trial.name)
        shares = ", ".join(f"{row.share:.0%} in state {row.state}" for row in table.itertuples())
        words = f"The path of trial {trial.name}, coloured by state: {shares}."
        if trial is trials[-1] and len(trials) < len(chosen):
            words += f" The figure shows {len(trials)} of the {len(chosen):,} trials."
        options: dict[str, Any] = {"title": style.short(f"trial {trial.name}", 36)}
        options |= {"width": style.HALF, "show_legend": index == min(1, len(trials) - 1)}
        if len(trials) == 1:
            options["width"] = 420
        if ds.sizes["space"] == 1:
            figures.append(style.finish(figure, words, table, height=220, **options))
        else:
            height = options["width"] if len(trials) > 1 else None
            figures.append(
                style.finish_map(figure, words, table, extent=extent, height=height, **options)
            )
    if len(trials) == 1 and fit.n_states > 1:
        return style.panels([*figures, _timeline(trials[0], fit)], columns=1)
    return style.panels(figures)


def switching(fit: StateFit, **labels: Any) -> hv.Overlay | hv.Layout:
    """The chance of each switch in one step, against the distance to each kind of feature.

    Lines are the fit, with other kinds far away, in the middle of a trial and on a first visit.
    Points are the rates among the steps for which that kind is the nearest, at any time. Each
    level of the fit's `by` has its own panels, unless `labels` choose one.
    """
    if _checked(fit, "switching").n_states < 2 or not fit.cues.radii:
        raise ValueError(
            "Switching does not depend on distance in this fit. That needs two or more states, "
            'and a feature term or near=, such as near="target".'
        )
    cells = list(product(fit.cues.radii, fit.models[0].choices(labels)[1]))
    shown = [cells[k] for k in spread(len(cells), MAX_CURVE_PANELS)]
    tables = [_rates(fit, *cell) for cell in shown]
    least = max(min(table.fitted.min() for table in tables) / 2, LEAST_CHANCE)
    figures = []
    for index, ((kind, level), table) in enumerate(zip(shown, tables, strict=True)):
        title = f"{fit.by} {level}" if fit.by else ""
        words = _switching_in_words(table, kind, title)
        if table is tables[-1] and len(shown) < len(cells):
            words += f" The figure shows {len(shown)} of {len(cells)} panels."
        figures.append(
            style.finish(
                _chances(fit, kind, level, table),
                words,
                table,
                title=style.short(title, 36),
                width=style.HALF if len(shown) > 1 else style.FULL,
                logy=True,
                ylim=(least, 1.2),
                yformatter="%g",
                show_legend=index == min(1, len(shown) - 1),
            )
        )
    return style.panels(figures)


def _checked(fit: StateFit, name: str) -> StateFit:
    if not isinstance(fit, StateFit):
        raise ValueError(f"wb.plot.{name} plots the result of wb.fit_states.")
    return fit


@dataclass(frozen=True)
class _Trial:
    """One trial's located samples, in runs."""

    name: str
    time: Floats
    points: Floats  # x and y, or with one axis the time and x
    offsets: Ints
    samples: Ints
    features: list[Feature]

    @classmethod
    def of(cls, fit: StateFit, index: int) -> "_Trial":
        ds = take(fit.data, np.array([index]))
        runs, features = recorded_runs(ds), stimulus.features_of(ds, trial_stimuli(ds)[0])
        points = runs.position[:, :2]
        if points.shape[1] == 1:
            points, time = np.column_stack([runs.time, points]), runs.time[spread(len(points), 50)]
            tracks = [-feature.offset(np.zeros((len(time), 1)), time) for feature in features]
            features = [
                Feature(feature.kind, np.column_stack([time, track]), time)
                for feature, track in zip(features, tracks, strict=True)
            ]
        samples = fit.data.first_sample.values[index] + runs.source
        return cls(str(ds.trial.values[0]), runs.time, points, runs.offsets, samples, features)


def _state_name(state: int, count: int) -> str:
    ends = ("slow", "fast") if count == 2 else ("slowest", "fastest")
    end = {0: ends[0], count - 1: ends[1]}.get(state) if count > 1 else None
    return f"state {state} ({end})" if end else f"state {state}"


def _state_colour(state: int) -> str:
    return style.colour(1 - state if state < 2 else state)  # the slowest stands out in vermilion


def _coloured(
    trial: _Trial, fit: StateFit, every_feature: list[Feature], budget: int
) -> tuple[hv.Overlay, style.Limits]:
    """A line for each state's stays, each drawn on to where the next begins."""
    axes = style.space_axes(units(fit.data))
    axes = axes if fit.design.dims > 1 else [style.TIME, axes[0]]
    kept = polyline(np.arange(len(trial.time), dtype=float)[:, None], trial.offsets, budget // 2)
    gap = np.isnan(kept[:, 0])
    run, rows = np.cumsum(gap)[~gap], kept[~gap, 0].astype(np.int64)
    state = fit.state.values[trial.samples[rows]]
    bounds = offsets_at(changes(run, state))
    counts = np.diff(bounds) + (np.append(run, -1)[bounds[1:]] == run[bounds[:-1]])
    layers = []
    for k in reversed(range(fit.n_states)):
        own = state[bounds[:-1]] == k
        points = trial.points[rows[ranges(bounds[:-1][own], counts[own])]]
        points = np.insert(points, offsets_of(counts[own])[1:-1], np.nan, axis=0)
        curve = hv.Curve(points, *axes, label=_state_name(k, fit.n_states))
        width = np.interp(k, [0, fit.n_states - 1], [3.0, 1.2])
        layers.append(curve.opts(color=_state_colour(k), line_width=width, line_join="round"))
    start = hv.Points(trial.points[:1], axes, label="start")
    layers.append(start.opts(size=7, color="white", line_color=style.INK))
    kinds = [feature.kind for feature in every_feature]
    legend = [layer.clone([(np.nan, np.nan)]) for layer in stimulus.draw(every_feature, axes)]
    drawn = stimulus.draw(trial.features, axes, kinds=kinds)
    for layer in (own for own in (*drawn, *legend) if isinstance(own, hv.Points)):
        layer.opts(fill_alpha=0.0, line_color=style.INK)  # hollow, so that they hide no path
    extent = style.limits(trial.points, stimulus.outline(trial.features))
    return hv.Overlay([*layers, *drawn, *legend]), extent


def _time_in_states(fit: StateFit, trial: str) -> pd.DataFrame:
    stays = fit.stays[fit.stays.trial == trial].groupby(["trial", "state"]).duration
    table = stays.agg(stays="count", seconds="sum").reset_index()
    return table.assign(share=table.seconds / table.seconds.sum())


def _timeline(trial: _Trial, fit: StateFit) -> hv.Overlay:
    """The states' probabilities; of two, the slow one's says it all."""
    shown, curves = range(fit.n_states if fit.n_states > 2 else 1), []
    chances = fit.probabilities.values[trial.samples]
    for k in shown:
        points = series(trial.time, chances[:, k], trial.offsets, MAX_POINTS // (2 * len(shown)))
        curve = hv.Curve(points, style.TIME, "probability", label=_state_name(k, fit.n_states))
        dash = DASHES[k % len(DASHES)]
        curves.append(curve.opts(color=_state_colour(k), line_width=1.5, line_dash=dash))
    name = "probability" if len(shown) > 1 else "P(state 0)"
    clear = np.mean(chances.max(axis=1) > 0.9)
    words = f"State probabilities against time: one is above 0.9 at {clear:.0%} of the samples."
    return style.finish(
        hv.Overlay(curves),
        words,
        width=420,
        height=110,
        ylim=(-0.05, 1.05),
        ylabel=name,
        yticks=[0, 0.5, 1],
    )


def _fitted(fit: StateFit, kind: str, level: str, distance: Floats) -> Floats:
    labels: dict[str, Any] = {fit.by: level} if fit.by else {}
    return fit.transitions({kind: distance}, **labels)


def _rates(fit: StateFit, kind: str, level: str) -> pd.DataFrame:
    """The fitted and the observed chance of each switch, at every half doubling of distance."""
    grades, known, _, levels = fit.cues.parts(fit.decoding.situations)
    k = list(fit.cues.radii).index(kind)
    used = (grades[:, k] == grades.min(axis=1)) & (known[:, k] == 0)
    used &= levels == [text(own) for own in fit.cues.levels].index(level)
    bands = np.arange(2 * BENDS[-1], 2 * BENDS[0] + 1)
    counts = np.zeros((len(bands), fit.n_states, fit.n_states))
    band = -(-2 * grades[used, k] // GRADES) - bands[0]  # each ends at a half doubling
    np.add.at(counts, band, fit.decoding.switches[used])
    middles = np.append(bands[0], bands[1:] - 0.5)
    distance, steps = fit.cues.radii[kind] * 2 ** (middles / 2), counts.sum(axis=2)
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


def _chances(fit: StateFit, kind: str, level: str, table: pd.DataFrame) -> hv.Overlay:
    """A line for each switch, in the colour of the state that it leads to."""
    radius, unit = fit.cues.radii[kind], style.length_unit(units(fit.data))
    axes = style.axis("distance", unit, f"distance to {style.short(kind)}"), "chance in one step"
    grades = np.arange(BENDS[-1] * GRADES, BENDS[0] * GRADES + 1)
    distance = radius * np.concatenate([[0.0], 2 ** (grades / GRADES), [1.1 * 2 ** BENDS[0]]])
    chances = _fitted(fit, kind, level, distance)
    layers = []
    for (a, b), rows in table.groupby(["from", "to"]):
        shade, dash = _state_colour(b), DASHES[(a - (a > b)) % len(DASHES)]
        curve = hv.Curve((distance, chances[:, a, b]), *axes, label=f"state {a} to {b}")
        points = hv.Scatter(rows.loc[rows.observed > 0, ["distance", "observed"]].to_numpy(), *axes)
        marker = ("circle", "square", "triangle", "diamond")[a % 4]
        layers.append(curve.opts(color=shade, line_width=2, line_dash=dash))
        layers.append(points.opts(color="white", line_color=shade, size=6, marker=marker))
    return hv.Overlay(
        [*layers, hv.VLine(radius).opts(color="#cccccc", line_width=1, level="underlay")]
    )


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
