"""New paths from a fitted or a given Langevin equation."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels, Refusal, instance, one_of, positive, whole
from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, one_blas_thread, run_all
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel, given_labels
from workbench.langevin.simulate import schemes, setup
from workbench.langevin.simulate.integrate import Goal, Integrator, Job
from workbench.langevin.simulate.states import Switching
from workbench.langevin.simulate.walls import choose_walls
from workbench.langevin.states import StateFit
from workbench.trajectories.dataset import AXES, assemble, record
from workbench.trajectories.features import with_features

MAX_SAMPLES = 200_000_000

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
        A dataset marked as simulated. Hidden states are in its channel ``state``.

    Example:
        >>> paths = wb.simulate(fit, n=200, duration=10, seed=1, until="target", group="blind")
    """
    states = fit if isinstance(fit, StateFit) else None
    fitted = fit.models[0].replace(noise=1.0) if isinstance(fit, StateFit) else model_of(fit)
    model = fitted if features is None else fitted.replace(features=features)
    rng, labels = np.random.default_rng(seed), given_labels(labels, named)
    seconds = _durations(model, duration, n := whole("n", n))
    paths = setup.plan_paths(model, n, start, labels, rng).assign(duration=seconds)
    options = walls, until, participants, scheme, substeps, executor
    ds = simulate_paths(model, paths, rng, *options, states, fitted)
    return record(ds, "simulate", n=n, seed=seed, **({"labels": labels} if labels else {}))


@one_blas_thread
def simulate_paths(
    model: LangevinModel,
    paths: pd.DataFrame,
    rng: np.random.Generator,
    walls: ArrayLike | str | None = "auto",
    until: Until = None,
    participants: int | None = None,
    scheme: str | None = None,
    substeps: int | None = None,
    executor: Executor | None = None,
    states: StateFit | None = None,
    fitted: LangevinModel | None = None,
) -> xr.Dataset:
    """A path for each row of a table of ``stimulus``, ``level``, ``duration`` and the start.

    `fitted` is the model before it was given a new layout.
    """
    lengths = np.round(paths.duration.to_numpy() * model.rate).astype(np.int64) + 1
    starts = paths[list(AXES[: model.dims])].to_numpy(float)
    person, movers = setup.people(model, paths, participants, rng)
    fitted = fitted or model
    goal, batches = _goal(model, fitted, until), list(setup.batches(movers))
    enclosure, starts = choose_walls(
        walls, fitted, model, movers.place(starts, 0.0), goal and goal.kind
    )
    if states is None:
        one_of("scheme", scheme := scheme or model.scheme, schemes.SCHEMES)
        if substeps is None and scheme not in ("eq9", "eq10"):
            substeps = max(schemes.enough_substeps(b, scheme, starts[rows]) for rows, b in batches)
    elif (participants, scheme, substeps) != (None, None, None):
        raise ValueError("Hidden states take no participants=, scheme= or substeps=.")
    steps = partial(schemes.steps, str(scheme)) if states is None else Switching(states)
    substeps = 1 if substeps is None else whole("substeps", substeps)
    integrate = Integrator(steps, substeps, int(lengths.max()), enclosure, goal)
    seeds = np.random.SeedSequence(int(rng.integers(2**63))).spawn(len(batches))
    jobs = [(rows, Job(b, starts[rows], s)) for (rows, b), s in zip(batches, seeds, strict=True)]
    position, last, channels = _integrate_all(integrate, jobs, starts, executor)

    table = pd.DataFrame(index=pd.Index(np.arange(1, len(paths) + 1).astype(str)))
    if participants is not None:
        table["participant"] = np.char.add("simulated ", (person + 1).astype(str)).astype(object)
    for name, values in (("stimulus", paths.stimulus), (model.by, paths.level)):
        if name and (values != "").any():
            table["original_trial" if name == "trial" else name] = values.to_numpy()
    if goal is not None:
        table["arrived"], last = last < lengths, last + goal.stay
    return _dataset(model, position, np.minimum(last + 1, lengths), table, channels)


def model_of(fit: LangevinFit | LangevinModel) -> LangevinModel:
    """A fit's equation, or the equation itself."""
    instance(fit, (LangevinFit, LangevinModel), "a Langevin fit or a LangevinModel")
    return fit.model if isinstance(fit, LangevinFit) else fit


def _integrate_all(
    integrate: Integrator, jobs: list[tuple[Ints, Job]], starts: Floats, executor: Executor | None
) -> tuple[Floats, Ints, dict[str, np.ndarray]]:
    """Every path, the sample at which it arrives, and its channels.

    Local threads write their paths in place.
    """
    position = np.empty((len(starts), integrate.samples, starts.shape[1]))
    last = np.empty(len(starts), dtype=np.int64)
    channels: dict[str, np.ndarray] = {}
    for rows, job in jobs:
        if executor is None and np.ptp(rows) < len(rows):
            job.out = position[rows[0] : rows[-1] + 1]
    results = run_all(integrate, [job for _, job in jobs], executor, "Simulating")
    for (rows, job), (paths, ends, hidden) in zip(jobs, results, strict=True):
        last[rows] = ends
        if job.out is None:
            position[rows] = paths
        if hidden:
            state = channels.setdefault("state", np.empty(position.shape[:2], np.int8))
            state[rows] = np.take(hidden, np.arange(integrate.samples), axis=0, mode="clip").T
    return position, last, channels


def _dataset(
    model: LangevinModel,
    position: Floats,
    counts: Ints,
    table: pd.DataFrame,
    channels: dict[str, np.ndarray],
) -> xr.Dataset:
    n, samples, dims = position.shape
    time, position = np.tile(np.arange(samples) / model.rate, n), position.reshape(-1, dims)
    channels = {name: values.ravel() for name, values in channels.items()}
    if counts.min() < samples:
        kept = (np.arange(samples) < counts[:, None]).ravel()
        time, position = time[kept], position[kept]
        channels = {name: values[kept] for name, values in channels.items()}
    ds = assemble(
        time,
        position,
        np.zeros(len(time), np.int32),
        counts,
        table,
        channels=channels,
        units=model.units,
    )
    shown = model.features.stimulus.astype(object).isin({"", *np.ravel(table.get("stimulus", ""))})
    ds = with_features(ds, model.features[shown]).assign_attrs(source="simulated")
    return ds.assign_attrs(y_down=1) if model.y_down else ds


def _durations(model: LangevinModel, duration: ArrayLike | None, n: int) -> Floats:
    if duration is None and model.starts is not None and "duration" in model.starts:
        duration = model.starts.duration.median()
    seconds = [positive("duration", own, "seconds") for own in np.ravel(duration).tolist()]  # type: ignore[arg-type]
    if len(seconds) not in (1, n):
        raise ValueError(f"duration must be one number, or one for each of the {n} paths.")
    if n * (samples := round(max(seconds) * model.rate) + 1) > MAX_SAMPLES:
        raise ValueError(
            f"{n:,} paths of {samples:,} samples are more than the limit of {MAX_SAMPLES:,} "
            "samples. Ask for fewer or shorter paths."
        )
    return np.broadcast_to(seconds, n)


def _goal(model: LangevinModel, fitted: LangevinModel, until: Until) -> Goal | None:
    if until is None or isinstance(until, Goal):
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
