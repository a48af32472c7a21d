"""The pACF and the paper's fit against R, on the study that reference/make.R simulates."""

from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import workbench as wb

FOLDER = Path(__file__).parent / "reference"
R_NAMES = {
    "intercept": "(Intercept)",
    "intercept [1 - 0]": "group",
    "r[i]": "r1",
    "r[i-1]": "r2",
    "x^2": "square",
    **{f"{axis}^3": f"cube.{axis}" for axis in "xy"},
    **{f"{axis}^4": f"fourth.{axis}" for axis in "xy"},
}
for kind in ("target", "distractor"):
    R_NAMES |= {f"{kind} well {axis}": f"{kind}.{axis}" for axis in "xy"}
    R_NAMES |= {f"{kind} well {axis} [1 - 0]": f"group:{kind}.{axis}" for axis in "xy"}


@pytest.fixture(scope="module")
def study():
    return wb.read(FOLDER / "simulated_samples.csv", features=FOLDER / "simulated_features.csv")


def test_yule_walker_equals_rs_pacf(study):
    r = pd.read_csv(FOLDER / "pacf.csv")
    ours = wb.pacf(study, 5, method="yule-walker").pacf.to_series()
    keys = zip(r.participant.astype(str) + "/" + r.trial.astype(str), r.axis, r.lag, strict=True)
    assert len(ours) == len(r)
    assert_allclose(ours.loc[list(keys)], r.pacf, rtol=0, atol=1e-9)


@pytest.mark.parametrize("reml", [False, True])
def test_the_papers_fit_equals_lme4s(study, reml):
    wells = sum(wb.Well(kind, 2, per_axis=True) for kind in ("target", "distractor"))
    fit = wb.fit_langevin(study, wells + wb.Polynomial(4, cross=False), "group", "paper", reml=reml)
    ours = fit.coefficients.rename(R_NAMES)
    r = pd.read_csv(FOLDER / "lme4.csv", index_col=["reml", "name"]).loc[reml]
    assert sorted(ours.index) == sorted(r.index)
    assert (abs(ours.estimate[r.index] - r.estimate) < 1e-3 * r.se).all()
    assert_allclose(ours.se[r.index], r.se, rtol=1e-3)
    between_people = ["(Intercept)", "group"]
    assert_allclose(ours.df[between_people], r.df[between_people], rtol=0.15)
    scores = pd.read_csv(FOLDER / "lme4_scores.csv").iloc[0]
    assert_allclose([fit.log_likelihood, fit.bic], scores, rtol=0, atol=1e-3)
