"""A fit as `wb.save` stores it, and the fits that earlier formats stored.

`pack` puts named values of many types into one dataset, and `unpack` gives them back as a dict.
Those of a fit's fields that are objects are first taken apart, and are rebuilt on reading:

    _treatment     which samples were fitted; stored as a list, in the order of `TREATMENT`
    _surfaces      each level's `Estimates` of the strengths, for the intervals of the surface
    _favoured      the sentences of `preference` on the fitted data
    _likelihood    what the corrected method needs to score other data; the paper's has none

A `Likelihood` has three parts. The `pilot` is a simple model without a potential. The `frame` is
the rotation to the axes that its Kalman filter works along, and the `stiffness` is the surface's
mean curvature along those, for each strength at 1. A surface's ``spread`` says how uncertain its
covariance is, which gives the degrees of freedom.

Format 1 is known by its key "regression.beta". Format 2 has the present keys, but no "frame".
"""

from typing import Any

import numpy as np
import xarray as xr

from workbench._support.arrays import Floats
from workbench._support.packing import pack, unpack
from workbench.langevin.fit.corrected.likelihood import Likelihood
from workbench.langevin.fit.corrected.pilot import PilotModel
from workbench.langevin.fit.favoured import Favoured
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.paper import migration
from workbench.langevin.fit.recording.samples import Treatment
from workbench.langevin.fit.verdict import Check
from workbench.langevin.model import LangevinModel

# The keys of the fields that are stored as they are. Older formats lack the last ones.
PLAIN = (
    *("method", "reml", "momentum", "formula", "mass", "mass_interval", "coefficients"),
    *("feature_strengths", "comparisons", "effects", "dynamics", "noise"),
    *("tracker_noise", "variation", "sizes", "shams", "log_likelihood", "n_parameters", "steps"),
    *("step", "converged", "set_aside", "left_out"),
    "influence",
)
PRIVATE = ("averages", "step_length", "trials", "cautions")  # their fields begin with "_"
TREATMENT = ("even", "clean", "least_step", "wrong_clocks")
SURFACE = ("values", "covariance", "spread", "residual_df")
PILOT = ("mass", "memory", "spring", "tracker", "noise", "axes", "step")


def packed(fit: Any) -> xr.Dataset:
    """A `LangevinFit` as one dataset."""
    parts = {key: getattr(fit, key) for key in PLAIN}
    parts |= {key: getattr(fit, f"_{key}") for key in PRIVATE}
    parts["model"] = fit.model.to_dataset()
    treatment = fit._treatment
    parts["treatment"] = [getattr(treatment, key) for key in TREATMENT]
    parts["preference"] = fit.preference_findings
    parts["checks"] = [[check.name, check.grade, check.reason] for check in fit.checks]
    for key in SURFACE:
        parts[f"surface {key}"] = np.array([getattr(level, key) for level in fit._surfaces])
    if fit._likelihood is not None:
        parts |= {"frame": fit._likelihood.frame, "stiffness": fit._likelihood.stiffness}
        parts |= {f"pilot {key}": getattr(fit._likelihood.pilot, key) for key in PILOT}
    return pack("LangevinFit", **parts)


def fields_of(stored: xr.Dataset, terms: Any) -> dict[str, Any]:
    """The fields of the `LangevinFit` in a dataset of any format."""
    parts = unpack(stored)
    if "regression.beta" in parts:
        return _with_likelihood(migration.from_format_1(parts, terms), None)
    surfaces = zip(*(parts[f"surface {key}"] for key in SURFACE), strict=True)
    fields = {key: parts[key] for key in PLAIN if key in parts}
    fields |= {f"_{key}": parts[key] for key in PRIVATE}
    fields |= {
        "mass_interval": tuple(parts["mass_interval"]),
        "left_out": tuple(parts["left_out"]),
        "model": LangevinModel.from_dataset(parts["model"], terms=terms),
        "_treatment": Treatment(*parts["treatment"]),
        "checks": tuple(Check(*check) for check in parts["checks"]),
        "_favoured": Favoured(stored=tuple(parts.get("preference", ()))),
        "_surfaces": [Estimates.from_spread(*level) for level in surfaces],
    }
    if "frame" not in parts:
        return _with_likelihood(fields, parts.get("curvature"))
    pilot = PilotModel(**{key: parts[f"pilot {key}"] for key in PILOT})
    return fields | {"_likelihood": Likelihood(pilot, parts["frame"], parts["stiffness"])}


def _with_likelihood(fields: dict[str, Any], curvature: Floats | None) -> dict[str, Any]:
    """The fields of a fit in format 1 or 2, with the `Likelihood` that those did not store.

    They had no pilot model, so the mean of the levels' fitted parameters stands in for it. They
    also kept the tracker noise beside the model, into which it is moved. `curvature` is (strength,
    axis, axis): the surface's mean second derivatives for each strength at 1, if they were stored.
    """
    if fields["method"] == "paper":
        return fields
    model = fields["model"].replace(tracker_noise=fields["tracker_noise"])
    movers = model.parameters  # each array has a first axis for the level
    covariance = movers.noise.mean(axis=0)
    # A pilot splits the covariance into a size, `noise`, and a shape of determinant 1, `axes`. Its
    # `tracker` is the tracker's variance as a ratio to the random force's.
    noise = np.linalg.det(covariance) ** (1 / model.dims)
    pilot = PilotModel(
        mass=movers.mass.mean(),
        memory=movers.force_memory.mean(),
        spring=0.0,
        tracker=np.mean(movers.tracker_noise**2 / covariance.diagonal()),
        noise=noise,
        axes=covariance / noise,
        step=fields["step"],
    )
    if curvature is None:
        curvature = np.zeros((len(model.strengths), model.dims, model.dims))
    curvature = np.nan_to_num(curvature + curvature.mT) / 2
    # `of` takes the data's own axes as the frame, and `aligned` turns it to the surface's.
    likelihood = Likelihood.of(pilot, curvature).aligned(curvature, movers)
    return fields | {"model": model, "_likelihood": likelihood}
