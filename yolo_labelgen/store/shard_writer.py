"""Writes one shard: a head that HDF5 builds in memory, and then the images, end to end.

So HDF5 never writes to a disk, where running out of space can crash it, and pixels are hashed
and written as they come, outside its global lock. Equal contents give equal bytes.
"""

from __future__ import annotations

import io
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import msgspec
import numpy as np
from h5py._objects import phil
from isal import isal_zlib

from ..geometry import Pixels, offsets_of
from ..targets.encoder import SparseLabels
from ..targets.grids import Grid
from .chunks import chunk_shape, label_chunks
from .schema import Columns, Heading, ShardReport
from .seal import write_sealed

StoredImage = bytes | Pixels
"""An image as a shard holds it: (H, W, 3) RGB pixels, or a JPEG file."""


class Contents(NamedTuple):
    """All that a shard holds but its images."""

    heading: Heading
    columns: Columns
    report: ShardReport
    grids: tuple[Grid, ...]
    labels: SparseLabels


class Written(NamedTuple):
    checksum: str
    images_start: int


def write_shard(file: Path, contents: Contents, images: Iterable[StoredImage]) -> Written:
    """Raw images are drawn one at a time; JPEGs first, as the head holds their lengths."""
    arrays: dict[str, Any] = contents.columns._asdict()
    paths = np.array([path.encode() for path in contents.columns.paths])
    arrays["paths"] = paths.view(h5py.string_dtype("utf-8", paths.itemsize))
    width, height = contents.heading.settings["size"]
    name, shape = "images", [len(paths), height, width, 3]
    if contents.heading.settings["image_codec"] == "jpeg":
        images = list(images)
        arrays["jpeg_offsets"] = offsets_of([len(jpeg) for jpeg in images])
        name, shape = "jpeg", [arrays["jpeg_offsets"][-1]]

    # Direct chunk writes do not take h5py's lock themselves. Besides, two threads that build heads
    # at once would spend more time passing the GIL than working.
    with phil:
        head, tail = _build_around(contents, arrays, name, shape)
    return Written(write_sealed(file, chain([head], images, [tail])), len(head))


def _build_around(
    contents: Contents, arrays: dict[str, Any], name: str, shape: list[int]
) -> tuple[bytes, bytes]:
    """An HDF5 file before and after the bytes of dataset `name`, which is given its place last."""
    memory = io.BytesIO()
    with _create_in(memory) as file:
        for key, value in msgspec.structs.asdict(contents.heading).items():
            plain = isinstance(value, int | str)
            file.attrs[key] = value if plain else msgspec.json.encode(value).decode()
        # Of fixed length, as reruns read it unchecked and HDF5 can hang on a damaged string heap.
        file.attrs["report"] = np.bytes_(msgspec.json.encode(contents.report))
        for key, array in arrays.items():
            file.create_dataset(key, data=array)
        _add_labels(file, contents)
        last = file.create_dataset(name, shape, "u1", fill_time="never")
        file.flush()
        last[(0,) * len(shape)] = 0  # a dataset gets its place when it is first written
        start, length = last.id.get_offset(), last.id.get_storage_size()
    data = memory.getvalue()
    return data[:start], data[start + length :]


def _create_in(memory: io.BytesIO) -> h5py.File:
    """Without the time of day that `h5py.File` puts there in older releases.

    HDF5's own memory driver would hold the images' room too, and before 2.0 spoils a checksum.
    """
    creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    creation.set_obj_track_times(False)
    access.set_libver_bounds(h5py.h5f.LIBVER_V110, h5py.h5f.LIBVER_V110)
    access.set_fileobj_driver(h5py.h5fd.fileobj_driver, memory)
    return h5py.File(h5py.h5f.create(b"shard", fcpl=creation, fapl=access))


def _add_labels(file: h5py.File, contents: Contents) -> None:
    count, writers = len(contents.columns.paths), {}
    for grid in contents.grids:
        writers[grid.name] = file.create_dataset(
            grid.name, (count, *grid.shape), "f4", chunks=chunk_shape(grid), compression="gzip"
        ).id.write_direct_chunk
    for name, origin, values in label_chunks(contents.grids, contents.labels, count):
        # Levels above 0 give different bytes from one process to the next.
        writers[name](origin, isal_zlib.compress(values, 0))
