"""Paths coloured by hidden state, and the chance of switching against distance.

States are numbered from the slowest, 0. A *stay* is an unbroken time in one state, and a *switch* a
step from one state to another. Distances to a kind of feature are measured in doublings of the
kind's radius, as the fit does: 0 is at the radius, and -1 at half of it. A *band* is a range of
these distances, half a doubling wide, in which the observed switches are counted together.
A *level* is one value of the label `by` that the fit compares, such as "blind" of "group".

Of a `StateFit`, `state` has each sample's likeliest state and `probabilities` is (sample, state).
`stays` is a table with a row for each stay, and `_covariates.radii` has the radius of each kind of
feature on whose distance switching depends. `models` has a Langevin model for each state. They all
have the same stimuli and levels, so `models[0]` serves to look those up.

The fit rounds each distance up to a whole *grade*, of which there are GRADES = 8 in a doubling. So
grade 0 is at the radius, and grade 8 at two radii.
"""

from itertools import permutations, product
from typing import Any

import holoviews as hv
import numpy as np
import pandas as pd

from workbench._support.arguments import Labels, Refusal, instance
from workbench._support.arrays import Floats, changes
from workbench._support.wording import number
from workbench.langevin.states import BENDS, GRADES, Patterns, StateFit
from workbench.plot import stimulus, style
from workbench.plot.layers import dots, line, rule
from workbench.plot.layout import Figure, Size, finish, grid
from workbench.plot.stimulus import Line, PathScene
from workbench.plot.thinning import MAX_POINTS, polyline, series
from workbench.trajectories.dataset import units
from workbench.trajectories.runs import Runs, recorded_runs
from workbench.trajectories.selection import matching, take

MAX_TRIALS = 4
MAX_CURVE_PANELS = 8
LEAST_STEPS = 20  # in a state, for a band of distances to get a point
LEAST_CHANCE = 1e-4  # the lowest end of the axis
CLEAR = 0.9  # the probability from which a sample's state is called clear
HOLLOW = {"fill_alpha": 0.0, "line_color": style.INK}  # features, so that they hide no path
# The fitted log odds of a switch are piecewise linear in log distance, with knots at the BENDS.
# These are in doublings of the radius, and fall from 2 to -1.
FARTHEST, *_, NEAREST = BENDS
# In doublings too: where bands of distance end, and where their points are drawn. The nearest band
# has everything within its end.
BAND_ENDS = np.arange(NEAREST, FARTHEST + 0.5, 0.5)
BAND_MIDDLES = np.maximum(BAND_ENDS - 0.25, NEAREST)
# In radii: where the fitted curves are drawn. That is at 0, and then GRADES times in each doubling.
CURVE_RADII = np.exp2([-np.inf, *np.arange(NEAREST, FARTHEST + 0.25, 1 / GRADES)])


def states(
    fit: StateFit, *, panel_size: Size = None, labels: Labels | None = None, **named: Any
) -> Figure:
    """A `fit`'s paths coloured by their likeliest state, the slowest drawn thickest.

    `labels` choose trials as in `select`; of more than four, an even sample is shown. A single
    trial also gets its states' probabilities against time. Three axes are seen from above.

    >>> figure = wb.plot.states(wb.fit_states(study, wb.Well("target", 0.5)), stimulus="s03")
    """
    instance(fit, StateFit, "the result of wb.fit_states")
    fitted = fit.data.get_index("trial").isin(fit.stays.trial)
    trials = np.flatnonzero(matching(fit.data, {**(labels or {}), **named}) & fitted)
    if not trials.size:
        raise Refusal("None of the chosen trials has a fitted step.", "Choose others.")
    shown, note = style.sample(trials, "trials", MAX_TRIALS)
    alone = trials.size == 1
    # The points for one path. Its share is halved, as each stay later adds a point and a break.
    budget = MAX_POINTS // (2 * max(len(shown), 2))
    panels = []
    for trial in shown:
        ds = take(fit.data, np.array([trial]))
        name = ds.trial.item()
        runs = recorded_runs(ds)
        samples = fit.data.first_sample.values[trial] + runs.source  # as indices in the whole study
        points = np.column_stack([fit.state.values[samples], runs.time, runs.position])
        lines = _lines(polyline(points, runs.offsets, budget), fit.n_states)
        scene = PathScene(ds, lines, starts=points[:1, 1:], markers=HOLLOW)
        table = _time_in_states(fit, name)
        shares = ", ".join(f"{row.share:.0%} in state {row.state}" for row in table.itertuples())
        words = f"The path of trial {name}, coloured by state: {shares}."
        title = style.short(f"trial {name}", style.MAX_TITLE)
        panels.append(scene.panel(stimulus.planes(ds)[0], words, table, title=title))
    if alone and fit.n_states > 1:
        panels.append(_timeline(runs, fit.probabilities.values[samples]))
    return grid(panels, panel_size, note, columns=1 if alone else 2)


