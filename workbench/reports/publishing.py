"""Putting a report's files in place: all or none, and over nothing that is the user's.

A report's executed notebook lists the report's files in its metadata, each with its SHA-256. A
later run may replace a file only if that list has it and it is unchanged. `planning` checks this
before the work, and `running` calls `sign` and `publish` after it.
"""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nbformat

# How an index page that we wrote is recognised; see templates/base.html.
INDEX_HEAD = b'<link rel="icon" href="data:,">\n<title>Reports</title>'


def sign(notebook: Any, folder: Path, name: str) -> None:
    """Write the notebook into the folder of its report, with a list of that report's files.

    `name` is the notebook's file name. A file cannot hold its own checksum, so the notebook's entry
    in the list covers only the text of its cells.
    """
    digests = {path.name: _digest(path) for path in sorted(folder.iterdir())}
    digests[name] = _cells_digest(notebook)
    notebook.metadata.workbench = {"files": list(digests), "sha256": digests}
    nbformat.write(notebook, folder / name)


def earlier_files(notebook: Path) -> set[Path]:
    """The files of the report that has this notebook, less any that were changed since.

    There are none if the notebook is missing, or was not written by `sign`.
    """
    try:
        content = json.loads(notebook.read_bytes())
        listed = content["metadata"]["workbench"]
        paths = {notebook.with_name(Path(name).name) for name in listed["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    digests = {path: _digest(path) for path in paths if path.is_file()}
    if notebook in digests:
        digests[notebook] = _cells_digest(content)
    # An older report lists only the names. A file without a recorded digest counts as unchanged.
    signed = listed.get("sha256", {})
    return {path for path, digest in digests.items() if signed.get(path.name, digest) == digest}


def refuse_to_overwrite(targets: Iterable[Path], ours: set[Path]) -> None:
    """Raise if any target exists and is not among those that an earlier report wrote."""
    for target in targets:
        if target.exists() and target not in ours:
            what = "the notebook " if target.suffix == ".ipynb" else ""
            raise ValueError(
                f"The report would overwrite {what}{target}, which is yours or has your changes. "
                "Move it, or choose another folder with --out."
            )


def check_index(index: Path) -> None:
    """Raise if an index page exists that no report wrote."""
    if not (index.is_file() and INDEX_HEAD in index.read_bytes().replace(b"\r", b"")):
        refuse_to_overwrite([index], set())


def publish(scratch: Path, notebook: Path, inputs: list[str]) -> None:
    """Replace the report that has this notebook by the files in `scratch`.

    `inputs` are the files that the report read, which are never replaced. The old files are moved
    aside first. If a move fails, as when another program holds the file, all moves are undone.
    """
    read = {Path(path).resolve() for path in inputs}
    old = {path for path in earlier_files(notebook) if path.resolve() not in read}
    new = {path: notebook.with_name(path.name) for path in scratch.iterdir()}
    refuse_to_overwrite(new.values(), old)
    notebook.parent.mkdir(parents=True, exist_ok=True)
    # From source to target, in order: the old files go into `scratch`, which the caller deletes,
    # and then the new ones go beside the notebook.
    moves = {path: scratch / f"{path.name}.old" for path in old} | new
    undo = []
    try:
        for source, target in moves.items():
            source.replace(target)
            undo.append((target, source))
    except OSError as error:
        for moved, origin in reversed(undo):
            moved.replace(origin)
        raise OSError(f"{source.name}: {error.strerror}. Close it, and try again.") from error


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _cells_digest(notebook: Any) -> str:
    """The digest of the cells' text alone, since Jupyter saves a notebook that is merely opened."""
    text = "\n".join("".join(cell["source"]) for cell in notebook["cells"])
    return hashlib.sha256(text.encode()).hexdigest()
