import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.langevin.searches import FEATURES, study
from tests.reports.in_process import run_cells
from workbench.langevin.checks import diagnostics as checks
from workbench.reports import langevin, potential
from workbench.trajectories.selection import take

QUICK = {"radius": 1, "degree": 2}


@pytest.fixture
def run(tmp_path):
    def run(name, ds, **parameters):
        wb.write(ds, tmp_path / "study.nc")
        more = {"paths": 60} if name == "simulation" else {}
        return run_cells(name, data=str(tmp_path / "study.nc"), **QUICK | more | parameters)

    return run


def test_the_potential_report_finds_the_truth_and_leaves_nothing_out(run):
    seen = run("potential", study(), by="group")
    assert seen.left_out == ""
    for words in ("target well attracts", "can be believed", "momentum alone to", "degree 2 to"):
        assert words in seen.findings
    assert seen.tables["methods"].corrected["mass"].item() == pytest.approx(0.3, rel=0.15)
    assert "target well y" in seen.tables["paper"].index
    assert {"surface", "relief", "residuals", "rates", "simulated"} <= set(seen.figures)


def test_the_simulation_report_compares_your_layouts_with_the_fitted_one(run, tmp_path):
    rows = {"stimulus": ["near", "far", "none"], "kind": ["target", "target", "exit"]}
    pd.DataFrame(rows | {"x": [0.2, 3.0, 0], "y": 0}).to_csv(tmp_path / "layout.csv", index=False)
    seen = run("simulation", study(), by="group", layout=str(tmp_path / "layout.csv"), mass=0.2)
    times = seen.tables["times"]["mean"]
    assert times["your near"] < times["as fitted"] < times["your far"]
    assert seen.left_out == 'The search "your none". Its layout has no target.'
    assert list(seen.tables["schemes"].index) == [
        *("real", "Eq. 9", "Eqs. 12-13", "Eqs. 12-13 with substeps", "Eq. 10", "BAOAB")
    ]
    assert seen.tables["schemes"].speed_ratio["BAOAB"] == pytest.approx(1, abs=0.1)


def test_hidden_states_are_a_section_that_a_parameter_turns_on(run):
    seen = run("potential", study(2, 8), by="group", states=2)
    assert "State 1 moves at" in seen.findings
    assert "none of the corrected method's guarantees" in seen.findings
    assert {"states", "switching"} <= set(seen.figures)
    assert len(seen.tables["state-dynamics"]) == 2


def far_feature():
    return wb.with_features(study(3, 8), FEATURES.assign(x=99))


def no_mass():
    ds = study(2, 8)
    steps = np.random.default_rng(0).normal(size=ds.position.shape)
    return wb.with_features(ds.assign(position=ds.position.copy(data=steps)), None)


@pytest.mark.parametrize("name", ["potential", "simulation"])
@pytest.mark.parametrize(
    ("make", "by", "missing"),
    [
        (lambda: take(study(1), np.arange(1)), "group", ["every trial has the same group"]),
        (lambda: take(study(), np.arange(2)), "group", ["only one participant"]),
        (far_feature, None, ["nobody came near", "Set the parameter by to one of"]),
        (no_mass, None, ["stimulus features: the data have none"]),
    ],
    ids=["one trial on one axis", "groups of one", "3D with a far feature", "no mass or features"],
)
def test_a_report_does_what_it_can_and_says_what_it_left_out(run, name, make, by, missing):
    seen = run(name, make(), by=by, render=make().sizes["trial"] == 1)
    assert [words for words in missing if words not in seen.left_out] == []
    assert {"potential": "surface", "simulation": "paths"}[name] in seen.figures
    assert "nan" not in seen.findings.replace("%", " ").split()


def test_a_large_study_is_fitted_whole_and_checked_on_a_stated_sample(run, monkeypatch):
    monkeypatch.setattr(langevin, "SIDE_SAMPLES", 2000)
    monkeypatch.setattr(checks, "LONGEST_TWIN", 60)
    seen = run("potential", study(), method="paper", momentum=False, seed=5)
    assert "12 of the 24 trials, drawn with seed 5" in seen.left_out
    assert seen.names["fit"].regression.rows == study().sizes["sample"] - 2 * 24
    assert "first 3 s" in seen.left_out
    assert seen.names["twins"].time.max() <= 3.01


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("potential", {"by": "colour"}, 'label "colour" is not in the data'),
        ("potential", {"method": "best"}, "method must be"),
        ("potential", {"radius": -1}, "radius must be"),
        ("potential", {"momentum": "no"}, "true or false"),
        ("potential", {"terms": [{"term": "Well", "kind": "tagret"}]}, "They are: target"),
        ("potential", {"stimulus": "z"}, 'no stimulus "z"'),
        ("simulation", {"layout": [1, 2]}, "layout must be"),
        ("simulation", {"mass": "heavy"}, "mass must be"),
        ("simulation", {"goal": "exit"}, 'no feature is a "exit"'),
        ("simulation", {"level": "slow"}, "Set by as well"),
    ],
)
def test_a_mistaken_parameter_is_an_error(run, name, parameters, message):
    with pytest.raises(ValueError, match=message):
        run(name, study(2, 4, 4), **parameters)


def test_means_and_errors_are_between_participants():
    table = pd.DataFrame({"participant": list("aaab"), "duration": [1.0, 2.0, 3.0, 6.0]})
    table.attrs["labels"] = ["participant"]
    assert potential.mean_measures(table, []).loc["duration"].tolist() == [4, 2, 2]


def test_the_water_maze(recordings):
    seen = run_cells("potential", data=str(recordings / "watermaze"), by="group")
    assert "target well attracts" in seen.findings
    assert "target drag brakes" in seen.findings


@pytest.mark.parametrize("name", ["potential", "simulation"])
def test_elk_far_from_the_origin(recordings, name):
    seen = run_cells(name, data=str(recordings / "elk.csv"), read_options={"rate": 1})
    assert set(seen.names["fits"]) == {"corrected", "paper"}
    assert "cannot be judged" in seen.findings
