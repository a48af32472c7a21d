"""W3C InkML: a file is a trial, and each *trace* (a pen stroke's points) is a run.

A trace's *context* says what its numbers mean. It has four parts, any of which an earlier element,
an enclosing group or a reference may set: the context itself, the ink source (resolution and
rate), the trace format (the *channels*, such as X, Y and T for time) and the timestamp.

`read` decodes each trace in its context, brings all to one unit and one clock, and joins them.
Throughout, ``ids`` has the document's elements by their id, for following references. A *run* is
the dataset's word for an unbroken stretch of samples. ``options.rate`` and ``options.time_unit``
are the user's, and `TIME_UNITS` maps each unit to how many of it make a second.
"""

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
from workbench.io.recording import TIME_UNITS, Arrays, Attrs, Options, Recording, advice
from workbench.io.table.column_names import find_roles
from workbench.io.table.file import File
from workbench.io.table.time import in_seconds
from workbench.trajectories.frames import split_trials
from workbench.trajectories.labels import dataset_name

Elements = dict[str, Element]  # a context by its parts' tags, or a document's elements by id

_CHANNELS = {
    **{"X": "x", "Y": "y", "Z": "height", "T": "time", "F": "pressure", "S": "contact"},
    **{"OA": "azimuth", "OE": "altitude"},
}
_WITHIN_CONTEXT = ("inkSource", "traceFormat", "timestamp")  # a later one overrides
_MILLIMETRES = {"m": 1e3, "cm": 10, "mm": 1, "himetric": 0.01, "in": 25.4, "pt": 25.4 / 72}
_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"
_ABSENT = Element("absent")  # stands for any element that is not there


@dataclass
class _Trace:
    """A trace's channels and their units, and what else it says of time, in seconds."""

    x: Floats
    y: Floats
    time: Floats  # empty until the trace is timed, unless it has a channel T
    others: Arrays  # the remaining channels, such as pressure, by name
    units: Attrs  # by channel
    y_down: bool
    start: float  # the timestamp that its channel T names, or else that of its context
    offset: float | None  # its timeOffset from that start, if one applies
    step: float  # by its source's rate or its duration; 0 if it has neither


_Traces = list[_Trace]


def recognises(file: File) -> bool:
    """XML whose root is ``ink``. Any other ``.xml`` file comes here too, to be refused."""
    return xml.has_root(file, "ink", "inkml") or file.path.suffix.lower() == ".xml"


def read(file: File) -> Recording:
    """The ink, in the units and orientation of its first trace. Annotations become labels."""
    root = xml.parse(file, "ink")
    for mapping in root.iterfind(".//canvasTransform/mapping"):
        if (kind := mapping.get("type", "unknown")) != "identity":
            raise ValueError(f'Its canvasTransform is "{kind}". Export the ink without one.')
    ids = {name: e for e in root.iter() if (name := e.get(_XML_ID) or e.get("id"))}
    _join_continuations(root, ids)
    # Traces under <definitions> count only in a file that has no others.
    traces = list(_traces(root, {}, ids)) or [
        trace for part in root.findall("definitions") for trace in _traces(part, {}, ids)
    ]
    if not traces:
        raise ValueError("It has no traces.")
    first = traces[0]
    unit = first.units["x"]
    for trace in traces:
        trace.x *= _scale(trace.units["x"], unit)
        trace.y *= _scale(trace.units["y"], unit)
        if trace.y_down != first.y_down:
            trace.y *= -1
    if all(trace.time.size for trace in traces):
        _join_clocks(traces, file.options)
    else:
        _make_clocks(traces, file.options)
    # The times are in seconds already. `in_seconds` still evens out a clock that was rounded.
    trials = in_seconds(split_trials(_frame(traces)), name="T", unit="s", options=Options())
    recording = Recording(trials, unit if unit in _MILLIMETRES else "", y_down=first.y_down)
    (name,) = short_names([file.path])
    return recording.label({"trial": name, **_annotations(root)})


def _referred(element: Element, attribute: str, ids: Elements) -> Element:
    """The element that an attribute such as ``contextRef="#a"`` names, or `_ABSENT`."""
    return ids.get(element.get(attribute, "").removeprefix("#"), _ABSENT)


def _seconds(element: Element, attribute: str) -> float:
    """An attribute in milliseconds as seconds; 0 if it is absent."""
    return float(element.get(attribute) or 0) / 1e3


