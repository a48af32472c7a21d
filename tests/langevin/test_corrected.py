from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.langevin import truth
from workbench.langevin.fit import fitting
from workbench.langevin.fit.recording import samples

CUT_OFF = wb.Well("target", 0.5) + wb.Polynomial(4)


def drawn_apart(fit, other):
    """Both fits' comparisons but for the depths, whose placebos are drawn and so nearly agree."""
    is_depth = fit.comparisons.term.str.endswith("depth")
    changes = (fit.comparisons.estimate - other.comparisons.estimate) / fit.comparisons.se
    assert is_depth.any() and changes[is_depth].abs().max() < 0.05
    return fit.comparisons[~is_depth], other.comparisons[~is_depth]


def covers(row, value, slack=3.5):
    return abs(row.estimate - value) < slack * row.se


@pytest.mark.parametrize(("rate", "noise"), [(12, 0), (12, 0.055), (60, 0.055), (240, 0.055)])
def test_mass_forces_and_noise_are_recovered(rate, noise):
    fit = wb.fit_langevin(truth.study(1, rate, noise=noise), truth.POTENTIAL)
    assert fit.converged
    assert fit.mass == pytest.approx(truth.MASS, rel=0.08)
    assert covers(fit.coefficients.loc["target gaussian"], truth.DEPTH)
    true = truth.true_force(fit.model.visited)
    assert (fit.force(fit.model.visited) * true).sum() / (true**2).sum() == pytest.approx(
        1, abs=0.08
    )
    variance = 2 * truth.MASS * truth.SPEED_SD**2
    np.testing.assert_allclose(fit.noise.estimate, [variance, variance, 0], atol=0.12 * variance)
    np.testing.assert_allclose(fit.tracker_noise, noise, atol=0.02 if rate == 12 else 0.002)


@pytest.mark.parametrize("dims", [1, 3])
def test_one_and_three_axes(dims):
    fit = wb.fit_langevin(truth.study(2, 30, trials=40, dims=dims), truth.POTENTIAL)
    assert fit.mass == pytest.approx(truth.MASS, rel=0.12)
    assert covers(fit.coefficients.loc["target gaussian"], truth.DEPTH)
    assert len(fit.noise) == dims * (dims + 1) // 2


def test_cut_off_wells_and_drag_are_told_apart():
    ds = truth.study(3, 60, gaussian=0.0, well=13.0, drag=2.0)
    table = wb.fit_langevin(ds, CUT_OFF + wb.Drag("target", 0.5)).coefficients
    assert table.estimate["target well"] == pytest.approx(13, rel=0.08)
    assert table.estimate["target drag"] == pytest.approx(2, rel=0.12)


def test_averaging_along_the_step_recovers_a_narrow_well():
    fit = wb.fit_langevin(truth.study(0, 12, trials=240, gaussian=0.0, well=13.0), CUT_OFF)
    assert fit.coefficients.estimate["target well"] == pytest.approx(13, rel=0.08)
    assert any("step" in note and "long" in note for note in fit.notes)


def test_without_momentum_tracker_noise_does_not_pass_for_attraction():
    rng, dt, k = np.random.default_rng(0), 0.02, 1.5
    x, decay = np.zeros((2000, 30, 2)), np.exp(-k * dt)
    for i in range(1, len(x)):
        x[i] = decay * x[i - 1] + rng.normal(0, np.sqrt((1 - decay**2) / (2 * k)), (30, 2))
    frame = pd.DataFrame((x + rng.normal(0, 0.2, x.shape)).reshape(-1, 2), columns=["x", "y"])
    frame = frame.assign(
        trial=np.tile(np.arange(30), 2000), time=np.repeat(np.arange(2000) * dt, 30)
    )
    ds = wb.from_frame(frame, features=pd.DataFrame({"kind": ["home"], "x": 0, "y": 0}))
    fit = wb.fit_langevin(ds, wb.Well("home"), momentum=False)
    assert fit.mass == 0
    assert fit.coefficients.estimate["home well"] == pytest.approx(k / 2, rel=0.08)
    np.testing.assert_allclose(fit.tracker_noise, 0.2, rtol=0.05)


