"""The compiled loops, against SciPy's distributions, finite differences and dense algebra."""

import numpy as np
import pytest
from scipy import ndimage, signal

from benchmarks.strokes import simulated_words
from workbench.ktt.geometry import square_to
from workbench.ktt.primitives.bells import PROFILES
from workbench.ktt.primitives.curves import CURVES
from workbench.ktt.recording import lobes
from workbench.ktt.recording.preparation import prepare
from workbench.ktt.recording.sampling import Track, even_trials
from workbench.ktt.refined import linearisation, parameters, search, solver
from workbench.ktt.refined import model as k
from workbench.ktt.refined.drawing import draw, whitened_path
from workbench.ktt.table.rebuild import rebuild

SAMPLES = 120
CLOTHOID = CURVES["clothoid"]


def random_problem(profile, dim, memory=0.6):
    rng = np.random.default_rng(dim)
    walk = Track(0, np.arange(SAMPLES), rng.normal(size=(SAMPLES, dim)).cumsum(axis=0))
    model = parameters.model(prepare([walk]), PROFILES[profile], CLOTHOID)
    model.low[k.LOG_WIDTH] = -5
    params = parameters.blank(rng.normal(size=(9, dim)))
    params[1:, k.CENTRE] = np.linspace(1.51, SAMPLES - 3.3, 8)  # off the table's kinks
    params[1:, k.LOG_WIDTH] = rng.uniform(0.7, 2, 8)
    params[1:, k.TURN], params[1:, k.BEND] = rng.uniform(-3, 3, 8), rng.uniform(-1, 1, 8)
    params[1:, parameters.SHAPES] = rng.uniform(0.1, 0.8, (8, 2))
    if dim == 3:
        chords = np.diff(params[:, parameters.TARGET], axis=0)
        params[1:, parameters.NORMAL] = square_to(chords, rng.normal(size=(8, 3)))
    return params, model._replace(memory=memory, prior_weight=0.1)


def path_of(params, model):
    return whitened_path(params, model, SAMPLES)


def dense_jacobian(params, model, error=0.0):
    """The rows with zeros where they are not filled in, and the samples that are."""
    drawing = draw(params, model, 0, SAMPLES)
    rows, filled = linearisation.jacobian(params, model, drawing, drawing.path + error)
    at = np.arange(SAMPLES)
    return np.where(((at >= filled[:, :1]) & (at < filled[:, 1:]))[..., None], rows, 0), filled


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("profile", PROFILES)
def test_the_kernels_path_is_the_tables(profile, dim):
    params, model = random_problem(profile, dim)
    rows = parameters.to_columns([params], None, dim, PROFILES[profile], CLOTHOID)
    path = rebuild(rows | {"profile": np.full(8, profile)}, np.arange(SAMPLES))
    whitened = path - 0.6 * np.concatenate([path[:1], path[:-1]])
    np.testing.assert_allclose(path_of(params, model), whitened, atol=3e-3)


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("profile", ["gaussian", "lognormal", "beta"])
def test_the_jacobian_matches_finite_differences(profile, dim):
    params, model = random_problem(profile, dim)
    rows = dense_jacobian(params, model)[0][:-1]
    rows[:, 0] /= linearisation.first_weight(model.memory)
    for row, step in zip(rows, 1e-6 * np.eye(len(rows)), strict=True):
        up, down = (path_of(solver.moved(params, model, s), model) for s in (step, -step))
        slope = (up - down) / 2e-6
        assert np.linalg.norm(row - slope) <= 1e-3 * np.linalg.norm(slope)


@pytest.mark.parametrize("dim", [2, 3])
def test_the_banded_step_is_the_dense_one(dim):
    params, model = random_problem("lognormal", dim)
    error = np.random.default_rng(0).normal(size=(SAMPLES, dim))
    both, filled = dense_jacobian(params, model, error)
    matrix = linearisation.normal_equations(both, filled)
    rows = both[:-1].reshape(-1, SAMPLES * dim)
    assert not matrix[-2, : len(rows) // 3].any()
    step = solver.solve(matrix, np.ones(len(rows)), 0.01)
    error[0] *= linearisation.first_weight(model.memory)
    expected = np.linalg.solve(rows @ rows.T + 0.01 * np.eye(len(rows)), rows @ error.ravel())
    np.testing.assert_allclose(step, expected, atol=1e-8)


def test_the_priors_slope_matches_finite_differences():
    params, model = random_problem("beta", 2)
    n, nothing = 9 * len(model.free), np.zeros((1, 2))
    matrix = np.zeros((n + 1, n))
    linearisation.add_prior(params, model, matrix)

    def penalty(step):
        return linearisation.cost(solver.moved(params, model, step), model, nothing, nothing)

    expected = [(penalty(-step) - penalty(step)) / 4e-6 for step in 1e-6 * np.eye(n)]
    np.testing.assert_allclose(matrix[-1], expected, atol=1e-7)


def test_sorting_strokes_keeps_their_path():
    params, model = random_problem("lognormal", 3)
    params[1:, k.CENTRE] = np.random.default_rng(1).permutation(params[1:, k.CENTRE])
    before = path_of(params, model)
    search.put_in_order(params)
    assert np.all(np.diff(params[1:, k.CENTRE]) > 0)
    np.testing.assert_allclose(path_of(params, model), before, atol=1e-12)


@pytest.mark.parametrize("move", [search.POLISH, search.SPLIT, search.MERGE])
def test_a_sweep_of_local_fits_keeps_the_whole_runs_error(move):
    trial = prepare(even_trials(simulated_words(1, strokes=60)[0], False)[0].tracks)
    model = parameters.model(trial, PROFILES["lognormal"], CLOTHOID)._replace(prior_weight=1e-3)
    (params,), samples = parameters.from_lobes(trial, trial.lobes), len(trial.path)
    params[:, k.SPLIT_GAIN] = np.inf
    goal = np.ascontiguousarray(trial.path)
    before = np.sum((goal - draw(params, model, 0, samples).path) ** 2)
    offsets = np.array([0, len(params)]), trial.index.offsets
    new, _, error = search.sweep_runs(
        params, offsets[0], model, goal, offsets[1], move, np.ones(samples)
    )
    assert np.sign(len(new) - len(params)) == move
    assert error + (len(new) - len(params)) < before
    assert error == pytest.approx(np.sum((goal - draw(new, model, 0, samples).path) ** 2))


@pytest.mark.parametrize("smoothing", [0.6, 3.0])
def test_runs_end_to_end_give_each_runs_own_peaks(smoothing):
    rng = np.random.default_rng(0)
    paths = [size * rng.normal(size=(n, 2)).cumsum(0) for n, size in [(5, 1), (900, 50), (30, 1)]]
    index = lobes.RunIndex.of([Track(0, np.arange(len(path)), path) for path in paths])
    speed = lobes.smoothed_speed(np.concatenate(paths), index, smoothing)
    expected = []
    for path, first in zip(paths, index.offsets, strict=False):
        own = np.abs(ndimage.gaussian_filter1d(np.gradient(path @ [1, 1j]), smoothing))
        np.testing.assert_allclose(speed[first : first + len(path)], own)
        peaks = signal.find_peaks(np.r_[0, own, 0], prominence=0.02 * own.max())[0]
        expected += list(first + peaks - 1)
    peaks = lobes.speed_peaks(speed, index, np.zeros(len(speed)))
    assert list(peaks) == expected
    assert len(lobes.lobes_between(peaks, speed, index)) == len(expected)
