"""From a request to the reports that it means, refusing what is wrong before anything runs."""

import difflib
import json
import re
import warnings
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import nbformat
import xarray as xr

import workbench as wb
from workbench.reports.bundle import REPORTS, root
from workbench.reports.parameters import Parameters, declared, plain
from workbench.reports.privacy import without_folders
from workbench.reports.publishing import check_index, earlier_files, refuse_to_overwrite
from workbench.trajectories.dataset import label, text, texts

MAX_SETS = 1000


@dataclass(frozen=True)
class Plan:
    """One notebook with one set of parameters."""

    path: Path
    notebook: Any
    parameters: Parameters
    folder: Path
    heading: str  # what sets it apart from the other parameter sets; "" if there is only one

    @property
    def name(self) -> str:
        return self.path.stem

    def target(self, suffix: str) -> Path:
        """Where its page or its executed notebook goes."""
        return self.folder / f"{self.name}{suffix}"


def plans(
    name: str, parameters: Parameters | list[Parameters], out: Path, each: str | None
) -> list[Plan]:
    """A plan for each notebook and parameter set. Of several sets, each has its own folder."""
    notebooks = {path: _read(path) for path in _paths(name)}
    takes = {path: declared(notebook) for path, notebook in notebooks.items()}
    sets = plain(parameters if isinstance(parameters, list) else [parameters])
    known = list(dict.fromkeys(key for names in takes.values() for key in names))
    for key in dict.fromkeys(key for given in sets for key in given):
        if key not in known:
            raise ValueError(_unknown(key, known, name))
    if each is not None and "select" not in known:
        raise ValueError(f'--each needs a notebook that takes "select", and {name} does not.')
    headings = _headings(sets) if isinstance(parameters, list) else [""]
    planned = []
    folders: dict[str, Path] = {}
    for set_heading, given in zip(headings, sets, strict=True):
        for path, notebook in notebooks.items():
            taken = {key: value for key, value in given.items() if key in takes[path]}
            for level_heading, changes in _levels(takes[path] | taken, path.stem, each).items():
                heading = ", ".join(filter(None, [set_heading, level_heading]))
                folder = folders.setdefault(heading, _folder(out, heading, list(folders.values())))
                planned.append(Plan(path, notebook, taken | changes, folder, heading))
    for plan in planned:
        _check_target(plan)
    if planned[0].heading:
        check_index(out / "index.html")
    return planned


def _paths(name: str) -> list[Path]:
    """The notebooks that a name on the command line means."""
    if name in (*REPORTS, "all"):
        return [root() / "notebooks" / f"{each}.ipynb" for each in REPORTS if name in (each, "all")]
    if not Path(name).is_file():
        raise ValueError(
            f'There is no report or notebook "{name}". '
            f"Give one of {', '.join(sorted(REPORTS))}, all, or a notebook's path."
        )
    return [Path(name)]


def _read(path: Path) -> Any:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise ValueError(f"{path} is not a Jupyter notebook.") from error


def _unknown(key: str, known: list[str], name: str) -> str:
    """The message for a parameter that no notebook takes."""
    if not known:
        return f'Unknown parameter "{key}": {name} has no cell tagged "parameters" that sets any.'
    hint = "".join(
        f' Did you mean "{close}"?' for close in difflib.get_close_matches(key, known, 1)
    )
    return f'Unknown parameter "{key}".{hint} The parameters of {name} are: {", ".join(known)}.'


def _headings(sets: list[Parameters]) -> list[str]:
    """Each set's number, and the values in which the sets differ."""
    if len(sets) > MAX_SETS:
        raise ValueError(f"There are {len(sets):,} parameter sets; the limit is {MAX_SETS:,}.")
    sets = [without_folders(given, given) for given in sets]
    keys = dict.fromkeys(key for given in sets for key in given)
    varying = [key for key in keys if any(given.get(key) != sets[0].get(key) for given in sets)]
    headings = []
    for number, given in enumerate(sets, start=1):
        values = [
            f"{k} = {json.dumps(given[k], ensure_ascii=False)}" for k in varying if k in given
        ]
        headings.append(f"{number}. {', '.join(values)[:200] or 'the defaults'}")
    return headings


def _levels(parameters: Parameters, name: str, each: str | None) -> dict[str, Parameters]:
    """For each level of the label, its heading and the parameters that it changes."""
    if each is None:
        return {"": {}}
    from workbench.reports import inputs  # only here does the command itself read data

    with warnings.catch_warnings(action="ignore"):  # each report gives them again
        study, *_ = inputs.load(parameters, "signatures" if name == "primitives" else "search")
    levels = list(dict.fromkeys(texts(label(study, each))))
    if len(levels) > MAX_SETS:
        raise ValueError(f'"{each}" has {len(levels):,} values; --each takes {MAX_SETS:,} at most.')
    changes = {}
    for level in levels:
        changed = _without_others(parameters, study, wb.select(study, {each: level}))
        changed["select"] = (parameters.get("select") or {}) | {each: level}
        changes[f"{each} {level}"] = changed
    return changes


def _without_others(parameters: Parameters, study: xr.Dataset, chosen: xr.Dataset) -> Parameters:
    """The changes that drop what the parameters say of trials that are not among the `chosen`."""

    def is_elsewhere(label_name: Any, value: Any) -> bool:
        """Whether only trials that were not chosen have this value of a label."""
        is_label = isinstance(label_name, str) and label_name in study
        if not is_label or not isinstance(value, str | Real):
            return False
        others = set(texts(study[label_name].values)) - set(texts(chosen[label_name].values))
        return text(value) in others

    labels = {"show_trial": "trial", "stimulus": "stimulus", "level": parameters.get("by")}
    changes: Parameters = {
        key: None for key, name in labels.items() if is_elsewhere(name, parameters.get(key))
    }
    if edits := parameters.get("edits"):
        trials_in = wb.Decomposition.trials_in
        elsewhere = {trial for trial in trials_in(edits) if is_elsewhere("trial", trial)}
        changes["edits"] = [edit for edit in edits if elsewhere.isdisjoint(trials_in([edit]))]
    return changes


def _folder(out: Path, heading: str, taken: list[Path]) -> Path:
    """A folder named after a heading, and unlike those taken even where case is ignored."""
    if not heading:
        return out
    stem = re.sub(r"\W+", "-", heading)[:60].strip("-")
    names = {folder.name.casefold() for folder in taken}
    return out / (f"{stem}-{len(taken) + 1}" if stem.casefold() in names else stem)


def _check_target(plan: Plan) -> None:
    """Refuse now, and not after the work, a report that could not be put in place."""
    notebook = plan.target(".ipynb")
    for folder in notebook.parents:
        if folder.is_file():
            raise ValueError(f"{folder} is a file. --out names the folder to write to.")
    ours = {path for path in earlier_files(notebook) if not path.samefile(plan.path)}
    refuse_to_overwrite([notebook, plan.target(".html")], ours)