def switching(
    fit: StateFit, *, panel_size: Size = None, labels: Labels | None = None, **named: Any
) -> Figure:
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
    # `choices` gives the stimuli and the levels that agree with the labels.
    _, levels = fit.models[0].choices({**(labels or {}), **named})
    pairs, note = style.sample(product(fit._covariates.radii, levels), "panels", MAX_CURVE_PANELS)
    tables = {pair: _rates(fit, *pair) for pair in pairs}
    least = max(pd.concat(tables.values()).fitted.min() / 2, LEAST_CHANCE)
    look: dict[str, Any] = {"logy": True, "ylim": (least, 1.2), "yformatter": "%g"}
    panels = []
    for (kind, level), table in tables.items():
        title = f"{fit.by} {level}" if fit.by else ""
        words = _switching_in_words(table, f"{kind}, for {title}" if title else kind)
        layers = _chances(fit, kind, level, table)
        title = style.short(title, style.MAX_TITLE)
        panels.append(finish(layers, words, table, title=title, **look))
    return grid(panels, panel_size, note)


def _state_name(state: int, count: int) -> str:
    """Such as "state 0 (slow)", for the legend of a fit with `count` states."""
    if count == 1:
        return f"state {state}"
    ends = (
        {0: " (slow)", 1: " (fast)"} if count == 2 else {0: " (slowest)", count - 1: " (fastest)"}
    )
    return f"state {state}{ends.get(state, '')}"


def _state_colour(state: int) -> str:
    """The palette with its first two colours swapped, so the slowest stands out in vermilion."""
    return style.colour({0: 1, 1: 0}.get(state, state))


def _lines(thinned: Floats, count: int) -> list[Line]:
    """A line for each of `count` states, in which each stay is drawn on to where the next begins.

    The rows of `thinned` hold the state, the time and the position, or NaN at a break. Points a, b,
    c, d in the states 0, 0, 1, 1 give the line a-b-c for state 0 and the line c-d for state 1.
    """
    # The first point of a stay is repeated, as the last point of the stay before.
    # A difference with NaN counts as nonzero, so a break and the row after it are "begins" too.
    # Neither joins the line across the break: one copy has a NaN position, the other a NaN state.
    begins = np.flatnonzero(np.diff(thinned[:, 0])) + 1
    ends = np.column_stack([thinned[begins - 1, 0], thinned[begins, 1:]])
    state, *time_and_axes = np.insert(thinned, begins, ends, axis=0).T
    lines: list[Line] = []
    for k, width in enumerate(np.linspace(3.0, 1.2, count)):  # the slowest is thickest, and on top
        drawn = state == k
        # Of the other states' rows, one is kept as NaN after each stay, to break the line.
        # `changes` is True at the first row, and at each row that differs from the one before.
        points = np.where(drawn, time_and_axes, np.nan).T[drawn | changes(drawn)]
        look = {"color": _state_colour(k), "line_width": width, "line_join": "round"}
        lines.insert(0, Line(points, _state_name(k, count), look))
    return lines


