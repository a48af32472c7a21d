"""GPS, browsers and ink, in files made up after each format's documentation."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import workbench as wb


def test_gpx_tracks_are_trials_and_segments_are_runs(file):
    def segment(*seconds):
        point = '<trkpt lat="0.00{0}" lon="30"><time>2024-01-01T10:00:0{0}+02:00</time></trkpt>'
        return f"<trkseg>{''.join(map(point.format, seconds))}</trkseg>"

    tracks = f"<trk><name>out</name>{segment(0, 1)}{segment(2, 3)}</trk><trk>{segment(5, 7)}</trk>"
    gpx = '<gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">{}</gpx>'
    ds = wb.read(file(gpx.format(tracks), "walk.gpx"))
    assert_array_equal(ds.run, [0, 0, 1, 1, 0, 0])
    assert_array_equal(ds.time, [0, 1, 2, 3, 0, 2])
    assert_allclose(wb.measures(ds).length, 2 * 110.574, rtol=1e-4)
    with pytest.raises(ValueError, match="no track points"):
        wb.read(file(gpx.format('<wpt lat="1" lon="2"/>'), "place.gpx"))


def test_jspsych(file):
    events = [{"x": 5 + k, "y": 7, "t": 10 * k, "event": "mousemove"} for k in range(3)]
    rows = pd.DataFrame({"trial_type": "button", "trial_index": [0, 1], "time_elapsed": [9, 99]})
    extension = rows.assign(mouse_tracking_data=[None, json.dumps(events)])
    plugin = rows.assign(
        x=[None, ",5,6,7,"], y=[None, ",7,7,7,"], mouse_times=[None, "0,5,15,25,30"]
    )
    for table in (extension, plugin):
        ds = wb.read(file(table.to_csv(index=False)))
        found = ds.position[:, 0].notnull().values
        assert_array_equal(ds.position[found], [[5, 7], [6, 7], [7, 7]])
        assert_allclose(np.diff(ds.time[found]), 0.01)
        assert (ds.trial.item(), ds.attrs["y_down"]) == ("1", 1)


def test_mousetraps_wide_export_with_a_fast_clock(file):
    header = "mt_id,cue,timestamps_1,timestamps_2,xpos_1,xpos_2,ypos_1,ypos_2\n"
    ds = wb.read(file(header + "a,left,0,0.5,1,2,3,4\nb,right,0,NA,5,NA,6,NA\n"))
    assert_array_equal(ds.position, [[1, 3], [2, 4], [5, 6]])
    assert_allclose(ds.time, [0, 0.0005, 0])
    assert list(ds.cue.values) == ["left", "right"]


def test_psychopys_clicks_are_no_path(file):
    text = 'mouse.x,mouse.y,mouse.leftButton,mouse.time\n"[1, 2]","[3, 4]","[1, 1]","[0.5, {}]"\n'
    assert wb.read(file(text.format(0.517))).sizes["sample"] == 2  # a drag
    with pytest.raises(ValueError, match=r'every frame.*format="table", time_unit="s"'):
        wb.read(file(text.format(2.5)))
    assert_allclose(wb.read(file(text.format(2.5)), format="table", time_unit="s").time, [0, 2])


def test_sleap_by_instance_or_by_point_with_a_correction(file):
    wide = "track,frame_idx,instance.score,ear.x,ear.y\nm,0,1,1,2\nm,1,1,3,4\nm,1,,5,6\n"
    long = "frame_idx,node,x,y,track,instance_score\n0,ear,1,2,m,1\n1,ear,5,6,m,\n1,ear,3,4,m,1\n"
    for text in (wide, long):
        ds = wb.read(file(text), rate=1)
        assert_array_equal(ds.position, [[1, 2], [5, 6]])
        assert (ds.participant.item(), ds.position.units, ds.attrs["y_down"]) == ("m", "px", 1)


def test_uncalibrated_trackmate_needs_the_rate(file):
    path = file(
        "TRACK_ID,POSITION_X,POSITION_Y,POSITION_T,FRAME\n,,,(sec),\n0,1,1,0.0,0\n0,2,2,1.0,1\n"
    )
    with pytest.raises(ValueError, match="rate="):
        wb.read(path)
    assert_allclose(wb.read(path, rate=4).time, [0, 0.25])


def test_movement_files_in_different_units_are_not_joined(tmp_path):
    for unit in ("cm", "mm"):
        position = (("time", "space"), np.ones((2, 2)), {"space_unit": unit})
        xr.Dataset({"position": position}).to_netcdf(tmp_path / f"{unit}.nc", engine="h5netcdf")
    with pytest.raises(ValueError, match="different units: cm and mm"):
        wb.read(tmp_path, rate=1, time_unit="frames")


def test_movebank_outliers_duplicates_and_sensors(file):
    header = "timestamp,location_long,location_lat,sensor_type_id,algorithm_marked_outlier\n"
    rows = ["1,7,50,653,", "2,7,50.1,653,", "2,9,50,653,true", "2,,,99,", "3,9,50,653,true"]
    text = header + "".join(f"2024-01-0{row}\n" for row in [*rows, "4,7,50.2,653,"])
    assert_array_equal(wb.read(file(text)).position[:, 0].isnull(), [False, False, True, False])
    mixed = file(text + "2024-01-05,7,51,82798,\n")
    with pytest.raises(ValueError, match="2 sensors"):
        wb.read(mixed)
    assert wb.read(mixed, keypoint="653").sizes["sample"] == 4


def test_ethovision_in_another_language(file):
    text = "Kopfzeilen:;6\nTrial name;Trial 2\nUser-defined Independent Variable;\nRat ID;r4\n"
    ds = wb.read(file(text + "Trial time;X center;Y center\ns;cm;cm\n0.04;1;2\n"))
    assert ds.participant.item() == "r4"


@pytest.mark.parametrize("slip", [3, 10, 120])
def test_a_tablets_clock_may_step_back_as_the_pen_lands(file, slip):
    time = 1000 + 8 * np.arange(10) - (slip + 8) * (np.arange(10) >= 5)
    rows = "".join(f"{k} 1 {t} {int(k >= 5)}\n" for k, t in enumerate(time))
    ds = wb.read(file("10\n" + rows, "a.svc"))
    assert_array_equal(ds.position[:, 0], range(10))
    assert_allclose(ds.time, 0.008 * np.arange(10))


def test_a_tablets_clock_that_restarts_can_start_a_trial(file):
    path = file("6\n" + "".join(f"1 1 {t} 1\n" for t in (900, 908, 916, 0, 8, 16)), "a.svc")
    with pytest.raises(ValueError, match="split_trials=True"):
        wb.read(path)
    assert list(wb.read(path, split_trials=True).n_samples) == [3, 3]


def form(x="", y="", t='units="ms"', more=""):
    channels = f'<channel name="X" {x}/><channel name="Y" {y}/><channel name="T" {t}/>'
    return f"<traceFormat>{channels}{more}</traceFormat>"


FIRST = '<trace xml:id="a">1 1 0, 2 1 10</trace>'
STAMPS = (
    '<timestamp xml:id="p" time="70"/><timestamp xml:id="q" timestampRef="#p" timeOffset="900"/>'
)
SHIFT = '<canvasTransform><mapping type="{}"><affine>2 0 0 5, 0 1 0 0</affine></mapping>'
SHIFT = f"<context>{SHIFT}</canvasTransform></context><trace>1 1 50</trace>"
PER_CM = '<channelProperty channel="{}" name="resolution" value="10" units="1/cm"/>'
PER_CM = f"<channelProperties>{PER_CM.format('X')}{PER_CM.format('Y')}</channelProperties>"
MM = 'units="mm"'
INK = {  # the body, and the last sample's x, time and run
    "offset": (form() + FIRST + '<trace timeOffset="400">3 1 6</trace>', 3, 0.406, 1),
    "running clock": (form() + FIRST + '<trace timeOffset="400">3 1 400</trace>', 3, 0.4, 1),
    "out of order": (form() + '<trace timeOffset="400">3 1 0</trace>' + FIRST, 3, 0.4, 1),
    "timestamps": (
        f'{form()}<definitions>{STAMPS}</definitions><context timestampRef="#p"/>{FIRST}'
        '<context timestampRef="#q"/><trace>3 1 0</trace>',
        *(3, 0.9, 1),
    ),
    "respectTo": (
        f"<definitions>{STAMPS}</definitions>{form()}{FIRST}"
        + form(t='units="s" respectTo="#q"')
        + "<trace>3 1 0.5</trace>",
        *(3, 1.47, 1),
    ),
    "continuation": (
        form() + FIRST + """<trace continuation="end" priorRef="#a">'1 '0 '10</trace>""",
        *(3, 0.02, 0),
    ),
    "resolution and units": (
        f"{form(MM, MM)}{FIRST}<inkSource>{form()}{PER_CM}</inkSource><trace>30 1 50</trace>",
        *(30, 0.05, 1),
    ),
    "format before source": (
        f"<context>{form()}<inkSource>{form(t='')}</inkSource></context>".replace('T" /', 'F"/')
        + FIRST,
        *(2, 0.01, 0),
    ),
    "identity": (form() + FIRST + SHIFT.format("identity"), 1, 0.05, 1),
    "leftward x": (form(x='orientation="-ve"') + FIRST, -2, 0.01, 0),
    "tip": (form(more='<channel name="S"/>') + "<trace>1 1 0 T, 2 1 9 F</trace>", 2, 0.009, 1),
}


@pytest.mark.parametrize("name", INK)
def test_inkml_constructs(file, name):
    body, *last = INK[name]
    ds = wb.read(file(f"<ink>{body}</ink>", "a.inkml"))
    assert_allclose([ds.position[-1, 0], ds.time[-1], ds.run[-1]], last)
    assert ds.attrs["y_down"] == 1


def test_inkml_that_runs_up_or_cannot_be_honoured(file):
    upward = form(y='orientation="-ve"') + FIRST
    assert "y_down" not in wb.read(file(f"<ink>{upward}</ink>", "a.inkml")).attrs
    for kind in ("affine", "mathml"):
        with pytest.raises(ValueError, match=f"canvasTransform.*{kind}"):
            wb.read(file(f"<ink>{form()}{SHIFT.format(kind)}</ink>", "a.inkml"))


def test_lists_with_semicolons_may_have_decimal_commas(file):
    ds = wb.read(file('time_s,x\n"[0,5; 1,5]","[1,25; 2]"\n'))
    assert_array_equal([ds.time, ds.position[:, 0]], [[0, 1], [1.25, 2]])
