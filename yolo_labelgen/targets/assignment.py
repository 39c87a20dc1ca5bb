"""Which box takes which slot, and which free slots are left out of the loss."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..geometry import Floats, Ints, iou, overlap, shape_iou, to_xyxy
from .grids import AnchorTable
from .schemes import Takes


class Assignment(NamedTuple):
    """The K taken slots, and the boxes that did not get what they asked for."""

    addresses: Ints  # (K,)
    boxes: Ints  # (K,) the box in each slot
    anchors: Ints  # (K,) its anchor, as a row of the anchor table
    cells: Floats  # (K, 2) its column and row
    moved: dict[int, float]  # boxes given another slot, with that anchor's shape IoU
    lost: list[int]  # boxes with no slot


def assign(
    table: AnchorTable, boxes: Floats, images: Ints | None, count: int, takes: Takes, keep: bool
) -> Assignment:
    """Give out the slots of a batch. Of two boxes that claim one slot, the later wins.

    Args:
        table: The A anchors. A box has one slot for each, in the cell that holds its centre.
        boxes: (M, 4) `cxcywh` in canvas pixels, with centres inside the canvas. M may be zero.
        images: (M,) which image of the batch each box is on, or `None` for a single image.
        count: The number of images in the batch, including those with no box.
        takes: Which of its A slots a box claims.
        keep: Whether a box that is left with no slot may take another of its A slots.
    """
    width = len(table.sizes)
    cells, own_slots = _own_slots(table, boxes, images, count)

    # A claim is the number box * A + anchor.
    if takes is Takes.ALL:
        claims = np.arange(own_slots.size)
    else:
        fits = shape_iou(boxes[:, 2:], table.sizes)
        if takes is Takes.BEST:
            best = fits.argmax(axis=1)[:, None]
        else:
            grids = np.arange(len(table.of_grid))
            best = table.of_grid[grids, fits[:, table.of_grid].argmax(axis=2)]
        claims = (np.arange(0, own_slots.size, width)[:, None] + best).ravel()
    addresses = own_slots.take(claims)
    moved: dict[int, float] = {}
    lost: list[int] = []
    order = addresses.argsort(kind="stable")
    ordered = addresses.take(order)
    beaten = ordered[:-1] == ordered[1:]
    if beaten.any():
        won = np.append(~beaten, True)
        claims, addresses = claims.take(order[won]), ordered[won]
        held = np.bincount(claims // width, minlength=len(boxes))
        lost = np.flatnonzero(held == 0).tolist()
        if lost and keep:
            near = np.zeros(len(claims), bool)  # It marks those boxes' slots, and a few others.
            near.put(addresses.searchsorted(own_slots[lost]), True, mode="clip")
            holders = dict(zip(addresses[near].tolist(), claims[near].tolist(), strict=True))
            fits = shape_iou(boxes[lost, 2:], table.sizes)
            moved = _rescue(lost, own_slots[lost], fits, holders, held.tolist())
            lost = [box for box in lost if box not in moved]
            claims = np.append(claims[~near], list(holders.values()))
            addresses = own_slots.take(claims)
    taken_by, anchors = np.divmod(claims, width)
    return Assignment(
        addresses, taken_by, anchors, cells.reshape(-1, 2).take(claims, 0), moved, lost
    )


def _own_slots(
    table: AnchorTable, boxes: Floats, images: Ints | None, count: int
) -> tuple[Floats, Ints]:
    """Return each box's (M, A, 2) cells, and the (M, A) addresses of its slots in them."""
    cells = np.floor(boxes[:, None, :2] / table.strides)
    whole = cells.astype(np.int64)
    image = None if images is None else images[:, None]
    return cells, table.address(slice(None), whole[..., 0], whole[..., 1], image, count)


def _rescue(
    homeless: list[int], own_slots: Ints, fits: Floats, holders: dict[int, int], held: list[int]
) -> dict[int, float]:
    """Give each box the best of its slots that is free, or whose holder has another."""
    width = fits.shape[1]
    preferences = np.argsort(-fits, axis=1, kind="stable").tolist()
    moved = {}
    for row, (box, addresses) in enumerate(zip(homeless, own_slots.tolist(), strict=True)):
        for anchor in preferences[row]:
            claim = holders.get(addresses[anchor])
            if claim is not None:
                if held[claim // width] == 1:
                    continue
                held[claim // width] -= 1
            holders[addresses[anchor]] = box * width + anchor
            held[box] = 1
            moved[box] = float(fits[row, anchor])
            break
    return moved


def similar_slots(
    table: AnchorTable, boxes: Floats, images: Ints | None, count: int, threshold: float
) -> Iterator[tuple[Ints, Ints]]:
    """Yield addresses and anchors of the boxes' own slots with shape IoU above `threshold`."""
    similar = shape_iou(boxes[:, 2:], table.sizes) > threshold
    yield _own_slots(table, boxes, images, count)[1][similar], np.nonzero(similar)[1]


def near_slots(
    table: AnchorTable, boxes: Floats, images: Ints | None, count: int, threshold: float
) -> Iterator[tuple[Ints, Ints]]:
    """Yield addresses and anchors of slots whose anchor has IoU above `threshold` with a box.

    The IoU of two boxes is at most that of their extents along either axis. So anchors are
    sifted by size, then their columns, then the rows, and few slots are left to measure in full.
    """
    (left, right), (top, bottom) = table.spans
    shortest = np.minimum(table.sizes / 2, table.canvas[:2])  # of a clipped anchor's sides

    def close(low: Floats, high: Floats, box_low: Floats, box_high: Floats) -> tuple[Ints, ...]:
        shared = overlap(low, high, box_low, box_high)
        return np.nonzero(shared * (1 + threshold) > threshold * (high - low + box_high - box_low))

    step = max(1, 2**16 // left.size)
    for start in range(0, len(boxes), step):
        xyxy = to_xyxy(boxes[start : start + step])
        sides = boxes[start : start + step, None, 2:]
        alike = (sides > threshold * shortest) & (threshold * sides < table.sizes)
        box, anchor = np.nonzero(alike[..., 0] & alike[..., 1])
        hit, column = close(left[anchor], right[anchor], xyxy[box, 0, None], xyxy[box, 2, None])
        box, anchor = box[hit], anchor[hit]
        hit, row = close(top[anchor], bottom[anchor], xyxy[box, 1, None], xyxy[box, 3, None])
        box, anchor, column = box[hit], anchor[hit], column[hit]
        ends = left[anchor, column], top[anchor, row], right[anchor, column], bottom[anchor, row]
        near = iou(np.array(ends).T, xyxy[box]) > threshold
        image = None if images is None else images[start + box]
        yield table.address(anchor, column, row, image, count)[near], anchor[near]
