"""The kernels' cache, on a small program of two files that is loaded afresh each time."""

import importlib
import sys

import pytest

import workbench
from workbench._support import compiled

CALLEE = """
from workbench._support.compiled import kernel, subroutine
SHIFT = {}
@subroutine
def factor(): return {}
@kernel
def inner(x): return factor() * x
"""
CALLER = """
from workbench._support.compiled import kernel
from workbench.callee import SHIFT, inner
@kernel(notice="Compiling.")
def outer(x): return inner(x) + SHIFT
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    package = tmp_path / "workbench"
    (package / "_support").mkdir(parents=True)
    (package / "_support/compiled.py").touch()
    (package / "caller.py").write_text(CALLER)
    monkeypatch.setattr(workbench, "__path__", [*workbench.__path__, str(package)])
    monkeypatch.setattr(compiled, "_ROOT", tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))

    def run(factor=2, shift=0):
        """The result, and whether it had to be compiled."""
        (package / "callee.py").write_text(CALLEE.format(shift, factor))
        importlib.invalidate_caches()
        compiled._cache_folder.cache_clear()
        result = importlib.import_module("workbench.caller").outer(10)
        del sys.modules["workbench.caller"], sys.modules["workbench.callee"]
        return result, "Compiling." in capsys.readouterr().err

    return run


def test_a_change_in_another_file_is_compiled_and_nothing_else_is(run):
    assert [run(), run()] == [(20, True), (20, False)]
    assert [run(factor=3), run(factor=3, shift=1)] == [(30, True), (31, True)]


def test_kernels_run_where_no_cache_can_be_written(run, tmp_path):
    (tmp_path / "cache").touch()
    assert [run(), run()] == [(20, True), (20, True)]
