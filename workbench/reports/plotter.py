"""Drawing a report's plots in a second process, while the notebook goes on.

Importing the plotting libraries and drawing take a third of a small report's time. Both hold
Python's global lock, so a thread would gain nothing. For a notebook that calls `Report.plot`,
the kernel therefore starts this module as a program. The kernel sends each call of `wb.plot` there
as a pickle, and gets back a `Picture`.

The second process is only a short cut. If a call fails there, or warns the user, the kernel makes
the same call itself. So the user meets the same figure, warning or error as without it.
"""

import gc
import pickle
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from subprocess import DEVNULL, PIPE, Popen
from typing import Any, NamedTuple

import workbench as wb
from workbench.reports import kernel
from workbench.reports.settings import current_settings

MAX_BYTES = 100_000_000  # a call with more data stays in the kernel, to spare the memory


class Picture(NamedTuple):
    """What a report shows of a figure."""

    html: str
    words: str  # the text alternative
    numbers: Any  # a DataFrame, or None


class Pending(NamedTuple):
    """A plot that is being drawn."""

    draw: Callable[[], Picture]
    answer: Future[Picture | None]  # of the second process


def picture(figure: Any) -> Picture:
    """The picture of a HoloViews figure, or of a `Pending` one once that is drawn."""
    if not isinstance(figure, Pending):
        return Picture(kernel.drawn(figure), wb.plot.description(figure), wb.plot.numbers(figure))
    return figure.answer.result() or figure.draw()


class Plotter:
    """A stand-in for `wb.plot`, whose functions return a `Pending` plot at once.

    Its process starts by importing the functions named in `plots`, and ends when the kernel's end
    of the pipe closes.
    """

    def __init__(self, plots: list[str]) -> None:
        command = [sys.executable, "-P", "-m", __name__, *plots]
        self._process: Any = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
        self._thread = ThreadPoolExecutor(1)  # which sends the calls in turn, and waits for each

    def __getattr__(self, name: str) -> Callable[..., Pending]:
        return partial(self._start, name)

    def _start(self, name: str, /, *arguments: Any, **options: Any) -> Pending:
        """Queue a call of the function `name` of `wb.plot` for the second process."""
        draw = partial(_draw, name, *arguments, **options)
        request = b""  # an empty request is not sent, and `picture` then draws in the kernel
        with suppress(Exception):  # such as a user's lambda, which cannot be pickled
            request = pickle.dumps(draw)
        return Pending(draw, self._thread.submit(self._ask, request))

    def _ask(self, request: bytes) -> Picture | None:
        """The second process's answer to a pickled call; None if it has none, or has ended."""
        if 0 < len(request) <= MAX_BYTES:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                # The bytes are pickled again, as an envelope that gives their length. `_serve` can
                # then take a whole request off the pipe before it opens it. So a call that cannot
                # be unpickled there leaves no half-read bytes before the next one.
                pickle.dump(request, self._process.stdin)
                self._process.stdin.flush()
                return pickle.load(self._process.stdout)
        return None


@cache
def plotter() -> Any:
    """This kernel's one `Plotter`, or `wb.plot` itself where no second process is to draw."""
    settings = current_settings()
    return Plotter(settings.plots) if settings and settings.plots else wb.plot


def _draw(name: str, /, *arguments: Any, **options: Any) -> Picture:
    """The picture that a function of `wb.plot` makes."""
    return picture(getattr(wb.plot, name)(*arguments, **options))


def _serve(plots: list[str]) -> None:
    """The second process: answer each call on standard input, until that ends."""
    answers = sys.stdout.buffer
    sys.stdout = sys.stderr  # so that nothing printed gets among the answers

    gc.disable()  # imports make many objects and next to no garbage
    # Import now what the calls will need. Most plots measure the data, with compiled code.
    for name in ("html", *plots):
        getattr(wb.plot, name, None)
    import numba  # noqa: F401

    gc.freeze()
    gc.enable()

    warnings.simplefilter("error", UserWarning)
    while True:  # an EOFError ends the process
        request = pickle.load(sys.stdin.buffer)
        answer = None
        with suppress(Exception):
            answer = pickle.loads(request)()
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    _serve(sys.argv[1:])
