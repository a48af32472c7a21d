import numpy as np
import pandas as pd
import pytest
import yaml
from typer.testing import CliRunner

import workbench as wb
from tests.ktt.ink import example, scribble
from tests.widgets.test_stroke_fitter import edited_by_hand
from workbench.cli import app
from workbench.reports.primitives import edited_trials, sample_of


def report(folder, ds, parameters):
    wb.write(ds, folder / "study.nc")
    parameters = parameters | {"data": str(folder / "study.nc")}
    (folder / "params.yaml").write_text(yaml.safe_dump(parameters))
    options = ["--params", str(folder / "params.yaml"), "--out", str(folder)]
    ran = CliRunner().invoke(app, ["report", "primitives", *options])
    assert ran.exit_code == 0, (ran.output, ran.exception)
    return (folder / "primitives.html").read_text()


def test_the_widget_s_parameters_reproduce_its_strokes(tmp_path):
    ink, widget = edited_by_hand()
    page = report(tmp_path, ink, widget.parameters | {"max_samples": 150, "by": "kind"})
    table = pd.read_csv(tmp_path / "primitives-strokes.csv")
    table = table[table.trial != "w01-2"].reset_index(drop=True)
    pd.testing.assert_frame_equal(table, widget.result.table)
    assert "5 edits by hand" in page
    assert "The primitives are compared on 150 of the 840 samples" in page
    assert "not compared by kind" in page


def test_one_axis_is_left_out(tmp_path):
    line = wb.from_frame(wb.to_frame(scribble(2)).drop(columns="y"))
    assert "these data have only x" in report(tmp_path, line, {"method": "corrected"})


def test_a_sample_keeps_every_writer_and_what_is_asked_for():
    sample, words = sample_of(example(), 5000, seed=1, keep=["w09-3"])
    assert 4500 < sample.sizes["sample"] <= 5000
    assert len(set(sample.participant.values)) == 12
    assert "w09-3" in sample.trial
    assert f"{sample.sizes['trial']} of the 36 trials, drawn with seed 1" in words
    assert sample.equals(sample_of(example(), 5000, seed=1, keep=["w09-3"])[0])
    assert not sample.equals(sample_of(example(), 5000, seed=2, keep=["w09-3"])[0])
    assert sample_of(example(), None, seed=1) == (example(), "")


def test_one_long_trial_is_cut():
    sample, words = sample_of(scribble(), 1000, seed=0)
    np.testing.assert_array_equal(sample.position, scribble().position[:1000])
    assert "cut to the first 1,000 samples" in words


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ("refine", "must be a list"),
        ([{"to_dataset": {}}], 'no edit "to_dataset"'),
        ([{"remove_stroke": {"trial": "a"}}], "remove_stroke cannot take"),
    ],
)
def test_bad_edits(edits, message):
    with pytest.raises(ValueError, match=message):
        edited_trials(edits)
