"""A few of a source's images with their boxes, under each reading that it may have."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..checks.classes import choose_naming, number_classes, wanted_list
from ..checks.frames import make_frames, place_boxes
from ..checks.scan import scan_images
from ..checks.source import ReadSource
from ..geometry import Floats, Ints, Pixels, to_cxcywh
from ..problems.errors import DataError, LabelgenError
from ..problems.findings import Findings
from ..problems.kinds import ABOUT_THE_READING
from ..problems.wording import Choice
from ..settings.job import Job
from ..sources.formats import get_format
from ..table import Table
from ..workers.engine import Engine, no_progress, start_engine
from .prepare import (
    Prepared,
    Scratch,
    canvas_of,
    prepare,
    read_sources,
    scan_sources,
    scratch_space,
)

_ALONE, _FOR_EACH_READING = 12, 4


class Glimpse(NamedTuple):
    path: str
    image: Pixels
    boxes: Floats  # (M, 4) holds `cxcywh` on that image.
    classes: Ints
    names: list[str]


class Preview(NamedTuple):
    readings: list[tuple[Choice, list[Glimpse]]]
    problems: Findings


def preview(job_with: Callable[[Choice], Job]) -> Preview:
    """Look at a source. `job_with` makes the user's job, with some more options."""
    job = job_with({"split": "all"})  # Splits do not change a picture, so they must not stop one.
    with start_engine(job.run.workers, None, no_progress) as engine, scratch_space() as scratch:
        try:
            sources = read_sources(job, scratch, engine.workers)
            prepared = prepare(job, sources, scan_sources(sources, engine))
            return Preview([({}, _as_prepared(prepared))], prepared.table.findings)
        except DataError as error:
            if ABOUT_THE_READING.isdisjoint(error.problems.counts()):
                raise
            problems = error.problems
        readings: list[tuple[Choice, list[Glimpse]]] = []
        for choice in problems.choices or [{}]:
            paths = [glimpse.path for glimpse in readings[0][1]] if readings else []
            with suppress(DataError):
                readings.append(
                    (choice, _as_written(job_with(choice), engine, scratch, problems, paths))
                )
    if not any(glimpses for _, glimpses in readings):
        raise DataError(problems)
    return Preview(readings, problems)


def _pick(table: Table[Any, Any], most: int) -> list[int]:
    """Choose evenly spaced images, among those with boxes if there are any."""
    has_boxes = np.bincount(table.boxes.image, minlength=len(table.images)) > 0
    rows = np.flatnonzero(table.images.kept & has_boxes)
    rows = rows if len(rows) else np.flatnonzero(table.images.kept | has_boxes)
    return (
        sorted(set(rows[np.linspace(0, len(rows) - 1, most).astype(int)].tolist()))
        if len(rows)
        else []
    )


def _glimpse(
    job: Job, path: str, file: str, exif: bool, corners: Floats, classes: Ints, names: list[str]
) -> list[Glimpse]:
    canvas = replace(
        canvas_of(job), size=(416, 416), resize="letterbox", exif="apply" if exif else "ignore"
    )
    with suppress(LabelgenError, OSError):
        image, fit = canvas.prepare(file)
        return [Glimpse(path, image, fit.to_canvas(to_cxcywh(corners)), classes, names)]
    return []


def _as_prepared(prepared: Prepared) -> list[Glimpse]:
    images, boxes, glimpses = prepared.table.images, prepared.table.boxes, []
    for row in _pick(prepared.table, _ALONE):
        own = np.flatnonzero((boxes.image == row) & boxes.kept)
        glimpses += _glimpse(
            prepared.job, images.paths[row], images.files[row], images.applies_exif[row],
            boxes.corners[own], boxes.classes[own], prepared.table.class_names,
        )  # fmt: skip
    return glimpses


def _as_written(
    job: Job, engine: Engine, scratch: Scratch, problems: Findings, paths: list[str]
) -> list[Glimpse]:
    """Place the boxes of the source that stopped the run, with no check at all."""
    sources, doubt = read_sources(job, scratch, engine.workers), problems.groups[0]
    file = doubt.origins[doubt.places[0, 0]].file
    read = next(
        (each for each in sources if file in (o.file for o in each.table.origins)), sources[0]
    )
    table, exif = read.table, read.spec.options.exif != "ignore"
    rows = [row for path in paths for row in np.flatnonzero(table.images.paths == path)[:1]]
    if not rows:  # The image that raised the doubt comes first.
        first = (
            [] if doubt.images is None else doubt.images[doubt.images < len(table.images)].tolist()
        )
        rows = list(dict.fromkeys([*first, *_pick(table, 3 * _FOR_EACH_READING)]))
    info = scan_images(table.images.files[rows].tolist(), engine, b"").info
    frames, (names, classes) = (
        make_frames(info, table.images.declared[rows], exif),
        _classes(read, job),
    )
    glimpses: list[Glimpse] = []
    for number, row in enumerate(rows):
        own = np.flatnonzero((table.boxes.image == row) & table.boxes.kept)
        with np.errstate(all="ignore"):
            numbers, image = table.boxes.values[own, 1:], np.full(len(own), number)
            corners = place_boxes(numbers, image, frames, table.reading, job.canvas).corners
        path, file = table.images.paths[row], table.images.files[row]
        glimpses += _glimpse(job, path, file, exif, np.nan_to_num(corners), classes[own], names)
    return glimpses[:_FOR_EACH_READING]


def _classes(read: ReadSource, job: Job) -> tuple[list[str], Ints]:
    """Name the classes as a run would, or where that too is in doubt, by their ids."""
    options, table = read.spec.options, read.table
    with suppress(DataError), np.errstate(all="ignore"):
        naming = choose_naming(table, job.classes, wanted_list(job.classes, options.encoding))
        counts_ids = "first_class" in get_format(read.format).takes
        names, classes, found = number_classes(table, naming, options, counts_ids)
        for finding in found:
            classes[finding.boxes] = -1
        return names, classes
    return [], np.nan_to_num(table.boxes.values[:, 0]).clip(-1, 1e6).astype(int)
