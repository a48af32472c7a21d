"""From a path, folder, glob or pattern to its files, and the labels in their paths.

A *source* is what `wb.read` takes: one of those four, or a list of them. A *pattern* is a glob
with *fields*, such as ``{participant}/{trial}.csv``; what stands in a field's place becomes a
label of the file's trials. Nothing here opens a recording.
"""

import glob
import json
import os
import posixpath
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from workbench._support.files import PathLike
from workbench.io.clashes import clashes
from workbench.io.recording import Names

Source = PathLike | Iterable[PathLike]
Paths = list[Path]

SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".dat", ".gz", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq"),
    *(".h5", ".hdf5", ".nc", ".svc", ".inkml", ".trc", ".c3d", ".gpx"),
}
ANA_INDEX = "ana-runs.csv"  # the table that `wb.write_ana` puts beside its files of strokes
_SUFFIX = re.compile(r"(?i)(\.analysis)?\.[a-z]\w{0,6}(\.gz)?$")
_FIELD = re.compile(r"\{([A-Za-z_]\w*)\}")
_WILDCARDS = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
_PIECE = re.compile(rf"(?s){_FIELD.pattern}|(\[[^]/]+\])|(\*\*/|.)")  # a field, a set or the rest


@dataclass
class Entry:
    """A file of a study, with the labels that a pattern such as ``{trial}.csv`` gives it."""

    path: Path
    labels: dict[str, str] = field(default_factory=dict)
    named: bool = False  # by the user, and not found in a folder or by a glob
    name: str = ""  # within the study


Entries = list[Entry]


def list_files(source: Source, suffixes: Collection[str] = SUFFIXES) -> Paths:
    """The files that a path, folder, glob, pattern or list of those names, in reading order."""
    return [file.path for file in find_files(source, suffixes)]


def find_files(source: Source, suffixes: Collection[str] = SUFFIXES) -> Entries:
    """Each file of a source once. In folders, only files with these suffixes count."""
    items = [source] if isinstance(source, (str, os.PathLike)) else list(source)
    if not items:
        raise ValueError("No files were given.")
    files: dict[str, Entry] = {}
    for item in items:
        if hasattr(source, "columns") or not isinstance(item, (str, os.PathLike)):
            raise TypeError("Expected paths. For a table in memory, use wb.from_frame.")
        for file in _expand(os.path.expanduser(item), suffixes):
            kept = files.setdefault(os.path.abspath(file.path), file)
            kept.named |= file.named  # a file may be both found in a folder and named
    return list(files.values())


def relative_names(paths: Paths) -> Names:
    """Each path from the folder that they all share. On different drives they share none."""
    parts = [os.path.abspath(path).split(os.sep) for path in paths]
    folders = [names[:-1] for names in parts]
    shared = len(os.path.commonprefix(folders))  # noqa: RUF071  (of lists, it compares whole names)
    return ["/".join(names[shared:]) for names in parts]


def short_names(paths: Paths) -> Names:
    """A unique name for each file: its own without the suffix, or as much more as it takes."""
    relative = relative_names(paths)
    without_suffix = [_without_suffix(name) for name in relative]
    stems = [posixpath.basename(name) for name in without_suffix]
    for names in (stems, without_suffix):
        if all(names) and len(set(names)) == len(names):
            return names
    return relative


def _expand(item: str, suffixes: Collection[str]) -> Entries:
    """The files of one folder, path or pattern."""
    if not item:
        raise ValueError("The path is empty.")
    path = Path(item)
    if os.path.isdir(path):
        found = _in_order(_recordings_in(path, suffixes))
        if not found:
            kind = "recordings" if suffixes is SUFFIXES else f"{min(suffixes)} files"
            raise FileNotFoundError(f"{item}: this folder holds no {kind}.")
        _check_one_format(found)
        return list(map(Entry, found))
    if os.path.exists(path):
        return [Entry(path, named=True)]
    if matches := _matching(path):
        return matches
    cause = "no file matches" if re.search(r"[*?{\[]", item) else "there is no such file"
    raise FileNotFoundError(f"{item}: {cause}.")


