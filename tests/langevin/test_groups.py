"""Comparing groups and testing designs, with the participant as the unit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import workbench as wb
from tests.langevin import truth
from workbench.langevin.fit.mixed.crossproducts import CrossProducts
from workbench.langevin.fit.mixed.inference import Estimates
from workbench.langevin.fit.mixed.model import MixedModel
from workbench.langevin.fit.mixed.structure import Coefficients, Structure
from workbench.langevin.fit.tables import rescaled

WELL = "target gaussian"


def compared(ds, by="group"):
    return wb.fit_langevin(ds, truth.POTENTIAL, by).comparisons.set_index("term")


def test_a_real_difference_is_found_with_the_participants_degrees_of_freedom():
    row = compared(truth.people(0, 10, ratio=3, trials_each=4)).loc[WELL]
    assert (row.level_a, row.level_b) == ("a", "b")
    assert row.p < 0.001 and abs(row.estimate - truth.DEPTH * 2 / 3) < 3.5 * row.se
    assert row.df == pytest.approx(18, abs=4)


@pytest.mark.parametrize("within", [False, True])
def test_people_who_merely_vary_rarely_differ(within):
    studies = [truth.people(seed, 3, within=within, trials_each=6) for seed in range(20)]
    rows = pd.DataFrame([compared(ds).loc[WELL] for ds in studies])
    assert (rows.p < 0.05).sum() <= 3
    assert stats.kstest(rows.p, "uniform").pvalue > 0.01
    assert rows.df.median() == pytest.approx(5 if within else 4, abs=1.5)


@pytest.mark.parametrize(
    ("name", "term"), [("mass", "mass"), ("noise", "noise"), ("bowl", "surface")]
)
def test_a_difference_in_anything_else_is_not_one_in_attraction(name, term):
    fit = wb.fit_langevin(truth.unlike_groups(0, name, per_group=6), truth.POTENTIAL, "group")
    table = fit.comparisons.set_index("term")
    clear = set(table.index[table.p_adjusted < 0.05])
    assert clear - {"target depth"} == {term}  # a depth is of the whole surface, over the noise
    dynamics = fit.dynamics.set_index(["term", "level"]).estimate
    for quantity in ("mass", "noise"):
        ratio = dynamics[quantity, "b"] / dynamics[quantity, "a"]
        assert ratio == pytest.approx(2 if quantity == name else 1, rel=0.15)
    assert dynamics["diffusion", "a"] == dynamics["noise", "a"] / 2


def test_degrees_of_freedom_follow_a_small_group_that_varies_more():
    df = [compared(truth.unequal_groups(seed)).df[WELL] for seed in range(3)]
    assert np.median(df) < 8  # of 18, as in Welch's test


def test_levels_keep_their_own_order(bowl):
    person = bowl.participant.values.astype(int)
    phase = pd.Categorical(np.where(person < 3, "pre", "post"), ["pre", "post"], ordered=True)
    ds = bowl.assign(phase=("trial", phase), day=("trial", np.where(person < 3, "day 2", "day 10")))
    ordered, natural = (compared(ds, by).loc["mass"] for by in ("phase", "day"))
    assert (ordered.level_a, ordered.level_b, natural.level_a) == ("pre", "post", "day 2")
    assert ordered.estimate == pytest.approx(natural.estimate)


def test_three_levels_are_compared_in_pairs(bowl):
    table = compared(bowl.assign(day=bowl.participant.astype(int) % 3), "day").loc[WELL]
    assert list(zip(table.level_a, table.level_b, strict=True)) == [(0, 1), (0, 2), (1, 2)]
    assert table.p_adjusted.min() == pytest.approx(min(3 * table.p.min(), 1))


def test_an_interval_and_its_p_value_agree(search_fit):
    for table in (search_fit.coefficients, search_fit.comparisons, search_fit.effects):
        table = table.dropna(subset="estimate")
        margin = (table.ci_high - table.ci_low) / 2
        t = abs(table.estimate) / margin * stats.t.isf(0.025, table.df)
        np.testing.assert_allclose(table.p, 2 * stats.t.sf(t, table.df), rtol=1e-6)


def test_a_formula_finds_learning_and_nothing_else():
    fit = wb.fit_langevin(truth.learners(0, gain=0.3), truth.POTENTIAL, formula="group * day")
    table = fit.effects.set_index(["term", "effect"])
    assert list(table.index[table.p < 0.004]) == [("target depth", "day"), (WELL, "day")]
    assert table.unit["target depth", "day"] == "log times as likely per day"
    assert table.loc[("mass", "group"), ["level_a", "level_b"]].tolist() == ["a", "b"]
    assert table.estimate[WELL, "day"] == pytest.approx(0.3 * truth.DEPTH, rel=0.3)
    assert table.df[WELL, "day"] == pytest.approx(10, abs=3)
    assert fit.findings[0].startswith("The attraction of the target rises by")


def test_an_effect_that_a_term_cannot_have_is_blank(search, search_fit):
    fit = wb.fit_langevin(search, search_fit.terms, formula="target")  # present or absent
    table = fit.effects.set_index("term")
    assert fit.converged and list(table.index[table.p.isna()]) == ["target depth", "target well"]
    pooled = wb.fit_langevin(search, search_fit.terms).coefficients.estimate["target well"]
    assert fit.coefficients.estimate["target well"] == pytest.approx(pooled, rel=0.15)


def test_a_formula_of_one_factor_is_by(search, search_fit):
    fit = wb.fit_langevin(search, search_fit.terms, formula="group")
    np.testing.assert_allclose(fit.effects.p[:2], search_fit.comparisons.p[:2], rtol=0.1)
    np.testing.assert_allclose(search_fit.effects.p, search_fit.comparisons.p)
    with pytest.raises(ValueError, match="Cannot read the formula"):
        wb.fit_langevin(search, None, formula="__import__('os').getcwd()")


def test_errors_follow_people_whose_coefficients_vary_together():
    """Each person has two coefficients that vary together, and are estimated together."""
    rng, people, ratios = np.random.default_rng(0), 30, []
    information = np.linalg.inv([[1.0, 0.95], [0.95, 1.0]]) * 4
    every = Coefficients.of([(0, 0, -1), (0, 1, -1)]), Coefficients.of([(0, 0, 0), (0, 1, 1)])
    unit = np.arange(people)
    structure = Structure(np.ones((1, 1)), 0 * unit, unit, *every, Coefficients.of([]))
    for _ in range(10):
        found = rng.standard_normal((people, 1)) + 0.1 * rng.standard_normal((people, 2))
        columns = np.concatenate([np.tile(np.eye(2), (people, 1, 1)), found[:, :, None]], axis=2)
        sums = columns.mT @ information @ columns
        products = CrossProducts(sums.sum(axis=0)[None], sums[:, :2], np.arange(2))
        solution, _ = MixedModel(products, structure).optimise(True, None, 1e-3)
        np.testing.assert_allclose(solution.influences(), (found - found.mean(0)) / people, 1e-6)
        modelled = np.sqrt(solution.estimates(1e6, False).covariance.diagonal())
        ratios.append(modelled / stats.sem(found))
    assert np.mean(ratios) < 0.9  # which is why the influences are needed


@pytest.mark.parametrize("reml", [True, False])
def test_satterthwaites_df_are_those_of_the_dense_model(reml):
    """Units of three cells, with two random coefficients at each level, against V written out."""
    rng = np.random.default_rng(0)
    unit = np.repeat(np.arange(5), 3)
    rows = rng.standard_normal((len(unit), 4, 3))
    sums = rows.mT @ rows
    fixed, of_units, of_cells = (
        Coefficients.of([(0, 0, a), (0, 1, b)]) for a, b in [(-1, -1), (0, 1), (2, 3)]
    )
    structure = Structure(np.ones((1, 1)), 0 * unit, unit, fixed, of_units, of_cells)
    model = MixedModel(CrossProducts(sums.sum(axis=0)[None], sums[:, :2], np.arange(2)), structure)
    variances = np.array([0.5, 0.2, 0.3, 0.0])
    found = model.solve(variances, reml).estimates(np.inf, trust_zeros=False).table()

    x = rows[:, :, :2].reshape(-1, 2)
    owners = unit.repeat(4), np.arange(len(unit)).repeat(4)
    parts = [np.outer(c, c) * (owner == owner[:, None]) for owner in owners for c in x.T]
    inverse = np.linalg.inv(np.eye(len(x)) + np.tensordot(variances, parts, 1))
    covariance = np.linalg.inv(x.T @ inverse @ x)
    p = inverse - reml * inverse @ x @ covariance @ x.T @ inverse
    information = [[np.trace(p @ a @ p @ b) / 2 for a in parts] for b in parts]
    weights = inverse @ x @ covariance
    slopes = np.array([np.diag(weights.T @ part @ weights) for part in parts])
    df = 2 * covariance.diagonal() ** 2 / np.diag(slopes.T @ np.linalg.solve(information, slopes))
    np.testing.assert_allclose(found[["se", "df"]].T, [np.sqrt(covariance.diagonal()), df])


def test_a_stored_spread_gives_satterthwaites_df_whatever_the_units():
    rng = np.random.default_rng(0)
    se = np.array([1e-12, 1.0, 1e6])
    halves = 0.1 * rng.standard_normal((2, 3, 3))
    spread = (halves + halves.mT) * np.outer(se, se)
    estimates = Estimates.from_spread(se, np.diag(se**2), spread, np.inf)
    np.testing.assert_allclose(estimates.spread, spread)
    slopes = rng.standard_normal((4, 3)) / se
    errors = np.einsum("ka,jab,kb->jk", slopes, spread, slopes)
    df = 2 * (slopes**2 @ se**2) ** 2 / np.sum(errors**2, axis=0)
    np.testing.assert_allclose(estimates.table(slopes).df, df)


def test_an_interaction_with_a_group_leaves_days_their_own_variation():
    ds = truth.learners(0, gain=0.0, per_group=3)
    fit = wb.fit_langevin(wb.exclude(ds, day=3), truth.POTENTIAL, formula="group * day")
    assert list(fit.variation) == ["participant", "condition within participant"]


def test_a_rescaled_test_keeps_its_p_whatever_the_sign():
    test = np.array([[0.4, 0.1, 60, 0.001, 0.2, 0.6]] * 2)
    expected = [[0.1, 0.025, 60, 0.001, 0.05, 0.15], [-0.1, 0.025, 60, 0.001, -0.15, -0.05]]
    assert rescaled(test, np.array([0.1, -0.1])) == pytest.approx(np.array(expected))
