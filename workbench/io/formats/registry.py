"""The formats that `wb.read` opens, and telling a file's from its contents.

To add one, write a module with the two functions of `Format`, and list it in `FORMATS`.
"""

import pickle
import struct
from importlib import import_module
from pathlib import Path
from typing import Protocol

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
_MISLAID = (
    *(LookupError, TypeError, AttributeError, RuntimeError),
    *(AssertionError, StopIteration, struct.error, pickle.UnpicklingError),
)


def read_file(path: Path, options: Options) -> list[Recording]:
    """A file's recording, or one for each sheet of a workbook that has positions."""
    with naming(path):
        sheets = open_file(path, options)
        if len(sheets) > 1:
            sheets = [sheet for sheet in sheets if _has_samples(sheet)] or sheets[:1]
        if len(sheets) == 1:
            return [_read(sheets[0])]
        recordings = []
        for file in sheets:
            with naming(f'sheet "{file.sheet.name}"'):
                recordings.append(_read(file))
            recordings[-1].name = file.sheet.name
        return recordings


def _read(file: File) -> Recording:
    name = file.options.format
    try:
        name = name or next(name for name, form in FORMATS.items() if form.recognises(file))
        return FORMATS[name].read(file)
    except _MISLAID as error:
        if name == "table":
            raise
        raise ValueError(
            f"It is damaged, or not laid out as {name or 'any format'} is. "
            f"If it is of another, name that, as in {advice(format='table')}."
        ) from error


def _has_samples(file: File) -> bool:
    if file.options.names or any(FORMATS[n].recognises(file) for n in ("deeplabcut", "mocap")):
        return True
    rows_below = len(file.sheet.rows) - file.header - 1
    return file.score(file.names) > 1 and "kind" not in file.keys and rows_below > 1
