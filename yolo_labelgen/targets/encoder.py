"""The one encoder: `convert` stores what it gives, and training code calls it on live boxes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..geometry import (
    Bools,
    Floats,
    Ints,
    clip,
    iou,
    round_for_canvas,
    run_blocks,
    run_of_item,
    to_xyxy,
)
from ..manifest import load_manifest
from ..problems.errors import UsageError
from ..settings.specs import CanvasSettings, ClassOptions, LabelSettings, check_grids
from .assignment import Assignment, assign, near_slots, similar_slots
from .grids import AnchorTable, Grid, make_grids
from .predictions import Detections, OutputReader
from .schemes import SCALARS, SCHEMES, Takes

MAX_LABEL_BYTES = 256_000_000
_LIVE_IGNORE_IOU = 0.7  # `ignore_masks` uses this for schemes that store no -1.
Labels = tuple[Floats, ...]


class SparseLabels(NamedTuple):
    """The values of a batch's labels that may not be zero, and their addresses (see `grids`)."""

    addresses: Ints
    values: Floats


class Encoder:
    """Turns boxes into label tensors and back. The arguments are `convert`'s options.

    Boxes are (M, 4) `cxcywh` in canvas pixels, and classes are (M,) ids. Labels are one float32
    array a stride, the largest first. `decode(encode(boxes, classes))` holds every box that
    found a slot.
    """

    def __init__(
        self,
        num_classes: int,
        size: int | str | Sequence[int] = CanvasSettings.size,
        targets: str = LabelSettings.targets,
        anchors: str | PathLike[str] | ArrayLike = LabelSettings.anchors,
        strides: str | Sequence[int] = LabelSettings.strides,
        collisions: str = LabelSettings.collisions,
        ignore_iou: float | None = LabelSettings.ignore_iou,
        **later_options: Any,
    ) -> None:
        if unknown := later_options.keys() - LabelSettings.options():
            raise UsageError(f"Encoder has no option {unknown.pop()!r}")
        given: dict[str, Any] = {"targets": targets, "anchors": anchors, "strides": strides}
        given |= {"collisions": collisions, "ignore_iou": ignore_iou}
        settings = LabelSettings.parse(given | later_options)
        self.num_classes = ClassOptions.parse({"num_classes": num_classes}).num_classes or 1
        self.size = CanvasSettings.parse({"size": size}).size
        self.scheme = scheme = SCHEMES[settings.targets]
        check_grids(self.size, settings)
        usual = scheme.ignore_iou or _LIVE_IGNORE_IOU
        self._ignore_iou = usual if settings.ignore_iou is None else settings.ignore_iou
        self.settings = replace(settings, ignore_iou=self._ignore_iou)
        channels = len(scheme.leading) + (self.num_classes if scheme.one_hot else 1)
        self._output_grids = make_grids(self.size, settings, channels, scheme.layout)
        self._outputs = OutputReader(settings, scheme, self.num_classes)
        self._table = AnchorTable(self._output_grids, self.size)
        self.grids = () if settings.targets == "none" else self._output_grids
        """The label tensors: `name`, `stride`, `rows`, `columns`, `anchors`, `shape`."""
        self._length = sum(grid.length for grid in self.grids)
        if 4 * self._length > MAX_LABEL_BYTES:
            raise UsageError(
                f"one image's dense labels would take {4 * self._length / 1e6:,.0f} MB, over the"
                f" limit of {MAX_LABEL_BYTES / 1e6:.0f} MB: use --targets none or a smaller --size"
            )

    @classmethod
    def from_record(cls, num_classes: int, settings: Mapping[str, Any]) -> Encoder:
        """Return the encoder for settings as a manifest or a shard records them."""
        return cls(num_classes, settings["size"], **LabelSettings.parse(settings).record())

    @classmethod
    def from_manifest(cls, path: str | PathLike[str]) -> Encoder:
        """Return a dataset's encoder, given its manifest or its folder. No shard is needed."""
        manifest = load_manifest(path)
        return cls.from_record(len(manifest.classes), manifest.settings)

    @property
    def channels(self) -> list[str]:
        """What a slot holds, in order. "one-hot" stands for one channel a class."""
        last = "one-hot" if self.scheme.one_hot else "class id"
        return [*self.scheme.leading, last] if self.grids else []

    def resized(self, size: int | Sequence[int]) -> Encoder:
        """Return the same encoder for another canvas. The anchors keep their size in pixels."""
        return self.from_record(self.num_classes, self.settings.record() | {"size": size})

    def encode(self, boxes: ArrayLike, classes: ArrayLike) -> Labels:
        """Return one image's label tensors."""
        return tuple(batch[0] for batch in self.encode_batch(boxes, classes, None, 1))

    def encode_batch(
        self, boxes: ArrayLike, classes: ArrayLike, images: Ints | None, count: int
    ) -> Labels:
        """Return the tensors of `count` images, stacked. `images` tells each box's image."""
        if not self.grids:
            return ()
        sparse, _ = self.encode_sparse(boxes, classes, images, count)
        flat = np.zeros(count * self._length, np.float32)
        flat[sparse.addresses] = sparse.values
        tensors = []
        for grid in self.grids:
            end = count * grid.length
            tensors.append(flat[:end].reshape(count, *grid.shape))
            flat = flat[end:]
        return tuple(tensors)

    def encode_sparse(
        self, boxes: ArrayLike, classes: ArrayLike, images: Ints | None, count: int
    ) -> tuple[SparseLabels, Assignment]:
        """Return what `encode_batch` would write into zeros, and who took which slot."""
        scheme, table = self.scheme, self._table
        exact = self._exact_boxes(boxes)
        ids = self._class_ids(classes, len(exact))
        taken = self._assign(exact, images, count)
        held, slots = exact.take(taken.boxes, 0), table.slots(taken.anchors, taken.cells)

        leading = len(scheme.leading)
        values = np.empty((len(held), leading + 1), np.float32)
        values[:, scheme.box] = scheme.code.encode(held, slots)
        for name in scheme.before + scheme.after:
            values[:, scheme.leading.index(name)] = SCALARS[name](held, slots)
        step = table.channel_step.take(taken.anchors)
        addresses = taken.addresses[:, None] + step[:, None] * np.arange(leading + 1)
        if scheme.one_hot:
            addresses[:, leading] += step * ids.take(taken.boxes)
        values[:, leading] = 1 if scheme.one_hot else ids.take(taken.boxes)

        sparse = SparseLabels(addresses.ravel(), values.ravel())
        if scheme.ignore_iou is not None and len(exact):
            sparse = self._with_ignored(sparse, taken, exact, images, count)
        return sparse, taken

    def assign_all(self, boxes: Floats, offsets: Ints) -> Iterator[tuple[int, Assignment]]:
        """Give out slots on the images that `offsets` bound, a few images at a time.

        This yields each block's first box, and its assignment, which counts boxes from there.
        """
        for block in run_blocks(offsets) if self.grids else []:
            bounds = offsets[block.start : block.stop + 1]
            exact = self._exact_boxes(boxes[bounds[0] : bounds[-1]])
            yield int(bounds[0]), self._assign(exact, run_of_item(bounds), len(bounds) - 1)

    def without_slot(self, boxes: Floats, offsets: Ints) -> Ints:
        """Return the numbers of the boxes that get no slot."""
        found = self.assign_all(boxes, offsets)
        return np.array([first + box for first, taken in found for box in taken.lost], np.int64)

    def grids_of(self, taken: Assignment) -> Ints:
        """Return the number of the grid that each taken slot lies in."""
        return self._table.grid[taken.anchors]

    def decode(self, labels: Sequence[ArrayLike]) -> tuple[Floats, Ints]:
        """Return a box and a class for each taken slot, in the order of `taken_slots`."""
        scheme = self.scheme
        boxes: list[Floats] = [np.empty((0, 4))]
        classes: list[Floats | Ints] = [np.empty(0)]
        for grid, where, values in self.taken_slots(labels):
            code = values[:, scheme.box].astype(np.float64)
            boxes.append(scheme.code.decode(code, grid.slots_at(where)))
            class_part = values[:, len(scheme.leading) :]
            classes.append(class_part.argmax(axis=1) if scheme.one_hot else class_part[:, 0])
        return np.concatenate(boxes, dtype=np.float32), np.concatenate(classes).astype(np.int32)

    def taken_slots(self, labels: Sequence[ArrayLike]) -> Iterator[tuple[Grid, Ints, Floats]]:
        """Yield each grid, the (K, 3) row, column and anchor of its taken slots, and the values."""
        tensors = [np.asarray(tensor) for tensor in labels]
        found, expected = ([item.shape for item in items] for items in (tensors, self.grids))
        if found != expected:
            raise UsageError(f"labels have shapes {found}; expected {expected}")
        for grid, tensor in zip(self.grids, tensors, strict=True):
            slots = grid.by_slot(tensor)
            taken = slots[..., self.scheme.objectness] > 0
            yield grid, np.argwhere(taken), slots[taken]

    def decode_predictions(
        self, outputs: Sequence[ArrayLike], sigmoid: str | None = None
    ) -> Detections:
        """Return a box, a score and a class for every slot, from a network's raw outputs.

        `outputs` is one array a stride, for a canvas of any valid size, with channels last or
        first, and with or without a batch axis. A slot's channels are objectness, tx, ty, tw, th
        for `all-anchors` and `best-per-grid`, and otherwise tx, ty, tw, th, objectness. The
        classes follow. `sigmoid` says which channels the loss passed through one: "all" of tx,
        ty, objectness and the classes; only those "scores"; or "none".
        """
        return self._outputs.every_slot(outputs, sigmoid)

    def detect(
        self,
        outputs: Sequence[ArrayLike],
        threshold: float = 0.25,
        iou: float = 0.45,
        sigmoid: str | None = None,
    ) -> Any:
        """Return the `Detections` that score `threshold` or more, with the best first.

        A box is suppressed if a better one of its class has IoU above `iou` with it. `outputs` and
        `sigmoid` are as for `decode_predictions`. With a batch axis, the result is a list that
        has the detections of each image.
        """
        return self._outputs.detect(outputs, threshold, iou, sigmoid)

    def ignore_masks(
        self, outputs: Sequence[ArrayLike], boxes: ArrayLike, sigmoid: str | None = None
    ) -> tuple[Bools, ...]:
        """Apply the -1 rule to one image's predictions, giving a mask of slots for each stride.

        A slot is true if no box takes it, and its predicted box, clipped to the canvas, has IoU
        above `ignore_iou` with one of `boxes`. A mask's axes are rows, columns and anchors.
        """
        if (size := self._outputs.canvas_of(outputs)) != self.size:
            return self.resized(size).ignore_masks(outputs, boxes, sigmoid)
        predicted: Floats = self.decode_predictions(outputs, sigmoid).boxes.astype(np.float64)
        if predicted.ndim != 2:
            raise UsageError("ignore_masks takes the outputs of one image, with no batch axis")
        predicted, exact = clip(to_xyxy(predicted), self.size), self._exact_boxes(boxes)
        near = np.zeros(len(predicted), bool)
        for box in to_xyxy(exact):
            near |= iou(predicted, box) > self._ignore_iou

        taken, masks = self._assign(exact, None, 1), []
        for number, grid in enumerate(self._output_grids):
            mask, near = np.split(near, [np.prod(grid.slot_shape)])
            masks.append(mask.reshape(grid.slot_shape))
            here = self.grids_of(taken) == number
            columns, rows = taken.cells[here].astype(np.int64).T
            masks[-1][rows, columns, self._table.index[taken.anchors[here]]] = False
        return tuple(masks)

    def _assign(self, boxes: Floats, images: Ints | None, count: int) -> Assignment:
        keep = self.settings.collisions == "keep"
        return assign(self._table, boxes, images, count, self.scheme.takes, keep)

    def _with_ignored(
        self,
        sparse: SparseLabels,
        taken: Assignment,
        boxes: Floats,
        images: Ints | None,
        count: int,
    ) -> SparseLabels:
        search = similar_slots if self.scheme.takes is Takes.BEST_PER_GRID else near_slots
        found = search(self._table, boxes, images, count, self._ignore_iou)
        near, anchors = map(np.concatenate, zip(*found, strict=True))
        ordered = np.sort(taken.addresses)
        free = ordered.take(ordered.searchsorted(near), mode="clip") != near
        marks = (near + self._table.channel_step[anchors] * self.scheme.objectness)[free]
        return SparseLabels(
            np.concatenate([sparse.addresses, marks]),
            np.concatenate([sparse.values, np.full(len(marks), -1, np.float32)]),
        )

    def _exact_boxes(self, boxes: ArrayLike) -> Floats:
        """Round boxes as they are stored, and widen them again, so that all CPUs compute alike."""
        array = as_boxes(boxes, np.float32)
        if len(array) and not (np.isfinite(array).all() and array[:, 2:].min() > 0):
            raise UsageError("boxes must be finite, with width and height above zero")
        return round_for_canvas(array, self.size).astype(np.float64)

    def _class_ids(self, classes: ArrayLike, count: int) -> Ints:
        given = np.asarray(classes).ravel()
        if len(given) != count:
            raise UsageError(f"there are {count} boxes but {len(given)} classes")
        for value in set(given.tolist()):
            if isinstance(value, str) or not 0 <= value < self.num_classes or value % 1:
                raise UsageError(f"class {value!r} is not an id from 0 to {self.num_classes - 1}")
        return given.astype(np.int64)


def as_boxes(boxes: ArrayLike, dtype: type[np.floating[Any]]) -> Floats:
    """Return a caller's boxes as an (M, 4) array. Any empty sequence stands for none."""
    array = np.asarray(boxes, dtype)
    if array.size and (array.ndim != 2 or array.shape[1] != 4):
        raise UsageError(f"boxes must have shape (M, 4): cx, cy, w, h; got {array.shape}")
    return array.reshape(-1, 4)
