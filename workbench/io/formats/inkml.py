"""W3C InkML: a file is a trial, and each trace a run."""

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats, changes
from workbench.io.formats import xml
from workbench.io.formats.ink_contexts import Context, Document
from workbench.io.formats.ink_traces import decode_trace
from workbench.io.paths import short_names
from workbench.io.recording import TIME_UNITS, Options, Recording, advice
from workbench.io.table.column_names import find_roles
from workbench.io.table.file import File
from workbench.io.table.time import in_seconds
from workbench.trajectories.frames import split_trials
from workbench.trajectories.labels import free_name

_MILLIMETRES = {"m": 1e3, "cm": 10, "mm": 1, "himetric": 0.01, "in": 25.4, "pt": 25.4 / 72}


@dataclass
class _Trace:
    element: Element
    context: Context
    columns: dict[str, Floats]

    def seconds(self, attribute: str) -> float:
        return float(self.element.get(attribute) or 0) / 1e3


def recognises(file: File) -> bool:
    return xml.has_root(file, "ink", "inkml") or file.path.suffix.lower() == ".xml"


def read(file: File) -> Recording:
    """The ink, in the units and orientation of its first trace. Annotations become labels."""
    root = xml.parse(file, "ink")
    document = Document(root)
    found = list(_traces(root, Context(), document)) or [  # or ink that only views show
        trace
        for part in root.findall("definitions")
        for trace in _traces(part, Context(), document)
    ]
    if not found:
        raise ValueError("It has no traces.")
    first = found[0][1].channels
    traces = [_decoded(*trace, first) for trace in _continued(found)]
    if all("time" in trace.columns for trace in traces):
        _join_clocks(traces, file.options, document)
    else:
        _make_clocks(traces, file.options)
    trials = in_seconds(split_trials(_frame(traces)), "T", "s", Options())
    units = first["x"].unit if first["x"].unit in _MILLIMETRES else ""
    recording = Recording(trials, units, y_down=first["y"].sign > 0)
    return recording.label(_annotations(root)).label({"trial": short_names([file.path])[0]})


def _traces(
    parent: Element, context: Context, document: Document
) -> Iterator[tuple[Element, Context]]:
    for element in parent:
        if element.tag in ("context", "traceFormat", "inkSource"):
            context = document.within(element, context)
        elif element.tag == "traceGroup":
            yield from _traces(element, document.referred(element, context), document)
        elif element.tag == "trace" and (element.text or "").strip(" \t\r\n,"):
            yield element, document.referred(element, context)


def _continued(found: list[tuple[Element, Context]]) -> list[tuple[Element, Context, list[str]]]:
    """The traces, each with its own points and those of the fragments that continue it."""
    traces: list[tuple[Element, Context, list[str]]] = []
    points: dict[str, list[str]] = {}
    for element, context in found:
        if element.get("continuation") not in ("middle", "end"):
            traces.append((element, context, own := []))
        elif not (own := points.get(element.get("priorRef", "?").removeprefix("#"), [])):
            raise ValueError("A trace is a continuation, but its priorRef names no earlier trace.")
        own.append(element.text or "")
        points[Document.name(element)] = own
    return traces


def _decoded(element: Element, context: Context, points: list[str], first: dict) -> _Trace:
    """A trace's channels, with x and y on the canvas, as the `first` trace's channels have them."""
    values = decode_trace(",".join(points))
    columns = dict(zip(context.channels, values.T, strict=False))
    if not {"x", "y"} <= set(columns):
        raise ValueError("A trace has no X and Y.")
    if (matrix := context.transform) is not None:
        used = np.flatnonzero(matrix[:2, :-1].any(axis=0))
        mapped = values[:, used] @ matrix[:2, used].T + matrix[:2, -1]
        columns |= dict(zip(context.channels, mapped.T, strict=False))
    for axis in "xy":
        own, wanted = context.channels[axis], first["x"].unit
        if own.unit != wanted and not {own.unit, wanted} <= set(_MILLIMETRES):
            raise ValueError(f'Its channels have the units "{wanted}" and "{own.unit}".')
        scale = _MILLIMETRES.get(own.unit, 1) / _MILLIMETRES.get(wanted, 1) / own.resolution
        columns[axis] = columns[axis] * scale * own.sign * (first["y"].sign if axis == "y" else 1)
    if element.get("type") == "penUp":
        columns["contact"] = np.zeros(len(values))
    return _Trace(element, context, columns)


def _join_clocks(traces: list[_Trace], options: Options, document: Document) -> None:
    """Put the traces on one clock, in seconds.

    T counts from the timestamp that it names, or else from the trace's start. Many files have
    one running T instead, which is then already past each trace's offset.
    """
    for trace in traces:
        channel = trace.context.channels["time"]
        unit = channel.unit or options.time_unit or "ms"
        if unit not in TIME_UNITS:
            raise ValueError(f'Its channel T is in "{unit}", which is unknown.')
        trace.columns["time"] = trace.columns["time"] / channel.resolution / TIME_UNITS[unit]
    running = all(t.columns["time"][0] >= t.seconds("timeOffset") - 1e-3 for t in traces)
    for trace in traces:
        origin = trace.context.channels["time"].origin
        offset = 0 if running else trace.seconds("timeOffset")
        start = document.seconds(origin) if origin is not None else trace.context.start + offset
        trace.columns["time"] = trace.columns["time"] + start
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
        count, rate = len(trace.columns["x"]), options.rate or trace.context.rate
        if rate:
            step = 1 / rate
        elif trace.seconds("duration") and count > 1:
            step = trace.seconds("duration") / (count - 1)
        elif count > 1:
            raise ValueError(f"It has no time. Pass the pen's rate, as in {advice(rate=100)}.")
        start = trace.context.start + trace.seconds("timeOffset")
        trace.columns["time"] = start + np.arange(count) * step
    if all(trace.element.get("timeOffset") for trace in traces):
        traces.sort(key=lambda trace: trace.columns["time"][0])
    _lay_out(traces, step)


def _lay_out(traces: list[_Trace], step: float) -> None:
    """Start each trace no sooner than a step after the one before."""
    earliest = -np.inf
    for trace in traces:
        time = trace.columns["time"]
        trace.columns["time"] = time + max(earliest - time[0], 0)
        earliest = trace.columns["time"][-1] + step


def _frame(traces: list[_Trace]) -> pd.DataFrame:
    """The samples, with a run for each trace and wherever the tip touches or leaves."""
    counts = [len(trace.columns["x"]) for trace in traces]
    columns = {}
    for name in dict.fromkeys(name for trace in traces for name in trace.columns):
        absent = 1.0 if name == "contact" else np.nan
        pieces = [
            t.columns.get(name, np.full(n, absent)) for t, n in zip(traces, counts, strict=True)
        ]
        columns[name] = np.concatenate(pieces)
    trace = np.repeat(np.arange(len(traces)), counts)
    run = np.cumsum(changes(trace, columns.get("contact", trace) > 0)) - 1
    return pd.DataFrame({"run": run} | columns)


def _annotations(root: Element) -> dict[str, str]:
    notes = {e.get("type", ""): (e.text or "").strip() for e in root.findall("annotation")[:100]}
    person = find_roles(name for name in notes if name != "id").get("participant")
    return {
        "participant" if name == person else free_name(name): text
        for name, text in notes.items()
        if name and text
    }
