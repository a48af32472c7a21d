"""Keeping hand edits: undo and redo, and a file that outlives the kernel."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

import ipywidgets as ipw
from traitlets import TraitError

from workbench._support.files import PathLike, atomic
from workbench.widgets.base import Widget, html, paragraphs, row
from workbench.widgets.recipe import plain

Step = TypeVar("Step")


class History(Generic[Step]):
    """What was there at first and after each edit. Undone steps stay until the next edit."""

    def __init__(self, first: Step) -> None:
        self.steps, self.done = [first], 0

    @property
    def now(self) -> Step:
        return self.steps[self.done]

    def add(self, step: Step) -> None:
        self.steps[self.done + 1 :] = [step]
        self.done += 1

    def go(self, by: float) -> None:
        self.done = int(min(max(self.done + by, 0), len(self.steps) - 1))


class UndoButtons:
    """Undo, Redo and Undo all, which call ``go(steps)``."""

    def __init__(self, owner: Widget, go: Callable[[float], Any]) -> None:
        self.all = [ipw.Button(description=text) for text in ("Undo", "Redo", "Undo all")]
        self.undo, self.redo, self.reset = self.all
        owner.on(self.undo, lambda: go(-1))
        owner.on(self.redo, lambda: go(1))
        owner.on(self.reset, lambda: go(-float("inf")))

    def show(self, history: History) -> None:
        self.undo.disabled = self.reset.disabled = history.done == 0
        self.redo.disabled = history.done == len(history.steps) - 1


class Editor(Widget):
    """A widget with hand edits, which says when they are unsaved, and can save and load them.

    A subclass also defines `settings`, `edits` and `redo_edits`.
    """

    def __init__(self, subject: object) -> None:
        super().__init__(subject)
        self.file = ipw.Text(f"{type(self).__name__}.json", description="File")
        self.saving, self.loading = (ipw.Button(description=text) for text in ("Save", "Load"))
        self.sign = html()
        self._saved: dict[str, Any] = {}  # the edits as they were last saved or loaded
        self._known: dict[Path, bytes] = {}  # what this widget has written to or read from a file
        self._warned: dict[str, Any] = {}
        self.on(self.saving, lambda: self.save(self.file.value), compute=False)
        self.on(self.loading, self._confirm_load)

    def settings(self) -> dict[str, ipw.ValueWidget]:
        """The controls that the result depends on, by the names that they are saved under."""
        raise NotImplementedError

    def edits(self) -> dict[str, Any]:
        """The hand edits, in types that JSON can hold; empty if there are none."""
        raise NotImplementedError

    def redo_edits(self, edits: dict[str, Any]) -> None:
        """Make these `edits` the present ones."""
        raise NotImplementedError

    def state(self) -> dict[str, Any]:
        values = {name: control.value for name, control in self.settings().items()}
        return plain({"settings": values, "edits": self.edits()})

    def restore(self, state: dict[str, Any]) -> None:
        self.redo_edits(state["edits"])
        for name, value in state["settings"].items():
            self.settings()[name].value = value

    @property
    def unsaved(self) -> bool:
        """Whether there are hand edits that a restart of the kernel would lose."""
        return plain(self.edits()) not in ({}, self._saved)

    def save(self, path: PathLike) -> None:
        """Write the edits and settings to a JSON file, unless it holds anything not seen here."""
        with self._lock:
            file, state = Path(path).expanduser().resolve(), self.state()
            if file.exists() and file.read_bytes() != self._known.get(file):
                raise FileExistsError(f"{path} holds other work. Load it, or choose another name.")
            content = json.dumps({"widget": type(self).__name__, "version": 1, **state}).encode()
            with atomic(file) as scratch:
                scratch.write_bytes(content)
            self._kept(path, file, content)

    def load(self, path: PathLike) -> None:
        """Go on from what `save` wrote, in place of the present edits and settings."""
        with self._lock:
            file, before = Path(path).expanduser().resolve(), self.state()
            content, quiet, self._quiet = file.read_bytes(), self._quiet, True
            try:
                state = json.loads(content)
                if state["widget"] != type(self).__name__:
                    raise ValueError(f"It is from a {state['widget']}.")
                self.restore(state)
            except (ValueError, LookupError, TypeError, TraitError) as error:
                self.restore(before)
                why = error if type(error) is ValueError else "It does not suit this widget's data."
                raise ValueError(f"{path} cannot be loaded. {why}") from error
            finally:
                self._quiet = quiet
            self._kept(path, file, content)
            self.edit(lambda: None)

    def refresh(self, *, compute: bool = True) -> None:
        super().refresh(compute=compute)
        self._show_sign()

    def saving_row(self) -> ipw.Widget:
        return row(self.file.add_class("wb-wide"), self.saving, self.loading, self.sign)

    def _kept(self, path: PathLike, file: Path, content: bytes) -> None:
        self._known[file], self._saved, self.file.value = content, plain(self.edits()), str(path)
        self._show_sign()

    def _confirm_load(self) -> None:
        if self.unsaved and self._warned != self.edits():
            self._warned = self.edits()
            raise ValueError("Loading replaces your unsaved edits. Press Load again to go on.")
        self.load(self.file.value)

    def _show_sign(self) -> None:
        if self.unsaved:
            words = "Unsaved edits: a restart of the kernel would lose them."
        elif self._known:
            words = "Your edits are saved." if self.edits() else ""
        else:
            words = "This file has earlier work to load." * os.path.isfile(self.file.value)
        self.sign.value = paragraphs([words], "wb-unsaved" if self.unsaved else "wb-text")
