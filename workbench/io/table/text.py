"""Delimited text: finding the separator, splitting the first rows, and parsing the rest.

Python's `csv` is tolerant but slow, so it splits only the *head*: the first lines, among which the
header must be. Once `header` has found that, Arrow parses all rows below (`Sheet.parse`). A
*remark* is a line that starts with "#", or with the backticks of a pasted code block.
"""

import codecs
import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from statistics import multimode

import pyarrow as pa
import pyarrow.csv

from workbench.io.limits import MAX_COLUMNS, MAX_LINE, MB
from workbench.io.table.values import MISSING, tidy_text

Row = list[str]
Rows = list[Row]

HEAD_ROWS = 120  # a header must be among these
# Two conventions: how many of the head's last lines show the separator, as they are past any title;
# and after how many rows of numbers, under a row of words as wide, the header has surely come.
_LAST_LINES = 8
_ENOUGH_ROWS = 20
# Up to `HEAD_ROWS` lines. The match stops short at a line of more than `MAX_LINE` bytes.
_HEAD = re.compile(rb"(?:[^\r\n]{0,%d}+(?:\r\n|\r|\n|\Z)){0,%d}" % (MAX_LINE, HEAD_ROWS))
_REMARK = ("#", "```")
# A quoted cell: its quote opens after a separator or a blank, and "" within it is a quote.
_QUOTED = re.compile(r'"(?<![^\s,;|]")(?:[^"]++|"")*+(?:"|\Z)')
_SEPARATED = re.compile(r"[;|]|\D,|,\D|,\S*,")  # by a mark that cannot be a decimal comma
# Two numbers with only spaces between them: "1.5 2.5"
_SPACED_NUMBERS = re.compile(r"(?<!\S)-?\d[\d.,eE+-]* +-?\d[\d.,eE+-]*(?!\S)")
_TEXT = pa.dictionary(pa.int32(), pa.string())


@dataclass
class Sheet:
    """UTF-8 text with its first rows split into cells; row ``i`` begins at byte ``starts[i]``."""

    data: bytes
    separator: str
    rows: Rows
    starts: list[int]
    name: str = ""  # in its workbook

    def parse(
        self,
        first: int,
        width: int,
        as_text: Collection[int],
        allow_short: bool = False,
        allow_long: bool = False,
    ) -> pa.Table:
        """The rows from `first` on, in `width` columns. Those `as_text` are left as typed.

        Arrow is fast, but takes only rows of one width, and keeps quotes that follow a space.
        Other text is first rewritten by `_evened`. A short row is then padded if `allow_short`, and
        a long one cut if `allow_long`; otherwise either is an error.
        """
        start = self.starts[first]
        names = list(map(str, range(width)))
        types = {str(column): _TEXT for column in as_text}

        def by_arrow(data: bytes, block: int, multiline: bool) -> pa.Table:
            """Parse in blocks of so many bytes. If `multiline`, cells may hold line breaks."""
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=block, use_threads=len(data) > block
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=multiline),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=MISSING),
            )

        spaced_quote = f'[{self.separator}] "[^"]'.encode()
        if not re.search(spaced_quote, self.data[start : self.starts[-1]]):
            with suppress(pa.ArrowInvalid):
                return by_arrow(pa.py_buffer(self.data)[start:], MB, multiline=False)
        evened = self._evened(start, width, allow_short, allow_long)
        return by_arrow(evened, MAX_LINE, multiline=True)

    def without_repeats(self, header: int, first: int) -> "Sheet":
        """The sheet without later copies of its header, as files pasted end to end have them.

        The header is the rows from `header` up to `first`, the first row of data. If it does not
        come again, the result is this very sheet.
        """
        start = self.starts[first]
        header_lines = self.data[self.starts[header] : start]
        if self.data.find(header_lines, start) < 0:
            return self
        copy = rb"(?<=[\r\n])(?:%s)?%s" % (codecs.BOM_UTF8, re.escape(header_lines))
        blank_lines = b"\n" * (first - header)  # so that messages still count lines rightly
        rest = re.compile(copy).sub(blank_lines, self.data[start - 1 :])
        return sheet(self.data[: start - 1] + rest, self.separator, self.name)

    def _evened(self, start: int, width: int, allow_short: bool, allow_long: bool) -> bytes:
        """The text from `start` without blank lines or remarks, with `width` cells in each row."""
        out = io.StringIO()
        writer = csv.writer(out, delimiter=self.separator)
        lines = self.data[start:].splitlines(keepends=True)
        for row, line in _split(lines, self.separator):
            lacking = width - len(row)
            if lacking and (not "".join(row).strip() or row[0].startswith(_REMARK)):
                continue
            text = lines[line - 1]
            if lacking > 0 and not text.endswith((b"\n", b"\r")):
                way_out = "Is the file cut short? Complete that line or remove it."
            elif lacking > 0 and not allow_short:
                way_out = "If it is no sample, as a message or keyword is, remove all such lines."
            elif "".join(row[width:]).strip() and not allow_long:
                way_out = "If it is no sample, remove it. Put quotes around text with a separator."
            else:
                writer.writerow(row[:width] + [""] * lacking)
                continue
            line += len(self.data[:start].splitlines())
            shown = " ".join(row)[:60]
            raise ValueError(f'Line {line} has {len(row)} cells, not {width}: "{shown}". {way_out}')
        return (out.getvalue() or self.separator * (width - 1) + "\n").encode()


