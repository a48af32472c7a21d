"""What a user does with a fit: tables, plots, files and simulations, and mistakes."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import holoviews as hv
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from tests.states.searches import POTENTIAL, RADIUS, RATE, search


@pytest.fixture(scope="module")
def study():
    return search(0, trials=20, samples=300, groups=np.repeat(["<b>", "a"], 10))[0]


@pytest.fixture(scope="module")
def fit(study):
    return wb.fit_states(study, POTENTIAL, by="group", visited=True, time=True)


def test_every_sample_with_a_position_has_a_state(study):
    frame = wb.to_frame(study)
    frame.loc[50:54, ["x", "y"]] = np.nan
    short = frame.iloc[:2].assign(trial="short")
    ds = wb.from_frame(pd.concat([frame.iloc[:101], frame.iloc[100:], short]).drop(columns="run"))
    fit = wb.fit_states(ds)
    table = wb.to_frame(ds).assign(state=fit.state.values)
    unknown = table.x.isna() | table.trial.str.contains("short")
    assert unknown.sum() == 7
    assert_array_equal(fit.state == -1, unknown)
    assert_array_equal(fit.probabilities.isnull().any("state"), unknown)
    assert_allclose(fit.probabilities.values[~unknown].sum(axis=1), 1)
    assert fit.state[0] == fit.state[1] and fit.state[55] == fit.state[56]


def test_shares_and_dwell_times_are_those_of_the_sequence(fit, study):
    frame = wb.to_frame(study).assign(state=fit.state.values).iloc[fit._decoding.source]
    own = frame[frame.participant == "2"]
    stays = ((own.state != own.state.shift()) | (own.trial != own.trial.shift())) & (own.state == 0)
    row = fit.occupancy().loc["2", "a"]
    assert_allclose(row.share_0, np.mean(own.state == 0))
    assert_allclose(row.dwell_0, np.sum(own.state == 0) / RATE / stays.sum())
    assert fit.compare().df.max() <= 2


def test_the_summary_says_what_was_found_and_keeps_labels_as_text(fit):
    assert "State 0 moves at" in repr(fit) and "intervals" in repr(fit)
    assert "BIC prefers 2 states" in repr(fit)
    assert "prefers a single state" in repr(wb.fit_states(search(0, 5, enter=None)[0], POTENTIAL))
    assert "<b>" not in fit._repr_html_() and "&lt;b&gt;" in fit._repr_html_()


def test_a_saved_fit_comes_back_whole(fit, tmp_path):
    wb.save(fit, tmp_path / "fit.nc")
    again = wb.load(tmp_path / "fit.nc")
    assert repr(again) == repr(fit)
    xr.testing.assert_identical(again.probabilities, fit.probabilities)
    xr.testing.assert_identical(*(wb.simulate(own, 4, 3, seed=0) for own in (again, fit)))


def test_own_terms_drags_and_estimated_radii(study, tmp_path):
    bowl = wb.Field("bowl", lambda p: (p**2).sum(axis=1))
    fit = wb.fit_states(study, bowl + wb.Drag("target", "estimate"))
    assert 0.5 * RADIUS < fit._covariates.radii["target"] < 2 * RADIUS
    wb.save(fit, tmp_path / "fit.nc")
    assert repr(wb.load(tmp_path / "fit.nc", terms=bowl)) == repr(fit)


def test_simulation_takes_a_level_a_layout_and_a_goal(fit):
    layout = pd.DataFrame({"kind": ["target", "centre"], "x": [1.0, 0.0], "y": [1.0, 0.0]})
    paths = wb.simulate(fit, 30, seed=0, features=layout, until="target", group="a")
    ends = paths.position.values[np.cumsum(paths.n_samples.values) - 1][paths.arrived.values]
    assert len(ends) > 15 and np.all(np.linalg.norm(ends - 1, axis=1) <= RADIUS)
    assert set(paths.group.values) == {"a"} and set(paths.state.values) == {0, 1}
    with pytest.raises(ValueError, match="take no participants"):
        wb.simulate(fit, 3, participants=2)


def test_other_processes_give_the_same_answers(study):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        there = wb.fit_states(study, POTENTIAL, restarts=2, executor=pool)
        paths = wb.simulate(there, 3, 2, seed=0, executor=pool)
    assert there.log_likelihood == wb.fit_states(study, POTENTIAL, restarts=2).log_likelihood
    xr.testing.assert_identical(paths, wb.simulate(there, 3, 2, seed=0))


def test_the_path_is_drawn_in_the_colours_of_its_states(fit, study):
    figure = wb.plot.states(fit, trial=study.trial.values[0])
    hv.render(figure)
    n = study.n_samples.values[0]
    for state, name in enumerate(["state 0 (slow)", "state 1 (fast)"]):
        curve = next(c for c in figure.traverse(specs=[hv.Curve]) if c.label == name).array()
        drawn = curve[:-1][np.isfinite(curve[:-1] + curve[1:]).all(axis=1)]
        assert_allclose(drawn, study.position.values[: n - 1][fit.state.values[: n - 1] == state])
    assert_allclose(wb.plot.numbers(figure).share.sum(), 1)
    assert "4 of the 20 trials" in wb.plot.description(wb.plot.states(fit))


def test_switching_is_drawn_for_each_kind_and_level(fit):
    figure = wb.plot.switching(fit)
    assert len(hv.render(figure).children) == 4
    rows = wb.plot.numbers(wb.plot.switching(fit, group="a")).query("kind == 'target' and to == 0")
    assert rows.fitted.iloc[0] > 5 * rows.fitted.iloc[-1]
    assert rows.observed.iloc[:3].max() > 5 * rows.observed.iloc[3:].max()


@pytest.mark.parametrize(("dims", "states"), [(1, 2), (3, 3), (2, 1)])
def test_other_shapes_of_fit_are_shown_and_simulated(dims, states):
    fit = wb.fit_states(search(1, 2, dims=dims)[0], POTENTIAL, states, restarts=2)
    assert hv.render(wb.plot.states(fit)) and f"{states} hidden state" in repr(fit)
    assert wb.simulate(fit, 2, 1, seed=0).position.shape == (2 * (RATE + 1), dims)


def test_a_fit_by_trial_is_simulated():
    ds = search(1, 2)[0]
    paths = wb.simulate(wb.fit_states(ds, POTENTIAL, 1, by="trial"), 4, 1, seed=0)
    assert set(paths.original_trial.values) <= set(ds.trial.values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"states": 0}, "whole number from 1 to 8"),
        ({"states": 2.5}, "whole number from 1 to 8"),
        ({"restarts": 0}, "restarts must be"),
        ({"near": "door"}, "The kinds are: centre, target"),
        ({"near": {"target": -1}}, "above zero"),
        ({"visited": True}, "needs a kind of feature"),
        ({"by": "age"}, "not in the data"),
        ({"potential": wb.Spline()}, "Use wb.Polynomial"),
        ({"potential": wb.Well("centre") + wb.Polynomial(2)}, "collinear"),
    ],
)
def test_mistakes_are_named(study, options, message):
    with pytest.raises(ValueError, match=message):
        wb.fit_states(study, **options)


def test_data_that_cannot_hold_states_are_refused(study):
    frame = wb.to_frame(study)
    with pytest.raises(ValueError, match="Use fewer states"):
        wb.fit_states(wb.from_frame(frame.iloc[:12]))
    with pytest.raises(ValueError, match="line or a plane"):
        wb.fit_states(wb.from_frame(frame.assign(y=2 * frame.x)))
    with pytest.raises(ValueError, match="does not depend on distance"):
        wb.plot.switching(wb.fit_states(study))


@pytest.mark.parametrize("states", [2, 3])
def test_every_state_of_the_mouse_data_really_moves(recordings, states):
    ds = wb.read(recordings / "mouse")
    ds = wb.select(ds, participant=[str(k) for k in range(1, 16)])
    fit = wb.fit_states(ds, wb.Well("target", radius=300), states, restarts=3, rate=50)
    moving = fit._decoding.moving
    assert moving.mean() < 0.5 and not fit._decoding.degenerate.any()
    assert np.bincount(fit._decoding.path[moving]).min() > 0.1 * moving.sum()
    assert fit.dynamics.noise_x.min() > 0.7  # pixels


def test_rats_and_elk_have_two_states(recordings):
    rats, elk = wb.read(recordings / "watermaze"), wb.read(recordings / "elk.csv", rate=1)
    assert wb.compare_states(rats, wb.Well("target", 20), 2, folds=0).bic.idxmin() == 2
    assert wb.compare_states(elk, states=2).gain[2] > 0.5
    slow, fast = wb.fit_states(elk).dynamics.speed
    assert 100 < slow < 600 and 2000 < fast < 6000  # metres a day: encamped, and exploring


def test_states_take_the_terms_that_follow_the_heading_and_the_wall(study):
    fit = wb.fit_states(study, wb.Propulsion() + wb.WallFriction(), restarts=1)
    assert list(fit.strengths.index) == ["propulsion", "wall friction"]
    assert np.isfinite(wb.simulate(fit, 5, 2, seed=0).position).all()
    with pytest.raises(ValueError, match="a mover that has momentum"):
        wb.fit_states(study, wb.Propulsion(), momentum=False)


def test_one_trial_has_intervals_and_a_loaded_fit_has_the_same(tmp_path):
    fit = wb.fit_states(search(0, trials=1, samples=800)[0], momentum=False, restarts=1)
    table = fit.intervals
    assert list(table) == ["state", "term", "estimate", "se", "ci_low", "ci_high"]
    assert list(table.term) == ["to 1: baseline", "to 0: baseline"]
    assert ((table.ci_low < table.estimate) & (table.estimate < table.ci_high)).all()
    wb.save(fit, tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(wb.load(tmp_path / "fit.nc").intervals, table)
    assert wb.fit_states(fit.data, states=1, momentum=False).intervals.empty
