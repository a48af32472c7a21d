"""Motion capture, and which way is up, in files made up after each format's documentation."""

import struct

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb
from tests.io.helpers import advised, csv

pytestmark = pytest.mark.filterwarnings("ignore:.*was taken to be up")

TRC = """PathFileType,4,(X/Y/Z),reach.trc
DataRate,CameraRate,NumFrames,NumMarkers,Units
50,50,3,2,mm
Frame#,Time,elbow,,,hand,,,
,,X1,Y1,Z1,X2,Y2,Z2

1,0.00,9,9,9,1,2,3,
2,0.02,9,9,9
3,0.04,9,9,9,4,5,6,
"""
VICON = (
    "Devices\n1000\n,,Plate - Force,,\nFrame,Sub Frame,Fx,Fy,Fz\n,,N,N,N\n"
    + "1,0,7,7,7\n" * 150
    + """
Trajectories
50
,,elbow,,,hand,,,
Frame,Sub Frame,X,Y,Z,X,Y,Z
,,mm,mm,mm,mm,mm,mm
1,0,9,9,9,1,2,3
2,0,9,9,9,,,
3,0,9,9,9,4,5,6

Joints
50
"""
)
MOTIVE = """Format Version,1.23,Take Name,reach,Export Frame Rate,50.0,Length Units,Millimeters

,Type,Marker,Marker,Marker,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body,Rigid Body
,Name,elbow,elbow,elbow,hand,hand,hand,hand,hand,hand
,ID,1,1,1,2,2,2,2,2,2
,,Position,Position,Position,Rotation,Rotation,Rotation,Position,Position,Position
Frame,Time (Seconds),X,Y,Z,X,Y,Z,X,Y,Z
0,0.00,9,9,9,7,7,7,1,2,3
1,0.02,9,9,9,,,,,,
2,0.04,9,9,9,7,7,7,4,5,6
"""


HAND = [[1, 2, 3], [np.nan] * 3, [4, 5, 6]]


def check_the_hand(path):
    with pytest.raises(ValueError, match="elbow, hand"):
        wb.read(path)
    ds = wb.read(path, keypoint="hand", up="z")
    assert_array_equal(ds.position, HAND)
    assert_allclose(ds.time, [0, 0.02, 0.04])
    assert (ds.position.units, ds.attrs) == ("mm", {})


@pytest.mark.parametrize("text", [TRC, VICON, MOTIVE], ids=["trc", "vicon", "motive"])
@pytest.mark.parametrize(("separator", "newline"), [(",", "\n"), ("\t", "\r\n"), (";", "\r\n")])
def test_motion_capture(file, text, separator, newline):
    check_the_hand(file(text.replace(",", separator).replace("\n", newline).encode("utf-8-sig")))


TRC_AS_WRITTEN = {
    "a title with spaces": ("PathFileType,4,(X/Y/Z),", "PathFileType   4  (X/Y/Z) "),
    "padded settings": ("50,50,3,2,mm", " 50,, 50,,   3,,  2,, mm"),
    "axes from five": ("X1,Y1,Z1,X2,Y2,Z2", "X5,Y5,Z5,X6,Y6,Z6"),
    "axes not indented": (",,X1", "X1"),
    "no cells between the names": ("elbow,,,hand,,,", "elbow,hand"),
    "names above the Y": ("elbow,,,hand,,,", ",elbow,,,hand,"),
    "names thrice": ("elbow,,,hand,,,", "elbow,elbow,elbow,hand,hand,hand"),
    "no blank line": ("Z2\n\n", "Z2\n"),
    "a stray marker": ("4,5,6,", "4,5,6,7,8,9"),
}


@pytest.mark.parametrize("how", TRC_AS_WRITTEN)
def test_trc_as_programs_write_it(file, how):
    check_the_hand(file(TRC.replace(*TRC_AS_WRITTEN[how]).replace(",", "\t")))


def test_trc_is_read_by_its_columns_numbers(file):
    unnamed = file(TRC.replace("elbow", ""))
    assert_array_equal(wb.read(unnamed, keypoint="hand").position, HAND)
    assert_array_equal(wb.read(unnamed, keypoint="unnamed 1").position, np.full((3, 3), 9))
    with pytest.raises(ValueError, match="names 1 of 2 markers"):
        wb.read(file(TRC.replace("elbow,,,hand,,,", ",hand")))
    rows = [f"{k},{k / 50},9,9,9,{k},0,0{',7,8,9' * (k == 140)}\n" for k in range(150)]
    late = wb.read(file(TRC[: TRC.index("1,0.00")] + "".join(rows)), keypoint="hand")
    assert_array_equal(late.position[:, 0], range(150))
    with pytest.raises(ValueError, match="cut short"):
        wb.read(file(TRC[:-7]), keypoint="hand")


