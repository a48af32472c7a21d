"""What every widget does: follow its controls, show errors in place, and say how to reproduce."""

import asyncio
import math
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from html import escape
from typing import Any, ClassVar

import ipywidgets as ipw
import xarray as xr
from IPython import get_ipython
from IPython.display import display

from workbench._support.display import progress_in
from workbench.widgets.recipe import INPUT, Input, plain, recipe_html

SETTLE = 0.01  # seconds in which the changes that waited during slow work are gathered into one
IDLE = 0.25  # seconds after which a change has been painted, and the next can be prepared
BUSY = '<p class="wb-busy">Working…</p>'
PROGRESS = '<p class="wb-progress">'


@dataclass(frozen=True)
class Outcome:
    """A result, the code that leaves it in ``result``, and the report's parameters for it.

    The code calls the widget's input `INPUT`. The parameters are None where no report can give
    this result.
    """

    result: Any
    code: str
    parameters: dict[str, Any] | None = field(default_factory=dict)


class Widget:
    """A subclass makes its controls, calls `watch` and `refresh`, and defines three methods.

    `compute` reads the controls, `draw` shows the result, and `rows` lays the page out.
    """

    report: ClassVar[str]  # the report that takes `parameters`

    def __init__(self, subject: object) -> None:
        self.status, self.recipe = html("", "wb-status"), html("", "wb-recipe")
        self._input, self._outcome = Input(subject), Outcome(None, "")
        self._data = INPUT if isinstance(subject, xr.Dataset) else None  # what the report needs
        self._failure = self._refusal = ""  # of the last computation, and of the last edit
        self._notes: list[str] = []
        self._told: Any = None
        self._settle = SETTLE
        self._lock = threading.RLock()  # the kernel serves cells and controls on different threads
        self._stale = self._waiting = self._quiet = self._viewed = False
        self._notice: Any = None  # an output of the cell, for progress before there is a view
        if shell := get_ipython():  # a cell may give the input a name, or its name to other data
            shell.events.register("post_run_cell", lambda _: self._show_recipe())

    def compute(self) -> Outcome:
        """The outcome of the controls as they stand; a ValueError says why there is none."""
        raise NotImplementedError

    def draw(self, result: Any) -> None:
        """Bring the plots and tables up to date."""
        raise NotImplementedError

    def rows(self) -> list[ipw.Widget]:
        """The page from top to bottom, with `status` in it. It is made anew for each display."""
        raise NotImplementedError

    @property
    def result(self) -> Any:
        """The last result that worked."""
        return self._current().result

    @property
    def code(self) -> str:
        """Python that leaves the same result in ``result``, when run in this notebook."""
        return self._input.named_in(self._current().code)[0]

    @property
    def parameters(self) -> dict[str, Any]:
        """The report parameters, besides the data, that give the same result."""
        return plain(self._current().parameters or {})

    @property
    def error(self) -> str:
        """Why the last change failed; empty if it worked."""
        self._current()
        return self._refusal or self._failure

    def watch(self, *controls: ipw.Widget, compute: bool = True) -> None:
        """Refresh when a control changes; with ``compute=False`` only draw again."""
        for control in controls:
            self.on(control, lambda: None, compute=compute)

    def on(self, control: ipw.Widget, action: Callable[[], Any], *, compute: bool = True) -> None:
        """`edit` when a button is pressed or a control changes."""

        def respond(_: object) -> None:
            self.edit(action, compute=compute)

        if isinstance(control, ipw.Button):
            control.on_click(respond)
        else:
            control.observe(respond, "value")

    def edit(self, action: Callable[[], Any], *, compute: bool = True) -> None:
        """Run an action that changes the widget's state at once, and refresh soon."""
        with self._lock:
            if self._quiet:
                return
            self._refusal = ""
            with self.guarded():
                action()
                self._stale |= compute
            if not self._waiting:
                self._waiting = True
                if not later(self._settle, self._current):
                    self._current()

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Set controls without responding to them, and show a user's mistake in place.

        Any other error is a fault of ours. It is shown too, and goes on to the caller or the log.
        """
        with self._lock:
            before, self._quiet = self._quiet, True
            try:
                with redirect_stderr(_Stderr(self._show_progress)):
                    yield
            except (ValueError, OSError) as mistake:
                self._refusal = str(mistake)
                self._show_status()
            except Exception as fault:
                self._refusal = f"{type(fault).__name__}: {fault}"
                self._show_status()
                raise
            finally:
                self._quiet = before

    def refresh(self, *, compute: bool = True) -> None:
        """Compute and draw now. A failure is shown in place, and the last result stays."""
        with self.guarded():
            self._stale, self._waiting, start = False, False, time.monotonic()
            if compute:
                self._compute()
            if self._outcome.result is not None:
                self.draw(self._outcome.result)
            self._show_status()
            self._show_recipe()
            self._settle = min((time.monotonic() - start) / 40, SETTLE)

    def view(self) -> ipw.VBox:
        """The widget as an ipywidgets box, to put in a layout of your own."""
        self._current()
        self._viewed = True
        return ipw.VBox([*self.rows(), self.recipe]).add_class("wb-widget")

    def _ipython_display_(self) -> None:
        display(self.view())

    def _compute(self) -> None:
        self.status.value, self._failure = BUSY, ""
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                self._outcome = self.compute()
            except ValueError as mistake:
                kept = (
                    "" if self._outcome.result is None else " The last result that worked is kept."
                )
                self._failure = f"{mistake}{kept}"
        self._notes = [str(w.message) for w in caught if issubclass(w.category, UserWarning)]

    def _show_status(self) -> None:
        errors = filter(None, dict.fromkeys([self._refusal, self._failure]))
        notes = paragraphs(list(dict.fromkeys(self._notes)))
        self.status.value = paragraphs(list(errors), "wb-error") or notes

    def _show_progress(self, words: str) -> None:
        if self._viewed:
            status = self.status.value.partition(PROGRESS)[0]
            self.status.value = status + (words and f"{PROGRESS}{escape(words)}</p>")
        elif words:
            self._notice = self._notice or display(display_id=True)
            self._notice.update({"text/plain": words}, raw=True)
        elif self._notice:
            self._notice.update({}, raw=True)
            self._notice = None

    def _show_recipe(self) -> None:
        with self._lock:
            outcome = self._outcome
            code, name = self._input.named_in(outcome.code)
            if code and (code, id(outcome)) != self._told:
                self._told, data = (
                    (code, id(outcome)),
                    self._data and self._data.replace(INPUT, name),
                )
                self.recipe.value = recipe_html(code, plain(outcome.parameters), self.report, data)

    def _current(self) -> Outcome:
        with self._lock:
            if self._waiting and not self._quiet:
                self.refresh(compute=self._stale)
            return self._outcome


class _Stderr:
    """Gives a kernel's progress to `show`. JupyterLab would keep it as a blank red line."""

    def __init__(self, show: Callable[[str], None]) -> None:
        self._show, self._stream = show, sys.stderr

    def write(self, text: str) -> int:
        if (words := progress_in(text)) is None or not hasattr(get_ipython(), "kernel"):
            return self._stream.write(text)
        self._show(words)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def later(seconds: float, action: Callable[[], Any]) -> bool:
    """Run the action once the kernel is free; False where there is no kernel to do so."""
    try:
        asyncio.get_running_loop().call_later(seconds, action)
    except RuntimeError:
        return False
    return True