def _join_continuations(root: Element, ids: Elements) -> None:
    """Move the points of each trace that continues another to that one."""
    # From last to first, so that a chain of continuations all ends up in its first trace.
    for trace in reversed(root.findall(".//trace")):
        if trace.get("continuation") in ("middle", "end"):
            prior = _referred(trace, "priorRef", ids)
            if prior.tag != "trace" or prior.text is None:
                raise ValueError("A trace is a continuation, but its priorRef names no trace.")
            prior.text += f",{trace.text or ''}"
            trace.text = None


def _traces(parent: Element, context: Elements, ids: Elements) -> Iterator[_Trace]:
    """The traces within an element, each in the context that is in force there."""
    for element in parent:
        within = _applied(element, context, ids)
        if element.tag in ("context", "inkSource", "traceFormat"):  # these hold for what follows
            context = within
        elif element.tag == "traceGroup":
            yield from _traces(element, within, ids)
        elif element.tag == "trace" and (element.text or "").strip(" \t\r\n,"):
            yield _decoded(element, within, ids)


def _applied(element: Element, context: Elements, ids: Elements, depth: int = 0) -> Elements:
    """The context as changed by an element, by those that it refers to, and by those within it.

    A context maps a tag, such as "traceFormat", to the element that is in force for it. Parts that
    are referred to (``traceFormatRef="#a"``) apply first, so that nested ones override them.
    """
    if depth > MAX_XML_DEPTH:
        raise ValueError("Its contexts refer to each other in a circle.")
    referred = [_referred(element, f"{tag}Ref", ids) for tag in ("context", *_WITHIN_CONTEXT)]
    within = [part for tag in _WITHIN_CONTEXT for part in element.findall(tag)]
    for part in [*referred, *within]:
        if part is not _ABSENT:
            context = _applied(part, context, ids, depth + 1)
    return {**context, element.tag: element}


def _moment(timestamp: Element, ids: Elements, depth: int = 0) -> float:
    """A timestamp in seconds: its time, or that of the one it refers to, plus its offset."""
    if timestamp is _ABSENT or depth > MAX_XML_DEPTH:
        return 0.0
    if "time" in timestamp.attrib:
        base = _seconds(timestamp, "time")
    elif text := timestamp.get("timeString"):
        base = pd.Timestamp(text).timestamp()
    else:
        base = _moment(_referred(timestamp, "timestampRef", ids), ids, depth + 1)
    return base + _seconds(timestamp, "timeOffset")


def _channel_name(element: Element, attribute: str) -> str:
    """The dataset's name for the channel that an attribute names, such as "pressure" for F."""
    name = element.get(attribute, "")
    return _CHANNELS.get(name.upper(), name)


def _decoded(element: Element, context: Elements, ids: Elements) -> _Trace:
    """A trace's channels, divided by their resolution, and with x running to the right."""
    source = context.get("inkSource", _ABSENT)
    declared = context.get("traceFormat", _ABSENT).iter("channel")
    channels = {_channel_name(c, "name"): c for c in declared} or {"x": _ABSENT, "y": _ABSENT}
    columns = dict(zip(channels, decode_trace(element.text or "").T, strict=False))
    if "x" not in columns or "y" not in columns:
        raise ValueError("A trace has no X and Y.")
    # "dev" means the device's own steps, which is no unit. A resolution such as 100 in "1/mm" says
    # that 100 steps make a millimetre.
    units = {name: c.get("units", "").replace("dev", "") for name, c in channels.items()}
    for resolution in source.iterfind(".//channelProperty[@name='resolution']"):
        name = _channel_name(resolution, "channel")
        unit = resolution.get("units", "").removeprefix("1/")
        if name in ("x", "y", "time") and name in columns and unit != "dev":
            columns[name] /= float(resolution.get("value", 0)) or 1
            units[name] = unit
    x = columns.pop("x")
    # In InkML x runs right and y down, unless a channel's orientation is "-ve" (negative).
    runs_left, runs_up = (channels[axis].get("orientation") == "-ve" for axis in "xy")
    if element.get("type") == "penUp":
        columns["contact"] = np.zeros(x.size)

    # Channel T may name the timestamp that it counts from. If it does not, the trace starts at the
    # context's timestamp plus its own timeOffset.
    start = _referred(channels.get("time", _ABSENT), "respectTo", ids)
    offset = None
    if start is _ABSENT:
        start = context.get("timestamp", _ABSENT)
        offset = _seconds(element, "timeOffset") if element.get("timeOffset") else None
    rate = float(next(source.iter("sampleRate"), _ABSENT).get("value", 0))
    return _Trace(
        x=-x if runs_left else x,
        y=columns.pop("y"),
        time=columns.pop("time", np.empty(0)),
        others=columns,
        units=units,
        y_down=not runs_up,
        start=_moment(start, ids),
        offset=offset,
        step=1 / rate if rate else _seconds(element, "duration") / max(x.size - 1, 1),
    )


