"""New paths from a fitted or a given Langevin equation."""

from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import positive
from workbench._support.arrays import Floats, Ints
from workbench._support.parallel import Executor, one_blas_thread, run_all
from workbench.langevin.fit import LangevinFit
from workbench.langevin.model import LangevinModel
from workbench.langevin.simulate import schemes
from workbench.langevin.simulate import setup as casting
from workbench.langevin.simulate.batch import Crowd, Walls
from workbench.langevin.simulate.integrate import March
from workbench.langevin.simulate.states import march_states
from workbench.langevin.states import StateFit
from workbench.langevin.terms import FeatureTerm
from workbench.trajectories.dataset import AXES, assemble, record
from workbench.trajectories.features import with_features

MAX_SAMPLES = 200_000_000
MARGIN = 0.1  # walls that a fit brings stand this share of the extent beyond its data


@one_blas_thread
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
    **labels: Any,
) -> xr.Dataset:
    """A dataset of `n` paths of `duration` seconds: one number, or one for each path.

    The default duration is the median fitted trial's.
    Labels choose the stimulus and the level of `by`; the paths are shared among those left open.
    Paths start at rest where the fitted trials started, or at `start`. Hidden states are marched
    as they were fitted, a sample at a time, and the channel ``state`` records them.

    Args:
        features: a new layout, in place of the fitted one.
        walls: reflecting walls, as the lowest and highest corner of a box or a WKT polygon. A
            spline or a polynomial above degree 2 means nothing beyond the data, so by default
            it gets a box just outside them.
        until: stop on reaching a kind of feature, within its term's radius or as
            ``("target", 0.5)``. The label ``arrived`` says which paths did.
        participants: draw this many new people for each level; by default all are typical.
        scheme: ``"baoab"``, or the paper's ``"eq9"``, ``"eq10"`` or ``"euler"`` (Eqs. 12-13).
        substeps: steps for each sample; by default as many as accuracy needs.
    """
    if isinstance(fit, StateFit):
        if (participants, scheme, substeps) != (None, None, None):
            raise ValueError("Hidden states take no participants=, scheme= or substeps=.")
        model, substeps = fit.models[0], 1
    else:
        model = model_of(fit)
    model = model if features is None else model.replace(features=features)
    n, lengths = _count("n", n), np.round(_duration(fit, duration) * model.rate) + 1
    if len(lengths) not in (1, n):
        raise ValueError(f"duration must be one number, or one for each of the {n} paths.")
    samples = int(lengths.max())
    if n * samples > MAX_SAMPLES:
        raise ValueError(
            f"{n:,} paths of {samples:,} samples are more than the limit of {MAX_SAMPLES:,} "
            "samples. Ask for fewer or shorter paths."
        )
    rng = np.random.default_rng(seed)
    paths = casting.cast(model, n, start, labels, rng)
    people = None if participants is None else _count("participants", participants)
    person, strengths, frictions = casting.people(model, paths, people, rng)
    groups = list(casting.crowds(model, paths.stimulus.to_numpy(), strengths, frictions))
    starts = paths[list(AXES[: model.dims])].to_numpy()

    stepper = _scheme(model, scheme)
    if substeps is None and (scheme or model.scheme) in ("eq9", "eq10"):
        substeps = 1
    elif substeps is None:
        substeps = max(_substeps(crowd, stepper, starts[rows]) for rows, crowd in groups)
    enclosure, goal = _walls(model, walls, starts), _goal(model, until)
    march = March(stepper, _count("substeps", substeps), samples, enclosure, goal)

    channels = {}
    if isinstance(fit, StateFit):
        levels = model.strengths.columns.get_indexer(paths.level)
        position, last, channels["state"] = march_states(
            fit, march, groups, starts, levels, rng, executor
        )
    else:
        position, last = _march_all(march, groups, starts, rng, executor)

    table = pd.DataFrame(index=pd.Index(np.arange(1, n + 1).astype(str)))
    if people is not None:
        table["participant"] = np.char.add("simulated ", (person + 1).astype(str)).astype(object)
    for name, values in (("stimulus", paths.stimulus), (model.by, paths.level)):
        if name and values.iloc[0] != "":
            table[name] = values.to_numpy()
    if goal is not None:
        table["arrived"] = last < lengths
    ds = _dataset(model, position, np.minimum(last + 1, lengths).astype(np.int64), table, channels)
    return record(ds, "simulate", n=n, seed=seed, **labels)


def model_of(fit: LangevinFit | LangevinModel) -> LangevinModel:
    """A fit's equation, or the equation itself."""
    if not isinstance(fit, LangevinFit | LangevinModel):
        raise TypeError(f"Expected a Langevin fit or a LangevinModel, not {type(fit).__name__}.")
    return fit.model if isinstance(fit, LangevinFit) else fit


