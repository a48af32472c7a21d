"""New paths from a fitted or a given Langevin equation.

`simulate` checks its arguments and makes a *plan*: a table with a row for each path, which has its
``stimulus``, its ``level`` of the model's label `by`, its ``duration`` and its starting point.
`simulate_paths` carries out a plan, and also serves `simulate_twins`. It chooses the movers, the
walls, the goal and the scheme, and hands them to an `Integrator`.

- The *movers* are a `Batch`, with one mover's parameters for each path. `Batch.typical` gives each
  its level's parameters, and `people` draws individual ones about those.
- A `Goal` ends a path `stay` samples after it first comes within a radius of a `kind` of feature.
- A *scheme* advances the movers by one *substep*. There are `substeps` of those to a sample.
- The integrator returns `Paths`: the (path, sample, axis) `position`, the (path, sample) `hidden`
  states, and the sample of each path's `arrival`, which is the number of samples if it has none.

A fitted model remembers its study. `model.starts` has each fitted trial's stimulus, level, start
and duration, and `model.extent` the corners of the data. Both are None by default in a model from
the user's own numbers. `model.choices` lists the stimuli and the levels that agree with some
labels, and `model.sizes` the radii and widths of the terms.
"""

import warnings
from contextlib import suppress
from functools import partial
from itertools import cycle, islice, product
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels, Refusal, instance, one_of, positive, whole
from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, one_blas_thread
from workbench.langevin.fit import LangevinFit, judge
from workbench.langevin.model import LangevinModel, given_labels
from workbench.langevin.simulate import schemes
from workbench.langevin.simulate.batch import Batch
from workbench.langevin.simulate.integrate import Goal, Integrator, Paths, Scheme
from workbench.langevin.simulate.states import Switching
from workbench.langevin.simulate.substeps import enough_substeps
from workbench.langevin.simulate.walls import choose_walls
from workbench.langevin.states import StateFit
from workbench.trajectories.dataset import AXES, assemble, record
from workbench.trajectories.features import with_features

MAX_SAMPLES = 200_000_000  # about 6 GB

Until = str | tuple[str, float] | Goal | None


def simulate(
    fit: LangevinFit | LangevinModel | StateFit,
    n: int = 100,
    duration: ArrayLike | None = None,
    seed: int | None = None,
    *,
    features: pd.DataFrame | None = None,
    start: ArrayLike | None = None,
    walls: ArrayLike | str | None = "auto",
    until: str | tuple[str, float] | None = None,
    participants: int | None = None,
    scheme: str | None = None,
    substeps: int | None = None,
    executor: Executor | None = None,
    labels: Labels | None = None,
    **named: Any,
) -> xr.Dataset:
    """New paths from a Langevin fit, a fit of hidden states or a `LangevinModel`.

    Args:
        n: how many paths.
        duration: seconds, for all paths or for each; by default the median fitted trial's.
        features: a new layout, in place of the fitted one.
        start: one point, or one for each path; by default where the fitted trials started.
        walls: reflecting walls: a box's lowest and highest corner, a WKT polygon, a kind of
            feature, or None. A fit's paths by default stay within an outline among the features
            that held its data, or else within the region that the data cover.
        until: stop on reaching a kind of feature, within its term's radius or as
            ``("target", 0.5)``. The label ``arrived`` says which paths did.
        participants: draw this many new people for each level; by default all are typical.
        scheme: ``"baoab"``, or the paper's ``"eq9"``, ``"eq10"`` or ``"euler"`` (Eqs. 12-13).
        substeps: steps for each sample; by default as many as accuracy needs.
        labels: the stimulus and the level of `by`; the paths are shared among those left open.
            ``group="blind"`` is short for ``labels={"group": "blind"}``.

    Returns:
        A dataset marked as simulated. Hidden states are in its channel ``state``. If the fit is
        doubtful or fails, ``attrs["verdict"]`` says so.

    Example:
        >>> paths = wb.simulate(fit, n=200, duration=10, seed=1, until="target", group="blind")
    """
    states = fit if isinstance(fit, StateFit) else None
    # With hidden states, the first state's model supplies the layout, the rate and the starts. Its
    # noise is set to 1, since `Switching` scales the random force to each state's own.
    fitted = states.models[0].replace(noise=1.0) if states else model_of(fit)  # type: ignore[arg-type]
    model = fitted if features is None else fitted.replace(features=features)
    rng = np.random.default_rng(seed)
    labels = given_labels(labels, named)
    n = whole("n", n)
    seconds = _durations(model, duration, n)
    ds = simulate_paths(
        model,
        _plan_paths(model, n, start, labels, rng).assign(duration=seconds),
        rng,
        walls=walls,
        until=until,
        participants=participants,
        scheme=scheme,
        substeps=substeps,
        executor=executor,
        states=states,
        fitted=fitted,
    )
    ds = with_verdict(ds, fit)
    return record(ds, "simulate", n=n, seed=seed, **({"labels": labels} if labels else {}))


