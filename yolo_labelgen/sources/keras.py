"""`keras`: text with `path x1,y1,x2,y2,cls ...` on each line."""

import re

from ..problems import excerpt
from . import lines
from .names import read_names
from .source import Source
from .splits import split_files
from .table import Annotations, BadRow, TableBuilder
from .tokens import ClassTokens, numbers

_BETWEEN_BOXES = re.compile(r" (?=[-+.\d])")


def find(source: Source) -> list[str]:
    return lines.find(source, "keras")


def read(source: Source, files: list[str]) -> list[Annotations]:
    tables = []
    for file, split in split_files(source, files):
        beside = lines.class_file_beside(file)
        names = read_names(beside, source.settings.encoding) if beside else None
        tables.append(lines.read_file(source, file, split, parse, names))
    return tables


def parse(source: Source, file: str, class_of: ClassTokens) -> Annotations:
    builder = TableBuilder(source.findings, "ltwh" if source.settings.boxes == "ltwh" else "xyxy")
    builder.begin(file)
    for line, text in source.lines(file):
        lines.add_line(builder, text, line, _groups, class_of)
    return builder.build()


def _groups(rest: str, class_of: ClassTokens) -> list[float]:
    values: list[float] = []
    tidy = " ".join(rest.split()).replace(", ", ",").replace(" ,", ",")
    for group in _BETWEEN_BOXES.split(tidy) if tidy else []:
        fields = group.split(",")
        if len(fields) != 5:
            found = f"box {len(values) // 5 + 1} is {excerpt(group)}"
            raise BadRow(f"{found}, not five values (x1,y1,x2,y2,class)", "mend the line")
        values += [class_of(fields[4]), *numbers(fields[:4])]
    return values
