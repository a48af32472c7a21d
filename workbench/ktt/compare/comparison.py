"""`compare_primitives`: every profile on every curve, by both methods (Table 1, Figs. 5 and 6)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import Any, Self

import pandas as pd
import xarray as xr

from workbench._support.display import Summarised, Summary
from workbench._support.packing import pack, unpack
from workbench._support.parallel import Executor, run_all
from workbench.ktt.compare import findings
from workbench.ktt.compare.statistics import ALL, PRIMITIVE, jarque_bera, paired_tests
from workbench.ktt.decomposition import METHODS, PART_SAMPLES
from workbench.ktt.extraction import Settings, extract_each
from workbench.ktt.primitives import CURVES, PROFILES, Curve, Profile, as_curve, as_profile
from workbench.trajectories.dataset import label, texts, trial_labels
from workbench.trajectories.parts import Loader, Parts, loaders

AVERAGED = {
    "snr_t": "SNR_t (dB)",
    "snr_t_per_stroke": "SNR_t/N",
    "snr_v": "SNR_v (dB)",
    "snr_v_per_stroke": "SNR_v/N",
}


@dataclass(frozen=True, repr=False, eq=False)
class PrimitiveComparison(Summarised):
    """How well each primitive rebuilds the same trials with the same number of strokes.

    Each table has the level "(all)" for all trials, and then the levels of `by`.
    """

    scores: pd.DataFrame
    """A row for each trial, method, profile and curve, with the columns of `quality`."""
    labels: pd.DataFrame
    """The trials' labels, indexed by trial."""
    by: str | None

    @cached_property
    def left_out(self) -> list[str]:
        """The trials that have no strokes, or that some primitive could not fit in full."""
        counts = self.scores.groupby("trial", sort=False).strokes.agg(["min", "max"])
        return list(counts.index[(counts["min"] == 0) | (counts["min"] < counts["max"])])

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
        `p` is Wilcoxon's signed-rank test on `n` of the `unit`, of which `b_better` favour `b`.
        `p_adjusted` is Holm's, within each level, contrast, score and method.
        """
        return self._by_level(paired_tests).droplevel(1).reset_index()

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
        """What the comparison shows, in words."""
        return findings.findings(self.table, self.tests, self.by)

    def caveats(self) -> list[str]:
        """What these data cannot show, in words."""
        return findings.caveats(self.tests, self.left_out)

    def summary(self) -> Summary:
        tables = {"Mean (SD) over trials": self.printable()}
        sentences = [*self.findings(), *self.caveats()]
        return Summary("Stroke primitives compared", sentences, tables)

    def to_dataset(self) -> xr.Dataset:
        """Everything in one Dataset, for `wb.save`."""
        return pack("PrimitiveComparison", scores=self.scores, labels=self.labels, by=self.by)

    @classmethod
    def from_dataset(cls, packed: xr.Dataset) -> Self:
        """The inverse of `to_dataset`."""
        parts = unpack(packed)
        return cls(parts["scores"], parts["labels"], parts["by"])

    @cached_property
    def _levels(self) -> dict[str, pd.DataFrame]:
        """The scores of the compared trials, each with its participant, or "" if it has none."""
        rows = self.scores[~self.scores.trial.isin(self.left_out)]
        labels = self.labels.reset_index().set_axis(self.labels.index).loc[rows.trial]
        rows = rows.assign(participant=texts(labels.participant) if "participant" in labels else "")
        if self.by is None:
            return {ALL: rows}
        groups = rows.groupby(labels[self.by].to_numpy())  # before they are text: 2 precedes 10
        names = texts(list(groups.groups))
        return {ALL: rows} | {n: own for n, (_, own) in zip(names, groups, strict=True) if n}

    def _by_level(self, tabulate: Any) -> pd.DataFrame:
        tables = {level: tabulate(rows) for level, rows in self._levels.items()}
        return pd.concat(tables, names=["level"])


def compare_primitives(
    ds: xr.Dataset | Parts,
    by: str | None = None,
    *,
    profiles: Sequence[str | Profile] = tuple(PROFILES),
    curves: Sequence[str | Curve] = tuple(CURVES),
    methods: Sequence[str] = ("paper", "refined"),
    hover: bool = False,
    executor: Executor | None = None,
) -> PrimitiveComparison:
    """Rebuild every trial with each profile, curve and method, and test the differences.

    More strokes always raise the SNR, so all of them get one stroke for each speed peak.

    Args:
        ds: Planar or 3D recordings, in memory or in parts.
        by: A label whose levels are also tabulated and tested one by one.
        profiles: Names, or your own `Profile`s.
        curves: Names, or your own `Curve`s.
        methods: "paper", "refined" or both.
        hover: Also decompose the samples whose `contact` is 0.
        executor: A `concurrent.futures` executor or a Dask client; by default the local cores.
    """
    choices = product(
        _distinct("methods", methods, _as_method),
        _distinct("profiles", profiles, as_profile),
        _distinct("curves", curves, as_curve),
    )
    primitives = [Settings(p, c, method, hover, strokes="peaks") for method, p, c in choices]
    job = partial(_score_part, primitives, by)
    parts = list(run_all(job, loaders(ds, PART_SAMPLES), executor, "Comparing primitives"))
    if not parts:
        raise ValueError("The study has no parts.")
    scores, labels = (pd.concat(tables) for tables in zip(*parts, strict=True))
    if not labels.index.is_unique:
        twice = labels.index[labels.index.duplicated()][0]
        raise ValueError(f"Two parts both have a trial {twice!r}. Give each trial its own name.")
    order = labels.index.get_indexer(scores.trial).argsort(kind="stable")
    result = PrimitiveComparison(scores.iloc[order].reset_index(drop=True), labels, by)
    if len(result.left_out) == len(labels):
        raise ValueError(
            "No trial has strokes to compare: each needs a run of several samples that moves. "
            f"In trial {labels.index[0]}, {result.scores.status[0]}."
        )
    return result


def _score_part(
    primitives: list[Settings], by: str | None, load: Loader
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One worker's job: the scores of some trials with every primitive, and their labels."""
    ds = load()
    if by is not None:
        label(ds, by)
    fits = zip(primitives, extract_each(ds, primitives), strict=True)
    scores = {(s.method, s.profile.name, s.curve.name): quality for s, (_, quality) in fits}
    table = pd.concat(scores, names=PRIMITIVE).reorder_levels(["trial", *PRIMITIVE])
    return table.reset_index(), trial_labels(ds)


def _as_method(method: str) -> str:
    if method not in METHODS:
        raise ValueError(f'There is no method {method!r}. Choose "paper", "refined" or both.')
    return method


def _distinct(what: str, given: Any, find: Any) -> list[Any]:
    found = [
        find(each) for each in ([given] if isinstance(given, str | Profile | Curve) else given)
    ]
    names = [getattr(each, "name", each) for each in found]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"{what} must list one or more, each with a name of its own, not {names}.")
    return found
