"""Checks one source, with its own options, as far as can be done without decoding."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..geometry import Texts
from ..images.canvas import Canvas
from ..problems.findings import Finding, advise
from ..problems.wording import Choice
from ..settings.job import Job, SourceSpec
from ..sources.annotations import Annotations
from ..sources.discover.paths import remedies_for_missing
from ..sources.files import Source
from ..sources.formats import get_format
from ..table import texts
from .checked import Checked, CheckedBoxes, ScannedImages
from .classes import choose_naming, number_classes, wanted_list
from .frames import Frames, make_frames
from .orientation import choose_orientation
from .readings import choose_reading
from .repair import repair_boxes
from .scan import MISSING, Scan
from .unlabelled import take_as_background

MAX_BOXES = 100_000


class ReadSource(NamedTuple):
    spec: SourceSpec
    source: Source
    format: str
    table: Annotations

    def files_to_scan(self) -> Texts:
        images = self.table.images
        return np.where(images.labelled | images.kept, images.files, "")


def check_source(read: ReadSource, scan: Scan, job: Job, canvas: Canvas, number: int) -> Checked:
    """Raise `DataError` if the source is ambiguous. Other errors only reject their images."""
    options, format = read.spec.options, get_format(read.format)
    has_own = read.spec.classes.classes or read.spec.classes.num_classes
    class_options = read.spec.classes if has_own else job.classes
    applies_exif = options.exif != "ignore"

    table = read.table.after(*_file_faults(read, scan.faults))
    frames = make_frames(scan.info, table.images.declared, applies_exif)
    naming = choose_naming(table, class_options, wanted_list(class_options, options.encoding))
    with np.errstate(all="ignore"):  # NaN and infinity are among the things looked for.
        if options.exif is None:
            choose_orientation(table, scan.info, frames)
        choose_reading(table, frames, job, read.spec, format, naming.total)
        background = take_as_background(table, is_stated=options.unlabelled is not None)
        numbered = number_classes(table, naming, options, "first_class" in format.takes)
        table = table.after(background, *numbered.found)
        corners, repairs = repair_boxes(table, frames, options, canvas)
    table = table.after(*_size_faults(table, frames, canvas), *repairs)

    listed, written = table.images, table.boxes
    images = ScannedImages(
        listed.places, listed.status, listed.paths, listed.files, listed.splits,
        scan.info, frames.upright, np.full(len(listed), applies_exif),
        np.full(len(listed), number, np.int16),
    )  # fmt: skip
    boxes = CheckedBoxes(written.places, written.status, written.image, corners, numbered.classes)
    is_named, is_counted = bool(naming.names), naming.total is not None
    return Checked(
        images, boxes, table.origins, table.findings, numbered.names, is_named, is_counted
    )


def about_bad_images(table: Annotations | Checked, faults: Mapping[int, str]) -> Finding:
    rows = sorted(faults)
    message, advice = "image {path:quoted} {fault}", "correct or replace it, or use --on-error skip"
    return table.about_images(
        "bad-image", rows, message, advice, fault=texts([faults[row] for row in rows])
    )


def _file_faults(read: ReadSource, faults: dict[int, str]) -> list[Finding]:
    table, files = read.table, read.files_to_scan()
    missing = [row for row, fault in faults.items() if fault == MISSING and files[row]]
    bad = {row: fault for row, fault in faults.items() if fault != MISSING}
    choices: Sequence[Choice] = []
    advice = "see --images, or use --on-error skip"
    if missing:
        named = np.flatnonzero(files != "")
        choices = remedies_for_missing(
            read.source, table.images.paths[named].tolist(), len(named) - len(missing)
        )
        if "://" in table.images.paths[missing[0]]:
            advice = "download the images first, and give their folder as --images"
    return [
        table.about_images(
            "missing-image", missing, "image {path:quoted} is missing",
            "looked for {file:.300}; {advice}", choices,
            file=files[missing], advice=advise(choices) or advice,
        ),
        about_bad_images(table, bad),
    ]  # fmt: skip


def _size_faults(table: Annotations, frames: Frames, canvas: Canvas) -> list[Finding]:
    wrong = np.flatnonzero(frames.known & ~frames.is_sound(table.reading.coords))
    counts = np.bincount(table.boxes.image, minlength=len(table.images))
    crowded = np.flatnonzero(counts > MAX_BOXES)
    tiles = canvas.tile_grid(frames.upright[crowded])[2].prod(axis=1)
    crowded = crowded[counts[crowded] > MAX_BOXES * tiles]
    return [
        table.about_images(
            "wrong-size", wrong, "{path:quoted} is declared as {declared:size}, but is {size:size}",
            "if it was resized after labelling, --coords declared scales its boxes",
            [{"coords": "declared"}], declared=frames.declared[wrong], size=frames.upright[wrong],
        ),
        table.about_images(
            "too-many-boxes", crowded,
            f"{{boxes:,}} boxes on one image, over the limit of {MAX_BOXES:,} on a sample",
            "cut the image up with --tile", boxes=counts[crowded],
        ),
    ]  # fmt: skip
