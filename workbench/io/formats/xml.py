"""XML within the limits, for the formats that are XML."""

import io
import re
from xml.etree.ElementTree import Element

from defusedxml import DefusedXmlException, ElementTree

from workbench.io.limits import MAX_XML_BYTES, MAX_XML_DEPTH, MAX_XML_ELEMENTS, read_bytes
from workbench.io.table.file import File


def has_root(file: File, tag: str, suffix: str) -> bool:
    """Whether a file has this suffix, or starts as XML with this element."""
    start = file.start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    tagged = start.startswith(b"<") and re.search(rb"<(\w+:)?%s\b" % tag.encode(), start)
    return bool(tagged) or file.path.name.lower().endswith((f".{suffix}", f".{suffix}.gz"))


def parse(file: File, tag: str) -> Element:
    """The document, without namespaces. Entities and outside references are refused."""
    data = io.BytesIO(read_bytes(file.path, MAX_XML_BYTES))
    depth = 0
    count = 0
    try:
        for event, element in ElementTree.iterparse(data, ("start", "end")):
            if event == "end":
                depth -= 1
                continue
            depth += 1
            count += 1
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
    if element.tag != tag:  # the last element to end is the root
        raise ValueError(f"Its XML starts with <{element.tag}>, not <{tag}>.")
    return element
