"""What a dataset has beyond the tidy table, as JSON, and the version of what we store."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from workbench.io.recording import Attrs
from workbench.trajectories.dataset import channel_names, label_names, units
from workbench.trajectories.features import feature_table

FORMAT_VERSION = 3
COLUMN = "workbench_metadata"
_SMOOTHING = re.compile(r"(?m)^(smooth\(|resample\(.*upsampled=True)")
_TYPES = {
    **{"units": str, "features": dict, "attrs": dict},
    **{"channels": list, "text": list, "dates": list},
}


def is_written(names: Iterable[str]) -> bool:
    """Whether these are the columns of a table from `wb.write`, whose names are exact."""
    return {"trial", "run", "time_s", "x"}.issubset(names)


def check_version(version: Any) -> None:
    """Refuse a file that a later release wrote."""
    if not isinstance(version, (int, np.integer)):
        raise ValueError(f'Its format version, "{version}", is not a whole number.')
    if version > FORMAT_VERSION:
        raise ValueError(
            f"It has format version {version}, which is newer than this release reads "
            f"({FORMAT_VERSION}). Upgrade trajectory-workbench."
        )


def migrated(attrs: Attrs, version: int) -> Attrs:
    """A stored dataset's attributes in today's form. Version 1 had smoothing only as history."""
    smoothed = version < 2 and _SMOOTHING.search(str(attrs.get("history", "")))
    return attrs | {"smoothed": 1} if smoothed else attrs


def notes_on(ds: xr.Dataset) -> Attrs:
    """The units, features and attributes, and which columns are channels or dates."""
    features = feature_table(ds)
    others = [*label_names(ds), *channel_names(ds)]
    notes = {
        "units": units(ds),
        "features": {} if features.empty else features.to_dict("list"),
        "attrs": dict(ds.attrs),
        "channels": channel_names(ds),
        "dates": [name for name in others if ds[name].dtype.kind == "M"],
    }
    return {name: value for name, value in notes.items() if value}


def to_json(value: Any) -> str:
    """JSON in which NumPy's values are plain ones, and anything else is its text."""
    return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def dumps(notes: Attrs) -> str:
    """Notes as text."""
    return to_json({"version": FORMAT_VERSION, **notes})


def loads(text: str | bytes) -> Attrs:
    """The notes in some text; none if it is blank."""
    if not text:
        return {}
    with suppress(json.JSONDecodeError, KeyError, TypeError, AttributeError, RecursionError):
        notes = json.loads(text)
        version = notes.pop("version")
        check_version(version)
        if all(isinstance(value, _TYPES[name]) for name, value in notes.items()):
            return {**notes, "attrs": migrated(notes.get("attrs", {}), version)}
    raise ValueError(f'Its "{COLUMN}" is damaged. Remove that column to read the samples alone.')