def html(value: str = "", css_class: str = "wb-text") -> ipw.HTML:
    """A block of HTML, in which users' text must have been escaped."""
    return ipw.HTML(value).add_class(css_class)


def paragraphs(sentences: Sequence[str], css_class: str = "wb-text") -> str:
    """Plain text as HTML."""
    return "".join(f'<p class="{css_class}">{escape(each)}</p>' for each in sentences)


def row(*children: ipw.Widget) -> ipw.HBox:
    """Controls or plots side by side, wrapping where the page is narrow."""
    return ipw.HBox(children).add_class("wb-row")


def number_box(name: str, value: float) -> ipw.FloatText:
    """A box that keeps what is typed, and whose arrows step by the value's second digit."""
    step = 10.0 ** (math.floor(math.log10(value or 1)) - 1)
    return ipw.FloatText(value, description=name, step=step)


def offer(box: ipw.Dropdown, options: Sequence[Any], usual: Any = None) -> None:
    """Give a list these values, or pairs of a name and a value, and keep its choice if it can."""
    values = [each[1] if isinstance(each, tuple) else each for each in options]
    wanted = next((each for each in (box.value, usual, *values) if each in values), None)
    with box.hold_sync():
        if list(box.options) != list(options):
            box.options = list(options)
        box.value = wanted
    box.layout.display = None if options else "none"
