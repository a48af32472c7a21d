"""The notebooks and example data that come with the package."""

import shutil
from pathlib import Path

from workbench._support.files import PathLike, atomic

# The slowest first, so that reports which run side by side end together.
REPORTS = ("potential", "simulation", "primitives", "pacf")


def root() -> Path:
    """The folder that holds ``notebooks/`` and ``data/``: in the wheel, or else the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_bundled" if (package / "_bundled").is_dir() else package.parent


def copy_to(folder: PathLike) -> tuple[list[Path], list[Path]]:
    """Copy the notebooks and data. Returns the new files, and those left as they were."""
    copied: list[Path] = []
    kept: list[Path] = []
    for source in sorted([*(root() / "notebooks").rglob("*"), *(root() / "data").rglob("*")]):
        name = source.relative_to(root())
        if source.is_dir() or any(part.startswith((".", "__")) for part in name.parts):
            continue
        target = Path(folder) / name
        if target.exists():
            kept.append(target)
            continue
        with atomic(target) as scratch:
            shutil.copyfile(source, scratch)  # not its mode: an installed file may be read-only
        copied.append(target)
    return copied, kept
