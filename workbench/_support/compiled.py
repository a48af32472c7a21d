"""`kernel`: the one way to compile a function, with a cache that is never stale and never fatal.

Numba's own cache looks only at a function's file, although the machine code holds the kernels and
constants of other files too, and it hands a damaged file to LLVM, which ends the process.
"""

import gc
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core import caching, compiler, serialize
from numba.extending import is_jitted, register_jitable

from workbench._support.files import atomic

CHECKSUM_BYTES = hashlib.sha256().digest_size
FIRST_FIT = "Compiling the Langevin fit. This takes about 10 s, and only the first time."

_linkable: dict[Any, Any] = {}


def kernel(function: Any = None, /, *, notice: str = "", **options: Any) -> Any:
    """Compile a function on its first call: ``@kernel``, or ``@kernel(fastmath=True)``.

    It releases the GIL, and divides by zero as NumPy does. `options` are those of `numba.njit`.
    `notice` is printed before a compilation that will keep the user waiting.
    """
    if function is None:
        return partial(kernel, notice=notice, **options)
    function.source = Path(function.__code__.co_filename).read_bytes()
    defaults: dict[str, Any] = {
        "nogil": True,
        "error_model": "numpy",
        "no_cfunc_wrapper": True,
        "pipeline_class": _WithoutCollector,
    }
    compiled: Any = numba.njit(**defaults | options)(function)
    if not vars(numba.config)["DISABLE_JIT"]:
        with suppress(RuntimeError):  # no folder can be written to
            compiled._cache = _Cache(function, notice)
    return compiled


def subroutine(function: Any) -> Any:
    """A function that is compiled as a part of the kernels that call it, and is otherwise Python.

    Numba optimises a kernel together with all that it calls, so a deep tree of kernels is
    optimised once for each level. A tree of subroutines compiles in half the time.
    """
    function.source = Path(function.__code__.co_filename).read_bytes()
    options = {"pipeline_class": _LinkOnly, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return register_jitable(**options)(function)


class _WithoutCollector(compiler.Compiler):
    """Python's garbage collector would take a tenth of the time, and find next to nothing."""

    def compile_extra(self, func: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()

    # CPython keeps frames in small chunks, and maps and unmaps one whenever calls cross its end.
    # This frame is so large that its chunk has room for all the calls under it.
    compile_extra.__code__ = compile_extra.__code__.replace(co_stacksize=1 << 16)


class _LinkOnly(compiler.Compiler):
    """Stops at LLVM's input, and leaves optimising and machine code to the calling kernel."""

    def compile_extra(self, func: Any) -> Any:
        key = func, tuple(self.state.args), self.state.flags.fastmath.encode()
        if key not in _linkable:  # Numba asks again for each kind of caller
            _linkable[key] = self._lowered(func)
        return _linkable[key]._replace(metadata={})

    def _lowered(self, func: Any) -> Any:
        context = self.state.targetctx
        library = context.codegen().create_library(func.__qualname__)
        library._optimize_functions = partial(_tidy, context.codegen())
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        self.state.library, self.state.flags.no_compile = library, True
        result = super().compile_extra(func)
        name: Any = [].append  # Numba knows a function by a built-in method; this is never called
        context.insert_user_function(name, result.fndesc, [library])
        return result._replace(entry_point=name)


def _tidy(codegen: Any, module: Any) -> None:
    """The few cheap passes that shrink a subroutine most."""
    module.data_layout, passes = codegen._data_layout, llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_refprune_pass()
    passes.run(module, codegen._pass_builder())


class _Cache(caching.FunctionCache):
    """A file for each signature, which opens with a checksum of its code and of all its sources."""

    def __init__(self, function: Callable[..., Any], notice: str) -> None:
        super().__init__(function)
        self._cache_file, self._notice = self, notice

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            stored = self._path(key).read_bytes()
            if stored[:CHECKSUM_BYTES] == self._checksum(stored[CHECKSUM_BYTES:]):
                return pickle.loads(stored[CHECKSUM_BYTES:])
        if self._notice:
            print(f"\r{self._notice}", end="", file=sys.stderr, flush=True)  # as a progress bar
        return None

    def save(self, key: Any, compiled: Any) -> None:
        if self._notice:
            print(f"\r{' ' * len(self._notice)}\r", end="", file=sys.stderr, flush=True)
        code = serialize.dumps(compiled)
        with suppress(OSError), atomic(self._path(key)) as scratch:
            scratch.write_bytes(self._checksum(code) + code)

    def _path(self, key: Any) -> Path:
        variant = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return Path(self.cache_path) / f"{self._impl.filename_base}.{variant}.nbc"

    def _checksum(self, code: bytes) -> bytes:
        sources = sorted(set(_sources(self._py_func, set())))
        versions = f"{numba.__version__} {np.__version__}".encode()
        return hashlib.sha256(b"".join([versions, *sources, code])).digest()


def _sources(function: Any, seen: set[Any]) -> Iterator[bytes]:
    """What is compiled into a function: other kernels' files, constants, and tuples' fields."""
    seen.add(function)
    yield function.source
    names = set(_names(function.__code__))
    used = [(name, function.__globals__.get(name)) for name in names]
    modules = [value for _, value in used if isinstance(value, ModuleType)]
    own = [vars(module) for module in modules if not module.__name__.startswith("numpy")]
    used += [(name, module.get(name)) for module in own for name in names]
    for name, value in [*used, *function.__annotations__.items()]:
        callee = value.py_func if is_jitted(value) else value
        if isinstance(callee, FunctionType) and hasattr(callee, "source") and callee not in seen:
            yield from _sources(callee, seen)
        elif isinstance(value, Number | str | tuple | np.ndarray):
            yield repr((name, value.tolist() if isinstance(value, np.ndarray) else value)).encode()
        elif hasattr(value, "_fields"):
            yield repr(value._fields).encode()


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
