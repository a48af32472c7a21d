"""Writing files so that none is left half-written and no label becomes a spreadsheet's formula.

Everything that the workbench writes goes through `atomic`: first into a hidden *scratch* folder
beside its target, and then into place by a rename, which cannot stop half-way.
"""

import os
import re
import shutil
import signal
import sys
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # ``workbench report`` starts its kernel sooner without pandas
    import pandas as pd

PathLike = str | os.PathLike[str]

_SCRATCH = ".partial-"  # how a scratch folder's name begins
# Text that a spreadsheet would evaluate: it starts with =, +, -, @, a tab or a return, and is not a
# plain number. Apostrophes may come first, so that "'=a" gains another and `unguard` restores it.
_FORMULA = re.compile(r"'*(?![+-]?\d+(\.\d+)?$)[=+\-@\t\r]")


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """A folder that lasts for the block. Unlike tempfile's, its files get their parent's rights."""
    folder = parent / f"{_SCRATCH}{uuid.uuid4().hex[:8]}"
    try:
        folder.mkdir(parents=True)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block has ended without an error.

    Files that the block writes beside the scratch path arrive beside `path` too, before it.
    """
    target = Path(path).expanduser()
    try:
        with _exit_on_sigterm(), scratch_folder(target.parent) as folder:
            scratch = folder / target.name
            yield scratch
            for other in set(folder.iterdir()) - {scratch}:
                other.replace(target.with_name(other.name))
            scratch.replace(target)
    except OSError as error:
        # An error about the scratch path, or about no path, is reworded to name the user's file.
        if not error.strerror or _SCRATCH not in str(error.filename or _SCRATCH):
            raise  # it is about some other file
        cause = error.strerror
        if isinstance(error, PermissionError) and target.exists():
            cause += " (if it is open in another program, close it)"
        raise OSError(error.errno, cause, str(target)) from None


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """A block that SIGTERM ends by an exception, so that it clears up before the process ends."""
    # Only the main thread may set a handler, and one that the program has set is left alone.
    in_charge = threading.current_thread() is threading.main_thread()
    if not in_charge or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # as shells count
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


def guard(value: Any) -> Any:
    """Text that a spreadsheet would evaluate gains a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def unguard(cell: str) -> str:
    """The inverse of `guard`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def write_csv(table: "pd.DataFrame", path: PathLike) -> None:
    """Write a table, with its index if that is named, as CSV that is safe in a spreadsheet."""
    table = table.reset_index(drop=not any(table.index.names))
    for name in table.select_dtypes(exclude=["number", "bool", "datetime"]):
        table[name] = table[name].astype("category").map(guard)
    with atomic(path) as scratch:
        table.rename(columns=guard).to_csv(scratch, index=False)
