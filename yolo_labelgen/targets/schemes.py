"""The label schemes: which channels a taken slot holds, and how they decode again."""

from collections.abc import Callable
from enum import Enum
from typing import NamedTuple

import numpy as np

from ..geometry import Floats, to_cxcywh, to_xyxy


class Slots(NamedTuple):
    """Where K slots lie. Pairs are x, y."""

    cells: Floats  # (K, 2) column and row
    strides: Floats  # (K, 1)
    anchors: Floats  # (K, 2) width and height in canvas pixels
    canvas: Floats  # (4,) width, height, width, height


class BoxCode(NamedTuple):
    """Turns (K, 4) `cxcywh` canvas boxes into four channels, and exactly back again."""

    names: tuple[str, str, str, str]
    encode: Callable[[Floats, Slots], Floats]
    decode: Callable[[Floats, Slots], Floats]


def _to_offsets(boxes: Floats, slots: Slots) -> Floats:
    centres = boxes[:, :2] / slots.strides - slots.cells
    return np.concatenate([centres, np.log(boxes[:, 2:] / slots.anchors)], axis=1)


def _from_offsets(values: Floats, slots: Slots) -> Floats:
    centres = (slots.cells + values[..., :2]) * slots.strides
    return np.concatenate([centres, np.exp(values[..., 2:]) * slots.anchors], axis=-1)


OFFSETS = BoxCode(("dx", "dy", "tw", "th"), _to_offsets, _from_offsets)
CELLS = BoxCode(
    ("dx", "dy", "w in cells", "h in cells"),
    lambda boxes, slots: boxes / slots.strides - np.pad(slots.cells, ((0, 0), (0, 2))),
    lambda values, slots: (values + np.pad(slots.cells, ((0, 0), (0, 2)))) * slots.strides,
)
CENTRES = BoxCode(
    ("cx", "cy", "w", "h"),
    lambda boxes, slots: boxes / slots.canvas,
    lambda values, slots: values * slots.canvas,
)
CORNERS = BoxCode(
    ("x1", "y1", "x2", "y2"),
    lambda boxes, slots: to_xyxy(boxes) / slots.canvas,
    lambda values, slots: to_cxcywh(values * slots.canvas),
)


def _area_ratio(boxes: Floats, slots: Slots) -> Floats:
    box, anchor = boxes[:, 2] * boxes[:, 3], slots.anchors[:, 0] * slots.anchors[:, 1]
    ratio: Floats = np.minimum(box, anchor) / np.maximum(box, anchor)
    return ratio


def _loss_weight(boxes: Floats, slots: Slots) -> Floats:
    return 2 - boxes[:, 2] * boxes[:, 3] / float(slots.canvas[0] * slots.canvas[1])


SCALARS: dict[str, Callable[[Floats, Slots], Floats | float]] = {
    "objectness": lambda boxes, slots: 1.0,
    "area ratio": _area_ratio,
    "loss weight": _loss_weight,
}


class Takes(Enum):
    """Which of the slots in its cells a box takes."""

    ALL = "all"
    BEST = "the one whose anchor fits best"
    BEST_PER_GRID = "the best one on each grid"


class Scheme(NamedTuple):
    """A slot holds the scalars `before`, the box, the scalars `after`, and then its class."""

    code: BoxCode
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ("objectness",)
    takes: Takes = Takes.BEST
    one_hot: bool = True  # Otherwise one channel holds the class id.
    ignore_iou: float | None = None  # By default, free slots above this IoU hold objectness -1.
    layout: str = "yxac"  # This is the order of the axes for row, column, anchor and channel.

    @property
    def leading(self) -> tuple[str, ...]:
        """The names of the channels that come before the class."""
        return (*self.before, *self.code.names, *self.after)

    @property
    def box(self) -> slice:
        return slice(len(self.before), len(self.before) + 4)

    @property
    def objectness(self) -> int:
        """The channel that is above zero in taken slots alone."""
        return 0 if self.before else len(self.leading) - 1

    @property
    def predicted_objectness(self) -> int:
        """The same among a network's outputs, which have no other scalar."""
        return min(self.objectness, 4)


SCHEMES = {
    "all-anchors": Scheme(OFFSETS, ("area ratio",), (), Takes.ALL),
    "best-anchor": Scheme(OFFSETS, ignore_iou=0.7),
    "best-per-grid": Scheme(
        CELLS, ("objectness",), (), Takes.BEST_PER_GRID, False, ignore_iou=0.5, layout="ayxc"
    ),
    "keras-yolo3": Scheme(CENTRES),
    "yolov3-tf2": Scheme(CORNERS, one_hot=False),
    "paddledetection": Scheme(OFFSETS, after=("loss weight", "objectness"), layout="acyx"),
    "none": Scheme(OFFSETS),  # It has no tensors, and its predictions decode as best-anchor's do.
}
