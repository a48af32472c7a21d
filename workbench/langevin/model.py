"""A Langevin equation with all its numbers: what is drawn, and what is simulated."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import positive
from workbench._support.arrays import Floats
from workbench._support.display import Summarised, Summary
from workbench._support.packing import pack, unpack
from workbench._support.wording import number
from workbench.langevin.terms import Place, Potential, Term, restore_terms, store_terms
from workbench.trajectories.dataset import text
from workbench.trajectories.features import Feature, layouts, tidy_features

Terms = Term | Potential | None


@dataclass(frozen=True, repr=False, eq=False, init=False)
class LangevinModel(Summarised):
    """``mass dv = (force - friction v) dt + dB``, from a fit (``fit.model``) or from your numbers.

    `strengths` maps the names of the terms' strengths to numbers, or with `by` to a number for
    each level; those not named are 0. `noise` is the covariance of B over one second, or one
    variance for every axis; a free mover's velocity has the variance noise / (2 mass). With a
    `mass` of 0 there is no momentum. `rate` is the simulated sampling rate.
    """

    terms: Potential
    strengths: pd.DataFrame  # a row for each name, and a column for each level
    mass: float
    noise: Floats
    features: pd.DataFrame
    rate: float
    by: str | None
    dims: int
    units: str
    friction: float
    scheme: str
    variation: dict[str, float]  # standard deviations between people, of strengths and "friction"
    starts: pd.DataFrame | None = field(repr=False)  # the fitted trials: stimulus, level, position
    extent: Floats | None = field(repr=False)  # the fitted data's lowest and highest corner

    def __init__(
        self,
        terms: Terms,
        strengths: Mapping[str, Any] | pd.DataFrame | None = None,
        *,
        mass: float,
        noise: ArrayLike,
        features: pd.DataFrame | None = None,
        rate: float = 60.0,
        by: str | None = None,
        dims: int = 2,
        units: str = "",
        friction: float = 1.0,
        scheme: str = "baoab",
        variation: Mapping[str, float] | None = None,
        starts: pd.DataFrame | None = None,
        extent: Floats | None = None,
    ) -> None:
        given = dict(locals())
        if not 0 <= mass < np.inf:
            raise ValueError(f"mass must be 0 or a positive number of seconds, not {mass!r}.")
        potential = Potential.of(terms)
        names = potential.names(dims)
        _check_names(variation or {}, [*names, "friction"])
        given |= {
            "terms": potential,
            "strengths": _strength_table({} if strengths is None else strengths, names, by),
            "noise": _covariance(noise, dims),
            "features": tidy_features(features, dims),
            "rate": positive("rate", rate, "samples a second"),
            "variation": dict(variation or {}),
        }
        for own in fields(self):
            object.__setattr__(self, own.name, given[own.name])

    def replace(self, **changes: Any) -> "LangevinModel":
        """A copy with other arguments. `strengths` that a mapping does not name are kept."""
        if isinstance(changes.get("strengths"), Mapping):
            changes["strengths"] = self.strengths.to_dict("index") | changes["strengths"]
        return replace(self, **changes)

    @cached_property
    def layouts(self) -> dict[str, list[Feature]]:
        return layouts(self.features)

    @property
    def levels(self) -> list[str]:
        return list(self.strengths.columns)

    @property
    def stimuli(self) -> list[str]:
        """The stimuli that have features of their own or, if none has, those that were fitted."""
        own = set(self.layouts) - {""}
        fitted = set() if self.starts is None else set(self.starts.stimulus) - {""}
        return sorted(own | fitted if not own or own & fitted else own)

    def choices(self, labels: Mapping[str, Any]) -> tuple[list[str], list[str]]:
        """The stimuli and the levels that agree with these labels."""
        known = {"stimulus": self.stimuli} | ({self.by: self.levels} if self.by else {})
        for name, value in labels.items():
            if name not in known:
                raise ValueError(
                    f'The model does not depend on "{name}", only on {" and ".join(known)}.'
                )
            if text(value) not in known[name]:
                listed = ", ".join(known[name][:20]) or "none"
                raise ValueError(f'The model has no {name} "{value}". It has: {listed}.')
        stimuli = [text(labels["stimulus"])] if "stimulus" in labels else self.stimuli or [""]
        return stimuli, [text(labels[str(self.by)])] if self.by in labels else self.levels

    def place(self, points: ArrayLike, time: float, labels: Mapping[str, Any]) -> tuple[Place, int]:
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
            raise ValueError(
                f'The strengths differ by {self.by}: pass {self.by}="{levels[0]}", say.'
            )
        features = self.layouts.get(stimuli[0], self.layouts[""])
        return Place(array, features, time), self.levels.index(levels[0])

    def force(self, points: ArrayLike, /, *, time: float = 0.0, **labels: Any) -> Floats:
        """The force at (n, d) points. `time` places features that move."""
        place, level = self.place(points, time, labels)
        strengths = self.strengths.to_numpy()[:, level]
        parts = (term.force(place, strengths[own]) for term, own in self.terms.slices(self.dims))
        return sum(parts, np.zeros_like(place.points))

    def potential(self, points: ArrayLike, /, *, time: float = 0.0, **labels: Any) -> Floats:
        """The surface's height at (n, d) points, up to a constant."""
        place, level = self.place(points, time, labels)
        return self.terms.heights(place) @ self.strengths.to_numpy()[:, level]

    def summary(self) -> Summary:
        sentence = (
            f"{self.terms}. Mass {number(self.mass)}, friction {number(self.friction)}, and noise "
            f"of variance {', '.join(map(number, self.noise.diagonal()))}."
        )
        return Summary("Langevin model", [sentence], {"Strengths": self.strengths})

    def to_dataset(self) -> xr.Dataset:
        parts = {own.name: getattr(self, own.name) for own in fields(self)}
        return pack("LangevinModel", **parts | {"terms": store_terms(self.terms)})

    @classmethod
    def from_dataset(cls, packed: xr.Dataset, *, terms: Any = None) -> "LangevinModel":
        parts = unpack(packed)
        return cls(restore_terms(parts.pop("terms"), terms), **parts)


