import numpy as np
import pytest
import yaml

import workbench as wb
from tests.langevin.searches import FEATURES, TERMS, study
from workbench.langevin.terms.serialise import entries, from_entries
from workbench.trajectories.selection import take


def test_every_built_in_term_survives_being_written_as_data():
    potential = sum(
        [
            *(wb.Well("a"), wb.Well("b", 2.0, per_axis=True), wb.Gaussian("a", "estimate")),
            *(wb.Gravity("a", 1.0), wb.Zohdi("a", 1.0, repulsion=2.0), wb.Drag("a", 0.5)),
            *(wb.Barrier("c", inside=False), wb.Drift(), wb.Polynomial(3, False), wb.Spline(6)),
        ]
    )
    assert from_entries(yaml.safe_load(yaml.safe_dump(entries(potential))), 9.0) == potential
    assert entries(potential + wb.Field("own", np.cos)) is None


def test_the_usual_model_and_what_a_list_leaves_open():
    ds = wb.with_features(study(), [{"kind": "a", "x": 0, "y": 0}])
    fixed = wb.Well("a", 0.5) + wb.Well("a", 1.5) + wb.Drag("a", 0.5) + wb.Polynomial(4)
    assert wb.default_potential(ds, 0.5) == fixed
    moved = wb.default_potential(study(), 0.5, 0, drag=False)
    assert moved == wb.Gaussian("target", 1.5) + wb.Well("target", 0.5)
    with pytest.raises(ValueError, match='no feature is a "b"'):
        wb.default_potential(ds, terms=[{"term": "Well", "kind": "b"}])
    ds = wb.with_features(ds, [{"kind": kind, "x": 0, "y": 0} for kind in "7w"])
    listed = [{"term": "gaussian", "kind": 7}, {"term": "Barrier", "kind": "w"}, {"term": "Spline"}]
    expected = wb.Gaussian("7", 2) + wb.Barrier("w") + wb.Spline() + wb.Drag("7", 2)
    assert wb.default_potential(ds, 2, terms=listed) == expected


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ("wb.Well('a')", "must be a list"),
        ([{"term": "Field"}], 'needs a "term" from'),
        ([{"term": "Well"}], "Well takes kind, radius"),
        ([{"term": "Well", "kind": "a", "depth": 1}], "Well takes kind, radius"),
        ([{"term": "Polynomial"}], "needs its degree"),
        ([{"term": "Well", "kind": "a", "radius": "wide"}], "positive length"),
    ],
)
def test_a_mistake_in_the_list_is_named(terms, message):
    with pytest.raises(ValueError, match=message):
        from_entries(terms, 1.0)


@pytest.mark.parametrize("samples", [6, 10, 20])
@pytest.mark.parametrize("trials", [1, 10, 500])
def test_short_tracks_of_a_random_velocity_get_no_push(samples, trials):
    model = wb.LangevinModel(wb.Polynomial(2), {"x^2": 0.5, "y^2": 0.5}, mass=0.2, noise=4, rate=60)
    for seed in range(3):
        ds = wb.simulate(model, trials, (samples - 1) / 60, seed=seed)
        assert wb.Propulsion() not in list(wb.default_potential(ds))


@pytest.mark.parametrize(("trials", "lost"), [(1, []), (2, []), (12, [wb.Well("goal", 0.4)])])
def test_only_many_trials_that_end_at_a_feature_take_its_well(trials, lost):
    ds = take(study(seconds=30), np.arange(trials))
    ds = wb.with_features(ds, [{"kind": "goal", "x": 0.5, "y": 0.5}])
    ended = ds.copy(deep=True)
    ended.position.values[ds.n_samples.values.cumsum() - 1] = 0.5
    before, after = (list(wb.default_potential(each, 0.4)) for each in (ds, ended))
    assert wb.Well("goal", 0.4) in before and [t for t in before if t not in after] == lost


def test_the_default_has_no_term_that_nobody_reaches():
    beside = {"kind": "exit", "x": float(study().position[:, 0].max()) + 1.5, "y": 0}
    ds = wb.with_features(study(), [beside])
    assert (
        list(wb.fit_langevin(ds, wb.default_potential(ds, 0.3)).terms.without(wb.Polynomial)) == []
    )


def test_a_feature_that_nobody_came_near_is_left_out():
    far = {"stimulus": "", "kind": "exit", "x": 90, "y": 90}
    ds = wb.with_features(study(), [*FEATURES.to_dict("records"), far])
    fit = wb.fit_langevin(
        ds, TERMS + wb.Well("exit", 1) + wb.Drag("exit", 1), "group", strict=False
    )
    notes = fit.left_out
    assert fit.bic == pytest.approx(wb.fit_langevin(ds, TERMS, "group").bic)
    assert ["nobody came near" in note for note in notes] == [True, True]


def test_groups_of_one_are_not_compared():
    fit = wb.fit_langevin(take(study(), np.arange(2)), TERMS, "group", strict=False)
    (note,) = fit.left_out
    assert fit.by is None
    assert "has only one participant" in note


def test_powers_that_cannot_be_told_apart_are_left_out_and_other_refusals_are_raised():
    ds = wb.with_features(study(), None)
    ds = ds.assign(position=ds.position + 1e4)
    fit = wb.fit_langevin(ds, wb.Potential.of(wb.Polynomial(6)), None, method="paper", strict=False)
    (note,) = fit.left_out
    assert f"powers of {fit.terms.terms[0].degree + 1} and above" in note
    with pytest.raises(ValueError, match="not in the data"):
        wb.fit_langevin(ds, None, "colour", strict=False)
