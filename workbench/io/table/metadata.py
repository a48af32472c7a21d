"""The *notes*: what a dataset has beyond its table of samples, as JSON. Also the format's version.

`wb.write` puts the notes in Parquet's metadata, or in a last column of CSV, and `formats.own` reads
them. Stored files depend on the names of the fields of `Notes`, which are the keys of that JSON.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_type_hints

import numpy as np
import xarray as xr

from workbench.io.recording import Attrs
from workbench.trajectories.dataset import channel_names, label_names, units
from workbench.trajectories.features import feature_table

FORMAT_VERSION = 3
COLUMN = "workbench_metadata"
_SMOOTHING = re.compile(r"(?m)^(smooth\(|resample\(.*upsampled=True)")


@dataclass
class Notes:
    """What a table cannot hold, and the columns whose values a reader could mistake."""

    units: str = ""
    features: dict = field(default_factory=dict)  # each column of their table, as a list
    attrs: dict = field(default_factory=dict)
    channels: list | tuple = ()  # which may look like labels
    text: list | tuple = ()  # which may look like numbers
    dates: list | tuple = ()  # which look like text

    @property
    def stated(self) -> Attrs:
        """The fields that are not empty."""
        return {name: value for name, value in vars(self).items() if value}


_TYPES = get_type_hints(Notes)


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


def notes_on(ds: xr.Dataset) -> Notes:
    """The units, features and attributes, and which columns are channels or dates."""
    features = feature_table(ds)
    channels = channel_names(ds)
    return Notes(
        units=units(ds),
        features={} if features.empty else features.to_dict("list"),
        attrs=ds.attrs,
        channels=channels,
        dates=[name for name in [*label_names(ds), *channels] if ds[name].dtype.kind == "M"],
    )


def to_json(value: Any) -> str:
    """JSON in which NumPy's values are plain ones, and anything else is its text."""
    return json.dumps(value, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def dumps(notes: Notes) -> str:
    """The notes that are not empty as JSON, with the format's version."""
    return to_json({"version": FORMAT_VERSION, **notes.stated})


def loads(text: str | bytes) -> Notes:
    """The inverse of `dumps`, for the notes of this or any earlier version."""
    if not text:
        return Notes()
    with suppress(json.JSONDecodeError, KeyError, TypeError, AttributeError, RecursionError):
        notes = json.loads(text)
        version = notes.pop("version")
        check_version(version)
        if all(isinstance(value, _TYPES[name]) for name, value in notes.items()):
            found = Notes(**notes)
            found.attrs = migrated(found.attrs, version)
            return found
    raise ValueError(f'Its "{COLUMN}" is damaged. Remove that column to read the samples alone.')
