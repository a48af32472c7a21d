"""The usual names of columns, and the units in them. Nothing here looks at values.

A *role* is what a column means to the dataset, such as "time" or "participant". Names are compared
by their `key`, which has no case or punctuation. A *marker* is a tracked point, such as a nose,
with a column for each axis; a *keypoint* is what users call the marker, body part or sensor they
choose.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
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
    """Each stem alone and with each usual ending, as in trial, trialid and trialno."""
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
_UNITS = {*TIME_UNITS, *FRAME_UNITS, *LENGTH_UNITS} - {"in"}  # "in" is a unit only in brackets
_BRACKETED = r"[(\[【〔]([^()\[\]]*)[)\]】〕]"  # noqa: RUF001
_UNIT_IN_BRACKETS = re.compile(rf"(.+?)\s*{_BRACKETED}")
# After punctuation (and perhaps "in"), or where a capital follows a small letter.
_LAST_WORD = re.compile(r"(.+?)(?:[\W_]+(?:in[\W_]+)?|(?<=[a-z])(?=[A-Z]))(?P<unit>[^\W\d_]+)\.?")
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


class Heading(NamedTuple):
    """A column's name, parted from the unit in it."""

    name: str
    unit: str = ""


@_remembered
def split_unit(name: str) -> Heading:
    """``Time (ms)``, ``time_ms``, ``timeMs`` and ``Time..ms.`` as the name and the unit."""
    name = _half_width(name)
    match = _UNIT_IN_BRACKETS.fullmatch(name)
    if not match:  # then only a known unit counts
        match = _LAST_WORD.fullmatch(name)
        if not match or match["unit"].casefold() not in _UNITS:
            return Heading(name)
    return Heading(*map(str.strip, match.groups()))


def bare_key(name: str) -> str:
    """The `key` of a name without its unit."""
    return key(split_unit(name).name)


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
    """The role that a name suggests, or "", and its rank: 0 for that role's most usual name.

    A name that is spelled exactly as the role comes before all others.
    """
    if name in NAMES:
        return name, -1
    if key(name) in _ROLES:
        return _ROLES[key(name)]
    # Without its unit, "Time (ms)" is a time. But "trial_s" is no trial, as trials have no unit.
    role, rank = _ROLES.get(bare_key(name), ("", 0))
    return (role if role in _WITH_UNITS else ""), rank


def role_of(name: str) -> str:
    """The role that a column's name suggests; "" if none."""
    return _ranked_role(name)[0]


def find_roles(names: Iterable[str]) -> Roles:
    """The best column for each role that has one; of equals, the first."""
    roles: Roles = {}
    for name in sorted(filter(role_of, names), key=_ranked_role):
        roles.setdefault(role_of(name), name)
    return roles


def choose_keypoint(names: Collection[str], wanted: str | None, what: str = "keypoint") -> str:
    """The name that the user `wanted`, perhaps in another case; or else the only name."""
    if not names:
        raise ValueError(f"It has no {what}s.")
    if wanted is None:
        alike = names
        cause = f"has {len(names)} {what}s"
    elif (wanted := str(wanted)) in names:
        return wanted
    else:
        alike = [name for name in names if key(name) == key(wanted)]
        cause = f'has no {what} "{wanted}"'
    first, *_ = alike or names
    if len(alike) == 1:
        return first
    raise ValueError(
        f"It {cause}. Choose from: {', '.join(names)}; as in {advice(keypoint=first)}."
    )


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
    """Each point that has an x and a y column; or, failing any, a lone x without a point's name.

    Where one point has several sets of columns, such as x_px and x_cm, one set is given: that
    with a column called just "x", or else the first.
    """
    groups: dict[tuple, Marker] = {}  # by point and style: nose_x and nose_y meet in one group
    for name in names:
        for point, axis, style in _readings(name):
            marker = groups.setdefault((key(point), style), Marker(point, {}))
            # The first column for an axis wins, but "x" beats an "X", as R calls its row numbers.
            if axis not in marker.axes or name == axis:
                marker.axes[axis] = name
    unnamed = [marker for marker in groups.values() if not marker.name]
    plain = [marker for marker in unnamed if "x" in marker.axes]
    # A y in a style that has no x, as "Y pos" beside "x", joins the first unnamed x.
    for marker in unnamed:
        if plain and "y" in marker.axes and "x" not in marker.axes:
            first, *_ = plain
            first.axes = {**marker.axes, **first.axes}
    exact = [marker for marker in plain if marker.axes["x"] == "x"]
    paired = [marker for marker in groups.values() if {"x", "y"}.issubset(marker.axes)]
    markers: dict[str, Marker] = {}  # each point keeps the first of its groups, in this order
    for marker in [*exact, *(paired or plain)]:
        markers.setdefault(key(marker.name), marker)
    return list(markers.values())


def axis_columns(names: Iterable[str]) -> set:
    """The names that are an axis of some marker."""
    return {name for marker in find_markers(names) for name in marker.axes.values()}


@_remembered
def _readings(name: str) -> list[_Reading]:
    """The ways in which a name can be an axis of a point: with the axis first, last, or both.

    "nose_x_px" is the x of "nose" in the style "last px", and "pos_x" the x of "" in the style
    "pos ". A style is only ever compared with other styles.
    """
    base, written = split_unit(name)
    unit = length_unit(written)
    if written and not unit:
        base = f"{base} {written}"  # as in "X (nose)"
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
