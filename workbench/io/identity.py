"""Who is who across a study's files, and the names of its trials. `study.make_plan` calls this.

An id such as "1" may mean one individual throughout a study, or another one in each file or cohort.
The *scope* is what an id is unique within: `STUDY`, `FILE`, or the name of a label, at each of
whose levels (values) the ids start afresh. A *slot* is an id that a tracker gives to whoever fills
a place in a video, such as ``track_0``. A *field* is a label taken from a file's path, such as
``{cohort}``. The rules are tabled under "Who is who" in the manual's page on data.

A `Recording` is one file's trials. Its ``labels`` are arrays with a value for each trial,
``in_path`` names those that are fields, ``tracked`` says that a tracker chose the ids, and ``name``
is the file's unique name in the study. Where the scope is unclear, an error asks the user.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from pathlib import PurePosixPath
from typing import Any

from workbench.io.recording import Names, Recording, advice
from workbench.io.table.column_names import key, role_of
from workbench.trajectories.dataset import texts

Recordings = list[Recording]

FILE = "file"
STUDY = "study"

_SLOT = re.compile(r"(?i)(id|track)_\d+|(individual|ind|animal)_?\d\d?|single")
_FIRST_SLOTS = re.compile(r"(id|track)_\d")  # which betray a tracker even in a plain table
_NUMBERED = "(s|id|n|nr|no|num|number|name|index|type)?"  # endings, as in cohort_id or daynr
# Fields that vary between individuals, and fields that vary within each individual. These match a
# field's `key`, which is its name without case or punctuation.
_BETWEEN = re.compile(f"(cohort|batch|litter|lab|strain|genotype|sex|species){_NUMBERED}")
_WITHIN = re.compile(
    "(trial|day|date|week|session|visit|block|phase|cond|condition|task|run|rep|repeat|repetition"
    f"|stimulus){_NUMBERED}"
)


def id_scope(files: Recordings, said: str | None) -> str:
    """The scope of the participants' ids: the one that the user `said`, or else the one implied."""
    named = [one for one in files if "participant" in one.labels]
    if said is None:
        return _scope_of_slots(named) or _scope_in_path(named) or STUDY
    if said not in (FILE, STUDY) and not all(said in one.labels for one in named):
        raise ValueError(f'ids_within must be "file", "study" or a label, not "{said}".')
    return said


def _scope_of_slots(files: Recordings) -> str:
    """`FILE` if a tracker counted the individuals afresh in every file; "" if no id repeats.

    The repeated ids must be slots, or numbers that start at 0 or 1. Any others, such as "female" or
    "417", might be one animal in several videos, so the user is asked.
    """
    from_trackers = [
        one
        for one in files
        if "participant" not in one.in_path
        and (one.tracked or all(map(_FIRST_SLOTS.fullmatch, one.labels["participant"])))
    ]
    repeated = _repeated(from_trackers, FILE)
    if not repeated:
        return ""
    counted = repeated[0] in ("0", "1") and all(map(str.isdecimal, repeated))
    if counted or all(map(_SLOT.fullmatch, repeated)):
        return FILE
    raise _question(repeated, FILE)


def _scope_in_path(files: Recordings) -> str:
    """The field between whose levels an id means different individuals; "" if there is none.

    Of a field in neither `_BETWEEN` nor `_WITHIN`, the order in the path tells. With
    ``{participant}/{dose}.csv`` each individual had several doses. With
    ``{dose}/{participant}.csv`` each dose may have its own animal 1, so the user is asked.
    """
    above_participant = True
    for label in {name: None for one in files for name in one.in_path}:
        above_participant &= role_of(label) != "participant"
        repeated = _repeated([one for one in files if label in one.in_path], label)
        if repeated and _BETWEEN.fullmatch(key(label)):
            return label
        if repeated and above_participant and not _WITHIN.fullmatch(key(label)):
            raise _question(repeated, label)
    return ""


def _scoped_ids(one: Recording, scope: str) -> Iterator[tuple]:
    """For each trial of a recording: its file or its level of the scope, and its participant."""
    levels = repeat(one.name) if scope == FILE else texts(one.labels[scope])
    return zip(levels, one.labels["participant"], strict=False)


def _repeated(files: Recordings, scope: str) -> Names:
    """The participants that occur in several files, or at several levels."""
    distinct = {pair for one in files for pair in _scoped_ids(one, scope)}
    counts = Counter(person for _, person in distinct)
    return sorted(person for person, count in counts.items() if count > 1)


def _question(repeated: Names, scope: str) -> ValueError:
    """The error that asks whether ids which repeat between files or levels are one individual."""
    return ValueError(
        f'The participant "{repeated[0]}" occurs in more than one {scope}. If those are different '
        f"individuals, pass {advice(ids_within=scope)}; if the same, {advice(ids_within=STUDY)}."
    )


def with_study_ids(table: Any, scope: str) -> Any:
    """A trials or features table, or None, with its participants named ``level/id``.

    With the scope "cohort", participant "7" of cohort "A" becomes "A/7", as in `trial_keys`. A
    table that has no column named as the scope stays as it is, and so does a blank id.
    """
    if table is None or not {scope, "participant"}.issubset(table):
        return table
    ids = [
        person and f"{level}/{person.removeprefix(f'{level}/')}"
        for level, person in zip(texts(table[scope]), texts(table.participant), strict=True)
    ]
    return table.assign(participant=ids)


def trial_keys(files: Recordings, scope: str) -> dict[str, Names]:
    """Each trial's ``trial`` and, if any file names one, its ``participant``, in the files' order.

    A trial is named by its label; or else by its participant, if the file has several or is the
    only one; or else by its file. A trial never spans files: if any participant and trial repeat,
    all trials are named ``file/trial``. A file without participants stands for one itself.
    """
    # Each list has an item for each trial of the study.
    people: Names = []  # "" where the file names no participant
    people_or_files: Names = []  # the same, but with the file's name in place of ""
    trials: Names = []  # the short names, such as "3"
    trials_in_files: Names = []  # the long names, such as "monday/3", for when short ones repeat
    for one in files:
        stem = PurePosixPath(one.name).name
        ids = list(one.labels.get("participant", ()))
        if ids and scope != STUDY:
            ids = list(map("/".join, _scoped_ids(one, scope)))
        named_by_participant = ids and (one.n_trials > 1 or len(files) == 1)
        names = list(one.labels.get("trial", ids if named_by_participant else [stem]))
        people += ids or [""] * one.n_trials
        people_or_files += ids or [one.name] * one.n_trials
        trials += names
        trials_in_files += [one.name if name == stem else f"{one.name}/{name}" for name in names]
    if len(set(zip(people, trials, strict=True))) < len(trials):
        trials = trials_in_files
    return {"participant": people_or_files, "trial": trials} if any(people) else {"trial": trials}
