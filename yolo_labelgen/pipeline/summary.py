"""Gathers the shards' reports into the outcome of a run, the same for `convert` and `check`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import msgspec
import numpy as np

from ..checks.checked import Checked
from ..checks.source import about_bad_images
from ..geometry import Bools, Ints, blocks
from ..manifest import Skipped, SlotCounts, SplitCounts
from ..problems.errors import DataError
from ..problems.findings import Finding, Findings, remark, stop
from ..problems.kinds import COUNTED, FAILING, Severity
from ..store.schema import ShardReport
from ..table import Status, texts
from ..targets.encoder import Encoder
from ..workers.engine import Engine
from .advice import advise_on_result
from .pack import dry_run
from .plan import ShardPlan, task_for
from .prepare import Prepared, refuse_no_boxes


class SourceCounts(msgspec.Struct):
    path: str
    format: str
    images: int
    boxes: int


@dataclass
class Outcome:
    format: str
    images: int
    boxes: int
    background: int
    classes: list[str]
    sources: list[SourceCounts]
    splits: dict[str, SplitCounts]
    slots: SlotCounts
    repairs: dict[str, int]
    skipped: list[Skipped]
    problems: Findings


def dry_run_plans(prepared: Prepared, plans: list[ShardPlan], engine: Engine) -> list[ShardReport]:
    tasks, sizes = (task_for(prepared, plan) for plan in plans), [len(plan.rows) for plan in plans]
    with closing(engine.run("Checking", dry_run, tasks, sizes)) as results:
        reports = dict(results)
    return [reports[number] for number in range(len(plans))]


def after_decoding(
    prepared: Prepared, plans: list[ShardPlan], reports: list[ShardReport], engine: Engine
) -> Prepared:
    """Add what decoding found, and raise `DataError` if nothing may be published."""
    table, image = prepared.table, prepared.samples.image
    if prepared.job.run.on_error == "fail" and plans:
        # An image with a bad box may be truncated too, and one run should tell both.
        is_rejected = (table.images.status == Status.REJECTED) & (table.images.info["width"] > 0)
        rows = np.flatnonzero(is_rejected[image])
        more = [plans[0]._replace(rows=rows[block]) for block in blocks(len(rows), 256)]
        plans, reports = plans + more, reports + dry_run_plans(prepared, more, engine)
    faults, warnings = dict[int, str](), dict[int, str]()
    for plan, report in zip(plans, reports, strict=True):
        faults |= {int(image[plan.rows[row]]): text for row, text in report.skipped.items()}
        warnings |= {int(image[plan.rows[row]]): text for row, text in report.warnings.items()}
    stray = table.about_images(
        "stray-bytes", list(warnings), "image {path:quoted} {warning}", "look at it with `show`",
        warning=texts(list(warnings.values())),
    )  # fmt: skip
    table = table.after(about_bad_images(table, faults), stray)
    table = replace(table, findings=_without_skipped(table))
    if table.findings.counts(Severity.ERROR) and prepared.job.run.on_error == "fail":
        raise DataError(table.findings)
    prepared = replace(prepared, table=table)
    refuse_no_boxes(prepared)
    return prepared


def _without_skipped(table: Checked) -> Findings:
    """Of an image that is rejected only the errors count, as nothing else of it is stored."""
    is_rejected = table.images.status == Status.REJECTED

    def trim(finding: Finding) -> Finding:
        if finding.images is None or table.findings.severity(finding.kind) in FAILING:
            return finding
        return finding.take(~is_rejected[finding.images])

    return table.findings.changed(trim) if is_rejected.any() else table.findings


def summarise(
    prepared: Prepared, encoder: Encoder, plans: list[ShardPlan], reports: list[ShardReport]
) -> Outcome:
    table, samples = prepared.table, prepared.samples
    parts: dict[str, list[SplitCounts]] = {}
    for plan, report in zip(plans, reports, strict=True):
        if len(rows := plan.kept(report)):
            boxes, offsets = samples.boxes_of(rows)
            classes = table.boxes.classes[samples.box_rows[boxes]]
            per_class = np.bincount(classes, minlength=encoder.num_classes).tolist()
            background = int((np.diff(offsets) == 0).sum())
            counts = SplitCounts(len(rows), len(boxes), per_class, report.slots, background)
            parts.setdefault(plan.attributes.split, []).append(counts)
    splits = {name: reduce(add, counts) for name, counts in parts.items()}
    if not splits:
        raise stop(remark("nothing-left", "no sample has a box, so --max-background leaves none"))
    for name, counts in splits.items():
        counts.repairs = _repairs(table, table.images.splits == name)
    total, repairs = reduce(add, splits.values()), table.findings.counts(*COUNTED)
    if lost_splits := table.findings.counts().get("missing-split"):  # They have no images to list.
        repairs["missing-split"] = lost_splits
    return Outcome(
        ", ".join(dict.fromkeys(source.format for source in prepared.sources)),
        total.images,
        total.boxes,
        total.background or 0,
        table.class_names,
        _source_counts(prepared, samples.usable(table)),
        splits,
        total.slots,
        repairs,
        list(_skipped(table)),
        table.findings.plus(*advise_on_result(prepared, encoder, splits, total)),
    )


def _repairs(table: Checked, is_member: Bools) -> dict[str, int]:
    counts = dict.fromkeys(table.findings.counts(*COUNTED), 0)
    for finding in table.findings.groups_of(*counts):
        if finding.images is not None:
            counts[finding.kind] += int(is_member[finding.images].sum())
    return {kind: count for kind, count in counts.items() if count}


def _source_counts(prepared: Prepared, usable: Ints) -> list[SourceCounts]:
    samples, counts = prepared.samples, []
    source = prepared.table.images.source[samples.image[usable]]
    rows = samples.box_rows[samples.boxes_of(usable)[0]] if len(prepared.sources) > 1 else None
    for number, info in enumerate(prepared.sources):
        if rows is None:
            boxes = np.diff(samples.box_offsets)[usable].sum()
        else:
            boxes = ((rows >= info.boxes.start) & (rows < info.boxes.stop)).sum()
        counts.append(
            SourceCounts(info.path, info.format, int((source == number).sum()), int(boxes))
        )
    return counts


def _skipped(table: Checked) -> Iterator[Skipped]:
    """Yield each rejected image, with the first error that was found in it."""
    reasons: dict[int, str] = {}
    for finding in table.findings.groups_of(*table.findings.counts(Severity.ERROR)):
        if finding.images is not None:
            for row, case in zip(*np.unique(finding.images, return_index=True), strict=True):
                if row not in reasons:
                    reasons[row] = finding.describe(case).message
    return (Skipped(table.images.paths[row], reasons[row]) for row in sorted(reasons))
