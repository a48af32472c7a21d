"""A stroke table together with the recordings that it describes.

`Decomposition` is what `decompose` returns. It only ties things together: `editing` changes a run's
rows, `table.rebuild` draws them, and `quality` and `marks` judge them again after each edit.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from workbench._support.arguments import Labels, one_of
from workbench._support.display import Summarised, Summary
from workbench._support.packing import pack, unpack
from workbench.ktt import editing
from workbench.ktt._types import Array, Columns, RunKey
from workbench.ktt.extraction import extract
from workbench.ktt.findings import cautions, summary
from workbench.ktt.geometry import targets
from workbench.ktt.marks import MARKS, with_marks
from workbench.ktt.primitives import Curve, Profile, as_curve, as_profile
from workbench.ktt.quality import quality_of
from workbench.ktt.recording.sampling import even_trials, with_breaks
from workbench.ktt.runs import run_slices
from workbench.ktt.settings import FitSettings
from workbench.ktt.table.columns import as_columns, check, curve_of, pick, timing
from workbench.ktt.table.importing import placed, tidy
from workbench.ktt.table.rebuild import rebuild_positions, rebuild_runs, stroke_bells, stroke_curves
from workbench.trajectories.dataset import record, text, trial_labels
from workbench.trajectories.gaps import with_position
from workbench.trajectories.selection import select, take

EDITS = ("move_target", "retime", "add_stroke", "remove_stroke", "refine")
Edits = Sequence[Mapping[str, Mapping[str, Any]]]


class RunPaths(NamedTuple):
    """One run at even steps: as it was recorded, and as its strokes rebuild it."""

    run: int
    time: Array
    recorded: Array
    rebuilt: Array
    in_air: bool


@dataclass(frozen=True, repr=False, eq=False)
class Decomposition(Summarised):
    """Strokes, and how well they rebuild each trial. Every edit returns a new one.

    Example:
        >>> strokes = wb.decompose(ink)
        >>> fewer = strokes.remove_stroke("w01-1", run=0, stroke=3).refine("w01-1")
    """

    table: pd.DataFrame
    """A row for each stroke, in the data's units."""
    quality: pd.DataFrame
    """A row of scores for each trial, indexed by trial. `status` names a poor fit, and
    the runs left out."""
    labels: pd.DataFrame
    """The trials' labels, indexed like `quality`."""
    profile: Profile
    curve: Curve
    method: str
    """Either "refined" or "paper"; "given" for a table from outside, and "edited" after an edit."""
    hover: bool
    source: xr.Dataset | None
    """The dataset; None if the study was read in parts."""

    @property
    def data(self) -> xr.Dataset:
        """The dataset that was decomposed."""
        if self.source is None:
            raise ValueError(
                "This study was read in parts, so its samples are not in memory. Read the trials "
                "that you need, and pass them with their rows to wb.Decomposition.from_table."
            )
        return self.source

    @property
    def y_down(self) -> bool:
        """Whether the recordings' y runs down, as on a screen."""
        return self.source is not None and bool(self.source.attrs.get("y_down"))

    @property
    def findings(self) -> list[str]:
        """What was found, in words."""
        return self.summary().sentences

    @property
    def cautions(self) -> list[str]:
        """Those of the findings that put the features in doubt: poor fits, and mixed rates."""
        return cautions(self.quality)

    @property
    def typical_trial(self) -> str:
        """The trial with the median SNR_v, of those that have strokes."""
        ranked = self.quality.snr_v[self.quality.strokes > 0].sort_values(kind="stable").index
        return str(ranked[len(ranked) // 2] if len(ranked) else self.quality.index[0])

    @classmethod
    def from_table(
        cls,
        ds: xr.Dataset,
        table: pd.DataFrame,
        *,
        profile: Profile | None = None,
        curve: str | Curve | None = None,
        hover: bool = False,
    ) -> Self:
        """Score any stroke table against a dataset, with the user's own profile or curve if any.

        A path follows from each run's first start point and the strokes' lengths and angles; the
        other target points are computed again. A run with no start point is laid over its
        recording, and so is one chain of strokes that spans a trial's pen lifts. Without their
        columns, `run` and `bend` are 0 and `profile` is lognormal.
        """
        profile = None if profile is None else as_profile(profile)
        curve = curve_of(table, curve)
        ds = with_breaks(ds, hover)
        trials = even_trials(ds, hover)
        table = placed(tidy(table, profile, curve, ds.sizes["space"]), ds, hover, profile, curve)
        profile = profile or as_profile(table.profile.mode()[0] if len(table) else "lognormal")
        table = with_marks(trials, table, profile)
        quality = quality_of(trials, table, profile, curve)
        return cls(table, quality, trial_labels(ds), profile, curve, "given", hover, ds)

    def reconstruct(self) -> xr.Dataset:
        """The dataset with the strokes' path as its positions, at the recorded times.

        A run without strokes stands at its mean. Lost and left-out hover samples are NaN.
        """
        rows = as_columns(self.table)
        position = rebuild_positions(self.data, rows, self.hover, self.profile, self.curve)
        return record(with_position(self.data, position), "reconstruct")

    def select(self, labels: Labels | None = None, /, **named: Any) -> Self:
        """The trials whose labels match, as for `wb.select`."""
        ds = select(self.data, labels, **named)
        names = ds.trial.values
        table = self.table[self.table.trial.isin(names)].reset_index(drop=True)
        quality = self.quality.loc[names]
        return replace(self, table=table, quality=quality, labels=self.labels.loc[names], source=ds)

    def rows(self, trial: str, run: int) -> pd.DataFrame:
        """One run's part of the table."""
        return self.table.iloc[self._slice(trial, run)]

    def targets(self, trial: str, run: int) -> Array:
        """One run's virtual target points. Stroke j leads from point j to point j + 1."""
        return targets(self.rows(trial, run))

    def timing(self) -> pd.DataFrame:
        """For each row of the table, its bell's `centre` (the median) and `width`, in seconds."""
        centre, width = timing(self._columns, self.profile)
        return pd.DataFrame({"centre": centre, "width": width}, index=self.table.index)

    def paths(self, trial: str, start: float = -np.inf, stop: float = np.inf) -> list[RunPaths]:
        """A trial's runs that have strokes, in time order, between two times in seconds."""
        (recorded,) = even_trials(self._trial_data(trial), self.hover)
        runs = []
        for track in sorted(recorded.tracks, key=lambda track: track.time[0]):
            within = (track.time >= start) & (track.time <= stop)
            key = (recorded.name, track.run)
            if (rows := self._slices.get(key)) and within.sum() > 1:
                time = track.time[within]
                strokes = pick(self._columns, rows)
                rebuilt = rebuild_runs(strokes, {key: time}, self.profile, self.curve)[key]
                runs.append(RunPaths(track.run, time, track.path[within], rebuilt, track.in_air))
        return runs

    def curves(self, rows: slice = slice(None), samples: int = 33) -> Array:
        """The curves of some rows of the table, target to target, as (stroke, sample, axis)."""
        return stroke_curves(pick(self._columns, rows), self.curve, samples)

    def bells(
        self, rows: slice = slice(None), start: ArrayLike = -np.inf, stop: ArrayLike = np.inf
    ) -> Array:
        """The speed of some rows' strokes, as (stroke, sample, 2): a time and the speed then.

        `start` and `stop` limit the times. Each is one number, or one for each stroke.
        """
        return stroke_bells(pick(self._columns, rows), self.profile, start, stop)

    def fingerprint(self, trial: str) -> str:
        """A line that identifies a trial's strokes, so that edits are not made to other ones.

        Its numbers have three digits, so that they are the same on every machine. Saved edits hold
        this text as `made_on`, and are refused if it differs.
        """
        rows = self.table[self.table.trial == text(trial)]
        reach = np.hypot(rows.x_end, rows.y_end).mean()
        return (
            f"{len(rows)} strokes, {rows.D.abs().sum():.3g} long, "
            f"{reach:.3g} from the origin, {self.profile.name} on {self.curve.name}"
        )

    def edit(self, edits: Edits) -> Self:
        """Make a list of edits in order, such as ``[{"refine": {"trial": "w01-1"}}]``.

        An edit whose arguments include `made_on` is refused unless that is its trial's
        `fingerprint`.
        """
        for name, arguments, made_on in _checked(edits):
            trial = arguments["trial"]
            if made_on and made_on != (found := self.fingerprint(trial)):
                raise ValueError(
                    f"The edits of trial {trial} were made to other strokes ({made_on}) than these "
                    f"({found}). Use the data, profile, curve and method of the "
                    "edits, or leave them out."
                )
            self = getattr(self, name)(**arguments)
        return self

    @classmethod
    def trials_in(cls, edits: Edits) -> list[str]:
        """The trials that a list of edits names, or an error that says what it should hold."""
        return list(dict.fromkeys(text(edit.arguments["trial"]) for edit in _checked(edits)))

    def move_target(self, trial: str, run: int, point: int, to: ArrayLike) -> Self:
        """Move a virtual target point. Its two strokes keep their turns, bends and timing."""
        rows = editing.move_target(self.rows(trial, run), point, to, self.curve)
        return self._with_run(trial, run, rows)

    def retime(self, trial: str, run: int, stroke: int, **values: float) -> Self:
        """Set a stroke's `t0`, its profile's own parameters, or its bell's `centre` or `width`."""
        rows = editing.retime(self.rows(trial, run), stroke, self.profile, values)
        return self._with_run(trial, run, rows)

    def add_stroke(self, trial: str, run: int, time: float) -> Self:
        """Add a stroke at about `time`, by halving the one that is under way then."""
        rows = editing.add_stroke(self.rows(trial, run), time, self.profile, self.curve)
        return self._with_run(trial, run, rows)

    def remove_stroke(self, trial: str, run: int, stroke: int) -> Self:
        """Remove a stroke. A neighbour takes over its way, so the run still ends where it did."""
        rows = editing.remove_stroke(self.rows(trial, run), stroke, self.curve)
        return self._with_run(trial, run, rows)

    def refine(self, trial: str | None = None, *, strokes: str = "keep") -> Self:
        """Fit one trial, or all, by the refined method, starting from the present table.

        With ``strokes="auto"`` strokes may also be split and merged.
        """
        one_of("strokes", strokes, ("keep", "auto"))
        whole = trial is None or self.quality.index.tolist() == [text(trial)]
        ds = self.data if trial is None else self._trial_data(trial)
        settings = FitSettings(self.profile, self.curve, "refined", strokes)
        trials = even_trials(ds, self.hover)
        table, scores = extract(trials, ds.sizes["space"], settings, self.table)
        if whole:
            return replace(self, table=table, quality=scores, method="refined")
        return self._with_trial(table, scores)

    def summary(self) -> Summary:
        title = f"Strokes: {self.profile.name} profile on {self.curve.name} curves ({self.method})"
        marked = np.isin(self.table.get("mark", []), MARKS).sum()
        return summary(title, self.quality, marked)

    def to_dataset(self) -> xr.Dataset:
        """Everything in one Dataset, for `wb.save`."""
        tables = {"table": self.table, "quality": self.quality, "labels": self.labels}
        names = {"profile": self.profile.name, "curve": self.curve.name, "method": self.method}
        return pack("Decomposition", **tables, **names, hover=self.hover, source=self.source)

    @classmethod
    def from_dataset(
        cls, packed: xr.Dataset, *, profile: Profile | None = None, curve: Curve | None = None
    ) -> Self:
        """The inverse of `to_dataset`. A profile or curve of the user's own is passed again."""
        parts = unpack(packed)
        for kind, given, find in (("profile", profile, as_profile), ("curve", curve, as_curve)):
            name = parts[kind]
            parts[kind] = given if given and given.name == name else find(name)
        words = ("trial", "profile", "curve", "mark")
        table = parts["table"]
        table = table.astype(dict.fromkeys(table.filter(words), str))
        keys = ("quality", "labels", "profile", "curve", "method", "hover", "source")
        return cls(table, *(parts[key] for key in keys))

    @cached_property
    def _columns(self) -> Columns:
        return as_columns(self.table)

    @cached_property
    def _slices(self) -> dict[RunKey, slice]:
        return run_slices(self.table)

    def _slice(self, trial: str, run: int) -> slice:
        """One run's rows of the table, or an error that says which runs have strokes."""
        name = self.quality.index[self._trial_index(trial)]
        if (name, run) not in self._slices:
            runs = [number for owner, number in self._slices if owner == name]
            raise ValueError(f"Trial {trial} has no strokes in run {run!r}, only in {runs}.")
        return self._slices[name, run]

    def _trial_index(self, trial: str) -> int:
        """A trial's place among all, or an error."""
        names = self.quality.index
        (place,) = names.get_indexer(pd.Index([text(trial)]))
        if place < 0:
            raise ValueError(f"There is no trial {trial!r}; the first is {names[0]!r}.")
        return place

    def _trial_data(self, trial: str) -> xr.Dataset:
        return take(self.data, np.array([self._trial_index(trial)]))

    def _with_run(self, trial: str, run: int, rows: pd.DataFrame) -> Self:
        """This result with one run's strokes replaced, and its trial marked and scored again."""
        check(rows, self.profile)
        # The edited run is no longer at the fit's optimum, so its standard errors do not hold.
        rows = rows.assign(**dict.fromkeys(rows.filter(regex="_se$"), np.nan))
        others = self.table[(self.table.trial == text(trial)) & (self.table.run != run)]
        table = pd.concat([others, rows]).sort_values("run", kind="stable", ignore_index=True)
        trials = even_trials(self._trial_data(trial), self.hover)
        marked = with_marks(trials, table, self.profile)
        # An edit leaves NaN as the mark of the strokes that it touches. Only those get a new one.
        marked["mark"] = table.mark.fillna(marked.mark).astype(str)
        return self._with_trial(marked, quality_of(trials, table, self.profile, self.curve))

    def _with_trial(self, rows: pd.DataFrame, scores: pd.DataFrame) -> Self:
        """This result with one trial's strokes and scores replaced."""
        at = self._trial_index(scores.index[0])
        owner = self.quality.index.get_indexer(pd.Index(self.table.trial))
        table = pd.concat([self.table[owner < at], rows, self.table[owner > at]], ignore_index=True)
        quality = pd.concat([self.quality.iloc[:at], scores, self.quality.iloc[at + 1 :]])
        return replace(self, table=table, quality=quality, method="edited")


class _Edit(NamedTuple):
    """A method of `Decomposition`, its arguments, and any `fingerprint` that it expects."""

    name: str
    arguments: dict[str, Any]
    made_on: str | None


def _checked(edits: Edits) -> list[_Edit]:
    """Each edit, if it names a method of `EDITS`, a trial, and arguments that the method takes."""
    if not isinstance(edits, list) or not all(isinstance(edit, dict) for edit in edits):
        raise ValueError(
            "edits must be a list as StrokeFitter shows it, "
            "such as [{remove_stroke: {trial: w01-1, run: 0, stroke: 3}}]."
        )
    checked = []
    for name, given in chain.from_iterable(map(dict.items, edits)):
        one_of("An edit", name, EDITS)
        try:
            arguments = {**given, "trial": given["trial"]}
            made_on = arguments.pop("made_on", None)
            # Binding checks the arguments without calling the method. None stands for `self`.
            inspect.signature(getattr(Decomposition, name)).bind(None, **arguments)
        except (TypeError, KeyError) as error:
            raise ValueError(f"edits: {name} cannot take {given}: {error}.") from error
        checked.append(_Edit(name, arguments, made_on))
    return checked
