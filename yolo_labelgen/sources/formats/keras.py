"""`keras`: text with `path x1,y1,x2,y2,cls ...` on each line."""

import re

from ...problems.wording import excerpt
from ..annotations import Builder, Reading
from ..discover.paths import PathResolver
from ..discover.splits import split_files
from ..files import Source
from ..row_files import add_row, class_list_beside, find_row_files, five_values, kind_of_source
from ..tokens import BadRow
from . import Format

_BETWEEN_BOXES = {"last": re.compile(r" (?=[-+.\d])"), "first": re.compile(r"(?<=[.\d]) ")}


def read(source: Source, files: list[str], builder: Builder) -> None:
    resolver, class_at = PathResolver(source, builder), builder.reading.class_at
    for file, split in split_files(source, files):
        first = len(builder.paths)
        builder.begin(file, class_list=class_list_beside(source, file))
        for line, text in source.lines(file):
            add_row(builder, text, line, lambda rest: _boxes(rest, builder, class_at))
        found = resolver.resolve_paths(file, builder.paths[first:])
        builder.place(range(first, len(builder.paths)), found, split)


def _boxes(rest: str, builder: Builder, class_at: str) -> list[float]:
    values: list[float] = []
    tidy = " ".join(rest.split()).replace(", ", ",").replace(" ,", ",")
    for group in _BETWEEN_BOXES[class_at].split(tidy) if tidy else []:
        fields = group.split(",")
        if len(fields) != 5:
            found = f"box {len(values) // 5 + 1} is {excerpt(group)}"
            raise BadRow(f"{found}, not five values (x1,y1,x2,y2,class)", "correct the line")
        values += five_values(fields, builder, class_at == "first")
    return values


FORMAT = Format(
    suffixes=("",),
    claims=lambda source: kind_of_source(source) == "keras",
    find=lambda source: find_row_files(source, "keras"),
    read=read,
    usual=Reading("xyxy", class_at="last"),
    takes="boxes class_at first_class",
    likely="ltwh",
)
