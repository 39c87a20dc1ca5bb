"""Reads one shard."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import msgspec
import numpy as np
from numpy.typing import NDArray

from ..geometry import Floats, Ints
from ..manifest import REBUILD
from ..problems.errors import DatasetError
from .schema import ShardAttributes, ShardColumns, ShardReport


class OpenShard:
    """A shard as HDF5 sees it, for reading whole datasets. Made by `open_shard`."""

    def __init__(self, file: h5py.File) -> None:
        self._file = file

    def attributes(self) -> ShardAttributes:
        attributes = self._file.attrs
        listed = {n: msgspec.json.decode(attributes[n]) for n in ("classes", "labels", "settings")}
        version = int(attributes["format_version"])
        return ShardAttributes(version, attributes["fingerprint"], attributes["split"], **listed)

    def report(self) -> ShardReport:
        return msgspec.json.decode(bytes(self._file.attrs["report"]), type=ShardReport)

    def shapes(self) -> dict[str, tuple[tuple[int, ...], np.dtype[Any]]]:
        return {name: (dataset.shape, dataset.dtype) for name, dataset in self._file.items()}

    def read(self, name: str, rows: int | slice = slice(None)) -> NDArray[Any]:
        return np.asarray(self._file[name][rows])

    def columns(self) -> ShardColumns:
        paths = [path.decode() for path in self.read("paths").tolist()]
        return ShardColumns(paths, *map(self.read, ShardColumns._fields[1:]))

    def chunks(self, name: str) -> dict[tuple[int, ...], tuple[int, int]]:
        """Return where each stored chunk of a dataset starts and how long it is, by its origin."""
        found: list[Any] = []
        self._file[name].id.chunk_iter(found.append)
        return {chunk.chunk_offset: (chunk.byte_offset, chunk.size) for chunk in found}

    def index(self) -> ShardIndex:
        places = {}
        for name in ShardColumns._fields:
            dataset = self._file[name].id
            places[name] = _Place(dataset.get_offset() or 0, dataset.dtype, dataset.shape[1:])
        box_offsets = self.read("box_offsets")
        if "jpeg" in self._file:
            bounds = self.read("jpeg_offsets") + self._file["jpeg"].id.get_offset()
        else:
            images = self._file["images"]
            bounds = np.arange(len(images) + 1) * prod(images.shape[1:]) + images.id.get_offset()
        return ShardIndex(places, bounds, box_offsets, self.read("source_sizes"))


@contextmanager
def open_shard(path: Path) -> Iterator[OpenShard]:
    with io.FileIO(path) as stream, view_shard(stream) as shard:
        yield shard


@contextmanager
def view_shard(stream: io.FileIO) -> Iterator[OpenShard]:
    # Through a Python file, HDF5 takes no lock (they fail on NFS), and does not mind the caller
    # having the same shard open.
    buffered = io.BufferedReader(stream)
    try:
        with h5py.File(buffered, "r") as file:
            yield OpenShard(file)
    except (OSError, KeyError, RuntimeError, ValueError, msgspec.DecodeError) as error:
        raise DatasetError(f"{os.fsdecode(stream.name)} is damaged ({error}): {REBUILD}") from None
    finally:
        buffered.detach()


class _Place(NamedTuple):
    start: int
    dtype: np.dtype[Any]
    row_shape: tuple[int, ...]


class ShardIndex(NamedTuple):
    """Where a shard's rows lie in its file, so that they are read with no HDF5 call or handle."""

    places: dict[str, _Place]
    image_bounds: Ints  # (N + 1,) in bytes
    box_offsets: Ints
    source_sizes: Ints

    def rows(self, stream: io.FileIO, name: str, first: int, end: int) -> NDArray[Any]:
        start, dtype, row_shape = self.places[name]
        rows = np.empty((end - first, *row_shape), dtype)
        if end > first:
            _fill(stream, start + first * rows.strides[0], rows)
        return rows

    def boxes(self, stream: io.FileIO, row: int) -> tuple[Floats, Ints]:
        first, end = self.box_offsets[row : row + 2].tolist()
        return self.rows(stream, "boxes", first, end), self.rows(stream, "classes", first, end)

    def stored_image(
        self, stream: io.FileIO, row: int, out: NDArray[np.uint8] | None = None
    ) -> NDArray[np.uint8]:
        """Return an image's bytes as stored, which are its pixels or its JPEG."""
        start, end = self.image_bounds[row : row + 2].tolist()
        return _fill(stream, start, np.empty(end - start, np.uint8) if out is None else out)


def _fill(stream: io.FileIO, start: int, out: NDArray[Any]) -> NDArray[Any]:
    stream.seek(start)
    rest = out.reshape(-1).view(np.uint8).data
    while rest:
        count = stream.readinto(rest)
        if not count:
            raise DatasetError(f"{os.fsdecode(stream.name)} is cut short: {REBUILD}")
        rest = rest[count:]
    return out
