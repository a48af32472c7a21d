"""Recordings as devices deliver them."""

import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.langevin import devices, truth
from workbench.trajectories.diagnosis import diagnose


@pytest.mark.parametrize(
    ("device", "noise", "said"),
    [
        ("random times, 20 Hz", 0.055, ""),
        ("bursts", 0.0, ""),
        ("60 Hz for some, 20 Hz for others", 0.055, ""),
        ("40 Hz logged at 120", 0.0, "held samples"),
        ("60 Hz, 1% glitches", 0.0, "glitches"),
        ("60 Hz, glitches of four samples", 0.055, "glitches"),
        ("60 Hz, glitches in bursts of 2 to 12", 0.0, "glitches"),
        ("120 Hz, zero-phase 10 Hz", 0.0, "thinned"),
        ("240 Hz, mean of 10", 0.0, "thinned"),
        ("120 Hz, causal 20 Hz", 0.055, "thinned"),
        ("120 Hz, mean of 5", 0.0, "thinned"),
    ],
)
def test_the_mass_and_the_wells_are_recovered(device, noise, said):
    fit = wb.fit_langevin(devices.deliver(device, 1, noise), truth.POTENTIAL)
    assert fit.mass == pytest.approx(truth.MASS, rel=0.08)
    assert fit.coefficients.estimate["target gaussian"] == pytest.approx(truth.DEPTH, rel=0.12)
    assert said in fit.set_aside and fit.set_aside in repr(fit)


def test_each_axis_has_its_own_tracker_noise():
    ds = devices.deliver("60 Hz, noisier along x", 0)
    fit = wb.fit_langevin(ds, truth.POTENTIAL)
    assert (fit.verdict, fit.set_aside) == ("holds", "")
    np.testing.assert_allclose(fit.tracker_noise, [0.1, 0.01], rtol=0.15)
    np.testing.assert_allclose(fit.model.noise.diagonal(), truth.NOISE, rtol=0.1)
    assert abs(wb.residual_pacf(fit, ds).pacf.median("trial")).max() < 0.03


def test_what_is_done_depends_on_the_data_alone_and_can_be_turned_off():
    ds = devices.deliver("120 Hz, zero-phase 10 Hz", 0, trials=12)
    fits = [wb.fit_langevin(ds, truth.POTENTIAL), wb.fit_langevin(ds, None, momentum=False)]
    assert fits[0].steps == fits[1].steps and wb.compare_models(fits).delta_bic.iloc[1] > 10
    raw = wb.fit_langevin(ds, truth.POTENTIAL, clean=False)
    assert (raw.steps, raw.set_aside, raw.verdict) == (ds.sizes["sample"] - 24, "", "fails")


def test_clean_data_are_left_alone(bowl, bowl_fit):
    assert (bowl_fit.steps, bowl_fit.set_aside) == (bowl.sizes["sample"] - 2 * 80, "")


@pytest.mark.parametrize("hold", [1, 3])
def test_a_real_pause_is_kept_at_the_devices_own_rate(hold):
    x = np.cumsum(np.r_[np.linspace(3, 0.1, 30), np.zeros(40), np.linspace(0.1, 3, 30)])
    frame = pd.DataFrame({"x": np.repeat(x, hold), "time": np.arange(100 * hold) / 120})
    np.testing.assert_array_equal(diagnose(wb.from_frame(frame)).runs.position[:, 0], x)


def test_no_sample_is_left_out_because_its_step_is_unusual():
    ds = truth.study(0, 240, trials=6, duration=60)
    tick = np.arange(ds.sizes["sample"]) % 400
    collar = devices.record(ds, (tick < 60) | (tick % 40 == 0))
    fit = wb.fit_langevin(collar, truth.POTENTIAL)
    assert fit.steps == collar.sizes["sample"] - 12
    assert fit.mass == pytest.approx(truth.MASS, rel=0.15)


def test_a_gap_is_a_long_step_unless_the_mover_leapt_across_it(bowl):
    frame = wb.to_frame(bowl).drop(columns="run")
    lost = frame.assign(x=frame.x.mask(np.isclose(frame.time, 7)))
    assert wb.fit_langevin(wb.from_frame(lost), None).steps == 80 * (180 - 1 - 2)
    leapt = wb.fit_langevin(wb.from_frame(lost.assign(x=lost.x + 1000 * (frame.time > 7))), None)
    assert leapt.steps == 80 * (180 - 1 - 4) and leapt._step_length < 1
    lifted = wb.from_frame(frame.assign(run=(frame.time > 7).astype(int)))
    assert wb.fit_langevin(lifted, None).steps == 80 * (180 - 4)


def test_slow_rates_are_in_units_that_people_use(bowl):
    fit = wb.fit_langevin(bowl.assign(time=bowl.time * 12 * 86_400), None)
    assert "one sample in 1 day" in repr(fit) and " days (95%" in repr(fit)


@pytest.mark.parametrize(
    ("name", "rate"), [("watermaze/samples.csv", 5), ("mouse/samples.csv.gz", 100)]
)
def test_real_movers_have_one_mass_at_any_rate(recordings, name, rate):
    ds = wb.read(recordings / name)
    masses = [wb.fit_langevin(wb.resample(ds, rate / k), wb.Polynomial(4)).mass for k in (2, 4)]
    np.testing.assert_allclose(masses, wb.fit_langevin(ds, wb.Polynomial(4)).mass, rtol=0.25)


def test_a_tracker_that_turns_to_something_else_breaks_the_stretch():
    ds = truth.study(0, 60, trials=20)
    later = (ds.time.values > 14.9)[:, None]
    fit = wb.fit_langevin(devices.record(ds, position=ds.position.values - 3 * later), None)
    assert fit.mass == pytest.approx(wb.fit_langevin(ds, None).mass, rel=0.02)
    assert "100 glitches" in fit.set_aside


@pytest.mark.parametrize("noise", [0.0, 0.055])
def test_rests_bias_neither_the_mass_nor_the_wells(noise):
    ds = devices.resting(truth.study(1), 1, (0.1, 2.0), noise=noise)
    fit = wb.fit_langevin(ds, truth.POTENTIAL)
    assert fit.mass == pytest.approx(truth.MASS, rel=0.08)
    assert fit.coefficients.estimate["target gaussian"] == pytest.approx(truth.DEPTH, rel=0.1)
    assert fit.model.resting == pytest.approx(1 / 3, abs=0.04)


def test_no_row_spans_two_runs_even_across_a_gap(bowl):
    frame = wb.to_frame(bowl).query("not 7 < time < 7.4")
    fit = wb.fit_langevin(wb.from_frame(frame.assign(run=(frame.time > 7).astype(int))), None)
    assert fit.steps == len(frame) - 80 * 4


def test_a_wrong_clock_is_named_and_left_out_but_a_slow_device_stays():
    frame = wb.to_frame(truth.study(0, 60, trials=12))
    odd = frame.participant == "2"
    fit = wb.fit_langevin(wb.from_frame(frame.assign(time=frame.time.mask(odd, 60 * frame.time))))
    assert fit.mass == pytest.approx(wb.fit_langevin(wb.from_frame(frame[~odd])).mass, rel=1e-3)
    assert "Left out 2 and 8" in repr(fit)
    slow = frame[~odd | (frame.index % 20 == 0)]
    assert wb.fit_langevin(wb.from_frame(slow)).steps == len(slow) - 2 * 12
