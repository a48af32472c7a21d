"""Finding the labels and the values in a table of measures or stroke features."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal, find_name, instance


def label_column(table: pd.DataFrame, name: str) -> str:
    """The column that holds a label: ``speed_`` where a measure has taken the name ``speed``."""
    found, renamed = find_name(name, table.columns), find_name(f"{name}_", table.columns)
    if renamed in table and found not in table.attrs.get("labels", []):
        return renamed
    _require(table, found)
    return found


def with_participants(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its index among the columns, or an error if it names no participants."""
    instance(table, pd.DataFrame, "a table, such as that of wb.measures")
    table = table.reset_index([name for name in table.index.names if name and name not in table])
    if "participant" not in table:
        raise Refusal(
            'The participant is the unit of these tests, and there is no "participant" label.',
            "If each trial is another individual, give each trial its own participant.",
        )
    return table


def value_columns(
    table: pd.DataFrame, values: str | Sequence[str] | None, labels: Collection[str]
) -> pd.DataFrame:
    """The named columns, or else all numbers that are no labels; infinities count as missing.

    An arrival time is read as its latency, so that trials which never arrived count too.
    """
    latencies = [name for name in table.columns if _completes_arrival(table, str(name))]
    table = table.assign(
        **{name.replace("latency", "arrival", 1): table[name] for name in latencies}
    )
    if values is None:
        others = {"participant", "trial", *labels, *table.attrs.get("labels", []), *latencies}
        values = [name for name in table.select_dtypes("number").columns if name not in others]
    names = list(dict.fromkeys([values] if isinstance(values, str) else values))
    for name in names:
        _require(table, name)
    if not names or any(not pd.api.types.is_numeric_dtype(table[name]) for name in names):
        raise ValueError("values must name columns of numbers to compare.")
    return table[names].astype(float).replace([np.inf, -np.inf], np.nan)


def _completes_arrival(table: pd.DataFrame, name: str) -> bool:
    arrival = table.get(name.replace("latency", "arrival", 1)) if name[:8] == "latency_" else None
    return arrival is not None and arrival.fillna(table[name]).equals(table[name])


def _require(table: pd.DataFrame, name: str) -> None:
    if name not in table:
        known = ", ".join(map(str, table.columns))
        raise ValueError(f'The table has no column "{name}". Its columns are: {known}.')
