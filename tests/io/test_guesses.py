"""Each guess is checked, or is a question whose advice works. All data here is made up."""

import ntpath
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from tests.io.helpers import advised, csv
from workbench.io import paths
from workbench.io.recording import advice
from workbench.trajectories.features import layouts, trial_stimuli


@pytest.mark.parametrize("name", ["nose", "S1:wrist", "left hand", "yes", "$HOME", "it's", 'a"b'])
def test_advice_means_the_same_in_python_a_command_and_a_report(name):
    options = {"columns": {"x": name, "z": None}, "keypoint": name}
    found = re.fullmatch(r"(.*) \(command: (.*); report: (.*)\)", advice(**options))
    assert eval(f"dict({found[1]})") == options
    _, columns, _, keypoint = shlex.split(found[2])
    assert {"columns": yaml.safe_load(columns), "keypoint": keypoint} == options
    assert yaml.safe_load(shlex.split(found[3])[2]) == options


def test_a_heading_is_not_the_clock(file):
    path = file(csv(xTail=[1, 2, 3], yTail=0, tTail=[0.5, 0.2, 0.3], imageNumber=[0, 1, 2]))
    assert_array_equal(advised(path, "counts frames").position[:, 0], [1, 2, 3])


def test_rows_are_not_sorted_against_frames_that_count_up(file):
    time = np.where(np.arange(30) % 3, np.arange(30) / 30, np.arange(30) / 300)
    ds = advised(file(csv(frame=range(30), time=time, x=range(30))), "frames count up")
    assert_array_equal(ds.position[:, 0], range(30))
    shuffled = pd.DataFrame({"frame": range(30), "time": np.arange(30) / 30, "x": range(30)})
    ds = wb.read(file(shuffled.sample(frac=1, random_state=1).to_csv(index=False)))
    assert_array_equal(ds.position[:, 0], range(30))


