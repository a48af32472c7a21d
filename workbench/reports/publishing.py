"""Putting a report's files in place: all or none, and over nothing that is the user's."""

import hashlib
import json
from pathlib import Path
from typing import Any

import nbformat

# How an index page that we wrote is recognised; see templates/base.html.
INDEX_HEAD = b'<link rel="icon" href="data:,">\n<title>Reports</title>'


def sign(notebook: Any, folder: Path, name: str) -> None:
    """Write the notebook into the folder of its report, with a list of that report's files."""
    digests = {path.name: _digest(path) for path in sorted(folder.iterdir())}
    digests[name] = _cells_digest(notebook)
    notebook.metadata.workbench = {"files": list(digests), "sha256": digests}
    nbformat.write(notebook, folder / name)


def earlier_files(notebook: Path) -> set[Path]:
    """The files of the report that has this notebook, less any that were changed since."""
    try:
        content = json.loads(notebook.read_bytes())
        listed = content["metadata"]["workbench"]
        paths = {notebook.with_name(Path(name).name) for name in listed["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    found = {path: _digest(path) for path in paths if path.is_file()}
    found[notebook] = _cells_digest(content)
    written = listed.get("sha256", {})
    return {path for path in paths & set(found) if written.get(path.name) in (None, found[path])}


def refuse_to_overwrite(targets: list[Path], ours: set[Path]) -> None:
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
    is_ours = index.is_file() and INDEX_HEAD in index.read_bytes().replace(b"\r", b"")
    refuse_to_overwrite([index], {index} if is_ours else set())


def publish(scratch: Path, notebook: Path, inputs: list[str]) -> None:
    """Replace the report that has this notebook by the files in `scratch`.

    The old files are moved aside first, so that one which another program holds stops it early.
    """
    read = {Path(path).resolve() for path in inputs}
    old = {path for path in earlier_files(notebook) if path.resolve() not in read}
    new = {path: notebook.with_name(path.name) for path in scratch.iterdir()}
    refuse_to_overwrite(list(new.values()), old)
    notebook.parent.mkdir(parents=True, exist_ok=True)
    moves = {path: scratch / f"{path.name}.old" for path in old} | new
    done = []
    try:
        for source, target in moves.items():
            done.append((source.replace(target), source))
    except OSError as error:
        for target, back in reversed(done):
            target.replace(back)
        raise OSError(f"{source.name}: {error.strerror}. Close it, and try again.") from error


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _cells_digest(notebook: Any) -> str:
    """Of the cells' text alone: Jupyter saves a notebook again when it is merely opened."""
    text = "\n".join("".join(cell["source"]) for cell in notebook["cells"])
    return hashlib.sha256(text.encode()).hexdigest()
