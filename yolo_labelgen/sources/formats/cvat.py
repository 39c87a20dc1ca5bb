"""`cvat`: one XML file, as "CVAT for images" exports it."""

import math
import re

from ...problems.findings import bad_source
from ..annotations import Builder, Reading
from ..class_lists import class_list
from ..discover.paths import PathResolver
from ..discover.splits import split_files, split_of_name
from ..files import Source, stem
from ..markup import BadFile, Element, stream_xml, tag_name, text_of
from ..tokens import BadRow, number, numbers
from . import Format

_ROOT = re.compile(r"<annotations[\s>]", re.IGNORECASE)
_WITHOUT_AREA = ("polyline", "points", "skeleton")


def read(source: Source, files: list[str], builder: Builder) -> None:
    resolver = PathResolver(source, builder)
    for file, file_split in split_files(source, files):
        try:
            subsets = _parse(source, file, builder)
        except BadFile as error:
            raise bad_source(file, error.message, error.advice, error.line) from None
        for subset, rows in subsets.items():
            split, paths = split_of_name(subset) or file_split, [builder.paths[row] for row in rows]
            in_folder = [f"images/{subset}/{path}" for path in paths]
            spellings = [in_folder, paths] if subset and not source.images else [paths]
            search = split or split_of_name(stem(file))
            builder.place(rows, resolver.resolve_paths(file, *spellings, search=search), split)


def _parse(source: Source, file: str, builder: Builder) -> dict[str, list[int]]:
    """Add a file's images, and return their rows by subset."""
    subsets: dict[str, list[int]] = {}
    builder.begin(file)
    for element in stream_xml(source, file, ("meta", "image", "track")):
        tag = tag_name(element.tag)
        if tag == "track":
            advice = 'export it as "CVAT for images", with the images'
            raise bad_source(file, "holds the tracks of a video", advice)
        if tag == "image":
            subsets.setdefault(element.get("subset", ""), []).append(_add_image(builder, element))
        elif names := _label_names(element):
            builder.begin(file, class_list=class_list(names, file))
    return subsets


def _label_names(meta: Element) -> list[str]:
    labels = meta.iterfind("*/labels/label")
    return [text_of(label.find("name")) for label in labels if not label.findtext("parent")]


def _add_image(builder: Builder, image: Element) -> int:
    row = builder.add_image(image.get("name", ""), image.sourceline)
    builder.declare_size(row, number(image.get("width", "")), number(image.get("height", "")))
    for shape in image:
        try:
            _add_shape(builder, row, shape)
        except BadRow as error:
            builder.reject(row, error, shape.sourceline)
    return row


def _add_shape(builder: Builder, row: int, shape: Element) -> None:
    tag, get, line = tag_name(shape.tag), shape.get, shape.sourceline
    if tag == "tag":  # It labels the whole image.
        return
    if not (label := get(b"label")):  # lxml looks up bytes faster than text.
        raise BadRow(f"a <{tag}> has no label", "give it its class")
    name = builder.named(label)
    if tag == "box":
        corners = numbers((get(b"xtl", ""), get(b"ytl", ""), get(b"xbr", ""), get(b"ybr", "")))
        builder.add_boxes(row, [name, *corners], line)
        if degrees := get(b"rotation"):
            builder.turn_last(numbers([degrees])[0])
    elif tag in _WITHOUT_AREA:
        builder.add_boxes(row, [name, 0, 0, 0, 0], line)
        builder.mark_last("not-a-box")
    else:
        builder.add_outline(row, name, _outline(tag, shape.attrib), line)


def _outline(tag: str, fields: dict[str, str]) -> list[float]:
    def values(names: str) -> list[float]:
        return numbers([fields.get(name, "") for name in names.split()])

    if tag == "polygon" and len(points := numbers(re.split("[,;]", fields.get("points", "")))) > 5:
        return points
    if tag == "mask":
        left, top, width, height = values("left top width height")
        return [left, top, left + width, top + height]
    if tag == "cuboid":
        return values(" ".join(f"x{c}{n} y{c}{n}" for c in ("tl", "bl", "tr", "br") for n in "12"))
    if tag == "ellipse":
        cx, cy, rx, ry = values("cx cy rx ry")
        turn = math.radians(numbers([fields.get("rotation", "0")])[0] % 360)
        across = math.hypot(rx * math.cos(turn), ry * math.sin(turn))
        down = math.hypot(rx * math.sin(turn), ry * math.cos(turn))
        return [cx - across, cy - down, cx + across, cy + down]
    raise BadRow(f"a <{tag}> is not a shape with an area", "draw it as a box or a polygon")


FORMAT = Format(
    suffixes=(".xml",),
    claims=lambda source: _ROOT.search(source.head(source.path)),
    find=lambda source: [f for f in source.find(".xml")[:200] if _ROOT.search(source.head(f))],
    read=read,
    usual=Reading("xyxy"),
    takes="boxes declared",
    is_fallback=True,
)
