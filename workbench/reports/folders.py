"""Keeping the user's folders out of a report, which may be mailed to anybody.

An absolute path may name the user, a participant or a project. So every text that leaves with a
report, and every error of one, goes through `without_folders`.
"""

import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from workbench.reports.bundle import root
from workbench.reports.parameters import Parameters


def without_folders(value: Any, parameters: Parameters) -> Any:
    """Text, or lists and dicts of it, with each absolute path cut to what a reader may see.

    A path within the current folder or the package becomes relative. One within a private folder,
    such as that of a file in the `parameters`, starts with "…/" instead. If the current folder is
    /home/ann/study, and the parameter ``data`` is /mnt/clinic/samples.csv:

        /home/ann/study/raw/p1.csv   becomes   raw/p1.csv
        /home/ann/trials.csv         becomes   …/trials.csv
        /mnt/clinic/samples.csv      becomes   …/samples.csv
    """
    # What takes the place of each folder. `root()` holds the bundled notebooks and example data.
    short_forms = {**dict.fromkeys(_private_folders(parameters), "…/"), root(): "", Path.cwd(): ""}
    # A Windows path may be written with backslashes, with doubled ones, or with slashes.
    replacements = {
        f"{folder}{os.sep}".replace(os.sep, separator): short
        for folder, short in short_forms.items()
        if folder.name  # the root of a disk gives nothing away
        for separator in (os.sep, os.sep.replace("\\", "\\\\"), "/")
    }
    # A regex takes the first alternative that matches, so a folder must come before its parents.
    longest_first = "|".join(map(re.escape, sorted(replacements, key=len, reverse=True)))
    # A path does not begin in the middle of a word, of base64 or of a path that was cut before.
    pattern = re.compile(rf"(?<![\w+.…])({longest_first})")

    def cut(part: Any) -> Any:
        if isinstance(part, dict):  # a notebook's nodes are dicts of a class of their own
            return type(part)({key: cut(item) for key, item in part.items()})
        if isinstance(part, list):
            return list(map(cut, part))
        # The plain search for a folder comes first, since the regex is slow on an encoded image.
        if isinstance(part, str) and any(folder in part for folder in replacements):
            return pattern.sub(lambda found: replacements[found[0]], part)
        return part

    return cut(value)


def _private_folders(parameters: Parameters) -> set[Path]:
    """The user's and Python's folders, and those of the files that parameters name elsewhere."""
    folders = {Path.home(), Path(sys.prefix), Path(sys.base_prefix), Path(tempfile.gettempdir())}
    for given in parameters.values():
        # A path may be a parameter's value itself, an item of its list or a value of its dict.
        values = given.values() if isinstance(given, dict) else [given]
        for path in map(Path, map(str, given if isinstance(given, list) else values)):
            if path.is_absolute() and not path.is_relative_to(Path.cwd()):
                # Take the nearest parent that exists. For the pattern /mnt/{participant}/*.csv
                # that is /mnt, since no folder is called "{participant}".
                folders.add(next(filter(os.path.isdir, path.parents), path))
    return folders
