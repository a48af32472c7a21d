"""Results that explain themselves: the same summary as text in a terminal and HTML in a notebook.

The classes "tex2jax_ignore" and "mathjax_ignore" keep Jupyter from reading a user's labels as TeX.
"""

from dataclasses import dataclass, field
from html import escape

import pandas as pd

from workbench._support.wording import number

MAX_ROWS = 60  # of a table that is shown whole, as in pandas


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
    opening, rest = html.split(">", 1)  # the caption goes straight after the <table ...> tag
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