def _scale(unit: str, wanted: str) -> float:
    """The factor that turns a length in `unit` into the `wanted` unit."""
    if unit == wanted:
        return 1
    if unit not in _MILLIMETRES or wanted not in _MILLIMETRES:
        raise ValueError(f'Its channels have the units "{wanted}" and "{unit}".')
    return _MILLIMETRES[unit] / _MILLIMETRES[wanted]


def _join_clocks(traces: _Traces, options: Options) -> None:
    """Put the traces on one clock, in seconds.

    T counts from the timestamp that it names, or else from the trace's start, so that the trace's
    offset must be added. But many files have one T that runs on through all traces, and includes
    the offsets. That is assumed if no trace's first T is below its offset by over a millisecond.

    If every trace begins before any has ended, each has restarted the clock. The pauses are then
    unknown, and the traces are put one after another.
    """
    for trace in traces:
        unit = trace.units["time"]
        if unit not in TIME_UNITS:
            unit = (options.time_unit or unit or "ms").casefold()
        if unit not in TIME_UNITS:
            way = advice(time_unit="ms")
            raise ValueError(f'Its channel T is in "{unit}", which is unknown. Pass {way}.')
        trace.time /= TIME_UNITS[unit]
    running = all(trace.time[0] >= (trace.offset or 0) - 1e-3 for trace in traces)
    for trace in traces:
        trace.time += trace.start + (0 if running else trace.offset or 0)
    first_end = min((trace.time[-1] for trace in traces if trace.time.size > 1), default=-np.inf)
    if max(map(_begins, traces)) < first_end:  # all overlap, so each has a clock to itself
        steps = np.concatenate([np.diff(trace.time) for trace in traces])
        _lay_out(traces, np.median(steps[steps > 0]))
    traces.sort(key=_begins)


def _make_clocks(traces: _Traces, options: Options) -> None:
    """Time the points, in seconds, by a rate or by their trace's duration."""
    step = 0.0
    for trace in traces:
        stated = 1 / options.rate if options.rate else trace.step
        if not stated and trace.x.size > 1:
            raise ValueError(f"It has no time. Pass the pen's rate, as in {advice(rate=100)}.")
        step = stated or step
        trace.time = trace.start + (trace.offset or 0) + np.arange(trace.x.size) * step
    if all(trace.offset is not None for trace in traces):
        traces.sort(key=_begins)
    _lay_out(traces, step)


def _begins(trace: _Trace) -> float:
    return trace.time[0]


def _lay_out(traces: _Traces, step: float) -> None:
    """Start each trace no sooner than a step after the one before."""
    earliest = -np.inf
    for trace in traces:
        trace.time += max(earliest - _begins(trace), 0)
        earliest = trace.time[-1] + step


def _frame(traces: _Traces) -> pd.DataFrame:
    """The samples, with a run for each trace and wherever the tip touches or leaves."""
    parts: list[Attrs] = [
        {"run": number, "x": trace.x, "y": trace.y, "time": trace.time, **trace.others}
        for number, trace in enumerate(traces)
    ]
    columns = {}
    for name in {name: None for part in parts for name in part}:
        absent = 1.0 if name == "contact" else np.nan  # a trace is ink unless it says otherwise
        columns[name] = np.concatenate(
            [np.broadcast_to(part.get(name, absent), part["x"].shape) for part in parts]
        )
    if "contact" in columns:
        columns["run"] = np.cumsum(changes(columns["run"], columns["contact"] > 0)) - 1
    return pd.DataFrame(columns)


def _annotations(root: Element) -> Attrs:
    """The first hundred annotations of the whole ink, as labels.

    One of a type such as "writer" or "subject" becomes the participant; a bare "id" does not.
    `dataset_name` adds an underscore to a name that the dataset itself uses, such as "time".
    """
    notes = {e.get("type", ""): (e.text or "").strip() for e in root.findall("annotation")[:100]}
    writer = find_roles(name for name in notes if name != "id").get("participant")
    return {
        "participant" if name == writer else dataset_name(name): text
        for name, text in notes.items()
        if name and text
    }
