"""Which coefficients a study's model has, which are random, and whether the data can tell them."""

import numpy as np
import pandas as pd

from workbench._support.arguments import Refusal
from workbench._support.arrays import Floats, Ints
from workbench._support.wording import number
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.fallback import CROWDED, FEATURE, LEVELS
from workbench.langevin.fit.mixed import Structure
from workbench.langevin.fit.samples import Survey
from workbench.langevin.terms import FeatureTerm, Intercept, Potential
from workbench.trajectories.dataset import text, texts

COLLINEAR = 1e-12  # the least eigenvalue of the columns' correlation matrix
MAX_LEVELS = 100


def levels_of(trials: pd.DataFrame, by: str | None) -> tuple[object, ...]:
    """The levels of `by`, sorted."""
    values = list({text(value): value for value in trials.level.tolist()}.values())
    if len(values) > MAX_LEVELS:
        raise ValueError(
            f'"{by}" has {len(values)} different values, and by= compares at most {MAX_LEVELS}. '
            "Name a label that sorts the trials into groups or conditions."
        )
    return tuple(sorted(values, key=lambda value: (isinstance(value, str), value)))


def coefficient_index(design: Design) -> Ints:
    """For each level and column, which of the model's coefficients multiplies it.

    Compared columns have one for each level. Penalised ones come first, as `Structure` needs.
    """
    compared, penalised = design.columns_of((FeatureTerm, Intercept)), design.penalised
    index = np.empty((len(design.levels), len(design.names)), dtype=np.int64)
    count = 0
    for column in sorted(range(len(design.names)), key=lambda column: column not in penalised):
        index[:, column] = count + np.arange(len(index)) * (column in compared)
        count = index[-1, column] + 1
    return index


def unit_name(trials: pd.DataFrame) -> str:
    """What counts as independent evidence: participants, or trials where there is only one."""
    return "participant" if trials.participant[trials.rows > 0].nunique() > 1 else "trial"


def structure_of(design: Design, trials: pd.DataFrame, paper: bool) -> tuple[Structure, Ints]:
    """The mixed model, and the cell of each trial.

    The paper has random intercepts for trials within participants. The corrected model has random
    momentum and feature strengths for levels within participants.
    """
    level = pd.Index([text(level) for level in design.levels]).get_indexer(texts(trials.level))
    own = np.arange(len(trials))
    if paper:
        keys = pd.factorize(trials.participant)[0], level, own
        random = design.columns_of(Intercept)
    else:
        by_person = unit_name(trials) == "participant"
        keys = pd.factorize(trials.participant)[0] if by_person else own, level, 0 * own
        random = np.append(
            design.columns_of(FeatureTerm), [len(design.names) - 1] * design.momentum
        )
    used = trials.rows.to_numpy() > 0
    cells, inverse = np.unique(np.column_stack(keys)[used], axis=0, return_inverse=True)
    trial_cell = np.zeros(len(trials), dtype=np.int64)
    trial_cell[used] = inverse
    units, cell_unit = np.unique(cells[:, 0], return_inverse=True)
    active = np.repeat([[len(cells) > len(units)], [len(units) > 1]], len(random), axis=1)
    compares = len(design.levels) > 1 and len(design.columns_of(FeatureTerm))
    if compares and not paper and len(cells) <= len(design.levels):
        unit = unit_name(trials)
        raise Refusal(
            f'Each level of "{design.by}" has only one {unit}, so a difference between levels '
            f"cannot be told from one between {unit}s.",
            f"Add {unit}s, or fit without by=.",
            LEVELS,
        )

    index = coefficient_index(design)
    size = index.max(initial=-1) + 2
    expansion = np.eye(size)[np.column_stack([index, np.full(len(index), size - 1)])]
    structure = Structure(
        expansion,
        cells[:, 1],
        cell_unit,
        random.astype(int),
        active,
        len(design.penalised),
        paper,
    )
    return structure, trial_cell


def check_features(potential: Potential, by: str | None, found: Survey) -> None:
    """Refuse a term whose feature is missing, or that some level never came near."""
    kinds, levels = sorted(set(found.features.kind)), texts(found.trials.level)
    for level, rows in found.trials.rows.groupby(levels).sum().items():
        if not rows:
            raise Refusal(f'The trials with {by} = "{level}" are too short to fit.')
    for term in (term for term in potential if isinstance(term, FeatureTerm)):
        if term.kind not in kinds:
            known = f"The kinds are: {', '.join(kinds)}." if kinds else "Pass features= to wb.read."
            reason = f'{term}: the data have no feature of the kind "{term.kind}".'
            raise Refusal(reason, known, FEATURE, (term,))
        nearest = found.trials[f"nearest {term.kind}"].groupby(levels).min()
        for level, distance in nearest.items():
            who = f'in the trials with {by} = "{level}" ' if len(nearest) > 1 else ""
            if np.isinf(distance):
                reason = f'{term}: {who}no stimulus has a "{term.kind}".'
                raise Refusal(reason, "Drop the term.", FEATURE, (term,))
            if distance > term.reach:
                reason = (
                    f'{term}: {who}nobody came near a "{term.kind}"; the closest approach was '
                    f"{number(distance)}."
                )
                advice = "Check the features' coordinates, or widen the term."
                raise Refusal(reason, advice, FEATURE, (term,))


def check_columns(design: Design, pooled: Floats, rows: int) -> None:
    """Refuse columns that are empty, or that others add up to. `pooled` is W'W."""
    index, first = coefficient_index(design), len(design.penalised)
    names, terms = np.empty((2, len(pooled)), dtype=object)
    for level, own in zip(design.levels, index, strict=True):
        names[own] = [
            f"{name} [{level}]" if varies else name
            for name, varies in zip(design.names, index[0] != index[-1], strict=True)
        ]
    for term, columns in design.slices:
        terms[index[:, columns]] = term
    names, terms, pooled = names[first:], terms[first:], pooled[first:, first:]
    if rows < len(names) + 2:
        reason = f"The data give only {rows} steps for {len(names) - 1} coefficients."
        raise Refusal(reason, "Use fewer terms.", CROWDED)
    if not np.isfinite(pooled).all():
        raise Refusal(f'"{names[np.argmin(np.isfinite(pooled.diagonal()))]}" is not finite.')
    if np.any(empty := pooled.diagonal() <= 0):
        raise Refusal(
            f'"{names[np.argmax(empty)]}" exerts no force on any step: nobody moved where it acts.',
            "Widen the term (a Barrier takes margin=) or drop it.",
            FEATURE,
            (terms[np.argmax(empty)],),
        )
    scale = np.sqrt(pooled.diagonal())
    eigenvalues, vectors = np.linalg.eigh(pooled / np.outer(scale, scale))
    if eigenvalues[0] > COLLINEAR:
        return
    if np.all(np.linalg.eigvalsh((pooled / np.outer(scale, scale))[:-1, :-1]) > COLLINEAR):
        raise Refusal("The terms predict every step exactly: the movement has no random part.")
    involved = np.flatnonzero(abs(vectors[:-1, 0]) > 0.02)
    advice = (
        "Drop one of them, lower the degree, or give a well a radius "
        "(far outliers do this too, and wb.mask_jumps removes them)."
    )
    if len(design.columns_of(Intercept)):
        advice += " The paper's raw powers also need the origin near the data."
    reason = (
        "These terms are collinear, so their strengths cannot be told apart: "
        f"{', '.join(names[involved])}."
    )
    raise Refusal(reason, advice, CROWDED, tuple(terms[involved]))
