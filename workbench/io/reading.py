"""Reading a study from its files: all at once (`read`), or a part at a time (`scan`).

Both begin with a *survey*: one pass through the files, which sets aside the trials and features
tables, gathers the errors of all files that cannot be read, and makes the `study.StudyPlan`. `read`
keeps the samples from that pass. `scan` keeps only each recording's `study.outline`, and reads the
files again when a part is loaded.

An `Entry` is a file's path with the labels that a pattern found in it; its ``named`` says that the
user gave this very file, and not a folder or glob. A `Recording` has the trials of one file or
sheet, and its *outline* is a copy without the samples. The `StudyPlan` has all that depends on the
whole study: the trials' names and labels, the unit, any map projection and the stimuli's features.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import xarray as xr

from workbench._support.arguments import one_of
from workbench._support.parallel import Executor, run_all
from workbench._support.wording import count, listed
from workbench.io.encoding import in_one_encoding
from workbench.io.formats.registry import FORMATS, read_file
from workbench.io.paths import Entries, Entry, Source, find_files, short_names
from workbench.io.recording import Columns, NotARecording, Options, advice
from workbench.io.study import Recordings, StudyPlan, build, make_plan, outline, place
from workbench.io.table.side_tables import SideTable, paths_of, read_side_tables
from workbench.trajectories.parts import Parts

PART_SAMPLES = 500_000  # small files are gathered into parts of about this size; a convention
_FILES_PER_JOB = 16  # at most; a worker takes longer to get one small file than to read it


@dataclass
class _Attempt:
    """What came of reading a file: its recordings and their outlines, or an error."""

    file: Entry
    recordings: Recordings  # none after a scan
    outlines: Recordings
    error: Exception | None = None

    @property
    def is_raw(self) -> bool:
        """Whether the file holds recordings that the workbench did not write."""
        return any(not one.written for one in self.outlines)


_Attempts = list[_Attempt]


@dataclass
class _Survey:
    """A study after one pass through its files."""

    usable: _Attempts
    plan: StudyPlan
    options: Options  # with the encoding that was taken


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
    up: str | None = None,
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
        up: The vertical one of the file's three axes, such as "y" or "-z". The axes are turned so
            that it becomes z, and the floor x and y.
        format: Such as "table" or "sleap", in place of the one that the contents suggest.
        encoding: Of text that is not Unicode, such as "cp1250", in place of the one detected.
        decimal: "." or ",": the decimal mark in numbers such as 1,234.
        date_order: "dmy", "mdy" or "ymd": the order in dates such as 01/02/24.
        ids_within: What a participant's id is unique within: "file", "study" or a label.
        split_trials: Start a new trial wherever the clock goes back.
        match_case: Take labels that differ only in case as different, without a question.
        skip_bad: Leave out the files that cannot be read, with a warning that lists them.

    Example:
        >>> study = wb.read("data/search_samples.csv.gz", trials="data/search_trials.csv")
    """
    options = Options(
        columns=columns,
        rate=rate,
        time_unit=time_unit,
        keypoint=keypoint,
        units=units,
        y_down=y_down,
        up=up,
        format=format,
        encoding=encoding,
        decimal=decimal,
        date_order=date_order,
        ids_within=ids_within,
        split_trials=split_trials,
        match_case=match_case,
        skip_bad=skip_bad,
    )
    survey = _survey(source, trials, features, options, _attempt_each)
    return build([one for attempt in survey.usable for one in attempt.recordings], survey.plan)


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

    def outline_on_workers(files: Entries, options: Options) -> _Attempts:
        """Like `_attempt_each`, but in batches on the workers, and without keeping samples."""
        # A worker may have another current folder.
        files = [replace(file, path=file.path.absolute()) for file in files]
        # A batch grows with the study, so that a small study is still spread over the workers.
        size = min(_FILES_PER_JOB, 1 + len(files) // _FILES_PER_JOB)
        jobs = [files[i : i + size] for i in range(0, len(files), size)]
        task = partial(_attempt_each, options=options, keep_samples=False)
        return list(chain(*run_all(task, jobs, executor, "Scanning")))

    return _parts(_survey(source, trials, features, Options(**read_options), outline_on_workers))


def _parts(survey: _Survey) -> Parts:
    """The study's files in order, gathered into parts of at least `PART_SAMPLES` samples."""
    loaders = []
    part = []  # the files of the part that is being gathered
    first_trial = 0  # of this part, counted through the whole study
    n_trials = 0  # in the study so far
    n_samples = 0  # in this part so far
    for attempt in survey.usable:
        part.append(attempt.file)
        for one in attempt.outlines:
            n_trials += one.n_trials
            n_samples += one.trials.counts.sum()
        if n_samples >= PART_SAMPLES or attempt is survey.usable[-1]:
            plan = survey.plan.of_trials(slice(first_trial, n_trials))
            loaders.append(partial(_load, part, survey.options, plan))
            part = []
            first_trial = n_trials
            n_samples = 0
    return Parts(tuple(loaders))


def _survey(
    source: Source, trials: SideTable, features: SideTable, options: Options, attempt_each: Callable
) -> _Survey:
    """Find a study's files, go through them by ``attempt_each(files, options)``, and plan it."""
    one_of("format", options.format or "table", FORMATS)
    files = find_files(source)
    paths = [file.path for file in files]
    files, trials = _set_aside(files, "trials", trials)
    files, features = _set_aside(files, "features", features)
    if not files:
        raise ValueError(f"{source}: There are no recordings here, only tables about them.")
    for file, name in zip(files, short_names([file.path for file in files]), strict=True):
        file.name = name

    def go_through(options: Options) -> _Survey:
        side_tables = read_side_tables(trials, features, options)
        usable = _usable(attempt_each(files, options), options)
        outlines = [one for attempt in usable for one in attempt.outlines]
        return _Survey(usable, make_plan(outlines, options, side_tables), options)

    # If some file is not Unicode, this guesses one encoding for all, and goes through them again.
    return in_one_encoding(go_through, paths + paths_of(trials, features), options)


def _set_aside(files: Entries, name: str, table: SideTable) -> tuple[Entries, SideTable]:
    """The files without the table called `name`, "trials" or "features"; and that table.

    The table is the one that the user gave, or else the one file with that name, such as
    ``trials.csv``. Either may lie in the study's folder, where it must not be read as a recording.
    """
    if len(files) == 1:
        return files, table
    aside = [file.path for file in files if file.path.name.lower().startswith(f"{name}.")]
    if len(aside) != 1:  # several files of that name are recordings, as in p1/trials.csv
        aside = []
    elif table is None:
        table = aside[0]
    for path in filter(Path.exists, paths_of(table)):
        aside += [file.path for file in files if file.path.samefile(path)]
    return [file for file in files if file.path not in aside], table


def _read(file: Entry, options: Options) -> Recordings:
    """A file's recordings, with their names in the study and the labels from the path."""
    return [place(recording, file) for recording in read_file(file.path, options)]


def _attempt_each(files: Entries, options: Options, keep_samples: bool = True) -> _Attempts:
    """Read every file, whether or not others fail."""
    attempts = []
    for file in files:
        attempt = _Attempt(file, recordings=[], outlines=[])
        try:
            attempt.recordings = _read(file, options)
        except (ValueError, OSError) as error:
            attempt.error = error.with_traceback(None)  # a traceback would hold the file's data
        attempt.outlines = [outline(recording) for recording in attempt.recordings]
        if not keep_samples:
            attempt.recordings = []
        attempts.append(attempt)
    return attempts


def _load(files: Entries, options: Options, plan: StudyPlan) -> xr.Dataset:
    """One part of a scanned study."""
    return build([recording for file in files for recording in _read(file, options)], plan)


def _usable(attempts: _Attempts, options: Options) -> _Attempts:
    """The attempts whose files make the study; or, unless `skip_bad`, an error if any failed.

    Users save their outputs beside their data, so two kinds of file are left out, unless the user
    named that very file. A saved result, such as a fit, raises `NotARecording` and is passed over
    in silence. A recording from `wb.write` is taken for a copy if there are also raw ones, and is
    left out with a warning.
    """
    has_raw = any(attempt.is_raw for attempt in attempts)
    usable: _Attempts = []
    failed = []
    copies = []
    for attempt in attempts:
        if attempt.error:
            if attempt.file.named or not isinstance(attempt.error, NotARecording):
                failed.append(attempt)
        elif attempt.file.named or attempt.is_raw or not has_raw:
            usable.append(attempt)
        else:
            copies.append(attempt.file.path)
    if not usable and len(attempts) == 1:
        raise attempts[0].error  # type: ignore[misc]
    if failed or not usable:
        failed = failed or attempts  # if none failed, every file holds a result
        summary = f"{len(failed):,} of {count(len(attempts), 'file')} could not be read"
        causes = _by_cause(failed)
        if not usable:
            raise ValueError(f"{summary}:\n{causes}")
        if not options.skip_bad:
            way = advice(skip_bad=True)
            raise ValueError(f"{summary}:\n{causes}\nTo read the rest, pass {way}.")
        warnings.warn(f"{summary}, and the study lacks them:\n{causes}", stacklevel=6)
    if copies:
        warnings.warn(
            f"Left out, as the workbench's own output: {listed(copies)}. "
            "To read such a file with the others, name it beside them.",
            stacklevel=6,
        )
    return usable


def _by_cause(failed: _Attempts) -> str:
    """A line for each cause, with all the files that have it."""
    causes = defaultdict(list)
    for attempt in failed:
        path = attempt.file.path
        causes[str(attempt.error).removeprefix(f"{path}: ")].append(path)
    return "\n".join(f"{listed(paths)}: {cause}" for cause, paths in causes.items())
