"""The commands' start-up beside importing xarray, and the time that each report takes."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import workbench as wb
from benchmarks.timing import wall_seconds
from data import make_search
from workbench.reports.bundle import REPORTS

COMMAND = str(Path(sys.executable).with_name("workbench"))


def seconds(*words: str, repeats: int = 1) -> float:
    """The shortest wall time of a command."""
    return wall_seconds(partial(subprocess.run, words, check=True, capture_output=True), repeats)


def children_cpu() -> float:
    """The CPU seconds of the commands that have ended, with their kernels."""
    times = os.times()
    return times.children_user + times.children_system


def many_levels(path: Path, levels: int = 100) -> None:
    """A simulated search of 60,000 samples, in which 6 people meet each level of ``item``.

    Every sheet has a target and distractors, so that each level has all six feature terms.
    """
    sheets = make_search.sheets(np.random.default_rng(0))
    sheets = sheets[sheets.groupby("stimulus").kind.transform("nunique") == 2]
    model = make_search.published_model(sheets)
    trials = np.arange(6 * levels)
    study = wb.simulate(model, len(trials), 100 / model.rate, 0, start=(-4.5, -4.5))
    labels = {"item": trials % levels, "participant": [f"p{k}" for k in trials // levels]}
    wb.write(study.assign({name: ("trial", values) for name, values in labels.items()}), path)


def main() -> None:
    baseline = seconds(sys.executable, "-c", "import xarray", repeats=3)
    print(f"{'import xarray':28}{baseline:7.2f} s")
    for name, words in {
        "import workbench": (sys.executable, "-c", "import workbench"),
        "workbench --help": (COMMAND, "--help"),
    }.items():
        taken = seconds(*words, repeats=3)
        print(f"{name:28}{taken:7.2f} s  {taken / baseline:.2f} times xarray")
    with tempfile.TemporaryDirectory() as out:
        for name in (*REPORTS, "all"):
            taken = seconds(COMMAND, "report", name, "--out", out)
            pages = Path(out).glob("*.html" if name == "all" else f"{name}.html")
            size = sum(page.stat().st_size for page in pages) / 1e6
            print(f"{'workbench report ' + name:28}{taken:7.2f} s  {size:.1f} MB")
        many_levels(data := Path(out) / "levels.nc")
        options = ["-p", "data", str(data), "-p", "by", "item", "--out", out]
        before, taken = children_cpu(), seconds(COMMAND, "report", "potential", *options)
        cpu = f"{children_cpu() - before:.1f} CPU s (must be under 30)"
        print(f"{'potential by 100 levels':28}{taken:7.2f} s  {cpu}")


if __name__ == "__main__":
    main()
