"""Keeping hand edits: through undo and redo, a cell that is run again, and a restart.

A widget's *settings* are the values of its controls, and its *edits* are changes to the data, such
as excluded trials or moved features. Together they are its *state*. A *record* is what a file
holds: the state, and a *fingerprint* of the data that it was made on (`fingerprint.py`).

A cell that is run again makes a new widget, while the old one lives on in the kernel. If that
*earlier* widget has unsaved edits, the new one offers to take them over.

The base class, `Widget`, calls `_refresh` a moment after each change, to compute and draw. Its
`_events.settle()` makes now any refresh that is due. Within `_events.quietly()`, setting a control
starts no refresh. `plain` copies a value into the types of JSON, and a table into a list of rows.

A record of a `TrialBrowser` looks like this, with "known_features" too if features were edited:

    {"widget": "TrialBrowser", "version": 2, "settings": {"group": "blind"},
     "edits": {"excluded": ["t7"]}, "trials": {"t1": [[time, x, y], ...], ...}}
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import ipywidgets as ipw
import xarray as xr
from traitlets import TraitError

from workbench._support.files import PathLike, atomic
from workbench.widgets.base import Widget, html, paragraphs, row
from workbench.widgets.events import Events
from workbench.widgets.fingerprint import landmarks, outlines, same_trials
from workbench.widgets.recipe import plain

Step = TypeVar("Step")
State = dict[str, Any]  # "settings" and "edits", in types that JSON can hold

ALL = 10**9  # steps to undo
FEATURES = "features"  # the key of a `FeatureEditor`'s history in `_work`, and of its edits


@dataclass(frozen=True)
class History(Generic[Step]):
    """What was there at first and after each edit. Undone steps stay until the next edit."""

    steps: tuple[Step, ...]
    done: int = 0  # the index of the present step

    @property
    def now(self) -> Step:
        """The present step: what the edits in force have led to."""
        return self.steps[self.done]

    def then(self, step: Step) -> Self:
        """The history after one more edit."""
        done = self.done + 1
        return replace(self, steps=(*self.steps[:done], step), done=done)

    def moved(self, by: int) -> Self:
        """The history with so many edits redone or, for a negative number, undone."""
        return replace(self, done=min(max(self.done + by, 0), len(self.steps) - 1))


class UndoButtons:
    """Undo, Redo and Undo all, which call ``move(by)``."""

    def __init__(self, events: Events, move: Callable[[int], Any]) -> None:
        self.undo = events.button("Undo", lambda: move(-1))
        self.redo = events.button("Redo", lambda: move(1))
        self.reset = events.button("Undo all", lambda: move(-ALL))
        self.all = [self.undo, self.redo, self.reset]

    def show(self, history: History) -> None:
        """Disable the buttons that have nothing to undo or redo."""
        self.undo.disabled = self.reset.disabled = not history.done
        self.redo.disabled = history.now is history.steps[-1]


class Editor(Widget):
    """A widget with hand edits, which says when they are unsaved, and can save and load them.

    A subclass keeps its edits in `_work`, as values that are replaced and never changed, so that a
    copy of that mapping brings everything back. It also defines `_settings`, `_edits` and `_redo`.
    """

    _displayed: list["Editor"] = []  # noqa: RUF012  (those of the whole kernel, the latest first)

    def __init__(self, subject: object) -> None:
        super().__init__(subject)
        self._kind = type(self).__name__
        self._dataset: Any = subject if isinstance(subject, xr.Dataset) else None
        self._work: dict[Any, Any] = {}
        self._saved: State | None = None  # as it was last saved or loaded
        self._seen: dict[Path, bytes] = {}  # what this widget has written to or read from a file
        self._spare_settings: dict[str, Any] = {}  # loaded, but with no control on these data
        self._former_features: set[str] = set()  # those that loaded edits were made on
        self._warned_of: State | None = None  # the unsaved state that the user was warned of
        self._earlier: Editor | None = None
        self.file = ipw.Text(f"{self._kind}.json", description="File").add_class("wb-wide")
        button = self._events.button
        self.saving = button("Save", lambda: self.save(self.file.value), compute=False)
        self.loading = button("Load", lambda: self._confirmed(self._load, self.file.value))
        self.restoring = button("Restore edits", lambda: self._confirmed(self._take_over))
        self.sign = html()  # says whether the edits are saved
        words = f"An earlier {self._kind} has unsaved edits."
        self._offer = row(self.restoring, html(paragraphs([words], "wb-unsaved")))

    @property
    def unsaved(self) -> bool:
        """Whether anything differs from what was last saved or loaded; until then, any edit."""
        self._events.settle()
        if self._saved is None:
            return bool(self._edits())
        return self._state() != self._saved

    def save(self, path: PathLike) -> None:
        """Write the edits and settings to a JSON file. A file with other work is never replaced."""
        self._events.settle()
        with self._events.quietly():
            content = json.dumps(self._record()).encode()
            with _opened(path, "written") as file:
                if file.exists() and file.read_bytes() != self._seen.get(file):
                    raise FileExistsError(
                        f"{path} holds other work. Load it, or choose another name."
                    )
                with atomic(file) as scratch:
                    scratch.write_bytes(content)
            self._note_saved(path, file, content)

    def load(self, path: PathLike) -> None:
        """Go on from what `save` wrote, in place of the present edits and settings."""
        with self._events.quietly():
            self._load(path)
        self._events.act(lambda: None)  # an empty action, for the refresh that follows it

    def view(self) -> ipw.VBox:
        """The widget as an ipywidgets box, to put in a layout of your own."""
        others = [each for each in self._displayed if each is not self]
        Editor._displayed = [self, *others]
        left = [each for each in others if each._kind == self._kind and each.unsaved]
        # The latest widget on these data is offered. Failing that, one on other data is, so that
        # the button can say why its edits do not apply.
        fitting = [each for each in left if not self._misfit(each._record())]
        self._earlier, *_ = [*fitting, *left, None]
        self._show_sign()
        box = super().view()
        saving = row(self.file, self.saving, self.loading, self.sign)
        *rows, recipe = box.children
        box.children = [self._offer, *rows, saving, recipe]
        return box

    def _settings(self) -> dict[str, ipw.ValueWidget]:
        """The controls that the result depends on, by the names that they are saved under."""
        raise NotImplementedError

    def _edits(self) -> dict[str, Any]:
        """The hand edits, in types that JSON can hold; empty if there are none."""
        raise NotImplementedError

    def _redo(self, edits: dict[str, Any]) -> None:
        """Make these `_edits` the present ones. `_restore` calls this before it sets controls."""
        raise NotImplementedError

    def _follow(self) -> None:
        """Bring the controls in line with the edits, and with each other.

        `_set` calls this before and after it gives the controls their values.
        """

    def _state(self) -> State:
        """The present settings and edits."""
        values = {name: control.value for name, control in self._settings().items()}
        return plain({"settings": self._spare_settings | values, "edits": self._edits()})

    def _restore(self, state: State) -> None:
        """Set the controls and edits to a `_state`. If that raises, they are put back."""
        work = self._work.copy()
        settings = self._state()["settings"]
        try:
            self._redo(state["edits"])
            self._set(state["settings"])
        except Exception:
            self._work.clear()
            self._work.update(work)
            self._set(settings)
            raise

    def _set(self, settings: dict[str, Any]) -> None:
        """Give the controls these values. The edits decide first which controls there are."""
        self._spare_settings = {}
        self._follow()
        for name, value in settings.items():
            if control := self._settings().get(name):
                control.value = value
            else:
                self._spare_settings[name] = value
        self._follow()

    def _record(self) -> dict[str, Any]:
        """What a file holds: the state, and a fingerprint of what it was made on."""
        record = {"widget": self._kind, "version": 2, **self._state()}
        if self._dataset is not None:
            record["trials"] = landmarks(self._dataset)  # three times and places of each trial
        if FEATURES in record["edits"] or self._dataset is None:  # a model has only its features
            # Both the features as given and as edited are listed, so that the file can be loaded
            # on the original data and also on the widget's own result.
            edited = record["edits"].get(FEATURES, [])
            known = outlines(edited) | self._given_features() | self._former_features
            record["known_features"] = sorted(known)
        return record

    def _misfit(self, record: dict[str, Any]) -> str:
        """Why a `_record` does not belong to this widget and its data; "" if it does.

        A file of version 1 has no fingerprint, so only the kind of widget is checked.
        """
        if record["widget"] != self._kind:
            return f"It is from a {record['widget']}."
        if "trials" in record and not same_trials(record["trials"], self._dataset):
            return "It was made on other recordings."
        known = record.get("known_features")  # from before the edits, and after them
        if known is not None and not self._given_features().issubset(known):
            return "It was made on other stimulus features."
        return ""

    def _given_features(self) -> set[str]:
        """The features that the widget was opened with, as `outlines`: one string for each."""
        return outlines(plain(self._work[FEATURES].steps[0]))

    def _accept(self, record: dict[str, Any]) -> None:
        """Restore the state in a `_record`, or raise the reason and change nothing."""
        if reason := self._misfit(record):
            raise ValueError(reason)
        self._restore(record)
        self._former_features = {*record.get("known_features", [])}

    def _load(self, path: PathLike) -> None:
        """Accept the record in a file, and note that it is saved there."""
        with _opened(path, "read") as file:
            content = file.read_bytes()
        try:
            self._accept(json.loads(content))
        except (ValueError, LookupError, TypeError, AttributeError, TraitError) as error:
            # Only a plain ValueError is one of ours, with words for a user.
            why = error if type(error) is ValueError else "It does not suit this widget's data."
            raise ValueError(f"{path} cannot be loaded. {why} Nothing has changed.") from error
        self._note_saved(path, file, content)

    def _take_over(self) -> None:
        """Accept the earlier widget's record, and go on with its file."""
        if (earlier := self._earlier) is None:
            return
        try:
            self._accept(earlier._record())
        except (ValueError, TraitError) as error:
            raise ValueError(
                f"The earlier work cannot be restored here. {error} To get it back, open a "
                f"{self._kind} on the data that it was made on."
            ) from error
        self._saved = earlier._saved
        self._seen = earlier._seen.copy()
        self.file.value = earlier.file.value
        self._displayed.remove(earlier)
        self._earlier = None

    def _confirmed(self, action: Callable[..., None], *arguments: Any) -> None:
        """Run an action that replaces the edits. If they are unsaved, it takes a second press."""
        if self.unsaved and self._warned_of != self._state():
            self._warned_of = self._state()
            raise ValueError("This replaces your unsaved edits. Press it again to go on.")
        action(*arguments)

    def _note_saved(self, path: PathLike, file: Path, content: bytes) -> None:
        """Remember that the present state is in this file. `path` is as the user typed it."""
        self._seen[file] = content
        self._saved = self._state()
        self.file.value = str(path)
        self._show_sign()

    def _refresh(self, compute: bool) -> None:
        """After each change: compute if asked to, draw, and say whether the edits are saved."""
        super()._refresh(compute)
        self._show_sign()

    def _show_sign(self) -> None:
        """Say whether the edits are saved, and offer those of an earlier widget if there is one."""
        self._offer.layout.display = None if self._earlier else "none"
        if self.unsaved:
            words = "Unsaved edits: a restart of the kernel would lose them."
            self.sign.value = paragraphs([words], "wb-unsaved")
        elif self._saved:
            self.sign.value = "Your edits are saved."
        elif os.path.isfile(self.file.value):
            self.sign.value = "This file has earlier work to load."
        else:
            self.sign.value = ""


@contextmanager
def _opened(path: PathLike, done: str) -> Iterator[Path]:
    """The file's full path, for a block in which the system's errors are put in plain words.

    `done` is what was to be done to the file: "read" or "written".
    """
    file = Path(path).expanduser().resolve()
    try:
        yield file
    except OSError as error:
        if error.strerror is None:
            raise
        words = f'"{file}" cannot be {done}: {error.strerror}. Give another file\'s name.'
        raise type(error)(words) from error
