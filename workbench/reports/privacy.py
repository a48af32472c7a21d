"""What a report must not give away: labels that it does not use, and the user's folders."""

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from workbench.reports.bundle import root
from workbench.reports.parameters import Parameters
from workbench.trajectories.dataset import label, label_names

NEEDED = ("participant", "stimulus")


def only_labels(study: xr.Dataset, wanted: list[str | None]) -> xr.Dataset:
    """The study with no labels but those that fits need and those in these names or formulas."""
    names = label_names(study)
    kept = set(NEEDED)
    for words in (str(each) for each in wanted if each is not None):
        found = [words] if words in names else [name for name in names if _mentions(words, name)]
        if not found:
            label(study, words)  # raises the error that says which labels there are
        kept.update(found)
    return study.drop_vars(set(names) - kept)


def without_spare_labels(table: pd.DataFrame, parameters: Parameters) -> pd.DataFrame:
    """The table less the labels that only came along with its trials, and no parameter names."""
    spare = [name for name in table.attrs.get("labels", []) if name not in NEEDED]
    words = repr(list(parameters.values()))
    return table.drop(
        columns=[name for name in spare if not _mentions(words, name.rstrip("_"))], errors="ignore"
    )


def without_folders(value: Any, parameters: Parameters) -> Any:
    """Text, or lists and dicts of it, with each absolute path cut to what a reader may see."""
    short = dict.fromkeys(_private_folders(parameters), "…/") | {root(): "", Path.cwd(): ""}
    # A Windows path may be written with backslashes, with doubled ones, or with slashes.
    forms = {
        form: start
        for folder, start in short.items()
        if folder.name
        for form in (f"{folder}{os.sep}", repr(f"{folder}{os.sep}")[1:-1], f"{folder.as_posix()}/")
    }
    longest_first = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w+.…])({longest_first})")

    def cut(part: Any) -> Any:
        if isinstance(part, dict):
            return type(part)({key: cut(item) for key, item in part.items()})
        if isinstance(part, list):
            return [cut(item) for item in part]
        return pattern.sub(lambda found: forms[found[0]], part) if isinstance(part, str) else part

    return cut(value)


def _private_folders(parameters: Parameters) -> set[Path]:
    """The user's and Python's folders, and those of the files that parameters name elsewhere."""
    folders = {Path.home(), Path(sys.prefix), Path(sys.base_prefix), Path(tempfile.gettempdir())}
    for given in parameters.values():
        values = given.values() if isinstance(given, dict) else [given]
        for path in map(Path, map(str, given if isinstance(given, list) else values)):
            if path.is_absolute() and not path.is_relative_to(Path.cwd()):
                # A pattern's own folder, such as "{participant}", does not exist.
                folders.add(next((each for each in path.parents if os.path.isdir(each)), path))
    return folders


def _mentions(words: str, name: str) -> bool:
    """Whether the name stands in the text as a whole word."""
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words, re.IGNORECASE))
