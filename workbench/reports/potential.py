"""The potential report's side fits and tables, and what they show in words."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import workbench as wb
from workbench.langevin.checks import measure_in_words
from workbench.langevin.fit import SIGNIFICANT
from workbench.langevin.states import StateFit
from workbench.langevin.terms import FeatureTerm
from workbench.reports.langevin import side_sample, varied, without
from workbench.reports.report import Report

DEGREES = range(2, 7)
STATE_SAMPLES = 500_000
STRONG = 10  # a difference in BIC

Variants = dict[str, dict[str, Any]]


def has_both_parts(fit: wb.LangevinFit) -> bool:
    """Whether both features and other terms shape the surface."""
    return len({isinstance(term, FeatureTerm) for term in without(fit.terms, wb.Drag)}) == 2


def as_published(potential: wb.Potential) -> wb.Potential:
    """The terms in the form of Table II: a strength for each axis, no cross terms and no Drag."""
    forms = {wb.Well: {"per_axis": True}, wb.Polynomial: {"cross": False}}
    terms = (replace(term, **forms.get(type(term), {})) for term in without(potential, wb.Drag))
    return wb.Potential(tuple(terms))


def side_by_side(fits: dict[str, wb.LangevinFit]) -> pd.DataFrame:
    """The mass and the feature strengths, with three columns for each method."""
    tables = []
    for method, fit in fits.items():
        table = fit.feature_strengths.drop(columns="shape").set_index(["term", "level"])
        mass = pd.DataFrame([[fit.mass, *fit.mass_interval]], [["mass"], [""]], table.columns)
        names = [method, f"{method} low", f"{method} high"]
        tables.append(pd.concat([mass, table]).set_axis(names, axis=1))
    table = pd.concat(tables, axis=1).rename_axis(["term", "level"])
    return table if table.index.get_level_values("level").any() else table.droplevel("level")


def describe_methods(fits: dict[str, wb.LangevinFit]) -> str:
    """Where the paper's method and the corrected one part."""
    corrected, paper = fits["corrected"], fits["paper"]
    masses = [f"{fit.mass:.3g} s" if fit.mass > 0 else "none" for fit in (paper, corrected)]
    words = "The paper's method gives a mass of {}, and the corrected one {}.".format(*masses)
    words = words if paper.mass > 0 or corrected.mass > 0 else "Neither method gives a mass."
    both = corrected.feature_strengths.merge(paper.feature_strengths, on=["term", "level"])
    opposed = both[
        (both.ci_low_x > 0) & (both.ci_high_y < 0) | (both.ci_high_x < 0) & (both.ci_low_y > 0)
    ]
    if len(opposed):
        words += f" They disagree on the sign of the {', '.join(opposed.term.unique())}."
        if _brakes(corrected) and not _brakes(paper) and (opposed.estimate_y < 0).all():
            words += " The paper's model has no drag, so it reads braking as repulsion."
    counts = [int((fit.comparisons.p_adjusted < SIGNIFICANT).sum()) for fit in (paper, corrected)]
    if counts[0] > counts[1]:
        words += (
            f" By {paper.by}, the paper's method finds {counts[0]} significant "
            f"difference{'s' * (counts[0] > 1)} and the corrected one {counts[1] or 'none'}; only "
            "the corrected one allows for differences between people."
        )
    return words


def _brakes(fit: wb.LangevinFit) -> bool:
    return any(isinstance(term, wb.Drag) for term in fit.terms)


def momentum_variants(fit: wb.LangevinFit) -> Variants:
    """With and without momentum, and with the fit's Drag if it has any."""
    plain = without(fit.terms, wb.Drag)
    variants: Variants = {"momentum with drag": {}} if _brakes(fit) else {}
    return variants | {
        "momentum alone" if variants else "momentum": {"potential": plain, "momentum": True},
        "no momentum": {"potential": plain, "momentum": False},
    }


def degree_variants(fit: wb.LangevinFit) -> Variants:
    """The fit's other terms, with each degree of polynomial."""
    own = [term for term in fit.terms if isinstance(term, wb.Polynomial)]
    rest, cross = without(fit.terms, wb.Polynomial, wb.Spline, wb.Drift), all(t.cross for t in own)
    variants: Variants = {"no polynomial": {"potential": rest}}
    for degree in sorted({*DEGREES, *(term.degree for term in own)}):
        variants[f"degree {degree}"] = {"potential": rest + wb.Polynomial(degree, cross)}
    return variants | ({"spline": {}} if any(term.penalised for term in fit.terms) else {})


def intercept_variants(published: wb.LangevinFit) -> Variants:
    """The paper's one intercept for all axes, and one for each."""
    shared = without(published.terms, wb.Drift)
    return {
        "one shared intercept": {"potential": shared},
        "an intercept for each axis": {"potential": shared + wb.Drift()},
    }


