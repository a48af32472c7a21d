"""What every widget does: follow its controls, show errors in place, and say how to reproduce."""

import asyncio
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from typing import Any, ClassVar

import ipywidgets as ipw
import xarray as xr
from IPython.display import Javascript, display

from workbench.widgets.recipe import plain, recipe_html, variable_name

SETTLE = 0.01  # seconds in which the changes that waited during a fit are gathered into one


@dataclass(frozen=True)
class Outcome:
    """A result, the code that leaves it in ``result``, and the report's parameters for it.

    The parameters are None where no report can give this result.
    """

    result: Any
    code: str
    parameters: dict[str, Any] | None = field(default_factory=dict)


class Widget:
    """A subclass makes its controls, calls `watch` and `refresh`, and defines three methods.

    `compute` reads the controls, `draw` shows the result, and `rows` lays the page out.
    """

    report: ClassVar[str]  # the report that takes `parameters`

    def __init__(self, subject: object, name: str = "study") -> None:
        self.name = variable_name(subject, name)
        self.error = ""
        self._data = self.name if isinstance(subject, xr.Dataset) else None
        self._outcome = Outcome(None, "")
        self.status, self.recipe = html("", "wb-status"), html("", "wb-recipe")
        self._notes: list[str] = []
        # JupyterLab serves the controls and the plots on different threads.
        self._lock = threading.RLock()
        self._stale = self._waiting = self._quiet = False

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
        """Python that leaves the same result in ``result``, given ``wb`` and the widget's input."""
        return self._current().code

    @property
    def parameters(self) -> dict[str, Any]:
        """The report parameters, besides the data, that give the same result."""
        return plain(self._current().parameters or {})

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
        """Run an action that changes the widget's state, and refresh soon."""
        with self._lock:
            if self._quiet:
                return
            try:
                with self.quietly():
                    action()
            except Exception as error:
                self.error = _reason(error)
                self._show_status()
                return
            self._stale |= compute
            if not self._waiting:
                self._waiting = True
                if not later(SETTLE, self._current):
                    self._current()

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Set controls without responding to them."""
        with self._lock:
            before, self._quiet = self._quiet, True
            try:
                yield
            finally:
                self._quiet = before

    def refresh(self, *, compute: bool = True) -> None:
        """Compute and draw now. A failure is shown in place, and the last result stays."""
        with self.quietly():
            self._stale = self._waiting = False
            try:
                if compute:
                    self._compute()
                if self._outcome.result is not None:
                    self.draw(self._outcome.result)
            except Exception as error:
                self.error = _reason(error)
            finally:
                self._show_status()

    def _compute(self) -> None:
        self.error, self._notes = "", []
        self.status.value = '<p class="wb-busy">Working…</p>'
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            self._outcome = outcome = self.compute()
        self._notes = [str(each.message) for each in caught if each.category is UserWarning]
        parameters = plain(outcome.parameters)
        self.recipe.value = recipe_html(outcome.code, parameters, self.report, self._data)

    def _show_status(self) -> None:
        lines = [f"<p>{escape(note)}</p>" for note in dict.fromkeys(self._notes)]
        if self.error:
            kept = "" if self._outcome.result is None else " The last result that worked is kept."
            lines = [f'<p class="wb-error">{escape(self.error)}{kept}</p>']
        self.status.value = "".join(lines)

    def _current(self) -> Outcome:
        with self._lock:
            if self._waiting and not self._quiet:
                self.refresh(compute=self._stale)
            return self._outcome

    def view(self) -> ipw.VBox:
        """The widget as an ipywidgets box, to put in a layout of your own."""
        self._current()
        assets = files(__package__)
        style = ipw.HTML(f"<style>{(assets / 'widget.css').read_text()}</style>")
        script = ipw.Output()
        script.append_display_data(Javascript((assets / "labels.js").read_text()))
        hidden = ipw.Box([style, script], layout={"display": "none"})
        return ipw.VBox([*self.rows(), self.recipe, hidden]).add_class("wb-widget")

    def _ipython_display_(self) -> None:
        display(self.view())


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


def row(*children: ipw.Widget) -> ipw.HBox:
    """Controls or plots side by side, wrapping where the page is narrow."""
    return ipw.HBox(children).add_class("wb-row")


def _reason(error: Exception) -> str:
    expected = isinstance(error, ValueError | OSError)
    return str(error) if expected else f"{type(error).__name__}: {error}"
