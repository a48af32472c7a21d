"""What the data cannot support: finding it, and leaving it out of a model."""

from dataclasses import replace

import numpy as np

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats
from workbench._support.wording import number
from workbench.langevin.fit.recording.summary import DataSummary
from workbench.langevin.terms import (
    Drag,
    FeatureTerm,
    Intercept,
    Polynomial,
    Potential,
    VelocityTerm,
)
from workbench.trajectories.dataset import texts

# The causes of a `Refusal` that leaving something out can cure.
LEVELS = "levels"  # the levels of `by` cannot be compared
FORMULA = "formula"  # nor can the formula's effects be tested
TERM = "term"  # its one term cannot act, or never came into play
CROWDED = "crowded"  # its terms cannot be told apart, or are too many for the data

COLLINEAR = 1e-12  # the least eigenvalue of the columns' correlation matrix
INVOLVED = 0.02  # a column with less weight in that eigenvector is not named


def check_terms(potential: Potential, by: str | None, momentum: bool, data: DataSummary) -> None:
    """Refuse a term that needs momentum, or whose feature is missing or was never come near."""
    kinds = sorted(set(data.features.kind))
    for level, rows in data.trials.rows.groupby(texts(data.trials.level)).sum().items():
        if not rows:
            raise Refusal(f'The trials with {by} = "{level}" are too short to fit.')
    for term in potential:
        if isinstance(term, Drag | VelocityTerm) and not momentum:
            reason = f"{term}: it acts on a mover that has momentum."
            raise Refusal(reason, "Drop it, or pass momentum=True.", TERM, (term,))
        if not isinstance(term, FeatureTerm):
            continue
        if term.kind not in kinds:
            known = f"The kinds are: {', '.join(kinds)}." if kinds else "Pass features= to wb.read."
            reason = f'{term}: the data have no feature of the kind "{term.kind}".'
            raise Refusal(reason, known, TERM, (term,))
        nearest = data.trials[f"nearest {term.kind}"].min()
        if np.isinf(nearest):
            reason = f'{term}: no trial\'s stimulus has a "{term.kind}".'
            raise Refusal(reason, "Drop the term.", TERM, (term,))
        if nearest > term.reach:
            reason = (
                f'{term}: nobody came near a "{term.kind}"; the closest approach was '
                f"{number(nearest)}."
            )
            advice = "Check the features' coordinates, or widen the term."
            raise Refusal(reason, advice, TERM, (term,))


def check_paper(potential: Potential, formula: str | None) -> None:
    """Refuse what the paper's method has no place for."""
    advice = "Use the corrected method."
    if formula is not None:
        raise Refusal("The paper's method takes no formula.", advice, FORMULA)
    for term in potential:
        if isinstance(term, VelocityTerm):
            raise Refusal(f"{term}: the paper's method has no such term.", advice, TERM, (term,))


def check_heading(potential: Potential, inertial: bool) -> None:
    """Refuse a term that follows the heading of a mover that turns out to keep none."""
    for term in potential:
        if isinstance(term, VelocityTerm) and not inertial:
            reason = f"{term}: steps do not carry over at this rate, so there is no heading."
            raise Refusal(reason, "Drop it.", TERM, (term,))


def check_columns(potential: Potential, dims: int, by_level: Floats, rows: int, size: int) -> None:
    """Refuse columns that are empty, or that others add up to.

    `by_level` has each level's sums of products of the strengths' columns, and `size` is the
    number of coefficients.
    """
    if rows < size + 3:  # the mass, the noise and one step to spare
        reason = f"The data give only {rows} steps for the {size} coefficients of {potential}."
        raise Refusal(reason, "Use fewer terms.", CROWDED)
    terms = potential.columns(dims)
    names = potential.names(dims)
    free = [k for k, term in enumerate(terms) if not term.penalised]
    for k in free:
        squares = by_level[:, k, k]
        if not np.isfinite(squares).all():
            raise Refusal(f'"{names[k]}" is not finite.')
        if not squares.any() or (isinstance(terms[k], FeatureTerm) and not squares.all()):
            where = " of some level" if squares.any() else ""
            raise Refusal(
                f'"{names[k]}" exerts no force on any step{where}: nobody moved where it acts.',
                "Widen the term (a Barrier takes margin=) or drop it.",
                TERM,
                (terms[k],),
            )
    pooled = by_level.sum(axis=0)[np.ix_(free, free)]
    sizes = np.sqrt(pooled.diagonal())
    eigenvalues, vectors = np.linalg.eigh(pooled / np.outer(sizes, sizes))
    if free and eigenvalues[0] <= COLLINEAR:
        involved = np.array(free)[abs(vectors[:, 0]) > INVOLVED]
        advice = "Drop one of them, lower the degree, or give a well a radius."
        if Intercept() in terms:
            advice += " The paper's raw powers also need the origin near the data, and no outliers."
        reason = (
            "These terms are collinear, so their strengths cannot be told apart: "
            f"{', '.join(names[k] for k in involved)}."
        )
        raise Refusal(reason, advice, CROWDED, tuple(terms[k] for k in involved))


def reduced(potential: Potential, refusal: Refusal) -> tuple[Potential, str, str]:
    """The potential without what was refused, what that was, and a sentence on it."""
    terms = list(potential)
    named = [term for term in refusal.terms if isinstance(term, FeatureTerm | VelocityTerm)]
    polynomials = [term for term in terms if isinstance(term, Polynomial)]
    if refusal.cause in (TERM, CROWDED) and named:
        # The fit's own copy has been adapted to the data, and may have been given a size.
        alike = [k for k, term in enumerate(terms) if term.names(1) == named[-1].names(1)]
        name = repr(terms.pop(max(alike, key=lambda k: (repr(terms[k]) == repr(named[-1]), k))))
        sentence = refusal.reason if refusal.cause == TERM else f"{name}: {refusal.reason}"
        return Potential(tuple(terms)), name, sentence
    if refusal.cause == CROWDED and polynomials:
        top = polynomials[-1]
        terms.remove(top)
        terms += [replace(top, degree=top.degree - 1)] if top.degree > 1 else []
        why = "The data are too few for them, or cannot tell them apart."
        sentence = f"The polynomial's powers of {top.degree} and above. {why}"
        return Potential(tuple(terms)), "polynomial", sentence
    raise refusal
