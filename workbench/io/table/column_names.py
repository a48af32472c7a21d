"""The usual names of columns, and the units in them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from workbench.io.recording import FRAME_UNITS, TIME_UNITS, advice
from workbench.trajectories.dataset import AXES

LENGTH_UNITS = {
    **{name: name for name in ("nm", "mm", "cm", "m", "km", "ft", "deg")},
    **dict.fromkeys(("in", "inch", "inches"), "in"),
    **dict.fromkeys(("px", "pix", "pixel", "pixels"), "px"),
    **dict.fromkeys(("um", "μm", "micron", "microns"), "µm"),
    **{
        f"{prefix}{word}": f"{prefix[:1]}m"
        for prefix in ("", "centi", "milli")
        for word in ("meter", "meters", "metre", "metres")
    },
}

_NUMBERED = ("", "id", "n", "nr", "no", "num", "number", "name", "index", "idx", "code")


def _numbered(*stems: str) -> list[str]:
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
        *("mouseid", "ratid", "fishid", "birdid", "id"),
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
_ROLES = {name: role for role, names in NAMES.items() for name in names}
_UNITS = {*TIME_UNITS, *FRAME_UNITS, *LENGTH_UNITS} - {"in"}  # that one needs brackets
_PLACE = r"(?i:position|pos|coordinates?|coords?|location|loc|utm)"
_GAP = r"[\W_]*"
# x, pos_x, xpos_mouse, X center, nose.x, noseX, x1
_AXIS_FIRST = re.compile(
    rf"({_PLACE}{_GAP})?([xyzXYZ])({_GAP}{_PLACE})?(?:$|[\W_]+|(?=[0-9]|[A-Z][a-z]))(.*)"
)
_AXIS_LAST = re.compile(rf"(.+?){_GAP}({_PLACE}{_GAP})?([xyzXYZ])({_GAP}{_PLACE})?")


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """A name without case or punctuation: R's ``location.long`` equals ``location-long``."""
    return re.sub(r"[\W_]", "", name.casefold())


@lru_cache(maxsize=4096)
def split_unit(name: str) -> tuple[str, str]:
    """``Time (ms)``, ``time_ms``, ``timeMs`` and ``Time..ms.`` as the name and the unit."""
    if match := re.fullmatch(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]", name):
        return match[1], match[2].strip()
    match = re.fullmatch(r"(.+?)(?:[\W_]+(?:in[\W_]+)?|(?<=[a-z])(?=[A-Z]))([^\W\d_]+)\.?", name)
    return (match[1], match[2]) if match and match[2].casefold() in _UNITS else (name, "")


def length_unit(name: str) -> str:
    """The usual spelling of a unit of length; "" if it is none."""
    return LENGTH_UNITS.get(name.strip().casefold(), "")


def is_unit(cell: str) -> bool:
    """Whether a cell could be from a row of units."""
    return cell.casefold() in _UNITS or re.fullmatch(r"[(\[][^\d,()\[\]]*[)\]]", cell) is not None


@lru_cache(maxsize=4096)
def role_of(name: str) -> tuple[str, int] | None:
    """The role that a column's name suggests, and how far down that role's names it is."""
    base, unit = split_unit(name)
    for spelling in (key(name), key(base)):
        role = _ROLES.get(spelling)
        if role and (spelling == key(name) or role in ("time", "longitude", "latitude")):
            return role, NAMES[role].index(spelling) if name != role else -1
    return ("pressure", 0) if unit and key(base) == "pressure" else None


def find_roles(names: Iterable[str]) -> dict[str, str]:
    """The best column for each role that has one."""
    ranked = sorted(((found, i, n) for i, n in enumerate(names) if (found := role_of(n))))
    roles: dict[str, str] = {}
    for (role, _), _, name in ranked:
        roles.setdefault(role, name)
    return roles


def choose_keypoint(names: Sequence[str], wanted: str | None, what: str = "keypoint") -> int:
    """The index of the wanted keypoint, or of the only one."""
    if wanted is None and len(names) == 1:
        return 0
    if str(wanted) in names:
        return names.index(str(wanted))
    alike = [i for i, name in enumerate(names) if key(name) == key(str(wanted))]
    if wanted is not None and len(alike) == 1:
        return alike[0]
    if not names:
        raise ValueError(f"It has no {what}s.")
    cause = f"has {len(names)} {what}s" if wanted is None else f'has no {what} "{wanted}"'
    raise ValueError(
        f"It {cause}. Choose from: {', '.join(names)}; as in {advice(keypoint=names[0])}."
    )


@dataclass
class Marker:
    """The columns of one tracked point; `name` is "" for plain x and y."""

    name: str
    unit: str
    axes: dict[str, str] = field(default_factory=dict)


def find_markers(names: Iterable[str]) -> list[Marker]:
    """Each point that has an x and a y column, or a lone x."""
    groups: dict[tuple[str, ...], Marker] = {}
    for name in names:
        for point, style, axis, unit in _readings(name):
            marker = groups.setdefault((key(point), style, unit), Marker(point, unit))
            if axis not in marker.axes or name == axis:  # R calls its row numbers X
                marker.axes[axis] = name
    plain = [m for m in groups.values() if not m.name and "x" in m.axes]
    paired = [m for m in groups.values() if {"x", "y"} <= set(m.axes)]
    exact = [m for m in plain if m.axes["x"] == "x"]
    lone = [m for m in groups.values() if not m.name and set(m.axes) & {"x", "y"} == {"y"}]
    if plain and lone:  # x and y in different styles
        plain[0].axes = lone[0].axes | plain[0].axes
    markers: dict[str, Marker] = {}
    for marker in [*exact, *(paired or plain)]:
        markers.setdefault(key(marker.name), marker)
    return list(markers.values())


@lru_cache(maxsize=4096)
def _readings(name: str) -> list[tuple[str, str, str, str]]:
    """The ways to read a name as a point, a style of naming, an axis and a unit."""
    base, unit = split_unit(name[:200])
    base, unit = f"{base} {unit}" if unit and not length_unit(unit) else base, length_unit(unit)
    if compass := re.fullmatch(r"(?:utm)?(easting|northing)", key(base)):
        return [("", "compass", AXES[compass[1] == "northing"], unit)]
    readings = []
    if match := _AXIS_FIRST.fullmatch(base):
        style = key(f"{match[1] or ''}{match[3] or ''}")
        readings.append((match[4], style, match[2].lower(), unit))
    if (match := _AXIS_LAST.fullmatch(base)) and not (readings and not readings[0][0]):
        readings.append((match[1], "last", match[3].lower(), unit))
    return readings
