"""From a path, folder, glob or pattern to its files, and the labels in their paths."""

import glob
import os
import re
from collections.abc import Iterable
from pathlib import Path

from workbench._support.files import PathLike

Source = PathLike | Iterable[PathLike]

OUTPUT_MARK = ".workbench-output"  # a folder with a file of this name holds no recordings
SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".dat", ".gz", ".xlsx", ".xlsm", ".xls", ".parquet", ".pq"),
    *(".h5", ".hdf5", ".nc", ".svc", ".inkml"),
}
_SUFFIX = re.compile(r"(?i)(\.analysis)?\.[a-z]\w{0,6}(\.gz)?$")
_FIELD = re.compile(r"\{([A-Za-z_]\w*)\}")


def list_files(source: Source) -> list[Path]:
    """The files that a path, folder, glob, pattern or list of those names, in reading order."""
    return list(labelled_files(source))


def labelled_files(source: Source) -> dict[Path, dict[str, str]]:
    """Each file, with the labels that a pattern such as ``{participant}/{trial}.csv`` gives it."""
    items = [source] if isinstance(source, str | os.PathLike) else list(source)
    if not all(isinstance(item, str | os.PathLike) for item in items) or hasattr(source, "columns"):
        raise TypeError("Expected paths. For a table in memory, use wb.from_frame.")
    if not items:
        raise ValueError("No files were given.")
    files: dict[str, tuple[Path, dict[str, str]]] = {}
    for item in items:
        for path, labels in _expand(os.path.expanduser(item)):
            files.setdefault(os.path.abspath(path), (path, labels))
    return dict(files.values())


def short_names(paths: list[Path]) -> list[str]:
    """A unique name for each file: its own without the suffix, or as much more as it takes."""
    full = [Path(os.path.abspath(path)) for path in paths]
    root = os.path.commonpath([path.parent for path in full])
    within = [path.relative_to(root).as_posix() for path in full]
    bare = [_SUFFIX.sub("", name) for name in within]
    stems = [name.rpartition("/")[2] for name in bare]
    return next(names for names in (stems, bare, within) if len(set(names) - {""}) == len(paths))


def _expand(item: str) -> list[tuple[Path, dict[str, str]]]:
    if not item:
        raise ValueError("The path is empty.")
    if os.path.isdir(item):
        found = _sorted(_recordings_in(Path(item)))
        if not found:
            raise FileNotFoundError(f"{item}: this folder holds no recordings.")
        _check_once(found)
        return [(path, {}) for path in found]
    if os.path.exists(item):
        return [(Path(item), {})]
    folder = next(parent for parent in Path(item).parents if parent.is_dir())
    rest = Path(item).relative_to(folder).as_posix()  # the folder's own name may have brackets
    names = [folder / n for n in glob.glob(_FIELD.sub("*", rest), root_dir=folder, recursive=True)]
    found = _sorted(path for path in names if path.is_file() and not path.name.startswith("~$"))
    if _FIELD.search(item):
        pattern = _regex(rest)
        matches = [(path, pattern.fullmatch(path.relative_to(folder).as_posix())) for path in found]
        labelled = [(path, match.groupdict()) for path, match in matches if match]
    else:
        labelled = [(path, {}) for path in found]
    if not labelled:
        cause = "no file matches" if re.search(r"[*?{\[]", item) else "there is no such file"
        raise FileNotFoundError(f"{item}: {cause}.")
    return labelled


def _recordings_in(folder: Path) -> Iterable[Path]:
    """Files of known kinds at any depth, but not hidden ones, lock files or READMEs."""
    for path in folder.rglob("*"):
        hidden = any(part.startswith((".", "~$", "__")) for part in path.relative_to(folder).parts)
        notes = path.stem.lower() in ("readme", "license", "licence")
        if path.suffix.lower() in SUFFIXES and not hidden and not notes and path.is_file():
            yield path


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
