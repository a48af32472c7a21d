"""InkML's contexts: the channels, clock and transform that are in force for a trace."""

from dataclasses import dataclass, field, replace
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from workbench._support.arrays import Floats
from workbench.io.limits import MAX_XML_DEPTH

_NAMES = {"X": "x", "Y": "y", "Z": "height", "T": "time", "F": "pressure", "S": "contact"}
_NAMES |= {"OA": "azimuth", "OE": "altitude"}
_REFERENCES = ("contextRef", "inkSourceRef", "traceFormatRef", "timestampRef", "canvasTransformRef")
_PARTS = ("inkSource", "traceFormat", "timestamp", "canvasTransform")  # a later one overrides


@dataclass(frozen=True)
class Channel:
    unit: str = ""
    sign: int = 1
    origin: Element | None = None  # the timestamp that a time counts from
    resolution: float = 1.0  # values in one unit


@dataclass(frozen=True)
class Context:
    channels: dict[str, Channel] = field(default_factory=lambda: {"x": Channel(), "y": Channel()})
    rate: float | None = None
    start: float = 0.0  # its timestamp, in seconds
    transform: Floats | None = None  # affine: a row for each channel, and a last column of shifts


class Document:
    """The elements of a file by name, for following references."""

    def __init__(self, root: Element) -> None:
        self.named = {self.name(element): element for element in root.iter() if self.name(element)}

    @staticmethod
    def name(element: Element) -> str:
        return element.get("{http://www.w3.org/XML/1998/namespace}id") or element.get("id", "")

    def target(self, element: Element, attribute: str) -> Element | None:
        return self.named.get(element.get(attribute, "").removeprefix("#"))

    def referred(self, element: Element, context: Context, depth: int = 0) -> Context:
        """The context as changed by what an element refers to."""
        if depth > MAX_XML_DEPTH:
            raise ValueError("Its contexts refer to each other in a circle.")
        for attribute in _REFERENCES:
            if (target := self.target(element, attribute)) is not None:
                context = self.within(target, context, depth + 1)
        return context

    def within(self, element: Element, context: Context, depth: int = 0) -> Context:
        """The context as changed by a ``context`` or one of its parts."""
        if element.tag == "timestamp":
            return replace(context, start=self.seconds(element))
        if element.tag == "canvasTransform":
            return replace(context, transform=_matrix(element))
        if element.tag == "traceFormat":
            channels = {_named(c, "name"): self._channel(c) for c in element.iter("channel")}
            return replace(context, channels=channels or context.channels)
        context = self.referred(element, context, depth)
        for part in (part for tag in _PARTS for part in element.findall(tag)):
            context = self.within(part, context, depth + 1)
        for rate in element.iter("sampleRate"):
            context = replace(context, rate=float(rate.get("value", 0)) or None)
        channels = dict(context.channels)
        for about in element.iter("channelProperty"):
            name, unit = _named(about, "channel"), about.get("units", "").removeprefix("1/")
            if about.get("name") == "resolution" and name in channels and unit != "dev":
                resolution = float(about.get("value", 0)) or 1.0
                channels[name] = replace(channels[name], unit=unit, resolution=resolution)
        return replace(context, channels=channels)

    def seconds(self, timestamp: Element | None, depth: int = 0) -> float:
        """A timestamp's own time, or else that of the one it refers to, and its offset."""
        if timestamp is None or depth > MAX_XML_DEPTH:
            return 0.0
        if "time" in timestamp.attrib:
            base = float(timestamp.attrib["time"]) / 1e3
        elif "timeString" in timestamp.attrib:
            base = pd.Timestamp(timestamp.attrib["timeString"]).timestamp()
        else:
            base = self.seconds(self.target(timestamp, "timestampRef"), depth + 1)
        return base + float(timestamp.get("timeOffset", 0)) / 1e3

    def _channel(self, element: Element) -> Channel:
        unit = element.get("units", "").replace("dev", "")
        sign = -1 if element.get("orientation") == "-ve" else 1
        return Channel(unit, sign, self.target(element, "respectTo"))


def _named(element: Element, attribute: str) -> str:
    name = element.get(attribute, "")
    return _NAMES.get(name.upper(), name)


def _matrix(transform: Element) -> Floats | None:
    mapping = transform.find("mapping")
    kind = "identity" if mapping is None else mapping.get("type", "unknown")
    if kind == "identity":
        return None
    if kind != "affine":
        raise ValueError(f'Its canvasTransform has a mapping of type "{kind}", which is not read.')
    rows = (transform.findtext("mapping/affine") or "").split(",")
    return np.array([row.split() for row in rows if row.strip()], dtype=float, ndmin=2)
