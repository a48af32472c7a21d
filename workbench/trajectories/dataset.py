"""The dataset: trials laid end to end along ``sample`` (the CF contiguous ragged layout).

This module makes such an `xr.Dataset`, checks it and reads it. The manual's page on data has its
variables. A *label* has a value for each trial, such as the participant. A *channel* has a value
for each sample besides time and position, such as a pen's pressure. A trial's samples are
``offsets[k]:offsets[k + 1]``, for the *offsets* that `validate` gives.
"""

import json
from collections.abc import Container
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import find_name
from workbench._support.arrays import Floats, Ints, offsets_of, owners

AXES = ("x", "y", "z")
CF_COORDINATES = ("cf_time", *AXES)  # a saved file repeats the clock and the axes in these
BOOKKEEPING = ("trial", "n_samples", "first_sample", "start_time")
LEVEL_ORDERS = "level_orders"  # the attribute that has, in JSON, each ordered label's levels
_REQUIRED = {
    "position": ("sample", "space"),
    "time": ("sample",),
    "run": ("sample",),
    "n_samples": ("trial",),
    "first_sample": ("trial",),
    "trial": ("trial",),
}


def assemble(
    time: Floats,
    position: Floats,
    run: np.ndarray,
    counts: Ints,
    labels: pd.DataFrame,
    *,
    channels: dict[str, np.ndarray] | None = None,
    start_time: Floats | None = None,
    units: str = "",
) -> xr.Dataset:
    """A dataset from ordered arrays; `labels` has a row for each trial, indexed by its name."""
    starts = np.zeros(len(counts)) if start_time is None else start_time
    variables: dict[Any, Any] = {
        "position": (("sample", "space"), position, {"units": units} if units else {}),
        "time": ("sample", time, {"units": "s"}),
        "run": ("sample", run),
        "start_time": ("trial", starts, {"units": "s"}),
        **layout(counts),
        **{name: ("trial", column.to_numpy()) for name, column in labels.items()},
        **{name: ("sample", values) for name, values in (channels or {}).items()},
    }
    coords = {"trial": labels.index.to_numpy(object), "space": list(AXES[: position.shape[1]])}
    return with_level_orders(xr.Dataset(variables, coords), labels)


def with_level_orders(ds: xr.Dataset, table: pd.DataFrame) -> xr.Dataset:
    """The dataset, remembering the order of each label that a table has as an ordered Categorical.

    The order is kept as an attribute, which every format can hold.
    """
    orders = {
        str(name): dtype.categories.tolist()
        for name, dtype in table.dtypes.items()
        if getattr(dtype, "ordered", False)
    }
    if not orders:
        return ds
    return ds.assign_attrs({LEVEL_ORDERS: json.dumps(_level_orders(ds) | orders, default=str)})


def _level_orders(ds: xr.Dataset) -> dict[str, list[Any]]:
    """The levels of each ordered label, from lowest to highest."""
    return json.loads(ds.attrs.get(LEVEL_ORDERS, "{}"))


def _label_values(ds: xr.Dataset, name: str) -> Any:
    """A label's array, or its ordered Categorical if it has an order that covers its values."""
    variable = ds.variables[name]
    if getattr(variable.dtype, "ordered", False):  # assigned to the dataset as a Categorical
        return pd.Categorical(variable.values, dtype=variable.dtype)
    if order := _level_orders(ds).get(name):
        values = variable.values
        present = {text(value): value for value in pd.Series(values).dropna().unique().tolist()}
        if present.keys() <= set(map(text, order)):
            # Absent levels stay, so that the labels of any two parts of a study can be joined.
            levels = [present.get(text(level), level) for level in order]
            return pd.Categorical(values, levels, ordered=True)
    return variable.values


def layout(counts: Ints) -> dict[str, Any]:
    """The two variables that say which samples are whose."""
    return {
        "n_samples": ("trial", np.asarray(counts, np.int64), {"sample_dimension": "sample"}),
        "first_sample": ("trial", offsets_of(counts)[:-1]),
    }


def sample_arrays(ds: xr.Dataset) -> dict[str, np.ndarray]:
    """Every variable that has a row for each sample."""
    return {str(name): v.values for name, v in ds.variables.items() if v.dims[:1] == ("sample",)}


def with_samples(ds: xr.Dataset, samples: dict[str, np.ndarray], counts: Ints) -> xr.Dataset:
    """The same trials with other `sample_arrays`, of which each trial has its count."""
    variables = {name: (ds[name].dims, values, ds[name].attrs) for name, values in samples.items()}
    return ds.drop_dims("sample").assign(variables | layout(counts))


