"""The tables that go with the samples: the trials' labels and the stimuli's features."""

from typing import TypeAlias

import pandas as pd

from workbench._support.files import PathLike
from workbench.io.limits import naming
from workbench.io.table.column_names import find_markers, find_roles, key, split_unit
from workbench.io.table.header import read_table
from workbench.io.table.values import numbers
from workbench.trajectories.dataset import AXES
from workbench.trajectories.labels import KEYS, TEXT_LABELS

Table: TypeAlias = PathLike | pd.DataFrame | None


def read_trials(table: Table, aliases: dict[str, str]) -> pd.DataFrame | None:
    """A trials table with its keys under their own names. `aliases` are the user's for them."""
    if table is None:
        return None

    def roles(names: list[str]) -> dict[str, str]:
        given = {
            role: name for name in names for role in aliases if key(name) == key(aliases[role])
        }
        return find_roles(name for name in names if name not in given.values()) | given

    if isinstance(table, pd.DataFrame):
        frame = table.reset_index(drop=not any(table.index.names)).rename(columns=str)
    else:
        frame = read_table(table, lambda row: len(roles(row).keys() & set(KEYS)))
    return _renamed(frame, roles(list(frame.columns)), (*TEXT_LABELS, "group"))


def read_features(table: Table) -> pd.DataFrame | None:
    """A features table with its columns under the names that `wb.with_features` takes."""
    if table is None:
        return None
    if isinstance(table, pd.DataFrame):
        frame = table.rename(columns=str).reset_index(drop=True)
    else:
        frame = read_table(table, lambda row: "kind" in find_roles(row))
    names = list(frame.columns)
    plain = [marker.axes for marker in find_markers(names) if not marker.name]
    roles = find_roles(names) | (plain[0] if plain else {})
    wanted = ("kind", "stimulus", "geometry", "longitude", "latitude", "time", *AXES)
    with naming("features" if isinstance(table, pd.DataFrame) else table):
        if "kind" not in roles:
            raise ValueError(f'It has no column "kind". Its columns are: {", ".join(names)}.')
        if split_unit(roles.get("time", ""))[1] not in ("", "s"):
            raise ValueError(f'Column "{roles["time"]}" must be in seconds.')
        if key(roles.get("time", "")) == "date":
            del roles["time"]
        frame = _renamed(frame, roles, wanted)
        return frame.assign(**{name: numbers(frame[name]) for name in wanted[3:] if name in frame})


def _renamed(frame: pd.DataFrame, roles: dict[str, str], wanted: tuple[str, ...]) -> pd.DataFrame:
    names = {name: role for role, name in roles.items() if role in wanted}
    return frame.rename(columns={role: f"{role}_" for role in names.values()} | names)
