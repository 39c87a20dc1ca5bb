"""Boxes, their overlaps, and the fit of an image on the canvas.

Coordinates are continuous: an image spans 0..W, 0..H. A box is a row of four numbers, named
`cxcywh` (centre and size), `ltwh` (left, top and size) or `xyxy` (two corners).
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]
Texts = NDArray[Any]  # It holds `str` objects.


def to_xyxy(boxes: Floats, layout: str = "cxcywh") -> Floats:
    """Return (..., 4) boxes that are written in `layout` as a new array of corners."""
    first, second = boxes[..., :2], boxes[..., 2:]
    if layout == "cxcywh":
        first, second = first - second / 2, first + second / 2
    elif layout == "ltwh":
        second = first + second
    return np.concatenate([first, second], axis=-1)


def to_cxcywh(xyxy: Floats) -> Floats:
    low, high = xyxy[..., :2], xyxy[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def from_xyxy(xyxy: Floats, layout: str) -> Floats:
    """Return (..., 4) corners as they would be written in `layout`."""
    if layout == "ltwh":
        return np.concatenate([xyxy[..., :2], xyxy[..., 2:] - xyxy[..., :2]], axis=-1)
    return to_cxcywh(xyxy) if layout == "cxcywh" else xyxy


def area(xyxy: Floats) -> Floats:
    """Return each box's area, which is zero for a box that is inside out."""
    sides = np.maximum(xyxy[..., 2:] - xyxy[..., :2], 0)
    product: Floats = sides[..., 0] * sides[..., 1]
    return product


def clip(xyxy: Floats, size: ArrayLike) -> Floats:
    """Hold corners within 0..width, 0..height. `size` is (2,), or (M, 2) with one a box."""
    return np.clip(xyxy, 0, np.tile(size, 2))


def overhang(xyxy: Floats, size: ArrayLike) -> Floats:
    """Return how far each box reaches out of 0..width, 0..height. Inside, it is negative."""
    beyond = np.maximum(-xyxy[:, :2], xyxy[:, 2:] - np.asarray(size))
    furthest: Floats = np.maximum(beyond[:, 0], beyond[:, 1])
    return furthest


def iou(a: Floats, b: Floats) -> Floats:
    """Return the IoU of `xyxy` boxes, broadcast over all axes but the last."""
    ax1, ay1, ax2, ay2 = (a[..., side] for side in range(4))
    bx1, by1, bx2, by2 = (b[..., side] for side in range(4))
    shared = overlap(ax1, ax2, bx1, bx2) * overlap(ay1, ay2, by1, by2)
    return shared / ((ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared)


def overlap(a_low: Floats, a_high: Floats, b_low: Floats, b_high: Floats) -> Floats:
    """Return the length that two intervals share."""
    length: Floats = np.minimum(a_high, b_high) - np.maximum(a_low, b_low)
    return np.maximum(length, 0, out=length)


def shape_iou(sizes: Floats, anchors: Floats) -> Floats:
    """Return the (M, A) IoU of (M, 2) sizes with (A, 2) anchors, when their centres coincide."""
    w, h, anchor_w, anchor_h = sizes[:, :1], sizes[:, 1:], anchors[:, 0], anchors[:, 1]
    shared: Floats = np.minimum(w, anchor_w) * np.minimum(h, anchor_h)
    return shared / (w * h + anchor_w * anchor_h - shared)


def round_for_canvas(boxes: Floats, size: tuple[int, int]) -> Floats:
    """Return (M, 4) `cxcywh` boxes as they are stored: float32, with each centre in a cell."""
    rounded = boxes.astype(np.float32)
    last = np.nextafter(np.array(size, np.float32), np.float32(0))
    rounded[:, :2] = np.minimum(np.maximum(rounded[:, :2], 0), last)
    return rounded


class Fit(NamedTuple):
    """How an upright image lies on the canvas: canvas = source * scale + offset.

    One value moves both pixels and boxes, so they cannot drift apart. The fields may also be
    (M,) arrays, to move boxes of many images at once.
    """

    scale_x: float
    scale_y: float
    offset_x: float
    offset_y: float

    def to_canvas(self, boxes: ArrayLike) -> Floats:
        """Move (M, 4) `cxcywh` boxes from the source image's pixels to the canvas's."""
        scale, shift = self._terms()
        return _rows(boxes) * scale + shift

    def to_source(self, boxes: ArrayLike) -> Floats:
        """Move (M, 4) `cxcywh` boxes from the canvas's pixels to the source image's."""
        scale, shift = self._terms()
        return (_rows(boxes) - shift) / scale

    def _terms(self) -> tuple[Floats, Floats]:
        sx, sy, x, y = self
        return np.array([sx, sy, sx, sy]).T, np.array([x, y, 0 * x, 0 * y]).T


def _rows(boxes: ArrayLike) -> Floats:
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def fit_images(sizes: Ints, canvas: tuple[int, int], resize: str) -> Floats:
    """Return (N, 4) rows of `Fit` for images of (N, 2) width and height."""
    room = np.array(canvas)
    if resize == "stretch":
        sides = np.broadcast_to(room, sizes.shape)
    else:
        sides = np.maximum(np.rint(sizes * (room / sizes).min(axis=1, keepdims=True)), 1)
    offsets = (room - sides) // 2 if resize == "letterbox" else np.zeros_like(sides)
    return np.hstack([sides / sizes, offsets])


def offsets_of(counts: ArrayLike) -> Ints:
    """Return the (N + 1,) bounds of N runs of these lengths, laid end to end."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def run_of_item(offsets: Ints) -> Ints:
    """Return the number of its run for each item of the runs that `offsets` bound."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def ranges(starts: Ints, counts: Ints) -> Ints:
    """Return `counts[i]` numbers from each `starts[i]` upwards, laid end to end."""
    bounds = offsets_of(counts)
    numbers: Ints = np.repeat(starts - bounds[:-1], counts) + np.arange(bounds[-1])
    return numbers


def is_repeated(keys: NDArray[Any]) -> Bools:
    """Tell which keys occur more than once."""
    ordered = np.sort(keys)
    return np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]])


def blocks(count: int, size: int = 1 << 15) -> list[slice]:
    """Cut `count` rows into slices. Working by blocks keeps temporary arrays small."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def run_blocks(offsets: Ints, size: int = 1 << 15) -> list[slice]:
    """Cut the runs that `offsets` bound into slices of whole runs, with about `size` items each."""
    starts = offsets.searchsorted(np.arange(size, offsets[-1], size)).tolist()
    return [slice(a, b) for a, b in pairwise(dict.fromkeys([0, *starts, len(offsets) - 1]))]
