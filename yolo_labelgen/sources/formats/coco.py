"""`coco`: instances JSON, with `ltwh` boxes."""

import re

import msgspec

from ...problems.findings import bad_source, remark
from ...problems.wording import excerpt, format_choice
from ..annotations import Builder, Reading
from ..class_lists import class_list
from ..discover.paths import PathResolver
from ..discover.splits import split_files, split_of_name
from ..files import Source, stem
from ..markup import BadFile, base_name, parse_json
from ..tokens import BadRow
from . import Format

Id = int | str
Flag = bool | float | None  # A spreadsheet or pandas may have made it 0.0.
_COCO_KEY = re.compile(r'"(images|annotations)"\s*:\s*\[')
_OTHER_TASK = re.compile("captions|keypoints|stuff|panoptic|image_info")


class _Image(msgspec.Struct, gc=False):
    id: Id
    file_name: str = ""
    coco_url: str | None = None  # LVIS names its images by this alone.
    width: float | None = None
    height: float | None = None


class _Category(msgspec.Struct):
    id: Id
    name: Id
    supercategory: msgspec.Raw = msgspec.Raw()


class _Owned(msgspec.Struct, gc=False):
    image_id: Id | None = None


class _Attributes(msgspec.Struct, gc=False):
    rotation: float | None = None  # CVAT writes this.


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: Flag = False
    ignore: Flag = False
    attributes: _Attributes | list[msgspec.Raw] | str | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category] = []
    annotations: list[msgspec.Raw] | None = None  # Each is decoded alone, and can fail alone.


def _is_coco(head: str) -> bool:
    more_follows = '"categories"' in head and not head.rstrip().endswith("}")
    return head.lstrip().startswith("{") and bool(more_follows or _COCO_KEY.search(head))


def find(source: Source) -> list[str]:
    files = [file for file in source.find(".json") if stem(file) not in source.image_stems]
    files = [file for file in files or source.find(".json")[:20] if _is_coco(source.head(file))]
    # COCO's own folder also holds files for other tasks.
    instances = [file for file in files if "instances" in stem(file)]
    covered = {"", *(split_of_name(stem(file)) for file in instances)}
    others = [file for file in files if not _OTHER_TASK.search(stem(file))]
    others = [file for file in others if split_of_name(stem(file)) not in covered]
    return instances + others if instances else files


def read(source: Source, files: list[str], builder: Builder) -> None:
    resolver = PathResolver(source, builder)
    for file, split in split_files(source, files):
        rows = parse(source, file, builder)
        paths = builder.paths[rows.start : rows.stop]
        spellings = [paths]
        if paths and "://" in paths[0]:
            spellings = [["/".join(path.split("/")[-2:]) for path in paths]]
            if len({path.rpartition("/")[0] for path in paths}) == 1:
                spellings.append(list(map(base_name, paths)))
        search = split or split_of_name(stem(file))
        builder.place(rows, resolver.resolve_paths(file, *spellings, search=search), split)


def parse(source: Source, file: str, builder: Builder) -> range:
    """Add a file's images and boxes, and return the rows of the images that it lists."""
    content, first = _load(source, file), len(builder.paths)
    categories = sorted(content.categories, key=lambda category: _order(category.id))
    classes = {category.id: float(number) for number, category in enumerate(categories)}
    if len(classes) < len(categories):
        raise bad_source(file, "two categories have the same id", "give each its own")
    classes = {_respelled(id): number for id, number in classes.items()} | classes

    builder.begin(file, "images")
    rows = _add_images(builder, content.images)
    listed = range(first, len(builder.paths))
    if content.annotations is None:
        if not source.options.unlabelled:
            advice = "give the file that has the boxes, or use --unlabelled background"
            raise bad_source(file, "has no `annotations`", advice)
        builder.unlabelled += listed

    names, ranks = [str(c.name) for c in categories], [_order(c.id) for c in categories]
    builder.begin(file, "annotations", class_list(names, file, ranks=ranks) if names else None)
    used = _add_annotations(builder, content.annotations or [], rows, classes)
    if not (first or source.has_classes) and 0 not in used and _has_parent_first(categories):
        found = f"class 0, {excerpt(names[0])}, is Roboflow's parent category, and has no box"
        advice = f"to drop it, use {format_choice({'classes': ','.join(names[1:])})}"
        builder.notes.append(remark("parent-category", found, advice, file))
    return listed


