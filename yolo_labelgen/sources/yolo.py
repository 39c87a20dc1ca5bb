"""`yolo`: a `.txt` an image, with relative `cls cx cy w h` or a polygon on each line."""

import os
from functools import cache

from ..problems import plural
from . import lines
from .names import NAME_FILES, read_names
from .paired import add_entries, report_strays
from .pairing import Pairing, image_top
from .source import IMAGE_SUFFIXES, Source, bad_source, is_within, some_of, stem
from .table import Annotations, BadRow, TableBuilder
from .tokens import ClassTokens, number, numbers
from .yolo_config import CONFIG_SUFFIXES, Config, find_configs, read_config, read_list, read_lists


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
    pairing = _pair(source, config, whole)
    entries = pairing.entries(image_top(source), config.listed) if whole else config.listed
    if not config.listed and not whole:
        raise bad_source(source.path, "lists no images", "expected a path on each line")

    builders: dict[tuple[str, ...], TableBuilder] = {}
    classes: dict[TableBuilder, ClassTokens] = {}

    @cache
    def builder_in(folder: str) -> TableBuilder:
        """Each folder of labels may have its own class list, as labelImg writes them."""
        names = tuple(config.names or _names_near(source, folder))
        if names not in builders:
            builders[names] = builder = TableBuilder(source.findings, "cxcywh")
            classes[builder] = ClassTokens(
                names or source.wanted_classes, source.settings.drop_unlisted
            )
        return builders[names]

    def read_label(builder: TableBuilder, row: int, file: str) -> None:
        for line, text in source.lines(file):
            try:
                builder.add_boxes(row, parse_row(text, classes[builder], config.keypoints), line)
            except BadRow as error:
                builder.reject(row, error, line)

    def builder_for(label: str | None) -> TableBuilder:
        return builder_in(os.path.dirname(label or next(iter(pairing.label_of.values()))))

    add_entries(source, pairing, entries, builder_for, read_label)
    if whole:
        report_strays(source, pairing, entries, builder_for)
    return [
        builder.build(relative=True, names=list(names) or None, class_count=config.class_count)
        for names, builder in builders.items()
    ]


def parse_row(text: str, class_of: ClassTokens, keypoints: bool = False) -> list[float]:
    """A class and `cxcywh`. A polygon becomes its bounding box."""
    tokens = text.split()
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
