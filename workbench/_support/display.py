"""Results that explain themselves, as text and as HTML; and the progress of work, in words."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape
from typing import Any

import pandas as pd

from workbench._support.wording import number

MAX_ROWS = 60
PROGRESS = re.compile(r"\r[^\r\n]*")  # a bar, or a notice of compiling


def progress_in(text: str) -> str | None:
    """What the last `PROGRESS` in the text says; "" if that wipes the line, None if it has none."""
    lines = PROGRESS.findall(text)
    return re.sub(r"\|.*\|", "", lines[-1]).split("[")[0].strip() if lines else None


class Progress:
    """The file to which bars and notices are written, each after a carriage return.

    That is standard error, except in a notebook, which would keep a wiped line as an empty red bar.
    There the words go to an output of the cell, or to the `listener` while a widget is one.
    """

    def __init__(self) -> None:
        self.listener: Callable[[str], None] | None = None
        self._output: Any = None

    def write(self, text: str) -> None:
        # A report's kernel is no notebook: the command reads its standard error.
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if not hasattr(shell, "kernel") or "WORKBENCH_REPORT" in os.environ:
            print(text, end="", file=sys.stderr, flush=True)
        elif (words := progress_in(text)) is not None:
            (self.listener or self._display)(words)

    def flush(self) -> None:
        """Nothing waits to be written."""

    def _display(self, words: str) -> None:
        from IPython.display import display

        if words:
            self._output = self._output or display({"text/html": ""}, raw=True, display_id=True)
            self._output.update({"text/html": escape(words)}, raw=True)
        elif self._output:
            self._output.update({}, raw=True)
            self._output = None


progress = Progress()


def table_html(table: pd.DataFrame, caption: str) -> str:
    """A captioned table in which labels stay text."""
    html = table.to_html(
        float_format=number,
        na_rep="",
        max_rows=MAX_ROWS,
        border=0,
        index=not isinstance(table.index, pd.RangeIndex),
        classes=["tex2jax_ignore", "mathjax_ignore"],
    )
    opening, rest = html.split(">", 1)
    style = "caption-side:top;text-align:left;font-weight:600;white-space:nowrap"
    return f'{opening}><caption style="{style}">{escape(caption)}</caption>{rest}'


@dataclass(frozen=True, repr=False)
class Summary:
    """A title, findings in words and captioned tables."""

    title: str
    sentences: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __repr__(self) -> str:
        tables = [
            f"\n{caption}\n{table.to_string(float_format=number, na_rep='', max_rows=MAX_ROWS)}"
            for caption, table in self.tables.items()
        ]
        return "\n".join([self.title, *self.sentences, *tables])

    def _repr_html_(self) -> str:
        parts = [f"<p><strong>{escape(self.title)}</strong></p>"]
        parts += [f"<p>{escape(sentence)}</p>" for sentence in self.sentences]
        parts += [table_html(table, caption) for caption, table in self.tables.items()]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


class Summarised:
    """Shows an object's `summary` in a notebook or a terminal. Dataclasses need ``repr=False``."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
