"""ScriptStudio's ``.ana`` files: the lognormal strokes of one run, on planar arcs.

A *run* is an unbroken stretch of a trial, such as one pen-down trace. After three header lines, a
file has a line for each stroke with the Sigma-Lognormal model's parameters: onset ``t0`` (s), arc
length ``D``, log-time delay ``mu`` and spread ``sigma``, and the directions ``theta_s`` and
``theta_e`` (radians) at its start and end.

The format has no place for the point where a run starts. `write_ana` keeps that, with each file's
trial and run, in an *index* (a CSV file) beside the files, which `read_ana` uses if it is there.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd

from workbench._support.files import PathLike, atomic, unguard, write_csv
from workbench.io.clashes import clashes
from workbench.io.encoding import decode
from workbench.io.limits import MB, naming, read_bytes
from workbench.io.paths import ANA_INDEX, Paths, Source, list_files, relative_names
from workbench.io.recording import Names, Options
from workbench.io.table.columns import numeric_columns
from workbench.io.table.text import text_sheet

COLUMNS = ["t0", "D", "mu", "sigma", "theta_s", "theta_e"]
FILLER = "0.000 0.000 1"  # the rest of each line, whose meaning is not published
MAX_BYTES = 64 * MB

_HEADER = re.compile(r"(typefichier|version|nombrelognormales)[\s:=;,]*([^\s;,]*)")
_NAME = re.compile(r"(?s)(.+?)(?:\.run(-?\d+))?(?:\.[^./]+)?")  # the trial, the run and a suffix
_DEFAULTS = {  # for the columns that a table of strokes may lack
    **{"trial": "strokes", "run": 0, "profile": "lognormal", "bend": 0.0},
    **{"x_start": np.nan, "y_start": np.nan},
}


class _Run(NamedTuple):
    """A row of the index: the run that a file holds, and where it starts."""

    file: str
    trial: str
    run: int
    x_start: float = np.nan
    y_start: float = np.nan


def read_ana(source: Source, *, encoding: str | None = None) -> pd.DataFrame:
    """The stroke table in a file, a folder, a glob or a list of those.

    A file is run 0 of the trial that it is named after, or run N if it is ``TRIAL.runN.ana``.
    Where a run's start is not known, its target points are NaN: `wb.Decomposition.from_table`
    takes them from the recording. `encoding` is as for `wb.read`.

    Example:
        >>> files = wb.write_ana(wb.decompose(ink, curve="arc"), "strokes")
        >>> table = wb.read_ana("strokes")
    """
    files = list_files(source, [".ana"])
    indexes = {folder: _read_index(folder) for folder in {file.parent for file in files}}
    seen: dict[tuple, Path] = {}
    tables = []
    for file, name in zip(files, relative_names(files), strict=True):
        run = indexes[file.parent].get(file.name) or _named_run(name)
        other = seen.setdefault((run.trial, run.run), file)
        if other != file:
            raise ValueError(
                f"{other} and {file} are both run {run.run} of trial {run.trial}. "
                "Read them one at a time."
            )
        with naming(file):
            # Only a title can have letters beyond ASCII, and it is not kept.
            text = decode(read_bytes(file, MAX_BYTES), encoding or "latin-1").decode()
            tables.append(_stroke_table(run, _parse(text)))
    return pd.concat(tables, ignore_index=True)


def write_ana(strokes: Any, path: PathLike) -> Paths:
    """Write a decomposition or a stroke table, and return the ``.ana`` files.

    A file holds one run, so `path` is a folder, in which each run becomes ``TRIAL.runN.ana``.
    A single run can also go to a path that ends in ``.ana``. The files arrive all or none.

    Example:
        >>> files = wb.write_ana(wb.decompose(ink, curve="arc"), "strokes")
    """
    table = _writable(getattr(strokes, "table", strokes))
    path = Path(path).expanduser()
    groups = table.groupby(["trial", "run"], sort=False)
    to_folder = path.suffix.lower() != ".ana"
    if not to_folder and groups.ngroups > 1:
        raise ValueError(
            f"{path}: An .ana file holds one run, and these strokes are in {groups.ngroups:,}. "
            f'Name a folder, such as "{path.with_suffix("")}", to get a file for each.'
        )
    folder = path if to_folder else path.parent
    index = _read_index(folder)
    texts = {}
    for (trial, run), rows in groups:
        name = f"{quote(trial, safe=' ')}.run{run}.ana" if to_folder else path.name
        texts[name] = _text(rows)
        index[name] = _Run(name, trial, run, *rows[["x_start", "y_start"]].iloc[0])
    if to_folder:
        _check_names(folder, texts, index, set(table.trial))
    with atomic(folder / ANA_INDEX) as scratch:
        write_csv(pd.DataFrame(index.values()), scratch)
        for name, text in texts.items():
            scratch.with_name(name).write_text(text, newline="\r\n")
    return list(map(folder.joinpath, texts))


def _named_run(path: str) -> _Run:
    """The run that a file's name, such as ``word.run2.ana``, says it holds."""
    trial, run = _NAME.fullmatch(path).groups("0")  # type: ignore[union-attr]
    return _Run(path, unquote(trial), int(run))


