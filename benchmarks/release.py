"""Today's times as ratios to those of a release, which is taken from the repository's history.

``python -m benchmarks.release [NAME ...]`` times only those cases of `everything`, or reports.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

RELEASE = "c692495"
ROOT = Path(__file__).parents[1]
REPORTS = ("pacf", "potential", "simulation", "primitives")
# It runs in each tree, with that tree's own cases. Each line of input names one to be timed.
TIMER = """
import subprocess, sys, tempfile
from functools import partial
from pathlib import Path
from benchmarks.everything import CASES, SIZES, Inputs
from benchmarks.timing import wall_seconds

with tempfile.TemporaryDirectory() as folder:
    inputs = Inputs(SIZES["usual"], Path(folder))
    print(*CASES, sep=";", flush=True)
    for name in map(str.strip, sys.stdin):
        if name.startswith("report"):
            command = [sys.executable, "-c", "from workbench.cli import main; main()"]
            command += [*name.split(), "--out", folder]
            call = partial(subprocess.run, command, check=True, capture_output=True)
        else:
            call = CASES[name](inputs)
        print(wall_seconds(call, 3), flush=True)
"""


def timer(tree: Path) -> subprocess.Popen:
    return subprocess.Popen(
        [sys.executable, "-c", TIMER],
        cwd=tree,
        env=os.environ | {"PYTHONPATH": str(tree)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )


def seconds(process: subprocess.Popen, name: str) -> float:
    print(name, file=process.stdin, flush=True)
    return float(process.stdout.readline())


def main(*names: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder) / "release.tar"
        subprocess.run(["git", "archive", "--output", archive, RELEASE], cwd=ROOT, check=True)
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        with timer(Path(folder)) as released, timer(ROOT) as today:
            cases = released.stdout.readline().strip().split(";")
            today.stdout.readline()
            print(f"{'seconds':24}{RELEASE:>8}{'today':>8}{'ratio':>8}")
            for name in names or [*cases, *(f"report {report}" for report in REPORTS)]:
                before = seconds(released, name)
                now = seconds(today, name)
                print(f"{name:24}{before:8.3f}{now:8.3f}{now / before:8.2f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
