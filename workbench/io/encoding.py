"""From bytes to text, by chardet. Every reader of text calls `decode`.

A *code page* is one of Windows' encodings from before Unicode. A file does not say which it has,
and a few words may suit several: "naïve" in one file could become "naďve" in the next, and split
a group in two. So `in_one_encoding` gives all such files of a study the same code page.
"""

import codecs
import re
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import filterfalse, islice
from pathlib import Path
from typing import Any

import chardet

from workbench._support.wording import listed
from workbench.io.limits import naming, read_bytes
from workbench.io.recording import Options, advice

_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_CODE_PAGES = ("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030")
_WORD = re.compile(rb'[A-Za-z\x80-\xff][^\x00-\x20,;"]*')  # control bytes would pass for no text
_SAMPLE_LINES = 100  # from a file's start, and as many with letters beyond ASCII; a convention


class NotUnicode(Exception):
    """A text is in some code page, and none was named. Only `in_one_encoding` catches this."""


def decode(data: bytes, encoding: str | None = None) -> bytes:
    """A file's text as UTF-8. `encoding` applies only if the text is not Unicode."""
    if not data or data.isspace():
        raise ValueError("The file is empty.")
    if data.isascii() and 0 not in data:  # nothing to decode; zeros could be UTF-16's
        return data
    # A code page's "é" at the very end would pass for UTF-8 that was cut short. So chardet sees it
    # followed by the first four bytes, which are valid there in any form of Unicode.
    found = _detect(data + data[:4], include_encodings=_UNICODE, no_match_encoding=None)
    encoding = found["encoding"] or encoding
    if encoding is None:
        if not found["confidence"]:  # text that no Unicode fits; of binary data chardet is sure
            raise NotUnicode
        title = re.sub(rb"[^ -~]+", b".", data[:24]).decode()
        raise ValueError(
            f'It starts with "{title}", and is not text, nor of any other kind that can be '
            "read. Export it as a table, such as CSV."
        )
    try:
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        way = advice(encoding="cp1250")
        raise ValueError(f"It is not text in {encoding}. Name its encoding, as in {way}.") from None


def in_one_encoding(job: Callable[[Options], Any], paths: Iterable[Path], options: Options) -> Any:
    """The result of ``job(options)``, which reads `paths`, with one code page for all of them.

    At the first file that is not Unicode the job starts again, with the code page that suits the
    words of all such files. chardet is shown only words, as it would miss them among the digits.
    """
    with suppress(NotUnicode):
        return job(options)
    words = {}  # used as a set that keeps its order
    for path in paths:
        try:
            with suppress(ValueError, OSError), naming(path):  # the job will report such errors
                data = read_bytes(path)
                decode(data)
        except NotUnicode:
            lines = data.splitlines()
            beyond_ascii = islice(filterfalse(bytes.isascii, lines), _SAMPLE_LINES)
            sample = b" ".join([*lines[:_SAMPLE_LINES], *beyond_ascii])
            words.update(dict.fromkeys(_WORD.findall(sample)))
    encoding = _detect(b" ".join(words), include_encodings=_CODE_PAGES)["encoding"]
    examples = [f'"{word.decode(encoding, "replace")}"' for word in words if not word.isascii()]
    warnings.warn(
        f"The text is not Unicode, and was read as {encoding}, which gives {listed(examples[:3])}. "
        f"If that is misspelt, name the encoding, as in {advice(encoding='cp1250')}.",
        stacklevel=4,
    )
    return job(replace(options, encoding=encoding))


def _detect(data: bytes, **choices: Any) -> Any:
    """What chardet makes of all these bytes: an ``encoding`` or None, and a ``confidence``."""
    return chardet.detect(data, max_bytes=len(data), compat_names=False, **choices)
