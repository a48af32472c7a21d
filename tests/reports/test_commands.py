import inspect
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import workbench as wb
from workbench import cli

CHECKOUT = Path(__file__).parents[2]


def test_help_loads_nothing_heavy():
    script = (
        "import sys\nfrom workbench.cli import app\napp(['--help'], standalone_mode=False)\n"
        "print({'numpy', 'pandas', 'xarray', 'papermill', 'bokeh'} & set(sys.modules))"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert all(name in shown for name in ("report", "convert", "strokes", "init"))
    assert shown.endswith("set()\n")


def test_nothing_heavy_is_loaded_before_a_reports_kernel_starts():
    script = (
        "import sys, workbench.reports.running\n"
        "print({'numpy', 'IPython', 'papermill', 'nbconvert'} & set(sys.modules))"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert shown == "set()\n"


@pytest.mark.parametrize("name", ["out.csv", "out.nc"])
def test_what_convert_writes_reads_back(workbench, samples, tmp_path, name):
    assert workbench("convert", samples, "--out", name).returncode == 0
    before, after = wb.read(samples), wb.read(tmp_path / name)
    np.testing.assert_array_equal(after.position, before.position)
    assert after.participant.values.tolist() == before.participant.values.tolist()


def test_convert_keeps_features_in_a_table(workbench, samples, tmp_path):
    (tmp_path / "where.csv").write_text("kind,x,y\ntarget,1.5,2\n")
    assert (
        workbench("convert", samples, "--features", "where.csv", "--out", "o.csv").returncode == 0
    )
    assert wb.read(tmp_path / "o.csv").feature_position.values.tolist() == [[1.5, 2]]


def test_convert_passes_on_how_to_read(workbench, tmp_path):
    (tmp_path / "odd.csv").write_text("when,across\n0,1\n10,2\n20,4\n")
    options = ["--columns", "{time: when, x: across}", "--time-unit", "ms"]
    assert workbench("convert", "odd.csv", "--out", "new/out.csv", *options).returncode == 0
    assert pd.read_csv(tmp_path / "new" / "out.csv").time_s.tolist() == [0, 0.01, 0.02]


def test_every_keyword_of_read_is_an_option():
    _, *keywords = inspect.signature(wb.read).parameters
    assert set(keywords) == set(cli.READING)


def test_the_version(workbench):
    assert workbench("--version").stdout == f"workbench {wb.__version__}\n"


def test_a_name_that_the_console_cannot_spell_is_no_failure(workbench, samples, tmp_path):
    console = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "encoding": "cp1252"}
    assert workbench("convert", samples, "--out", "żółw.csv", **console).returncode == 0
    assert (tmp_path / "żółw.csv").exists()


def test_strokes_writes_the_librarys_table(workbench, samples, tmp_path):
    options = ["--profile", "gamma", "--curve", "arc", "--method", "paper", "--jobs", "1"]
    options += ["--per-trial", "trials.csv"]
    assert workbench("strokes", samples, "--out", "strokes.csv", *options).returncode == 0
    written = pd.read_csv(tmp_path / "strokes.csv")
    table = wb.decompose(wb.read(samples), "gamma", "arc", "paper").table
    np.testing.assert_allclose(written[["t0", "D", "x_end"]], table[["t0", "D", "x_end"]])
    assert "'=1+1/1" in set(written.trial)
    per_trial = pd.read_csv(tmp_path / "trials.csv", index_col="trial")
    np.testing.assert_allclose(per_trial.D, written.groupby("trial").D.mean()[per_trial.index])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("convert missing.csv --out out.csv", "missing.csv: there is no such file"),
        ("convert samples.csv --out ./samples.csv", "is one of the inputs"),
        ("strokes *.csv --out samples.csv", "is one of the inputs"),
        ("strokes *.csv --out out.csv --per-trial samples.csv", "is one of the inputs"),
        ("strokes *.csv --out out.csv --per-trial out.csv", "must name different files"),
        ("convert samples.csv --out out.doc", r"ends in \.csv"),
        ("strokes samples.csv --out out.csv --profile bell", "lognormal"),
        ("report momentum", "no report or notebook"),
        ("report samples.csv", "not a Jupyter notebook"),
        ("report pacf --params missing.yaml", "missing.yaml: No such file"),
        ("report pacf --out samples.csv", "samples.csv is a file"),
        ("init samples.csv", "samples.csv"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(workbench, samples, arguments, message):
    before = samples.read_bytes()
    done = workbench(*arguments.split())
    assert done.returncode == 1
    assert re.fullmatch(f"Error: .*{message}.*\n", done.stderr)
    assert (list(samples.parent.iterdir()), samples.read_bytes()) == ([samples], before)


def test_init_restores_what_is_missing_and_keeps_edits(workbench, tmp_path):
    assert workbench("init", "study").returncode == 0
    edited = tmp_path / "study" / "notebooks" / "pacf.ipynb"
    removed = tmp_path / "study" / "data" / "search_trials.csv"
    edited.write_text("mine")
    removed.unlink()
    assert "Copied 1 file" in workbench("init", "study").stdout
    assert edited.read_text() == "mine"
    assert removed.read_bytes() == (CHECKOUT / "data" / removed.name).read_bytes()


def test_the_pins_and_the_conda_environment_follow_the_dependencies():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    needed = [Requirement(line) for line in project["dependencies"]]
    lines = (CHECKOUT / "constraints.txt").read_text().splitlines()
    pins = dict(line.split(" ;")[0].split("==") for line in lines)
    for each in needed:
        name = canonicalize_name(each.name)
        assert name in pins and pins[name] in each.specifier, f"{each}: run `make pins`"
    conda = yaml.safe_load((CHECKOUT / "environment.yml").read_text())["dependencies"]
    lines = [*conda[:-1], *conda[-1]["pip"][:-1]]
    listed = {
        re.sub("-(core|base)$", "", canonicalize_name(Requirement(line).name)) for line in lines
    }
    assert {canonicalize_name(each.name) for each in needed} <= listed
