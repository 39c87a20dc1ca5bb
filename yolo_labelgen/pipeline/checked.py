"""From a source to checked samples: everything that can be known without decoding."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import msgspec
import numpy as np
import xxhash

from .. import __version__
from ..geometry import Bools, Floats, Ints, offsets_of
from ..images.render import libraries_tuned, tune_libraries
from ..problems import Findings, Severity, Unreadable, excerpt
from ..settings import Settings, format_size
from ..sources.formats import read_source
from ..sources.table import Annotations
from ..store.schema import Columns
from .ambiguity import flag_ambiguities
from .cluster import connect
from .engine import Engine, Progress
from .frames import Frames
from .repair import place_boxes
from .survey import MISSING, Records, Survey

MAX_BOXES = 100_000


@dataclass
class Checked:
    """N images and M boxes on the canvas. Rejected images and dropped boxes keep their rows."""

    settings: Settings
    format: str
    class_names: list[str]
    table: Annotations
    records: Records
    sizes: Ints  # (N, 2) upright
    fits: Floats  # (N, 4)
    boxes: Floats  # (M, 4) float32 `cxcywh`; dropped where `table.classes` is -1

    def __post_init__(self) -> None:
        self._offsets = self.table.box_offsets()
        recipe = msgspec.json.encode([__version__, self.settings.pixel_recipe()])
        self._recipe = np.uint64(xxhash.xxh3_64_intdigest(recipe))

    def raise_errors(self) -> None:
        """End the run if there are errors, unless their images are to be skipped."""
        if self.table.findings.counts(Severity.ERROR) and self.settings.on_error == "fail":
            raise self.table.findings.as_error()

    def usable_images(self) -> Bools:
        usable = np.ones(len(self.sizes), bool)
        usable[list(self.table.rejected)] = False
        return usable

    def usable_boxes(self) -> Bools:
        return (self.table.classes >= 0) & self.usable_images()[self.table.owners]

    def classes_of(self, rows: Ints) -> Ints:
        return self.table.classes[self._kept_boxes(rows)[0]]

    def _kept_boxes(self, rows: Ints) -> tuple[Ints, Ints]:
        """The numbers of the boxes that these images keep, and each image's offset among them."""
        counts = self._offsets[rows + 1] - self._offsets[rows]
        bounds = offsets_of(counts)
        boxes = np.repeat(self._offsets[rows] - bounds[:-1], counts) + np.arange(bounds[-1])
        kept = self.table.classes[boxes] >= 0
        return boxes[kept], offsets_of(kept)[bounds]

    def columns(self, rows: Ints) -> Columns:
        boxes, offsets = self._kept_boxes(rows)
        return Columns(
            [self.table.paths[row] for row in rows.tolist()],
            self.sizes[rows],
            self.fits[rows],
            self.records["digest"][rows] ^ self._recipe,
            offsets,
            self.boxes[boxes],
            self.table.classes[boxes],
        )


@contextmanager
def start_engine(settings: Settings, progress: Progress, shared: list[str]) -> Iterator[Engine]:
    with libraries_tuned(), ExitStack() as stack:
        address = settings.scheduler
        cluster = stack.enter_context(connect(address, shared)) if address else None
        yield Engine(settings.workers, progress, tune_libraries, cluster)


def check_source(
    path: str | os.PathLike[str], settings: Settings, survey: Callable[[Sequence[str]], Survey]
) -> Checked:
    """Raises `DataError` if the source is unreadable or ambiguous; other errors reject images."""
    findings = Findings(settings.strict)
    try:
        format, table, class_names = read_source(path, settings, findings)
    except Unreadable as stop:
        findings.add(stop.problem)
        raise findings.as_error() from None

    records, faults = survey(table.files)
    _flag_files(table, faults)
    with np.errstate(all="ignore"):  # nan and inf are among the things looked for
        frames = Frames(table, records, settings)
        flag_ambiguities(frames, settings, format)
        if findings.counts(Severity.AMBIGUOUS).keys() - {"which-classes"}:
            raise findings.as_error()  # read the wrong way, the boxes would bury the cause
        _flag_sizes(frames, settings)
        boxes = place_boxes(frames, settings)
    if findings.counts(Severity.AMBIGUOUS):
        raise findings.as_error()
    return Checked(settings, format, class_names, table, records, frames.sizes, frames.fits, boxes)


def flag_bad_images(table: Annotations, faults: dict[int, str]) -> None:
    table.flag_images(
        "bad-image",
        sorted(faults),
        lambda row: f"image {excerpt(table.paths[row], 200)} {faults[row]}",
        "replace it, or use --on-error skip",
    )


def _flag_files(table: Annotations, faults: dict[int, str]) -> None:
    table.flag_images(
        "missing-image",
        [row for row, fault in faults.items() if fault == MISSING and table.files[row]],
        lambda row: f"image {excerpt(table.paths[row], 200)} {MISSING}",
        lambda row: f"looked for {table.files[row][:300]}; see --images, or --on-error skip",
    )
    flag_bad_images(table, {row: fault for row, fault in faults.items() if fault != MISSING})


def _flag_sizes(frames: Frames, settings: Settings) -> None:
    table = frames.table
    table.flag_images(
        "wrong-size",
        np.flatnonzero(frames.misdeclared & (settings.coords != "declared")),
        lambda row: (
            f"{excerpt(table.paths[row], 200)} is declared as"
            f" {format_size(table.declared[row])}, but is {format_size(frames.sizes[row])}"
        ),
        "if it was resized after labelling, --coords declared scales its boxes",
    )
    counts = np.diff(table.box_offsets())
    table.flag_images(
        "too-many-boxes",
        np.flatnonzero(counts > MAX_BOXES),
        lambda row: f"{counts[row]:,} boxes on one image, over the limit of {MAX_BOXES:,}",
        "cut the image into tiles",
    )
