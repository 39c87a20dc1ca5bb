"""`lines`: text with `path cls cx cy w h cls cx cy w h ...` on each line."""

import os
import re
from collections.abc import Callable

from ..problems import Problem, excerpt, plural
from .locate import locate_images
from .names import read_names
from .source import IMAGE_SUFFIXES, Source, stem
from .splits import split_files
from .table import Annotations, BadRow, TableBuilder
from .tokens import ClassTokens, number, numbers, split_path

RowParser = Callable[[str, ClassTokens], list[float]]
_CORNERS = re.compile(r"(?:[^\s,]+, ?){4}[^\s,]")


def find(source: Source, kind: str = "lines") -> list[str]:
    """The text files of this kind in a folder. It may hold a million label files besides."""
    files = source.find(".txt")
    stems = {stem(file) for file in source.find(IMAGE_SUFFIXES)} if len(files) > 200 else set()
    files = sorted((f for f in files if stem(f) not in stems), key=lambda f: f.count(os.sep))[:200]
    return sorted(file for file in files if kind_of(source.head(file).splitlines()) == kind)


def kind_of(lines: list[str]) -> str | None:
    """What most lines that start with an image's path hold: "lines", "keras" or "paths" alone."""
    rows = [split_path(line.strip()) for line in lines[:2000]]
    rests = [rest.strip() for path, rest in rows if path.lower().endswith(IMAGE_SUFFIXES)]
    kinds = ["keras" if _CORNERS.match(rest) else "lines" for rest in rests if rest]
    return max(("lines", "keras"), key=kinds.count) if kinds else "paths" if rests else None


def read(source: Source, files: list[str]) -> list[Annotations]:
    counted = source.settings.classes or source.settings.num_classes
    return [
        read_file(source, file, split, parse, None if counted else names_beside(source, file))
        for file, split in split_files(source, files)
    ]


def read_file(
    source: Source,
    file: str,
    split: str,
    parser: Callable[[Source, str, ClassTokens], Annotations],
    names: list[str] | None,
) -> Annotations:
    class_of = ClassTokens(names or source.wanted_classes, source.settings.drop_unlisted)
    table = parser(source, file, class_of)
    table.names, table.splits = names, [split] * len(table.paths)
    table.files = locate_images(source, file, table.paths)
    return table


def names_beside(source: Source, file: str) -> list[str] | None:
    for name in ("_classes.txt", "classes.txt"):
        found = os.path.join(os.path.dirname(file), name)
        if os.path.isfile(found) and found != file:
            if name == "classes.txt":
                source.findings.add(Problem("class-file", "gave the class names", file=found))
            return read_names(found, source.settings.encoding)
    return None


def parse(source: Source, file: str, class_of: ClassTokens) -> Annotations:
    builder = TableBuilder(source.findings, source.settings.boxes)
    builder.begin(file)
    for line, text in source.lines(file):
        tokens = text.split()
        if len(tokens) % 5 == 1 and text[0] not in "\"'“" and (len(tokens) > 1 or "," not in text):
            try:  # the plain case, in as few steps as can be
                values = list(map(float, tokens[1:]))
            except ValueError:
                pass
            else:
                builder.add_boxes(builder.add_image(tokens[0], line), values, line)
                continue
        add_line(builder, text, line, _groups, class_of)
    return builder.build()


def add_line(
    builder: TableBuilder, text: str, line: int, parse_rest: RowParser, class_of: ClassTokens
) -> None:
    path, rest = split_path(text)
    row = builder.add_image(path, line)
    try:
        if rest[:1].strip():
            raise BadRow(f"{excerpt(rest[0])} follows the path", "put a space or a tab there")
        builder.add_boxes(row, parse_rest(rest.strip(), class_of), line)
    except BadRow as error:
        builder.reject(row, error, line)


def _groups(rest: str, class_of: ClassTokens) -> list[float]:
    tokens, values, start = rest.split(), list[float](), 0
    while start < len(tokens):
        end = start + 1  # a class name may be several words
        while end < len(tokens) and number(tokens[start]) is None and number(tokens[end]) is None:
            end += 1
        if end + 4 > len(tokens):
            found = f"box {len(values) // 5 + 1} is {excerpt(' '.join(tokens[start:]))}"
            advice = "mend the line" + ", or use --format keras" * bool(_CORNERS.match(rest))
            count = plural(len(tokens) - end + 1, "value")
            raise BadRow(f"{found}: {count}, not five (a class and four numbers)", advice)
        values += [class_of(" ".join(tokens[start:end])), *numbers(tokens[end : end + 4])]
        start = end + 4
    return values
