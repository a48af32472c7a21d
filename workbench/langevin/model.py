"""A Langevin equation with all its numbers: what is drawn, and what is simulated.

A model may have several *levels*, the values of its label `by`, each with its own numbers. It may
also have several *stimuli*, each with its own *layout* of features, such as targets. A model
without either has the one level, or stimulus, called "".
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
import xarray as xr
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from shapely.affinity import translate

from workbench._support.arguments import Labels, Refusal, positive, whole
from workbench._support.arrays import Floats
from workbench._support.display import Summarised, Summary
from workbench._support.packing import pack, unpack
from workbench._support.wording import listed, number
from workbench.langevin import _levels
from workbench.langevin._levels import checked, for_level
from workbench.langevin.parameters import Parameters
from workbench.langevin.terms import (
    Barrier,
    Drag,
    FeatureTerm,
    Place,
    Potential,
    Term,
    ordered_kinds,
    restore_terms,
    store_terms,
)
from workbench.trajectories.approach import default_radius
from workbench.trajectories.dataset import AXES, text
from workbench.trajectories.features import Layouts, layouts, tidy_features

Terms = Term | Potential | None

LONGEST_SEARCH = 1000  # samples, by default
# A point is among the data if so many visited positions lie within this share of their extent.
SUPPORT_NEIGHBOURS = 3
SUPPORT_SHARE = 0.04
# A saved model's keys, which are arguments of its constructor. Older formats lack the later ones.
STORED = (
    *("strengths", "mass", "noise", "features", "rate", "by", "dims", "units", "friction"),
    *("scheme", "variation", "starts", "extent", "force_memory", "visited", "y_down"),
    *("noise_factors", "tracker_noise", "resting", "rest_lengths"),
)


class Dynamics(NamedTuple):
    """How one level's movers respond to force and chance."""

    mass: float
    noise: Floats
    force_memory: float


