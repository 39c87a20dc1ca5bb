"""Checks and repairs every box, whatever format it came in. A repair is for a slip, not a habit."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from ..geometry import Floats, Ints, blocks
from ..problems.findings import Finding, advise, stop
from ..problems.kinds import SEVERITIES, Severity
from ..settings.specs import CanvasSettings, SourceOptions
from ..sources.annotations import Annotations
from ..table import group_rows, is_many
from .frames import Frames, place_boxes

MISFITS = ("clipped", "zero-area", "swapped-corners", "negative-size", "outside-image")
"""Many of these mean that the boxes are read wrongly, or belong to other images."""

_WORDING = {  # Each has what was found, and what to do or what was done.
    "bad-number": ("is not finite", "correct it"),
    "negative-size": ("has a negative size", "correct it, or see --boxes"),
    "outside-image": (
        "lies far or wholly outside its {size:size} image",
        "correct it, or see --coords",
    ),
    "mixed-units": ("is in fractions, where pixels are expected", "correct it, or see --coords"),
    "zero-area": ("has no area", "it was dropped"),
    "swapped-corners": ("has its corners swapped", "they were sorted"),
    "clipped": ("reaches outside its {size:size} image", "it was clipped"),
}


def repair_boxes(
    table: Annotations, frames: Frames, options: SourceOptions, canvas: CanvasSettings
) -> tuple[Floats, list[Finding]]:
    """Return every box as `xyxy` in its upright image's pixels, and what was wrong with any."""
    boxes, reading = table.boxes, table.reading
    is_sound = frames.is_sound(reading.coords)
    is_judged = boxes.kept & is_sound[boxes.image]
    corners, faulty = np.empty((len(boxes), 4)), defaultdict[str, list[Ints]](list)
    for block in blocks(len(boxes)):
        placed = place_boxes(boxes.values[block, 1:], boxes.image[block], frames, reading, canvas)
        corners[block] = placed.corners
        for kind, mask in placed.faults.items():
            faulty[kind].append(np.flatnonzero(mask & is_judged[block]) + block.start)
    if options.coords:
        faulty.pop("mixed-units", None)

    found = []
    for kind, parts in faulty.items():
        rows, (what, advice) = np.concatenate(parts), _WORDING[kind]
        message = f"box {{numbers:numbers}} ({reading.boxes}) {what}"
        numbers, sizes = boxes.values[rows, 1:], frames.upright[boxes.image[rows]]
        found.append(table.about_boxes(kind, rows, message, advice, numbers=numbers, size=sizes))
    _refuse_habits(
        table, np.bincount(boxes.image[is_judged], minlength=len(is_sound)), found, options
    )
    return corners, found


def accepting(kinds: Collection[str]) -> dict[str, Any]:
    """Return the options that go on in spite of many problems of these kinds."""
    has_errors = any(SEVERITIES[kind] is Severity.ERROR for kind in kinds)
    return ({"accept": list(kinds)} if kinds else {}) | ({"on_error": "skip"} if has_errors else {})


def _refuse_habits(
    table: Annotations, judged: Ints, found: list[Finding], options: SourceOptions
) -> None:
    """Stop if many boxes do not fit, in the source or in a split. `judged` counts each image's."""
    misfits = [f for f in found if f.kind in MISFITS and f.kind not in options.accept and len(f)]
    if not misfits:
        return
    boxes = np.unique(np.concatenate([np.asarray(finding.boxes) for finding in misfits]))
    counts = np.bincount(table.boxes.image[boxes], minlength=len(judged))
    parts = [("", np.arange(len(judged))), *group_rows(table.images.splits).items()]
    for split, rows in parts:
        count, total = int(counts[rows].sum()), int(judged[rows].sum())
        if is_many(count, total):
            first = boxes[np.isin(table.boxes.image[boxes], rows)][:1]
            kinds = ", ".join(f"{len(finding):,} {finding.kind}" for finding in misfits)
            choices = [accepting([finding.kind for finding in misfits])]
            message = "{bad:,} of {total:#box}{where} do not fit their images ({kinds})"
            advice = "check that the labels are for these images; if they are, {advice}"
            values = {"bad": count, "total": total, "where": f" in {split}" * bool(split)}
            values |= {"kinds": kinds, "advice": advise(choices)}
            raise stop(
                table.about_boxes("many-repairs", first, message, advice, choices, "", **values)
            )
