"""W3C InkML: a file is a trial, and each trace a run."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd
from defusedxml import DefusedXmlException, ElementTree

from workbench._support.arrays import Floats
from workbench.io.formats.ink_traces import decode_trace
from workbench.io.limits import MAX_XML_DEPTH, MAX_XML_ELEMENTS
from workbench.io.recording import Options, Recording
from workbench.io.table.column_names import LENGTH_UNITS, TIME_UNITS, find_roles
from workbench.io.table.time import in_seconds
from workbench.trajectories.frames import split_trials
from workbench.trajectories.labels import free_name

_CHANNELS = {"X": "x", "Y": "y", "Z": "height", "T": "time", "F": "pressure"}
_CHANNELS |= {"OA": "azimuth", "OE": "altitude"}
_XML_ID = "{http://www.w3.org/XML/1998/namespace}id"


@dataclass(frozen=True)
class _Context:
    """What is in force for a trace: its channels with their units, and the device's rate."""

    channels: tuple[tuple[str, str], ...] = (("x", ""), ("y", ""))
    rate: float | None = None
    scaled: bool = False  # x and y count steps of the device's resolution


@dataclass
class _Trace:
    columns: dict[str, Floats]
    offset: float | None  # its start, in ms
    duration: float | None  # in ms
    context: _Context


def read(data: bytes, options: Options) -> Recording:
    """The ink in an XML document. Its annotations become labels."""
    root = _parse(data)
    if root.tag != "ink":
        raise ValueError(f"It is XML, but not InkML: it starts with <{root.tag}>, not <ink>.")
    named = {e.get(_XML_ID) or e.get("id", ""): e for e in root.iter()}
    traces = list(_traces(root, _Context(), named)) or [  # or ink that only views show
        trace for part in root.findall("definitions") for trace in _traces(part, _Context(), named)
    ]
    if not traces:
        raise ValueError("It has no traces.")
    context = traces[0].context
    units = dict(context.channels)
    if all("time" in trace.columns for trace in traces):
        unit = units.get("time", "").replace("dev", "")  # Office's, which are milliseconds
        _join_clocks(traces, TIME_UNITS.get(unit or options.time_unit or "ms", 1e3) / 1e3)
    else:
        unit, options = "s", _make_clocks(traces, options)
    trials = in_seconds(split_trials(_frame(traces)), "T", unit, options, usual="ms")
    length = "" if context.scaled else LENGTH_UNITS.get(units.get("x", ""), "")
    return Recording(trials, length).label(_annotations(root))


def _parse(data: bytes) -> Element:
    """The document, without namespaces. Entities and outside references are refused."""
    depth = count = 0
    try:
        for event, element in ElementTree.iterparse(io.BytesIO(data), ("start", "end")):
            depth += 1 if event == "start" else -1
            count += event == "start"
            element.tag = element.tag.rpartition("}")[2]
            if depth > MAX_XML_DEPTH:
                raise ValueError(f"Its XML nests deeper than the limit of {MAX_XML_DEPTH} levels.")
            if count > MAX_XML_ELEMENTS:
                raise ValueError(
                    f"Its XML has more than the limit of {MAX_XML_ELEMENTS:,} elements."
                )
    except DefusedXmlException:
        raise ValueError("Its XML declares entities, which are not allowed.") from None
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"Its XML is damaged or cut short ({error}).") from None
    return element


def _traces(parent: Element, context: _Context, named: dict[str, Element]) -> Iterator[_Trace]:
    for element in parent:
        if element.tag in ("context", "traceFormat", "inkSource"):
            context = _within(element, context, named)
        elif element.tag == "traceGroup":
            yield from _traces(element, _referred(element, context, named), named)
        elif element.tag == "trace" and (element.text or "").strip(" \t\r\n,"):
            yield _trace(element, _referred(element, context, named))


