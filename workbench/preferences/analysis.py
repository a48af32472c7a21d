"""`preference`: each kind of feature against its placebos, and then the groups."""

import re
from collections.abc import Callable
from functools import partial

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
from workbench.trajectories.runs import Runs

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
    runs = diagnose(ds).observed
    labels = trial_labels(ds)
    if by is not None:
        labels[by] = label(ds, by)
    return preference_of_runs(
        runs,
        labels,
        feature_table(ds),
        trial_stimuli(ds),
        by=by,
        formula=formula,
        radius=radius,
        seed=seed,
        units=units(ds),
    )


def preference_of_runs(
    runs: Runs,
    labels: pd.DataFrame,
    features: pd.DataFrame,
    stimuli: np.ndarray,
    *,
    by: str | None = None,
    formula: str | None = None,
    radius: float | None = None,
    seed: int | None = 0,
    units: str = "",
) -> Preference:
    """`preference` of some samples, with the `trial_labels` and `trial_stimuli` of their trials."""
    if radius is not None:
        positive("radius", radius, "a distance in the data's units")
    levels, level = _levels(labels, by)
    spells = Spells.of(runs, labels, level)
    moments = spells.moments()
    visited = spells.runs.position[moments.sample]
    usual_radius = default_radius(runs.position)
    shown = layouts(features)
    stimulus = shown.codes(stimuli)
    durations = spells.durations(len(labels))
    kinds = _kinds(features, shown, stimulus[spells.table.trial], visited)

    overall = []
    by_level = []
    curves = []
    values = {}  # for each kind, what the tests between groups take of each trial
    ways: dict[str, str] = {}
    for kind in kinds:
        copies = placebos(kind, shown, stimulus, durations, visited, PLACEBOS, seed)
        radii, tried = _radii(radius, usual_radius, shown.index(kind).regions.all())
        nearness = Nearness.of(kind, radii, spells, moments, copies, stimulus)
        evidence = Evidence.of(nearness, stimulus)
        choice = evidence.clearest(tried, LEAST_AVOIDED * usual_radius)
        ratios = evidence.ratios(np.zeros(len(spells.table), np.int64), choice)
        overall.append(ratios.table.assign(kind=kind, level=""))
        if by is not None:
            ratios = evidence.ratios(spells.table.level.to_numpy(), choice)
        by_level.append(ratios.table.assign(kind=kind, level=levels[ratios.table.level]))
        curves.append(ratios.curve.assign(kind=kind, level=levels[ratios.curve.level]))
        values[kind] = pd.Series(ratios.values).groupby(spells.table.trial).mean()
        ways[kind] = copies.way

    pooled = _with_p(pd.concat(overall, ignore_index=True))
    table = _with_p(pd.concat(by_level, ignore_index=True))
    comparisons, left_out = _comparisons(values, labels, by, formula)
    curve = pd.concat(curves, ignore_index=True)
    return Preference(
        table=table[TABLE_COLUMNS],
        overall=pooled[TABLE_COLUMNS].drop(columns="level"),
        comparisons=comparisons,
        curve=curve[["kind", *curve.columns.drop("kind")]],
        findings=findings(pooled, table, comparisons, by, units, partial(_cells, values, labels)),
        left_out=left_out,
        by=by,
        formula=formula,
        units=units,
        placebos=ways,
    )


def _levels(labels: pd.DataFrame, by: str | None) -> tuple[pd.Index, Ints]:
    """The levels of `by` in their order, and each trial's number among them."""
    if by is None:
        return pd.Index([""]), np.zeros(len(labels), np.int64)
    blank = texts(labels[by]) == ""
    if blank.any():
        raise ValueError(
            f'Trial "{labels.index[blank][0]}" has no "{by}". Give it one, or leave it out with '
            "wb.exclude."
        )
    levels = pd.Index(ordered_levels(labels[by]))
    return levels, levels.get_indexer(labels[by])


def _kinds(features: pd.DataFrame, shown: Layouts, stimulus: Ints, visited: Floats) -> list[str]:
    """The kinds on these stimuli, less a region that is the whole arena."""
    met = np.unique(stimulus).tolist()
    kinds = [
        kind for kind in ordered_kinds(features) if any(shown.of_kind(kind, code) for code in met)
    ]
    outline = outline_kind(visited, shown)
    if outline in kinds and shown.index(outline).regions.all():  # a wall can be favoured
        kinds.remove(outline)
    if not kinds:
        raise Refusal(
            "The data have no feature that could be favoured.", "Add some with wb.with_features."
        )
    return kinds


def _radii(given: float | None, usual: float, are_regions: bool) -> tuple[Floats, Ints]:
    """The radii at which the ratio is measured, and the numbers of those that may be reported."""
    radii = usual * RADII
    if given is None and not are_regions:
        return radii, np.arange(len(radii))
    radii = np.union1d(radii, [given or 0.0])
    return radii, np.flatnonzero(radii == (given or 0.0))


def _with_p(table: pd.DataFrame) -> pd.DataFrame:
    """The table with the larger of its two p values, and that after Holm's correction.

    The correction is for the units' test alone. A rank among 199 placebos cannot go low enough to
    survive it, however clear the preference.
    """
    return table.assign(
        p=np.maximum(table.p_units, table.p_placebos),
        p_adjusted=np.maximum(holm(table.p_units), table.p_placebos),
    )


def _cells(values: dict[str, pd.Series], labels: pd.DataFrame, kind: str, effect: str) -> pd.Series:
    """A kind's ratio for each combination of the labels in an effect, such as "group:C(day)"."""
    ratios = values[kind].dropna()
    trials = labels.iloc[ratios.index].reset_index(drop=True)
    names = [effect] if effect in trials else effect.split(":")
    names = [name if name in trials else re.sub(r"^C\((.*)\)$", r"\1", name) for name in names]
    keys = [trials[label_column(trials, name)] for name in names]
    people = ratios.reset_index(drop=True).groupby([*keys, independent_units(trials)[1]]).mean()
    return people.unstack().mean(axis=1)


def _comparisons(
    values: dict[str, pd.Series], labels: pd.DataFrame, by: str | None, formula: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """The tests of each kind's values for the trials, and a sentence on each that was refused."""
    designs: list[tuple[Callable[..., pd.DataFrame], str]] = []
    if by is not None:
        designs.append((compare_groups, by))
    if formula is not None and formula != by:
        designs.append((effects, formula))
    name = free_name("ratio", labels.columns)
    found = []
    left_out = []
    for test, design in designs:
        tables = []
        for kind, ratios in values.items():
            ratios = ratios.dropna()
            trials = labels.iloc[ratios.index].assign(**{name: ratios.to_numpy()})
            try:
                tables.append(test(trials, design, name).assign(kind=kind))
            except Refusal as refusal:
                left_out.append(f"The comparison of the {kind} by {design}. {refusal.reason}")
        if tables:
            table = pd.concat(tables)
            found.append(table.assign(effect=table.get("effect", by), p_adjusted=holm(table.p)))
    if not found:
        return pd.DataFrame(columns=COMPARISON_COLUMNS), left_out
    return pd.concat(found, ignore_index=True)[COMPARISON_COLUMNS].fillna(np.nan), left_out
