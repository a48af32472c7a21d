"""The corrected model's coefficients: what each is, and which differ between groups and people.

The optimiser sees a mover's `Parameters` as a row of *values*, in which the likelihood is nearly
quadratic: the strengths; the logarithms of the noise factors, of the mass and of the noise; the
tracker's variance; and the square of the force's memory over the mass. Each value has its *column*.

In the mixed model, a value is a sum of *coefficients*, each times a covariate of the design. Fixed
coefficients give the mean and the differences between groups. Random ones belong to a *unit* (a
participant) or to a *cell* (a unit's trials in one group).

A *group* is the trials that have the same covariates. `design.covariates` is (group, covariate):

    | the constant 1 | contrasts and trends | an indicator of each level of `by` |

`design.effects` names the formula's term for each covariate before the indicators, so a factor of
three values is named twice. `design.indicators` is the range of the remaining covariates.

The *general surface* is the terms that belong to no feature and do not depend on the velocity, such
as a polynomial or a spline. A spline is *penalised*: its coefficients have a normal prior.
"""

from dataclasses import dataclass

import numpy as np

from workbench._support.arrays import Floats
from workbench.langevin.fit.design import Design
from workbench.langevin.fit.mixed.structure import Coefficients, Structure
from workbench.langevin.model import drag_names
from workbench.langevin.parameters import Parameters
from workbench.langevin.terms import FeatureTerm, Place, Potential, VelocityTerm

BROAD_WAVES = 14  # a spline's smoothest functions: as many as a planar polynomial of degree 4 has
MOST_CONTRASTS = 24  # beyond this, a surface and a tracker for each group would be too slow to fit
DYNAMICS = ["mass", "noise", "tracker noise", "force memory"]


@dataclass(frozen=True)
class Columns:
    """Which of the values is what. All but the first two fields are indices of columns."""

    names: list[str]
    strengths: int  # how many; they come first
    compared: list[int]  # strengths that are tested one by one
    plain: list[int]  # the general surface, but for splines
    penalised: list[int]  # splines
    broad: list[int]  # those of the penalised that may differ between people and groups
    factors: list[int]  # each drag's factor on the noise inside it
    mass: int
    noise: int
    tracker: int
    memory: int

    @staticmethod
    def of(potential: Potential, visited: Floats) -> "Columns":
        """The columns of a potential. `visited` are (n, axis) positions, spread over the data."""
        dims = visited.shape[1]
        compared, plain, penalised, broad = [], [], [], []
        for term, span in potential.slices(dims):
            columns = list(range(span.start, span.stop))
            if isinstance(term, FeatureTerm | VelocityTerm):
                compared += columns
            elif term.penalised:
                penalised += columns
                # A spline's functions are scaled to the same roughness, so the smoothest exert the
                # largest forces. Those are (point, axis, function), here at every fifth position.
                sizes = (term.forces(Place(visited[::5])) ** 2).sum(axis=(0, 1))
                broad += sorted(columns[k] for k in np.argsort(-sizes)[:BROAD_WAVES])
            else:
                plain += columns
        strengths = potential.names(dims)
        names = [*strengths, *(f"{name} noise" for name in drag_names(potential)), *DYNAMICS]
        *factors, mass, noise, tracker, memory = range(len(strengths), len(names))
        roles = compared, plain, penalised, broad, factors
        return Columns(names, len(strengths), *roles, mass, noise, tracker, memory)

    def parameters(
        self, values: Floats, inertial: bool, axes: Floats, tracker_shares: Floats | float
    ) -> Parameters:
        """The parameters that (mover, column) values stand for. Only `inertial` ones have a mass.

        All movers share `axes`, the noise's covariance up to its size. The tracker's variance on
        each axis is in proportion to that, times its share.
        """
        mass = np.exp(values[:, self.mass]) * inertial
        tracker = np.outer(values[:, self.tracker].clip(0), axes.diagonal() * tracker_shares)
        return Parameters(
            strengths=values[:, : self.strengths],
            noise_factors=np.exp(values[:, self.factors]),
            mass=mass,
            noise=np.multiply.outer(np.exp(values[:, self.noise]), axes),
            force_memory=mass * np.sqrt(values[:, self.memory].clip(0, 1)),
            tracker_noise=np.sqrt(tracker),
            resting=np.zeros(len(values)),
        )

    def basis(self, pooled: Floats) -> Floats:
        """A change of columns that makes the plain surface's orthonormal, to share one variance.

        `pooled` has the sums of products of all the columns, over the whole study. If the surface's
        block of it is L L', then the inverse of L' turns that block into the identity.
        """
        basis = np.eye(len(pooled))
        block = np.ix_(self.plain, self.plain)
        basis[block] = np.linalg.inv(np.linalg.cholesky(pooled[block])).T
        return basis

    def tested(self, inertial: bool) -> list[int]:
        """The columns that have a variance of their own, and are compared between groups."""
        return [*self.compared, self.mass, self.noise] if inertial else [*self.compared, self.noise]


