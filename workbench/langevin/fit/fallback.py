"""As much of a model as the data can support, for reports and widgets that must start somewhere."""

from typing import Any

import xarray as xr

from workbench.langevin.fit.fitting import fit_langevin
from workbench.langevin.fit.result import LangevinFit
from workbench.langevin.terms import FeatureTerm, Polynomial, Potential

_POWERS = "The polynomial's powers of"


def fit_what_works(
    ds: xr.Dataset, potential: Potential, by: str | None, **options: Any
) -> tuple[LangevinFit, list[str]]:
    """A fit without whatever `fit_langevin` refuses, and a sentence on each thing left out.

    A refusal names its cause: `by`, a feature term, or a surface with too many coefficients.
    Any other refusal is raised.
    """
    notes: list[str] = []
    while True:
        try:
            return fit_langevin(ds, potential, by, **options), notes
        except ValueError as error:
            reason, terms = str(error), list(potential)
            cause = reason.rsplit(". ", 1)[0].rstrip(".")  # the rest is advice
            features = [term for term in terms if isinstance(term, FeatureTerm)]
            named = [term for term in features if _names(reason, term, ds.sizes["space"])]
            curved = [term for term in terms if isinstance(term, Polynomial)]
            crowded = "collinear" in reason or "coefficients" in reason
            if by is not None and reason.startswith(f'Each level of "{by}"'):
                notes.append(f"The comparison by {by}. {cause}.")
                by = None
            elif named:
                terms.remove(named[-1])
                notes.append(f"{named[-1]}: {cause.removeprefix(f'{named[-1]}: ')}.")
            elif crowded and curved:
                top = curved[-1]
                terms.remove(top)
                terms += [Polynomial(top.degree - 1, top.cross)] if top.degree > 1 else []
                notes = [note for note in notes if not note.startswith(_POWERS)]
                notes.append(f"{_POWERS} {top.degree} and above. {_why(reason)}")
            else:
                raise
            potential = Potential(tuple(terms))


def _why(reason: str) -> str:
    if "origin" in reason:
        return "The data are too few for them, or too far from the origin."
    return "The data cannot tell them apart."


def _names(reason: str, term: FeatureTerm, dims: int) -> bool:
    if reason.startswith(f"{term}: "):
        return True
    about_columns = "exerts no force" in reason or "collinear" in reason
    return about_columns and any(name in reason for name in term.names(dims))