def _read_index(folder: Path) -> dict[str, _Run]:
    """The runs of those files in a folder's index that are still there, by the files' names."""
    path = folder / ANA_INDEX
    if not path.exists():
        return {}
    with naming(path):
        table = pd.read_csv(
            path,
            usecols=_Run._fields,
            converters={"file": unguard, "trial": unguard, "x_start": _start, "y_start": _start},
            dtype={"run": int},
            keep_default_na=False,  # a trial may be called NA
        )
    runs: Any = table.reindex(columns=_Run._fields).itertuples(index=False)
    return {run.file: _Run(*run) for run in runs if (folder / run.file).exists()}


def _start(cell: str) -> float:
    """A coordinate in the index, to its last digit; NaN if it is blank."""
    return float(cell or "nan")


def _stroke_lines(text: str) -> Names:
    """A file's lines of strokes, once its header is checked. Anything above that is a title."""
    header: dict[str, str] = {}
    rows: Names = []
    for number, line in enumerate(text.replace('"', "").splitlines(), start=1):
        line = line.strip("\ufeff\x1a\t ;,")
        if match := _HEADER.match(line.lower()):
            name, value = match.groups()
            if name in header and rows:
                raise ValueError(f"Line {number} starts a second analysis. Give each its own file.")
            header[name] = value
        elif line and not line.startswith("#") and "nombrelognormales" in header:
            rows.append(f"{line}\n")
    count = header.get("nombrelognormales", "")
    if header.get("typefichier") != "ana" or not count.isdecimal():
        raise ValueError('It does not start with "TypeFichier: ANA" and "NombreLognormales: N".')
    if (version := header.get("version", "3")) not in ("3", "3.0"):
        raise ValueError(f"It is of version {version}, and only version 3 can be read.")
    if lacking := int(count) - len(rows):
        cause = "Is the file cut short?" if lacking > 0 else "Correct that number."
        raise ValueError(f"NombreLognormales is {count}, but {len(rows)} strokes follow. {cause}")
    return rows


def _parse(text: str) -> pd.DataFrame:
    """A file's strokes, in `COLUMNS`."""
    rows = _stroke_lines(text)
    if not rows:
        return pd.DataFrame(columns=COLUMNS, dtype=float)
    rest = ["column 7", "column 8", "column 9"]
    names = dict(enumerate([*COLUMNS, *rest]))
    table = numeric_columns(text_sheet("".join(rows).encode()), 0, names, Options()).astype(float)
    strokes = table[COLUMNS]
    faults = {
        f"is not the numbers {' '.join(COLUMNS)}": ~np.isfinite(strokes).all(axis=1),
        f"does not go on with {FILLER}, and what other values mean is not known": (
            (table[rest] - [0, 0, 1]).any(axis=1)
        ),
        "has a sigma, its fourth number, that is not above 0": strokes.sigma <= 0,
    }
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise ValueError(f"Stroke {is_faulty.argmax() + 1} {fault}.")
    return strokes


