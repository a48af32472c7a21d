"""From a path, folder, glob or pattern to its files, and the labels in their paths."""

import glob
import json
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path

from workbench._support.files import PathLike

Source = PathLike | Iterable[PathLike]

SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".dat", ".gz", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq"),
    *(".h5", ".hdf5", ".nc", ".svc", ".inkml", ".trc", ".c3d", ".gpx"),
}
ANA_INDEX = "ana-runs.csv"
_SUFFIX = re.compile(r"(?i)(\.analysis)?\.[a-z]\w{0,6}(\.gz)?$")
_FIELD = re.compile(r"\{([A-Za-z_]\w*)\}")


@dataclass
class Entry:
    """A file of a study, with the labels that a pattern such as ``{trial}.csv`` gives it."""

    path: Path
    labels: dict[str, str] = field(default_factory=dict)
    named: bool = False  # by the user, and not found in a folder or by a glob
    name: str = ""  # within the study


def list_files(source: Source) -> list[Path]:
    """The files that a path, folder, glob, pattern or list of those names, in reading order."""
    return [file.path for file in find_files(source)]


def find_files(source: Source, suffixes: Collection[str] = SUFFIXES) -> list[Entry]:
    """Each file of a source once. In folders, only files with these suffixes count."""
    items = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not all(isinstance(item, str | os.PathLike) for item in items) or hasattr(source, "columns"):
        raise TypeError("Expected paths. For a table in memory, use wb.from_frame.")
    if not items:
        raise ValueError("No files were given.")
    files: dict[str, Entry] = {}
    for item in items:
        for file in _expand(os.path.expanduser(item), suffixes):
            files.setdefault(os.path.abspath(file.path), file).named |= file.named
    return list(files.values())


def relative_names(paths: list[Path]) -> list[str]:
    """Each path from the folder that they all share. On different drives they share none."""
    parts = [os.path.abspath(path).split(os.sep) for path in paths]
    levels = zip(*(own[:-1] for own in parts), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return ["/".join(own[shared:]) for own in parts]


def short_names(paths: list[Path]) -> list[str]:
    """A unique name for each file: its own without the suffix, or as much more as it takes."""
    within = relative_names(paths)
    bare = [_SUFFIX.sub("", name) for name in within]
    stems = [name.rpartition("/")[2] for name in bare]
    return next(names for names in (stems, bare, within) if len(set(names) - {""}) == len(paths))


def _expand(item: str, suffixes: Collection[str]) -> list[Entry]:
    if not item:
        raise ValueError("The path is empty.")
    if os.path.isdir(item):
        found = _without_reports(_sorted(_recordings_in(Path(item), suffixes)))
        if not found:
            kind = "recordings" if len(suffixes) > 1 else f"{min(suffixes)} files"
            raise FileNotFoundError(f"{item}: this folder holds no {kind}.")
        _check_once(found)
        return [Entry(path) for path in found]
    if os.path.exists(item):
        return [Entry(Path(item), named=True)]
    folder = next((parent for parent in Path(item).parents if parent.is_dir()), Path(item).parent)
    rest = Path(item).relative_to(folder).as_posix()  # the folder's own name may have brackets
    names = [folder / n for n in glob.glob(_FIELD.sub("*", rest), root_dir=folder, recursive=True)]
    found = _sorted(path for path in names if path.is_file() and not path.name.startswith("~$"))
    pattern = _regex(rest if _FIELD.search(item) else "**/*")
    matches = {
        p: pattern.fullmatch(p.relative_to(folder).as_posix()) for p in _without_reports(found)
    }
    if not any(matches.values()):
        cause = "no file matches" if re.search(r"[*?{\[]", item) else "there is no such file"
        raise FileNotFoundError(f"{item}: {cause}.")
    return [Entry(path, match.groupdict()) for path, match in matches.items() if match]


def _recordings_in(folder: Path, suffixes: Collection[str]) -> Iterable[Path]:
    """Files of known kinds at any depth, but not hidden ones, lock files or READMEs."""
    marks = (".", "~$", "__") if suffixes is SUFFIXES else ("._",)  # a trial may have any name
    for path in folder.rglob("*"):
        hidden = any(part.startswith(marks) for part in path.relative_to(folder).parts)
        notes = path.stem.lower() in ("readme", "license", "licence")
        if path.suffix.lower() in suffixes and not hidden and not notes and path.is_file():
            yield path


def _without_reports(paths: list[Path]) -> list[Path]:
    """The files but for `wb.write_ana`'s index, and the tables that a report's notebook lists."""
    ours = set()
    for folder in {path.parent for path in paths if "-" in path.name}:
        ours.add(folder / ANA_INDEX)
        for notebook in folder.glob("*.ipynb"):
            with suppress(OSError, ValueError, KeyError, TypeError):  # anybody's notebook
                listed = json.loads(notebook.read_bytes())["metadata"]["workbench"]["files"]
                ours |= {folder / name for name in listed}
    return [path for path in paths if path not in ours]


def _check_once(paths: list[Path]) -> None:
    """Refuse a folder with a recording in two formats, as DeepLabCut leaves them."""
    seen: dict[str, Path] = {}
    for path in paths:
        if (other := seen.setdefault(_SUFFIX.sub("", str(path)), path)) != path:
            raise ValueError(
                f"{other} and {path.name} may be the same recording. Choose the files with a "
                f'glob, such as "{path.parent / ("*" + path.suffix)}".'
            )


def _sorted(paths: Iterable[Path]) -> list[Path]:
    """In the order that a person would count them: 2 before 10."""

    def key(path: Path) -> list[str | int]:
        pieces = re.split(r"([0-9]+)", path.as_posix())
        return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]

    return sorted(sorted(paths), key=key)


def _regex(pattern: str) -> re.Pattern[str]:
    wildcards = {"**/": "(?:.*/)?", "*": "[^/]*", "?": "[^/]"}
    pieces, seen = [], set()
    for piece in re.split(r"(\{[A-Za-z_]\w*\}|\*\*/|\*|\?|\[[^]/]+\])", pattern):
        if field := _FIELD.fullmatch(piece):
            name = field[1]
            pieces.append(f"(?P={name})" if name in seen else f"(?P<{name}>[^/]+?)")
            seen.add(name)
        elif re.fullmatch(r"\[[^]/]+\]", piece):
            pieces.append("[^/]")  # the glob has checked the character
        else:
            pieces.append(wildcards.get(piece, re.escape(piece)))
    return re.compile("".join(pieces))
