"""`csv`: a table with a row for each box. Columns are known by name, or are Roboflow's six."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from operator import itemgetter
from typing import Any, NamedTuple

from ...problems.findings import bad_source
from ..annotations import Builder, Reading
from ..discover.paths import PathResolver
from ..discover.splits import split_files, split_of_name
from ..files import IMAGE_SUFFIXES, Source, stem
from ..row_files import class_list_beside
from ..tokens import BadRow, number, numbers
from . import Format

_NAMES = {
    "image": "filename file image imagename imagepath imagefile path filepath imageid img "
    "文件名 图片",
    "class": "class label labelname classname category categoryname name classid categoryid 类别",
    "width": "width imagewidth imgwidth",
    "height": "height imageheight imgheight",
    "crowd": "isgroupof iscrowd",
    "split": "split subset set",
}
_BOXES = [
    ("xyxy", "xmin ymin xmax ymax"),
    ("xyxy", "x1 y1 x2 y2"),
    ("xyxy", "left top right bottom"),
    *(
        ("cxcywh", f"{x} {y}")
        for x, y in [("cx", "cy"), ("xcenter", "ycenter"), ("centerx", "centery")]
    ),
    *(("ltwh", corner) for corner in ("x y", "xmin ymin", "left top", "x1 y1")),
]
_SPACED: dict[str, Any] = {"skipinitialspace": True}
_SIZES = ("w h", "boxwidth boxheight", "width height")
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}


class _Table(NamedTuple):
    delimiter: str
    columns: dict[str, int]  # These are the places of the columns in `_NAMES` that it has.
    box: list[int]
    usual: Reading
    header: list[str]  # It is empty for a table that has none.
    first_line: int  # The lines before this one hold the header, and perhaps a title.


def _recognise(head: str) -> _Table | None:
    """Find the header among the first rows, or else a row of a path, four numbers and a class."""
    for line, text in enumerate(head.splitlines()[:200], 1):
        for delimiter in ",;\t":
            row = csv.reader([text[:2000].replace("\0", "")], delimiter=delimiter, **_SPACED)
            cells = [cell.strip() for cell in next(row, [])]
            if table := _from_header(cells, delimiter, line):
                return table
            while cells and not cells[-1]:
                cells.pop()
            values = [number(cell) for cell in cells[1:]]
            is_box = len(cells) == 6 and (None not in values[:4] or None not in values[1:])
            if is_box and cells[0].lower().endswith(IMAGE_SUFFIXES):
                usual = Reading("xyxy", class_at="last" if values[0] is not None else "first")
                return _Table(delimiter, {"image": 0}, [], usual, [], 1)
    return None


def _from_header(cells: list[str], delimiter: str, line: int) -> _Table | None:
    names = [re.sub(r"^bbox|[\W_]", "", cell.lower()) for cell in cells]
    columns = {}
    for role, spellings in _NAMES.items():
        if found := [names.index(name) for name in spellings.split() if name in names]:
            columns[role] = found[0]
    for layout, start in _BOXES if {"image", "class"} <= columns.keys() else []:
        for wanted in [start] if layout == "xyxy" else [f"{start} {size}" for size in _SIZES]:
            if set(wanted.split()) <= set(names):
                box = [names.index(name) for name in wanted.split()]
                columns = {role: at for role, at in columns.items() if at not in box}
                coords = "relative" if {"imageid", "labelname"} <= set(names) else "image"
                return _Table(delimiter, columns, box, Reading(layout, coords), cells, line + 1)
    return None


def read(source: Source, files: list[str], builder: Builder) -> None:
    resolver = PathResolver(source, builder)
    for file, split in split_files(source, files):
        table = _recognise(source.head(file))
        if table is None:
            advice = "name them as in filename,class,xmin,ymin,xmax,ymax"
            raise bad_source(file, "has no columns for an image, a class and a box", advice)
        if builder.paths and table.usual != builder.usual:
            raise bad_source(file, "has other columns than the first", "give each as a SOURCE")
        if table.header and source.options.class_at:
            raise bad_source(file, "names its class column", "leave out --class-at")
        builder.usual = table.usual
        builder.numerals_are_ids = True
        builder.begin(file, class_list=class_list_beside(source, file, is_hint=True))
        for own_split, rows in _parse(source, file, table, builder).items():
            paths, named = list(rows), split_of_name(own_split) or split
            suffixes = [""] if paths[0].lower().endswith(IMAGE_SUFFIXES) else [".jpg", ".png", ""]
            spellings = ([path + suffix for path in paths] for suffix in suffixes)
            found = resolver.resolve_paths(
                file, *spellings, search=named or split_of_name(stem(file))
            )
            builder.place(list(rows.values()), found, named)


def _parse(source: Source, file: str, table: _Table, builder: Builder) -> dict[str, dict[str, int]]:
    """Add the rows, and return each image's row by its split and its path."""
    columns, splits = table.columns, dict[str, dict[str, int]]()
    unnamed = [5, 1, 2, 3, 4] if builder.reading.class_at == "last" else [1, 2, 3, 4, 5]
    class_at, *box = [columns["class"], *table.box] if table.header else unnamed
    get_box, image_at, width = itemgetter(*box), columns["image"], len(table.header) or 6
    split_at, crowd_at = columns.get("split"), columns.get("crowd")
    for line, cells in _rows(source, file, table):
        cells += [""] * (width - len(cells))
        path, name = cells[image_at].strip(), cells[class_at].strip()
        if not path and any(get_box(cells)):  # Skipping it would leave some image half labelled.
            advice = "give every row its image; in a spreadsheet, unmerge the cells and fill down"
            raise bad_source(file, "the box has no image", advice, line)
        rows = splits.setdefault("" if split_at is None else cells[split_at], {})
        if (row := rows.get(path)) is None:
            row = rows[path] = builder.add_image(path, line)
            if "width" in columns and "height" in columns:
                builder.declare_size(row, *(number(cells[columns[s]]) for s in ("width", "height")))
        try:
            if len(cells) > width and any(cells[width:]):
                advice = "put quotes around a value that holds the delimiter"
                raise BadRow(f"the row has {len(cells)} values, and not {width}", advice)
            if name in _SPREADSHEET_ERRORS:
                raise BadRow(f"the class is {name}, a spreadsheet's error", "fill it in")
            if name:
                builder.add_boxes(row, [builder.named(name), *numbers(get_box(cells))], line)
                if crowd_at is not None and number(cells[crowd_at]) == 1:
                    builder.mark_last("crowd")
            elif any(get_box(cells)):
                raise BadRow("the box has no class", "fill it in")
        except BadRow as error:
            builder.reject(row, error, line)
    return splits


def _rows(source: Source, file: str, table: _Table) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that hold something, but for titles and a header that is repeated."""
    line, has_begun = 0, bool(table.header)

    def lines() -> Iterator[str]:
        nonlocal line
        for line, text in source.lines(file, margins=" "):
            if line >= table.first_line:
                yield text + "\n"

    try:
        for cells in csv.reader(lines(), delimiter=table.delimiter, **_SPACED):
            has_begun = has_begun or cells[0].strip().lower().endswith(IMAGE_SUFFIXES)
            if has_begun and any(cells) and cells != table.header:
                yield line, cells
    except csv.Error as error:
        raise bad_source(
            file, f"not valid CSV: {error}", "see that its quotes close", line
        ) from None


FORMAT = Format(
    suffixes=(".csv", ".tsv"),
    claims=lambda source: _recognise(source.head(source.path)),
    find=lambda source: [
        f for f in source.find((".csv", ".tsv"))[:200] if _recognise(source.head(f))
    ],
    read=read,
    usual=Reading("xyxy"),
    takes="boxes class_at first_class declared",
    is_fallback=True,
)
