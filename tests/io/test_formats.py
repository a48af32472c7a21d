"""Each format in its versions, in files made up after its documentation."""

import json
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Geod

import workbench as wb

ETHOVISION_XT = """"Number of header lines:";"9";
"Experiment";"Open field";
"Trial name";"Trial     3";
"Arena name";"Arena 1";
"User-defined Independent Variable";"";
"Animal ID";"007";
"Dose";"low";
"Trial time";"Recording time";"X center";"Y center";"Area";
"s";"s";"cm";"cm";"cm²";
5,000;0,000;"-";"-";"-";
5,040;0,040;1,234;-2,5;20,1;
5,080;0,080;1,5;-2,75;20,2;
"""


def test_ethovision_xt(file):
    ds = wb.read(file(ETHOVISION_XT.replace("\n", "\r\n").encode("utf-16"), "Track-3.txt"))
    assert_array_equal(ds.position, [[np.nan, np.nan], [1.234, -2.5], [1.5, -2.75]])
    assert_allclose(ds.time, [0, 0.04, 0.08])
    assert (ds.position.units, ds.participant.item(), ds.Dose.item()) == ("cm", "007", "low")


SPOTS = "ID1,1,0,5,6,0,{0},1\nID2,2,0,7,8,0,{1},2\nID3,3,,1,1,0,0,0\nID4,4,0,3,4,0,0,0\n"
SPOT_NAMES = "LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME\n"
SPOT_HEADER = SPOT_NAMES + "Label,Spot ID,Track ID,X,Y,Z,T,Frame\n" * 2
SPOT_HEADER += ",,,(micron),(micron),(micron),({}),\n"


@pytest.mark.parametrize(
    ("text", "options", "step"),
    [
        (SPOT_HEADER.format("min") + SPOTS.format(2, 4), {}, 120),
        (SPOT_HEADER.format("frame") + SPOTS.format(1, 2), {"rate": 4}, 0.25),
        (SPOT_HEADER.format("sec") + SPOTS.format(1, 2), {"rate": 4}, 0.25),
        (SPOT_NAMES + SPOTS.format(30, 60).replace(",,", ",None,"), {"time_unit": "s"}, 30),
    ],
)
def test_trackmate_is_sorted_and_drops_spots_in_no_track(file, text, options, step):
    with pytest.warns(UserWarning, match="in no track"):
        ds = wb.read(file(text), **options)
    assert_array_equal(ds.position, [[3, 4], [5, 6], [7, 8]])
    assert_allclose(ds.time, step * np.arange(3))


def test_psychopy_lists(file):
    text = """word,n,mouse.x,mouse.y,mouse.leftButton,mouse.time,key.rt,participant,
,,,,,,2.5,007,
red,0,"[np.float64(0.1), np.float64(0.2)]","[0.3, 0.4]","[0, 1]","[1.5, 3.5]",[0.7],007,
green,1,[],[],[],[],,007,
blue,2,[0.5],[0.6],[1],[0.25],[0.8],007,

extraInfo
participant,007
"""
    ds = wb.read(file(text.replace("1.5, 3.5", "1.5, 1.75")))
    assert list(ds.word.values) == ["red", "blue"]
    assert_array_equal(ds.position, [[0.1, 0.3], [0.2, 0.4], [0.5, 0.6]])
    assert_array_equal(ds["mouse.leftButton"], [0, 1, 1])
    assert_array_equal(wb.read(file(text)).time, [0, 2, 0])


def test_mousetrap_lists_are_in_milliseconds(file):
    text = 'subject_nr,timestamps_a,xpos_a,ypos_a\n1,"[100, 110]","[1, 2]","[3, 4]"\n'
    assert_allclose(wb.read(file(text)).time, [0, 0.01])
    with pytest.raises(ValueError, match="2 values of x, but 1 of y"):
        wb.read(file(text.replace("[3, 4]", "[3]")))
    with pytest.raises(ValueError, match="cut short"):
        wb.read(file(text[:-4]))


