import pandas as pd
import yaml
from typer.testing import CliRunner

import workbench as wb
from benchmarks.strokes import halved, side_by_side, simulated_words
from tests.ktt.ink import scribble
from tests.reports.in_process import run_cells
from tests.widgets.test_stroke_fitter import edited_by_hand
from workbench.cli import app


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
    table = pd.read_csv(tmp_path / "primitives-strokes.csv", dtype={"mark": str})
    table["mark"] = table["mark"].fillna("")
    table = table[table.trial != "w01-2"].reset_index(drop=True)
    pd.testing.assert_frame_equal(table, widget.result.table)
    assert f"Edits by hand: {len(widget.parameters['edits'])}." in page
    assert "Only 150 of the 840 samples" in page
    assert "Stroke features by kind. " in page


def test_one_axis_is_left_out(tmp_path):
    wb.write(wb.from_frame(wb.to_frame(scribble(2)).drop(columns="y")), tmp_path / "line.nc")
    seen = run_cells("primitives", data=str(tmp_path / "line.nc"), method="corrected")
    assert "no strokes" in seen.answer


def test_the_documented_parameters_run():
    primitive = {"profile": "gamma", "curve": "arc", "method": "paper", "hover": True}
    primitive["details"] = True
    seen = run_cells("primitives", **primitive, show_trial="w09-3", max_samples=400, by="group")
    assert len(seen.tables["trial-features"]) == 36
    assert seen.answer.startswith(
        "Strokes were compared by kind in all 36 trials (participants: 12 "
    )
    assert "95% interval" in seen.answer
    assert {"people", "curves-mann-whitney", "profiles-mann-whitney"} <= set(seen.figures)
    assert "duration" in set(seen.tables["plain-groups"].term)
    assert "That rests on a sample" in seen.findings
    assert "gamma profile, arc curves" in seen.methods


def test_a_mixture_of_rates_is_harmonised_and_a_tie_is_said_first(tmp_path):
    (fast, _), (other, _) = (simulated_words(1, seed=seed) for seed in (0, 1))
    wb.write(side_by_side(fast, halved(other)), tmp_path / "mixed.nc")
    seen = run_cells("primitives", data=str(tmp_path / "mixed.nc"))
    assert "recorded at 50 to 100 Hz" in seen.left_out
    assert "harmonised" in seen.methods
    assert seen.tables["quality"].rate.round().tolist() == [50, 50]
    assert seen.answer.startswith("There is a tie")
