"""`yolo`: a `.txt` for each image, with relative `cls cx cy w h` or a polygon on each line."""

import os
from contextlib import suppress
from functools import cache

from ...problems.errors import DataError
from ...problems.findings import bad_source, remark
from ...problems.wording import plural
from ..annotations import Builder, Reading
from ..class_lists import NAME_FILES, ClassList, agreed, read_class_list
from ..discover.entries import spelled_as_found, with_names_as_found
from ..discover.label_files import read_all, read_entries
from ..discover.pairing import LabelKind, Pairing, image_top
from ..discover.paths import PathResolver
from ..discover.yolo_config import (
    CONFIG_SUFFIXES,
    Config,
    find_configs,
    read_config,
    read_list,
    read_lists,
    refuse_other_copy,
)
from ..files import Source, is_within, spread, stem
from ..long_rows import LongRows
from ..row_files import five_values, kind_of, kind_of_source
from ..tokens import BadRow, number, numbers
from . import Format, dota


def _is_label(head: str) -> bool:
    rows = [row for row in head.splitlines()[:20] if row.strip() and row.lstrip()[0] != "#"]
    values = [number(token) for token in rows[0].split()] if rows else []
    is_box = len(values) >= 5 and (None not in values[1:] or None not in values[:-1])
    return is_box and not kind_of(rows[:1])


_LABELS = LabelKind(".txt", _is_label)


def find(source: Source) -> list[str]:
    """List a folder's configuration, or else one of its label files as proof."""
    files = source.find(".txt")
    sample = spread([file for file in files if stem(file) in source.image_stems] or files, 200)
    proof = next(([file] for file in sample if _is_label(source.head(file))), [])
    # Roboflow's DOTA export has a data.yaml too.
    return [] if not proof and dota.FORMAT.find(source) else find_configs(source) or proof


def claims(source: Source) -> bool:
    """SOURCE is a configuration, or a file of bare paths whose images have label files."""
    if source.path.lower().endswith(CONFIG_SUFFIXES):
        return True
    if kind_of_source(source) != "paths":
        return False
    resolver = PathResolver(source, Builder(FORMAT.usual, source.options))
    config = Config(read_list(source, source.path, "", resolver))
    label_of = _pair(source, config, is_whole=False).label_of
    return any(entry.file in label_of for entry in config.listed)


def read(source: Source, files: list[str], builder: Builder) -> None:
    resolver, is_whole = PathResolver(source, builder), True
    if files and files[0].lower().endswith(CONFIG_SUFFIXES):
        if len(files) > 1:
            message = f"holds several datasets: {source.some_of(files)}"
            raise bad_source(source.path, message, "give the ones that you mean as SOURCE")
        config = read_config(source, files[0], resolver, builder.notes)
    elif source.is_folder:
        config = Config(read_lists(source, resolver))
    else:
        config, is_whole = Config(read_list(source, source.path, "", resolver)), False
    refuse_other_copy(source, config.listed)
    if is_whole:
        config = config._replace(listed=spelled_as_found(source, config.listed))
    pairing = _pair(source, config, is_whole)
    listed, labels = with_names_as_found(pairing, config.listed), _Labels(source, config, builder)
    if is_whole:
        read_all(source, builder, pairing, listed, labels.read)
    else:
        read_entries(source, builder, pairing, listed, labels.read, pairing.label_of)
    labels.finish()


def _pair(source: Source, config: Config, is_whole: bool) -> Pairing:
    folders = dict.fromkeys(entry.file.rpartition(os.sep)[0] for entry in config.listed)
    lists = {entry.origin for entry in config.listed if entry.line}
    label_folders = list(source.folders(source.root, 2)) if source.images else []
    if is_whole:
        top, label_folders = image_top(source), []
        if source.is_folder or all(is_within(folder, top) for folder in folders):
            folders, label_folders = folders | dict.fromkeys(source.folders(top)), source.tree
    return Pairing(source, _LABELS, folders, label_folders, lambda file: file not in lists)


