"""A preference in words."""

from typing import Any

import numpy as np
import pandas as pd

from workbench._support.wording import SIGNIFICANT, number, p_value
from workbench.stats import describe_difference

MOST_OF_A_KIND = 6  # levels, or differences between them, that get a sentence each


def findings(
    overall: pd.DataFrame,
    table: pd.DataFrame,
    comparisons: pd.DataFrame,
    by: str | None,
    units: str,
) -> list[str]:
    """For each kind its preference and its clear differences; the other tests; and the visits.

    If the levels of `by` clearly differ, and not just in degree, their average describes none
    of them. The difference then comes first, and each level gets its own sentence.
    """
    sentences = []
    unclear = []
    visits = []
    for row in overall.sort_values("p_adjusted", key=_is_unclear, kind="stable").itertuples():
        levels = table[table.kind == row.kind]
        tests = comparisons[comparisons.kind == row.kind].sort_values("p", kind="stable")
        by_level = tests[tests.effect == by]
        verdicts = {_verdict(level) for level in levels.itertuples()}
        all_agree = verdicts in ({"favoured"}, {"avoided"})
        if (by_level.p_adjusted < SIGNIFICANT).any() and not all_agree:
            sentences += _differences(by_level, levels)
            for level in levels.nlargest(MOST_OF_A_KIND, "ratio").itertuples():
                sentences.append(_preference(level, units, f"where {by} is {level.level}, "))
            tests = tests[tests.effect != by]
        else:
            sentences.append(_preference(row, units))
        for effect, pairs in tests.groupby("effect", sort=False):
            said = _differences(pairs, levels if effect == by else levels[:0])
            if (pairs.p_adjusted < SIGNIFICANT).any():
                sentences += said
            else:
                unclear += said
        if _verdict(row) and np.isfinite(row.stay * row.speed):
            visits.append(_how(row))
    return sentences + unclear + visits


def _verdict(row: Any) -> str | None:
    if not row.p_adjusted < SIGNIFICANT:
        return None
    return "favoured" if row.ratio > 1 else "avoided"


def _is_unclear(p: pd.Series) -> pd.Series:
    return ~(p < SIGNIFICANT)


def _preference(row: Any, units: str, condition: str = "") -> str:
    """One row of the table."""
    kind = f"the {row.kind}"
    zone = f"within {_size(row.radius)} {units or 'units'} of it" if row.radius else "in it"
    evidence = _evidence(row)
    if row.share == 0:
        time = f"no time is spent {zone}, where chance would give {_percent(row.chance)}"
    elif pd.isna(row.ratio):
        time = f"{_percent(row.share)} of the time is spent {zone}, where chance would give none"
    else:
        time = (
            f"{_percent(row.share)} of the time is spent {zone}, {_size(row.ratio)} times the "
            f"{_percent(row.chance)} that chance would give"
        )
    if verdict := _verdict(row):
        text = f"{kind} is {verdict}: {time} ({evidence})."
    elif row.share == 0:
        text = f"{kind} is never approached, which need not be avoidance: {time} ({evidence})."
    elif row.p_units < SIGNIFICANT <= row.p_placebos:
        more, much = ("more", "much") if row.ratio > 1 else ("less", "little")
        text = (
            f"{more} time than by chance is spent near {kind}: {time}. But "
            f"some other places get as {much}, so {kind} need not be the cause ({evidence})."
        )
    else:
        text = f"there is no clear preference for {kind}: {time} ({evidence})."
    text = condition + text
    return text[0].upper() + text[1:]


def _evidence(row: Any) -> str:
    if pd.isna(row.p):
        return "too few to test"
    evidence = p_value(row.p_adjusted)
    if row.p_adjusted > row.p:
        evidence = f"adjusted {evidence}"
    if pd.isna(row.ci_low):
        return evidence
    return f"95% interval {_size(row.ci_low)} to {_size(row.ci_high)} times, {evidence}"


def _how(row: Any) -> str:
    return (
        f"Visits to the {row.kind} are {_size(row.visits)} times as frequent as by chance and last "
        f"{_size(row.stay)} times as long, at {_size(row.speed)} times the speed."
    )


def _differences(tests: pd.DataFrame, levels: pd.DataFrame) -> list[str]:
    """One effect's clear differences, with the ratios of their `levels`; or that it has none."""
    clearest = next(tests.itertuples())
    what = f"the preference for the {clearest.kind}"
    clear = tests[tests.p_adjusted < SIGNIFICANT].head(MOST_OF_A_KIND)
    if clear.empty and len(tests) > 1:
        return [
            f"The preference for the {clearest.kind} does not clearly differ by {clearest.effect}."
        ]
    if clear.empty:
        return [describe_difference(what, clearest)]
    ratios = dict(zip(levels.level, levels.ratio, strict=True))
    sentences = []
    for test in clear.itertuples():
        if test.level_a not in ratios or test.level_b not in ratios:
            sentences.append(describe_difference(f"{what}, in multiples of chance,", test))
            continue
        test = _upwards(test)
        sentences.append(
            f"{describe_difference(what, test)} The time there is {_size(ratios[test.level_b])} "
            f"times chance for {test.level_b}, and {_size(ratios[test.level_a])} times for "
            f"{test.level_a}."
        )
    return sentences


def _upwards(test: Any) -> Any:
    """The comparison with its higher level second, so that its sentence says who favours more."""
    if test.estimate > 0:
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