def _matching(pattern: Path) -> Entries:
    """The files that a glob matches, with what stands in their paths for each ``{field}``."""
    # The folders that exist are no part of the glob: their names may have brackets.
    folder = next(filter(Path.is_dir, pattern.parents), pattern.parent)
    rest = pattern.relative_to(folder).as_posix()
    wildcards, n_fields = _FIELD.subn("*", rest)
    names = glob.glob(wildcards, root_dir=folder, recursive=True)
    # The glob finds the files, and the regular expression then picks out each field's text.
    # Without fields there is nothing to pick out, so it is one that matches any path.
    regex = _regex(rest if n_fields else "**/*")
    return [
        Entry(path, match.groupdict())
        for path in _in_order(map(folder.joinpath, names))
        if (match := regex.fullmatch(path.relative_to(folder).as_posix()))
    ]


def _regex(pattern: str) -> re.Pattern:
    """A glob as a regular expression, with a named group for each ``{field}``."""
    regex = ""
    for name, character_set, other in _PIECE.findall(pattern):
        if name:
            group = f"(?P<{name}>[^/]+?)"
            regex += f"(?P={name})" if group in regex else group  # a field may come again
        elif character_set:
            regex += "[^/]"  # the glob has checked the character
        else:
            regex += _WILDCARDS.get(other, re.escape(other))
    return re.compile(regex)


def _recordings_in(folder: Path, suffixes: Collection[str]) -> Iterable[Path]:
    """Files of known kinds at any depth, but not hidden ones or READMEs."""
    # `marks` begin hidden names: dot files, Office's lock files and folders such as __MACOSX. Other
    # suffixes are asked for by `wb.read_ana`. Its files are named after their trials, which may
    # start with anything, so there only macOS's "._" companions count as hidden.
    marks = (".", "~$", "__") if suffixes is SUFFIXES else ("._",)
    for path in folder.rglob("*"):
        hidden = any(part.startswith(marks) for part in path.relative_to(folder).parts)
        notes = path.stem.lower() in ("readme", "license", "licence")
        if path.suffix.lower() in suffixes and not hidden and not notes:
            yield path


def _in_order(paths: Iterable[Path]) -> Paths:
    """The files as a person would count them, 2 before 10, without Office's lock files ("~$").

    Tables that the workbench wrote beside its outputs are left out too: `wb.write_ana`'s index,
    and the files that a report's notebook lists as its outputs. All such names have a hyphen, so
    notebooks are opened only in folders where some name has one.
    """
    files = {path for path in paths if path.is_file() and not path.name.startswith("~$")}
    for folder in {path.parent for path in files if "-" in path.name}:
        files.discard(folder / ANA_INDEX)
        for notebook in folder.glob("*.ipynb"):
            with suppress(OSError, ValueError, KeyError, TypeError):  # anybody's notebook
                listed = json.loads(notebook.read_bytes())["metadata"]["workbench"]["files"]
                files.difference_update(map(folder.joinpath, listed))
    return sorted(files, key=_counting_key)


def _counting_key(path: Path) -> tuple:
    """A key that sorts the numbers within paths by their value."""
    pieces: list = re.split(r"([0-9]+)", path.as_posix())  # text and digits in turn
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, path


def _check_one_format(paths: Paths) -> None:
    """Refuse a folder with a recording in two formats, as DeepLabCut leaves them."""
    for other, path in clashes(paths, _without_suffix):
        raise ValueError(
            f"{other} and {path.name} may be the same recording. Choose the files with a "
            f'glob, such as "{path.with_stem("*")}".'
        )


def _without_suffix(path: PathLike) -> str:
    """A path without an ending such as ``.csv``, ``.csv.gz`` or ``.analysis.h5``."""
    return _SUFFIX.sub("", str(path))
