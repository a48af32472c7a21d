import re

import nbformat
import numpy as np
import pandas as pd
import pytest

import workbench as wb
from tests.langevin.real import straight_reaches
from tests.langevin.searches import FEATURES, study
from tests.reports.in_process import run_cells
from workbench.reports.bundle import REPORTS, root
from workbench.trajectories.selection import take

QUICK = {"radius": 1, "degree": 2}


@pytest.fixture
def run(tmp_path):
    def run(name, ds, **parameters):
        wb.write(ds, tmp_path / "study.nc")
        more = {"paths": 60} if name == "simulation" else {}
        return run_cells(name, data=str(tmp_path / "study.nc"), **QUICK | more | parameters)

    return run


@pytest.mark.parametrize("name", REPORTS)
def test_a_notebook_imports_only_the_public_library(name):
    cells = nbformat.read(root() / "notebooks" / f"{name}.ipynb", as_version=4).cells
    code = "\n".join(cell.source for cell in cells if cell.cell_type == "code")
    assert re.findall(r".*\bimport .*", code) == [
        "import workbench as wb",
        "from workbench.reports import Report",
    ]
    assert set(re.findall(r"\bwb\.(\w+)", code)) <= set(wb.__all__)


def test_the_potential_report_finds_the_truth_and_leaves_nothing_out(run):
    seen = run("potential", study(), by="group", details=True)
    assert seen.left_out == ""
    assert seen.answer.startswith(wb.preference(study(), "group").findings[0])
    assert "drawn to the target" in seen.answer
    assert seen.answer.endswith("a model that passes its checks.")
    assert seen.names["fit"].mass == pytest.approx(0.3, rel=0.15)
    assert seen.tables["models"].delta_bic["no momentum"] > 10
    assert seen.tables["methods"].index.names == ["methods"]
    assert "target well y" in " ".join(seen.tables["paper"].index)
    assert {"by-distance", "surface", "relief", "residuals", "rates", "simulated"} <= set(
        seen.figures
    )


def test_a_report_by_the_papers_method_shows_its_strengths_and_does_not_miss_them(run):
    seen = run("potential", study(2, 8), method="paper")
    assert "strengths" in seen.figures
    assert seen.left_out == ""


@pytest.mark.parametrize("name", ["potential", "simulation"])
def test_a_term_of_ones_own_is_an_edit_of_one_line(run, name):
    def edit(source):
        own = ' + wb.Radial("target", lambda d: d, "cone")'
        return re.sub(r"(?m)^potential = .*", lambda line: line[0] + own, source)

    seen = run(name, study(), edit=edit)
    assert "target cone" in seen.names["fit"].model.strengths.index
    assert "cone" in seen.methods
    if name == "potential":
        assert "target cone" in seen.tables["coefficients"].index


def test_a_fit_that_fails_states_no_effects_and_still_gives_the_preference(run):
    seen = run("potential", straight_reaches(study()), by="group")
    assert seen.names["checks"].verdict == "fails"
    assert seen.answer.startswith(seen.names["liking"].findings[0])
    assert "fails on these data" in seen.answer
    assert not re.search("attracts|repels|brakes|drawn to", seen.findings + seen.answer)
    assert not {"coefficients", "comparisons", "effects", "paper"} & set(seen.tables)
    assert not {"influence", "surface"} & set(seen.figures)
    assert "tests" in seen.tables


def test_the_simulation_report_compares_your_layouts_with_the_fitted_one(run, tmp_path):
    rows = {"stimulus": ["near", "far", "none"], "kind": ["target", "target", "exit"]}
    pd.DataFrame(rows | {"x": [0.2, 3.0, 0], "y": 0}).to_csv(tmp_path / "layout.csv", index=False)
    seen = run("simulation", study(), by="group", layout=str(tmp_path / "layout.csv"), mass=0.2)
    times = seen.tables["times"]["mean"]
    assert times["your near"] < times["as fitted"] < times["your far"]
    assert seen.left_out.startswith('The search "your none".')
    real, simulated = seen.tables["baseline"]["mean"]
    assert seen.answer.startswith(f"Simulated searches take {simulated:.3g} s")
    assert f"12 real ones {real:.3g} s" in seen.answer and "chance alone" in seen.answer
    assert seen.answer.endswith(seen.names["checks"].sentence)


def test_the_simulation_report_runs_each_of_the_papers_schemes(run):
    speeds = run("simulation", study(), method="paper").tables["schemes"]["mean"]
    assert len(speeds) == 5
    assert speeds["Eq. 9"].item() == pytest.approx(speeds["real"].item(), rel=0.1)


