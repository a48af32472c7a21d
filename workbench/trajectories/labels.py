"""Naming trials, and joining a table of their labels.

A *label* has one value for each trial. The *keys*, ``participant`` and ``trial``, are the labels by
which the rows of a user's trials table are matched to the trials of the samples.
"""

import re
import warnings
from collections.abc import Collection

import pandas as pd

from workbench.trajectories.dataset import AXES, texts

KEYS = ("participant", "trial")
TEXT_LABELS = (*KEYS, "stimulus")
_TAKEN = {  # the names of the dataset's own variables and dimensions
    *("position", "time", "run", "start_time", "n_samples", "first_sample", *AXES),
    *("sample", "space", "feature"),
    *(f"feature_{n}" for n in ("kind", "position", "geometry", "stimulus", "time", "name")),
}
_NUMBER = re.compile(r"\d{1,15}")  # a longer one would not survive a spreadsheet


def dataset_name(name: object) -> str:
    """A column's name in the dataset: one that the dataset itself uses gains an underscore."""
    return f"{name}_" if name in _TAKEN else str(name)


def loosely(name: str) -> str:
    """A name without what people and spreadsheets change: case, spacing and leading zeros.

    "P_007" and "p 7" both give "p7". Hyphens go too, unless a digit follows, as after a minus sign.
    Zeros stay after a digit or a decimal point, as in "105" and "0.05".
    """
    return re.sub(r"[\s_]|-(?!\d)|(?<![\d.])0+(?=\d)", "", name.casefold())


def label_table(
    recorded: pd.DataFrame, trials: pd.DataFrame | None, numbers: Collection[str] = ()
) -> pd.DataFrame:
    """The labels that were recorded and those of a trials table, indexed by unique names.

    `recorded` has a row for each trial, with the labels found among the samples. `numbers` are what
    the trials were called there. If participants p1 and p2 each have a trial "3", those are renamed
    "p1/3" and "p2/3", and the 3 stays as the label ``trial_number``.
    """
    labels = recorded.drop(columns="trial", errors="ignore").set_axis(trial_names(recorded))
    if trials is not None:
        labels = join_trials(labels, trials)
    repeat = len(set(numbers)) < len(numbers)
    if repeat and "trial_number" not in labels and all(map(_NUMBER.fullmatch, numbers)):
        labels["trial_number"] = list(map(int, numbers))
    return _with_text_labels(labels)


def trial_names(keys: pd.DataFrame) -> pd.Index:
    """A unique name for each row of ``participant`` and ``trial``."""
    if "trial" not in keys:
        names = keys.get("participant", ["1"])
    elif keys.trial.is_unique:
        names = keys.trial
    else:
        names = keys.participant + "/" + keys.trial
    index = pd.Index(names, dtype=str, name="trial")
    if not index.is_unique:
        raise ValueError(f'Two trials would be called "{index[index.duplicated()][0]}".')
    return index


def join_trials(labels: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """The labels with the columns of a table that has a row for each trial or participant.

    `labels` is indexed by the trials' unique names. A label that both have must agree wherever both
    give it, and the table fills in its blanks.
    """
    table = table.reset_index(drop=not any(table.index.names)).dropna(how="all")
    table = _with_text_labels(table.rename(columns=dataset_name)).drop_duplicates()
    recorded = labels.reset_index()
    keys = [name for name in KEYS if name in table and name in recorded]
    if table.empty:
        raise ValueError("The trials table has no rows.")
    if not keys:
        raise ValueError(
            'The trials table needs the samples\' "trial" or "participant" column. '
            f"Its columns are: {', '.join(table.columns)}."
        )
    wanted = _row_names(recorded, keys)
    offered = _row_names(table, keys)
    if keys == ["trial"] and "participant" in recorded and not wanted.isin(offered).any():
        # The table lists trial "3" once for everybody, where the samples have "p1/3" and "p2/3".
        wanted = pd.Index(_within_participants(recorded))
    _check_matches(" and ".join(keys), wanted, offered)
    joined = table.drop(columns=keys).set_axis(offered).reindex(wanted).set_axis(labels.index)
    for name in joined.columns.intersection(labels.columns):
        ours = texts(labels[name])
        theirs = texts(joined[name])
        differs = (ours != theirs) & (ours != "") & (theirs != "")
        if differs.any():
            raise ValueError(
                f'Trial "{labels.index[differs.argmax()]}" has one "{name}" in the samples and '
                "another in the trials table. Remove or rename one of the two columns."
            )
        joined[name] = labels[name].astype(object).where(ours != "", joined[name]).infer_objects()
    return pd.DataFrame({**labels, **joined}, index=labels.index)


def _with_text_labels(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its keys and its stimulus as text, so that 7, 7.0 and "7" match."""
    return table.assign(**{name: texts(table[name]) for name in TEXT_LABELS if name in table})


def _row_names(table: pd.DataFrame, keys: list[str]) -> pd.Index:
    """What each row is matched by: its one key, or "participant/trial"."""
    if len(keys) == 1:
        return pd.Index(table[keys[0]])
    return pd.Index(table.participant + "/" + _within_participants(table))


def _within_participants(table: pd.DataFrame) -> list[str]:
    """The trials' names, without the participant's that may have been put before them."""
    pairs = zip(table.participant, table.trial, strict=True)
    return [trial.removeprefix(f"{participant}/") for participant, trial in pairs]


def _check_matches(key: str, wanted: pd.Index, offered: pd.Index) -> None:
    """Refuse a table that is ambiguous, misspelt or for other data, and warn of missing rows.

    `wanted` has the `key` of each trial of the samples, and `offered` has the table's.
    """
    if not offered.is_unique:
        twice = offered[offered.duplicated()][0]
        raise ValueError(f'The trials table has two different rows for {key} "{twice}".')
    missing = wanted[~wanted.isin(offered)]
    unused = {loosely(name): name for name in offered.difference(wanted)}
    for name in missing:
        if spelled := unused.get(loosely(name)):
            raise ValueError(
                f'The trials table has {key} "{spelled}" where the samples have "{name}". Spell '
                "them alike: a spreadsheet drops leading zeros unless the column is text."
            )
    if len(missing) == len(wanted):
        raise ValueError(
            f'No row of the trials table matches a trial: its first {key} is "{offered[0]}", '
            f'and that of the samples "{wanted[0]}".'
        )
    if len(missing):
        warnings.warn(
            f'{len(missing)} trials, such as that of {key} "{missing[0]}", are not in the trials '
            "table; their labels are blank.",
            stacklevel=2,
        )
