"""Datasets in the layout of the ``movement`` package, which need not be installed."""

from dataclasses import replace

import xarray as xr

from workbench.io.formats import netcdf, poses
from workbench.io.limits import check_size
from workbench.io.recording import Options, Recording
from workbench.io.study import build, make_plan, outline
from workbench.io.table.column_names import choose_keypoint, length_unit
from workbench.io.table.file import File


def from_movement(
    ds: xr.Dataset,
    keypoint: str | None = None,
    *,
    rate: float | None = None,
    units: str = "",
    y_down: bool | None = None,
) -> xr.Dataset:
    """A dataset from one of ``movement``'s, of poses or boxes, with a trial for each individual.

    `keypoint` chooses among several, and `rate` is needed where time is counted in frames.
    `units` and `y_down` are as for `wb.read`.

    Example:
        >>> position = [[0, 0], [1, 2], [2, 3]]
        >>> poses = xr.Dataset({"position": (("time", "space"), position)})
        >>> study = wb.from_movement(poses.assign_attrs(time_unit="frames"), rate=30)
    """
    options = Options(rate=rate, keypoint=keypoint, units=units or None, y_down=y_down)
    recording = replace(_recording(ds, options), name="1")
    return build([recording], make_plan([outline(recording)], options))


def recognises(file: File) -> bool:
    return file.holds_arrays


def read(file: File) -> Recording:
    if file.contents and "position" not in file.contents:
        raise ValueError("It is not from DeepLabCut, movement or SLEAP's analysis export.")
    with netcdf.opened(file.path) as stored:
        return _recording(stored, file.options)


def _recording(ds: xr.Dataset, options: Options) -> Recording:
    """The recording in ``position(time, space[, keypoints][, individuals])``."""
    if isinstance(ds, xr.DataArray):
        ds = ds.to_dataset(name="position", promote_attrs=True)
    plurals = {"keypoints": "keypoint", "individuals": "individual"}
    ds = ds.rename({old: new for old, new in plurals.items() if old in ds.dims or old in ds.coords})
    dims = set(ds["position"].dims) if "position" in ds else set()
    if dims - set(plurals.values()) != {"time", "space"}:
        raise ValueError(
            'It has no "position" by time, space, keypoints and individuals, as movement\'s have.'
        )
    if "keypoint" in dims:
        ds = ds.isel(keypoint=choose_keypoint([*map(str, ds["keypoint"].values)], options.keypoint))
    check_size(ds["position"].nbytes)
    ds = ds if "individual" in dims else ds.expand_dims("individual")
    names = ds["individual"].values if "individual" in ds.coords else [""] * ds.sizes["individual"]
    tracks = [(str(name), _track(ds.isel(individual=k))) for k, name in enumerate(names)]
    unit = "s" if ds["time"].dtype.kind in "mM" else str(ds.attrs.get("time_unit", ""))
    unit = unit or ("s" if ds.attrs.get("fps") else "")
    units = str(ds["position"].attrs.get("space_unit") or ds.attrs.get("space_unit", ""))
    return poses.recording(tracks, options, unit, length_unit(units) or units)


def _track(animal: xr.Dataset) -> poses.Track:
    position = animal["position"]
    if "space" in position.coords:
        position = position.sortby("space")
    axes = dict(zip("xyz", position.transpose("space", "time").values, strict=False))
    scored = "confidence" in animal and animal["confidence"].dims == ("time",)
    confidence = {"confidence": animal["confidence"].values} if scored else {}
    return {"time": animal["time"].values, **axes, **confidence}
