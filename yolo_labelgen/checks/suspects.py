"""Finds boxes that are valid, but deserve a look. `check` and `show --problem` both ask."""

from typing import NamedTuple

import numpy as np

from ..geometry import Floats, Ints, iou, run_blocks, run_of_item, to_xyxy

TINY_PIXELS = 2
DOUBLED_IOU = 0.7
_ODD_DEVIATIONS, _ODD_FACTOR, _ENOUGH = 3.5, 1.5, 10


def tiny_boxes(boxes: Floats) -> Ints:
    return np.flatnonzero(np.minimum(boxes[:, 2], boxes[:, 3]) < TINY_PIXELS)


def doubled_boxes(boxes: Floats, offsets: Ints) -> Ints:
    """Return (K, 2) pairs of `cxcywh` boxes, the earlier first, that seem to be on one object.

    Two such boxes have close centres. So each sample's boxes are sorted by x, and each box is
    compared with its next neighbour, then with the one after, for as long as they are close.
    """
    pairs = [np.empty((0, 2), np.int64)]
    for block in run_blocks(offsets):
        bounds = offsets[block.start : block.stop + 1]
        some = boxes[bounds[0] : bounds[-1]]
        along = run_of_item(bounds) * 1e5 + some[:, 0]
        order = along.argsort()
        along, xyxy = np.append(along[order], np.inf), to_xyxy(some[order].astype(np.float64))
        reach, active, step = along[:-1] + 0.25 * some[order, 2], np.arange(len(some)), 1
        while len(active := active[along[active + step] < reach[active]]):
            is_doubled = iou(xyxy[active], xyxy[active + step]) > DOUBLED_IOU
            found = active[is_doubled]
            pairs.append(np.sort(bounds[0] + order[np.column_stack([found, found + step])], axis=1))
            active, step = active[~is_doubled], step + 1
    joined = np.concatenate(pairs)
    return joined[joined[:, 1].argsort(kind="stable")]


class Oddness(NamedTuple):
    """How far each box is from its class's usual one. A score above 1 is odd."""

    scores: Floats
    ratios: Floats  # Each box's measure is so many times its class's median.


def odd_sizes(boxes: Floats, classes: Ints) -> Oddness:
    return _oddness(np.log(boxes[:, 2] * boxes[:, 3]) / 2, classes)


def odd_shapes(boxes: Floats, classes: Ints) -> Oddness:
    return _oddness(np.log(boxes[:, 2] / boxes[:, 3]), classes)


def _oddness(logs: Floats, classes: Ints) -> Oddness:
    """Use each class's median and median deviation, which the odd boxes themselves do not move."""
    order, counts = classes.astype(np.int16).argsort(kind="stable"), np.bincount(classes)
    middles, limits = np.zeros(len(counts), logs.dtype), np.full(len(counts), np.inf, logs.dtype)
    for class_id, members in enumerate(np.split(order, counts.cumsum()[:-1])):
        if len(members) >= _ENOUGH:
            some = logs[members[:: len(members) // 20_000 + 1]]
            middles[class_id] = np.median(some)
            deviation = 1.4826 * np.median(np.abs(some - middles[class_id]))
            limits[class_id] = max(_ODD_DEVIATIONS * deviation, np.log(_ODD_FACTOR))
    away = logs - middles[classes]
    return Oddness(np.abs(away) / limits[classes], np.exp(away))
