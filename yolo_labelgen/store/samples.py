"""The stored samples of a published dataset, by number."""

from __future__ import annotations

import io
import operator
import os
from bisect import bisect_right
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import simplejpeg

from ..geometry import Fit, Floats, Ints, Pixels
from ..problems import DatasetError
from ..targets.encoder import Encoder, Labels
from .manifest import ShardEntry, advice_for, find_folder, load_manifest
from .shard_reader import ShardIndex, view_shard


class Sample(NamedTuple):
    image: Pixels  # (H, W, 3) RGB
    boxes: Floats  # (M, 4) float32 `cxcywh` in canvas pixels
    classes: Ints  # (M,) int32
    path: str  # as the source wrote it
    fit: Fit


class Samples:
    """The samples of one split, or of all in the manifest's order.

    No file stays open between calls, so it is safe across forks and threads, and pickles.
    """

    def __init__(self, path: str | os.PathLike[str], split: str | None) -> None:
        self.folder = find_folder(path).absolute()
        self.manifest = load_manifest(self.folder)
        self.shards = self.manifest.shards_of(split)
        self.encoder = Encoder.from_record(len(self.manifest.classes), self.manifest.settings)
        self.image_shape = (*self.encoder.size[::-1], 3)
        self._starts = [0, *accumulate(shard.images for shard in self.shards)]
        self._files = [str(self.folder / shard.file) for shard in self.shards]
        self._indexes: dict[int, ShardIndex] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_indexes": {}}

    def check_files(self) -> None:
        for number in range(len(self.shards)):
            self._open(number).close()

    def read(self, index: int, image: Pixels) -> tuple[Floats, Ints]:
        """Fill `image` with a sample's pixels, and return its boxes and classes."""
        number, row = self.locate(index)
        with self._open(number) as stream:
            shard = self._index(number, stream)
            if self.manifest.settings["image_codec"] == "raw":
                shard.stored_image(stream, row, image)
            else:
                try:
                    simplejpeg.decode_jpeg(shard.stored_image(stream, row), buffer=image)
                except ValueError as error:
                    raise self._fault(self.shards[number], f"is damaged ({error})") from None
            return shard.boxes(stream, row)

    def sample(self, index: int) -> Sample:
        image = np.empty(self.image_shape, np.uint8)
        boxes, classes = self.read(index, image)
        number, row = self.locate(index)
        with self._open(number) as stream:
            shard = self._index(number, stream)
            path, fit = (shard.rows(stream, name, row, row + 1) for name in ("paths", "fits"))
        return Sample(image, boxes, classes, path[0].decode(), Fit(*fit[0].tolist()))

    def stored_labels(self, index: int) -> Labels:
        """A sample's label tensors as HDF5 reads them, not as the encoder would make them."""
        number, row = self.locate(index)
        with self._open(number) as stream, view_shard(stream) as shard:
            return tuple(shard.read(name, row) for name in self.manifest.labels)

    def all_boxes(self) -> tuple[Floats, Ints]:
        """Every box, and how many each image has."""
        boxes, counts = [], []
        for number in range(len(self.shards)):
            with self._open(number) as stream, view_shard(stream) as shard:
                boxes.append(shard.read("boxes"))
                counts.append(np.diff(shard.read("box_offsets")))
        return np.concatenate(boxes), np.concatenate(counts)

    def locate(self, index: int) -> tuple[int, int]:
        """The number of a sample's shard, and its row there."""
        index, count = operator.index(index), len(self)
        if not -count <= index < count:
            raise IndexError(f"there is no sample {index}; there are 0 to {count - 1}")
        number = bisect_right(self._starts, index % count) - 1
        return number, index % count - self._starts[number]

    def _index(self, number: int, stream: io.FileIO) -> ShardIndex:
        if number not in self._indexes:
            with view_shard(stream) as shard:
                self._indexes[number] = shard.index()
        return self._indexes[number]

    def _open(self, number: int) -> io.FileIO:
        shard = self.shards[number]
        try:
            stream = io.FileIO(self._files[number])
        except FileNotFoundError:
            raise self._fault(shard, "is missing") from None
        if (size := os.fstat(stream.fileno()).st_size) != shard.bytes:
            stream.close()
            raise self._fault(shard, f"has {size:,} bytes, not {shard.bytes:,}")
        return stream

    def _fault(self, shard: ShardEntry, what: str) -> DatasetError:
        # A shard's name holds its fingerprint, so a replaced shard is always a missing one.
        if shard not in load_manifest(self.folder).shards:
            return DatasetError(
                f"convert has replaced {shard.file} since {self.folder} was opened: open it again"
            )
        file = self.folder / shard.file
        return DatasetError(f"{file} {what}: {advice_for(file)}")
