"""The usual names of columns, and the units in them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from workbench.io.recording import FRAME_UNITS, TIME_UNITS, Names, advice

Roles = dict[str, str]  # the name of the column for each role

# The usual spelling of each unit of length, by its other spellings.
LENGTH_UNITS = {
    spelling: unit
    for unit, spellings in {
        "nm": "nm",
        "µm": "um μm micron microns",
        "mm": "mm millimeter millimeters millimetre millimetres",
        "cm": "cm centimeter centimeters centimetre centimetres",
        "m": "m meter meters metre metres",
        "km": "km",
        "in": "in inch inches",
        "ft": "ft",
        "px": "px pix pixel pixels",
        "deg": "deg",
    }.items()
    for spelling in spellings.split()
}

_NUMBERED = ("", "id", "n", "nr", "no", "num", "number", "name", "index", "idx", "code")


def _numbered(*stems: str) -> Names:
    return [stem + ending for stem in stems for ending in _NUMBERED]


# For each role, the names that it goes by, best first, as `key` spells them.
NAMES = {
    "time": [
        *("time", "t", "timestamp", "timestamps", "datetime", "trialtime", "recordingtime"),
        *("positiont", "elapsedtime", "timeelapsed", "elapsed", "sampletime", "frametime"),
        *("unixtime", "unixtimestamp", "epochtime", "recordingtimestamp", "systemtime", "utc"),
        *("times", "ts", "timems", "tms", "seconds", "sec", "secs", "milliseconds", "millis"),
        *("msec", "ms", "date"),
    ],
    "frame": [
        *_numbered("frame"),
        "frames",
        "framecount",
        "sampleno",
        "sampleindex",
        "slicen",
        "imagenumber",
    ],
    "participant": [
        *_numbered("participant", "subject", "subj", "animal", "individual", "writer", "user"),
        *("individuals", "individuallocalidentifier", "taglocalidentifier", "sub", "pid"),
        *("mouseid", "ratid", "fishid", "birdid", "persid", "pedestrianid", "id"),
    ],
    "trial": [
        *_numbered("trial", "track", "trajectory", "traj"),
        *("mtid", "counttrial", "particle"),
    ],
    "stimulus": ["stimulus"],
    "group": ["group"],
    "keypoint": ["keypoint", "keypoints", "bodypart", "bodyparts"],
    "run": ["run", "stroke", "strokeid"],
    "contact": ["contact", "pendown", "penstatus", "onsurface"],
    "confidence": ["confidence", "likelihood"],
    "pressure": ["pressure"],
    "azimuth": ["azimuth"],
    "altitude": ["altitude"],
    "longitude": ["locationlong", "longitude", "lon", "long", "lng"],
    "latitude": ["locationlat", "latitude", "lat"],
    "kind": ["kind"],
    "geometry": ["geometry", "wkt"],
}
_ROLES = {name: (role, rank) for role, names in NAMES.items() for rank, name in enumerate(names)}
_WITH_UNITS = ("time", "longitude", "latitude", "pressure")  # the roles whose names may have one
_UNITS = {*TIME_UNITS, *FRAME_UNITS, *LENGTH_UNITS} - {"in"}  # that one needs brackets
_BRACKETED = r"[(\[【〔]([^()\[\]]*)[)\]】〕]"  # noqa: RUF001
_PLACE = r"(?i:position|pos|coordinates?|coords?|location|loc|utm)"
_GAP = r"[\W_]*"
# x, pos_x, xpos_mouse, X center, x1
_AXIS_FIRST = re.compile(
    rf"({_PLACE}{_GAP})?([xyzXYZ])({_GAP}{_PLACE})?(?:$|[\W_]+|(?=[0-9]|[A-Z][a-z]))(.*)"
)
# nose.x, noseX, nose_pos_x
_AXIS_LAST = re.compile(rf"(.+?){_GAP}(?:{_PLACE}{_GAP})?([xyzXYZ])(?:{_GAP}{_PLACE})?")
_COMPASS = {"easting": "x", "northing": "y", "utmeasting": "x", "utmnorthing": "y"}
_remembered = lru_cache(maxsize=4096)  # a study's files have the same names


@_remembered
def key(name: str) -> str:
    """A name without case or punctuation: R's ``location.long`` equals ``location-long``."""
    return re.sub(r"[\W_]", "", _half_width(name).casefold())


def _half_width(name: str) -> str:
    """Full-width letters and brackets, as East Asian keyboards type them, as ASCII."""
    return unicodedata.normalize("NFKC", name[:200])  # a longer cell is no name