def with_verdict(paths: xr.Dataset, fit: object) -> xr.Dataset:
    """The paths with the verdict of a fit that does not hold. One that fails also warns."""
    if not isinstance(fit, LangevinFit) or fit.verdict == "holds":
        return paths
    sentence = judge(fit.converged, fit.checks)[1]  # `judge` gives a word and a sentence
    if fit.verdict == "fails":
        warnings.warn(f"Do not rely on these paths. {sentence}", RuntimeWarning, stacklevel=3)
    return paths.assign_attrs(verdict=sentence)


@one_blas_thread
def simulate_paths(
    model: LangevinModel,
    plan: pd.DataFrame,
    rng: np.random.Generator,
    *,
    walls: ArrayLike | str | None = "auto",
    until: Until = None,
    participants: int | None = None,
    scheme: str | None = None,
    substeps: int | None = None,
    executor: Executor | None = None,
    states: StateFit | None = None,
    fitted: LangevinModel | None = None,
    velocity: Floats | float = 0.0,
    coarseness: float = 1.0,
) -> xr.Dataset:
    """A path for each row of a `plan` of ``stimulus``, ``level``, ``duration`` and the start.

    Most options are those of `simulate`. With `states`, the movers follow that fit's equations.
    `fitted` is the model before it was given a new layout, and `velocity` is each path's at its
    start. `coarseness` lengthens the default substeps.
    """
    labels = pd.DataFrame(index=np.arange(1, len(plan) + 1).astype(str))
    movers = Batch.typical(model, plan)
    if participants is not None:
        person, movers = movers.people(participants, rng)
        labels["participant"] = [f"simulated {number}" for number in person + 1]
    for name, values in (("stimulus", plan.stimulus), (model.by, plan.level)):
        if name and (values != "").any():
            labels["original_trial" if name == "trial" else name] = values.to_numpy()

    fitted = fitted or model
    goal = _goal(model, fitted, until)
    starts = movers.place(plan.filter(AXES).to_numpy(float), 0.0)
    enclosure, points = choose_walls(walls, fitted, model, starts, goal and goal.kind)
    if states is None:
        steps, substeps = _scheme(movers, scheme or model.scheme, substeps, points, coarseness)
    elif (participants, scheme, substeps) == (None, None, None):
        steps = Switching(states)
        substeps = 1
    else:
        raise ValueError("Hidden states take no participants=, scheme= or substeps=.")

    counts = np.round(plan.duration.to_numpy() * model.rate).astype(np.int64) + 1
    # (3, axis, path): the position, the velocity, and the smooth random force, which starts at 0.
    start = np.array(np.broadcast_arrays(points, velocity, 0.0)).mT
    integrator = Integrator(steps, substeps, counts.max(), enclosure, goal)
    paths = integrator.run(movers, start, int(rng.integers(2**63)), executor)
    if goal:
        labels["arrived"] = paths.arrival < counts
        counts = np.minimum(paths.arrival + goal.stay + 1, counts)
    return _dataset(model, paths, counts, labels, with_states=states is not None)


def _scheme(
    movers: Batch, name: str, substeps: int | None, starts: Floats, coarseness: float
) -> tuple[Scheme, int]:
    """The named scheme, and its steps for each sample: as many as were given, or as it needs."""
    one_of("scheme", name, schemes.SCHEMES)
    if substeps is None:
        substeps = 1  # the paper's Eqs. 9 and 10 go from one sample to the next
        if name in ("baoab", "euler"):
            substeps = max(
                enough_substeps(batch, name, starts[rows], coarseness)
                for rows, batch in movers.split()
            )
    return partial(schemes.steps, name), whole("substeps", substeps)


def model_of(fit: LangevinFit | LangevinModel) -> LangevinModel:
    """A fit's equation, or the equation itself."""
    instance(fit, (LangevinFit, LangevinModel), "a Langevin fit or a LangevinModel")
    return fit.model if isinstance(fit, LangevinFit) else fit


