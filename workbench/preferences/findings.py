"""The sentences of `Preference.findings`, written from the tables that `analysis` makes.

A `row` is one of `Preference.table` or `overall`, as a named tuple. It also has the p values of the
two tests: ``p_units``, that the participants agree, and ``p_placebos``, that the real layout stands
out among placebo layouts. A `test` is a row of `Preference.comparisons`. A result is *clear* if its
adjusted p value is significant, and a row's *verdict* is then "favoured" or "avoided".

A row has a `kind` of feature and a `level` of the label `by`. Its `share` is that of the time spent
within its `radius` of the kind, `chance` is the same for placebos, and `ratio` is their quotient.
A test has the `estimate` of the ratio at `level_b` minus that at `level_a`, and the `effect` that
it belongs to: a label such as "group", or an interaction such as "group:day".
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.wording import SIGNIFICANT, listed, number, p_value
from workbench.stats import describe_difference

MOST_OF_A_KIND = 6  # levels, or differences between them, that get a sentence each


def findings(
    overall: pd.DataFrame,
    table: pd.DataFrame,
    comparisons: pd.DataFrame,
    by: str | None,
    units: str,
    cells: Callable[[str, Any], pd.Series],
) -> list[str]:
    """All the sentences, the most important first.

    First comes each kind's preference, with the clear differences in it. Then come the tests that
    found no difference, and last the sentences on visits. `overall` has a row for each kind, and
    `table` one for each kind and level. ``cells(kind, effect)`` gives the kind's ratio for each
    combination of the labels in that effect.
    """
    # Time at a favoured kind is time away from the others, which then only seem to be avoided.
    favourite = next(
        (row.kind for row in overall.itertuples() if _verdict(row) == "favoured"), None
    )
    describe = partial(_preference, units=units, favourite=favourite)
    sentences = []
    unclear = []  # on the effects that show no clear difference
    visits = []
    for row in overall.sort_values("p_adjusted", key=_is_unclear, kind="stable").itertuples():
        levels = table[table.kind == row.kind]
        tests = comparisons[comparisons.kind == row.kind].sort_values("p", kind="stable")
        clear = tests[tests.p_adjusted < SIGNIFICANT]
        differences = []
        for effect, pairs in clear.groupby("effect", sort=False):
            differences += _differences(pairs, cells(row.kind, effect))
        for _, pairs in tests[~tests.effect.isin(clear.effect)].groupby("effect", sort=False):
            unclear.append(_no_difference(pairs))

        # The average leads if nothing differs, or if all levels share a verdict and differ only in
        # degree. Otherwise it may describe no group, and the differences lead. They are followed by
        # each level's result if the levels of `by` differ, or else by the average.
        verdicts = {_verdict(level) for level in levels.itertuples()}
        if clear.empty or verdicts in ({"favoured"}, {"avoided"}):
            sentences += [describe(row), *differences]
        elif by in set(clear.effect):
            sentences += differences
            for level in levels.nlargest(MOST_OF_A_KIND, "ratio").itertuples():
                sentences.append(describe(level, f"where {by} is {level.level}, "))
        else:
            sentences += [*differences, describe(row, "over all of these, ")]
        if _verdict(row) and np.isfinite(row.stay * row.speed):
            visits.append(_visits(row))
    return sentences + unclear + visits


def _verdict(row: Any) -> str | None:
    """Whether the kind is "favoured" or "avoided"; None if that is not clear, or was not tested."""
    if row.p_adjusted < SIGNIFICANT:
        return "favoured" if row.ratio > 1 else "avoided"
    return None


def _is_unclear(p: pd.Series) -> pd.Series:
    """A key that sorts the clear results first. A missing p value is not clear."""
    return ~(p < SIGNIFICANT)


def _preference(row: Any, condition: str = "", *, units: str, favourite: str | None) -> str:
    """The sentence on one row, which starts with the `condition` that it holds under.

    `favourite` is a kind that is clearly favoured, if there is one.
    """
    kind = f"the {row.kind}"
    time = _time_spent(row, units)
    evidence = _evidence(row)
    verdict = _verdict(row)
    # A kind that seems avoided is not called so if a favoured rival may have drawn the time away.
    has_rival = verdict == "avoided" and favourite not in (None, row.kind)
    if verdict and not has_rival:
        text = f"{kind} is {verdict}: {time} ({evidence})."
    elif row.share == 0:
        text = f"{kind} is never approached, which need not be avoidance: {time} ({evidence})."
    elif row.p_units < SIGNIFICANT:  # the participants agree, but something else is in doubt
        more, much = ("more", "much") if row.ratio > 1 else ("less", "little")
        doubt = f"some other places get as {much}, so {kind} need not be the cause"
        if has_rival:
            doubt = f"the time at the {favourite} may account for that"
        elif row.p_placebos < SIGNIFICANT:
            doubt = "that is not certain, as several were tested"
        text = f"{more} time than by chance is spent at {kind}: {time}. But {doubt} ({evidence})."
    else:
        text = f"there is no clear preference for {kind}: {time} ({evidence})."
    text = condition + text
    return text[0].upper() + text[1:]


def _time_spent(row: Any, units: str) -> str:
    """The clause that sets the share of time near the kind against chance."""
    zone = f"within {_size(row.radius)} {units or 'units'} of it" if row.radius else "in it"
    chance = _percent(row.chance)
    if row.share == 0:
        return f"no time is spent {zone}, where chance would give {chance}"
    spent = f"{_percent(row.share)} of the time is spent {zone}"
    if pd.isna(row.ratio):
        return f"{spent}, where chance would give none"
    return f"{spent}, {_size(row.ratio)} times the {chance} that chance would give"


def _evidence(row: Any) -> str:
    """The ratio's interval and p value, for the brackets at the end of a sentence."""
    if pd.isna(row.p):
        return "too few to test"
    evidence = p_value(row.p_adjusted)
    if row.p_adjusted > row.p:
        evidence = f"adjusted {evidence}"
    if pd.isna(row.ci_low):
        return evidence
    return f"95% interval {_size(row.ci_low)} to {_size(row.ci_high)} times, {evidence}"


