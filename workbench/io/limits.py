"""How large a file may be, and errors that name the file. Every reader uses these.

The limits are conventions, far above real recordings. They turn a damaged or hostile file, which
could exhaust the memory, into an error. The manual lists them under "Limits".
"""

import csv
import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from workbench._support.files import PathLike
from workbench.io.recording import NotARecording

MB = 2**20
MAX_BYTES = 4096 * MB  # of one file, unpacked
MAX_EXPANSION = 250  # of gzip and xlsx, beyond the first FREE_BYTES; real tables reach about 30
FREE_BYTES = 32 * MB
MAX_LINE = 8 * MB  # bytes in a line of text
MAX_COLUMNS = 20_000
MAX_WORKBOOK_BYTES = 1024 * MB
MAX_WORKBOOK_CELLS = 30_000_000
MAX_XML_BYTES = 64 * MB
MAX_XML_ELEMENTS = 1_000_000
MAX_XML_DEPTH = 100


def check_size(size: float, limit: int = MAX_BYTES, packed: int | None = None) -> None:
    """Refuse `size` bytes if they are too many, or too many to have come from `packed` bytes."""
    if size > limit:
        raise ValueError(
            f"It holds more than the limit of {limit // MB:,} MB. Split it into several files."
        )
    if packed is not None and size > FREE_BYTES + MAX_EXPANSION * packed:
        raise ValueError(
            f"It unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it is a real recording, unpack it or save it as CSV first."
        )


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """A file's contents, unpacked if it is gzip."""
    check_size(path.stat().st_size, limit)
    with path.open("rb", buffering=0) as file:
        packed = file.read(2) == b"\x1f\x8b"
        file.seek(0)
        if not packed:
            return file.readall()
        with gzip.open(file) as unpacked:
            while unpacked.read(MB):  # measured before any of it is kept
                check_size(unpacked.tell(), limit, packed=file.tell())
            size = unpacked.tell()
            unpacked.seek(0)
            return unpacked.read(size)


@contextmanager
def naming(path: PathLike) -> Iterator[None]:
    """A block whose errors come out as one ValueError or OSError that starts with the file's path.

    So a reader's messages can say "It has no header", and need not know which file is meant.
    """
    damaged = (EOFError, zlib.error, zipfile.BadZipFile, csv.Error, pa.ArrowException)
    try:
        yield
    except MemoryError:
        raise ValueError(f"{path}: It does not fit in memory. Split it into parts.") from None
    except (*damaged, OSError) as error:
        if isinstance(error, FileNotFoundError | PermissionError | IsADirectoryError):
            raise type(error)(f"{path}: {error.strerror or error}.") from None
        raise ValueError(f"{path}: The file is damaged or cut short ({error}).") from None
    except ValueError as error:
        kind = NotARecording if isinstance(error, NotARecording) else ValueError
        raise kind(f"{path}: {' '.join(str(error).splitlines())}") from None
