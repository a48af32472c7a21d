"""`preference`: each kind of feature against its placebos, and then the groups.

A *placebo* is the layout of one kind of feature, moved elsewhere. The *ratio* is the share of time
near the real features over the share that placebos get. A *level* is a value of the label `by`.
A *spell* is a trial or, where trials are few, an equal part of one. The *moments* are thousands
of samples, evenly spread in time, at which the placebos are measured.

Each ratio has two tests: that the independent *units*, usually the participants, agree on it
(``p_units``), and that the real layout stands out among its placebos (``p_placebos``). The method
is described in ``docs/preference.md``.

For each kind, `Nearness` measures the time within each radius, of the real layout and of every
placebo, and `Evidence` sets that against chance. Its `ranking` ranks the layouts, `clearest` picks
each layout's radius, and `ratios` gives a `table` with a row for each level, a `curve` over the
radii, and the trials' `values`, whose mean in a level is that level's ratio.
"""

import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, positive
from workbench._support.arrays import Floats, Ints
from workbench.preferences.findings import findings
from workbench.preferences.nearness import Nearness
from workbench.preferences.ratios import Evidence
from workbench.preferences.result import COMPARISON_COLUMNS, TABLE_COLUMNS, Preference
from workbench.preferences.spells import Spells
from workbench.stats import (
    compare_groups,
    effects,
    holm,
    independent_units,
    label_column,
    ordered_levels,
)
from workbench.trajectories.approach import default_radius
from workbench.trajectories.arena import outline_kind
from workbench.trajectories.dataset import free_name, label, texts, trial_labels, units
from workbench.trajectories.diagnosis import diagnose
from workbench.trajectories.features import (
    Layouts,
    feature_table,
    layouts,
    ordered_kinds,
    trial_stimuli,
)
from workbench.trajectories.placebos import placebos

PLACEBOS = 199  # with the real layout 200, so that the smallest p value is under 0.01
# The radii that are tried, in default radii: from 3% of the extent, a tactile symbol, to 24%, the
# middle of a picture.
RADII = 2 ** np.arange(-1, 2.5, 0.5)
# A body keeps its centre some way from a wall, an object or another body. So a lack of time shows
# avoidance only from this many default radii outwards.
LEAST_AVOIDED = 2


def preference(
    ds: xr.Dataset,
    by: str | None = None,
    *,
    formula: str | None = None,
    radius: float | None = None,
    seed: int | None = 0,
) -> Preference:
    """Does the mover favour a feature? Its time near each kind, over what chance would give.

    Chance is the same paths among placebo layouts: other trials' layouts where they differ, a
    moving feature shifted in time, and otherwise places all over the arena. No model is needed.

    Args:
        ds: The study, with features. One recording will do.
        by: A trial label whose levels each get their own ratio, and are compared.
        formula: Labels whose effects on the ratio are tested, such as ``"group * day"``.
        radius: How near counts as at a feature. By default a region counts from its edge, and for
            points and lines the clearest of seven radii is taken, by every placebo too.
        seed: For the placebos.

    Returns:
        The ratios with their intervals, the comparisons, and both in words.

    Example:
        >>> liking = wb.preference(study, by="group")
        >>> findings = liking.findings
    """
    runs = diagnose(ds).observed  # the samples, without the tracker's faults
    labels = trial_labels(ds)
    if by is not None:
        labels[by] = label(ds, by)
    if radius is not None:
        positive("radius", radius, "a distance in the data's units")
    features = feature_table(ds)
    levels, level = _levels(labels, by)
    spells = Spells.of(runs, labels, level)
    moments = spells.moments()
    visited = spells.runs.position[moments.sample]
    usual_radius = default_radius(runs.position)
    shown = layouts(features)
    stimulus = shown.codes(trial_stimuli(ds))  # for each trial, which layout in `shown` it has
    durations = spells.durations(len(labels))
    kinds = _kinds(features, shown, stimulus[spells.table.trial], visited)

    overall = []
    by_level = []
    curves = []
    trials = {}  # for each kind, the labels of the trials that have it, and their ratios
    ways: dict[str, str] = {}  # for each kind, how its placebos were made
    column = free_name("ratio", labels.columns)  # "ratio_", if a label is called "ratio"
    for kind in kinds:
        copies = placebos(kind, shown, stimulus, durations, visited, PLACEBOS, seed)
        radii, tried = _radii(radius, usual_radius, shown.index(kind).regions.all())
        evidence = Evidence.of(Nearness.of(kind, radii, spells, moments, copies))
        # The radius is chosen with all spells in one level, and then serves for every level.
        ranking = evidence.ranking(spells.table.assign(level=0))
        choice = evidence.clearest(ranking, tried, LEAST_AVOIDED * usual_radius)
        ratios = evidence.ratios(ranking, choice)
        overall.append(ratios.table.assign(kind=kind, level=""))
        if by is not None:
            ratios = evidence.ratios(evidence.ranking(spells.table), choice)
        by_level.append(ratios.table.assign(kind=kind, level=levels[ratios.table.level]))
        curves.append(ratios.curve.assign(kind=kind, level=levels[ratios.curve.level]))
        trials[kind] = labels.iloc[ratios.values.index].assign(**{column: ratios.values.to_numpy()})
        ways[kind] = copies.way

    def cell_ratios(kind: str, effect: str) -> pd.Series:
        """A kind's mean ratio for each combination of the labels in an effect."""
        return _cell_means(trials[kind].reset_index(drop=True), effect, column)

    pooled = _with_p(overall)
    table = _with_p(by_level)
    comparisons, left_out = _comparisons(trials, column, by, formula)
    curve = pd.concat(curves, ignore_index=True)
    unit = units(ds)
    return Preference(
        table=table[TABLE_COLUMNS],
        overall=pooled[TABLE_COLUMNS].drop(columns="level"),
        comparisons=comparisons,
        curve=curve[["kind", *curve.columns.drop("kind")]],
        findings=findings(pooled, table, comparisons, by, unit, cell_ratios),
        left_out=left_out,
        by=by,
        formula=formula,
        units=unit,
        placebos=ways,
    )


