"""Writing files so that none is left half-written and no label becomes a formula."""

import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

PathLike = str | os.PathLike[str]

# Text that a spreadsheet would evaluate, or that looks as if it had been guarded already.
_FORMULA = re.compile(r"'*(?![+-]?\d+(\.\d+)?$)[=+\-@\t\r]")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder that lasts for the block. Unlike tempfile's, its files get their parent's rights."""
    folder = parent / f".partial-{uuid.uuid4().hex[:8]}"
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block has ended without an error."""
    target = Path(path).expanduser()
    try:
        with scratch_folder(target.parent) as folder:
            yield folder / target.name
            (folder / target.name).replace(target)
    except OSError as error:
        if not error.strerror or ".partial-" not in str(error.filename or ".partial-"):
            raise
        cause = error.strerror
        if isinstance(error, PermissionError) and target.exists():
            cause += " (if it is open in another program, close it)"
        raise OSError(error.errno, cause, str(target)) from None


def guard(value: Any) -> Any:
    """Text that a spreadsheet would evaluate gains a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unguard(value: Any) -> Any:
    """The inverse of `guard`."""
    guarded = isinstance(value, str) and value.startswith("'") and _FORMULA.match(value)
    return value[1:] if guarded else value


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Write a table, with its index if that is named, as CSV that is safe in a spreadsheet."""
    table = table.reset_index(drop=not any(table.index.names))
    for name in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        table[name] = table[name].astype("category").map(guard)
    with atomic(path) as scratch:
        table.rename(columns=guard).to_csv(scratch, index=False)