def test_a_word_among_vicons_frames_does_not_end_them(file):
    with pytest.raises(ValueError, match='"two" in data row 2'):
        wb.read(file(VICON.replace("\n2,0", "\ntwo,0")), keypoint="hand")


def test_motives_bones_in_local_space_are_no_positions(file):
    text = MOTIVE.replace("Marker", "Bone").replace("Rigid Body", "Bone").replace("elbow", "hip")
    path = file(text.replace("Millimeters", "Millimeters,Coordinate Space,Local"))
    with pytest.raises(ValueError, match="relative to its parent bone"):
        wb.read(path, keypoint="hand")
    assert wb.read(path, keypoint="hip").sizes["sample"] == 3


def test_a_marker_is_never_taken_for_a_missing_clock(file):
    rows = [line.split(",") for line in MOTIVE.splitlines()]
    with pytest.raises(ValueError, match='not "Time"'):
        wb.read(file("\n".join(",".join(r[:1] + r[2:]) for r in rows)), keypoint="hand")


def test_motives_force_plate_is_named_as_such(file):
    header = "Format Version,1.0,\n\nMocapFrame, MocapTime, Fx, Fy, Cx, Cy\n"
    ds = advised(file(header + "0,0,1,2,3,4\n1,0.01,1,2,5,6\n"), "force plate")
    assert_array_equal(ds.position, [[3, 4], [5, 6]])


def c3d(points, labels, first=1, trial=None, rotation=False, **point):
    """An Intel C3D of floats at 50 Hz. `points` are by frame, marker and x, y, z, residual."""

    def record(group, name, body):
        return (
            struct.pack(f"<bb{len(name)}sH", len(name), group, name.encode(), len(body) + 2) + body
        )

    def parameter(group, name, value):
        if isinstance(value, np.ndarray):
            shape, kind, data = value.shape, value.itemsize, value.tobytes()
        else:
            width = max(map(len, value))
            shape, kind = (width, len(value)), -1
            data = "".join(text.ljust(width) for text in value).encode()
        return record(
            group, name, struct.pack("bB", kind, len(shape)) + bytes(shape) + data + b"\0"
        )

    n_frames, n_points, _ = np.shape(points)
    count = min(n_frames, 65535)
    last = min(first + n_frames - 1, 65535)
    point = {
        **{"USED": np.array(n_points, "<i2"), "FRAMES": np.array(count, "<u2")},
        **{"SCALE": np.array(-1, "<f4"), "RATE": np.array(50, "<f4"), "UNITS": ["mm\0\0"]},
        **{"DATA_START": np.array(10, "<i2"), "LABELS": labels[:255]},
        **({"LABELS2": labels[255:]} if labels[255:] else {}),
        **point,
    }
    groups = {"POINT": point, "TRIAL": trial or {}}
    if rotation:
        groups["ROTATION"] = {name: np.array(0, "<i2") for name in ("USED", "DATA_START", "RATIO")}
    parameters = bytes([1, 80, 8, 84])
    for number, (group, values) in enumerate(groups.items(), start=1):
        parameters += record(-number, group, b"\0")
        parameters += b"".join(parameter(number, *item) for item in values.items())
    header = struct.pack("<BBHHHHHfHHf", 2, 80, n_points, 0, first, last, 0, -1, 10, 0, 50)
    data = np.asarray(points, "<f4").tobytes()
    padding = bytes(-len(data) % 512)
    return header.ljust(512, b"\0") + parameters.ljust(8 * 512, b"\0") + data + padding


def walk(n_frames, n_points=1):
    """Marker k is at (frame + 1, k, 5)."""
    frame, marker = np.mgrid[1 : n_frames + 1, :n_points]
    return np.stack([frame, marker, 0 * frame + 5, 0 * frame], axis=-1)


ARM = [[[9, 9, 9, 0], hand] for hand in ([1, 2, 3, 0], [0, 0, 0, -1], [4, 5, 6, 0])]


@pytest.mark.parametrize("first", [0, 1, 700])
def test_c3d(file, first):
    check_the_hand(file(c3d(ARM, ["elbow", "hand"], first), "a.c3d"))


def test_c3d_that_is_cut_anywhere_is_refused(file):
    data = c3d(walk(100, 2), ["a", "b"])
    for end in (30, *range(513, 660, 2), 9 * 512, 9 * 512 + 32, 9 * 512 + 99 * 32 + 31):
        with pytest.raises(ValueError, match=r"cut\.c3d: .*(damaged|cut short)"):
            wb.read(file(data[:end], "cut.c3d"), keypoint="a")


def test_c3d_on_which_ezc3d_would_crash_is_refused(file):
    data = c3d(walk(3), ["tip"])
    for dimensions in (b"\0", b"\x90"):
        damaged = data.replace(b"\xff\x02\x04\x01mm", b"\xff" + dimensions + b"\x04\x01mm")
        with pytest.raises(ValueError, match="parameter 'UNITS' is damaged"):
            wb.read(file(damaged, "a.c3d"))