@_remembered
def split_unit(name: str) -> tuple[str, str]:
    """``Time (ms)``, ``time_ms``, ``timeMs`` and ``Time..ms.`` as the name and the unit."""
    name = _half_width(name)
    if match := re.fullmatch(rf"(.+?)\s*{_BRACKETED}", name):
        return match[1], match[2].strip()
    match = re.fullmatch(r"(.+?)(?:[\W_]+(?:in[\W_]+)?|(?<=[a-z])(?=[A-Z]))([^\W\d_]+)\.?", name)
    if match and match[2].casefold() in _UNITS:
        return match[1], match[2]
    return name, ""


def bare_key(name: str) -> str:
    """The `key` of a name without its unit."""
    return key(split_unit(name)[0])


def length_unit(name: str) -> str:
    """The usual spelling of a unit of length; "" if it is none."""
    return LENGTH_UNITS.get(name.strip().casefold(), "")


def unit_in_cell(cell: str) -> str | None:
    """The unit in a cell such as ``ms`` or ``(cm)``; None if it is not from a row of units."""
    cell = _half_width(cell)
    if match := re.fullmatch(rf"(?!.*[\d,]){_BRACKETED}", cell):
        return match[1].strip()
    return cell if cell.casefold() in _UNITS else None


@_remembered
def _ranked_role(name: str) -> tuple[str, int]:
    """The role that a name suggests, or "", and how far down that role's names it is."""
    if name in NAMES:
        return name, -1
    role, rank = _ROLES.get(bare_key(name), ("", 0))
    return _ROLES.get(key(name), (role if role in _WITH_UNITS else "", rank))


def role_of(name: str) -> str:
    """The role that a column's name suggests; "" if none."""
    return _ranked_role(name)[0]


def find_roles(names: Iterable[str]) -> Roles:
    """The best column for each role that has one; of equals, the first."""
    roles: Roles = {}
    for name in sorted(filter(role_of, names), key=_ranked_role):
        roles.setdefault(role_of(name), name)
    return roles


def choose_keypoint(names: Sequence[str], wanted: str | None, what: str = "keypoint") -> int:
    """The index of the wanted keypoint, or of the only one."""
    if not names:
        raise ValueError(f"It has no {what}s.")
    if wanted is None:
        alike = list(range(len(names)))
        cause = f"has {len(names)} {what}s"
    elif (wanted := str(wanted)) in names:
        return names.index(wanted)
    else:
        alike = [i for i, name in enumerate(names) if key(name) == key(wanted)]
        cause = f'has no {what} "{wanted}"'
    if len(alike) == 1:
        return alike[0]
    way = advice(keypoint=str(names[0]))
    raise ValueError(f"It {cause}. Choose from: {', '.join(names)}; as in {way}.")


@dataclass
class Marker:
    """The columns of one tracked point; `name` is "" for plain x and y."""

    name: str
    axes: Roles


class _Reading(NamedTuple):
    """A way to read a column's name. Columns belong together if they differ only in the axis."""

    point: str
    axis: str
    style: str  # the wording and the unit, so that x_px and x_cm are two markers


def find_markers(names: Iterable[str]) -> list[Marker]:
    """Each point that has an x and a y column, or a lone x. Of one point's, the plainest counts."""
    groups: dict[tuple, Marker] = {}
    for name in names:
        for point, axis, style in _readings(name):
            marker = groups.setdefault((key(point), style), Marker(point, {}))
            if axis not in marker.axes or name == axis:  # R calls its row numbers X
                marker.axes[axis] = name
    unnamed = [marker for marker in groups.values() if not marker.name]
    plain = [marker for marker in unnamed if "x" in marker.axes]
    for marker in unnamed:
        if plain and "y" in marker.axes and "x" not in marker.axes:  # as in "x" and "Y pos"
            plain[0].axes = {**marker.axes, **plain[0].axes}
    exact = [marker for marker in plain if marker.axes["x"] == "x"]
    paired = [marker for marker in groups.values() if {"x", "y"}.issubset(marker.axes)]
    markers: dict[str, Marker] = {}
    for marker in [*exact, *(paired or plain)]:
        markers.setdefault(key(marker.name), marker)
    return list(markers.values())


def axis_columns(names: Iterable[str]) -> set:
    """The names that are an axis of some marker."""
    return {name for marker in find_markers(names) for name in marker.axes.values()}


@_remembered
def _readings(name: str) -> list[_Reading]:
    base, unit = split_unit(name)
    if unit and not length_unit(unit):
        base = f"{base} {unit}"  # as in "X (nose)"
    unit = length_unit(unit)
    if axis := _COMPASS.get(key(base)):
        return [_Reading("", axis, f"compass {unit}")]
    readings = []
    if match := _AXIS_FIRST.fullmatch(base):
        before, axis, after, point = match.groups("")
        readings.append(_Reading(point, axis.lower(), f"{key(before + after)} {unit}"))
        if not point:
            return readings  # pos_x is not the x of a point called "pos"
    if match := _AXIS_LAST.fullmatch(base):
        point, axis = match.groups()
        readings.append(_Reading(point, axis.lower(), f"last {unit}"))
    return readings