def test_movebank_from_r_across_the_date_line(file):
    text = """timestamp,location.long,location.lat,visible,sensor.type,individual.local.identifier
2020-01-01 01:00:00,-179.99,60.01,true,gps,a
2020-01-01 00:00:00,179.99,60,true,gps,a
2020-01-01 00:30:00,,,true,acceleration,a
2020-01-01 02:00:00,-179.9,61,false,gps,a
2020-01-01 00:00:00,179.9,60,true,gps,b
"""
    nest = pd.DataFrame({"kind": ["nest"], "lon": [179.99], "lat": [60]})
    ds = wb.read(file(text), features=nest)
    assert_array_equal(ds.time, [0, 3600, 7200, 0])
    step = np.hypot(*(ds.position[1] - ds.position[0]).values)
    assert step == pytest.approx(Geod(ellps="WGS84").inv(179.99, 60, -179.99, 60.01)[2], rel=1e-5)
    assert np.isnan(ds.position[2]).all()
    assert_array_equal(ds.feature_position[0], ds.position[0])


def test_movebank_tags_stand_in_for_animals_with_no_name(file):
    header = "timestamp,location-long,location-lat,tag-local-identifier,individual-local-identifier"
    ds = wb.read(file(f"{header}\n2020-01-01,1,2,74,\n2020-01-01,1,3,75,\n"))
    assert list(ds.trial.values) == ["74", "75"]


def test_imagej_manual_tracking(file):
    ds = wb.read(file("Track n°,Slice n°,X,Y\n1,1,5,6\n1,3,6,7\n2,1,5,6\n"), rate=2)
    assert_array_equal(ds.time, [0, 1, 0])


ANIMALS = """scorer,net,net,net,net,net,net,net,net,net
individuals,m1,m1,m1,m2,m2,m2,single,single,single
bodyparts,nose,nose,nose,nose,nose,nose,corner,corner,corner
coords,x,y,likelihood,x,y,likelihood,x,y,likelihood
0,,,,,,,,,
1,1,2,0.9,5,6,0.8,0,0,1
2,3,4,0.7,7,8,0.6,0,0,1
"""


def test_deeplabcut_with_four_header_rows_and_an_empty_first_row(file):
    with pytest.raises(ValueError, match="nose, corner"):
        wb.read(file(ANIMALS), rate=10)
    with pytest.raises(ValueError, match="rate="):
        wb.read(file(ANIMALS), keypoint="nose")
    ds = wb.read(file(ANIMALS), rate=10, keypoint="nose")
    assert list(ds.trial.values) == ["m1", "m2"]
    assert_array_equal(ds.position[:, 0], [np.nan, 1, 3, np.nan, 5, 7])
    assert_array_equal(ds.confidence, [np.nan, 0.9, 0.7, np.nan, 0.8, 0.6])
    assert_allclose(ds.time, [0, 0.1, 0.2] * 2)


def pandas_hdf5(path, names):
    rows = np.array([(0, [1, 2]), (1, [3, 4])], [("index", "i8"), ("values_block_0", "f8", 2)])
    with h5py.File(path, "w") as out:
        table = out.create_dataset("df_with_missing/table", data=rows)
        table.attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(names, protocol=0))
        table.parent.attrs["pandas_type"] = "frame_table"
    return path


def test_deeplabcut_hdf5_loads_no_code(tmp_path):
    path = pandas_hdf5(tmp_path / "a.h5", [("net", "nose", "x"), ("net", "nose", "y")])
    assert_array_equal(wb.read(path, rate=1).position, [[1, 2], [3, 4]])
    with pytest.raises(ValueError, match="not plain text"):
        wb.read(pandas_hdf5(path, [print]), rate=1)


