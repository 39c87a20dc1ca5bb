"""`yolo`: a `.txt` an image, with relative `cls cx cy w h` or a polygon on each line."""

import os
from collections import Counter
from contextlib import suppress
from functools import cache

from ..problems import Problem, Unreadable, bad_source, plural
from . import lines
from .names import NAME_FILES, read_names
from .paired import add_entries, report_strays
from .pairing import Pairing, image_top
from .source import IMAGE_SUFFIXES, Source, is_within, some_of, stem
from .table import Annotations, BadRow, TableBuilder
from .tokens import ClassTokens, number, numbers
from .yolo_config import (
    CONFIG_SUFFIXES,
    Config,
    find_configs,
    read_config,
    read_list,
    read_lists,
    refuse_other_copy,
    spelled_as_in_tree,
)


def find(source: Source) -> list[str]:
    """A folder's configuration, or else one of its label files as proof."""
    if configs := find_configs(source):
        return configs
    files = source.find(".txt")
    stems = set(map(stem, source.find(IMAGE_SUFFIXES)))
    paired = [file for file in files if stem(file) in stems]
    for file in (paired or files)[:: len(paired or files) // 200 + 1]:
        first = source.head(file).lstrip().partition("\n")[0]
        values = [number(token) for token in first.split()[1:]]
        if len(values) >= 4 and None not in values and not lines.kind_of([first]):
            return [file]
    return []


def list_has_labels(source: Source) -> bool:
    """Whether SOURCE, a file of bare paths, lists images that have label files."""
    quiet = Source(source.path, source.settings, type(source.findings)())
    config = Config(read_list(quiet, source.path, ""))
    label_of = _pair(quiet, config, whole=False).label_of
    return any(entry.file in label_of for entry in config.listed)


def read(source: Source, files: list[str]) -> list[Annotations]:
    whole = True
    if files and files[0].lower().endswith(CONFIG_SUFFIXES):
        if len(files) > 1:
            message = f"holds several datasets: {some_of(files, source.root)}"
            raise bad_source(source.path, message, "give the one that you mean as SOURCE")
        config = read_config(source, files[0])
    elif source.is_folder:
        config = Config(read_lists(source))
    else:
        config, whole = Config(read_list(source, source.path, "")), False
    if not config.listed and not whole:
        raise bad_source(source.path, "lists no images", "expected a path on each line")
    refuse_other_copy(source, config.listed)
    if whole:
        config.listed = spelled_as_in_tree(source, config.listed)
    pairing = _pair(source, config, whole)
    entries = pairing.entries(image_top(source), config.listed) if whole else config.listed

    labels = _LabelReader(source, config, next(iter(pairing.label_of.values()), source.path))
    add_entries(source, pairing, entries, labels.builder_for, labels.read)
    if whole:
        report_strays(source, pairing, entries, labels.builder_for)
    return labels.tables()


class _LabelReader:
    """Makes a table for each class list: labelImg writes one into every folder of labels."""

    def __init__(self, source: Source, config: Config, any_label: str) -> None:
        self._source, self._config, self._any_label = source, config, any_label
        self._names_in = cache(self._find_names)
        self._builders: dict[tuple[str, ...], TableBuilder] = {}
        self._classes: dict[TableBuilder, ClassTokens] = {}
        self._polygons: Counter[str] = Counter()

    def builder_for(self, label: str | None) -> TableBuilder:
        source, names = self._source, self._names_in(os.path.dirname(label or self._any_label))
        if names not in self._builders:
            self._builders[names] = builder = TableBuilder(source.findings, "cxcywh")
            known = names or source.wanted_classes
            self._classes[builder] = ClassTokens(known, source.settings.drop_unlisted)
        return self._builders[names]

    def read(self, builder: TableBuilder, row: int, file: str) -> None:
        class_of, keypoints = self._classes[builder], self._config.keypoints
        for line, text in self._source.lines(file):
            tokens = text.split()
            try:
                builder.add_boxes(row, parse_row(tokens, class_of, keypoints), line)
                if len(tokens) > 5 and not keypoints:
                    self._polygons[file] += 1
            except BadRow as error:
                builder.reject(row, error, line)

    def tables(self) -> list[Annotations]:
        if self._polygons:
            found = f"read {plural(self._polygons.total(), 'long row')} as polygons, the first here"
            advice = "for keypoints, give the YAML that has kpt_shape"
            first = next(iter(self._polygons))
            self._source.findings.add(Problem("polygons", found, advice, first))
        count = self._config.class_count
        return [
            builder.build(relative=True, names=list(names) or None, class_count=count)
            for names, builder in self._builders.items()
        ]

    def _find_names(self, folder: str) -> tuple[str, ...]:
        if names := self._config.names:
            _compare_names(self._source, os.path.join(folder, "classes.txt"), names)
        return tuple(names or _names_near(self._source, folder))


def _compare_names(source: Source, file: str, names: list[str]) -> None:
    with suppress(Unreadable, FileNotFoundError):  # the file is not in use, so it cannot fail
        own = read_names(file, source.settings.encoding)
        ids = {name: id for id, name in enumerate(names)}
        if own != names and any(ids.get(name, id) != id for id, name in enumerate(own)):
            found = "numbers the classes differently from the configuration, which is used"
            advice = "if the labels were made with this list, mend the configuration"
            source.findings.add(Problem("other-class-order", found, advice, file))


def parse_row(tokens: list[str], class_of: ClassTokens, keypoints: bool = False) -> list[float]:
    """A class and `cxcywh`. A polygon becomes its bounding box."""
    try:
        values = list(map(float, tokens))
    except ValueError:
        if len(tokens) == 10 and number(tokens[8]) is None:
            raise BadRow("a rotated box in DOTA's form", "export the set as plain YOLO") from None
        values = [class_of(tokens[0]) if len(tokens) > 1 else 0, *numbers(tokens[1:])]
    if len(values) == 5 or (keypoints and len(values) > 6):
        return values[:5]
    if len(values) == 6:
        raise BadRow("six columns, as a detector writes them", "expected labels: cls cx cy w h")
    if len(values) < 5 or len(values) % 2 == 0:
        raise BadRow(
            f"{plural(len(values), 'value')} in a row", "expected cls cx cy w h, or a polygon"
        )
    xs, ys = values[1::2], values[2::2]
    if not all(-0.5 < value < 1.5 for value in values[1:]):
        advice = "expected points from 0 to 1; for keypoints, give the YAML that has kpt_shape"
        raise BadRow("a polygon has a point far outside the image", advice)
    left, right, top, bottom = min(xs), max(xs), min(ys), max(ys)
    return [values[0], (left + right) / 2, (top + bottom) / 2, right - left, bottom - top]


def _pair(source: Source, config: Config, whole: bool) -> Pairing:
    folders = dict.fromkeys(os.path.dirname(entry.file) for entry in config.listed)
    if not whole:
        return Pairing(
            source, ".txt", folders, source.folders(source.root, 2) if source.images else []
        )
    top = image_top(source)
    if source.is_folder or all(is_within(folder, top) for folder in folders):
        folders |= dict.fromkeys(source.folders(top))
        return Pairing(source, ".txt", folders, source.tree, lambda file: file not in config.lists)
    return Pairing(source, ".txt", folders, [], lambda file: file not in config.lists)


def _names_near(source: Source, folder: str) -> list[str]:
    """The class list in a folder of labels, or in the nearest one above it within the source."""
    while not (found := source.files_in(folder, NAME_FILES)):
        if folder == source.root:
            return []
        above = os.path.dirname(folder)
        folder = above if is_within(above, source.root) else source.root
    found = [file for file in found if os.path.basename(file) == "classes.txt"] or found
    tables = [read_names(file, source.settings.encoding) for file in found]
    if any(names != tables[0] for names in tables):
        if source.wanted_classes:
            return []
        message = f"holds class lists that differ: {some_of(found, folder)}"
        raise bad_source(folder, message, "name one with --classes", kind="which-classes")
    return tables[0]
