"""One notebook, run by papermill in a kernel of this very Python."""

import json
import logging
import os
import re
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import DeadKernelError

from workbench._support.display import PROGRESS, progress_in
from workbench.reports import kernel
from workbench.reports.parameters import Parameters

MAX_SOCKET_PATH = 90  # bytes; macOS allows 104, and Jupyter adds a suffix
START_SECONDS = 180
# The errors whose message is written for users, by the names under which a kernel reports them.
MISTAKES = ("ValueError", "Refusal", "OSError", "FileNotFoundError", "PermissionError")

logging.getLogger("papermill").addHandler(logging.NullHandler())  # failures are raised instead


class _ThisPython(AsyncKernelManager):
    """Starts the running interpreter, whatever kernelspecs are installed."""

    _client: Any = None

    @property
    def kernel_spec(self) -> KernelSpec:
        launch = [sys.executable, "-P", "-m", "ipykernel", "-f", "{connection_file}"]
        options = [f"--ext={kernel.__name__}", "--HistoryManager.enabled=False"]
        return KernelSpec(argv=launch + options, language="python", display_name="Python 3")

    def client(self, **options: Any) -> Any:
        self._client = super().client(**options)
        return self._client

    def close(self) -> None:
        """Papermill clears up only after a kernel that it started itself."""
        if self._client is not None and self._client.channels_running:
            self._client.stop_channels()
        if self.has_kernel:
            run_sync(self.shutdown_kernel)(now=True)


class Execution:
    """A run that another thread can watch and stop."""

    def __init__(self, notebook: Any, parameters: Parameters) -> None:
        self.notebook = notebook
        self.parameters = parameters
        self.cells = sum(cell.cell_type == "code" for cell in notebook.cells)
        if parameters:
            self.cells += 1  # papermill adds one that sets them
        self.cells_done = 0
        self.activity = ""
        self._manager: _ThisPython | None = None

    def run(self, settings: kernel.Settings) -> Any:
        """The executed notebook. If a cell fails, a ValueError gives the cause."""
        with tempfile.TemporaryDirectory(prefix="wb-") as folder:
            log = Path(folder) / "log"
            manager = _manager(Path(folder))
            self._manager = manager
            try:
                with log.open("wb") as file:
                    environment = _environment(settings, folder)
                    run_sync(manager.start_kernel)(env=environment, stdout=file, stderr=file)
                return self._execute(manager)
            except papermill.PapermillExecutionError as error:
                raise ValueError(_cause(error)) from error
            except (DeadKernelError, RuntimeError) as error:
                said = log.read_text(errors="replace").strip().splitlines()
                cause = said[-1] if said else "it may have run out of memory"
                raise OSError(f"Python stopped while running the notebook: {cause}") from error
            finally:
                manager.close()

    def stop(self) -> None:
        """Kill the kernel, if it has started. `run` then clears up and raises."""
        process = getattr(getattr(self._manager, "provisioner", None), "process", None)
        if process is not None:
            process.kill()

    def write(self, text: str) -> None:
        """Take the notebook's standard error, for the progress bars in it."""
        if (words := progress_in(text)) is not None:
            self.activity = words

    def flush(self) -> None:
        """Nothing waits to be written."""

    def _execute(self, manager: _ThisPython) -> Any:
        """The executed notebook, without the progress bars in its outputs."""
        notebook = papermill.execute_notebook(
            self.notebook,
            None,
            self.parameters,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            start_timeout=START_SECONDS,
            stderr_file=self,
            km=manager,
            on_cell_executed=self._advance,
        )
        for cell in notebook.cells:
            for output in list(cell.get("outputs", [])):
                if output.get("ename") == "SystemExit":  # which papermill takes for a success
                    raise ValueError("The notebook called sys.exit() before it had ended.")
                if output.get("name") == "stderr":
                    output.text = PROGRESS.sub("", output.text).strip()
                    if not output.text:
                        cell.outputs.remove(output)
        return notebook

    def _advance(self, **_: Any) -> None:
        self.cells_done += 1
        self.activity = ""


def _manager(folder: Path) -> _ThisPython:
    """On a socket file, which other users cannot reach, where the system has them."""
    socket = str(folder / "socket")
    private = os.name == "posix" and len(os.fsencode(socket)) < MAX_SOCKET_PATH
    transport = {"transport": "ipc", "ip": socket} if private else {}
    return _ThisPython(connection_file=str(folder / "kernel.json"), **transport)


def _environment(settings: kernel.Settings, folder: str) -> dict[str, str]:
    # The work is already spread over the cores, and the user's IPython profile must not change it.
    threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    required = {kernel.SETTINGS: json.dumps(asdict(settings)), "IPYTHONDIR": folder}
    return threads | dict(os.environ) | required


def _cause(error: papermill.PapermillExecutionError) -> str:
    """The message of a user's mistake; of anything else, also its type and place."""
    if error.ename in MISTAKES:
        return re.sub(r"^\[Errno \d+\] ", "", str(error.evalue))
    return f"{error.ename} in cell {error.cell_index + 1}: {error.evalue}"
