"""The notebooks and example data that come with the package, which ``workbench init`` copies."""

import shutil
from pathlib import Path

from workbench._support.files import atomic

# The names of the bundled notebooks. The slowest is first, so that reports which run side by side
# end together.
REPORTS = ("potential", "simulation", "primitives", "pacf")


def root() -> Path:
    """The folder that holds ``notebooks/`` and ``data/``: in the wheel, or else the checkout."""
    package = Path(__file__).resolve().parent.parent
    bundled = package / "_bundled"
    return bundled if bundled.is_dir() else package.parent


def copy_to(folder: Path) -> tuple[list[Path], list[Path]]:
    """Copy the notebooks and data. Returns the new files, and those left as they were."""
    copied: list[Path] = []
    kept: list[Path] = []
    top = root()
    for source in sorted([*top.glob("notebooks/**/*"), *top.glob("data/**/*")]):
        name = source.relative_to(top)
        is_hidden = any(part.startswith((".", "__")) for part in name.parts)  # as caches are
        if is_hidden or source.is_dir():
            continue
        target = folder / name
        if target.exists():
            kept.append(target)
            continue
        with atomic(target) as scratch:  # a temporary path, renamed to `target` on success
            shutil.copyfile(source, scratch)  # not its mode: an installed file may be read-only
        copied.append(target)
    return copied, kept
