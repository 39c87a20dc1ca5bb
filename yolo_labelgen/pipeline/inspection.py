"""The jobs that read a source and write nothing: `check` and `anchors`."""

import os
from typing import NamedTuple

import numpy as np

from ..problems import Findings, Problem, excerpt
from ..settings import YOLOV3_ANCHORS, Anchors, Settings
from ..targets.anchors import AnchorFit, fit_anchors, measure_fit
from ..targets.encoder import Encoder
from .checked import Checked, check_source, start_engine
from .engine import Progress
from .outcome import Outcome, conclude, flag_reports, rehearse_plans
from .plan import plan_shards
from .survey import survey

_TINY_PIXELS = 2


class FittedAnchors(NamedTuple):
    anchors: Anchors
    boxes: int
    fitted: AnchorFit
    default: AnchorFit
    problems: Findings


def check(source: str | os.PathLike[str], settings: Settings, progress: Progress) -> Outcome:
    """All that `convert` would report or raise, and some things that only deserve a look."""
    settings.check_grids()
    with start_engine(settings, progress, []) as engine:
        checked = check_source(source, settings, lambda files: survey(files, engine, None))
        encoder = Encoder.from_record(len(checked.class_names), settings.recorded())
        plans = plan_shards(checked, encoder)
        reports = rehearse_plans(checked, plans, engine)
        flag_reports(checked, plans, reports, engine)
    _flag_odd_boxes(checked)
    _flag_identical_images(checked)
    return conclude(checked, encoder, plans, reports)


def anchors_for(
    source: str | os.PathLike[str], count: int, settings: Settings, progress: Progress
) -> FittedAnchors:
    with start_engine(settings, progress, []) as engine:
        checked = check_source(source, settings, lambda files: survey(files, engine, None, False))
    checked.raise_errors()
    sizes = checked.boxes[checked.usable_boxes(), 2:]
    anchors = fit_anchors(sizes, count, settings.seed)
    fits = measure_fit(sizes, anchors), measure_fit(sizes, YOLOV3_ANCHORS)
    return FittedAnchors(anchors, len(sizes), *fits, checked.table.findings)


def _flag_odd_boxes(checked: Checked) -> None:
    table, usable, sizes = checked.table, checked.usable_boxes(), checked.boxes[:, 2:]
    counts = np.bincount(table.classes[table.classes >= 0], minlength=len(checked.class_names))
    for id in np.flatnonzero(counts == 0).tolist() if usable.any() else []:
        message = f"class {id} ({excerpt(checked.class_names[id])}) has no box"
        table.findings.add(Problem("unused-class", message))
    table.flag_boxes(
        "tiny-box",
        np.flatnonzero(usable & (np.minimum(sizes[:, 0], sizes[:, 1]) < _TINY_PIXELS)),
        lambda box: (
            f"box {table.written(box)} is {sizes[box, 0]:.2f}x{sizes[box, 1]:.2f} on the"
            f" canvas, under {_TINY_PIXELS} pixels"
        ),
        "a network can hardly learn it; a larger --size helps",
    )


def _flag_identical_images(checked: Checked) -> None:
    """Different files with the same bytes. Across splits, they leak answers into validation."""
    table, digests = checked.table, checked.records["digest"]
    _, group, counts = np.unique(digests, return_inverse=True, return_counts=True)
    firsts: dict[int, dict[str, int]] = {}
    within, across = dict[int, int](), dict[int, int]()
    for row in np.flatnonzero((counts[group] > 1) & (checked.records["width"] > 0)).tolist():
        by_split = firsts.setdefault(int(group[row]), {})
        others = [first for first in by_split.values() if table.files[first] != table.files[row]]
        if elsewhere := [first for first in others if table.splits[first] != table.splits[row]]:
            across[row] = elsewhere[0]
        elif others:
            within[row] = others[0]
        by_split.setdefault(table.splits[row], row)

    twins = within | across

    def word(row: int) -> str:
        pair = (f"{excerpt(table.paths[r], 200)} ({table.splits[r]})" for r in (row, twins[row]))
        return " is identical to ".join(pair)

    table.flag_images("identical-images", list(within), word, "keep one")
    table.flag_images(
        "identical-across-splits", list(across), word, "scores will flatter: keep one"
    )
