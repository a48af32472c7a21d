"""Choosing trials, with their samples."""

from typing import Any

import numpy as np
import xarray as xr

from workbench._support.arrays import Bools, Ints, ranges
from workbench.trajectories.dataset import label, layout, record, text, texts, validate

_LISTED = 12


def select(ds: xr.Dataset, **labels: Any) -> xr.Dataset:
    """The trials whose labels all match: ``select(ds, correct=1, group=["blind", "low"])``.

    A label is matched by a value, a list of values, or a function from a value to a bool.
    """
    return record(take(ds, np.flatnonzero(_matching(ds, labels))), "select", **_shown(labels))


def exclude(ds: xr.Dataset, **labels: Any) -> xr.Dataset:
    """All trials but those that `select` would give: ``exclude(ds, trial=["p1/3"])``."""
    kept = np.flatnonzero(~_matching(ds, labels))
    if not len(kept):
        raise ValueError(f"Excluding {_shown(labels)} would leave no trials.")
    return record(take(ds, kept), "exclude", **_shown(labels))


def take(ds: xr.Dataset, trials: Ints) -> xr.Dataset:
    """The trials at these indices, in this order. Consecutive trials share the dataset's memory."""
    offsets = validate(ds)
    counts = np.diff(offsets)[trials]
    samples: slice | Ints
    if np.all(np.diff(trials) == 1):
        samples = slice(offsets[trials[0]], offsets[trials[-1] + 1])
    else:
        samples = ranges(offsets[trials], counts)
    return ds.isel(trial=trials, sample=samples).assign(layout(counts))


def _matching(ds: xr.Dataset, labels: dict[str, Any]) -> Bools:
    chosen = np.ones(len(validate(ds)) - 1, dtype=bool)
    for name, wanted in labels.items():
        values = label(ds, name)
        if callable(wanted):
            chosen &= np.array([bool(wanted(value)) for value in values])
        else:
            chosen &= _among(name, values, wanted)
    if not chosen.any():
        raise ValueError(f"No trial matches {_shown(labels)}.")
    return chosen


def _among(name: str, values: np.ndarray, wanted: Any) -> Bools:
    if isinstance(wanted, xr.DataArray):
        wanted = wanted.values.tolist()
    several = np.iterable(wanted) and not isinstance(wanted, str)
    # True and 1 are one value to Python, so both spellings find a label of either kind.
    known: dict[Any, int] = {}
    codes = np.array([known.setdefault(spelling, len(known)) for spelling in texts(values)])
    listed = ", ".join(list(known)[:_LISTED]) + (", ..." if len(known) > _LISTED else "")
    known = dict(zip(values.tolist(), codes, strict=True)) | known
    chosen = []
    for value in wanted if several else [wanted]:
        if value not in known and text(value) not in known:
            raise ValueError(f'No trial has {name} = "{value}". Its values are: {listed}.')
        chosen.append(known[value if value in known else text(value)])
    return np.isin(codes, chosen)


def _shown(labels: dict[str, Any]) -> dict[str, Any]:
    return {
        name: getattr(wanted, "__name__", "function") if callable(wanted) else wanted
        for name, wanted in labels.items()
    }