PARAMETERS = {
    "potential": [
        {"terms": [{"term": "Gaussian", "kind": "target"}, {"term": "Spline"}], "drag": False},
        {"radius": "estimate", "terms": [{"term": "Well", "kind": "target"}], "drag": False},
        {"degree": 0, "resample": 10, "seed": 3, "walls": None, "exclude": {"stimulus": "b"}},
        {"method": "paper", "momentum": False, "select": {"group": ["slow", "quick"]}},
        {"formula": "group", "features": FEATURES.to_dict("records"), "stimulus": "a"},
    ],
    "simulation": [
        {
            "terms": [{"term": "Spline"}],
            "goal": "target",
            "duration": 2,
            "stimulus": "a",
            "drag": False,
        },
        {"by": "group", "level": "slow", "noise": 0.5, "walls": [[-9, -9], [9, 9]]},
        {"method": "paper", "momentum": False, "layout": [{"kind": "target", "x": 1, "y": 0}]},
    ],
}


@pytest.mark.parametrize(
    ("name", "parameters"), [(name, each) for name, sets in PARAMETERS.items() for each in sets]
)
def test_the_documented_parameters_run(run, name, parameters):
    seen = run(name, study(2, 8), **parameters)
    assert seen.names["stands"] == parameters.get("momentum", True)  # these movers have a mass
    assert {"surface", "search"} & set(seen.figures) or not seen.names["stands"]


def test_the_pacf_report_takes_another_estimator():
    seen = run_cells("pacf", estimator="yule-walker", lags=3, select={"group": "blind"})
    assert seen.names["result"].method == "yule-walker"
    assert "Yule-Walker method" in seen.methods
    assert "These data are simulated." in seen.methods


def test_a_label_may_have_any_name(run):
    searches = run("simulation", study(2, 8).rename(group="seed"), by="seed", level="slow")
    assert "search" in searches.figures
    means = run("potential", study(2, 8).rename(group="speed"), by="speed").tables["means"]
    assert set(means.loc["speed"].index) == {"slow", "quick"}


def test_hidden_states_are_a_section_that_a_parameter_turns_on(run):
    seen = run("potential", study(2, 8), by="group", states=2)
    assert "State 1" in seen.findings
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
        (lambda: take(study(1), np.arange(1)), "group", ['Nothing is compared by "group"']),
        (lambda: take(study(), np.arange(2)), "group", ["only one participant"]),
        (far_feature, None, ["nobody came near"]),
        (no_mass, None, ["features"]),
    ],
    ids=["one trial on one axis", "groups of one", "3D with a far feature", "no mass or features"],
)
def test_a_report_does_what_it_can_and_says_what_it_left_out(run, name, make, by, missing):
    seen = run(name, make(), by=by, render=make().sizes["trial"] == 1)
    assert [words for words in missing if words not in seen.left_out + seen.findings] == []
    assert "paths" in seen.figures


def test_a_large_study_is_fitted_whole_and_checked_on_a_stated_sample(run):
    seen = run("potential", study(), edit=lambda code: code.replace("60_000", "2000"), seed=5)
    assert "from 12 trials drawn with seed 5, are used for the checks" in seen.left_out
    assert len(seen.names["fit"].model.starts) == 24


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


def test_the_water_maze(recordings):
    seen = run_cells("potential", data=str(recordings / "watermaze"), by="group", select={"day": 3})
    assert seen.answer.startswith("The target is favoured")
    assert "80 trials from 20 participants" in seen.methods


def test_cursors_open_with_a_result_though_their_fit_fails(recordings):
    seen = run_cells(
        "potential", data=str(recordings / "mouse"), select={"participant": list(range(1, 9))}
    )
    assert seen.names["fit"].verdict == "fails"
    assert seen.answer.startswith("The target is favoured")
    assert "occupancy" in seen.figures


def test_cells_without_features_open_with_their_drift(recordings):
    seen = run_cells("potential", data=str(recordings / "neutrophils.csv.gz"))
    assert seen.answer.startswith("On average the mover drifts")


def test_a_fit_that_is_refused_leaves_the_preference(run):
    ds = study(2, 8)
    on_a_line = ds.assign(position=ds.position.copy(data=ds.position.values[:, [0, 0]]))
    seen = run("potential", on_a_line)
    assert "The fit. The movement keeps to a straight line" in seen.left_out
    assert seen.answer.startswith(seen.names["liking"].findings[0])


@pytest.mark.parametrize("name", ["potential", "simulation"])
def test_elk_far_from_the_origin(recordings, name):
    seen = run_cells(name, data=str(recordings / "elk.csv"), read_options={"rate": 1})
    assert seen.names["checks"].verdict != "fails"
    assert "does not apply" in seen.findings
