import numpy as np
import pytest

import workbench as wb
from tests.langevin import truth


def beyond(result, lag):
    return float((abs(result.pacf) > result.threshold).sel(lag=lag).mean())


def test_residuals_are_white_only_under_the_right_model(bowl, bowl_fit):
    right = wb.residual_pacf(bowl_fit, bowl, lags=5)
    assert all(beyond(right, lag) < 0.11 for lag in range(1, 6))
    wrong = wb.fit_langevin(bowl, truth.POTENTIAL, method="paper", momentum=False)
    assert beyond(wb.residual_pacf(wrong, bowl), 1) > 0.95
    with pytest.raises(ValueError, match="as they were fitted"):
        wb.residual_pacf(wrong, wb.resample(bowl, 6))


def test_langevin_motion_gives_one_mass_at_every_rate():
    ds = truth.study(5, 60, trials=40, noise=0.055)
    table = wb.compare_rates(wb.fit_langevin(ds, truth.POTENTIAL), ds, [60, 30, 15, 0.1])
    np.testing.assert_allclose(table.estimate["mass"].iloc[:3], truth.MASS, rtol=0.1)
    np.testing.assert_allclose(table.estimate["target gaussian"].iloc[:3], truth.DEPTH, rtol=0.15)
    assert "nothing to fit" in table.note["mass"].iloc[3]


def test_simulated_trials_resemble_real_ones_only_under_the_right_model(bowl, bowl_fit):
    right = wb.compare_simulated(bowl_fit, bowl)
    assert right.overlap.min() > 0.7
    assert right.simulated["speed"] == pytest.approx(right.real["speed"], rel=0.03)
    wrong = wb.compare_simulated(wb.fit_langevin(bowl, wb.Polynomial(2)), bowl)
    assert wrong.overlap["dwell_target"] < 0.5


def test_bic_prefers_the_truth_and_needs_identical_rows(bowl, bowl_fit):
    others = [
        wb.fit_langevin(bowl, wb.Polynomial(4)),
        wb.fit_langevin(bowl, truth.POTENTIAL, momentum=False),
    ]
    table = wb.compare_models([*others, bowl_fit])
    assert table.index[0] == repr(truth.POTENTIAL) and table.delta_bic.iloc[1] > 10
    with pytest.raises(ValueError, match="different rows"):
        wb.compare_models([bowl_fit, wb.fit_langevin(wb.select(bowl, participant=1), None)])


def test_cross_validation_prefers_the_truth(bowl, bowl_fit):
    table = wb.cross_validate(bowl, {"bowl": wb.Polynomial(2), "true": truth.POTENTIAL}, folds=3)
    assert list(table.index) == ["true", "bowl"]
    assert table.difference["bowl"] < -3 * table.se["bowl"] < 0
    own = bowl_fit.log_likelihood / bowl_fit.steps
    assert own - 0.01 < table.log_likelihood["true"] < own
    with pytest.raises(ValueError, match='hold_out="trial"'):
        wb.cross_validate(wb.select(bowl, participant=1), None)


def test_whole_stimuli_are_held_out(search, search_fit):
    table = wb.cross_validate(
        search, [wb.Polynomial(4), search_fit.terms], "stimulus", 2, by="group"
    )
    assert table.index[0] == repr(search_fit.terms)
