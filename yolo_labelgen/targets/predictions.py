"""A network's raw outputs, read as a box, a score and a class for every slot."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import Floats, Ints
from .grids import Grid, expect_shapes
from .schemes import OFFSETS, Scheme

_LARGEST_LOG = 30  # exp() of more overflows a float32 area


class Predictions(NamedTuple):
    """All S slots, by grid, row, column and anchor, behind the outputs' batch axis if any."""

    boxes: Floats  # (S, 4) float32 `cxcywh` in canvas pixels
    scores: Floats  # (S,) float32
    classes: Ints  # (S,) int32


def read_outputs(
    outputs: Sequence[ArrayLike], grids: tuple[Grid, ...], scheme: Scheme, num_classes: int
) -> Predictions:
    tensors = [np.asarray(tensor) for tensor in outputs]
    batch = tensors[0].shape[:-4] if tensors else ()
    expect_shapes("outputs", tensors, [(*batch, *g.slot_shape, 5 + num_classes) for g in grids])
    boxes, scores, classes = [], [], []
    for grid, tensor in zip(grids, tensors, strict=True):
        raw = tensor.reshape(*batch, -1, tensor.shape[-1])
        code = raw[..., scheme.box].astype(np.float64)
        code[..., :2] = _sigmoid(code[..., :2])
        code[..., 2:] = np.minimum(code[..., 2:], _LARGEST_LOG)
        every_slot = np.indices(grid.slot_shape).reshape(3, -1).T
        boxes.append(OFFSETS.decode(code, grid.slots_at(every_slot)))
        objectness = raw[..., scheme.predicted_objectness]
        scores.append(_sigmoid(objectness) * _sigmoid(raw[..., 5:].max(axis=-1)))
        classes.append(raw[..., 5:].argmax(axis=-1))
    return Predictions(
        np.concatenate(boxes, axis=-2, dtype=np.float32),
        np.concatenate(scores, axis=-1, dtype=np.float32),
        np.concatenate(classes, axis=-1, dtype=np.int32),
    )


def _sigmoid(values: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(values.astype(np.float64) / 2)