def with_tracker_groups(design: Design, covariates: Floats) -> Floats:
    """(..., covariate) rows, followed by an indicator of each group with its own tracker noise.

    Those are the levels of `by`, or the combinations of a formula that crosses all its factors.
    They have indicators, and not contrasts, so that each one's variance can be kept positive.
    """
    effects = len(design.effects)
    if effects - 1 > MOST_CONTRASTS:  # one tracker for all, whose indicator is the constant
        indicators = covariates[..., :1]
    elif effects == len(design.covariates):
        # There is a coefficient for every group, so the (group, covariate) matrix is square. Its
        # inverse turns a group's covariates into that group's indicator.
        indicators = covariates[..., :effects] @ np.linalg.inv(design.covariates[:, :effects])
    else:
        indicators = covariates[..., design.indicators]
    return np.concatenate([covariates, indicators.round(12)], axis=-1)


def structure_of(design: Design, columns: Columns, inertial: bool) -> Structure:
    """The mixed model's coefficients, each as (covariate, column, which variance or -1).

    The strengths, the general surface, the mass and the noise differ by covariate and at random.
    Units have a random coefficient of each, and a random slope for each trend or contrast that
    varies within them. Their cells have one too, where that is not the same thing.
    """
    variances: dict[object, int] = {}

    def variance(*key: object) -> int:
        """The number of the variance that has this key. A new key gets the next number."""
        return variances.setdefault(key, len(variances))

    contrasts = range(1, len(design.effects))
    few_groups = len(contrasts) <= MOST_CONTRASTS
    single = columns.tested(inertial) + columns.factors  # each has a variance to itself
    surface = dict.fromkeys(columns.plain, "plain") | dict.fromkeys(columns.broad, "broad")
    by_group = single + list(surface) if few_groups else single

    # Covariate 0 is the constant. A spline's penalty is a variance that its coefficients share.
    fixed = [(0, column, variance("penalty")) for column in columns.penalised]
    fixed += [(0, column, -1) for column in single + columns.plain]
    fixed += [(contrast, column, -1) for contrast in contrasts for column in by_group]
    covariates = with_tracker_groups(design, design.covariates)
    tracker_groups = range(design.covariates.shape[1], covariates.shape[1])
    for column in [columns.tracker, columns.memory] if inertial else [columns.tracker]:
        fixed += [(group, column, -1) for group in tracker_groups]

    slopes: list[int] = []  # the one-column effects that vary within units
    for contrast in contrasts if design.n_units > 1 else []:
        # A contrast gets a slope if it is its effect's only one, and if some unit's own cells
        # can tell it from the constant and from the slopes so far.
        alone = design.effects.count(design.effects[contrast]) == 1
        if alone and design.told_apart_within_units([*slopes, contrast]):
            slopes.append(contrast)
    # The covariates that have random coefficients. Units get them only if there are more cells than
    # the fixed effects could fit exactly (`is_testable`). Cells get them only if there are more
    # than the units' own intercepts and slopes could. Below, k is a covariate and c a column.
    in_units = [0, *slopes] if design.n_units > 1 and design.is_testable else []
    in_cells = [0] if len(design.cell_unit) > design.n_units * (1 + len(slopes)) else []
    # For each random column, the key of its variance. The surface's columns share theirs.
    varying = {column: column for column in single} | surface
    of_units = [(k, c, variance("unit", k, key)) for k in in_units for c, key in varying.items()]
    of_cells = [(k, c, variance("cell", key)) for k in in_cells for c, key in varying.items()]
    coefficients = map(Coefficients.of, (fixed, of_units, of_cells))
    return Structure(covariates, design.cell_group, design.cell_unit, *coefficients)
