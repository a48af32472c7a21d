"""Running reports side by side, and putting each in place only once it is whole."""

import os
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from tqdm import tqdm

from workbench._support.files import PathLike, atomic
from workbench._support.parallel import QUIET_SECONDS, local_cores
from workbench.reports import export, kernel, workers
from workbench.reports.execution import Execution
from workbench.reports.parameters import Parameters, declared
from workbench.reports.planning import Plan, earlier_files, plans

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
    with workers.executor(None, scheduler):  # an address that is wrong fails before the work
        pass
    abreast = min(jobs or local_cores(), len(planned))
    outcomes = _run_all(planned, abreast, jobs and max(jobs // abreast, 1), scheduler)
    results = list(zip(planned, outcomes, strict=True))
    pages = [plan.target(".html") for plan, entry in results if not entry.failed]
    if pages and planned[0].heading:
        pages.append(Path(out) / "index.html")
        with atomic(pages[-1]) as scratch:
            scratch.write_text(export.index(outcomes), encoding="utf-8")
    causes: dict[str, list[str]] = {}
    for plan, entry in results:
        if entry.failed:
            causes.setdefault(entry.sentences[0], []).append(_called(plan))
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
    bar = tqdm(None, "Reports", total, False, disable=None, delay=QUIET_SECONDS, bar_format=_BAR)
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
    link = quote(f"{plan.folder.name}/{plan.name}.html")
    title = export.title(plan.notebook, plan.name)
    try:
        # Beside the target, so that putting a file in place is a rename.
        existing = next(path for path in plan.target("").absolute().parents if path.exists())
        with tempfile.TemporaryDirectory(dir=existing, prefix=".partial-") as folder:
            notebook = execution.run(kernel.Settings(folder, plan.name, jobs, scheduler))
            _write(plan, notebook, Path(folder))
            _publish(plan, notebook, Path(folder))
    except (ValueError, OSError) as error:
        return export.Entry(plan.heading, link, title, [" ".join(str(error).split())], failed=True)
    said = [*export.sentences(notebook, "example"), *export.sentences(notebook, "finding")]
    return export.Entry(plan.heading, link, title, said)


def _write(plan: Plan, notebook: Any, folder: Path) -> None:
    export.drop_progress_bars(notebook)
    page = export.page(notebook, plan.path, declared(notebook) | plan.parameters)
    (folder / f"{plan.name}.html").write_text(page, encoding="utf-8")
    names = [*sorted(path.name for path in folder.iterdir()), f"{plan.name}.ipynb"]
    notebook.metadata.workbench = {"files": names}
    notebook.metadata.papermill.input_path = plan.path.name
    nbformat.write(notebook, folder / names[-1])


def _publish(plan: Plan, notebook: Any, folder: Path) -> None:
    """Move the files into place, and remove the earlier report's tables that are now stale."""
    names = notebook.metadata.workbench["files"]
    inputs = {Path(path) for noted in export.facts(notebook, "data") for path in noted["inputs"]}
    for target in (plan.folder / name for name in names):
        if target.resolve() in inputs or target.is_dir():
            raise ValueError(
                f"The report would overwrite {target}. Choose another folder with --out."
            )
    stale = [plan.folder / name for name in earlier_files(plan) if name not in names]
    plan.folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).replace(plan.folder / name)
    for path in stale:
        if path.match(f"{plan.name}-*.csv") and path.resolve() not in inputs:
            path.unlink(missing_ok=True)


def _called(plan: Plan) -> str:
    return f"{plan.name} ({plan.heading})" if plan.heading else plan.name
