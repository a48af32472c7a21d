import pytest

import workbench as wb
from workbench.reports import inputs
from workbench.reports.parameters import overridden, parse_value, read_sets
from workbench.reports.planning import plans


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("12", 12),
        ("-0.5", -0.5),
        ("1e-3", 0.001),
        ("true", True),
        ("None", None),
        ("'12'", "12"),
        ("[1,2]", [1, 2]),
        ("[007, no, 2024-05-01]", ["007", "no", "2024-05-01"]),
        ("{participant: 007, correct: 1}", {"participant": "007", "correct": 1}),
        ('{"rate":30}', {"rate": 30}),
        ("{}", {}),
    ],
)
def test_values_are_understood(typed, value):
    parsed = parse_value("key", typed)
    assert (parsed, type(parsed)) == (value, type(value))


@pytest.mark.parametrize(
    "typed",
    [
        "007",
        "no",
        "1:30",
        "1_000",
        "*.csv",
        "a: b",
        "x # y",
        "{participant}/{trial}.csv",
        "[ab].csv",
    ],
)
def test_anything_else_stays_as_typed(typed):
    assert parse_value("key", typed) == typed


@pytest.mark.parametrize("typed", ["[1, 2", "{a: [}", "{a: 1", "[!!python/name:len '']"])
def test_a_broken_list_or_mapping_is_refused(typed):
    with pytest.raises(ValueError, match="The value of key"):
        parse_value("key", typed)


def test_a_parameter_file_follows_the_same_rules(tmp_path):
    (path := tmp_path / "sets.yaml").write_text("- select: {participant: 007}\n- seed: 2\n")
    assert read_sets(path) == [{"select": {"participant": "007"}}, {"seed": 2}]
    path.write_text("just words")
    with pytest.raises(ValueError, match=r"sets\.yaml: expected"):
        read_sets(path)


def test_an_unknown_parameter_is_refused_with_the_nearest(tmp_path):
    with pytest.raises(ValueError, match=r'Unknown parameter "lag"\. Did you mean "lags"'):
        plans("pacf", {"lag": 3}, tmp_path, None)


def test_all_gives_each_notebook_what_it_takes(tmp_path):
    given = {
        plan.name: plan.parameters
        for plan in plans("all", {"estimator": "burg", "seed": 3}, tmp_path, None)
    }
    assert given.pop("pacf") == {"estimator": "burg", "seed": 3}
    assert given == {name: {"seed": 3} for name in ("potential", "primitives", "simulation")}


def test_each_level_gets_a_folder_of_its_own(tmp_path, samples):
    given = {"data": str(samples), "exclude": {"trial": ["007/1"]}}
    planned = plans("pacf", given, tmp_path, "participant")
    assert [plan.folder.parent for plan in planned] == [tmp_path] * 3
    assert len({plan.folder for plan in planned}) == 3
    trials = [inputs.load(plan.parameters, "search")[0].sizes["trial"] for plan in planned]
    assert sorted(trials) == [1, 2, 2]


def test_each_level_keeps_only_its_own_edits_and_trial_to_show(tmp_path, samples):
    edits = [{"remove_stroke": {"trial": trial, "run": 0, "stroke": 1}} for trial in ("007/1", "x")]
    given = {"data": str(samples), "edits": edits, "show_trial": "007/2"}
    found = {p.heading: p.parameters for p in plans("primitives", given, tmp_path, "participant")}
    own, other = found["participant 007"], found["participant =1+1"]
    assert (own["edits"], own["show_trial"]) == (edits, "007/2")
    assert (other["edits"], other["show_trial"]) == (edits[1:], None)  # a typo stays an error


def test_options_of_reading_add_up():
    first, second = (
        {"read_options": {"rate": 3}, "select": {"a": 1}},
        {"read_options": {"units": "m"}},
    )
    assert overridden(first, second | {"select": {"b": 2}}) == {
        "read_options": {"rate": 3, "units": "m"},
        "select": {"b": 2},
    }


def test_the_examples_tables_belong_to_the_example_alone(samples):
    assert {"group", "feature_kind"} <= set(inputs.load({}, "search")[0])
    own, files, _ = inputs.load({"data": str(samples)}, "search")
    assert files == [samples]
    assert not {"group", "feature_kind"} & set(own)


def test_features_may_be_given_as_rows(samples):
    rows = [
        {"kind": "target", "x": 1, "y": 2},
        {"kind": "wall", "geometry": "LINESTRING (0 0, 2 0)"},
    ]
    for data in (None, str(samples)):
        table = wb.feature_table(inputs.load({"data": data, "features": rows}, "search")[0])
        assert table[["kind", "x", "y"]].values.tolist() == [["target", 1, 2], ["wall", 1, 0]]
    assert "feature_kind" not in inputs.load({"features": []}, "search")[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"select": "blind"}, "select must be a mapping"),
        ({"resample": "fast"}, "resample must be a rate"),
        ({"read_options": {"hz": 3}}, 'read_options has no "hz". It takes: .*rate'),
        ({"features": [1, 2]}, "a list of rows"),
        ({"select": {"group": "blind"}, "exclude": {"group": "blind"}}, "leave no trials"),
    ],
)
def test_mistaken_inputs_are_explained(given, message):
    with pytest.raises(ValueError, match=message):
        inputs.load(given, "search")
