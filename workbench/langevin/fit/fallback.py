"""Leaving out of a model what the data cannot support."""

from dataclasses import replace

from workbench._support.arguments import Refusal
from workbench.langevin.terms import FeatureTerm, Polynomial, Potential

# The causes of a `Refusal` that leaving something out can cure.
LEVELS = "levels"  # the levels of `by` cannot be compared
FEATURE = "feature"  # its one term is of a feature that is missing, or never came into play
CROWDED = "crowded"  # its terms cannot be told apart, or are too many for the data


def reduced(potential: Potential, refusal: Refusal) -> tuple[Potential, str, str]:
    """The potential without what was refused, what that was, and a sentence on it."""
    terms = list(potential)
    features = [term for term in refusal.terms if isinstance(term, FeatureTerm)]
    polynomials = [term for term in terms if isinstance(term, Polynomial)]
    if refusal.cause in (FEATURE, CROWDED) and features:
        names = [repr(term) for term in terms]  # the fit's own copy may have been adapted
        name = repr(features[-1])
        if name not in names:  # its size was to be estimated
            alike = [t for t in terms if type(t) is type(features[-1])]
            name = repr([t for t in alike if getattr(t, "kind", "") == features[-1].kind][-1])
        del terms[len(names) - 1 - names[::-1].index(name)]
        sentence = refusal.reason if refusal.cause == FEATURE else f"{name}: {refusal.reason}"
        return Potential(tuple(terms)), name, sentence
    if refusal.cause == CROWDED and polynomials:
        top = polynomials[-1]
        terms.remove(top)
        terms += [replace(top, degree=top.degree - 1)] if top.degree > 1 else []
        sentence = (
            f"The polynomial's powers of {top.degree} and above. The data cannot tell them apart."
        )
        return Potential(tuple(terms)), "polynomial", sentence
    raise refusal
