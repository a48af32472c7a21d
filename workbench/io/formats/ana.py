"""ScriptStudio's ``.ana`` files: the lognormal strokes of one run, on planar arcs.

The format has no place for the point where a run starts. `write_ana` keeps that, with each file's
trial and run, in a table beside the files, which `read_ana` uses if it is there.
"""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pandas as pd

from workbench._support.files import PathLike, atomic, unguard, write_csv
from workbench.io.limits import MB, naming, read_bytes
from workbench.io.paths import ANA_INDEX, Source, find_files, relative_names
from workbench.io.recording import Options
from workbench.io.table.header import body
from workbench.io.table.text import decode, text_sheet
from workbench.io.table.values import numbers

COLUMNS = ["t0", "D", "mu", "sigma", "theta_s", "theta_e"]
FILLER = ("0.000", "0.000", "1")
INDEX_COLUMNS = ["file", "trial", "run", "x_start", "y_start"]
MAX_BYTES = 64 * MB

_HEADER = re.compile(r"(typefichier|version|nombrelognormales)[\s:=;,]*([^\s;,]*)", re.IGNORECASE)
_NAME = re.compile(r"(.+)\.run(-?\d+)")


def read_ana(source: Source, *, encoding: str | None = None) -> pd.DataFrame:
    """The stroke table in a file, a folder, a glob or a list of those.

    A file is run 0 of the trial that it is named after, or run N if it is ``TRIAL.runN.ana``.
    Where a run's start is not known, its target points are NaN: `wb.Decomposition.from_table`
    takes them from the recording. `encoding` is as for `wb.read`.

    Example:
        >>> files = wb.write_ana(wb.decompose(ink, curve="arc"), "strokes")
        >>> table = wb.read_ana("strokes")
    """
    files = [file.path for file in find_files(source, [".ana"])]
    indexes = {folder: _read_index(folder) for folder in {file.parent for file in files}}
    runs: dict[tuple[str, int], tuple[Path, pd.DataFrame]] = {}
    for file, name in zip(files, relative_names(files), strict=True):
        trial, run, start = indexes[file.parent].get(file.name) or _named(name)
        if (trial, run) in runs:
            raise ValueError(
                f"{runs[trial, run][0]} and {file} are both run {run} of trial {trial}. "
                "Read them one at a time."
            )
        with naming(file):
            values = _parse(decode(read_bytes(file, MAX_BYTES), encoding).decode())
        runs[trial, run] = file, _table(trial, run, start, values)
    return pd.concat([table for _, table in runs.values()], ignore_index=True)


def write_ana(strokes: Any, path: PathLike) -> list[Path]:
    """Write a decomposition or a stroke table, and return the ``.ana`` files.

    A file holds one run, so `path` is a folder, in which each run becomes ``TRIAL.runN.ana``.
    A single run can also go to a path that ends in ``.ana``.

    Example:
        >>> files = wb.write_ana(wb.decompose(ink, curve="arc"), "strokes")
    """
    table, path = _writable(getattr(strokes, "table", strokes)), Path(path).expanduser()
    runs = {
        (rows.trial.iloc[0], rows.run.iloc[0]): rows
        for _, rows in table.groupby(["trial", "run"], sort=False)
    }
    if path.suffix.lower() != ".ana":
        folder, names = path, [f"{quote(trial, safe=' ')}.run{run}.ana" for trial, run in runs]
    elif len(runs) == 1:
        folder, names = path.parent, [path.name]
    else:
        raise ValueError(
            f"{path}: An .ana file holds one run, and these strokes are in {len(runs):,}. "
            f'Name a folder, such as "{path.with_suffix("")}", to get a file for each.'
        )
    index = _read_index(folder)
    if folder == path:
        _check_names(folder, names, index, set(table.trial))
    for name, ((trial, run), rows) in zip(names, runs.items(), strict=True):
        with atomic(folder / name) as scratch:
            scratch.write_text(_text(rows), newline="\r\n")
        index[name] = trial, run, complex(rows.x_start.iloc[0], rows.y_start.iloc[0])
    entries = [(name, trial, run, at.real, at.imag) for name, (trial, run, at) in index.items()]
    write_csv(pd.DataFrame(entries, columns=INDEX_COLUMNS), folder / ANA_INDEX)
    return [folder / name for name in names]


Entry = tuple[str, int, complex]
"""A file's trial, run and start point."""


def _named(path: str) -> Entry:
    name = Path(path).with_suffix("").as_posix()
    trial, run = match.groups() if (match := _NAME.fullmatch(name)) else (name, "0")
    return unquote(trial), int(run), complex(np.nan, np.nan)


def _read_index(folder: Path) -> dict[str, Entry]:
    if not (folder / ANA_INDEX).exists():
        return {}
    with naming(folder / ANA_INDEX):
        table = pd.read_csv(
            folder / ANA_INDEX, dtype=str, keep_default_na=False, usecols=INDEX_COLUMNS
        )
        return {
            unguard(file): (unguard(trial), int(run), complex(float(x or "nan"), float(y or "nan")))
            for file, trial, run, x, y in table[INDEX_COLUMNS].to_numpy()
            if (folder / unguard(file)).exists()
        }


