"""`run`, which ``workbench report`` calls: reports side by side, each published once it is whole.

A `Plan` is one notebook with one set of parameters. Each plan gets a thread, which waits for the
notebook's kernel and then writes the page. The main thread shows their progress.

The *kernel* is the separate process that runs the notebook's cells, and an `Execution` starts and
stops it. A plan's ``heading``, such as "participant p1", tells its set from the others, and is ""
if there is only one set. To *publish* is to move a finished report's files into the output folder.
"""

import os
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from workbench._support.files import PathLike, atomic, scratch_folder
from workbench._support.parallel import QUIET_SECONDS, local_cores
from workbench.reports import publishing
from workbench.reports.execution import Execution
from workbench.reports.folders import without_folders
from workbench.reports.parameters import Parameters, declared
from workbench.reports.planning import Plan, plans
from workbench.reports.settings import Settings, executor

_SettingsOf = Callable[[Plan, Path], Settings]  # of a plan's kernel, given its scratch folder
_BAR = "{desc} {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"


class Outcome(NamedTuple):
    """What became of a plan."""

    plan: Plan
    said: dict[str, list[str]]  # the report's sentences by their role, such as "answer"
    failure: str | None = None  # the cause, if there is no report


def run(
    name: PathLike,
    parameters: Parameters | list[Parameters] | None = None,
    out: PathLike = "reports",
    *,
    each: str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> list[Path]:
    """Run a report, "all" of them or a notebook's path, and return the pages written.

    A list of parameter sets, or `each` level of a label, gives a folder for each and an index.
    A report that fails leaves its earlier files as they were; the others still finish, and then
    a ValueError gives each cause on a line.

    `jobs` is the number of cores that the reports share, by default all. `scheduler` is the address
    of a Dask scheduler to send their computations to.
    """
    planned = plans(os.fspath(name), parameters or {}, Path(out), each)
    with executor(None, scheduler):  # a trial connection, so that a wrong address fails at once
        pass
    cores = jobs or local_cores()
    at_once = min(cores, len(planned))
    cores_each = cores // at_once

    def settings(plan: Plan, folder: Path) -> Settings:
        # With a core to spare, a second process draws the plots that the notebook names.
        plots = plan.plots if cores_each > 1 else []
        # The kernel's `jobs` stay None, for no limit, unless the user set one.
        return Settings(str(folder), plan.name, jobs and cores_each, scheduler, plots)

    outcomes = _run_all(planned, at_once, settings)

    pages = []
    failed: dict[str, list[str]] = {}  # for each cause, the reports that it ended
    for plan, _, failure in outcomes:
        if failure is None:
            pages.append(plan.target(".html"))
        else:
            failed.setdefault(failure, []).append(plan.called)
    # Pass on the notebooks' warnings to the caller, each distinct one once.
    for text in dict.fromkeys(text for each in outcomes for text in each.said.get("warning", [])):
        warnings.warn(text, stacklevel=2)
    if pages and planned[0].heading:
        pages.append(_write_index(outcomes, Path(out, "index.html")))
    if failed:
        raise ValueError("\n".join(f"{', '.join(who)}: {cause}" for cause, who in failed.items()))
    return pages


def _run_all(planned: list[Plan], at_once: int, settings: _SettingsOf) -> list[Outcome]:
    """Each plan's outcome. An interruption kills the kernels and waits for their clearing up."""
    executions = list(map(Execution, planned))
    futures: dict[Future[Outcome], Execution] = {}
    bar = tqdm(
        desc="Reports",
        total=sum(execution.cells for execution in executions),
        leave=False,
        disable=None,  # which means that only a terminal shows it
        delay=QUIET_SECONDS,
        miniters=0,  # so that its clock runs on through a long cell
        bar_format=_BAR,
    )
    with ThreadPoolExecutor(at_once) as pool, bar:
        try:
            for execution in executions:
                futures[pool.submit(_make, execution, settings)] = execution
            while wait(futures, timeout=0.25).not_done:
                _show_progress(bar, futures)
        finally:
            # After an interruption, cancel the reports that are still queued, and kill the others'
            # kernels. The killing is repeated, since a kernel may only now be starting.
            started = [future for future in futures if not future.cancel()]
            while wait(started, timeout=0.05).not_done:
                for execution in executions:
                    execution.stop()
    return [future.result() for future in futures]


def _show_progress(bar: Any, futures: dict[Future[Outcome], Execution]) -> None:
    """Bring the bar to the number of cells that have run, and name what each report is doing."""
    doing = [
        f"{execution.plan.called} {execution.activity}".strip()
        for future, execution in futures.items()
        if future.running()
    ]
    bar.set_postfix_str("; ".join(doing), refresh=False)
    done = sum(execution.cells_done for execution in futures.values())
    bar.update(done - bar.n)


def _make(execution: Execution, settings: _SettingsOf) -> Outcome:
    """Run one report in a scratch folder, write its page, and put its files in place."""
    plan = execution.plan
    target = plan.target(".ipynb")
    given = declared(plan.notebook) | plan.parameters  # the notebook's defaults, then the user's
    try:
        # The scratch folder is on the report's disk, so that its files can be moved at once.
        parent = next(filter(Path.exists, target.absolute().parents))
        with (
            scratch_folder(parent) as folder,
            execution.kernel(settings(plan, folder)),
        ):
            from workbench.reports import export  # only now, so that the kernel starts meanwhile

            notebook = execution.run()
            # The user may pass the notebook on, so absolute paths are taken out of it. The output
            # that describes the data lists the input files in its metadata. That list is removed,
            # and kept here so that `publish` never replaces one of those files.
            inputs = [
                path for noted in export.facts(notebook, "data") for path in noted.pop("inputs")
            ]
            notebook.metadata.papermill.input_path = plan.path.name
            # Cut short every other path, in the notebook and in the parameters that the page shows.
            notebook, shown = without_folders([notebook, given], given)
            page = export.page(notebook, plan, shown, folder)
            (folder / f"{plan.name}.html").write_text(page, encoding="utf-8")
            # `sign` saves the notebook with checksums, by which a later run knows these files.
            publishing.sign(notebook, folder, target.name)
            publishing.publish(folder, target, inputs)
    except (ValueError, OSError) as error:
        return Outcome(plan, {}, without_folders(str(error), given))
    return Outcome(plan, export.statements(notebook))


def _write_index(outcomes: list[Outcome], path: Path) -> Path:
    """Write the page that links the reports of several parameter sets, and return its path."""
    from workbench.reports import export

    with atomic(path) as scratch:
        scratch.write_text(export.index(outcomes), encoding="utf-8")
    return path
