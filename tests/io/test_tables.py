"""Tables as people save them. All data here is made up."""

import gzip
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb

CLEAN = """participant,trial,group,time,x,y
007,1,café,0.0,1085.5,4.25
007,1,café,0.2,87.25,-4.5
007,1,café,0.4,,
007,1,café,0.6,88.125,5.5
p2,1,blind,0.0,1.5,2.25
p2,1,blind,0.2,1.75,3
"""
HEADER, _, ROWS = CLEAN.partition("\n")
SAVED_AS = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": CLEAN.replace(",", ";").replace(".", ",").replace("1085", "1.085"),
    "thousands commas": CLEAN.replace("1085.5", '"1,085.5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",,", ",NA,NA").replace(",", "   ").replace("\np2", "\n  p2"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("blind", '"blind"'),
    "numpy": "# " + CLEAN.replace(",,", ",nan,nan").replace(",", " "),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "decomposed accent": CLEAN.replace("é", "e\u0301", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Study of March\nTrial,final\n\n" + CLEAN,
    "capitals": f"{HEADER.upper()}\n{ROWS}",
    "other names": f"Subject ID,Trial No.,Group,Time (s),PosX,PosY\n{ROWS}",
    "units row": f"{HEADER}\n,,,s,,\n{ROWS}",
    "empty row above the units": f"{HEADER}\n\n,,,s,,\n{ROWS}",
    "empty first data row": f"{HEADER}\n,,,,,\n{ROWS}",
    "empty rows": CLEAN.replace("\np2", "\n  \n,,,,,\np2", 1) + ",,,,,\n\n",
    "trailing separators": f"{HEADER}\n" + ROWS.replace("\n", ",\n"),
    "totals": CLEAN + "Total,,,1.4,1264.125,10.5\n",
    "padded with zeros": CLEAN.replace("blind", "blind\0"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "spreadsheet errors": CLEAN.replace(",,", ",#N/A,#N/A"),
    "tabs and spaces": CLEAN.replace(",,", ",NA,NA").replace(",0.", " \t0.").replace(",", " "),
    "spaces and decimal commas": CLEAN.replace(",,", ",NA,NA").replace(",", " ").replace(".", ","),
    "files end to end": CLEAN.replace("\np2", f"\n{HEADER}\np2", 1),
    "marked files end to end": "\ufeff" + CLEAN.replace("\np2", f"\n\ufeff{HEADER}\np2", 1),
    "y in another style": CLEAN.replace("x,y", "x,Y pos"),
    "whole numbers with points": CLEAN.replace(",1,", ",1.0,"),
}


def test_a_clean_table(file):
    ds = wb.read(file(CLEAN))
    assert list(ds.trial.values) == ["007/1", "p2/1"]
    assert list(ds.participant.values) == ["007", "p2"]
    assert list(ds.group.values) == ["café", "blind"]
    assert_array_equal(ds.position[:, 0], [1085.5, 87.25, np.nan, 88.125, 1.5, 1.75])
    assert_array_equal(ds.run, [0, 0, 0, 1, 0, 0])


@pytest.mark.parametrize("how", SAVED_AS)
def test_another_way_of_saving_reads_the_same(file, how):
    xr.testing.assert_identical(wb.read(file(SAVED_AS[how], "other.csv")), wb.read(file(CLEAN)))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()


def test_excel_and_parquet_read_as_csv_does(file, tmp_path):
    table = pd.read_csv(io.StringIO(CLEAN), dtype={"participant": str})
    table.to_parquet(tmp_path / "a.parquet")
    rows = [list(table), *table.astype(object).where(table.notna(), None).to_numpy().tolist()]
    book = file(workbook(notes=[["Recorded in March"]], data=rows), "a.xlsx")
    for path in (book, tmp_path / "a.parquet"):
        xr.testing.assert_identical(wb.read(path), wb.read(file(CLEAN)))


def test_each_sheet_with_samples_is_read(file):
    rows = [["time", "x", "y"], [0.0, 1, 2], [0.5, 2, 3]]
    ds = wb.read(file(workbook(left=rows, right=rows), "a.xlsx"))
    assert list(ds.trial.values) == ["left", "right"]


def test_a_late_accent_is_decoded(file):
    rows = "".join(f"a,{i / 100},1\n" for i in range(30_000))
    ds = wb.read(file(f"participant,time,x\n{rows}Müller,0.5,1\n".encode("cp1252")))
    assert list(ds.participant.values) == ["a", "Müller"]


@pytest.mark.parametrize(
    ("rows", "x"),
    [
        ("0;0\n" * 200 + "1;1,5\n", 1.5),
        ("0;10,125\n", 10.125),
        ("0;1 200\n", 1200),
    ],
    ids=["late", "three decimals", "spaced thousands"],
)
def test_european_numbers(file, rows, x):
    assert wb.read(file("time_s;x\n" + rows)).position[-1, 0] == x


def test_a_semicolon_in_a_note_is_no_separator(file):
    rows = "".join(f"{i},1,a;b;c;d;e\n" for i in range(20))
    assert wb.read(file("time_s,x,note\n" + rows)).note.item() == "a;b;c;d;e"


def test_a_comma_in_a_note_is_no_decimal_comma(file):
    rows = "0;0;left, then right\n" * 200 + "1;1.125;left\n"
    assert wb.read(file("time_s;x;note\n" + rows)).position[-1, 0] == 1.125


@pytest.mark.parametrize("rows", ["0\t1.5 2\n10\t3.5 4\n", "0 1.5 2\n10\t3.5\t4\n"])
def test_headerless_text_may_mix_tabs_and_spaces(file, rows):
    ds = wb.read(file(rows), columns=["time_ms", "x", "y"])
    assert_array_equal(ds.position, [[1.5, 2], [3.5, 4]])


def test_files_end_to_end_do_not_become_one_movement(file):
    with pytest.raises(ValueError, match="header comes again"):
        wb.read(file("x,y\n1,2\n3,4\n" * 2), rate=10)
    with pytest.raises(ValueError, match="clock goes back"):
        wb.read(file("time,x\ns,cm\n0,1\n1,2\n2,3\n" * 2))


def test_trackpy_repeats_its_frame_column(file):
    ds = wb.read(file("frame,y,x,frame,particle\n0,1,2,0,0\n1,3,4,1,0\n"), rate=2)
    assert_array_equal(ds.time, [0, 0.5])


def test_a_kind_of_feature_has_one_spelling(file):
    with pytest.raises(ValueError, match='"Target" and "target"'):
        wb.read(file(CLEAN), features=file("kind,x,y\nTarget,1,2\ntarget,3,4\n", "f.csv"))


def test_tables_from_r(file):
    named = '"time" "x" "y"\n"1" 0 5 6\n"2" 0.5 7 8\n'
    numbered = "X,time,x,y\n1,0,5,6\n2,0.5,7,8\n"
    for text in (named, numbered):
        assert_array_equal(wb.read(file(text)).position, [[5, 6], [7, 8]])


def test_labels_keep_what_was_typed(file):
    ds = wb.read(
        file("trial,session,cue,ok,time,x\n1.1,01,None,TRUE,0.5,1\n1.10,02,None,false,0,1\n")
    )
    assert list(ds.trial.values) == ["1.1", "1.10"]
    assert list(ds.session.values) == ["01", "02"]
    assert list(ds.cue.values) == ["None", "None"]
    assert list(ds.ok.values) == [True, False]


@pytest.mark.parametrize(
    ("header", "units"),
    [
        ("X (cm),Y (cm)", "cm"),
        ("x_mm,y_mm", "mm"),
        ("x (in),y (in)", "in"),
        ("x [pixels],y [pixels]", "px"),
        ("Ｘ（ｃｍ）,Ｙ（ｃｍ）", "cm"),  # noqa: RUF001
        ("x【mm】,y【mm】", "mm"),
        ("x,y", None),
    ],
)
def test_units_come_from_the_header(file, header, units):
    assert wb.read(file(f"time,{header}\n0.5,1,2\n")).position.attrs.get("units") == units


def test_units_can_be_named_but_not_contradicted(file):
    assert wb.read(file("time,x\n0.5,1\n"), units="cm").position.units == "cm"
    with pytest.raises(ValueError, match="in mm"):
        wb.read(file("time,x_mm\n0.5,1\n"), units="cm")


@pytest.mark.parametrize(
    "columns",
    [
        {"time": "Clock", "x": "Left", "y": "Up"},
        {"time": 0, "x": 1, "y": 2},
        ["time", "x", "y"],
    ],
)
def test_columns_name_the_roles(file, columns):
    ds = wb.read(file("Clock (ms),Left,Up\n0,5,6\n10,7,8\n"), columns=columns, time_unit="ms")
    assert_array_equal(ds.position, [[5, 6], [7, 8]])
    assert_allclose(ds.time, [0, 0.01])


def test_several_columns_make_one_trial_name(file):
    path = file("block,trial,time,x\n1,1,0,0\n1,1,0.5,0\n2,1,0,0\n2,1,0.5,0\n")
    with pytest.raises(ValueError, match="clock goes back"):
        wb.read(path)
    assert list(wb.read(path, columns={"trial": ["block", "trial"]}).trial.values) == ["1/1", "2/1"]


def test_headerless_text_needs_its_columns(file):
    path = file("# tracker 2\n1  0  5.5  6\n1 10  7.5  8\n1 20 17.5  9\n", "track.txt")
    with pytest.raises(ValueError, match="no header"):
        wb.read(path)
    for columns in ([None, "time_ms", "x", "y"], {"time_ms": 1, "x": 2, "y": 3}):
        ds = wb.read(path, columns=columns)
        assert_array_equal(ds.position[:, 0], [5.5, 7.5, 17.5])
        assert_allclose(ds.time, [0, 0.01, 0.02])


@pytest.mark.parametrize(
    "header",
    [
        "thumb_x,thumb_y,index_x,index_y",
        "thumb.x,thumb.y,index.x,index.y",
        "X thumb,Y thumb,X index,Y index",
        "thumbX,thumbY,indexX,indexY",
        "thumb_pos_x,thumb_pos_y,index_pos_x,index_pos_y",
    ],
)
def test_wide_markers_are_listed_and_chosen(file, header):
    path = file(f"time,{header}\n0,1,2,3,4\n0.5,5,6,7,8\n")
    with pytest.raises(ValueError, match="thumb, index"):
        wb.read(path)
    assert_array_equal(wb.read(path, keypoint="index").position, [[3, 4], [7, 8]])


def test_keypoints_in_rows_are_chosen(file):
    path = file("time,bodypart,x\n0,nose,1\n0,tail,2\n0.5,nose,3\n0.5,tail,4\n")
    with pytest.raises(ValueError, match="nose, tail"):
        wb.read(path)
    assert_array_equal(wb.read(path, keypoint="tail").position[:, 0], [2, 4])


def test_interleaved_animals_are_separated(file):
    rows = "".join(
        f"{name},{t / 10},{x + t}\n" for t in range(4) for name, x in [("a", 0), ("b", 9)]
    )
    assert_array_equal(
        wb.read(file("ID,time,x\n" + rows)).position[:, 0], [0, 1, 2, 3, 9, 10, 11, 12]
    )
    with pytest.raises(ValueError, match='"bee" tells them apart'):
        wb.read(file("bee,time,x\n" + rows))


def test_an_id_that_numbers_rows_is_no_participant(file):
    ds = wb.read(file("id,trial,time,x\n1,a,0,0\n2,a,0.5,0\n1,b,0,0\n2,b,0.5,0\n"))
    assert list(ds.trial.values) == ["a", "b"]


def test_strokes_are_runs_and_lines_in_a_cell_stay_there(file):
    rows = "".join(f'"a\n1,2,3",{i // 50_000},{i / 100},1\n' for i in range(100_000))
    ds = wb.read(file("note,stroke,time,x\n" + rows))
    assert (ds.note.item(), ds.sizes["sample"], ds.run.values[-1]) == ("a\n1,2,3", 100_000, 1)


def test_unsigned_coordinates_can_step_back(tmp_path):
    table = pd.DataFrame({"time_ms": np.uint32([0, 10]), "x": np.uint16([5, 3])})
    table.to_parquet(tmp_path / "a.parquet")
    assert np.diff(wb.read(tmp_path / "a.parquet").position[:, 0]) == [-2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("time,x,y\n", "no rows"),
        ("time,x,y\n0,1,2\n0.1,1", "Line 3 has 2 cells, not 3.*cut short"),
        ("time,x,y\n0,1,2\n0,1,1,5,2\n", "Line 3 has 5 cells"),
        ("time,x\n0,1\n0.1,about 2\n", '"x" has "about 2" in data row 2'),
        ("time_s\tx\n0\t1,234\n1\t2,345\n", "decimals or thousands"),
        ("time,x,x\n0.5,1,2\n", 'Two columns are called "x"'),
        ("name,age\nAda,36\n", "No column looks like a position.*name, age"),
        ("time,x\n0.5,\n", "every sample is lost"),
        ("trial,time,x\na,0,1\n,0.1,1\n", 'row 2 has no "trial"'),
        ("group,time,x\nblind,0,1\nBlind,0.1,1\nblind,0.2,1\n", '"blind" and "Blind"'),
        ("time,x,y\n0,1,2\n1,MSG on\n2,1,2\n", 'Line 3 .*"1 MSG on".*message or keyword'),
        (".COORD X Y\n.PEN_DOWN\n1 2\n3 4\n", '".PEN_DOWN".*message or keyword'),
        ('[\n {\n  "x": 1,\n  "y": 2\n }\n]\n', "It is JSON"),
        ('{"time": 0, "x": 1}\n{"time": 1, "x": 2}', "It is JSON"),
        (b"MATLAB 5.0 MAT-file".ljust(116) + bytes(8) + b"\0\1IM\x0e\0", "MATLAB.*Export it"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "PNG.*is not text, nor"),
        (gzip.compress(CLEAN.encode())[:-20], "cut short"),
    ],
)
def test_a_bad_table_is_refused_with_its_name_and_the_cause(file, content, cause):
    with pytest.raises(ValueError, match=f"samples.csv: .*{cause}"):
        wb.read(file(content))


def test_trials_and_features_tables(file):
    trials = file("Design\n\nSubject;Stimulus;Age\n007;01;31,5\np2;02;40\n", "design.csv")
    features = file(
        "Stimulus,Kind,X (cm),Y (cm),WKT\n01,target,1,2\n02,wall,,,POINT (3 4)\n", "f.csv"
    )
    ds = wb.read(file(CLEAN), trials, features)
    assert list(ds.Age.values) == [31.5, 40]
    assert list(ds.stimulus.values) == list(ds.feature_stimulus.values) == ["01", "02"]
    assert_array_equal(ds.feature_position, [[1, 2], [3, 4]])
    design = pd.read_csv(trials, sep=";", decimal=",", skiprows=2, dtype={0: str, 1: str})
    again = wb.read(file(CLEAN), design, pd.read_csv(features, dtype={0: str}))
    xr.testing.assert_identical(again, ds)


def test_a_row_of_dashes_changes_nothing_in_a_plain_table(file):
    samples = file("trial,time,x\na,0.5,1\n")
    for dashes in ("", "-,-,\n"):
        ds = wb.read(samples, file(f"trial,n,ok\n{dashes}a,1,true\n", "t.csv"))
        assert (ds.n.dtype, ds.ok.dtype) == (np.int64, bool)


def test_an_ordered_label_keeps_its_order(tmp_path):
    dose = pd.Categorical(["high", "low"], ["low", "high"], ordered=True)
    trials = pd.DataFrame({"trial": ["a", "b"], "dose": dose})
    samples = trials.assign(time=0.5, x=1)
    samples.to_parquet(tmp_path / "labelled.parquet")
    samples.drop(columns="dose").to_parquet(bare := tmp_path / "bare.parquet")
    trials.to_parquet(tmp_path / "design.parquet")
    studies = [wb.read(tmp_path / "labelled.parquet"), wb.read(bare, trials)]
    studies.append(wb.read(bare, tmp_path / "design.parquet"))
    for name in ("a.nc", "a.csv", "a.parquet"):
        wb.write(wb.read(bare).assign(dose=("trial", dose)), tmp_path / name)
        studies.append(wb.read(tmp_path / name))
    for study in studies:
        assert wb.trial_labels(study).dose.sort_values().tolist() == ["low", "high"]


def test_errors_name_the_table_at_fault(file):
    with pytest.raises(ValueError, match=r"t\.csv: No row"):
        wb.read(file(CLEAN), trials=file("participant,age\nzz,3\n", "t.csv"))
    with pytest.raises(ValueError, match=r"f\.csv: Feature 1 needs"):
        wb.read(file(CLEAN), features=file("kind,x,y\ntarget,1,\n", "f.csv"))
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        wb.read(file(CLEAN), trials="absent.csv")