def _parse(text: str) -> np.ndarray:
    """The strokes as rows of `COLUMNS`. Whatever stands above the header is a title."""
    header: dict[str, str] = {}
    rows: list[str] = []
    for number, line in enumerate(text.replace('"', "").splitlines(), 1):
        line = line.strip("\ufeff\x1a\t ;,")
        if match := _HEADER.match(line):
            if match[1].lower() in header and rows:
                raise ValueError(f"Line {number} starts a second analysis. Give each its own file.")
            header[match[1].lower()] = match[2]
        elif line and not line.startswith("#") and "nombrelognormales" in header:
            rows.append(line)
    count = header.get("nombrelognormales", "")
    if header.get("typefichier", "").upper() != "ANA" or not count.isdecimal():
        raise ValueError('It does not start with "TypeFichier: ANA" and "NombreLognormales: N".')
    if header.get("version", "3") not in ("3", "3.0"):
        raise ValueError(f"It is of version {header['version']}, and only version 3 can be read.")
    if len(rows) != int(count):
        cause = "Is the file cut short?" if len(rows) < int(count) else "Correct that number."
        raise ValueError(f"NombreLognormales is {count}, but {len(rows)} strokes follow. {cause}")
    return _strokes("\n".join([*rows, ""])) if rows else np.empty((0, len(COLUMNS)))


def _strokes(text: str) -> np.ndarray:
    names = [*COLUMNS, *(f"column {i}" for i in (7, 8, 9))]
    table = body(text_sheet(text.encode()), 0, names, Options(), pad=True).frame
    values = table.apply(numbers).to_numpy(float)
    strokes, rest = np.hsplit(values, [len(COLUMNS)])
    faults = {
        f"is not the numbers {' '.join(COLUMNS)}": ~np.isfinite(strokes).all(axis=1),
        f"does not go on with {' '.join(FILLER)}, and what other values mean is not known": (
            np.abs(rest - np.array(FILLER, float)) > 0
        ).any(axis=1),
        "has a sigma, its fourth number, that is not above 0": strokes[:, 3] <= 0,
    }
    for fault, rows in faults.items():
        if rows.any():
            raise ValueError(f"Stroke {rows.argmax() + 1} {fault}.")
    return strokes


def _table(trial: str, run: int, start: complex, values: np.ndarray) -> pd.DataFrame:
    t0, length, mu, sigma, theta_s, theta_e = values.T
    chords = (
        length * np.sinc((theta_e - theta_s) / (2 * np.pi)) * np.exp(0.5j * (theta_s + theta_e))
    )
    via = start + np.append(0, np.cumsum(chords))
    keys = {"trial": trial, "run": run, "stroke": np.arange(len(t0)), "profile": "lognormal"}
    timing = {"t0": t0, "mu": mu, "sigma": sigma}
    shape = {"D": length, "theta_s": theta_s, "theta_e": theta_e, "bend": 0.0}
    ends = {"x_start": via.real[:-1], "y_start": via.imag[:-1]}
    ends |= {"x_end": via.real[1:], "y_end": via.imag[1:]}
    return pd.DataFrame(keys | timing | shape | ends)


def _writable(table: Any) -> pd.DataFrame:
    """The table with all the columns that are written, or an error that says what does not fit."""
    if not isinstance(table, pd.DataFrame) or not set(COLUMNS) <= set(table):
        raise ValueError(
            "wb.write_ana takes the result of wb.decompose, or a stroke table with the columns "
            f"{', '.join(COLUMNS)}."
        )
    defaults: dict[str, Any] = {"trial": "strokes", "run": 0, "profile": "lognormal", "bend": 0.0}
    defaults |= {"x_start": np.nan, "y_start": np.nan}
    table = table.assign(**{name: value for name, value in defaults.items() if name not in table})
    again = 'Use wb.decompose(study, profile="lognormal", curve="arc").'
    if others := set(table.profile) - {"lognormal"}:
        raise ValueError(f"An .ana file holds only lognormals, not {min(others)} bells. {again}")
    if (table.bend != 0).any():
        raise ValueError(f"An .ana file holds only arcs, and these strokes bend. {again}")
    if "nz" in table:
        raise ValueError("An .ana file holds only planar strokes, and these are in 3D. Use CSV.")
    if not len(table):
        raise ValueError("There are no strokes to write.")
    sound = np.isfinite(table[["run", *COLUMNS]].to_numpy(float)).all(axis=1) & (table.sigma > 0)
    if not (sound := sound & table.trial.notna()).all():
        raise ValueError(
            f"Row {sound.argmin()} of the stroke table lacks a value, or its sigma is not above 0."
        )
    return table.astype({"trial": str, "run": int})


def _check_names(folder: Path, names: list[str], index: dict[str, Entry], trials: set[str]) -> None:
    """Refuse files that would be taken for each other, or be read back with older ones."""
    alike = pd.Series(names).str.lower().duplicated()
    if alike.any():
        raise ValueError(
            f"{names[alike.argmax()]} differs from another file's name only in case, which most "
            "disks ignore. Rename one of the trials."
        )
    if stale := {name for name, entry in index.items() if entry[0] in trials} - set(names):
        raise ValueError(
            f"{folder / min(stale)} is an earlier run of one of these trials, and would be read "
            "back with them. Remove it, or write to another folder."
        )


def _text(rows: pd.DataFrame) -> str:
    """Every digit is kept, and none is written with an exponent."""
    lines = ["TypeFichier: ANA", "Version: 3", f"NombreLognormales: {len(rows)}"]
    for stroke in rows[COLUMNS].to_numpy(float):
        cells = [np.format_float_positional(value, trim="0") for value in stroke]
        lines.append("\t".join([*cells, *FILLER]))
    return "\n".join([*lines, ""])