def _referred(
    element: Element, context: _Context, named: dict[str, Element], depth: int = 0
) -> _Context:
    """The context as changed by what an element refers to."""
    if depth > MAX_XML_DEPTH:
        raise ValueError("Its contexts refer to each other in a circle.")
    for attribute in ("contextRef", "inkSourceRef", "traceFormatRef"):
        name = element.get(attribute, "").removeprefix("#")
        if name and name in named:
            context = _within(named[name], context, named, depth + 1)
    return context


def _within(
    element: Element, context: _Context, named: dict[str, Element], depth: int = 0
) -> _Context:
    """The context as changed by a ``context``, ``inkSource`` or ``traceFormat``."""
    context = _referred(element, context, named, depth)
    for form in element.iter("traceFormat"):
        if channels := [(c.get("name", ""), c.get("units", "")) for c in form.iter("channel")]:
            known = tuple((_CHANNELS.get(n.upper(), n), unit) for n, unit in channels)
            context = replace(context, channels=known)
    for rate in element.iter("sampleRate"):
        context = replace(context, rate=float(rate.get("value", 0)) or None)
    if any(p.get("name") == "resolution" for p in element.iter("channelProperty")):
        context = replace(context, scaled=True)
    return context


def _trace(element: Element, context: _Context) -> _Trace:
    values = decode_trace(element.text or "")
    columns = dict(zip((name for name, _ in context.channels), values.T, strict=False))
    if not {"x", "y"} <= set(columns):
        raise ValueError("A trace has no X and Y.")
    if element.get("type") == "penUp":
        columns["contact"] = np.zeros(len(values))
    offset, duration = (element.get(name) for name in ("timeOffset", "duration"))
    return _Trace(
        columns, float(offset) if offset else None, float(duration) if duration else None, context
    )


def _join_clocks(traces: list[_Trace], per_ms: float) -> None:
    """Put the traces on one clock, where each has its own that starts afresh."""
    times = [trace.columns["time"] for trace in traces]
    ends = [time[-1] for time in times if len(time) > 1]
    if ends and max(time[0] for time in times) < min(ends):
        steps = np.concatenate([np.diff(time) for time in times])
        _lay_out(traces, float(np.median(steps[steps > 0])), per_ms)
    traces.sort(key=lambda trace: trace.columns["time"][0])


def _make_clocks(traces: list[_Trace], options: Options) -> Options:
    """Time the points, in seconds, by a rate or by their trace's duration."""
    step = 0.0
    for trace in traces:
        count, rate = len(trace.columns["x"]), options.rate or trace.context.rate
        if rate:
            step = 1 / rate
        elif trace.duration and count > 1:
            step = trace.duration / 1e3 / (count - 1)
        elif count > 1:
            raise ValueError("It has no time channel. Pass the pen's rate in Hz: rate= (--rate).")
        trace.columns["time"] = np.arange(count, dtype=float) * step
    _lay_out(traces, step, 1e-3)
    return Options()


def _lay_out(traces: list[_Trace], step: float, per_ms: float) -> None:
    """Start each trace at its offset, but no sooner than a step after the one before."""
    earliest = -np.inf
    for trace in traces:
        time = trace.columns["time"]
        start = max(time[0] + (trace.offset or 0) * per_ms, earliest)
        trace.columns["time"] = time - time[0] + start
        earliest = trace.columns["time"][-1] + step


def _frame(traces: list[_Trace]) -> pd.DataFrame:
    counts = [len(trace.columns["x"]) for trace in traces]
    columns = {"run": np.repeat(np.arange(len(traces)), counts)}
    for name in dict.fromkeys(name for trace in traces for name in trace.columns):
        absent = 1.0 if name == "contact" else np.nan
        pieces = [
            t.columns.get(name, np.full(n, absent)) for t, n in zip(traces, counts, strict=True)
        ]
        columns[name] = np.concatenate(pieces)
    return pd.DataFrame(columns)


def _annotations(root: Element) -> dict[str, str]:
    notes = {e.get("type", ""): (e.text or "").strip() for e in root.findall("annotation")[:100]}
    person = find_roles(name for name in notes if name != "id").get("participant")
    return {
        "participant" if name == person else free_name(name): text
        for name, text in notes.items()
        if name and text
    }
