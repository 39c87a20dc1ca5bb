"""`voc`: an XML file for each image, with `xyxy` boxes."""

import os
import re
from functools import cache, partial

from ...problems.wording import excerpt
from ..annotations import Builder, Reading
from ..class_lists import ClassList, read_class_list
from ..discover.label_files import pair_all, read_all
from ..discover.pairing import LabelKind
from ..discover.voc_lists import listed_images
from ..files import Source, is_within
from ..markup import (
    BadFile,
    Element,
    bndbox_corners,
    children,
    declared_size,
    parse_xml,
    stated_image,
    tag_name,
    text_of,
)
from ..tokens import BadRow, numbers
from . import Format

_ROOT = re.compile(r"<(\w+:)?annotation[\s>/]", re.IGNORECASE)


def read(source: Source, files: list[str], builder: Builder) -> None:
    pairing = pair_all(source, LabelKind(".xml", _ROOT.search, partial(stated_image, "filename")))

    @cache
    def label_list(folder: str) -> ClassList | None:
        """Find Paddle's list of the classes, in or above a folder of labels."""
        if found := source.files_in(folder, "label_list.txt"):
            return read_class_list(found[0], source.encoding)
        return label_list(os.path.dirname(folder)) if is_within(folder, source.root) else None

    def read_label(row: int, file: str) -> None:
        builder.begin(file, class_list=label_list(file[: file.rfind(os.sep)]))
        try:
            _add_objects(builder, row, parse_xml(source, file))
        except BadFile as error:
            builder.reject(row, error, error.line)

    listed = listed_images(source, pairing) if source.is_folder else []
    read_all(source, builder, pairing, listed, read_label)


def _add_objects(builder: Builder, row: int, root: Element) -> None:
    if tag_name(root.tag) != "annotation":
        found = f"its root is <{tag_name(root.tag)}>, and not VOC's <annotation>"
        return builder.reject(row, BadRow(found, "export it as VOC", "unread-label"), 1)
    for element in root:
        tag = tag_name(element.tag)
        try:
            if tag == "object":
                _add_object(builder, row, element)
            elif tag == "size":
                builder.declare_size(row, *declared_size(element))
            elif len(element) and any(tag_name(e.tag) == "xmin" for e in element.iter()):
                raise BadRow(f"<{tag}> holds a box, but is not an <object>", "export it as VOC")
        except BadRow as error:
            builder.reject(row, error, element.sourceline)
    return None


def _add_object(builder: Builder, row: int, element: Element) -> None:
    fields = children(element)
    if not (name := text_of(fields.get("name"))):
        raise BadRow("an <object> has no <name>", "give it its class, as plain text")
    if len(fields) < len(element) and sum(tag_name(e.tag) == "bndbox" for e in element) > 1:
        raise BadRow(f"{excerpt(name)} has several <bndbox>", "give each its own <object>")
    corners, degrees = bndbox_corners(fields.get("bndbox"), name), 0.0
    for attribute in map(children, fields.get("attributes", ())):  # CVAT writes these.
        if text_of(attribute.get("name")) == "rotation":
            degrees = numbers([text_of(attribute.get("value"))])[0]
    builder.add_boxes(row, [builder.named(name), *corners], element.sourceline)
    builder.turn_last(degrees)
    if text_of(fields.get("difficult")).lower() in ("1", "1.0", "true"):
        builder.mark_last("difficult")


FORMAT = Format(
    suffixes=(".xml",),
    claims=lambda source: _ROOT.search(source.head(source.path)),
    find=lambda source: source.find_any(".xml", _ROOT.search),
    read=read,
    usual=Reading("xyxy"),
    takes="boxes declared",
)