@dataclass(frozen=True, repr=False, eq=False, init=False)
class LangevinModel(Summarised):
    """``mass dv = (force - friction v) dt + dB``, from a fit (``fit.model``) or from your numbers.

    With `by`, each strength and noise factor, `mass`, `noise`, `force_memory`, `tracker_noise` and
    `resting` may map levels to values.

    Args:
        terms: the potential's terms.
        strengths: a number for each name of a term's strength; those not named are 0.
        mass: in seconds; with 0 there is no momentum.
        noise: the covariance of B over one second, or one variance for every axis. A free mover's
            velocity has the variance noise / (2 mass).
        force_memory: tau, in seconds. Above 0 the random force is the smooth eta, with
            ``tau d(eta) = -eta dt + dB``; over long times it spreads the movers as dB does.
        noise_factors: for the name of a `Drag`, the factor on the noise inside it; by default 1.
        tracker_noise: the standard deviation of a recorded position's error, on all axes or each.
        resting: the share of time at rest.
        rest_lengths: seconds, from which the length of each rest is drawn.
        rate: the simulated sampling rate.
        scheme: how it is simulated by default: "baoab", which integrates the equation itself, or
            one of the paper's, "eq9", "eq10" and "euler".
        variation: standard deviations between people: of strengths, of "friction", and of the
            logarithms of "mass" and "noise".

    Example:
        >>> bowl = wb.LangevinModel(wb.Polynomial(2), {"x^2": 1, "y^2": 1}, mass=0.2, noise=4)
        >>> bowl.force([[1, 0]])
        array([[-2.,  0.]])
    """

    terms: Potential
    strengths: pd.DataFrame  # a row for each name, and a column for each level
    mass: Any  # each of these five is one value, or a dict of one for each level
    noise: Any
    force_memory: Any
    tracker_noise: Any
    resting: Any
    noise_factors: dict[str, Any]  # and so is each of these
    rest_lengths: Floats
    features: pd.DataFrame
    rate: float
    by: str | None
    dims: int
    units: str
    y_down: bool
    friction: float
    scheme: str
    variation: dict[str, float]
    starts: pd.DataFrame | None  # the fitted trials: stimulus, level, position and duration
    extent: Floats | None  # the fitted data's lowest and highest corner
    visited: Floats | None  # an even sample of the fitted positions

    def __init__(
        self,
        terms: Terms,
        strengths: Mapping[str, Any] | pd.DataFrame | None = None,
        *,
        mass: float | Mapping[Any, float],
        noise: ArrayLike | Mapping[Any, ArrayLike],
        force_memory: float | Mapping[Any, float] = 0.0,
        noise_factors: Mapping[str, Any] | None = None,
        tracker_noise: ArrayLike | Mapping[Any, ArrayLike] = 0.0,
        resting: float | Mapping[Any, float] = 0.0,
        rest_lengths: ArrayLike = (1.0,),
        features: pd.DataFrame | None = None,
        rate: float = 60.0,
        by: str | None = None,
        dims: int = 2,
        units: str = "",
        y_down: bool = False,
        friction: float = 1.0,
        scheme: str = "baoab",
        variation: Mapping[str, float] | None = None,
        starts: pd.DataFrame | None = None,
        extent: Floats | None = None,
        visited: Floats | None = None,
    ) -> None:
        given = dict(locals())  # each argument is a field, and is kept as it is or as checked below
        names = Potential.of(terms).names(whole("dims", dims, most=len(AXES)))
        _levels.check_names(variation or {}, [*names, "friction", "mass", "noise"])
        _levels.check_names(noise_factors or {}, drag_names(terms))
        factors = {
            name: checked(factor, lambda value: positive("A noise factor", value, "1 is no change"))
            for name, factor in (noise_factors or {}).items()
        }
        dynamics = {
            "mass": checked(mass, partial(_levels.size, "mass")),
            "noise": checked(noise, partial(_levels.covariance, dims=dims)),
            "force_memory": checked(force_memory, partial(_levels.size, "force_memory")),
            "tracker_noise": checked(tracker_noise, partial(_levels.deviations, dims=dims)),
            "resting": checked(resting, partial(_levels.size, "resting", below=1.0)),
        }
        given |= dynamics | {
            "terms": Potential.of(terms),
            "strengths": _levels.strength_table(strengths, dynamics | factors, names, by),
            "noise_factors": factors,
            "rest_lengths": np.ravel(rest_lengths).astype(float),
            "features": tidy_features(features, dims),
            "rate": positive("rate", rate, "samples a second"),
            "variation": dict(variation or {}),
        }
        if not np.all(given["rest_lengths"] > 0):
            raise ValueError("rest_lengths must be seconds above zero.")
        for field in fields(self):
            object.__setattr__(self, field.name, given[field.name])

    @classmethod
    def _of(
        cls, terms: Potential, parameters: Parameters, levels: list[str], **surroundings: Any
    ) -> "LangevinModel":
        """The model whose `parameters` are these, a mover for each level."""

        def by_level(values: Floats) -> dict[str, Any]:
            """A dict from each level to its row of the values."""
            return dict(zip(levels, values, strict=True))

        names = terms.names(parameters.noise.shape[-1])
        factors = map(by_level, parameters.noise_factors.T)
        return cls(
            terms,
            pd.DataFrame(parameters.strengths.T, names, levels),
            noise_factors=dict(zip(drag_names(terms), factors, strict=True)),
            mass=by_level(parameters.mass),
            noise=by_level(parameters.noise),
            force_memory=by_level(parameters.force_memory),
            tracker_noise=by_level(parameters.tracker_noise),
            resting=by_level(parameters.resting),
            **surroundings,
        )

    @cached_property
    def parameters(self) -> Parameters:
        """Every number of the equation, with a mover for each level."""

        def each_level(value: Any) -> Floats:
            """An array with a row for each level, from one value or a dict of them."""
            return np.array([for_level(value, level) for level in self.levels])

        factors = [each_level(self.noise_factors.get(name, 1.0)) for name in drag_names(self.terms)]
        return Parameters(
            strengths=self.strengths.to_numpy().T,
            noise_factors=np.reshape(factors, (len(factors), len(self.levels))).T,
            mass=each_level(self.mass),
            noise=each_level(self.noise),
            force_memory=each_level(self.force_memory),
            tracker_noise=each_level(self.tracker_noise),
            resting=each_level(self.resting),
        )

    def replace(self, **changes: Any) -> "LangevinModel":
        """A changed copy. Unnamed strengths are kept, as is a mass or noise of None."""
        changes = {k: v for k, v in changes.items() if v is not None or k not in ("mass", "noise")}
        if isinstance(changes.get("strengths"), Mapping):
            changes["strengths"] = self.strengths.to_dict("index") | changes["strengths"]
        drags = drag_names(changes.get("terms", self.terms))
        factors = {name: factor for name, factor in self.noise_factors.items() if name in drags}
        changes["noise_factors"] = factors | changes.get("noise_factors", {})
        return replace(self, **changes)

    @cached_property
    def layouts(self) -> Layouts:
        """The features of each stimulus."""
        return layouts(self.features)

    @property
    def levels(self) -> list[str]:
        """The levels of `by`."""
        return list(self.strengths.columns)

    def dynamics(self, level: Any = "") -> Dynamics:
        """The mass, noise and force memory of a level of `by`."""
        values = self.mass, self.noise, self.force_memory
        return Dynamics(*(for_level(value, text(level)) for value in values))

    @cached_property
    def stimuli(self) -> list[str]:
        """The stimuli that have features of their own or, if none has, those that were fitted."""
        drawn = set(self.layouts) - {""}
        fitted = set() if self.starts is None else set(self.starts.stimulus) - {""}
        if drawn and not drawn & fitted:  # the model was given new layouts
            return sorted(drawn)
        return sorted(drawn | fitted)

    @cached_property
    def kinds(self) -> list[str]:
        """The kinds of feature, "target" first."""
        return ordered_kinds(self.features)

    def typical_stimulus(self, kind: str | None = None) -> str:
        """The first stimulus with the most kinds of feature, and `kind` among them; "" if none."""

        def merit(name: str) -> tuple[bool, int]:
            """A key to rank stimuli by: whether one has `kind`, and then how many kinds it has."""
            kinds = {feature.kind for feature in self.layouts[name]}
            return kind in kinds, len(kinds)

        return max(self.stimuli, key=merit, default="")

    def layout(self, stimulus: str | None = None) -> pd.DataFrame:
        """One stimulus's features, by default a typical one's, as a table that holds for all."""
        name = self.typical_stimulus() if stimulus is None else text(stimulus)
        shown = self.features[self.features.stimulus.isin([name, ""])]
        return shown.assign(stimulus="").reset_index(drop=True)

    def moved(
        self, kind: str, to: ArrayLike | None = None, stimulus: str | None = None
    ) -> pd.DataFrame:
        """A `layout` with a kind's features centred on `to`.

        By default they move halfway to where the fitted trials start.
        """
        stimulus = self.typical_stimulus(kind) if stimulus is None else text(stimulus)
        layout = self.layout(stimulus)
        chosen = layout.kind == kind
        axes = list(AXES[: self.dims])
        if not chosen.any():
            raise Refusal(f'The layout has no "{kind}" to move.')
        centre = layout.loc[chosen, axes].mean().to_numpy()
        start = np.zeros(self.dims)
        if self.starts is not None:
            alike = self.starts[self.starts.stimulus == stimulus]
            start = (alike if len(alike) else self.starts)[axes].median().to_numpy()
        shift = (start - centre) / 2 if to is None else np.asarray(to, dtype=float) - centre
        layout.loc[chosen, axes] += shift
        for row, wkt in layout.geometry[chosen & (layout.geometry != "")].items():
            layout.at[row, "geometry"] = translate(shapely.from_wkt(wkt), *shift).wkt
        return layout

    def sizes(self, kind: str | None = None) -> list[float]:
        """The finite radii and widths of the terms, or of those that draw the mover to a kind."""
        terms = [term for term in self.terms if isinstance(term, FeatureTerm)]
        if kind is not None:
            terms = [term for term in terms if term.kind == kind and not isinstance(term, Barrier)]
        return [term.size for term in terms if np.isfinite(term.size)]

    def arrival_radius(self, kind: str) -> float:
        """The size of the kind's narrowest term, or else the default radius of the fitted data."""
        points = self.bounds if self.visited is None else self.visited
        return min(self.sizes(kind) or [default_radius(points)])

    @property
    def bounds(self) -> Floats:
        """The lowest and highest corner of the fitted data, or of a box around the features."""
        if self.extent is not None:
            return self.extent
        points = self.features[list(AXES[: self.dims])].to_numpy(float)
        low = points.min(axis=0, initial=0.0)
        high = points.max(axis=0, initial=0.0)
        # Room to move: half the features' span, or three sizes of a term, where it has faded.
        margin = max([0.5 * np.max(high - low), *(3 * size for size in self.sizes())]) or 1.0
        return np.array([low - margin, high + margin])

    @property
    def search_duration(self) -> float:
        """Seconds to allow a search: about as long as the longer fitted trials."""
        seconds = LONGEST_SEARCH / self.rate
        if self.starts is not None and "duration" in self.starts:
            seconds = min(self.starts.duration.quantile(0.9) or seconds, seconds)
        return float(f"{seconds:.2g}")

    def choices(self, labels: Labels) -> tuple[list[str], list[str]]:
        """The stimuli and the levels that agree with these labels."""
        known = {"stimulus": self.stimuli} | ({self.by: self.levels} if self.by else {})
        for name, value in labels.items():
            if name not in known:
                raise ValueError(f'The model does not depend on "{name}", only on {listed(known)}.')
            if text(value) not in known[name]:
                some = ", ".join(known[name][:20]) or "none"
                raise ValueError(f'The model has no {name} "{value}". It has: {some}.')
        stimuli = [text(labels["stimulus"])] if "stimulus" in labels else self.stimuli or [""]
        return stimuli, [text(labels[str(self.by)])] if self.by in labels else self.levels

    def place(self, points: ArrayLike, time: float, labels: Labels) -> tuple[Place, int]:
        """The points on the stimulus that the labels name, and the index of their level."""
        stimuli, levels = self.choices(labels)
        array = np.asarray(points, dtype=float)
        array = array.reshape(-1, 1) if self.dims == 1 and array.ndim < 2 else np.atleast_2d(array)
        if array.shape[1:] != (self.dims,):
            raise ValueError(f"points must have the shape (n, {self.dims}), not {array.shape}.")
        used = {getattr(term, "kind", None) for term in self.terms}
        if len(stimuli) > 1 and self.features.kind[self.features.stimulus != ""].isin(used).any():
            raise ValueError(f'The features differ by stimulus: pass stimulus="{stimuli[0]}", say.')
        if len(levels) > 1 and (self.strengths.nunique(axis=1) > 1).any():
            raise ValueError(f'Strengths differ by {self.by}: pass {self.by}="{levels[0]}", say.')
        return Place(array, self.layouts[stimuli[0]], time), self.levels.index(levels[0])

    def force(
        self, points: ArrayLike, /, *, time: float = 0.0, labels: Labels | None = None, **named: Any
    ) -> Floats:
        """The force at (n, d) points, for the stimulus and level that the labels name.

        ``group="blind"`` is short for ``labels={"group": "blind"}``. `time` places moving features.
        """
        place, level = self.place(points, time, given_labels(labels, named))
        strengths = self.strengths.to_numpy()[:, level]
        parts = (term.force(place, strengths[span]) for term, span in self.terms.slices(self.dims))
        return sum(parts, place.points - place.points)  # from zero, or NaN for a lost point

    def potential(
        self, points: ArrayLike, /, *, time: float = 0.0, labels: Labels | None = None, **named: Any
    ) -> Floats:
        """The surface's height at (n, d) points, up to a constant. The arguments are `force`'s."""
        place, level = self.place(points, time, given_labels(labels, named))
        return self.terms.heights(place) @ self.strengths.to_numpy()[:, level]

    def _support(self, points: ArrayLike) -> Floats:
        """`LangevinFit.support`: it falls from 1 to 0 between once and twice the near distance."""
        assert self.visited is not None
        points = np.reshape(points, (-1, self.dims))
        neighbour = min(SUPPORT_NEIGHBOURS, len(self.visited))
        distance = KDTree(self.visited).query(points, [neighbour])[0][:, 0]
        near = SUPPORT_SHARE * np.ptp(self.bounds, axis=0).max()
        return np.clip(2 - distance / near, 0, 1)

    def summary(self) -> Summary:
        """What the model prints."""
        names = ["mass (s)", "force memory (s)", *(f"noise {axis}" for axis in AXES[: self.dims])]
        rows = [[m, tau, *noise.diagonal()] for m, noise, tau in map(self.dynamics, self.levels)]
        tables = {"Dynamics": pd.DataFrame(rows, self.levels, names).T, "Strengths": self.strengths}
        sentence = f"{self.terms}. Friction {number(self.friction)}."
        return Summary("Langevin model", [sentence], tables)

    def to_dataset(self) -> xr.Dataset:
        """The model as `wb.save` stores it."""
        parts = {key: getattr(self, key) for key in STORED}
        return pack("LangevinModel", terms=store_terms(self.terms), **parts)

    @classmethod
    def from_dataset(cls, packed: xr.Dataset, *, terms: Any = None) -> "LangevinModel":
        """A stored model. `terms` gives back any of the user's own, which cannot be stored."""
        parts = unpack(packed)
        arguments = {key: parts[key] for key in STORED if key in parts}
        return cls(restore_terms(parts["terms"], terms), **arguments)


def given_labels(labels: Labels | None, named: Labels) -> dict[str, Any]:
    """Labels from a mapping and from keywords. One whose value is None is left open."""
    return {name: value for name, value in {**(labels or {}), **named}.items() if value is not None}


def drag_names(terms: Terms) -> list[str]:
    """The names of the strengths that have a noise factor."""
    potential = Potential.of(terms)
    names = potential.names(1)  # a drag's name is the same for any number of axes
    return [names[span.start] for term, span in potential.slices(1) if isinstance(term, Drag)]
