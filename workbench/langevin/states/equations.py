"""Each state's regression as a Langevin equation.

Independent errors make it the paper's Eq. 9, so masses are read, and paths marched, by that.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from workbench.langevin.fit.design import Design
from workbench.langevin.fit.fitting import survey_for
from workbench.langevin.fit.inference import Regression
from workbench.langevin.fit.physics import Physics
from workbench.langevin.fit.random_effects import levels_of
from workbench.langevin.model import LangevinModel
from workbench.langevin.states.dynamics import Dynamics
from workbench.langevin.states.memory import without_memory
from workbench.langevin.terms import Potential
from workbench.trajectories.dataset import AXES, texts
from workbench.trajectories.parts import loaders


def equations(
    ds: xr.Dataset, design: Design, dt: float, by: str | None, dynamics: Dynamics
) -> list[LangevinModel]:
    """A model for each state. The levels of `by` share its strengths."""
    found = survey_for(loaders(ds, ds.sizes["sample"] + 1), Potential(), by, None)
    trials = found.trials[found.trials.rows > 0]
    names, levels = design.potential.names(design.dims), texts(levels_of(trials, by))
    shared = LangevinModel(
        design.potential,
        mass=0.0,
        noise=0.0,
        features=found.features,
        rate=1 / dt,
        by=by,
        dims=design.dims,
        units=found.units,
        starts=trials[["stimulus", *AXES[: design.dims]]].assign(level=texts(trials.level)),
        extent=np.array([found.low, found.high]),
    )
    models, none = [], np.zeros(0)
    for full in zip(dynamics.beta, dynamics.covariance, strict=True):
        beta, covariance = without_memory(*full, len(design.names))
        regression = Regression(beta, none, none, none, covariance, none, 0, np.nan, 0, True)
        physics = Physics(design, regression, dt, paper=True)
        mass, friction = physics.mass_and_friction(beta)
        own = {
            "strengths": pd.DataFrame(dict.fromkeys(levels, physics.strengths(beta)[0]), names),
            "noise": physics.noise_factor(beta) * (covariance + covariance.T) / 2,
            "scheme": "eq9" if physics.inertial else "eq10",
        }
        models.append(replace(shared, mass=mass, friction=friction, **own))
    return models
