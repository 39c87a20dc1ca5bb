"""From a job to its samples: read each source, scan the images, check, and compose."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, count, pairwise
from pathlib import Path

import numpy as np

from ..checks.checked import Checked
from ..checks.classes import wanted_list
from ..checks.scan import Scan, scan_images
from ..checks.source import ReadSource, check_source
from ..checks.unlabelled import skip_unlabelled
from ..compose.classes import count_classes, pick_classes, refuse_similar_names, rename_classes
from ..compose.leaks import identical_images
from ..compose.merge import join_sources, merge_repeated_images
from ..compose.samples import Samples, cap_background, make_samples
from ..compose.splits import assign_splits
from ..images.canvas import Canvas
from ..images.codec import Codec
from ..problems.errors import DataError, UsageError
from ..problems.findings import Findings, remark, stop
from ..problems.kinds import COUNTED, SEVERITIES, Severity
from ..problems.wording import option_flag
from ..settings.job import Job, SourceSpec
from ..sources.formats import get_format
from ..sources.read import choose_format, open_source, read_annotations
from ..workers.engine import Engine

Scratch = Callable[[], str]
"""This makes an empty folder that lasts for the run."""


@dataclass(frozen=True, eq=False)
class SourceInfo:
    path: str  # It is as the user gave it.
    root: str
    format: str
    has_annotations: bool
    boxes: slice  # These rows of the table's boxes are its own.


@dataclass(frozen=True, eq=False)
class Prepared:
    job: Job
    canvas: Canvas
    sources: list[SourceInfo]
    table: Checked
    samples: Samples


def canvas_of(job: Job) -> Canvas:
    codec = Codec(**job.codec.record())
    return Canvas(**job.canvas.record(), codec=codec, exif=job.shared.exif or "apply")


@contextmanager
def scratch_space(within: Path | None = None) -> Iterator[Scratch]:
    """Offer folders for unpacked files, `within` one that the caller removes, or else temporary."""
    numbers = count()
    with ExitStack() as stack:

        def make() -> str:
            import tempfile

            top = within or stack.enter_context(
                tempfile.TemporaryDirectory(prefix="yolo-labelgen-")
            )
            # It lies deep, so that a path in the source that climbs a little finds nothing else.
            folder = os.path.join(top, str(next(numbers)), "in", "source")
            os.makedirs(folder)
            return folder

        yield make


def read_sources(job: Job, scratch: Scratch, threads: int) -> list[ReadSource]:
    sources = [_read_source(job, spec, scratch, threads) for spec in job.sources]
    for name in ("boxes", "class_at", "first_class", "yolo_rows", "coords"):
        asking = [read for read in sources if _asks_for(read.spec, name)]
        refusing = [read for read in asking if not _can_obey(read.format, name)]
        # An option for all sources serves those that have a use for it, if any has.
        is_shared = name != "coords" and len(refusing) < len(asking)
        for read in refusing:
            if name in read.spec.own or not is_shared:
                given = f"{option_flag(name)} {getattr(read.spec.options, name)}"
                found = f"{given} has no meaning for {read.spec.path}, which is {read.format}"
                raise UsageError(f"{found}: leave it out")
    return sources


def _asks_for(spec: SourceSpec, name: str) -> bool:
    value = getattr(spec.options, name)
    return value == "declared" if name == "coords" else value is not None


def _can_obey(format: str, name: str) -> bool:
    return ("declared" if name == "coords" else name) in get_format(format).takes


def _read_source(job: Job, spec: SourceSpec, scratch: Scratch, threads: int) -> ReadSource:
    has_classes = bool(spec.classes.classes or job.classes.classes)
    source, shown = open_source(spec.path, spec.options, scratch, has_classes, threads)
    aliases = ((source.root, shown),) if shown != source.root else ()
    allowed = [
        *job.shared.accept,
        *spec.options.accept,
        *["no-label"] * bool(spec.options.unlabelled),
    ]
    repairs = {kind for kind, level in SEVERITIES.items() if level is Severity.REPAIR}
    findings = Findings(
        (), frozenset(repairs.difference(allowed) if job.run.strict else ()), aliases
    )
    with _shown_as(aliases):
        format, files = choose_format(source)
        table = read_annotations(source, format, files, findings)
    if spec.options.unlabelled == "skip":
        table = skip_unlabelled(table)
    return ReadSource(spec, source, format, table)


@contextmanager
def _shown_as(aliases: tuple[tuple[str, str], ...]) -> Iterator[None]:
    """Have a stop name a zip's files by the zip, and not by the scratch folder."""
    try:
        yield
    except DataError as error:
        raise DataError(replace(error.problems, aliases=aliases)) from None


