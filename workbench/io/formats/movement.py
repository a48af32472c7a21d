"""Datasets in the layout of the ``movement`` package, which need not be installed.

Its ``position`` has the dimensions time and space, and perhaps keypoint (body part) and individual.
`wb.read` comes here for any netCDF or HDF5 file that no other format has taken.
"""

import xarray as xr

from workbench.io.coordinates import turn_upright
from workbench.io.formats import netcdf, poses
from workbench.io.limits import check_size
from workbench.io.recording import Options, Recording
from workbench.io.study import build, make_plan, outline
from workbench.io.table.column_names import choose_keypoint, length_unit
from workbench.io.table.file import File
from workbench.io.table.side_tables import SideTables

_SINGULAR = {"keypoints": "keypoint", "individuals": "individual"}  # its versions have either


def from_movement(
    ds: xr.Dataset,
    keypoint: str | None = None,
    *,
    rate: float | None = None,
    units: str = "",
    y_down: bool | None = None,
    up: str | None = None,
) -> xr.Dataset:
    """A dataset from one of ``movement``'s, of poses or boxes, with a trial for each individual.

    `keypoint` chooses among several, and `rate` is needed where time is counted in frames.
    `units`, `y_down` and `up` are as for `wb.read`.

    Example:
        >>> position = [[0, 0], [1, 2], [2, 3]]
        >>> poses = xr.Dataset({"position": (("time", "space"), position)})
        >>> study = wb.from_movement(poses.assign_attrs(time_unit="frames"), rate=30)
    """
    if isinstance(ds, xr.DataArray):
        ds = ds.to_dataset(name="position", promote_attrs=True)
    options = Options(rate=rate, keypoint=keypoint, units=units, y_down=y_down, up=up)
    recording = _recording(ds, options)
    recording.name = "1"
    turn_upright(recording, options)
    return build([recording], make_plan([outline(recording)], options, SideTables()))


def recognises(file: File) -> bool:
    return file.holds_arrays


def read(file: File) -> Recording:
    """A trial for each individual in a netCDF file."""
    if file.contents and "position" not in file.contents:
        raise ValueError("It is not from DeepLabCut, movement or SLEAP's analysis export.")
    with netcdf.opened(file.path) as stored:
        return _recording(stored, file.options)


def _recording(ds: xr.Dataset, options: Options) -> Recording:
    """The recording in ``position(time, space[, keypoint][, individual])``."""
    ds = ds.rename({old: new for old, new in _SINGULAR.items() if old in {*ds.dims, *ds.coords}})
    dims = set(ds.position.dims) if "position" in ds else set()
    if dims - {"keypoint", "individual"} != {"time", "space"}:
        raise ValueError(
            'It has no "position" by time, space, keypoints and individuals, as movement\'s have.'
        )
    if "keypoint" in dims:
        names = list(map(str, ds.keypoint.values))
        ds = ds.isel(keypoint=names.index(choose_keypoint(names, options.keypoint)))
    check_size(ds.position.nbytes)
    ds = ds.sortby("space")
    if "individual" not in dims:
        ds = ds.expand_dims("individual")
    tracks = []
    for k in range(ds.individual.size):
        animal = ds.isel(individual=k)
        axes = zip("xyz", animal.position.transpose("space", "time").values, strict=False)
        track = dict(axes, time=ds.time.values)
        if "confidence" in animal and animal.confidence.dims == ("time",):
            track["confidence"] = animal.confidence.values
        tracks.append((str(animal.individual.values) if "individual" in ds.coords else "", track))
    time_unit = str(ds.attrs.get("time_unit", "")) or ("s" if ds.attrs.get("fps") else "")
    units = str(ds.position.attrs.get("space_unit") or ds.attrs.get("space_unit", ""))
    return poses.recording(tracks, options, time_unit, length_unit(units) or units)
