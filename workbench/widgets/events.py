"""From a user's actions to refreshes: each action at once, and one refresh for a burst of them.

An *action* is the quick response to one control, such as noting an edit. A *refresh* is the slow
work that follows: computing the widget's result, and drawing it. It is put off for a moment, so
that changes which are already on their way share it. To *settle* is to make it now.

A widget also sets its own controls. It does so `quietly`, so that this is not taken for an action.
"""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import ipywidgets as ipw

from workbench._support.progress import progress

Action = Callable[[], Any]

# Changes that came during slow work arrive within this many seconds of each other, and are gathered
# into one refresh. Quick work leaves few behind, so it waits only a small share of its own time.
LONGEST_WAIT = 0.01
WAIT_SHARE = 1 / 40
IDLE = 0.25  # seconds after which a change has been painted, and the next can be prepared


class Events:
    """Runs one widget's actions in turn, whichever of the kernel's threads they come on.

    Attributes:
        refusal: Why the last action failed; empty if it worked.
        refreshes: The number of refreshes so far.
        progress_listener: What shows the progress of slow work; None is the running cell.
    """

    def __init__(self, refresh: Callable[[bool], None], show_status: Action) -> None:
        """`refresh` is told whether the result must be computed again, or only drawn."""
        self.refusal = ""
        self.refreshes = 0
        self.progress_listener: Callable[[str], None] | None = None
        self._refresh = refresh
        self._show_status = show_status
        self._lock = threading.RLock()
        self._wait = LONGEST_WAIT
        self._must_compute = self._must_draw = True  # for the first time
        self._responding = True

    def button(self, name: str, action: Action, *, compute: bool = True) -> ipw.Button:
        """A new button, which `act`s when it is pressed."""
        button = ipw.Button(description=name)
        button.on_click(lambda _: self.act(action, compute=compute))
        return button

    def on(self, control: ipw.ValueWidget, action: Action, *, compute: bool = True) -> None:
        """`act` when a control changes."""
        control.observe(lambda _: self.act(action, compute=compute), "value")

    def watch(self, *controls: ipw.Widget, compute: bool = True) -> None:
        """Refresh when one of these controls changes."""
        for control in controls:
            self.on(control, lambda: None, compute=compute)

    def act(self, action: Action, *, compute: bool = True) -> None:
        """Run an action now, and refresh soon. With ``compute=False`` that only draws."""
        with self._lock:
            if not self._responding:  # the widget itself has set a control
                return
            self.refusal = ""
            with self.guarded():
                action()
                self._must_compute |= compute
            if not self._must_draw:  # otherwise a refresh is already due
                self._must_draw = True
                if not later(self._wait, self.settle):
                    self.settle()

    def settle(self) -> None:
        """Make now any refresh that is due."""
        with self._lock:
            if not (self._must_draw and self._responding):
                return
            compute = self._must_compute
            self._must_compute = self._must_draw = False
            self.refreshes += 1
            start = time.monotonic()
            with self.guarded():
                self._refresh(compute)
            self._wait = min(WAIT_SHARE * (time.monotonic() - start), LONGEST_WAIT)

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """A block that has the widget to itself, and may set controls without a response."""
        with self._lock:
            was_responding = self._responding
            other_listener = progress.listener
            self._responding = False
            progress.listener = self.progress_listener
            try:
                yield
            finally:
                self._responding = was_responding
                progress.listener = other_listener

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """A quiet block whose errors are shown in the widget's status.

        Any but a ValueError or an OSError is a fault of ours, and is raised again for the log.
        """
        with self.quietly():
            try:
                yield
            except (ValueError, OSError) as mistake:
                self.refusal = str(mistake)
                self._show_status()
            except Exception as fault:
                self.refusal = f"{type(fault).__name__}: {fault}"
                self._show_status()
                raise


def later(seconds: float, action: Action) -> bool:
    """Run the action once the kernel is free; False where there is no kernel to do so."""
    try:
        asyncio.get_running_loop().call_later(seconds, action)
    except RuntimeError:
        return False
    return True
