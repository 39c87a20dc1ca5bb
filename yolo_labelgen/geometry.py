"""Boxes, their overlaps, and the fit of an image on the canvas.

Coordinates are continuous: an image spans 0..W, 0..H. A box is a row of four numbers, named
`cxcywh` (centre and size), `ltwh` (left, top and size) or `xyxy` (two corners).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def to_xyxy(boxes: Floats, layout: str = "cxcywh") -> Floats:
    """(..., 4) boxes in `layout` as new corners."""
    first, second = boxes[..., :2], boxes[..., 2:]
    if layout == "cxcywh":
        first, second = first - second / 2, first + second / 2
    elif layout == "ltwh":
        second = first + second
    return np.concatenate([first, second], axis=-1)


def to_cxcywh(xyxy: Floats) -> Floats:
    low, high = xyxy[..., :2], xyxy[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def clip(xyxy: Floats, size: ArrayLike) -> Floats:
    """Corners held within 0..width, 0..height; `size` is (2,), or (M, 2) for one a box."""
    return np.clip(xyxy, 0, np.tile(size, 2))


def overhang(xyxy: Floats, size: ArrayLike) -> Floats:
    """(M,) how far each box reaches out of 0..width, 0..height; negative if it stays inside."""
    beyond = np.maximum(-xyxy[:, :2], xyxy[:, 2:] - np.asarray(size))
    furthest: Floats = np.maximum(beyond[:, 0], beyond[:, 1])
    return furthest


def iou(a: Floats, b: Floats) -> Floats:
    """The IoU of `xyxy` boxes, broadcast over all axes but the last."""
    ax1, ay1, ax2, ay2 = (a[..., side] for side in range(4))
    bx1, by1, bx2, by2 = (b[..., side] for side in range(4))
    shared = overlap(ax1, ax2, bx1, bx2) * overlap(ay1, ay2, by1, by2)
    return shared / ((ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - shared)


def overlap(a_low: Floats, a_high: Floats, b_low: Floats, b_high: Floats) -> Floats:
    """The length that two intervals share."""
    length: Floats = np.minimum(a_high, b_high) - np.maximum(a_low, b_low)
    return np.maximum(length, 0, out=length)


def shape_iou(sizes: Floats, anchors: Floats) -> Floats:
    """(M, A) IoU of (M, 2) sizes with (A, 2) anchors, their centres aligned."""
    w, h, anchor_w, anchor_h = sizes[:, :1], sizes[:, 1:], anchors[:, 0], anchors[:, 1]
    shared: Floats = np.minimum(w, anchor_w) * np.minimum(h, anchor_h)
    return shared / (w * h + anchor_w * anchor_h - shared)


def round_for_canvas(boxes: Floats, size: tuple[int, int]) -> Floats:
    """(M, 4) `cxcywh` boxes as they are stored: float32, each centre inside a cell."""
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
        """(M, 4) `cxcywh` in the source image's pixels to the same in canvas pixels."""
        scale, shift = self._terms()
        return _rows(boxes) * scale + shift

    def to_source(self, boxes: ArrayLike) -> Floats:
        """(M, 4) `cxcywh` in canvas pixels to the same in the source image's pixels."""
        scale, shift = self._terms()
        return (_rows(boxes) - shift) / scale

    def _terms(self) -> tuple[Floats, Floats]:
        sx, sy, x, y = self
        return np.array([sx, sy, sx, sy]).T, np.array([x, y, 0 * x, 0 * y]).T


def _rows(boxes: ArrayLike) -> Floats:
    return np.asarray(boxes, np.float64).reshape(-1, 4)


def fit_images(sizes: Ints, canvas: tuple[int, int], resize: str) -> Floats:
    """(N, 4) rows of `Fit` for images of (N, 2) width and height."""
    room = np.array(canvas)
    if resize == "stretch":
        sides = np.broadcast_to(room, sizes.shape)
    else:
        sides = np.maximum(np.rint(sizes * (room / sizes).min(axis=1, keepdims=True)), 1)
    offsets = (room - sides) // 2 if resize == "letterbox" else np.zeros_like(sides)
    return np.hstack([sides / sizes, offsets])


def offsets_of(counts: ArrayLike) -> Ints:
    """(N + 1,) bounds of N runs of these lengths, laid end to end."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def owners_of(offsets: Ints) -> Ints:
    """For each item of the runs that `offsets` bound, the number of its run."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
