"""Tables of means, and tests in words."""

import numpy as np
import pandas as pd

from workbench._support.wording import SIGNIFICANT, duration, listed, number, p_value
from workbench.stats.formula import MEAN
from workbench.stats.groups import holm
from workbench.stats.tables import label_column, value_columns

MOST_SENTENCES = 50
_AT_FEATURES = {
    "dwell": "the time at the {}",
    "visits": "the number of visits to the {}",
    "arrival": "the time to reach the {}",
    "latency": "the time to reach the {}",
}


def group_means(table: pd.DataFrame, by: str | list[str] | None = None) -> pd.DataFrame:
    """Each measure's mean and standard error between participants, for each level of `by`.

    Without two participants the trials are the unit, as the last column's name says.

    Example:
        >>> wb.group_means(wb.measures(study), "group").loc["duration"]
    """
    names = [by] if isinstance(by, str) else list(by or [])
    keys = [table[label_column(table, name)].rename(name) for name in names]
    people = "participant" in table and table.participant.nunique() > 1
    unit = table.participant.to_numpy() if people else np.arange(len(table))
    numbers = value_columns(table, None, [label_column(table, name) for name in names])
    means = numbers.groupby([*keys, unit]).mean()
    levels = means.groupby(level=list(range(len(keys)))) if keys else means.groupby(lambda _: 0)
    found = levels.agg(["mean", "sem", "count"])
    result = pd.concat({name: found[name] for name in numbers}, names=["measure"])
    result.columns = pd.Index(["mean", "se", "participants" if people else "trials"])
    return result if keys else result.droplevel(1)


def describe_effects(tests: pd.DataFrame) -> list[str]:
    """A sentence for each finding of `compare_groups` or `effects`, the clearest first.

    A finding has p < 0.05 after Holm's correction over all the rows. At most 50 are worded.

    Example:
        >>> wb.describe_effects(wb.compare_groups(wb.measures(study), "group"))
    """
    adjusted = tests.p_adjusted if "p_adjusted" in tests else holm(tests.p)
    found = tests.assign(adjusted=adjusted).sort_values("p", kind="stable")
    sentences = [
        f"{_finding(row, tests.attrs)} ({'adjusted ' * (len(tests) > 1)}{p_value(row.adjusted)})."
        for _, row in found[found.adjusted < SIGNIFICANT].head(MOST_SENTENCES).iterrows()
    ]
    return [own[0].upper() + own[1:] for own in sentences] or [
        f"No clear difference was found (no adjusted p is under {SIGNIFICANT})."
    ]


def _finding(row: pd.Series, attrs: dict) -> str:
    name, _, kind = str(row.term).partition("_")
    what = _AT_FEATURES[name].format(kind) if kind and name in _AT_FEATURES else str(row.term)
    what, unit = what.replace("_", " "), attrs.get("units", {}).get(row.term, "")
    size = duration(abs(row.estimate)) if unit == "s" else f"{number(abs(row.estimate), 3)} {unit}"
    size, up = size.strip(), row.estimate > 0
    if "effect" not in row:
        low, high = row.level_a, row.level_b
    elif len(levels := attrs.get("levels", {}).get(row.effect, [])) == 2:
        low, high = levels
    elif row.effect in attrs.get("trends", []):
        return f"{what} {'rises' if up else 'falls'} by {size} for each unit of {row.effect}"
    elif row.effect == MEAN:
        return f"{what} is {size} {'above' if up else 'below'} zero"
    elif ":" in row.effect:
        first, *others = row.effect.split(":")
        return f"the effect of {listed(others)} on {what} depends on {first}"
    else:
        return f"{what} differs by {row.effect}"
    label = "" if isinstance(high, str) else f"{row.get('effect', attrs.get('by', ''))} "
    return f"{what} is {size} {'higher' if up else 'lower'} for {label}{high} than for {low}"
