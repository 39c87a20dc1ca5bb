"""`lines`: text with `path cls cx cy w h cls cx cy w h ...` on each line."""

from ...problems.findings import remark
from ...problems.wording import excerpt, plural
from ..annotations import Builder, Reading
from ..discover.paths import PathResolver
from ..discover.splits import split_files
from ..files import Source
from ..row_files import (
    CORNERS,
    add_row,
    class_list_beside,
    find_row_files,
    five_values,
    kind_of_source,
)
from ..tokens import BadRow, number
from . import Format


def read(source: Source, files: list[str], builder: Builder) -> None:
    resolver = PathResolver(source, builder)
    for file, split in split_files(source, files):
        first, names = len(builder.paths), class_list_beside(source, file, is_hint=True)
        if names and not source.has_classes:
            builder.notes.append(remark("class-file", "gave the class names", file=names.file))
        builder.begin(file, class_list=names)
        parse(source, file, builder)
        found = resolver.resolve_paths(file, builder.paths[first:])
        builder.place(range(first, len(builder.paths)), found, split)


def parse(source: Source, file: str, builder: Builder) -> None:
    class_is_first = builder.reading.class_at == "first"
    for line, text in source.lines(file):
        tokens = text.split()
        is_plain = len(tokens) % 5 == 1 and text[0] not in "\"'“" and class_is_first
        if is_plain and (len(tokens) > 1 or "," not in text):
            try:  # Most lines are like this, so it takes as few steps as can be.
                values = list(map(float, tokens[1:]))
            except ValueError:
                pass
            else:
                builder.add_boxes(builder.add_image(tokens[0], line), values, line)
                continue
        add_row(builder, text, line, lambda rest: _boxes(rest, builder, class_is_first))


def _boxes(rest: str, builder: Builder, class_is_first: bool) -> list[float]:
    fields: list[str] = []
    for token in rest.split():  # A class name may be several words.
        if (
            fields
            and len(fields) % 5 == class_is_first
            and _is_word(token)
            and _is_word(fields[-1])
        ):
            fields[-1] += f" {token}"
        else:
            fields.append(token)
    if count := len(fields) % 5:
        found = f"box {len(fields) // 5 + 1} is {excerpt(' '.join(fields[-count:]))}"
        advice = "correct the line" + ", or use --format keras" * bool(CORNERS.match(rest))
        count_text = plural(count, "value")
        raise BadRow(f"{found}: {count_text}, not five (a class and four numbers)", advice)
    groups = (fields[start : start + 5] for start in range(0, len(fields), 5))
    return [value for group in groups for value in five_values(group, builder, class_is_first)]


def _is_word(token: str) -> bool:
    return number(token) is None


FORMAT = Format(
    suffixes=("",),
    claims=lambda source: kind_of_source(source) == "lines",
    find=lambda source: find_row_files(source, "lines"),
    read=read,
    usual=Reading("cxcywh"),
    takes="boxes class_at first_class",
    likely="ltwh xyxy canvas last",
)
