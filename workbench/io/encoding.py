"""From bytes to text. Unicode shows itself; all other files of a study share one code page."""

import codecs
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import chardet
import numpy as np

from workbench._support.wording import listed
from workbench.io.limits import naming, read_bytes
from workbench.io.recording import Options, advice

_WITH_ZEROS = ("utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030")
_STRAY_ZEROS = 4  # bytes, with which a program may pad a cell of text
_WORD = re.compile(rb'[A-Za-z\x80-\xff][^\s,;"]*')
_SAMPLE_BYTES = 32_768  # on either side of a file's first letter beyond ASCII
_REST_OF_LINE = re.compile(rb"[^\r\n]*")


class NotUnicode(Exception):
    """Text in a code page, with some of its words as the `args`. See `in_one_encoding`."""


def decode(data: bytes, encoding: str | None = None) -> bytes:
    """Text as UTF-8. `encoding` is that of text which is not Unicode."""
    if not data or data.isspace():
        raise ValueError("The file is empty.")
    start = data[:256]
    if start.count(0) > _STRAY_ZEROS:  # UTF-16, UTF-32 or no text at all
        encoding = _detect(start, _WITH_ZEROS) or encoding
        if encoding is None:
            title = re.sub(rb"[^ -~]+", b".", start[:24]).decode()
            raise ValueError(
                f'It starts with "{title}", and is not text, nor of any other kind that can be '
                "read. Export it as a table, such as CSV."
            )
    elif data.isascii():
        return data
    else:
        with suppress(UnicodeError):
            return data.decode("utf-8-sig").encode()
        if encoding is None:
            raise NotUnicode(*_words(data))
    try:
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        way = advice(encoding="cp1250")
        raise ValueError(f"It is not text in {encoding}. Name its encoding, as in {way}.") from None


def in_one_encoding(job: Callable[[Options], Any], paths: Iterable[Path], options: Options) -> Any:
    """The result of a job that reads these files, with one encoding for all that need one.

    Judged file by file, "naïve" in one could become "naďve" in the next. So at the first file
    that is not Unicode the job starts again, with the code page that suits all files' words.
    """
    with suppress(NotUnicode):
        return job(options)
    words = {}
    for path in paths:
        try:
            with suppress(ValueError, OSError), naming(path):  # the job will report those
                decode(read_bytes(path))
        except NotUnicode as found:
            words.update(dict.fromkeys(found.args))
    encoding = _detect(b" ".join(words), _CODE_PAGES) or "cp1252"
    examples = [f'"{word.decode(encoding, "replace")}"' for word in words if not word.isascii()]
    warnings.warn(
        f"The text is not Unicode, and was read as {encoding}, which gives {listed(examples[:3])}. "
        f"If that is misspelt, name the encoding, as in {advice(encoding='cp1250')}.",
        stacklevel=4,
    )
    return job(replace(options, encoding=encoding))


def _detect(sample: bytes, encodings: Iterable[str]) -> str | None:
    return chardet.detect(sample, include_encodings=encodings, compat_names=False)["encoding"]


def _words(data: bytes) -> Iterable[bytes]:
    """The words around the first byte beyond ASCII, which chardet would miss among the digits."""
    first = int(np.argmax(np.frombuffer(data, np.uint8) > 127))
    end = _REST_OF_LINE.match(data, first + _SAMPLE_BYTES).end()  # type: ignore[union-attr]
    return dict.fromkeys(_WORD.findall(data, first - _SAMPLE_BYTES, end))
