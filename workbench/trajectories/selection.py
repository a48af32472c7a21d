"""Choosing trials, with their samples.

`select` and `exclude` are public, and choose by *labels*, which have a value for each trial.
`matching` and `take` are their two halves, for callers that work with trials' indices.
"""

from typing import Any

import numpy as np
import xarray as xr

from workbench._support.arguments import Labels
from workbench._support.arrays import Bools, Ints, ranges
from workbench.trajectories.dataset import label, layout, record, text, texts, validate

_LISTED = 12  # values of a label that an error names


def select(ds: xr.Dataset, labels: Labels | None = None, /, **named: Any) -> xr.Dataset:
    """The trials whose labels all match.

    A label is matched by a value, a list of values, or a function from a value to a bool.
    Labels come as keywords or, whatever their names, as a mapping.

    Example:
        >>> wb.select(study, group="blind", participant=lambda name: name != "p1")
    """
    labels = {**(labels or {}), **named}
    return record(take(ds, np.flatnonzero(matching(ds, labels))), "select", **shown_labels(labels))


def exclude(ds: xr.Dataset, labels: Labels | None = None, /, **named: Any) -> xr.Dataset:
    """All trials but those that `select` would give.

    Example:
        >>> fewer = wb.exclude(study, trial=study.trial[:2])
    """
    labels = {**(labels or {}), **named}
    kept = np.flatnonzero(~matching(ds, labels))
    if not len(kept):
        raise ValueError(f"Excluding {shown_labels(labels)} would leave no trials.")
    return record(take(ds, kept), "exclude", **shown_labels(labels))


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


def matching(ds: xr.Dataset, labels: Labels) -> Bools:
    """Which trials `select` would give."""
    chosen = np.ones(len(validate(ds)) - 1, dtype=bool)
    for name, wanted in labels.items():
        values = label(ds, name)
        if callable(wanted):
            chosen &= np.array([bool(wanted(value)) for value in values])
        else:
            chosen &= _among(name, values, wanted)
    if not chosen.any():
        raise ValueError(f"No trial matches {shown_labels(labels)}.")
    return chosen


def _among(name: str, values: np.ndarray, wanted: Any) -> Bools:
    """Which of a label's values are the wanted one, or one of several, however they are typed."""
    wanted = _plain(wanted)
    several = np.iterable(wanted) and not isinstance(wanted, str)
    # Each value gets a code, under which it is known both as it is and as text. True and 1 are
    # one value to Python, so either finds a label of either kind.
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


def shown_labels(labels: Labels) -> dict[str, Any]:
    """The labels as a history entry shows them."""
    return {
        name: getattr(wanted, "__name__", "function") if callable(wanted) else _plain(wanted)
        for name, wanted in labels.items()
    }


def _plain(wanted: Any) -> Any:
    """An array or a NumPy scalar as plain Python values, and anything else as it is."""
    wanted = wanted.values if isinstance(wanted, xr.DataArray) else wanted
    return wanted.tolist() if hasattr(wanted, "tolist") else wanted
