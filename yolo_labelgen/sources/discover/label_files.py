"""Reads each image's label file, and sees that no label goes unread."""

import os
import re
from collections import Counter
from collections.abc import Callable
from functools import cache

from ...problems.errors import DataError
from ...problems.findings import remark, stop
from ...problems.wording import excerpt, plural
from ...table import is_many
from ..annotations import Builder
from ..files import Source, shown_from, spread, stem
from ..tokens import BadRow
from .entries import Entry, all_entries
from .pairing import LabelKind, Pairing, image_top, label_key, name_key
from .paths import nearby_folders

ReadLabel = Callable[[int, str], None]
"""Given an image's row and its label file, this begins the file and adds its boxes."""

_LABEL_SUFFIXES = (".txt", ".xml", ".json")
_HOLDS_BOXES = re.compile(
    r"""bndbox|<box |"(points|bbox|box|coordinates|xmin|regions)"|^(\S*[ \t,]+[-.\d]+){4}""",
    re.IGNORECASE | re.MULTILINE,
)


def pair_all(source: Source, kind: LabelKind) -> Pairing:
    """Pair all of a folder's label files, or the one that is SOURCE."""
    image_folders = source.folders(image_top(source))
    if source.is_folder:
        return Pairing(source, kind, image_folders, source.tree)
    return Pairing(source, kind, image_folders, [source.root], source.path.__eq__)


def read_all(
    source: Source, builder: Builder, pairing: Pairing, listed: list[Entry], read_label: ReadLabel
) -> None:
    """Read the labels of the `listed` images and of all others, and report those with no image."""
    top = image_top(source)
    if source.is_folder or listed or not source.path.lower().endswith(pairing.kind.suffix):
        entries = all_entries(source, pairing, top, listed, builder.notes)
    else:
        entries = [Entry(shown_from(f, top), f, "", source.path) for f in pairing.label_of]
    label_of, strays = dict(pairing.label_of), []
    missing = {label_key(e.file) for e in listed if e.file not in label_of}
    for label in pairing.strays():
        if image := pairing.kind.own_image(source, label):
            path = shown_from(label if image.startswith(source.scratch) else image, top)
            entries.append(Entry(path, image, pairing.split_of(os.path.dirname(label)), label))
            label_of[image] = label
        elif label_key(label) not in missing:
            strays.append(label)
    odd_images = _images_of_unread_kinds(source, pairing, strays)
    if not odd_images and not any(entry.file in label_of for entry in entries):
        raise _nothing_paired(source, pairing, strays)
    read_entries(source, builder, pairing, entries, read_label, label_of)
    _report_strays(source, builder, strays, odd_images, len(label_of))


def read_entries(
    source: Source,
    builder: Builder,
    pairing: Pairing,
    entries: list[Entry],
    read_label: ReadLabel,
    label_of: dict[str, str],
) -> None:
    users, first = Counter(label_of.values()), len(builder.paths)
    other_label = _other_labels(source, pairing)
    for entry in entries:
        label = label_of.get(entry.file)
        builder.begin(label if label and not entry.line else entry.origin)
        row = builder.add_image(entry.path, entry.line)
        if label:
            read_label(row, label)
            if users[label] > 1:
                found = f"{excerpt(entry.path, 200)} shares its stem with another image"
                builder.reject(row, BadRow(found, "remove or rename one of them", "shared-label"))
        elif other := other_label(entry.file):
            builder.begin(other)
            found = f"seems to label {excerpt(entry.path, 200)}, but is not a file of this format"
            advice = "export it as the others are, choose its format with --format, or remove it"
            builder.reject(row, BadRow(found, advice, "unread-label"))
        else:
            builder.unlabelled.append(row)
    files, splits = [entry.file for entry in entries], [entry.split for entry in entries]
    builder.place(range(first, len(builder.paths)), files, splits)


def _other_labels(source: Source, pairing: Pairing) -> Callable[[str], str]:
    """Return a function that finds an annotation of another format for an unlabelled image."""

    @cache
    def near(folder: str) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for other in dict.fromkeys([folder, *pairing.links.get(folder, [])]):
            for file in source.files_in(other, _LABEL_SUFFIXES):
                if other != folder or not (source.images and file.endswith(pairing.kind.suffix)):
                    found.setdefault(label_key(file), []).append(file)
        return found

    @cache
    def in_tables() -> dict[str, str]:
        """Find the names that start a row of a CSV file and are followed by a box."""
        row = re.compile(
            r'^"?(?:[^,;\n]*[/\\])?([^,;"\n]+)"?(?:.*?[,;\t]"?[\d.]+){4}', re.MULTILINE
        )
        texts = {f: source.data(f).decode(source.encoding, "replace") for f in source.find(".csv")}
        return {name: file for file, text in texts.items() for name in row.findall(text)}

    def find(image: str) -> str:
        folder, name = os.path.split(image)
        files = near(folder).get(name_key(stem(image)), []) if os.path.isfile(image) else []
        unpaired = (file for file in files if not file.lower().endswith(pairing.kind.suffix))
        found = (file for file in unpaired if _HOLDS_BOXES.search(source.head(file)))
        return next(found, "") or in_tables().get(name, "")

    return find


def _images_of_unread_kinds(source: Source, pairing: Pairing, strays: list[str]) -> dict[str, str]:
    """Find the stray labels that have a file of their name, such as a camera's raw photo."""
    files = {
        name_key(stem(file)): file
        for folder in (pairing.searched if strays else [])
        for file in set(source.files_in(folder)).difference(source.images_in(folder))
        if not file.lower().endswith(_LABEL_SUFFIXES)
    }
    return {label: files[label_key(label)] for label in strays if label_key(label) in files}


def _report_strays(
    source: Source, builder: Builder, strays: list[str], odd_images: dict[str, str], paired: int
) -> None:
    """A few label files with no image are left out. Many mean that images have gone missing."""
    too_many = is_many(len(strays) - len(odd_images), len(strays) + paired)
    for label in strays:
        if label in odd_images:
            path = shown_from(odd_images[label], source.root)
            found = f"image {excerpt(path, 200)} is of a kind that is not read"
            error = BadRow(found, "convert it to JPEG or PNG", "bad-image")
        elif too_many:
            path = shown_from(label, source.root)
            found = "the label file has no image, like over a tenth of them"
            error = BadRow(found, "restore the image, or see --images", "missing-image")
        else:
            found = "the label file has no image"
            builder.notes.append(remark("no-image", found, "it is left out", label))
            continue
        builder.begin(label)
        builder.reject(builder.add_image(path), error)


def _nothing_paired(source: Source, pairing: Pairing, strays: list[str]) -> DataError:
    found, advice = "found no images for the labels", "name their folder with --images"
    if count := sum(map(len, pairing.images.values())):
        found = f"no {pairing.kind.suffix} label file goes with any of {plural(count, 'image')}"
        advice = "if the labels lie elsewhere, give them as SOURCE and the images as --images"
    keys, choices = set(map(label_key, spread(strays, 100))), []
    for folder in nearby_folders(source) if keys else []:
        if any(name_key(stem(file)) in keys for file in source.images_in(folder)):
            advice, choices = "", [{"images": folder}]
            break
    return stop(remark("bad-source", found, advice, source.path, choices=choices))
