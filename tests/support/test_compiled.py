"""The kernels' cache, on a small program of two files that is loaded afresh each time."""

import importlib
import sys

import pytest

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
import callee
from callee import inner
@kernel(notice="Compiling.")
def outer(x): return inner(x) + callee.SHIFT
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    (tmp_path / "caller.py").write_text(CALLER)

    def run(factor=2, shift=0):
        """The result, and whether it had to be compiled."""
        (tmp_path / "callee.py").write_text(CALLEE.format(shift, factor))
        importlib.invalidate_caches()
        result = importlib.import_module("caller").outer(10)
        del sys.modules["caller"], sys.modules["callee"]
        return result, "Compiling." in capsys.readouterr().err

    return run


def test_a_change_in_another_file_is_compiled_and_nothing_else_is(run):
    assert [run(), run()] == [(20, True), (20, False)]
    assert [run(factor=3), run(factor=3, shift=1)] == [(30, True), (31, True)]


@pytest.mark.parametrize("damage", [lambda b: b[:100], lambda b: b[:900] + bytes(500) + b[1400:]])
def test_a_damaged_cache_is_replaced(run, tmp_path, damage):
    run()
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(damage(file.read_bytes()))
    assert [run(), run()] == [(20, True), (20, False)]
