"""The outputs of a report's notebook, as its kernel displays them.

An output is HTML with *facts* in its metadata, under the key "workbench". The chief fact is its
*role*, such as "answer", "finding" or "figure". JupyterLab shows every output in place, while
`export` reads the facts to arrange the page. `Report` makes its outputs with these functions.
"""

from html import escape
from typing import Any

from IPython.display import display

import workbench as wb
from workbench.reports.settings import current_settings

# HTML classes that turn MathJax off. JupyterLab would typeset a label between dollar signs.
AS_TEXT = "tex2jax_ignore mathjax_ignore"


def show(html: str, text: str, /, **facts: Any) -> None:
    """Display HTML, with `text` for viewers that show none, and the facts about the output."""
    display({"text/html": html, "text/plain": text}, metadata={"workbench": facts}, raw=True)


def say(role: str, text: str, **facts: Any) -> None:
    """Display a paragraph. Its role gives its look, and its place on the page."""
    show(f'<p class="{role} {AS_TEXT}">{escape(text)}</p>', text, role=role, text=text, **facts)


def drawn(figure: Any) -> str:
    """A figure as HTML that needs no script. In JupyterLab it is displayed, live, instead."""
    if current_settings():  # there are settings only under ``workbench report``
        return wb.plot.html(figure)
    display(figure)
    return ""
