"""Who is who across a study's files, and the names of its trials."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePosixPath

import numpy as np

from workbench.io.recording import Recording, advice
from workbench.io.table.column_names import find_roles, key
from workbench.trajectories.dataset import texts

FILE, STUDY = "file", "study"
_SLOT = re.compile(r"(?i)(id|track)_\d+|(individual|ind|animal)_?\d\d?|single")
# Labels in a path that a participant has one of, those that may be either, and the rest.
_BETWEEN = re.compile("cohort|batch|litter|lab$|strain|genotype|sex|species")
_EITHER = re.compile("group|cage|site|study|experiment")
_WITHIN = re.compile("trial|day|date|week|session|visit|block|phase|cond|task|run|rep|stimulus")


def id_scope(files: Sequence[Recording], said: str | None) -> str:
    """What a participant's id is unique within: the study, a file, or a level of a label."""
    named = [one for one in files if "participant" in one.labels]
    if said is not None:
        if said not in (FILE, STUDY) and not all(said in one.labels for one in named):
            raise ValueError(f'ids_within must be "file", "study" or a label, not "{said}".')
        return said
    slots = [one for one in named if "participant" not in one.in_path]
    repeated = _repeated([one for one in slots if one.tracked or _has_slots(one)], FILE)
    if repeated:
        counted = repeated[0] in ("0", "1") and all(map(str.isdecimal, repeated))
        if counted or all(map(_SLOT.fullmatch, repeated)):
            return FILE
        raise _question(repeated, FILE)
    for label in dict.fromkeys(name for one in named for name in one.in_path):
        others = [one for one in named if label in one.in_path]
        if _WITHIN.match(key(label)) or not (repeated := _repeated(others, label)):
            continue
        if _BETWEEN.match(key(label)):
            return label
        pairs = {pair for one in others for pair in _pairs(one, label)}
        crossed = len(pairs) == np.prod([len(set(side)) for side in zip(*pairs, strict=True)])
        above = takewhile(lambda name: "participant" not in find_roles([name]), others[0].in_path)
        if label in above and (_EITHER.match(key(label)) or not crossed):
            raise _question(repeated, label)
    return STUDY


def _has_slots(one: Recording) -> bool:
    return all(re.fullmatch(r"(id|track)_\d", name) for name in one.labels["participant"])


def _pairs(one: Recording, scope: str) -> list[tuple[str, str]]:
    """Each trial's file or level, and its participant."""
    levels = [one.name] * one.n_trials if scope == FILE else texts(one.labels[scope])
    return list(zip(levels, one.labels["participant"], strict=True))


def _repeated(files: Sequence[Recording], scope: str) -> list[str]:
    """The participants that occur in several files, or at several levels."""
    counts = Counter(person for _, person in {p for one in files for p in _pairs(one, scope)})
    return sorted(person for person, count in counts.items() if count > 1)


def _question(repeated: list[str], scope: str) -> ValueError:
    return ValueError(
        f'The participant "{repeated[0]}" occurs in more than one {scope}. If those are different '
        f"individuals, pass {advice(ids_within=scope)}; if the same, {advice(ids_within=STUDY)}."
    )


def trial_keys(files: Sequence[Recording], scope: str) -> dict[str, list[str]]:
    """Participants and trials. A trial never spans files: if names repeat, they gain the file's."""
    people, trials, sources = [], [], []
    for one in files:
        stem, own = PurePosixPath(one.name).name, list(one.labels.get("participant", ()))
        if own and scope != STUDY:
            own = ["/".join(pair) for pair in _pairs(one, scope)]
        by_person = own and (one.n_trials > 1 or len(files) == 1)
        trials += list(one.labels.get("trial", own if by_person else [stem]))
        people += own or [""] * one.n_trials
        sources += [(one.name, stem)] * one.n_trials
    if len(set(zip(people, trials, strict=True))) < len(trials):
        trials = [
            name if trial == stem else f"{name}/{trial}"
            for trial, (name, stem) in zip(trials, sources, strict=True)
        ]
    if not any(people):
        return {"trial": trials}
    everyone = [person or name for person, (name, _) in zip(people, sources, strict=True)]
    return {"participant": everyone, "trial": trials}