class _Labels:
    """Reads label files, each with its folder's class list: labelImg writes one in each folder."""

    def __init__(self, source: Source, config: Config, builder: Builder) -> None:
        self._source, self._config, self._builder = source, config, builder
        self._class_is_first = builder.reading.class_at == "first"
        self._stated = source.options.yolo_rows or ("keypoints" if config.has_keypoints else None)
        self._long_rows = LongRows()
        self._classes_in = cache(self._find_classes)
        self._read_list = cache(lambda file: read_class_list(file, source.encoding))

    def read(self, row: int, file: str) -> None:
        builder = self._builder
        builder.begin(file, class_list=self._classes_in(file[: file.rfind(os.sep)]))
        rows = [text.split() for text in self._source.text(file).splitlines()]
        if self._class_is_first and set(map(len, rows)) == {5}:
            try:  # Most files are like this, so it takes as few steps as can be.
                return builder.add_boxes(row, [float(token) for r in rows for token in r], -1)
            except ValueError:
                pass
        for line, text in self._source.lines(file, small=True):
            try:
                self._add_row(row, text.split(), file, line)
            except BadRow as error:
                builder.reject(row, error, line)
        return None

    def finish(self) -> None:
        if self._long_rows.count and not self._stated:
            self._long_rows.stop_unless_polygons()
            found = f"read {plural(self._long_rows.count, 'long row')} as polygons, the first here"
            self._builder.notes.append(remark("polygons", found, "", *self._long_rows.first))

    def _add_row(self, row: int, tokens: list[str], file: str, line: int) -> None:
        builder, count = self._builder, len(tokens)
        if count == 5 or (count > 6 and self._stated == "keypoints"):
            return builder.add_boxes(
                row, five_values(tokens[:5], builder, self._class_is_first), line
            )
        if count == 6:
            raise BadRow("six columns, as a detector writes them", "expected labels: cls cx cy w h")
        if dota.ROW.match(" ".join(tokens)):
            raise BadRow("a rotated box in DOTA's form", "give the folder with --format dota")
        name, rest = (tokens[0], tokens[1:]) if self._class_is_first else (tokens[-1], tokens[:-1])
        points = numbers(rest)
        if count > 6:
            self._long_rows.add(points, file, line)
        if count < 5 or count % 2 == 0:
            advice = "expected cls cx cy w h, or a polygon; see --yolo-rows"
            raise BadRow(f"{plural(count, 'value')} in a row", advice)
        if builder.reading.coords == "relative" and not -0.5 < min(points) <= max(points) < 1.5:
            advice = "expected points from 0 to 1; see --coords and --yolo-rows"
            raise BadRow("a polygon has a point far outside the image", advice)
        return builder.add_outline(row, builder.id_or_name(name), points, line)

    def _find_classes(self, folder: str) -> ClassList | None:
        """Use the configuration's list, or the nearest in or above a folder. They must agree."""
        source, stated = self._source, self._config.classes
        while not (files := source.files_in(folder, NAME_FILES)) and folder != source.root:
            above = os.path.dirname(folder)
            folder = above if is_within(above, source.root) else source.root
        files = [file for file in files if os.path.basename(file) == "classes.txt"] or files
        if not (stated and stated.names):
            return agreed(list(map(self._read_list, files)), source.has_classes) or stated
        lists = [stated]
        for (
            file
        ) in files:  # A `.names` file may be a leftover of Darknet's own, such as coco.names.
            with suppress(DataError):  # A file that cannot be read is not the one in use.
                lists += [self._read_list(file)] if file.endswith("classes.txt") else []
        return agreed(lists, source.has_classes)


FORMAT = Format(
    suffixes=(*CONFIG_SUFFIXES, ""),
    claims=claims,
    find=find,
    read=read,
    usual=Reading("cxcywh", "relative"),
    takes="boxes class_at first_class yolo_rows",
)
