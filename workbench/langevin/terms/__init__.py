"""The terms that a potential is a sum of."""

from workbench.langevin.terms.base import Field, Potential, Scene, Term
from workbench.langevin.terms.default import AFAR, default_potential
from workbench.langevin.terms.features import (
    Barrier,
    Drag,
    FeatureTerm,
    Gaussian,
    Gravity,
    Radial,
    Well,
    Zohdi,
)
from workbench.langevin.terms.geometry import nearest_features, squared_lengths
from workbench.langevin.terms.heading import Propulsion, VelocityTerm, WallFriction
from workbench.langevin.terms.serialise import entries, restore_terms, store_terms
from workbench.langevin.terms.surfaces import (
    MAX_DEGREE,
    Drift,
    Intercept,
    Polynomial,
    Spline,
    Spring,
)
from workbench.trajectories.features import Layouts, ordered_kinds
from workbench.trajectories.place import Place

__all__ = [
    "AFAR",
    "MAX_DEGREE",
    "Barrier",
    "Drag",
    "Drift",
    "FeatureTerm",
    "Field",
    "Gaussian",
    "Gravity",
    "Intercept",
    "Layouts",
    "Place",
    "Polynomial",
    "Potential",
    "Propulsion",
    "Radial",
    "Scene",
    "Spline",
    "Spring",
    "Term",
    "VelocityTerm",
    "WallFriction",
    "Well",
    "Zohdi",
    "default_potential",
    "entries",
    "nearest_features",
    "ordered_kinds",
    "restore_terms",
    "squared_lengths",
    "store_terms",
]
