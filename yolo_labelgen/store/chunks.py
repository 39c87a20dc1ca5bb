"""Cuts sparse labels into HDF5 chunks, with one for each grid row that holds something.

HDF5 reads a chunk that was never written as zeros, so the tensors stay dense to a reader.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..geometry import Floats, run_blocks, run_of_item
from ..manifest import SlotCounts
from ..targets.encoder import Encoder, SparseLabels
from ..targets.grids import Grid
from .schema import ShardColumns

_BUFFER_VALUES = 1 << 17
_BLOCK_BOXES = 1 << 14
_POOR_IOU = 0.2

Chunk = tuple[str, tuple[int, ...], Floats]


class EncodedBlock(NamedTuple):
    chunks: Iterator[Chunk]
    slots: SlotCounts
    lost: list[int]  # It has the sample of each box with no slot.


def encode_blocks(encoder: Encoder, columns: ShardColumns) -> Iterator[EncodedBlock]:
    """Encode a shard a few samples at a time, so that memory stays small however crowded it is."""
    for block in run_blocks(columns.box_offsets, _BLOCK_BOXES) if encoder.grids else []:
        bounds, count = columns.box_offsets[block.start : block.stop + 1], block.stop - block.start
        boxes, sample = slice(bounds[0], bounds[-1]), run_of_item(bounds)
        labels, taken = encoder.encode_sparse(
            columns.boxes[boxes], columns.classes[boxes], sample, count
        )
        in_grid = np.zeros((len(encoder.grids), len(sample)), bool)
        in_grid[encoder.grids_of(taken), taken.boxes] = True
        poorly = sum(fit < _POOR_IOU for fit in taken.moved.values())
        yield EncodedBlock(
            _chunks(encoder.grids, labels, block.start, count),
            SlotCounts(in_grid.sum(axis=1).tolist(), len(taken.moved), poorly, len(taken.lost)),
            (block.start + sample[taken.lost]).tolist(),
        )


def chunk_shape(grid: Grid) -> tuple[int, ...]:
    return (1, *(1 if axis == grid.axes[0] else side for axis, side in enumerate(grid.shape)))


def _chunks(
    grids: tuple[Grid, ...], labels: SparseLabels, first_image: int, count: int
) -> Iterator[Chunk]:
    """Yield the dataset, origin and flat values of each chunk. The values last until the next."""
    start = 0
    for grid in grids:
        end = start + count * grid.length
        here = (labels.addresses >= start) & (labels.addresses < end)
        axis, length = grid.axes[0], grid.length // grid.rows
        inner = int(np.prod(grid.shape[axis + 1 :]))
        image, place = np.divmod(labels.addresses[here] - start, grid.length)
        outer, place = np.divmod(place, grid.rows * inner)
        row, place = np.divmod(place, inner)

        used = np.bincount(image * grid.rows + row, minlength=1) > 0
        rank = (np.cumsum(used) - 1)[image * grid.rows + row]
        order = np.argsort(rank, kind="stable")
        places, values = (rank * length + outer * inner + place)[order], labels.values[here][order]
        before, after = (0,) * axis, (0,) * (3 - axis)
        origins = [
            (first_image + chunk // grid.rows, *before, chunk % grid.rows, *after)
            for chunk in np.flatnonzero(used).tolist()
        ]

        buffer = np.zeros((max(_BUFFER_VALUES // length, 1), length), np.float32)
        firsts = range(0, len(origins), len(buffer))
        bounds = [*np.searchsorted(rank[order], firsts).tolist(), len(rank)]
        for first, low, high in zip(firsts, bounds, bounds[1:], strict=False):
            filled = places[low:high] - first * length
            buffer.reshape(-1)[filled] = values[low:high]
            for origin, chunk in zip(origins[first : first + len(buffer)], buffer, strict=False):
                yield grid.name, origin, chunk
            buffer.reshape(-1)[filled] = 0
        start = end
