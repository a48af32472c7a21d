"""The two *side tables* that go with the samples: the trials' labels and the stimuli's features.

Each may be a DataFrame or a file. Either way it comes out as a DataFrame in which the columns that
have a *role*, such as "Subject" for "participant", go by the role's name. `study` joins them.

`find_roles` maps each role to the column whose name suggests it. `KEYS` are the roles "participant"
and "trial", and `TEXT_LABELS` those and "stimulus". `key` strips a name of case and punctuation.

`open_file` gives a `File` for each sheet, whose ``sheet.rows`` are its first rows as lists of
cells. A `Score` rates such a row as a header. `renamed` gives columns the names of their roles.
`find_markers` gives each tracked point's ``name`` and its ``axes``, as in ``{"x": "pos_x"}``.
`naming` puts a table's name before the message of any error in its block. `in_one_encoding` runs a
job, and runs it again with a detected code page if a file turns out not to be Unicode.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from workbench._support.files import PathLike
from workbench.io.encoding import in_one_encoding
from workbench.io.limits import naming
from workbench.io.paths import Paths
from workbench.io.recording import Options
from workbench.io.table.column_names import Roles, find_markers, find_roles, key, split_unit
from workbench.io.table.file import open_file
from workbench.io.table.header import Score, below_header, find_header
from workbench.io.table.roles import renamed
from workbench.io.table.values import numbers
from workbench.trajectories.dataset import AXES
from workbench.trajectories.labels import KEYS, TEXT_LABELS

SideTable: TypeAlias = PathLike | pd.DataFrame | None

_MEASURED = ("longitude", "latitude", "time", *AXES)  # a feature's columns of numbers
_OF_FEATURES = ("kind", "stimulus", "participant", "geometry", *_MEASURED)


@dataclass
class SideTables:
    """A study's two tables, each a DataFrame or None, and what messages call them."""

    trials: Any = None
    features: Any = None
    trials_name: str = ""
    features_name: str = "features"


def paths_of(*tables: SideTable) -> Paths:
    """The paths of those tables that are files."""
    return [Path(table).expanduser() for table in tables if isinstance(table, (str, os.PathLike))]


def read_side_tables(trials: SideTable, features: SideTable, options: Options) -> SideTables:
    """Both tables, with their columns under the names that the dataset uses."""
    tables = SideTables()
    if trials is not None:
        tables.trials_name = str(trials) if paths_of(trials) else "trials"
        with naming(tables.trials_name):
            tables.trials = _trials(trials, options)
    if features is not None:
        tables.features_name = str(features) if paths_of(features) else "features"
        with naming(tables.features_name):
            tables.features = _features(features, options)
    return tables


def read_features(table: SideTable) -> Any:
    """A features table or its file, with its columns as `wb.with_features` takes them."""
    job = partial(read_side_tables, None, table)
    return in_one_encoding(job, paths_of(table), Options()).features


def _trials(table: Any, options: Options) -> pd.DataFrame:
    """The trials table, whose header is the row that names the most of participant and trial."""
    frame = _as_frame(table, lambda row: len(_roles(row, options, KEYS)), options)
    return renamed(frame, _roles(frame, options, (*TEXT_LABELS, "group")))


def _features(table: Any, options: Options) -> pd.DataFrame:
    """The features table, whose header is the row that names a ``kind``."""
    frame = _as_frame(table, lambda row: "kind" in find_roles(row), options)
    # A feature's ID is no participant, and its date is no time.
    roles = _roles(
        [name for name in frame if key(name) not in ("id", "date")], options, _OF_FEATURES
    )
    # The position is in columns such as "X (cm)" or "pos_x", whose name has no body part in it.
    for marker in find_markers(frame):
        if not marker.name:
            roles.update(marker.axes)
    if "kind" not in roles:
        raise ValueError(f'It has no column "kind". Its columns are: {", ".join(frame)}.')
    if split_unit(clock := roles.get("time", "")).unit not in ("", "s"):
        raise ValueError(f'Column "{clock}" must be in seconds.')
    frame = renamed(frame, roles)
    return frame.assign(**frame.filter(_MEASURED).apply(numbers))


def _as_frame(table: Any, score: Score, options: Options) -> pd.DataFrame:
    """A DataFrame with its named index as columns, or else the table in a file."""
    if paths := paths_of(table):
        return _read(paths[0], score, options)
    named = [name for name in table.index.names if name and name not in table]
    return table.reset_index(named).reset_index(drop=True).rename(columns=str)


def _read(path: Path, score: Score, options: Options) -> pd.DataFrame:
    """A file's table, without blank rows. The row with the best `score` is its header."""
    file, *other_sheets = open_file(path, options)
    if other_sheets:  # of a workbook, take the one with the best header
        file = max(file, *other_sheets, key=lambda one: max(map(score, one.sheet.rows)))
    if file.is_parquet:
        frame = file.table.frame
    else:
        header = find_header(file.sheet, score)
        frame = below_header(file.sheet, header, options, of_trials=True).frame
    blank = frame.isna() | frame.eq("-")
    frame = frame[~blank.all(axis=1)].reset_index(drop=True).infer_objects()
    return frame.apply(_plain_type)


def _plain_type(column: pd.Series) -> pd.Series:
    """Text as text, unless it has an order; and whole numbers as such, now that no row is blank."""
    if column.dtype == "category" and not column.cat.ordered:
        return column.astype("str")
    # Up to 2**53, a double holds every whole number.
    if column.dtype == float and all(value.is_integer() and abs(value) < 2**53 for value in column):
        return column.astype("int64")
    return column


def _roles(names: Iterable, options: Options, wanted: tuple) -> Roles:
    """For each of the `wanted` roles, the column among `names` that has it.

    A column is known by its usual name, or by the user's choice for the samples: after
    ``columns={"participant": "Rat"}``, "Rat" is the participant in a side table too.
    """
    aliases = {key(str(choice)): role for role in KEYS if (choice := options.roles.get(role))}
    given = {role: name for name in names if (role := aliases.get(key(name)))}
    roles = find_roles(name for name in names if name not in given.values()) | given
    return {role: name for role, name in roles.items() if role in wanted}
