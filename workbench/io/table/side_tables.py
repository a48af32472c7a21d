"""The tables that go with the samples: the trials' labels and the stimuli's features."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard

import numpy as np
import pandas as pd

from workbench._support.files import PathLike
from workbench.io.encoding import in_one_encoding
from workbench.io.limits import naming
from workbench.io.recording import Names, Options
from workbench.io.table.column_names import Roles, find_markers, find_roles, key, split_unit
from workbench.io.table.file import open_file
from workbench.io.table.header import Score, below_header, find_header
from workbench.io.table.values import numbers
from workbench.trajectories.dataset import AXES
from workbench.trajectories.labels import KEYS, TEXT_LABELS

SideTable: TypeAlias = PathLike | pd.DataFrame | None

_MEASURED = ("longitude", "latitude", "time", *AXES)  # of a feature


@dataclass
class SideTables:
    """A study's two tables, each a DataFrame or None, and what messages call them."""

    trials: Any = None
    features: Any = None
    trials_name: str = ""
    features_name: str = "features"


def is_path(table: Any) -> TypeGuard[PathLike]:
    return isinstance(table, (str, os.PathLike))


def read_side_tables(trials: SideTable, features: SideTable, options: Options) -> SideTables:
    """Both tables, with their columns under the names that the dataset uses."""
    tables = SideTables()
    if trials is not None:
        tables.trials_name = str(trials) if is_path(trials) else "trials"
        tables.trials = _trials(trials, options)
    if features is not None:
        tables.features_name = str(features) if is_path(features) else "features"
        tables.features = _features(features, tables.features_name, options)
    return tables


def read_features(table: SideTable) -> Any:
    """A features table or its file, with its columns as `wb.with_features` takes them."""
    paths = [Path(table).expanduser()] if is_path(table) else []
    return in_one_encoding(partial(read_side_tables, None, table), paths, Options()).features


def _trials(table: Any, options: Options) -> pd.DataFrame:
    frame = _as_frame(table, lambda row: len(_roles(row, options).keys() & KEYS), options)
    return _renamed(frame, _roles(list(frame), options), (*TEXT_LABELS, "group"))


def _features(table: Any, name: str, options: Options) -> pd.DataFrame:
    frame = _as_frame(table, lambda row: "kind" in find_roles(row), options)
    # A feature's ID is no participant, and its date is no time.
    roles = _roles([column for column in frame if key(column) not in ("id", "date")], options)
    for marker in find_markers(frame):
        if not marker.name:
            roles.update(marker.axes)
    with naming(name):
        if "kind" not in roles:
            raise ValueError(f'It has no column "kind". Its columns are: {", ".join(frame)}.')
        if split_unit(clock := roles.get("time", ""))[1] not in ("", "s"):
            raise ValueError(f'Column "{clock}" must be in seconds.')
        frame = _renamed(frame, roles, ("kind", "stimulus", "participant", "geometry", *_MEASURED))
        return frame.assign(**frame.filter(_MEASURED).apply(numbers))


def _as_frame(table: Any, score: Score, options: Options) -> pd.DataFrame:
    """A DataFrame, or the table in a file. Of a workbook's sheets the best `score` chooses."""
    if not is_path(table):
        named = [name for name in table.index.names if name and name not in table]
        return table.reset_index(named).reset_index(drop=True).rename(columns=str)
    with naming(table):
        file, *other_sheets = open_file(Path(table).expanduser(), options)
        if other_sheets:
            file = max(file, *other_sheets, key=lambda one: max(map(score, one.sheet.rows)))
        if file.is_parquet:
            frame = file.table.frame
        else:
            header = find_header(file.sheet, score)
            frame = below_header(file.sheet, header, options, of_trials=True).frame
    blank = (frame.isna() | frame.eq("-")).all(axis=1)
    frame = frame[~blank].reset_index(drop=True).infer_objects()
    return frame.apply(_plain_type)


def _plain_type(column: pd.Series) -> pd.Series:
    """Text as text, unless it has an order; and whole numbers as such, now that no row is blank."""
    if column.dtype == "category" and not column.cat.ordered:
        return column.astype("str")
    if column.dtype == float and ((column == np.rint(column)) & (column.abs() < 2**53)).all():
        return column.astype("int64")
    return column


def _roles(names: Names, options: Options) -> Roles:
    """The usual names' roles, and the user's names for the samples' participant and trial."""
    aliases = {key(str(choice)): role for role in KEYS if (choice := options.roles.get(role))}
    given = {role: name for name in names if (role := aliases.get(key(name)))}
    return find_roles(name for name in names if name not in given.values()) | given


def _renamed(frame: pd.DataFrame, roles: Roles, wanted: tuple) -> pd.DataFrame:
    """The table with the wanted roles' names. Another column that had such a name gains a "_"."""
    names = {name: role for role, name in roles.items() if role in wanted}
    return frame.rename(columns={role: f"{role}_" for role in names.values()} | names)
