"""W3C InkML: a file is a trial, and each trace a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, changes
from workbench.io.formats import xml
from workbench.io.formats.ink_traces import decode_trace
from workbench.io.limits import MAX_XML_DEPTH
from workbench.io.paths import short_names
from workbench.io.recording import TIME_UNITS, Options, Recording, advice
from workbench.io.table.column_names import find_roles
from workbench.io.table.file import File
from workbench.io.table.time import in_seconds
from workbench.trajectories.frames import split_trials
from workbench.trajectories.labels import free_name

Elements = dict[str, Element]

_NAMES = {"X": "x", "Y": "y", "Z": "height", "T": "time", "F": "pressure", "S": "contact"}
_NAMES |= {"OA": "azimuth", "OE": "altitude"}
_PARTS = ("context", "inkSource", "traceFormat", "timestamp")  # a later one overrides
_MILLIMETRES = {"m": 1e3, "cm": 10, "mm": 1, "himetric": 0.01, "in": 25.4, "pt": 25.4 / 72}
_NONE = Element("none")


@dataclass
class _Trace:
    """A trace's channels and their units. Its times are in seconds."""

    columns: dict[str, Floats]
    units: dict[str, str]
    y_down: bool
    start: float  # of its context, or of its channel T
    offset: float | None  # from that start
    step: float | None  # by its source's rate or its own duration


def recognises(file: File) -> bool:
    return xml.has_root(file, "ink", "inkml") or file.path.suffix.lower() == ".xml"


def read(file: File) -> Recording:
    """The ink, in the units and orientation of its first trace. Annotations become labels."""
    root = xml.parse(file, "ink")
    for mapping in root.iterfind(".//canvasTransform/mapping"):
        if (kind := mapping.get("type", "unknown")) != "identity":
            raise ValueError(f'Its canvasTransform is "{kind}". Export the ink without one.')
    named = {f"#{name}": element for element in root.iter() if (name := _id(element))}
    _join_continuations(root, named)
    found = [*_traces(root, {}, named)]
    found = found or [t for part in root.findall("definitions") for t in _traces(part, {}, named)]
    if not found:
        raise ValueError("It has no traces.")
    traces = [_decoded(element, context, named) for element, context in found]
    unit, y_down = traces[0].units["x"], traces[0].y_down
    for trace in traces:
        trace.columns["x"] *= _scale(trace.units["x"], unit)
        trace.columns["y"] *= _scale(trace.units["y"], unit) * (1 if trace.y_down == y_down else -1)
    timed = all("time" in trace.columns for trace in traces)
    (_join_clocks if timed else _make_clocks)(traces, file.options)
    trials = in_seconds(split_trials(_frame(traces)), "T", "s", Options())
    recording = Recording(trials, unit if unit in _MILLIMETRES else "", y_down=y_down)
    return recording.label(_annotations(root)).label({"trial": short_names([file.path])[0]})


def _id(element: Element) -> str:
    return element.get("{http://www.w3.org/XML/1998/namespace}id") or element.get("id", "")


def _target(element: Element, attribute: str, named: Elements) -> Element:
    return named.get("#" + element.get(attribute, "").removeprefix("#"), _NONE)


def _join_continuations(root: Element, named: Elements) -> None:
    """Move the points of each trace that continues another to that one."""
    for trace in reversed([*root.iter("trace")]):
        if trace.get("continuation") in ("middle", "end"):
            if (prior := _target(trace, "priorRef", named)).tag != "trace" or prior.text is None:
                raise ValueError("A trace is a continuation, but its priorRef names no trace.")
            prior.text, trace.text = f"{prior.text},{trace.text or ''}", None


def _traces(
    parent: Element, context: Elements, named: Elements
) -> Iterator[tuple[Element, Elements]]:
    """Each trace with its context: the element of each of the `_PARTS` that is in force."""
    for element in parent:
        if element.tag in _PARTS[:3]:
            context = _applied(element, context, named)
        elif element.tag == "traceGroup":
            yield from _traces(element, _applied(element, context, named), named)
        elif element.tag == "trace" and (element.text or "").strip(" \t\r\n,"):
            yield element, _applied(element, context, named)


def _applied(element: Element, context: Elements, named: Elements, depth: int = 0) -> Elements:
    """The context as changed by an element, by those that it refers to, and by those within it."""
    if depth > MAX_XML_DEPTH:
        raise ValueError("Its contexts refer to each other in a circle.")
    referred = [_target(element, f"{tag}Ref", named) for tag in _PARTS]
    for part in [*referred, *(part for tag in _PARTS[1:] for part in element.findall(tag))]:
        if part is not _NONE:
            context = _applied(part, context, named, depth + 1)
    return context | {element.tag: element}


def _seconds(timestamp: Element, named: Elements, depth: int = 0) -> float:
    """A timestamp's own time, or else that of the one it refers to, and its offset."""
    if timestamp is _NONE or depth > MAX_XML_DEPTH:
        return 0.0
    if "time" in timestamp.attrib:
        base = float(timestamp.attrib["time"]) / 1e3
    elif "timeString" in timestamp.attrib:
        base = pd.Timestamp(timestamp.attrib["timeString"]).timestamp()
    else:
        base = _seconds(_target(timestamp, "timestampRef", named), named, depth + 1)
    return base + float(timestamp.get("timeOffset", 0)) / 1e3


