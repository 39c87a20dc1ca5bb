"""What the XML and JSON formats share: parsing a file, and wording what is wrong with it."""

from __future__ import annotations

import io
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec

from ..problems.wording import excerpt
from ..text import wrong_encoding
from .files import Source
from .tokens import BadRow, number, numbers

T = TypeVar("T")
Element = Any  # lxml has no type annotations.

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_DECLARES_ANOTHER = re.compile(rb"""<\?xml[^>]*encoding=["'](?!utf)""", re.IGNORECASE)
# Entities are not expanded, so they can neither swell nor leak.
_XML_OPTIONS = {"resolve_entities": False, "remove_comments": True}
_NOT_FINITE = re.compile(rb"(NaN|-?Infinity)(?=\s*[,\]}])")


class BadFile(BadRow):
    """A file is not valid XML or JSON at this line."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message, "correct the file, or export it again")
        self.line = line


@cache
def _xml_parser(encoding: str | None, thread: int) -> Any:
    from lxml import etree

    return etree.XMLParser(encoding=encoding, **_XML_OPTIONS)


def parse_xml(source: Source, file: str) -> Element:
    from lxml import etree

    data, encoding = _xml_data(source, file)
    try:
        return etree.fromstring(data, _xml_parser(encoding, threading.get_ident()))
    except etree.XMLSyntaxError as error:
        raise _xml_fault(file, data, error) from None


def stream_xml(source: Source, file: str, tags: Iterable[str]) -> Iterator[Element]:
    """Yield a large file's elements of these tags. Each is emptied when the next is asked for."""
    from lxml import etree

    data, encoding = _xml_data(source, file)
    spellings = ["{*}" + case(tag) for tag in tags for case in (str.lower, str.title, str.upper)]
    events = etree.iterparse(io.BytesIO(data), tag=spellings, encoding=encoding, **_XML_OPTIONS)
    try:
        for _, element in events:
            yield element
            element.clear()
    except etree.XMLSyntaxError as error:
        raise _xml_fault(file, data, error) from None


def _xml_data(source: Source, file: str) -> tuple[bytes, str | None]:
    """Return XML and its encoding, which is `None` where the file's own declaration holds."""
    data = source.data(file).lstrip()
    if source.options.encoding and not (_DECLARES_ANOTHER.match(data) or _is_utf8(data)):
        return source.text(file).lstrip().encode(), "utf-8"
    return data, None


def _xml_fault(file: str, data: bytes, error: Any) -> Exception:
    if not _is_utf8(data):
        return wrong_encoding(file, "utf-8", error.lineno)
    cause = re.sub(r", line .*| line \d+", "", error.msg)  # A manifest has no lines.
    return BadFile(f"not valid XML: {cause}", error.lineno or 1)


def _is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data


@cache
def tag_name(tag: object) -> str:
    """Return a tag without its namespace and its case."""
    return str(tag).rpartition("}")[2].lower()


def children(element: Element | None) -> dict[str, Element]:
    return {} if element is None else {tag_name(child.tag): child for child in element}


def text_of(element: Element | None) -> str:
    """Return an element's text, or nothing if an entity or another element interrupts it."""
    return "" if element is None or len(element) else (element.text or "").strip()


def declared_size(size: Element | None) -> tuple[float | None, float | None]:
    sides = children(size)
    return number(text_of(sides.get("width"))), number(text_of(sides.get("height")))


def bndbox_corners(box: Element | None, name: str) -> list[float]:
    fields = {} if box is None else {tag_name(child.tag): child.text for child in box}
    values = [fields.get(corner) for corner in _CORNERS]
    if not all(values):
        absent = ", ".join(f"<{corner}>" for corner in _CORNERS if not fields.get(corner))
        raise BadRow(f"the <bndbox> of {excerpt(name)} lacks {absent}", "add what it lacks")
    return numbers([value.strip() for value in values if value])


def base_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def stated_image(tag: str, source: Source, file: str) -> str:
    """Return the name of the image that an XML file gives under this tag, if it gives one."""
    with suppress(BadFile):
        return base_name(text_of(children(parse_xml(source, file)).get(tag)))
    return ""


def parse_json(data: bytes | bytearray, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode UTF-8 JSON. Python writes NaN and Infinity into it, so those are read too."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.DecodeError:
            if not _NOT_FINITE.search(data):
                raise
            return decoder.decode(_NOT_FINITE.sub(b'"nan"', data))
    except (msgspec.ValidationError, RecursionError, UnicodeError) as error:
        raise BadFile(f"not what this format holds: {error}", 0) from None
    except msgspec.DecodeError as error:
        byte = re.search(r"byte (\d+)", str(error))
        end = int(byte[1]) if byte else len(data)
        near = data[max(end - 20, 0) : end + 20].decode(errors="replace")
        raise BadFile(f"{error}, near {excerpt(near)}", data.count(b"\n", 0, end) + 1) from None
