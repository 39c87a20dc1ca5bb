"""What a source's coordinates mean on each image."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..geometry import Bools, Floats, Ints, fit_images, to_xyxy
from ..settings import Settings
from ..sources.table import Annotations
from .survey import Records

TOLERANCE = 1 + 1e-6
"""A box may reach this many pixels outside its image without a word."""
_BLOCK_BOXES = 1 << 15


class Block(NamedTuple):
    """The boxes of some whole images. Working by blocks keeps temporary arrays small."""

    boxes: slice
    owners: Ints


class Frames:
    """Each image's frame, 0..`extents`: its upright pixels, or its part of the canvas."""

    def __init__(self, table: Annotations, records: Records, settings: Settings) -> None:
        self.table = table
        self.known: Bools = records["width"] > 0
        self.stored: Ints = np.maximum(np.array([records["width"], records["height"]]).T, 1)
        sideways = (records["orientation"] >= 5) & (settings.exif == "apply")
        self.sideways: Bools = sideways & (records["width"] != records["height"])
        self.sizes: Ints = np.where(self.sideways[:, None], self.stored[:, ::-1], self.stored)
        self.fits = fit_images(self.sizes, settings.size, settings.resize)

        # Some tools declare the stored size, though their boxes lie on the upright picture.
        self.declares_stored: Bools = self.sideways & (table.declared == self.stored).all(axis=1)
        self.misdeclared: Bools = self.known & ~self.declares_stored & (table.declared[:, 0] > 0)
        self.misdeclared &= (table.declared != self.sizes).any(axis=1)

        self.extents: Floats | Ints = self.sizes
        self.to_canvas = self.fits
        self._scales: Floats | Ints | None = None
        self._shifts: Floats | None = None
        if table.relative or settings.coords == "relative":
            self._scales = self.sizes
        elif settings.coords == "declared":
            self._scales = self.sizes / np.where(
                self.misdeclared[:, None], table.declared, self.sizes
            )
        elif settings.coords == "canvas":
            self.extents, self._shifts = np.rint(self.sizes * self.fits[:, :2]), self.fits[:, 2:]
            self.to_canvas = np.hstack([np.ones(self.sizes.shape), self._shifts])

    def blocks(self) -> Iterator[Block]:
        owners = self.table.owners
        starts = np.searchsorted(owners, owners[::_BLOCK_BOXES]).tolist()
        for start, end in pairwise(dict.fromkeys([*starts, len(owners)])):
            yield Block(slice(start, end), owners[start:end])

    def corners(self, block: Block, layout: str | None = None) -> Floats:
        """A block's boxes as `xyxy` in their frames, read in the table's layout or in another."""
        xyxy = to_xyxy(self.table.values[block.boxes, 1:], layout or self.table.layout)
        if self._scales is not None:
            xyxy *= np.tile(self._scales.take(block.owners, 0), 2)
        if self._shifts is not None:
            xyxy -= np.tile(self._shifts.take(block.owners, 0), 2)
        return xyxy