def _name(element: Element, attribute: str = "name") -> str:
    return _NAMES.get(element.get(attribute, "").upper(), element.get(attribute, ""))


def _decoded(element: Element, context: Elements, named: Elements) -> _Trace:
    source, form = context.get("inkSource", _NONE), context.get("traceFormat", _NONE)
    channels = {_name(c): c for c in form.iter("channel")} or {"x": _NONE, "y": _NONE}
    columns = dict(zip(channels, decode_trace(element.text or "").T, strict=False))
    if not {"x", "y"} <= set(columns):
        raise ValueError("A trace has no X and Y.")
    units = {name: c.get("units", "").replace("dev", "") for name, c in channels.items()}
    for about in source.iterfind(".//channelProperty[@name='resolution']"):
        name, unit = _name(about, "channel"), about.get("units", "").removeprefix("1/")
        if name in {"x", "y", "time"} & set(columns) and unit != "dev":
            columns[name], units[name] = columns[name] / (float(about.get("value", 0)) or 1), unit
    leftward, upward = (channels[axis].get("orientation") == "-ve" for axis in "xy")
    columns["x"] *= -1 if leftward else 1
    if element.get("type") == "penUp":
        columns["contact"] = np.zeros(len(columns["x"]))
    start, offset = context.get("timestamp", _NONE), element.get("timeOffset")
    if (origin := _target(channels.get("time", _NONE), "respectTo", named)) is not _NONE:
        start, offset = origin, None
    rate = float(next(source.iter("sampleRate"), _NONE).get("value", 0))
    spread = float(element.get("duration") or 0) / 1e3 / max(len(columns["x"]) - 1, 1)
    timing = _seconds(start, named), float(offset) / 1e3 if offset else None
    return _Trace(columns, units, not upward, *timing, 1 / rate if rate else spread)


def _scale(unit: str, wanted: str) -> float:
    if unit != wanted and not {unit, wanted} <= set(_MILLIMETRES):
        raise ValueError(f'Its channels have the units "{wanted}" and "{unit}".')
    return _MILLIMETRES.get(unit, 1) / _MILLIMETRES.get(wanted, 1)


def _join_clocks(traces: list[_Trace], options: Options) -> None:
    """Put the traces on one clock, in seconds.

    T counts from the timestamp that it names, or else from the trace's start. Many files have
    one running T instead, which is then already past each trace's offset.
    """
    for trace in traces:
        stated = trace.units["time"]
        unit = stated if stated in TIME_UNITS else options.time_unit or stated or "ms"
        if (unit := unit.casefold()) not in TIME_UNITS:
            way = advice(time_unit="ms")
            raise ValueError(f'Its channel T is in "{unit}", which is unknown. Pass {way}.')
        trace.columns["time"] /= TIME_UNITS[unit]
    running = all(t.columns["time"][0] >= (t.offset or 0) - 1e-3 for t in traces)
    for trace in traces:
        trace.columns["time"] += trace.start + (0 if running else trace.offset or 0)
    times = [trace.columns["time"] for trace in traces]
    ends = [time[-1] for time in times if len(time) > 1]
    if ends and max(time[0] for time in times) < min(ends):  # each has a clock of its own
        steps = np.concatenate([np.diff(time) for time in times])
        _lay_out(traces, float(np.median(steps[steps > 0])))
    traces.sort(key=lambda trace: trace.columns["time"][0])


def _make_clocks(traces: list[_Trace], options: Options) -> None:
    """Time the points, in seconds, by a rate or by their trace's duration."""
    step = 0.0
    for trace in traces:
        count, own = len(trace.columns["x"]), 1 / options.rate if options.rate else trace.step
        if not own and count > 1:
            raise ValueError(f"It has no time. Pass the pen's rate, as in {advice(rate=100)}.")
        step = own or step
        trace.columns["time"] = trace.start + (trace.offset or 0) + np.arange(count) * step
    if all(trace.offset is not None for trace in traces):
        traces.sort(key=lambda trace: trace.columns["time"][0])
    _lay_out(traces, step)


def _lay_out(traces: list[_Trace], step: float) -> None:
    """Start each trace no sooner than a step after the one before."""
    earliest = -np.inf
    for time in (trace.columns["time"] for trace in traces):
        time += max(earliest - time[0], 0)
        earliest = time[-1] + step


def _frame(traces: list[_Trace]) -> pd.DataFrame:
    """The samples, with a run for each trace and wherever the tip touches or leaves."""
    counts = [len(trace.columns["x"]) for trace in traces]
    columns = {}
    for name in dict.fromkeys(name for trace in traces for name in trace.columns):
        absent = 1.0 if name == "contact" else np.nan
        own = zip((trace.columns.get(name, absent) for trace in traces), counts, strict=True)
        columns[name] = np.concatenate([np.broadcast_to(values, n) for values, n in own])
    trace = np.repeat(np.arange(len(traces)), counts)
    starts = changes(trace, columns["contact"] > 0) if "contact" in columns else changes(trace)
    return pd.DataFrame({"run": np.cumsum(starts) - 1} | columns)


def _annotations(root: Element) -> dict[str, str]:
    notes = {e.get("type", ""): (e.text or "").strip() for e in root.findall("annotation")[:100]}
    person = find_roles(name for name in notes if name != "id").get("participant")
    return {
        "participant" if name == person else free_name(name): text
        for name, text in notes.items()
        if name and text
    }
