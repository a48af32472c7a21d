"""Writing files so that none is left half-written and no label becomes a formula."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

PathLike = str | os.PathLike[str]

# Text that a spreadsheet would evaluate, or that looks as if it had been guarded already.
_FORMULA = re.compile(r"'*(?![+-]?\d+(\.\d+)?$)[=+\-@\t\r]")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block has ended without an error."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        scratch = Path(folder) / target.name
        yield scratch
        scratch.replace(target)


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
