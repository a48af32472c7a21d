"""What the data cannot support: finding it, and leaving it out of a model.

The `check_` functions are called at several points of a fit, and raise a `Refusal` that carries its
cause and the terms at fault. With ``strict=False``, `fit_langevin` catches that, takes what
`reduced` leaves of the potential, and tries again.

A *column* is the force of one term at a strength of 1, along all the steps. A *level* is one value
of the label `by`. `potential.columns` lists each column's term, and `potential.names` its name.

A `Refusal` takes a reason, advice, a cause and the terms at fault. A `FeatureTerm` acts at one
`kind` of feature, such as "target", and is not felt beyond its `reach`. A `VelocityTerm` is a force
that depends on the mover's velocity. Only the paper's method has an `Intercept`. The table
`data.trials` has each trial's ``level``, its number of fitted steps as ``rows``, and as ``nearest
KIND`` its closest approach to each kind, which is infinite if the trial has no such feature.
"""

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
    Term,
    VelocityTerm,
)
from workbench.trajectories.dataset import texts

# The causes of a `Refusal` that leaving something out can cure.
LEVELS = "levels"  # the levels of `by` cannot be compared
FORMULA = "formula"  # nor can the formula's effects be tested
TERM = "term"  # its one term cannot act, or never came into play
CROWDED = "crowded"  # its terms cannot be told apart, or are too many for the data

COLLINEAR = 1e-12  # an eigenvalue of the columns' correlation matrix under this is only rounding
INVOLVED = 0.02  # a column with less weight in that eigenvector is not named
SPARE_STEPS = 3  # beyond one for each coefficient: for the mass, for the noise, and one left over


def check_terms(potential: Potential, by: str | None, momentum: bool, data: DataSummary) -> None:
    """Refuse a term that needs momentum, or whose feature is missing or was never come near."""
    kinds = sorted(set(data.features.kind))
    for level, rows in data.trials.rows.groupby(texts(data.trials.level)).sum().items():
        if not rows:
            raise Refusal(f'The trials with {by} = "{level}" are too short to fit.')
    for term in potential:
        if isinstance(term, Drag | VelocityTerm) and not momentum:
            reason = "it acts on a mover that has momentum."
            raise _refusal_of(term, reason, "Drop it, or pass momentum=True.")
        if not isinstance(term, FeatureTerm):
            continue
        if term.kind not in kinds:
            known = f"The kinds are: {', '.join(kinds)}." if kinds else "Pass features= to wb.read."
            raise _refusal_of(term, f'the data have no feature of the kind "{term.kind}".', known)
        nearest = data.trials[f"nearest {term.kind}"].min()
        if np.isinf(nearest):
            raise _refusal_of(term, f'no trial\'s stimulus has a "{term.kind}".', "Drop the term.")
        if nearest > term.reach:
            reason = (
                f'nobody came near a "{term.kind}"; the closest approach was {number(nearest)}.'
            )
            raise _refusal_of(term, reason, "Check the features' coordinates, or widen the term.")


def _refusal_of(term: Term, reason: str, advice: str) -> Refusal:
    """A refusal that names one term, and that leaving the term out cures."""
    return Refusal(f"{term}: {reason}", advice, TERM, (term,))


def check_paper(potential: Potential, formula: str | None) -> None:
    """Refuse what the paper's method has no place for."""
    advice = "Use the corrected method."
    if formula is not None:
        raise Refusal("The paper's method takes no formula.", advice, FORMULA)
    for term in potential.only(VelocityTerm):
        raise _refusal_of(term, "the paper's method has no such term.", advice)


def check_heading(potential: Potential, inertial: bool) -> None:
    """Refuse a term that follows the heading of a mover that turns out to keep none."""
    for term in potential.only(VelocityTerm):
        if not inertial:
            reason = "steps do not carry over at this rate, so there is no heading."
            raise _refusal_of(term, reason, "Drop it.")


def check_columns(potential: Potential, dims: int, by_level: Floats, rows: int, size: int) -> None:
    """Refuse columns that are empty, or that others add up to.

    `by_level` is (level, column, column): the sums of products of the strengths' columns. `rows` is
    the number of steps, and `size` that of coefficients. Penalised columns, a spline's, are held by
    their prior and so need no check.
    """
    if rows < size + SPARE_STEPS:
        reason = f"The data give only {rows} steps for the {size} coefficients of {potential}."
        raise Refusal(reason, "Use fewer terms.", CROWDED)
    terms = potential.columns(dims)
    names = potential.names(dims)
    free = np.flatnonzero([not term.penalised for term in terms])
    for k in free:
        term = terms[k]
        name = names[k]
        squares = by_level[:, k, k]
        if not np.isfinite(squares).all():
            raise Refusal(f'"{name}" is not finite.')
        # A feature's term has a strength for each level, so each level must feel it.
        if not (squares.all() if isinstance(term, FeatureTerm) else squares.any()):
            where = " of some level" if squares.any() else ""
            raise Refusal(
                f'"{name}" exerts no force on any step{where}: nobody moved where it acts.',
                "Widen the term (a Barrier takes margin=) or drop it.",
                TERM,
                (term,),
            )
    pooled = by_level.sum(axis=0)[np.ix_(free, free)]
    sizes = np.sqrt(pooled.diagonal())
    eigenvalues, vectors = np.linalg.eigh(pooled / np.outer(sizes, sizes))
    if eigenvalues.min(initial=1.0) <= COLLINEAR:
        involved = free[abs(vectors[:, 0]) > INVOLVED]
        advice = "Drop one of them, lower the degree, or give a well a radius."
        if Intercept() in terms:
            advice += " The paper's raw powers also need the origin near the data, and no outliers."
        reason = (
            "These terms are collinear, so their strengths cannot be told apart: "
            f"{', '.join(names[k] for k in involved)}."
        )
        raise Refusal(reason, advice, CROWDED, tuple(terms[k] for k in involved))


def reduced(potential: Potential, refusal: Refusal) -> tuple[Potential, str, str]:
    """The potential without what was refused, a name for what that was, and a sentence on it.

    The last term of a feature or of the velocity that the refusal names is dropped. Where it names
    none and the terms are crowded, the polynomial loses a degree. Any other refusal is raised.
    """
    terms = list(potential)
    named = Potential(refusal.terms).only(FeatureTerm, VelocityTerm)
    if refusal.cause in (TERM, CROWDED) and named:
        # The fit's copy of the term has been adapted to the data, and may have been given a size.
        # So the last term that reads the same is dropped, or else the last of the same name.
        *_, refused = named
        alike = [k for k, term in enumerate(terms) if term.names(1) == refused.names(1)]
        name = repr(terms.pop(max(alike, key=lambda k: (repr(terms[k]) == repr(refused), k))))
        sentence = refusal.reason if refusal.cause == TERM else f"{name}: {refusal.reason}"
        return Potential(tuple(terms)), name, sentence
    if refusal.cause == CROWDED and (polynomials := potential.only(Polynomial)):
        *_, top = polynomials
        terms.remove(top)
        if top.degree > 1:
            terms.append(replace(top, degree=top.degree - 1))
        why = "The data are too few for them, or cannot tell them apart."
        sentence = f"The polynomial's powers of {top.degree} and above. {why}"
        return Potential(tuple(terms)), "polynomial", sentence
    raise refusal
