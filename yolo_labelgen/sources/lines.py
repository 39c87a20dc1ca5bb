"""`lines`: text with `path cls cx cy w h cls cx cy w h ...` on each line."""

import os
import re
from collections.abc import Callable

from ..problems import Problem, excerpt, plural
from ..text import is_comment
from .locate import locate_images
from .names import read_names
from .source import IMAGE_SUFFIXES, Source, stem
from .splits import split_files, split_of_name
from .table import Annotations, BadRow, TableBuilder
from .tokens import ClassTokens, number, numbers, split_path

RowParser = Callable[[str, ClassTokens], list[float]]
_CORNERS = re.compile(r"(?:[^\s,]+, ?){4}[^\s,]")


def find(source: Source, kind: str = "lines") -> list[str]:
    """The text files of this kind in a folder. It may hold a million label files besides."""
    files = source.find(".txt")
    stems = {stem(file) for file in source.find(IMAGE_SUFFIXES)} if len(files) > 200 else set()
    files = sorted((f for f in files if stem(f) not in stems), key=lambda f: f.count(os.sep))[:200]
    kinds = {file: _kind_of_file(source, file) for file in sorted(files)}
    found = [file for file in kinds if kinds[file] == kind]
    # A split of background images alone has no box to tell its format by.
    splits = {split_of_name(stem(file)) for file in found}
    folders = {os.path.dirname(file) for file in found if split_of_name(stem(file))}
    bare = [file for file in kinds if kinds[file] == "paths" and os.path.dirname(file) in folders]
    return found + [f for f in bare if split_of_name(stem(f)) not in {"", "trainval", *splits}]


def _kind_of_file(source: Source, file: str) -> str | None:
    """None for prose, such as a read-me that names a few images."""
    rows = [line.strip() for line in source.head(file).splitlines()[:2000]]
    rows = [row for row in rows if row and not is_comment(row)]
    named = sum(split_path(row)[0].lower().endswith(IMAGE_SUFFIXES) for row in rows)
    return kind_of(rows) if 2 * named >= len(rows) else None


def kind_of(lines: list[str]) -> str | None:
    """What most lines that start with an image's path hold: "lines", "keras" or "paths" alone."""
    rows = [split_path(line.strip()) for line in lines[:2000]]
    rests = [rest.strip() for path, rest in rows if path.lower().endswith(IMAGE_SUFFIXES)]
    kinds = ["keras" if _CORNERS.match(rest) else "lines" for rest in rests if rest]
    return max(("lines", "keras"), key=kinds.count) if kinds else "paths" if rests else None


def read(source: Source, files: list[str]) -> list[Annotations]:
    return [
        read_file(source, file, split, parse, _own_names(source, file))
        for file, split in split_files(source, files)
    ]


def _own_names(source: Source, file: str) -> list[str] | None:
    """The names beside a line file, unless the options extend them or are about other classes."""
    found, wanted = class_file_beside(file), source.wanted_classes
    count = source.settings.num_classes
    names = read_names(found, source.settings.encoding) if found else []
    if wanted and (wanted[: len(names)] == names or set(wanted).isdisjoint(names)):
        return None
    if not names or (not wanted and count and count < len(names)):
        return None
    source.findings.add(Problem("class-file", "gave the class names", file=found))
    return names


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


def class_file_beside(file: str) -> str:
    near = (os.path.join(os.path.dirname(file), name) for name in ("_classes.txt", "classes.txt"))
    return next((found for found in near if os.path.isfile(found) and found != file), "")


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
