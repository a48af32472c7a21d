"""The checks of a fit, and the verdict that they give."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.ndimage import uniform_filter1d
from scipy.stats import ks_2samp

import workbench as wb
from tests.langevin import real, truth
from tests.langevin.searches import TERMS, fit, study
from workbench.langevin.checks import TwinComparison, twins
from workbench.langevin.fit import Check, Residuals, judge
from workbench.langevin.fit.verdict import RateChange, autocorrelation, quick_checks

BOWL = wb.Polynomial(2)


def grades(checks):
    return {check.name: check.grade for check in checks}


def bowl_paths(mass, trials, samples, seed=0):
    model = wb.LangevinModel(BOWL, {"x^2": 0.5, "y^2": 0.5}, mass=mass, noise=4, rate=25)
    return wb.simulate(model, trials, (samples - 1) / 25, seed)


def residuals(errors, position=None):
    """From (trial, step, axis) errors, along a random walk unless positions are given."""
    trial, age = np.indices(errors.shape[:2]).reshape(2, -1)
    position = errors.cumsum(axis=1) - errors if position is None else position
    return Residuals(errors.reshape(-1, 2), 0 * age, age, trial, position.reshape(-1, 2))


def test_a_true_model_is_believed_on_the_checks_that_were_made():
    found = wb.check_fit(fit(), study(), radius=1.0)
    assert [each.grade for each in found] == ["passes"] * 4
    assert "The fit holds on residuals, the time course and sampling rates." in repr(fit())
    assert found.sentence.endswith("sampling rates and simulated trials.")
    assert found["simulated trials"].numbers.equals(wb.compare_simulated(fit(), study(), 1.0))
    assert found["residuals"].numbers.equals(wb.residual_pacf(fit(), study()))
    assert found["sampling rates"].numbers.estimate["mass"].iloc[0] == fit().mass
    assert grades(wb.check_fit(found.fit, study(), radius=1.0)) == grades(found)


@pytest.mark.parametrize("mass", [0, 0.2])
@pytest.mark.parametrize(("trials", "samples"), [(300, 6), (60, 20), (4, 200), (1, 3000)])
def test_simulated_studies_of_any_shape_hold(mass, trials, samples):
    ds = bowl_paths(mass, trials, samples)
    found = wb.check_fit(wb.fit_langevin(ds, wb.default_potential(ds)), ds)
    assert found.verdict == "holds", list(map(str, found))
    assert all((check.name in found.sentence) == (check.grade == "passes") for check in found)


def test_twins_of_short_tracks_that_begin_in_motion_are_as_fast():
    ds = truth.trap(0, np.arange(8) / 60, mass=0.5, springs=[1, 1], noise=4, trials=200)
    table = wb.compare_simulated(wb.fit_langevin(ds, wb.Well("home")), ds)
    assert table.simulated["speed"] == pytest.approx(table.real["speed"], rel=0.08)


@pytest.mark.parametrize("correlation", [0, 0.3])
def test_the_autocorrelation_of_many_short_tracks_is_not_pulled_down(correlation):
    noise = np.random.default_rng(0).standard_normal((5000, 5, 2))
    weight = correlation and 1 / 3  # a moving average with this weight has 0.3 at lag 1
    found = residuals(noise[:, 1:] + weight * noise[:, :-1])
    worst = autocorrelation(found.errors.T, found.age)
    assert worst.value == pytest.approx(correlation * 3 / 4, abs=0.02)  # 3 pairs in 4 steps


def test_a_failing_check_goes_with_the_fit_to_files_and_simulations(tmp_path):
    slow = replace(fit(), model=fit().model.replace(noise=0.1))
    checked = wb.check_fit(slow, study()).fit
    assert (slow.verdict, checked.verdict, checked.findings) == ("holds", "fails", [])
    assert checked.coefficients is slow.coefficients
    wb.save(checked, tmp_path / "fit.nc")
    loaded = wb.load(tmp_path / "fit.nc")
    assert loaded.checks == checked.checks
    assert "The fit fails on simulated trials" in repr(loaded)
    with pytest.warns(RuntimeWarning, match="fails on simulated trials"):
        paths = wb.simulate(loaded, 6, 1, seed=0, until="target")
    assert "fails on simulated trials" in wb.arrival_times(paths).findings[-1]


def test_paths_from_a_doubtful_fit_say_so_and_others_say_nothing():
    doubtful = replace(fit(), checks=(Check("residuals", "is doubtful", "they have a pattern"),))
    assert "doubtful on residuals" in wb.simulate(doubtful, 2, 1).attrs["verdict"]
    assert "doubtful on residuals" in wb.simulate_twins(doubtful, study()).attrs["verdict"]
    assert "verdict" not in wb.simulate(fit(), 2, 1).attrs


@pytest.mark.parametrize(
    ("given", "verdict"),
    [
        (["passes", "does not apply"], "holds"),
        (["does not apply"], "doubtful"),
        (["passes", "cannot be judged"], "doubtful"),
        (["is doubtful", "fails"], "fails"),
        ([], "doubtful"),
    ],
)
def test_only_a_check_that_applies_can_raise_a_doubt(given, verdict):
    assert judge(True, [Check("it", grade, "") for grade in given])[0] == verdict


def test_stored_fits_keep_their_checks():
    folder = Path(__file__).parents[1] / "io" / "stored"
    first, second = (wb.load(folder / f"LangevinFit.v{version}.nc") for version in (1, 2))
    assert (first.checks, first.verdict) == ((), "doubtful")
    assert grades(second.checks)["sampling rates"] == "cannot be judged"


def test_movement_with_a_longer_memory_fails_on_its_residuals():
    smoothed = uniform_filter1d(study().position.values.reshape(24, -1, 2), 6, axis=1)
    ds = study().assign(position=study().position.copy(data=smoothed.reshape(-1, 2)))
    wrong = wb.fit_langevin(ds, TERMS, clean=False)
    assert grades(wrong.checks)["residuals"] == "fails"
    assert (wrong.verdict, wrong.findings, wrong.summary().tables) == ("fails", [], {})
    assert "wb.measures" in repr(wrong) and "attracts" not in repr(wrong)


@pytest.mark.parametrize(
    ("mass", "log_se", "grade"),
    [
        (0.4, 0.001, "passes"),  # clear, but no more than the mass's interval allows for
        (1.2, 0.7, "passes"),  # large, but within chance
        (0.6, 0.01, "is doubtful"),
        (0.15, 0.01, "is doubtful"),
        (1.2, 0.01, "fails"),
    ],
)
def test_a_change_with_the_rate_counts_if_it_is_clear_and_large(mass, log_se, grade):
    white = residuals(np.random.default_rng(0).standard_normal((5, 30, 2)))
    change = RateChange(True, 0.05, 0.3, 0.2, mass, log_se)
    assert grades(quick_checks(white, change))["sampling rates"] == grade
    assert grades(quick_checks(white))["sampling rates"] == "does not apply"


@pytest.mark.parametrize(
    ("straight", "scale", "push", "grade"),
    [
        (True, 1, 0, "passes"),
        (True, [2, 1], 0, "fails"),  # the noise lies along the way
        (True, 1, 1, "fails"),
        (False, [2, 1], 0, "passes"),
        (False, np.repeat([2.5, 1], 30)[:, None], 0, "is doubtful"),
        (False, np.repeat([5, 1], 30)[:, None], 0, "fails"),
    ],
)
def test_a_plan_shows_in_the_time_course(straight, scale, push, grade):
    errors = np.random.default_rng(0).standard_normal((60, 60, 2)) * scale
    errors[:, :20, 0] += push
    line = np.broadcast_to(np.outer(np.arange(60), [1.0, 0]), errors.shape)
    found = quick_checks(residuals(errors, line if straight else None))
    assert grades(found)["the time course"] == grade


def test_twins_that_are_too_fast_or_elsewhere_fail():
    trials, made = twins(fit(), study())
    fast = TwinComparison(trials, made.assign(time=made.time / 3), 1.0).grades(3)
    away = TwinComparison(trials, made.assign(position=made.position + 4), 1.0).grades(3)
    assert (fast["speed"], fast["occupancy"]) == ("fails", "passes")
    assert (away["speed"], away["occupancy"]) == ("passes", "fails")


def test_overlap_is_one_less_the_kolmogorov_smirnov_distance():
    compared = TwinComparison(*twins(fit(), study()), 1.0)
    for name in ("speed", "visits_target", "arrival_target"):
        expected = ks_2samp(compared.real[name].dropna(), compared.made[name].dropna()).statistic
        assert compared.table.overlap[name] == pytest.approx(1 - expected)


def test_the_rats_twins_are_too_crooked_at_every_seed(recordings):
    rats = real.rats(recordings)
    fitted = wb.fit_langevin(rats, wb.default_potential(rats), formula="group * day")
    for seed in range(3):
        found = wb.check_fit(fitted, rats, seed=seed)
        assert found.verdict == "doubtful" and "straightness" in found["simulated trials"].sentence
    assert found.fit.findings


@pytest.mark.parametrize("name", ["bead", "neutrophils"])
def test_a_massless_bead_and_short_cell_tracks_hold(recordings, name):
    ds = wb.read(recordings / f"{name}.csv.gz")
    assert wb.check_fit(wb.fit_langevin(ds, BOWL), ds).verdict == "holds"


def test_labels_that_are_named_like_measures_are_not_compared():
    labelled = study().assign(visits_before=("trial", pd.Index(["no", "yes"] * 12, dtype=object)))
    assert "visits_before" not in wb.compare_simulated(fit(), labelled).index


def test_strengths_are_on_one_scale_by_either_method():
    ours = fit().feature_strengths
    table = fit().coefficients.loc[[f"target well [{level}]" for level in ours.level]]
    assert ours.iloc[:, 3:].to_numpy() == pytest.approx(table[ours.columns[3:]].to_numpy())
    paper = wb.fit_langevin(study(), TERMS, "group", "paper")
    assert np.array(paper.feature_strengths.estimate) == pytest.approx(
        paper.model.strengths.loc["target well"].to_numpy()
    )
