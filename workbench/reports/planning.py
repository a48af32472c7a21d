"""From a request to the reports that it means, refusing what is wrong before anything runs.

`running.run` calls `plans`. A request names one or more notebooks and one or more *sets* of
parameters, and ``--each`` may split each set by the levels of a label. Every combination is a
`Plan`. Where there are several sets or levels, each has a *heading* that tells it from the others,
and a folder named after that.

A set is a dict of values for a notebook's variables, and a *label* is a variable with one value for
each trial. The sets [{"seed": 1}, {"seed": 2}] with ``--each participant`` give headings such as
"2. seed = 2, participant p1", whose folder is "2-seed-2-participant-p1".
"""

import difflib
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat

from workbench.reports.bundle import REPORTS, root
from workbench.reports.folders import without_folders
from workbench.reports.parameters import MAX_SETS, Parameters, declared, plain
from workbench.reports.publishing import check_index, earlier_files, refuse_to_overwrite

TITLE = re.compile(r"\A\s*# +(.+)\n?")  # the Markdown heading that a notebook starts with
MAX_HEADING = 200  # letters of the values in a heading
MAX_FOLDER = 60  # letters of a folder's name, since Windows limits a whole path to 260


@dataclass(frozen=True)
class Plan:
    """One notebook with one set of parameters."""

    path: Path  # of the notebook
    notebook: Any  # as nbformat reads it
    parameters: Parameters  # those given that the notebook takes
    folder: Path  # where the report goes
    heading: str  # "" if there is only one set

    @property
    def name(self) -> str:
        """The report's name, with which each of its files begins."""
        return self.path.stem

    @property
    def called(self) -> str:
        """How a message refers to the report."""
        return f"{self.name} ({self.heading})" if self.heading else self.name

    @property
    def title(self) -> str:
        """The heading that the notebook starts with, or else the report's name."""
        for first in self.notebook.cells[:1]:
            if first.cell_type == "markdown" and (found := TITLE.match(first.source)):
                return found[1].strip()
        return self.name

    @property
    def plots(self) -> list[str]:
        """The names in the notebook's calls of the form ``report.plot.NAME``."""
        source = "\n".join(cell.source for cell in self.notebook.cells)
        return re.findall(r"\breport\.plot\.(\w+)", source)

    def target(self, suffix: str) -> Path:
        """Where the page (".html") or the executed notebook (".ipynb") goes."""
        return self.folder / f"{self.name}{suffix}"


def plans(
    name: str, parameters: Parameters | list[Parameters], out: Path, each: str | None
) -> list[Plan]:
    """A plan for each notebook that `name` means, each parameter set and `each` level.

    `name` is one of the bundled `REPORTS`, "all" or a notebook's path. `out` is the folder to write
    to, and `each` is the name of the label to split by, if any.
    """
    notebooks = {path: _read(path) for path in _paths(name)}
    # For each notebook, the parameters that it takes, with their default values.
    defaults = {path: declared(notebook) for path, notebook in notebooks.items()}
    given = plain(parameters)  # as text, numbers, lists and dicts only
    sets = _by_heading(given) if isinstance(given, list) else {"": given}
    known = {key: None for names in defaults.values() for key in names}  # a set that keeps order
    if unknown := [key for one_set in sets.values() for key in one_set if key not in known]:
        raise ValueError(_unknown(unknown[0], [*known], name))
    # A level's report gets its trials through the parameter "select".
    if each is not None and "select" not in known:
        raise ValueError(f'--each needs a notebook that takes "select", and {name} does not.')

    planned = []
    folders = {"": out}  # by heading; the reports of different notebooks share a heading's folder
    for set_heading, one_set in sets.items():
        for path, accepted in defaults.items():
            taken = {key: value for key, value in one_set.items() if key in accepted}
            for level_heading, changes in _levels(accepted | taken, path.stem, each).items():
                heading = ", ".join(filter(None, [set_heading, level_heading]))
                if heading not in folders:
                    folders[heading] = out / _folder_name(heading, folders)
                plan = Plan(path, notebooks[path], taken | changes, folders[heading], heading)
                _check_target(plan)
                planned.append(plan)
    if planned[0].heading:  # then a page will link the reports, and must not replace a user's file
        check_index(out / "index.html")
    return planned


def _paths(name: str) -> list[Path]:
    """The notebooks that a name on the command line means."""
    if bundled := [each for each in REPORTS if name in (each, "all")]:
        return [root() / f"notebooks/{each}.ipynb" for each in bundled]
    path = Path(name)
    if not path.is_file():
        raise ValueError(
            f'There is no report or notebook "{name}". '
            f"Give one of {', '.join(sorted(REPORTS))}, all, or a notebook's path."
        )
    return [path]


def _read(path: Path) -> Any:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(f"{path} is not a Jupyter notebook.") from error


def _unknown(key: str, known: list[str], name: str) -> str:
    """The message for a parameter that no notebook takes."""
    if not known:
        return f'Unknown parameter "{key}": {name} has no cell tagged "parameters" that sets any.'
    close = difflib.get_close_matches(key, known, 1)
    hint = f' Did you mean "{close[0]}"?' if close else ""
    return f'Unknown parameter "{key}".{hint} The parameters of {name} are: {", ".join(known)}.'


def _by_heading(sets: list[Parameters]) -> dict[str, Parameters]:
    """The sets under their headings, which give a number and the values that the sets differ in."""
    if len(sets) > MAX_SETS:
        raise ValueError(f"There are {len(sets):,} parameter sets; the limit is {MAX_SETS:,}.")
    # A heading appears on the page, so absolute paths in it are cut short for privacy. The second
    # argument of `without_folders` is the parameters whose folders are to be hidden.
    shown = [without_folders(given, given) for given in sets]
    headed = {}
    for number, (given, values) in enumerate(zip(sets, shown, strict=True), start=1):
        differences = ", ".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}"
            for key, value in values.items()
            if any(other.get(key) != value for other in shown)
        )
        headed[f"{number}. {differences[:MAX_HEADING] or 'the defaults'}"] = given
    return headed


def _levels(parameters: Parameters, report: str, each: str | None) -> dict[str, Parameters]:
    """For each level of the label, its heading and the parameters that it changes.

    Without a label there is a single entry, which has no heading and changes nothing.
    """
    if each is None:
        return {"": {}}
    from workbench.reports.levels import changes_by_level

    return changes_by_level(parameters, report, each)


def _folder_name(heading: str, folders: dict[str, Path]) -> str:
    """The name of a heading's folder, unlike the others' even on a disk that ignores case.

    `folders` has those of the earlier headings, and under "" the folder that holds them all.
    """
    name = re.sub(r"\W+", "-", heading)[:MAX_FOLDER].strip("-")
    taken = {folder.name.casefold() for earlier, folder in folders.items() if earlier}
    return f"{name}-{len(folders)}" if name.casefold() in taken else name


def _check_target(plan: Plan) -> None:
    """Refuse now, and not after the work, a report that could not be put in place."""
    notebook = plan.target(".ipynb")
    if file := next(filter(Path.is_file, notebook.parents), None):
        raise ValueError(f"{file} is a file. --out names the folder to write to.")
    # An earlier report's unchanged files may be replaced, but never the notebook that is to run.
    replaceable = {path for path in earlier_files(notebook) if not path.samefile(plan.path)}
    refuse_to_overwrite([notebook, plan.target(".html")], replaceable)
