"""The stored samples of a published dataset, by number."""

from __future__ import annotations

import io
import operator
import os
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry import Fit, Floats, Ints, Pixels, offsets_of
from ..images.canvas import Canvas
from ..images.codec import decode_stored
from ..manifest import Manifest, ShardEntry, SplitCounts, advice_for, find_folder, load_manifest
from ..problems.errors import DatasetError
from ..targets.encoder import Encoder, Labels
from .shard_reader import ShardIndex, open_shard, view_shard


class Sample(NamedTuple):
    image: Pixels  # (H, W, 3) holds RGB.
    boxes: Floats  # (M, 4) holds float32 `cxcywh` in canvas pixels.
    classes: Ints  # (M,) holds int32 ids.
    path: str  # It is as the source wrote it.
    fit: Fit


class StoredSamples:
    """The samples of one split, or of all in the manifest's order, or of one shard alone.

    No file stays open between calls, so it is safe across forks and threads, and it pickles.
    """

    def __init__(self, path: str | os.PathLike[str], split: str | None) -> None:
        self.folder = find_folder(path).absolute()
        if self.folder.suffix == ".h5" and self.folder.is_file():
            self.manifest, self.folder = _manifest_of_shard(self.folder), self.folder.parent
        else:
            self.manifest = load_manifest(self.folder)
        self.shards = self.manifest.shards_of(split)
        self.encoder = Encoder.from_record(len(self.manifest.classes), self.manifest.settings)
        self.canvas = Canvas.from_record(self.manifest.settings)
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
            shard = self._index(number)
            if self.canvas.codec.is_raw:
                shard.stored_image(stream, row, image)
            else:
                try:
                    decode_stored(shard.stored_image(stream, row), image)
                except ValueError as error:
                    raise self._fault(self.shards[number], f"is damaged ({error})") from None
            return shard.boxes(stream, row)

    def contents(self, indices: list[int]) -> Ints:
        """Return the (N, 4) `xyxy` part of each sample's canvas that is not padding."""
        sizes = [self._index(number).source_sizes[row] for number, row in map(self.locate, indices)]
        return self.canvas.contents(np.array(sizes))

    def box_offsets(self, number: int) -> Ints:
        return self._index(number).box_offsets

    def sample(self, index: int) -> Sample:
        image = np.empty(self.image_shape, np.uint8)
        boxes, classes = self.read(index, image)
        path, fit = self.value("paths", index).decode(), self.value("fits", index)
        return Sample(image, boxes, classes, path, Fit(*fit.tolist()))

    def value(self, name: str, index: int) -> Any:
        """Return one sample's row of a shard's dataset."""
        number, row = self.locate(index)
        with self._open(number) as stream:
            return self._index(number).rows(stream, name, row, row + 1)[0]

    def stored_labels(self, index: int) -> Labels:
        """Return a sample's label tensors as they are stored, without encoding them again."""
        number, row = self.locate(index)
        with self._open(number) as stream, view_shard(stream) as shard:
            return tuple(shard.read(name, row) for name in self.manifest.labels)

    def columns(self, *names: str) -> Iterator[list[NDArray[Any]]]:
        """Yield these datasets of each shard in turn."""
        for number in range(len(self.shards)):
            with self._open(number) as stream, view_shard(stream) as shard:
                yield [shard.read(name) for name in names]

    def column(self, name: str) -> NDArray[Any]:
        return np.concatenate([part for (part,) in self.columns(name)])

    def paths(self) -> list[str]:
        return [path.decode() for (part,) in self.columns("paths") for path in part.tolist()]

    def all_boxes(self) -> tuple[Floats, Ints, Ints]:
        """Return every box, its class, and the offset of each sample's among them."""
        boxes, classes, offsets = zip(*self.columns("boxes", "classes", "box_offsets"), strict=True)
        counts = np.concatenate(list(map(np.diff, offsets)))
        return np.concatenate(boxes), np.concatenate(classes), offsets_of(counts)

    def locate(self, index: int) -> tuple[int, int]:
        """Return the number of a sample's shard, and its row there."""
        index, count = operator.index(index), self._starts[-1]
        if not -count <= index < count:
            raise IndexError(f"there is no sample {index}; there are 0 to {count - 1}")
        number = bisect_right(self._starts, index % count) - 1
        return number, index % count - self._starts[number]

    def _index(self, number: int) -> ShardIndex:
        if number not in self._indexes:
            with self._open(number) as stream, view_shard(stream) as shard:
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


def _manifest_of_shard(file: Path) -> Manifest:
    """Describe a shard from its own attributes, as if it were a whole dataset."""
    with open_shard(file) as shard:
        attributes, report = shard.attributes(), shard.report()
        classes, counts = shard.read("classes"), np.diff(shard.read("box_offsets"))
    encoder = Encoder.from_record(len(attributes.classes), attributes.settings)
    per_class = np.bincount(classes, minlength=encoder.num_classes).tolist()
    totals = SplitCounts(
        len(counts), len(classes), per_class, report.slots, int((counts == 0).sum())
    )
    entry = ShardEntry(
        file.name, attributes.split, len(counts), len(classes), file.stat().st_size, ""
    )
    return Manifest(
        images=totals.images,
        boxes=totals.boxes,
        classes=attributes.classes,
        labels=attributes.labels,
        label_shapes=[grid.shape for grid in encoder.grids],
        channels=encoder.channels,
        settings=attributes.settings,
        splits={attributes.split: totals},
        repairs={},
        skipped=[],
        shards=[entry],
    )
