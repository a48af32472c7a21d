"""The potential that reports and `PotentialFitter` start from."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
import xarray as xr

from workbench._support.arguments import positive, whole
from workbench.langevin.terms.base import Potential, Term
from workbench.langevin.terms.features import Barrier, Drag, FeatureTerm, Size, Well
from workbench.langevin.terms.serialise import from_entries
from workbench.langevin.terms.surfaces import MAX_DEGREE, Polynomial
from workbench.trajectories.features import feature_table
from workbench.trajectories.measuring import default_radius


def default_potential(
    ds: xr.Dataset,
    radius: Size | None = None,
    degree: int | None = 4,
    *,
    terms: Sequence[dict[str, Any]] | None = None,
    drag: bool = True,
) -> Potential:
    """A `Well` and a `Drag` for each kind of feature, and a `Polynomial` for the general surface.

    Args:
        ds: The study, whose features give the kinds.
        radius: How far a feature is felt, or ``"estimate"``. None is 6% of the data's extent.
        degree: That of the polynomial; 0 is none.
        terms: Built-in terms in place of the wells: ``[{"term": "Gaussian", "kind": "target"}]``.
            One without a size gets `radius`. A `Polynomial` or `Spline` replaces the polynomial.
        drag: Whether each kind with a term other than a `Barrier` also gets a `Drag`.

    Returns:
        A potential, to which more terms can be added with ``+``.

    Example:
        >>> study = wb.read("data/search_samples.csv.gz", trials="data/search_trials.csv",
        ...                 features="data/search_features.csv")
        >>> fit = wb.fit_langevin(study, wb.default_potential(study, radius=0.5))
    """
    if radius is None:
        radius = default_radius(ds)
    elif radius != "estimate":
        positive("radius", radius, 'a distance in the data\'s units, or "estimate"')
    kinds = ordered_kinds(feature_table(ds))
    made: list[Term] = [Well(kind, radius) for kind in kinds]
    if terms is not None:
        made = list(from_entries(terms, radius))
    own = [term for term in made if isinstance(term, FeatureTerm)]
    for term in own:
        if kinds and term.kind not in kinds:
            raise ValueError(f'terms: no feature is a "{term.kind}". They are: {", ".join(kinds)}.')
    if drag:
        braked = {term.kind for term in own if isinstance(term, Drag)}
        felt = dict.fromkeys(term.kind for term in own if not isinstance(term, Barrier))
        made += [Drag(kind, radius) for kind in felt if kind not in braked]
    degree = whole("degree", 0 if degree is None else degree, 0, MAX_DEGREE)
    if degree and not any(isinstance(term, Polynomial) or term.penalised for term in made):
        made.append(Polynomial(degree))
    return Potential(tuple(made))


def ordered_kinds(features: pd.DataFrame) -> list[str]:
    """The kinds of feature, "target" first."""
    return sorted(set(features.kind), key=lambda kind: (kind.casefold() != "target", kind))