def _march_all(
    march: March,
    groups: list[tuple[Ints, Crowd]],
    starts: Floats,
    rng: np.random.Generator,
    executor: Executor | None,
) -> tuple[Floats, Ints]:
    """Every path, and the sample at which it arrives. Local threads write the paths in place."""
    position = np.empty((len(starts), march.samples, starts.shape[1]))
    last, jobs = np.empty(len(starts), dtype=np.int64), []
    seeds = np.random.SeedSequence(int(rng.integers(2**63))).spawn(len(groups))
    for (rows, crowd), seed in zip(groups, seeds, strict=True):
        in_place = executor is None and np.ptp(rows) < len(rows)
        jobs.append(
            (crowd, starts[rows], seed, position[rows[0] : rows[-1] + 1] if in_place else None)
        )
    marched = run_all(march, jobs, executor, "Simulating")
    for (rows, _), job, (paths, ends) in zip(groups, jobs, marched, strict=True):
        last[rows] = ends
        if job[-1] is None:
            position[rows] = paths
    return position, last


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
    shown = model.features.stimulus.isin(["", *table.get("stimulus", pd.Series()).unique()])
    return with_features(ds, model.features[shown]).assign_attrs(source="simulated")


def _count(name: str, value: Any) -> int:
    if not isinstance(value, int | float | np.number) or value < 1 or float(value) % 1:
        raise ValueError(f"{name} must be a whole number, 1 or more, not {value!r}.")
    return int(value)


def _duration(fit: LangevinFit | LangevinModel | StateFit, duration: ArrayLike | None) -> Floats:
    if duration is None and isinstance(fit, LangevinFit):
        duration = fit.survey.trials.span[fit.survey.trials.rows > 0].median()
    if duration is None and isinstance(fit, StateFit):
        duration = fit.stays.groupby("trial").duration.sum().median()
    return np.array(
        [positive("duration", own, "seconds") for own in np.asarray(duration).ravel().tolist()]
    )


def _scheme(model: LangevinModel, name: str | None) -> schemes.Scheme:
    if (name or model.scheme) not in schemes.SCHEMES:
        raise ValueError(f"scheme must be one of {', '.join(schemes.SCHEMES)}, not {name!r}.")
    return schemes.SCHEMES[name or model.scheme] if model.mass > 0 else schemes.eq10


def _substeps(crowd: Crowd, scheme: schemes.Scheme, starts: Floats) -> int:
    """Enough for the starts, for the features and, in a fit, halfway out to the data's edge."""
    places = [np.broadcast_to(feature.track[0], starts.shape) for feature in crowd.features]
    probes = [starts, *(np.where(place < casting.NOWHERE, place, starts) for place in places)]
    if crowd.model.extent is not None:
        probes += [(starts + corner) / 2 for corner in crowd.model.extent]
    return schemes.enough_substeps(crowd, scheme, 1 / crowd.model.rate, probes)


def _walls(model: LangevinModel, walls: ArrayLike | str | None, starts: Floats) -> Walls | None:
    if isinstance(walls, str) and walls == "auto":
        if model.extent is None or all(term.extrapolates for term in model.terms):
            return None
        points = np.vstack([model.extent, starts])
        corners = np.array([points.min(axis=0), points.max(axis=0)])
        return Walls(corners + MARGIN * np.outer([-1, 1], corners[1] - corners[0]))
    if walls is None:
        return None
    if isinstance(walls, str | shapely.Geometry):
        bounds = shapely.from_wkt(str(walls), on_invalid="ignore")
        usable = bounds is not None and bounds.area > 0 and model.dims > 1
    else:
        bounds = np.asarray(walls, dtype=float).reshape(len(walls), -1)  # type: ignore[arg-type]
        usable = bounds.shape == (2, model.dims) and bool(np.all(bounds[0] < bounds[1]))
    if not usable:
        raise ValueError(
            "walls must be a box's lowest and highest corner, such as [(0, 0), (9, 9)], "
            "or a WKT polygon."
        )
    if np.any(outside := Walls(bounds).overshoot(starts).any(axis=1)):
        raise ValueError(
            f"A path would start outside the walls, at {starts[outside][0]}. Pass start=."
        )
    return Walls(bounds)


def _goal(model: LangevinModel, until: str | tuple[str, float] | None) -> tuple[str, float] | None:
    if until is None:
        return None
    kind = until if isinstance(until, str) else until[0]
    if kind not in set(model.features.kind):
        kinds = ", ".join(sorted(set(model.features.kind))) or "none"
        raise ValueError(f'until: no feature is of the kind "{kind}". The kinds are: {kinds}.')
    sizes = [t.size for t in model.terms if isinstance(t, FeatureTerm) and t.kind == kind]
    radius = min(sizes, default=np.inf) if isinstance(until, str) else float(until[1])
    if not 0 <= radius < np.inf:
        raise ValueError(f'Say how near counts as arriving: until=("{kind}", radius).')
    return kind, radius
