"""Keeping out of a report the labels that it does not use, such as e-mail addresses.

A *label* is a value for each trial, such as its group. `Report` drops the unused ones from the
study as it is loaded, and from each table as it is shown.
"""

import re

import pandas as pd
import xarray as xr

from workbench.reports.parameters import Parameters
from workbench.trajectories.dataset import label, label_names

NEEDED = ("participant", "stimulus")  # the labels that fits use without being told to


def only_labels(study: xr.Dataset, wanted: list[str | None]) -> xr.Dataset:
    """The study with no labels but the `NEEDED` ones and those in these names or formulas.

    For example, ["group * day", None] keeps "group" and "day" too. An entry that mentions no label
    of the study is an error.
    """
    names = label_names(study)
    unused = set(names).difference(NEEDED)
    for words in (str(each) for each in wanted if each is not None):
        found = [words] if words in names else [name for name in names if _mentions(words, name)]
        if not found:
            label(study, words)  # raises the error that says which labels there are
        unused.difference_update(found)
    return study.drop_vars(unused)


def without_spare_labels(table: pd.DataFrame, parameters: Parameters) -> pd.DataFrame:
    """The table less the labels that are neither `NEEDED` nor named in any parameter.

    Tables such as that of `wb.measures` list their columns of labels in ``attrs``. A label's column
    ends in "_" where a measure has taken its name.
    """
    words = repr([*parameters.values()])  # one text to search, with any nested lists and dicts
    spare = [
        name
        for name in table.attrs.get("labels", [])
        if name not in NEEDED and not _mentions(words, name.rstrip("_"))
    ]
    return table.drop(columns=spare, errors="ignore")


def _mentions(words: str, name: str) -> re.Match[str] | None:
    """Where the name stands in the text as a whole word, if it does."""
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words, re.IGNORECASE)
