"""Tests in words: a sentence for a row of a table of comparisons or effects.

Every summary and report words its differences here. A row is *clear* if its adjusted p is under
0.05. A clear row's sentence gives the size and direction, and any other says that nothing clearly
differs. The *claim* is the sentence without the evidence in brackets at its end.
"""

import math
from typing import Any

import pandas as pd

from workbench._support.arrays import LARGEST_LOG
from workbench._support.wording import SIGNIFICANT, duration, listed, number, p_value
from workbench.stats.formula import MEAN
from workbench.stats.t_tests import holm
from workbench.stats.tables import wording_of

MOST_SENTENCES = 50
LOG_RATIO = "log ratio"  # the unit of an estimate that is worded as "so many times"
# The measures that `wb.measures` has for each kind of feature, such as ``dwell_target``.
_AT_FEATURES = {
    "dwell": "the time at the {}",
    "visits": "the number of visits to the {}",
    "arrival": "the time to reach the {}",
    "latency": "the time to reach the {}",
}


def describe_effects(tests: pd.DataFrame) -> list[str]:
    """A sentence for each finding of `compare_groups` or `effects`, the clearest first.

    A finding has p < 0.05 after Holm's correction over all the rows. At most 50 are worded.

    Example:
        >>> wb.describe_effects(wb.compare_groups(wb.measures(study), "group"))
    """
    if "p_adjusted" not in tests:
        tests = tests.assign(p_adjusted=holm(tests.p))
    units, words = wording_of(tests).values()
    sentences = []
    for row in tests[tests.p_adjusted < SIGNIFICANT].nsmallest(MOST_SENTENCES, "p").itertuples():
        what = words.get(row.term) or _measure(row.term)
        sentences.append(
            describe_difference(what, row, tests.attrs.get("by"), units.get(row.term, ""))
        )
    return sentences or [f"No clear difference was found (no adjusted p is under {SIGNIFICANT})."]


def describe_difference(what: str, test: Any, by: str | None = None, unit: str = "") -> str:
    """One test as a sentence, whether or not it found anything.

    Such as "The mass is 0.2 s higher for old than for young (95% interval 0.1 to 0.3 s,
    adjusted p = 0.01)."

    Args:
        what: the quantity, such as "the mass".
        test: a row of a table of comparisons or effects. It has ``estimate``, ``ci_low``,
            ``ci_high``, ``p`` and ``p_adjusted``; and ``level_a`` and ``level_b``, or an
            ``effect``, or both. A joint test has NaN for its estimate.
        by: the label of the levels, where the row has no ``effect``.
        unit: that of the estimate. With ``"log ratio"`` it is worded as "1.8 times as high".
    """
    evidence = p_value(test.p_adjusted) if pd.notna(test.p) else "too few to test"
    if test.p_adjusted > test.p:
        evidence = f"adjusted {evidence}"
    if pd.notna(test.ci_low):
        # A finding gives a size and its direction in words, so its interval is of that size.
        sign = -1 if test.p_adjusted < SIGNIFICANT and test.estimate < 0 else 1
        low, high = sorted([sign * test.ci_low, sign * test.ci_high])
        low = _amount(low, unit)
        high = _amount(high, unit)
        unit_of_high = high.lstrip("-+.,e0123456789")
        low = low.removesuffix(unit_of_high)  # "1 to 2 s", but "50 s to 3 min"
        evidence = f"95% interval {low} to {high}, {evidence}"
    claim = _claim(what, test, getattr(test, "effect", by or ""), unit)
    return f"{claim[0].upper()}{claim[1:]} ({evidence})."


def _claim(what: str, test: Any, effect: str, unit: str) -> str:
    """The claim for a row, whose label or term of a formula is `effect`.

    The cases are, in order: an interaction, two levels, a joint or unclear test, the mean against
    zero, and a trend.
    """
    is_clear = test.p_adjusted < SIGNIFICANT
    has_size = is_clear and pd.notna(test.estimate)
    size = _amount(abs(test.estimate), unit)
    is_positive = test.estimate > 0
    if ":" in effect and hasattr(test, "effect"):
        first, *others = effect.split(":")
        depends = "depends" if is_clear else "does not clearly depend"
        return f"the effect of {listed(others)} on {what} {depends} on {first}"
    differs = "differs" if is_clear else "does not clearly differ"
    if pd.notna(getattr(test, "level_a", None)):
        a = _level(test.level_a, effect)
        b = _level(test.level_b, effect)
        if not has_size:
            return f"{what} {differs} between {a} and {b}"
        if unit == LOG_RATIO:
            high, low = (b, a) if is_positive else (a, b)
            return f"{what} is {size} as high for {high} as for {low}"
        return f"{what} is {size} {'higher' if is_positive else 'lower'} for {b} than for {a}"
    if not has_size:
        return f"{what} {differs} {'from zero' if effect == MEAN else f'by {effect}'}"
    if effect == MEAN:
        return f"{what} is {size} {'above' if is_positive else 'below'} zero"
    if unit == LOG_RATIO:
        size = f"a factor of {size.removesuffix(' times')}"
    return f"{what} {'rises' if is_positive else 'falls'} by {size} for each unit of {effect}"


def _level(level: object, by: str) -> str:
    """A level in a sentence. A word stands alone; a number or a truth needs its label: "day 2"."""
    is_word = isinstance(level, str) and any(map(str.isalpha, level))
    return str(level) if is_word else f"{by} {level}".strip()


def _amount(value: float, unit: str) -> str:
    """A number with its unit, such as "3 cm", "2 min" or, for a log ratio, "1.8 times"."""
    if unit == LOG_RATIO:
        return f"{number(math.exp(min(value, LARGEST_LOG)), 2)} times"
    return duration(value) if unit == "s" else f"{number(value, 3)} {unit}".strip()


def _measure(column: object) -> str:
    """A column of `wb.measures` in words."""
    name, _, kind = str(column).partition("_")
    words = _AT_FEATURES[name].format(kind) if kind and name in _AT_FEATURES else str(column)
    return words.replace("_", " ")
