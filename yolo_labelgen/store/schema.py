"""What a shard holds beside its pixels and labels."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec
import numpy as np

from ..geometry import Floats, Ints, offsets_of, run_of_item
from ..manifest import SlotCounts


class ShardColumns(NamedTuple):
    """N samples and their M boxes. Each field is the shard's dataset of that name."""

    paths: list[str]  # as the source wrote them
    source_sizes: Ints  # (N, 2) int32 width and height, upright
    fits: Floats  # (N, 4) float64 rows of `Fit`
    image_keys: Ints  # (N,) uint64; equal keys mean equal stored pixels
    box_offsets: Ints  # (N + 1,) int64
    boxes: Floats  # (M, 4) float32 `cxcywh` in canvas pixels
    classes: Ints  # (M,) int32

    def without(self, rows: Collection[int]) -> ShardColumns:
        kept = np.ones(len(self.paths), bool)
        kept[list(rows)] = False
        boxes = kept[run_of_item(self.box_offsets)]
        return ShardColumns(
            [path for path, keep in zip(self.paths, kept, strict=True) if keep],
            self.source_sizes[kept],
            self.fits[kept],
            self.image_keys[kept],
            offsets_of(np.diff(self.box_offsets)[kept]),
            self.boxes[boxes],
            self.classes[boxes],
        )


class ShardReport(msgspec.Struct, omit_defaults=True):
    """What packing found, kept in the shard so that a resumed run reports as a fresh one would.

    Samples are numbered as they were planned, skipped ones included.
    """

    skipped: dict[int, str]  # These would not decode, for these reasons.
    slots: SlotCounts
    lost: list[int]  # It has the sample of each box with no slot.
    warnings: dict[int, str] = {}  # These decoded with a complaint.


class ShardAttributes(msgspec.Struct):
    """A shard's attributes, which are enough to use it without the manifest."""

    format_version: int
    fingerprint: str
    split: str
    classes: list[str]
    labels: list[str]
    settings: dict[str, Any]
