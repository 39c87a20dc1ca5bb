"""Reads a network's raw outputs as boxes, scores and classes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import Floats, Ints, blocks, iou, to_xyxy
from ..problems.errors import UsageError
from ..settings.specs import LabelSettings
from .grids import Grid, make_grids
from .schemes import OFFSETS, Scheme, Takes

_LARGEST_LOG = 30  # The exp() of more overflows a float32 area.
_LAYOUTS = ("yxac", "fyx", "yxf", "ayxc", "acyx")
"""The orders of an output's axes: row y, column x, anchor a, channel c, or those two folded."""


class Detections(NamedTuple):
    boxes: Floats  # (K, 4) float32 `cxcywh` in canvas pixels
    scores: Floats  # (K,) float32
    classes: Ints  # (K,) int32


class _Outputs(NamedTuple):
    tensors: list[Floats]  # Each has the axes batch, row, column, anchor and channel.
    size: tuple[int, int]
    batched: bool


class OutputReader:
    def __init__(self, settings: LabelSettings, scheme: Scheme, num_classes: int) -> None:
        self._settings, self._scheme = settings, scheme
        self._anchors = len(settings.anchors) // len(settings.strides)
        self._channels = 5 + num_classes

    def canvas_of(self, outputs: Sequence[ArrayLike]) -> tuple[int, int]:
        return self._arrange(outputs).size

    def every_slot(self, outputs: Sequence[ArrayLike], sigmoid: str | None) -> Detections:
        """Decode all slots by grid, row, column and anchor, behind any batch axis."""
        mode, arranged = self._mode(sigmoid), self._arrange(outputs)
        parts = []
        for grid, tensor in zip(self._grids(arranged), arranged.tensors, strict=True):
            raw = tensor.reshape(len(tensor), -1, self._channels)
            where = np.indices(grid.slot_shape).reshape(3, -1).T
            parts.append(self._decode(raw, grid, where, mode))
        columns = (np.concatenate(column, axis=1) for column in zip(*parts, strict=True))
        return Detections._make(column if arranged.batched else column[0] for column in columns)

    def detect(
        self, outputs: Sequence[ArrayLike], threshold: float, limit: float, sigmoid: str | None
    ) -> Detections | list[Detections]:
        if not (0 <= threshold <= 1 and 0 <= limit <= 1):
            raise UsageError("detect needs threshold and iou from 0 to 1")
        mode, arranged = self._mode(sigmoid), self._arrange(outputs)
        grids, results = self._grids(arranged), []
        for tensors in zip(*arranged.tensors, strict=True):
            parts = []
            for grid, tensor in zip(grids, tensors, strict=True):
                # No score is above its objectness, so most slots need not be decoded.
                objectness = _squash(tensor[..., self._scheme.predicted_objectness], mode)
                likely = objectness >= threshold
                parts.append(self._decode(tensor[likely], grid, np.argwhere(likely), mode))
            found = Detections._make(map(np.concatenate, zip(*parts, strict=True)))
            results.append(suppress(_take(found, found.scores >= threshold), limit))
        return results if arranged.batched else results[0]

    def _mode(self, sigmoid: str | None) -> str:
        if sigmoid is None and self._scheme.takes is not Takes.ALL:
            return "all"
        if sigmoid not in ("all", "scores", "none"):
            raise UsageError(
                'say which channels your loss passed through a sigmoid: sigmoid="all" for dx, dy'
                ' and the scores, "scores" for objectness and the classes alone, or "none"'
            )
        return sigmoid

    def _grids(self, arranged: _Outputs) -> tuple[Grid, ...]:
        return make_grids(arranged.size, self._settings, self._channels, "yxac")

    def _decode(self, raw: Floats, grid: Grid, where: Ints, mode: str) -> Detections:
        """Decode (..., K, 5 + C) channels of the slots at (K, 3) rows, columns and anchors."""
        code, logits = raw[..., self._scheme.box].astype(np.float64), raw[..., 5:]
        if mode == "all":
            code[..., :2] = _squash(code[..., :2], mode)
        code[..., 2:] = np.minimum(code[..., 2:], _LARGEST_LOG)
        best = logits.max(axis=-1)
        if self._scheme.takes is Takes.BEST_PER_GRID and mode != "none":  # Its loss is a softmax.
            chance = 1 / np.exp(logits - best[..., None]).sum(axis=-1)
        else:
            chance = _squash(best, mode)
        return Detections(
            OFFSETS.decode(code, grid.slots_at(where)).astype(np.float32),
            (_squash(raw[..., self._scheme.predicted_objectness], mode) * chance).astype(
                np.float32
            ),
            logits.argmax(axis=-1).astype(np.int32),
        )

    def _arrange(self, outputs: Sequence[ArrayLike]) -> _Outputs:
        """Find the order of axes under which all outputs are grids of one canvas."""
        arrays, strides = [_as_array(output) for output in outputs], self._settings.strides
        for layout in (self._scheme.layout, *_LAYOUTS) if len(arrays) == len(strides) else ():
            tensors = [t for array in arrays if (t := self._by_slot(array, layout)) is not None]
            sizes = {
                (t.shape[2] * stride, t.shape[1] * stride, len(t))
                for t, stride in zip(tensors, strides, strict=False)
            }
            if len(tensors) == len(arrays) and len(sizes) == 1:
                return _Outputs(tensors, sizes.pop()[:2], arrays[0].ndim > len(layout))
        anchors, channels = self._anchors, self._channels
        raise UsageError(
            f"outputs have shapes {[array.shape for array in arrays]}; expected one for each of"
            f" the strides {strides}, in that order, of shape (rows, columns, {anchors},"
            f" {channels}) or ({anchors * channels}, rows, columns)"
        )

    def _by_slot(self, array: Floats, layout: str) -> Floats | None:
        if array.ndim - len(layout) not in (0, 1):
            return None
        batch = array if array.ndim > len(layout) else array[None]
        axes = "yxf" if "f" in layout else "yxac"
        moved = batch.transpose(0, *(1 + layout.index(axis) for axis in axes))
        slot = self._anchors, self._channels
        if moved.shape[3:] not in (slot, (slot[0] * slot[1],)):
            return None
        return moved.reshape(*moved.shape[:3], *slot)


