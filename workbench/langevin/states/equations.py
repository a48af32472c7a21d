"""Each state's regression as a Langevin equation.

Independent errors make it the paper's Eq. 9: with phi the coefficient of the last step, friction
over mass is 2 (1 - phi) / (dt (1 + phi)). Friction is set to 1, or where there is none, the mass.
"""

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arrays import Floats, Ints
from workbench.langevin.fit import levels_of
from workbench.langevin.model import LangevinModel
from workbench.langevin.terms import Drag, Potential
from workbench.trajectories.dataset import AXES, label, text, texts, units
from workbench.trajectories.features import feature_table, trial_stimuli
from workbench.trajectories.transforms import end_points

VISITED_POINTS = 5000


def some_points(points: Floats) -> Floats:
    """An even sample of the positions."""
    return points[:: len(points) // VISITED_POINTS + 1].copy()


def trial_levels(ds: xr.Dataset, by: str | None, used: Ints) -> tuple[np.ndarray, tuple]:
    """Each trial's level of `by` as text, and the levels of the used trials, sorted."""
    values = np.full(ds.sizes["trial"], "") if by is None else label(ds, by)
    if by is not None and np.any(blank := texts(values) == ""):
        raise ValueError(
            f'Trial "{ds.trial.values[blank][0]}" has no "{by}". Give it one, or leave it out '
            "with wb.exclude."
        )
    return texts(values), levels_of(pd.DataFrame({"level": values[used]}), by)


def shared_model(
    ds: xr.Dataset, source: Ints, terms: Potential, dt: float, by: str | None
) -> LangevinModel:
    """What all states share, from the samples that were fitted."""
    used = np.unique(np.searchsorted(ds.first_sample.values, source, "right") - 1)
    (level, levels), points = trial_levels(ds, by, used), ds.position.values[source]
    starts = pd.DataFrame(end_points(ds)[0], ds.get_index("trial"), list(AXES[: points.shape[1]]))
    ends = ds.time.values[ds.first_sample.values + ds.n_samples.values - 1]
    return LangevinModel(
        terms,
        pd.DataFrame(columns=[text(level) for level in levels]),
        mass=0.0,
        noise=0.0,
        features=feature_table(ds),
        rate=1 / dt,
        by=by,
        dims=points.shape[1],
        units=units(ds),
        y_down=bool(ds.attrs.get("y_down")),
        starts=starts.assign(stimulus=trial_stimuli(ds), level=level, duration=ends).iloc[used],
        extent=np.array([points.min(axis=0), points.max(axis=0)]),
        visited=some_points(points),
    )


def equation(
    shared: LangevinModel, beta: Floats, covariance: Floats, momentum: bool
) -> LangevinModel:
    """One state's model. The levels of `by` share its strengths."""
    dt, phi = 1 / shared.rate, beta[-1] if momentum else 0.0
    mass, friction, gain = 0.0, 1.0, dt * (1 - phi)  # how far a unit force moves it in a step
    if phi >= 1:
        mass, friction, gain = 1.0, 2 * (1 - phi) / (dt * (1 + phi)), dt**2 * (1 + phi) / 2
    elif momentum and phi > -1:
        mass = dt * (1 + phi) / (2 * (1 - phi))
    strengths = beta[: len(beta) - momentum] / gain
    for term, own in shared.terms.slices(shared.dims):
        strengths[own] *= dt if isinstance(term, Drag) else 1.0
    return shared.replace(
        strengths=shared.strengths.add(strengths, axis=0),
        mass=mass,
        friction=friction,
        noise=dt / gain**2 * (covariance + covariance.T) / 2,
        scheme="eq9" if mass else "eq10",
    )