def test_two_numberings_of_the_tracks_are_a_question(file):
    path = file(
        csv(id=[1, 2, 2, 1, 1], track=[1, 2, 1, 2, 1], frame=[0, 0, 1, 1, 2], x=[0, 9, 1, 8, 2])
    )
    assert_array_equal(
        advised(path, "could number the tracks", rate=1).position[:, 0], [0, 1, 2, 9, 8]
    )
    nested = csv(id=[1, 1, 2, 2] * 2, track=[1, 2] * 4, frame=np.arange(8) // 4, x=range(8))
    assert wb.read(file(nested), rate=1).sizes["trial"] == 4


@pytest.mark.parametrize("clock", ["frame", "time_s"])
def test_two_movers_in_one_track_are_refused(file, clock):
    x = np.column_stack([np.arange(40), 100 + np.arange(40)]).ravel()
    ds = advised(file(csv(**{clock: np.arange(80) // 2}, x=x)), "several movers", rate=1)
    assert_array_equal(ds.position[:, 0], np.sort(x))
    assert list(ds.n_samples) == [40, 40]


@pytest.mark.parametrize(
    ("x", "lost"),
    [
        ([0, 0, 90, 91, 92, 93, 0, 95, 96, 0], [0, 1, 6, 9]),
        ([90, 91, 0, 93, 0, 95, 0, 97, 98], [2, 4, 6]),
        ([0, 0, 1, 2, 3, 4, 5], []),
        ([-3, -2, -1, 0, 0, 1, 2, 3], []),
        ([0, 1, 2, 3, 4, 90, 91, 0, 93], [7]),
    ],
)
def test_only_a_leap_to_the_origin_is_a_lost_position(file, x, lost):
    ds = wb.read(file(csv(time_s=range(len(x)), x=x, y=x)))
    assert np.flatnonzero(ds.position[:, 0].isnull()).tolist() == lost
    assert ds.run.values[-1] == sum(1 < k < len(x) - 1 for k in lost)


@pytest.mark.parametrize(
    ("rate", "spelling", "start"),
    [(400 / 3, ".3f", 0), (30, ".2f", 0), (60, ".2f", 5), (145, ".5g", 97), (240, ".3f", 1.7e9)],
)
def test_a_rounded_clock_is_even_again(file, rate, spelling, start):
    true = np.delete(np.arange(1000), range(400, 460)) / rate
    ds = wb.read(file(csv(time_s=[format(start + t, spelling) for t in true], x=true)))
    within = np.diff(ds.time[ds.run == 1])
    assert np.ptp(within) < 0.01 / rate
    assert wb.check(ds).rate.item() == pytest.approx(rate, rel=2e-3)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "steps", [[10] * 9 + [20], [9, 10, 11], [10, 11], [10] * 30 + [0], [7, 15, 16, 17]]
)
def test_an_uneven_clock_stays_as_it_is(file, seed, steps):
    time = np.append(0, np.random.default_rng(seed).choice(steps, 300).cumsum())
    assert_array_equal(wb.read(file(csv(time_ms=time, x=range(301)))).time, time / 1000)


def fingers(order):
    """Two fingers far apart, each of which moves by 1 whenever it is its turn."""
    order = np.array(order)
    moved = np.where(order, np.cumsum(order), np.cumsum(1 - order))
    return {"time_ms": 4 * np.arange(len(order)), "x": 400 * order + moved, "y": 200}


@pytest.mark.parametrize(
    "order",
    [[0, 1] * 10, [0] * 300 + [0, 1] * 40, np.random.default_rng(0).integers(2, size=3000)],
    ids=["in turn", "for a while", "in any order"],
)
def test_movers_at_different_times_are_not_woven_into_one_path(file, order):
    ds = advised(file(csv(**fingers(order), finger=order, pressure=1)), '"finger" tells')
    assert_array_equal(wb.measures(ds).length, ds.n_samples - 1)
    assert ds.sizes["trial"] == 2


def test_movers_in_turn_that_no_column_names_are_refused(file):
    path = file(csv(**fingers([0, 1] * 20)))
    assert advised(path, "several movers.*If it is one mover").sizes["trial"] == 1


@pytest.mark.parametrize("seed", range(10))
def test_jitter_and_glitches_are_one_mover(file, seed):
    rng = np.random.default_rng(seed)
    size = (30, 2000)[seed % 2]
    pixels = 500 + rng.integers(2, size=size)
    glitches = np.arange(size) + 900.0 * (rng.random(size) < 0.1)
    for x in (rng.normal(size=size), pixels, glitches):
        table = csv(time_s=np.arange(size), x=x, side=x > np.mean(x), blink=rng.random(size) < 0.3)
        assert wb.read(file(table)).sizes["trial"] == 1


def test_a_column_that_explains_a_restart_is_the_first_advice(file):
    frames = [*range(10, 16), *range(5, 11), *range(11, 17)]  # the last two follow each other
    walkers = {"frame": frames, "x": [*range(6)] * 3, "y": np.repeat([1, 2, 9], 6)}
    for name in ("# PersID", "walker"):
        path = file(csv(**{name: np.repeat([1, 2, 3], 6)}, **walkers))
        ds = advised(path, "goes back", rate=10) if name == "walker" else wb.read(path, rate=10)
        assert list(wb.measures(ds).length) == [5, 5, 5]


def test_trial_numbers_that_restart_in_each_block_are_advised_so(file):
    path = file(csv(block=np.repeat([1, 2], 5), Trial_ID=7, time_s=[*range(5)] * 2, x=range(10)))
    assert list(advised(path, '"block" tells').trial.values) == ["1/7", "2/7"]


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ("500,510,520,530,540", "700,690,680,670,660"),
        ("980,990,1000,1010", "700,690,680,670"),
        ("500,510,520", "700,690,680"),
        ("500 510 520 530", "700 690 680 670"),
        ("5,6,7", "-700,690,680.5"),
    ],
)
def test_a_list_is_never_a_number_with_thousands(file, x, y):
    ds = wb.read(file(csv(x=[x, x], y=y)), rate=10)
    expected = [[float(item) for item in re.split("[, ]", cell)] * 2 for cell in (x, y)]
    assert_array_equal(ds.position.T, expected)


def test_northings_and_clocks_may_still_have_thousands(file):
    table = csv(time_ms=["1,700,000,000,000", "1,700,000,000,500"], x="512,345.5", y="5,123,456")
    ds = wb.read(file(table))
    assert_array_equal(ds.position, [[512345.5, 5123456]] * 2)
    assert_array_equal(ds.time, [0, 0.5])


def test_degrees_under_the_names_x_and_y_are_a_question(file):
    when = pd.date_range("2024-01-01", periods=9, freq="s")
    path = file(csv(time=when, X=8.0, Y=47 + np.arange(9) / 1e4))
    ds = advised(path, "look like degrees")
    assert wb.measures(ds).length.item() == pytest.approx(8 * 11.117, rel=1e-3)
    assert wb.read(path, units="m").position[0, 0] == 8


def test_a_clock_that_restarts_can_start_trials(file):
    time, x = [900, 908, 916, 0, 950, 958, 966, 0, 8, 16], [1, 2, 3, 0, 4, 5, 6, 0, 1, 2]
    ds = advised(file(csv(time_ms=time, x=x)), "clock goes back")
    assert_array_equal(ds.position[:, 0], [1, 2, 3, 4, 5, 6, 0, 1, 2])
    assert list(ds.n_samples) == [3, 3, 3]


def test_a_role_can_be_left_out(file):
    ds = wb.read(file(csv(time=[0, 0.5], x=1, y=2, z=3)), columns={"z": None})
    assert (ds.sizes["space"], ds.z_.item()) == (2, 3)


def test_an_encoding_and_a_format_can_be_named(file):
    text = csv(cue="żółw", time=[0.5], x=1)
    assert wb.read(file(text.encode("cp1250")), encoding="cp1250").cue.item() == "żółw"
    with pytest.raises(ValueError, match="not text in utf-8"):
        wb.read(file(text.encode("cp1250")), encoding="utf-8")
    assert wb.read(file(text, "a.svc"), format="table").cue.item() == "żółw"
    with pytest.raises(ValueError, match="not laid out as mocap"):
        wb.read(file(text), format="mocap")
    for bad in ({"format": "csv2"}, {"encoding": "klingon"}, {"y_down": "no"}):
        with pytest.raises(ValueError, match="must be"):
            wb.read(file(text), **bad)


def test_points_among_decimal_commas_are_a_question(file):
    path = file("time;x\n0,01;1.235\n0,02;2.101\n")
    assert_allclose(advised(path, "decimals or thousands").position[:, 0], [1.235, 2.101])
    assert_allclose(wb.read(path, decimal=",").position[:, 0], [1235, 2101])
    assert_allclose(wb.read(file("time;x\n0,01;1.235\n0,02;0.5\n")).position[:, 0], [1.235, 0.5])
    assert advised(file("time_s\tx\n0\t1,234\n"), "decimals or thousands").position[0, 0] == 1.234


@pytest.mark.parametrize(("name", "length"), [("item", 1), ("item", 3), ("Group", 30)])
@pytest.mark.parametrize("twins", [("1.1", "1.10"), ("1.2", "1.20"), ("0.50", "0.500")])
def test_labels_that_are_one_number_stay_apart(file, twins, name, length):
    items = [twins[0], *(f"2.{k}" for k in range(11, 41, 2)), "3.10", "4", twins[1]]
    rows = ["".join(f"{k},{item},{t},1\n" for t in range(length)) for k, item in enumerate(items)]
    header = f"trial,{name},time_s,x\n"
    apart = [file(header + "".join(own), f"{k}.csv") for k, own in enumerate([rows[:1], rows[1:]])]
    table = file(csv(trial=range(len(items)), other=items), "table.csv")
    for source in (file(header + "".join(rows)), apart):
        with pytest.warns(UserWarning, match=f"both {twins[0]} and {twins[1]}"):
            ds = wb.read(source, table)
        assert list(ds[name.lower()].values) == list(ds.other.values) == items
    assert list(wb.read(apart[1])[name.lower()].values) == list(map(float, items[1:]))


@pytest.mark.parametrize("columns", [None, {"participant": 1}])
def test_a_leading_zero_far_down_keeps_labels_apart(file, columns):
    items = [*map(str, range(1, 40)), "01"]
    ds = wb.read(file(csv(trial=range(40), item=items, time=0.5, x=1)), columns=columns)
    assert list(ds["participant" if columns else "item"].values) == items


def test_a_label_keeps_its_zeros_beside_a_file_in_which_it_is_text(file):
    items = ["pilot", "1.2", "1.20"]
    paths = [file(csv(item=[item], time=0.5, x=1), f"{item}.csv") for item in items]
    assert list(wb.read(paths).item.values) == items


def test_measurements_are_numbers_however_they_are_typed(file):
    rows = "".join(f"{t};1,5{'0' * (t % 2)};{t // 2},5{'0' * (t % 2)}\n" for t in range(30))
    ds = wb.read(file("time_s;x;speed\n" + rows))
    assert_array_equal([ds.position[:, 0], ds.speed], [[1.5] * 30, np.arange(30) // 2 + 0.5])


def test_labels_that_name_the_trials_stay_apart(file):
    path = file(csv(block=np.repeat(["1.2", "01.2", "1.20"], 2), trial=1, time=[0, 0.5] * 3, x=1))
    with pytest.warns(UserWarning, match="count as different"):
        ds = wb.read(path, columns={"trial": ["block", "trial"]})
    assert list(ds.trial.values) == ["1.2/1", "01.2/1", "1.20/1"]


@pytest.mark.parametrize(
    ("text", "cause", "times"),
    [
        ("time,x\n01/02/2024,1\n02/02/2024,2\n", "day and the month", [0, 86400]),
        ("time,x\n00:53.0,1\n00:53.1,2\n", "spreadsheet has cut", [0, 1 / 30]),
        ("time,x\n0.5,1\n,2\n", "no time", [0, 1 / 30]),
        ("time,x,run\n0,1,0.5\n0.5,2,0.7\n", "unbroken stretches", [0, 0.5]),
        ("time,x,run\n0,1,fast\n0.5,2,fast\n", "unbroken stretches", [0, 0.5]),
        ("time,x,subject\n0,1,a\n0.5,2,\n", 'no "participant"', [0, 0.5]),
        ("time,x,x\n0,1,3\n0.5,2,4\n", "Two columns", [0, 0.5]),
        ("time,lon,lat\n0,500,4000\n0.5,501,4000\n", "not in degrees", [0, 0.5]),
    ],
)
def test_a_refusal_names_an_option_that_reads_the_file(file, text, cause, times):
    assert_allclose(advised(file(text), cause).time, times)


@pytest.mark.parametrize(
    ("order", "day"), [("dmy", "2003-02-01"), ("mdy", "2003-01-02"), ("ymd", "2001-02-03")]
)
def test_the_order_of_a_date_can_be_named(file, order, day):
    for text in ("time,x\n01/02/03 00:00,1\n", "date,time,x\n01/02/03,00:00:00,1\n"):
        assert wb.read(file(text), date_order=order).start_time == pd.Timestamp(day).timestamp()


def test_labels_in_another_case_are_a_question(file):
    words = file(csv(trial=[1, 2, 3], word=["cat", "cat", "CAT"], time=0.5, x=1))
    assert list(advised(words, '"cat" and "CAT"').word.values) == ["cat", "cat", "CAT"]


def test_y_down_is_known_or_said_and_changes_no_number(file, tmp_path):
    plain, screen = file("time,x,y\n0.5,1,2\n"), file("time,x_px,y_px\n0.5,1,2\n", "px.csv")
    said = wb.read(plain, y_down=True)
    assert [ds.attrs.get("y_down") for ds in (wb.read(plain), wb.read(screen), said)] == [
        None,
        1,
        1,
    ]
    assert "y_down" not in wb.read(screen, y_down=False).attrs
    assert said.equals(wb.read(plain))
    for name in ("a.csv", "b.parquet", "c.nc"):
        wb.write(said.assign_attrs(smoothed=1), tmp_path / name)
        assert wb.read(tmp_path / name).attrs == {"y_down": 1, "smoothed": 1}


STIMULI = csv(
    participant=list("aabb"), trial=[1, 2] * 2, stimulus=["s01", "s02"] * 2, time=0.5, x=0
)


def test_features_do_not_vanish(file):
    for typed in ("S01", "s1"):
        features = pd.DataFrame({"stimulus": [typed, "s02"], "kind": "target", "x": 1})
        with pytest.raises(ValueError, match=f'"{typed}" where the trials have "s01"'):
            wb.read(file(STIMULI), features=features)
    with pytest.warns(UserWarning, match='"first" apply to no trial'):
        wb.read(file(STIMULI), features=features.replace(typed, "first"))
    ds = wb.read(file(STIMULI), features=file("kind,x\ntarget,1\nmean,2\n", "f.csv"))
    assert list(ds.feature_kind.values) == ["target", "mean"]


def test_each_participant_meets_their_own_features(file):
    table = "kind,Subject,stimulus,x\nhome,a,,1\nhome,b,,2\ncue,,s01,3\ncue,b,s02,4\nwall,,,5\n"
    ds = wb.read(file(STIMULI), features=file(table, "f.csv"))
    assert list(ds.stimulus.values) == ["s01", "s02"] * 2
    for study in (ds, wb.with_features(ds, wb.feature_table(ds))):
        shown = layouts(wb.feature_table(study))
        met = [[f.track.item() for f in shown[name]] for name in trial_stimuli(study)]
        assert met == [[1, 3, 5], [1, 5], [2, 3, 5], [2, 4, 5]]
    assert list(wb.align(ds, on="home").position[:, 0]) == [-1, -1, -2, -2]


def videos(file, names):
    header = "track,frame_idx,instance.score,head.x,head.y\n"
    return [file(header + "".join(f"{n},0,1,{k},2\n" for n in names), f"v{k}.csv") for k in (1, 2)]


def test_a_trackers_slots_restart_in_every_video(file):
    ds = wb.read(videos(file, ["track_0", "track_1"]), rate=1)
    assert list(ds.participant.values) == [f"v{v}/track_{k}" for v in (1, 2) for k in (0, 1)]
    assert list(ds.trial.values) == list(ds.participant.values)
    pairs = videos(file, ["female", "male"])
    assert len(set(advised(pairs, "more than one file", rate=1).participant.values)) == 4
    assert set(wb.read(pairs, rate=1, ids_within="study").participant.values) == {"female", "male"}


def test_individuals_that_a_plain_table_counts_restart_too(file):
    paths = [file(csv(frame=0, individual=[1, 2], x=k), f"v{k}.csv") for k in (1, 2)]
    assert list(wb.read(paths, rate=1).participant.values) == ["v1/1", "v1/2", "v2/1", "v2/2"]


def test_ids_that_repeat_between_cohorts_are_different_animals(file, tmp_path):
    for name in ("a/1", "a/2", "b/1"):
        file("time,x\n0.5,1\n", f"study/{name}.csv")
    pattern = str(tmp_path / "study/{%s}/{participant}.csv")
    sexes = pd.DataFrame({"cohort": list("aab"), "participant": [1, 2, 1], "sex": list("ffm")})
    ds = wb.read(pattern % "cohort", trials=sexes)
    assert list(ds.participant.values) == ["a/1", "a/2", "b/1"]
    assert list(ds.sex.values) == list("ffm")
    assert list(wb.read(pattern % "day").participant.values) == ["1", "2", "1"]
    assert len(set(advised(pattern % "wave", "more than one wave").participant.values)) == 3


@pytest.mark.parametrize("field", ["treatment", "drug", "group", "replicate"])
def test_the_same_ids_at_every_level_of_an_unknown_field_are_a_question(file, tmp_path, field):
    for name in ("a/rat1", "a/rat2", "b/rat1", "b/rat2"):
        file("time,x\n0.5,1\n", f"{name}.csv")
    pattern = str(tmp_path / f"{{{field}}}/{{participant}}.csv")
    assert len(set(advised(pattern, f"more than one {field}").participant.values)) == 4
    assert len(set(wb.read(pattern, ids_within="study").participant.values)) == 2
    below = wb.read(tmp_path / f"{{participant}}/{{{field}}}.csv")
    assert set(below.participant.values) == {"a", "b"}


def test_a_renamed_trial_keeps_its_number(file):
    assert list(wb.read(file(STIMULI)).trial_number.values) == [1, 2, 1, 2]


@pytest.mark.parametrize("whole", [True, False])
def test_all_bad_files_are_listed_and_can_be_skipped(file, tmp_path, whole):
    for name, text in {"a": "", "b": "time,x\n0.5,1\n", "c": "time,x\n0.5,one\n"}.items():
        file(text, f"{name}.csv")
    listed = r"(?s)2 of 3 files.*a\.csv: .*empty.*c\.csv: .*not a number"
    read = wb.read if whole else wb.scan
    with pytest.raises(ValueError, match=listed + ".*skip_bad=True"):
        read(tmp_path)
    with pytest.warns(UserWarning, match=listed):
        study = read(tmp_path, skip_bad=True)
    assert list((study if whole else study.loaders[0]()).trial.values) == ["b"]


def test_our_outputs_among_the_recordings_are_not_read_again(file, tmp_path):
    raw = [file(f"time,x\n0,{k}\n0.5,2\n", f"{k}.csv") for k in (1, 2)]
    first = wb.read(tmp_path)
    wb.write(first, tmp_path / "all.parquet")
    wb.save(wb.check(first), tmp_path / "quality.nc")
    file("trial,run,stroke,profile,t0\n1,0,0,lognormal,0.1\n", "strokes.csv")
    file("time,x\n0.5,7\n", "pacf-paths.csv")
    file('{"metadata": {"workbench": {"files": ["pacf-paths.csv"]}}}', "pacf.ipynb")
    with pytest.warns(UserWarning, match=r"own output: .*all\.parquet"):
        assert wb.read(tmp_path).identical(first)
    with pytest.raises(ValueError, match="one is a copy"):
        wb.read([*raw, tmp_path / "all.parquet"])


def test_files_on_two_drives_have_names(monkeypatch):
    monkeypatch.setattr(paths, "os", type("Windows", (), {"path": ntpath, "sep": "\\"}))
    assert paths.short_names([r"C:\a\1.csv", r"D:\a\1.csv"]) == ["C:/a/1", "D:/a/1"]


def test_two_rows_for_one_frame_are_a_question_beside_a_clock_too(file):
    frames = np.array([*range(20), 19])
    path = file(csv(frame=frames, time=frames / 10, x=range(21)))
    with pytest.raises(ValueError, match='"frame": None'):
        wb.read(path)
    assert wb.read(path, columns={"frame": None}).sizes["sample"] == 21


def test_a_header_is_found_below_many_rows_of_settings(file):
    settings = "".join(f"# camera {k} 1200 1200\n" for k in range(40))
    assert wb.read(file(settings + "time x y\n" + "0.5 1 2\n" * 9)).sizes["sample"] == 9
