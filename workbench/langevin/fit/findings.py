"""What a Langevin fit shows, and what should make a reader careful, in words."""

from typing import Any

import numpy as np
import pandas as pd

from workbench._support.wording import (
    SIGNIFICANT,
    count,
    difference,
    duration,
    listed,
    number,
    p_value,
    sampling_rate,
)
from workbench.langevin.fit.recording.samples import DataSummary
from workbench.langevin.fit.tables import Results, feature_columns
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Barrier, Drag, FeatureTerm, Radial, Zohdi

LONG_STEP = 0.5  # of a term's radius or width
CONTACT = 0.2  # a term that reaches this share of the data's extent acts on contact
OUTSIDE = 0.02  # the share of the samples that may lie beyond a barrier
MOST_DIFFERENCES = 6


def findings(fit: Results, has_formula: bool) -> list[str]:
    """Which groups differ, what each feature does, and the mass."""
    sentences = _effects(fit.effects) if has_formula else _differences(fit)
    features = feature_columns(fit.model.terms, fit.model.dims).values()
    tests = zip(features, fit.averages.itertuples(), strict=True)
    tests_by_p = sorted(tests, key=lambda pair: not pair[1].p < SIGNIFICANT)
    sentences += [_feature(fit.model, term, test) for term, test in tests_by_p]
    if fit.mass > 0:
        low, high = map(duration, fit.mass_interval)
        sentences.append(f"The mass is {duration(fit.mass)} (95% interval {low} to {high}).")
    return sentences


def _differences(fit: Results) -> list[str]:
    table, by, sentences = fit.comparisons, fit.model.by, []
    of_features = table.term.isin(fit.averages.index)
    for chosen in (of_features, ~of_features):
        clear = table[chosen & (table.p_adjusted < SIGNIFICANT)]
        for row in clear.nsmallest(MOST_DIFFERENCES, "p").itertuples():
            words = f"The general surface differs between {by} {row.level_a} and {row.level_b}"
            if not np.isnan(row.estimate):
                words = difference(
                    f"The {row.term}", row.estimate, f"{by} {row.level_b}", row.level_a
                )
                words += f", by {number(abs(row.estimate), 2)}"
            sentences.append(f"{words} (adjusted {p_value(row.p_adjusted)}).")
        if chosen is of_features and chosen.any() and clear.empty:
            sentences.append(f"No feature term clearly differs by {by}.")
    return sentences


def _effects(table: pd.DataFrame) -> list[str]:
    """For each term of the formula, what it changes after Bonferroni's correction."""
    sentences = []
    for effect, rows in table.dropna(subset="p").groupby("effect", sort=False):
        changes = []
        for row in rows[rows.p < SIGNIFICANT / len(rows)].itertuples():
            size = (
                f"{np.expm1(row.estimate):+.0%}"
                if row.term in ("mass", "noise")
                else f"{row.estimate:+.2g}"
            )
            evidence = p_value(row.p) if np.isnan(row.estimate) else f"{size}, {p_value(row.p)}"
            changes.append(f"the {'general ' * (row.term == 'surface')}{row.term} ({evidence})")
        found = f"changes {listed(changes)}" if changes else "has no clear effect"
        sentences.append((not changes, f'"{effect}" {found}.'))
    return [sentence for _, sentence in sorted(sentences, key=lambda pair: pair[0])]


def _feature(model: LangevinModel, term: FeatureTerm, test: Any) -> str:
    """What one strength says, named for where it acts."""
    size = f"{number(term.size, 2)} {model.units}".strip()
    if isinstance(term, Drag):
        where, verbs = (
            f"Within a radius of {size}, the {term.kind}",
            ("brakes the mover", "speeds up the mover"),
        )
    elif isinstance(term, Barrier):
        where, verbs = f"The {term.kind}", ("holds back the mover", "does not hold back the mover")
    elif isinstance(term, Radial | Zohdi):
        where, verbs = f"The {test.Index}", ("is positive", "is negative")
    elif is_far(model, term):
        where, verbs = f"From afar, the {term.kind}", ("attracts the mover", "repels the mover")
    else:
        where = f"On contact (within a radius of {size}), the {term.kind}"
        verbs = "attracts and holds the mover", "turns the mover away, as a solid object would"
    if not test.p < SIGNIFICANT:
        nothing = (
            "does not clearly brake the mover" if isinstance(term, Drag) else "has no clear effect"
        )
        return f"{where} {nothing} ({test.Index}, {p_value(test.p)})."
    strength = f"{test.Index} {number(test.estimate, 2)}, {p_value(test.p)}"
    return f"{where} {verbs[int(test.estimate < 0)]} ({strength})."


def is_far(model: LangevinModel, term: FeatureTerm) -> bool:
    pulls = not isinstance(term, Drag | Barrier)
    return pulls and term.reach > CONTACT * np.ptp(model.bounds, axis=0).max()


def treatment_in_words(data: DataSummary, step: float, thinned: bool) -> str:
    """What was done to the samples; "" if nothing."""
    kinds = (data.held, "held sample", None), (data.glitches, "glitch", "glitches")
    aside = [count(*own) for own in kinds if own[0]]
    done = [f"set aside {listed(aside)}"] * bool(aside)
    if thinned:
        done.append(
            f"thinned the samples to {sampling_rate(1 / step)}, as faster ones look filtered"
        )
    return f"The fit {listed(done)}." if done else ""


def cautions(
    fit: Results, data: DataSummary, step_length: float, unit: str, paper: bool
) -> list[str]:
    """Whatever about the data or the model should lower a reader's trust."""
    model, notes = fit.model, []
    terms = [term for term in model.terms if isinstance(term, FeatureTerm)]
    if data.attrs["smoothed"]:
        notes.append(
            "The data were smoothed or upsampled, which can bias the fit. Fit the raw recording."
        )
    if narrow := [f"the {term.kind}" for term in terms if step_length > LONG_STEP * term.size]:
        notes.append(
            f"A typical step ({number(step_length, 2)}) is long against the radius or width at "
            f"{listed(dict.fromkeys(narrow))}, so those strengths are rough. "
            "A higher sampling rate would help."
        )
    has_surface = any(not isinstance(term, FeatureTerm) for term in model.terms)
    for kind in dict.fromkeys(term.kind for term in terms if has_surface and is_far(model, term)):
        own = data.features[data.features.kind == kind]
        places = own.drop(columns="stimulus").astype(str).sum(axis=1).groupby(own.stimulus).sum()
        if places.nunique() == 1 and "time" not in own.dropna(axis=1, how="all"):
            notes.append(
                f"The {kind} has one place in every trial, so its pull from afar can hardly be "
                "told from the general surface. Moving it between trials would separate the two."
            )
    for term in (term for term in terms if isinstance(term, Barrier)):
        place = data.pilot.place(data.pilot_runs.position)
        past = sum(
            pairs.past.sum() for pairs in place.near(term.kind, 0.0, 1 if term.inside else -1)
        )
        if (share := past / len(place.points)) > OUTSIDE:
            notes.append(
                f"{share:.0%} of the samples lie on the wrong side of the {term.kind}. "
                "Check its outline."
            )
    if len(fit.comparisons) and paper:
        notes.append(
            "The paper's method counts every sample as independent evidence about a group, so "
            "its p values for differences are too small."
        )
    elif len(fit.effects) and unit == "trial":
        notes.append(
            "The data name only one participant, or none, so trials are the unit of the tests."
        )
    elif model.by is not None and not len(fit.comparisons):
        notes.append(
            f'Nothing is compared by "{model.by}": that needs more {unit}s, levels or terms.'
        )
    return fit.cautions + notes
