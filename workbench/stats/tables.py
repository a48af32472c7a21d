"""Finding the labels, levels, units and values in a table of measures or stroke features."""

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
    found, renamed = find_name(name, table.columns), find_name(f"{name}_", table.columns)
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
    if "participant" in table and table.participant.nunique() > 1:
        return "participant", pd.factorize(table.participant, use_na_sentinel=False)[0]
    if "trial" in table:
        return "trial", pd.factorize(table.trial, use_na_sentinel=False)[0]
    return "trial", np.arange(len(table))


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
    An arrival time is read as its latency, so that trials which never arrived count too.
    """
    latencies = {
        name: latency
        for name in table.filter(regex="^arrival_")
        if (latency := name.replace("arrival", "latency", 1)) in table
        and table[name].fillna(table[latency]).equals(table[latency])
    }
    table = table.assign(**{name: table[latency] for name, latency in latencies.items()})
    if values is None:
        others = {
            "participant",
            "trial",
            *labels,
            *table.attrs.get("labels", []),
            *latencies.values(),
        }
        others.update(table.attrs.get("untested", []))
        values = [name for name in table.select_dtypes("number").columns if name not in others]
    names = list(dict.fromkeys([values] if isinstance(values, str) else values))
    for name in names:
        _require(table, name)
    if not names or any(not pd.api.types.is_numeric_dtype(table[name]) for name in names):
        raise ValueError("values must name columns of numbers to compare.")
    return table[names].astype(float).replace([np.inf, -np.inf], np.nan)


def _require(table: pd.DataFrame, name: str) -> None:
    if name not in table:
        known = ", ".join(map(str, table.columns))
        raise ValueError(f'The table has no column "{name}". Its columns are: {known}.')