def validate(ds: xr.Dataset) -> Ints:
    """The trials' offsets along ``sample``, or one error that lists what is wrong."""
    if not isinstance(ds, xr.Dataset):
        raise TypeError(
            f"Expected a dataset, not {type(ds).__name__}. Make one with wb.read or wb.from_frame."
        )
    problems = [
        f'"{name}" must have the dimensions ({", ".join(dims)})'
        for name, dims in _REQUIRED.items()
        if name not in ds.variables or ds.variables[name].dims != dims
    ]
    if not problems:
        # Nearly every function calls this, and a bare variable is far quicker than a DataArray.
        counts, firsts = (ds.variables[name].values for name in ("n_samples", "first_sample"))
        offsets = offsets_of(counts)
        if offsets[-1] != ds.sizes["sample"] or np.any(offsets[:-1] != firsts):
            problems.append("its trials no longer line up with its samples")
        elif not counts.size:
            problems.append("it has no trials")
    if problems:
        raise ValueError(
            f"This is not a usable dataset: {'; '.join(problems)}. xarray's isel, sel and sortby "
            "move trials without their samples; choose trials with wb.select."
        )
    return offsets


def sample_trials(ds: xr.Dataset) -> Ints:
    """For each sample, the index of its trial."""
    return owners(validate(ds))


def durations(ds: xr.Dataset) -> Floats:
    """The seconds from each trial's first sample to its last."""
    offsets = validate(ds)
    time = ds.time.values
    return time[offsets[1:] - 1] - time[offsets[:-1]]


def label_names(ds: xr.Dataset) -> list[str]:
    """The names of the labels that describe whole trials."""
    return _names_along(ds, "trial", BOOKKEEPING)


def channel_names(ds: xr.Dataset) -> list[str]:
    """The names of what was recorded for each sample besides time and position."""
    return _names_along(ds, "sample", ("time", "run", *CF_COORDINATES))


def _names_along(ds: xr.Dataset, dimension: str, but: Container[object]) -> list[str]:
    """The names of the variables that have this one dimension, `but` for some."""
    variables = ds.variables.items()
    return [str(name) for name, v in variables if v.dims == (dimension,) and name not in but]


def trial_labels(ds: xr.Dataset) -> pd.DataFrame:
    """A table of each trial's labels, indexed by trial.

    Example:
        >>> wb.trial_labels(study).participant.nunique()
    """
    index = pd.Index(ds.trial.values, name="trial", dtype=str)
    return pd.DataFrame({name: _label_values(ds, name) for name in label_names(ds)}, index=index)


def free_name(name: str, taken: Container[object]) -> str:
    """The name, with as many "_" after it as set it apart from those taken."""
    while name in taken:
        name += "_"
    return name


def labelled(labels: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """A table of labels with these columns. A label of the same name gains a "_".

    ``attrs["labels"]`` tells `wb.compare_groups` which columns are not measurements.
    """
    for name in labels.columns.intersection(list(columns)):
        labels = labels.rename(columns={name: free_name(name, {*labels, *columns})})
    table = pd.concat([labels, pd.DataFrame(columns, labels.index)], axis=1)
    table.attrs["labels"] = list(labels.columns)
    return table


def label(ds: xr.Dataset, name: str) -> Any:
    """One label's value for each trial, or an error that lists the labels.

    It is an array, or an ordered Categorical if the label was given as one.
    """
    known = ["trial", *label_names(ds)]
    if (found := find_name(name, known)) not in known:
        cause = "changes within trials" if name in channel_names(ds) else "is not in the data"
        raise ValueError(f'The label "{name}" {cause}. The labels are: {", ".join(known)}.')
    return _label_values(ds, found)


def text(value: Any) -> str:
    """A label as text, the same whether it was typed as 7, 7.0 or "7"; "" if it is missing."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if pd.isna(value) else str(value).strip()


def texts(values: Any) -> np.ndarray:
    """`text` of each value."""
    codes, levels = pd.factorize(pd.Series(values), use_na_sentinel=False)
    return np.array([text(level) for level in levels.tolist()], dtype=object)[codes]


def units(ds: xr.Dataset) -> str:
    """The unit of position; "" if the data did not name one."""
    return str(ds.position.attrs.get("units", ""))


def record(ds: xr.Dataset, step: str, /, **arguments: Any) -> xr.Dataset:
    """The dataset with a step added to its ``history`` attribute."""
    plain = {key: v.item() if isinstance(v, np.generic) else v for key, v in arguments.items()}
    call = f"{step}({', '.join(f'{key}={value!r}' for key, value in plain.items())})"
    return ds.assign_attrs(history="\n".join([*history(ds), call]))


def history(ds: xr.Dataset) -> list[str]:
    """The steps that made this dataset, oldest first."""
    return str(ds.attrs.get("history", "")).splitlines()