def by_bic(
    report: Report, fit: wb.LangevinFit, sample: xr.Dataset, variants: Variants
) -> pd.DataFrame:
    """`wb.compare_models` of the variants that can be fitted, in their own order."""
    fits, refused = {}, {}
    for name, changes in variants.items():
        try:
            fits[name] = varied(fit, sample, report, **changes)
        except ValueError as error:
            refused[name] = error
    if len(fits) < 2:
        raise next(iter(refused.values()))
    if refused:
        report.left_out(f"The models with {', '.join(refused)}. {next(iter(refused.values()))}")
    return (
        wb.compare_models(fits)
        .loc[list(fits)]
        .round({"log_likelihood": 1, "bic": 1, "delta_bic": 1})
    )


def best_by_bic(table: pd.DataFrame) -> str:
    """The best model and how far it leads, and what doing without momentum would cost."""
    ranked = table.delta_bic.sort_values(kind="stable")
    rivals = ranked.iloc[1:] if "no momentum" in ranked else ranked.iloc[1:2]
    leads = [
        f"to {name} (by {lead:,.0f})" if lead > STRONG else f"weakly to {name} (by {lead:.1f})"
        for name, lead in rivals.items()
    ]
    return f"{ranked.index[0]} {' and '.join(leads)}"


def mean_measures(table: pd.DataFrame, splits: list[str]) -> pd.DataFrame:
    """Each measure's mean and its standard error between participants, or else between trials."""
    values = [name for name in table if name not in table.attrs.get("labels", [])]
    people = "participant" in table and table.participant.nunique() > 1
    unit = table.participant if people else table.index
    level = table[splits].astype(str).agg(", ".join, axis=1) if splits else ["all"] * len(table)
    means = table[values].groupby([np.asarray(level), np.asarray(unit)]).mean().groupby(level=0)
    summary = pd.concat({"mean": means.mean().stack(), "se": means.sem().stack()}, axis=1)
    summary["participants" if people else "trials"] = means.count().stack()
    summary = summary.swaplevel().loc[values].rename_axis(["measure", ", ".join(splits) or "level"])
    return summary if splits else summary.droplevel(1)


def describe_measures(tests: pd.DataFrame, by: str) -> str:
    """The result of `wb.compare_groups` on the trials' measures."""
    found = tests[tests.p_adjusted < SIGNIFICANT].sort_values("p_adjusted", kind="stable")
    parts = [
        f"{measure_in_words(row.term)} is {'higher' if row.estimate > 0 else 'lower'} for "
        f"{row.level_b} than for {row.level_a}"
        for row in found.head(4).itertuples()
    ]
    if not parts:
        return f"No measure of the trials differs by {by} (every adjusted p is 0.05 or more)."
    more = f"; and {len(found) - len(parts)} more" if len(found) > len(parts) else ""
    return f"The trials differ by {by} (adjusted p under 0.05): {'; '.join(parts)}{more}."


def number_of_states(states: Any) -> int:
    """The parameter `states` as a number; true means two, and 0 none."""
    if not isinstance(states, int | None) or (states or 0) < 0:
        raise ValueError(f"states must be a number of hidden states, such as 2, not {states!r}.")
    return 2 if states is True else int(states or 0)


def hidden_states(report: Report, fit: wb.LangevinFit, study: xr.Dataset, count: int) -> StateFit:
    """The fit's terms with a strength in each state. Drag goes: a slow state takes its place."""
    terms = without(fit.terms, wb.Drag, wb.Spline)
    if any(term.penalised for term in fit.terms):
        report.left_out("The spline, in the hidden states only. They have a quartic in its place.")
        terms += wb.Polynomial(4)
    sample = side_sample(report, fit, study, "the hidden states", STATE_SAMPLES)
    options: dict[str, Any] = {
        "by": fit.by,
        "momentum": fit.design.momentum,
        "executor": report.executor,
    }
    return wb.fit_states(sample, terms, count, report.parameters["seed"], **options)


def state_tables(hidden: StateFit) -> dict[str, tuple[pd.DataFrame, str]]:
    """The tables that have rows, each with its caption."""
    strengths = hidden.strengths.rename(columns="state {}".format).rename_axis(columns=None)
    tables = {
        "dynamics": (hidden.dynamics, "The states, slowest first; times are in seconds"),
        "strengths": (strengths, "Strengths in each state, with friction 1"),
        "odds": (hidden.switching, "Log odds of switching in one step, against staying"),
        "occupancy": (hidden.occupancy(), "Share of time and dwell time in each state"),
    }
    with suppress(ValueError):  # the findings say why the levels cannot be compared
        caption = f"Level b minus level a, for states decoded without knowing the {hidden.by}"
        tables["tests"] = hidden.compare(), caption
    return {name: entry for name, entry in tables.items() if entry[0].size}