def _plan_paths(
    model: LangevinModel, n: int, start: ArrayLike | None, labels: Labels, rng: np.random.Generator
) -> pd.DataFrame:
    """A row for each path, shared evenly among the stimuli and levels that the labels allow.

    A path starts where a fitted trial like it did, unless `start` says where.
    """
    pairs = list(product(*model.choices(labels)))
    if model.by == "stimulus":  # each stimulus is then its own level, where the labels allow it
        pairs = [(stimulus, level) for stimulus, level in pairs if stimulus == level] or pairs
    keys = ["stimulus", "level"]
    plan = pd.DataFrame(islice(cycle(pairs), n), columns=keys)
    axes = list(AXES[: model.dims])
    points = np.zeros((n, model.dims))
    if start is not None:
        points.fill(np.nan)
        with suppress(ValueError):  # a start of the wrong shape leaves the NaN
            points[:] = start
        if not np.isfinite(points).all():
            raise ValueError(f"start must be {model.dims} numbers, or a row for each path.")
    elif model.starts is not None:
        alike = model.starts.groupby(keys).indices
        known = model.starts[axes].to_numpy()
        for pair, rows in plan.groupby(keys).indices.items():
            # A pair that was never fitted draws from all the starts.
            points[rows] = known[rng.choice(alike.get(pair, len(known)), rows.size)]
    plan[axes] = points
    return plan


def _dataset(
    model: LangevinModel, paths: Paths, counts: Ints, labels: pd.DataFrame, with_states: bool
) -> xr.Dataset:
    """The first `counts` samples of each path, among the features of their stimuli."""
    n, samples, dims = paths.position.shape
    kept: Any = slice(None)  # which copies nothing
    if counts.min() < samples:
        kept = (np.arange(samples) < counts[:, None]).ravel()
    # The arguments are each sample's time, position and run number, and then each path's count of
    # samples and its labels. A simulated path is one unbroken run.
    ds = assemble(
        np.tile(np.arange(samples) / model.rate, n)[kept],
        paths.position.reshape(-1, dims)[kept],
        np.zeros(counts.sum(), np.int32),
        counts,
        labels,
        channels={"state": paths.hidden.ravel()[kept]} if with_states else {},
        units=model.units,
    )
    # Only the features of the simulated stimuli are kept. Those of the stimulus "" belong to all.
    shown = model.features.stimulus.astype(object).isin({"", *labels.get("stimulus", [])})
    ds = with_features(ds, model.features[shown]).assign_attrs(source="simulated")
    return ds.assign_attrs(y_down=1) if model.y_down else ds


def _durations(model: LangevinModel, duration: ArrayLike | None, n: int) -> Floats:
    """The seconds of each of n paths, from the argument of `simulate`."""
    if duration is None and model.starts is not None and "duration" in model.starts:
        duration = model.starts.duration.median()
    seconds = [positive("duration", each, "seconds") for each in np.ravel(duration).tolist()]  # type: ignore[arg-type]
    if len(seconds) not in (1, n):
        raise ValueError(f"duration must be one number, or one for each of the {n} paths.")
    if n * (samples := round(max(seconds) * model.rate) + 1) > MAX_SAMPLES:
        raise ValueError(
            f"{n:,} paths of {samples:,} samples are more than the limit of {MAX_SAMPLES:,} "
            "samples. Ask for fewer or shorter paths."
        )
    return np.broadcast_to(seconds, n)


def _goal(model: LangevinModel, fitted: LangevinModel, until: Until) -> Goal | None:
    """The goal that `until` names.

    A kind that was fitted but that the new layout lacks is a `Refusal`, which a report can pass
    over. One that the fit never had is a mistake.
    """
    if isinstance(until, Goal | None):
        return until
    kind, radius = until if isinstance(until, tuple | list) else (until, np.nan)
    if kind not in model.kinds:
        error = Refusal if kind in fitted.kinds else ValueError
        kinds = ", ".join(model.kinds) or "none"
        raise error(f'until: no feature is of the kind "{kind}". The kinds are: {kinds}.')
    if isinstance(until, str) and (model.sizes(kind) or model.extent is not None):
        radius = model.arrival_radius(kind)
    if not (isinstance(radius, Real) and 0 <= radius < np.inf):
        raise ValueError(f'Say how near counts as arriving: until=("{kind}", radius).')
    return Goal(kind, float(radius))
