"""Writes one shard. The same calls in the same order give the same bytes."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import msgspec
import numpy as np
from isal import isal_zlib

from ..geometry import Pixels, offsets_of
from ..targets.encoder import SparseLabels
from ..targets.grids import Grid
from .chunks import chunk_shape, label_chunks
from .schema import Columns, Heading, ShardReport

StoredImage = bytes | Pixels
"""An image as a shard holds it: (H, W, 3) RGB pixels, or a JPEG file."""


class _Disk(io.RawIOBase):
    """A file that keeps write errors from HDF5, which can crash the process on a full disk."""

    def __init__(self, stream: io.BufferedRandom) -> None:
        self._stream, self._position = stream, 0
        self._next_write: int | None = 0
        self.error: OSError | None = None

    def seek(self, position: int, whence: int = 0) -> int:
        self._position = position  # HDF5 seeks to the end only while the file is empty
        return position

    def tell(self) -> int:
        return self._position

    def write(self, data: Any) -> int:
        if self._next_write != self._position:  # seeking empties the buffer
            self._attempt(self._stream.seek, self._position)
        self._attempt(self._stream.write, data)
        self._next_write = self._position + len(data)
        return len(data)

    def readinto(self, buffer: Any) -> int:
        self._attempt(self._stream.seek, self._position)
        self._attempt(self._stream.readinto, buffer)
        self._next_write = None
        return len(buffer)

    def truncate(self, size: int | None = None) -> int:
        self._attempt(self._stream.truncate, size)
        return size or 0

    def _attempt(self, call: Callable[[Any], object], argument: Any) -> None:
        try:
            if self.error is None:
                call(argument)
        except OSError as error:
            self.error = error

    def check(self) -> None:
        if self.error is not None:
            raise self.error


class ShardWriter:
    """Takes the images in order, then the rest. Made by `write_shard`."""

    def __init__(self, file: h5py.File, disk: _Disk, heading: Heading, most: int) -> None:
        self._file, self._disk, self._count = file, disk, 0
        self._jpegs: list[StoredImage] = []
        self._images = None
        if heading.settings["image_codec"] == "raw":
            width, height = heading.settings["size"]
            shape = (height, width, 3)
            self._images = file.create_dataset("images", (most, *shape), "u1", chunks=(1, *shape))
        for name, value in msgspec.structs.asdict(heading).items():
            file.attrs[name] = value if isinstance(value, int | str) else _json(value)

    def add_image(self, image: StoredImage) -> None:
        if self._images is None:
            self._jpegs.append(image)
        else:
            self._images.id.write_direct_chunk((self._count, 0, 0, 0), image)
            self._disk.check()
        self._count += 1

    def add_labels(self, grids: tuple[Grid, ...], labels: SparseLabels) -> None:
        datasets = {
            grid.name: self._file.create_dataset(
                grid.name, (self._count, *grid.shape), "f4", chunks=chunk_shape(grid),
                compression="gzip", compression_opts=1,
            ).id
            for grid in grids
        }  # fmt: skip
        for name, origin, values in label_chunks(grids, labels, self._count):
            # Levels above 0 give different bytes from one process to the next.
            datasets[name].write_direct_chunk(origin, isal_zlib.compress(values.data, 0))
            self._disk.check()

    def finish(self, columns: Columns, report: ShardReport) -> None:
        arrays = columns._asdict()
        paths = np.array([path.encode() for path in columns.paths])
        arrays["paths"] = paths.view(h5py.string_dtype("utf-8", paths.itemsize))
        if self._images is None:
            arrays["jpeg"] = np.frombuffer(b"".join(self._jpegs), np.uint8)
            arrays["jpeg_offsets"] = offsets_of([len(jpeg) for jpeg in self._jpegs])
        else:
            self._images.resize(self._count, axis=0)
        for name, array in arrays.items():
            self._file.create_dataset(name, data=array)
        # Of fixed length, as reruns read it unchecked and HDF5 can hang on a damaged string heap.
        self._file.attrs["report"] = np.bytes_(msgspec.json.encode(report))


@contextmanager
def write_shard(path: Path, heading: Heading, most: int) -> Iterator[ShardWriter]:
    """A new shard for up to `most` images."""
    with open(path, "x+b", buffering=1 << 16) as stream:
        disk = _Disk(stream)
        with h5py.File(disk, "w", libver=("v110", "v110")) as file:
            yield ShardWriter(file, disk, heading, most)
        disk.check()


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