def _visits(row: Any) -> str:
    """How a preference comes about: by more visits, or by longer ones."""
    return (
        f"Visits to the {row.kind} are {_size(row.visits)} times as frequent as by chance and last "
        f"{_size(row.stay)} times as long, at {_size(row.speed)} times the speed."
    )


def _no_difference(tests: pd.DataFrame) -> str:
    """The sentence on an effect none of whose tests is clear."""
    first = next(tests.itertuples())
    if len(tests) > 1:
        return f"The preference for the {first.kind} does not clearly differ by {first.effect}."
    return describe_difference(f"the preference for the {first.kind}", first)


def _differences(tests: pd.DataFrame, ratios: pd.Series) -> list[str]:
    """A sentence on each of one effect's clear tests.

    If the effect has few combinations of levels, the last sentence also lists their `ratios`.
    """
    are_few = len(ratios) <= MOST_OF_A_KIND
    sentences = []
    for test in tests.head(MOST_OF_A_KIND).itertuples():
        what = f"the preference for the {test.kind}"
        if not are_few:
            what += ", in multiples of chance,"
        sentences.append(describe_difference(what, _upwards(test)))
    if are_few:
        cells = ratios.sort_values(ascending=False)
        names = [
            "/".join(map(_level, cells.index.names, levels))
            for levels in cells.index.to_frame().to_numpy(object)
        ]
        sizes = [_size(ratio) for ratio in cells.clip(lower=0)]
        sizes[0] += " times chance"
        parts = [f"{size} for {name}" for size, name in zip(sizes, names, strict=True)]
        sentences[-1] += f" The time there is {listed(parts)}."
    return sentences


def _level(label: object, level: object) -> str:
    """A level's name. A word stands alone, but a number needs its label: "day 2"."""
    return level if isinstance(level, str) and not level.isdecimal() else f"{label} {level}"


def _upwards(test: Any) -> Any:
    """The comparison with its higher level second, so that its sentence says who favours more.

    A trend has no levels to swap (`level_a` is missing), and an interaction is left as it is too.
    """
    if not test.estimate < 0 or pd.isna(test.level_a) or ":" in test.effect:
        return test
    return test._replace(
        level_a=test.level_b,
        level_b=test.level_a,
        estimate=-test.estimate,
        ci_low=-test.ci_high,
        ci_high=-test.ci_low,
    )


def _size(value: float) -> str:
    """Two digits; but three just above 1, where "1.0 times" would hide the direction."""
    return number(value, 3 if 1 <= value < 2 else 2)


def _percent(share: float) -> str:
    return f"{number(100 * share, 2)}%"
