"""Naming trials, and joining a table of their labels."""

import warnings
from collections.abc import Collection

import numpy as np
import pandas as pd

from workbench.trajectories.dataset import AXES, texts

KEYS = ("participant", "trial")
TEXT_LABELS = (*KEYS, "stimulus")
_TAKEN = {
    *("position", "time", "run", "start_time", "n_samples", "first_sample", *AXES),
    *("sample", "space", "feature"),
    *(f"feature_{n}" for n in ("kind", "position", "geometry", "stimulus", "time", "name")),
}


def free_name(name: object) -> str:
    """A column's name in the dataset: one that the layout uses gains an underscore."""
    return f"{name}_" if name in _TAKEN else str(name)


def label_table(
    own: pd.DataFrame, trials: pd.DataFrame | None, numbers: Collection[str] = ()
) -> pd.DataFrame:
    """The trials' own labels and those of a trials table, indexed by unique names.

    `numbers` are what the trials were called. If they repeat, they stay as ``trial_number``.
    """
    labels = own.drop(columns="trial", errors="ignore").set_axis(trial_names(own))
    if trials is not None:
        labels = join_trials(labels, trials)
    numbered = all(n.isdecimal() and len(n) < 16 for n in numbers)
    if numbered and "trial_number" not in labels and len(set(numbers)) < len(numbers):
        labels["trial_number"] = [int(number) for number in numbers]
    return labels.assign(**{name: texts(labels[name]) for name in TEXT_LABELS if name in labels})


def trial_names(keys: pd.DataFrame) -> pd.Index:
    """A unique name for each row of ``participant`` and ``trial``."""
    if "trial" not in keys:
        names = keys.participant if "participant" in keys else ["1"]
    elif keys.trial.is_unique:
        names = keys.trial
    else:
        names = keys.participant + "/" + keys.trial
    index = pd.Index(names, dtype=str, name="trial")
    if not index.is_unique:
        raise ValueError(f'Two trials would be called "{index[index.duplicated()][0]}".')
    return index


def join_trials(labels: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The labels with the columns of a table that has a row for each trial or participant."""
    table = table.reset_index(drop=not any(table.index.names)).dropna(how="all")
    table = table.rename(columns=free_name)
    table = table.assign(**{name: texts(table[name]) for name in TEXT_LABELS if name in table})
    own = labels.reset_index()
    keys = [name for name in KEYS if name in table and name in own]
    if table.empty:
        raise ValueError("The trials table has no rows.")
    if not keys:
        raise ValueError(
            'The trials table needs the samples\' "trial" or "participant" column. '
            f"Its columns are: {', '.join(table.columns)}."
        )
    wanted, offered = _keys(own, keys), _keys(table, keys)
    if keys == ["trial"] and "participant" in own and not wanted.isin(offered).any():
        wanted = _keys(own, list(KEYS)).get_level_values(1)  # one design for everybody
    unique = ~table.duplicated().to_numpy()
    table, offered = table[unique], offered[unique]
    if not offered.is_unique:
        twice = offered[offered.duplicated()][0]
        raise ValueError(
            f"The trials table has two different rows for {' and '.join(keys)} {twice}."
        )
    _check_matches(labels.index, wanted.isin(offered), offered)
    joined = table.drop(columns=keys).set_axis(offered).reindex(wanted).set_axis(labels.index)
    for name in joined.columns.intersection(labels.columns):
        ours, theirs = texts(labels[name]), texts(joined[name])
        differs = (ours != theirs) & (ours != "") & (theirs != "")
        if differs.any():
            raise ValueError(
                f'Trial "{labels.index[differs][0]}" has one "{name}" in the samples and another '
                "in the trials table. Remove or rename one of the two columns."
            )
        joined[name] = labels[name].astype(object).where(ours != "", joined[name]).infer_objects()
    return pd.DataFrame(dict(labels.items()) | dict(joined.items()), index=labels.index)


def _keys(table: pd.DataFrame, keys: list[str]) -> pd.Index:
    if len(keys) == 1:
        return pd.Index(table[keys[0]])
    pairs = zip(table.participant, table.trial, strict=True)
    return pd.MultiIndex.from_tuples([(p, trial.removeprefix(f"{p}/")) for p, trial in pairs])


def _check_matches(names: pd.Index, matched: np.ndarray, offered: pd.Index) -> None:
    if not matched.any():
        raise ValueError(
            f"No row of the trials table matches a trial: it starts with {list(offered[:1])}, "
            f'and the samples with "{names[0]}".'
        )
    if not matched.all():
        warnings.warn(
            f'{np.sum(~matched)} trials, such as "{names[~matched][0]}", are not in the trials '
            "table; their labels are blank.",
            stacklevel=2,
        )
