"""The label schemes: which channels a taken slot holds, and how they decode again."""

from collections.abc import Callable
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
    """(K, 4) `cxcywh` canvas boxes to four channels and back: decode(encode(b)) == b."""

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


class Scheme(NamedTuple):
    """A slot holds the scalars `before`, the box, the scalars `after`, and then its class."""

    code: BoxCode
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ("objectness",)
    every_anchor: bool = False  # a box takes all its slots, not only the best
    one_hot: bool = True  # else one channel holds the class id
    marks_ignored: bool = False  # free slots close to a box hold objectness -1
    channels_first: bool = False  # anchor, channel, row, column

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
    "all-anchors": Scheme(OFFSETS, before=("area ratio",), after=(), every_anchor=True),
    "best-anchor": Scheme(OFFSETS, marks_ignored=True),
    "keras-yolo3": Scheme(CENTRES),
    "yolov3-tf2": Scheme(CORNERS, one_hot=False),
    "paddledetection": Scheme(OFFSETS, after=("loss weight", "objectness"), channels_first=True),
    "none": Scheme(OFFSETS),  # has no tensors; predictions decode as for best-anchor
}
