"""What is fitted is what is returned, and a small change of the data changes little."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.langevin import devices, real, truth
from workbench.langevin.fit import typical_residuals
from workbench.langevin.fit.corrected import estimation

CALM = 0.25  # the noise inside the spot, as a share of that outside
BOWL = wb.Well("home")
WITH_DRAG = BOWL + wb.Drag("home", 1.0)


def calm_spot(people, seconds, rate=30, substeps=20, mass=0.2):
    """Simulated movers in a bowl, whose random force is weaker within 1 of its middle."""
    rng = np.random.default_rng(0)
    h = 1 / (rate * substeps)
    position, velocity = rng.standard_normal((2, people, 2))
    kicks = rng.standard_normal((seconds * rate, substeps, people, 2)) * np.sqrt(6 * h)
    path = []
    for sample in kicks:
        for kick in sample:
            inside = (position**2).sum(axis=1, keepdims=True) < 1
            velocity += (kick * np.sqrt(CALM) ** inside - h * (position + velocity)) / mass
            position = position + h * velocity
        path.append(position)
    frame = pd.DataFrame(np.stack(path, axis=1).reshape(-1, 2), columns=["x", "y"])
    frame["participant"] = np.repeat(np.arange(people), len(path))
    frame["time"] = np.tile(np.arange(len(path)) / rate, people)
    return wb.from_frame(frame, features=truth.HOME)


def test_a_calm_spot_keeps_its_noise_factor_in_the_model_and_in_held_out_scores():
    ds = calm_spot(people=12, seconds=40)
    fits = {"drag": wb.fit_langevin(ds, WITH_DRAG), "none": wb.fit_langevin(ds, BOWL)}
    assert fits["drag"].model.noise_factors["home drag"] == pytest.approx(CALM, rel=0.15)
    assert abs(fits["drag"].coefficients.estimate["home drag"]) < 0.25
    by_bic = wb.compare_models(fits).delta_bic["none"] / 2 / fits["drag"].steps
    held_out = wb.cross_validate(ds, {"drag": WITH_DRAG, "none": BOWL}, folds=2)
    assert by_bic > 0.1 and -held_out.difference["none"] == pytest.approx(by_bic, rel=0.15)


def test_a_fit_rescores_to_its_own_likelihood_also_once_saved(tmp_path):
    ds = devices.record(calm_spot(people=1, seconds=60), noise=0.02)
    fit = wb.fit_langevin(ds, WITH_DRAG, reml=False)
    wb.save(fit, tmp_path / "fit.nc")
    assert fit.tracker_noise.all()
    for each in (fit, wb.load(tmp_path / "fit.nc")):
        residuals = typical_residuals(each, each._treatment.samples(ds), np.zeros(1, int))
        prior = (np.log(each.model.noise_factors["home drag"]) / estimation.FACTOR_SD) ** 2
        assert -(residuals.deviance.sum() + prior) / 2 == pytest.approx(fit.log_likelihood, abs=0.1)


def test_converged_means_that_more_passes_change_nothing(search, search_fit, monkeypatch):
    monkeypatch.setattr(estimation, "TOLERANCE", 0.002)
    strict = search_fit.refit(search)
    changes = (strict.coefficients.estimate - search_fit.coefficients.estimate).abs()
    assert strict.converged and (changes < 0.1 * strict.coefficients.se).all()


def test_the_methods_name_only_what_was_done(bowl_fit, search_fit):
    assert not bowl_fit.tracker_noise.any() and "tracker" not in bowl_fit.methods
    assert "Holm" not in bowl_fit.methods and "memory" not in bowl_fit.methods
    assert all(words in search_fit.methods for words in ("tracker noise", "sandwich", "Holm"))


@pytest.mark.parametrize("seed", [0, 1])
def test_the_masss_interval_allows_for_tracker_errors_that_drift(seed):
    ds = devices.deliver("60 Hz, errors of 0.03 that drift for 0.05 s", seed, noise=0.055)
    fit = wb.fit_langevin(ds, truth.POTENTIAL)
    assert fit.mass < 0.95 * truth.MASS < truth.MASS < fit.mass_interval[1]


def test_the_rats_estimates_do_not_hang_on_a_rat_a_sample_or_the_unit(recordings):
    rats = real.rats(recordings)
    frame = wb.to_frame(rats)
    later = frame[frame.groupby("trial").cumcount() > 0]
    changed = [
        wb.from_frame(later, features=wb.feature_table(rats)),
        wb.exclude(rats, participant=rats.participant.values[0]),
    ]
    fit = wb.fit_langevin(rats, wb.default_potential(rats))
    for ds in changed:
        other = fit.refit(ds)
        changes = (other.coefficients.estimate - fit.coefficients.estimate).abs()
        assert (changes < fit.coefficients.se).all()
        assert other.model.force_memory > 0 and other.verdict == fit.verdict
    inches = wb.scale(rats, 1 / 2.54)
    other = wb.fit_langevin(inches, wb.default_potential(inches))
    np.testing.assert_allclose(other.coefficients.p, fit.coefficients.p, rtol=0.02, atol=1e-6)


def test_many_short_tracks_do_not_explain_away_their_own_noise():
    terms = wb.Polynomial(2) + wb.Gaussian("home", 0.8)
    strengths = {"x^2": 0.5, "y^2": 0.5, "home gaussian": 2}
    model = wb.LangevinModel(terms, strengths, mass=0.2, noise=4, features=truth.HOME)
    starts = np.random.default_rng(0).normal(size=(500, 2)) - [1, 0]
    fit = wb.fit_langevin(wb.simulate(model, 500, 5 / 60, seed=0, start=starts), terms)
    assert 0.1 < fit.mass < 0.4  # tracks of under half a mass tell it no better


def test_a_formula_of_one_factor_gives_the_p_values_of_by(search, search_fit):
    effects = search_fit.refit(search, by=None, formula="group").effects
    assert search_fit.tracker_noise.all()
    np.testing.assert_allclose(effects.p, search_fit.comparisons.p, rtol=1e-3)