@pytest.mark.parametrize("layout", ["table", "fixed"])
def test_deeplabcut_hdf5_whose_columns_are_of_two_types(tmp_path, layout):
    blocks = [("nose", np.float32([[1, 2], [3, 4]])), ("tail", np.float64([[5, 6], [7, 8]]))]
    with h5py.File(path := tmp_path / "a.h5", "w") as out:
        group = out.create_group("df_with_missing")
        group.attrs.update(pandas_type=layout, nblocks=2)
        if layout == "table":
            kinds = [(f"values_block_{k}", block.dtype, 2) for k, (_, block) in enumerate(blocks)]
            rows = zip([0, 1], *(block for _, block in blocks), strict=True)
            group["table"] = np.array(list(rows), [("index", "i8"), *kinds])
        group["axis1"] = [0, 1]
        for k, (part, block) in enumerate(blocks):
            if layout == "table":
                names = pickle.dumps([("net", part, axis) for axis in "xy"], protocol=0)
                group["table"].attrs[f"values_block_{k}_kind"] = np.bytes_(names)
                continue
            group[f"block{k}_values"] = block
            group.attrs[f"block{k}_items_nlevels"] = 3
            for i, level in enumerate([["net"], [part], ["x", "y"]]):
                group[f"block{k}_items_level{i}"] = np.array(level, "S")
                group[f"block{k}_items_label{i}"] = np.int8([0, len(level) - 1])
    with pytest.raises(ValueError, match='nose, tail; as in keypoint="nose"'):
        wb.read(path, rate=1)
    assert_array_equal(wb.read(path, rate=1, keypoint="tail").position, [[5, 6], [7, 8]])


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize("names", [[], [b"", b""], [b"female", b"male"]])
def test_sleap_in_either_order_of_axes_with_or_without_names(tmp_path, stated, names):
    tracks = np.arange(2 * 2 * 3 * 4.0).reshape(2, 2, 3, 4)  # track, xy, node, frame
    tracks[1, :, :, [0, 2]] = np.nan
    with h5py.File(tmp_path / "a.analysis.h5", "w") as out:
        out["tracks"] = tracks.transpose(3, 0, 2, 1) if stated else tracks
        out["node_names"], out["track_names"] = [b"head", b"neck", b"tail"], names
        if stated:
            out["tracks"].attrs["dims"] = json.dumps(["frame", "track", "node", "xy"])
    ds = wb.read(tmp_path / "a.analysis.h5", keypoint="neck", rate=2)
    assert list(ds.trial.values) == (["female", "male"] if any(names) else ["track_0", "track_1"])
    assert_array_equal(ds.position[:, 0], [4, 5, 6, 7, 29, np.nan, 31])
    assert_array_equal(ds.start_time, [0, 0.5])


def test_sleap_csv_without_tracks(file):
    text = "track,frame_idx,instance.score,head.x,head.y,head.score\n,0,9,1,2,0.5\n,1,9,3,4,0.6\n"
    assert_array_equal(wb.read(file(text), rate=1).confidence, [0.5, 0.6])


@pytest.mark.parametrize("plural", ["", "s"])
def test_movement(tmp_path, plural):
    dims = ("time", "space", f"keypoint{plural}", f"individual{plural}")
    position = np.arange(3 * 2 * 2 * 2.0).reshape(3, 2, 2, 2)
    poses = xr.Dataset(
        {"position": (dims, position), "confidence": (dims[:1] + dims[2:], position[:, 0] / 100)},
        dict(zip(dims, ([0, 1, 2], ["x", "y"], ["snout", "tail"], ["a", "b"]), strict=True)),
        {"time_unit": "frames"},
    )
    ds = wb.from_movement(poses, "tail", rate=2)
    assert_array_equal(ds.position[3:], position[:, :, 1, 1])
    assert_array_equal(ds.time, [0, 0.5, 1] * 2)
    timed = poses.assign_coords(time=[0, 0.5, 1]).assign_attrs(time_unit="seconds", fps=2)
    xr.testing.assert_identical(wb.from_movement(timed.sel({dims[2]: "tail"})), ds)
    for engine in ("h5netcdf", "scipy"):
        timed.to_netcdf(tmp_path / "poses.nc", engine=engine)
        xr.testing.assert_identical(wb.read(tmp_path / "poses.nc", keypoint="tail"), ds)
    with pytest.raises(ValueError, match="snout, tail"):
        wb.from_movement(poses)


PEN = "5\n0 0 100 0\n1 0 110 1\n2 0 120 1\n5 5 150 0\n6 5 160 1\n"


def test_svc2004_button_starts_a_run(file):
    ds = wb.read(file(PEN, "U10S21.TXT"))
    assert (ds.trial.item(), ds.participant.item(), ds.signature.item()) == ("U10S21", "U10", 21)
    assert_array_equal(ds.run, [0, 0, 0, 1, 1])
    assert_allclose(ds.time, [0, 0.01, 0.02, 0.05, 0.06])
    assert "contact" not in ds


def test_svc_button_is_contact(file):
    assert_array_equal(wb.read(file(PEN, "a.svc")).contact, [0, 1, 1, 0, 1])
    with pytest.raises(ValueError, match="announces 50 samples and has 5"):
        wb.read(file(PEN.replace("5", "50", 1), "a.svc"))


