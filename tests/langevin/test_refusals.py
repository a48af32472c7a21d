import numpy as np
import pandas as pd
import pytest

import workbench as wb


@pytest.mark.parametrize(
    ("potential", "options", "message"),
    [
        (wb.Well("goal", 1), {}, 'no feature of the kind "goal". The kinds are: target'),
        (wb.Well("target", 1e-5), {}, "nobody came near"),
        (wb.Well("target") + wb.Polynomial(2), {}, "collinear.*target well"),
        (wb.Drift() + wb.Polynomial(2), {}, "collinear.*drift"),
        (wb.Well("target", 1) + wb.Well("target", 1), {}, r"collinear.*target well \(2\)"),
        (wb.Well("target", 1), {"by": "participant"}, "only one participant"),
        (wb.Well("target", 1), {"by": "hand"}, '"hand" is not in the data'),
        (wb.Drag("target", 1), {"momentum": False}, "momentum=True"),
        (wb.Spline(50), {}, "size must be 4 to 20"),
        (wb.Field("bad", lambda p: np.full(len(p), np.nan)), {}, '"bad" is not finite'),
        (None, {"method": "best"}, '"corrected" or "paper"'),
    ],
)
def test_what_cannot_be_fitted_is_named(bowl, potential, options, message):
    with pytest.raises(ValueError, match=message):
        wb.fit_langevin(bowl, potential, **options)


def test_the_papers_method_needs_even_steps_and_names_resample(bowl):
    frame = wb.to_frame(bowl)
    jitter = np.random.default_rng(0).uniform(-0.04, 0.04, len(frame))
    halved = frame[(frame.trial.astype(int) > 9) | (frame.index % 2 == 0)]
    for uneven in map(wb.from_frame, (frame.assign(time=frame.time + jitter), halved)):
        with pytest.raises(ValueError, match=r"uneven.*wb\.resample"):
            wb.fit_langevin(uneven, None, method="paper")
        assert wb.fit_langevin(wb.resample(uneven, 6), wb.Polynomial(4), method="paper").mass > 0


def test_only_the_term_that_was_refused_is_left_out(bowl):
    walls = [
        {"kind": "wall", "geometry": "POLYGON ((-3 -3, 3 -3, 3 3, -3 3, -3 -3))"},
        {"kind": "outer wall", "geometry": "POLYGON ((-90 -90, 90 -90, 90 90, -90 90, -90 -90))"},
    ]
    potential = wb.Barrier("outer wall") + wb.Barrier("wall")
    fit = wb.fit_langevin(wb.with_features(bowl, walls), potential, strict=False)
    assert list(fit.terms) == [wb.Barrier("wall")]
    assert ["outer wall" in sentence for sentence in fit.left_out] == [True]
    assert any("wrong side of the wall" in note for note in fit.notes)


def test_times_rounded_to_milliseconds_are_even():
    ds = wb.simulate(wb.LangevinModel(None, mass=0.2, noise=6, rate=240), 10, 10, seed=0)
    fit = wb.fit_langevin(ds.assign(time=ds.time.round(3)), None, method="paper")
    assert fit.rate == pytest.approx(240, rel=1e-3)
    assert fit.steps == ds.sizes["sample"] - 20


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"x": [0.0, 1.0]}, "nothing to fit"),
        ({"x": [0.0, 1.0, 3.0, 2.0]}, "only 2 steps"),
        ({"x": np.sin(np.arange(99) ** 2), "y": 0.0}, "Nothing moves along y"),
        ({"x": np.arange(99.0)}, "no random part"),
        ({"x": np.sin(np.arange(99) ** 2), "y": 2 * np.sin(np.arange(99) ** 2)}, "straight line"),
    ],
)
def test_degenerate_movement(columns, message):
    frame = pd.DataFrame(columns)
    with pytest.raises(ValueError, match=message):
        wb.fit_langevin(wb.from_frame(frame.assign(time=frame.index / 10)), None)


def test_labels_must_say_which_surface(search_fit):
    with pytest.raises(ValueError, match="pass stimulus="):
        search_fit.force([[0, 0]], group="blind")
    with pytest.raises(ValueError, match="pass group="):
        search_fit.force([[0, 0]], stimulus="s01")
    with pytest.raises(ValueError, match="It has: blind, sighted"):
        search_fit.force([[0, 0]], stimulus="s01", group="deaf")
    with pytest.raises(ValueError, match=r"shape \(n, 2\)"):
        search_fit.force([[0, 0, 0]], stimulus="s01", group="blind")


def test_trials_moved_without_their_samples_are_caught(bowl):
    with pytest.raises(ValueError, match=r"wb\.select"):
        wb.fit_langevin(bowl.isel(trial=[3, 1]), None)


def test_a_sample_beyond_two_outlines_counts_once(bowl):
    squares = [f"POLYGON ((-{a} -{a}, {a} -{a}, {a} {a}, -{a} {a}, -{a} -{a}))" for a in (2, 2.5)]
    walls = [{"kind": "wall", "geometry": square} for square in squares]
    fit = wb.fit_langevin(wb.with_features(bowl, walls), wb.Barrier("wall"))
    share = (abs(bowl.position.values).max(axis=1) > 2).mean()
    assert any(note.startswith(f"{share:.0%} of the samples") for note in fit.notes)
