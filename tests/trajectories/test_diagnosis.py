"""What each sample is: lost, a glitch, a hold, at rest or moving."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from tests.langevin import devices, truth
from tests.trajectories.paths import messy_studies, path, quick
from workbench.trajectories.diagnosis import Kind, diagnose
from workbench.trajectories.diagnosis.autoregression import MEMORIES, autoregression


@pytest.fixture(scope="module")
def mover():
    return truth.study(0, 60, trials=12)


def circle(n=200):
    angle = np.linspace(0, np.pi, n)
    return np.column_stack([np.cos(angle), np.sin(angle)])


@quick
@given(messy_studies)
def test_the_kinds_agree_with_the_runs(ds):
    found = diagnose(ds)
    assert_array_equal(found.kind == Kind.LOST, ds.position.isnull().any("space"))
    assert (found.kind[found.moving.source] == Kind.MOVING).all()
    assert (found.kind[found.rests.source] == Kind.REST).all()
    assert len(found.moving.time) + len(found.rests.time) == len(found.runs.time)


def test_units_turns_and_other_trials_change_nothing(mover):
    ds = devices.resting(mover, 0, (0.2, 1), noise=0.02)
    paths = ds.position.values.reshape(12, -1, 2)
    ds = devices.record(
        ds, position=devices.swapping(paths, np.random.default_rng(0))[1].reshape(-1, 2)
    )
    kind = diagnose(ds).kind
    assert set(kind) == {Kind.GLITCH, Kind.REST, Kind.MOVING}
    assert_array_equal(diagnose(wb.scale(ds, 1e-6).assign(time=1e3 * ds.time)).kind, kind)
    assert_array_equal(diagnose(wb.align(ds, heading=30)).kind, kind)
    assert_array_equal(diagnose(wb.select(ds, trial="0")).kind, kind[:900])


@pytest.mark.parametrize("device", [devices.glitching, devices.swapping, devices.scattering])
def test_glitches_are_found_and_little_else(mover, device):
    paths = mover.position.values.reshape(12, -1, 2)
    seen = device(paths, np.random.default_rng(1))[1].reshape(-1, 2)
    error = np.linalg.norm(seen - mover.position.values, axis=1)
    glitch = diagnose(devices.record(mover, position=seen)).kind == Kind.GLITCH
    assert np.sum(error > 0.5) > 50 and glitch[error > 0.5].all()
    assert glitch[error == 0].mean() < 0.003


def test_an_eye_keeps_its_saccades_and_rests_between_them():
    rng = np.random.default_rng(0)
    gaze = np.repeat(rng.uniform(0, 1000, (100, 2)), 15, axis=0) + rng.normal(0, 2, (1500, 2))
    length = np.linalg.norm(np.diff(gaze, axis=0), axis=1).sum()
    ds = path(*gaze.T, rate=60)
    assert wb.measures(ds).length.item() == pytest.approx(length, rel=0.02)
    assert wb.check(ds).resting.item() > 0.85


@pytest.mark.parametrize("flaw", ["glitch", "first sample", "jump", "freeze"])
def test_measures_leave_out_what_the_tracker_added(flaw):
    points = circle()
    if flaw == "freeze":
        points[50:70] = points[50]
    else:
        points[{"glitch": slice(50, 53), "first sample": 0, "jump": slice(100, None)}[flaw]] += 5
    row = wb.measures(path(*points.T, rate=199)).iloc[0]
    assert [row.length, row.peak_speed] == pytest.approx([np.pi, np.pi], rel=0.01)
    if flaw != "jump":
        assert row.largest_deviation == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(
    ("seconds", "noise", "grid"), [(0.1, 0, 1e-9), (0.5, 0.055, 1e-9), (1, 0, 0.05)]
)
def test_the_time_at_rest_is_found(mover, seconds, noise, grid):
    exact = devices.resting(mover, 0, seconds)
    ds = devices.record(exact, position=(exact.position.values / grid).round() * grid, noise=noise)
    still = np.mean(np.diff(exact.position.values[:, 0]) == 0)
    assert wb.check(ds).resting.mean() == pytest.approx(still, abs=0.03)


@pytest.mark.parametrize(
    "make",
    [
        lambda: truth.study(1, 60, trials=12, noise=0.055),
        lambda: truth.study(1, 800, trials=2, noise=0.055),
        lambda: truth.study(1, 2, trials=2, duration=100, gaussian=12.0),
        lambda: devices.deliver("60 Hz, on a grid of 0.05", 1, trials=12),
        lambda: devices.deliver("120 Hz, zero-phase 10 Hz", 1, 0.055, trials=6),
    ],
)
def test_a_mover_that_never_rests_shows_none(make):
    assert not diagnose(make()).resting.any()


def test_a_mover_that_never_moves_is_at_rest():
    assert wb.check(path(np.ones(30))).resting.item() == 1


def test_chance_repeats_are_no_holds_but_missed_updates_are():
    rng = np.random.default_rng(0)
    walk = rng.normal(0, 5, 4000).cumsum().round()
    row = wb.check(path(walk)).iloc[0]
    assert row.held < 0.1 * np.sum(np.diff(walk) == 0) and row.resting == 0
    fresh = np.maximum.accumulate(np.arange(4000) * (np.arange(4000) % 10 > 0))
    assert wb.check(path(walk[fresh])).held.item() > 390


def test_the_grid_and_the_noise(mover):
    noisy = devices.record(mover, noise=0.2)
    rounded = devices.record(mover, position=mover.position.values.round(1))
    assert_allclose(wb.check(noisy).noise, 0.2, rtol=0.1)
    assert not wb.check(noisy).grid.any()
    assert_allclose(wb.check(wb.align(rounded, heading=20)).grid, 0.1)


@pytest.mark.parametrize(("column", "said"), [(["time"], "rate"), (["x", "y"], "scale")])
def test_check_names_a_trial_in_other_units(mover, column, said):
    frame = wb.to_frame(mover)
    frame.loc[frame.trial == "3", column] *= 10
    with pytest.warns(UserWarning, match=f"Unlike the rest in {said}: trial 3."):
        table = wb.check(wb.from_frame(frame))
    assert table.unlike[table.unlike != ""].to_dict() == {"3": said}


def test_equal_times_either_side_of_a_lost_position_make_no_step():
    x = np.r_[0:20, np.nan, 20:40]
    assert wb.check(path(x, time=np.r_[0:20, 19, 19:39])).resting.item() == 0


def test_a_logger_that_slows_down_makes_no_gap():
    time = np.cumsum([0, *[1] * 20, 15, 16, 15, *[1] * 20, 15, 1, 1])
    assert_array_equal(np.bincount(path(time, time=time).run), [44, 3])


def test_real_recordings_keep_their_samples(recordings):
    for name in ("watermaze/samples.csv", "mouse/samples.csv.gz"):
        table = wb.check(wb.read(recordings / name))
        assert table.glitches.sum() < 0.001 * table.samples.sum()
    assert wb.check(wb.read(recordings / "elk.csv", rate=1)).resting.median() == 0
    assert wb.check(wb.read(recordings / "bead.csv.gz")).held.item() < 10


def test_a_hovering_pen_is_no_faster_than_a_hand(recordings):
    speeds = wb.measures(wb.read(recordings / "children/samples.csv.gz")).peak_speed
    assert speeds.max() < 4 * speeds.median()


def test_the_autoregression_is_least_squares_on_the_mean_velocities():
    position = np.random.default_rng(0).normal(size=(80, 2)).cumsum(axis=0).cumsum(axis=0)
    moves = pd.DataFrame(np.diff(position, axis=0))
    means = [moves.ewm(alpha=1 / memory).mean().to_numpy()[:-1].ravel() for memory in MEMORIES]
    _, residual, *_ = np.linalg.lstsq(np.transpose(means), moves.to_numpy()[1:].ravel())
    fit = autoregression(np.arange(80.0), position, np.arange(80), 1.0)
    assert fit.squared_errors[2:].sum() == pytest.approx(residual.item())
