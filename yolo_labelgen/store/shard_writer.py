"""Writes one shard: a head that HDF5 builds in memory, and then the images, end to end.

So HDF5 never writes to a disk, where running out of space can crash it, and pixels are hashed
and written as they come, outside its global lock. Equal contents give equal bytes.
"""

from __future__ import annotations

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import msgspec
import numpy as np
from h5py._objects import phil as h5py_lock
from isal import isal_zlib

from ..geometry import offsets_of
from ..images.codec import StoredImage
from ..manifest import SlotCounts
from ..targets.encoder import Encoder
from .chunks import chunk_shape, encode_blocks
from .schema import ShardAttributes, ShardColumns, ShardReport
from .seal import SealedFile
from .stream import new_file


class Contents(NamedTuple):
    """All that a shard holds but its images."""

    attributes: ShardAttributes
    columns: ShardColumns
    report: ShardReport
    encoder: Encoder
    chunks: list[tuple[str, tuple[int, ...], bytes]]


def encode_contents(
    attributes: ShardAttributes,
    planned: ShardColumns,
    skipped: dict[int, str],
    warnings: dict[int, str],
    compress: bool = True,
) -> Contents:
    """Encode the labels of the planned samples but the `skipped` ones.

    Without `compress` the slots are only counted, and the result cannot be written.
    """
    encoder = Encoder.from_record(len(attributes.classes), attributes.settings)
    columns, rows = planned.without(skipped), np.delete(np.arange(len(planned.paths)), [*skipped])
    chunks, slots, lost = [], SlotCounts([0] * len(encoder.grids)), []
    for block in encode_blocks(encoder, columns):
        slots += block.slots
        lost += rows[block.lost].tolist()
        if compress:  # Levels above 0 give different bytes from one process to the next.
            chunks += [(n, at, isal_zlib.compress(values, 0)) for n, at, values in block.chunks]
    report = ShardReport(skipped, slots, lost, warnings)
    return Contents(attributes, columns, report, encoder, chunks)


class ShardWriter(NamedTuple):
    add: Callable[[StoredImage], None]  # It takes each image in turn.
    finish: Callable[[], str]  # It ends the file, and returns its checksum.
    images_start: int


@contextmanager
def shard_writer(
    file: Path, contents: Contents, jpeg_lengths: Sequence[int] | None = None
) -> Iterator[ShardWriter]:
    """Start a shard of raw images, or of JPEGs if their lengths are given."""
    arrays: dict[str, Any] = contents.columns._asdict()
    paths = np.array([path.encode() for path in contents.columns.paths])
    arrays["paths"] = paths.view(h5py.string_dtype("utf-8", paths.itemsize))
    name, shape = "images", [len(paths), *contents.encoder.size[::-1], 3]
    if jpeg_lengths is not None:
        arrays["jpeg_offsets"] = offsets_of(jpeg_lengths)
        name, shape = "jpeg", [sum(jpeg_lengths)]

    # Direct chunk writes do not take h5py's lock themselves, and race with h5py in other threads.
    # The lock is private, so a test holds h5py to it.
    with h5py_lock:
        head, tail = _build_around(contents, arrays, name, shape)
    with new_file(file) as stream:
        sealed = SealedFile(stream)

        def finish() -> str:
            sealed.write(tail)
            return sealed.seal()

        sealed.write(head)
        yield ShardWriter(sealed.write, finish, len(head))


def _build_around(
    contents: Contents, arrays: dict[str, Any], name: str, shape: list[int]
) -> tuple[memoryview, memoryview]:
    """Return an HDF5 file before and after the bytes of dataset `name`, which is placed last."""
    memory = io.BytesIO()
    with _create_in(memory) as file:
        for key, value in msgspec.structs.asdict(contents.attributes).items():
            plain = isinstance(value, int | str)
            file.attrs[key] = value if plain else msgspec.json.encode(value).decode()
        # This has a fixed length, as HDF5 can hang on a damaged heap of strings.
        file.attrs["report"] = np.bytes_(msgspec.json.encode(contents.report))
        for key, array in arrays.items():
            file.create_dataset(key, data=array)
        _add_labels(file, contents)
        last = file.create_dataset(name, shape, "u1", fill_time="never")
        file.flush()
        last[(0,) * len(shape)] = 0  # A dataset gets its place when it is first written.
        start, length = last.id.get_offset(), last.id.get_storage_size()
    data = memoryview(memory.getvalue())
    return data[:start], data[start + length :]


def _create_in(memory: io.BytesIO) -> h5py.File:
    """Create a file without the time of day that `h5py.File` puts there in older releases.

    HDF5's own memory driver would hold the images' room too, and before 2.0 spoils a checksum.
    """
    creation, access = h5py.h5p.create(h5py.h5p.FILE_CREATE), h5py.h5p.create(h5py.h5p.FILE_ACCESS)
    creation.set_obj_track_times(False)
    access.set_libver_bounds(h5py.h5f.LIBVER_V110, h5py.h5f.LIBVER_V110)
    access.set_fileobj_driver(h5py.h5fd.fileobj_driver, memory)
    return h5py.File(h5py.h5f.create(b"shard", fcpl=creation, fapl=access))


def _add_labels(file: h5py.File, contents: Contents) -> None:
    count, writers = len(contents.columns.paths), {}
    for grid in contents.encoder.grids:
        writers[grid.name] = file.create_dataset(
            grid.name, (count, *grid.shape), "f4", chunks=chunk_shape(grid), compression="gzip"
        ).id.write_direct_chunk
    for name, origin, data in contents.chunks:
        writers[name](origin, data)
