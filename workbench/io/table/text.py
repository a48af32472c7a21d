"""Delimited text. chardet finds the encoding, and Arrow parses."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate

import chardet
import clevercsv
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
_ACCENTED = re.compile(rb'(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][^\s,;"]*')
_SURE = 0.05  # chardet's confidence, below which it takes some Western words for Central European
_LAST_LINES = 8  # of the head, which are past any title
_ENOUGH_ROWS = 20  # of numbers under as wide a row of words, to be sure of the header
_HEAD = re.compile(rb"(?:[^\r\n]{0,%d}+(?:\r\n|\r|\n|\Z)){0,%d}" % (MAX_LINE, HEAD_ROWS))
_REMARK = ("#", "```")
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
                raise ValueError(f"Line {line} has {len(row)} cells, not {width}. {cause}")
            writer.writerow(row[:width] + [""] * (width - len(row)))
        return (out.getvalue() or self.separator * (width - 1) + "\n").encode()


def decode(data: bytes, encoding: str | None = None) -> bytes:
    """Text as UTF-8."""
    if not data or data.isspace():
        raise ValueError("The file is empty.")
    encoding = encoding or _encoding(data)
    if encoding == "ascii" and data.isascii():
        return data
    try:
        return data.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
    except UnicodeError:
        way = advice(encoding="cp1250")
        raise ValueError(f"It is not text in {encoding}. Name its encoding, as in {way}.") from None


def _encoding(data: bytes) -> str:
    """chardet is shown only the words beyond ASCII, which it would miss among a table's digits."""
    sample, words = data[:256], []
    if not data.isascii() and b"\0" not in sample:
        first = int(np.argmax(np.frombuffer(data, np.uint8) > 127))
        words = _ACCENTED.findall(data, max(first - 20, 0), first + 2**16)
        sample = b"trial,time,x\n" + b" ".join(dict.fromkeys(words))  # a header, as in any table
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)
    if found["encoding"] is None:
        raise ValueError("It is not text, nor of any other kind that can be read.")
    if found["encoding"] != "cp1250" or found["confidence"] >= _SURE:
        return found["encoding"]
    if unclear := [w for w in words if w.decode("cp1252", "replace") != w.decode("cp1250")]:
        warnings.warn(
            f'"{unclear[0].decode("cp1252", "replace")}" is read as Western text. If it should be '
            f'"{unclear[0].decode("cp1250")}", pass {advice(encoding="cp1250")}.',
            stacklevel=2,
        )
    return "cp1252"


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
    """The mark that splits most lines as it does the last ones. CleverCSV settles a tie."""
    bare = re.sub(r'(?<![^\s,;|])"(?:[^"]++|"")*+(?:"|\Z)', "q", head).splitlines()
    lines = [line.strip(" ") for line in bare if line.strip() and not line.startswith(_REMARK)]
    alike = {m: _agreeing([line.count(m) for line in lines]) for m in ",;\t|" if m in head}
    best = max(alike.values(), default=0)
    marks = "".join(mark for mark, count in alike.items() if count == best)
    last = "\n".join(line[:400] for line in lines[-_LAST_LINES:])
    if " " in last and not re.search(r"[;|]|\D,|,\D|,\S*,", last) and best:
        spaced = _agreeing([len(line.split()) - 1 for line in lines])
        best = 0 if spaced >= best and (_SPACED_NUMBERS.search(last) or spaced > best) else best
    if not best:
        return " " if " " in last else ","
    if len(marks) == 1:
        return marks
    dialect = clevercsv.Sniffer().sniff(last, delimiters=marks)
    return (dialect and dialect.delimiter) or marks[-1]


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
