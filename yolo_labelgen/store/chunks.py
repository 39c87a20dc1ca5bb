"""Sparse labels cut into HDF5 chunks: one for each grid row that holds something.

HDF5 reads a chunk that was never written as zeros, so the tensors stay dense to a reader.
"""

from collections.abc import Iterator

import numpy as np

from ..geometry import Floats
from ..targets.encoder import SparseLabels
from ..targets.grids import Grid

_BUFFER_VALUES = 1 << 17


def chunk_shape(grid: Grid) -> tuple[int, ...]:
    return (1, *(1 if axis == grid.axes[0] else side for axis, side in enumerate(grid.shape)))


def label_chunks(
    grids: tuple[Grid, ...], labels: SparseLabels, count: int
) -> Iterator[tuple[str, tuple[int, ...], Floats]]:
    """The dataset, origin and flat values of each chunk. The values last until the next one."""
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
            (chunk // grid.rows, *before, chunk % grid.rows, *after)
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
