"""`kernel`: the one way to compile a function, with a cache that is never stale and never fatal.

Numba's own cache looks only at a function's file, although the machine code holds the kernels and
constants of other files too, and it hands a damaged file to LLVM, which ends the process.
"""

import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from numbers import Number
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import caching, serialize
from numba.extending import is_jitted

from workbench._support.files import atomic

CHECKSUM_BYTES = hashlib.sha256().digest_size


def kernel(function: Any = None, /, *, notice: str = "", **options: Any) -> Any:
    """Compile a function on its first call: ``@kernel``, or ``@kernel(fastmath=True)``.

    It releases the GIL, and divides by zero as NumPy does. `options` are those of `numba.njit`.
    `notice` is printed before a compilation that will keep the user waiting.
    """
    if function is None:
        return partial(kernel, notice=notice, **options)
    compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    if is_jitted(compiled):  # it is not under NUMBA_DISABLE_JIT
        with suppress(RuntimeError):  # no folder can be written to
            compiled._cache = _Cache(function, notice)
    return compiled


class _Cache(caching.FunctionCache):
    """A file for each signature, which opens with a checksum of its code and of all its sources."""

    def __init__(self, function: Callable[..., Any], notice: str) -> None:
        super().__init__(function)
        self._cache_file, self._notice = self, notice
        self._source = Path(function.__code__.co_filename).read_bytes()

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            if stored[:CHECKSUM_BYTES] == self._checksum(stored[CHECKSUM_BYTES:]):
                return pickle.loads(stored[CHECKSUM_BYTES:])
        if self._notice:
            print(self._notice, file=sys.stderr, flush=True)
        return None

    def save(self, key: Any, compiled: Any) -> None:
        code = serialize.dumps(compiled)
        with suppress(OSError), atomic(self._path(key)) as scratch:
            scratch.write_bytes(self._checksum(code) + code)

    def _path(self, key: Any) -> Path:
        variant = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return Path(self.cache_path) / f"{self._impl.filename_base}.{variant}.nbc"

    def _checksum(self, code: bytes) -> bytes:
        sources = sorted(set(_sources(self._py_func, {self._py_func})))
        versions = f"{numba.__version__} {np.__version__}".encode()
        return hashlib.sha256(b"".join([versions, self._source, *sources, code])).digest()


def _sources(function: Any, seen: set[Any]) -> Iterator[bytes]:
    """What is compiled into a function: other kernels' files, constants, and tuples' fields."""
    names = set(_names(function.__code__))
    used = [(name, function.__globals__.get(name)) for name in names]
    modules = [value for _, value in used if isinstance(value, ModuleType)]
    own = [vars(module) for module in modules if not module.__name__.startswith("numpy")]
    used += [(name, module.get(name)) for module in own for name in names]
    for name, value in [*used, *function.__annotations__.items()]:
        if is_jitted(value) and value.py_func not in seen:
            seen.add(value.py_func)
            yield getattr(value._cache, "_source", b"")
            yield from _sources(value.py_func, seen)
        elif isinstance(value, Number | str | tuple | np.ndarray):
            yield repr((name, value.tolist() if isinstance(value, np.ndarray) else value)).encode()
        elif hasattr(value, "_fields"):
            yield repr(value._fields).encode()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