def suppress(found: Detections, limit: float) -> Detections:
    """Sort by score, and drop each box that overlaps a better kept one of its class too much."""
    found = _take(found, np.argsort(-found.scores, kind="stable"))
    xyxy, kept = to_xyxy(found.boxes.astype(np.float64)), np.ones(len(found.scores), bool)
    with np.errstate(invalid="ignore"):  # Two boxes with no area have no IoU, and both stay.
        for class_id in set(found.classes.tolist()):
            members = np.flatnonzero(found.classes == class_id)
            for block in blocks(len(members), 128):
                rows, earlier = members[block], members[: block.start]
                better = xyxy[earlier[kept[earlier]]]
                kept[rows] = ~(iou(xyxy[rows, None], better) > limit).any(axis=1)
                rows = rows[kept[rows]]
                beats = np.triu(iou(xyxy[rows, None], xyxy[rows]) > limit, 1)
                for row in np.flatnonzero(beats.any(axis=1)):
                    if kept[rows[row]]:
                        kept[rows[beats[row]]] = False
    return _take(found, kept)


def _take(found: Detections, rows: Any) -> Detections:
    return Detections._make(column[rows] for column in found)


def _as_array(output: Any) -> Floats:
    """Accept a torch tensor wherever it lies, without importing torch."""
    return np.asarray(output.detach().cpu().float() if hasattr(output, "detach") else output)


def _squash(values: Floats, mode: str) -> Floats:
    """Bring values between 0 and 1, by a sigmoid unless the loss had none."""
    wide = values.astype(np.float64)
    return wide.clip(0, 1) if mode == "none" else 0.5 + 0.5 * np.tanh(wide / 2)
