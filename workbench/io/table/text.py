"""Delimited text. chardet finds the encoding, CleverCSV the separator, and Arrow parses."""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import chardet
import clevercsv
import pyarrow as pa
import pyarrow.csv

from workbench.io.limits import MAX_COLUMNS, MAX_LINE, MB
from workbench.io.table.values import MISSING, tidy_text

HEAD_ROWS = 120  # a header must be among these
_SNIFFED_LINES = 8
_BLOCK = 2**16
_LINE = re.compile(rb"[^\r\n]{0,%d}(?:\r\n|\r|\n|\Z)" % MAX_LINE)
_MARKS = ",;\t|"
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

        quoted = rb'(?<![^%s\r\n])"(?:[^"]|"")*+"' % re.escape(self.separator.encode())
        bare = re.sub(quoted, b"", self.data[start : self.starts[-1]])
        if f'{self.separator} "'.encode() not in bare:  # Arrow would keep quotes after a space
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
        for row, end in _rows(self.data, self.separator, start):
            if len(row) != width and (not "".join(row).strip() or row[0].startswith(_REMARK)):
                continue
            cut = end == len(self.data) and not self.data.endswith((b"\n", b"\r"))
            if "".join(row[width:]).strip() or (len(row) < width and (cut or not pad)):
                line = len(self.data[:end].splitlines())
                cause = "Is the file cut short?" if len(row) < width else "Is a quote missing?"
                raise ValueError(f"Line {line} has {len(row)} cells, not {width}. {cause}")
            writer.writerow(row[:width] + [""] * (width - len(row)))
        return (out.getvalue() or self.separator * (width - 1) + "\n").encode()


def decode(data: bytes) -> bytes:
    """Text in any common encoding, as UTF-8. It is judged from where it stops being ASCII."""
    if not data or data.isspace():
        raise ValueError("The file is empty.")
    blocks = range(0, len(data), _BLOCK)
    telling = next((i for i in blocks if not data[i : i + _BLOCK].isascii()), 0)
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(data[telling : telling + MB], encoding_era=era)["encoding"]
    if encoding is None:
        raise ValueError("It is not text, nor of any other kind that can be read.")
    return data if encoding in ("ascii", "utf-8") else data.decode(encoding).encode()


def text_sheet(data: bytes) -> Sheet:
    """The sheet in some UTF-8 text."""
    separator = _separator(data)
    return sheet(_single_spaced(data) if separator == " " else data, separator)


def sheet(data: bytes, separator: str, name: str = "") -> Sheet:
    """The sheet in some UTF-8 text whose separator is known."""
    rows, starts = [], [0]
    for row, end in islice(_rows(data, separator, 0), HEAD_ROWS):
        if len(row) > MAX_COLUMNS:
            raise ValueError(f"It has more than the limit of {MAX_COLUMNS:,} columns.")
        rows.append(list(map(tidy_text, row)))
        starts.append(end)
        if end > MB and len(rows) > _SNIFFED_LINES:
            break
    return Sheet(data, separator, rows, starts, name)


def _separator(data: bytes) -> str:
    """What separates the cells in the last lines of the head, which are past any title."""
    head = "".join(line for line, _ in islice(_lines(data, 0), HEAD_ROWS))
    bare = re.sub(r'"[^"]*"', "q", head).replace("\0", "").splitlines()
    lines = [line[:400] for line in bare if line.strip()]
    table = [line for line in lines if not line.startswith(_REMARK)]
    if _is_spaced(table):
        return " "
    even = [mark for mark in _MARKS if _splits_evenly(table, mark)]
    return _sniffed(_pattern("\n".join(lines[-_SNIFFED_LINES:])), "".join(even) or _MARKS + " ")


def _splits_evenly(lines: list[str], mark: str) -> bool:
    """Whether the header has as many of these as every row, unlike the commas in a note."""
    return len({line.count(mark) for line in lines}) == 1 and mark in lines[0]


def _pattern(lines: str) -> str:
    """Lines with their numbers and padding made alike, so that a study's files look the same."""
    return re.sub(r"(?m)^ +| +$| (?= )", "", re.sub(r"-?[0-9]+(?:\.[0-9]+)?", "1", lines))


@lru_cache(maxsize=256)
def _sniffed(sample: str, marks: str) -> str:
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=marks)
    if dialect is None:
        raise ValueError("It is not clear what separates its columns. Save it as CSV.")
    return dialect.delimiter or ","


def _is_spaced(lines: list[str]) -> bool:
    """Whether any run of tabs and spaces splits all lines alike, where tabs alone would not."""
    counts = {len(line.split()) for line in lines}
    if len(counts) != 1 or "," in lines[0] or re.search(r"[;|]|\D,|,\D", "\n".join(lines)):
        return False
    tabs = {line.strip().count("\t") for line in lines}
    return len(tabs) > 1 or any(map(_SPACED_NUMBERS.search, lines))


def _single_spaced(data: bytes) -> bytes:
    data = data.replace(b"\t", b" ").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    while b"  " in data:
        data = data.replace(b"  ", b" ")
    return data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")


def _lines(data: bytes, start: int) -> Iterator[tuple[str, int]]:
    """Each line, and where it ends."""
    while start < len(data):
        line = _LINE.match(data, start)
        if line is None:
            raise ValueError(f"It has a line longer than the limit of {MAX_LINE // MB} MB.")
        start = line.end()
        yield line[0].decode(), start


def _rows(data: bytes, separator: str, start: int) -> Iterator[tuple[list[str], int]]:
    """Each row's cells, and where it ends."""
    end = start

    def lines() -> Iterator[str]:
        nonlocal end
        for line, line_end in _lines(data, start):
            end = line_end
            if len(line) > csv.field_size_limit():
                csv.field_size_limit(MAX_LINE)
            yield line

    for row in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
        yield row, end
