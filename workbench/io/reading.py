"""Reading a study from its files, all at once or a part at a time."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from workbench._support.arguments import one_of
from workbench._support.parallel import Executor, run_all
from workbench._support.wording import count, listed
from workbench.io.formats.registry import FORMATS, read_file
from workbench.io.paths import Entry, Source, find_files, short_names
from workbench.io.recording import Columns, NotARecording, Options, Recording, advice
from workbench.io.study import Plan, build, make_plan, outline, placed
from workbench.io.table.column_names import find_roles
from workbench.io.table.side_tables import SideTable
from workbench.trajectories.labels import KEYS
from workbench.trajectories.parts import Parts

PART_SAMPLES = 500_000  # small files are gathered into parts of about this size
_FILES_PER_JOB = 16


def read(
    source: Source,
    trials: SideTable = None,
    features: SideTable = None,
    *,
    columns: Columns | None = None,
    rate: float | None = None,
    time_unit: str | None = None,
    keypoint: str | None = None,
    units: str | None = None,
    y_down: bool | None = None,
    format: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    ids_within: str | None = None,
    split_trials: bool = False,
    match_case: bool = False,
    skip_bad: bool = False,
) -> xr.Dataset:
    """A dataset from a file, a folder, a glob, a pattern or a list of those.

    Args:
        source: The recordings. A pattern such as ``{participant}/{trial}.csv`` makes labels.
        trials: A table, or its path, with labels for each trial or participant.
        features: A table, or its path, of the stimuli's features.
        columns: The file's column for each role, as in ``{"x": "PosX", "z": None}``, or names for
            all its columns in order, as in ``["time_ms", "x", "y"]``.
        rate: Frames or rows a second, where the file has no clock.
        time_unit: ns, us, ms, s, min, h or d, where the file does not say.
        keypoint: The body part, marker or sensor to follow, where there are several.
        units: The name of the unit of position, where the file does not say.
        y_down: Whether y runs down, as in video, so that plots are drawn upright.
        format: Such as "table" or "sleap", in place of the one that the contents suggest.
        encoding: Of text, such as "cp1250", in place of the one that is detected.
        decimal: "." or ",": the decimal mark in numbers such as 1,234.
        date_order: "dmy", "mdy" or "ymd": the order in dates such as 01/02/24.
        ids_within: What a participant's id is unique within: "file", "study" or a label.
        split_trials: Start a new trial wherever the clock goes back.
        match_case: Take labels that differ only in case as different, without a question.
        skip_bad: Leave out the files that cannot be read, with a warning that lists them.

    Example:
        >>> study = wb.read("data/search_samples.csv.gz", trials="data/search_trials.csv")
    """
    reading = columns, rate, time_unit, keypoint, units, y_down, format, encoding, decimal
    options = Options(*reading, date_order, ids_within, split_trials, match_case, skip_bad)
    files, trials, features = _files(source, trials, features, options)
    results = [_attempt(file, options) for file in files]
    recordings = [one for k in _usable(files, results, options) for one in results[k]]
    return build(recordings, make_plan([*map(outline, recordings)], options, trials, features))


def scan(
    source: Source,
    trials: SideTable = None,
    features: SideTable = None,
    *,
    executor: Executor | None = None,
    **read_options: Any,
) -> Parts:
    """A study too large for memory, as parts that workers read; the arguments are `read`'s.

    Each file is read once now, on the `executor` if one is given, to check it and name its
    trials. Only the labels are kept, so the parts together equal what `read` gives.

    Example:
        >>> parts = wb.scan("data/search_samples.csv.gz")
    """
    options = Options(**read_options)
    files, trials, features = _files(source, trials, features, options)
    files = [replace(file, path=file.path.absolute()) for file in files]
    size = min(_FILES_PER_JOB, 1 + len(files) // _FILES_PER_JOB)
    jobs = [files[i : i + size] for i in range(0, len(files), size)]
    done = run_all(partial(_outlines, options=options), jobs, executor, "Scanning")
    results = [own for job in done for own in job]
    usable = _usable(files, results, options)
    plan = make_plan([one for k in usable for one in results[k]], options, trials, features)
    loaders, gathered, first_trial, n_trials, n_samples = [], [], 0, 0, 0
    for k in usable:
        gathered.append(files[k])
        n_trials += sum(one.n_trials for one in results[k])
        n_samples += sum(one.trials.counts.sum() for one in results[k])
        if n_samples >= PART_SAMPLES or k == usable[-1]:
            part = plan.of_trials(slice(first_trial, n_trials))
            loaders.append(partial(_load, gathered, options, part))
            gathered, first_trial, n_samples = [], n_trials, 0
    return Parts(tuple(loaders))


def _files(
    source: Source, trials: SideTable, features: SideTable, options: Options
) -> tuple[list[Entry], SideTable, SideTable]:
    """The recordings, and the two tables: those given, or those among the files by that name."""
    one_of("format", options.format or "table", FORMATS)
    files, tables = find_files(source), {"trials": trials, "features": features}
    for role, table in tables.items():
        aside = [file for file in files if file.path.name.lower().startswith(f"{role}.")]
        aside = aside if len(aside) == 1 else []
        if isinstance(table, str | os.PathLike) and (path := Path(table).expanduser()).exists():
            aside += [file for file in files if file.path.samefile(path)]
        if aside and len(files) > 1:
            files = [file for file in files if file not in aside]
            tables[role] = aside[0].path if table is None else table
    if not files:
        raise ValueError(f"{source}: There are no recordings here, only tables about them.")
    for file, name in zip(files, short_names([file.path for file in files]), strict=True):
        roles = find_roles(label for label in file.labels if label.lower() != "id")
        file.labels |= {role: file.labels[roles[role]] for role in KEYS if role in roles}
        file.name = name
    return files, tables["trials"], tables["features"]


def _recordings(file: Entry, options: Options) -> list[Recording]:
    return [placed(one, file) for one in read_file(file.path, options)]


def _attempt(file: Entry, options: Options) -> Any:
    """A file's recordings, or the error that it gives."""
    try:
        return _recordings(file, options)
    except (ValueError, OSError) as error:
        return error.with_traceback(None)