def ink(body, channels=""):
    form = "".join(f'<channel name="{name}"/>' for name in channels)
    form = f"<traceFormat>{form}</traceFormat>" if channels else ""
    return f'<ink xmlns="http://www.w3.org/2003/InkML">{form}{body}</ink>'


def test_inkml_differences(file):
    trace = """<trace>10 20,'2'3,"1"-1,0 1,* *,!50'2,-4!#1F</trace>"""
    ds = wb.read(file(ink(trace), "a.inkml"), rate=100)
    assert_array_equal(ds.position.T, [[10, 12, 15, 18, 21, 50, -4], [20, 23, 25, 28, 32, 34, 31]])


def test_inkml_without_time_needs_a_rate(file):
    path = file(
        ink("<trace>0 0, 1 1</trace><traceGroup><trace>2 2</trace></traceGroup>"), "a.inkml"
    )
    with pytest.raises(ValueError, match="rate="):
        wb.read(path)
    assert_allclose(wb.read(path, rate=10).time, [0, 0.1, 0.2])
    assert_array_equal(wb.read(path, rate=10).run, [0, 0, 1])


def test_inkml_contexts_rates_and_hovering(file):
    body = """<annotation type="writer">007</annotation>
    <definitions><context xml:id="c"><inkSource><traceFormat>
      <channel name="Y" units="mm"/><channel name="X" units="mm"/>
      <intermittentChannels><channel name="F"/></intermittentChannels>
    </traceFormat><sampleRate value="50"/></inkSource></context></definitions>
    <traceGroup contextRef="#c"><trace>1 2 7, 3 4</trace>
    <trace type="penUp" timeOffset="500">5 6 0</trace></traceGroup>"""
    ds = wb.read(file(ink(body), "a.inkml"))
    assert_array_equal(ds.position, [[2, 1], [4, 3], [6, 5]])
    assert_allclose(ds.time, [0, 0.02, 0.5])
    assert_array_equal(ds.pressure, [7, 7, 0])
    assert_array_equal(ds.contact, [1, 1, 0])
    assert (ds.position.units, ds.participant.item()) == ("mm", "007")


def test_inkml_traces_with_clocks_of_their_own(file):
    body = '<trace>0 0 0, 1 1 10</trace><trace timeOffset="300">2 2 0, 3 3 10</trace>'
    assert_allclose(wb.read(file(ink(body, "XYT"), "a.inkml")).time, [0, 0.01, 0.3, 0.31])


DLC_HEADER = "scorer,s,s,s\nbodyparts,nose,nose,nose\ncoords,x,y,likelihood\n"


@pytest.mark.parametrize("newline", ["\n", "\r\r\n"])
def test_deeplabcut_marks_a_missed_animal_with_minus_one(file, newline):
    text = DLC_HEADER + "0,-1.0,-1.0,-1.0\n1,-1.0,2.5,0.9\n"
    ds = wb.read(file(text.replace("\n", newline)), rate=10)
    np.testing.assert_array_equal(ds.position, [[np.nan, np.nan], [-1, 2.5]])


def test_the_branches_of_a_split_track_are_not_one_path(file):
    rows = "0,1,0,0\n0,2,0,1\n0,90,0,2\n0,3,0,2\n0,4,0,3\n1,7,0,2\n"
    with pytest.warns(UserWarning, match="2 spots share"):
        ds = wb.read(file("TRACK_ID,POSITION_X,POSITION_Y,FRAME\n" + rows), rate=1)
    np.testing.assert_array_equal(ds.position[:, 0], [1, 2, np.nan, np.nan, 4, 7])


def test_psychopys_final_clicks_are_no_movement(file):
    rows = "".join(f"{i},0.{i},0.5,0.{i + 2}\n" for i in range(4))
    with pytest.raises(ValueError, match="every frame"):
        wb.read(file("trials.thisN,mouse.x,mouse.y,mouse.time\n" + rows))


def test_office_ink_counts_milliseconds_in_device_units(file):
    channels = '<channel name="X"/><channel name="Y"/><channel name="T" units="dev"/>'
    ink = f"<ink><traceFormat>{channels}</traceFormat><trace>1 2 0, 3 4 16</trace></ink>"
    np.testing.assert_array_equal(wb.read(file(ink, "a.inkml")).time, [0, 0.016])