def _levels(labels: pd.DataFrame, by: str | None) -> tuple[pd.Index, Ints]:
    """The levels of `by` in their order, and each trial's number among them."""
    if by is None:
        return pd.Index([""]), np.zeros(len(labels), np.int64)
    values = labels[by]
    blank = texts(values) == ""
    if blank.any():
        raise ValueError(
            f'Trial "{labels.index[blank][0]}" has no "{by}". Give it one, or leave it out with '
            "wb.exclude."
        )
    levels = pd.Index(ordered_levels(values))
    return levels, levels.get_indexer(values)


def _kinds(features: pd.DataFrame, shown: Layouts, stimulus: Ints, visited: Floats) -> list[str]:
    """The kinds of feature to test: those on the stimuli with these codes.

    A region that is the arena's outline is left out, since the mover is always in it. An outline
    that is drawn as a line stays, since the mover may keep near to that wall.
    """
    met = np.unique(stimulus)
    kinds = [
        kind for kind in ordered_kinds(features) if any(shown.of_kind(kind, code) for code in met)
    ]
    outline = outline_kind(visited, shown)
    if outline in kinds and shown.index(outline).regions.all():
        kinds.remove(outline)
    if not kinds:
        raise Refusal(
            "The data have no feature that could be favoured.", "Add some with wb.with_features."
        )
    return kinds


def _radii(given: float | None, usual: float, are_regions: bool) -> tuple[Floats, Ints]:
    """The radii at which the ratio is measured, and the numbers of those that may be reported.

    A `given` radius alone is reported. Without one, a region is reported from its edge: radius 0.
    """
    radii = usual * RADII
    if given is None and not are_regions:
        return radii, np.arange(len(radii))
    reported = given or 0.0
    radii = np.union1d(radii, [reported])
    return radii, np.flatnonzero(radii == reported)


def _with_p(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The kinds' tables as one, with the larger of the two p values, plain and after Holm.

    Holm's correction is for the units' test alone. A rank among 199 placebos cannot go low enough
    to survive it, however clear the preference.
    """
    table = pd.concat(tables, ignore_index=True)
    return table.assign(
        p=np.maximum(table.p_units, table.p_placebos),
        p_adjusted=np.maximum(holm(table.p_units), table.p_placebos),
    )


def _cell_means(trials: pd.DataFrame, effect: str, column: str) -> pd.Series:
    """A column's mean for each combination of the labels in an effect, such as "group:C(day)".

    Each independent unit, usually a participant, counts once.
    """
    # "group:C(day)" names the labels "group" and "day", unless a column has that very name.
    names = [effect] if effect in trials else effect.split(":")
    names = [name if name in trials else re.sub(r"^C\((.*)\)$", r"\1", name) for name in names]
    keys = [trials[label_column(trials, name)] for name in names]
    _, unit = independent_units(trials)  # for each trial, the number of its unit
    unit_means = trials[column].groupby([*keys, unit]).mean()
    return unit_means.unstack().mean(axis=1)


def _comparisons(
    trials: dict[str, pd.DataFrame], column: str, by: str | None, formula: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The tests of a `column` in each kind's trials, and a sentence on each refused test."""
    # Each design with its test: pairs of levels for `by`, and a regression for the formula.
    designs: dict[Any, Any] = {by: compare_groups}
    designs.setdefault(formula, effects)  # a formula that is only `by` needs no second test
    designs.pop(None, None)
    found = []
    left_out = []
    for design, test in designs.items():
        tables = []
        for kind, of_kind in trials.items():
            try:
                tables.append(test(of_kind, design, column).assign(kind=kind))
            except Refusal as refusal:
                left_out.append(f"The comparison of the {kind} by {design}. {refusal.reason}")
        if tables:
            table = pd.concat(tables)
            found.append(table.assign(effect=table.get("effect", by), p_adjusted=holm(table.p)))
    if not found:
        return pd.DataFrame(columns=COMPARISON_COLUMNS), left_out
    return pd.concat(found, ignore_index=True)[COMPARISON_COLUMNS].fillna(np.nan), left_out
