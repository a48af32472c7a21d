"""``--each LABEL``: the parameters of a report for each level of a label, such as each participant.

A *label* is a variable with one value for each trial, and its *levels* are its distinct values.
They are compared as text: `text` gives "7" for 7, 7.0 and "7", and `texts` does so for an array.
A report is a notebook, and its `Parameters` are a dict of the values that it is run with.

`planning` imports this module only for that option, because the command must then read the data.
"""

import warnings
from numbers import Real
from typing import Any

import xarray as xr

import workbench as wb
from workbench.reports import inputs
from workbench.reports.parameters import MAX_SETS, Parameters
from workbench.trajectories.dataset import label, text, texts


def changes_by_level(parameters: Parameters, report: str, name: str) -> dict[str, Parameters]:
    """For each level of the label `name`, a heading and the parameters that its report changes.

    For "participant" the result is {"participant p1": {"select": {"participant": "p1"}}, ...},
    where ``select`` is the parameter that says which trials a report keeps.

    `report` is the notebook's name. It decides which example is read if no ``data`` are given:
    handwritten signatures for the report on strokes, and otherwise a search task.
    """
    with warnings.catch_warnings(action="ignore"):  # each report repeats the reader's warnings
        study, *_ = inputs.load(parameters, "signatures" if report == "primitives" else "search")
    levels = dict.fromkeys(texts(label(study, name)))
    if len(levels) > MAX_SETS:
        raise ValueError(f'"{name}" has {len(levels):,} values; --each takes {MAX_SETS:,} at most.')
    return {
        f"{name} {level}": {
            **_forgetting_others(parameters, study, wb.select(study, {name: level})),
            "select": {**(parameters.get("select") or {}), name: level},
        }
        for level in levels
    }


def _forgetting_others(parameters: Parameters, study: xr.Dataset, chosen: xr.Dataset) -> Parameters:
    """The changes that drop what the parameters say of the study's trials that are not `chosen`.

    Suppose that ``show_trial``, the trial to draw, is one of participant p1's. The report on p2
    has no such trial and would fail, so it gets {"show_trial": None}, which asks for the default.

    A value that no trial has is kept, so that a typing mistake is still refused.
    """

    def is_elsewhere(name: Any, value: Any) -> bool:
        """Whether some trials have this value of the label `name`, but no chosen trial does."""
        if not (isinstance(name, str) and name in study and isinstance(value, str | Real)):
            return False
        return text(value) in set(texts(study[name].values)).difference(texts(chosen[name].values))

    # The parameters whose value is a level of a label, each with the name of that label. For
    # ``level`` it is the label that groups are compared by, which the parameter ``by`` names.
    labels = {"show_trial": "trial", "stimulus": "stimulus", "level": parameters.get("by")}
    changes: Parameters = {
        key: None for key, name in labels.items() if is_elsewhere(name, parameters.get(key))
    }
    # ``edits`` lists corrections to the fitted strokes, each for one trial. `trials_in` gives the
    # names of the trials in such a list. The edits of other levels' trials are dropped.
    if edits := parameters.get("edits"):
        trials_in = wb.Decomposition.trials_in
        elsewhere = {trial for trial in trials_in(edits) if is_elsewhere("trial", trial)}
        changes["edits"] = [edit for edit in edits if elsewhere.isdisjoint(trials_in([edit]))]
    return changes
