"""The commands' start-up beside importing xarray, and each report on its example."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import wall_seconds
from workbench.reports.bundle import REPORTS

COMMAND = str(Path(sys.executable).with_name("workbench"))


def seconds(*words: str, repeats: int = 1) -> float:
    """The shortest wall time of a command."""
    return wall_seconds(partial(subprocess.run, words, check=True, capture_output=True), repeats)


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


if __name__ == "__main__":
    main()
