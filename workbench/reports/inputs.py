"""From the parameters that all reports share to a dataset, and that dataset in words.

A report is a notebook, whose `Report` object calls these functions. The shared parameters are:

    data              the recordings' files; without it, one of the `EXAMPLES` is read
    trials            a table of labels, such as the group, with a row for each trial
    features          a table of what each stimulus holds, such as targets, with their positions
    read_options      further keywords for `wb.read`
    select, exclude   the trials to keep and to drop, as {label: value or list of values}
    resample, seed    a rate in Hz and a random seed, which `Report` applies

A *study* is the xarray dataset of all the trials, with the dimensions "trial" and "sample". A
*layout* is the features of one stimulus.
"""

import hashlib
import inspect
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from workbench._support.wording import count, sampling_rate
from workbench.io import list_files, read_features
from workbench.reports.bundle import root
from workbench.reports.folders import without_folders
from workbench.reports.parameters import Parameters
from workbench.trajectories.checking import usual_rate
from workbench.trajectories.dataset import history
from workbench.trajectories.features import tidy_features
from workbench.trajectories.selection import matching, take

MAX_LAYOUTS = 7  # with the fitted layout, as many as the plots have colours
EXAMPLES = {  # the files in the package's ``data/``, by the parameter that each stands in for
    "search": {
        "data": "search_samples.csv.gz",
        "trials": "search_trials.csv",
        "features": "search_features.csv",
    },
    "signatures": {"data": "signatures.csv.gz"},
}
_SOURCES = ("data", "trials", "features")
# For some parameters, the type that they must have, and how an error describes it.
_EXPECTED: dict[str, tuple[Any, str]] = {
    "read_options": (dict, "a mapping, such as {rate: 30}"),
    "select": (dict, "a mapping, such as {group: blind}"),
    "exclude": (dict, "a mapping, such as {trial: [p1/3]}"),
    "resample": (int | float, "a rate in Hz, such as 12"),
    "seed": (int, "a whole number"),
}


def load(parameters: Parameters, example: str) -> tuple[xr.Dataset, list[Path], int]:
    """Read the study that the parameters name, or else the `example`, a key of `EXAMPLES`.

    Returns the study after ``select`` and ``exclude``, the files that were read, and the number of
    trials before that selection.
    """
    _check_types(parameters)
    given = {name: value for name in _SOURCES if (value := parameters.get(name)) is not None}
    if "data" not in given:
        given = {name: root() / f"data/{file}" for name, file in EXAMPLES[example].items()} | given
    data = given.pop("data")
    data = [*map(str, data)] if isinstance(data, list) else str(data)
    tables = {name: table(name, value) for name, value in given.items()}
    # A table is a Path or a DataFrame. A DataFrame without rows is not passed to the reader.
    filled = {name: each for name, each in tables.items() if not getattr(each, "empty", False)}
    options: Parameters = {**filled, **(parameters.get("read_options") or {})}
    study = wb.read(data, **options)
    # An empty list of features, as when a widget has removed them all, removes the data's own too.
    if "features" in tables.keys() - filled:
        study = wb.with_features(study, None)
    files = [*list_files(data), *(each for each in tables.values() if isinstance(each, Path))]
    return _chosen(study, parameters), files, study.sizes["trial"]


def table(name: str, value: Any) -> Path | pd.DataFrame:
    """The parameter `name` as a table's file, or as the table if its rows were given in place."""
    if isinstance(value, pd.DataFrame):
        return value
    if not isinstance(value, list | dict):
        return Path(str(value)).expanduser()
    if not isinstance(value, list) or not all(isinstance(row, dict) for row in value):
        raise ValueError(
            f"{name} must be a file or a list of rows, such as [{{kind: target, x: 1, y: 2}}]."
        )
    return pd.DataFrame(value)


def layouts(source: Path | pd.DataFrame, dims: int) -> dict[str, pd.DataFrame]:
    """For each stimulus in a table of features, its rows and those that name no stimulus.

    `dims` is the number of spatial axes. A row whose stimulus is "" applies to every stimulus. So
    that column is blanked in each result, which can then be used with any stimulus. A table that
    names no stimulus gives one layout, under the key "".
    """
    rows = tidy_features(read_features(source), dims)
    names = [name for name in rows.stimulus.unique() if name] or [""]
    if len(names) > MAX_LAYOUTS:
        raise ValueError(f"layout has {len(names)} stimuli; give {MAX_LAYOUTS} at most.")
    return {name: rows[rows.stimulus.isin([name, ""])].assign(stimulus="") for name in names}


def in_words(study: xr.Dataset, trials_read: int = 0, rate: float | None = None) -> str:
    """The study's size and rate, and what was done to it.

    `trials_read` is the number before any were dropped, and `rate` that of any resampling, in Hz.
    """
    words = f"The data are {count(study.trial.size, 'trial')}"
    if study.trial.size < trials_read:
        words += f" (of {trials_read:,} read)"
    if "participant" in study:
        words += f" from {count(len(set(study.participant.values)), 'participant')}"
    words += f", with {count(study.sizes['sample'], 'sample')}"
    if np.isfinite(usual := usual_rate(study)):
        words += f" at {sampling_rate(usual)}"
    words += "." if rate is None else f", resampled to {sampling_rate(rate)}."
    # `history` lists the calls that made the dataset, as text. Reading and selecting are left out,
    # since the sentence above already gives their result.
    steps = [
        step for step in history(study) if not step.startswith(("read(", "select(", "exclude("))
    ]
    return f"{words} Earlier steps: {'; '.join(steps)}." if steps else words


def checksums(files: list[Path], parameters: Parameters) -> pd.DataFrame:
    """Each file's name without its folders, its size and its SHA-256."""
    rows = []
    for path in files:
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            rows.append([str(path), file.tell(), digest])
    return pd.DataFrame(without_folders(rows, parameters), columns=["file", "bytes", "sha256"])


def _chosen(study: xr.Dataset, parameters: Parameters) -> xr.Dataset:
    """The trials that match ``select`` and not ``exclude``.

    Both are matched against the whole study, so one may name trials that the other drops.
    """
    kept = matching(study, parameters.get("select") or {})  # a Boolean for each trial
    if excluded := parameters.get("exclude"):
        kept &= ~matching(study, excluded)
    if not kept.any():
        raise ValueError("select and exclude together leave no trials.")
    return take(study, np.flatnonzero(kept))


def _check_types(parameters: Parameters) -> None:
    """Refuse a parameter of the wrong kind by its name, before it fails deep in the library."""
    for name, (kind, expected) in _EXPECTED.items():
        value = parameters.get(name)
        if value is not None and (isinstance(value, bool) or not isinstance(value, kind)):
            raise ValueError(f"{name} must be {expected}, not {value!r}.")
    known = inspect.getfullargspec(wb.read).kwonlyargs
    for name in parameters.get("read_options") or {}:
        if name not in known:
            raise ValueError(f'read_options has no "{name}". It takes: {", ".join(known)}.')
