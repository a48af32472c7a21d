"""Where the progress of slow work is shown: in a terminal, a notebook's cell or a widget.

A progress line is a tqdm bar or a notice of compiling. It starts with a carriage return, so that in
a terminal it overwrites the one before, and a blank line wipes it.
"""

import os
import re
import sys
from collections.abc import Callable
from html import escape
from typing import Any

PROGRESS = re.compile(r"\r[^\r\n]*")  # one progress line


def progress_in(text: str) -> str | None:
    """The words of the last progress line in the text, without tqdm's bar and times.

    They are "" if that line wipes the one before, and None if the text has no such line.
    """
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
        # Only a notebook's IPython shell has a kernel. ``workbench report`` runs one too, with
        # WORKBENCH_REPORT set, but nobody sees its cells: the command reads its standard error.
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        if not hasattr(shell, "kernel") or "WORKBENCH_REPORT" in os.environ:
            print(text, end="", file=sys.stderr, flush=True)
        elif (words := progress_in(text)) is not None:
            (self.listener or self._display)(words)

    def flush(self) -> None:
        """Nothing waits to be written."""

    def _display(self, words: str) -> None:
        """Keep the words in one output of the running cell, and empty it when they are wiped."""
        from IPython.display import display

        if words:
            self._output = self._output or display({"text/html": ""}, raw=True, display_id=True)
            self._output.update({"text/html": escape(words)}, raw=True)
        elif self._output:
            self._output.update({}, raw=True)
            self._output = None


progress = Progress()