def _time_in_states(fit: StateFit, trial: str) -> pd.DataFrame:
    """A trial's number of stays, seconds and share of the time in each state."""
    stays = fit.stays[fit.stays.trial == trial].groupby(["trial", "state"]).duration
    table = stays.agg(stays="count", seconds="sum").reset_index()
    return table.assign(share=table.seconds / table.seconds.sum())


def _timeline(runs: Runs, chances: Floats) -> hv.Overlay:
    """The (sample, state) probabilities against time. Of two states, the slow one's says it all."""
    _, count = chances.shape
    drawn, name = (count, "probability") if count > 2 else (1, "P(state 0)")
    curves = []
    for k in range(drawn):
        points = series(runs.time, chances[:, k], runs.offsets, MAX_POINTS // count)
        look = {**style.level_look(k), "color": _state_colour(k)}
        curves.append(line(points, (style.TIME, "probability"), _state_name(k, count), **look))
    clear = np.mean(chances.max(axis=1) > CLEAR)
    words = f"State probabilities against time: one is above {CLEAR} at {clear:.0%} of the samples."
    return finish(curves, words, height=110, ylim=(-0.05, 1.05), ylabel=name, yticks=[0, 0.5, 1])


def _fitted(fit: StateFit, kind: str, level: str, distance: Floats) -> Floats:
    """The fitted chance of each switch in one step, as (distance, from, to)."""
    return fit.transitions({kind: distance}, labels={fit.by: level} if fit.by else {})


def _rates(fit: StateFit, kind: str, level: str) -> pd.DataFrame:
    """The fitted and the observed chance of each switch, in each band of distance.

    The fit has counted its switches by *pattern*: steps that are alike in their level, and in each
    kind's *grade*, which is the distance to it in units of 1 / GRADES doublings.
    `grades` and `known` are (pattern, kind); `known` is 1 if that feature was visited before.
    `switches` is (pattern, from, to), and holds expected counts, since the states are uncertain.
    """
    covariates = fit._covariates
    patterns = Patterns.of(fit._decoding.patterns)
    k = list(covariates.radii).index(kind)
    grade = patterns.grades[:, k]
    # Only steps of this level, with this kind the nearest, and not yet visited. The fitted
    # chances are for a first visit with other kinds far away, so the observed ones must be alike.
    # If the fit ignores earlier visits, `known` is always 0 and leaves no step out.
    used = (grade == patterns.grades.min(axis=1)) & (patterns.known[:, k] == 0)
    used &= patterns.level == fit.models[0].levels.index(level)
    band = np.digitize(grade / GRADES, BAND_ENDS, right=True)
    in_band = np.equal.outer(range(BAND_ENDS.size), band) & used  # (band, pattern)
    counts = np.tensordot(in_band, fit._decoding.switches, 1)  # (band, from, to)
    steps = counts.sum(axis=2)  # (band, from)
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
        dash = style.cyclic(style.DASHES, a - (a > b))  # a's place among the states that lead to b
        marker = style.cyclic(style.MARKERS, a)
        fitted = distance, chances[:, a, b]
        seen = rows[rows.observed > 0]  # the axis is logarithmic
        observed = seen.distance, seen.observed
        layers += [
            line(fitted, axes, f"state {a} to {b}", color=shade, line_width=2, line_dash=dash),
            dots(observed, list(axes), color="white", line_color=shade, size=6, marker=marker),
        ]
    return [*layers, rule(x=radius)]


def _switching_in_words(table: pd.DataFrame, feature: str) -> str:
    """The text alternative: the nearest and farthest chance of each switch to or from state 0."""
    words = f"The chance of switching state in one step, against the distance to a {feature}."
    for (a, b), rows in table.groupby(["from", "to"]):
        near, *_, far = rows.itertuples()
        if 0 in (a, b):
            words += (
                f" From state {a} to {b} it is {near.fitted:.2g} at {number(near.distance)} and "
                f"{far.fitted:.2g} at {number(far.distance)}."
            )
    return words