@pytest.mark.parametrize(
    ("rate", "noise", "length"), [(12, 0, 8), (60, 0.055, 10), (240, 0.055, 60)]
)
def test_short_stretches_do_not_bias_the_mass(rate, noise, length):
    ds = truth.study(1, rate, trials=40 if rate > 60 else 120, noise=noise)
    broken = ds.assign(run=("sample", np.arange(ds.sizes["sample"]) // length))
    assert wb.fit_langevin(broken, truth.POTENTIAL).mass == pytest.approx(truth.MASS, rel=0.08)


@pytest.mark.parametrize(
    ("scale", "shift"), [((1, 1), 5e6), ((25.4, 25.4), 0), ((-1, 1), 0), ((1e-4, 1e-4), 1)]
)
def test_the_frame_of_reference_does_not_matter(search, search_fit, scale, shift):
    moved = search.copy(deep=True)
    for name in ("position", "feature_position"):
        moved[name].values[:] = search[name].values * scale + shift
    wells = sum(wb.Well(kind, 0.5 * scale[1]) for kind in ("target", "distractor"))
    fit = wb.fit_langevin(moved, wells + wb.Polynomial(4), "group")
    assert fit.mass == pytest.approx(search_fit.mass, rel=2e-3)
    found, expected = fit.comparisons, search_fit.comparisons
    if min(scale) < 0:  # mirrored data meet other placebos
        found, expected = drawn_apart(fit, search_fit)
    np.testing.assert_allclose(found.p, expected.p, rtol=2e-2)
    points, labels = search_fit.model.visited[:50], {"stimulus": "s01", "group": "blind"}
    forces = fit.force(points * scale + shift, **labels) / scale
    np.testing.assert_allclose(forces, search_fit.force(points, **labels), atol=0.03)


def test_order_and_division_into_parts_do_not_matter(search, search_fit, monkeypatch):
    frame = wb.to_frame(search).sort_values(["stimulus", "trial", "time"])
    monkeypatch.setattr(fitting, "PART_SAMPLES", 2000)
    monkeypatch.setattr(samples, "BLOCK_SAMPLES", 3000)
    fit = wb.fit_langevin(
        wb.from_frame(frame, None, wb.feature_table(search)), search_fit.terms, "group"
    )
    assert fit.log_likelihood == pytest.approx(search_fit.log_likelihood, abs=0.03)
    pd.testing.assert_frame_equal(*drawn_apart(fit, search_fit), rtol=5e-3)


def test_a_spline_finds_the_bowl_and_stays_flat_without_one(bowl):
    fit = wb.fit_langevin(bowl, wb.Gaussian("target", truth.WIDTH) + wb.Spline())
    true, fitted = truth.true_force(fit.model.visited), fit.force(fit.model.visited)
    assert np.std(fitted - true) < 0.25 * np.std(true)
    free = wb.simulate(wb.LangevinModel(None, mass=0.2, noise=6, rate=12), 200, 3, seed=0)
    flat = wb.fit_langevin(free, wb.Spline())
    assert np.std(flat.force(flat.model.visited)) < 0.1 * np.std(true)


def test_a_width_is_estimated(bowl, bowl_fit):
    fit = wb.fit_langevin(bowl, wb.Gaussian("target", "estimate") + wb.Polynomial(4))
    size = fit.sizes.loc["target gaussian"]
    assert size.estimate == pytest.approx(truth.WIDTH, rel=0.08) == fit.terms.terms[0].width
    assert size.ci_low < size.estimate < size.ci_high < 1.3 * size.ci_low
    assert fit.log_likelihood > bowl_fit.log_likelihood - 0.01
    assert fit.n_parameters == bowl_fit.n_parameters + 1


def test_your_own_terms_fit_like_the_built_in_ones(bowl, bowl_fit, tmp_path):
    pit = wb.Radial("target", lambda d: -np.exp(-(d**2) / (2 * truth.WIDTH**2)), "pit")
    quartic = wb.Field("quartic", lambda points: (points**4).sum(axis=1))
    fit = wb.fit_langevin(bowl, pit + quartic)
    assert covers(fit.coefficients.loc["target pit"], truth.DEPTH)
    assert covers(fit.coefficients.loc["quartic"], truth.BOWL)
    wb.save(fit, tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="terms="):
        wb.load(tmp_path / "fit.nc")
    again = wb.load(tmp_path / "fit.nc", terms=pit + quartic)
    np.testing.assert_array_equal(again.force([[1.0, 2.0]]), fit.force([[1.0, 2.0]]))


def test_the_surface_has_intervals_and_fades_away_from_the_data(bowl_fit):
    points = np.array([[-2.0, -1.5], [0, 0], [3, 3], [30, 0]])
    table = bowl_fit.potential_interval(points)

    def true(r):
        squares = ((r[:, None] - truth.WELLS) ** 2).sum(axis=2)
        bells = np.exp(-squares / (2 * truth.WIDTH**2)).sum(axis=1)
        return truth.BOWL * (r**4).sum(axis=1) - truth.DEPTH * bells

    expected = true(points) - true(bowl_fit.model.visited).mean()
    assert np.all(abs(table.estimate - expected) < 3.5 * table.se)
    assert table.se[3] > 100 * table.se[1]
    assert bowl_fit.support(points)[[0, 3]].tolist() == [1, 0]


def test_a_fit_survives_saving(search_fit, tmp_path):
    for result in (search_fit, search_fit.model):
        wb.save(result, tmp_path / "result.nc")
        again = wb.load(tmp_path / "result.nc")
        assert repr(again) == repr(result)
        assert wb.simulate(again, 3, 1, seed=0).identical(wb.simulate(result, 3, 1, seed=0))


def test_cautions_are_given_in_words(bowl, bowl_fit, search):
    assert "smoothed" in repr(wb.fit_langevin(wb.smooth(bowl, 3), truth.POTENTIAL))
    named = wb.select(bowl.assign(source=("trial", ["not upsampled"] * 80)), source="not upsampled")
    assert "upsampled" not in repr(wb.fit_langevin(named, None))
    failed = replace(bowl_fit, converged=False)
    assert "did not converge" in repr(failed)
    rng = np.random.default_rng(0)
    steps = rng.normal(size=(3000, 2))
    for i in range(1, len(steps)):
        steps[i] -= 0.7 * steps[i - 1]
    frame = pd.DataFrame(steps.cumsum(axis=0), columns=["x", "y"]).assign(time=np.arange(3000) / 10)
    zigzag = wb.fit_langevin(wb.from_frame(frame), None)
    assert np.isnan(zigzag.mass) and "no mass" in repr(zigzag)
    marked = search.assign(group=("trial", [f"<b>{g}</b>" for g in search.group.values]))
    assert "<b>" not in wb.fit_langevin(marked, wb.Well("target", 0.5), "group")._repr_html_()


@pytest.mark.parametrize("radius", [150, 500])
def test_cursors_brake_at_their_target_but_are_no_langevin_motion(recordings, radius):
    tables = {name: recordings / f"mouse/{name}.csv" for name in ("trials", "features")}
    ds = wb.read(recordings / "mouse/samples.csv.gz", **tables)
    fit = wb.fit_langevin(
        ds, wb.Well("target", radius) + wb.Drag("target", radius) + wb.Polynomial(4)
    )
    assert fit.converged and (fit.verdict, fit.findings) == ("fails", [])
    assert fit.coefficients.ci_low["target well"] > 0 < fit.coefficients.estimate["target drag"]
    assert np.isfinite(fit.mass) or "no mass" in repr(fit)


def test_elk_fit_without_momentum(recordings):
    fit = wb.fit_langevin(wb.read(recordings / "elk.csv", rate=1), wb.Polynomial(4), momentum=False)
    assert fit.converged and fit.mass == 0
    assert np.isfinite(fit.coefficients.to_numpy()).all()


def test_the_model_is_handed_over_before_the_fit_is_returned():
    models = []
    fit = wb.fit_langevin(
        truth.study(0, rate=12, trials=8), truth.POTENTIAL, on_model=models.append
    )
    assert len(models) == 1
    assert models[0] is fit.model
