"""From the parameters that all reports share to a dataset."""

import inspect
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from workbench.io import list_files
from workbench.reports.bundle import root
from workbench.reports.parameters import Parameters
from workbench.trajectories.selection import take

EXAMPLES = {
    "search": {
        "data": "search_samples.csv.gz",
        "trials": "search_trials.csv",
        "features": "search_features.csv",
    },
    "signatures": {"data": "signatures.csv.gz"},
}
_EXPECTED: dict[str, tuple[Any, str]] = {
    "read_options": (dict, "a mapping, such as {rate: 30}"),
    "select": (dict, "a mapping, such as {group: blind}"),
    "exclude": (dict, "a mapping, such as {trial: [p1/3]}"),
    "resample": (int | float, "a rate in Hz, such as 12"),
    "seed": (int, "a whole number"),
}


@dataclass(frozen=True)
class Inputs:
    """The chosen trials as they were recorded, and where they came from."""

    study: xr.Dataset
    files: list[Path]
    trials_read: int


def load(parameters: Parameters, example: str) -> Inputs:
    """Read `data`, or else the example, with `trials` and `features`; then select and exclude."""
    _check_types(parameters)
    given = {name: parameters.get(name) for name in ("data", "trials", "features")}
    given = {name: value for name, value in given.items() if value is not None}
    if "data" not in given:
        given = {name: root() / "data" / file for name, file in EXAMPLES[example].items()} | given
    data = given.pop("data")
    data = [str(path) for path in data] if isinstance(data, list) else str(data)
    tables = {name: _table(name, value) for name, value in given.items()}
    empty = [name for name, table in tables.items() if not isinstance(table, Path) and table.empty]
    options: Parameters = tables | dict.fromkeys(empty)
    study = wb.read(data, **options, **parameters.get("read_options") or {})
    study = wb.with_features(study, None) if "features" in empty else study
    files = [*list_files(data), *(table for table in tables.values() if isinstance(table, Path))]
    trials_read = study.sizes["trial"]
    return Inputs(_chosen(study, parameters), files, trials_read)


def _chosen(study: xr.Dataset, parameters: Parameters) -> xr.Dataset:
    """Both parameters refer to the whole study, so one may name trials that the other drops."""
    kept = np.ones(study.sizes["trial"], dtype=bool)
    for name, choose in (("select", wb.select), ("exclude", wb.exclude)):
        if parameters.get(name):
            kept &= study.get_index("trial").isin(choose(study, **parameters[name]).trial.values)
    if not kept.any():
        raise ValueError("select and exclude together leave no trials.")
    return take(study, np.flatnonzero(kept))


def _table(name: str, value: Any) -> Path | pd.DataFrame:
    """A table's file, or its rows if they were given in place."""
    if isinstance(value, pd.DataFrame):
        return value
    if not isinstance(value, list | dict):
        return Path(str(value)).expanduser()
    if not isinstance(value, list) or not all(isinstance(row, dict) for row in value):
        raise ValueError(
            f"{name} must be a file or a list of rows, such as [{{kind: target, x: 1, y: 2}}]."
        )
    return pd.DataFrame(value)


def _check_types(parameters: Parameters) -> None:
    for name, (kind, expected) in _EXPECTED.items():
        value = parameters.get(name)
        if value is not None and (isinstance(value, bool) or not isinstance(value, kind)):
            raise ValueError(f"{name} must be {expected}, not {value!r}.")
    options = inspect.signature(wb.read).parameters.values()
    known = [option.name for option in options if option.kind is option.KEYWORD_ONLY]
    for name in parameters.get("read_options") or {}:
        if name not in known:
            raise ValueError(f'read_options has no "{name}". It takes: {", ".join(known)}.')
