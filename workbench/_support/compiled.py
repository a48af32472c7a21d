"""`kernel`: the one way to compile a function, with a cache that is never stale.

Numba renews its cache when a function's own file changes. But machine code also holds the kernels
and constants of other files, so each cache lies in a folder named by a hash of all those sources.
"""

import hashlib
import re
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core import event
from numba.extending import register_jitable

from workbench._support.progress import progress

FIRST_FIT = "Compiling the Langevin fit. This takes about 15 s, and only the first time."

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^(?:from|import) (workbench[\w.]*)", re.MULTILINE)

# A helper that is compiled as a part of the kernels that call it, and is otherwise plain Python.
subroutine = register_jitable(error_model="numpy")


def kernel(function: Any = None, /, *, notice: str = "", **options: Any) -> Any:
    """Compile a function on its first call: ``@kernel``, or ``@kernel(fastmath=True)``.

    It releases the GIL, and divides by zero as NumPy does. `options` are those of `numba.njit`.
    `notice` is shown during a compilation that will keep the user waiting.
    """
    if function is None:
        return partial(kernel, notice=notice, **options)
    usual_folder = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    folder = _cache_folder(Path(function.__code__.co_filename), usual_folder)
    numba.config.CACHE_DIR = folder  # type: ignore[attr-defined]
    try:  # Numba reads that setting as it decorates
        jit = numba.njit(cache=bool(folder), nogil=True, error_model="numpy", **options)
        compiled = jit(function)
    finally:
        numba.config.CACHE_DIR = usual_folder  # type: ignore[attr-defined]
    if notice:
        event.register("numba:compile", _Notice(compiled, notice))
    return compiled


@cache
def _cache_folder(file: Path, parent: str) -> str:
    """The folder for this file's kernels, in the user's cache; "" if it cannot be written to."""
    digest = hashlib.sha256(f"{numba.__version__} {np.__version__}".encode())
    try:
        for source in sorted(_with_imports(file, set())):
            digest.update(source.read_bytes())
        folder = Path(parent or platformdirs.user_cache_dir("trajectory-workbench"))
        folder /= digest.hexdigest()[:16]
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return str(folder)


def _with_imports(file: Path, found: set[Path]) -> set[Path]:
    """The file, and each of the library's files that it imports, however indirectly."""
    found.add(file)
    if file.name == "compiled.py":  # nothing that this module imports is compiled
        return found
    for name in _IMPORT.findall(file.read_text(encoding="utf-8")):
        path = _ROOT.joinpath(*name.split("."))
        for imported in path.rglob("*.py") if path.is_dir() else [path.with_suffix(".py")]:
            if imported not in found:
                _with_imports(imported, found)
    return found


class _Notice(event.Listener):
    """A line of progress while one kernel compiles. It is wiped as a progress bar is."""

    def __init__(self, compiled: Any, text: str) -> None:
        self.compiled = compiled
        self.text = text

    def on_start(self, event: event.Event) -> None:
        self._show(event, self.text)

    def on_end(self, event: event.Event) -> None:
        self._show(event, " " * len(self.text) + "\r")

    def _show(self, event: event.Event, text: str) -> None:
        if event.data["dispatcher"] is self.compiled:
            progress.write(f"\r{text}")
