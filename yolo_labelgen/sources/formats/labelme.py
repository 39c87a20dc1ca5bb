"""`labelme`: a JSON file for each image, as LabelMe and X-AnyLabeling write it."""

import binascii
import math
import os
import re
from contextlib import suppress
from typing import Any

import msgspec
import xxhash

from ...problems.wording import excerpt
from ..annotations import Builder, Reading
from ..discover.label_files import pair_all, read_all
from ..discover.pairing import LabelKind
from ..discover.paths import PathMapping
from ..files import IMAGE_SUFFIXES, Source
from ..markup import BadFile, base_name, parse_json
from ..tokens import BadRow
from . import Format

_KEYS = re.compile(r'"(shapes|imageData|imagePath)"\s*:')
_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_OUTLINES = {"rectangle", "polygon", "mask", "rotation", "oriented_rectangle"}
_OUTLINES |= {"quadrilateral", "cuboid"}


class _Shape(msgspec.Struct, gc=False):
    label: str | int
    points: list[tuple[float, float]]
    shape_type: str | None = None
    group_id: int | str | None = None
    difficult: bool | None = False


class _File(msgspec.Struct, rename="camel", gc=False):
    shapes: list[_Shape]
    image_path: str | None = None
    image_data: msgspec.Raw = msgspec.Raw(b"null")  # It is decoded only if there is no image file.
    image_width: float | None = None
    image_height: float | None = None


_DECODER = msgspec.json.Decoder(_File, strict=False)


def _load(source: Source, file: str) -> _File:
    return parse_json(source.text(file).encode(), _DECODER)


def _image_name(source: Source, file: str) -> str:
    with suppress(BadFile):
        return base_name(_load(source, file).image_path or "")
    return ""


def _own_image(source: Source, file: str) -> str:
    """Find the image at a file's `imagePath`, or write out the one that the file holds."""
    with suppress(BadFile, ValueError, msgspec.DecodeError):
        content = _load(source, file)
        stated = PathMapping(os.path.dirname(file)).file(content.image_path or "")
        if not source.images and stated.lower().endswith(IMAGE_SUFFIXES) and os.path.isfile(stated):
            return stated
        if text := msgspec.json.decode(content.image_data, type=str | None):
            image = os.path.join(source.scratch, xxhash.xxh3_128_hexdigest(os.fsencode(file)))
            with open(image, "wb") as stream:
                stream.write(binascii.a2b_base64(text))
            return image
    return ""


def read(source: Source, files: list[str], builder: Builder) -> None:
    def read_label(row: int, file: str) -> None:
        try:
            content = _load(source, file)
        except BadFile as error:
            builder.begin(file)
            return builder.reject(row, error, error.line)
        builder.begin(file, "shapes")
        builder.declare_size(row, content.image_width, content.image_height)
        return _add_shapes(builder, row, content.shapes)

    pairing = pair_all(source, LabelKind(".json", _KEYS.search, _image_name, _own_image))
    read_all(source, builder, pairing, [], read_label)


def _add_shapes(builder: Builder, row: int, shapes: list[_Shape]) -> None:
    """Shapes of one label and group are the parts of one object, and make one box."""
    objects: dict[Any, tuple[int, list[float]]] = {}
    for index, shape in enumerate(shapes):
        if shape.shape_type in _WITHOUT_AREA:
            builder.add_boxes(row, [builder.named(""), 0, 0, 0, 0], index)
            builder.mark_last("not-a-box")
            continue
        try:
            key = index if shape.group_id is None else (shape.label, shape.group_id)
            points = _outline(shape)
            objects.setdefault(key, (index, []))[1].extend(points)
        except BadRow as error:
            builder.reject(row, error, index)
    for index, points in objects.values():
        shape = shapes[index]
        builder.add_outline(row, builder.named(str(shape.label)), points, index)
        if shape.label == "__ignore__":
            builder.mark_last("ignored")
        elif shape.difficult:
            builder.mark_last("difficult")


def _outline(shape: _Shape) -> list[float]:
    kind = shape.shape_type or "polygon"
    if shape.label == "" or len(shape.points) < 2:
        raise BadRow(f"a {excerpt(kind)} has no label, or under two points", "draw it again")
    if kind == "circle":
        (x, y), radius = shape.points[0], math.dist(*shape.points[:2])
        return [x - radius, y - radius, x + radius, y + radius]
    if kind not in _OUTLINES:
        raise BadRow(f"the shape_type {excerpt(kind)} is unknown", "draw it as a rectangle")
    return [value for point in shape.points for value in point]


FORMAT = Format(
    suffixes=(".json",),
    claims=lambda source: _KEYS.search(source.head(source.path)),
    find=lambda source: source.find_any(".json", _KEYS.search),
    read=read,
    usual=Reading("xyxy"),
    takes="declared",
    is_fallback=True,
)
