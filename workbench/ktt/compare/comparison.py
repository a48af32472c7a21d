"""`compare_primitives`: every profile on every curve, ranked, and as in the paper's Table 1.

A *primitive* is a speed profile on a curve. Each trial is decomposed with each primitive twice
over: with a stroke for each speed peak, by each method, for the paper's `scores`; and with as many
strokes as pay, for the `criteria` by which primitives are ranked. SNR_t and SNR_v are the
signal-to-noise ratios of the path and of the velocity, in dB.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from workbench._support.arguments import Refusal, find_name, one_of
from workbench._support.display import Summarised, Summary
from workbench._support.packing import pack, unpack
from workbench._support.parallel import Executor, run_all
from workbench.ktt.compare import findings
from workbench.ktt.compare.statistics import (
    ALL,
    PRIMITIVE,
    bic_losses,
    jarque_bera,
    paired_tests,
    ranking,
)
from workbench.ktt.decomposition import METHODS, PART_SAMPLES, Tables, over_parts, study_with_breaks
from workbench.ktt.extraction import extract
from workbench.ktt.primitives import Curve, Profile, as_curve, as_profile
from workbench.ktt.recording.sampling import Trial, Trials, even_trials, path_and_steps
from workbench.ktt.settings import FitSettings
from workbench.stats import mean_test, ordered_levels
from workbench.trajectories.dataset import label, text, trial_labels
from workbench.trajectories.parts import Parts

BAR = "Comparing primitives"
CRITERIA = ["trial", "profile", "curve", "strokes", "parameters", "coordinates", "snr_v", "bic"]
SHAPE_COST = 0.5
BEND_COST = 0.8
"""A prior holds shapes and bends, so each counts as a part of a parameter. With these shares,
signatures that were rebuilt from a known primitive gave it back most often."""
AVERAGED = {
    "snr_t": "SNR_t (dB)",
    "snr_t_per_stroke": "SNR_t/N",
    "snr_v": "SNR_v (dB)",
    "snr_v_per_stroke": "SNR_v/N",
}

Pair = tuple[Profile, Curve]


@dataclass(frozen=True, repr=False, eq=False)
class PrimitiveComparison(Summarised):
    """Which primitive describes the trials best, and the paper's table and tests.

    The paper's tables have the level "(all)" for all trials, and then the levels of `by`.
    """

    scores: pd.DataFrame
    """A row for each trial, method, profile and curve, with a stroke for each speed peak."""
    labels: pd.DataFrame
    """The trials' labels, indexed by trial."""
    by: str | None
    criteria: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CRITERIA))
    """A row for each trial, profile and curve, with its own number of strokes and its `bic`."""
    backwards: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=CRITERIA))
    """The same for the ranking's first primitive, on each trial played backwards."""

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """The primitives by their BIC, which charges for each parameter; the winner first.

        `behind` is the BIC that a trial loses to the first, with its 95% interval; `worse` of
        the `n` people lose. It is among the `best` unless its `p_adjusted` is under 0.05.
        """
        return ranking(self._compared(self.criteria))

    @property
    def best(self) -> list[tuple[str, str]]:
        """The winning (profile, curve) pair, and those that it does not clearly beat."""
        return list(self.ranking.index[self.ranking.best])

    @cached_property
    def left_out(self) -> list[str]:
        """The trials that have no strokes, or that some primitive could not fit in full.

        In `scores` every primitive gets the same number of strokes, so a smaller count means that
        the fit of a run failed.
        """
        counts = self.scores.groupby("trial", sort=False).strokes.agg(fewest="min", most="max")
        unscored = counts.index.isin(self.scores.trial[self.scores.snr_v.isna()])
        return list(counts.index[unscored | (counts.fewest == 0) | (counts.fewest < counts.most)])

    @cached_property
    def table(self) -> pd.DataFrame:
        """The paper's Table 1: means over trials with their SDs, and the strokes and overlap."""
        columns = {"trials": ("trial", "size")}
        for name in AVERAGED:
            columns |= {name: (name, "mean"), f"{name}_sd": (name, "std")}
        columns |= {name: (name, "mean") for name in ("strokes", "overlap")}
        return self._by_level(lambda rows: rows.groupby(PRIMITIVE, sort=False).agg(**columns))

    @cached_property
    def normality(self) -> pd.DataFrame:
        """The p value of the Jarque-Bera test on each primitive's SNR_t and SNR_v."""
        return self._by_level(jarque_bera)

    @cached_property
    def tests(self) -> pd.DataFrame:
        """Primitives that differ in one thing, the `contrast`, tested in pairs.

        `estimate` is `b` minus `a`, in dB. `p_mann_whitney` is the paper's test, on trials.
        `p` is the paired t test on `n` of the `unit`, of which `b_better` favour `b`.
        `p_adjusted` is Holm's, within each level, contrast, score and method.
        """
        by_level = self._by_level(paired_tests)  # indexed by the level and a mere row number
        return by_level.droplevel(1).reset_index()

    def printable(self) -> pd.DataFrame:
        """`table` as the paper prints it, "mean (SD)", with the methods next to each other."""
        table = self.table.reorder_levels(["level", "profile", "curve", "method"])
        order = table.groupby(["level", "profile", "curve"], sort=False).ngroup().to_numpy()
        table = table.iloc[order.argsort(kind="stable")]
        columns = {
            heading: table[name].map("{:.2f}".format)
            + table[f"{name}_sd"].map(lambda sd: "" if pd.isna(sd) else f" ({sd:.2f})")
            for name, heading in AVERAGED.items()
        }
        columns["strokes N"] = table.strokes.map("{:.1f}".format)
        columns["overlap"] = table.overlap.map("{:.2f}".format)
        printed = pd.DataFrame(columns)
        return printed.droplevel("level") if self.by is None else printed

    def findings(self) -> list[str]:
        """What the comparison shows, in words. The last is on the paper's table."""
        sentences = findings.on_the_ranking(self.ranking)
        if len(self.backwards):
            # The merge keeps only the winner's rows, since `backwards` has no other primitive.
            forwards = self.criteria.merge(self.backwards[["trial", "profile", "curve"]])
            both = pd.concat([forwards.assign(turned=0), self.backwards.assign(turned=1)])
            _, losses = bic_losses(self._compared(both), "turned")
            # For each participant or trial, the BIC backwards (1) less the BIC forwards (0).
            lost_backwards = losses[1, 0]
            sentences += findings.on_playing_backwards(self.ranking, mean_test(lost_backwards))
        return [*sentences, findings.on_the_papers_table(self.table, self.by)]

    def caveats(self) -> list[str]:
        """What these data cannot show, in words."""
        return [findings.on_trials_left_out(self.left_out)] if self.left_out else []

    def summary(self) -> Summary:
        tables = (
            {"Each primitive with its own number of strokes": self.ranking} if self.best else {}
        )
        tables["The paper's table, with a stroke for each speed peak: mean (SD)"] = self.printable()
        sentences = [*self.findings(), *self.caveats()]
        return Summary("Stroke primitives compared", sentences, tables)

    def to_dataset(self) -> xr.Dataset:
        """Everything in one Dataset, for `wb.save`."""
        tables = {"scores": self.scores, "labels": self.labels, "criteria": self.criteria}
        return pack("PrimitiveComparison", **tables, backwards=self.backwards, by=self.by)

    @classmethod
    def from_dataset(cls, packed: xr.Dataset) -> Self:
        """The inverse of `to_dataset`."""
        parts = unpack(packed)
        keys = ("scores", "labels", "by", "criteria", "backwards")  # older files lack the last
        return cls(*(parts[key] for key in keys if key in parts))

    def _compared(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of the compared trials, each with its participant if there are any."""
        rows = rows[~rows.trial.isin(self.left_out)]
        return rows.join(self.labels.filter(["participant"]), on="trial")

    @cached_property
    def _levels(self) -> dict[str, pd.DataFrame]:
        """The scores of all trials, and of each level of `by`."""
        rows = self._compared(self.scores)
        if self.by is None:
            return {ALL: rows}
        values = rows.trial.map(self.labels.assign(trial=self.labels.index)[self.by])
        levels = filter(text, ordered_levels(values))  # the `text` of a missing value is ""
        return {ALL: rows} | {text(level): rows[values == level] for level in levels}

    def _by_level(self, tabulate: Any) -> pd.DataFrame:
        """The tables that a function makes of each level's scores, one under another."""
        tables = {level: tabulate(rows) for level, rows in self._levels.items()}
        return pd.concat(tables, names=["level"])


def compare_primitives(
    ds: xr.Dataset | Parts,
    by: str | None = None,
    *,
    profiles: Sequence[str | Profile] = ("gaussian", "lognormal", "gamma", "beta", "dbl", "gev"),
    curves: Sequence[str | Curve] = ("arc", "clothoid"),
    methods: Sequence[str] = ("paper", "refined"),
    hover: bool = False,
    executor: Executor | None = None,
) -> PrimitiveComparison:
    """Find which profile and curve describe the movements best.

    Each primitive gets its own number of strokes and is charged for its parameters. The paper's
    table and tests are made too: there all get a stroke for each peak, which favours the flexible.
    As a control, the winner is also fitted to the movements played backwards.

    Args:
        ds: planar or 3D recordings, in memory or in parts.
        by: a label whose levels are also tabulated and tested one by one.
        profiles: names, or your own `Profile`s.
        curves: names, or your own `Curve`s.
        methods: for the paper's table: "paper", "refined" or both.
        hover: also decompose the samples with the pen up.
        executor: a `concurrent.futures` executor or a Dask client; by default the local cores.

    Returns:
        The comparison. Its `best` are the winning (profile, curve) pair and those tied with it.

    Example:
        >>> wb.compare_primitives(ink, profiles=["gaussian", "lognormal"]).best
    """
    bells = _by_name("profiles", profiles, as_profile)
    shapes = _by_name("curves", curves, as_curve)
    methods = list(_by_name("methods", methods, str))
    for method in methods:
        one_of("Each method", method, METHODS)
    ds = study_with_breaks(ds, hover)
    pairs = list(product(bells.values(), shapes.values()))
    job = partial(_score_part, pairs, methods, by, hover)
    # A study is usually dealt to the workers in parts of about `PART_SAMPLES` samples.
    most_samples = len(pairs) * PART_SAMPLES
    if executor is None and isinstance(ds, xr.Dataset) and ds.sizes["sample"] <= most_samples:
        # There are more primitives than parts, so the cores are given a primitive each, not a part.
        *tables, labels = job(ds)
    else:
        *tables, labels = over_parts(job, ds, executor, BAR)
    scores, criteria = (
        table.sort_values("trial", key=labels.index.get_indexer, kind="stable", ignore_index=True)
        for table in tables
    )
    by_label = by and find_name(by, ["trial", *labels])  # as the dataset spells it
    result = PrimitiveComparison(scores, labels, by_label, criteria)
    if len(result.left_out) == len(labels):
        raise Refusal(
            "No trial has strokes to compare: each needs a run of several samples that moves.",
            f"In trial {labels.index[0]}, {result.scores.status[0]}.",
        )
    profile, curve = result.best[0]
    job = partial(_score_backwards, bells[profile], shapes[curve], hover)
    backwards, _ = over_parts(job, ds, executor, "Playing backwards")
    return replace(result, backwards=backwards.reset_index(drop=True))


def _score_part(
    pairs: list[Pair],
    methods: list[str],
    by: str | None,
    hover: bool,
    ds: xr.Dataset,
) -> Tables:
    """One worker's job: some trials' `scores`, `criteria` and labels."""
    if by is not None:
        label(ds, by)  # refuses an unknown one before the work
    job = partial(_score_primitive, even_trials(ds, hover), ds.sizes["space"], methods)
    scores, criteria = zip(*run_all(job, pairs, None, BAR), strict=True)
    table = pd.concat(scores).loc[methods].reorder_levels(["trial", *PRIMITIVE])
    return table.reset_index(), pd.concat(criteria), trial_labels(ds)


def _score_primitive(trials: Trials, dim: int, methods: list[str], pair: Pair) -> Tables:
    """One primitive's `scores` by each method, and its `criteria`."""
    profile, curve = pair
    scores = {}
    for method in methods:
        settings = FitSettings(profile, curve, method, "peaks", scores_only=True)
        _, scores[method, profile.name, curve.name] = extract(trials, dim, settings)
    return pd.concat(scores, names=PRIMITIVE), _criteria(trials, dim, profile, curve)


def _score_backwards(profile: Profile, curve: Curve, hover: bool, ds: xr.Dataset) -> Tables:
    """One worker's job: some trials' criteria when they are played backwards, and their labels."""
    trials = [trial.backwards() for trial in even_trials(ds, hover)]
    return _criteria(trials, ds.sizes["space"], profile, curve), trial_labels(ds)


def _criteria(trials: Trials, dim: int, profile: Profile, curve: Curve) -> pd.DataFrame:
    """Each trial's BIC, with the number of strokes that this primitive needs.

    The errors of position are taken as first-order autoregressive: they are white if only noise
    is left, and smooth if it is misfit. Their variance and correlation follow from the two SNRs.
    """
    _, fits = extract(trials, dim, FitSettings(profile, curve, "refined", scores_only=True))
    n, path_squares, step_squares = np.transpose([_sums_of_squares(trial) for trial in trials])
    # An SNR is 10 log10(signal / error), which gives back each sum of squared errors.
    path_error = path_squares / 10 ** (fits.snr_t / 10)
    step_error = step_squares / 10 ** (fits.snr_v / 10)
    # An AR(1) series of variance v has steps of variance 2 v (1 - correlation), and innovations of
    # variance v (1 - correlation^2).
    correlation = (1 - step_error / path_error / 2).clip(0, 1)
    parameters = _parameters(profile, curve, dim) * fits.strokes
    bic = n * np.log(path_error * (1 - correlation**2) / n) + parameters * np.log(n)
    fits = fits.assign(
        profile=profile.name, curve=curve.name, parameters=parameters, coordinates=n, bic=bic
    )
    return fits.reset_index()[CRITERIA]


def _parameters(profile: Profile, curve: Curve, dim: int) -> float:
    """The number of parameters that the BIC counts for one stroke.

    They are its centre and width, its target point's `dim` axes, the plane of a curved stroke in
    3D, and the turn, bend and shapes if the primitive has them. The Booleans count as 0 or 1.
    """
    plane = dim == 3 and (curve.turns or curve.bends)
    return 2 + dim + plane + curve.turns + BEND_COST * curve.bends + SHAPE_COST * len(profile.free)


def _sums_of_squares(trial: Trial) -> tuple[float, float, float]:
    """How many coordinates are scored, and the sums of squares behind SNR_t and SNR_v."""
    paths = [track.path for track in trial.tracks if track.scored]
    if not paths:
        return np.nan, np.nan, np.nan
    path, steps = path_and_steps(paths)
    return steps.size, len(path) * path.var(axis=0).sum(), np.sum(steps**2)


def _by_name(what: str, given: Any, find: Any) -> dict[str, Any]:
    """One or several profiles, curves or methods, which must differ in name."""
    found = list(map(find, [given] if isinstance(given, str | Profile | Curve) else given))
    names = [getattr(each, "name", each) for each in found]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{what} must list one or more, each with a name of its own, not {names}.")
    return dict(zip(names, found, strict=True))
