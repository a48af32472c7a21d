"""The formats that `wb.read` opens, and telling a file's from its contents.

To add one, write a module with the two functions of `Format`, and list it in `FORMATS`.
"""

import pickle
import struct
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Protocol

from workbench.io.coordinates import turn_upright
from workbench.io.limits import naming
from workbench.io.recording import Options, Recording, advice
from workbench.io.table.file import File, open_file


class Format(Protocol):
    """What a format's module has."""

    def recognises(self, file: File) -> bool:
        """Whether a file that no format before this one took is of this format."""

    def read(self, file: File) -> Recording:
        """The file's trials, or a ValueError with the cause and the way out."""


# In the order in which they are asked: binary ones, XML, text with its own layout, and tables.
FORMATS: dict[str, Format] = {
    name: import_module(f"workbench.io.formats.{name}")
    for name in (
        *("c3d", "gpx", "inkml", "svc", "deeplabcut", "own", "sleap", "movement", "mocap"),
        *("ethovision", "trackmate", "movebank", "psychopy", "mousetrap", "jspsych", "table"),
    )
}
# What a reader raises when a file lacks a part that its format has.
_MISLAID = (
    *(LookupError, TypeError, AttributeError, RuntimeError, ZeroDivisionError),
    *(StopIteration, struct.error, pickle.UnpicklingError),
)


def read_file(path: Path, options: Options) -> list[Recording]:
    """A file's recording, or one for each sheet of a workbook that has positions."""
    with naming(path):
        sheets = open_file(path, options)
        if len(sheets) > 1:
            sheets = list(filter(_has_samples, sheets)) or sheets[:1]
        if len(sheets) == 1:
            return [_read(*sheets)]
        recordings = []
        for file in sheets:
            with naming(f'sheet "{file.sheet.name}"'):
                recordings.append(replace(_read(file), name=file.sheet.name))
        return recordings


def _read(file: File) -> Recording:
    """The recording in a file or sheet, by the format that was named or is the first to know it."""
    name = file.options.format
    try:
        name = name or next(name for name, form in FORMATS.items() if form.recognises(file))
        recording = FORMATS[name].read(file)
    except _MISLAID as error:
        if name == "table":
            raise  # any layout is a table's, so this is a fault of ours
        raise ValueError(
            f"It is damaged, or not laid out as {name or 'any format'} is. "
            f"If it is of another, name that, as in {advice(format='table')}."
        ) from error
    turn_upright(recording, file.options)
    return recording


def _has_samples(file: File) -> bool:
    """Whether a sheet is a recording, and not notes or a table of features."""
    if file.options.names or any(FORMATS[n].recognises(file) for n in ("deeplabcut", "mocap")):
        return True
    # A recording has at least two rows below its header, whose score counts the columns of position
    # and time that it names. A table of features has positions too, but also a column "kind".
    has_two_rows = file.header + 2 < len(file.sheet.rows)
    return has_two_rows and file.score(file.names) > 1 and "kind" not in file.keys