def _outlines(files: Sequence[Entry], options: Options) -> list[Any]:
    results = (_attempt(file, options) for file in files)
    return [own if isinstance(own, Exception) else list(map(outline, own)) for own in results]


def _load(files: Sequence[Entry], options: Options, plan: Plan) -> xr.Dataset:
    return build([one for file in files for one in _recordings(file, options)], plan)


def _usable(files: list[Entry], results: list[Any], options: Options) -> list[int]:
    """Which files make the study, given each one's error, or its recordings or their outlines.

    What the workbench wrote among other recordings is a copy or a result, unless it was named.
    """
    failed = {k for k, own in enumerate(results) if isinstance(own, Exception)}
    stored = {k for k in failed if isinstance(results[k], NotARecording)}
    written = {k for k, own in enumerate(results) if k not in failed and own[0].written}
    ours = stored | written if len(failed | written) < len(files) else stored
    ours = {k for k in ours if not files[k].named and len(stored) < len(files)}
    usable = [k for k in range(len(files)) if k not in failed and k not in ours]
    errors = {files[k].path: results[k] for k in sorted(failed - ours)}
    if errors and len(files) == 1:
        raise results[0]
    if errors:
        lines = _by_cause(errors)
        summary = f"{len(errors):,} of {count(len(files), 'file')} could not be read"
        if not (options.skip_bad and usable):
            way = f"\nTo read the rest, pass {advice(skip_bad=True)}." if usable else ""
            raise ValueError(f"{summary}:\n{lines}{way}")
        warnings.warn(f"{summary}, and the study lacks them:\n{lines}", stacklevel=3)
    if copies := [files[k].path for k in sorted(ours & written)]:
        warnings.warn(
            f"Left out, as the workbench's own output: {listed(copies)}. "
            "To read such a file with the others, name it beside them.",
            stacklevel=3,
        )
    return usable


def _by_cause(errors: dict[Path, Exception]) -> str:
    """A line for each cause, with all the files that have it."""
    causes: dict[str, list[Path]] = {}
    for path, error in errors.items():
        causes.setdefault(str(error).removeprefix(f"{path}: "), []).append(path)
    return "\n".join(f"{listed(paths)}: {cause}" for cause, paths in causes.items())
