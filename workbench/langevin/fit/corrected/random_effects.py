"""The corrected model's coefficients: which differ between groups, and which between people."""

from dataclasses import dataclass

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.fit.corrected.likelihood import MASS, MEMORY, NOISE, TRACKER
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.mixed.structure import Coefficients, Structure
from workbench.langevin.terms import Drag, FeatureTerm, Place, Potential, VelocityTerm

BROAD_WAVES = 14  # a spline's smoothest functions, which may differ between people and groups
MOST_CONTRASTS = 24  # with more, groups share their general surface and their tracker


@dataclass(frozen=True)
class Columns:
    """The part that each of a cell's values plays."""

    names: list[str]
    strengths: int
    compared: list[int]  # strengths that are tested one by one
    plain: list[int]  # the general surface, but for splines
    penalised: list[int]
    broad: list[int]  # those of the penalised that may differ

    @staticmethod
    def of(potential: Potential, visited: Floats) -> "Columns":
        dims, compared, plain, penalised, broad = visited.shape[1], [], [], [], []
        for term, own in potential.slices(dims):
            columns = list(range(own.start, own.stop))
            if isinstance(term, FeatureTerm | VelocityTerm):
                compared += columns
            elif term.penalised:
                penalised += columns
                sizes = (term.forces(Place(visited[::5])) ** 2).sum(axis=(0, 1))
                broad += sorted(columns[k] for k in np.argsort(-sizes)[:BROAD_WAVES])
            else:
                plain += columns
        factors = [f"noise factor of {term}" for term in potential if isinstance(term, Drag)]
        names = [*potential.names(dims), *factors, "mass", "noise", "tracker noise", "force memory"]
        return Columns(names, len(potential.names(dims)), compared, plain, penalised, broad)

    @property
    def factors(self) -> list[int]:
        """Those on the noise inside each drag."""
        return list(range(self.strengths, self.dynamic(MASS)))

    def dynamic(self, which: int) -> int:
        """The column of `MASS`, `NOISE`, `TRACKER` or `MEMORY`."""
        return len(self.names) + which

    def basis(self, pooled: Floats) -> Floats:
        """New columns, in which the plain surface's are orthonormal and so share one variance."""
        basis, own = np.eye(len(pooled)), np.ix_(self.plain, self.plain)
        basis[own] = np.linalg.inv(np.linalg.cholesky(pooled[own])).T
        return basis


def structure_of(design: Design, columns: Columns, inertial: bool) -> Structure:
    """Strengths, the general surface, the mass and the noise differ by covariate and at random.

    Units have a random coefficient of each, and a random slope for each trend or contrast that
    varies within them. Their cells have one too, where that is not the same thing.
    """
    variances: dict[object, int] = {}

    def variance(*key: object) -> int:
        return variances.setdefault(key, len(variances))

    contrasts = range(1, len(design.effects))
    few = len(contrasts) <= MOST_CONTRASTS
    alone = columns.compared + [columns.dynamic(k) for k in ([MASS] * inertial + [NOISE])]
    surface = dict.fromkeys(columns.plain, "plain") | dict.fromkeys(columns.broad, "broad")
    fixed = [(0, column, variance("penalty")) for column in columns.penalised]
    fixed += [(0, column, -1) for column in alone + columns.factors + columns.plain]
    fixed += [
        (k, column, -1)
        for k in contrasts
        for column in alone + columns.factors + list(surface) * few
    ]
    for which in [TRACKER] + [MEMORY] * inertial:
        fixed += [(k, columns.dynamic(which), -1) for k in (design.indicators if few else [0])]

    slopes: list[int] = []
    for k in contrasts if design.n_units > 1 else []:
        single = design.effects.count(design.effects[k]) == 1
        if single and design.told_apart_within_units([*slopes, k]):
            slopes.append(k)
    in_units = [0, *slopes] if design.n_units > 1 and design.is_testable else []
    in_cells = [0] if len(design.cell_unit) > design.n_units * (1 + len(slopes)) else []
    varying = {column: column for column in alone} | surface
    of_units = [(k, c, variance("unit", k, key)) for k in in_units for c, key in varying.items()]
    of_cells = [(k, c, variance("cell", key)) for k in in_cells for c, key in varying.items()]
    coefficients = map(Coefficients.of, (fixed, of_units, of_cells))
    return Structure(design.covariates, design.cell_group, design.cell_unit, *coefficients)
