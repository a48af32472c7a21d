"""One notebook, run by papermill in a kernel of this very Python.

The *kernel* is the separate process in which Jupyter runs a notebook's cells. Papermill is the
library that sets a notebook's parameters and sends its cells to the kernel. A `Plan` holds the
notebook and its parameters, and `Settings` give the kernel its output folder and its cores.

`running` makes an `Execution` for each report, and runs it on a thread of its own. The main thread
reads its progress, and stops it after an interruption.
"""

import json
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from workbench._support.progress import PROGRESS, progress_in
from workbench.reports.planning import Plan
from workbench.reports.settings import VARIABLE, Settings

MAX_SOCKET_PATH = 90  # bytes; macOS allows 104, and Jupyter adds a suffix
START_SECONDS = 180  # before a kernel counts as not starting; generous, for a busy machine
# The errors whose message is written for users, by the names under which a kernel reports them.
# A `Refusal` is the library's ValueError for data that cannot support an analysis.
MISTAKES = ("ValueError", "Refusal", "OSError", "FileNotFoundError", "PermissionError")

logging.getLogger("papermill").addHandler(logging.NullHandler())  # failures are raised instead


class _ThisPython(AsyncKernelManager):
    """A manager whose kernel is the running interpreter, whatever kernelspecs are installed."""

    _client: Any = None

    @property
    def kernel_spec(self) -> KernelSpec:
        # -P keeps the user's files in the current folder from shadowing modules.
        command = [sys.executable, "-P", "-m", "ipykernel", "-f", "{connection_file}"]
        command += ["--ext=workbench.reports.extension", "--HistoryManager.enabled=False"]
        return KernelSpec(argv=command, language="python", display_name="Python 3")

    def client(self, **options: Any) -> Any:
        """The client that papermill asks for, which is remembered for `close`."""
        self._client = super().client(**options)
        return self._client

    def close(self) -> None:
        """End the client and the kernel. Papermill does so only for a kernel that it started."""
        if self._client and self._client.channels_running:
            self._client.stop_channels()
        if self.has_kernel:
            run_sync(self.shutdown_kernel)(now=True)


class Execution:
    """The run of one plan's notebook: ``with execution.kernel(settings): execution.run()``.

    Attributes:
        cells: The number of code cells.
        cells_done: How many of them have run.
        activity: The words of the running cell's progress bar, if it shows one.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.cells = sum(cell.cell_type == "code" for cell in plan.notebook.cells)
        if plan.parameters:
            self.cells += 1  # papermill adds a cell that sets them
        self.cells_done = 0
        self.activity = ""
        self._manager: _ThisPython | None = None
        self._process: Any = None

    @contextmanager
    def kernel(self, settings: Settings) -> Iterator[None]:
        """A block for which a kernel lives. The block begins while the kernel is still starting."""
        with tempfile.TemporaryDirectory(prefix="wb-") as folder:
            self._log = Path(folder, "log")  # what the kernel prints outside any cell
            self._manager = manager = _manager(folder)
            try:
                with self._log.open("wb") as file:
                    environment = _environment(settings, folder)
                    run_sync(manager.start_kernel)(env=environment, stdout=file, stderr=file)
                self._process = manager.provisioner.process  # type: ignore[union-attr]
                yield
            finally:
                manager.close()

    def run(self) -> Any:
        """The executed notebook. A cell that fails raises ValueError, and a dead kernel OSError."""
        import papermill  # only now, so that the kernel starts meanwhile

        try:
            notebook = papermill.execute_notebook(
                self.plan.notebook,
                None,  # the output path: papermill is to write no file
                self.plan.parameters,
                kernel_name="python3",
                language="python",
                progress_bar=False,
                start_timeout=START_SECONDS,
                stderr_file=self,  # `write` and `flush` below let this object pass for a file
                km=self._manager,  # the manager of the kernel that is already starting
                on_cell_executed=self._advance,
            )
        except papermill.PapermillExecutionError as error:
            raise ValueError(_cause(error)) from error
        except RuntimeError as error:  # as Jupyter's clients report a dead kernel
            lines = self._log.read_text(errors="replace").strip().splitlines()
            cause = lines[-1] if lines else "it may have run out of memory"
            raise OSError(f"Python stopped while running the notebook: {cause}") from error
        self.stop()  # the system frees the kernel's memory while the page is written
        for cell in notebook.cells:
            if cell.get("outputs"):
                cell.outputs = list(_without_progress(cell.outputs))
        return notebook

    def stop(self) -> None:
        """Kill the kernel, if it has started. A `run` that is under way then raises."""
        if self._process:
            self._process.kill()

    def write(self, text: str) -> None:
        """Papermill sends the notebook's standard error here, which has the progress bars."""
        # `progress_in` gives the caption of the text's last progress bar, or None if it has none.
        if (words := progress_in(text)) is not None:
            self.activity = words

    def flush(self) -> None:
        """Nothing waits to be written."""

    def _advance(self, **_: Any) -> None:
        """Count a cell as done. Papermill calls this after each code cell."""
        self.cells_done += 1
        self.activity = ""


def _manager(folder: str) -> _ThisPython:
    """A kernel's manager. Where it can, it uses socket files, which other users cannot reach."""
    socket = os.path.join(folder, "socket")
    can_use_files = os.name == "posix" and len(os.fsencode(socket)) < MAX_SOCKET_PATH
    transport = {"transport": "ipc", "ip": socket} if can_use_files else {}
    return _ThisPython(connection_file=os.path.join(folder, "kernel.json"), **transport)


def _environment(settings: Settings, folder: str) -> dict[str, str]:
    """The kernel's environment variables, of which later ones override earlier ones."""
    return {
        # The work is already spread over the cores, so BLAS needs no threads of its own.
        "OPENBLAS_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        **os.environ,
        VARIABLE: json.dumps(vars(settings)),  # which `current_settings` reads in the kernel
        "IPYTHONDIR": folder,  # the user's IPython profile must not change a report
    }


def _without_progress(outputs: list[Any]) -> Iterator[Any]:
    """A cell's outputs less their progress bars. A cell that called `sys.exit` is refused."""
    for output in outputs:
        if output.get("ename") == "SystemExit":  # which papermill takes for a success
            raise ValueError("The notebook called sys.exit() before it had ended.")
        if output.get("name") == "stderr":
            # `PROGRESS` matches a line that starts with a carriage return, as tqdm's bars do.
            output.text = PROGRESS.sub("", output.text).strip()
            if not output.text:
                continue
        yield output


def _cause(error: Any) -> str:
    """The message of a user's mistake in a cell; of any other error, also its type and place."""
    if error.ename in MISTAKES:
        return re.sub(r"^\[Errno \d+\] ", "", error.evalue)
    return f"{error.ename} in cell {error.cell_index + 1}: {error.evalue}"
