"""`colabeler`: an XML file for each image, with its boxes and polygons under `<outputs>`."""

import re
from functools import partial

from ..annotations import Builder, Reading
from ..discover.label_files import pair_all, read_all
from ..discover.pairing import LabelKind
from ..files import Source
from ..markup import (
    BadFile,
    Element,
    bndbox_corners,
    children,
    declared_size,
    parse_xml,
    stated_image,
    text_of,
)
from ..tokens import BadRow, numbers
from . import Format

_START = re.compile(r"<doc>.*<outputs", re.IGNORECASE | re.DOTALL)


def read(source: Source, files: list[str], builder: Builder) -> None:
    def read_label(row: int, file: str) -> None:
        builder.begin(file)
        try:
            fields = children(parse_xml(source, file))
            if "outputs" not in fields:
                raise BadFile("it has no <outputs>, as Colabeler's files have", 1)
        except BadFile as error:
            return builder.reject(row, error, error.line)
        builder.declare_size(row, *declared_size(fields.get("size")))
        items = children(fields["outputs"]).get("object", [])
        if not len(items) and text_of(fields.get("labeled")).lower() == "false":
            builder.unlabelled.append(row)
        for item in items:
            try:
                _add_item(builder, row, item)
            except BadRow as error:
                builder.reject(row, error, item.sourceline)
        return None

    pairing = pair_all(source, LabelKind(".xml", _START.search, partial(stated_image, "path")))
    read_all(source, builder, pairing, [], read_label)


def _add_item(builder: Builder, row: int, item: Element) -> None:
    fields = children(item)
    if not (name := text_of(fields.get("name"))):
        raise BadRow("an <item> has no <name>", "give it its class, as plain text")
    if len(polygon := fields.get("polygon", ())) >= 6:
        points = numbers([text_of(coordinate) for coordinate in polygon])
        builder.add_outline(row, builder.named(name), points, item.sourceline)
    else:
        corners = bndbox_corners(fields.get("bndbox"), name)
        builder.add_boxes(row, [builder.named(name), *corners], item.sourceline)


FORMAT = Format(
    suffixes=(".xml",),
    claims=lambda source: _START.search(source.head(source.path)),
    find=lambda source: source.find_any(".xml", _START.search),
    read=read,
    usual=Reading("xyxy"),
    takes="boxes declared",
    is_fallback=True,
)
