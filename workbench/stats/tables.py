"""Finding the labels, levels, units and values in a table of measures or stroke features.

Every test between groups starts here, so that all agree on these terms:

- A *label* is a column that describes a trial, such as its group. Its distinct values are *levels*.
- A *value* is a column of numbers to be tested.
- A *unit* is what counts as independent: the participant, or else the trial.

A table's `attrs` may list its "labels" and its "untested" columns, and give "units" (of measure)
and "words" for its values.
"""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from workbench._support.arguments import find_name, instance
from workbench._support.arrays import Ints

_NUMBER = re.compile(r"((?:(?<!\S)-)?\d+(?:\.\d+)?)")  # a hyphen within a word is no minus


def label_column(table: pd.DataFrame, name: str) -> str:
    """The column that holds a label: ``speed_`` where a measure has taken the name ``speed``."""
    found = find_name(name, table.columns)
    renamed = find_name(f"{name}_", table.columns)
    if renamed in table and found not in table.attrs.get("labels", []):
        return renamed
    _require(table, found)
    return found


def flattened(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its index among the columns."""
    instance(table, pd.DataFrame, "a table, such as that of wb.measures")
    return table.reset_index([name for name in table.index.names if name and name not in table])


def independent_units(table: pd.DataFrame) -> tuple[str, Ints]:
    """What counts as independent, "participant" or "trial", and each row's number among those.

    One person's trials are alike, so several people are compared by their means. The trials that
    name no participant may all be one person's, and count as one. Without a ``trial`` column,
    each row is a trial.
    """
    has_people = "participant" in table and table.participant.nunique() > 1
    unit = "participant" if has_people else "trial"
    if unit not in table:
        return unit, np.arange(len(table))
    numbers, _ = pd.factorize(table[unit], use_na_sentinel=False)
    return unit, numbers


def ordered_levels(values: Any) -> list[Any]:
    """The distinct values of a label, without NaN, in the order in which they are compared.

    That is an ordered Categorical's own order. Otherwise numbers come before text, and numbers
    within text count as numbers: "day 2" comes before "day 10".
    """
    distinct = pd.Series(values).dropna().drop_duplicates()
    if getattr(distinct.dtype, "ordered", False):
        return distinct.sort_values().tolist()
    return sorted(distinct.tolist(), key=_natural_key)


def _natural_key(level: Any) -> tuple[Any, ...]:
    """The key by which `ordered_levels` sorts a level."""
    if not isinstance(level, str):
        return False, level
    parts: list[Any] = _NUMBER.split(level)  # text and numbers in turn
    parts[1::2] = map(float, parts[1::2])
    return True, parts, level


def wording_of(table: pd.DataFrame) -> dict[Any, Any]:
    """What a table's attributes say of its columns: their "units", and their names in "words"."""
    return {key: table.attrs.get(key, {}) for key in ("units", "words")}


def value_columns(
    table: pd.DataFrame, values: str | Sequence[str] | None, labels: Collection[str]
) -> pd.DataFrame:
    """The named columns, or else all numbers that are no labels; infinities count as missing.

    Columns that only repeat others, which ``attrs["untested"]`` lists, are taken only by name.

    A measure ``arrival_KIND`` is NaN for a trial that never reached that kind of feature, whereas
    ``latency_KIND`` then has the trial's duration. Dropping the slowest trials would bias a test.
    So where the two otherwise agree, the arrival takes the latency's values, and only it is tested
    by default.
    """
    untested = {"participant", "trial", *labels}
    untested.update(table.attrs.get("labels", []), table.attrs.get("untested", []))
    for name, arrival in table.filter(regex="^arrival_").items():
        latency = table.get(name.replace("arrival", "latency", 1))
        if latency is not None and arrival.fillna(latency).equals(latency):
            table = table.assign(**{name: latency})
            untested.add(latency.name)
    if values is None:
        values = [name for name in table.select_dtypes("number") if name not in untested]
    names = list(dict.fromkeys([values] if isinstance(values, str) else values))
    for name in names:
        _require(table, name)
    numbers = table[names]
    if not names or not all(map(pd.api.types.is_numeric_dtype, numbers.dtypes)):
        raise ValueError("values must name columns of numbers to compare.")
    return numbers.astype(float).replace([np.inf, -np.inf], np.nan)


def _require(table: pd.DataFrame, name: str) -> None:
    """Refuse a name that is no column of the table."""
    if name not in table:
        known = ", ".join(map(str, table.columns))
        raise ValueError(f'The table has no column "{name}". Its columns are: {known}.')