def test_c3d_whose_header_has_the_range_of_the_uncropped_take(file):
    data = bytearray(c3d(walk(10, 40), [f"M{k}" for k in range(40)]))
    struct.pack_into("<H", data, 8, 500)
    assert wb.read(file(bytes(data), "a.c3d"), keypoint="M1").sizes["sample"] == 10


def test_c3d_from_windows_has_accents(file):
    data = c3d(walk(2, 2), ["tete", "pied"]).replace(b"tete", "tête".encode("cp1252"))
    assert wb.read(file(data, "a.c3d"), keypoint="tête").sizes["sample"] == 2


def test_c3d_has_markers_past_255(file):
    ds = wb.read(file(c3d(walk(2, 300), [f"M{k}" for k in range(300)]), "a.c3d"), keypoint="M280")
    assert_array_equal(ds.position, [[1, 280, 5], [2, 280, 5]])


FIELDS = {"ACTUAL_START_FIELD": np.int16([1, 0]), "ACTUAL_END_FIELD": np.int16([4465, 1])}


@pytest.mark.parametrize(
    "count", [{}, {"trial": FIELDS}, {"LONG_FRAMES": np.array(70_001, "<f4")}], ids=str
)
def test_a_long_c3d_is_read_to_its_last_frame(file, count):
    data = c3d(walk(70_001), ["tip"], **count)
    assert_array_equal(wb.read(file(data, "a.c3d")).position[:, 0], np.arange(70_001) + 1)
    if count:
        with pytest.raises(ValueError, match=r"cut short: it has .* of 70,001"):
            wb.read(file(data[:-5000], "a.c3d"))


def test_c3d_counts_frames_without_a_sign(file):
    assert wb.read(file(c3d(walk(40_001), ["tip"]), "a.c3d")).sizes["sample"] == 40_001


def test_a_long_c3d_never_stops_in_silence(file):
    with pytest.raises(ValueError, match="more than 65,535 frames"):
        wb.read(file(c3d(walk(70_001), ["tip"], rotation=True), "a.c3d"))


@pytest.mark.parametrize("kind", ["ANGLES", "FORCES", "MOMENTS", "POWERS"])
def test_a_models_results_in_c3d_are_no_positions(file, kind):
    path = file(c3d(walk(3, 2), ["knee", "result"], **{kind: ["result"]}), "a.c3d")
    with pytest.raises(ValueError, match=f"among its {kind.lower()}"):
        wb.read(path, keypoint="result")
    assert wb.read(path, keypoint="knee").sizes["sample"] == 3


@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_up_becomes_z_and_the_handedness_stays(file, up):
    path = file(csv(time_s=range(3), **dict(zip("xyz", np.eye(3), strict=True))))
    target = pd.DataFrame({"kind": ["target"], "x": 0, "y": 1, "z": 0})
    ds = wb.read(path, features=target, up=up)
    axis = "xyz".index(up[-1])
    assert_array_equal(ds.position[axis], [0, 0, -1 if "-" in up else 1])
    assert np.linalg.det(ds.position) == pytest.approx(1)
    assert_array_equal(ds.feature_position[0], ds.position[1])
    floor = wb.read(path, up=up, columns={"z": None})
    assert_array_equal(floor.position, ds.position[:, :2])


@pytest.mark.filterwarnings("error")
def test_formats_that_say_which_way_is_up(file):
    assert_array_equal(wb.read(file(MOTIVE), keypoint="hand").position[0], [1, -3, 2])
    floor = wb.read(file(MOTIVE), keypoint="hand", columns={"z": None})
    assert_array_equal(floor.position[0], [1, -3])
    assert_array_equal(wb.read(file(VICON), keypoint="hand").position, HAND)
    upright = file(c3d(ARM, ["elbow", "hand"], Y_SCREEN=["+Z"]), "a.c3d")
    assert_array_equal(wb.read(upright, keypoint="hand").position, HAND)


def test_an_assumed_up_is_said_once(file):
    turn = np.linspace(0, 6, 50)
    on_the_floor = csv(time_s=turn, hand_x=np.cos(turn), hand_y=1.5, hand_z=np.sin(turn))
    arm = ["elbow", "hand"]
    cases = [(TRC, "z"), (c3d(ARM, arm), "z"), (c3d(ARM, arm, Y_SCREEN=["+Y"]), "y")]
    for content, taken in [*cases, (on_the_floor, "z")]:
        paths = [file(content, name) for name in "ab"]
        with pytest.warns(UserWarning, match=f'{taken} was taken to be up.*up="y"') as said:
            ds = wb.read(paths, keypoint="hand")
        assert len(said) == 1
        assert ds.identical(wb.read(paths, keypoint="hand", up=taken))


def test_up_needs_three_axes(file):
    with pytest.raises(ValueError, match="up turns three axes"):
        wb.read(file("time,x,y\n0.5,1,2\n"), up="y")
