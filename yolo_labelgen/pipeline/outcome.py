"""Gathers the shards' reports into the outcome of a run, the same for `convert` and `check`."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import msgspec
import numpy as np

from ..problems import Findings, Problem, Severity, excerpt, plural
from ..store.manifest import Skipped, SlotCounts, SplitCounts
from ..store.schema import ShardReport
from ..targets.anchors import measure_fit
from ..targets.encoder import Encoder
from .checked import Checked, flag_bad_images
from .engine import Engine
from .pack import rehearse
from .plan import ShardPlan, job_for

_POOR_MEAN_IOU = 0.5


@dataclass
class Outcome:
    format: str
    images: int
    boxes: int
    classes: list[str]
    splits: dict[str, SplitCounts]
    slots: SlotCounts
    repairs: dict[str, int]
    skipped: list[Skipped]
    problems: Findings


def flag_reports(
    checked: Checked, plans: list[ShardPlan], reports: list[ShardReport], engine: Engine
) -> None:
    """Add what decoding and encoding found to the problems."""
    table, settings = checked.table, checked.settings
    faults, lost = _faults(plans, reports), Counter[int]()
    for plan, report in zip(plans, reports, strict=True):
        lost.update(plan.rows[report.lost].tolist())
    if settings.on_error == "fail" and plans:
        faults |= _decode_rejected(checked, plans[0], engine)
    flag_bad_images(table, faults)
    overwritten = settings.collisions == "overwrite"
    table.flag_images(
        "no-slot",
        sorted(lost),
        lambda row: (
            f"{excerpt(table.paths[row], 200)} has {plural(lost[row], 'box')} with no slot,"
            " in the box list but not in the label tensors"
        ),
        "leave out --collisions overwrite" if overwritten else "use a larger --size",
    )


def _decode_rejected(checked: Checked, like: ShardPlan, engine: Engine) -> dict[int, str]:
    """An image with a bad box may be truncated too, and one run should tell both."""
    rows = np.flatnonzero(~checked.usable_images() & (checked.records["width"] > 0))
    size = checked.settings.shard_size
    heading = msgspec.structs.replace(
        like.heading, settings=like.heading.settings | {"targets": "none"}
    )
    plans = [ShardPlan("", heading, rows[at : at + size]) for at in range(0, len(rows), size)]
    return _faults(plans, rehearse_plans(checked, plans, engine))


def rehearse_plans(checked: Checked, plans: list[ShardPlan], engine: Engine) -> list[ShardReport]:
    reports: dict[int, ShardReport] = {}
    jobs = (job_for(checked, plan) for plan in plans)
    engine.run("Checking", rehearse, jobs, [len(plan.rows) for plan in plans], reports.__setitem__)
    return [reports[number] for number in range(len(plans))]


def _faults(plans: list[ShardPlan], reports: list[ShardReport]) -> dict[int, str]:
    return {
        int(plan.rows[row]): fault
        for plan, report in zip(plans, reports, strict=True)
        for row, fault in report.skipped.items()
    }


def conclude(
    checked: Checked, encoder: Encoder, plans: list[ShardPlan], reports: list[ShardReport]
) -> Outcome:
    """The outcome, or `DataError` if nothing may be published."""
    table, findings = checked.table, checked.table.findings
    checked.raise_errors()
    splits: dict[str, SplitCounts] = {}
    for plan, report in zip(plans, reports, strict=True):
        rows, split = plan.kept(report), plan.heading.split
        if len(rows):
            classes = checked.classes_of(rows)
            per_class = np.bincount(classes, minlength=encoder.num_classes).tolist()
            counts = SplitCounts(len(rows), len(classes), per_class, report.slots)
            splits[split] = splits[split] + counts if split in splits else counts
    if not splits:
        findings.add(Problem("nothing-left", "every image has an error, so nothing is left"))
        raise findings.as_error()

    first, *others = splits.values()
    total = sum(others, first)
    repairs = findings.counts(Severity.REPAIR, Severity.DROPPED)
    if lost_splits := findings.counts().get("missing-split"):  # they have no images to list
        repairs["missing-split"] = lost_splits
    if encoder.grids and total.boxes:
        _advise_on_anchors(checked, total)
    return Outcome(
        checked.format,
        total.images,
        total.boxes,
        checked.class_names,
        splits,
        total.slots,
        repairs,
        [Skipped(table.paths[row], reason) for row, reason in sorted(table.rejected.items())],
        findings,
    )


def _advise_on_anchors(checked: Checked, total: SplitCounts) -> None:
    step = total.boxes // 50_000 + 1
    sizes = checked.boxes[::step, 2:][checked.usable_boxes()[::step]]
    fit = measure_fit(sizes, checked.settings.anchors) if len(sizes) else None
    advice = "fit your own with `yolo-labelgen anchors`, and give them as --anchors"
    if fit and fit.mean_iou < _POOR_MEAN_IOU:
        message = f"the anchors fit these boxes badly (mean best IoU {fit.mean_iou:.2f})"
        checked.table.findings.add(Problem("poor-anchors", message, advice))
    if (share := total.slots.moved_poorly / total.boxes) > 0.02:
        message = f"after collisions, {share:.1%} of the boxes have an anchor of under 0.2 IoU"
        checked.table.findings.add(
            Problem("poor-anchors", message, f"use a larger --size, or {advice}")
        )
