"""Standard errors that are no smaller than the units' own spread says.

The model takes a person's coefficients to vary independently. Real ones vary together, as the
mass does with the noise, and the model alone then understates how far people differ.
"""

import numpy as np

from workbench.langevin.fit.corrected.estimation import Estimation
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.mixed.model import Solution


def with_units_spread(
    estimation: Estimation, solution: Solution, estimates: Estimates
) -> Estimates:
    """The estimates with the sandwich's errors, for each term and effect where they are larger."""
    design, fixed = estimation.study.design, solution.structure.fixed
    if (df := design.df_between_units) < 1 or not len(solution.structure.of_units):
        return estimates
    found = (solution.influences() ** 2).sum(axis=0) * design.n_units / df
    expected, factors = estimates.covariance.diagonal(), np.ones(len(fixed))
    surface = estimation.columns.plain + estimation.columns.broad
    for columns in [*([column] for column in estimation.tested), surface]:
        for covariates in design.effect_covariates.values():
            own = np.isin(fixed.column, columns) & np.isin(fixed.covariate, covariates)
            if (own := own & (expected > 0)).any():
                factors[own] = np.sqrt(max(np.mean(found[own] / expected[own]), 1.0))
    return estimates.widened(factors)
