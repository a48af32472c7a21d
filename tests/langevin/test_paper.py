import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import workbench as wb
from data import make_search
from tests.langevin import truth


@pytest.mark.parametrize("reml", [False, True])
def test_the_papers_model_equals_lme4s(recordings, reml):
    folder = recordings / "reference"
    ds = wb.read(folder / "samples.csv", features=folder / "features.csv")
    wells = sum(wb.Well(kind, 5, per_axis=True) for kind in ("target", "distractor"))
    fit = wb.fit_langevin(ds, wells + wb.Polynomial(4, cross=False), "atypical", "paper", reml=reml)
    reference = json.loads((folder / "lme4.json").read_text())["three_level"]
    r = {
        k: np.array(list(reference["REML" if reml else "ML"][k].values()))
        for k in ("coef", "se", "df")
    }
    assert fit.log_likelihood == pytest.approx(reference["ML"]["logLik"], abs=1e-3)
    assert fit.bic == pytest.approx(reference["ML"]["BIC"], abs=1e-2)
    assert np.all(abs(fit.coefficients.estimate - r["coef"]) < 1e-3 * r["se"])
    np.testing.assert_allclose(fit.coefficients.se, r["se"], rtol=1e-3)
    np.testing.assert_allclose(fit.coefficients.df.iloc[0], r["df"][0], rtol=0.15)
    gamma1, gamma2 = r["coef"][2:4]
    assert fit.mass == pytest.approx(gamma1 * 0.08 / (2 * (1 + gamma2)), rel=1e-4)


def test_table_ii_is_found_again_in_paths_simulated_from_it():
    published = make_search.published_model(make_search.sheets(np.random.default_rng(1)))
    paths = wb.simulate(published, 280, 15, seed=2, start=(-4.5, -4.5))
    paths["group"] = (paths.group == "blind").astype(int)
    fit = wb.fit_langevin(paths, make_search.POTENTIAL, "group", "paper")
    expected = {"r[i]": make_search.GAMMA_1, "r[i-1]": make_search.GAMMA_2}
    for name, (base, extra) in make_search.TABLE_II.items():
        expected |= {name: base / 1000} | ({f"{name} [1 - 0]": extra / 1000} if extra else {})
    table = fit.coefficients
    z = (table.estimate - pd.Series(expected)) / table.se
    assert len(table) == z.count() == 17
    assert abs(z).max() < 3
    assert fit.mass == pytest.approx(0.1803, rel=0.03)
    assert fit.variation.residual.iloc[0] == pytest.approx(make_search.STEP_SD, rel=0.02)


def walks(people, trials, steps=60, seed=0):
    """One axis, with an intercept for each person and each trial; and its regression rows."""
    rng, frames = np.random.default_rng(seed), []
    for person, bias in enumerate(rng.normal(0, 0.5, people)):
        for trial in range(trials):
            x, own = np.zeros(steps), bias + rng.normal(0, 0.4)
            for i in range(2, steps):
                x[i] = own + 1.2 * x[i - 1] - 0.5 * x[i - 2] + rng.normal()
            frame = pd.DataFrame(
                {"participant": person, "trial": trial, "time": np.arange(steps) / 10}
            )
            frames.append(frame.assign(x=x, r1=np.roll(x, 1), r2=np.roll(x, 2)))
    frame = pd.concat(frames, ignore_index=True)
    return wb.from_frame(frame.drop(columns=["r1", "r2"])), frame[frame.time > 0.15]


@pytest.mark.parametrize("reml", [False, True])
def test_nested_intercepts_equal_statsmodels(reml):
    ds, rows = walks(people=8, trials=4)
    fit = wb.fit_langevin(ds, None, method="paper", reml=reml)
    nested = {"re_formula": "1", "vc_formula": {"trial": "0 + C(trial)"}}
    oracle = smf.mixedlm("x ~ r1 + r2", rows, groups="participant", **nested).fit(reml=reml)
    np.testing.assert_allclose(fit.coefficients.estimate, oracle.fe_params, atol=1e-4)
    sds = fit.variation.iloc[0][["participant", "trial"]]
    np.testing.assert_allclose(sds**2, [oracle.cov_re.iloc[0, 0], oracle.vcomp[0]], rtol=1e-2)
    assert reml or fit.log_likelihood == pytest.approx(oracle.llf, abs=1e-3)


def test_one_trial_is_least_squares_and_eq_10_fixes_the_first_coefficient():
    ds, rows = walks(people=1, trials=1, steps=300)
    for momentum, formula in [(True, "x ~ r1 + r2"), (False, "I(x - r1) ~ 1")]:
        fit = wb.fit_langevin(ds, None, method="paper", momentum=momentum)
        oracle = smf.ols(formula, rows).fit()
        np.testing.assert_allclose(fit.coefficients.estimate, oracle.params, atol=1e-9)
        np.testing.assert_allclose(fit.coefficients.se, oracle.bse)
        np.testing.assert_allclose(fit.coefficients.p, oracle.pvalues, rtol=1e-6)
        assert fit.log_likelihood == pytest.approx(oracle.llf)


def test_the_force_is_the_regression_over_its_gain():
    ds, _ = walks(people=1, trials=3)
    fit = wb.fit_langevin(ds, None, method="paper")
    intercept, gamma1, gamma2 = fit.coefficients.estimate
    expected = (intercept + (gamma1 + gamma2 - 1) * 2.0) / (0.1 * (1 + gamma2))
    assert fit.force([[2.0]])[0, 0] == pytest.approx(expected)


def test_bic_finds_momentum_the_degree_and_a_drift(bowl):
    def best(**models):
        fits = {
            k: wb.fit_langevin(bowl, p, method="paper", momentum=m) for k, (p, m) in models.items()
        }
        return wb.compare_models(fits).index[0]

    wells, quartic = wb.Gaussian("target", truth.WIDTH), wb.Polynomial(4, cross=False)
    assert best(eq9=(wells + quartic, True), eq10=(wells + quartic, False)) == "eq9"
    assert best(**{f"d{d}": (wells + wb.Polynomial(d, False), True) for d in (2, 4, 6)}) == "d4"
    assert (
        best(shared=(wells + quartic, True), own=(wells + quartic + wb.Drift(), True)) == "shared"
    )


def test_the_example_is_what_its_script_makes(tmp_path, search):
    make_search.main(tmp_path)
    tables = {name: tmp_path / f"search_{name}.csv" for name in ("trials", "features")}
    made = wb.read(tmp_path / "search_samples.csv.gz", **tables)
    assert wb.trial_labels(made).equals(wb.trial_labels(search))
    assert (made.sizes["trial"], len(set(made.stimulus.values))) == (80, 14)
    np.testing.assert_allclose(made.position, search.position, atol=2e-3)
