"""What every widget does: keep a result, show errors in place, and say how to reproduce it.

When a control changes, `Events` calls `Widget._refresh`. That computes an `WidgetOutcome` from the
controls, draws it, and updates two blocks of HTML: the *status*, with errors and warnings, and the
*recipe*, with the code and the report that repeat the result. A change is refreshed a moment later,
so each public property first *settles*: it makes any refresh that is due.

A *report* is a ready-made analysis that the command ``workbench report`` runs. In a widget's code
the placeholder `INPUT` stands for what the user gave it. `Input.named_in(code)` returns the code
with a notebook variable's name in that place, and an expression for the input. `Events.refusal` is
why the last action, such as Load, failed; `_failure` is why the last computation did.

The functions at the end of the file build the controls and the HTML that several widgets share.
"""

import math
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, ClassVar

import ipywidgets as ipw
import pandas as pd
import xarray as xr
from IPython import get_ipython
from IPython.display import display

from workbench.trajectories.dataset import label_names
from workbench.widgets.events import Events
from workbench.widgets.recipe import INPUT, Input, plain, recipe_html

BUSY = '<p class="wb-busy">Working…</p>'


@dataclass(frozen=True)
class WidgetOutcome:
    """A result, the code that leaves it in ``result``, and the report's parameters for it.

    The code calls the widget's input `INPUT`. The parameters are None where no report can give
    this result.
    """

    result: Any = None
    code: str = ""
    parameters: dict[str, Any] | None = None


class Widget:
    """A subclass makes its controls, tells `_events` of them, and ends with `_events.settle`.

    It defines `_compute`, which reads the controls, `_draw` and `_rows`.
    """

    report: ClassVar[str]  # the report that takes `parameters`

    def __init__(self, subject: object) -> None:
        """`subject` is what the user gave the widget: a dataset, a fit or a model."""
        self.status = html(css_class="wb-status")
        self.recipe = html(css_class="wb-recipe")
        self._events = Events(self._refresh, self._show_status)
        self._input = Input(subject)
        self._report_data: str = INPUT  # code for the dataset that the report must be given
        self._outcome = WidgetOutcome()
        self._failure = ""  # of the last computation
        self._warnings: list[str] = []
        self._recipe_of: tuple[str, int] | None = None  # the code and outcome that it shows
        if shell := get_ipython():  # a cell may give the input a name, or its name to other data
            shell.events.register("post_run_cell", self._show_recipe)

    @property
    def result(self) -> Any:
        """The last result that worked."""
        self._events.settle()
        return self._outcome.result

    @property
    def code(self) -> str:
        """Python that leaves the same result in ``result``, when run in this notebook."""
        self._events.settle()
        return self._input.named_in(self._outcome.code)[0]

    @property
    def parameters(self) -> dict[str, Any]:
        """The report parameters, besides the data, that give the same result."""
        self._events.settle()
        return plain(self._outcome.parameters or {})

    @property
    def error(self) -> str:
        """Why the last change failed; empty if it worked."""
        self._events.settle()
        return self._events.refusal or self._failure

    def view(self) -> ipw.VBox:
        """The widget as an ipywidgets box, to put in a layout of your own."""
        self._events.settle()
        self._events.progress_listener = self._show_progress
        return ipw.VBox([*self._rows(), self.recipe]).add_class("wb-widget")

    def _ipython_display_(self) -> None:
        """Show the widget. IPython calls this when the widget is a cell's output."""
        display(self.view())

    def _compute(self) -> WidgetOutcome:
        """The outcome of the controls as they stand; a ValueError says why there is none."""
        raise NotImplementedError

    def _draw(self, result: Any) -> None:
        """Bring the plots and tables up to date."""
        raise NotImplementedError

    def _rows(self) -> list[ipw.Widget]:
        """The page from top to bottom, with `status` in it. It is made anew for each display.

        In a row, buttons and boxes come before lists and words, whose width may change: a control
        must not move away between two clicks on it.
        """
        raise NotImplementedError

    def _refresh(self, compute: bool) -> None:
        """Compute if asked to, and draw. A failure is shown in place, and the last result stays."""
        if compute:
            self._try_to_compute()
        if self._outcome.result is not None:
            self._draw(self._outcome.result)
        self._show_status()
        self._show_recipe()

    def _try_to_compute(self) -> None:
        """Replace the outcome or, if a ValueError refuses it, keep the reason. Collect warnings."""
        self.status.value = BUSY
        self._failure = ""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                self._outcome = self._compute()
            except ValueError as mistake:
                self._failure = str(mistake)
                if self._outcome.result is not None:
                    self._failure += " The last result that worked is kept."
        self._warnings = [
            str(each.message) for each in caught if issubclass(each.category, UserWarning)
        ]

    def _show_status(self) -> None:
        """Show the errors or, if there are none, the warnings."""
        errors = paragraphs([self._events.refusal, self._failure], "wb-error")
        self.status.value = errors or paragraphs(self._warnings)

    def _show_progress(self, words: str) -> None:
        """Show how far slow work has come. No words mean that it has ended."""
        if words:
            self.status.value = paragraphs([words], "wb-progress")
        else:
            self._show_status()

    def _show_recipe(self, _: object = None) -> None:
        """Write the recipe again if it has changed. IPython calls this too, after each cell."""
        with self._events.quietly():  # which keeps other threads' actions out meanwhile
            outcome = self._outcome
            code, name = self._input.named_in(outcome.code)
            subject = (code, id(outcome))
            if code and subject != self._recipe_of:  # a large table is slow to write out
                self._recipe_of = subject
                data = self._report_data.replace(INPUT, name)
                self.recipe.value = recipe_html(code, plain(outcome.parameters), self.report, data)


def html(value: str = "", css_class: str = "wb-text") -> ipw.HTML:
    """A block of HTML, in which users' text must have been escaped."""
    return ipw.HTML(value).add_class(css_class)


def paragraphs(sentences: Iterable[str], css_class: str = "wb-text") -> str:
    """Plain text as HTML, without what is empty or repeated."""
    distinct = dict.fromkeys(sentences)
    return "".join(f'<p class="{css_class}">{escape(each)}</p>' for each in distinct if each)


def folded(title: str, tables: str) -> str:
    """Tables in HTML that open on request, and scroll where the page is narrow."""
    return (
        f'<details><summary>{title}</summary><div class="wb-table" tabindex="0">{tables}</div>'
        "</details>"
    )


def row(*children: ipw.Widget) -> ipw.HBox:
    """Controls or plots side by side, wrapping where the page is narrow."""
    return ipw.HBox(children).add_class("wb-row")


def number_box(name: str, value: float) -> ipw.FloatText:
    """A box that keeps what is typed, and whose arrows step by the value's second digit."""
    step = 10.0 ** (math.floor(math.log10(value or 1)) - 1)
    return ipw.FloatText(value, description=name, step=step)


def sorting_labels(ds: xr.Dataset, most: int) -> list[str]:
    """The labels that divide the trials into two or more levels, and at `most` so many."""
    return [name for name in label_names(ds) if 1 < pd.unique(ds[name].values).size <= most]


def offer(box: ipw.Dropdown, options: Sequence[Any], usual: Any = None) -> None:
    """Give a list these values, or pairs of a name and a value; hide the list if there are none.

    The list keeps its choice if it can, and otherwise takes the `usual` value or the first.
    """
    values = [each[1] if isinstance(each, tuple) else each for each in options]
    wanted = next((each for each in (box.value, usual, *values) if each in values), None)
    with box.hold_sync():
        box.options = options
        box.value = wanted
    box.layout.display = None if options else "none"