def _add_images(builder: Builder, images: list[_Image]) -> dict[Id | None, int]:
    rows: dict[Id | None, int] = {}
    first = len(builder.paths)
    for index, image in enumerate(images):
        row = builder.add_image(image.file_name or image.coco_url or "", index)
        builder.declare_size(row, image.width, image.height)
        if rows.setdefault(image.id, row) != row:
            error = BadRow(f"two images have the id {image.id!r}", "give each its own")
            builder.reject(rows[image.id], error, rows[image.id] - first)
            builder.reject(row, error, index)
    return rows


def _add_annotations(
    builder: Builder, items: list[msgspec.Raw], rows: dict[Id | None, int], classes: dict[Id, float]
) -> set[float]:
    """Add the boxes, and return the classes that they have."""

    def row_of(image_id: Id | None, index: int) -> int:
        if image_id is not None and image_id not in rows and _respelled(image_id) in rows:
            return rows[_respelled(image_id)]
        if image_id not in rows:
            rows[image_id] = builder.add_image(f"image id {image_id}", index)
            error = BadRow(f"no image has the id {image_id!r}", "add it to `images`")
            builder.reject(rows[image_id], error, index)
        return rows[image_id]

    decode, used = msgspec.json.Decoder(_Annotation, strict=False).decode, set()
    for index, raw in enumerate(items):
        try:
            item = decode(raw)
        except msgspec.DecodeError as cause:
            error = BadRow(f"not an annotation: {cause}", "expected image_id, category_id and bbox")
            builder.reject(row_of(_owner(raw), index), error, index)
            continue
        row = rows[item.image_id] if item.image_id in rows else row_of(item.image_id, index)
        if (class_id := classes.get(item.category_id)) is None:
            found = f"category_id {excerpt(str(item.category_id))} is not in `categories`"
            builder.reject(row, BadRow(found, "add it there", "bad-class"), index)
            continue
        used.add(class_id)
        builder.add_boxes(row, [class_id, *item.bbox], index)
        if type(item.attributes) is _Attributes:
            builder.turn_last(item.attributes.rotation)
        if item.iscrowd or item.ignore:
            builder.mark_last("crowd")
    return used


def _has_parent_first(categories: list[_Category]) -> bool:
    parents = [bytes(category.supercategory) for category in categories]
    return len(parents) > 1 and parents[0] == b'"none"' and b'"none"' not in parents[1:]


def _load(source: Source, file: str) -> _File:
    data = bytearray()
    for piece in source.pieces(file):
        data += piece.encode()
    try:
        return parse_json(data, msgspec.json.Decoder(_File, strict=False))
    except BadFile as error:
        advice = error.advice if error.line else "expected COCO's `images` and `annotations`"
        raise bad_source(file, error.message, advice, error.line) from None


def _owner(raw: msgspec.Raw) -> Id | None:
    try:
        return msgspec.json.decode(raw, type=_Owned, strict=False).image_id
    except msgspec.DecodeError:
        return None


def _respelled(id: Id) -> Id:
    """Return 7 for "7", and "7" for 7, as some files write an id both ways."""
    return _order(id)[1] if isinstance(id, str) else str(id)


def _order(id: Id) -> tuple[bool, Id]:
    """Sort ids upwards, whether they are written as numbers or as text."""
    if isinstance(id, str) and not re.fullmatch(r"\d{1,18}", id):
        return True, id
    return False, int(id)


FORMAT = Format(
    suffixes=(".json",),
    claims=lambda source: _is_coco(source.head(source.path)),
    find=find,
    read=read,
    usual=Reading("ltwh"),
    takes="boxes declared",
    likely="xyxy",
)
