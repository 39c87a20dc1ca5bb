"""`voc`: an XML file an image, with `xyxy` boxes."""

from __future__ import annotations

import os
import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ..problems import bad_source, excerpt
from ..text import read_text, wrong_encoding
from .paired import add_entries, report_strays
from .pairing import Entry, Pairing, image_top
from .source import Source, shown_from, stem
from .splits import pass_over_trainval, split_of_folder
from .table import Annotations, BadRow, TableBuilder
from .tokens import number, numbers

if TYPE_CHECKING:
    from lxml.etree import _Element

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ROOT = re.compile(r"<annotation[\s>/]")


class _Object(NamedTuple):
    name: str
    corners: list[float]
    difficult: bool
    line: int


class _Label(NamedTuple):
    filename: str
    size: tuple[float, float]
    objects: list[_Object]
    errors: list[tuple[BadRow, int]]


def find(source: Source) -> list[str]:
    files = source.find(".xml")
    sample = files[:: len(files) // 50 + 1]
    return files if any(_ROOT.search(source.head(file)) for file in sample) else []


def read(source: Source, files: list[str]) -> list[Annotations]:
    labels = {file: label for file in files if (label := parse(source, file))}
    if not labels:
        advice = "export from CVAT as Pascal VOC, COCO or YOLO"
        raise bad_source(source.path, "not VOC XML, which has <annotation> as its root", advice)
    top = image_top(source)
    named = {file: label.filename for file, label in labels.items()}
    folders = dict.fromkeys(map(os.path.dirname, labels))
    pairing = Pairing(source, ".xml", source.folders(top), folders, labels.__contains__, named)
    if source.is_folder:
        roots = dict.fromkeys(map(_annotations_root, folders))
        listed = [entry for root in roots for entry in _listed(source, root, pairing, top)]
        entries = pairing.entries(top, listed)
    else:
        entries = [Entry(shown_from(f, top), f, "", source.path) for f in pairing.label_of]

    builder = TableBuilder(source.findings, "xyxy")
    names = sorted({found.name for label in labels.values() for found in label.objects})
    classes = {name: float(id) for id, name in enumerate(names)}

    def read_label(builder: TableBuilder, row: int, file: str) -> None:
        label = labels[file]
        builder.declare_size(row, *label.size)
        for error, line in label.errors:
            builder.reject(row, error, line)
        for found in label.objects:
            if found.difficult and source.settings.drop_difficult:
                builder.report(row, "difficult", "a difficult box was dropped", "", found.line)
            else:
                builder.add_boxes(row, [classes[found.name], *found.corners], found.line)

    add_entries(source, pairing, entries, lambda label: builder, read_label)
    report_strays(source, pairing, entries, lambda label: builder)
    return [builder.build(names=names or None)]


def parse(source: Source, file: str) -> _Label | None:
    """`None` for well-formed XML of another kind."""
    from lxml import etree

    # XML names its own encoding. Entities are not expanded, so they can neither swell nor leak.
    stated = "encoding" in source.settings.stated
    parser = etree.XMLParser(
        encoding="utf-8" if stated else None, resolve_entities=False, remove_comments=True
    )
    with open(file, "rb") as stream:
        data = read_text(file, source.settings.encoding).encode() if stated else stream.read()
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if "encoding" in str(error).lower() and not stated:
            raise wrong_encoding(file, source.settings.encoding, error.lineno) from None
        cause = re.sub(r", line .*| line \d+", "", error.msg)  # a manifest holds no line numbers
        failure = BadRow(f"not valid XML: {cause}", "mend it")
        return _Label("", (0, 0), [], [(failure, error.lineno or 1)])
    if _tag(root) != "annotation":
        return None

    fields = _children(root)
    size = _children(fields.get("size"))
    width, height = (number(_text(size.get(side))) or 0 for side in ("width", "height"))
    label = _Label(re.split(r"[/\\]", _text(fields.get("filename")))[-1], (width, height), [], [])
    for element in root:
        try:
            if _tag(element) == "object":
                label.objects.append(_object(element))
        except BadRow as error:
            label.errors.append((error, _line(element)))
    if "outputs" in fields or "objects" in fields:
        label.errors.append(
            (BadRow("objects are not directly in <annotation>", "export as VOC"), 1)
        )
    return label


def _object(element: _Element) -> _Object:
    fields = _children(element)
    name, box = _text(fields.get("name")), _children(fields.get("bndbox"))
    if not name:
        raise BadRow("an <object> has no <name>", "give it its class, as plain text")
    if sum(_tag(child) == "bndbox" for child in element) > 1:
        raise BadRow(f"{excerpt(name)} has several <bndbox>", "give each its own <object>")
    if absent := [f"<{corner}>" for corner in _CORNERS if not _text(box.get(corner))]:
        raise BadRow(f"the <bndbox> of {excerpt(name)} lacks {', '.join(absent)}", "mend it")
    corners = numbers([_text(box[corner]) for corner in _CORNERS])
    difficult = _text(fields.get("difficult")).lower() in ("1", "1.0", "true")
    return _Object(name, corners, difficult, _line(element))


def _tag(element: _Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _line(element: _Element) -> int:
    return int(element.sourceline or 0)  # type: ignore[call-overload,no-any-return,unused-ignore]


def _children(element: _Element | None) -> dict[str, _Element]:
    return {} if element is None else {_tag(child): child for child in element}


def _text(element: _Element | None) -> str:
    """An element's text; none if an entity or another element interrupts it."""
    return "" if element is None or len(element) else (element.text or "").strip()


def _annotations_root(folder: str) -> str:
    """The `Annotations` folder that this one lies in, or else itself."""
    above, found, _ = folder.rpartition(f"{os.sep}Annotations{os.sep}")
    nested = found and os.path.isdir(os.path.join(above, "ImageSets"))
    return os.path.join(above, "Annotations") if nested else folder


def _listed(source: Source, folder: str, pairing: Pairing, top: str) -> list[Entry]:
    """The images that the `ImageSets` beside a folder of XML name: a stem, perhaps in a folder."""
    sets = os.path.join(os.path.dirname(folder), "ImageSets")
    files = source.files_in(os.path.join(sets, "Main"), ".txt") or source.files_in(sets, ".txt")
    splits = {
        file: "trainval" if stem(file) == "trainval" else split_of_folder(stem(file))
        for file in files
        if stem(file).isalpha()  # not the lists of one class, such as cat_train.txt
        if source.head(file).strip()
    }
    images_for = cache(pairing.images_for)
    entries = []
    for file, split in pass_over_trainval(splits).items():
        for line, text in source.lines(file) if split else []:
            *inner, name = re.split(r"[/\\]", text)
            images = images_for(os.sep.join([folder, *inner])) or images_for(folder)
            image = images.get(name) or images.get(stem(name)) or os.path.join(top, f"{text}.jpg")
            entries.append(Entry(shown_from(image, top), image, split, file, line))
    return entries
