"""`coco`: instances JSON, with `ltwh` boxes."""

import re

import msgspec

from ..problems import bad_source, excerpt
from ..text import read_pieces
from .locate import locate_images
from .source import Source, stem
from .splits import split_files, split_of_name
from .table import Annotations, BadClass, BadRow, TableBuilder

Id = int | str
_COCO_KEY = re.compile(r'"(images|annotations)"\s*:\s*\[')
_OTHER_TASK = re.compile("captions|keypoints|stuff|panoptic|image_info")
_NOT_FINITE = re.compile(rb"(NaN|-?Infinity)(?=\s*[,\]}])")


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: Id
    name: Id


class _Owned(msgspec.Struct, gc=False):
    image_id: Id | None = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float | None = False  # a spreadsheet or pandas may have made it 0.0


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category] = []
    annotations: list[msgspec.Raw] = []  # decoded one by one, so that each can fail alone


def find(source: Source) -> list[str]:
    files = [file for file in source.find(".json") if _is_coco(source.head(file).strip())]
    # COCO's own folder also holds files for other tasks.
    instances = [file for file in files if "instances" in stem(file)]
    covered = {"", *(split_of_name(stem(file)) for file in instances)}
    others = [file for file in files if not _OTHER_TASK.search(stem(file))]
    others = [file for file in others if split_of_name(stem(file)) not in covered]
    return instances + others if instances else files


def _is_coco(head: str) -> bool:
    more_follows = '"categories"' in head and not head.endswith("}")
    return head.startswith("{") and bool(more_follows or _COCO_KEY.search(head))


def read(source: Source, files: list[str]) -> list[Annotations]:
    tables = []
    for file, split in split_files(source, files):
        table = parse(source, file)
        table.splits = [split] * len(table.paths)
        listed = (table.places[:, 0] == 0).sum()  # later rows stand for ids that no image has
        paths = table.paths[:listed]
        found = locate_images(source, file, paths, split or split_of_name(stem(file)))
        table.files = [*found, *table.files[len(found) :]]
        tables.append(table)
    return tables


def parse(source: Source, file: str) -> Annotations:
    content = _decode(source, file)
    categories = sorted(content.categories, key=lambda category: _order(category.id))
    classes = {category.id: float(number) for number, category in enumerate(categories)}
    if len(classes) < len(categories):
        raise bad_source(file, "two categories have the same id", "give each its own")
    classes = {_respelled(id): number for id, number in classes.items()} | classes

    builder = TableBuilder(source.findings, "ltwh")
    builder.begin(file, "images")
    rows: dict[Id | None, int] = {}
    for index, image in enumerate(content.images):
        row = builder.add_image(image.file_name, index)
        builder.declare_size(row, image.width or 0, image.height or 0)
        if rows.setdefault(image.id, row) != row:
            error = BadRow(f"two images have the id {image.id!r}", "give each its own")
            builder.reject(rows[image.id], error, rows[image.id])
            builder.reject(row, error, index)

    def row_of(image_id: Id | None, index: int) -> int:
        if image_id is not None and image_id not in rows and _respelled(image_id) in rows:
            return rows[_respelled(image_id)]
        if image_id not in rows:
            rows[image_id] = builder.add_image(f"image id {image_id}", index)
            error = BadRow(f"no image has the id {image_id!r}", "add it to `images`")
            builder.reject(rows[image_id], error, index)
        return rows[image_id]

    builder.begin(file, "annotations")
    decode = msgspec.json.Decoder(_Annotation, strict=False).decode
    for index, raw in enumerate(content.annotations):
        try:
            item = decode(raw)
        except msgspec.DecodeError as cause:
            error = BadRow(f"not an annotation: {cause}", "expected image_id, category_id and bbox")
            builder.reject(row_of(_owner(raw), index), error, index)
            continue
        row = rows[item.image_id] if item.image_id in rows else row_of(item.image_id, index)
        if item.category_id not in classes:
            found = f"category_id {excerpt(str(item.category_id))} is not in `categories`"
            builder.reject(row, BadClass(found, "add it there"), index)
        elif item.iscrowd and not source.settings.keep_crowd:
            builder.report(row, "crowd", "a crowd box was dropped", "--keep-crowd keeps it", index)
        else:
            builder.add_boxes(row, [classes[item.category_id], *item.bbox], index)
    names = [str(category.name) for category in categories]
    return builder.build(names=names or None, ranks=[_order(c.id) for c in categories])


def _decode(source: Source, file: str) -> _File:
    data = bytearray()
    for piece in read_pieces(file, source.settings.encoding):
        data += piece.encode()
    try:
        return _load(data)
    except (msgspec.ValidationError, RecursionError, UnicodeError) as error:
        advice = "expected `images`, `annotations` and `categories`"
        raise bad_source(file, f"not COCO instances: {error}", advice) from None
    except msgspec.DecodeError as error:
        byte = re.search(r"byte (\d+)", str(error))
        end = int(byte[1]) if byte else len(data)
        near = data[max(end - 20, 0) : end + 20].decode(errors="replace")
        message = f"{error}, near {excerpt(near)}"
        raise bad_source(file, message, "mend it", data.count(b"\n", 0, end) + 1) from None


def _load(data: bytearray) -> _File:
    decode = msgspec.json.Decoder(_File, strict=False).decode
    try:
        return decode(data)
    except msgspec.DecodeError:
        if not _NOT_FINITE.search(data):
            raise
        return decode(_NOT_FINITE.sub(b'"nan"', data))  # not JSON, but Python writes them


def _owner(raw: msgspec.Raw) -> Id | None:
    try:
        return msgspec.json.decode(raw, type=_Owned, strict=False).image_id
    except msgspec.DecodeError:
        return None


def _respelled(id: Id) -> Id:
    """7 for "7", and "7" for 7: some files write an id both ways."""
    return _order(id)[1] if isinstance(id, str) else str(id)


def _order(id: Id) -> tuple[bool, Id]:
    """Ascending ids, whether they are written as numbers or as text."""
    if isinstance(id, str) and not re.fullmatch(r"\d{1,18}", id):
        return True, id
    return False, int(id)
