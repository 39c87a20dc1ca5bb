"""Paired images and label files into the table, with a report of those that have no partner."""

import os
from collections import Counter
from collections.abc import Callable

from ..problems import Problem, bad_source, excerpt, plural
from .pairing import Entry, Pairing
from .source import Source, shown_from
from .table import TableBuilder

BuilderFor = Callable[[str | None], TableBuilder]
"""The builder that takes a label file's rows; `None` stands for an image that has no such file."""


def add_entries(
    source: Source,
    pairing: Pairing,
    entries: list[Entry],
    builder_for: BuilderFor,
    read_label: Callable[[TableBuilder, int, str], None],
) -> None:
    """Add each image, and have `read_label` add its label file's boxes to its row."""
    if not any(entry.file in pairing.label_of for entry in entries):
        found, advice = "found no images for the labels", "name their folder with --images"
        if pairing.image_count:
            images = plural(pairing.image_count, "image")
            found = f"no {pairing.suffix} label file goes with any of {images}"
            advice = (
                "expected YOLO or VOC files of the images' stems, COCO JSON, or a line file;"
                " if the labels lie elsewhere, give them as SOURCE and the images as --images"
            )
        raise bad_source(source.path, found, advice)
    users = Counter(pairing.label_of.values())
    for entry in entries:
        label = pairing.label_of.get(entry.file)
        builder = builder_for(label)
        builder.begin(entry.origin)
        row = builder.add_image(entry.path, entry.line)
        builder.place_image(row, entry.file, entry.split)
        if label is None:
            if os.path.isfile(entry.file):
                found = f"{excerpt(entry.path, 200)} has no label file"
                builder.report(row, "no-label", found, "it counts as background", entry.line)
            continue
        builder.begin(label)
        if users[label] > 1:
            found = f"{excerpt(entry.path, 200)} shares its stem with another image"
            builder.report(row, "shared-label", found, "remove or rename one of them")
        read_label(builder, row, label)


def report_strays(
    source: Source, pairing: Pairing, entries: list[Entry], builder_for: BuilderFor
) -> None:
    """A few label files with no image are left out. Many mean that images have gone missing."""
    strays, used = pairing.strays(entries), set(pairing.label_of.values())
    too_many = len(strays) > max(1, (len(strays) + len(used)) / 10)
    found = "the label file has no image" + ", like over a tenth of them" * too_many
    for label in strays:
        if too_many or source.settings.strict:
            builder = builder_for(label)
            builder.begin(label)
            row = builder.add_image(shown_from(label, source.root))
            builder.report(row, "missing-image", found, "restore it, or see --images")
        else:
            source.findings.add(Problem("no-image", found, "it is left out", label))