def text_sheet(data: bytes) -> Sheet:
    """The sheet in some UTF-8 text."""
    separator = _separator(_head(data).decode())
    if separator == " ":  # any blanks between two cells are one separator
        data = data.replace(b"\r\n", b"\n").translate(bytes.maketrans(b"\t\r", b" \n"))
        while b"  " in data:
            data = data.replace(b"  ", b" ")
        data = data.replace(b"\n ", b"\n").replace(b" \n", b"\n").strip(b" ")
    return sheet(data, separator)


def sheet(data: bytes, separator: str, name: str = "") -> Sheet:
    """The sheet in some UTF-8 text whose separator is known.

    Splitting rows is slow, so it stops once the header is surely among them: when the latest row of
    words has been followed by more than `_ENOUGH_ROWS` rows of numbers that are as wide as it.
    """
    lines = _head(data).splitlines(keepends=True)
    line_ends = [0, *accumulate(map(len, lines))]
    rows = []
    starts = [0]
    header_width = 0  # the number of cells in the latest row of words
    rows_of_numbers = 0  # of that width, since that row
    for row, line in _split(lines, separator):
        width = len(row)
        if width > MAX_COLUMNS:
            raise ValueError(f"It has more than the limit of {MAX_COLUMNS:,} columns.")
        end = line_ends[line]
        rows.append(list(map(tidy_text, row)))
        starts.append(end)
        if sum(cell[-1:].isdigit() for cell in row[:8]) < 3:  # too few numbers for t, x and y
            header_width = width
            rows_of_numbers = 0
        rows_of_numbers += width == header_width
        if rows_of_numbers > _ENOUGH_ROWS or (end > MB and len(rows) > _LAST_LINES):
            break
    return Sheet(data, separator, rows, starts, name)


def _head(data: bytes) -> bytes:
    """The lines among which the header must be."""
    head = _HEAD.match(data)[0]  # type: ignore[index]
    if len(head) < len(data) and len(head.splitlines()) < HEAD_ROWS:
        raise ValueError(f"It has a line longer than the limit of {MAX_LINE // MB} MB.")
    return head


def _separator(head: str) -> str:
    """The mark that splits the most lines into as many cells as it does the last lines.

    Of equals, a tab comes before ";", "|" and ",". Quoted text and remarks are not counted.
    """
    unquoted = _QUOTED.sub("q", head).splitlines()  # any letter would do for a quoted cell
    lines = [line for line in unquoted if line.strip() and not line.startswith(_REMARK)]
    last = "\n".join(line.strip(" ")[:400] for line in lines[-_LAST_LINES:])
    votes = {
        mark: _agreeing([line.count(mark) for line in lines]) for mark in "\t;|," if mark in head
    }
    has_blanks = " " in last
    if has_blanks and not _SEPARATED.search(last):
        blank = {" ": _agreeing([len(line.split()) - 1 for line in lines])}
        # `max` gives a tie to the earlier entry. Blanks go first only if they part two numbers.
        votes = {**blank, **votes} if _SPACED_NUMBERS.search(last) else {**votes, **blank}
    if not any(votes.values()):  # one column, or too few rows to tell
        return " " if has_blanks else ","
    return max(votes, key=votes.__getitem__)


def _agreeing(counts: list[int]) -> int:
    """How many lines have a mark as often as most of the last lines do; 0 if those have none."""
    usual = max(multimode(counts[-_LAST_LINES:]), default=0)
    return usual and counts.count(usual)


def _split(lines: list[bytes], separator: str) -> Iterator[tuple[Row, int]]:
    """Each row's cells, and the number of its last line."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(map(bytes.decode, lines), delimiter=separator, skipinitialspace=True)
    return ((row, reader.line_num) for row in reader)
