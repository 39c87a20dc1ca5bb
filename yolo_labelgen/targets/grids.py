"""The grids of one canvas, and the address of each slot among a batch's label values.

A batch's labels are one flat run of floats: the first grid of every image, then the second.
A slot's address is the place of its first channel in that run.
"""

from functools import cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from ..geometry import Floats, Ints
from ..settings.specs import Anchors, LabelSettings
from .schemes import Slots


class Grid(NamedTuple):
    name: str  # It names the grid's dataset in a shard.
    stride: int
    rows: int
    columns: int
    anchors: Anchors
    shape: tuple[int, ...]  # It is that of one image's tensor.
    axes: tuple[int, ...]  # These axes of `shape` are for row, column, anchor and channel.

    @property
    def length(self) -> int:
        return prod(self.shape)

    @property
    def slot_shape(self) -> tuple[int, int, int]:
        return self.rows, self.columns, len(self.anchors)

    def slots_at(self, where: Ints) -> Slots:
        """Return the slots at (K, 3) rows, columns and anchors."""
        cells, anchors = where[:, 1::-1].astype(np.float64), np.array(self.anchors)[where[:, 2]]
        canvas = np.array([self.columns, self.rows] * 2, np.float64) * self.stride
        return Slots(cells, np.full((1, 1), float(self.stride)), anchors, canvas)

    def by_slot(self, tensor: Floats) -> Floats:
        """Return a view of one image's tensor as rows, columns, anchors, channels."""
        return tensor.transpose(self.axes)


def make_grids(
    size: tuple[int, int], settings: LabelSettings, channels: int, layout: str
) -> tuple[Grid, ...]:
    """Return a grid for each stride. The largest stride comes first, with the largest anchors."""
    each = len(settings.anchors) // len(settings.strides)
    grids = []
    for number, stride in enumerate(reversed(settings.strides)):
        columns, rows = (side // stride for side in size)
        name = f"label_{rows}" if rows == columns else f"label_{rows}x{columns}"
        anchors = settings.anchors[number * each : (number + 1) * each]
        shape = tuple({"y": rows, "x": columns, "a": each, "c": channels}[axis] for axis in layout)
        axes = tuple(map(layout.index, "yxac"))
        grids.append(Grid(name, stride, rows, columns, anchors, shape, axes))
    return tuple(reversed(grids))


class AnchorTable:
    """All A anchors as columns, by ascending area, so that a tie goes to the smaller."""

    def __init__(self, grids: tuple[Grid, ...], size: tuple[int, int]) -> None:
        listed = [
            (anchor, number, index)
            for number, grid in reversed(list(enumerate(grids)))
            for index, anchor in enumerate(grid.anchors)
        ]
        anchors, numbers, indices = zip(*sorted(listed, key=lambda row: prod(row[0])), strict=True)
        self.sizes: Floats = np.array(anchors, np.float64)
        self.grid: Ints = np.array(numbers)
        self.index: Ints = np.array(indices)  # It counts among the anchors of its grid.
        self.of_grid: Ints = np.argsort(self.grid, kind="stable").reshape(len(grids), -1)
        self.strides: Floats = np.array([[grids[n].stride] for n in numbers], np.float64)
        self.canvas: Floats = np.array(size * 2, np.float64)

        steps = np.array([[prod(g.shape[axis + 1 :]) for axis in g.axes] for g in grids])
        self._row_step, self._column_step, anchor_step, self.channel_step = steps[self.grid].T
        lengths = np.array([grid.length for grid in grids])
        self._image_step = lengths[self.grid]
        self._grid_start = (np.cumsum(lengths) - lengths)[self.grid]
        self._in_cell = anchor_step * self.index

    def slots(self, anchors: Ints, cells: Floats) -> Slots:
        return Slots(cells, self.strides.take(anchors, 0), self.sizes.take(anchors, 0), self.canvas)

    def address(
        self, anchors: Ints | slice, columns: Ints, rows: Ints, images: Ints | None, count: int
    ) -> Ints:
        """Return the addresses of slots in a batch of `count` images. The arguments broadcast."""
        first = (self._grid_start * count + self._in_cell)[anchors]
        found: Ints = first + rows * self._row_step[anchors] + columns * self._column_step[anchors]
        if images is not None:
            found += images * self._image_step[anchors]
        return found

    @cached_property
    def spans(self) -> list[tuple[Floats, Floats]]:
        """For x and for y, (A, cells) ends of each anchor centred in each cell, clipped.

        Coarser grids have fewer cells; theirs are padded with empty spans.
        """
        spans: list[tuple[Floats, Floats]] = []
        for axis, side in enumerate(self.canvas[:2]):
            centres = (np.arange(side // self.strides.min()) + 0.5) * self.strides
            half = self.sizes[:, axis, None] / 2
            low, high = np.clip(centres - half, 0, side), np.clip(centres + half, 0, side)
            spans.append((low, np.where(centres < side, high, low)))
        return spans
