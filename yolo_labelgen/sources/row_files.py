"""What the text formats share that have an image's path at the start of each row."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from ..problems.wording import excerpt
from ..text import is_comment
from .annotations import Builder
from .class_lists import ClassList, agreed, read_class_list
from .discover.splits import split_of_name
from .files import IMAGE_SUFFIXES, Source, stem
from .tokens import BadRow, number, numbers, split_path

CORNERS = re.compile(r"(?:[^\s,]+, ?){4}[^\s,]")
_MOST_FILES = 200


def kind_of(rows: Iterable[str]) -> str | None:
    """Tell what most rows that start with an image's path hold: "lines", "keras" or "paths"."""
    parts = [split_path(row.strip()) for row in islice(rows, 200)]
    rests = [rest.strip() for path, rest in parts if path.lower().endswith(IMAGE_SUFFIXES)]
    with_boxes = [rest for rest in rests if len(re.findall(r"\d+", rest)) >= 4]
    with_boxes = [rest for rest in with_boxes if not rest.lower().endswith(".xml")]
    kinds = ["keras" if CORNERS.match(rest) else "lines" for rest in with_boxes]
    return max(("lines", "keras"), key=kinds.count) if kinds else "paths" if rests else None


def kind_of_source(source: Source) -> str | None:
    """Do the same for SOURCE itself, in which any number of background images may come first."""
    kind = kind_of(source.head(source.path).splitlines())
    if kind != "paths":
        return kind
    rows = (text for _, text in source.lines(source.path))
    return kind_of(row for row in rows if not row.lower().endswith(IMAGE_SUFFIXES)) or kind


def find_row_files(source: Source, kind: str) -> list[str]:
    """List the text files of this kind in a folder, which may hold a million label files too."""
    files = source.find(".txt")
    if len(files) > _MOST_FILES:
        files = [file for file in files if stem(file) not in source.image_stems]
        files = sorted(files, key=lambda file: file.count(os.sep))[:_MOST_FILES]
    kinds = {file: _kind_of_file(source, file) for file in sorted(files)}
    found = [file for file in kinds if kinds[file] == kind]
    # A split of background images alone has no box to tell its format by.
    splits = {split_of_name(stem(file)) for file in found}
    folders = {os.path.dirname(file) for file in found if split_of_name(stem(file))}
    bare = [file for file in kinds if kinds[file] == "paths" and os.path.dirname(file) in folders]
    return found + [f for f in bare if split_of_name(stem(f)) not in {"", "trainval", *splits}]


def _kind_of_file(source: Source, file: str) -> str | None:
    """Prose, such as a read-me that names a few images, is of no kind."""
    rows = [row for row in map(str.strip, source.head(file).splitlines()) if row]
    rows = [row for row in rows if not is_comment(row)]
    rows = sorted(rows, key=lambda row: row.lower().endswith(IMAGE_SUFFIXES))[:200]
    named = sum(split_path(row)[0].lower().endswith(IMAGE_SUFFIXES) for row in rows)
    return kind_of(rows) if 2 * named >= len(rows) else None


def class_list_beside(source: Source, file: str, is_hint: bool = False) -> ClassList | None:
    near = (os.path.join(os.path.dirname(file), name) for name in ("_classes.txt", "classes.txt"))
    found = [other for other in near if os.path.isfile(other) and other != file]
    return agreed([read_class_list(f, source.encoding, is_hint) for f in found], source.has_classes)


def add_row(builder: Builder, text: str, line: int, parse: Callable[[str], list[float]]) -> None:
    """Add the image that starts a row, and the boxes that `parse` finds in the rest."""
    path, rest = split_path(text)
    row = builder.add_image(path, line)
    try:
        if rest[:1].strip():
            advice = "put a space or a tab there, or use --format csv"
            raise BadRow(f"{excerpt(rest[0])} follows the path", advice)
        builder.add_boxes(row, parse(rest.strip()), line)
    except BadRow as error:
        builder.reject(row, error, line)


def five_values(fields: Sequence[str], builder: Builder, class_is_first: bool) -> list[float]:
    """Read a class and four numbers, and return them with the class first."""
    name, box = (fields[0], fields[1:]) if class_is_first else (fields[4], fields[:4])
    try:
        return [builder.id_or_name(name), *numbers(box)]
    except BadRow as error:
        if number(fields[4 if class_is_first else 0]) is None and number(name) is not None:
            other = "last" if class_is_first else "first"
            error.advice += f"; if it is the class, use --class-at {other}"
        raise
