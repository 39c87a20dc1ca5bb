"""Checks and repairs every box, whatever format it came in, and moves it to the canvas."""

from collections import defaultdict

import numpy as np

from ..geometry import Bools, Fit, Floats, Ints, clip, overhang, round_for_canvas, to_cxcywh
from ..settings import Settings, format_size
from .frames import TOLERANCE, Block, Frames

_LEAST_SIDE = 1e-6
_WORDING = {  # what was found, and what to do or what was done
    "bad-number": ("is not finite", "mend it"),
    "negative-size": ("has a negative size", "mend it"),
    "outside-image": ("lies wholly outside its {size} image", "mend it, or see --coords"),
    "zero-area": ("has no area", "it was dropped"),
    "swapped-corners": ("has its corners swapped", "they were sorted"),
    "clipped": ("reaches outside its {size} image", "it was clipped"),
    "repeated-box": ("is an exact repeat", "it was dropped"),
}


def place_boxes(frames: Frames, settings: Settings) -> Floats:
    """(M, 4) `cxcywh` as stored. A box that is left out gets class -1 in the table."""
    table = frames.table
    placed = np.zeros((len(table.owners), 4), np.float32)
    found: dict[str, list[Ints]] = defaultdict(list)
    for block in frames.blocks():
        placed[block.boxes], kept, faults = _place_block(frames, block, settings)
        table.classes[block.boxes][~kept] = -1
        for kind, mask in faults.items():
            found[kind].append(np.flatnonzero(mask) + block.boxes.start)

    for kind, parts in found.items():

        def word(box: int, text: str = _WORDING[kind][0]) -> str:
            size = format_size(frames.extents[table.owners[box]])
            return f"box {table.written(box)} ({table.layout}) {text.format(size=size)}"

        advice = _WORDING[kind][1]
        if kind == "outside-image" and table.relative:
            advice = "YOLO labels are fractions from 0 to 1: divide pixels by the image's size"
        table.flag_boxes(kind, np.concatenate(parts), word, advice)
    return placed


def _place_block(
    frames: Frames, block: Block, settings: Settings
) -> tuple[Floats, Bools, dict[str, Bools]]:
    table, faults = frames.table, {}
    alive = table.classes[block.boxes] >= 0

    def drop(kind: str, mask: Bools) -> None:
        faults[kind] = alive & mask
        alive[mask] = False

    xyxy, extents = frames.corners(block), frames.extents.take(block.owners, 0)
    drop("bad-number", ~np.isfinite(xyxy[:, 0] + xyxy[:, 1] + xyxy[:, 2] + xyxy[:, 3]))
    inside_out = (xyxy[:, 2] < xyxy[:, 0]) | (xyxy[:, 3] < xyxy[:, 1])
    if table.layout != "xyxy":
        drop("negative-size", inside_out)
    xyxy[inside_out] = np.sort(xyxy[inside_out].reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    # An image that is missing, or not the size that it declares, has its own error.
    alive &= frames.known[block.owners]
    if settings.coords != "declared":
        alive &= ~frames.misdeclared[block.owners]
    drop("zero-area", _is_flat(xyxy))
    clipped = clip(xyxy, extents)
    drop("outside-image", _is_flat(clipped))
    faults["swapped-corners"] = alive & inside_out
    faults["clipped"] = alive & (overhang(xyxy, extents) > TOLERANCE)

    moved = Fit(*frames.to_canvas.take(block.owners, 0).T).to_canvas(to_cxcywh(clipped))
    placed = round_for_canvas(moved, settings.size)
    drop("repeated-box", _repeats(placed, table.classes[block.boxes], block.owners, alive))
    return placed, alive, faults


def _is_flat(xyxy: Floats) -> Bools:
    return (xyxy[:, 2] - xyxy[:, 0] < _LEAST_SIDE) | (xyxy[:, 3] - xyxy[:, 1] < _LEAST_SIDE)


def _repeats(boxes: Floats, classes: Ints, owners: Ints, alive: Bools) -> Bools:
    """Boxes equal to an earlier one of their image. Sums find suspects; rows decide."""
    sums = owners * 8192.5 + classes + (boxes * np.array([1, 0.618, 0.3819, 0.2361])).sum(axis=1)
    ordered = np.sort(sums)
    suspects = np.flatnonzero(np.isin(sums, ordered[1:][ordered[1:] == ordered[:-1]]) & alive)
    repeats = np.zeros(len(boxes), bool)
    if len(suspects):
        rows = np.column_stack([boxes[suspects], classes[suspects], owners[suspects]])
        repeats[np.delete(suspects, np.unique(rows, axis=0, return_index=True)[1])] = True
    return repeats
