"""Reading a study from its files, all at once or a part at a time."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from workbench._support.parallel import Executor, run_all
from workbench.io.formats.registry import read_file
from workbench.io.limits import naming
from workbench.io.paths import Source, labelled_files, short_names
from workbench.io.recording import Columns, Options
from workbench.io.study import Outline, Piece, Plan, build, make_plan, outline
from workbench.io.table.column_names import find_roles
from workbench.io.table.side_tables import Table, read_features, read_trials
from workbench.trajectories.labels import KEYS
from workbench.trajectories.parts import Parts

PART_SAMPLES = 500_000  # small files are gathered into parts of about this size
_FILES_PER_JOB = 16


@dataclass(frozen=True)
class _File:
    path: Path
    name: str
    labels: dict[str, str]


def read(
    source: Source,
    trials: Table = None,
    features: Table = None,
    *,
    columns: Columns | None = None,
    rate: float | None = None,
    time_unit: str | None = None,
    keypoint: str | None = None,
    units: str | None = None,
) -> xr.Dataset:
    """A dataset from a file, a folder, a glob, a pattern or a list of those.

    Args:
        source: The recordings. A pattern such as ``{participant}/{trial}.csv`` makes labels.
        trials: A table, or its path, with labels for each trial or participant.
        features: A table, or its path, of the stimuli's features.
        columns: The file's column for each role, as in ``{"x": "PosX"}``, or names for all its
            columns in order, as in ``["time_ms", "x", "y"]``.
        rate: Frames or rows a second, where the file has no clock.
        time_unit: ns, us, ms, s, min, h or d, where the file does not say.
        keypoint: The body part or marker to follow, where there are several.
        units: The name of the unit of position, where the file does not say.
    """
    options = Options(columns, rate, time_unit, keypoint, units)
    files, trials, features = _files(source, trials, features)
    pieces = _pieces(files, options)
    return build(pieces, _plan([outline(piece) for piece in pieces], options, trials, features))


def scan(
    source: Source,
    trials: Table = None,
    features: Table = None,
    *,
    executor: Executor | None = None,
    **read_options: Any,
) -> Parts:
    """A study too large for memory, as parts that workers read; the arguments are `read`'s.

    Each file is read once now, on the `executor` if one is given, to check it and name its
    trials. Only the labels are kept, so the parts together equal what `read` gives.
    """
    options = Options(**read_options)
    files, trials, features = _files(source, trials, features)
    files = [replace(file, path=file.path.absolute()) for file in files]
    size = min(_FILES_PER_JOB, 1 + len(files) // _FILES_PER_JOB)
    jobs = [files[i : i + size] for i in range(0, len(files), size)]
    done = run_all(partial(_outlines, options=options), jobs, executor, "Scanning")
    outlines = [own for job in done for own in job]
    plan = _plan([one for own in outlines for one in own], options, trials, features)
    loaders, first_file, first_trial, n_trials, n_samples = [], 0, 0, 0, 0
    for end, own in enumerate(outlines, start=1):
        n_trials += sum(one.n_trials for one in own)
        n_samples += sum(one.n_samples for one in own)
        if n_samples >= PART_SAMPLES or end == len(files):
            part = plan.of_trials(slice(first_trial, n_trials))
            loaders.append(partial(_load, files[first_file:end], options, part))
            first_file, first_trial, n_samples = end, n_trials, 0
    return Parts(tuple(loaders))


def _files(source: Source, trials: Table, features: Table) -> tuple[list[_File], Table, Table]:
    """The recordings, and the two tables: those given, or those among the files by that name."""
    found = labelled_files(source)
    tables = {"trials": trials, "features": features}
    for role, table in tables.items():
        aside = [path for path in found if path.name.lower().startswith(f"{role}.")]
        aside = aside if len(aside) == 1 else []
        if isinstance(table, str | os.PathLike):
            table = tables[role] = Path(table).expanduser()
            aside += [path for path in found if table.exists() and path.samefile(table)]
        if aside and len(found) > 1:
            found = {path: labels for path, labels in found.items() if path not in aside}
            tables[role] = aside[0] if table is None else table
    if not found:
        raise ValueError(f"{source}: There are no recordings here, only tables about them.")
    names = short_names(list(found))
    files = [_File(p, name, _with_roles(found[p])) for p, name in zip(found, names, strict=True)]
    return files, tables["trials"], tables["features"]


def _with_roles(labels: dict[str, str]) -> dict[str, str]:
    """A path's labels; ``{subject}`` is also the participant, as a column of that name is."""
    roles = find_roles(name for name in labels if name.lower() != "id")
    return labels | {role: labels[roles[role]] for role in KEYS if role in roles}


def _pieces(files: Sequence[_File], options: Options) -> list[Piece]:
    return [
        Piece(file.name, recording, file.labels, str(file.path))
        for file in files
        for recording in read_file(file.path, options)
    ]


def _outlines(files: Sequence[_File], options: Options) -> list[list[Outline]]:
    return [[outline(piece) for piece in _pieces([file], options)] for file in files]


def _load(files: Sequence[_File], options: Options, plan: Plan) -> xr.Dataset:
    return build(_pieces(files, options), plan)


def _plan(outlines: list[Outline], options: Options, trials: Table, features: Table) -> Plan:
    given = options.columns if isinstance(options.columns, Mapping) else {}
    aliases = {role: str(given[role]) for role in KEYS if role in given}
    tables = read_trials(trials, aliases), read_features(features)
    plan = make_plan(outlines, options, *tables, trials_path=_shown(trials, "trials"))
    with naming(_shown(features, "features")):
        plan.check_features(outlines[0].axes)
    return plan


def _shown(table: Table, role: str) -> str:
    return role if table is None or isinstance(table, pd.DataFrame) else str(table)