def _stroke_table(run: _Run, strokes: pd.DataFrame) -> pd.DataFrame:
    """The strokes with their target points, which follow from the run's start and the chords.

    An arc of length D that turns by 2h has a chord of length D sin(h) / h, in the direction halfway
    through the turn. Points are complex numbers here, x + iy.
    """
    t0, length, mu, sigma, theta_s, theta_e = strokes.to_numpy().T
    half_turn = (theta_e - theta_s) / 2
    chords = length * np.sinc(half_turn / np.pi) * np.exp(1j * (theta_s + half_turn))
    targets = complex(run.x_start, run.y_start) + np.append(0, chords.cumsum())
    starts = targets[:-1]
    ends = targets[1:]
    return pd.DataFrame(
        {
            **{"trial": run.trial, "run": run.run, "stroke": strokes.index, "profile": "lognormal"},
            **{"t0": t0, "mu": mu, "sigma": sigma},
            **{"D": length, "theta_s": theta_s, "theta_e": theta_e, "bend": 0.0},
            **{"x_start": starts.real, "y_start": starts.imag},
            **{"x_end": ends.real, "y_end": ends.imag},
        }
    )


def _writable(table: Any) -> pd.DataFrame:
    """The table with all the columns that are written, or an error that says what does not fit."""
    if not isinstance(table, pd.DataFrame) or not set(COLUMNS).issubset(table):
        raise ValueError(
            "wb.write_ana takes the result of wb.decompose, or a stroke table with the columns "
            f"{', '.join(COLUMNS)}."
        )
    table = pd.DataFrame({**_DEFAULTS, **table})
    again = 'Use wb.decompose(study, profile="lognormal", curve="arc").'
    if others := set(table.profile) - {"lognormal"}:
        raise ValueError(f"An .ana file holds only lognormals, not {min(others)} bells. {again}")
    if table.bend.any(skipna=False):
        raise ValueError(f"An .ana file holds only arcs, and these strokes bend. {again}")
    if "nz" in table:
        raise ValueError("An .ana file holds only planar strokes, and these are in 3D. Use CSV.")
    if table.empty:
        raise ValueError("There are no strokes to write.")
    finite = np.isfinite(table[["run", *COLUMNS]].to_numpy(float)).all(axis=1)
    sound = finite & table.trial.notna() & (table.sigma > 0)
    if not sound.all():
        raise ValueError(
            f"Row {sound.argmin()} of the stroke table lacks a value, or its sigma is not above 0."
        )
    return table.astype({"trial": str, "run": int})


def _check_names(folder: Path, names: dict, index: dict[str, _Run], trials: set) -> None:
    """Refuse to write files that would be read back with older ones, or be taken for each other.

    `names` and `trials` are those to be written, and `index` has the folder's older runs too.
    """
    for name, run in index.items():
        if run.trial in trials and name not in names:
            raise ValueError(
                f"{folder / name} is an earlier run of one of these trials, and would be read "
                "back with them. Remove it, or write to another folder."
            )
    for _, name in clashes(index, str.lower):
        raise ValueError(
            f"{name} differs from another file's name only in case, which most disks ignore. "
            "Rename one of the trials."
        )


def _text(rows: pd.DataFrame) -> str:
    """The file for one run's strokes. Every digit is kept, and none is written with an exponent."""
    text = f"TypeFichier: ANA\nVersion: 3\nNombreLognormales: {len(rows)}\n"
    for stroke in rows[COLUMNS].to_numpy(float):
        cells = [np.format_float_positional(value, trim="0") for value in stroke]
        text += "\t".join([*cells, *FILLER.split()]) + "\n"
    return text
