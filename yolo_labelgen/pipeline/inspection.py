"""The runs that read a source and write nothing: `check` and `anchors`."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..checks import suspects
from ..compose.leaks import identical_images
from ..geometry import Floats, Ints
from ..problems.errors import DataError, UsageError
from ..problems.findings import Finding, Findings, remark
from ..problems.kinds import Severity
from ..problems.wording import excerpt, format_anchors
from ..settings.job import Job
from ..settings.specs import YOLOV3_ANCHORS, Anchors, check_grids
from ..table import texts
from ..targets.anchors import fit_anchors, measure_fit
from ..targets.encoder import Encoder
from ..text import read_head
from ..workers.engine import Engine, Progress, start_engine
from .plan import encoder_of, plan_shards
from .prepare import Prepared, prepare, read_sources, scan_sources, scratch_space
from .summary import Outcome, after_decoding, dry_run_plans, summarise

_ANCHORS_FILE = re.compile(r"(\s*[\d.]+, ?[\d.]+(,|(?=\s)|$))*\s*")


@contextmanager
def _prepared(job: Job, progress: Progress) -> Iterator[tuple[Prepared, Engine]]:
    with (
        start_engine(job.run.workers, job.run.scheduler, progress) as engine,
        scratch_space() as scratch,
    ):
        sources = read_sources(job, scratch, engine.workers)
        yield prepare(job, sources, scan_sources(sources, engine)), engine


def check(job: Job, progress: Progress) -> Outcome:
    """Return or raise all that `convert` would, with some things that only deserve a look."""
    check_grids(job.canvas.size, job.labels)
    with _prepared(job, progress) as (prepared, engine):
        table, encoder = prepared.table, encoder_of(prepared)
        copies = identical_images(table, within_splits=True)[0]
        prepared = replace(prepared, table=table.after(copies, *_suspects(prepared)))
        plans = plan_shards(prepared, encoder)
        reports = dry_run_plans(prepared, plans, engine)
        return summarise(after_decoding(prepared, plans, reports, engine), encoder, plans, reports)


def _suspects(prepared: Prepared) -> Iterator[Finding]:
    table, boxes, rows = prepared.table, prepared.samples.boxes, prepared.samples.box_rows
    if not len(boxes):
        return
    classes = table.boxes.classes[rows]
    names = texts(table.class_names)[classes]
    for id in np.setdiff1d(np.arange(len(table.class_names)), classes).tolist():
        yield remark("unused-class", f"class {id} ({excerpt(table.class_names[id])}) has no box")

    def about(kind: str, found: Ints, message: str, **values: object) -> Finding:
        firsts = np.unique(rows[found], return_index=True)[1]  # A box may be on several tiles.
        advice = f"see them with `show --problem {kind} --crops`"
        finding = table.about_boxes(
            kind, rows[found], message, advice, (), "", name=names[found], **values
        )
        return finding.take(firsts)

    tiny = suspects.tiny_boxes(boxes)
    message = f"a box is {{size:size}} on the canvas, under {suspects.TINY_PIXELS} pixels"
    yield about("tiny-box", tiny, message, size=boxes[tiny, 2:].round(2))
    earlier, later = suspects.doubled_boxes(boxes, prepared.samples.box_offsets).T
    message = "{name:quoted} and {other:quoted} seem to be two boxes on one object"
    yield about("doubled-box", later, message, other=names[earlier])
    for kind, measure, what in [
        ("odd-size", suspects.odd_sizes, "size"),
        ("odd-shape", suspects.odd_shapes, "width for its height"),
    ]:
        scores, ratios = measure(boxes, classes)
        odd = np.flatnonzero(scores > 1)
        message = f"a {{name:quoted}} has {{ratio:.2g}} times the usual {what}"
        yield about(kind, odd, message, ratio=ratios[odd])


class AnchorScore(NamedTuple):
    mean_iou: float
    above_half: float
    no_slot: int | None  # It counts for `best-anchor`, and is `None` if the anchors make no grids.


class FittedAnchors(NamedTuple):
    anchors: Anchors
    strides: tuple[int, ...]
    boxes: int
    fitted: AnchorScore
    default: AnchorScore
    problems: Findings


def anchors_for(job: Job, count: int, output: str | None, progress: Progress) -> FittedAnchors:
    """Fit anchors to a job's boxes, and write them to the file `output` if it is given."""
    strides = job.labels.strides
    if "strides" not in job.given:
        strides = (32, 16) if count == 6 else () if count % 3 else strides
    elif count % len(strides):
        raise UsageError(f"-k {count} cannot be shared equally among {len(strides)} strides")
    with _prepared(job, progress) as (prepared, _):
        table, samples = prepared.table, prepared.samples
    if table.findings.counts(Severity.ERROR) and job.run.on_error == "fail":
        raise DataError(table.findings)
    anchors = fit_anchors(samples.boxes[:, 2:], count, job.splits.seed, strides)
    scores = [
        _score(samples.boxes, samples.box_offsets, job.canvas.size, *grids)
        for grids in ((anchors, strides), (YOLOV3_ANCHORS, (32, 16, 8)))
    ]
    if output:
        _write_anchors(output, anchors, {origin.file for origin in table.origins})
    return FittedAnchors(anchors, strides, len(samples.boxes), scores[0], scores[1], table.findings)


def _write_anchors(output: str, anchors: Anchors, source_files: set[str]) -> None:
    """Overwrite only a file of anchors, as a source may have been typed in the wrong place."""
    if os.path.exists(output):
        is_source = os.path.abspath(output) in source_files
        if is_source or not _ANCHORS_FILE.fullmatch(read_head(output, "utf-8")):
            raise UsageError(f"-o {output} exists, and holds something else than anchors")
    with open(output, "w", encoding="ascii") as file:
        file.write(format_anchors(anchors) + "\n")


def _score(
    boxes: Floats, offsets: Ints, size: tuple[int, int], anchors: Anchors, strides: tuple[int, ...]
) -> AnchorScore:
    lost = None
    if strides and not any(side % stride for side in size for stride in strides):
        lost = len(Encoder(1, size, "best-anchor", anchors, strides).without_slot(boxes, offsets))
    return AnchorScore(*measure_fit(boxes[:, 2:], anchors), lost)
