"""Running reports side by side, and putting each in place only once it is whole."""

import os
import warnings
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from urllib.parse import quote

from tqdm import tqdm

from workbench._support.files import PathLike, atomic, scratch_folder
from workbench._support.parallel import QUIET_SECONDS, local_cores
from workbench.reports import export, kernel, publishing
from workbench.reports.execution import Execution
from workbench.reports.parameters import Parameters, declared
from workbench.reports.planning import Plan, plans
from workbench.reports.privacy import without_folders

_BAR = "{desc} {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"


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
    """
    planned = plans(os.fspath(name), parameters or {}, Path(out), each)
    with kernel.executor(None, scheduler):  # an address that is wrong fails before the work
        pass
    abreast = min(jobs or local_cores(), len(planned))
    jobs_each = max(jobs // abreast, 1) if jobs else None
    outcomes = _run_all(planned, abreast, jobs_each, scheduler)
    results = list(zip(planned, outcomes, strict=True))
    pages = [plan.target(".html") for plan, entry in results if entry.failure is None]
    for text in dict.fromkeys(text for entry in outcomes for text in entry.said.get("warning", [])):
        warnings.warn(text, stacklevel=2)
    if pages and planned[0].heading:
        pages.append(Path(out) / "index.html")
        with atomic(pages[-1]) as scratch:
            scratch.write_text(export.index(outcomes), encoding="utf-8")
    causes: dict[str, list[str]] = {}
    for plan, entry in results:
        if entry.failure is not None:
            causes.setdefault(entry.failure, []).append(_called(plan))
    if causes:
        raise ValueError("\n".join(f"{', '.join(who)}: {cause}" for cause, who in causes.items()))
    return pages


def _run_all(
    planned: list[Plan], abreast: int, jobs: int | None, scheduler: str | None
) -> list[export.Entry]:
    """Each plan's outcome. An interruption kills the kernels and waits for their clearing up."""
    executions = [Execution(plan.notebook, plan.parameters) for plan in planned]
    futures: list[Future[export.Entry]] = []
    total = sum(execution.cells for execution in executions)
    bar = tqdm(
        desc="Reports", total=total, leave=False, disable=None, delay=QUIET_SECONDS, bar_format=_BAR
    )
    with ThreadPoolExecutor(abreast) as pool, bar:
        try:
            for plan, execution in zip(planned, executions, strict=True):
                futures.append(pool.submit(_make, plan, execution, jobs, scheduler))
            while wait(futures, timeout=0.25).not_done:
                doing = [
                    f"{_called(plan)} {execution.activity}".strip()
                    for plan, execution, future in zip(planned, executions, futures, strict=True)
                    if future.running()
                ]
                bar.set_postfix_str("; ".join(doing), refresh=False)
                bar.miniters = 0  # keep the clock running through a long cell
                bar.update(min(sum(each.cells_done for each in executions), total) - bar.n)
        finally:
            running = [future for future in futures if not future.cancel()]
            while wait(running, timeout=0.05).not_done:  # a kernel may only now be starting
                for execution in executions:
                    execution.stop()
    return [future.result() for future in futures]


def _make(
    plan: Plan, execution: Execution, jobs: int | None, scheduler: str | None
) -> export.Entry:
    """Run one report in a scratch folder, write its page, and put its files in place."""
    link = quote(f"{plan.folder.name}/{plan.name}.html")
    entry = partial(export.Entry, plan.heading, link, export.title(plan.notebook, plan.name))
    given = declared(plan.notebook) | plan.parameters
    try:
        # The scratch folder is on the report's disk, so that its files can be moved at once.
        near = next(path for path in plan.target("").absolute().parents if path.exists())
        with scratch_folder(near) as folder:
            notebook = execution.run(kernel.Settings(str(folder), plan.name, jobs, scheduler))
            # The inputs' whole paths are taken out of the notebook, which the user may pass on.
            inputs = [
                path for noted in export.facts(notebook, "data") for path in noted.pop("inputs")
            ]
            notebook.metadata.papermill.input_path = plan.path.name
            notebook, shown = without_folders([notebook, given], given)
            page = export.page(notebook, plan, shown, folder)
            (folder / f"{plan.name}.html").write_text(page, encoding="utf-8")
            publishing.sign(notebook, folder, f"{plan.name}.ipynb")
            publishing.publish(folder, plan.target(".ipynb"), inputs)
    except (ValueError, OSError) as error:
        return entry({}, without_folders(str(error), given))
    return entry(export.statements(notebook))


def _called(plan: Plan) -> str:
    """A report's name in a message."""
    return f"{plan.name} ({plan.heading})" if plan.heading else plan.name