def scan_sources(sources: list[ReadSource], engine: Engine, cache: bytes = b"") -> Scan:
    files = np.concatenate([read.files_to_scan() for read in sources])
    return scan_images(files.tolist(), engine, cache)


def prepare(job: Job, sources: list[ReadSource], scan: Scan) -> Prepared:
    """Check and compose the sources. The list is emptied, so that their raw columns are freed."""
    canvas, infos, parts = canvas_of(job), [], list[Checked]()
    for start, end in pairwise([0, *accumulate(len(read.table.images) for read in sources)]):
        read = sources.pop(0)
        has_annotations = bool(len(read.table.boxes) or read.table.findings.groups_of("bad-row"))
        first = sum(len(part.boxes) for part in parts)
        boxes = slice(first, first + len(read.table.boxes))
        infos.append(
            SourceInfo(read.spec.path, read.source.root, read.format, has_annotations, boxes)
        )
        with _shown_as(read.table.findings.aliases):
            parts.append(check_source(read, scan.part(start, end), job, canvas, len(parts)))
        del read
    parts = [_own_classes(part, spec, job) for part, spec in zip(parts, job.sources, strict=True)]
    table = _classes(join_sources(parts, job.sources), job)
    del parts
    table = merge_repeated_images(assign_splits(table, job), table.images.splits)
    samples, background = cap_background(table, make_samples(table, canvas), job.splits)
    table = table.after(background, *identical_images(table, within_splits=False))
    prepared = Prepared(job, canvas, infos, table, samples)
    if job.run.on_error == "skip" or not table.findings.counts(Severity.ERROR):
        refuse_no_boxes(prepared)
    return prepared


def _own_classes(part: Checked, spec: SourceSpec, job: Job) -> Checked:
    """Apply the class options of a source's own table in the recipe."""
    part = rename_classes(part, spec.classes.map)
    if wanted := wanted_list(spec.classes, spec.options.encoding):
        drops = np.full(len(job.sources), spec.classes.drop_unlisted or job.classes.drop_unlisted)
        part = pick_classes(part, wanted.names, drops, "similar-names" in spec.options.accept)
    return part


def _classes(table: Checked, job: Job) -> Checked:
    options, is_accepted = job.classes, "similar-names" in job.shared.accept
    table = rename_classes(table, options.map)
    if wanted := wanted_list(options, job.shared.encoding):
        drops = [options.drop_unlisted or spec.classes.drop_unlisted for spec in job.sources]
        table = pick_classes(table, wanted.names, np.array(drops), is_accepted)
    elif not is_accepted:
        refuse_similar_names(table)
    return count_classes(table, options.num_classes, is_listed=bool(wanted))


def refuse_no_boxes(prepared: Prepared) -> None:
    """Stop if a source has annotations, and none of its boxes is left."""
    table, job = prepared.table, prepared.job
    if not table.images.kept.any():
        nothing = remark("nothing-left", "every image has an error, so nothing is left")
        raise DataError(table.findings.plus(nothing))
    # A box that only repeats another source's is not lost.
    is_stored = table.usable_boxes()
    for finding in table.findings.groups_of("repeated-box"):
        is_stored[finding.boxes] = True
    for info, spec in zip(prepared.sources, job.sources, strict=True):
        is_lost = info.has_annotations and not is_stored[info.boxes].any()
        if is_lost and "no-boxes" not in spec.options.accept:
            counts = table.findings.counts(Severity.ERROR, *COUNTED)
            counts = counts | {"no-label": 0, "background": 0}
            cause = next(table.findings.of_kind(max(counts, key=counts.__getitem__)), None)
            found = f"no box is left: {cause.message}" if cause else "no box is left"
            advice = "; ".join(filter(None, [cause and cause.advice, "or use --accept no-boxes"]))
            raise stop(remark("no-boxes", found, advice, info.path, 0, [{"accept": "no-boxes"}]))
