import tempfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import workbench as wb
from tests.ktt.ink import example, in_the_air

HEAD = "TypeFichier: ANA\nVersion: 3\nNombreLognormales: 2\n"
BODY = "-0.05 12.5 -1.6 0.25 0.1 1.2 0.000 0.000 1\n0.1 8 -1.7 0.3 -2 -2.5 0.000 0.000 1\n"
CLEAN = HEAD + BODY
COLUMNS = ["t0", "D", "mu", "sigma", "theta_s", "theta_e"]
VALUES = [[-0.05, 12.5, -1.6, 0.25, 0.1, 1.2], [0.1, 8, -1.7, 0.3, -2, -2.5]]


@pytest.fixture(scope="module")
def strokes():
    return wb.decompose(wb.select(example(), participant="w04"), curve="arc")


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(" ", "\t").replace("\n", "\t\r").encode(),
        CLEAN.replace(".", ",").encode(),
        CLEAN.replace(".", ",").replace(" ", ";").encode(),
        CLEAN.replace(" ", ",").encode(),
        (HEAD + BODY.replace(" ", ", ")).encode(),
        CLEAN.lower().replace(":", " : ").replace("\n", "\n\n  ").encode(),
        f"Résumé de la séance numéro 3, été\n{CLEAN}".encode("cp1252"),
        CLEAN.replace(" 0.000 0.000 1", "").replace("12.5", "1.25E+01").rstrip().encode(),
    ],
)
def test_files_as_they_are_saved(tmp_path, data):
    (tmp_path / "word.ANA").write_bytes(data)
    table = wb.read_ana(tmp_path)
    assert table[COLUMNS].to_numpy().tolist() == VALUES
    assert table[["trial", "run", "stroke"]].to_numpy().tolist() == [["word", 0, 0], ["word", 0, 1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (BODY, "does not start with"),
        (CLEAN.replace("ANA", "HWS"), "does not start with"),
        (CLEAN.replace("Version: 3", "Version: 4"), "version 4"),
        (CLEAN.replace("s: 2", "s: 3"), "cut short"),
        (CLEAN.replace("s: 2", "s: 1"), "2 strokes follow"),
        (CLEAN[:-25], "Stroke 2 is not the numbers"),
        (CLEAN.replace("12.5", "nan"), "Stroke 1 is not the numbers"),
        (CLEAN.replace("0.25", "-0.25"), "sigma"),
        (CLEAN.replace("1.2 0.000", "1.2 0.400"), "does not go on with 0.000"),
        (CLEAN + CLEAN, "second analysis"),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, text, message):
    (tmp_path / "bad.ana").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.ana: .*{message}"):
        wb.read_ana(tmp_path / "bad.ana")


def test_the_written_text(tmp_path):
    wb.write_ana(pd.DataFrame(VALUES, columns=COLUMNS), tmp_path / "a.ana")
    text = (tmp_path / "a.ana").read_text()
    assert text.startswith(HEAD)
    assert text.split()[6:15] == BODY.split()[:9]
    assert np.loadtxt(tmp_path / "a.ana", skiprows=3)[:, :6].tolist() == VALUES


def test_trials_and_runs_lose_nothing(strokes, tmp_path):
    files = wb.write_ana(strokes, tmp_path / "out")
    assert len(files) == strokes.table.groupby(["trial", "run"]).ngroups > 3
    table = wb.read_ana(tmp_path / "out")
    pd.testing.assert_frame_equal(table, strokes.table[list(table)], atol=1e-5)
    assert table[COLUMNS].equals(strokes.table[COLUMNS])
    again = wb.Decomposition.from_table(strokes.data, table)
    pd.testing.assert_frame_equal(again.quality, strokes.quality, atol=1e-3)

    (tmp_path / "out" / "ana-runs.csv").unlink()
    bare = wb.read_ana(tmp_path / "out" / "*.ana")
    assert bare[["trial", "run", *COLUMNS]].equals(table[["trial", "run", *COLUMNS]])
    assert bare.x_start.isna().all()
    placed = wb.Decomposition.from_table(strokes.data, bare)
    assert (placed.quality.snr_t > strokes.quality.snr_t - 0.1).all()


def test_single_files_in_one_folder_keep_their_runs(strokes, tmp_path):
    for run in (1, 2):
        wb.write_ana(strokes.rows("w04-1", run), tmp_path / f"{run}.ana")
    first = wb.read_ana(tmp_path / "1.ana").iloc[0]
    assert (first.trial, first.run) == ("w04-1", 1)
    assert [first.x_start, first.y_start] == strokes.targets("w04-1", 1)[0].tolist()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.text("ab/\\.%=-'* é1\"[{}", min_size=1, max_size=12) | st.sampled_from(["..", "NA", "007"])
)
def test_any_trial_name_comes_back(name):
    with tempfile.TemporaryDirectory() as folder:
        (file,) = wb.write_ana(pd.DataFrame(VALUES, columns=COLUMNS).assign(trial=name), folder)
        assert str(file.parent) == folder
        assert set(wb.read_ana(folder).trial) == {name}


def test_files_of_one_name_in_two_folders_are_two_trials(tmp_path):
    for person in ("p1", "p2"):
        (tmp_path / person).mkdir()
        (tmp_path / person / "1.ana").write_text(CLEAN)
    assert wb.read_ana(tmp_path).trial.unique().tolist() == ["p1/1", "p2/1"]


def test_what_the_format_cannot_hold_is_refused(strokes, tmp_path):
    one = wb.select(example(), trial="w04-1")
    for result, name, message in [
        (wb.decompose(one), "out", 'only arcs.*curve="arc"'),
        (wb.decompose(one, "gamma", "arc"), "out", "not gamma"),
        (wb.decompose(in_the_air(), curve="arc"), "out", "3D"),
        (strokes, "out.ana", "Name a folder"),
        (strokes.table.assign(D=np.nan), "out", "Row 0"),
        (strokes.table.replace({"w04-2": "W04-1"}), "out", "only in case"),
        (one, "out", r"result of wb\.decompose"),
    ]:
        with pytest.raises(ValueError, match=message):
            wb.write_ana(result, tmp_path / name)
    assert list(tmp_path.iterdir()) == []


def test_runs_of_an_earlier_export_are_not_mixed_in(strokes, tmp_path):
    wb.write_ana(strokes, tmp_path)
    wb.write_ana(strokes, tmp_path)
    with pytest.raises(ValueError, match="an earlier run"):
        wb.write_ana(strokes.table.query("run == 0"), tmp_path)


def test_a_failed_export_leaves_the_folder_as_it_was(tmp_path):
    table = pd.DataFrame(VALUES, columns=COLUMNS)
    wb.write_ana(table.assign(trial="a"), tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(OSError, match="too long"):
        wb.write_ana(table.assign(trial=["a", "b" * 300]), tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
