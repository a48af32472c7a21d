"""Delimited text. chardet finds the encoding, and Arrow parses."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.csv

from workbench.io.limits import MAX_COLUMNS, MAX_LINE, MB
from workbench.io.recording import advice
from workbench.io.table.values import MISSING, tidy_text

HEAD_ROWS = 120  # a header must be among these
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp932", "cp949", "gb18030"),
)
_WORD = re.compile(rb'[A-Za-z\x80-\xff][^\s,;"]*')
_LAST_LINES = 8  # of the head, which are past any title
_ENOUGH_ROWS = 20  # of numbers under as wide a row of words, to be sure of the header
_HEAD = re.compile(rb"(?:[^\r\n]{0,%d}+(?:\r\n|\r|\n|\Z)){0,%d}" % (MAX_LINE, HEAD_ROWS))
_REMARK = ("#", "```")
_QUOTED = re.compile(r'"(?<![^\s,;|]")(?:[^"]++|"")*+(?:"|\Z)')
_MARKED = re.compile(r"[;|]|\D,|,\D|,\S*,")  # a separator, and no decimal comma
_SPACED_NUMBERS = re.compile(r"(?<!\S)-?\d[\d.,eE+-]* +-?\d[\d.,eE+-]*(?!\S)")


@dataclass(frozen=True)
class Sheet:
    """UTF-8 text with its first rows split into cells; row ``i`` begins at byte ``starts[i]``."""

    data: bytes
    separator: str
    rows: list[list[str]]
    starts: list[int]
    name: str = ""

    def body(self, first: int, width: int, text: Collection[int], pad: bool = False) -> pa.Table:
        """The rows from `first` on. `text` columns are not parsed; `pad` allows short rows."""
        start, names = self.starts[first], [str(i) for i in range(width)]
        types = {names[i]: pa.dictionary(pa.int32(), pa.string()) for i in text}

        def parse(data: bytes | memoryview, block: int, multiline: bool) -> pa.Table:
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=block, use_threads=len(data) > block
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=multiline),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=MISSING),
            )

        padded = rb'%s "[^"]' % re.escape(self.separator.encode())  # Arrow would keep such quotes
        if not re.search(padded, self.data[start : self.starts[-1]]):
            with suppress(pa.ArrowInvalid):  # Arrow takes only rows of one width
                return parse(memoryview(self.data)[start:], MB, multiline=False)
        return parse(self._evened(start, width, pad), MAX_LINE, multiline=True)

    def without_repeats(self, header: int, first: int) -> "Sheet":
        """The sheet without later copies of the rows from `header` to `first`: joined files."""
        rows, start = self.data[self.starts[header] : self.starts[first]], self.starts[first]
        if self.data.find(rows, start) < 0:
            return self
        copy = rb"(?<=[\r\n])(?:%s)?%s" % (codecs.BOM_UTF8, re.escape(rows))
        rest = re.sub(copy, b"\n" * (first - header), self.data[start - 1 :])
        return sheet(self.data[: start - 1] + rest, self.separator, self.name)

    def _evened(self, start: int, width: int, pad: bool) -> bytes:
        """The text from `start` without blank lines or remarks, with `width` cells in each row."""
        out = io.StringIO()
        writer = csv.writer(out, delimiter=self.separator)
        lines = self.data[start:].splitlines(keepends=True)
        for row, end in _rows(lines, self.separator):
            if len(row) != width and (not "".join(row).strip() or row[0].startswith(_REMARK)):
                continue
            cut = end == len(lines) and not self.data.endswith((b"\n", b"\r"))
            if "".join(row[width:]).strip() or (len(row) < width and (cut or not pad)):
                line = len(self.data[:start].splitlines()) + end
                cause = "Is the file cut short?" if len(row) < width else "Is a quote missing?"
                raise ValueError(
                    f"Line {line} has {len(row)} cells, not {width}. {cause} Correct or remove it."
                )
            writer.writerow(row[:width] + [""] * (width - len(row)))
        return (out.getvalue() or self.separator * (width - 1) + "\n").encode()


def decode(data: bytes, encoding: str | None = None) -> bytes:
    """Text as UTF-8."""
    if not data or data.isspace():
        raise ValueError("The file is empty.")
    if encoding is None and data.isascii() and b"\0" not in data[:256]:
        return data
    if encoding is None:
        found = chardet.detect(_sample(data), include_encodings=_ENCODINGS, compat_names=False)
        if (encoding := found["encoding"]) is None:
            raise ValueError(
                "It is not text, nor of any other kind that can be read. If it is text, name its "
                f"encoding, as in {advice(encoding='utf-16')}."
            )
    try:
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        way = advice(encoding="cp1250")
        raise ValueError(f"It is not text in {encoding}. Name its encoding, as in {way}.") from None


def _sample(data: bytes) -> bytes:
    """The words around the first byte beyond ASCII, which chardet would miss among the digits."""
    if b"\0" in data[:256]:
        return data[:256]
    first = int(np.argmax(np.frombuffer(data, np.uint8) > 127))
    return b" ".join(dict.fromkeys(_WORD.findall(data, max(first - 2**12, 0), first + 2**15)))


def text_sheet(data: bytes) -> Sheet:
    """The sheet in some UTF-8 text."""
    separator = _separator(_head(data).decode())
    return sheet(_single_spaced(data) if separator == " " else data, separator)


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def sheet(data: bytes, separator: str, name: str = "") -> Sheet:
    """The sheet in some UTF-8 text whose separator is known."""
    lines = _head(data).splitlines(keepends=True)
    ends = [0, *accumulate(map(len, lines))]
    rows, starts, width, numeric = [], [0], 0, 0
    for row, end in _rows(lines, separator):
        if len(row) > MAX_COLUMNS:
            raise ValueError(f"It has more than the limit of {MAX_COLUMNS:,} columns.")
        rows.append(list(map(tidy_text, row)))
        starts.append(ends[end])
        if sum(cell[-1:].isdigit() for cell in row[:8]) < 3:
            width, numeric = len(row), 0  # it may be the header
        numeric += len(row) == width
        if numeric > _ENOUGH_ROWS or (ends[end] > MB and len(rows) > _LAST_LINES):
            break
    return Sheet(data, separator, rows, starts, name)


def _head(data: bytes) -> bytes:
    """The lines among which the header must be."""
    head = data[: _HEAD.match(data).end()]  # type: ignore[union-attr]
    if len(head) < len(data) and len(head.splitlines()) < HEAD_ROWS:
        raise ValueError(f"It has a line longer than the limit of {MAX_LINE // MB} MB.")
    return head


def _separator(head: str) -> str:
    """The mark that splits the most lines as it does the last ones; of equals, the first."""
    bare = _QUOTED.sub("q", head).splitlines()
    lines = [line for line in bare if line.strip() and not line.startswith(_REMARK)]
    last = "\n".join(line.strip(" ")[:400] for line in lines[-_LAST_LINES:])
    alike = {m: _agreeing([line.count(m) for line in lines]) for m in "\t;|," if m in head}
    if " " in last and not _MARKED.search(last):
        spaced = {" ": _agreeing([len(line.split()) - 1 for line in lines])}
        alike = spaced | alike if _SPACED_NUMBERS.search(last) else alike | spaced
    if not any(alike.values()):
        return " " if " " in last else ","
    return max(alike, key=alike.__getitem__)


def _agreeing(counts: list[int]) -> int:
    """How many lines have a mark as often as most of the last lines do."""
    last = Counter(counts[-_LAST_LINES:])
    usual = max(last, key=lambda count: (last[count], count), default=0)
    return counts.count(usual) if usual else 0


def _rows(lines: list[bytes], separator: str) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and the number of its last line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=True)
    return ((row, reader.line_num) for row in reader)
