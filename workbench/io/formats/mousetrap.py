"""mousetrap's tables: lists in cells as it records them, or its long or wide export."""

import re
from collections import Counter
from dataclasses import replace

import pandas as pd

from workbench.io.recording import Recording
from workbench.io.table.column_names import find_roles
from workbench.io.table.file import File
from workbench.io.table.lists import holds_lists
from workbench.io.table.samples import find_samples, recording
from workbench.io.table.values import numbers

_NUMBERED = re.compile(r"(.+)_(\d+)")


def recognises(file: File) -> bool:
    """mousetrap's columns start with ``timestamps`` and ``xpos``."""
    return all(any(k.startswith(stem) for k in file.keys) for stem in ("timestamps", "xpos"))


def read(file: File) -> Recording:
    """Times are in milliseconds. As recorded, y runs down; the exports may have been remapped."""
    table = file.table
    if {"xpos_1", "xpos_2"}.issubset(file.names) and not holds_lists(table.frame["xpos_1"]):
        table = replace(table, frame=_long(table.frame))
    samples = find_samples(table, file.options)
    samples.usual_unit = "ms"
    return recording(samples, file.options, y_down=samples.from_lists)


def _long(wide: pd.DataFrame) -> pd.DataFrame:
    """A row for each sample, from a row for each trial with the columns xpos_1, xpos_2, ..."""
    stems = Counter(match[1] for name in wide if (match := _NUMBERED.fullmatch(name)))
    count = stems["xpos"]
    series = {s: [f"{s}_{i + 1}" for i in range(n)] for s, n in stems.items() if n == count}
    labels = wide.drop(columns=[name for names in series.values() for name in names])
    if "trial" not in find_roles(labels):
        labels["trial"] = wide.index + 1
    values = {s: wide[names].apply(numbers).to_numpy(float).ravel() for s, names in series.items()}
    return labels.loc[labels.index.repeat(count)].reset_index(drop=True).assign(**values)