def _check_names(given: Any, names: list[str]) -> None:
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f'No strength is called "{unknown[0]}". They are: {", ".join(names)}.')


def _strength_table(
    strengths: Mapping[str, Any] | pd.DataFrame, names: list[str], by: str | None
) -> pd.DataFrame:
    if isinstance(strengths, pd.DataFrame):
        table = strengths.rename(columns=text)
    else:
        varying = [value for value in strengths.values() if isinstance(value, Mapping)]
        levels = list(dict.fromkeys(level for value in varying for level in value)) or [""]
        rows = [
            [value.get(level) if isinstance(value, Mapping) else value for level in levels]
            for value in strengths.values()
        ]
        table = pd.DataFrame(rows, list(strengths), [text(level) for level in levels], dtype=float)
    _check_names(table.index, names)
    if by is None and list(table.columns) != [""]:
        raise ValueError('Strengths for several levels need by=, such as by="group".')
    if not np.isfinite(table.to_numpy()).all():
        raise ValueError("Every strength needs a finite number for every level.")
    return table.reindex(pd.Index(names, name="term"), fill_value=0.0)


def _covariance(noise: ArrayLike, dims: int) -> Floats:
    matrix = np.asarray(noise, dtype=float)
    if matrix.shape in ((), (dims,)):
        matrix = np.eye(dims) * matrix
    square = matrix.shape == (dims, dims) and np.allclose(matrix, matrix.T, atol=0)
    if not square or np.linalg.eigvalsh(matrix).min() < 0:
        raise ValueError(f"noise must be a variance, or a {dims} by {dims} covariance matrix.")
    return matrix
