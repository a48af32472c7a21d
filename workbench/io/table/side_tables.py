"""The tables that go with the samples: the trials' labels and the stimuli's features."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from workbench._support.files import PathLike
from workbench.io.limits import naming
from workbench.io.recording import Options
from workbench.io.table import parquet
from workbench.io.table.column_names import find_markers, find_roles, key, split_unit
from workbench.io.table.file import open_file
from workbench.io.table.header import Score, below_header, find_header
from workbench.io.table.values import numbers
from workbench.trajectories.dataset import AXES
from workbench.trajectories.labels import KEYS, TEXT_LABELS

SideTable: TypeAlias = PathLike | pd.DataFrame | None
_DEFAULTS = Options()


def read_table(
    path: PathLike, score: Score = lambda row: 0, options: Options = _DEFAULTS
) -> pd.DataFrame:
    """A CSV, TSV, Excel or Parquet table, with its columns as they are named.

    Of a workbook it reads the first sheet, or the one whose header has the best `score`.
    """
    with naming(path):
        files = open_file(Path(path).expanduser(), options)
        if files[0].start.startswith(parquet.SIGNATURE):
            frame = parquet.read(files[0].path)[0]
        else:
            found = [(file.sheet, find_header(file.sheet, score)) for file in files]
            sheet, header = max(found, key=lambda pair: score(pair[0].rows[pair[1]]))
            frame = below_header(sheet, header, options, of_trials=True).frame
    blank = (frame.isna() | frame.isin(["-"])).all(axis=1)
    frame = frame[~blank].reset_index(drop=True).infer_objects()
    floats = frame.select_dtypes(float)
    whole = floats.columns[((floats == np.rint(floats)) & (floats.abs() < 2**53)).all()]
    text = frame.select_dtypes("category").columns
    return frame.astype(dict.fromkeys(text, "str") | dict.fromkeys(whole, "int64"))


def read_trials(table: SideTable, options: Options) -> pd.DataFrame | None:
    """A trials table with its keys under their own names."""
    if table is None:
        return None
    if isinstance(table, pd.DataFrame):
        frame = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    else:
        frame = read_table(table, lambda row: len(_roles(row, options).keys() & set(KEYS)), options)
    return _renamed(frame, _roles(list(frame.columns), options), (*TEXT_LABELS, "group"))


def read_features(table: SideTable, options: Options = _DEFAULTS) -> pd.DataFrame | None:
    """A features table or its file, with its columns as `wb.with_features` takes them."""
    if table is None:
        return None
    if isinstance(table, pd.DataFrame):
        frame = table.rename(columns=str).reset_index(drop=True)
    else:
        frame = read_table(table, lambda row: "kind" in find_roles(row), options)
    names = list(frame.columns)
    plain = [marker.axes for marker in find_markers(names) if not marker.name]
    roles = _roles([n for n in names if key(n) not in ("id", "date")], options)  # not a mover's
    roles |= plain[0] if plain else {}
    measured = ("longitude", "latitude", "time", *AXES)
    with naming("features" if isinstance(table, pd.DataFrame) else table):
        if "kind" not in roles:
            raise ValueError(f'It has no column "kind". Its columns are: {", ".join(names)}.')
        if split_unit(roles.get("time", ""))[1] not in ("", "s"):
            raise ValueError(f'Column "{roles["time"]}" must be in seconds.')
        frame = _renamed(frame, roles, ("kind", "stimulus", "participant", "geometry", *measured))
        return frame.assign(**{name: numbers(frame[name]) for name in measured if name in frame})


def _roles(names: list[str], options: Options) -> dict[str, str]:
    """The usual names' roles, and the user's names for the samples' participant and trial."""
    aliases = {key(str(options.roles[role])): role for role in KEYS if options.roles.get(role)}
    given = {aliases[key(name)]: name for name in names if key(name) in aliases}
    return find_roles(name for name in names if name not in given.values()) | given


def _renamed(frame: pd.DataFrame, roles: dict[str, str], wanted: tuple[str, ...]) -> pd.DataFrame:
    names = {name: role for role, name in roles.items() if role in wanted}
    return frame.rename(columns={role: f"{role}_" for role in names.values()} | names)
